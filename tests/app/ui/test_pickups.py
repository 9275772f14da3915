"""Worlds with pick-ups on the page, in figures and in worksheets."""

import re
from urllib.parse import urlsplit

import pytest
from page_driver import PageDriver

import gridq
from gridq.cli import main
from gridq.session.session import LAYER_TICKS
from gridq.settings import GRID_MODES
from qcore import Run, load_world, parse_world, solve, write_world
from qcore.algorithms import ALGORITHMS

pytestmark = pytest.mark.usefixtures("clock")

CORRIDOR = parse_world('map = "K.S.DG"\n[cells]\nK = { once = true }\nD = { requires = "K" }')


def get_labels(driver, board="board"):
    return driver.frame[board]["cells"]["labels"]


def collect_key(driver):
    return driver.send_pointer("tap", 0, 1).send_pointer("tap", 0, 0)


def list_values(labels):
    return [label and float(label) for label in labels.split("|")]


def test_grid_follows_the_agent_until_a_layer_is_selected():
    driver = PageDriver(CORRIDOR, show="exact")
    locked = driver.frame["terrain"]
    assert list_values(get_labels(driver)) == ["", 0.59, 0.53, 0.48, "", ""]
    assert list_values(get_labels(collect_key(driver))) == [0.66, 0.73, 0.81, 0.9, 1, ""]
    assert "picked up K" in driver.get_text("working")
    assert driver.frame["terrain"] != locked
    assert driver.send_control("layer", "0").frame["terrain"] == locked
    assert "agent-elsewhere" in driver.frame["overlay"]
    assert driver.send_control("layer", "agent").session.displayed_layer == 1
    assert driver.send_control("back").session.displayed_layer == 0


def test_picker_lists_the_reachable_layers_and_only_with_pickups():
    assert PageDriver().frame["layers"] == ""
    assert re.findall(r'value="(\d)"', PageDriver("vault").frame["layers"]) == list("024567")


def test_selected_layer_is_in_the_link_and_another_world_clears_it():
    driver = PageDriver.open_link("world=vault").send_control("layer", "5")
    assert PageDriver.open_link(urlsplit(driver.get_link()).query).session.displayed_layer == 5
    assert driver.send_control("world", "key-door").session.display.layer == "agent"


def test_fast_playback_switches_layers_rarely():
    driver = PageDriver(CORRIDOR, speed=300).send_control("play")
    layers = [driver.run_tick().session.displayed_layer for _ in range(3 * LAYER_TICKS)]
    assert 1 <= sum(map(int.__ne__, layers, layers[1:], strict=False)) <= 3


def test_tooltip_has_the_value_of_each_layer():
    tip = PageDriver(CORRIDOR, show="exact").send_pointer("hover", 0, 2).get_text("tip")
    assert re.search(r"without K.*0\.531.*with K.*0\.81", tip)


def test_chart_of_a_cell_is_of_the_displayed_layer():
    driver = PageDriver(CORRIDOR)
    driver.run.advance(episodes=20)
    first = driver.send_pointer("tap", 0, 2, shift=True).frame["curve"]
    assert driver.send_control("layer", "1").frame["curve"] != first
    assert "with K" in driver.get_text("curve_heading")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_view_draws_one_layer(algorithm):
    driver = PageDriver(CORRIDOR, algorithm=algorithm, path=True, layer=1)
    driver.run.advance(60)
    driver.send_pointer("tap", 0, 2, shift=True).send_control("measure", "error")
    for show in GRID_MODES:
        driver.session.set_display(show=show)
        cells = driver.send_control("step").frame["board"]["cells"]
        assert len(cells["labels"].split("|")) == 6 * cells["parts"]
    assert driver.send_control("unpick").session.notice == ""


def test_brushes_add_a_key_and_its_door_and_undo_removes_them():
    driver = PageDriver("..S..G", tab="edit")
    for brush, column in ("pickup", 0), ("door", 4):
        driver.send_control("brush", brush).send_pointer("press", 0, column).send_pointer("tap", 0, column)
    assert solve(driver.run.world).start_value == pytest.approx(0.531441)
    assert driver.send_control("undo").send_control("undo").run.world == parse_world("..S..G")


def test_figure_shows_the_requested_layer(tmp_path):
    file = tmp_path / "figure.svg"
    for layer, expected in (0, ">0.53<"), (1, ">0.81<"):
        gridq.save_figure(solve(CORRIDOR), file, layer=layer)
        assert expected in file.read_text()
    with pytest.raises(ValueError, match="layer"):
        gridq.save_figure(Run(load_world("maze")), file, layer=1)


@pytest.mark.parametrize("algorithm", ["q-learning", "monte-carlo", "td", "value-iteration"])
def test_worksheet_names_the_layers(algorithm, tmp_path):
    (world_file := tmp_path / "world.toml").write_text(write_world(CORRIDOR))
    main(["worksheet", str(file := tmp_path / "sheet.tex"), str(world_file), "--algorithm", algorithm])
    assert re.search("with(out)? K", file.read_text())

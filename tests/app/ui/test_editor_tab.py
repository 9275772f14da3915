import re
from base64 import b64encode
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from page_driver import PageDriver

import qcore
from gridq.session.edit_history import MAX_UNDO_STEPS, is_unedited_maze
from gridq.ui.editor.brushes import rasterize_line
from gridq.ui.editor.rules import FIELDS
from qcore import editing
from qcore.formats.world_file import write_world
from qcore.validation import MAX_BYTES

OPEN_MAP = "S..../...../....G"


def open_editor(world=OPEN_MAP, steps=0):
    driver = PageDriver(world)
    driver.run.advance(steps)
    return driver.send_control("tab", "edit").send_control("pane", "text")


def format_map(driver):
    return "/".join(map("".join, driver.run.world.map))


def click_cell(driver, row, column):
    return driver.send_pointer("press", row, column).send_pointer("tap", row, column)


def drag_cells(driver, first, *rest):
    driver.send_pointer("press", *first)
    for position in rest:
        driver.send_pointer("drag", *position)
    return driver.send_pointer("tap", *rest[-1])


def press_keys(driver, *names):
    for name in names:
        driver.send_control("key", name if name.startswith(("Ctrl", "Escape")) else f"board:{name}")
    return driver


def upload_world(driver, data):
    return driver.send_control("upload", b64encode(data[: MAX_BYTES + 1]).decode())


def get_jump_source(driver):
    return next(view for view in driver.page.views if view.scene_key == "editor").brushes.source


def is_enabled(driver, button):
    return driver.frame[f"{button}_button"]["aria-disabled"] == "false"


@pytest.mark.parametrize(
    ("brush", "expected"),
    [
        ("wall", "S.#.G"),
        ("floor", "S...G"),
        ("start", "..S.G"),
        ("goal", "S.G.G"),
        ("pit", "S.X.G"),
        ("reward", "S.5.G"),
    ],
)
def test_each_brush_paints_the_cell_and_the_text(brush, expected):
    driver = click_cell(open_editor("S.H.G").send_control("brush", brush), 0, 2)
    assert format_map(driver) == expected
    assert expected in driver.frame["world_text"]


def test_a_reward_can_be_random_and_need_not_end():
    driver = (
        open_editor()
        .send_control("brush", "reward")
        .send_control("brush_reward", "−12 or 0,5")
        .send_control("brush_ends", False)
    )
    world = click_cell(driver, 1, 1).run.world
    assert world.legend[world.map[1][1]] == qcore.Cell((-12, 0.5))


def test_a_stroke_uses_the_reward_at_its_end():
    driver = (
        open_editor("S.G")
        .send_control("brush", "reward")
        .send_pointer("press", 0, 1)
        .send_control("brush_reward", "7")
    )
    assert format_map(driver.send_pointer("tap", 0, 1).send_control("brush_reward", "8")) == "S7G"
    assert format_map(driver.send_control("undo")) == "S.G"


@settings(derandomize=True, max_examples=60)
@given(*[st.tuples(st.integers(0, 99), st.integers(0, 99))] * 2)
def test_a_rasterized_line_is_4_connected(start, end):
    cells = rasterize_line(start, end)
    assert (cells[0], cells[-1]) == (start, end)
    assert (np.abs(np.diff(cells, axis=0)).sum(axis=1) == 1).all()


def test_a_drag_fills_the_gaps_and_is_one_undo():
    driver = drag_cells(open_editor(), (0, 1), (0, 4), (1, 4))
    assert format_map(driver) == "S####/....#/....G"
    assert format_map(driver.send_control("undo")) == OPEN_MAP
    assert not is_enabled(driver, "undo")
    assert format_map(driver.send_control("redo")) == "S####/....#/....G"


def test_dragging_the_start_paints_only_the_last_cell():
    driver = drag_cells(open_editor("S#..G").send_control("brush", "start"), (0, 0), (0, 1), (0, 0))
    assert not is_enabled(driver, "undo")
    assert format_map(drag_cells(driver, (0, 0), (0, 1), (0, 3))) == ".#.SG"


def test_a_drag_that_began_off_the_grid_paints_nothing():
    assert format_map(open_editor().send_pointer("drag", 1, 1).send_pointer("drag", 1, 3)) == OPEN_MAP


def test_a_drag_is_previewed_and_then_makes_one_edit():
    driver = open_editor().send_pointer("press", 1, 0).send_pointer("drag", 1, 2).send_pointer("drag", 1, 4)
    assert (format_map(driver), driver.frame["highlights"].count("h1v1")) == (OPEN_MAP, 5)
    assert format_map(driver.send_pointer("leave", 1, 4)) == "S..../#####/....G"
    assert len(driver.run.changes) == 1
    assert "stroke-preview" not in driver.frame["highlights"]


def test_escape_cancels_a_drag():
    assert (
        format_map(press_keys(open_editor().send_pointer("press", 1, 0), "Escape").send_pointer("tap", 1, 0))
        == OPEN_MAP
    )


def test_a_jump_takes_two_clicks_and_survives_a_bad_target():
    driver = open_editor("S.#.G").send_control("brush", "jump").send_control("jump_reward", "10")
    assert get_jump_source(driver) is None
    assert get_jump_source(click_cell(driver, 0, 1)) == (0, 1)
    assert "cannot land on a wall" in click_cell(driver, 0, 2).get_text("notice")
    assert get_jump_source(click_cell(driver, 0, 3)) is None
    update = driver.run.step("right")
    assert (update.reward, update.next_state, driver.get_text("notice")) == (10, (0, 3), "")


def test_an_unfinished_jump_can_be_cancelled():
    driver = open_editor().send_control("brush", "jump")
    for cancel in (
        lambda: press_keys(driver, "Escape"),
        lambda: click_cell(driver, 2, 1),
        lambda: driver.send_control("rows", "2"),
    ):
        assert get_jump_source(click_cell(driver, 2, 1)) == (2, 1)
        assert get_jump_source(cancel()) is None


def test_keys_move_paint_draw_and_undo():
    driver = press_keys(
        open_editor(), "ArrowUp", "ArrowRight", " ", "ArrowDown", "Shift+ArrowRight", "Shift+ArrowDown"
    )
    assert (format_map(driver), driver.session.is_playing) == ("S#.../.##../..#.G", False)
    assert driver.get_text("cursor") == "Row 3, column 3. A wall."
    assert 'translate(200 200)"' in driver.frame["highlights"]
    assert format_map(press_keys(driver, "Ctrl+z")) == "S#.../...../....G"
    assert format_map(press_keys(driver, "Ctrl+z", "Ctrl+y")) == "S#.../...../....G"
    assert format_map(press_keys(driver, "Ctrl+Shift+z")) == "S#.../.##../..#.G"


def test_an_unfinished_stroke_is_not_painted_onto_the_next_world():
    driver = press_keys(open_editor(), "ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight")
    assert format_map(press_keys(upload_world(driver, b"S...\n...G"), "Shift+ArrowLeft")) == "S.##/...G"


def test_an_edit_keeps_the_q_table_and_the_playback():
    driver = open_editor("maze", 3000)
    expected = driver.run.q.copy()
    expected[0, 9] = np.nan
    driver.page.handle_event("play", "")
    for kind in "press", "tap":
        driver.page.handle_event("board", {"kind": kind, "row": 0, "column": 9, "shift": False})
    assert driver.session.is_playing and np.nanmax(expected) > 0
    np.testing.assert_array_equal(driver.run.q, expected)


def test_a_wall_on_the_agent_moves_it_to_the_start():
    driver = open_editor()
    driver.session.step_run("right")
    assert click_cell(driver, 0, 1).run.state == (0, 0)


RULES = [
    ("name", "Mine", "Mine"),
    ("description", "Two\nlines", "Two\nlines"),
    ("gamma", "0,5", 0.5),
    ("step_reward", "[-12, 10]", (-12, 10)),
    ("bump_reward", "−0,5", (-0.5,)),
    ("pay", "leave", "leave"),
    ("slip", ".2", 0.2),
    ("slip_to", "any", "any"),
    ("wind", "0,1, 2 -1 0", (0, 1, 2, -1, 0)),
    ("moves", "8", 8),
    ("max_steps", "100", 100),
]


def test_every_rule_has_a_control():
    assert {rule for rule, *_ in RULES} == set(FIELDS) == set(editing.RULE_KEYS)
    assert all(f'name="rule:{rule}"' in open_editor().frame["editor"] for rule in FIELDS)


@pytest.mark.parametrize(("rule", "text", "value"), RULES)
def test_a_rule_is_set_shown_and_undone(rule, text, value):
    driver = open_editor()
    original = driver.run.world
    assert getattr(driver.send_control(f"rule:{rule}", text).run.world, rule) == value
    driver.send_control(
        f"rule:{rule}", driver.frame[f"rule:{rule}"]
    )  # the displayed text parses to the same value
    assert driver.get_text("notice") == ""
    assert driver.send_control("undo").run.world == original


@pytest.mark.parametrize("rule", ["bump_reward", "wind", "max_steps", "step_reward", "slip"])
def test_an_emptied_box_means_the_default(rule):
    text = next(text for name, text, _ in RULES if name == rule)
    assert (
        open_editor().send_control(f"rule:{rule}", text).send_control(f"rule:{rule}", " ").run.world
        == open_editor().run.world
    )


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("rule:slip", "2", "from 0 to 1"),
        ("rule:step_reward", "nan", "must be a number"),
        ("rule:step_reward", "1,000", "must be a number"),
        ("rule:wind", "1 2", "each of the 5 columns"),
        ("rule:name", "x" * 5001, "limit is 5,000"),
        ("rule:moves", ["8"], "must be text"),
        ("rows", "", "number of rows"),
        ("columns", "9999", "10,000 cells"),
        ("brush", "lava", "lava"),
        ("brush_reward", "1e99", "must be a number"),
        ("world_text", None, "must be text"),
        ("upload", "é", "Nothing was loaded"),
    ],
)
def test_a_bad_value_is_explained_and_changes_nothing(name, value, message):
    driver = open_editor().send_control(name, value)
    assert message in driver.get_text("notice") + driver.get_text("rule_fault")
    assert driver.run.world == open_editor().run.world and not is_enabled(driver, "undo")


def test_only_editing_the_world_gamma_changes_the_run_gamma():
    driver = open_editor()
    driver.session.update_settings(gamma=0.3)
    assert click_cell(driver, 1, 1).run.gamma == 0.3
    assert driver.send_control("rule:gamma", "0.5").run.gamma == 0.5
    assert driver.send_control("undo").run.gamma == 0.3


def test_resizing_keeps_the_cursor_on_the_grid():
    driver = open_editor().send_pointer("hover", 2, 4).send_control("rows", "2").send_control("columns", "3")
    assert format_map(press_keys(driver, "Enter")) == "S../..#"


def test_a_maze_comes_from_its_seed_and_undo_brings_back_the_old_run():
    driver = open_editor("cliff", 500)
    run = driver.run
    driver.send_control("maze_seed", "7").send_control("maze")
    assert driver.run.world == editing.random_maze(4, 12, 7)
    assert (driver.run.steps, driver.run.gamma) == (0, 0.95)
    assert (
        click_cell(driver.send_control("brush", "pit"), 1, 1).get_text("about")
        == "Edited from a 4 × 12 maze from seed 7."
    )
    assert driver.send_control("undo").send_control("undo").run is run
    assert (run.steps, driver.run.gamma) == (500, 1)
    assert driver.send_control("redo").send_control("redo").run.world.map[1][1] == "X"


def test_only_a_world_that_its_seed_recreates_is_an_unedited_maze():
    maze = editing.random_maze(5, 5, 7)
    assert is_unedited_maze(maze) and is_unedited_maze(qcore.parse_world(write_world(maze)))
    assert not is_unedited_maze(replace(maze, slip=0.1))  # so the picker stores it as a custom world
    assert not is_unedited_maze(replace(maze, description="A 0 × 0 maze from seed 7."))


def test_mazes_with_no_seed_differ():
    driver = open_editor("maze")
    assert len({driver.send_control("maze").run.world.map for _ in range(4)}) > 1


def test_an_edit_replaces_a_built_in_description_but_not_a_custom_one():
    driver = open_editor("cliff")
    description = driver.run.world.description
    assert driver.send_control("rule:name", "Mine").run.world.description == description
    assert click_cell(driver, 1, 1).get_text("about") == "Edited from “Cliff walking”."
    assert driver.send_control("undo").send_control("undo").frame["world"] == "cliff"
    assert click_cell(driver.send_control("rule:description", "Mine."), 1, 1).get_text("about") == "Mine."


def test_undo_is_bounded_and_a_new_edit_drops_redo():
    driver = open_editor("SG")
    for number in range(MAX_UNDO_STEPS + 5):
        driver.page.handle_event("rule:name", str(number))
    for _ in range(MAX_UNDO_STEPS + 5):
        driver.page.handle_event("undo", "")
    assert driver.wait_idle().run.world.name == "4"
    assert is_enabled(driver, "redo") and not is_enabled(driver.send_control("rule:name", "new"), "redo")


def test_undo_after_the_picker_returns_to_the_drawing_and_its_run():
    driver = click_cell(open_editor(steps=50), 1, 1)
    run = driver.run
    driver.send_control("world", "cliff").send_control("world", "windy")
    assert driver.send_control("undo").run is run
    assert format_map(driver.send_control("undo")) == OPEN_MAP
    assert driver.send_control("redo").send_control("redo").frame["world"] == "windy"


def test_undo_after_a_rewind_reverts_its_world_change():
    driver = click_cell(open_editor(steps=50), 1, 1)
    driver.run.advance(50)
    assert format_map(driver.send_control("rewind", "10")) == OPEN_MAP
    assert not is_enabled(driver, "redo")
    assert (format_map(driver.send_control("undo")), driver.run.steps) == ("S..../.#.../....G", 10)


def test_a_minor_text_edit_keeps_the_run_and_a_pasted_world_restarts_it():
    driver = open_editor("maze", 100)
    driver.send_control("world_text", "slip = 0.1\n" + driver.frame["world_text"].replace("X", ".", 1))
    assert (driver.run.steps, driver.run.world.slip) == (100, 0.1)
    driver.send_control("world_text", write_world(qcore.load_world("cliff")))
    assert (driver.run.steps, driver.run.gamma, driver.frame["world"]) == (0, 1, "cliff")
    assert driver.send_control("undo").run.steps == 100


def test_text_truncated_by_maxlength_is_rejected():
    driver = open_editor()
    max_length = int(re.search(r'name="world_text"[^>]*maxlength="(\d+)"', driver.frame["editor"])[1])
    for length in max_length, max_length - 1:  # truncation never splits an emoji
        assert "limit is 1 MB" in driver.send_control("world_text", "SG".ljust(length)).get_text("text_fault")
    assert format_map(driver) == OPEN_MAP


def test_a_refused_text_is_kept_until_it_is_discarded():
    driver = open_editor(steps=20).send_control("world_text", "S.<\n..G")
    assert "Unknown cell '<' at row 1, column 3" in driver.get_text("text_fault")
    assert (format_map(driver), driver.run.steps) == (OPEN_MAP, 20)
    assert click_cell(driver, 1, 1).frame["world_text"] == "S.<\n..G"
    assert driver.send_control("discard").frame["world_text"] == write_world(driver.run.world)
    assert driver.get_text("text_fault") == ""


@pytest.mark.parametrize(
    "data",
    [
        b"s..\r\n.#g  \r\n",
        "S..\n.#G".encode("utf-16"),
        "My first world\nS;;\n;#;G\n".encode("utf-8-sig"),
        b"S\t.\t.\n.\t#\tG\n",
    ],
)
def test_an_upload_starts_a_fresh_run(data):
    driver = upload_world(open_editor("cliff", 20), data)
    assert (format_map(driver), driver.run.steps, driver.run.gamma) == ("S../.#G", 0, 0.9)
    assert driver.send_control("undo").run.steps == 20


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"\x89PNG\xff", "not UTF-8"),
        (b"SG" + b" " * 2**21, "limit is 1 MB"),
        (b'gama = 1\nmap = "SG"', "gamma"),
    ],
    ids=["empty", "picture", "large", "misspelt"],
)
def test_a_refused_upload_leaves_the_run(data, message):
    driver = upload_world(open_editor(steps=20), data)
    assert message in driver.get_text("notice")
    assert (format_map(driver), driver.run.steps) == (OPEN_MAP, 20)


@pytest.mark.parametrize(("name", "file"), [("../Mön <1>", "mön-1.toml"), ("", "world.toml")])
def test_a_download_is_sent_once_and_reads_back(name, file):
    driver = open_editor("teleports").send_control("rule:name", name)
    driver.page.handle_event("save", "")
    download = driver.run_tick().frame["download"]
    assert download["name"] == file
    assert qcore.parse_world(download["text"]) == driver.run.world
    assert "download" not in driver.run_tick().frame


def test_the_editor_clears_the_tooltip_and_ignores_events_in_other_tabs():
    driver = PageDriver(OPEN_MAP).send_pointer("hover", 1, 1)
    assert driver.frame["tip"] and "editor" not in driver.frame
    assert format_map(click_cell(driver, 2, 2).send_control("rows", "1")) == OPEN_MAP
    assert driver.send_control("tab", "edit").frame["tip"] == ""


def test_an_invalid_rule_is_kept_and_blocks_the_download_until_corrected():
    driver = click_cell(
        open_editor().send_control("rule:wind", "1 2").send_control("brush", "pit"), 1, 1
    ).send_control("save")
    assert driver.frame["rule:wind"] == "1 2" and "each of the 5 columns" in driver.get_text("rule_fault")
    assert "download" not in dict(driver.events) and driver.session.notice
    assert "wind" in driver.send_control("rule:wind", "1 2 0 0 0").download_file("save")
    assert driver.send_control("rule:slip", "7").send_control("discard_rules").frame["rule:slip"] == "0"

"""Links, scene files and reloads."""

import hashlib
import json
from pathlib import Path
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from page_driver import PageDriver

import gridq
import qcore
from gridq.sharing.limits import is_within_budget
from gridq.sharing.link import PARAMETER_NAMES, compress_scene, read_link
from gridq.sharing.scene import Scene
from gridq.ui.page_factory import REPLAY_LIMIT_NOTICE
from qcore.editing import paint, with_rules

RELEASED = Path(__file__).parent / "released"
deterministic = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def compute_fingerprint(run):
    return [run.steps, list(run.state), hashlib.sha256(run.q.round(9).tobytes()).hexdigest()[:16]]


def build_edited_page():
    """Return a driver whose change log has settings, a manual action and world edits."""
    driver = (
        PageDriver.open_link("?seed=4&show=error")
        .send_control("episode")
        .send_control("alpha", "0.8")
        .send_control("key", "ArrowUp")
    )
    driver.session.edit_world(paint(driver.run.world, [(0, 4), (0, 5)], "wall"))
    driver.send_control("episode").session.edit_world(with_rules(driver.run.world, slip=0.1))
    return driver.send_control("jump", "goal").send_control("epsilon", "0.05")


def is_same_snapshot(first, second):
    snapshots = [
        (compute_fingerprint(run), run.world, run.settings, run.returns.tolist()) for run in (first, second)
    ]
    return snapshots[0] == snapshots[1]


def test_a_readable_query_reproduces_its_run():
    driver = PageDriver.open_link(
        "?world=cliff&algorithm=sarsa&alpha=0.5&gamma=1&epsilon=0.1&seed=7&step=1200&view=embed"
    )
    run = qcore.Run(qcore.load_world("cliff"), algorithm="sarsa", epsilon=0.1, seed=7)
    run.advance(steps=1200)
    assert is_same_snapshot(driver.run, run)
    assert (driver.frame["root"]["data-view"], driver.get_text("notice")) == ("embed", "")


@pytest.mark.parametrize("query", ["world=S.%23/..G", "WORLD=s.%23/..g&utm_source=mail"])
def test_a_link_can_hold_a_map(query):
    driver = PageDriver.open_link(query)
    assert (driver.run.world, driver.get_text("notice")) == (qcore.parse_world("S.#\n..G"), "")


def test_each_session_has_a_new_seed_unless_the_link_sets_one():
    assert len({PageDriver.open_link("").run.seed for _ in range(3)}) > 1


@pytest.mark.parametrize(
    "bad", ["alpha=2", "gamma=x", "world=clif", "step=-1", "theme=red", "alhpa=1", "scene=AA"]
)
def test_an_invalid_parameter_is_reported_and_the_others_apply(bad):
    driver = PageDriver.open_link(f"{bad}&epsilon=0,7")
    assert bad.split("=")[0] in driver.get_text("notice")
    assert driver.run.epsilon == 0.7


def test_a_link_cannot_name_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "secret", "secret.txt":
        Path(name).write_text("SG")
    for world in "secret", "secret.txt", tmp_path / "secret":
        driver = PageDriver.open_link(urlencode({"world": world}))
        assert (driver.run.world.name, "world was left out" in driver.get_text("notice")) == ("Maze", True)


def test_a_link_cannot_inject_markup():
    driver = PageDriver.open_link(
        urlencode({"<img src=x>": "1", "alpha": "<img src=x>", "parts": "<img src=x>"})
    )
    assert "<img" in driver.get_text("notice")
    assert "<img" not in driver.frame["notice"]


@pytest.mark.parametrize("query", ["step=999999999999", "algorithm=dqn&step=1000000"])
def test_a_replay_over_budget_opens_only_the_world_and_settings(query):
    driver = PageDriver.open_link(f"world=cliff&epsilon=0.3&{query}")
    assert (driver.run.world.name, driver.run.epsilon, driver.run.steps) == ("Cliff walking", 0.3, 0)
    assert driver.session.notice == REPLAY_LIMIT_NOTICE


def test_a_planners_replay_is_limited_by_the_size_of_its_world():
    query = "algorithm=value-iteration&step=5000&world=S"
    assert is_within_budget(read_link(query + "G", qcore.load_world("maze")).scene)
    assert not is_within_budget(read_link(query + "." * 9998 + "G", qcore.load_world("maze")).scene)


def test_a_link_over_the_decompression_limit_is_rejected():
    driver = PageDriver.open_link("scene=" + compress_scene(b" " * 50_000_000))
    assert "1 MB of scene at most" in driver.session.notice


@pytest.mark.parametrize(("reduced_motion", "playing"), [(False, True), (True, False)])
def test_play_starts_after_the_replay_but_not_under_reduced_motion(reduced_motion, playing):
    driver = PageDriver.open_link("step=300&play=1&speed=1", reduced_motion=reduced_motion)
    assert (driver.run.steps, driver.session.is_playing) == (300, playing)


def test_a_run_without_changes_is_shared_as_a_readable_query():
    link = PageDriver.open_link("world=book&seed=3&step=40&path=1").get_link()
    assert link == "http://host/?v=1&world=book&alpha=0.5&gamma=0.9&epsilon=0.2&seed=3&step=40&path=1"


def test_a_shared_link_reproduces_the_run_in_the_page_and_in_python():
    driver = build_edited_page()
    link = driver.get_link()
    reopened = PageDriver.open_link(link.split("?")[1])
    assert is_same_snapshot(reopened.run, driver.run)
    assert is_same_snapshot(gridq.load_scene(link), driver.run)
    assert reopened.session.display.show == "error"


def test_a_truncated_link_is_reported():
    query = build_edited_page().get_link().split("?")[1]
    assert "cut short" in PageDriver.open_link(query[:100]).session.notice


def test_a_scene_file_opens_in_the_page_and_in_python(tmp_path):
    driver = build_edited_page()
    text = driver.download_file("export", "scene")
    (file := tmp_path / "scene.json").write_text(text, "utf-8-sig")
    assert is_same_snapshot(gridq.load_scene(file), driver.run)
    assert is_same_snapshot(PageDriver().upload_file("open_scene", file.read_bytes()).run, driver.run)


def test_a_rejected_scene_file_leaves_the_run_unchanged():
    driver = build_edited_page()
    run = driver.run
    assert "not a scene file" in driver.upload_file("open_scene", b"\xff{").session.notice
    assert driver.run is run


def test_a_scene_over_the_link_length_limit_is_offered_as_a_file():
    driver = PageDriver.open_link("")
    for step in range(1500):
        driver.run.alpha = (step * 0.6180339887) % 1
        driver.run.step()
    assert driver.get_link() is None
    assert "scene file holds them all" in driver.get_text("sharing")


def test_a_reload_restores_the_run():
    driver = build_edited_page()
    assert is_same_snapshot(driver.reload_page().run, driver.run)


def test_stopping_a_replay_applies_its_final_world_and_settings():
    driver, reloaded = build_edited_page(), PageDriver()
    reloaded.page.handle_event("hello", {"kept": driver.frame["kept"], "kept_step": 10**12})
    reloaded.send_control("stop")
    assert (reloaded.run.world, reloaded.run.settings) == (driver.run.world, driver.run.settings)


def test_an_edited_world_persists_in_the_picker_across_sessions():
    driver = build_edited_page()
    world, text = driver.run.world, driver.get_custom_worlds()
    assert driver.send_control("world", "cliff").send_control("world", "own").run.world == world
    assert PageDriver.open_link("", own_worlds=text).send_control("world", "own").run.world == world


def test_neither_a_lesson_nor_a_link_evicts_an_edited_world():
    driver = build_edited_page()
    world = driver.run.world
    driver.send_control("tab", "lessons").send_control("lesson", "scores").send_control("tab", "learn")
    next_driver = PageDriver.open_link("world=S.G", own_worlds=driver.get_custom_worlds())
    assert next_driver.send_control("world", "own-2").run.world == world


@pytest.mark.parametrize(("link", "expected"), json.loads((RELEASED / "links.json").read_text()).items())
def test_a_format_1_link_reproduces_its_released_run(link, expected):
    assert compute_fingerprint(gridq.load_scene(link)) == expected


def test_a_format_1_scene_file_reproduces_its_released_run():
    expected = json.loads((RELEASED / "links.json").read_text())
    compressed_link = next(link for link in expected if "scene=" in link)
    assert compute_fingerprint(gridq.load_scene(RELEASED / "scene.json")) == expected[compressed_link]


@deterministic
@given(
    st.dictionaries(st.sampled_from(PARAMETER_NAMES) | st.text(max_size=5), st.text(max_size=6), max_size=4)
)
def test_any_link_opens_a_page(parameters):
    parameters.pop("step", None)  # a long replay would only be slow
    assert PageDriver.open_link(urlencode(parameters, errors="replace")).frame["board"]["cells"]


values = (
    st.none() | st.integers(-1, 9) | st.floats() | st.sampled_from(["up", "exit", "book", "S#", "G", "sarsa"])
)
cells = st.lists(st.lists(values, max_size=3) | st.tuples(st.integers(0, 7), st.integers(0, 9), values))
changes = st.tuples(
    st.integers(-1, 9), st.sampled_from(["move", "world", "alpha", "algorithm", "x"]), values | cells
)


@deterministic
@given(
    st.lists(changes, max_size=3),
    st.dictionaries(st.sampled_from(["format", "world", "step"]), values, max_size=1),
)
def test_any_scene_builds_a_run_or_raises_input_error(log, overrides):
    document = {"format": 1, "world": "maze", "settings": {}, "changes": log, "step": 9} | overrides
    try:
        assert Scene.from_json(json.dumps(document)).build_run().steps == document["step"]
    except qcore.InputError as error:
        assert len(str(error).split()) > 3

"""The page's state round-trips through storage, links and scene files, independently of host defaults."""

import json

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from lesson_driver import LessonDriver
from page_driver import PageDriver

import gridq
import qcore
from gridq.lessons.catalog import LESSONS
from gridq.session.session import REWARD
from gridq.sharing import limits
from gridq.sharing.scene import Scene
from gridq.ui.share import storage

OTHER_HOST = {"world": qcore.load_world("cliff"), "settings": {"algorithm": "sarsa", "q0": 2.0}}
LESSON = """format = 1
title = "Mine"
world = "book"
[[scene]]
title = "S"
before = [{ steps = 9 }]
ask = "A?"
choices = ["one", "two"]
answer = "two"
run = [{ steps = 5 }, { episodes = 1, settings.alpha = 0.3 }]
explain = "The secret."
"""
# Outputs that a scene does not store: pointer state, notices, undo history and animation.
TRANSIENT_KEYS = {"tip", "a_tip", "b_tip", "cursor", "brush_hint", "notice", "discarded", "sharing", "kept"}
TRANSIENT_KEYS |= {
    "undo_button",
    "redo_button",
    "keys",
    "worlds",
    "world",
    "both_worlds",
    "both_world",
    "kept_step",
}
TRANSIENT_KEYS |= {"legend", "a_legend", "b_legend", "own_worlds", "download"}
TRANSIENT_KEYS |= {
    "record",
    "lesson_record",
    "policy_taps",
    *(f"finished:{name}" for name in (*LESSONS, "own")),
}


def get_visible_state(driver):
    """Return the persistent outputs. Shades are excluded, since the color scale has hysteresis."""
    frame = {name: value for name, value in driver.wait_idle().frame.items() if name not in TRANSIENT_KEYS}
    for learner, session in driver.page.sessions.items():
        name = f"{learner.lower()}_board".lstrip("_")
        cells, stops = frame[name]["cells"], frame[name]["motion"]["stops"]
        frame[name] = cells["labels"], cells["arrows"], None if session.held_update else stops[-1][:2]
    if driver.session.tab == "edit":
        del frame["highlights"]  # the brush's cursor
    return frame


def generate_controls(name, *values):
    return st.tuples(st.just(name), st.sampled_from(values or [""]))


def build_tap_events(row, column):
    return [
        ("board", {"kind": kind, "row": row, "column": column, "shift": True}) for kind in ("press", "tap")
    ]


CONTROLS_BY_TAB = {
    "learn": [
        *(generate_controls(name) for name in ("step", "episode", "back", "walk", "bring_back", "reset")),
        generate_controls("rewind", "0", "3", "20"),
        generate_controls("rewind_by", "episode", "step"),
        generate_controls("alpha", "0.2", "1"),
        generate_controls("gamma", "0.5"),
        generate_controls("algorithm", "q-learning", "sarsa", "double-q", "dyna-q"),
        generate_controls("world", "book", "corners"),
        generate_controls("key", "board:ArrowUp", "board:ArrowRight", "board:Shift+ArrowRight"),
        generate_controls("predict", True, False),
        generate_controls("answer", "0", "0.5"),
        generate_controls("show", "best", "all", "error"),
        generate_controls("path", True),
        generate_controls("lock", True),
    ],
    "edit": [
        *(generate_controls(name) for name in ("undo", "redo", "step", "discard_rules")),
        generate_controls("brush", "wall", "pit", "reward"),
        generate_controls("rule:slip", "0.1", "7"),
        generate_controls("rule:gamma", "0.8"),
        generate_controls("rows", "4"),
        generate_controls("pane", "text"),
        generate_controls("world_text", "S?G", "S..G"),
        st.just(("tap", (0, 1))),
        st.just(("tap", (0, 2))),
    ],
    "compare": [
        *(generate_controls(f"both_{name}") for name in ("step", "episode", "reset")),
        generate_controls("a_alpha", "0.9"),
        generate_controls("b_algorithm", "q-lambda"),
        generate_controls("both_show", "visits"),
        generate_controls("both_path", True),
        generate_controls("both_speed", "3"),
        generate_controls("many_seeds", "2"),
        generate_controls("many_against", "alpha"),
    ],
    "lessons": [
        generate_controls("lesson", "scores", "backward"),
        generate_controls("lesson_next", "", "0", "skip"),
        generate_controls("lesson_next", ""),
        generate_controls("lesson_scene", "1"),
        *(generate_controls(name) for name in ("lesson_back", "lesson_list", "step")),
        st.just(("upload", LESSON)),
    ],
}
event_sequences = st.lists(
    st.one_of(
        [
            st.tuples(st.just(tab), st.lists(st.one_of(controls), min_size=2, max_size=8))
            for tab, controls in CONTROLS_BY_TAB.items()
        ]
    ),
    min_size=1,
    max_size=4,
)


@settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
@given(event_sequences)
@example([("learn", [("predict", True), ("step", "")]), ("compare", [("both_step", "")])])
@pytest.mark.slow
def test_any_event_sequence_round_trips_through_link_file_and_storage(events_by_tab):
    driver = PageDriver.open_link("world=book&seed=1&step=30")
    for tab, controls in events_by_tab:
        driver.send_control("tab", tab)
        for name, value in controls:
            if name == "upload":
                driver.upload_file("lesson_file", value)
            else:
                for control in build_tap_events(*value) if name == "tap" else [(name, value)]:
                    driver.send_control(*control).run_tick(0.3)
    link, file = driver.get_link(), driver.download_file("export", "scene")
    before = get_visible_state(driver)

    by_link = PageDriver.open_link(link.partition("?")[2], OTHER_HOST)
    for shared in map(
        get_visible_state,
        (by_link, PageDriver.open_link("show=exact", OTHER_HOST).upload_file("open_scene", file)),
    ):
        if "lesson_remove" in before.get("lesson_card", ""):  # a closed lesson is not shared
            shared["lesson_card"] = before["lesson_card"]
        assert shared == before
    reloaded = driver.reload_page("show=all&lesson=cliff")
    assert get_visible_state(reloaded) == before
    for tab in CONTROLS_BY_TAB:  # a reload also restores inactive tabs
        assert get_visible_state(reloaded.send_control("tab", tab)) == get_visible_state(
            driver.send_control("tab", tab)
        )


def test_a_rewound_future_persists_in_storage_links_and_python():
    driver = (
        PageDriver.open_link("seed=1")
        .send_control("episode")
        .send_control("alpha", "0.9")
        .send_control("episode")
    )
    end, q = driver.run.steps, driver.run.q.tobytes()
    link = driver.send_control("rewind", "5").get_link()
    for run in (
        driver.reload_page().run,
        PageDriver.open_link(link.partition("?")[2]).run,
        gridq.load_scene(link),
    ):
        assert (run.steps, run.alpha) == (5, 0.5)
        run.rewind(end)
        assert run.q.tobytes() == q


def test_a_discarded_future_persists_in_storage_but_is_not_shared():
    driver = PageDriver.open_link("seed=1&step=100").send_control("epsilon", "0.5").send_control("episode")
    end, table = driver.run.steps, driver.run.q
    offer = (
        driver.send_control("rewind", "60")
        .send_control("alpha", "0.9")
        .send_control("step")
        .get_text("discarded")
    )
    assert PageDriver.open_link(driver.get_link().partition("?")[2]).get_text("discarded") == ""

    driver = driver.reload_page().reload_page()
    assert driver.get_text("discarded") == offer != ""
    assert driver.send_control("bring_back").run.steps == 60
    np.testing.assert_array_equal(driver.send_control("rewind:typed", "").run.q, table)
    assert driver.run.steps == end
    assert driver.send_control("bring_back").send_control("rewind:typed", "").run.alpha == 0.9
    assert driver.send_control("let_go").reload_page().get_text("discarded") == ""


def test_restoring_a_future_after_a_reload_preserves_the_current_run():
    driver = (
        PageDriver.open_link("seed=1&step=500")
        .send_control("rewind", "200")
        .send_control("alpha", "0.9")
        .send_control("episode")
        .reload_page()
    )
    run, offer = driver.run, driver.get_text("discarded")
    driver.page.handle_event("bring_back", "")
    driver.page.run_slice(0.0, -1.0)
    assert (driver.send_control("stop").run, driver.get_text("discarded")) == (run, offer)
    assert f"steps 201 to {run.steps:,}" in driver.send_control("bring_back").get_text("discarded")


def test_a_trailing_change_can_be_restored():
    driver = (
        PageDriver.open_link("seed=1&step=500").send_control("rewind", "200").send_control("alpha", "0.9")
    )
    for each in driver.reload_page(), driver:
        assert "your change at step 200" in each.send_control("bring_back").get_text("discarded")
        assert each.send_control("bring_back").send_control("step").run.alpha == 0.9


def test_a_discarded_future_and_its_replacement_can_both_be_restored():
    driver = PageDriver().send_control("episode").send_control("alpha", "0.9").send_control("episode")
    end, q = driver.run.steps, driver.run.q.tobytes()
    driver.send_control("rewind", "5").send_control("key", "board:ArrowDown")
    assert f"replaced steps 6 to {end:,}" in driver.get_text("discarded")
    assert driver.send_control("bring_back").run.steps == 5
    assert driver.send_control("rewind", str(end)).run.q.tobytes() == q
    assert driver.send_control("bring_back").send_control("step").run.last_update.driven
    assert driver.send_control("let_go").get_text("discarded") == ""


def test_rewinding_to_step_0_keeps_the_changes_at_step_0():
    driver = (
        PageDriver()
        .send_control("alpha", "0.9")
        .send_control("gamma", "0.5")
        .send_control("key", "board:ArrowUp")
        .send_control("episode")
    )
    assert (driver.send_control("rewind", "0").run.alpha, driver.run.gamma) == (0.9, 0.5)
    assert driver.send_control("key", "board:ArrowDown").reload_page().run.last_update.action == "down"


def test_a_held_update_persists_in_storage_and_links():
    driver = (
        PageDriver.open_link("world=S.G&predict=1&seed=1")
        .send_control("key", "board:ArrowRight")
        .send_control("key", "board:ArrowRight")
    )
    for other in driver.reload_page(), PageDriver.open_link(driver.get_link().partition("?")[2]):
        assert other.session.stage == REWARD
        assert "0.5" not in other.frame["board"]["cells"]["labels"]


def test_load_scene_parses_an_unescaped_map_as_the_page_does():
    run = gridq.load_scene("http://h/?world=S.#/..G&seed=1&step=100")
    assert (run.world, run.steps) == (qcore.parse_world("S.#\n..G"), 100)
    assert gridq.load_scene("http://h/?world=cliff#section").world.name == "Cliff walking"


def test_the_share_dialog_updates_after_opening_a_scene_file():
    driver = PageDriver.open_link("step=7").send_control("share")
    driver.upload_file(
        "open_scene", PageDriver.open_link("world=book&step=40").download_file("export", "scene")
    )
    assert "step 40" in driver.get_text("sharing") and "world=book" in driver.frame["sharing"]


@pytest.mark.parametrize("query", ["step=7", "predict=1", "tab=compare", "lesson=scores", "tab=edit"])
def test_the_share_dialog_closes_exactly_when_a_key_changes_its_scene(query):
    for key in PageDriver.open_link(query).frame["keys"]:
        driver = PageDriver.open_link(f"{query}&seed=1")
        link = driver.get_link()
        is_open = bool(driver.send_control("key", key).run_tick(1.0).run_tick(1.0).frame["sharing"])
        assert is_open == (driver.get_link() == link), key


def test_the_share_dialog_covers_both_runs_on_the_compare_tab():
    driver = (
        PageDriver.open_link("step=999999&algorithm=sarsa&tab=compare")
        .send_control("both_step")
        .send_control("both_play")
        .send_control("share")
    )
    assert "A at step 2, B at step 2" in driver.get_text("sharing")
    assert not any(session.is_playing for session in driver.page.sessions.values())
    assert "sarsa" in driver.download_file("export", "updates-b")
    assert "sarsa" not in driver.download_file("export", "updates-a")


def test_a_run_over_the_link_budget_round_trips_through_file_and_storage(monkeypatch):
    for name in "MAX_COST", "MAX_UNCOMPILED_COST":
        monkeypatch.setattr(limits, name, limits.CHANGE_COST + 5)
    for query, control in ("seed=1", "episode"), ("seed=1&tab=compare", "both_episode"):
        driver = PageDriver.open_link(query).send_control(control)
        assert driver.get_link() is None and "too long for a link" in driver.get_text("sharing")
        assert get_visible_state(driver.reload_page()) == get_visible_state(driver)
        assert get_visible_state(
            PageDriver.open_link("").upload_file("open_scene", driver.download_file("export", "scene"))
        ) == get_visible_state(driver)


def test_a_custom_lesson_is_shared_only_while_open_and_can_be_removed():
    driver = LessonDriver().upload_lesson(LESSON)
    assert "The secret" in driver.download_file("export", "scene")
    assert "The secret" not in driver.send_control("tab", "learn").download_file("export", "scene")
    assert "The secret" not in driver.send_control("tab", "lessons").send_control(
        "lesson_list"
    ).download_file("export", "scene")
    assert driver.reload_page().page.lessons.progress.custom.title == "Mine"
    assert driver.send_control("lesson_remove").reload_page().page.lessons.progress.custom is None


def test_rule_edits_of_a_large_world_serialize_compactly():
    driver = PageDriver(qcore.editing.random_maze(100, 100, 1)).send_control("tab", "edit")
    for number in range(1, 21):
        driver.page.handle_event("rule:max_steps", str(number))
    assert len(driver.page.build_scene().to_json()) < 4 * 100 * 100
    assert Scene.from_json(driver.page.build_scene().to_json()).build_run().world.max_steps == 20


@pytest.mark.parametrize("control", [("storage_full", ""), ("epsilon", "0.1")], ids=["quota", "change limit"])
def test_an_oversized_run_is_reported_and_its_world_and_settings_are_stored(control, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHANGES", 2)
    driver = (
        PageDriver()
        .send_control("tab", "edit")
        .send_control("rule:slip", "0.1")
        .send_control("step")
        .send_control("alpha", "0.9")
    )
    driver.send_control(*control)
    assert driver.session.notice == storage.RUN_TOO_LARGE
    run = driver.send_control("step").reload_page().run
    assert (run.world, run.settings, run.steps) == (driver.run.world, driver.run.settings, 0)


def test_custom_worlds_from_concurrent_tabs_persist_until_removed():
    first, other = (PageDriver.open_link("tab=edit").upload_file("upload", text) for text in ("S.G", "S..G"))
    for _ in range(6):
        first.send_control("maze")
    for width in range(5, 12):
        first.upload_file("upload", "S".ljust(width, ".") + "G")
    stored = other.get_custom_worlds(first.get_custom_worlds())
    next_driver = PageDriver.open_link("", own_worlds=stored)
    assert len(json.loads(stored)) == 9
    assert next_driver.send_control("world", "own-9").run.world.shape == (1, 3)
    assert len(json.loads(next_driver.send_control("remove_world").get_custom_worlds(stored))) == 8


def test_undo_works_after_a_reload():
    driver = (
        PageDriver("S.G")
        .send_control("tab", "edit")
        .send_control("step")
        .send_control("rule:slip", "0.1")
        .send_control("rule:slip", "0.2")
    )
    assert driver.reload_page().send_control("undo").run.world.slip == 0.1


def test_a_scene_or_a_lesson_is_parsed_inside_a_markdown_fence():
    scene = PageDriver.open_link("world=book&step=40").download_file("export", "scene")
    assert PageDriver().upload_file("open_scene", f"Here it is:\n```json\n{scene}\n```\n").run.steps == 40
    assert LessonDriver().upload_lesson(f"```toml\n{LESSON}```\nGood luck.").progress.scene.ask == "A?"
    assert "damaged at line 1" in PageDriver().upload_file("open_scene", scene[:-9]).get_text("notice")


def test_an_oversized_scene_file_is_rejected_without_reading_it(tmp_path):
    with (path := tmp_path / "large.json").open("wb") as file:
        file.truncate(2**36)  # sparse, so it uses no disk space
    with pytest.raises(qcore.InputError, match="8 MB at most"):
        gridq.load_scene(path)

"""No control loses a run, whatever is under way. The controls are read from the page's own markup."""

import math
from random import Random

import pytest
from control_events import list_events
from page_driver import PageDriver

import qcore
from gridq.session import session as session_module
from gridq.sharing import limits
from gridq.sharing.scene import Scene
from gridq.ui import event_queue
from gridq.ui.page_factory import open_page

SCENE = Scene(
    qcore.parse_world("S..\n..G"),
    qcore.Run(qcore.parse_world("SG"), seed=1).settings,
    changes=((20, "alpha", 0.9), (30, "world", [[0, 2, "#"]]), (40, "epsilon", 0.5)),
    step=60,
)
SWEEP = [("tab", "compare"), ("many_seeds", "2"), ("many_episodes", "3"), ("many_run", "")]


def reload_scene(scene, tab="learn"):
    """Return a driver whose replay of `scene` has not started."""
    driver = PageDriver.__new__(PageDriver)
    driver.page = open_page("world=SG")
    stored = Scene(scene.world, scene.settings, scene.changes, scene.step, scene.page | {"tab": tab})
    driver.page.handle_event("hello", {"kept": stored.to_json(), "kept_step": scene.step})
    return driver


def start_activity(*events, tab="learn"):
    """Return a driver that has handled `events`, and has not yet worked on the last one."""
    driver = reload_scene(SCENE, tab).wait_idle()
    for event in events[:-1]:
        driver.send_control(*event)
    driver.page.handle_event(*events[-1])
    return driver


def reload_learners():
    driver = start_activity(("both_episode", ""), tab="compare").wait_idle()
    return reload_scene(driver.page.build_scene(), "compare")


REPLAYS = {
    "reload": lambda: reload_scene(SCENE),
    "reload in the editor": lambda: reload_scene(SCENE, "edit"),
    "reload in Compare": reload_learners,
    "rewind": lambda: start_activity(("rewind:typed", "45")),
    "bring back": lambda: start_activity(("rewind", "35"), ("alpha", "0.1"), ("bring_back", "")),
    "open a seed": lambda: start_activity(*SWEEP, ("many_open", "")),
    "lesson": lambda: start_activity(("lesson", "alpha"), ("lesson_scene", "2"), tab="lessons"),
}
OPEN_ENDED = {
    "jump": lambda: start_activity(("jump", "episodes")),
    "sweep": lambda: start_activity(*SWEEP),
}


def get_run_states(driver):
    runs = [session.run for session in driver.page.active_sessions]
    return [(Scene.from_run(run).to_json(), run.q.tobytes()) for run in runs]


def drain_events(driver):
    """Run until no jump or queued event is left, without rendering."""
    page = driver.page
    page.run_slice(0.0, math.inf)
    while page._queue.events or any(session.is_jumping for session in page.active_sessions):
        page.run_slice(0.0, math.inf)
    return driver


@pytest.fixture(autouse=True)
def use_constant_seed(monkeypatch):
    monkeypatch.setattr(session_module.secrets, "randbelow", lambda _: 7)


@pytest.mark.slow
@pytest.mark.parametrize("activity", REPLAYS)
def test_a_control_during_a_replay_has_the_effect_that_it_has_afterwards(activity):
    start_replay, random = REPLAYS[activity], Random(0)
    events = list_events(start_replay())
    assert len(events) > 20
    for event in events:
        during, after = start_replay(), drain_events(start_replay())
        assert any(session.is_jumping for session in during.page.active_sessions)
        for _ in range(random.randrange(3)):
            during.page.run_slice(0.0, -math.inf)
        for driver in during, after:
            driver.page.handle_event(*event)
            drain_events(driver)
            for session in driver.page.active_sessions:
                session.stop_driver()
        if event[0] == "play" or event[1] == " ":  # playback takes its first step in the slice that starts it
            assert during.run.steps >= after.run.steps - 1, event
        else:
            assert get_run_states(during) == get_run_states(after), event


@pytest.mark.slow
@pytest.mark.parametrize("activity", OPEN_ENDED)
def test_no_control_shortens_a_run_during_a_jump_or_a_sweep(activity):
    for event in list_events(OPEN_ENDED[activity]()):
        driver = OPEN_ENDED[activity]()
        driver.page.run_slice(0.0, -math.inf)
        run, steps, changes = driver.run, driver.run.steps, driver.run.changes
        driver.page.handle_event(*event)
        driver.page.run_slice(0.0, -math.inf)
        assert run.timeline_end.steps >= steps, event
        assert (run.changes + run.pending_changes)[: len(changes)] == changes, event


@pytest.mark.parametrize("activity", ["reload", "reload in Compare"])
@pytest.mark.parametrize("reloads", [False, True])
def test_stop_can_be_undone(activity, reloads):
    expected, driver = get_run_states(REPLAYS[activity]().wait_idle()), REPLAYS[activity]()
    driver.page.run_slice(0.0, -math.inf)
    driver.page.handle_event("reset", "")  # Stop cancels the events that wait
    assert get_run_states(driver.send_control("stop")) != expected
    driver = driver.reload_page() if reloads else driver
    assert get_run_states(driver.send_control("undo_stop")) == expected
    assert bool(driver.get_text("stopped")) == reloads


def test_undoing_stop_keeps_the_work_done_since():
    driver = reload_scene(SCENE).send_control("stop").send_control("key", "board:ArrowDown")
    expected = get_run_states(driver)
    assert driver.send_control("undo_stop").run.steps == SCENE.step
    assert get_run_states(driver.send_control("undo_stop")) == expected
    assert driver.send_control("drop_stopped").reload_page().get_text("stopped") == ""


def test_the_stored_scene_stays_whole_while_controls_wait():
    driver = reload_scene(SCENE)
    for value in range(2 * event_queue.MAX_EVENTS):  # a drag occupies one entry
        driver.page.handle_event("alpha", str(value / 1000))
    driver.page.run_slice(0.0, -math.inf)
    frame = driver.page.render_frame()
    assert (Scene.from_json(frame["kept"]).changes, frame["kept_step"]) == (SCENE.changes, SCENE.step)
    assert driver.wait_idle().run.changes[-1][:3] == (SCENE.step, "alpha", 0.999)


def test_a_discarded_future_survives_a_reload_while_the_browser_can_store_it():
    driver = PageDriver("S.G")
    for _ in range(2001):
        driver.run.step(driver.run.choices[0])
    driver.send_control("rewind", "1").send_control("alpha", "0.9")
    assert driver.reload_page().send_control("bring_back").run.timeline_end.steps == 2001
    run = driver.send_control("storage_full", len(driver.frame["kept"])).reload_page().run
    assert (run.steps, run.alpha) == (1, 0.9)


def test_share_writes_no_scene_file_that_exceeds_a_limit_of_the_reader(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHANGES", 2)
    driver = reload_scene(SCENE).wait_idle().send_control("export", "scene")
    assert "download" not in dict(driver.events) and "too many changes" in driver.get_text("notice")


def test_run_after_a_changed_field_completes_the_sweep():
    driver = start_activity(*SWEEP).wait_idle()
    driver.page.handle_event("many_seeds", "3")
    driver.page.run_slice(0.0, -math.inf)
    assert driver.send_control("many_run").get_text("many_progress").startswith("Means of 3 seeds")


@pytest.mark.slow
def test_opening_a_seed_of_a_figure_leaves_the_figure_as_it_was():
    driver = PageDriver.open_link("world=SG")
    for event in ("figure", "8.4"), ("many_seeds", "1"):
        driver.page.handle_event(*event)
    expected = driver.wait_idle().frame
    driver.send_control("many_open").send_control("tab", "compare")
    linked = PageDriver.open_link(driver.get_link().partition("?")[2])
    for frame in driver.frame, driver.reload_page().frame, linked.frame:
        for name in "many_charts", "both_world", "textbook":
            assert frame[name] == expected[name]

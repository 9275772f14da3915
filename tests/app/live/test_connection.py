"""Connections and their scheduler, on the manual clock."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from page_driver import PageDriver

from gridq.live.connection import Connection
from gridq.live.scheduler import PERIOD_MS, Scheduler
from gridq.settings import DISPLAY_NAMES
from gridq.sharing.scene import Scene
from qcore.settings import Settings


class Timer:
    running, period = False, 30

    def start(self):
        self.running = True

    def stop(self):
        self.running = False


class Browser:
    """Simulates the client side of a connection."""

    def __init__(self, clock, run_async, scheduler=None):
        self.clock, self.run_async = clock, run_async
        self.page, self.timer, self.frames, self.sent_count = PageDriver(speed=100).page, Timer(), [], 0
        self.scheduler = scheduler or Scheduler(self.timer)
        self.connection = Connection(
            self.page, lambda text: self.frames.append(json.loads(text)), self.scheduler
        )
        self.send_control("hello")

    def send_control(self, name, value=None):
        self.sent_count += 1
        self.connection.receive_message(json.dumps({"name": name, "value": value, "number": self.sent_count}))

    def send_ack(self):
        self.connection.receive_message(json.dumps({"shown": self.frames[-1]["number"]}))

    def run_ticks(self, count=1, *, acknowledge=True):
        for _ in range(count):
            if acknowledge:
                self.send_ack()
            if self.timer.running:
                self.clock.advance_time(PERIOD_MS / 1000)
                self.run_async(self.scheduler.run_tick())

    def create_peer(self):
        return Browser(self.clock, self.run_async, self.scheduler)


@pytest.fixture
def browser(clock, run_async):
    return Browser(clock, run_async)


def test_a_paused_client_has_no_timer_and_receives_no_frames(browser):
    browser.run_ticks(10)
    frame_count = len(browser.frames)
    browser.run_ticks(3)
    assert (browser.timer.running, len(browser.frames)) == (False, frame_count)


def test_an_event_gets_an_immediate_delta_frame(browser):
    browser.run_ticks(10)
    browser.send_control("epsilon", "0.4")
    assert browser.frames[-1]["epsilon"] == 0.4
    assert "board" not in browser.frames[-1]


def test_unacknowledged_frames_are_bounded(browser):
    browser.run_ticks(10)
    frame_count = len(browser.frames)
    browser.send_control("play")
    browser.run_ticks(20, acknowledge=False)
    assert len(browser.frames) == frame_count + 8
    browser.send_control("play")
    browser.run_ticks()
    assert browser.frames[-1]["playing"] is False


def test_playback_suspends_on_ack_timeout_and_resumes_on_ack(browser, clock):
    browser.send_control("play")
    browser.run_ticks(3, acknowledge=False)
    assert browser.timer.running
    clock.advance_time(1.5)
    browser.run_ticks(2, acknowledge=False)
    steps = browser.page.session.run.steps
    assert not browser.timer.running
    browser.run_ticks(5)
    assert browser.page.session.run.steps > steps


def test_an_exception_in_a_tick_pauses_only_that_client(browser, monkeypatch):
    other = browser.create_peer()
    for each in browser, other:
        each.send_control("play")
    monkeypatch.setattr(browser.page, "run_slice", lambda *_: 1 / 0)
    browser.run_ticks(5)
    assert other.page.session.run.steps > 2
    assert (browser.page.session.is_playing, other.page.session.is_playing) == (False, True)
    assert any("ZeroDivisionError" in frame.get("notice", "") for frame in browser.frames)


def test_a_failure_pauses_both_sessions_of_the_compare_tab():
    driver = PageDriver().send_control("tab", "compare")
    driver.page.handle_event("both_play", "")
    assert driver.run_tick().page.is_busy
    driver.page.handle_failure("An exception")
    assert not driver.run_tick().run_tick().page.is_busy


@pytest.mark.parametrize(("task_seconds", "turns_per_yield"), [(0.004, 2), (0.0025, 3)])
def test_a_tick_runs_every_task_and_yields_at_intervals(
    clock, run_async, monkeypatch, task_seconds, turns_per_yield
):
    scheduler, log = Scheduler(Timer()), []

    class Task:
        def run_turn(self):
            log.append("turn")
            clock.advance_time(task_seconds)

    async def record_yield(seconds):
        assert seconds == 0
        log.append("|")

    monkeypatch.setattr(asyncio, "sleep", record_yield)
    for _ in range(100):
        scheduler.add_task(Task())
    run_async(scheduler.run_tick())
    assert log.count("turn") == 100
    assert log.index("|") == turns_per_yield


def test_an_overrunning_task_runs_on_every_third_tick(browser, monkeypatch):
    others = [browser.create_peer() for _ in range(9)]
    for each in browser, *others:
        each.send_control("play")
    turns = []
    monkeypatch.setattr(browser.page, "run_slice", lambda *_: turns.append(browser.clock.advance_time(0.05)))
    browser.run_ticks(9)
    assert len(turns) == 5  # the first three ticks, then every third


def test_memoized_outputs_equal_fresh_ones():
    driver = (
        PageDriver()
        .send_control("episode")
        .send_control("alpha", "0.9")
        .send_control("episode")
        .send_control("rewind", "0")
    )
    driver.send_control("speed", "6").send_control("play")
    # These outputs are throttled during playback.
    throttled = dict.fromkeys(
        ("kept", "working", "curve", "curve_heading", "narration", "narration_figures", "suggestion")
    )
    for _ in range(100):
        memoized = driver.run_tick(0.2).frame
        outputs = {"room": ""}
        for view in driver.page.visible_views:
            outputs |= view.render_frame()
        recomputed = json.loads(json.dumps(outputs))
        assert recomputed | throttled == memoized | throttled
    assert memoized["alpha"] == 0.9


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=4,
)
CONTROL_NAMES = [
    *Settings._fields,
    *DISPLAY_NAMES,
    "hello",
    "key",
    "board",
    "world",
    "stage",
    "answer",
    "rewind",
    "open_scene",
]
CONTROL_NAMES += ["rewind_by", "speed", "export", "jump", "lesson", "__class__", "run", "name"]
pointers = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["hover", "press", "drag", "tap", "leave"]),
        "row": st.integers(-1, 7),
        "column": st.integers(-1, 10),
        "shift": st.booleans(),
    }
)
buttons = st.sampled_from(
    ["play", "step", "episode", "reset", "back", "walk", "stop", "share", "undo", "redo"]
)
control_events = st.one_of(
    st.tuples(st.sampled_from(CONTROL_NAMES), json_values),
    st.tuples(buttons, st.just("")),
    st.tuples(st.just("board"), pointers),
    st.tuples(st.sampled_from(["alpha", "gamma", "epsilon"]), st.sampled_from(["0", "0.3", "1"])),
    st.tuples(st.sampled_from(["rewind", "stage"]), st.integers(0, 40).map(str)),
    st.tuples(st.just("key"), st.sampled_from(["ArrowUp", "ArrowRight", "board:Shift+ArrowDown"])),
    st.tuples(st.just("tab"), st.sampled_from(["learn", "edit"])),
    st.tuples(st.just("show"), st.sampled_from(["all", "exact", "error", "visits"])),
    st.tuples(st.just("world"), st.sampled_from(["book", "cliff", "teleports", "windy-kings", "own"])),
    st.tuples(st.just("algorithm"), st.sampled_from(["sarsa", "q-lambda", "dyna-q", "monte-carlo"])),
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(control_events, min_size=5, max_size=25))
def test_the_change_log_reproduces_the_run_after_any_event_sequence(sequence):
    page = PageDriver().page
    for name, value in sequence:
        page.handle_event(name, value)
        for _ in range(2):
            page.run_slice(0.2, deadline=0)
        json.dumps(page.render_frame(), allow_nan=False)
    replayed = Scene.from_json(Scene.from_run(page.session.run).to_json()).build_run()
    assert replayed.q.tobytes() == page.session.run.q.tobytes()
    assert (replayed.settings, replayed.state) == (page.session.run.settings, page.session.run.state)


@pytest.mark.parametrize("text", [None, 5, "", "[", "[" * 100_000, "null", '{"shown": "x"}', '{"name": 3}'])
def test_a_malformed_message_is_ignored(browser, text):
    frame_count = len(browser.frames)
    browser.connection.receive_message(text)
    assert len(browser.frames) == frame_count


def test_a_slow_event_a_late_slice_and_its_frame_each_take_a_turn_of_their_own(browser, monkeypatch):
    browser.run_ticks(10)
    calls = []

    def slow_down(name):
        method = getattr(browser.page, name)

        def call_slowly(*arguments):
            calls.append(name)
            browser.clock.advance_time(0.04)
            return method(*arguments)

        monkeypatch.setattr(browser.page, name, call_slowly)

    for name in "handle_event", "run_slice", "render_frame":
        slow_down(name)
    browser.send_control("step")
    for expected in "handle_event", "run_slice", "render_frame":
        assert calls == [expected]
        calls.clear()
        browser.run_ticks()
    assert browser.frames[-1]["kept_step"] == 1

"""The commands of a host page, as Python runs them."""

import math
import re

import numpy as np
import pytest

import qcore
from gridq.ui.page_factory import open_page


def send_command(page, method, argument=None):
    """Return the reply's error, or None, and the state that goes with the reply."""
    page.handle_event("command", {"id": 1, "method": method, "argument": argument})
    while not (replies := page.take_events().get("replies")):
        page.run_slice(0.0, math.inf)
    return replies[0].get("error"), page.render_frame()["state"]


@pytest.fixture
def page():
    return open_page("world=book&seed=1&view=embed")


def test_commands_drive_the_run_and_return_its_state(page):
    assert "state" not in page.render_frame()
    send_command(page, "advanceSteps", 200)
    send_command(page, "setParameters", {"epsilon": "0.7", "show": "all"})
    error, state = send_command(page, "advanceSteps", 300)

    run = qcore.Run(qcore.load_world("book"), seed=1)
    run.advance(200)
    run.epsilon = 0.7
    run.advance(300)
    assert (error, state["steps"], state["episodes"], page.session.display.show) == (
        None,
        500,
        run.episodes,
        "all",
    )
    assert state["values"][1][1] is None and state["verdict"]
    np.testing.assert_array_equal(np.array(state["values"], float), run.values)
    assert send_command(page, "startPlayback")[1]["playing"]
    assert not send_command(page, "pausePlayback")[1]["playing"]
    assert send_command(page, "setParameters", {"step": "20", "play": "true"})[1]["playing"]
    assert page.session.run.steps == 20
    assert send_command(page, "resetRun")[1]["steps"] == 0


def test_another_world_brings_its_gamma_and_slip_keeps_the_run(page):
    _, state = send_command(page, "setParameters", {"world": "cliff", "alpha": "0.1", "step": "9"})
    assert (state["settings"]["gamma"], state["settings"]["alpha"], len(state["values"][0])) == (1, 0.1, 12)
    assert send_command(page, "setParameters", {"slip": "0.3"})[1]["steps"] == 9
    assert page.session.run.world.slip == 0.3


@pytest.mark.parametrize(
    ("method", "argument", "cause"),
    [
        ("setParameters", {"alpha": "0.1", "epsilon": "2"}, "epsilon must be a number from 0 to 1"),
        ("setParameters", {"alpha": "0.1", "world": "clif"}, "cliff"),
        ("setParameters", {"alpha": ""}, "alpha must be"),
        ("setParameters", {"alfa": "1"}, "alpha"),
        ("setParameters", {"alpha": "0.1", "step": "1" + "0" * 15}, "step must be"),
        ("setParameters", [], "no command"),
        ("advanceSteps", -1, "count must be"),
        ("share", None, "no command"),
    ],
)
def test_a_bad_command_is_refused_with_its_cause_and_changes_nothing(page, method, argument, cause):
    _, before = send_command(page, "advanceSteps", 50)
    error, after = send_command(page, method, argument)
    assert cause in error
    assert after == before


@pytest.mark.parametrize(
    ("parts", "expected"),
    [("epsilon", ["epsilon"]), ("slip,sliders", ["alpha", "gamma", "epsilon", "slip"]), ("trace_decay", [])],
)
def test_parts_can_name_single_settings(parts, expected):
    frame = open_page(f"view=embed&parts={parts}").render_frame()
    assert re.findall(r'data-setting="(\w+)"', frame["settings"]) == expected
    assert not frame["part:sliders"]["hidden"]

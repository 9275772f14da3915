import math
from collections import Counter

import numpy as np
import pytest

import qcore
from gridq.session.drivers import start_playback
from gridq.session.rate_controller import SLOW_RATE
from gridq.session.session import Session

TICK_SECONDS = 0.03


def measure_propagation(seed):
    """Return the seconds until any cell and the start cell are positive, and the most new cells per tick."""
    session, first_seconds, positive_counts = Session(qcore.load_world("maze"), seed=seed), None, [0]
    start_playback(session)
    while session.run.values[5, 0] <= 0:
        session.run_slice(TICK_SECONDS, math.inf)
        positive_counts.append((session.run.values > 0).sum())
        first_seconds = first_seconds or (positive_counts[-1] and len(positive_counts) * TICK_SECONDS)
    return first_seconds, len(positive_counts) * TICK_SECONDS, np.diff(positive_counts).max()


@pytest.mark.slow
def test_auto_shows_value_spreading_cell_by_cell_within_35_seconds():
    first, start, cells_per_tick = np.percentile(
        [measure_propagation(seed) for seed in range(20)], 95, axis=0
    )
    assert first < 6
    assert 8 < start < 35
    assert cells_per_tick <= 4


def test_auto_settles_at_the_slow_rate_once_optimal():
    session = Session(qcore.parse_world("S..G"), seed=0)
    session.run.advance(episodes=50)
    session.run_slice(0, math.inf)
    start_playback(session)
    for _ in range(200):
        session.run_slice(TICK_SECONDS, math.inf)
    assert session.rate_controller.rate == SLOW_RATE


@pytest.mark.parametrize("speed", [1, 10, 1000])
@pytest.mark.parametrize("tick", [0.03, 0.2])
def test_the_step_rate_is_independent_of_the_tick_length(speed, tick):
    session = Session(qcore.load_world("maze"))
    session.set_display(speed=speed)
    start_playback(session)
    for _ in range(round(6 / tick)):
        session.run_slice(tick, math.inf)
    assert session.run.steps == pytest.approx(6 * speed, abs=1)


def record_steps(session, seconds):
    """Play for `seconds`, and return the step count after each tick."""
    return [
        session.run_slice(TICK_SECONDS, math.inf) or session.run.steps
        for _ in range(round(seconds / TICK_SECONDS))
    ]


def test_auto_shows_each_sweep_then_idles_until_something_changes():
    session = Session(qcore.load_world("maze"), algorithm="value-iteration")
    start_playback(session)
    steps = record_steps(session, 15)
    assert set(steps) == set(range(1, steps[-1] + 1)) and 3 < steps[round(2 / TICK_SECONDS)] < 8
    assert session.run.planning.has_settled and record_steps(session, 2)[-1] == steps[-1]
    session.update_settings(gamma=0.5)
    assert record_steps(session, 2)[-1] > steps[-1]


def test_auto_pauses_only_at_policy_improvements():
    session = Session(qcore.load_world("book"), algorithm="policy-iteration")
    start_playback(session)
    steps = record_steps(session, 20)
    assert session.run.planning.has_settled
    held = [step for step, ticks in Counter(steps).items() if ticks * TICK_SECONDS > 1]
    assert len(held) == session.run.planning.improvements > 1

"""Learning from stated transitions."""

import numpy as np
import pytest

from qcore import InputError, Run, load_world, parse_world
from qcore.algorithms import ALGORITHMS
from qcore.run import parse_transitions

CORRIDOR = parse_world("S..G")
EXAM = "(1,2) right -1 (1,3)\n(1,3) right 10 (1,4)\n(1,2) right -1 (1,3)\n(1,1) right -1 (1,2)"
LEARNERS = [name for name, spec in ALGORITHMS.items() if spec.has_agent]


def observe_text(run, text):
    run.queue_transitions(transitions := parse_transitions(text))
    return list(run.stepping(len(transitions)))


def test_reference_values():
    run = Run(CORRIDOR, alpha=0.5, gamma=1)
    samples = (1, -1), (2, 10), (1, -1), (0, -1)
    updates = [run.observe_transition((0, at), "right", reward, (0, at + 1)) for at, reward in samples]
    assert [update.new for update in updates] == [-0.5, 5, 1.75, 0.375]
    assert [update.terminated for update in updates] == [False, True, False, False]
    assert (run.steps, run.episodes, run.state) == (4, 1, (0, 1))
    assert updates == observe_text(Run(CORRIDOR, alpha=0.5, gamma=1), EXAM)


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_restating_an_episode_repeats_its_updates_without_random_numbers(algorithm):
    settings = {"algorithm": algorithm, "planning_steps": 0, "replay": False, "n_steps": 3}
    world, updates = parse_world("S.G"), []
    source, run = Run(world, **settings), Run(world, **settings)
    while not source.episodes:
        updates.append(source.step())
    random_state = str(run.learner.agent.rng.bit_generator.state)
    for it in updates:
        actual = run.observe_transition(
            it.state, it.action, it.reward, it.next_state, next_action=it.next_action
        )
        assert (actual.old, actual.new, actual.next_action) == pytest.approx((it.old, it.new, it.next_action))
    assert str(run.learner.agent.rng.bit_generator.state) == random_state
    np.testing.assert_array_equal(run.lengths, source.lengths)
    if algorithm != "double-q":  # which draws the table to update
        np.testing.assert_allclose(run.q, source.q)


@pytest.mark.parametrize("algorithm", ["dyna-q", "double-q", "sarsa-lambda"])
def test_rewind_replays_stated_and_sampled_steps(algorithm):
    run = Run(load_world("book"), algorithm=algorithm)
    run.advance(15)
    observe_text(run, "1,3 east -1 1,4\n1,4 exit 7\n3,1 ↑ 2 1,1 left")
    run.advance(30)
    expected = run.q
    for step in 0, 16, 17:
        run.rewind(step)
        run.advance(48 - step)
        np.testing.assert_array_equal(run.q, expected)
    run.rewind(17)
    assert (run.last_update.observed, run.last_update.terminated) == (True, True)
    assert run.before_last_step().steps == 16


def test_sarsa_takes_the_next_action_from_the_next_line():
    run = Run(CORRIDOR, algorithm="sarsa", alpha=1, gamma=1)
    updates = observe_text(run, "1 2 left 4 1 1\n1 1 right 1 1 2\n1 2 left 0 1 1 up")
    assert [(it.next_action, it.new) for it in updates] == [("right", 4), ("left", 5), ("up", 0)]
    with pytest.raises(InputError, match="next_action"):
        run.observe_transition((0, 0), "right", 0, (0, 1))


def test_terminated_overrides_the_world():
    run = Run(CORRIDOR, q0=2, alpha=1, gamma=1)
    assert run.observe_transition((0, 1), "up", 1, (0, 2), terminated=True).new == 1
    assert run.observe_transition((0, 2), "right", 1, (0, 3), terminated=False).new == 3
    assert run.state == (0, 0)


def test_a_gap_cuts_the_traces():
    run = Run(CORRIDOR, algorithm="q-lambda")
    observe_text(run, "1,1 right 0 1,2\n1,3 right 1 1,4")
    assert np.nansum(run.q) == run.q[0, 2, 1] == 0.5


def test_layers_follow_the_pickups():
    run = Run(parse_world('map = "KS.G"\n[cells]\nK = { once = true }'))
    updates = observe_text(run, "1,2 left 0 1,1\n1,3 right 1 1,4\n1,3 right 1 1,4")
    assert [(it.layer, it.next_layer) for it in updates] == [(0, 1), (1, 1), (0, 0)]


def test_custom_rule():
    run = Run(
        CORRIDOR, rule=lambda q, state, action, reward, next_state, terminated, alpha, gamma: 2 * reward
    )
    assert run.observe_transition((0, 1), "up", 4, (0, 0)).new == 8


def test_the_queue_survives_a_change_of_settings():
    run = Run(CORRIDOR, alpha=0.1, gamma=1)
    run.queue_transitions(parse_transitions(EXAM))
    with run.keep_queue():
        run.alpha = 0.5
    assert [update.new for update in run.stepping(4)] == [-0.5, 5, 1.75, 0.375]
    assert run.discarded is None


@pytest.mark.parametrize(
    ("settings", "line", "cause"),
    [
        ({}, "1,2 right", "line 3: A transition"),
        ({}, "1,2 rihgt 0 1,3", "line 3: .*'right'"),
        ({}, "0,1 right 0 1,3", "line 3: .*count from 1"),
        ({}, "1,2 right nan 1,3", "line 3: The reward"),
        ({}, "1,2 right 0,5 1,3", "line 3: A transition"),
        ({}, "1,2 right 0 1,9", "line 3: .*outside"),
        ({}, "1,2 right 0", "line 3: .*missing"),
        ({}, "1,4 left 0 1,3", "line 3: .*never stands"),
        ({}, "1,2 up-left 0 1,3", "line 3: .*no move"),
        ({}, "1,1 up 0 1,1\n" * 1000, "1,000"),
        ({"algorithm": "monte-carlo"}, "1,3 right 0 1,4", "line 3: .*whole episodes.*column 2"),
        ({"algorithm": "reinforce"}, "1,2 right 0 end\n1,3 right 0 end", "line 4: .*whole episodes.*start"),
        ({"algorithm": "td", "n_steps": 2}, "1,3 right 0 1,4", "line 3: .*2 steps in a row"),
        ({"algorithm": "value-iteration"}, "", "not transitions"),
    ],
    ids=range(14),
)
def test_a_bad_line_is_named_and_nothing_is_applied(settings, line, cause):
    run = Run(CORRIDOR, **settings)
    with pytest.raises(InputError, match=cause):
        observe_text(run, f"1,1 right 0 1,2  # a comment\n\n{line}")
    assert (run.timeline_end.steps, run.changes, run.pending_changes) == (0, [], [])

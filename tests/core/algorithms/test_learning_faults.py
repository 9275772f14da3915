"""Mistakes that other programs have made, each with the right result."""

from collections import Counter

import numpy as np
import pytest
from runs import TABULAR, build_world, matches_mean, take_actions

from qcore import Run, load_world, sweep
from qcore.kernels.jit import to_memoryviews
from qcore.learning.policy import PICK_TABLE, get_greedy_mask, select_action

UP, RIGHT, DOWN, LEFT = range(4)


def sample_action_frequencies(q, draws=20_000, **settings):
    """Return the frequency of each action selected from the values `q`."""
    run = Run(build_world("S.G"), **settings)
    run.learner.agent.q[0] = q
    agent = to_memoryviews(run.learner.agent)
    counts = Counter(select_action(agent, 0, run.epsilon)[0] for _ in range(draws))
    return [counts[action] / draws for action in range(4)]


def test_ties_do_not_go_to_the_first_action():
    lengths = sweep(build_world("S.G"), 2000, 1, epsilon=0).lengths
    assert matches_mean(lengths, 12, lengths.std(), seeds=np.inf)


def test_a_tie_among_some_actions_is_fair():
    assert sample_action_frequencies([1, 0, 1, 0], epsilon=0) == pytest.approx([0.5, 0, 0.5, 0], abs=0.012)
    assert get_greedy_mask(np.array([1, 0, 1, np.nan])).tolist() == [True, False, True, False]


def test_every_pick_table_row_is_uniform():
    for members in range(1, 256):
        tickets = Counter(PICK_TABLE[members].tolist())
        assert sum(1 << action for action in tickets) == members
        assert len(set(tickets.values())) == 1


def test_exploration_includes_the_best_action():
    assert sample_action_frequencies([0, 1, 0, 0], epsilon=0.1) == pytest.approx(
        [0.025, 0.925, 0.025, 0.025], abs=0.006
    )


def test_softmax_follows_its_weights():
    weights = np.exp(np.array([0, 1, 2, 1]) / 2)
    assert sample_action_frequencies([0, 1, 2, 1], softmax=True, temperature=2) == pytest.approx(
        weights / weights.sum(), abs=0.012
    )


@pytest.mark.parametrize("temperature", [0, 1e-300, 0.1])
def test_low_temperature_softmax_is_greedy_and_does_not_overflow(temperature):
    shares = sample_action_frequencies([1e9, -1e9, 1e9, 0], 2000, softmax=True, temperature=temperature)
    assert shares[RIGHT] == shares[LEFT] == 0
    assert shares[UP] == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("algorithm", TABULAR)
def test_no_bootstrapping_after_termination(algorithm):
    update = Run(build_world("SG"), algorithm=algorithm, q0=5, alpha=1).step("right")
    assert (update.new, update.terminated, update.truncated) == (1, True, False)


def test_no_bootstrapping_from_a_learned_state_that_becomes_terminal():
    run = Run(build_world("S.G"), q0=5, alpha=1)
    take_actions(run, "right right")
    run.world = build_world("SGG")
    assert run.step("right").new == 1


@pytest.mark.parametrize("algorithm", TABULAR)
def test_truncation_bootstraps(algorithm):
    run = Run(build_world("S.G", max_steps=1), algorithm=algorithm, q0=5, alpha=1)
    update = run.step("right")
    assert (update.new, update.terminated, update.truncated) == (4.5, False, True)
    assert (run.episodes, run.state) == (1, (0, 0))


def test_sarsa_takes_the_action_in_its_target():
    run = Run(load_world("cliff"), algorithm="sarsa", epsilon=1)
    before = run.step()
    for _ in range(300):
        q, update = run.q, run.step()
        assert before.terminated or update.action == before.next_action
        assert update.terminated or update.future == q[update.next_state][update.next_action]
        before = update


def test_a_driven_action_replaces_the_preselected_one():
    run = Run(load_world("cliff"), algorithm="sarsa")
    other = "up" if run.step("up").next_action == "left" else "left"
    update = run.step(other)
    assert (update.action, update.driven, update.explored) == (other, True, False)


def test_a_fall_does_not_end_the_episode():
    run = Run(load_world("cliff"))
    update = run.step("right")
    assert (update.reward, update.landing, update.next_state, run.episodes) == (-100, (3, 1), (3, 0), 0)
    run.alpha = run.epsilon = 1
    run.advance(steps=300_000)
    assert run.q[3, 0, RIGHT] == -113


def test_a_nonterminating_episode_is_refused_at_once():
    run = Run(build_world("S#G"))
    with pytest.raises(ValueError, match="No end can be reached"):
        run.advance(episodes=1)
    assert run.steps == 0


@pytest.mark.parametrize("name", ["alpha", "epsilon"])
def test_decay_stops_at_its_floor(name):
    run = Run(build_world("SG"), **{name: 1, f"{name}_decay": 0.99, f"{name}_floor": 0.1})
    values = []
    for _ in range(240):
        run.advance(episodes=1)
        values.append(getattr(run.now, name))
    assert values[99] == pytest.approx(0.366032, abs=1e-6)
    assert values[228] > 0.1
    assert set(values[229:]) == {0.1}


def test_setting_epsilon_again_restarts_its_decay():
    run = Run(build_world("SG"), epsilon=1, epsilon_decay=0.5)
    run.advance(episodes=3)
    run.epsilon = 1
    assert run.now.epsilon == 1


def test_a_floor_never_raises_epsilon():
    run = Run(build_world("SG"), epsilon=0.05, epsilon_floor=0.1)
    run.advance(episodes=2)
    assert run.now.epsilon == 0.05


def test_value_spreads_at_the_right_rate():
    run = Run(build_world("S..G"))
    take_actions(run, "right " * 9)
    assert run.q[0, :3, RIGHT] == pytest.approx([0.10125, 0.45, 0.875])

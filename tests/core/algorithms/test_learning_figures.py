"""Statistics over many seeds, against those of an independent implementation (mean, one seed's deviation)."""

import numpy as np
import pytest
from runs import compile_run, follow_greedy_path, matches_mean, matches_proportion

from qcore import load_world, sweep

TEXTBOOK = {"alpha": 0.5, "epsilon": 0.1, "gamma": 1}

pytestmark = pytest.mark.slow


def run_compiled_sweep(name, seeds, episodes, **settings):
    compile_run(load_world(name), **settings)
    return sweep(load_world(name), seeds, episodes, checks=1, **settings)


def generate_runs(name, seeds, **settings):
    world = load_world(name)
    return (compile_run(world, seed=seed, **settings) for seed in range(seeds))


@pytest.mark.parametrize(
    ("algorithm", "mean", "deviation", "path"),
    [("q-learning", -50.05, 7.2, 13), ("expected-sarsa", -20.78, 2.0, 15), ("sarsa", -26.63, 6.2, None)],
)
def test_cliff(algorithm, mean, deviation, path):
    result = run_compiled_sweep("cliff", 500, 500, algorithm=algorithm, **TEXTBOOK)
    assert matches_mean(result.returns[:, 400:].mean(axis=1), mean, deviation)
    if path:
        assert (result.greedy_returns == -path).all()
    else:
        assert matches_proportion(result.greedy_returns == -17, 0.79)
        assert matches_proportion(~result.greedy_ended, 0.15)


def test_one_episode_on_the_cliff_usually_ranks_them_wrongly():
    last = [
        run_compiled_sweep("cliff", 400, 500, algorithm=a, **TEXTBOOK).returns[:, -1]
        for a in ("q-learning", "sarsa")
    ]
    assert matches_proportion(last[0] >= last[1], 0.72)


@pytest.mark.parametrize(("name", "mean", "deviation"), [("windy", 159.6, 9.8), ("windy-kings", 247.9, 16.4)])
def test_windy(name, mean, deviation):
    lengths = run_compiled_sweep(name, 300, 400, algorithm="sarsa", **TEXTBOOK).lengths
    assert matches_mean((lengths.cumsum(axis=1) <= 8000).sum(axis=1), mean, deviation)


@pytest.mark.parametrize(
    ("planning_steps", "figures", "first_short"),
    [
        (0, [(678, 633), (511, 450), (18.9, 5.6)], 25),
        (5, [(148, 66), (61, 37), (16.8, 2.4)], 5),
        (50, [(39.6, 10.8), (17.7, 3.8), (16.8, 2.8)], 3),
    ],
)
def test_dyna_maze(planning_steps, figures, first_short):
    settings = {"alpha": 0.1, "epsilon": 0.1, "planning_steps": planning_steps}
    lengths = run_compiled_sweep("dyna-maze", 500, 30, algorithm="dyna-q", **settings).lengths
    assert matches_mean(lengths[:, 0], 868.7, lengths[:, 0].std(), seeds=np.inf)
    for episode, figure in zip((2, 3, 30), figures, strict=True):
        assert matches_mean(lengths[:, episode - 1], *figure)
    # Without planning the mean falls by only about two steps an episode there, so chance can shift it by one.
    assert abs(np.argmax(lengths.mean(axis=0) <= 25) + 1 - first_short) <= (planning_steps == 0)


@pytest.mark.parametrize(
    ("before", "after", "steps", "settings", "figures"),
    [
        ("gap-right", "gap-left", (1000, 2000), (10, 1e-4), [(74.7, 40), (134.2, 14)]),
        ("gap-left", "gap-both", (3000, 3000), (50, 1e-3), [(285.7, 34), (364.5, 8.5)]),
    ],
)
def test_changing_mazes(before, after, steps, settings, figures):
    chosen = {"alpha": 1, "epsilon": 0.1, "planning_steps": settings[0], "bonus": settings[1]}
    for algorithm, figure in zip(("dyna-q", "dyna-q-plus"), figures, strict=True):
        goals = []
        for run in generate_runs(before, 60, algorithm=algorithm, **chosen):
            run.advance(steps=steps[0])
            run.world = load_world(after)
            run.advance(steps=steps[1])
            goals.append(run.episodes)
        assert matches_mean(goals, *figure, seeds=300), (algorithm, np.mean(goals))


@pytest.mark.parametrize(
    ("algorithm", "power", "mean", "deviation"),
    [
        ("q-learning", 1, 14.8, 5.8),
        ("q-learning", 0.8, 6.7, 3.8),
        ("double-q", 1, -4.6, 4.1),
        ("double-q", 0.8, -3.7, 4.1),
    ],
)
def test_maximization_bias(algorithm, power, mean, deviation):
    values = []
    for run in generate_runs(
        "noisy", 100, algorithm=algorithm, alpha=1, alpha_power=power, epsilon=1, epsilon_power=0.5
    ):
        run.advance(steps=10_000)
        values.append(run.values[2, 0])
    assert matches_mean(values, mean, deviation)


def test_maze():
    """A median agrees if about half of the seeds fall below it."""
    result = run_compiled_sweep("maze", 300, 300)
    steps, each = result.lengths.cumsum(axis=1), np.arange(300)
    pit, goal = (steps[each, np.argmax(result.returns == end, axis=1)] for end in (-1, 1))
    assert matches_proportion(pit <= 70, 0.5, seeds=300)
    assert matches_proportion(goal <= 1200, 0.5, seeds=300)
    assert matches_proportion(goal <= 3800, 0.95, seeds=300)

    reached, longer = [], []
    for run in generate_runs("maze", 200):
        while run.learner.agent.q[run.learner.dynamics.starts[0]].max() <= 0:
            run.advance(episodes=1)
        reached.append(run.episodes)
        run.advance(episodes=300 - run.episodes)
        longer.append(follow_greedy_path(run) != (16, 1))
    assert matches_proportion(np.array(reached) <= 46, 0.5, seeds=300)
    assert matches_proportion(np.array(reached) <= 65, 0.95, seeds=300)
    assert matches_proportion(longer, 0.07, seeds=300)

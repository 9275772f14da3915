"""Means over seeds against those of an independent implementation: (mean, one seed's deviation)."""

import numpy as np
import pytest
from runs import matches_mean

from qcore import load_world, sweep

WALK = {"policy": "left right", "checks": 1}

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"algorithm": "td", "alpha": 0.05}, (0.0352, 0.016)),
        ({"algorithm": "td", "alpha": 0.1}, (0.0550, 0.023)),
        ({"algorithm": "td", "alpha": 0.15}, (0.0695, 0.027)),
        ({"algorithm": "mc-prediction", "every_visit": True, "alpha": 0.01}, (0.0970, 0.023)),
        ({"algorithm": "mc-prediction", "every_visit": True, "alpha": 0.04}, (0.1075, 0.054)),
        ({"algorithm": "mc-prediction", "alpha": 0.01}, (0.1285, 0.0079)),
        ({"algorithm": "mc-prediction", "alpha": 0.04}, (0.0591, 0.028)),
    ],
)
def test_example_6_2(settings, error):
    errors = sweep(load_world("random-walk"), 200, 100, q0=0.5, **WALK, **settings).errors
    assert matches_mean(errors[:, -1], *error)


@pytest.mark.parametrize(
    ("n", "alpha", "error"), [(1, 0.8, (0.345, 0.020)), (4, 0.4, (0.264, 0.050)), (32, 0.1, (0.364, 0.054))]
)
def test_figure_7_2(n, alpha, error):
    result = sweep(load_world("random-walk-19"), 200, 10, algorithm="td", n_steps=n, alpha=alpha, **WALK)
    assert matches_mean(result.errors.mean(axis=1), *error)
    assert result.summary().mean == pytest.approx(result.errors.mean())


@pytest.mark.parametrize(
    ("settings", "seeds", "steps"),
    [
        ({"algorithm": "sarsa"}, 500, {2: (714, 640), 5: (287, 220), 10: (140, 120), 30: (19.8, 8.1)}),
        (
            {"algorithm": "n-step-sarsa", "n_steps": 10},
            500,
            {2: (336, 590), 5: (107, 220), 10: (39.1, 27), 30: (21.1, 7.5)},
        ),
        ({"algorithm": "sarsa-lambda"}, 300, {2: (80.3, 73), 5: (21.1, 5.6), 30: (21.3, 5.0)}),
        (
            {"algorithm": "prioritized-sweeping", "alpha": 0.5},
            500,
            {2: (61.9, 26), 3: (38.5, 21), 10: (16.9, 2.6)},
        ),
        (
            {"algorithm": "actor-critic", "alpha": 0.5, "actor_alpha": 2},
            100,
            {10: (183, 150), 50: (22.2, 9.1), 100: (15.7, 2.2)},
        ),
        (
            {"algorithm": "reinforce", "actor_alpha": 1},
            100,
            {10: (96, 68), 50: (28.2, 9.6), 100: (20.8, 5.3)},
        ),
    ],
)
def test_control_on_the_dyna_maze(settings, seeds, steps):
    result = sweep(
        load_world("dyna-maze"), 200, max(steps), checks=1, **{"alpha": 0.1, "epsilon": 0.1} | settings
    )
    assert result.measure == "steps"
    for episode, figure in steps.items():
        assert matches_mean(result.lengths[:, episode - 1], *figure, seeds), np.mean(
            result.lengths[:, episode - 1]
        )

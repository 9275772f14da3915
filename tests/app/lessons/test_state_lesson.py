"""The claims of the lesson on the state, as played and over seeds."""

import numpy as np
import pytest
from lesson_driver import LessonDriver, replay_scene
from pytest import approx

from gridq.lessons.progress import Phase
from qcore import solve
from qcore.env import list_reachable_layers
from qcore.path import greedy_path

pytestmark = pytest.mark.usefixtures("clock")

RIGHT, LEFT = 1, 3


def list_runs(index):
    """Return the run of scene `index` as the page plays it, and those of 40 other seeds."""
    driver = LessonDriver("state", index).play_scene()
    assert (driver.session.notice, driver.progress.phase) == ("", Phase.EXPLAIN)
    return [driver.run, *(replay_scene("state", index, seed) for seed in range(100, 140))]


def get_final_cell(run):
    return greedy_path(run.world, run.q)[-1][-1]


def test_agent_stays_at_a_reward_that_returns():
    for run in list_runs(0):
        assert get_final_cell(run) == (0, 1)
        assert run.values[0, 1] == approx(10, abs=0.05)


def test_start_has_opposite_actions_in_the_two_layers():
    for run in list_runs(1):
        assert run.q[:, 0, 2].argmax(axis=1).tolist() == [LEFT, RIGHT]
        assert run.values[:, 0, 2].round(2).tolist() == [0.53, 0.81]


def test_agent_without_the_layer_reaches_the_goal_but_its_greedy_path_does_not():
    for run in list_runs(2):
        assert run.episodes > 0
        assert get_final_cell(run) != (0, 5)


def test_three_pickups_make_eight_layers_of_which_six_are_reachable():
    run = LessonDriver("state", 3).play_scene().run
    assert (len(run.values), len(list_reachable_layers(run.world))) == (8, 6)
    np.testing.assert_allclose(run.values, solve(run.world).values)

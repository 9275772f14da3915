"""The planners against the tables of Sutton & Barto and of CS188, and against the exact solver."""

import numpy as np
import pytest
from runs import build_world

from qcore import Run, load_world, solve
from qcore.algorithms.dynamic_programming import MAX_POINTS

BOOK, CORNERS = load_world("book"), load_world("corners")


def parse_table(text):
    return np.array([[np.nan if x in "#G" else float(x) for x in row.split()] for row in text.split("/")])


def run_steps(steps, world, algorithm, **settings):
    run = Run(world, algorithm=algorithm, **settings)
    run.advance(steps=steps)
    return run


def run_to_convergence(run):
    while not run.planning.has_settled:
        run.step()
        assert run.steps < 5000
    return run


@pytest.mark.parametrize(
    ("k", "values"),
    [
        (1, "0 0 0 1 / 0 # 0 -1 / 0 0 0 0"),
        (2, "0 0 0.720 1 / 0 # 0 -1 / 0 0 0 0"),
        (3, "0 0.518 0.785 1 / 0 # 0.428 -1 / 0 0 0 0"),
        (5, "0.508 0.716 0.841 1 / 0.269 # 0.553 -1 / 0 0.222 0.370 0.132"),
    ],
)
def test_value_iteration_as_in_cs188(k, values):
    run = run_steps(k, BOOK, "value-iteration")
    np.testing.assert_allclose(run.values, parse_table(values), atol=5e-4)
    assert run.planning.k == k


@pytest.mark.parametrize(
    ("k", "values"),
    [
        (2, "G -1.75 -2 -2 / -1.75 -2 -2 -2"),
        (3, "G -2.44 -2.94 -3 / -2.44 -2.88 -3 -2.94"),
        (10, "G -6.14 -8.35 -8.97 / -6.14 -7.74 -8.43 -8.35"),
        (400, "G -14 -20 -22 / -14 -18 -20 -20"),
    ],
)
def test_figure_4_1(k, values):
    run = run_steps(k, CORNERS, "policy-evaluation")
    np.testing.assert_allclose(run.values[:2], parse_table(values), atol=5.1e-3)
    assert (run.arrows & ~solve(CORNERS).best).any() == (k < 3)
    assert run.arrows[0, 3].tolist() == ([False, False, True, True] if k > 2 else [True] * 4)


def test_figure_3_2():
    run = run_to_convergence(Run(load_world("teleports"), algorithm="policy-evaluation"))
    assert run.values[0].round(1).tolist() == [3.3, 8.8, 4.4, 5.3, 1.5]


@pytest.mark.parametrize("algorithm", ["value-iteration", "policy-iteration"])
@pytest.mark.parametrize("name", ["book", "teleports", "cliff", "windy-kings", "corners"])
def test_a_converged_planner_matches_the_solver(algorithm, name):
    world = load_world(name)
    run, solution = run_to_convergence(Run(world, algorithm=algorithm, evaluation_sweeps=50)), solve(world)
    np.testing.assert_allclose(run.values, solution.values, atol=1e-4)
    assert not (run.arrows & ~solution.best).any()
    for _ in range(3):
        run.step()
        assert run.planning.has_settled
    run.gamma = 0.5
    assert not run.planning.has_settled


def test_convergence_waits_for_first_nonzero_values():
    run = run_to_convergence(Run(build_world("S" + "." * 40 + "G", gamma=0.5), algorithm="value-iteration"))
    assert run.values[0, 0] == 0.5**40


def test_an_improvement_reports_the_changed_actions():
    run = run_steps(2, build_world("S.G"), "policy-iteration", policy="left", q0=0)
    assert (run.last_update.kind, run.last_update.updates) == ("improvement", 1)
    assert run.planning.turned.tolist() == [[False, True, False]]
    assert run.planning.turned_from[0, 1].tolist() == [False, False, False, True]
    assert run.arrows[0, 1].tolist() == [False, True, False, False]
    assert (run.planning.k, run.planning.improvements) == (1, 1)


def test_a_nonterminating_initial_policy_is_improved():
    run = run_to_convergence(Run(CORNERS, algorithm="policy-iteration", policy="up", evaluation_sweeps=5))
    np.testing.assert_allclose(run.values, solve(CORNERS).values)


@pytest.mark.parametrize("algorithm", ["value-iteration", "policy-evaluation"])
def test_a_backup_matches_the_next_sweep(algorithm):
    run = run_steps(3, BOOK, algorithm)
    backups = {position: run.backup(position) for position in np.ndindex(BOOK.shape)}
    before, update = run.values, run.step()
    assert backups.pop((1, 1)) is None
    for position, backup in backups.items():
        assert (backup.old, backup.new) == (before[position], run.values[position])
        assert backup.new == pytest.approx(sum(each.weight * each.value for each in backup.choices))
        for choice in backup.choices:
            terms = [o.chance * (o.reward + 0.9 * o.next_value) for o in choice.outcomes]
            assert choice.value == pytest.approx(sum(terms))
    assert [(o.went, o.chance) for o in backups[0, 3].choices[0].outcomes] == [("exit", 1)]
    assert update.new == pytest.approx(update.reward + update.gamma * update.future)
    assert abs(update.td_error) == run.planning.changes[-1] == np.nanmax(abs(run.values - before))


def test_the_downsampled_curve_has_exact_values():
    planning = run_steps(
        MAX_POINTS + 52, build_world("S.", step_reward=1, gamma=0.999), "value-iteration"
    ).planning
    assert planning.ks[[0, 1, -1]].tolist() == [1, 3, MAX_POINTS + 52]
    np.testing.assert_allclose(planning.changes, 0.999 ** (planning.ks - 1))


def test_a_planner_rejects_agent_operations():
    run = Run(BOOK, algorithm="value-iteration")
    for ask, message in [
        (lambda: run.advance(episodes=1), "has no episodes"),
        (lambda: run.step("up"), "no agent to move"),
        (lambda: run.backup((3, 0)), "row must be"),
        (lambda: Run(BOOK).backup((0, 0)), "Only a planner"),
    ]:
        with pytest.raises(ValueError, match=message):
            ask()


def test_rewinding_to_an_episode_does_not_stop_among_later_sweeps():
    run = Run(BOOK)
    run.advance(episodes=2)
    end = run.steps
    run.algorithm = "value-iteration"
    run.advance(steps=100)
    run.rewind(episode=2)
    assert run.steps == end


def test_policy_iteration_evaluates_afresh_for_a_new_gamma():
    run = Run(load_world("discount"), algorithm="policy-iteration")
    while not run.planning.has_settled:
        run.step()
    run.step()
    run.gamma = 0.3
    assert run.step().kind == "backup"

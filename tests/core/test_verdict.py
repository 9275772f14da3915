from dataclasses import replace

import numpy as np
import pytest

import qcore
from qcore import Cell, InputError, Run, World, load_world, solve
from qcore.best import measuring_best
from qcore.job import finish
from qcore.path import greedy_path
from qcore.verdict import Reason, Verdict, has_been_rewarded, judging

# Any other character means all four actions.
ACTIONS_BY_ARROW = {"^": [0], ">": [1], "v": [2], "<": [3], "J": [1, 2], "=": [1, 3]}


def build_world(rows, **rules):
    return World([row.split() if " " in row else list(row) for row in rows.split("/")], **rules)


def build_q_table(world, arrows):
    """Return a Q-table whose greedy actions are `arrows`."""
    q = Run(world).q.copy()
    for position, arrow in np.ndenumerate([list(row) for row in arrows.split("/")]):
        q[position][ACTIONS_BY_ARROW.get(arrow, slice(None))] += 1
    return q


def judge_policy(solution, q):
    return finish(judging(solution, q))


def measure_optimum(world, **settings):
    return finish(measuring_best(solve(world, **settings)))


OPTIMAL, LOOPS = ("optimal", "the policy is optimal"), ("loops", "the greedy path loops")
CLIFF_DETOUR = Verdict(Reason.LONGER_TO_GOAL, 15, 13)
REWARD_CELLS = {"cells": {"A": Cell(1)}}


@pytest.mark.parametrize(
    ("rows", "rules", "arrows", "expected"),
    [
        ("S.G/...", {}, ">>./<<<", ("optimal", "from the start, the policy is optimal")),
        ("S./.G", {}, "Jv/>.", OPTIMAL),
        ("S.G", {}, "><.", LOOPS),
        ("S.G", {"gamma": 1}, "><.", LOOPS),  # although every move ties in Q*
        ("S.G", {"gamma": 1}, "...", OPTIMAL),
        ("S.G", {}, ".>.", "all moves still tie at the start"),
        ("S.G", {}, ">=.", "its policy is worth 0.756 and the best is 0.9"),
        ("S.G/...", {}, "v../>>^", "it reaches the goal in 4 steps and the best is 2"),
        ("S..G/..../....", {}, "v.../Jv.^/>>>^", "it reaches the goal in 7 steps and the best is 3"),
        ("XS.G", {}, ".<..", "the greedy path ends in a pit"),
        ("1 S . 10", {}, ".<..", "it ends on a reward of 1 and the best path on 10"),
        ("1 S . . 2", {"gamma": 0.1}, ".>>>.", "it reaches a goal in 3 steps and the best is 1"),
        ("GSA", REWARD_CELLS, ".<.", "it ends the episode, but going on is worth more"),
        ("GSA", REWARD_CELLS, ".>>", ("optimal", "the policy is optimal, though it reaches no end")),
        ("SA", REWARD_CELLS, ">>", OPTIMAL),
        ("SA", REWARD_CELLS | {"gamma": 1}, "><", "it earns 0.5 a step and the best is 1"),
        ("S.G/S..", {}, ">>./<..", "its policy is worth 0.45 and the best is 0.855"),
        (
            "G.S.",
            {"gamma": 1, "step_reward": -1},
            ".<=>",
            ("loops", "the greedy path can get caught in a loop"),
        ),
        ("SG", {"slip": 0.5}, "^.", "its policy is worth 0.769 and the best is 0.909"),
        ("S.G", {"gamma": 0}, ".>.", ("optimal", "the policy is optimal for γ = 0: only one step counts")),
        ("S.G", {"gamma": 0}, "><.", "some greedy moves miss the best reward one step ahead"),
    ],
)
def test_verdict_kind_and_text(rows, rules, arrows, expected):
    world = build_world(rows, **rules)
    expected = ("suboptimal", expected) if isinstance(expected, str) else expected
    verdict = judge_policy(solve(world), build_q_table(world, arrows))
    assert (verdict.kind, verdict.text) == expected


@pytest.mark.parametrize("name", qcore.BUILT_IN)
@pytest.mark.parametrize("gamma", [None, 1])
@pytest.mark.slow
def test_verdict_is_optimal_iff_the_start_value_is_optimal(name, gamma):
    solution, run = solve(load_world(name), gamma), Run(load_world(name), gamma=gamma, epsilon=0.5)
    assert judge_policy(solution, solution.policy) == Verdict(Reason.OPTIMAL) or np.isinf(
        solution.start_value
    )
    for _ in range(3):
        run.advance(steps=1500)
        greedy = run.q == run.values[..., None]
        values = qcore.evaluate(run.world, greedy / greedy.sum(axis=-1, keepdims=True).clip(1), gamma)
        actual = values.ravel()[run.learner.dynamics.starts].mean()
        verdict = judge_policy(solution, run.q)
        assert len(verdict.text) <= 60
        assert np.isinf(actual) or verdict.is_reached == (actual > solution.start_value - 1e-10)


def test_the_edge_of_the_cliff_is_not_the_best_epsilon_soft_path():
    cliff = load_world("cliff")
    soft = solve(cliff, epsilon=0.1)
    assert judge_policy(soft, soft.q).reason is Reason.OPTIMAL_SOFT
    assert judge_policy(soft, solve(cliff).q).reason is Reason.SUBOPTIMAL_SOFT
    assert judge_policy(solve(cliff), soft.q) == CLIFF_DETOUR


def test_a_table_from_another_world_is_refused():
    with pytest.raises(InputError, match="shape"):
        judge_policy(solve(build_world("S.G")), Run(build_world("SG")).q)


@pytest.mark.parametrize("settings", [{}, {"q0": 5}, {"q0": -5}, {"alpha": 0}])
@pytest.mark.parametrize("step_reward", [0, -1])
def test_only_a_positive_reward_counts_as_rewarded(step_reward, settings):
    run = Run(build_world("XS.G", step_reward=step_reward), **settings)
    for action in "left", "right":
        run.step(action)
        assert not has_been_rewarded(run)
    assert finish(judging(solve(run.world), run.q, False)).reason is Reason.UNREWARDED
    run.step("right")
    assert has_been_rewarded(run)


def test_in_a_world_of_costs_the_first_cost_counts():
    run = Run(load_world("cliff"))
    assert not has_been_rewarded(run)
    run.step()
    assert has_been_rewarded(run)


def test_slipping_past_the_goal_is_unrewarded():
    run = Run(build_world("SG", slip=1))
    run.step("right")
    assert not has_been_rewarded(run)


@pytest.mark.parametrize(
    ("rows", "rules", "arrows", "segments"),
    [
        ("S.G", {}, ">>.", [[(0, 0), (0, 1), (0, 2)]]),
        ("S.G", {"pay": "leave", "slip": 0.5}, ">>.", [[(0, 0), (0, 1), (0, 2)]]),
        ("S.G", {}, "...", [[(0, 0)]]),
        ("S.G", {}, ">^.", [[(0, 0), (0, 1)]]),
        ("S.G", {}, "><.", [[(0, 0), (0, 1), (0, 0)]]),
        ("G.S", {}, ".=<", [[(0, 2), (0, 1), (0, 0)]]),  # a tie goes to an unvisited state
        ("SJ#tG", {}, ">..>.", [[(0, 0), (0, 1)], [(0, 3), (0, 4)]]),
        ("SJ#tG", {"pay": "leave"}, ">..>.", [[(0, 0), (0, 1)], [(0, 3), (0, 4)]]),
    ],
)
def test_greedy_path(rows, rules, arrows, segments):
    world = build_world(rows, cells={"J": Cell(jump="t"), "t": Cell()}, **rules)
    assert greedy_path(world, build_q_table(world, arrows)) == segments


def test_optimal_metrics():
    assert measure_optimum(load_world("maze")) == (16, 1, 1 / 16)
    assert measure_optimum(load_world("maze"), gamma=1).length == 16  # of all the tied paths, a shortest
    assert measure_optimum(load_world("cliff"), epsilon=0.1).episode_return == pytest.approx(
        -20.708, abs=5e-4
    )
    assert measure_optimum(load_world("teleports")) == (None, None, pytest.approx(2))
    disconnected = build_world("SG#S", step_reward=-3)  # eventually it starts where no end is reachable
    assert measure_optimum(disconnected) == (None, None, -3)


@pytest.mark.parametrize(
    ("max_steps", "expected"), [(2, (2, 0, 0)), (3, (3, 1, 1 / 3)), (10**12, (3, 1, 1 / 3))]
)
def test_optimal_metrics_are_truncated_at_max_steps(max_steps, expected):
    assert measure_optimum(build_world("S..G", max_steps=max_steps)) == pytest.approx(expected)


def test_optimal_metrics_are_none_past_the_simulation_limit():
    assert measure_optimum(replace(load_world("teleports"), max_steps=10**12)) == (None, None, None)


def test_optimal_metrics_match_a_simulation():
    solution = solve(load_world("frozen-lake"))
    run = Run(solution.world, alpha=0, epsilon=0)
    run.learner.agent.q[:] = np.nan_to_num(solution.policy).reshape(-1, 4)
    run.advance(episodes=2000)
    length, actual, _ = finish(measuring_best(solution))
    assert run.lengths.mean() == pytest.approx(length, abs=4 * run.lengths.std() / 2000**0.5)
    assert run.returns.mean() == pytest.approx(actual, abs=4 * run.returns.std() / 2000**0.5)


@pytest.mark.parametrize(
    ("world", "gamma"),
    [
        (load_world("cliff"), 0.1),
        (load_world("windy"), 0.1),
        (build_world("S" + "." * 300 + "G", step_reward=-1), 0.9),
        (build_world("S" + "." * 400 + "G"), 0.1),
        (build_world("S..G"), 1 - 1e-13),
    ],
)
def test_a_self_loop_is_not_optimal_however_small_its_loss(world, gamma):
    q = Run(world).q.copy()
    q[..., qcore.Action.LEFT] += 1
    assert judge_policy(solve(world, gamma), q).reason is Reason.LOOPS


def test_a_detour_is_seen_at_a_small_gamma():
    cliff = load_world("cliff")
    solution = solve(cliff, 0.1)
    assert judge_policy(solution, solve(cliff).q) == Verdict(Reason.OPTIMAL)
    assert judge_policy(solution, solve(cliff, epsilon=0.1).q) == CLIFF_DETOUR


def test_a_difference_below_float_precision_is_undecided():
    solution = solve(build_world("S" + "." * 400 + "G"), 0.1)
    assert judge_policy(solution, solution.policy).kind == "undecided"

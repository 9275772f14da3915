import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qcore
from qcore import Cell, InputError, World, evaluate, load_world, solve
from qcore.env.dynamics import get_dynamics
from qcore.exact.solution import solving
from qcore.learning.policy import get_greedy_mask

REFERENCE = json.loads(Path(__file__).with_name("values.json").read_text("utf-8"))
INF, NAN = np.inf, np.nan
for name, length in ("random-walk", 5), ("random-walk-19", 19):  # at γ = 1, going right earns 1 from anywhere
    REFERENCE[name] = {"v_star": [[NAN, *[1] * length, NAN]]}


def build_world(rows, **rules):
    return World([row.split() if " " in row else list(row) for row in rows.split("/")], **rules)


def build_uniform_policy(actions):
    return actions / np.maximum(actions.sum(axis=-1, keepdims=True), 1)


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=tolerance, atol=tolerance)


def assert_bellman(solution):
    """Q is one step of the learner's own tables and then V, and V is the best Q."""
    d = get_dynamics(solution.world)
    next_values = np.where(d.terminated, 0.0, solution.values.ravel()[d.next_state])
    backed_up = ((d.reward + solution.gamma * next_values) @ d.probability).reshape(solution.q.shape)
    exists = ~np.isnan(solution.q)
    assert_close(solution.q[exists], backed_up[exists])
    assert_close(solution.values, np.fmax.reduce(solution.q, axis=-1))


@st.composite
def generate_worlds(draw, max_side=18, slips=(0, 0.2, 1)):
    rows, columns = draw(st.integers(1, max_side)), draw(st.integers(2, max_side))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    grid = rng.choice(list("..........###GXAJ"), (rows, columns))
    grid[0, 0], grid[-1, -1] = "S", "G"
    return World(
        grid,
        cells={"A": Cell(draw(st.sampled_from([0.5, -2]))), "J": Cell(-1, jump="S")},
        step_reward=draw(st.sampled_from([0, -0.04, -1])),
        bump_reward=draw(st.sampled_from([None, -1])),
        pay=draw(st.sampled_from(["enter", "leave"])),
        slip=draw(st.sampled_from(slips)),
        slip_to=draw(st.sampled_from(["sides", "any"])),
        wind=rng.integers(-2, 3, columns) * draw(st.booleans()),
        moves=draw(st.sampled_from([4, 8])),
    )


@pytest.mark.parametrize("name", [name for name in qcore.BUILT_IN if not load_world(name).pickups])
def test_built_in_worlds_match_the_reference(name):
    solution = solve(load_world(name))
    np.testing.assert_allclose(solution.values, np.array(REFERENCE[name]["v_star"], float), rtol=0, atol=1e-6)
    assert (np.isnan(solution.q) == np.isnan(qcore.Run(solution.world).q)).all()
    assert solution.explanation == ""
    assert_bellman(solution)


@pytest.mark.parametrize(
    ("name", "env_id", "options"),
    [
        ("frozen-lake", "FrozenLake-v1", {}),
        ("frozen-lake-8x8", "FrozenLake-v1", {"map_name": "8x8"}),
        ("frozen-lake-no-slip", "FrozenLake-v1", {"is_slippery": False}),
        ("cliff", "CliffWalking-v1", {}),
    ],
)
def test_gymnasiums_own_tables_give_the_same_q(name, env_id, options):
    table = pytest.importorskip("gymnasium").make(env_id, **options).unwrapped.P
    reward, onward = np.zeros((len(table), 4)), np.zeros((len(table), 4, len(table)))
    for state, action in np.ndindex(reward.shape):
        for chance, next_state, paid, ended in table[state][action]:
            reward[state, action] += chance * paid
            onward[state, action, next_state] += chance * (not ended)
    q = np.zeros(reward.shape)
    for _ in range(1000):
        q = reward + 0.97 * onward @ q.max(axis=1)
    ours = solve(load_world(name), 0.97).q.reshape(q.shape)
    gymnasium_q = q if name == "cliff" else q[:, ::-1]  # the lake's actions are left, down, right, up
    assert_close(ours[~np.isnan(ours)], gymnasium_q[~np.isnan(ours)])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(generate_worlds(), st.sampled_from([0, 0.5, 0.99, 0.99999]))
def test_the_bellman_residual_is_zero(world, gamma):
    solution = solve(world, gamma)
    assert_bellman(solution)
    assert_close(evaluate(world, solution.policy, gamma), solution.values)
    assert_close(evaluate(world, build_uniform_policy(solution.best), gamma), solution.values, 1e-5)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(generate_worlds())
def test_at_gamma_one_the_policy_earns_the_values_and_no_other_earns_more(world):
    solution = solve(world, 1)
    assert_close(evaluate(world, solution.policy, 1), solution.values)
    rival = evaluate(world, solve(world, 0.9999).policy, 1)
    assert not (rival > solution.values + 1e-6).any()
    assert bool(solution.explanation) == np.isinf(solution.values).any()


@settings(derandomize=True, deadline=None, max_examples=15)
@given(generate_worlds(max_side=3, slips=[0]))
@pytest.mark.slow
def test_q_learning_converges_to_the_solution(world):
    run = qcore.Run(world, alpha=1, epsilon=1, gamma=0.5)
    run.advance(steps=8000)
    often = run.visits >= 30
    assert often.any()
    assert_close(run.q[often], solve(world, 0.5).q[often], 1e-3)


def test_q_learning_converges_to_the_solution_when_moves_slip():
    run = qcore.Run(build_world("S.G/..X", slip=0.2), alpha=1, alpha_power=0.7, epsilon=1)
    run.advance(steps=60_000)
    assert_close(run.q, solve(run.world).q, 0.05)


def test_gamma_reaches_the_solver():
    assert solve(build_world("S.G")).start_value == pytest.approx(0.9)
    assert solve(build_world("S.G"), gamma=0.5).start_value == 0.5
    assert_close(solve(build_world("S.G"), gamma=0).values, [[0, 1, NAN]])


def test_a_fall_does_not_end_the_episode():
    assert solve(load_world("cliff")).q[3, 0, qcore.Action.RIGHT] == -113


def test_arrows_point_the_right_way():
    solution = solve(build_world("S#G./.##./...."))
    path = [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (2, 3), (1, 3), (0, 3)]
    moves = ["".join(np.array(list("URDL"))[solution.best[position]]) for position in path]
    assert moves == list("DDRRRUUL")
    assert solution.start_value == pytest.approx(0.478297, abs=1e-6)


def test_an_unreachable_goal_has_infinite_cost():
    world = build_world("S#G", step_reward=-1)
    assert solve(world).start_value == pytest.approx(-10)
    assert solve(world, 1 - 2**-53).start_value == pytest.approx(-(2**53))
    assert solve(world, 1).start_value == -INF
    assert "1 cell is worth −∞" in solve(world, 1).explanation


@pytest.mark.parametrize(
    ("rows", "rules", "values"),
    [
        ("S#.G", {}, [0, NAN, 1, NAN]),
        ("S.X", {}, [0, 0, NAN]),  # waiting for ever beats the pit
        ("S.X", {"slip": 0.1, "slip_to": "any"}, [-1, -1, NAN]),  # but here it cannot be done
        ("S.G", {"step_reward": 1}, [INF, INF, NAN]),
        ("S#.G", {"step_reward": -1}, [-INF, NAN, 1, NAN]),
        ("S#G", {"step_reward": [0.1, 0.2, -0.3]}, [0, NAN, NAN]),
        ("S.G", {"slip": 1}, [1, 1, NAN]),
        ("SA", {"cells": {"A": Cell(1)}, "step_reward": -1, "bump_reward": -5}, [0.5, -0.5]),  # 1 − 1 + 1 − …
        ("S.G", {"step_reward": -1, "max_steps": 1}, [0, 1, NAN]),
    ],
)
def test_limits_at_gamma_one(rows, rules, values):
    assert_close(solve(build_world(rows, **rules), 1).values, [values])


def test_infinite_gain_and_infinite_loss_can_cancel():
    cells = {"A": Cell(1), "B": Cell(-1), "a": Cell(jump="A"), "b": Cell(jump="B")}
    world = build_world("aSb#A#B", cells=cells, slip=1)
    policy = np.zeros((1, 7, 4))
    policy[..., 0] = 1
    assert_close(evaluate(world, policy, 1), [[NAN, 0, NAN, NAN, INF, NAN, -INF]])


def test_a_value_that_overflows_is_explained():
    solution = solve(build_world("S" + "." * 120 + "G", step_reward=1, slip=0.01, slip_to="any"), 1)
    assert solution.start_value == INF
    assert "shown as infinite" in solution.explanation


def test_ties_are_found_through_rounding_and_nowhere_else():
    slippery = solve(build_world("S../.../..G", slip=0.2))
    assert slippery.best[0, 0].tolist() == [False, True, True, False]
    assert solve(load_world("frozen-lake"), 1).best[0, 0].all()
    far = solve(build_world("S" + "." * 2000 + "G"))  # its start is worth 1e-92
    assert (far.best[0, :-1] == [False, True, False, False]).all()


def test_the_best_epsilon_soft_policy_on_the_cliff():
    cliff = load_world("cliff")
    soft = solve(cliff, 1, epsilon=0.1)
    assert soft.start_value == pytest.approx(-20.708, abs=5e-4)
    assert_close(evaluate(cliff, soft.policy), soft.values)
    on_the_edge = 0.9 * build_uniform_policy(get_greedy_mask(solve(cliff).q)) + 0.1 / 4
    assert evaluate(cliff, on_the_edge)[3, 0] == pytest.approx(-50.80, abs=5e-3)


def test_the_random_policy_has_the_textbook_values():
    values = evaluate(load_world("corners"), np.full((4, 4, 4), 0.25))  # Sutton & Barto, Figure 4.1
    assert_close(
        values, [[NAN, -14, -20, -22], [-14, -18, -20, -20], [-20, -20, -18, -14], [-22, -20, -14, NAN]]
    )


def build_large_world(kind):
    rng = np.random.default_rng(0)
    grid = np.full({"row": (1, 10_000), "column": (10_000, 1), "windy": (1000, 10)}.get(kind, (99, 100)), ".")
    if kind == "walled":
        grid[rng.random(grid.shape) < 0.25] = "#"
    elif kind == "snake":
        grid[1::2], grid[1::4, -1], grid[3::4, 0] = "#", ".", "."
    elif kind == "jumps":
        grid[rng.random(grid.shape) < 0.1] = "J"
    grid[0, 0], grid[-1, -1] = "S", "G"
    wind = rng.integers(-3, 4, 10) if kind == "windy" else ()
    return World(grid, cells={"J": Cell(jump="S")}, slip=0.2, step_reward=-0.01, wind=wind)


@pytest.mark.parametrize("kind", ["open", "walled", "snake", "row", "column", "windy", "jumps"])
def test_large_worlds_are_solved_in_many_slices(kind):
    job, slices = solving(build_large_world(kind), 0.999), 0
    with pytest.raises(StopIteration) as done:
        while slices < 30_000:
            slices += next(job) is None
    assert slices > 100
    assert_bellman(done.value.value)


def test_a_long_walk_keeps_its_precision():
    world = replace(build_large_world("row"), step_reward=-1)
    assert solve(world, 1).start_value == pytest.approx(2 - 9999 / 0.8, rel=1e-12)


@pytest.mark.parametrize("settings", [{"gamma": 1.5}, {"gamma": NAN}, {"gamma": "1"}, {"epsilon": -0.1}])
def test_invalid_settings_are_named(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} must be a number from 0 to 1"):
        solve(build_world("S.G"), **settings)


def test_a_name_is_not_a_world():
    with pytest.raises(TypeError, match="must be a World"):
        solve("cliff")


@pytest.mark.parametrize("chances", [[0.5, 0, 0, 0], [2, -1, 0, 0], [NAN, 1, 0, 0]])
def test_an_invalid_policy_is_refused_at_its_cell(chances):
    with pytest.raises(InputError, match=r"at \(0, 1\)"):
        evaluate(build_world("S.G"), [[[0, 1, 0, 0], chances, [NAN] * 4]])
    with pytest.raises(InputError, match="shape"):
        evaluate(build_world("S.G"), chances)


@pytest.mark.parametrize("gamma", [1e-9, 0.01, 0.1])
@pytest.mark.parametrize("name", ["cliff", "windy"])
def test_a_small_gamma_still_finds_the_shortest_paths(name, gamma):
    solution = solve(load_world(name), gamma)
    assert (solution.best == solve(load_world(name), 1).best).all()
    assert solution.explanation == ""


@pytest.mark.parametrize(
    ("length", "rules", "is_sure"),
    [
        (300, {"step_reward": -1}, True),
        (300, {"step_reward": -1, "slip": 0.2}, True),
        (400, {"gamma": 0.1}, False),  # 0.1⁴⁰⁰ is 0 as a float
        (300, {"bump_reward": -1, "slip": 0.2}, False),
        (3, {"gamma": 1 - 1e-13}, False),
    ],
)
def test_far_from_the_goal_the_best_move_is_still_toward_it(length, rules, is_sure):
    solution = solve(build_world("S" + "." * length + "G", **rules))
    assert (solution.best[0, :-1] == [False, True, False, False]).all()
    assert solution.undecided.any() == ("best guess" in solution.explanation) == (not is_sure)


def test_a_true_tie_between_unlike_moves_is_kept():
    solution = solve(build_world("1 S . 2" + " ." * 30), 0.5)
    assert solution.best[0, 1].tolist() == [False, True, False, True]
    assert not solution.undecided.any()


@pytest.mark.parametrize("epsilon", [0.1, 1 - 1e-14, 1])
@pytest.mark.parametrize("name", ["corners", "book", "cliff"])
def test_the_best_epsilon_soft_moves_are_greedy_for_its_values(name, epsilon):
    solution = solve(load_world(name), epsilon=epsilon)
    assert (solution.best == get_greedy_mask(solution.q.round(6))).all()

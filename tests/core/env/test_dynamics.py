"""Each clause of "One step" in docs/reference/worlds.md."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from pytest import approx
from strategies import deterministic, generate_worlds

from qcore import Action, World
from qcore.env.dynamics import can_terminate, get_action_mask, get_dynamics, sample_start, sample_transition


def build_world(rows, **rules):
    return World([list(row) for row in rows.split("/")], **rules)


def get_outcomes(world, position, action):
    """{(next position, mean reward, terminated): probability}"""
    tables, columns = get_dynamics(world), world.shape[1]
    totals = Counter()
    for outcome, probability in enumerate(tables.probability):
        index = position[0] * columns + position[1], Action(action).__index__(), outcome
        totals[
            divmod(int(tables.next_state[index]), columns), tables.reward[index], tables.terminated[index]
        ] += probability
    return dict(+totals)


def get_transition(world, position, action):
    (outcome,) = get_outcomes(world, position, action)
    return outcome


def test_actions_move_in_their_named_directions():
    world = build_world(".../.../...", moves=8)
    landings = [get_transition(world, (1, 1), action)[0] for action in list(Action)[:8]]
    assert landings == [(0, 1), (1, 2), (2, 1), (1, 0), (0, 2), (2, 2), (2, 0), (0, 0)]


def test_on_leave_a_terminal_offers_only_exit_and_pays_then():
    world = build_world("SG", pay="leave", slip=0.5, bump_reward=-9, wind=[0, 1])
    assert get_dynamics(world).action_counts.tolist() == [4, 1]
    assert get_outcomes(world, (0, 0), "right")[(0, 1), 0, False] == 0.5
    assert get_transition(world, (0, 1), "exit")[1:] == (1, True)


@pytest.mark.parametrize("action", list(Action)[:4])
def test_on_leave_a_jump_ignores_action_slip_and_bump(action):
    cells = {"A": {"reward": 10, "jump": "a"}, "a": {"reward": 3}}
    assert get_transition(
        build_world("A.a", cells=cells, pay="leave", slip=0.5, bump_reward=-1), (0, 0), action
    ) == (
        (0, 2),
        10,
        False,
    )


@pytest.mark.parametrize(
    ("rules", "action", "expected"),
    [
        ({}, "up", {(0, 1): 0.7, (1, 0): 0.15, (1, 2): 0.15}),
        ({"slip_to": "any"}, "up", {(0, 1): 0.7, (1, 0): 0.1, (1, 2): 0.1, (2, 1): 0.1}),
        ({"moves": 8}, "up-right", {(0, 2): 0.7, (0, 0): 0.15, (2, 2): 0.15}),
        ({"wind": [0, 1, 0]}, "down", {(1, 1): 0.7, (0, 0): 0.15, (0, 2): 0.15}),
    ],
)
def test_slip_is_split_evenly(rules, action, expected):
    actual = get_outcomes(build_world(".../.../...", slip=0.3, **rules), (1, 1), action)
    assert {position: probability for (position, *_), probability in actual.items()} == approx(expected)


def test_wind_is_that_of_the_origin_column():
    world = build_world("../../..", wind=[2, -1])
    assert get_transition(world, (2, 0), "right")[0] == (0, 1)
    assert get_transition(world, (0, 1), "left")[0] == (1, 0)


def test_the_result_is_clipped_once():
    assert get_transition(build_world("././.", wind=[1]), (2, 0), "down")[0] == (
        2,
        0,
    )  # clipping first would give row 1


def test_only_the_landing_cell_matters():
    assert get_transition(build_world("./#/X/.", wind=[2]), (3, 0), "up") == ((0, 0), 0, False)
    assert get_transition(build_world(".#/..", wind=[1, 0]), (1, 0), "right")[0] == (1, 0)
    assert get_transition(build_world("#./.#", moves=8), (1, 0), "up-right")[0] == (0, 1)


def test_reward_precedence_is_bump_cell_step():
    rules = {"cells": {"R": {"reward": 5}}, "step_reward": -1}
    world = build_world("#R.", bump_reward=-7, **rules)
    assert [get_transition(world, (0, 1), action)[1] for action in ("left", "up", "right")] == [-7, -7, -1]
    assert get_transition(world, (0, 2), "left")[1] == 5
    leaving = build_world("#R.", pay="leave", **rules)
    assert (get_transition(leaving, (0, 1), "right")[1], get_transition(leaving, (0, 2), "left")[1]) == (
        5,
        -1,
    )


def test_a_blocked_move_enters_the_cell_again():
    assert get_transition(build_world("R#", cells={"R": {"reward": 5}}), (0, 0), "right") == (
        (0, 0),
        5,
        False,
    )


def test_a_reward_of_zero_replaces_the_step_reward():
    world = build_world("SH", step_reward=-1, bump_reward=0)
    assert get_transition(world, (0, 0), "right")[1] == get_transition(world, (0, 0), "left")[1] == 0


def test_cancelled_and_sliding_moves_are_not_bumps():
    world = build_world("../..", wind=[1, 1], bump_reward=-7, step_reward=-1)
    assert get_transition(world, (0, 0), "down") == ((0, 0), -1, False)
    assert get_transition(world, (0, 0), "right") == ((0, 1), -1, False)
    assert get_transition(world, (0, 0), "up") == ((0, 0), -7, False)


def test_a_cell_without_reward_pays_the_step_reward():
    rules = {"cells": {"G": {"ends": True}}, "step_reward": -1}
    assert get_transition(build_world("SG", **rules), (0, 0), "right")[1:] == (-1, True)
    assert get_transition(build_world("SG", pay="leave", **rules), (0, 1), "exit")[1:] == (-1, True)


def test_on_enter_a_jump_pays_its_own_reward_and_is_not_terminal():
    world = build_world("SAaG#", cells={"A": {"jump": "a"}, "a": {"reward": 3}}, step_reward=-1)
    assert get_transition(world, (0, 0), "right") == ((0, 2), -1, False)
    assert get_dynamics(world).action_counts.tolist() == [4, 0, 4, 0, 0]


@pytest.mark.parametrize(
    ("rows", "pay", "starts"),
    [("S.SG", "enter", {0, 2}), (".#.G", "enter", {0, 2}), (".#.G", "leave", {0, 2, 3})],
)
def test_starts(rows, pay, starts):
    tables, rng = get_dynamics(build_world(rows, pay=pay)), np.random.default_rng(0)
    assert {sample_start(tables, rng) for _ in range(100)} == starts


def test_outcomes_are_sampled_with_their_probabilities():
    tables, rng = (
        get_dynamics(build_world(".../.../...", slip=0.2, step_reward=[-12, 10])),
        np.random.default_rng(0),
    )
    seen = Counter(sample_transition(tables, 4, 0, rng)[1:3] for _ in range(10_000))
    expected = {(pay, state): p / 2 for pay in (-12, 10) for state, p in {1: 0.8, 3: 0.1, 5: 0.1}.items()}
    assert {key: count / 10_000 for key, count in seen.items()} == approx(expected, abs=0.02)


def test_can_terminate():
    assert can_terminate(build_world("S.G"))
    assert not can_terminate(build_world("S#G"))
    assert can_terminate(build_world("S#G", max_steps=5))


@deterministic
@given(generate_worlds())
def test_next_states_are_always_occupiable(world):
    tables = get_dynamics(world)
    goes_on = get_action_mask(tables)[:, :, None] & ~tables.terminated
    assert tables.action_counts[tables.next_state[goes_on]].all()
    assert len(tables.starts) and tables.action_counts[tables.starts].all()
    assert tables.probability.sum() == approx(1)
    assert np.isfinite(tables.reward).all()

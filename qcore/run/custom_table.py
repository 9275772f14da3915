"""Validate a Q-table learned elsewhere, and detect a different action order in it."""

from functools import cache
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from qcore.env.dynamics import FloatArray, IntArray, get_action_mask, get_dynamics
from qcore.env.world import ACTION_OFFSETS, ACTIONS, Action, World
from qcore.exact.solution import Solution
from qcore.formats.table_reader import iter_read_numbers
from qcore.job import Job, finish
from qcore.run.update import decode_action
from qcore.validation import InputError

MAX_VALUE = 1e30

# The evidence that `better_order` requires.
COMMON_SLIPS = 0, 0.2, 2 / 3  # none, Russell & Norvig's, and FrozenLake's
MIN_LEARNED_STATES = 4
MIN_CORRELATION = 0.65
MIN_GAIN = 0.3  # over gridq's order
MIN_LEAD = 0.08  # over every other order

# The JSON-compatible form in the change log: [state][action], with None for an unavailable action.
Table = tuple[tuple[float | None, ...], ...]


def read_table(world: World, source: Any) -> FloatArray:
    """Read a Q-table for `world` from `source`: an array, a DataFrame, a mapping, or a file's path or bytes.

    Returns:
        Q as [row, column, action], with NaN for unavailable actions.

    Raises:
        InputError: The table is unreadable, has the wrong shape, or lacks a finite value for an action.
    """
    return finish(iter_read_table(world, source))


def iter_read_table(world: World, source: Any) -> Job[FloatArray]:
    """Return a job that does the work of `read_table`."""
    table, dynamics = (yield from iter_read_numbers(world, source)), get_dynamics(world)
    exists = get_action_mask(dynamics)
    for state, action in np.argwhere(exists & ~(abs(table) <= MAX_VALUE))[:1].tolist():
        row, column = world.state_space.decode_state(state)
        actual = "no value" if np.isnan(table[state, action]) else f"{table[state, action]:g}"
        raise InputError(
            f"The table has {actual} for {decode_action(dynamics, state, action)} "
            f"at row {row + 1}, column {column + 1}. "
            f"Each move of this world needs a number within ±{MAX_VALUE:g}."
        )
    return world.state_space.to_grid(np.where(exists, table, np.nan))


def serialize_table(table: FloatArray) -> Table:
    return tuple(map(tuple, np.where(np.isnan(table), None, table).reshape(-1, table.shape[-1]).tolist()))  # type: ignore[call-overload]


class Reordering(NamedTuple):
    actions: tuple[Action, ...]  # the inferred action of each column
    q: FloatArray  # the table in gridq's action order
    text: str


def better_order(solution: Solution, q: FloatArray) -> Reordering | None:
    """Return a `Reordering` if `q` is far more consistent in another action order; otherwise None.

    Each column of `q` is correlated with each action's backup of the table's own values. The table may have
    been learned with any slip, so every order is scored at the slip that suits it best.
    """
    world, dynamics = solution.world, get_dynamics(solution.world)
    table = world.state_space.to_states(q)
    values = np.nan_to_num(np.fmax.reduce(table, axis=1))
    futures = np.where(dynamics.terminated, 0, values[dynamics.next_state])
    targets = (dynamics.reward + solution.gamma * futures)[..., 0]  # [state, direction]
    # Equal values, such as those of untried actions, are no evidence.
    is_learned = (dynamics.action_counts > 1) & ((np.diff(np.sort(table)) > 0).sum(axis=1) >= 2)
    if is_learned.sum() < MIN_LEARNED_STATES:
        return None
    offsets = np.array(ACTION_OFFSETS[: world.moves])
    sides = targets @ (offsets @ offsets.T == 0) / 2
    orders = _list_orders(world.moves)
    scores = np.full(len(orders), -1.0)
    for slip in {world.slip, *COMMON_SLIPS}:
        backups = (1 - slip) * targets + slip * sides
        standardized = _standardize_rows(backups[is_learned])
        correlation = _standardize_rows(table[is_learned]).T @ standardized / is_learned.sum()
        scores = np.maximum(scores, correlation[np.arange(world.moves), orders].sum(axis=1))
    runner_up, best = np.argsort(scores)[-2:]
    if scores[best] < max(MIN_CORRELATION, scores[0] + MIN_GAIN, scores[runner_up] + MIN_LEAD):
        return None
    actions = tuple(ACTIONS[action] for action in orders[best])
    reordered = np.where(np.isnan(q[..., 1:2]), q, q[..., np.argsort(orders[best])])  # `exit` stays in slot 0
    return Reordering(
        actions, reordered, f"This table's actions seem to be in the order {', '.join(actions)}."
    )


@cache
def _list_orders(action_count: int) -> IntArray:
    """Return every permutation as [order, column]. The first is gridq's own."""
    return (
        np.frombuffer(b"".join(map(bytes, permutations(range(action_count)))), np.uint8)
        .reshape(-1, action_count)
        .astype(int)
    )


def _standardize_rows(rows: FloatArray) -> FloatArray:
    """Return each of `rows` with mean 0 and norm 1, or as zeros if it is constant."""
    centered = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(centered / np.maximum(np.linalg.norm(centered, axis=1, keepdims=True), 1e-12))

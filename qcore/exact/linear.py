"""Solve x = reward + P·x exactly, by eliminating the states a block at a time.

Only the front is held as a matrix: the remaining states adjacent to an eliminated one. Probabilities are
added and multiplied, but never subtracted from 1, so they stay precise however near γ is to 1.
"""

from typing import NamedTuple

import numpy as np

from qcore.env.dynamics import FloatArray
from qcore.env.graph import IndexArray
from qcore.job import Job

BLOCK_SIZE = 48
MAX_VISITS = 30  # LAPACK does subtract, and loses as many digits as this has
_ROW_SCALES = 0.5 ** np.arange(BLOCK_SIZE)[:, None]


class Block(NamedTuple):
    span: slice
    front: IndexArray
    visits: FloatArray  # [block, block] expected visits before leaving the block
    outflow: FloatArray  # [block, front] exit probabilities
    inflow: FloatArray  # [front, block] entry probabilities


def eliminate_states(
    sources: IndexArray, targets: IndexArray, probs: FloatArray, terminal: int
) -> Job[list[Block]]:
    """Factorize a chain for `solve_totals` and `count_visits`. Every state must reach `terminal`."""
    block_ids = (np.minimum(sources, targets) // BLOCK_SIZE).astype(np.uint16)
    order = np.argsort(block_ids, kind="stable")
    bounds = np.bincount(block_ids + 1).cumsum()
    blocks, front, flow = [], np.array([terminal]), np.zeros((1, 1))
    slot = np.zeros(terminal + 1, np.intp)
    for block_id, first in enumerate(range(0, terminal, BLOCK_SIZE)):
        yield
        span = slice(first, min(first + BLOCK_SIZE, terminal))
        edges = order[bounds[block_id] : bounds[block_id + 1]]
        source, target, size = sources[edges], targets[edges], span.stop - first
        involved = np.zeros(terminal + 1, bool)
        involved[span] = involved[front] = involved[source] = involved[target] = True
        states = np.flatnonzero(involved)
        count = len(states)
        slot[states] = np.arange(count)

        matrix = np.zeros(count * count)
        matrix[slot[front, None] * count + slot[front]] = flow
        np.add.at(matrix, slot[source] * count + slot[target], probs[edges])
        block_rows, front_rows = np.split(matrix.reshape(count, count), [size])
        visits = _compute_visits(block_rows[:, :size], block_rows[:, size:].sum(axis=1))
        front, outflow, inflow = states[size:], visits @ block_rows[:, size:], front_rows[:, :size].copy()
        flow = front_rows[:, size:] + inflow @ outflow
        blocks.append(Block(span, front, visits, outflow, inflow))
    return blocks


def _compute_visits(inner: FloatArray, leak: FloatArray) -> FloatArray:
    """Return (I − inner)⁻¹, where each row of `inner` sums to 1 − `leak`."""
    size = len(leak)
    matrix = -inner
    np.fill_diagonal(matrix, 0.0)
    np.fill_diagonal(matrix, leak - matrix.sum(axis=1))
    try:
        # Transposed and scaled like this, LAPACK swaps no rows, so that tiny entries stay accurate too.
        visits: FloatArray = (np.linalg.inv(matrix.T * _ROW_SCALES[:size]) * _ROW_SCALES[:size].T).T
        if size == 1 or (visits.min() >= 0 and (visits.diagonal() * matrix.diagonal()).max() < MAX_VISITS):
            return visits
    except np.linalg.LinAlgError:
        pass
    head, tail = slice(size // 2), slice(size // 2, size)  # nearly singular: invert by halves
    first = _compute_visits(inner[head, head], leak[head] + inner[head, tail].sum(axis=1))
    outflow, inflow = first @ inner[head, tail], inner[tail, head] @ first
    reduced = inner[tail, tail] + inner[tail, head] @ outflow
    second = _compute_visits(reduced, leak[tail] + inflow @ leak[head])
    back = second @ inflow
    return np.block([[first + outflow @ back, outflow @ second], [back, second]])


def solve_totals(blocks: list[Block], *rewards: FloatArray) -> Job[FloatArray]:
    """Return the expected total of each of `rewards` until termination, as [reward, state]."""
    totals = np.zeros((len(rewards[0]) + 1, len(rewards)))
    totals[:-1] = np.transpose(rewards)
    for span, front, visits, _, inflow in blocks:
        totals[span] = visits @ totals[span]
        totals[front] += inflow @ totals[span]
        yield
    for span, front, _, outflow, _ in reversed(blocks):
        totals[span] += outflow @ totals[front]
        yield
    return totals[:-1].T.copy()


def count_visits(blocks: list[Block], start_counts: FloatArray) -> Job[FloatArray]:
    """Return the expected visits to each state, given `start_counts` episodes that start in each."""
    counts = np.append(start_counts, 0.0)
    for span, front, _, outflow, _ in blocks:
        counts[front] += counts[span] @ outflow
        yield
    for span, front, visits, _, inflow in reversed(blocks):
        counts[span] = (counts[span] + counts[front] @ inflow) @ visits
        yield
    return counts[:-1]

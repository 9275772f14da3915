"""Exact policy evaluation.

Near γ = 1, a value is gain / (1 − γ) + bias, plus a vanishing term. The gain is the reward per step in
the long run. So the limit is ±∞ where there is a gain, and the bias where there is none.
"""

from typing import NamedTuple

import numpy as np

from qcore.env.dynamics import FloatArray
from qcore.env.graph import IndexArray
from qcore.exact.chain import find_closed_loops
from qcore.exact.linear import Block, count_visits, eliminate_states, solve_totals
from qcore.exact.mdp import MDP
from qcore.job import Job

TIE_TOLERANCE = 1e-11  # sums that differ by less than this fraction of their terms are equal
NEAR_ONE_GAMMA = 1 - 1e-6  # beyond this γ, what one step changes can be lost in rounding
MIN_TERMINAL_PROBABILITY = 1e-200  # on any step, which keeps every total within a float's range
CLOSE_TOLERANCE = 1e-6  # values this close are distinguished by `recenter_values`
MAX_FINITE = 1e150  # a total beyond this is counted as infinite


class Sum(NamedTuple):
    total: FloatArray
    scale: FloatArray  # the sum of the terms' absolute values, to which rounding error is proportional

    def compute_next_mean(self, mdp: MDP) -> Sum:
        return Sum(mdp.compute_next_mean(self.total), mdp.compute_next_mean(self.scale))


class Evaluation(NamedTuple):
    gain: Sum  # 0 below γ = 1
    bias: Sum  # below γ = 1, the value itself

    @property
    def limit(self) -> FloatArray:
        gain, bias = self.gain.total, self.bias.total
        bounded = np.where(abs(bias) < MAX_FINITE, bias, np.copysign(np.inf, bias))
        return np.where(abs(gain) > TIE_TOLERANCE * self.gain.scale, np.copysign(np.inf, gain), bounded) + 0.0

    def evaluate_actions(self, mdp: MDP, gamma: float) -> Evaluation:
        """Return the action values [action, state] of this policy."""
        total = mdp.slip_matrix @ mdp.reward + gamma * mdp.compute_next_mean(self.bias.total)
        scale = mdp.slip_matrix @ abs(mdp.reward) + gamma * mdp.compute_next_mean(self.bias.scale)
        return Evaluation(self.gain.compute_next_mean(mdp), Sum(total, scale))

    def average_starts(self, mdp: MDP) -> Evaluation:
        # np.float64 scalars stand in for 0-dimensional arrays.
        return Evaluation(*(Sum._make(table[mdp.starts].mean() for table in part) for part in self))


def evaluate_policy(mdp: MDP, probs: FloatArray, gamma: float) -> Job[Evaluation]:
    """Evaluate the policy that moves with the probabilities `probs` [direction, state]."""
    reward, scale = (probs * mdp.reward).sum(axis=0), (probs * abs(mdp.reward)).sum(axis=0)
    limit = None
    if gamma > NEAR_ONE_GAMMA:
        yield
        loop = yield from find_closed_loops(*mdp.get_edges(probs > 0), mdp.terminal)
        if loop.max() >= 0:
            limit = yield from _evaluate_loops(mdp, probs, Sum(reward, scale), loop)
            if gamma == 1:
                return limit
    blocks = yield from _factorize_chain(mdp, gamma * probs, np.full(mdp.terminal, 1 - gamma))
    value = yield from solve_totals(blocks, reward, scale)
    if limit:
        # Where rewards cancel round a loop, that sum is mostly rounding error. The value at γ = 1 plus a
        # correction is another way to the same number, so each state takes the more accurate of the two.
        next_bias = [(probs * np.append(table, 0.0)[mdp.next_state]).sum(axis=0) for table in limit.bias]
        correction = yield from solve_totals(blocks, -next_bias[0], next_bias[1])
        by_limit = np.array(limit.gain) / (1 - gamma) + limit.bias + (1 - gamma) * correction
        value = np.where(by_limit[1] < value[1], by_limit, value)
    return Evaluation(Sum(*np.zeros((2, mdp.terminal))), Sum(*value))


def _factorize_chain(mdp: MDP, probs: FloatArray, terminal_probs: FloatArray) -> Job[list[Block]]:
    yield
    key = np.append(probs, terminal_probs)
    for cached_key, blocks in mdp.factorizations:
        if np.array_equal(cached_key, key):
            return blocks
    sources, targets = mdp.get_edges(probs > 0)
    sources = np.append(sources, np.arange(mdp.terminal))
    targets = np.append(targets, np.full(mdp.terminal, mdp.terminal))
    edge_probs = np.append(probs[probs > 0], terminal_probs + MIN_TERMINAL_PROBABILITY)
    blocks = yield from eliminate_states(sources, targets, edge_probs, mdp.terminal)
    mdp.factorizations.append((key, blocks))
    return blocks


def _evaluate_loops(mdp: MDP, probs: FloatArray, reward: Sum, loop: IndexArray) -> Job[Evaluation]:
    """Cut each closed loop at its most visited state, its anchor, so that all totals are finite."""
    loop_states = np.flatnonzero(loop >= 0)
    label = np.unique(loop[loop_states], return_inverse=True)[1]
    occupancy = np.ones(len(loop_states))  # stationary distribution; uniform in a deterministic loop
    if (probs[:, loop_states].max(axis=0) < 1).any():
        loops = mdp.select_states(loop_states)
        blocks = yield from _factorize_chain(loops, probs[:, loop_states], np.zeros(loops.terminal))
        occupancy = yield from count_visits(blocks, occupancy)
    occupancy /= np.bincount(label, occupancy)[label]
    anchors = loop_states[_find_anchors(occupancy, label)]
    anchored = np.zeros(mdp.terminal)
    anchored[anchors] = 1.0
    blocks = yield from _factorize_chain(mdp, probs * (1 - anchored), anchored)

    def compute_loop_means(table: FloatArray) -> FloatArray:
        """At each anchor, the long-run mean of `table` in its loop."""
        means = np.zeros(mdp.terminal)
        means[anchors] = np.bincount(label, occupancy * table[loop_states])
        return means

    gains = compute_loop_means(reward.total)
    gains[abs(gains) <= TIE_TOLERANCE * compute_loop_means(reward.scale)] = 0.0
    gain = Sum(*(yield from solve_totals(blocks, gains, abs(gains))))
    excess = (reward.total - gain.total) * (1 - anchored), (reward.scale + gain.scale) * (1 - anchored)
    to_anchor = Sum(*(yield from solve_totals(blocks, *excess)))
    # Subtracting this makes each loop's mean bias 0.
    baseline = Sum(*(yield from solve_totals(blocks, *map(compute_loop_means, to_anchor))))
    return Evaluation(gain, Sum(to_anchor.total - baseline.total, to_anchor.scale + baseline.scale))


def recenter_values(
    mdp: MDP, probs: FloatArray, gamma: float, values: FloatArray
) -> Job[tuple[MDP, Sum] | None]:
    """Return the same problem with values relative to the most visited state of nearly equal value.

    Where the agent stays very long, values agree to the last digit, yet their differences decide how long
    it stays. Return None if no state is visited that often.
    """
    blocks = yield from _factorize_chain(mdp, gamma * probs, np.full(mdp.terminal, 1 - gamma))
    visits = yield from count_visits(blocks, np.ones(mdp.terminal))
    if gamma == 1 and visits.max() < 1 / CLOSE_TOLERANCE:
        return None
    order = np.argsort(values)
    label = np.zeros(mdp.terminal, np.intp)
    label[order[1:]] = np.cumsum(np.diff(values[order]) > CLOSE_TOLERANCE * abs(values[order[1:]]))
    anchors = _find_anchors(visits, label)
    baseline, free = values[anchors][label], np.ones(mdp.terminal)
    free[anchors] = 0.0
    next_baseline = np.append(baseline, 0.0)[mdp.next_state]
    reward = mdp.reward + gamma * (next_baseline - baseline) - (1 - gamma) * baseline
    probs = probs * free
    blocks = yield from _factorize_chain(mdp, gamma * probs, 1 - gamma * free)
    relative = yield from solve_totals(blocks, (probs * reward).sum(0), (probs * abs(reward)).sum(0))
    return mdp._replace(reward=reward), Sum(*relative)


def _find_anchors(visits: FloatArray, label: IndexArray) -> IndexArray:
    """Return the most visited state of each label."""
    order = np.argsort(-visits, kind="stable")
    return order[np.unique(label[order], return_index=True)[1]]

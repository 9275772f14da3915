"""The expected performance of the optimal policy: the reference line of a learning curve."""

from typing import NamedTuple

import numpy as np

from qcore.exact.chain import Chain, build_chain
from qcore.exact.evaluation import MAX_FINITE, evaluate_policy
from qcore.exact.solution import Solution
from qcore.job import Job

MAX_SIMULATED_STEPS = 20_000  # the limit for propagating the state distribution of a truncated episode


class OptimalMetrics(NamedTuple):
    """Means over episodes. Each is None where it is undefined or too costly to compute."""

    length: float | None
    episode_return: float | None  # undiscounted
    reward_per_step: float | None  # in the long run


def measuring_best(solution: Solution) -> Job[OptimalMetrics]:
    """Return a job that measures `solution.policy` from the starts, truncating episodes at `max_steps`."""
    chain = yield from build_chain(solution.model, solution.policy)
    mdp, probabilities, max_steps = chain.mdp, chain.probabilities, solution.world.max_steps
    duration = yield from evaluate_policy(mdp._replace(reward=np.ones_like(mdp.reward)), probabilities, 1.0)
    if max_steps and max_steps < 100 * duration.limit.max():  # otherwise P(truncation) < 1e-15
        return (yield from _measure_truncated(chain, max_steps))
    reward = (yield from evaluate_policy(mdp, probabilities, 1.0)).average_starts(mdp)
    duration = duration.average_starts(mdp)
    if duration.gain.total > 0:  # some episode never terminates, and it alone determines the long-run rate
        return OptimalMetrics(None, None, float(reward.gain.total / duration.gain.total))
    length, total = float(duration.bias.total), float(reward.bias.total)
    if length < MAX_FINITE:
        return OptimalMetrics(length, total, total / length)
    return OptimalMetrics(None, None, total / length)


def _measure_truncated(chain: Chain, max_steps: int) -> Job[OptimalMetrics]:
    mdp, probabilities = chain.mdp, chain.probabilities
    visits, occupancy = np.zeros((2, mdp.terminal))
    occupancy[mdp.starts] = 1 / len(mdp.starts)  # the state distribution at `step`
    for step in range(max_steps):
        if occupancy.sum() * max_steps < 1e-12:
            break
        if step == MAX_SIMULATED_STEPS:
            return OptimalMetrics(None, None, None)
        visits += occupancy
        flow = (probabilities * occupancy).ravel()
        occupancy[:] = np.bincount(mdp.next_state.ravel(), flow, mdp.terminal + 1)[:-1]
        yield
    length, total = float(visits.sum()), float(visits @ (probabilities * mdp.reward).sum(axis=0))
    return OptimalMetrics(length, total, total / length)

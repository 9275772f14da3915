"""The exact solution that a run should converge to, which depends on its algorithm."""

from typing import NamedTuple

import numpy as np

from qcore.env.dynamics import FloatArray, get_reachable_mask
from qcore.env.world import World
from qcore.exact.named_policies import solve_named_policy
from qcore.exact.solution import Solution, solving
from qcore.job import Job


class Target(NamedTuple):
    """The problem to solve. It is hashable, so it can key a cache of solutions."""

    world: World
    gamma: float
    epsilon: float = 0.0  # if above 0, solve for the best ε-soft policy
    policy: str = ""  # if set, evaluate this named policy instead of optimizing

    @property
    def words(self) -> str:
        return "this policy" if self.policy else f"the best {'ε-soft ' if self.epsilon else ''}policy"


def solving_for(target: Target) -> Job[Solution]:
    world, gamma, epsilon, policy = target
    return solve_named_policy(world, policy, gamma) if policy else solving(world, gamma, epsilon)


def get_exact_values(solution: Solution, has_v: bool) -> FloatArray:
    """Return the limit [row, column] of V if `has_v`, or else of max Q. NaN where it is not finite."""
    values = solution.values if has_v else np.fmax.reduce(solution.q, axis=-1)
    if (world := solution.world).pickups:  # no agent can learn the states behind a door that is still locked
        values = np.where(world.state_space.to_grid(get_reachable_mask(world)), values, np.nan)
    return np.where(np.isfinite(values), values, np.nan)

"""Greedy evaluation: one episode for each Q-table, with no exploration or learning."""

from typing import NamedTuple

import numpy as np

from qcore.env.dynamics import BoolArray, Dynamics, FloatArray, IntArray, sample_start, sample_transition
from qcore.env.world import World
from qcore.kernels.jit import Kernel, to_unsigned
from qcore.learning.policy import get_greedy_bits, pick_action
from qcore.run.run import Run


class Rollouts(NamedTuple):
    tables: FloatArray  # [table * states + state, action]
    returns: FloatArray  # [table], as are the rest; they start at zero
    lengths: IntArray
    terminated: BoolArray  # the episode terminated within the horizon


def get_horizon(world: World) -> int:
    """Return the step count at which a greedy episode in `world` is truncated, since it may cycle."""
    default = max(200, 4 * world.state_space.state_count)
    return min(world.max_steps or default, default)


def _run_rollouts(
    dynamics: Dynamics,
    rollouts: Rollouts,
    rng: np.random.Generator,
    horizon: int,
    table: int,
    state: int,
    steps: int,
) -> tuple[int, int, int]:
    """Resume from `table` and `state` for up to `steps` steps. Return (table, state, unused steps)."""
    while steps and table < len(rollouts.returns):
        if not rollouts.lengths[table]:
            state = sample_start(dynamics, rng)
        row = to_unsigned(table * len(dynamics.action_counts) + state)
        action = pick_action(get_greedy_bits(rollouts.tables, row), rng.random())
        _, reward, state, terminated = sample_transition(dynamics, to_unsigned(state), action, rng)
        rollouts.returns[table] += reward
        rollouts.lengths[table] += 1
        rollouts.terminated[table] = terminated
        steps -= 1
        if terminated or rollouts.lengths[table] == horizon:
            table += 1
    return table, state, steps


rollout_kernel = Kernel(_run_rollouts)


def compile_rollouts(run: Run) -> None:
    """Compile `rollout_kernel` for the argument types of `run`."""
    rollouts = Rollouts(np.zeros((1, run.world.moves)), np.zeros(0), np.zeros(0, np.int64), np.zeros(0, bool))
    rollout_kernel.ensure_compiled(run.learner.dynamics, rollouts, run.learner.agent.rng, 0, 0, 0, 0)

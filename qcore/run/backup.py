"""A planner's progress, and the Bellman backup of any state."""

from typing import NamedTuple

import numpy as np

from qcore.algorithms import PolicyKind
from qcore.algorithms.dynamic_programming import (
    IMPROVEMENTS,
    K,
    compute_policy_mean,
    get_near_max_mask,
    has_converged,
)
from qcore.env.dynamics import BoolArray, FloatArray, IntArray
from qcore.env.world import Action, Position
from qcore.learning.policy import normalize_mask
from qcore.run.learner import Learner
from qcore.run.update import can_slip, decode_action


class Planning(NamedTuple):
    k: int  # sweeps since this algorithm started
    improvements: int
    has_settled: bool  # further steps would change nothing
    ks: IntArray  # [point] every k, or evenly spaced ones once there are thousands
    changes: FloatArray  # [point] the largest change of that sweep
    turned_from: BoolArray  # [row, column, action] old actions, where the last improvement changed them

    @property
    def turned(self) -> BoolArray:
        """[row, column] whether the last improvement changed the policy there."""
        return np.asarray(self.turned_from.any(axis=-1))


class Outcome(NamedTuple):
    went: Action  # the direction taken, after any slip
    chance: float
    reward: float  # the mean, if it is drawn at random
    next_state: Position | None  # None if the episode ends
    next_value: float
    next_layer: int = 0


class Choice(NamedTuple):
    action: Action
    weight: float  # in the new value: the policy's probability, or uniform over the maximizing actions
    outcomes: tuple[Outcome, ...]
    value: float  # Σ chance × (reward + γ next_value)


class Backup(NamedTuple):
    """The Bellman backup that the next sweep would apply to one state."""

    state: Position
    gamma: float
    takes_max: bool  # otherwise it is the policy's mean
    choices: tuple[Choice, ...]
    old: float
    new: float
    layer: int = 0


def read_planning(learner: Learner) -> Planning:
    progress, improves = learner.agent.memory, learner.algorithm.policy == PolicyKind.IMPROVED
    has_settled = has_converged(learner.dynamics, learner.agent, improves)
    turned_from = learner.world.state_space.to_grid(progress.old_actions).copy()
    k, improvements = progress.counts[[K, IMPROVEMENTS]].tolist()
    ks, changes = progress.get_curve()
    return Planning(k, improvements, has_settled, ks, changes, turned_from)


def compute_backup(learner: Learner, state: int) -> Backup:
    dynamics, agent, decode_state = learner.dynamics, learner.agent, learner.world.state_space.decode_state
    get_layer = learner.world.state_space.get_layer
    q, takes_max = learner.q[[state]], agent.memory.takes_max
    weights = normalize_mask(get_near_max_mask(q)) if takes_max else agent.policy[[state]]
    new = q.max() if takes_max else compute_policy_mean(weights, q)[0]
    probabilities = dynamics.probability.tolist() if can_slip(learner.world, state) else [1.0]

    def build_outcome(action: int, index: int) -> Outcome:
        key = state, action, index
        direction = decode_action(dynamics, state, dynamics.direction.item(action, index))
        next_state, terminated = dynamics.next_state.item(key), dynamics.terminated[key]
        cell, value = (None, 0.0) if terminated else (decode_state(next_state), agent.v.item(next_state))
        reward = dynamics.reward.item(key)
        return Outcome(direction, probabilities[index], reward, cell, value, get_layer(next_state))

    def build_choice(action: int) -> Choice:
        outcomes = tuple(build_outcome(action, index) for index in np.flatnonzero(probabilities).tolist())
        return Choice(decode_action(dynamics, state, action), weights.item(action), outcomes, q.item(action))

    choices, old = tuple(map(build_choice, range(dynamics.action_counts[state]))), agent.v.item(state)
    gamma = agent.settings.gamma
    return Backup(decode_state(state), gamma, takes_max, choices, old, float(new), get_layer(state))

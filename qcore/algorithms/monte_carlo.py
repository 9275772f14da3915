"""First-visit Monte Carlo control."""

from typing import NamedTuple, Self

import numpy as np

from qcore.algorithms.formula import RETURN_Q
from qcore.algorithms.n_step import make_waiting_terms, update_estimate
from qcore.algorithms.spec import Algorithm
from qcore.env.dynamics import BoolArray, FloatArray, IntArray, UIntArray
from qcore.env.world import World
from qcore.kernels.jit import register_jitable
from qcore.learning.agent import RETURN, Agent, Memory, StateMapping, Step, UpdateTerms
from qcore.learning.policy import compute_expected_q


@register_jitable
def update_monte_carlo(agent: Agent, step: Step) -> UpdateTerms:
    """At the end of an episode, Q ← Q + α [G − Q], where G is the return after the first visit  (§5.4)"""
    episode = agent.memory
    if not episode.visited[step.state, step.action]:
        _append_visit(episode, step.state, step.action)
    _add_reward(episode, step.reward, agent.settings.gamma)
    terms = make_waiting_terms(agent.q[step.state, step.action])
    if step.terminated or step.truncated:
        g = future = 0.0 if step.terminated else compute_expected_q(agent, step.next_state, step.epsilon)
        while episode.size[0]:
            index = episode.size[0] = episode.size[0] - 1
            state, action = episode.states[index], episode.actions[index]
            episode.visited[state, action] = False
            g = episode.rewards[index] + episode.discounts[index] * g
            old, alpha, new = update_estimate(agent, state, action, g, step.alpha)
            if state == step.state and action == step.action:
                terms = UpdateTerms(old, future, g, alpha, new, RETURN)
    return terms


class FirstVisitArrays(NamedTuple):
    size: IntArray  # [1] the number of first visits
    states: UIntArray
    actions: UIntArray
    rewards: FloatArray  # the discounted sum from this first visit until the next
    discounts: FloatArray  # γ to the power of the steps between them
    visited: BoolArray  # [state, action] in this episode
    update_counts: IntArray  # [state, action] over all episodes


class FirstVisitBuffer(FirstVisitArrays, Memory):
    """An episode's first visits in order, so that its size is independent of the episode length."""

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        states, actions = np.zeros((2, agent.q.size), np.uint32)
        rewards, discounts = np.zeros((2, agent.q.size))
        tables = np.zeros(agent.q.shape, bool), np.zeros(agent.q.shape, np.int64)
        return cls(np.zeros(1, np.int64), states, actions, rewards, discounts, *tables)

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        new, used = self.create_initial(agent, mapping.new_world), slice(self.size[0])
        new.update_counts[:] = mapping.remap_table(self.update_counts, new.update_counts, mapping.kept)
        kept = mapping.get_kept_mask(self.states[used], self.actions[used], mapping.kept)
        for index, is_kept in enumerate(kept):
            if is_kept:
                _append_visit(new, mapping.new_state[self.states[index]], self.actions[index])
            if new.size[0]:  # a removed visit's rewards still count toward the earlier returns
                _add_reward(new, self.rewards[index], self.discounts[index])
        return new


@register_jitable
def _append_visit(episode: FirstVisitBuffer, state: int, action: int) -> None:
    index = episode.size[0]
    episode.states[index], episode.actions[index], episode.visited[state, action] = state, action, True
    episode.rewards[index], episode.discounts[index], episode.size[0] = 0.0, 1.0, index + 1


@register_jitable
def _add_reward(episode: FirstVisitBuffer, reward: float, discount: float) -> None:
    last = episode.size[0] - 1
    episode.rewards[last] += episode.discounts[last] * reward
    remaining = episode.discounts[last] * discount
    episode.discounts[last] = remaining if remaining > 1e-150 else 0.0  # avoids slow subnormal arithmetic


SPECS = (
    Algorithm(
        "monte-carlo",
        "Monte Carlo",
        "Waits for the episode to end, then learns from what each move really led to",
        update_monte_carlo,
        RETURN_Q,
        memory=FirstVisitBuffer,
        counts_updates=True,
        on_policy=True,
        bootstraps=False,
    ),
)

"""Control with replacing eligibility traces."""

from typing import NamedTuple, Self

import numpy as np

from qcore.algorithms.formula import MAX_Q, NEXT_Q
from qcore.algorithms.spec import Algorithm
from qcore.env.dynamics import FloatArray, IntArray, UIntArray
from qcore.env.world import World
from qcore.kernels.jit import register_jitable, to_unsigned
from qcore.learning.agent import BOOTSTRAP, Agent, Memory, StateMapping, Step, UpdateTerms
from qcore.learning.policy import get_max_q

MIN_TRACE = 1e-4  # smaller traces are dropped


@register_jitable
def update_sarsa_lambda(agent: Agent, step: Step) -> UpdateTerms:
    """Apply SARSA's TD error to every traced pair  (§12.7)"""
    future = 0.0 if step.terminated else agent.q[step.next_state, step.next_action]
    return _update_traced_pairs(agent, step, future)


@register_jitable
def update_q_lambda(agent: Agent, step: Step) -> UpdateTerms:
    """Watkins's Q(λ): apply Q-learning's TD error back to the latest non-greedy action  (§12.10)"""
    if agent.q[step.state, step.action] < get_max_q(agent.q, step.state):
        agent.memory.size[0] = 0
    future = 0.0 if step.terminated else get_max_q(agent.q, step.next_state)
    return _update_traced_pairs(agent, step, future)


@register_jitable
def _update_traced_pairs(agent: Agent, step: Step, future: float) -> UpdateTerms:
    """Q ← Q + α δ z for each trace z, where δ = r + γ future − Q(s, a)."""
    q, traces, gamma = agent.q, agent.memory, agent.settings.gamma
    old = q[step.state, step.action]
    target = step.reward + gamma * future
    update_traces(traces, gamma * agent.settings.trace_decay, step.state, step.action)
    for index in range(traces.size[0]):
        q[traces.states[index], traces.actions[index]] += step.alpha * (target - old) * traces.values[index]
    if step.terminated or step.truncated:
        traces.size[0] = 0
    return UpdateTerms(old, future, target, step.alpha, q[step.state, step.action], BOOTSTRAP)


@register_jitable
def update_traces(traces: Traces, factor: float, state: int, action: int) -> None:
    """Multiply every trace by `factor`, then set the trace of (`state`, `action`) to 1."""
    size = 0
    for index in range(to_unsigned(traces.size[0])):
        other_state, other_action = traces.states[index], traces.actions[index]
        value = factor * traces.values[index]
        traces.states[size], traces.actions[size], traces.values[size] = other_state, other_action, value
        is_kept = (value >= MIN_TRACE) & ((other_state != state) | (other_action != action))
        size = to_unsigned(size + is_kept)
    traces.states[size], traces.actions[size], traces.values[size] = state, action, 1.0
    traces.size[0] = size + 1


class TraceArrays(NamedTuple):
    size: IntArray  # [1] the number of entries in use, oldest first
    states: UIntArray
    actions: UIntArray
    values: FloatArray


class Traces(TraceArrays, Memory):
    """The non-zero traces as a sparse list, so that a step's cost is independent of the state count."""

    overlay = "traces"

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        states, actions = np.zeros((2, agent.q.size), np.uint32)
        return cls(np.zeros(1, np.int64), states, actions, np.zeros(agent.q.size))

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        active = slice(self.size[0])
        kept = np.flatnonzero(mapping.get_kept_mask(self.states[active], self.actions[active], mapping.kept))
        new, count = self.create_initial(agent, mapping.new_world), len(kept)
        new.size[0], new.states[:count] = count, mapping.new_state[self.states[kept]]
        new.actions[:count], new.values[:count] = self.actions[kept], self.values[kept]
        return new

    def cut_trajectory(self) -> None:
        self.size[0] = 0

    def get_tables(self, agent: Agent) -> dict[str, FloatArray]:
        table, active = np.zeros(agent.q.shape), slice(self.size[0])
        table[self.states[active], self.actions[active]] = self.values[active]
        return {"traces": table}


SPECS = (
    Algorithm(
        "sarsa-lambda",
        "SARSA(λ)",
        "SARSA that shares each surprise among all its recent moves",
        update_sarsa_lambda,
        NEXT_Q,
        settings=("trace_decay",),
        memory=Traces,
        preselects_action=True,
        on_policy=True,
        estimate_cost=lambda _: 10,
    ),
    Algorithm(
        "q-lambda",
        "Q(λ)",
        "Shares each surprise among the moves that led up to it",
        update_q_lambda,
        MAX_Q,
        settings=("trace_decay",),
        memory=Traces,
        estimate_cost=lambda _: 10,
    ),
)

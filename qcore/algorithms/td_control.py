"""One-step temporal-difference control. Section numbers refer to Sutton & Barto (2018)."""

from typing import NamedTuple, Self

import numpy as np

from qcore.algorithms.formula import MAX_Q, NEXT_Q, Formula
from qcore.algorithms.spec import Algorithm
from qcore.env.dynamics import FloatArray, IntArray
from qcore.env.world import World
from qcore.kernels.jit import register_jitable, to_unsigned
from qcore.learning.agent import (
    BOOTSTRAP,
    TABLE_A,
    Agent,
    Memory,
    StateMapping,
    Step,
    UpdateKind,
    UpdateTerms,
)
from qcore.learning.policy import compute_alpha, compute_expected_q, get_greedy_bits, get_max_q, pick_action


@register_jitable
def update_q_learning(agent: Agent, step: Step) -> UpdateTerms:
    """Q ← Q + α [r + γ max Q′ − Q]  (§6.5)"""
    q, gamma = agent.q, agent.settings.gamma
    old = q[step.state, step.action]
    future = 0.0 if step.terminated else get_max_q(q, step.next_state)
    target = step.reward + gamma * future
    new = q[step.state, step.action] = old + step.alpha * (target - old)
    return UpdateTerms(old, future, target, step.alpha, new, BOOTSTRAP)


@register_jitable
def update_sarsa(agent: Agent, step: Step) -> UpdateTerms:
    """Q ← Q + α [r + γ Q(s′, a′) − Q]  (§6.4)"""
    future = 0.0 if step.terminated else agent.q[step.next_state, step.next_action]
    return update_q(agent, step, future)


@register_jitable
def update_expected_sarsa(agent: Agent, step: Step) -> UpdateTerms:
    """Q ← Q + α [r + γ Σ π(a′|s′) Q(s′, a′) − Q]  (§6.6)"""
    future = 0.0 if step.terminated else compute_expected_q(agent, step.next_state, step.epsilon)
    return update_q(agent, step, future)


@register_jitable
def update_q(agent: Agent, step: Step, future: float) -> UpdateTerms:
    """Q ← Q + α [r + γ future − Q]"""
    old = agent.q[step.state, step.action]
    target = step.reward + agent.settings.gamma * future
    new = agent.q[step.state, step.action] = old + step.alpha * (target - old)
    return UpdateTerms(old, future, target, step.alpha, new, BOOTSTRAP)


@register_jitable
def update_double_q(agent: Agent, step: Step) -> UpdateTerms:
    """Update a random one of two tables. It selects the next action, and the other evaluates it  (§6.7)"""
    q, update_counts = agent.memory
    uniform = 2.0 * agent.rng.random()
    table = int(uniform)
    other = 1 - table
    best = pick_action(get_greedy_bits(q, _get_row(table, step.next_state)), uniform - table)
    future = 0.0 if step.terminated else q[_get_row(other, step.next_state), best]
    target = step.reward + agent.settings.gamma * future

    pair = _get_row(table, step.state), step.action
    update_counts[pair] += 1
    old, alpha = q[pair], compute_alpha(agent, update_counts[pair], step.alpha)
    new = q[pair] = old + alpha * (target - old)
    agent.q[step.state, step.action] = (new + q[_get_row(other, step.state), step.action]) / 2.0
    return UpdateTerms(old, future, target, alpha, new, TABLE_A + table)


@register_jitable
def _get_row(table: int, state: int) -> int:
    return to_unsigned(2 * state + table)


class DoubleQArrays(NamedTuple):
    q: FloatArray  # [2 × state + table, action]; interleaved, so that selecting a table needs no branch
    update_counts: IntArray  # the same shape


class DoubleQTables(DoubleQArrays, Memory):
    """Tables A and B. `agent.q` holds their mean."""

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        q = agent.q.repeat(2, axis=0)
        return cls(q, np.zeros(q.shape, np.int64))

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        new = self.create_initial(agent, mapping.new_world)
        for old_rows, new_rows in zip(self, new, strict=True):
            for table in range(2):
                new_rows[table::2] = mapping.remap_table(old_rows[table::2], new_rows[table::2], mapping.kept)
        return new

    def get_tables(self, agent: Agent) -> dict[str, FloatArray]:
        return {"A": self.q[0::2], "B": self.q[1::2]}


def _make_double_q_formula(table: str, other: str) -> Formula:
    return Formula(
        f"{other}(s′, best in {table})",
        table,
        next_words=f"{other}'s value for {table}'s best move",
        q_words=f"table {table}'s value",
        effect="The cell shows the mean of tables A and B: {table_value}.",
    )


SPECS = (
    Algorithm(
        "q-learning",
        "Q-learning",
        "Learns from the best next move, whether or not it takes it",
        update_q_learning,
        MAX_Q,
        custom_rule_args=(),
    ),
    Algorithm(
        "sarsa",
        "SARSA",
        "Learns from the move that it really takes next, so it allows for its own exploring",
        update_sarsa,
        NEXT_Q,
        custom_rule_args=("next_action",),
        preselects_action=True,
        on_policy=True,
    ),
    Algorithm(
        "expected-sarsa",
        "Expected SARSA",
        "Learns from all the next moves, each weighted by its chance of being taken",
        update_expected_sarsa,
        Formula("mean Q′", next_words="the next cell's values, each weighted by its chance of being taken"),
        custom_rule_args=("epsilon",),
        on_policy=True,
    ),
    Algorithm(
        "double-q",
        "Double Q",
        "One table picks the best next move and another values it, so luck is not taken for merit",
        update_double_q,
        _make_double_q_formula("A", "B"),
        {UpdateKind.TABLE_B: _make_double_q_formula("B", "A")},
        memory=DoubleQTables,
        counts_updates=True,
    ),
)

"""The n-step rule for Q and V, and the buffer of transitions that await their update."""

from typing import NamedTuple, Self

import numpy as np

from qcore.algorithms.formula import NEXT_Q
from qcore.algorithms.spec import Algorithm
from qcore.env.dynamics import BoolArray, FloatArray, IntArray, UIntArray
from qcore.env.world import World
from qcore.kernels.jit import register_jitable, to_unsigned
from qcore.learning.agent import (
    BOOTSTRAP,
    N_STEP,
    NO_ACTION,
    WAITING,
    Agent,
    Memory,
    StateMapping,
    Step,
    UpdateDetails,
    UpdateKind,
    UpdateTerms,
)
from qcore.learning.policy import compute_alpha

START, END, UPDATE_COUNT = range(3)  # indices into `counters`


@register_jitable
def update_n_step_sarsa(agent: Agent, step: Step) -> UpdateTerms:
    """Q ← Q + α [r₁ + γ r₂ + … + γⁿ Q(s′, a′) − Q], for the action taken n steps ago  (§7.2)"""
    return update_n_step(agent, step, True)


@register_jitable
def update_n_step(agent: Agent, step: Step, has_q: bool) -> UpdateTerms:
    """Update Q if `has_q`, else V, for each transition that has `n_steps` rewards or whose episode ended."""
    buffer, n = agent.memory, agent.settings.n_steps
    pending_count = append_step(buffer, step)
    due_count = pending_count if step.terminated or step.truncated else max(0, pending_count - n + 1)
    buffer.counters[UPDATE_COUNT] = due_count
    kind = BOOTSTRAP if n == 1 and due_count == 1 else N_STEP
    terms = make_waiting_terms(get_estimate(agent, step.state, step.action if has_q else NO_ACTION))
    for update_index in range(due_count):
        g = future = 0.0 if step.terminated else get_estimate(agent, step.next_state, step.next_action)
        for index in range(buffer.counters[END] - 1, buffer.counters[START] - 1, -1):
            g = buffer.rewards[get_slot(buffer, index)] + agent.settings.gamma * g
        state, action, _ = pop_oldest(buffer)
        old, alpha, new = update_estimate(agent, state, action if has_q else NO_ACTION, g, step.alpha)
        if update_index == 0:
            terms = UpdateTerms(old, future, g, alpha, new, kind)
    return terms


@register_jitable
def get_estimate(agent: Agent, state: int, action: int) -> float:
    """Return Q(state, action), or V(state) for `NO_ACTION`."""
    return float(agent.v[state] if action == NO_ACTION else agent.q[state, to_unsigned(action)])


@register_jitable
def update_estimate(
    agent: Agent, state: int, action: int, g: float, alpha: float
) -> tuple[float, float, float]:
    """Move the estimate toward the return `g` at rate α/nʷ, and return (old, rate, new)."""
    pair = state, to_unsigned(max(action, 0))
    agent.memory.update_counts[pair] += 1
    old = get_estimate(agent, state, action)
    alpha = compute_alpha(agent, agent.memory.update_counts[pair], alpha)
    new = old + alpha * (g - old)
    if action == NO_ACTION:
        agent.v[state] = new
    else:
        agent.q[pair] = new
    return old, alpha, new


@register_jitable
def make_waiting_terms(value: float) -> UpdateTerms:
    return UpdateTerms(value, 0.0, value, 0.0, value, WAITING)


class BufferArrays(NamedTuple):
    counters: IntArray  # the pending transitions are START..END; the latest step made UPDATE_COUNT updates
    states: UIntArray  # a ring buffer, like `actions` and `rewards`
    actions: UIntArray
    rewards: FloatArray
    update_counts: IntArray  # [state, action] over all episodes; V uses action 0
    visited: BoolArray  # [state] scratch space for first-visit updates
    details: FloatArray  # [4] values that a rule saves for a subclass's `read_details`


class TransitionBuffer(BufferArrays, Memory):
    """The transitions that await their update."""

    capacity = 1024  # above the largest `n_steps`; a power of two, for `get_slot`

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        states, actions = np.zeros((2, cls.capacity), np.uint32)
        tables = np.zeros(agent.q.shape, np.int64), np.zeros(len(agent.q), bool)
        return cls(np.zeros(3, np.int64), states, actions, np.zeros(cls.capacity), *tables, np.zeros(4))

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        """Drop each removed transition and all earlier ones, whose returns include its reward."""
        new, slots = self.create_initial(agent, mapping.new_world), self._get_slots(self.counters[START])
        is_kept = mapping.get_kept_mask(self.states[slots], self.actions[slots], mapping.kept)
        slots = slots[np.flatnonzero(~is_kept).max(initial=-1) + 1 :]
        count = new.counters[END] = len(slots)
        new.states[:count], new.actions[:count] = mapping.new_state[self.states[slots]], self.actions[slots]
        new.rewards[:count] = self.rewards[slots]
        new.update_counts[:] = mapping.remap_table(self.update_counts, new.update_counts, mapping.kept)
        return new

    def read_details(self, step: Step, terms: UpdateTerms) -> UpdateDetails:
        """Describe the step's first update, whose transition is popped but not yet overwritten."""
        if not (count := self.counters.item(UPDATE_COUNT)):
            return UpdateDetails()
        slots = self._get_slots(self.counters[START] - count)
        updated = self.states.item(slots[0]), self.actions.item(slots[0])
        return UpdateDetails(updated, tuple(self.rewards[slots].tolist()), count)

    def _get_slots(self, first: int) -> IntArray:
        return np.arange(first, self.counters[END]) % self.capacity


@register_jitable
def get_slot(buffer: BufferArrays, index: int) -> int:
    return to_unsigned(index & (len(buffer.states) - 1))


@register_jitable
def append_step(buffer: BufferArrays, step: Step) -> int:
    """Store `step`, and return the number of pending transitions."""
    slot = get_slot(buffer, buffer.counters[END])
    buffer.states[slot], buffer.actions[slot], buffer.rewards[slot] = step.state, step.action, step.reward
    buffer.counters[END] += 1
    return int(buffer.counters[END] - buffer.counters[START])


@register_jitable
def pop_oldest(buffer: BufferArrays) -> tuple[int, int, float]:
    """Remove the oldest transition, and return its (state, action, reward)."""
    slot = get_slot(buffer, buffer.counters[START])
    buffer.counters[START] += 1
    return buffer.states[slot], buffer.actions[slot], buffer.rewards[slot]


N_STEP_Q = NEXT_Q._replace(
    template="{q} ← {q} + α [{r} + γⁿ {next} − {q}]",
    q_words="the value of the move made n steps ago",
    r="r₁ + γ r₂ + …",
    r_words="the n rewards since then",
    detail="The update is for {updated}, {reward_count} rewards ago.",
    waiting_note="Nothing changes until it has enough rewards.",
)
SPECS = (
    Algorithm(
        "n-step-sarsa",
        "n-step SARSA",
        "Waits for n rewards before it updates a move, so news travels n cells at once",
        update_n_step_sarsa,
        N_STEP_Q,
        {UpdateKind.BOOTSTRAP: NEXT_Q},
        settings=("n_steps",),
        memory=TransitionBuffer,
        preselects_action=True,
        counts_updates=True,
        on_policy=True,
        estimate_cost=lambda settings: 2 + settings.n_steps // 4,
    ),
)

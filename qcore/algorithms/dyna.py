"""Planning with a learned model: Dyna-Q, Dyna-Q+ and prioritized sweeping.

A key is a state–action pair packed as 8 × state + action.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from qcore.algorithms.formula import MAX_Q
from qcore.algorithms.spec import Algorithm
from qcore.algorithms.td_control import update_q_learning
from qcore.env.dynamics import BoolArray, FloatArray, IntArray, UIntArray
from qcore.env.world import World
from qcore.kernels.jit import register_jitable, to_unsigned
from qcore.learning.agent import QUEUED, Agent, Memory, StateMapping, Step, UpdateDetails, UpdateTerms
from qcore.learning.policy import get_max_q, pick_action
from qcore.settings import ABOUT

NONE = 2**31 - 1  # no key, or no heap index
VISITED, PLANNED, QUEUE = range(3)  # indices into `sizes`


@register_jitable
def update_dyna_q(agent: Agent, step: Step) -> UpdateTerms:
    """Apply Q-learning to the real transition, then to `planning_steps` sampled ones  (§8.2)"""
    terms = update_q_learning(agent, step)
    _update_model(agent.memory, step)
    _run_planning(agent, step, 0.0)
    return terms


@register_jitable
def update_dyna_q_plus(agent: Agent, step: Step) -> UpdateTerms:
    """Dyna-Q with a planning bonus of κ√τ for an action last tried τ steps ago  (§8.3)"""
    model, terms = agent.memory, update_q_learning(agent, step)
    _update_model(model, step)
    for action in range(agent.action_counts[step.state]):
        if not model.known[step.state] >> action & 1:  # model an untried action as a self-loop with reward 0
            model.known[step.state] |= 1 << action
            model.next_state[step.state, action] = step.state
    _run_planning(agent, step, agent.settings.bonus)
    return terms


@register_jitable
def update_prioritized_sweeping(agent: Agent, step: Step) -> UpdateTerms:
    """Update the pairs with the largest TD errors first, and enqueue their predecessors  (§8.4)"""
    q, model, gamma, threshold = agent.q, agent.memory, agent.settings.gamma, agent.settings.threshold
    old = q[step.state, step.action]
    future = 0.0 if step.terminated else get_max_q(q, step.next_state)
    target = step.reward + gamma * future
    _update_predecessors(model, step)
    _update_model(model, step)
    _push_queue(model, 8 * step.state + step.action, abs(target - old), threshold)

    planned_count = 0
    while planned_count < agent.settings.planning_steps and model.sizes[QUEUE]:
        key = model.planned[planned_count] = _pop_queue(model)
        pair, planned_count = _decode_key(key), planned_count + 1
        _replay_pair(agent, pair, model.reward[pair], step.alpha)
        value, predecessor = get_max_q(q, pair[0]), model.first_predecessor[pair[0]]
        while predecessor != NONE:
            pair = _decode_key(predecessor)
            _push_queue(model, predecessor, abs(model.reward[pair] + gamma * value - q[pair]), threshold)
            predecessor = model.next_predecessor[predecessor]
    model.sizes[PLANNED] = planned_count
    return UpdateTerms(old, future, target, step.alpha, q[step.state, step.action], QUEUED)


@register_jitable
def _run_planning(agent: Agent, step: Step, bonus: float) -> None:
    model = agent.memory
    model.sizes[PLANNED] = agent.settings.planning_steps
    for planned_index in range(agent.settings.planning_steps):
        uniform = agent.rng.random() * model.sizes[VISITED]  # one draw selects both the state and the action
        index = to_unsigned(int(uniform))
        state = model.visited[index]
        pair = state, pick_action(model.known[state], uniform - index)
        model.planned[planned_index], reward = 8 * state + pair[1], model.reward[pair]
        if bonus:
            reward += bonus * math.sqrt(step.step_index - model.last_tried[pair])
        _replay_pair(agent, pair, reward, step.alpha)


@register_jitable
def _replay_pair(agent: Agent, pair: tuple[int, int], reward: float, alpha: float) -> None:
    """Apply Q-learning to the modelled transition of `pair`."""
    future = 0.0 if agent.memory.terminated[pair] else get_max_q(agent.q, agent.memory.next_state[pair])
    agent.q[pair] += alpha * (reward + agent.settings.gamma * future - agent.q[pair])


class ModelArrays(NamedTuple):
    sizes: IntArray  # the used lengths of `visited`, `planned` and `queue`
    visited: UIntArray  # the states that have a modelled action
    planned: UIntArray  # the keys replayed in the latest step
    known: UIntArray  # [state] a bit set of the modelled actions
    reward: FloatArray  # [state, action], like the next three
    next_state: UIntArray
    terminated: BoolArray
    last_tried: IntArray  # a step index
    # The rest is empty except in `PrioritizedModel`.
    queue: UIntArray  # a binary max-heap of keys
    priority: FloatArray  # [heap index]
    heap_index: UIntArray  # [key]
    first_predecessor: UIntArray  # [state] the head of a linked list of the keys that lead to the state
    next_predecessor: UIntArray  # [key] the next key in that list


class Model(ModelArrays, Memory):
    """The latest observed transition of each state–action pair."""

    overlay = "planned"

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        visited, known = np.zeros((2, len(agent.q)), np.uint32)
        planned, empty = np.zeros(int(ABOUT["planning_steps"].high), np.uint32), np.zeros(0, np.uint32)
        tables = (np.zeros(agent.q.shape, dtype) for dtype in (float, np.uint32, bool, np.int64))
        queue = empty, np.zeros(0), empty, empty, empty
        return cls._make((np.zeros(3, np.int64), visited, planned, known, *tables, *queue))

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        """Keep stale transitions, unless they leave the new grid or their state gains or loses `exit`."""
        new, successors = self.create_initial(agent, mapping.new_world), mapping.new_state[self.next_state]
        is_valid = self.get_known_mask() & ((successors >= 0) | self.terminated)
        known = mapping.remap_table(is_valid, new.terminated, mapping.compatible)
        new.known[:] = known @ (1 << np.arange(mapping.new_world.moves))
        visited = mapping.new_state[self.visited[: self.sizes[VISITED]]]
        visited = visited[(visited >= 0) & (new.known[visited] > 0)]
        new.sizes[VISITED], new.visited[: len(visited)] = len(visited), visited
        new.reward[:] = mapping.remap_table(self.reward, new.reward, known)
        new.next_state[:] = mapping.remap_table(successors.clip(0), new.next_state, known)
        new.terminated[:] = mapping.remap_table(self.terminated, new.terminated, known)
        new.last_tried[:] = mapping.remap_table(self.last_tried, new.last_tried, known)
        return new

    def get_known_mask(self) -> BoolArray:
        """Return `known` as [state, action]."""
        return (self.known[:, None] >> np.arange(self.reward.shape[1]) & 1).astype(bool)

    def get_planned(self) -> list[tuple[int, int]]:
        return [_decode_key(key) for key in self.planned[: self.sizes[PLANNED]].tolist()]


class PrioritizedModel(Model):
    """A `Model` with predecessor lists and a priority queue."""

    overlay = "queue"

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        model, size = super().create_initial(agent, world), agent.q.size
        heap_index, next_predecessor = np.full((2, 8 * len(agent.q)), NONE, np.uint32)
        return model._replace(
            queue=np.zeros(size, np.uint32),
            priority=np.zeros(size),
            heap_index=heap_index,
            first_predecessor=np.full(len(agent.q), NONE, np.uint32),
            next_predecessor=next_predecessor,
        )

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        new = super().remap_states(agent, mapping)
        known = new.get_known_mask()
        states, actions = np.nonzero(known & ~new.terminated)
        order = np.argsort(new.next_state[states, actions], kind="stable")
        keys, targets = (8 * states + actions)[order], new.next_state[states, actions][order]
        is_first = np.diff(targets.astype(int), prepend=-1) > 0
        new.first_predecessor[targets[is_first]] = keys[is_first]
        new.next_predecessor[keys[:-1]] = np.where(is_first[1:], NONE, keys[1:])

        old_states, old_actions, priorities = self._sort_queue()  # a sorted array is a valid heap
        kept = mapping.get_kept_mask(old_states, old_actions, known)
        count = new.sizes[QUEUE] = kept.sum()
        new.queue[:count] = (8 * mapping.new_state[old_states] + old_actions)[kept]
        new.priority[:count], new.heap_index[new.queue[:count]] = priorities[kept], np.arange(count)
        return new

    def read_details(self, step: Step, terms: UpdateTerms) -> UpdateDetails:
        return UpdateDetails(update_count=self.sizes.item(PLANNED))

    def get_queue(self) -> list[tuple[int, int, float]]:
        return list(zip(*(column.tolist() for column in self._sort_queue()), strict=True))

    def get_tables(self, agent: Agent) -> dict[str, FloatArray]:
        table, keys = np.zeros(agent.q.shape), self.queue[: self.sizes[QUEUE]]
        table[np.divmod(keys, 8)] = self.priority[: len(keys)]
        return {"priorities": table}

    def _sort_queue(self) -> tuple[UIntArray, UIntArray, FloatArray]:
        order = np.argsort(-self.priority[: self.sizes[QUEUE]], kind="stable")
        return *np.divmod(self.queue[order], 8), self.priority[order]


@register_jitable
def _decode_key(key: int) -> tuple[int, int]:
    return to_unsigned(key) >> 3, key & 7


@register_jitable
def _update_model(model: Model, step: Step) -> None:
    if not model.known[step.state]:
        model.visited[model.sizes[VISITED]] = step.state
        model.sizes[VISITED] += 1
    model.known[step.state] |= 1 << step.action
    pair = step.state, step.action
    model.reward[pair], model.next_state[pair] = step.reward, step.next_state
    model.terminated[pair], model.last_tried[pair] = step.terminated, step.step_index


@register_jitable
def _update_predecessors(model: Model, step: Step) -> None:
    """Move the key of `step` to the list of its new successor. Call it before `_update_model`."""
    pair, key = (step.state, step.action), 8 * step.state + step.action
    if model.known[step.state] >> step.action & 1 and not model.terminated[pair]:
        successor = model.next_state[pair]
        if successor == step.next_state and not step.terminated:
            return
        previous = model.first_predecessor[successor]
        if previous == key:
            model.first_predecessor[successor] = model.next_predecessor[key]
        else:
            while model.next_predecessor[previous] != key:
                previous = model.next_predecessor[previous]
            model.next_predecessor[previous] = model.next_predecessor[key]
    if not step.terminated:
        model.next_predecessor[key] = model.first_predecessor[step.next_state]
        model.first_predecessor[step.next_state] = key


@register_jitable
def _push_queue(model: Model, key: int, priority: float, threshold: float) -> None:
    """Enqueue `key` if `priority` exceeds `threshold`. A queued key keeps the higher of its priorities."""
    if priority > threshold:
        index = to_unsigned(model.heap_index[key])
        if index == NONE:
            index = to_unsigned(model.sizes[QUEUE])
            model.sizes[QUEUE], model.priority[index] = index + 1, 0.0
        if priority > model.priority[index]:
            while index:  # sift up
                parent = to_unsigned((index - 1) >> 1)
                if model.priority[parent] >= priority:
                    break
                _set_entry(model, index, model.queue[parent], model.priority[parent])
                index = parent
            _set_entry(model, index, key, priority)


@register_jitable
def _pop_queue(model: Model) -> int:
    """Remove and return the key with the highest priority."""
    first: int = model.queue[0]
    size = model.sizes[QUEUE] = to_unsigned(model.sizes[QUEUE] - 1)
    key, priority, index, child = model.queue[size], model.priority[size], 0, 1
    while child < size:  # sift the last key down from the root
        child = to_unsigned(child + (model.priority[child + 1] > model.priority[child]))
        if model.priority[child] <= priority:
            break
        _set_entry(model, index, model.queue[child], model.priority[child])
        index, child = child, to_unsigned(2 * child + 1)
    _set_entry(model, index, key, priority)
    model.heap_index[first] = NONE
    return first


@register_jitable
def _set_entry(model: Model, index: int, key: int, priority: float) -> None:
    model.queue[index], model.priority[index], model.heap_index[key] = key, priority, index


_DYNA_Q = Algorithm(
    "dyna-q",
    "Dyna-Q",
    "After each real move, learns again from some remembered ones",
    update_dyna_q,
    MAX_Q._replace(effect="Replaying remembered moves then took it to {table_value}."),
    settings=("planning_steps",),
    memory=Model,
    estimate_cost=lambda settings: 1 + settings.planning_steps,
)
SPECS = (
    _DYNA_Q,
    _DYNA_Q._replace(
        name="dyna-q-plus",
        label="Dyna-Q+",
        hint="Dyna-Q that grows curious about moves not tried for a long time",
        rule=update_dyna_q_plus,
        settings=("planning_steps", "bonus"),
    ),
    Algorithm(
        "prioritized-sweeping",
        "Prioritized sweeping",
        "Replays first the remembered moves whose values would change most",
        update_prioritized_sweeping,
        MAX_Q._replace(
            template="P ← |{r} + γ {next} − {q}|",
            second_line=f"Then, for the moves of highest P: {MAX_Q}",
            extra_words=(("P", "the move's priority in the queue"),),
            effect="It then replayed {update_count} from its queue.",
        ),
        settings=("planning_steps", "threshold"),
        memory=PrioritizedModel,
        estimate_cost=lambda settings: 2 + 5 * settings.planning_steps,
    ),
)

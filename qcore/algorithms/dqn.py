"""DQN: a network with one hidden layer, trained by Adam on replayed transitions.

The input is a one-hot row and a one-hot column, so an update generalizes to unvisited states.
The layers of a world with pick-ups are stacked, so each has rows of its own.
`agent.q` is scratch space for the predictions.

A run is identical on every machine: sums have a fixed order, and +, −, ×, ÷ and √ are correctly rounded.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from qcore.algorithms.formula import MAX_Q
from qcore.algorithms.spec import ALPHA_SETTINGS, Algorithm
from qcore.env.dynamics import BoolArray, Dynamics, FloatArray, IntArray, UIntArray
from qcore.env.world import World
from qcore.kernels.hints import sum_products, vector_range
from qcore.kernels.jit import Kernel, register_jitable
from qcore.learning.agent import GRADIENT, Agent, Memory, StateMapping, Step, UpdateTerms
from qcore.learning.policy import Behavior, get_max_q, select_action

HIDDEN_SIZE = 64  # ReLU units
BATCH_SIZE = 32
CAPACITY = 10_000  # of the replay buffer
SYNC_INTERVAL = 200  # steps between copies to the target network
LEARNING_RATE, BETA_1, BETA_2, ADAM_EPSILON = 1e-3, 0.9, 0.999, 1e-8  # Adam's
MIN_MOMENT = 1e-100  # smaller moments are set to zero, since subnormal arithmetic is slow

# The weights are one [row, unit] matrix. A row for each action starts at `OUTPUTS`, and a row for each input
# follows. Row `OUTPUT_BIAS` is indexed by action.
HIDDEN_BIAS, OUTPUT_BIAS, OUTPUTS = range(3)
TRAINED, STORED = range(2)  # indices into `counters`


@register_jitable
def update_dqn(agent: Agent, step: Step) -> UpdateTerms:
    """Train Q toward r + γ max Q′ on `step` and a replayed batch."""
    net, settings = agent.memory, agent.settings
    old, size = _predict_pair(net, step.state, step.action), BATCH_SIZE if settings.replay else 1
    net.batch_slots[0], stored_count = _store_step(net, step), min(int(net.counters[STORED]), CAPACITY)
    for item in range(1, size):
        net.batch_slots[item] = int(agent.rng.random() * stored_count)

    for item in vector_range(size):
        net.batch_states[item] = net.next_states[net.batch_slots[item]]
    predict_batch(net, net.target if settings.target_network else net.weights, size)
    for item in range(size):
        net.batch_targets[item] = net.rewards[net.batch_slots[item]] + settings.gamma * _get_future(
            agent, item
        )
    future = _get_future(agent, 0)

    accumulate_gradient(net, size)
    _apply_gradient(net)
    new = _predict_pair(net, step.state, step.action)
    return UpdateTerms(old, future, float(net.batch_targets[0]), LEARNING_RATE, new, GRADIENT)


@register_jitable
def predict_batch(net: Network, weights: FloatArray, size: int) -> None:
    """Write `batch_q` for the first `size` of `batch_states`."""
    _compute_hidden(net, weights, size)
    for item in vector_range(size):
        for action in range(net.batch_q.shape[1]):
            net.batch_q[item, action] = _compute_output(net, weights, item, action)


@register_jitable
def accumulate_gradient(net: Network, size: int) -> None:
    """Add to `net.gradient` that of the mean of ½ (Q − target)² over the first `size` of `batch_slots`."""
    weights, gradient = net.weights, net.gradient
    for item in vector_range(size):
        net.batch_states[item] = net.states[net.batch_slots[item]]
    _compute_hidden(net, weights, size)
    for item in range(size):
        action, state = net.actions[net.batch_slots[item]], net.batch_states[item]
        output, row, column = OUTPUTS + action, net.row_inputs[state], net.column_inputs[state]
        output_slope = (_compute_output(net, weights, item, action) - net.batch_targets[item]) / size
        gradient[OUTPUT_BIAS, action] += output_slope
        for unit in vector_range(HIDDEN_SIZE):
            activation = net.batch_hidden[item, unit]
            hidden_slope = output_slope * weights[output, unit] * (activation > 0.0)
            gradient[output, unit] += output_slope * activation
            gradient[HIDDEN_BIAS, unit] += hidden_slope
            gradient[row, unit] += hidden_slope
            gradient[column, unit] += hidden_slope


@register_jitable
def _apply_gradient(net: Network) -> None:
    """Take one Adam step, clear the gradient, and update the target network when it is due."""
    net.corrections[0] += (1.0 - BETA_1) * (1.0 - net.corrections[0])
    net.corrections[1] += (1.0 - BETA_2) * (1.0 - net.corrections[1])
    rate, v_scale = LEARNING_RATE / net.corrections[0], 1.0 / net.corrections[1]
    net.counters[TRAINED] += 1
    for row in vector_range(len(net.weights)):
        for unit in vector_range(HIDDEN_SIZE):
            slope, m, v = net.gradient[row, unit], net.adam_m[row, unit], net.adam_v[row, unit]
            m, v = m + (1.0 - BETA_1) * (slope - m), v + (1.0 - BETA_2) * (slope * slope - v)
            net.weights[row, unit] -= rate * m / (np.sqrt(v * v_scale) + ADAM_EPSILON)
            net.gradient[row, unit], net.adam_m[row, unit], net.adam_v[row, unit] = 0.0, m, v
        if net.counters[TRAINED] % SYNC_INTERVAL == 0:
            for unit in vector_range(HIDDEN_SIZE):
                net.target[row, unit] = net.weights[row, unit]
                net.adam_m[row, unit] *= abs(net.adam_m[row, unit]) > MIN_MOMENT
                net.adam_v[row, unit] *= net.adam_v[row, unit] > MIN_MOMENT


@register_jitable
def _compute_hidden(net: Network, weights: FloatArray, size: int) -> None:
    for item in vector_range(size):
        row, column = net.row_inputs[net.batch_states[item]], net.column_inputs[net.batch_states[item]]
        for unit in vector_range(HIDDEN_SIZE):
            total = weights[row, unit] + weights[column, unit] + weights[HIDDEN_BIAS, unit]
            net.batch_hidden[item, unit] = np.maximum(total, 0.0)


@register_jitable
def _compute_output(net: Network, weights: FloatArray, item: int, action: int) -> float:
    q: float = sum_products(net.batch_hidden[item], weights[OUTPUTS + action]) + weights[OUTPUT_BIAS, action]
    return q


@register_jitable
def _predict_pair(net: Network, state: int, action: int) -> float:
    net.batch_states[0] = state
    _compute_hidden(net, net.weights, 1)
    return float(_compute_output(net, net.weights, 0, action))


@register_jitable
def _get_future(agent: Agent, item: int) -> float:
    """Return max Q′ of a replayed transition, once `batch_q` holds the predictions for its next state."""
    net = agent.memory
    if net.terminated[net.batch_slots[item]]:
        return 0.0
    has_only_exit = agent.action_counts[net.batch_states[item]] == 1
    return float(net.batch_q[item, 0] if has_only_exit else get_max_q(net.batch_q, item))


@register_jitable
def _store_step(net: Network, step: Step) -> int:
    slot: int = net.counters[STORED] % CAPACITY
    net.states[slot], net.actions[slot], net.rewards[slot] = step.state, step.action, step.reward
    net.next_states[slot], net.terminated[slot] = step.next_state, step.terminated
    net.counters[STORED] += 1
    return slot


@register_jitable
def _write_q_rows(net: Network, q: FloatArray, start: int, stop: int) -> int:
    """Write the predictions for states `start` to `stop` into `q`, except its −∞ entries."""
    for first in range(start, stop, BATCH_SIZE):
        size = min(BATCH_SIZE, stop - first)
        for item in range(size):
            net.batch_states[item] = first + item
        predict_batch(net, net.weights, size)
        for item in range(size):
            for action in range(q.shape[1]):
                if q[first + item, action] > -math.inf:
                    q[first + item, action] = net.batch_q[item, action]
    return stop


@register_jitable
def _select_action(agent: Agent, state: int, epsilon: float) -> tuple[int, int]:
    _write_q_rows(agent.memory, agent.q, state, state + 1)
    return select_action(agent, state, epsilon)


@register_jitable
def _refresh_q(agent: Agent) -> None:
    _write_q_rows(agent.memory, agent.q, 0, len(agent.q))


prediction_kernel = Kernel(_write_q_rows)


class NetworkArrays(NamedTuple):
    row_inputs: UIntArray  # [state] the row of `weights` that its grid row selects
    column_inputs: UIntArray
    counters: IntArray  # (training steps, transitions stored)
    corrections: FloatArray  # Adam's 1 − β₁ᵗ and 1 − β₂ᵗ, kept as running means to avoid `pow`
    weights: FloatArray
    target: FloatArray  # the target network's
    gradient: FloatArray  # zero between steps
    adam_m: FloatArray  # Adam's running mean of the gradient
    adam_v: FloatArray  # and of its square
    states: UIntArray  # the replay buffer, a ring
    actions: UIntArray
    rewards: FloatArray
    next_states: UIntArray
    terminated: BoolArray
    batch_slots: UIntArray  # [item] an index into the replay buffer. The batch arrays are scratch space
    batch_states: UIntArray
    batch_targets: FloatArray
    batch_hidden: FloatArray  # [item, unit]
    batch_q: FloatArray  # [item, action]


class Network(NetworkArrays, Memory):
    """The online and target networks, the optimizer state and the replay buffer."""

    is_vectorized = True  # so the interpreter gets its arrays, and not memoryviews

    @classmethod
    def create_zeros(cls, world: World) -> Self:
        space = world.state_space
        rows, columns = np.divmod(np.arange(space.state_count, dtype=np.uint32), space.columns)
        inputs = rows + OUTPUTS + world.moves, columns + rows[-1] + 1 + OUTPUTS + world.moves
        matrices = np.zeros((5, inputs[1][-1] + 1, HIDDEN_SIZE))
        buffer = (np.zeros(CAPACITY, dtype) for dtype in (np.uint32, np.uint32, float, np.uint32, bool))
        batch = (np.zeros(BATCH_SIZE, dtype) for dtype in (np.uint32, np.uint32, float))
        layers = (np.zeros((BATCH_SIZE, width)) for width in (HIDDEN_SIZE, world.moves))
        return cls._make((*inputs, np.zeros(2, np.int64), np.zeros(2), *matrices, *buffer, *batch, *layers))

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        """Draw random weights, and overwrite `agent.q` with their predictions."""
        new = cls.create_zeros(world)
        for layer in new.weights[OUTPUTS + world.moves :], new.weights[OUTPUTS:][: world.moves].T:
            layer[:] = (2.0 * agent.rng.random(layer.shape) - 1.0) / math.sqrt(len(layer))
        new.target[:] = new.weights
        new.write_q_table(agent.q)
        return new

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        """New rows, columns and actions start with weights of zero."""
        new, exists = self.create_zeros(mapping.new_world), mapping.new_state >= 0
        new_states, action_count = mapping.new_state[exists], min(self.batch_q.shape[1], agent.q.shape[1])
        new_rows = np.full(len(self.weights), -1)  # [old row]
        new_rows[: OUTPUTS + action_count] = range(OUTPUTS + action_count)
        new_rows[self.row_inputs[exists]] = new.row_inputs[new_states]
        new_rows[self.column_inputs[exists]] = new.column_inputs[new_states]
        for name in "weights", "target", "adam_m", "adam_v":
            getattr(new, name)[new_rows[new_rows >= 0]] = getattr(self, name)[new_rows >= 0]
            getattr(new, name)[OUTPUT_BIAS, action_count:] = 0.0

        stored_count = self.counters[STORED]
        stored = np.arange(max(0, stored_count - CAPACITY), stored_count) % CAPACITY  # oldest first
        has_successor = (mapping.new_state[self.next_states[stored]] >= 0) | self.terminated[stored]
        is_compatible = mapping.get_kept_mask(self.states[stored], self.actions[stored], mapping.compatible)
        kept = stored[is_compatible & has_successor]
        new.counters[:], used = (self.counters[TRAINED], len(kept)), slice(len(kept))
        new.states[used], new.actions[used] = mapping.new_state[self.states[kept]], self.actions[kept]
        new.rewards[used], new.terminated[used] = self.rewards[kept], self.terminated[kept]
        new.next_states[used] = mapping.new_state[self.next_states[kept]].clip(0)
        new.corrections[:] = self.corrections
        new.write_q_table(agent.q)
        return new

    def compute_q(self, agent: Agent, dynamics: Dynamics) -> FloatArray:
        self.write_q_table(q := agent.q.copy())
        return q

    def write_q_table(self, q: FloatArray) -> None:
        """Write all predictions into `q`, leaving this memory unchanged."""
        scratch = {name: getattr(self, name).copy() for name in ("batch_states", "batch_hidden", "batch_q")}
        arguments = self._replace(**scratch), q, 0, len(q)
        prediction_kernel(*arguments)
        prediction_kernel.compile_if_needed(0.0, arguments, wait=False)


SPECS = (
    Algorithm(
        "dqn",
        "DQN",
        "A small neural network in place of the table, so one update moves many cells",
        update_dqn,
        MAX_Q._replace(template="Train {q} toward {r} + γ {next}", effect="Q went from {old} to {new}."),
        group="Approximation",
        settings=("replay", "target_network"),
        ignored_settings=(*ALPHA_SETTINGS, "q0"),
        memory=Network,
        behavior=Behavior(_select_action, refresh_q=_refresh_q),
        estimate_cost=lambda _: 2000,
        max_episode_steps=100_000,
    ),
)

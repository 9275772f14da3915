"""Linear Q-learning: Q(s, a) = w · x(s, a). `agent.q` is scratch space, refreshed a row at a time."""

from typing import NamedTuple, Self

import numpy as np

from qcore.algorithms.features import get_features
from qcore.algorithms.formula import MAX_Q
from qcore.algorithms.spec import Algorithm
from qcore.env.dynamics import Dynamics, FloatArray, IntArray, UIntArray, get_dynamics
from qcore.env.world import World
from qcore.formatting import format_significant
from qcore.kernels.jit import register_jitable
from qcore.learning.agent import (
    DIVERGED,
    LINEAR,
    Agent,
    Memory,
    StateMapping,
    Step,
    UpdateDetails,
    UpdateTerms,
)
from qcore.learning.policy import EXPLORED, Behavior, get_action_bits, get_max_q, pick_action, select_action

# A tabular value is at most `scale` × steps, so a value above `scale` × (steps + this margin) has diverged.
DIVERGENCE_MARGIN = 1e6


@register_jitable
def update_linear_q(agent: Agent, step: Step) -> UpdateTerms:
    """w ← w + α [r + γ max Q′ − Q] x  (§10.1, with Q-learning's target)"""
    model, state, action = agent.memory, step.state, step.action
    old = _predict_q(model, state, action)
    _write_q_row(agent, step.next_state)
    future = 0.0 if step.terminated else get_max_q(agent.q, step.next_state)
    target = step.reward + agent.settings.gamma * future
    limit = model.scale[0] * (DIVERGENCE_MARGIN + step.step_index)
    if not model.diverged_at[0] and max(abs(old), abs(future)) > limit:
        model.diverged_at[0] = step.step_index + 1
    if model.diverged_at[0]:
        return UpdateTerms(old, future, target, 0.0, old, DIVERGED)

    for slot in range(model.indices.shape[2]):
        index, x = model.indices[state, action, slot], model.values[state, action, slot]
        model.old_weights[slot] = model.weights[index]
        model.weights[index] += step.alpha * (target - old) * x
    return UpdateTerms(old, future, target, step.alpha, _predict_q(model, state, action), LINEAR)


class LinearArrays(NamedTuple):
    weights: FloatArray
    indices: UIntArray  # `Features.indices`
    values: FloatArray  # `Features.values`
    old_weights: FloatArray  # [slot] the latest action's weights before its update
    scale: FloatArray  # [1] the largest absolute reward or initial weight
    diverged_at: IntArray  # [1] the step number, or 0


class LinearModel(LinearArrays, Memory):
    """The weights, and the features of each state–action pair."""

    reset_settings = ("features",)

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        """With `features="table"` the weights start as `agent.q`. Otherwise every value starts as `q0`."""
        _, indices, values, unit_weights = get_features(world, agent.settings.features)
        table = np.where(agent.q > -np.inf, agent.q, 0.0).ravel()
        weights = table if agent.settings.features == "table" else agent.settings.q0 * unit_weights
        scale = np.array([max(abs(weights).max(), abs(get_dynamics(world).reward_values).max())])
        return cls(weights, indices, values, np.zeros(indices.shape[2]), scale, np.zeros(1, np.int64))

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        """Keep each weight whose feature name still exists."""
        new, features = self.create_initial(agent, mapping.new_world), agent.settings.features
        if features == "table":
            old, table = self.weights.reshape(self.indices.shape[:2]), new.weights.reshape(agent.q.shape)
            table[:] = mapping.remap_table(old, table, mapping.kept)
        else:
            old_weights = dict(
                zip(get_features(mapping.old_world, features).names, self.weights, strict=True)
            )
            names = get_features(mapping.new_world, features).names
            new.weights[:] = list(map(old_weights.get, names, new.weights, strict=True))
        return new._replace(scale=np.maximum(self.scale, new.scale), diverged_at=self.diverged_at.copy())

    def compute_q(self, agent: Agent, dynamics: Dynamics) -> FloatArray:
        return np.where(agent.q > -np.inf, (self.weights[self.indices] * self.values).sum(axis=-1), -np.inf)

    def read_details(self, step: Step, terms: UpdateTerms) -> UpdateDetails:
        if terms.kind == DIVERGED:
            return UpdateDetails()
        pair = step.state, step.action
        columns = self.indices[pair], self.values[pair], self.old_weights, self.weights[self.indices[pair]]
        return UpdateDetails(weights=tuple(zip(*(column.tolist() for column in columns), strict=True)))

    def get_weights(self, agent: Agent, world: World) -> dict[str, float]:
        names = get_features(world, agent.settings.features).names
        used = np.unique(self.indices[np.arange(world.moves) < agent.action_counts[:, None]])
        return dict(zip(map(names.__getitem__, used.tolist()), self.weights[used].tolist(), strict=True))

    def describe_divergence(self) -> str:
        if not self.diverged_at[0]:
            return ""
        largest = format_significant(self.weights[abs(self.weights).argmax()])
        return (
            f"The weights diverged at step {self.diverged_at[0]:,}: one has reached {largest}. Moves share "
            "their weights, so an update can overshoot or raise its own target, and the error then feeds "
            "itself. Learning has stopped, and the agent moves at random. Start again with a lower α or γ, "
            "or choose other features."
        )


@register_jitable
def _predict_q(model: LinearModel, state: int, action: int) -> float:
    total = 0.0
    for slot in range(model.indices.shape[2]):
        total += model.weights[model.indices[state, action, slot]] * model.values[state, action, slot]
    return total


@register_jitable
def _write_q_row(agent: Agent, state: int) -> None:
    for action in range(agent.action_counts[state]):
        agent.q[state, action] = _predict_q(agent.memory, state, action)


@register_jitable
def _select_action(agent: Agent, state: int, epsilon: float) -> tuple[int, int]:
    if agent.memory.diverged_at[0]:  # the greedy policy might never reach a terminal state
        return pick_action(get_action_bits(agent, state), agent.rng.random()), EXPLORED
    _write_q_row(agent, state)
    return select_action(agent, state, epsilon)


@register_jitable
def _refresh_q(agent: Agent) -> None:
    for state in range(len(agent.q)):
        _write_q_row(agent, state)


SPECS = (
    Algorithm(
        "linear-q",
        "Linear Q-learning",
        "A few weights in place of the table, so moves that look alike share what is learned",
        update_linear_q,
        MAX_Q._replace(
            template="w ← w + α [{r} + γ {next} − {q}] x",
            second_line="Q = w · x",
            extra_words=(("w", "the weights, which all moves share"), ("x", "the move's features")),
            detail="Here is the weight for “{weight}”.",
        ),
        group="Approximation",
        settings=("features",),
        memory=LinearModel,
        behavior=Behavior(_select_action, refresh_q=_refresh_q),
        estimate_cost=lambda _: 8,
    ),
)

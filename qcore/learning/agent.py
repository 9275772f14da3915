"""The arguments and the result of an update rule, and the base class of its memory."""

from enum import StrEnum
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qcore.env.dynamics import BoolArray, Dynamics, FloatArray, IntArray, UIntArray
from qcore.env.world import World
from qcore.settings import Settings

NO_ACTION = -1


class Agent(NamedTuple):
    """The state that a rule updates in place. Each algorithm uses a subset of the tables."""

    q: FloatArray  # [state, action]; −∞ for an unavailable action, so that a maximum ignores it
    v: FloatArray  # [state]
    policy: FloatArray  # [state, action] probabilities; no rows until an algorithm needs it
    preferences: FloatArray  # [state, action] the logits of a learned policy; likewise
    visits: IntArray  # [state, action]
    action_counts: UIntArray  # [state] the number of available actions
    settings: Settings
    memory: Any  # an instance of `Algorithm.memory`
    rng: np.random.Generator


class Step(NamedTuple):
    """The transition that a rule learns from."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool  # `next_state` is terminal, so its value is 0
    truncated: bool  # the episode reached `max_steps`; the value of `next_state` still counts
    next_action: int  # `NO_ACTION` unless the algorithm preselects it
    alpha: float  # after decay
    epsilon: float
    step_index: int  # from 0


class UpdateTerms(NamedTuple):
    """The numbers that a rule used. Compiled code must pass every field."""

    old: float  # the estimate before the update
    future: float  # the estimate of the next state
    target: float
    alpha: float
    new: float
    kind: int  # an index into `UpdateKind`, such as `BOOTSTRAP`


class UpdateKind(StrEnum):
    """The relation between the fields of `UpdateTerms`."""

    BOOTSTRAP = "bootstrap"  # target = reward + γ future, and new = old + α (target − old)
    TABLE_A = "table-a"  # the same, but old and new are table A's and future is B's; Q is their mean
    TABLE_B = "table-b"
    WAITING = "waiting"  # nothing is learned yet: old = target = new, and future = α = 0
    RETURN = "return"  # the target is G, the return after this visit
    GRADIENT = "gradient"  # target = reward + γ future, but new is the network's after a training step
    CUSTOM = "custom"  # a `rule=` function gave new; the target is what that implies, and future is 0
    N_STEP = "n-step"  # an earlier visit is updated: target = its n discounted rewards + γⁿ future
    QUEUED = "queued"  # |target − old| is the pair's priority, and new is its value after the planning
    LINEAR = "linear"  # target = reward + γ future, and each weight gains α (target − old) × its feature
    DIVERGED = "diverged"  # the weights diverged, and learning has stopped: old = new
    BACKUP = "backup"  # a planner's, for the state that changed most: new = mean reward + γ mean future
    IMPROVEMENT = "improvement"  # a planner made its policy greedy: old = new
    EXPRESSION = "expression"  # a typed rule gave new; the target is T in Q + alpha * (T - Q), or else new
    HALTED = "halted"  # a typed rule's result was not finite, so the run stops here: old = new


# The indices of the kinds, for compiled code.
BOOTSTRAP, TABLE_A, TABLE_B, WAITING, RETURN, GRADIENT, CUSTOM = range(7)
N_STEP, QUEUED, LINEAR, DIVERGED, BACKUP, IMPROVEMENT, EXPRESSION, HALTED = range(7, len(UpdateKind))


class UpdateDetails(NamedTuple):
    """The algorithm-specific part of an update, which `Memory.read_details` returns."""

    updated: tuple[int, int] | None = None  # the state and action, if not those of the latest step
    rewards: tuple[float, ...] = ()  # those received since `updated`
    update_count: int | None = None  # the number of updates in this step
    preference: tuple[float, float] | None = None  # of the action, before and after
    probability: tuple[float, float] | None = None
    weights: tuple[tuple[int, float, float, float], ...] = ()  # (index, feature, before, after)
    inputs: tuple[float, ...] = ()  # a typed rule's, in the order of `expressions.INPUTS`


NO_DETAILS = UpdateDetails()


class StateMapping(NamedTuple):
    """The correspondence between the states and actions of a world and of its edited version."""

    new_state: IntArray  # [old state] the new index, or −1 if it is outside the new grid
    kept: BoolArray  # [new state, action] whether the action is available in both worlds
    compatible: BoolArray  # [new state, action] whether the index has the same meaning, even in a new wall
    old_world: World
    new_world: World

    def remap_table(self, old: NDArray[Any], default: NDArray[Any], mask: BoolArray | bool) -> NDArray[Any]:
        """Return a new [state, action] table: `old` where it exists and `mask` is true, else `default`."""
        remapped, exists, width = default.copy(), self.new_state >= 0, min(old.shape[1], default.shape[1])
        remapped[self.new_state[exists], :width] = old[exists, :width]
        return np.where(mask, remapped, default)

    def get_kept_mask(self, states: UIntArray, actions: UIntArray, mask: BoolArray) -> BoolArray:
        """Return which old (`states`, `actions`) pairs exist and are true in `mask` [new state, action]."""
        new_states, width = self.new_state[states], mask.shape[1]
        is_kept: BoolArray = (new_states >= 0) & (actions < width) & mask[new_states, actions % width]
        return is_kept


class Memory:
    """The base class of an algorithm's private state.

    A subclass also inherits from a NamedTuple of fixed-size arrays. The rule sees only those arrays, since
    it is compiled. The methods run in Python, between steps.
    """

    overlay: ClassVar[str] = ""  # the drawing over the grid: "traces", "planned", "queue" or "turned"
    reset_settings: ClassVar[tuple[str, ...]] = ()  # changing one of these recreates the memory
    reload_settings: ClassVar[tuple[str, ...]] = ()  # likewise, but the algorithm does not restart

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        """Return the memory for an agent that starts the algorithm now."""
        return cls()

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        """Return the memory for an edited world, which `agent` already fits. The default is a new one."""
        return self.create_initial(agent, mapping.new_world)

    def cut_trajectory(self) -> None:
        """Called before a stated transition that does not follow the previous one."""

    def compute_q(self, agent: Agent, dynamics: Dynamics) -> FloatArray:
        """Return Q as [state, action]. Override it if `agent.q` does not hold the values."""
        return agent.q

    def compute_scores(self, agent: Agent, q: FloatArray, now: tuple[int, float, float]) -> FloatArray:
        """Return the table that ranks the actions, given Q and the current (step index, α, ε)."""
        return q

    def read_details(self, step: Step, terms: UpdateTerms) -> UpdateDetails:
        """Return the details of the latest update."""
        return NO_DETAILS

    def get_tables(self, agent: Agent) -> dict[str, FloatArray]:
        """Return additional [state, action] tables by name."""
        return {}

    def get_planned(self) -> list[tuple[int, int]]:
        """Return the (state, action) pairs replayed in the latest step."""
        return []

    def get_queue(self) -> list[tuple[int, int, float]]:
        """Return the queued (state, action, priority) entries, highest priority first."""
        return []

    def get_weights(self, agent: Agent, world: World) -> dict[str, float]:
        """Return the weights that an available action uses, by feature name."""
        return {}

    def describe_divergence(self) -> str:
        """Return why learning has stopped, or "" if it has not."""
        return ""


class NoArrays(NamedTuple):
    pass


class NoMemory(NoArrays, Memory):
    """The memory of an algorithm that needs only the agent's tables."""

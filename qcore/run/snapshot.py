"""`Snapshot`: an immutable copy of a learner's state."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeGuard, cast

import numpy as np
from numpy.typing import NDArray

from qcore.algorithms import ALGORITHMS
from qcore.env.dynamics import (
    Dynamics,
    FloatArray,
    UIntArray,
    get_dynamics,
)
from qcore.env.world import World
from qcore.learning.agent import Agent, Step, UpdateDetails, UpdateTerms
from qcore.learning.loop import RunCounters
from qcore.settings import Settings


class StepRecord(NamedTuple):
    """The loop's raw output for the last step, from which `read_update` builds an `Update`."""

    step: Step
    selection: int  # how the action was chosen: EXPLORED, TIE, DRIVEN and so on
    outcome: int  # the index of the sampled slip outcome; 0 is no slip
    terms: UpdateTerms
    settings: Settings
    details: UpdateDetails
    overrode: int  # the preselected action that a driven one replaced, or NO_ACTION


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An immutable copy of a `Learner`."""

    world: World
    now: RunCounters
    agent: Agent
    trail: UIntArray
    random_state: Any
    last: StepRecord | None
    start_step: int
    has_prior_values: bool
    unsolved_gamma: float | None = None
    before_erasures: tuple[Snapshot, ...] = ()

    @property
    def settings(self) -> Settings:
        return self.agent.settings

    @cached_property
    def q(self) -> FloatArray:
        """[state, action]"""
        return compute_q(self.agent, get_dynamics(self.world))

    @property
    def values(self) -> FloatArray:
        """[state]"""
        return self.agent.v if ALGORITHMS[self.settings.algorithm].has_v else self.q.max(axis=1)

    @property
    def is_episode_start(self) -> bool:
        return not self.last or self.last.step.terminated or self.last.step.truncated


def compute_q(agent: Agent, dynamics: Dynamics) -> FloatArray:
    """Return Q as [state, action]. If the algorithm learns only V, each action has its state's value."""
    if ALGORITHMS[agent.settings.algorithm].has_q:
        return cast(FloatArray, agent.memory.compute_q(agent, dynamics))
    return np.where(agent.q > -np.inf, agent.v[:, None], -np.inf)


def copy_agent(agent: Agent) -> Agent:
    """Copy `agent` without its generator. Read-only arrays are shared."""

    def copy_arrays(record: Any) -> Any:
        return record._make(field.copy() if is_mutable_array(field) else field for field in record)

    return cast(Agent, copy_arrays(agent._replace(memory=copy_arrays(agent.memory), rng=cast(Any, None))))


def is_mutable_array(value: object) -> TypeGuard[NDArray[Any]]:
    return isinstance(value, np.ndarray) and value.flags.writeable

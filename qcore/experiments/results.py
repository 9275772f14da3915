"""The results of a sweep over seeds, and their measures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qcore.algorithms import ALGORITHMS
from qcore.env.dynamics import BoolArray, FloatArray, IntArray, can_terminate, get_dynamics
from qcore.env.world import World
from qcore.experiments import rollouts
from qcore.experiments.statistics import Band, compute_band
from qcore.settings import Settings
from qcore.validation import InputError, format_suggestion

MEASURES = {
    "return": "Return per episode",
    "steps": "Steps per episode",
    "cumulative": "Reward so far",
    "error": "RMS error",
}


def measures_for(world: World, algorithms: Iterable[str]) -> tuple[str, ...]:
    """Return the keys of `MEASURES` that are defined for all of `algorithms` in `world`."""
    if not all(ALGORITHMS[name].has_agent for name in algorithms):
        return ("error",)
    return tuple(MEASURES) if can_terminate(world) else ("cumulative", "error")


def default_measure(world: World, algorithms: Iterable[str], *, by_step: bool = False) -> str:
    """Return the measure that best separates `algorithms` in `world`; `by_step` if runs count steps."""
    if any(ALGORITHMS[name].has_fixed_policy or not ALGORITHMS[name].has_agent for name in algorithms):
        return "error"
    if by_step or not can_terminate(world):
        return "cumulative"
    dynamics = get_dynamics(world)
    occupiable = dynamics.action_counts > 0
    rewards, terminated = dynamics.reward[occupiable], dynamics.terminated[occupiable]
    # If the only reward is a constant terminal one, all returns are equal and only episode lengths differ.
    returns_are_equal = not rewards[~terminated].any() and len(np.unique(rewards[terminated])) <= 1
    return "steps" if returns_are_equal and not world.max_steps else "return"


def validate_measure(measure: str) -> str:
    if measure not in MEASURES:
        suggestion = format_suggestion(str(measure), list(MEASURES))
        raise InputError(f"There is no measure {measure!r:.40}. {suggestion}")
    return measure


class Curve(NamedTuple):
    """One measure of a sweep, ready to plot."""

    label: str
    unit: str  # of x: "episode" or "step"
    x: FloatArray
    band: Band


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The results of `sweep`. Row i of each array is the run with seed `settings.seed + i`.

    A partial result from `sweeping` has only the rows of its completed seeds.

    Attributes:
        seeds: The number of seeds requested.
        unit: What `length` counts: "episode" or "step".
        measure: The measure that methods use by default, a key of `MEASURES`.
        diverged: [seed] whether the weights diverged; the agent then acted at random.
        checks: [check] the episode, or step, after which the greedy policy ran for one episode.
        greedy_returns: [seed, check] the undiscounted return of that episode.
        greedy_lengths: [seed, check] its step count.
        greedy_ended: [seed, check] whether it terminated within `horizon` steps.
    """

    world: World
    settings: Settings
    changes: tuple[tuple[int, str, Any], ...]  # (step, name, value), applied just after that step
    seeds: int
    unit: str
    measure: str
    all_returns: FloatArray  # [seed, episode]; a row's first `episode_counts[seed]` entries are valid
    all_lengths: IntArray
    episode_counts: IntArray  # [seed]
    cumulative_by_step: FloatArray  # [seed, step]; no columns unless `unit` is "step"
    recorded_errors: FloatArray  # no columns unless `measure` is "error"
    diverged: BoolArray
    checks: IntArray
    greedy_returns: FloatArray
    greedy_lengths: IntArray
    greedy_ended: BoolArray
    rerun: Callable[[int], Sweep]  # runs that many seeds again, recording errors
    steps: int = 0  # learning steps so far, including those of an incomplete seed

    @property
    def completed_seeds(self) -> int:
        return len(self.episode_counts)

    @property
    def length(self) -> int:
        """The number of episodes, or steps, in each run."""
        return int(self.checks[-1])

    @property
    def horizon(self) -> int:
        """The step count at which a greedy episode is truncated."""
        worlds = self.world, *(value for _, name, value in self.changes if name == "world")
        return max(map(rollouts.get_horizon, worlds))

    @property
    def returns(self) -> FloatArray:
        """[seed, episode] undiscounted returns while learning, for the episodes that every seed finished."""
        return self.all_returns[:, : self.episode_counts.min(initial=self.length)]

    @property
    def lengths(self) -> IntArray:
        """[seed, episode] step counts, for the same episodes as `returns`."""
        return self.all_lengths[:, : self.returns.shape[1]]

    @property
    def cumulative(self) -> FloatArray:
        """[seed, episode or step] the cumulative reward."""
        return self.cumulative_by_step if self.unit == "step" else self.returns.cumsum(axis=1)

    @cached_property
    def errors(self) -> FloatArray:
        """[seed, episode or step] RMS errors over states. Unless `measure` is "error", seeds are rerun."""
        if self.measure == "error":
            return self.recorded_errors
        return self.rerun(self.completed_seeds).errors if self.completed_seeds else np.zeros((0, self.length))

    @property
    def measures(self) -> tuple[str, ...]:
        """The measures that are available without rerunning the seeds."""
        possible = measures_for(self.world, [self.settings.algorithm])
        return tuple(name for name in possible if name != "error" or self.measure == "error")

    def get_unit(self, measure: str) -> str:
        """Return what the x axis of `measure` counts: "episode" or "step"."""
        return "episode" if measure in ("return", "steps") else self.unit

    def samples(self, measure: str | None = None) -> NDArray[Any]:
        """Return `measure` as [seed, episode or step]. Raises `InputError` if it is unknown."""
        names = {"return": "returns", "steps": "lengths", "cumulative": "cumulative", "error": "errors"}
        samples: NDArray[Any] = getattr(self, names[validate_measure(measure or self.measure)])
        return samples

    def curve(self, measure: str | None = None, most: int = 500) -> Curve:
        """Return the `Curve` of `measure`, averaged in up to `most` blocks. Each x is a block's center."""
        measure = measure or self.measure
        samples = self.samples(measure)
        count = samples.shape[1]
        edges = np.linspace(0, count, min(count, most) + 1).round().astype(int)
        blocks = np.add.reduceat(samples, edges[:-1], axis=1) / np.diff(edges)
        x = (edges[:-1] + 1 + edges[1:]) / 2
        return Curve(MEASURES[measure], self.get_unit(measure), x, compute_band(blocks))

    def summary(self, measure: str | None = None) -> Band:
        """Return a scalar `Band` for `measure`: its mean over the run or, if cumulative, its final value."""
        samples = self.samples(measure)
        if not samples.shape[1]:
            return compute_band(np.zeros(0))
        is_cumulative = (measure or self.measure) == "cumulative"
        return compute_band(samples[:, -1] if is_cumulative else samples.mean(axis=1))

    @property
    def learning(self) -> Band:
        """[episode] the return while learning, including exploration."""
        return compute_band(self.returns)

    @property
    def greedy(self) -> Band:
        """[check] the return of the greedy policy."""
        return compute_band(self.greedy_returns)

    @property
    def score(self) -> Band:
        """The return while learning, averaged over all episodes."""
        return self.summary("return")

    def take_seeds(self, seeds: int) -> Sweep:
        """Return a sweep that has only the first `seeds` rows."""
        names = {field.name for field in fields(self)} - {"checks"}
        arrays = {name: value for name in names if isinstance(value := getattr(self, name), np.ndarray)}
        return replace(self, **{name: array[:seeds] for name, array in arrays.items()})  # type: ignore[arg-type]

    def __repr__(self) -> str:
        size = f"{self.completed_seeds:,} seeds × {self.length:,} {self.unit}s"
        return f"<Sweep of {self.settings.algorithm}: {size}>"

"""`Run`: the public interface for advancing, changing and rewinding a learner."""

import math
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from itertools import islice, takewhile
from numbers import Real
from typing import Any

from qcore.algorithms import resolve_settings
from qcore.env.dynamics import FloatArray
from qcore.env.world import Action, Position, World
from qcore.formats.transition_text import Transition
from qcore.job import SLICE_SECONDS, BatchSizer, Job, clock, finish, is_cooperative, run_until
from qcore.learning.loop import RunCounters
from qcore.run.backup import Planning
from qcore.run.custom_rule import make_custom_rule
from qcore.run.custom_table import Table, read_table, serialize_table
from qcore.run.episode_limits import get_step_limit, validate_termination
from qcore.run.learner import Learner, validate_compatibility
from qcore.run.observation import resolve_transitions
from qcore.run.reader import RunReader
from qcore.run.snapshot import Snapshot
from qcore.run.timeline import Change, DiscardedBranch, Timeline
from qcore.run.update import Update
from qcore.settings import (
    DEFAULTS,
    WORLD_SETTINGS,
    get_world_settings,
    override_world,
    validate_setting,
    validate_world,
)
from qcore.validation import UNBOUNDED, InputError, validate_integer

BATCH_SECONDS = 0.02  # compiled code does not notice Ctrl-C, so it returns this often


class Run(RunReader):
    """An agent learning in a world, reproducible from its seed and its log of changes.

    Args:
        world: The world to learn in.
        keep_episodes: Limits `returns` and `lengths` to this many first episodes, to bound memory.
        rule: A Python function that replaces the update of `algorithm`.
        q: An initial Q-table, in any form that the `q` attribute accepts.
        **settings: Fields of `Settings`, such as `algorithm`, `alpha` and `seed`. `gamma` defaults to the
            world's. Each is also an attribute; assigning it takes effect from the next step.
            `slip` and `step_reward` override the world's.

    Raises:
        InputError: A setting or `q` is invalid, or the algorithm does not support `rule` or `q`.
        TypeError: `world` is not a `World`, or `rule` has the wrong parameters.
    """

    def __init__(
        self,
        world: World,
        *,
        keep_episodes: int = UNBOUNDED,
        rule: Callable[..., Any] | None = None,
        q: Any = None,
        **settings: Any,
    ) -> None:
        world, settings = override_world(world, settings)
        validated = resolve_settings(world, settings)
        custom_rule = None if rule is None else make_custom_rule(rule, validated.algorithm)
        keep_episodes = validate_integer("keep_episodes", keep_episodes)
        self._learner = Learner(world, validated, keep_episodes, custom_rule)
        initial_changes = [] if q is None else [Change(0, "q", self._validate_table(q))]
        self._timeline = Timeline(self._learner, initial_changes)
        self._timed_agent, self._batch_sizer = self._learner.agent, BatchSizer()
        self._overridden_world: World | None = None  # the result of the last assignment of a world setting

    def __getattr__(self, name: str) -> Any:
        if name in DEFAULTS:
            return getattr(self.settings, name)
        if name in WORLD_SETTINGS:
            return get_world_settings(self.world)[name]
        raise AttributeError(f"Run has no attribute {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or hasattr(type(self), name):
            super().__setattr__(name, value)
            return
        value = validate_setting(name, value)
        if name in WORLD_SETTINGS:
            if (world := override_world(self.world, {name: value})[0]) != self.world:
                self._timeline.record_change("world", world, coalesce=self.has_overridden_world)
                self._overridden_world = world
            return
        validate_compatibility(self.world, self.settings._replace(**{name: value}))
        if not value == getattr(self, name) == getattr(self.now, name, value):  # α and ε may have decayed
            self._timeline.record_change(name, value, coalesce=type(value) is float)

    @property
    def world(self) -> World:
        """The current `World`. Assigning one keeps the values of the cells and actions that still exist."""
        return self._learner.world

    @world.setter
    def world(self, world: World) -> None:
        if validate_world(world) != self.world:
            validate_compatibility(world, self.settings)
            self._timeline.record_change("world", world)

    @property
    def has_overridden_world(self) -> bool:
        """Whether `world` is the result of assigning `slip` or `step_reward`, as opposed to a whole world."""
        return self.world is self._overridden_world

    @property
    def q(self) -> FloatArray:
        """A read-only copy of Q, [row, column, action]; NaN where there is no such action.

        Set it to an array, to the path of a .npy or CSV file, or to such a file's bytes.
        """
        table = self._mask_table(self._learner.q)
        table.flags.writeable = False
        return table

    @q.setter
    def q(self, table: Any) -> None:
        self._timeline.record_change("q", self._validate_table(table))

    @property
    def rule(self) -> Callable[..., Any] | None:
        """The function passed as `rule`, or None."""
        return self._learner.rule.function if self._learner.rule else None

    @property
    def origin(self) -> Snapshot:
        """The snapshot at step 0."""
        return self._timeline.initial_snapshot

    @property
    def changes(self) -> list[Change]:
        """The changes and chosen actions applied up to the current step."""
        return self._timeline.changes[: self._timeline.applied_count]

    @property
    def pending_changes(self) -> list[Change]:
        """The logged changes that will be replayed, after a rewind."""
        return self._timeline.changes[self._timeline.applied_count :]

    @property
    def revision(self) -> object:
        """A cheap comparison key for `changes` and `pending_changes`."""
        timeline, changes = self._timeline, self._timeline.changes
        return timeline, timeline.applied_count, len(changes), changes[-1:], id(changes)

    @property
    def timeline_end(self) -> RunCounters:
        """The counters at the furthest step reached, which is ahead of `now` after a rewind."""
        return self._timeline.end

    @property
    def discarded(self) -> DiscardedBranch | None:
        """The last branch that a change after a rewind replaced. See `restore_discarded`."""
        return self._timeline.discarded

    def checkpoints(self) -> list[Snapshot]:
        """Return up to 140 snapshots of earlier steps, oldest first. Their arrays must not be modified."""
        return [point.snapshot for point in self._timeline.list_checkpoints() if point.step < self.steps]

    def step(self, action: str | None = None) -> Update:
        """Take one step, by `action` if it is given, and return its `Update`.

        Raises:
            InputError: `action` is not in `choices`.
        """
        if action is not None:
            if not self.facts.has_agent:
                raise InputError(f"{self.facts.label} has no agent to move. Step without an action.")
            if action not in self.choices:
                choices = ", ".join(self.choices)
                raise InputError(
                    f"{action!r} is not an available action at {self.state}. Choose from {choices}."
                )
            self._learner.validate_not_halted()
            self._timeline.record_change("move", Action(action).__index__())
        finish(self._run_until(self.steps + 1, UNBOUNDED))
        return self._get_last_update()

    def observe_transition(
        self,
        state: Position,
        action: str,
        reward: float,
        next_state: Position | None = None,
        *,
        terminated: bool | None = None,
        next_action: str | None = None,
        layer: int | None = None,
        next_layer: int | None = None,
    ) -> Update:
        """Take one step that learns from a stated transition, and return its `Update`.

        The transition need not be possible in the world, nor follow the last one. It leaves the agent at
        `next_state`, and draws nothing from the run's random numbers.

        Args:
            state: The (row, column) that the agent leaves.
            action: The name of its action.
            reward: The reward that it receives.
            next_state: The (row, column) that it reaches. It may be None if the transition terminates.
            terminated: By default, whether `next_state` is terminal; with pay = "leave", whether it exits.
            next_action: The action in `next_state`, for an algorithm such as SARSA that reads it.
            layer: The layer of `state` in a world with pick-ups; by default the agent's.
            next_layer: That of `next_state`; by default `layer`, with any pick-up in that cell.

        Raises:
            InputError: An argument is invalid; the algorithm is a planner; or it needs consecutive steps or
                whole episodes, and the transition does not continue one. The run is then unchanged.
        """
        fields = state, action, reward, next_state, terminated, next_action, layer, next_layer
        self.queue_transitions({0: Transition(*fields)})
        return self.step()

    def queue_transitions(self, transitions: Mapping[int, Transition]) -> None:
        """Make `transitions`, keyed by line number, the next steps. If one is invalid, none is queued."""
        self.queue_resolved(resolve_transitions(self._learner, transitions))

    def queue_resolved(self, transitions: list[Transition]) -> None:
        """Make `transitions`, a result of `resolve_transitions` for this step, the next steps."""
        self._learner.validate_not_halted()
        self._timeline.queue_transitions(transitions)

    @property
    def queued_transitions(self) -> list[Transition]:
        """The stated transitions that the next steps will learn from."""
        pending = islice(self._timeline.changes, self._timeline.applied_count, None)
        queued = takewhile(lambda item: item[1][:2] == (item[0], "observe"), enumerate(pending, self.steps))
        return [change.value for _, change in queued]

    @contextmanager
    def keep_queue(self) -> Iterator[None]:
        """Keep `queued_transitions` across the block's changes, if nothing else lies ahead of this step."""
        queued, timeline = self.queued_transitions, self._timeline
        is_whole_future, discarded = 0 < len(queued) == timeline.end.steps - self.steps, timeline.discarded
        yield
        if is_whole_future and not self.pending_changes:
            self.queue_transitions(dict(enumerate(queued, 1)))
            timeline.discarded = discarded if discarded and discarded.step <= self.steps else None

    def stepping(self, steps: int) -> Iterator[Update]:
        """Take `steps` steps, yielding the `Update` of each. This is faster than calling `step` in a loop."""
        for _ in range(validate_integer("steps", steps)):
            self._timeline.run_step()
            yield self._get_last_update()

    def advance(
        self, steps: int | None = None, episodes: int | None = None, *, seconds: float | None = None
    ) -> None:
        """Advance from the current step until the first of the given limits.

        Args:
            steps: The number of steps to take.
            episodes: The number of episodes to finish.
            seconds: A time limit. With one, the call never waits for the compiler.

        Raises:
            InputError: No limit is given, or one is invalid; or no terminal state is reachable, or an
                episode exceeds the algorithm's step limit, while advancing by `episodes`.
        """
        if steps is None and episodes is None and seconds is None:
            raise InputError("advance() needs at least one of steps, episodes and seconds.")
        if seconds is not None and not (isinstance(seconds, Real) and 0 <= seconds < math.inf):
            raise InputError(f"seconds must be a number, 0 or more, not {seconds!r}.")
        deadline = clock.now() + (math.inf if seconds is None else seconds)
        limits = self._compute_limits(steps, episodes)
        run_until(self._run_until(*limits, BATCH_SECONDS, deadline, wait=seconds is None), deadline)

    def iter_advance(self, steps: int | None = None, episodes: int | None = None) -> Job[None]:
        """Return a job that advances by `steps` or `episodes`, without waiting for the compiler."""
        return self._run_until(*self._compute_limits(steps, episodes))

    def iter_converge(self, max_sweeps: int = UNBOUNDED) -> Generator[Planning]:
        """Step a planner until it converges or reaches `max_sweeps`, yielding `planning` before each step."""
        while (planning := self.planning) and not planning.has_settled and planning.k < max_sweeps:
            yield planning
            self.step()

    def rewind(self, step: int | None = None, *, episode: int | None = None) -> None:
        """Go to just after `step`, or to the end of `episode`, before any change made there.

        Later steps and changes replay identically, and remain valid targets, until a new change is made.

        Raises:
            InputError: Both or neither are given, or the target is past `timeline_end`.
        """
        finish(self.iter_rewind(step, episode=episode))

    def iter_rewind(self, step: int | None = None, *, episode: int | None = None) -> Job[None]:
        """Restore the last checkpoint up to `step` or `episode`, and return a job that replays the rest."""
        if (step is None) == (episode is None):
            raise InputError("rewind() needs exactly one of step and episode.")
        end = self.timeline_end
        last_step = UNBOUNDED if step is None else validate_integer("step", step, end.steps)
        last_episode = UNBOUNDED if episode is None else validate_integer("episode", episode, end.episodes)
        self._timeline.restore_checkpoint(self._timeline.find_checkpoint(last_step, last_episode))
        return self._run_until(min(last_step, end.steps), last_episode)

    def apply_changes(self) -> None:
        """Apply the pending changes logged at the current step, except a chosen action."""
        self._timeline.apply_due_changes(actions=False)

    def restore_discarded(self) -> Job[None]:
        """Swap this branch with `discarded`, and return a job that replays to where they diverge."""
        return self._run_until(self._timeline.restore_discarded(), UNBOUNDED)

    def fork_run(self, step: int) -> Run:
        """Return an independent copy at the last checkpoint at or before `step`. It logs no episodes."""
        fork = copy(self)
        fork._timeline = self._timeline.fork_timeline(step)
        fork._learner = fork._timeline.learner
        return fork

    def before_last_step(self) -> Run:
        """Return an independent copy of the run as it was when the last step began."""
        before = self.fork_run(self.steps - 1)
        finish(before._run_until(self.steps - 1, UNBOUNDED))
        before.apply_changes()
        return before

    def compile(self) -> None:
        """Compile the learning loop now, rather than once there is enough work to justify it."""
        self._learner.kernel.ensure_compiled(*self._learner.get_arguments())

    def _validate_table(self, table: Any) -> Table:
        if not self.facts.takes_table:
            raise InputError(f"{self.facts.label} keeps no table of Q-values. Choose an algorithm that does.")
        return serialize_table(read_table(self.world, table))

    def _has_pending_edits(self) -> bool:
        """Return whether a pending change may make a terminal state reachable."""
        return any(change.name in ("world", "algorithm") for change in self.pending_changes)

    def _get_last_update(self) -> Update:
        update = self.last_update
        assert update
        return update

    def _compute_limits(self, steps: int | None, episodes: int | None) -> tuple[int, int]:
        """Convert counts from the current step into the absolute (last_step, last_episode)."""
        last_step = UNBOUNDED if steps is None else self.steps + validate_integer("steps", steps)
        episode_count = UNBOUNDED if episodes is None else validate_integer("episodes", episodes)
        if episodes and steps is None and not self._has_pending_edits():
            validate_termination(self._learner)
        return min(last_step, UNBOUNDED), min(self.episodes + episode_count, UNBOUNDED)

    def _run_until(
        self,
        last_step: int,
        last_episode: int,
        batch_seconds: float = SLICE_SECONDS,
        deadline: float = math.inf,
        *,
        wait: bool = False,
    ) -> Job[None]:
        """Advance to either limit, yielding after each batch. `wait` allows blocking on the compiler."""
        learner, first_step = self._learner, self.steps
        if self._timed_agent is not learner.agent:  # new settings or a new world may make steps far slower
            self._timed_agent, self._batch_sizer = learner.agent, BatchSizer()
        sizer = self._batch_sizer

        def run_batch(steps: int) -> int:
            start_step = self.steps
            if start_step < last_step and self.episodes < last_episode:
                if self._timeline.is_change_due:  # a step may cost a thousand times as much from here on
                    steps = sizer.reset_size()
                stop = min(last_step, start_step + steps)
                if last_step == UNBOUNDED and deadline == math.inf:
                    skip_check = self._has_pending_edits()
                    stop = min(stop, get_step_limit(learner, first_step, skip_check=skip_check))
                self._timeline.run_steps(stop, last_episode)
            return self.steps - start_step

        def prepare_batch() -> Job[None]:
            is_slow = self._timeline.is_change_due or learner.unsolved_gamma is not None
            if is_slow and is_cooperative.get() and self.steps < last_step and self.episodes < last_episode:
                yield from self._timeline.iter_prepare_step()
                sizer.reset_size()

        yield from prepare_batch()
        for _ in sizer.run_batches(run_batch, batch_seconds, deadline):
            is_known = wait and last_episode == UNBOUNDED
            remaining_seconds = sizer.estimate_seconds(last_step - self.steps) if is_known else 0.0
            learner.kernel.compile_if_needed(remaining_seconds, learner.get_arguments(), wait=wait)
            yield
            yield from prepare_batch()

"""A run's history: the change log, and the checkpoints from which it is replayed."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from qcore.formats.transition_text import Transition
from qcore.job import Job, is_cooperative
from qcore.learning.loop import RunCounters
from qcore.run.learner import STEP_CHANGES, Learner
from qcore.run.snapshot import Snapshot
from qcore.validation import UNBOUNDED

MIN_CHECKPOINTS, MAX_CHECKPOINTS = 8, 128  # periodic ones; as many as fit in MAX_CHECKPOINT_BYTES
MAX_CHECKPOINT_BYTES = 32_000_000
INITIAL_INTERVAL = 16  # steps between periodic checkpoints; it doubles as the run grows
RECENT_COUNT, RECENT_INTERVAL = 12, 2048  # extra checkpoints near the current step, and their least spacing


class Change(NamedTuple):
    """A change applied just after `step`. `name` is a setting, `world`, `q`, `move` or `observe`."""

    step: int
    name: str
    value: Any
    episode: int = 0  # the number of episodes finished by then


class Checkpoint(NamedTuple):
    step: int
    snapshot: Snapshot  # just after a step, before any change made there
    applied_count: int


class DiscardedBranch(NamedTuple):
    """The steps after a rewind that a new change replaced."""

    step: int  # where the branches diverge
    changes: list[Change]  # the branch's whole change log
    end: RunCounters


class Timeline:
    def __init__(self, learner: Learner, initial_changes: Iterable[Change] = ()) -> None:
        """`initial_changes` are applied before the first checkpoint, so no rewind undoes them."""
        self.learner = learner
        self.changes = list(initial_changes)
        self.applied_count = 0  # later changes are pending, after a rewind
        self.apply_due_changes()
        self.end = learner.now  # the furthest step that this branch has reached
        self.discarded: DiscardedBranch | None = None  # the latest
        self._interval = INITIAL_INTERVAL
        self._capacity = MIN_CHECKPOINTS  # the number of periodic checkpoints to keep
        self._measured_agent: object = None  # the agent whose size determined `_capacity`
        self._last_policy: object = None  # `agent.policy` in the latest batch
        self._periodic = {0: self._make_checkpoint()}
        self._recent: deque[Checkpoint] = deque(maxlen=RECENT_COUNT)
        self._latest_step = 0  # the step of the last checkpoint passed

    @property
    def initial_snapshot(self) -> Snapshot:
        return self._periodic[0].snapshot

    def list_checkpoints(self) -> list[Checkpoint]:
        """Return the periodic and recent checkpoints, oldest first."""
        by_step = self._periodic | {point.step: point for point in self._recent}
        return [by_step[step] for step in sorted(by_step)]

    def record_change(self, name: str, value: Any, *, coalesce: bool = False) -> None:
        """Log and apply a change at the current step, discarding any steps ahead of it.

        If `coalesce`, it replaces a change of `name` logged just before it, as in a drag of a slider.
        """
        now = self.learner.now
        self._discard_future()
        if coalesce and self.changes and self.changes[-1][:2] == (now.steps, name):
            self.changes.pop()
            self.applied_count -= 1
        self.changes.append(Change(now.steps, name, value))
        self.apply_due_changes()

    def queue_transitions(self, transitions: list[Transition]) -> None:
        """Make `transitions` the steps ahead of the current one, discarding any others."""
        now = self.learner.now
        self._discard_future()
        self.changes += [Change(step, "observe", value) for step, value in enumerate(transitions, now.steps)]
        episodes = now.episodes + sum(bool(transition.terminated) for transition in transitions)
        self.end = now._replace(steps=now.steps + len(transitions), episodes=episodes)

    def _discard_future(self) -> None:
        now = self.learner.now
        if self.end.steps > now.steps:
            self._replace_branch(now.steps, self.changes[: self.applied_count], now)
        del self.changes[self.applied_count :]

    def restore_discarded(self) -> int:
        """Swap this branch with the discarded one. Return the step where they diverge, for replay."""
        assert self.discarded
        step = self.discarded.step
        self.restore_checkpoint(self.find_checkpoint(step))
        self._replace_branch(*self.discarded)
        return step

    def _replace_branch(self, step: int, changes: list[Change], end: RunCounters) -> None:
        self.discarded, self.changes, self.end = DiscardedBranch(step, self.changes, self.end), changes, end
        self._periodic = {point.step: point for point in self._periodic.values() if point.step <= step}
        self._recent = deque((point for point in self._recent if point.step <= step), RECENT_COUNT)
        self._interval = INITIAL_INTERVAL

    def apply_due_changes(self, *, actions: bool = True) -> None:
        """Apply the changes logged at the current step; one of `STEP_CHANGES` only if `actions`."""
        while self.is_change_due and (actions or self.changes[self.applied_count].name not in STEP_CHANGES):
            self._apply_next_change()

    def iter_prepare_step(self) -> Job[None]:
        """Apply the due changes, yielding after each costly one, and solve for the policy that they leave."""
        while self.is_change_due and (name := self.changes[self.applied_count].name) not in STEP_CHANGES:
            yield from self.learner.iter_prepare_change(name)
            self._apply_next_change()
            if name in ("world", "q", "algorithm"):
                yield
        yield from self.learner.iter_solve_policy()

    def _apply_next_change(self) -> None:
        change = self.changes[self.applied_count]._replace(episode=self.learner.now.episodes)
        self.changes[self.applied_count] = change
        self.learner.apply_change(change.name, change.value)
        self.applied_count += 1

    def run_steps(self, last_step: int, last_episode: int) -> None:
        """Advance toward `last_step` or `last_episode`, stopping at the next change or checkpoint."""
        if not self.is_change_due:
            self.learner.validate_not_halted()
        try:
            self._run_steps(last_step, last_episode)
        except BaseException:  # such as Ctrl-C, with the table written but the step count not
            self._recover_state()
            raise

    def run_step(self) -> None:
        """Take one step. A fork's replay skips the checkpoint bookkeeping."""
        if self._interval == UNBOUNDED and self.learner.now.steps < self.end.steps and not self.is_change_due:
            self.learner.run_steps(0, UNBOUNDED)
        else:
            self.run_steps(self.learner.now.steps + 1, UNBOUNDED)

    @property
    def is_change_due(self) -> bool:
        return self._get_next_change_step() == self.learner.now.steps

    def fork_timeline(self, step: int) -> Timeline:
        """Return a copy with its own learner, restored to the last checkpoint at or before `step`."""
        point = self.find_checkpoint(step)
        learner = Learner(point.snapshot.world, point.snapshot.settings, 0, self.learner.rule)
        fork = Timeline(learner)
        fork.changes, fork._periodic, fork.end = self.changes.copy(), {0: self._periodic[0]}, self.end
        fork._interval = UNBOUNDED  # a fork only advances, so it needs no periodic checkpoints
        fork.restore_checkpoint(point)
        return fork

    def _run_steps(self, last_step: int, last_episode: int) -> None:
        if self.is_change_due:
            self.apply_due_changes()
            self.learner.validate_not_halted()
        self._prune_checkpoints(max(last_step, self.end.steps))
        due = (self.learner.now.steps // self._interval + 1) * self._interval
        self.learner.run_steps(min(last_step, due, self._get_next_change_step()), last_episode)
        steps = self.learner.now.steps
        if steps >= self.end.steps:
            self.end = self.learner.now
        # A checkpoint after each solve means that `before_last_step` needs no policy but the current one.
        agent, last_policy, self._last_policy = (
            self.learner.agent,
            self._last_policy,
            self.learner.agent.policy,
        )
        was_solved = agent.policy is not last_policy and agent.settings.policy == "optimal"
        if steps == due:
            self._periodic[steps], self._latest_step = self._make_checkpoint(), steps
        elif steps >= self._latest_step + RECENT_INTERVAL or (was_solved and is_cooperative.get()):
            self._recent.append(self._make_checkpoint())
            self._latest_step = steps

    def restore_checkpoint(self, checkpoint: Checkpoint) -> None:
        try:
            self._restore_checkpoint(checkpoint)
        except KeyboardInterrupt:  # a half-restored learner is unusable, so finish first
            self._restore_checkpoint(checkpoint)
            raise

    def _restore_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.learner.restore_snapshot(checkpoint.snapshot)
        self.applied_count, self._latest_step = checkpoint.applied_count, checkpoint.step

    def find_checkpoint(self, step: int = UNBOUNDED, episode: int = UNBOUNDED) -> Checkpoint:
        """Return the last checkpoint at or before both `step` and the end of `episode`."""

        def precedes_target(point: Checkpoint) -> bool:
            now = point.snapshot.now
            is_episode_end = now.episodes == episode and point.snapshot.is_episode_start
            return now.steps <= step and (now.episodes < episode or is_episode_end)

        return [point for point in self.list_checkpoints() if precedes_target(point)][-1]

    def _recover_state(self) -> None:
        """Rebuild the learner after an interrupted batch, by replaying to the last counted step."""
        steps, applied = self.learner.now.steps, self.applied_count
        self.end = max(self.end, self.learner.now, key=lambda now: now.steps)
        self.restore_checkpoint(self.find_checkpoint(steps))
        while self.learner.now.steps < steps:
            self.run_steps(steps, UNBOUNDED)
        if self.applied_count < applied:
            self.apply_due_changes()

    def _get_next_change_step(self) -> int:
        return self.changes[self.applied_count].step if self.applied_count < len(self.changes) else UNBOUNDED

    def _make_checkpoint(self) -> Checkpoint:
        return Checkpoint(self.learner.now.steps, self.learner.take_snapshot(), self.applied_count)

    def _prune_checkpoints(self, length: int) -> None:
        """Widen the checkpoint interval for a run of `length` steps, to bound memory."""
        if self._measured_agent is not self.learner.agent:
            self._measured_agent = self.learner.agent
            count = MAX_CHECKPOINT_BYTES // self.learner.snapshot_bytes
            self._capacity = min(MAX_CHECKPOINTS, max(MIN_CHECKPOINTS, count))
        while length > self._interval * self._capacity:
            self._interval *= 2
            self._periodic = {k: point for k, point in self._periodic.items() if k % self._interval == 0}

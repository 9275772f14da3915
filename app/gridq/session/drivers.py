"""The standard drivers: `FreePlay` runs at the selected speed, and `Jump` at maximum speed."""

from collections.abc import Iterator
from contextlib import contextmanager

from gridq.session.rate_controller import IMPROVEMENT_SECONDS, READING_SECONDS
from gridq.session.session import Driver, Session
from gridq.settings import AUTO
from qcore.job import clock, run_until
from qcore.run import UpdateKind

Task = Iterator[str | None]  # a time-sliced job that may yield progress text

MAX_CATCH_UP_SWEEPS = 2000  # after a change; at γ = 1 the values may never converge
MAX_SLICE_SECONDS = 1.0  # applies when the deadline is infinite


def get_seconds_until(deadline: float) -> float:
    return min(max(0.0, deadline - clock.now()), MAX_SLICE_SECONDS)


def is_narrated(session: Session) -> bool:
    return bool(session.display.narrate and session.tab == "learn" and session.is_part_visible("narration"))


class FreePlay(Driver):
    is_playing = True

    def __init__(self, session: Session) -> None:
        self.session = session

    def run_slice(self, seconds: float, deadline: float) -> bool:
        session, run, controller = self.session, self.session.run, self.session.rate_controller
        is_auto = session.display.speed == AUTO
        should_look_ahead = is_auto and is_narrated(session)
        milestone = controller.look_ahead(run, seconds, deadline) if should_look_ahead else None
        last_step = run.steps + session.take_due_steps(seconds)
        if queued_count := len(run.queued_transitions):  # playback pauses after the last of them
            run.advance(min(last_step - run.steps, queued_count), seconds=get_seconds_until(deadline))
            return bool(run.queued_transitions)
        if is_auto and not run.facts.has_agent:
            self._run_sweeps(last_step, deadline)
        elif last_step > run.steps:
            run.advance(last_step - run.steps, seconds=get_seconds_until(deadline))
            controller.carry_steps(last_step - run.steps)
        if run.steps == milestone:
            controller.set_delay(READING_SECONDS)
        return True

    def _run_sweeps(self, last_step: int, deadline: float) -> None:
        """Sweep up to `last_step`, stopping early at a policy improvement or at convergence."""
        run = self.session.run
        while run.steps < last_step:
            if run.step().kind == UpdateKind.IMPROVEMENT:
                self.session.rate_controller.set_delay(IMPROVEMENT_SECONDS)
                break
            if clock.now() > deadline or (run.planning and run.planning.has_settled):
                break


class Jump(Driver):
    def __init__(self, task: Task) -> None:
        self._slices = self._track_progress(task)

    def run_slice(self, seconds: float, deadline: float) -> bool:
        return not run_until(self._slices, deadline)

    def _track_progress(self, task: Task) -> Task:
        for progress in task:
            self.progress = progress or self.progress
            yield None


class CatchUp(Jump):
    """Sweeps a planner to convergence, and then resumes playback if `was_playing`."""

    def __init__(self, session: Session, was_playing: bool) -> None:
        self.session, self.was_playing, run = session, was_playing, session.run
        sweeps = run.iter_converge(MAX_CATCH_UP_SWEEPS + (run.planning.k if run.planning else 0))
        super().__init__(f"Settling again: k = {planning.k:,}" for planning in sweeps)

    def run_slice(self, seconds: float, deadline: float) -> bool:
        if not (is_running := super().run_slice(seconds, deadline)) and self.was_playing:
            start_playback(self.session)
        return is_running


@contextmanager
def keep_converged(session: Session, *, is_enabled: bool = True) -> Iterator[None]:
    """If a planner had converged before the block, converge it again, so that its policy follows a slider."""
    driver, planning = session.driver, session.run.planning
    was_converged = isinstance(driver, CatchUp) or (
        planning and planning.has_settled and not session.is_jumping
    )
    was_playing = driver.was_playing if isinstance(driver, CatchUp) else isinstance(driver, FreePlay)
    yield
    if is_enabled and was_converged and session.tab != "lessons":
        session.start_driver(CatchUp(session, was_playing))


class DeferringDriver(Driver):
    """A driver that restores a known state. The page queues events until it ends; see ui/event_queue.py."""

    def defers_event(self, name: str) -> bool:
        return True


class ReplayJump(Jump, DeferringDriver):
    """A jump that only Stop interrupts."""


class Rewind(ReplayJump):
    def defers_event(self, name: str) -> bool:
        return name != "rewind"  # the slider's next position supersedes this one


def start_playback(session: Session, driver: Driver | None = None) -> None:
    """Start `driver` (default: `FreePlay`), with the first step due immediately."""
    session.start_driver(driver or FreePlay(session))
    session.rate_controller.set_delay(0.0)
    session.rate_controller.carry_steps(1)

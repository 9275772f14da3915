"""Plays one scene of a lesson on a session, ending on the same step at any speed."""

import zlib

from gridq.lessons.format import CARDS, MAX_STEPS, Lesson, LessonScene, SceneCommand, Table
from gridq.session.drivers import DeferringDriver, get_seconds_until
from gridq.session.session import REWARD, Session
from qcore import Run
from qcore.env import get_dynamics
from qcore.job import SLICE_SECONDS, Job, clock
from qcore.run import validate_termination
from qcore.settings import Settings
from qcore.validation import UNBOUNDED, InputError, prefix_errors

V1_SETTING_COUNT = 19  # the fields of `Settings` in scene format 1, which stored checksums cover
RUN_CHANGED = "The run was changed, so the scene stopped. Run starts it afresh."


def compute_checksum(run: Run) -> int:
    """Return a CRC that changes with any modification of `run`, but not when it is saved and restored."""
    settings = ", ".join(
        f"{name}={value!r}"
        for index, (name, value) in enumerate(run.settings._asdict().items())
        if index < V1_SETTING_COUNT or value != run.settings._field_defaults[name]
    )
    change_count = len(run.changes + run.pending_changes)
    summary = f"({run.steps}, Settings({settings}), {run.world.name!r}, {change_count})".encode()
    return zlib.crc32(summary + get_dynamics(run.world).next_state.tobytes() + run.q_by_state.tobytes())


class Playback(DeferringDriver):
    """Executes `scene.before` at full speed, and `scene.run` at the display speed after `play_scene`."""

    def __init__(self, session: Session, scene: LessonScene) -> None:
        self.session, self.scene, self.commands = session, scene, scene.before + scene.run
        self.cards: tuple[str, ...] = scene.display["cards"]
        self.is_queued = self.is_skipping = self.has_failed = False
        self.is_verified = True  # False if the restored state did not record whether its run was modified
        self._done_count = 0  # completed commands
        self._start: tuple[int, int] | None = None  # (steps, episodes) when the current command started
        self._checksum: int | None = None  # of the run; None until a restored run has been replayed

    def set_up_scene(self) -> None:
        session, scene = self.session, self.scene
        session.stop_driver()
        settings = Settings._field_defaults | {"gamma": scene.world.gamma} | scene.settings
        session.restart_run(scene.world, with_rule=False, **settings)
        self._apply_display(scene.display)
        self._checksum = compute_checksum(session.run)
        session.start_driver(self)

    @property
    def is_ready(self) -> bool:
        return self._done_count >= len(self.scene.before)

    @property
    def is_finished(self) -> bool:
        return self._done_count == len(self.commands)

    @property
    def is_unmodified(self) -> bool:
        """Whether only this playback has changed the run."""
        return self._checksum in (None, compute_checksum(self.session.run))

    def play_scene(self) -> None:
        self.session.start_driver(self)
        self.is_queued, self.is_playing = True, self.is_ready
        self.session.rate_controller.carry_steps(0.5)

    def defers_event(self, name: str) -> bool:
        return not self.is_ready

    def handle_stop(self) -> None:
        self.is_queued = self.is_playing = False

    def run_slice(self, seconds: float, deadline: float) -> bool:
        session = self.session
        if not self.is_unmodified:
            raise InputError(RUN_CHANGED)
        if self.is_playing:
            steps = UNBOUNDED if self.is_skipping else session.take_due_steps(seconds)
            self.advance_steps(steps, deadline, len(self.commands))
            return not self.is_finished
        self.advance_steps(UNBOUNDED, deadline, len(self.scene.before))
        self.progress = f"Setting the scene: step {session.run.steps:,}"
        if self.is_ready and self.is_queued:
            self.play_scene()
        elif self.is_ready and session.display.predict:
            session.hold_update(REWARD)
        return self.is_queued or not self.is_ready

    def advance_steps(self, steps: int, deadline: float, command_count: int) -> None:
        """Advance by at most `steps` steps, until `deadline` or until `command_count` commands are done."""
        run, speed = self.session.run, self.session.display.speed
        last_step = run.steps + min(steps, MAX_STEPS)
        try:
            while self._done_count < command_count and run.steps < last_step:
                if self._run_command(self.commands[self._done_count], last_step, get_seconds_until(deadline)):
                    self._done_count, self._start = self._done_count + 1, None
                elif run.steps >= MAX_STEPS:
                    raise InputError(f"This scene exceeds the limit of {MAX_STEPS:,} steps.")
                if clock.now() >= deadline or (self.is_playing and self.session.display.speed != speed):
                    break  # a new speed applies from the next tick
        except InputError:
            self.has_failed = True
            raise
        self._checksum = compute_checksum(run)

    def _run_command(self, command: SceneCommand, last_step: int, seconds: float) -> bool:
        """Advance `command` for at most `seconds` and up to `last_step`; return whether it is complete."""
        session, run = self.session, self.session.run
        if not self._start:
            self._start = run.steps, run.episodes
            session.edit_world(command.world or run.world)
            session.update_settings(**command.settings)
            self._apply_display(command.display)
            if command.transitions:
                run.queue_transitions(command.transitions)
            if command.episodes:
                validate_termination(run.learner)
        elif not self._is_done(command, self._start):
            steps, episodes = run.steps - self._start[0], run.episodes - self._start[1]
            max_steps = min(last_step, MAX_STEPS) - run.steps
            if command.episodes:
                run.advance(max_steps, command.episodes - episodes, seconds=seconds)
            elif command.actions:
                run.step(command.actions[steps % len(command.actions)])
            else:
                run.advance(min(max_steps, command.steps - steps), seconds=seconds)
        return self._is_done(command, self._start)

    def _is_done(self, command: SceneCommand, start: tuple[int, int]) -> bool:
        run = self.session.run
        return run.steps - start[0] >= command.steps and run.episodes - start[1] >= command.episodes

    def _apply_display(self, display: Table) -> None:
        values = dict(display)
        self.cards = values.pop("cards", self.cards)
        self.session.select_cell(values.pop("pick", self.session.selected_cell))
        self.session.set_display(**values, lock=False)

    def save_state(self) -> dict[str, object]:
        saved = {"done": self._done_count, "begun": self._start, "cards": self.cards}
        return {**saved, "intact": self.is_unmodified}

    def load_state(self, saved: object) -> None:
        match saved:
            case {"done": int(done), "begun": start, "cards": [*cards], "intact": bool(is_unmodified)}:
                self._done_count = min(max(done, 0), len(self.commands))
                self._checksum = None if is_unmodified else 0
                self.cards = tuple(card for card in cards if card in CARDS)
                match start:
                    case [int(step), int(episode)]:
                        self._start = step, episode
            case _:
                self._done_count, self.is_verified = len(self.scene.before), False

    def adopt_run(self) -> None:
        """Record the checksum of the restored run. Call this once the replay after `load_state` ends."""
        if self._checksum is None:
            self._checksum = compute_checksum(self.session.run)
            if not self.is_ready:
                self.session.start_driver(self)


def validate_scenes(lesson: Lesson) -> Job[None]:
    """Play every scene, and raise `InputError` if one cannot reach its end."""
    for number, scene in enumerate(lesson.scenes, 1):
        commands = list(scene.before + scene.run)
        for index in reversed(range(len(commands))):  # trailing `steps` cannot fail, so they are skipped
            if commands[index].actions or commands[index].episodes or commands[index].transitions:
                break
            commands[index] = commands[index]._replace(steps=0)
        yield  # building a large world takes a whole slice
        playback = Playback(Session(scene.world), scene._replace(before=tuple(commands), run=()))
        with prefix_errors(f"scene {number}"):
            playback.set_up_scene()
            while playback.run_slice(0.0, clock.now() + SLICE_SECONDS):
                yield

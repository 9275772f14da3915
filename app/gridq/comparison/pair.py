"""Two sessions on the same world, advanced in lockstep."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from gridq.session.drivers import keep_converged, start_playback
from gridq.session.session import Driver, Session
from gridq.sharing.restore import build_scene, open_scene
from gridq.sharing.scene import Scene
from qcore import World
from qcore.algorithms import DEFAULT_PAIR
from qcore.job import SLICE_SECONDS, BatchSizer, clock, finish
from qcore.settings import Settings, clear_world_settings
from qcore.validation import InputError

LEARNER_NAMES = "A", "B"


class LockstepDriver(Driver):
    """Advances all `sessions` by the same number of steps, until all are planners that have converged."""

    is_playing = True

    def __init__(self, sessions: Sequence[Session]) -> None:
        self.sessions = sessions

    def run_slice(self, seconds: float, deadline: float) -> bool:
        """At auto speed, the session with the higher rate determines the number of steps."""
        due_steps = {session: session.take_due_steps(seconds) for session in self.sessions}
        due, sizer = due_steps[max(due_steps, key=lambda session: session.rate_controller.rate)], BatchSizer()
        while due:
            steps = min(due, sizer.start_batch(SLICE_SECONDS))
            for session in self.sessions:
                finish(session.run.iter_advance(steps))
            sizer.end_batch(steps)
            due = due - steps if clock.now() < deadline else 0
        return not all(session.run.planning and session.run.planning.has_settled for session in self.sessions)

    def handle_stop(self) -> None:
        for session in self.sessions:
            if session.driver is self:
                session.stop_driver()


class LearnerSession(Session):
    """One of a pair. Its custom rule applies only while `rule_algorithm` is selected."""

    rule_algorithm = ""

    def restart_run(self, world: World | None = None, *, with_rule: bool = True, **settings: Any) -> None:
        is_selected = settings.get("algorithm", self.run.algorithm) == self.rule_algorithm
        super().restart_run(world, with_rule=with_rule and is_selected, **settings)


class LearnerPair:
    def __init__(self, world: World, settings: Settings) -> None:
        variants = [settings._replace(algorithm=name) for name in DEFAULT_PAIR]
        self.members: list[Session] = [LearnerSession(world, **variant._asdict()) for variant in variants]
        self.sessions = dict(zip(LEARNER_NAMES, self.members, strict=True))

    @property
    def world(self) -> World:
        return self.members[0].run.world

    @property
    def is_busy(self) -> bool:
        return any(session.is_busy for session in self.members)

    def play_sessions(self) -> None:
        driver = LockstepDriver(self.members)
        for session in self.members:
            start_playback(session, driver)

    def pause_sessions(self) -> None:
        for session in self.members:
            session.stop_driver()

    def restart_sessions(self, world: World | None = None, **settings: Any) -> None:
        for session in self.members:
            try:
                session.restart_run(world, **settings)
            except InputError as error:  # the session's policy has an action that `world` lacks
                defaults: dict[str, Any] = {"policy": Settings().policy}
                session.restart_run(world, **settings | defaults)
                session.show_notice(f"{error} The policy is now {Settings().policy}.")

    def sync_rule(self, session: Session) -> None:
        """If `session` has a new custom rule, give it to learner A, and the update that it replaces to B."""
        first, run = cast(LearnerSession, self.members[0]), session.run
        if first.rule is not session.rule and run.rule is session.rule:
            first.rule, first.rule_algorithm = run.rule, run.algorithm
            self.restart_sessions(algorithm=run.algorithm)

    def sync_world(self, world: World) -> None:
        """Restart in `world` if it differs. The learners keep their gamma unless the world's has changed."""
        if world == self.world:
            return
        is_override = clear_world_settings(world) == clear_world_settings(self.world)
        first, second = (keep_converged(session, is_enabled=is_override) for session in self.members)
        with first, second:
            self.restart_sessions(world, **{} if world.gamma == self.world.gamma else {"gamma": world.gamma})

    def set_display(self, **values: Any) -> None:
        for session in self.members:
            session.set_display(**values)

    def run_slice(self, seconds: float, deadline: float) -> None:
        first, second = self.members
        first.run_slice(seconds, deadline)
        second.run_slice(0.0, deadline)  # the shared driver has already consumed `seconds`

    def save_state(self) -> list[dict[str, Any]]:
        """Return each learner's scene document."""
        return [build_scene(session).to_document() for session in self.members]

    def load_state(self, *saved: object) -> None:
        scenes = [Scene.from_document(document) for document in saved]
        if len({scene.world for scene in scenes}) > 1 or any(scene.edits for scene in scenes):
            raise InputError("The two learners must share one world.")
        for session, scene in zip(self.members, scenes, strict=True):
            open_scene(session, replace(scene, future=None))

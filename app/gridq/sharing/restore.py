"""Conversion between a session and a scene, for links, scene files, reloads and reconnections."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from gridq.session.drivers import FreePlay, ReplayJump, Task
from gridq.session.session import STAGES, Session
from gridq.settings import DISPLAY_NAMES, Display, read_display
from gridq.sharing.scene import Scene
from qcore.validation import InputError


class Replay(ReplayJump):
    """The driver that advances a new run to a scene's step."""

    def __init__(self, session: Session, scene: Scene) -> None:
        self.session, self.run, self.scene = session, session.run, scene
        self.autoplay = False
        super().__init__(self._replay_scene())

    def _replay_scene(self) -> Task:
        yield from self.scene.replay_into(self.run)
        _restore_details(self.session, self.scene.page)

    def defers_event(self, name: str) -> bool:
        return name != "share"  # which reads `scene`, and not the run

    def run_slice(self, seconds: float, deadline: float) -> bool:
        if super().run_slice(seconds, deadline):
            return True
        self.scene = Scene(self.run.world, self.run.settings)  # makes `handle_stop` a no-op
        if self.autoplay:
            self.session.start_driver(FreePlay(self.session))
        return False

    def handle_stop(self) -> None:
        """Apply the scene's final world and settings when the replay is interrupted."""
        self.run.world, settings = self.scene.get_final_config()
        for name, value in settings._asdict().items():
            if value != getattr(self.run, name):
                setattr(self.run, name, value)


def build_scene(session: Session) -> Scene:
    """Return the scene of `session`; during a replay, the scene being replayed."""
    values = {name: getattr(session.display, name) for name in DISPLAY_NAMES}
    page = {name: value for name, value in values.items() if value != Display.param[name].default}
    if isinstance(replay := session.driver, Replay):
        details = {name: replay.scene.page.get(name) for name in ("stage", "pick", "drags")}
        scene, details["playing"] = replay.scene, replay.autoplay or None
    else:
        scene = Scene.from_run(session.run)
        details = {
            "stage": session.held_update.stage if session.held_update else None,
            "pick": session.selected_cell and (session.selected_cell[0] + 1, session.selected_cell[1] + 1),
            "drags": session.gestures.drags or None,
            "playing": isinstance(session.driver, FreePlay) or None,
        }
    return replace(scene, page=page | {name: value for name, value in details.items() if value is not None})


def open_scene(session: Session, scene: Scene) -> None:
    """Load `scene` into `session`. Raises `InputError`, changing nothing, if its edits are invalid."""
    scene.get_final_config()
    session.stop_driver()
    session.restart_run(scene.world, with_rule=False, **scene.settings._asdict())
    display = {name: Display.param[name].default for name in DISPLAY_NAMES}
    for name in display.keys() & scene.page:
        with suppress(InputError):  # an invalid display value falls back to its default
            display[name] = read_display(name, scene.page[name])
    session.set_display(**display)
    if scene.step or scene.changes or scene.future:
        session.start_driver(Replay(session, scene))
    else:
        _restore_details(session, scene.page)


def play_after_replay(session: Session) -> None:
    if isinstance(replay := session.driver, Replay):
        replay.autoplay = True
    else:
        session.start_driver(FreePlay(session))


def _restore_details(session: Session, page: dict[str, Any]) -> None:
    session.gestures.load_drags(page.get("drags"))
    if type(stage := page.get("stage")) is int and stage in range(len(STAGES)):
        session.hold_update(stage)
    rows, columns = session.run.world.shape
    match page.get("pick"):
        case [int(row), int(column)] if 0 < row <= rows and 0 < column <= columns:
            session.select_cell((row - 1, column - 1))

"""The prompt that undoes Stop, by opening again the scene whose replay it interrupted."""

from dataclasses import replace

from gridq.session.session import Session
from gridq.settings import TABS
from gridq.sharing.restore import Replay
from gridq.sharing.scene import Scene
from gridq.templates import render_cached_macro
from gridq.ui.share.source import SceneSource
from gridq.ui.view import Frame, Inputs, View


class StoppedScene(View):
    tabs = tuple(TABS)
    scene_key = "stopped"

    def __init__(self, session: Session, page: SceneSource) -> None:
        super().__init__(session)
        self.page = page
        self._scene: Scene | None = None
        self._step = 0  # of the longest run in `_scene`
        self._stopped_version: object = None

    def stop_replays(self) -> None:
        """Stop the page's replays, if any, and keep the whole scene that they were restoring."""
        replays = [each.driver for each in self.page.active_sessions if isinstance(each.driver, Replay)]
        if replays:
            self._scene, self._step = self.page.build_scene(), max(replay.scene.step for replay in replays)
            for session in self.page.active_sessions:
                session.stop_driver()
            self._stopped_version = self._get_version()

    def _get_version(self) -> object:
        return [(session.run.revision, session.run.steps) for session in self.page.active_sessions]

    def on_undo_stop(self, _: object) -> None:
        """Open the kept scene. If the runs have changed since Stop, keep the current one in its place."""
        if scene := self._scene:
            current, step = self.page.build_scene(), max(each.run.steps for each in self.page.active_sessions)
            has_changed = self._get_version() != self._stopped_version
            self.page.open_scene(scene)
            if has_changed:
                page = current.page | {self.scene_key: self.save_state()}
                self._scene, self._step = replace(current, page=page), step

    def on_drop_stopped(self, _: object) -> None:
        self.load_state(None)

    def get_inputs(self) -> Inputs:
        return (self._step if self._scene else None,)

    @staticmethod
    def render_outputs(step: int | None) -> Frame:
        return {"stopped": render_cached_macro("share/share.stopped", step)}

    def save_state(self, *, shared: bool = False) -> object:
        return [self._step, self._scene.to_document()] if self._scene and not shared else None

    def get_scene_inputs(self) -> object:
        return id(self._scene), self._step

    def load_state(self, saved: object) -> None:
        self._scene = self._stopped_version = None
        match saved:
            case [int(step), document]:
                self._scene, self._step = Scene.from_document(document), step

"""The interface of `Page` that the sharing views use."""

from collections.abc import Mapping
from typing import Protocol

from gridq.session.session import Session
from gridq.sharing.scene import Scene
from gridq.ui.view import View


class SceneSource(Protocol):
    @property
    def sessions(self) -> Mapping[str, Session]: ...
    @property
    def active_sessions(self) -> list[Session]: ...
    @property
    def visible_views(self) -> list[View]: ...
    def build_scene(self, *, visible_only: bool = False) -> Scene: ...
    def get_scene_inputs(self) -> object: ...
    def open_scene(self, scene: Scene) -> None: ...

"""Saves the scene in browser storage, from which a reload or a server restart restores it."""

from contextlib import suppress
from dataclasses import replace

from gridq.session.session import Session
from gridq.settings import TABS
from gridq.sharing.limits import serialize_scene
from gridq.sharing.restore import Replay
from gridq.sharing.scene import MAX_BYTES, Scene
from gridq.ui.share.source import SceneSource
from gridq.ui.view import Frame, Inputs, View
from qcore.validation import UNBOUNDED, InputError

UNDO_KEYS = ("discarded", "stopped")  # the fields of `Scene.page` that are omitted first
UNDO_TOO_LARGE = "The browser has room for this run, but a reload will lose the one that you can bring back."
RUN_TOO_LARGE = (
    "This run has more changes than the browser can keep, so a reload will bring back only its world and "
    "settings. To keep its table, download that from Share."
)


class Storage(View):
    tabs = tuple(TABS)

    def __init__(self, session: Session, page: SceneSource) -> None:
        super().__init__(session)
        self.page = page
        self._max_bytes = MAX_BYTES  # lowered whenever the browser fails to store a text
        self._version: object = None
        self._text = self._warning = ""

    def sync_state(self) -> None:
        session, run = self.session, self.session.run
        is_rewound = run.timeline_end.steps > run.steps
        autoplay = isinstance(session.driver, Replay) and session.driver.autoplay
        revision = None if isinstance(session.driver, Replay) else (run.revision, is_rewound)
        version = session.get_versioned(UNBOUNDED), revision, autoplay, self.page.get_scene_inputs()
        if version != self._version:
            self._version, previous_warning = version, self._warning
            self._text, self._warning = self._serialize_largest(self.page.build_scene())
            if self._warning not in ("", previous_warning):
                session.show_notice(self._warning)

    def _serialize_largest(self, scene: Scene) -> tuple[str, str]:
        """Return the largest part of `scene` that can be stored, and a warning if that is not all of it."""
        with suppress(InputError):
            return serialize_scene(scene, self._max_bytes), ""
        scene = replace(scene, page={key: value for key, value in scene.page.items() if key not in UNDO_KEYS})
        with suppress(InputError):
            return serialize_scene(scene, self._max_bytes), UNDO_TOO_LARGE
        return scene.strip_history().to_json(), RUN_TOO_LARGE

    def get_inputs(self) -> Inputs:
        """The step is a separate output, since it changes far more often than the text."""
        driver = self.session.driver
        step = driver.scene.step if isinstance(driver, Replay) else self.session.run.steps
        return self._text, 0 if self._warning == RUN_TOO_LARGE else step

    @staticmethod
    def render_outputs(text: str, step: int) -> Frame:
        return {"kept": text, "kept_step": step}

    def on_storage_full(self, length: object) -> None:
        """`length` is that of the text that the browser could not store."""
        failed_length = length if type(length) is int else len(self._text)
        self._max_bytes, self._version = min(self._max_bytes, failed_length - 1), None

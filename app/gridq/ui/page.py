"""The page: it combines the outputs of a session's views into frames, and dispatches events to them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from gridq.lessons.format import Lesson
from gridq.session.session import Session
from gridq.settings import DISPLAY_NAMES, read_display
from gridq.sharing.restore import build_scene, open_scene, play_after_replay
from gridq.sharing.scene import Scene
from gridq.templates import render_cached_macro
from gridq.ui.audience import Spoiler
from gridq.ui.compare.tab import Compare
from gridq.ui.editor.tab import Editor
from gridq.ui.event_queue import EventQueue, is_solving
from gridq.ui.header import Header
from gridq.ui.layout import render_layout
from gridq.ui.learn.picker import Picker
from gridq.ui.learn.tab import create_learn_views
from gridq.ui.lessons.tab import Lessons
from gridq.ui.remote import Remote
from gridq.ui.share.sheet import Share
from gridq.ui.share.stopped import StoppedScene
from gridq.ui.share.storage import Storage
from gridq.ui.textbook.menu import Textbook
from gridq.ui.view import Frame, Inputs, KeyBindings, Pointer, View
from qcore.job import Job, clock, is_cooperative, run_until
from qcore.validation import InputError, validate_integer

MAX_NOTICE_LENGTH = 600


class Page:
    def __init__(
        self,
        session: Session,
        *,
        whole_page: bool = True,
        address: str = "",
        lessons: Mapping[str, Lesson] | None = None,
    ) -> None:
        """Create the views of `session`.

        Args:
            session: The user's run and display state.
            whole_page: False inside a notebook or a Panel app, which disables storage and global keys.
            address: The base URL of shared links. It defaults to the browser's address.
            lessons: Lessons to list in addition to the built-in ones, by name.
        """
        self.session, self.whole_page, self.html = session, whole_page, render_layout(whole_page)
        picker = Picker(session)
        self._compare, self.lessons = Compare(session, picker), Lessons(session, lessons)
        self._queue, self._stopped = EventQueue(), StoppedScene(session, self)
        self.views: list[View] = [  # in order of priority for pointer and key events
            *(Editor(session), self.lessons, self._compare),
            *create_learn_views(session),
            *(picker, Textbook(session, self), Header(session, self._get_key_bindings)),
            *(Share(session, self, address), Remote(session, self), self._stopped),
            *([Storage(session, self)] if whole_page else []),
        ]
        self._tab = session.display.tab
        self._autoplay = False
        self._loader: Job[None] | None = None  # it reads a large scene, and all else waits for it
        self._early_events: list[tuple[str, object]] = []  # those that arrived meanwhile
        self._frame_cache: dict[View, tuple[Inputs, Frame]] = {}  # each view's latest inputs and outputs
        self._visible_key: object = None  # the tab and the views for which `_visible_views` is valid
        self._visible_views: list[View] = []
        self._sync_views()

    @property
    def visible_views(self) -> list[View]:
        if self._visible_key != (key := (self._tab, *self.views)):
            views = [view for view in self.views if self._tab in view.tabs]
            if any(type(view).children is not View.children for view in views):  # children may change
                return _flatten_views(views)
            self._visible_key, self._visible_views = key, views
        return self._visible_views

    @property
    def sessions(self) -> Mapping[str, Session]:
        """The visible sessions by label: the user's own, or A and B on the Compare tab."""
        return self._compare.pair.sessions if self._tab in Compare.tabs else {"": self.session}

    @property
    def active_sessions(self) -> list[Session]:
        """The sessions that `run_slice` advances: the user's own, and the visible ones."""
        return list(dict.fromkeys([self.session, *self.sessions.values()]))

    # Scenes

    def build_scene(self, *, visible_only: bool = False) -> Scene:
        """Return the current scene. If `visible_only`, include only the shareable state of the active tab."""
        scene = build_scene(self.session)
        if visible_only and self.session not in self.sessions.values():
            display = {name: value for name, value in scene.page.items() if name in DISPLAY_NAMES}
            scene = replace(scene.strip_history(), world=self._compare.pair.world, page=display)
        views = [view for view in self.views if self._tab in view.tabs or not visible_only]
        saved = {view.scene_key: view.save_state(shared=visible_only) for view in views if view.scene_key}
        saved = {key: state for key, state in saved.items() if state is not None}
        return replace(scene, page=scene.page | saved)

    def get_scene_inputs(self) -> object:
        """Return a value that differs whenever the views' part of `build_scene()` does."""
        return [view.get_scene_inputs() for view in self.views if view.scene_key]

    def open_scene(self, scene: Scene) -> None:
        """Open `scene`. Raises `InputError`, leaving the page unchanged, if its world edits are invalid."""
        open_scene(self.session, scene)
        self._tab, self._loader = self.session.display.tab, None
        # A textbook figure stays at the step that its caption describes.
        self._autoplay = scene.page.get("play") is True and "figure" not in scene.page
        for view in self.views:
            with suppress(InputError):
                view.load_state(scene.page.get(view.scene_key))
        if isinstance(lesson := scene.page.get("lesson"), str):
            self.dispatch_control("tab", "lessons")
            self.dispatch_control("lesson", lesson)
            self.dispatch_control("tab", scene.page.get("tab", "lessons"))
        if isinstance(figure := scene.page.get("figure"), str):
            self.dispatch_control("figure", figure)
        self._sync_views()

    def start_loader(self, job: Job[None]) -> None:
        """Run one slice of `job`, which opens a scene. Until it ends, events wait and nothing is stored."""
        self._loader = job
        self.run_loader(-math.inf if self.whole_page else math.inf)

    def run_loader(self, deadline: float = math.inf) -> None:
        job, self._loader = self._loader, None
        with is_cooperative.set(self.whole_page), self._show_errors_as_notices():
            if job and not run_until(job, deadline):
                self._loader = job

    # Ticks

    @property
    def is_busy(self) -> bool:
        is_pending = bool(self._queue.events) or self.session.is_busy or is_solving(self.active_sessions)
        return self._is_loading or is_pending or any(view.is_busy for view in self.visible_views)

    @property
    def _is_loading(self) -> bool:
        return bool(self._loader or self._early_events)

    def run_slice(self, seconds: float, deadline: float) -> None:
        if self._loader:
            self.run_loader(deadline)
            return
        while self._early_events:
            self._accept_event(*self._early_events.pop(0))
            if self._loader or clock.now() > deadline:
                return
        with is_cooperative.set(self.whole_page):
            solvers = (session.run.learner.iter_solve_policy() for session in self.active_sessions)
            if not is_solving(self.active_sessions) or all(run_until(job, deadline) for job in solvers):
                self._run_jobs(seconds, deadline)
            self._sync_views()

    def _run_jobs(self, seconds: float, deadline: float) -> None:
        self._sync_tab()
        if self._queue.events and (event := self._queue.take_due_event(self.active_sessions)):
            with self._show_errors_as_notices():
                self._dispatch_event(*event)
        for view in self.visible_views:  # jobs come first, since one may replace the run
            if job := view.job:
                view.job = None
                with self._show_errors_as_notices():
                    view.job = None if run_until(job, deadline) else job
        if is_solving(self.active_sessions):
            return
        self.session.run_slice(seconds, deadline)
        for view in self.visible_views:
            view.run_slice(seconds, deadline)

    def finish_jump(self) -> None:
        """Run the current jump or replay, and the events that wait for it, with no deadline."""
        while (
            self._is_loading
            or self.session.is_jumping
            or self._queue.events
            or is_solving(self.active_sessions)
        ):
            self.run_slice(0.0, math.inf)

    def _sync_views(self) -> None:
        for view in self.visible_views:
            view.sync_state()

    def _sync_tab(self) -> None:
        previous_tab, self._tab = self._tab, self.session.display.tab
        for view in self.views if previous_tab != self._tab else ():
            if (previous_tab in view.tabs) != (self._tab in view.tabs):
                (view.handle_tab_enter if self._tab in view.tabs else view.handle_tab_leave)()

    def render_frame(self) -> Frame:
        """Return the outputs of all visible views, rendering only those whose inputs have changed."""
        frame = Frame(room="")  # a classroom replaces it with its bar
        is_loading = self._is_loading
        for view in self.visible_views:
            inputs, cached = view.get_inputs(), self._frame_cache.get(view)
            if not cached or cached[0] != inputs:
                outputs = view.render_outputs(*inputs)
                if view.prefix:
                    outputs = {view.prefix + name: value for name, value in outputs.items()}
                cached = self._frame_cache[view] = inputs, outputs
            if not (is_loading and isinstance(view, Storage)):
                frame |= cached[1]
        return frame

    def render_follower_frame(self, withheld: Spoiler) -> Frame:
        """Return the followers' part of the latest `render_frame()`, without the `withheld` spoilers."""
        frame = Frame()
        for view in self.visible_views:
            frame |= view.redact_frame(self._frame_cache[view][1], view.prefix, withheld)
        return frame

    def take_events(self) -> Frame:
        """Return and clear the one-time events for the browser, such as downloads."""
        return self.session.take_events()

    def handle_failure(self, message: str) -> Frame:
        self.dispatch_control("stop", None)
        self.session.show_notice(message)
        return {"notice": render_cached_macro("page/fragments.notice", message)}

    # Events

    def handle_event(self, name: str, value: object) -> None:
        """Dispatch a browser event, after the current replay if any. `name` and `value` are untrusted."""
        if self._is_loading:
            self._early_events.append((name, value))
        else:
            self._accept_event(name, value)

    def _accept_event(self, name: str, value: object) -> None:
        with is_cooperative.set(self.whole_page), self._show_errors_as_notices():
            if not self._queue.defer_event(name, value, self.active_sessions):
                self._dispatch_event(name, value)

    def _dispatch_event(self, name: str, value: object) -> None:
        if name.endswith("board"):
            self._dispatch_pointer(value)
        elif name == "hello":
            self.start_loader(self._handle_handshake(value if isinstance(value, dict) else {}))
        else:
            if name != "storage_full":  # not the user's action
                self.session.show_notice("")
            self.dispatch_control(name, value)

    @contextmanager
    def _show_errors_as_notices(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.session.show_notice(str(error)[:MAX_NOTICE_LENGTH])

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        """Return the handler of the control `name` on the active tab, or None."""
        for view in self.visible_views:
            if name.startswith(view.prefix) and (handler := view.get_handler(name.removeprefix(view.prefix))):
                return handler
        if name in DISPLAY_NAMES:
            return lambda value: self.session.set_display(**{name: read_display(name, value)})
        return None

    def dispatch_control(self, name: str, value: object) -> None:
        self._sync_tab()
        if name == "stop":
            self._queue.events.clear()
            self._stopped.stop_replays()
        if name == "key":
            self._get_key_bindings().get(str(value), lambda: None)()
        elif handler := self.get_handler(name):
            handler(value)
        self._sync_tab()

    def _handle_handshake(self, handshake: dict[str, object]) -> Job[None]:
        for view in self.views:
            view.handle_handshake(handshake)
        should_play, self._autoplay = self._autoplay and not handshake.get("reduced_motion"), False
        match handshake:
            case {"kept": str(stored_scene), "kept_step": int(step)}:
                self.session.show_notice("")
                scene = (yield from Scene.parse_json(stored_scene)).seek_to(validate_integer("step", step))
                self.open_scene(scene)
                should_play = scene.page.get("playing") is True
        if should_play:
            play_after_replay(self.session)

    def _get_key_bindings(self) -> KeyBindings:
        keys: KeyBindings = {}
        for view in reversed(self.views):
            if self._tab in view.tabs:
                keys |= view.get_key_bindings()
        if self.whole_page and self.session.display.view == "page":
            return keys
        # An embedded widget binds keys only while its grid has the focus.
        return {"board:" + key.removeprefix("board:"): callback for key, callback in keys.items()}

    def _dispatch_pointer(self, value: object) -> None:
        if pointer := Pointer.parse_event(value, self.session.run.world):
            any(view.handle_pointer(pointer) for view in self.visible_views)


def _flatten_views(views: Iterable[View]) -> list[View]:
    flattened = []
    for view in views:
        flattened.append(view)
        if children := view.children:
            flattened += _flatten_views(children)
    return flattened

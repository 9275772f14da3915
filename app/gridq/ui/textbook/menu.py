"""The menu of the textbook's figures, and the caption of the one that is open."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from gridq.session.session import Session
from gridq.settings import TABS
from gridq.sharing.restore import open_scene
from gridq.sharing.scene import Scene
from gridq.sharing.scope import Scope, list_fields
from gridq.templates import render_cached_macro
from gridq.textbook.catalog import FIGURES, Figure, load_figure
from gridq.ui.compare.tab import Compare
from gridq.ui.learn.picker import Picker
from gridq.ui.view import Frame, Inputs, View
from qcore.validation import parse_choice


class Host(Protocol):
    """The part of `Page` that the menu uses."""

    views: list[View]

    @property
    def sessions(self) -> Mapping[str, Session]: ...

    def dispatch_control(self, name: str, value: object) -> None: ...


class Textbook(View):
    tabs = tuple(TABS)
    scene_key = "textbook"
    follower_outputs = ("figure", "textbook")

    def __init__(self, session: Session, page: Host) -> None:
        super().__init__(session)
        self.page = page
        self.selected = ""

    @property
    def visible_figure(self) -> str:
        """The name of the selected figure while the visible runs and the form match it, else ""."""
        if not self.selected or (figure := load_figure(self.selected)).tab != self.session.tab:
            return ""
        is_unmodified = all(map(_matches_scene, self.page.sessions.values(), figure.runs, strict=True))
        if is_unmodified and figure.tab == "compare":
            form = self._compare.sweep_panel.form.save_state()
            is_unmodified = all(form.get(key) == figure.sweep[key] for key in figure.sweep.keys() - {"seeds"})
        return self.selected if is_unmodified else ""

    @property
    def _compare(self) -> Compare:
        return next(view for view in self.page.views if isinstance(view, Compare))

    def get_inputs(self) -> Inputs:
        return (self.visible_figure,)

    @staticmethod
    def render_outputs(figure: str) -> Frame:
        options = tuple((name, f"{load_figure(name).title}: {load_figure(name).topic}") for name in FIGURES)
        caption = load_figure(figure)[:4] if figure else ()
        return {
            "textbook": render_cached_macro("textbook/textbook.figure_menu", options, caption),
            "figure": "",
        }

    def on_figure(self, name: object) -> None:
        if name != "":  # the placeholder option
            self.selected = parse_choice("figure", name, *FIGURES)
            self._open_figure(load_figure(self.selected))

    def on_close_figure(self, _: object) -> None:
        self.selected = ""

    def _open_figure(self, figure: Figure) -> None:
        self.session.stop_driver()
        for view in self.page.views:
            if isinstance(view, Picker):
                view.sync_state()  # store a custom world that was opened on the Compare tab
        self.page.dispatch_control("tab", figure.tab)
        preserved = list_fields(Scope.READER | Scope.PREFERENCE)
        display = {name: getattr(self.session.display, name) for name in preserved} | {"tab": figure.tab}
        if figure.tab == "learn":
            open_scene(self.session, replace(figure.runs[0], page=display | {"more": True} | figure.display))
            return
        open_scene(self.session, replace(figure.runs[0], step=0, page=display))
        learners = [replace(scene, page=figure.display).to_document() for scene in figure.runs]
        path, sweep = figure.display.get("path", False), figure.sweep | {"run": True}
        self._compare.load_state({"learners": learners, "path": path, "many": sweep})

    def save_state(self, *, shared: bool = False) -> object:
        return (self.visible_figure if shared else self.selected) or None

    def load_state(self, saved: object) -> None:
        self.selected = saved if isinstance(saved, str) and saved in FIGURES else ""


def _matches_scene(session: Session, scene: Scene) -> bool:
    """Return whether the run has the setup of `scene` and, if that has a step, has replayed it."""
    run = session.run
    settings = scene.settings if scene.step else scene.settings._replace(seed=run.seed)
    has_step = session.is_jumping or run.timeline_end.steps >= scene.step
    return run.world == scene.world and run.settings == settings and has_step

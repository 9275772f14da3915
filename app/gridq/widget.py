"""The page as a Python object, for notebooks and for other people's Panel apps."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import panel as pn
import param
from panel.io.callbacks import PeriodicCallback
from panel.theme import DarkTheme
from param.parameterized import resolve_ref, resolve_value
from pyviz_comms import Comm  # type: ignore[import-untyped]

from gridq.live.connection import Connection
from gridq.notebook.displays import DisplayGroup
from gridq.notebook.session import WidgetSession
from gridq.server.component import DEFAULT_LAYOUT, Component
from gridq.session.drivers import start_playback
from gridq.settings import DISPLAY_NAMES, Display, RunSettings, build_param, read_display
from gridq.ui.page import Page
from qcore import Run, World, load_world
from qcore.algorithms import load_plugins
from qcore.catalog import DEFAULT_WORLD
from qcore.settings import TYPES, get_world_settings, validate_setting
from qcore.validation import InputError, format_mismatch, is_list, parse_boolean, validate_integer
lazy from gridq.notebook.cells import NotebookCells
lazy from gridq.notebook.picture import render_picture

PARTS = ("buttons", "speed", "status", "sliders", "card", "curve")
LAYOUT_NAMES = tuple(name for name in pn.viewable.Layoutable.param if name != "name")


class _RunParameter(param.Parameter):  # type: ignore[type-arg]
    """A parameter whose value is always read from the run."""

    def __get__(self, obj: Any, objtype: Any = None) -> Any:
        return self.default if obj is None else getattr(obj._session.run, str(self.name))


class Widget(RunSettings, Display, pn.viewable.Layoutable, pn.viewable.Viewer):  # type: ignore[misc]
    """An interactive gridworld for a notebook or a Panel app.

    Every run setting and display option is a keyword, and a param that is synchronized with the page.
    Each also accepts a reference, such as a Panel widget or a param, and then follows it.

    Args:
        world: A `World`, a built-in name or a path; or a `Run`, which is shown at its current step.
        rule: A custom update function.
        q: The initial Q-table, indexed by [row, column, action].
        **params: Run settings such as `alpha`, display options such as `parts`, `playing`, `pick`, and
            Panel's layout params.

    Raises:
        InputError: A value is invalid, or conflicts with the given `Run`.
        TypeError: A keyword is unknown, or `world` has an unsupported type.
    """

    world: Any = _RunParameter(doc="Setting it to a World, a built-in name or a path starts a new run")
    q: Any = _RunParameter(doc="A copy of the table, [row, column, action]. Setting it replaces the table")
    steps: Any = _RunParameter(doc="How many have been taken")
    episodes: Any = _RunParameter(doc="How many have finished")
    rule: Any = _RunParameter(doc="A custom update function, or None. Setting it starts a new run")
    playing: Any = param.Boolean()
    pick: Any = param.Parameter(doc="The selected cell as (row, column), or None")

    _cells: NotebookCells | None = None  # until it is shown in a notebook

    def __init__(
        self,
        world: Run | World | str | Path = DEFAULT_WORLD,
        *,
        rule: Callable[..., Any] | None = None,
        q: Any = None,
        **params: Any,
    ) -> None:
        load_plugins()
        for name in TYPES.keys() - set(Widget.param):  # the settings of algorithms registered since import
            Widget.param.add_parameter(name, build_param(name))
        self._settable = *TYPES, *DISPLAY_NAMES, "playing", "pick"
        self._reference_watchers: dict[str, list[param.parameterized.Watcher]] = {}
        layout = {name: params.pop(name) for name in ("name", *LAYOUT_NAMES) if name in params}
        references = {
            name: value for name, value in (params | {"world": world}).items() if resolve_ref(value)
        }
        params |= {"world": world} | {name: resolve_value(value) for name, value in references.items()}
        world, pick = params.pop("world"), params.pop("pick", None)
        display = {name: read_display(name, params.pop(name)) for name in DISPLAY_NAMES if name in params}
        is_playing = parse_boolean("playing", params.pop("playing", False))
        source = world if isinstance(world, Run) else _resolve_world(world)
        self._session = WidgetSession(source, rule, q, params)
        self._session.set_display(**{"view": "embed", "parts": PARTS} | display)
        super().__init__(**({"margin": 0} if "width" in layout else DEFAULT_LAYOUT) | layout)  # type: ignore[no-untyped-call]
        self._page = Page(self._session, whole_page=False)
        self._displays = DisplayGroup(self._page, after_slice=self._sync_params)
        self._synced: dict[str, Any] = {}  # the values last written to the params
        self._run_version: object = None  # (revision, steps) at that time
        self._sync_params()
        self.param.watch(self._sync_to_page, list(self._settable))
        self.playing, self.pick = is_playing, pick
        for name, reference in references.items():
            self._follow_reference(name, reference)

    @property
    def run(self) -> Run:
        """The displayed `Run`. Accessing it schedules a redraw, so changes to it become visible."""
        self._displays.invalidate_frames()
        return self._session.run

    def refresh(self) -> None:
        """Redraw and update the params, after modifying the run through a previously stored reference."""
        self._displays.invalidate_frames()
        self._sync_params()

    # From Python to the page

    def __setattr__(self, name: str, value: Any) -> None:
        """Like any param, follow a reference until another value is assigned."""
        if name in (*vars(self).get("_settable", ()), "world"):
            self._assign_value(name, resolve_value(value) if resolve_ref(value) else value)
            self._follow_reference(name, value)
        else:
            self._assign_value(name, value)

    def _follow_reference(self, name: str, reference: Any) -> None:
        """Link `name` to `reference`, or unlink it. param's own links would end at a change on the page."""

        def assign_current(*_: object) -> None:
            self._assign_value(name, resolve_value(reference))

        for watcher in self._reference_watchers.pop(name, []):
            (watcher.inst or watcher.cls).param.unwatch(watcher)
        sources: Any = resolve_ref(reference)
        self._reference_watchers[name] = [
            each.owner.param.watch(assign_current, each.name) for each in sources
        ]

    def _assign_value(self, name: str, value: Any) -> None:
        """Apply `world`, `q` and `rule` to the run first, so that watchers receive resolved values."""
        if name == "pick" and value is not None:
            value = _validate_cell(self.world, value)
        if name not in ("world", "q", "rule", "steps", "episodes"):
            if "_synced" in vars(self) and name in self._settable:
                self._sync_params()  # a stale param equal to `value` would suppress the event
            super().__setattr__(name, validate_setting(name, value) if name == "policy" else value)
            return
        if name == "q":
            self._session.set_initial_q(value)
        elif name == "rule":
            self._session.set_rule(value)
        elif name != "world":
            raise AttributeError(f"{name} follows the run. Use widget.run.advance or widget.run.rewind.")
        elif (world := _resolve_world(value)) != self.world:
            has_new_gamma = self.gamma != self._synced["gamma"]  # earlier in the same `param.update`
            self._session.restart_run(world, gamma=self.gamma if has_new_gamma else world.gamma)
        self.refresh()

    def _sync_to_page(self, *events: param.parameterized.Event) -> None:
        session, current = self._session, self._get_param_values()
        changed = {
            str(event.name): event.new for event in events if event.new != current.get(str(event.name))
        }
        if not changed:
            return
        self._synced |= changed  # so that `refresh` reverts a rejected value
        try:
            session.update_settings(**{name: changed[name] for name in changed if name in TYPES})
            display = {name: read_display(name, changed[name]) for name in changed if name in DISPLAY_NAMES}
            if display:
                session.set_display(**display)
            if "pick" in changed:
                session.select_cell(changed["pick"])
            if "playing" in changed:
                start_playback(session) if changed["playing"] else session.stop_driver()
        finally:
            self.refresh()

    # From the page to Python

    def _get_param_values(self) -> dict[str, Any]:
        session, run = self._session, self._session.run
        display = {name: getattr(session.display, name) for name in DISPLAY_NAMES}
        counts = {"world": run.world, "steps": run.steps, "episodes": run.episodes}
        return (
            run.settings._asdict()
            | get_world_settings(run.world)
            | display
            | counts
            | {"playing": session.is_playing, "pick": session.selected_cell, "rule": run.rule}
        )

    def _sync_params(self) -> None:
        run, values = self._session.run, self._get_param_values()
        changed = {name: value for name, value in values.items() if value != self._synced.get(name, self)}
        version = run.revision, run.steps
        has_changed, self._run_version = version != self._run_version, version
        if has_changed and self.param.watchers.get("q"):  # copy the table only if it is watched
            changed["q"] = run.q
        if self._cells and (changed or has_changed):
            self._cells.schedule_redraw()
        if changed:
            self._synced |= changed
            with param.parameterized.batch_call_watchers(self):
                for name, value in changed.items():
                    super().__setattr__(name, value)

    # Display protocols

    def __panel__(self) -> Component:
        return PanelDisplay(self._displays, **{name: self.param[name] for name in LAYOUT_NAMES})

    def _ipython_display_(self) -> None:
        self._get_cells().show_in_jupyter()

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        """Return a static image, for front ends without a kernel."""
        return self._get_cells().render_mime_bundle()

    def _display_(self) -> object:
        """Return the output for marimo."""
        return self._get_cells().create_marimo_output()

    def _get_cells(self) -> NotebookCells:
        self._cells = self._cells or NotebookCells(self._displays, self.refresh)
        return self._cells


class PanelDisplay(Component):
    """A widget's Panel component. Bokeh does not serialize a class whose name starts with `_`."""

    def __init__(self, displays: DisplayGroup, **layout: Any) -> None:
        self._displays = displays
        super().__init__(displays.page, **layout)

    def _get_model(self, doc: Any, root: Any = None, parent: Any = None, comm: Any = None) -> Any:
        """Return the live model in the template's theme, or a picture for `save`, which has no Python."""
        template: Any = pn.state._templates.get(doc)
        if template or pn.config.theme == "dark":
            self.host_theme = "dark" if not template or issubclass(template.theme, DarkTheme) else "light"
        is_saved = type(comm) is Comm or (template and not (comm or doc.session_context))
        if not is_saved:
            return super()._get_model(doc, root, parent, comm)
        picture = pn.pane.HTML(render_picture(self._displays.page.session))
        return picture._get_model(doc, root, parent, comm)

    def _create_connection(self, page: Page) -> Connection:
        return self._displays.add_connection(self._send_msg, PeriodicCallback(log=False, background=True))


def _validate_cell(world: World, cell: Any) -> tuple[int, ...]:
    if not (is_list(cell) and len(cell) == 2):
        raise InputError(format_mismatch("pick", "(row, column) or None", cell))
    axes = zip(("row", "column"), cell, world.shape, strict=True)
    return tuple(validate_integer(f"pick's {axis}", index, size - 1) for axis, index, size in axes)


def _resolve_world(source: World | str | Path) -> World:
    if not isinstance(source, World | str | os.PathLike):
        raise TypeError(f"A widget's world is a World, a built-in name or a path, not {source!r:.60}.")
    return source if isinstance(source, World) else load_world(source)

"""Notebook cell outputs for a page: a live widget, with a static image as the fallback."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

from IPython.core.getipython import get_ipython
from IPython.display import display, update_display

from gridq.notebook.displays import DisplayGroup
from gridq.notebook.output import Output
from gridq.notebook.picture import render_picture

DEBOUNCE_SECONDS = 0.5  # without a change, before the picture is drawn again
PLAY_DEBOUNCE_SECONDS = 5.0  # longer than between the slowest steps
WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


class NotebookCells:
    def __init__(self, displays: DisplayGroup, refresh: Callable[[], None]) -> None:
        self._displays, self._refresh = displays, refresh
        self._session = displays.page.session
        self._id = f"gridq-{uuid4().hex}"
        self._marimo_outputs: list[Output] = []
        self._is_in_jupyter = False
        self._rendered_inputs: object = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._redraw_timer: asyncio.TimerHandle | None = None

    def show_in_jupyter(self) -> None:
        """Display the live widget and the image as separate outputs; the widget hides the image.

        A fallback in the same MIME bundle would not work: JupyterLab shows an error if a widget cannot load.
        """
        output = self._create_output(hides=self._id)
        view = {"version_major": 2, "version_minor": 1, "model_id": output.model_id}
        _, metadata = output._repr_mimebundle_() or ({}, {})  # which tells Colab where to find anywidget
        display({WIDGET_MIME_TYPE: view, "text/plain": ""}, metadata=metadata, raw=True)  # type: ignore[no-untyped-call]
        display(self.render_mime_bundle(), display_id=self._id, raw=True)  # type: ignore[no-untyped-call]
        self._rendered_inputs = self._get_inputs()
        if not self._is_in_jupyter and (shell := get_ipython()):
            shell.events.register("post_run_cell", self._handle_cell_run)
        self._is_in_jupyter = True

    def create_marimo_output(self) -> Output:
        self._marimo_outputs.append(self._create_output(picture=render_picture(self._session, self._id)))
        return self._marimo_outputs[-1]

    def render_mime_bundle(self) -> dict[str, str]:
        return {"text/html": render_picture(self._session, self._id), "text/plain": repr(self._session.run)}

    def schedule_redraw(self) -> None:
        """Debounce a redraw of the image, so that a saved notebook shows the latest state."""
        if self._redraw_timer:
            self._redraw_timer.cancel()
        if self._loop:
            seconds = PLAY_DEBOUNCE_SECONDS if self._session.is_playing else DEBOUNCE_SECONDS
            self._redraw_timer = self._loop.call_later(seconds, self._redraw_picture)

    def _create_output(self, **traits: str) -> Output:
        with suppress(RuntimeError):  # a script has no event loop, and no browser
            self._loop = asyncio.get_running_loop()
        return Output(self._displays, self._call_soon, **traits)

    def _call_soon(self, callback: Callable[[], None]) -> None:
        assert self._loop
        self._loop.call_soon_threadsafe(callback)

    def _handle_cell_run(self, _: object) -> None:
        """Redraw if the executed cell changed the run."""
        if self._get_inputs() != self._rendered_inputs:
            self._refresh()
            self._redraw_picture()

    def _get_inputs(self) -> object:
        session = self._session
        return session.run.revision, session.run.steps, session.display.param.values()

    def _redraw_picture(self) -> None:
        if self._get_inputs() == self._rendered_inputs:
            return
        self._rendered_inputs, bundle = self._get_inputs(), self.render_mime_bundle()
        if self._is_in_jupyter:
            update_display(bundle, display_id=self._id, raw=True)  # type: ignore[no-untyped-call]
        for output in self._marimo_outputs:
            output.picture = bundle["text/html"]

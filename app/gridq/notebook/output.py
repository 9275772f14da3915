"""The anywidget in a cell's output. Its front end is static/notebook/output.js."""

from collections.abc import Callable
from functools import partial
from typing import Any

import anywidget
import traitlets
from panel.io.callbacks import PeriodicCallback

from gridq.drawing.heatmap import serialize_plot
from gridq.live.connection import Connection
from gridq.notebook.displays import DisplayGroup
from gridq.notebook.scripts import get_script_bundle
from gridq.templates import read_asset


class Output(anywidget.AnyWidget):
    """Notebooks save traits, so large payloads are sent as messages.

    The browser may render it more than once, as after a reload, so each message carries a display id.
    """

    _esm = read_asset("notebook/output.js")
    picture = traitlets.Unicode(help="HTML to show until it is live").tag(sync=True)
    hides = traitlets.Unicode(help="The class of what to hide while it is live").tag(sync=True)

    def __init__(
        self, displays: DisplayGroup, call_soon: Callable[[Callable[[], None]], None], **traits: str
    ) -> None:
        """`call_soon` runs a callback on the cells' thread; JupyterLab may deliver messages on another."""
        super().__init__(**traits)
        self._displays = displays
        self._connections: dict[str, Connection] = {}
        self.on_msg(lambda _, message, __: call_soon(partial(self._handle_message, message)))

    def _handle_message(self, message: Any) -> None:
        match message:
            case {"display": str(display), "kind": "open"}:
                timer = PeriodicCallback(log=False, background=True, session_scoped=False)
                send_frame = partial(self._send_frame, display)
                self._connections[display] = self._displays.add_connection(send_frame, timer)
                page = {"html": self._displays.page.html, "plot": serialize_plot()}
                self.send(message | page | {"version": get_script_bundle().version})
            case {"display": str(), "kind": "scripts"}:
                self.send(message, [get_script_bundle().compressed])
            case {"display": str(display), "kind": "control", "text": text} if display in self._connections:
                self._connections[display].receive_message(text)
            case {"display": str(display), "kind": "close"} if display in self._connections:
                self._connections.pop(display).suspend_task()

    def _send_frame(self, display: str, text: str) -> None:
        self.send({"display": display, "kind": "frame", "text": text})

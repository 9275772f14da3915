"""The Panel component that hosts a page: static HTML with named slots, filled by one message per frame.

Panel's own widgets would each add a model per session, and delay every change by 50 ms.
"""

import asyncio
import json
from collections.abc import Iterable
from contextvars import Context
from functools import cache
from typing import Any, cast

import param
from bokeh.document import Document
from panel.custom import JSComponent
from panel.io.callbacks import PeriodicCallback

from gridq.classroom.client import ClassroomClient
from gridq.drawing.heatmap import serialize_plot
from gridq.live.connection import Connection, FrameSource
from gridq.live.scheduler import Scheduler
from gridq.server import wire
from gridq.server.rate_limit import RateLimitedHandler
from gridq.templates import build_import_map, build_style_sheet
from gridq.ui.page import Page

DEFAULT_LAYOUT = {"sizing_mode": "stretch_width", "margin": 0}


class Component(JSComponent):
    html: Any = param.String()
    plot: Any = param.String()
    opening: Any = param.String(doc="The first frame, so that the grid appears without a round trip")
    host_theme: Any = param.String(doc="The theme of the app around a widget, light or dark, if it is known")

    _esm = 'export { render } from "gridq/server/component.js";'
    _importmap = build_import_map()  # type: ignore[assignment]
    _stylesheets = [build_style_sheet()]  # noqa: RUF012

    def __init__(self, page: Page | ClassroomClient, **layout: Any) -> None:
        opening = json.dumps(page.render_frame())
        super().__init__(  # type: ignore[no-untyped-call]
            html=page.html, plot=serialize_plot(), opening=opening, **DEFAULT_LAYOUT | layout
        )
        self.connection = self._create_connection(page)

    def _create_connection(self, page: Any) -> Connection:
        """Create a connection whose callback runs under the host document's lock."""
        return Connection(page, self._send_msg, Scheduler(PeriodicCallback(log=False, background=True)))

    def _handle_msg(self, data: object) -> None:
        self.connection.receive_message(data)


class ServedComponent(Component):
    """A whole page. All instances share one periodic callback and run only on its event loop.

    A callback, a lock and a busy indicator per session would cost twice as much as the frames.
    """

    def __init__(self, page: Page | ClassroomClient, document: Document) -> None:
        self._context = cast(Any, document.session_context)
        self._loop = self._context.server_context.application_context.io_loop.asyncio_loop
        super().__init__(page)

    def _create_connection(self, page: Any) -> Connection:
        return ServedConnection(page, self, _get_scheduler(self._loop))

    @property
    def recipients(self) -> list[wire.Recipient]:
        """The open websockets of this component's session."""
        session = self._context.session  # None after expiry
        connections = session._subscribed_connections if session else ()
        models = [model for model, _ in self._models.values()]
        return [wire.Recipient(each._socket, model.id) for model in models for each in connections]

    def send_frame(self, frame: str) -> None:
        wire.send_frame(frame, self.recipients)

    def _server_event(self, doc: Document, event: Any) -> None:
        self._context.session.request_expiration()  # on disconnect, since a reload starts a new session
        message = getattr(event, "data", None)
        self._loop.call_soon_threadsafe(self.connection.receive_message, message, context=Context())


class ServedConnection(Connection):
    def __init__(self, page: FrameSource, component: ServedComponent, scheduler: Scheduler) -> None:
        super().__init__(page, component.send_frame, scheduler)
        self.component, self.on_event_handled = component, self._consume_tokens

    def _consume_tokens(self, seconds: float) -> None:
        for socket, _ in self.component.recipients:
            if isinstance(socket, RateLimitedHandler):
                socket.bucket.consume_tokens(seconds)


def send_to_all(frame: str, connections: Iterable[Connection]) -> None:
    """Send `frame` to all `connections`, encoding it once."""
    served = cast(Iterable[ServedConnection], connections)
    wire.send_frame(frame, (recipient for each in served for recipient in each.component.recipients))


@cache
def _get_scheduler(_: asyncio.AbstractEventLoop) -> Scheduler:
    return Scheduler(PeriodicCallback(log=False, background=True, session_scoped=False))

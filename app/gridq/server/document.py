"""Builds the Bokeh document of one session."""

import logging
from functools import partial
from urllib.parse import urlencode

import panel as pn
from panel.io.resources import LOCAL_DIST
from tornado.websocket import WebSocketClosedError

from gridq.classroom.client import ClassroomClient
from gridq.classroom.room import Room
from gridq.server.capacity import Capacity
from gridq.server.component import ServedComponent
from gridq.server.start_config import StartConfig
from gridq.settings import MAX_CLIENTS
from gridq.templates import build_data_url, templates
from gridq.ui.page_factory import parse_link_parameters

TITLE = "gridq · Q-learning in a gridworld"
NO_CLASSROOM = "This server has no room to present to. For that, start it with gridq serve --classroom."

capacity = Capacity(MAX_CLIENTS)


def build_document(start: StartConfig | None = None, room: Room | None = None) -> pn.viewable.Viewable:
    document = pn.state.curdoc
    assert document
    if not (document.session_context and document.session_context.server_context):
        return pn.Spacer()  # `panel serve --dev` and `--warm` run the app once before the server exists
    # Panel asks a CDN for its styles if the websocket reaches another process than the page did.
    document.template_variables.update(dist_url=LOCAL_DIST, icon=build_data_url("icon.svg", "image/svg+xml"))
    document.template_variables.update(host=pn.state.headers.get("Host", ""))
    document.template_variables.update(has_manual=bool(start and not room))  # see `run_server`
    params = {name: values[-1] for name, values in pn.state.session_args.items()}
    key = params.pop("teacher", b"").decode(errors="replace")  # the handshake repeats it
    query = urlencode(params)
    page_factory = partial((start or StartConfig()).create_page, query, room.address if room else "")

    with capacity.lock:
        if capacity.is_full and not (room and room.is_valid_key(key)):
            document.template = templates.get_template("server/full.html")
            return pn.Spacer()
        if room:
            client = ClassroomClient(room, page_factory, parse_link_parameters(query))
            component = ServedComponent(client, document)
            client.attach_connection(component.connection)
        else:
            page = page_factory()
            if key:
                page.session.show_notice(NO_CLASSROOM)
            component = ServedComponent(page, document)
        capacity.add_client(document.session_context, component.connection)
    document.on_session_destroyed(capacity.remove_client)
    document.template = templates.get_template("server/document.html")
    return component


def _should_log(record: logging.LogRecord) -> bool:
    """Return False for the errors logged when a websocket closes during a write."""
    error = record.exc_info and record.exc_info[1]
    return not (isinstance(error, WebSocketClosedError) or "connection was closed" in record.getMessage())


for name in "asyncio", "panel.io.document", "bokeh.server.views.ws":
    logging.getLogger(name).addFilter(_should_log)

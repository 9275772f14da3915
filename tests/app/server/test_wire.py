import json

import pytest
from bokeh.document import Document
from bokeh.document.events import MessageSentEvent
from bokeh.models import Div
from bokeh.protocol import Protocol
from panel.models.esm import ESMEvent
from tornado.httpserver import HTTPServer
from tornado.locks import Lock
from tornado.netutil import bind_sockets
from tornado.web import Application
from tornado.websocket import WebSocketHandler, websocket_connect

from gridq.server import wire


async def transmit_frame(frame, model_id):
    class Socket(WebSocketHandler):
        write_lock = Lock()

        def open(self):
            wire.send_frame(frame, [wire.Recipient(self, "another"), wire.Recipient(self, model_id)])

    server, (listener,) = HTTPServer(Application([("/", Socket)])), bind_sockets(0, "127.0.0.1")
    server.add_socket(listener)
    client = await websocket_connect(f"ws://127.0.0.1:{listener.getsockname()[1]}/")
    parts = [json.loads(await client.read_message()) for _ in range(6)]
    client.close()
    server.stop()
    return parts[3:]


@pytest.mark.parametrize("frame", ["", 'α "<b>"\n', "x" * 100_000], ids=["empty", "escaped", "long"])
def test_the_wire_format_equals_bokehs_patch_message(frame, run_async):
    document, model = Document(), Div()
    document.add_root(model)
    document.to_json()
    event = MessageSentEvent(document, "bokeh_event", ESMEvent(model=model, data=frame))
    expected = Protocol().create("PATCH-DOC", [event])
    header, metadata, content = run_async(transmit_frame(frame, model.id))
    assert (header["msgtype"], metadata, content) == (expected.msgtype, {}, json.loads(expected.content_json))

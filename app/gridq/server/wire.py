"""Writes frames directly to Bokeh's websockets.

Panel serializes an event per socket and writes its three parts in separate tasks.
`python benchmarks/classroom.py private_names` measures the difference.
"""

import asyncio
import json
import struct
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from tornado.iostream import StreamClosedError

_CONTENT = (
    b'{"events":[{"kind":"MessageSent","msg_type":"bokeh_event","msg_data":{"type":"event","name":"esm_event",'
    b'"values":{"type":"map","entries":[["model",{"id":"%s"}],["data",%s]]}}}]}'
)
_writes: set[asyncio.Task[None]] = set()  # the event loop holds its tasks only weakly


class Recipient(NamedTuple):
    socket: Any  # Bokeh's handler of one websocket
    model_id: str  # of the component in that socket's document


def send_frame(frame: str, recipients: Iterable[Recipient]) -> None:
    """Send each recipient the message that `_send_msg(frame)` would, encoding `frame` once."""
    quoted = json.dumps(frame).encode()
    for socket, model_id in recipients:
        packet = _PREAMBLE + _encode_text_frame(_CONTENT % (model_id.encode(), quoted))
        _writes.add(task := asyncio.create_task(_write_packet(socket, packet)))
        task.add_done_callback(_writes.discard)


async def _write_packet(socket: Any, packet: bytes) -> None:
    """Write under the socket's lock, which orders frames and keeps Bokeh's messages contiguous."""
    async with socket.write_lock:
        if socket.ws_connection and not socket.ws_connection.is_closing():
            with suppress(StreamClosedError):
                socket.ws_connection.stream.write(packet)


def _encode_text_frame(text: bytes) -> bytes:
    """RFC 6455, section 5.2: a final text frame, with its length in as few bytes as hold it."""
    if len(text) < 126:
        return struct.pack("!BB", 0x81, len(text)) + text
    if len(text) < 2**16:
        return struct.pack("!BBH", 0x81, 126, len(text)) + text
    return struct.pack("!BBQ", 0x81, 127, len(text)) + text


# The header and metadata parts of a Bokeh message.
_PREAMBLE = _encode_text_frame(b'{"msgid":"frame","msgtype":"PATCH-DOC"}') + _encode_text_frame(b"{}")

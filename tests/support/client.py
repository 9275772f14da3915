"""A websocket client without a browser: it implements Bokeh's protocol and acknowledges frames."""

import asyncio
import json
import re
import time
from functools import lru_cache
from itertools import count
from urllib.parse import urlencode, urljoin

from tornado.httpclient import AsyncHTTPClient, HTTPRequest
from tornado.websocket import WebSocketClosedError, websocket_connect

ACK_BATCH_SIZE, ACK_DELAY_SECONDS = 4, 0.8  # as in static/live/screen.js
SHARED_BATCH_SIZE = 16  # and in static/classroom/room.js
BROWSER_FETCH_OPTIONS = {"headers": {"Accept-Encoding": "gzip"}, "decompress_response": False}


@lru_cache(maxsize=64)
def parse_frames(patch):
    """Return the frames in `patch`. Cached, since all followers receive the same text."""
    messages = (event["msg_data"] for event in json.loads(patch)["events"] if event["kind"] == "MessageSent")
    return [json.loads(dict(message["values"]["entries"])["data"]) for message in messages]


class Client:
    def __init__(self):
        self.update_count = self.steps = self.sent_count = self._acknowledged = self._shared_acknowledged = 0
        self.screen, self.listeners = {}, []  # the latest value by output name; per-frame callbacks
        self.latencies = []  # round-trip seconds of each control
        self._send_times, self._ids = {}, count()

    async def open_session(self, url, *, scripts=True, hello=None, **link):
        fetch = AsyncHTTPClient(max_clients=400).fetch
        page = (await fetch(f"{url}?{urlencode(link)}", request_timeout=120)).body.decode()
        for script in re.findall(r'<script[^>]* src="([^"]+)"', page) * scripts:
            await fetch(urljoin(url, script), request_timeout=120, **BROWSER_FETCH_OPTIONS)
        token = re.search(r'"token":\s*"([^"]+)"', page)[1]
        address = url.replace("http", "ws", 1).rstrip("/") + "/ws"
        request = HTTPRequest(address, connect_timeout=120, request_timeout=120)
        self._socket = await websocket_connect(request, subprotocols=["bokeh", token])
        await self._read_message()
        self._send_message("PULL-DOC-REQ", {})
        while (message := await self._read_message())[0] != "PULL-DOC-REPLY":
            pass
        self._component = re.search(r'ReactiveESM",\s*"id":\s*"([^"]+)"', message[1])
        self._send_event("document_ready")
        self._reader_task = asyncio.create_task(self._receive_frames())
        if self._component:
            self.send_control("hello", hello or {})
        while not self.update_count:
            await asyncio.sleep(0.05)
        self.latencies.clear()
        return self

    def close_session(self):
        self._reader_task.cancel()
        self._socket.close()

    def stop_reading(self):
        """Stop reading from the socket, to simulate a stalled connection."""
        self._reader_task.cancel()

    def send_control(self, name, value=""):
        self.sent_count += 1
        self._send_times[self.sent_count] = time.perf_counter()
        self._send_data({"name": name, "value": value, "number": self.sent_count})

    def get_pending_latencies(self):
        return [time.perf_counter() - sent_at for sent_at in self._send_times.values()]

    def _send_data(self, message):
        self._send_event("data_event", model={"id": self._component[1]}, data=json.dumps(message))

    def _send_event(self, name, **values):
        event = {"type": "event", "name": name, "values": {"type": "map", "entries": list(values.items())}}
        self._send_message(
            "PATCH-DOC", {"events": [{"kind": "MessageSent", "msg_type": "bokeh_event", "msg_data": event}]}
        )

    def _send_message(self, kind, content):
        for part in {"msgid": str(next(self._ids)), "msgtype": kind}, {}, content:
            # Retrieve the exception of a write to a closed socket, which asyncio would otherwise log.
            write_future = self._socket.write_message(json.dumps(part))
            write_future.add_done_callback(lambda future: future.cancelled() or future.exception())

    async def _read_message(self):
        """A message is a header, metadata, its content, and two more parts for each buffer."""
        if (first := await self._socket.read_message()) is None:
            raise WebSocketClosedError
        header = json.loads(first)
        parts = [await self._socket.read_message() for _ in range(2 + 2 * header.get("num_buffers", 0))]
        return header["msgtype"], parts[1]

    async def _receive_frames(self):
        while True:
            kind, content = await self._read_message()
            if kind == "PATCH-DOC" and not self._component:
                self.update_count += '"label"' in content  # the heatmap of docs/examples/plain_panel.py
            elif kind == "PATCH-DOC":
                for frame in parse_frames(content.replace(f'"{self._component[1]}"', "0", 1)):
                    self._handle_frame(frame)

    def _send_ack(self):
        self._ack_timer.cancel()
        if not self._reader_task.done():
            self._acknowledged = self._received
            self._send_data({"shown": self._received})

    def _handle_frame(self, frame):
        self.screen |= frame
        self.update_count += "board" in frame
        for listener in self.listeners:
            listener(frame)
        if "shared" in frame:
            if frame["shared"] - self._shared_acknowledged >= SHARED_BATCH_SIZE:
                self._shared_acknowledged = frame["shared"]
                self._send_data({"seen": self._shared_acknowledged})
            return
        self._received = frame["number"]
        if self._received - self._acknowledged >= ACK_BATCH_SIZE:
            self._send_ack()
        elif self._received - self._acknowledged == 1:
            self._ack_timer = asyncio.get_running_loop().call_later(ACK_DELAY_SECONDS, self._send_ack)
        self.steps = frame.get("kept_step", self.steps)
        for number in [number for number in self._send_times if number <= frame.get("heard", 0)]:
            self.latencies.append(time.perf_counter() - self._send_times.pop(number))

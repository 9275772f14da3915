"""The connection to one browser: dispatches its events, sends frame deltas, and suspends when idle."""

import json
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from gridq.live.scheduler import PERIOD_MS, WORK_SECONDS, Scheduler
from gridq.ui.view import Frame
from qcore.job import clock

MAX_UNACKED_FRAMES = 8  # the browser acknowledges every fourth frame
TIMEOUT_SECONDS = 1.5  # a frame unacknowledged for this long suspends the connection
SLOW_SECONDS = 0.008  # after an event this slow, or a slice this late, the rest waits for the next turn
MAX_STRUCTURE_LENGTH = 50_000  # characters of a message outside its strings, which are slow to decode

log = logging.getLogger("gridq")
encode_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def is_cheap_json(text: str) -> bool:
    """Return whether at most `MAX_STRUCTURE_LENGTH` characters of the JSON `text` are outside strings."""
    unescaped = text.replace("\\\\", "").replace('\\"', "") if "\\" in text else text
    parts = unescaped.split('"', MAX_STRUCTURE_LENGTH)
    return len(parts) + sum(map(len, parts[::2])) <= MAX_STRUCTURE_LENGTH


class FrameSource(Protocol):
    """The producer of a connection's frames: a `Page` or a `ClassroomClient`."""

    @property
    def is_busy(self) -> bool: ...
    def handle_event(self, name: str, value: object) -> None: ...
    def run_slice(self, seconds: float, deadline: float) -> None: ...
    def render_frame(self) -> Frame: ...
    def take_events(self) -> Frame: ...
    def handle_failure(self, message: str) -> Frame: ...


class Connection:
    def __init__(self, page: FrameSource, send: Callable[[str], None], scheduler: Scheduler) -> None:
        self._page, self.send, self._scheduler = page, send, scheduler
        self.on_broadcast_ack: Callable[[int], None] = lambda sequence: None
        self.on_event_handled: Callable[[float], None] = lambda seconds: None
        self.on_close: Callable[[], None] = lambda: None
        self.is_connected = False  # set by the handshake
        self._client_frame: Frame = {}
        self._is_stale = False  # the last frame sent may be outdated
        self._is_frame_deferred = False  # the last turn ran late, so the next one only sends its frame
        self._last_sent = self._last_acked = self._last_received = 0
        self._last_slice_at = self._responded_at = 0.0
        self._unacked_since = math.inf  # when the oldest unacknowledged frame was sent

    def receive_message(self, text: object) -> None:
        """Handle one untrusted JSON message from the browser. Malformed messages are ignored."""
        start_time = clock.now()
        try:
            message = json.loads(text) if isinstance(text, str) and is_cheap_json(text) else None
        except ValueError, RecursionError:
            return
        match message:
            case {"shown": int(number)}:
                self._acknowledge_frame(min(number, self._last_sent))
                if self._is_stale or self._page.is_busy:
                    self._schedule_task()
            case {"seen": int(number)}:
                self.on_broadcast_ack(number)
            case {"name": str(name), "value": value, "number": int(number)}:
                if name == "hello":
                    self._client_frame, self._last_acked, self.is_connected = {}, self._last_sent, True
                self._acknowledge_frame(self._last_acked)  # restart the timeout
                self._last_received = number
                self._client_frame.pop(name, None)  # resend it, to revert a rejected value
                self._call_guarded(self._page.handle_event, name, value)
                self.on_event_handled(seconds := clock.now() - start_time)
                self._send_response(is_late=seconds > SLOW_SECONDS)

    def invalidate_frame(self) -> None:
        """Schedule a turn that sends a new frame."""
        self._is_stale = True
        if self.is_connected:
            self._schedule_task()

    def reset_frame(self) -> None:
        """Discard the delta baseline, so that the next frame is sent in full."""
        self._client_frame = {}

    def close_connection(self) -> None:
        self.is_connected = False
        self.suspend_task()
        self.on_close()

    def suspend_task(self) -> None:
        """Leave the scheduler until the next message or `invalidate_frame`."""
        self._scheduler.remove_task(self)

    def run_turn(self) -> None:
        now = clock.now()
        if not (self._is_stale or self._page.is_busy) or now > self._unacked_since + TIMEOUT_SECONDS:
            self.suspend_task()
            return
        if self._is_frame_deferred:  # it stays stale, since an event may have come after the slice
            self._is_frame_deferred, self._is_stale = False, True
            self._call_guarded(self._send_frame)
            return
        seconds, self._last_slice_at = min(now - self._last_slice_at, TIMEOUT_SECONDS), now
        self._call_guarded(self._page.run_slice, seconds, now + self._scheduler.slice_seconds)
        self._is_stale = self._last_sent - self._last_acked >= MAX_UNACKED_FRAMES
        if not self._is_stale and clock.now() > now + WORK_SECONDS + SLOW_SECONDS:
            self._is_frame_deferred = self._is_stale = True
        elif not self._is_stale:
            self._call_guarded(self._send_frame)

    def _send_frame(self) -> None:
        frame = self._page.render_frame() | {"heard": self._last_received}
        self._send_changes(frame, self._page.take_events())

    def _send_changes(self, frame: Frame, events: Frame | None = None) -> None:
        previous = self._client_frame
        changes = {  # most values come from a view's cache, so that identity settles them
            name: new
            for name, new in frame.items()
            if (old := previous.get(name, self)) is not new and old != new
        }
        if changes or events:
            previous |= changes
            changes |= events or {}
            self._last_sent += 1
            self._unacked_since = min(self._unacked_since, clock.now())
            self.send(encode_json(changes | {"number": self._last_sent}))

    def _acknowledge_frame(self, number: int) -> None:
        self._last_acked = number
        self._unacked_since = math.inf if number == self._last_sent else clock.now()

    def _send_response(self, *, is_late: bool) -> None:
        """Send a frame now, or on the next tick if `is_late` or a response was sent within `PERIOD_MS`."""
        is_due = self not in self._scheduler or clock.now() > self._responded_at + PERIOD_MS / 1000
        self._is_stale = True
        self._schedule_task()
        if is_due and not is_late:
            self._responded_at = clock.now()
            self.run_turn()

    def _schedule_task(self) -> None:
        if self not in self._scheduler:
            self._last_slice_at = clock.now()
            self._scheduler.add_task(self)

    def _call_guarded(self, callback: Callable[..., None], *arguments: Any) -> None:
        """Call `callback`. On an exception, log it and pause this client only."""
        try:
            callback(*arguments)
        except Exception as error:
            log.exception("Paused a visitor")
            with suppress(Exception):  # sending may be what failed
                message = f"Something went wrong, so the run is paused. {error!r:.300}"
                self._send_changes(self._page.handle_failure(message))

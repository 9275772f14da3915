"""Multiplex one page to several displays."""

from collections.abc import Callable
from weakref import WeakSet

from gridq.live.connection import Connection
from gridq.live.scheduler import Scheduler, Timer
from gridq.ui.page import Page
from gridq.ui.view import Frame
from qcore.job import clock


class DisplayGroup:
    """A proxy for `page` that broadcasts its changes to several connections.

    Each display has its own connection, so a closed or hidden display does not block the others.
    """

    def __init__(self, page: Page, after_slice: Callable[[], None]) -> None:
        self.page, self._after_slice = page, after_slice
        self._connections: WeakSet[Connection] = WeakSet()
        self._last_slice_time = clock.now()

    def add_connection(self, send: Callable[[str], None], timer: Timer) -> Connection:
        """Create a display's connection. It is weakly referenced, so the caller must retain it."""
        connection = Connection(self, send, Scheduler(timer))
        self._connections.add(connection)
        return connection

    def invalidate_frames(self) -> None:
        for connection in list(self._connections):
            connection.invalidate_frame()

    @property
    def is_busy(self) -> bool:
        return self.page.is_busy

    def handle_event(self, name: str, value: object) -> None:
        self.page.handle_event(name, value)
        self.invalidate_frames()

    def run_slice(self, seconds: float, deadline: float) -> None:
        """Advance the page by at most the elapsed time, so that displays do not multiply the speed."""
        now, was_busy = clock.now(), self.is_busy
        seconds, self._last_slice_time = min(seconds, now - self._last_slice_time), now
        self.page.run_slice(seconds, deadline)
        self._after_slice()
        if was_busy and not self.is_busy:
            self.invalidate_frames()  # the other displays need the final frame

    def render_frame(self) -> Frame:
        return self.page.render_frame()

    def take_events(self) -> Frame:
        return self.page.take_events()

    def handle_failure(self, message: str) -> Frame:
        self.invalidate_frames()
        return self.page.handle_failure(message)

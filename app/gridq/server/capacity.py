"""The registry of connected clients, which limits their number and frees their memory."""

import ctypes
import gc
import platform
import time
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NamedTuple

from gridq.live.connection import Connection

CONNECT_TIMEOUT_SECONDS = 15  # a client counts for this long before its handshake


class Client(NamedTuple):
    context: Any  # Bokeh's session context
    connection: Connection
    created_at: float

    @property
    def is_active(self) -> bool:
        """Whether it counts toward the limit. A Bokeh session outlives its websocket."""
        session = self.context.session
        is_new = time.monotonic() - self.created_at < CONNECT_TIMEOUT_SECONDS
        return (is_new and not self.connection.is_connected) or bool(session and session.connection_count)


@dataclass
class Capacity:
    max_clients: int
    clients: dict[str, Client] = field(default_factory=dict)
    lock: Lock = field(default_factory=Lock)  # Bokeh may create sessions on several threads
    closed_count: int = 0  # since the last `reclaim_memory`

    @property
    def is_full(self) -> bool:
        return sum(client.is_active for client in list(self.clients.values())) >= self.max_clients

    def add_client(self, context: Any, connection: Connection) -> None:
        self.clients[context.id] = Client(context, connection, time.monotonic())

    def remove_client(self, context: Any) -> None:
        self.clients.pop(context.id).connection.close_connection()
        self.closed_count += 1

    def reclaim_memory(self) -> None:
        """Run a full collection, which blocks, once closed sessions outnumber open ones."""
        if self.closed_count > len(self.clients):
            self.closed_count = 0
            release_memory()


def release_memory() -> None:
    gc.collect()  # sessions contain reference cycles
    if platform.libc_ver()[0] == "glibc":  # glibc otherwise retains freed pages
        ctypes.CDLL(None).malloc_trim(0)

"""Broadcast of the teacher's frames, each serialized once for all followers."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gridq.live.connection import Connection
from gridq.ui.view import Frame
from qcore.job import clock

CallLater = Callable[[float, Callable[[], None]], object]  # (delay in seconds, callback)
SendToAll = Callable[[str, Iterable[Connection]], None]

MAX_UNACKED_FRAMES = 40  # a follower acknowledges every sixteenth frame
MAX_INTERVAL = 0.08  # seconds between frames, at any number of followers
INTERVAL_PER_FOLLOWER = 0.0005


@dataclass
class FollowerState:
    sent: int = 0  # sequence numbers
    acked: int = 0


class Broadcast:
    """A follower that lags by `MAX_UNACKED_FRAMES` is skipped, then sent one cumulative delta."""

    def __init__(self, call_later: CallLater, send: SendToAll) -> None:
        self._call_later, self._send = call_later, send
        self.frame: Frame = {}  # the last frame broadcast
        self._pending: Frame | None = None
        self._sequence, self._sent_at = 0, -MAX_INTERVAL
        self._changed_in: dict[str, int] = {}  # the sequence number of each output's last change
        self._delta_cache: dict[int, str] = {}  # serialized deltas, by the follower's last sequence number
        self._followers: dict[Connection, FollowerState] = {}

    def queue_frame(self, frame: Frame) -> None:
        """Schedule `frame` for sending after the teacher's turn. It replaces any pending frame."""
        is_scheduled, self._pending = self._pending is not None, frame
        if is_scheduled:
            return
        interval = min(INTERVAL_PER_FOLLOWER * len(self._followers), MAX_INTERVAL)
        self._call_later(max(0.0, self._sent_at + interval - clock.now()), self.flush_frame)

    def flush_frame(self) -> None:
        frame, self._pending = self._pending, None
        if frame is None:
            return
        changed = [name for name, value in frame.items() if self.frame.get(name, self) != value]
        self.frame = frame
        if changed:
            self._sequence, self._sent_at, self._delta_cache = self._sequence + 1, clock.now(), {}
            self._changed_in |= dict.fromkeys(changed, self._sequence)
            self._send_deltas(self._followers)

    def add_follower(self, follower: Connection) -> None:
        self._followers[follower] = FollowerState(acked=self._sequence)
        self._send_deltas([follower])

    def remove_follower(self, follower: Connection) -> None:
        self._followers.pop(follower, None)

    def acknowledge_frame(self, follower: Connection, number: int) -> None:
        if state := self._followers.get(follower):
            state.acked = max(state.acked, min(number, state.sent))
            self._send_deltas([follower])

    def _send_deltas(self, followers: Iterable[Connection]) -> None:
        by_last_frame: dict[int, list[Connection]] = {}
        for follower in followers:
            state = self._followers[follower]
            if state.sent < min(self._sequence, state.acked + MAX_UNACKED_FRAMES):
                by_last_frame.setdefault(state.sent, []).append(follower)
                state.sent = self._sequence
        for last, group in by_last_frame.items():
            if last not in self._delta_cache:
                changes = {name: value for name, value in self.frame.items() if self._changed_in[name] > last}
                changes["shared"] = self._sequence
                self._delta_cache[last] = json.dumps(changes, separators=(",", ":"))
            self._send(self._delta_cache[last], group)

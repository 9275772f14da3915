"""The queue of browser events that arrive during a replay."""

from collections import deque
from collections.abc import Sequence

from gridq.session.drivers import DeferringDriver
from gridq.session.session import Session
from qcore.settings import DEFAULTS, WORLD_SETTINGS
from qcore.validation import InputError

IMMEDIATE_EVENTS = ("hello", "stop", "storage_full", "dismiss", "theme", "more")  # none depends on the run

MAX_EVENTS, MAX_CHARACTERS = 500, 12_000_000  # the latter admits one upload


class EventQueue:
    """Defers events until the replay ends, so that each has the effect that it would have had then."""

    def __init__(self) -> None:
        self.events: deque[tuple[str, object, int]] = deque()  # name, value, and the value's length

    def defer_event(self, name: str, value: object, sessions: Sequence[Session]) -> bool:
        """Queue the event and return True, if earlier events wait or a driver of `sessions` defers it."""
        events, drivers = self.events, [session.driver for session in sessions]
        is_deferred = any(isinstance(each, DeferringDriver) and each.defers_event(name) for each in drivers)
        is_deferred |= not _is_slider(name) and is_solving(sessions)  # a step would block on the solve
        if name in IMMEDIATE_EVENTS or not (events or is_deferred):
            return False
        if (
            events
            and events[-1][0] == name
            and _is_continuous(name, value)
            and _is_continuous(*events[-1][:2])
        ):
            events.pop()
        length = len(str(value))
        if len(events) >= MAX_EVENTS or length + sum(event[2] for event in events) > MAX_CHARACTERS:
            raise InputError("Too many controls are waiting for the replay. Let it finish, or press Stop.")
        events.append((name, value, length))
        return True

    def take_due_event(self, sessions: Sequence[Session]) -> tuple[str, object] | None:
        """Remove and return the oldest event, unless one of `sessions` is in a replay or another jump."""
        is_due = self.events and not (is_solving(sessions) or any(session.is_jumping for session in sessions))
        return self.events.popleft()[:2] if is_due else None


def is_solving(sessions: Sequence[Session]) -> bool:
    """Return whether a run of `sessions` follows an optimal policy that has not been solved for yet."""
    return any(session.run.learner.unsolved_gamma is not None for session in sessions)


def _is_continuous(name: str, value: object) -> bool:
    """Return whether the event reports a position, which the next one of its kind supersedes."""
    return _is_slider(name) or (isinstance(value, dict) and value.get("kind") == "hover")


def _is_slider(name: str) -> bool:
    name = name.removeprefix("a_").removeprefix("b_")  # the Compare tab's learners
    return name == "rewind" or name in DEFAULTS or name in WORLD_SETTINGS

"""What a teacher and a class have in common. It lives in one process, and browsers keep a copy."""

import json
import secrets
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import Protocol

import segno

from gridq.classroom.broadcast import Broadcast, CallLater, SendToAll, send_to_each
from gridq.classroom.poll import Poll, Polls
from gridq.live.connection import Connection
from gridq.sharing.scene import Scene
from gridq.ui.page import Page
from gridq.ui.view import Frame

PRESENTER_TIMEOUT_SECONDS = (
    10  # that the class waits for a teacher whose page has gone, as it does in a reload
)
INSPECT_INTERVAL_SECONDS = 0.5  # between two updates of a cell that a follower is inspecting


class Presenter(Protocol):
    """One of the teacher's pages."""

    page: Page
    connection: Connection

    def get_snapshot(self) -> Scene | None: ...


class Member(Protocol):
    """A student's page."""

    connection: Connection
    voter: str
    is_following: bool

    def resubmit_vote(self) -> None: ...


class Room:
    def __init__(self, address: str, key: str, call_later: CallLater, send: SendToAll = send_to_each) -> None:
        """`address` is the students'. With no `key` nobody can present, and all have runs of their own."""
        self.address, self._key, self._call_later = address, key, call_later
        self.broadcast, self.polls = Broadcast(call_later, send), Polls()
        self.teachers: list[Presenter] = []
        self.presenter: Presenter | None = None  # the teacher's page that was last used
        self.students: set[Member] = set()
        self.inspectors: set[Member] = set()
        self.is_enabled = True  # the teacher's switch
        self.recall_id = ""  # it changes each time that the teacher brings everyone back
        self.snapshot: Scene | None = None  # where the teacher left off, for followers to go on from
        self.snapshot_id = ""
        self._id = secrets.token_hex(4)  # by which it knows a copy from before a restart
        self._has_just_restarted = False  # the teacher's page is back, and not yet used
        self._notified_state: object = None  # the state that everyone was last told of
        self._inspection_is_due = False

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    def is_valid_key(self, raw_value: object) -> bool:
        is_text = isinstance(raw_value, str) and raw_value.isascii()
        return self.has_key and is_text and secrets.compare_digest(str(raw_value), self._key)

    @cached_property
    def qr_code(self) -> str:
        """The address as a QR code, in SVG."""
        return segno.make(self.address, micro=False).svg_inline(omitsize=True, light="#fff", border=3)

    @property
    def is_presenting(self) -> bool:
        return bool(self.is_enabled and self.presenter and self.broadcast.frame)

    @property
    def poll(self) -> Poll | None:
        return self.polls.current if self.is_presenting else None

    def count_students(self) -> tuple[int, int]:
        """How many browsers are here, and how many of them follow."""
        following = {student.voter for student in self.students if student.is_following}
        return len({student.voter for student in self.students}), len(following)

    # Coming and going

    def add_teacher(self, teacher: Presenter, backup: object) -> None:
        self.teachers.append(teacher)
        with suppress(ValueError, TypeError, KeyError):  # it was kept by another version
            if self._restore_backup(backup):
                self._has_just_restarted = True
        if not (
            self._has_just_restarted and backup in (None, [None, None])
        ):  # a restart opens a blank tab too
            self.presenter = teacher

    def set_presenter(self, teacher: Presenter) -> None:
        self.presenter, self._has_just_restarted = teacher, False

    def remove_teacher(self, teacher: Presenter) -> None:
        self.teachers.remove(teacher)
        self._has_just_restarted &= self.presenter is not teacher
        self._call_later(PRESENTER_TIMEOUT_SECONDS, partial(self._expire_presenter, teacher))

    def _expire_presenter(self, teacher: Presenter) -> None:
        if self.presenter is teacher:
            if self.is_enabled:
                self.set_snapshot(teacher.get_snapshot())
            self.presenter = self.teachers[-1] if self.teachers else None
            self.notify_all()

    def set_snapshot(self, snapshot: Scene | None) -> None:
        self.snapshot, self.snapshot_id = snapshot, secrets.token_hex(4) if snapshot else ""

    def remove_student(self, student: Member) -> None:
        self.students.discard(student)
        self.inspectors.discard(student)
        self.broadcast.remove_follower(student.connection)
        self.notify_teachers()

    # Keeping everyone up to date

    def publish_frame(self, frame: Frame) -> None:
        """The presenter's page, as followers may see it."""
        self.broadcast.queue_frame(frame)
        if self.inspectors and not self._inspection_is_due:
            self._inspection_is_due = True
            self._call_later(INSPECT_INTERVAL_SECONDS, self._refresh_inspectors)

    def _refresh_inspectors(self) -> None:
        self._inspection_is_due = False
        _invalidate_frames(self.inspectors)

    def notify_all(self) -> None:
        """Only if there is news, since each of them then needs a frame of its own."""
        poll = self.poll
        state = self.presenter, self.is_presenting, self.recall_id, poll, poll and poll.stage
        if state != self._notified_state:
            self._notified_state = state
            self.broadcast.flush_frame()
            _invalidate_frames([*self.students, *self.teachers])

    def notify_teachers(self) -> None:
        _invalidate_frames(self.teachers)

    def recall_students(self) -> None:
        self.is_enabled, self.recall_id = True, secrets.token_hex(4)

    # What the teacher's browser keeps

    def to_json(self) -> str:
        """All but the earlier polls, which seldom change and so go apart."""
        poll = self.polls.current
        return json.dumps(
            [self._id, self.is_enabled, self.recall_id, self.polls.dismissed, poll and poll.to_json()]
        )

    def _restore_backup(self, backup: object) -> bool:
        """Whether it was a copy from before a restart."""
        match backup:
            case [str(state), str(history)] if json.loads(state)[0] != self._id:
                _, is_enabled, recall_id, self.polls.dismissed, current = json.loads(state)
                self.is_enabled, self.recall_id = bool(is_enabled), self.recall_id or str(recall_id)
                polls = [Poll.from_json(line) for line in history.split("\n") if line]
                self.polls.merge_backup(polls, Poll.from_json(current) if current else None)
                for student in self.students:
                    student.resubmit_vote()
                return True
        return False


def _invalidate_frames(pages: Iterable[Presenter | Member]) -> None:
    for each in pages:
        each.connection.invalidate_frame()

"""A student in a room: follows the teacher or explores their own run, and votes."""

import json
import secrets
from collections.abc import Callable
from contextlib import suppress

from gridq.classroom import render
from gridq.classroom.poll import Stage
from gridq.classroom.question import CELL, encode_cell
from gridq.classroom.room import Room
from gridq.live.connection import Connection
from gridq.sharing.scene import Scene
from gridq.templates import render_cached_macro
from gridq.ui.learn.inspector import Inspector
from gridq.ui.page import Page
from gridq.ui.view import Frame, Pointer
from qcore.env import Position
from qcore.validation import InputError

EXPLORE_BLOCKED = "You can explore once the teacher has shown the answer."


def is_hover_event(value: object) -> bool:
    """Return whether `value` is a pointer event that changes no state."""
    return isinstance(value, dict) and value.get("kind") in ("hover", "leave")


class Student:
    """`page` is created lazily, so a student who only follows has none on the server."""

    def __init__(
        self,
        room: Room,
        page_factory: Callable[[], Page],
        connection: Connection,
        handshake: Frame,
        *,
        is_embed: bool,
    ) -> None:
        """An embed follows only while a question is open."""
        self.room, self.connection, self.is_embed = room, connection, is_embed
        self._page_factory, self._handshake = page_factory, handshake
        self._page: Page | None = None
        self.voter = str(handshake.get("voter") or secrets.token_hex(6))[:16]
        self.is_following = False
        self.notice = ""
        self._has_run = False  # they have modified or chosen a run of their own
        self._recall_id: str | None = None  # `room.recall_id` when they began exploring; None to follow
        self._snapshot_id = ""  # `room.snapshot_id` when they last opened the teacher's scene
        self._notice_poll: object = None  # the poll that was open when `notice` was set
        self._inspected_cell: Position | None = None
        self._inspected_grid: object = None  # (tab, world name) when the cell was tapped
        self._last_vote: tuple[str, str] | None = None  # (poll id, vote), from browser storage
        with suppress(ValueError, TypeError, RecursionError):
            id, vote = json.loads(str(handshake.get("kept_vote")))
            self._last_vote = str(id), str(vote)

    def join_room(self, *, has_link: bool) -> None:
        """Join the room, exploring if `has_link`. State stored before a reload takes precedence."""
        self._has_run, self._recall_id = has_link, self.room.recall_id if has_link else None
        match self._handshake.get("kept_place"):
            case [bool(has_run), str() | None as recall_id, str(snapshot_id)]:
                self._has_run, self._recall_id, self._snapshot_id = has_run, recall_id, snapshot_id
        self.room.students.add(self)
        if (poll := self.room.polls.current) and self.voter not in poll.votes:
            self.resubmit_vote()
        self.room.notify_teachers()

    def resubmit_vote(self) -> None:
        """Submit the stored vote again, since the teacher's backup may predate it."""
        if (poll := self.room.polls.current) and self._last_vote and self._last_vote[0] == poll.id:
            with suppress(InputError):
                self.room.polls.record_vote(self.voter, self._last_vote[1])

    @property
    def page(self) -> Page:
        if not self._page:
            self._page = self._page_factory()
            self._page.handle_event("hello", self._handshake)
        self._page.lessons.progress.set_hosted(self.room.student_lessons)
        return self._page

    def should_follow(self) -> bool:
        if self.is_embed or self.room.is_answer_hidden:
            return self.room.is_answer_hidden
        is_exploring = self._recall_id is not None and self.room.recall_id in ("", self._recall_id)
        return self.room.is_presenting and not is_exploring

    def _sync_following(self) -> None:
        if self.room.is_answer_hidden:  # they stay to see the answer
            self._recall_id = None
        if self.should_follow() == self.is_following:
            return
        self.is_following, self.notice = not self.is_following, ""
        self._inspect_cell(None)
        self.connection.reset_frame()
        if self.is_following:
            self.room.broadcast.add_follower(self.connection)
        else:
            self.room.broadcast.remove_follower(self.connection)
            if not self._has_run and self.room.snapshot:
                self._open_scene(self.room.snapshot)
        self.room.notify_teachers()

    def _open_scene(self, scene: Scene) -> None:
        self._handshake = self._handshake | {"kept": None}  # skip replaying the stored scene
        self._snapshot_id = self.room.snapshot_id
        self.page.open_scene(scene)
        self.page.session.show_notice("")

    def _start_exploring(self) -> None:
        if not ((teacher := self.room.presenter) and self.room.is_presenting):
            if self.room.snapshot:
                self._open_scene(self.room.snapshot)
            return
        if not (scene := teacher.get_snapshot()):
            raise InputError(EXPLORE_BLOCKED)
        self._open_scene(scene)
        self._has_run, self._recall_id = True, self.room.recall_id

    @property
    def is_busy(self) -> bool:
        return not self.is_following and self._page is not None and self._page.is_busy

    def run_slice(self, seconds: float, deadline: float) -> None:
        self._sync_following()
        if self.room.poll is not self._notice_poll:
            self.notice = ""
        if self._inspected_cell and self._inspected_grid != self._get_teacher_grid():
            self._inspect_cell(None)
        if not self.is_following:
            self.page.run_slice(seconds, deadline)

    def render_frame(self) -> Frame:
        room, poll = self.room, self.room.poll
        vote = poll.votes.get(self.voter) if poll else None
        has_offer = room.snapshot_id not in ("", self._snapshot_id)
        frame = render.render_student(
            room, vote, is_following=self.is_following, has_run=self._has_run, has_offer=has_offer
        )
        frame["kept_place"] = [self._has_run, self._recall_id, self._snapshot_id]
        if poll and vote is not None:
            frame["kept_vote"] = json.dumps([poll.id, vote])
        if not self.is_following:
            page_frame = self.page.render_frame()
            return page_frame | frame | {"tip": page_frame.get("tip", "")}
        notice = render_cached_macro("page/fragments.notice", self.notice)
        tooltips = self._render_tooltips()
        frame["tip"] += tooltips.pop("tip")
        cleared = {"discarded": "", "stopped": "", "sharing": "", "keys": [], "playing": False}
        return frame | tooltips | cleared | {"notice": notice}

    def _render_tooltips(self) -> Frame:
        tooltips = dict.fromkeys(("tip", "a_tip", "b_tip"), "")
        if (teacher := self.room.presenter) and self._inspected_cell and not self.room.is_answer_hidden:
            for name, session in teacher.page.sessions.items():
                inspector = Inspector(session, "followed_")  # a prefix suppresses the click hint
                inspector.position = self._inspected_cell
                tooltips[f"{name.lower()}_tip".lstrip("_")] = inspector.render_frame()["tip"]
        return tooltips

    def take_events(self) -> Frame:
        return self._page.take_events() if self._page and not self.is_following else {}

    def handle_failure(self, message: str) -> Frame:
        return self.page.handle_failure(message)

    def handle_event(self, name: str, value: object) -> None:
        self._sync_following()
        if name.startswith("room_") or self.is_following:
            try:
                self._handle_control(name, value)
            except InputError as error:
                self.show_notice(str(error))
        else:
            self._has_run |= not is_hover_event(value)
            self.page.handle_event(name, value)
        self._sync_following()

    def show_notice(self, notice: str) -> None:
        if self.is_following:
            self.notice, self._notice_poll = notice, self.room.poll
        else:
            self.page.session.show_notice(notice)

    def _handle_control(self, name: str, value: object) -> None:
        poll = self.room.poll
        if name.endswith("board"):
            self._handle_pointer(value)
            return
        self.notice = ""
        if name == "room_explore":
            self._start_exploring()
        elif name == "room_resume":
            if self.room.is_answer_hidden:
                raise InputError(EXPLORE_BLOCKED)
            self._recall_id = self.room.recall_id
        elif name == "room_follow":
            self._recall_id = None
        elif name.startswith("room_vote:"):
            if not poll or name != f"room_vote:{poll.id}" or poll.question.kind == CELL:
                raise InputError("The teacher has closed that question.")
            self._submit_vote(value)

    def _submit_vote(self, raw_value: object) -> None:
        self.room.polls.record_vote(self.voter, raw_value)
        self.room.notify_teachers()

    def _handle_pointer(self, value: object) -> None:
        teacher, poll = self.room.presenter, self.room.poll
        if not (teacher and (pointer := Pointer.parse_event(value, teacher.page.session.run.world))):
            return
        if pointer.kind == "tap" and poll and poll.question.kind == CELL and poll.stage == Stage.OPEN:
            self._submit_vote(encode_cell(pointer.position))
        elif pointer.kind == "tap":
            self._inspect_cell(None if pointer.position == self._inspected_cell else pointer.position)

    def _inspect_cell(self, cell: Position | None) -> None:
        self._inspected_cell, self._inspected_grid = cell, self._get_teacher_grid()
        (self.room.inspectors.add if cell else self.room.inspectors.discard)(self)

    def _get_teacher_grid(self) -> object:
        teacher = self.room.presenter
        return teacher and (teacher.page.session.tab, teacher.page.session.run.world.name)

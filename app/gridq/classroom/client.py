"""One browser in a room. Its handshake determines whether it is a teacher or a student."""

from collections.abc import Callable, Mapping
from functools import cached_property

from gridq.classroom import render
from gridq.classroom.room import Room
from gridq.classroom.student import Student, is_hover_event
from gridq.classroom.teacher import Teacher
from gridq.live.connection import Connection
from gridq.ui.layout import render_layout
from gridq.ui.page import Page
from gridq.ui.view import Frame

WRONG_KEY = "That is not this room's key, so you are here as a student. Use the address that gridq printed."
NO_ROOM = "Nobody can present here, since a room needs one process. Start gridq without --num-procs."
NO_COMMANDS = "This page takes no commands while it is the teacher's, or follows the teacher."


class ClassroomClient:
    """A `FrameSource` that delegates to a `Teacher` or a `Student`."""

    connection: Connection

    def __init__(self, room: Room, page_factory: Callable[[], Page], link_params: Mapping[str, str]) -> None:
        """`page_factory` creates the client's own page, and `link_params` are its URL's link parameters."""
        self.room, self._page_factory = room, page_factory
        self._has_link, self._is_embed = bool(link_params), link_params.get("view") == "embed"
        self.html = render_layout(whole_page=True)
        self.teacher: Teacher | None = None
        self.student: Student | None = None
        self._teacher_frame: Frame = {}
        self._error_reply: Frame = {}  # the reply to a host page's command, until it is sent

    @cached_property
    def _student_page(self) -> Page:
        page = self._page_factory()
        page.lessons.progress.set_hosted(self.room.student_lessons)
        return page

    def attach_connection(self, connection: Connection) -> None:
        self.connection = connection
        connection.on_broadcast_ack = lambda number: self.room.broadcast.acknowledge_frame(connection, number)
        connection.on_close = self.leave_room

    def leave_room(self) -> None:
        if self.teacher:
            self.room.remove_teacher(self.teacher)
        if self.student:
            self.room.remove_student(self.student)

    def _handle_handshake(self, handshake: Frame) -> None:
        room, key = self.room, handshake.pop("teacher", None)
        if self._is_embed:  # an iframe shares the storage of its tab, which may be the teacher's
            key = None
        if room.is_valid_key(key):
            self.teacher = Teacher(room, self._page_factory(), self.connection, handshake)
            room.add_teacher(self.teacher, handshake.get("kept_room"))
            return
        self.student = Student(
            room, lambda: self._student_page, self.connection, handshake, is_embed=self._is_embed
        )
        self.student.join_room(has_link=self._has_link)
        self.student.handle_event("room_ping", None)
        if key:
            self.student.show_notice(WRONG_KEY if room.has_key else NO_ROOM)

    def handle_event(self, name: str, value: object) -> None:
        if not (self.teacher or self.student):
            self._handle_handshake(dict(value) if name == "hello" and isinstance(value, dict) else {})
        elif name in ("hello", "room_ping"):  # a second handshake would grant a second vote
            return
        elif name == "command" and (not self.student or self.student.should_follow()):
            command_id = value.get("id") if isinstance(value, dict) else None
            self._error_reply = {
                "replies": [{"id": command_id if type(command_id) is int else 0, "error": NO_COMMANDS}]
            }
        elif self.student:
            self.student.handle_event(name, value)
        elif self.teacher:
            if not is_hover_event(value):
                self.room.set_presenter(self.teacher)
            self.teacher.handle_event(name, value)

    @property
    def is_busy(self) -> bool:
        return self.teacher.page.is_busy if self.teacher else bool(self.student and self.student.is_busy)

    def run_slice(self, seconds: float, deadline: float) -> None:
        if self.teacher:
            self.teacher.page.run_slice(seconds, deadline)
            self._teacher_frame = self.teacher.present_frame()
        elif self.student:
            self.student.run_slice(seconds, deadline)

    def render_frame(self) -> Frame:
        if self.teacher:
            return self._teacher_frame
        if self.student:
            return self.student.render_frame()
        # The initial frame, before the handshake:
        if self.room.is_answer_hidden or (self.room.is_presenting and not self._has_link):
            return self.room.broadcast.frame | render.render_student(self.room, None, is_following=True)
        return self._student_page.render_frame()

    def take_events(self) -> Frame:
        source = self.teacher.page if self.teacher else self.student
        error, self._error_reply = self._error_reply, {}
        return (source.take_events() if source else {}) | error

    def handle_failure(self, message: str) -> Frame:
        source = self.teacher.page if self.teacher else self.student or self._student_page
        return source.handle_failure(message)

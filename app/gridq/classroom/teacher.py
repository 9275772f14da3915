"""The teacher's view: broadcasts the page, opens polls, and advances them to the tally and the answer."""

from functools import partial

from gridq.classroom import render
from gridq.classroom.poll import Poll, Stage
from gridq.classroom.question import ALOUD, BEST_ACTION, LESSON, NEXT_CHANGE, PREDICT
from gridq.classroom.question_factory import build_ad_hoc_question, get_page_question, run_until_change
from gridq.classroom.room import Room
from gridq.lessons.catalog import LESSONS
from gridq.lessons.playback import compute_checksum
from gridq.live.connection import Connection
from gridq.session.drivers import Jump, Task
from gridq.session.session import UPDATE
from gridq.settings import TABS
from gridq.sharing.restore import Replay
from gridq.sharing.scene import Scene
from gridq.sharing.scope import Scope
from gridq.ui.audience import Spoiler
from gridq.ui.page import Page
from gridq.ui.view import Frame, KeyBindings, View
from qcore import Run
from qcore.validation import InputError, parse_boolean, parse_choice

MAX_STEPS = 50_000  # limit on the search for the next changed value
CARD_SPOILERS = {"curve": Spoiler.CURVE, "update": Spoiler.UPDATE}  # by the name of a lesson's card


class Teacher(View):
    """It is inserted as its page's first view, so its key bindings take precedence over a lesson's."""

    tabs = tuple(TABS)

    def __init__(self, room: Room, page: Page, connection: Connection, handshake: Frame) -> None:
        super().__init__(page.session)
        page.run_loader()  # the room needs the teacher's scene at once, from the link and then from storage
        page.handle_event("hello", handshake)
        page.run_loader()
        self._synced_run: Run | None = self.session.run if handshake.get("kept") else None
        self.room, self.page, self.connection = room, page, connection
        self._reveal_jump: Jump | None = None
        self._history_cache: tuple[list[Poll], str] = [], ""  # a history and its serialization
        page.views.insert(0, self)

    @property
    def poll(self) -> Poll | None:
        return self.room.poll if self.room.presenter is self else None

    @property
    def _is_replaying(self) -> bool:
        """Whether a run is replaying. Its intermediate states may include a held update's answer."""
        return any(isinstance(each.driver, Replay) for each in (self.session, *self.page.sessions.values()))

    @property
    def withheld_spoilers(self) -> Spoiler:
        """The kinds of content that would reveal the answer to the current poll."""
        if not ((poll := self.room.polls.current) and poll.is_answer_hidden):
            return Spoiler.NONE
        withheld = Spoiler.EXPLANATION
        if self.session.tab == "lessons" and (playback := self.page.lessons.progress.playback):
            for card in CARD_SPOILERS.keys() - playback.cards:
                withheld |= CARD_SPOILERS[card]
        return withheld

    @property
    def _can_reopen(self) -> bool:
        """Whether voting can resume: only until the run starts to reveal the answer."""
        if not ((poll := self.poll) and poll.stage == Stage.TALLY) or self.session.driver:
            return False
        staged = None if poll.question.is_ad_hoc else get_page_question(self.page.lessons.progress)
        return not staged or staged[1] == Stage.OPEN

    @property
    def _is_live(self) -> bool:
        return self.room.presenter is self and self.room.is_enabled and not self._is_replaying

    def handle_event(self, name: str, value: object) -> None:
        self.page.handle_event(name, value)
        if self._is_live:  # before any student's turn, which may precede this page's next frame
            self._sync_poll()

    def present_frame(self) -> Frame:
        """Synchronize the room with the page, broadcast it, and return the teacher's own frame."""
        room, is_live = self.room, self._is_live
        if is_live:
            self._sync_poll()
        poll = room.polls.current if room.presenter is self and room.is_answer_hidden else None
        # A lesson withholds them itself, until its run starts. This page is projected, so it has none either.
        self.session.withhold_exact(self, bool(poll and poll.question.source != LESSON))
        frame = self.page.render_frame()
        if is_live:
            room.publish_frame(self.page.render_follower_frame(self.withheld_spoilers))
        room.notify_all()
        world, is_presenter = self.session.run.world, room.presenter is self
        overlay = render.render_teacher(room, self.poll, world, is_presenter, can_reopen=self._can_reopen)
        overlay["tip"] += frame.get("tip", "")
        return frame | overlay | {"kept_room": room.to_json(), "kept_polls": self._serialize_history()}

    def _sync_poll(self) -> None:
        """Make the current poll match the page. A new run opens its question again, even if dismissed."""
        polls, staged = self.room.polls, get_page_question(self.page.lessons.progress)
        is_new_run, self._synced_run = self.session.run is not self._synced_run, self.session.run
        if is_new_run:
            polls.dismissed = None
        if (poll := polls.current) and poll.question.source == ALOUD:
            is_new = staged and (is_new_run or staged[0].digest != poll.question.digest)
            if not (staged and is_new and staged[1] == Stage.OPEN):
                return
        elif poll and poll.question.is_ad_hoc:
            is_revealing = self._reveal_jump is not None and self.session.driver is self._reveal_jump
            is_current = compute_checksum(self.session.run) == poll.question.digest
            if is_revealing or (is_current and self.session.tab != "compare"):
                return
        polls.sync_question(staged)

    def _serialize_history(self) -> str:
        if (history := self.room.polls.history) is not self._history_cache[0]:  # each change makes a new list
            self._history_cache = history, "\n".join(poll.to_json() for poll in history)
        return self._history_cache[1]

    def get_snapshot(self) -> Scene | None:
        """Return the scene for a student to continue from, or None if it would reveal an answer."""
        if self._is_replaying:
            return None
        self._sync_poll()
        return None if (poll := self.room.polls.current) and poll.is_answer_hidden else self._capture_scene()

    def _capture_scene(self) -> Scene:
        scene = self.page.build_scene(visible_only=True).select_fields(Scope.STUDENT)
        if self.page.lessons.progress.lesson_name not in (None, *LESSONS, *self.room.student_lessons):
            scene.page.pop("lessons", None)
            if scene.page.get("tab") == "lessons":
                del scene.page["tab"]
        return Scene.from_json(scene.to_json())

    def get_key_bindings(self) -> KeyBindings:
        keys: KeyBindings = {"b": self.on_room_call}
        if not self.room.is_enabled:
            return keys
        poll, tab = self.room.polls.current, self.session.tab
        forward = ("PageDown", "ArrowRight") if tab == "lessons" else ("PageDown",)
        back = ("PageUp", "ArrowLeft") if tab == "lessons" else ("PageUp",)
        if poll:
            keys |= dict.fromkeys(forward, self.on_room_next) | dict.fromkeys(back, self.on_room_back)
        elif tab == "learn" and self.session.display.predict:
            keys["PageDown"] = self.session.step_run
        elif tab == "learn":
            keys["PageDown"] = partial(self.on_room_ask, NEXT_CHANGE)
            keys["PageUp"] = partial(self.on_room_ask, BEST_ACTION)
        elif tab != "lessons":
            keys["PageDown"] = partial(self.on_room_ask, ALOUD)
        return keys

    def on_room_next(self, _: object = None) -> None:
        """Advance the poll from voting to the tally, to the answer, and to the next question."""
        if not (poll := self.poll):
            return
        source = poll.question.source
        if poll.stage == Stage.OPEN and poll.votes:
            poll.stage = Stage.TALLY
        elif poll.question.is_ad_hoc and not poll.is_answer_hidden:
            self.on_room_close()
        elif source == NEXT_CHANGE:
            poll.stage, self._reveal_jump = Stage.TALLY, Jump(self._reveal_next_change(poll))
            self.session.start_driver(self._reveal_jump)
        elif source == BEST_ACTION:
            poll.stage = Stage.ANSWER
        elif self.session.tab == "lessons" and (source == LESSON or self._is_lesson_prediction()):
            self.page.lessons.progress.go_forward()
        elif self.session.held_update:
            self.session.hold_update(UPDATE)
        else:
            self.session.step_run()
        self._sync_poll()

    def _is_lesson_prediction(self) -> bool:
        """Return whether the current lesson scene enabled Predict."""
        scene = self.page.lessons.progress.scene
        return bool(scene and scene.display["predict"])

    def _reveal_next_change(self, poll: Poll) -> Task:
        run = self.session.run
        correct = yield from run_until_change(run, MAX_STEPS)
        poll.question = poll.question._replace(correct=correct, digest=compute_checksum(run))
        poll.stage = Stage.ANSWER
        self.session.release_update()
        if not correct:
            self.session.show_notice(f"No value changed in {MAX_STEPS:,} steps.")

    def on_room_back(self, _: object = None) -> None:
        if not (poll := self.poll):
            return
        if self._can_reopen:
            poll.stage = Stage.OPEN
        elif self.session.tab == "lessons" and not poll.question.is_ad_hoc:
            self.page.lessons.progress.go_back()
        else:
            self.on_room_close()
        self._sync_poll()

    def on_room_ask(self, source: object) -> None:
        question = parse_choice("question", source, NEXT_CHANGE, BEST_ACTION, PREDICT, ALOUD)
        self.room.is_enabled, self._synced_run = True, self.session.run
        if question == PREDICT:
            self._ask_prediction()
            return
        if question != ALOUD:
            self.session.stop_driver()
            self.session.release_update()  # the question refers to the run's latest state
        self.room.polls.open_poll(build_ad_hoc_question(question, self.page.lessons.progress))
        if question == BEST_ACTION:
            self.session.select_cell(None)  # a planner's card would show the cell's backup

    def _ask_prediction(self) -> None:
        if self.session.tab not in ("learn", "lessons"):
            raise InputError("That question needs the update card. Ask it on the Learn tab.")
        self.room.polls.close_poll()
        self.session.set_display(predict=True)
        self.session.step_run()
        if not get_page_question(self.page.lessons.progress):
            raise InputError("This step has no number to work out by hand.")

    def on_room_close(self, _: object = None) -> None:
        if (poll := self.poll) and not poll.question.is_ad_hoc:
            self.room.polls.dismissed = poll.question.digest
        self.room.polls.close_poll()

    def on_room_present(self, is_enabled: object) -> None:
        self.room.is_enabled = parse_boolean("Present", is_enabled)
        self.room.set_snapshot(self._capture_scene())

    def on_room_call(self, _: object = None) -> None:
        self.room.recall_students()

    def on_room_csv(self, _: object) -> None:
        self.session.queue_download("gridq-tallies.csv", self.room.polls.to_csv())

"""The Lessons tab: renders a `LessonProgress`, and maps controls and keys to it."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from gridq.lessons.catalog import CUSTOM_LESSON, LESSONS, SECTIONS, load_built_in_lesson
from gridq.lessons.format import MAX_BYTES, MAX_ITEMS, Lesson, read_lesson
from gridq.lessons.progress import LessonProgress, Phase
from gridq.lessons.record import Entries, is_finished
from gridq.session.session import Session
from gridq.templates import render_cached_macro, render_macro
from gridq.ui.upload import decode_upload
from gridq.ui.view import Frame, Inputs, KeyBindings, View
from qcore.validation import InputError, coerce_number, parse_choice

HEADINGS = {names[0]: title for title, names in SECTIONS.items()}  # by the first lesson of each section


class RecordView(View):
    """The marks on finished lessons, and the controls of the record. Followers receive neither."""

    def __init__(self, progress: LessonProgress) -> None:
        super().__init__(progress.session)
        self.progress, self.record = progress, progress.record

    def get_inputs(self) -> Inputs:
        return self.record.entries, self.progress.hosted, self.progress.custom

    @staticmethod
    def render_outputs(entries: Entries, hosted: Mapping[str, Lesson], custom: Lesson | None) -> Frame:
        lessons = {name: load_built_in_lesson(name) for name in LESSONS} | dict(hosted)
        lessons |= {CUSTOM_LESSON: custom} if custom else {}
        marks = {
            f"finished:{name}": {"hidden": not is_finished(entries, name, it)} for name, it in lessons.items()
        }
        return marks | {"lesson_record": render_cached_macro("lessons/lessons.record", len(entries))}

    def on_record_download(self, _: object) -> None:
        self.session.queue_download("gridq-answers.csv", self.record.format_csv())

    def on_record_clear(self, _: object) -> None:
        self.record.clear_entries()


class Lessons(View):
    tabs = ("lessons",)
    scene_key = "lessons"
    follower_outputs = ("lesson_card", "lesson_layout")

    def __init__(self, session: Session, hosted: Mapping[str, Lesson] | None = None) -> None:
        super().__init__(session)
        self.progress = LessonProgress(session, hosted or {})
        self._record_view = RecordView(self.progress)

    @property
    def children(self) -> tuple[View, ...]:
        return (self._record_view,)

    def handle_handshake(self, handshake: dict[str, object]) -> None:
        self.progress.record.load_entries(handshake.get("record"))

    def sync_state(self) -> None:
        self.progress.sync_phase()
        self.progress.has_shown_list |= not self.progress.lesson
        self.session.withhold_exact(self, self.progress.withholds_exact)

    def get_inputs(self) -> Inputs:
        progress = self.progress
        layout = {
            "data-cards": " ".join(progress.playback.cards if progress.playback else ()),
            "data-page": "scene" if progress.scene else "text",
            "data-confined": progress.is_confined,
        }
        if not (lesson := progress.lesson):
            built_in = {name: load_built_in_lesson(name) for name in LESSONS}
            others = progress.hosted, progress.custom, progress.available_bookmark
            return layout, "lesson_list", built_in, HEADINGS, *others, MAX_BYTES
        if progress.scene:
            is_paused = progress.phase == Phase.RUN and not self.session.driver
            state = progress.phase, progress.guess, progress.grade_guess(), progress.is_stale, is_paused
            return layout, "scene_page", lesson, progress.page_index, *state
        has_next = bool(progress.next_lesson_name)
        return layout, "question_page", lesson, progress.revealed, has_next, progress.is_confined

    @staticmethod
    def render_outputs(layout: Frame, macro: str, *arguments: object) -> Frame:
        return {"lesson_card": render_macro(f"lessons/lessons.{macro}", *arguments), "lesson_layout": layout}

    def handle_tab_leave(self) -> None:
        self.progress.suspend_lesson()
        self.session.withhold_exact(self, False)

    def handle_tab_enter(self) -> None:
        self.progress.resume_lesson()

    def save_state(self, *, shared: bool = False) -> object:
        return self.progress.save_state(shared=shared)

    def get_scene_inputs(self) -> object:
        return self.progress.get_version()

    def load_state(self, saved: object) -> None:
        self.progress.load_state(saved)
        self.session.withhold_exact(self, False)  # the scene may be on another tab

    def get_key_bindings(self) -> KeyBindings:
        if not self.progress.lesson:
            return {"PageDown": self.on_lesson_resume}
        keys: KeyBindings = dict.fromkeys(("PageDown", "ArrowRight"), self.progress.go_forward)
        keys |= dict.fromkeys(("PageUp", "ArrowLeft"), self.progress.go_back)
        return keys | {{"play": " ", "step": "."}[name]: action for name, action in self._overrides.items()}

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        return (lambda _: self._overrides[name]()) if name in self._overrides else super().get_handler(name)

    @property
    def _overrides(self) -> dict[str, Callable[[], None]]:
        """The playback controls that the scene takes over, so that they cannot run past its end."""
        progress = self.progress
        if progress.phase == Phase.RUN:
            return {"play": self._toggle_playback, "step": progress.step_scene}
        return {"play": progress.play_scene} if progress.scene and progress.phase == Phase.ASK else {}

    def _toggle_playback(self) -> None:
        (self.session.stop_driver if self.session.is_playing else self.progress.play_scene)()

    def on_lesson(self, name: object) -> None:
        self.progress.open_page(str(name))

    def on_lesson_resume(self, _: object = None) -> None:
        first = CUSTOM_LESSON if self.progress.custom else (*self.progress.hosted, *LESSONS)[0]
        self.progress.open_page(*self.progress.available_bookmark or (first, 0))

    def on_lesson_list(self, _: object) -> None:
        self.progress.open_page(None)

    def on_lesson_scene(self, index: object) -> None:
        if pages := range(self.progress.page_count):
            self.progress.open_page(self.progress.lesson_name, parse_choice("page", index, *pages))

    def on_lesson_next(self, choice: object) -> None:
        """The choices, Skip and Next share this control name, so that the focus passes between them."""
        if choice in ("", None):
            self.progress.go_forward()
        elif choice == "skip":
            self.progress.skip_playback()
        elif self.progress.accepts_guess and (scene := self.progress.scene):  # a late click is ignored
            if choice != "run":  # that click follows the number box's blur, which may have sent an answer
                self.progress.guess = parse_choice("choice", choice, *range(len(scene.choices)))
            self.progress.play_scene()

    def on_lesson_answer(self, raw_value: object) -> None:
        if not (isinstance(number := coerce_number(raw_value), float) and math.isfinite(number)):
            raise InputError("Type your answer as a number, such as 0.25.")
        if (
            self.progress.accepts_guess
            and (scene := self.progress.scene)
            and scene.numeric_answer is not None
        ):
            self.progress.guess = number
            self.progress.play_scene()

    def on_lesson_back(self, _: object) -> None:
        self.progress.go_back()

    def on_lesson_reveal(self, index: object) -> None:
        self.progress.revealed ^= {parse_choice("question", index, *range(MAX_ITEMS))}

    def on_lesson_download(self, _: object) -> None:
        if (lesson := self.progress.lesson) and lesson.source:
            self.session.queue_download(f"{self.progress.lesson_name}-lesson.toml", lesson.source)

    def on_lesson_file(self, encoded: object) -> None:
        self.job = self.progress.open_custom(read_lesson(decode_upload(encoded)))

    def on_lesson_remove(self, _: object) -> None:
        self.progress.open_page(None)
        self.progress.custom = None

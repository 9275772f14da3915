"""A student's position in the lessons: the open lesson, its scene, and the phase of that scene."""

import math
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum, auto
from typing import Any

from gridq.lessons.catalog import CUSTOM_LESSON, LESSONS, load_built_in_lesson
from gridq.lessons.format import DISPLAY_KEYS, MAX_ITEMS, Lesson, LessonScene, parse_lesson
from gridq.lessons.playback import RUN_CHANGED, Playback, compute_checksum, validate_scenes
from gridq.lessons.record import AnswerRecord
from gridq.session.session import EXACT_MODES, Session
from gridq.settings import read_display
from gridq.text.explanation import get_tolerance, is_correct_answer
from gridq.text.numbers import format_number
from qcore.job import Job
from qcore.validation import InputError


class Phase(StrEnum):
    ASK = auto()
    RUN = auto()
    EXPLAIN = auto()


class LessonProgress:
    """A lesson has one page per scene, and a last page for its questions, if any."""

    def __init__(self, session: Session, hosted: Mapping[str, Lesson]) -> None:
        """`hosted` holds the lessons of a server or an export, by the name that links use."""
        self.session, self.hosted = session, hosted
        self.record = AnswerRecord(session)
        self.custom: Lesson | None = None  # the uploaded lesson
        self.has_shown_list = False
        self._explained_checksum = 0  # of the run that the explanation describes; 0 adopts the restored run
        self._exit_checksum: int | None = None  # of the run at `suspend_lesson`
        self._other_display: dict[str, Any] = {}  # the inactive display settings: the user's or the lesson's
        self._reset_page(None, 0)

    def _reset_page(self, name: str | None, index: int) -> None:
        self.lesson_name, self.page_index = name, index  # the name is None in the list of lessons
        self.phase = Phase.ASK
        self.guess: float | None = None  # an index into `scene.choices`, or else a typed number
        self.revealed: frozenset[int] = frozenset()  # indices into `lesson.questions`
        self.playback: Playback | None = None
        self.bookmark: tuple[str, int] | None = None  # the lesson name and page index to offer in the list
        self.is_stale = False  # whether the run differs from the one that the scene's text describes

    @property
    def lesson(self) -> Lesson | None:
        if (name := self.lesson_name) == CUSTOM_LESSON:
            return self.custom
        return self.hosted.get(name) or load_built_in_lesson(name) if name else None

    @property
    def scene(self) -> LessonScene | None:
        scenes = self.lesson.scenes if self.lesson else ()
        return scenes[self.page_index] if self.page_index < len(scenes) else None

    @property
    def page_count(self) -> int:
        return len(self.lesson.scenes) + bool(self.lesson.questions) if self.lesson else 0

    @property
    def is_confined(self) -> bool:
        """Whether an embed opened in this lesson, so that no control may lead out of it."""
        return self.session.display.view == "embed" and not self.has_shown_list

    @property
    def next_lesson_name(self) -> str | None:
        if self.is_confined:
            return self.lesson_name
        return LESSONS[LESSONS.index(self.lesson_name) + 1] if self.lesson_name in LESSONS[:-1] else None

    @property
    def accepts_guess(self) -> bool:
        """False after a failed playback, since retrying it would block the lesson."""
        return bool(self.phase == Phase.ASK and self.playback and not self.playback.has_failed)

    def grade_guess(self) -> tuple[str, bool]:
        """Return the text of `guess`, which is empty if there is none, and whether it is correct."""
        if self.guess is None or not (scene := self.scene):
            return "", False
        if (expected := scene.numeric_answer) is not None:
            return format_number(self.guess, 12), abs(self.guess - expected) <= get_tolerance(expected)
        return (choice := scene.choices[int(self.guess)]), choice == scene.answer

    def _record_prediction(self) -> None:
        update, answer = self.session.prediction or (None, 0.0)
        if update and update == self.session.run.last_update:
            self._record_answer(format_number(answer, 12), is_correct_answer(update, answer))
        else:
            self._record_answer("", False)

    def _record_answer(self, answer: str, is_correct: bool) -> None:
        if self.lesson_name and self.lesson and self.scene:
            self.record.add_answer(self.lesson_name, self.lesson, self.page_index, answer, is_correct)

    def _has_lesson(self, name: str) -> bool:
        return name in LESSONS or name in self.hosted or bool(name == CUSTOM_LESSON and self.custom)

    def set_hosted(self, hosted: Mapping[str, Lesson]) -> None:
        """Replace `hosted`. If that removes the open lesson, close it and keep a bookmark."""
        is_removed, self.hosted = self.lesson_name in self.hosted.keys() - hosted.keys(), hosted
        if is_removed:
            if self.session.tab != "lessons":  # the user's display settings are active already
                self._other_display = {}
            self._close_with_bookmark()
            self.session.show_notice("The teacher is presenting that lesson. You can play it afterwards.")

    def _close_with_bookmark(self) -> None:
        bookmark = str(self.lesson_name), self.page_index
        self.open_page(None)
        self.bookmark = bookmark

    @property
    def available_bookmark(self) -> tuple[str, int] | None:
        return self.bookmark if self.bookmark and self._has_lesson(self.bookmark[0]) else None

    @property
    def withholds_exact(self) -> bool:
        """Whether a question is open, on a scene whose author has not put the exact values on the grid."""
        if not (self.phase == Phase.ASK and (scene := self.scene)):
            return False
        displays = scene.display, *(command.display for command in scene.before)
        modes = [display["show"] for display in displays if "show" in display]
        return modes[-1] not in EXACT_MODES

    def open_page(self, name: str | None, index: int = 0) -> None:
        """Open page `index` of lesson `name`, or the list if `name` is None. A scene replaces the run."""
        if name is not None and not self._has_lesson(name):
            load_built_in_lesson(name)  # raises InputError with the nearest name
        self._stop_playback()
        if not name:
            self.session.set_display(**self._other_display)
            self._other_display = {}
        elif not self._other_display:
            self._other_display = {key: getattr(self.session.display, key) for key in DISPLAY_KEYS}
        self._reset_page(name, index)
        self._set_up_scene()

    def open_custom(self, lesson: Lesson) -> Job[None]:
        yield from validate_scenes(lesson)
        self.custom = lesson
        self.open_page(CUSTOM_LESSON)

    def go_forward(self) -> None:
        """Play the scene, skip its playback, reveal the next answer or open the next page."""
        if self.accepts_guess:
            self.play_scene()
        elif self.phase == Phase.RUN:
            self.skip_playback()
        elif not (lesson := self.lesson):
            return
        elif not self.scene and (hidden := set(range(len(lesson.questions))) - self.revealed):
            self.revealed |= {min(hidden)}
        elif self.page_index + 1 < self.page_count:
            self.open_page(self.lesson_name, self.page_index + 1)
        else:
            self.open_page(self.next_lesson_name)

    def go_back(self) -> None:
        """Restart a scene that has been played, or else open the previous page."""
        index = self.page_index - (self.phase == Phase.ASK)
        self.open_page(self.lesson_name if index >= 0 or self.is_confined else None, max(index, 0))

    def _set_up_scene(self) -> None:
        if self.scene:
            self.playback = Playback(self.session, self.scene)
            self.playback.set_up_scene()

    def play_scene(self) -> None:
        """Start or resume the playback, after setting the scene up again if the run was modified."""
        if self.playback and not (self.playback.is_unmodified and self.playback.is_verified):
            self._set_up_scene()
        if self.playback:
            self._record_answer(*self.grade_guess())
            self.phase = Phase.RUN
            self.playback.play_scene()

    def step_scene(self) -> None:
        if (playback := self.playback) and playback.is_unmodified and playback.is_ready:
            self.session.stop_driver()
            self.session.release_update()
            playback.advance_steps(1, math.inf, len(playback.commands))

    def skip_playback(self) -> None:
        if self.phase == Phase.RUN and self.playback:
            self.playback.is_skipping = True
            self.playback.play_scene()

    def _stop_playback(self) -> None:
        if self.playback and self.session.driver is self.playback:
            self.session.stop_driver()

    def sync_phase(self) -> None:
        """Go to EXPLAIN when the playback has finished, or back to ASK if it failed or the run changed."""
        session, playback = self.session, self.playback
        if not playback or (session.is_jumping and session.driver is not playback):
            return
        playback.adopt_run()
        is_unmodified = playback.is_unmodified
        if self.phase == Phase.RUN and (playback.has_failed or not is_unmodified):
            session.stop_driver()
            session.show_notice(session.notice or RUN_CHANGED)
            self.phase, self.guess = Phase.ASK, None
        elif self.phase != Phase.EXPLAIN and playback.is_finished and is_unmodified and not session.driver:
            is_predicting = playback.scene.display["predict"] and session.display.predict
            was_answered = is_predicting and not session.held_update and session.run.last_update
            if self.phase == Phase.RUN or was_answered:  # a prediction is answered on the update card
                self.phase, self._explained_checksum = Phase.EXPLAIN, compute_checksum(session.run)
                self._record_prediction()
        if self.phase == Phase.EXPLAIN:
            checksum = compute_checksum(session.run)
            self._explained_checksum = self._explained_checksum or checksum
            is_unmodified = checksum == self._explained_checksum
        self.is_stale = not is_unmodified

    def suspend_lesson(self) -> None:
        """Stop the playback and restore the user's display settings."""
        self._stop_playback()
        self._exit_checksum = compute_checksum(self.session.run)
        self._swap_display()

    def resume_lesson(self) -> None:
        """Undo `suspend_lesson`. If the run has changed since, keep it and open the list with a bookmark."""
        self._swap_display()
        if self.lesson_name and self.scene and self._exit_checksum != compute_checksum(self.session.run):
            self._close_with_bookmark()
        elif self.playback and not self.playback.is_ready:
            self.session.start_driver(self.playback)

    def _swap_display(self) -> None:
        current = {name: getattr(self.session.display, name) for name in self._other_display}
        self.session.set_display(**self._other_display)
        self._other_display = current

    def get_version(self) -> object:
        """Return a cheap value that changes with `save_state`, except when the session also changes."""
        page = self.lesson_name, self.page_index, self.phase, self.guess, self.revealed, self.is_stale
        playback = self.playback and (self.playback, self.playback.cards)
        return page, playback, self.custom, self._other_display, self._exit_checksum, self.bookmark

    def save_state(self, *, shared: bool = False) -> dict[str, object] | None:
        """An uploaded lesson contains its answers, so a `shared` state includes it only while it is open."""
        source = self.custom.source if self.custom and (self.lesson is self.custom or not shared) else None
        if not (self.lesson_name or source or self.bookmark):
            return None
        return {
            "name": self.lesson_name,
            "scene": self.page_index,
            "explained": self._explained_checksum if self.phase == Phase.EXPLAIN else None,
            "guess": self.guess,
            "revealed": sorted(self.revealed),
            "own": source,
            "setup": self._get_setup_checksum(),
            "running": self.phase == Phase.RUN,
            "playback": self.playback and self.playback.save_state(),
            "other_display": self._other_display,
            "left_as": self._exit_checksum,
            "bookmark": self.bookmark,
        }

    def _get_setup_checksum(self) -> int | None:
        return self.lesson.checksums[self.page_index] if self.lesson and self.scene else None

    def load_state(self, saved: object) -> None:
        """Restore the result of `save_state`, which is untrusted. An edited scene is set up again."""
        saved = saved if isinstance(saved, dict) else {}
        if isinstance(source := saved.get("own"), str):
            with suppress(InputError):
                self.custom = parse_lesson(source)
        self._reset_page(None, 0)
        self._exit_checksum, self._other_display = saved.get("left_as"), {}
        match saved:
            case {"name": str(name), "scene": int(index), "revealed": [*revealed]} if self._has_lesson(name):
                self.lesson_name = name
                self.page_index = int(index) if 0 <= index < self.page_count else 0
                self.revealed = frozenset(number for number in range(MAX_ITEMS) if number in revealed)
            case {"name": str(name), "scene": int(index)} | {"bookmark": [str(name), int(index)]}:
                self.bookmark = name, index  # kept even while a classroom withholds that lesson
        if self.scene:
            self._load_scene(self.scene, saved)
        if isinstance(other := saved.get("other_display"), dict):
            self._other_display = {key: read_display(key, other[key]) for key in DISPLAY_KEYS if key in other}
        if self.playback and saved.get("setup") not in (None, self._get_setup_checksum()):
            self._exit_checksum = None  # so that `resume_lesson` does not adopt the run either
            if self.session.tab == "lessons":
                self.open_page(self.lesson_name, self.page_index)

    def _load_scene(self, scene: LessonScene, saved: dict[str, Any]) -> None:
        self.playback = Playback(self.session, scene)
        self.playback.load_state(saved.get("playback"))
        if not self.playback.is_verified:  # gridq 0.1.0 stored no selected cell, and another checksum
            self.session.select_cell(scene.display["pick"])
        if isinstance(explained := saved.get("explained"), int):
            self.phase, self._explained_checksum = Phase.EXPLAIN, explained * self.playback.is_verified
        elif saved.get("running") is True:
            self.phase = Phase.RUN
        if self.phase != Phase.ASK and saved.get("guess") in range(len(scene.choices)):
            self.guess = int(saved["guess"])
        elif (
            self.phase != Phase.ASK and scene.numeric_answer is not None and type(saved.get("guess")) is float
        ):
            self.guess = saved["guess"] if math.isfinite(saved["guess"]) else None

"""A student's first answer to each scene's question. The browser stores these, unverified."""

import csv
import io
import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from gridq.lessons.format import Lesson
from gridq.session.session import Session

MAX_ENTRIES, MAX_TEXT_LENGTH = 500, 300  # these bound the size of the browser's first message


class Entry(NamedTuple):
    """One row of the CSV file. The browser stores the fields in this order."""

    lesson: str
    scene: str  # its number, from 1
    question: str
    first_answer: str  # empty if the scene was played without one
    expected_answer: str
    correct: str  # "yes", "no", or empty if there was no answer


Entries = Mapping[str, Entry]  # by `get_key`


def get_key(name: str, lesson: Lesson, index: int) -> str:
    """Identify scene `index` of the lesson `name`. An edited question gets another key."""
    return f"{name} {index} {zlib.crc32(f'{lesson.title} {lesson.scenes[index].ask}'.encode())}"


def is_finished(entries: Entries, name: str, lesson: Lesson) -> bool:
    return all(get_key(name, lesson, index) in entries for index in range(len(lesson.scenes)))


class AnswerRecord:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.entries: Entries = {}  # replaced and never modified, since it is a view's input

    def load_entries(self, stored: object) -> None:
        """Add the valid entries of `stored`, which is untrusted JSON text."""
        entries = {}
        with suppress(ValueError, AttributeError, RecursionError):
            for key, fields in islice(json.loads(str(stored)).items(), MAX_ENTRIES):
                if isinstance(fields, list) and list(map(type, fields)) == [str] * len(Entry._fields):
                    entries[key] = Entry(*(text.encode(errors="replace").decode() for text in fields))
        self.entries = {**entries, **self.entries, **entries}

    def add_answer(self, name: str, lesson: Lesson, index: int, answer: str, is_correct: bool) -> None:
        """Record `answer` for scene `index`, unless that scene has an entry."""
        if (key := get_key(name, lesson, index)) in self.entries:
            return
        if len(self.entries) >= MAX_ENTRIES:
            self.session.show_notice(
                "Your record is full. Download it from the list of lessons, and clear it."
            )
            return
        scene, grade = lesson.scenes[index], answer and ("yes" if is_correct else "no")
        fields = lesson.title, index + 1, scene.ask, answer, scene.answer, grade
        entry = Entry(*(str(field)[:MAX_TEXT_LENGTH] for field in fields))
        self.entries = {**self.entries, key: entry}
        self.session.emit_event("record", {key: entry})

    def clear_entries(self) -> None:
        self.entries = {}
        self.session.emit_event("record", None)

    def format_csv(self) -> str:
        """Return the entries as CSV. The byte order mark makes a spreadsheet read it as UTF-8."""
        text = io.StringIO()
        rows = (map(_escape_formula, entry) for entry in self.entries.values())
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows([Entry._fields, *rows])
        return f"\ufeff{text.getvalue()}"


def _escape_formula(text: str) -> str:
    """Return a number with an ASCII minus, and prefix an apostrophe to text that would run as a formula."""
    if re.fullmatch(r"[-+−]?[\d.]+", text):
        return text.replace("−", "-")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

"""Resolves the `--lesson` argument to a built-in lesson, or to a file for a server or an export to host."""

import re
from pathlib import Path

from gridq.lessons.catalog import CUSTOM_LESSON, LESSONS
from gridq.lessons.format import MAX_BYTES, Lesson, read_lesson
from gridq.lessons.playback import validate_scenes
from qcore.job import finish
from qcore.validation import InputError, format_suggestion, format_value


def resolve_lesson(argument: str) -> tuple[str, dict[str, Lesson]]:
    """Return the lesson's name for links, and `{name: lesson}` if `argument` is a path, else `{}`."""
    path, name = Path(argument), argument.strip().lower()
    if name in LESSONS:
        return name, {}
    if not path.is_file():
        hint = "" if path.suffix else f" {format_suggestion(name, LESSONS)}"
        raise InputError(f"There is no lesson or file {format_value(argument)}.{hint}")
    try:
        with path.open("rb") as file:
            lesson = read_lesson(file.read(MAX_BYTES + 1))
        finish(validate_scenes(lesson))
    except InputError as error:
        raise InputError(f"{argument}: {error}") from None
    name = "-".join(re.findall(r"[^\W_]+", path.stem.lower())) or "lesson"
    name = f"my-{name}" if name in (*LESSONS, CUSTOM_LESSON) else name
    return name, {name: lesson}

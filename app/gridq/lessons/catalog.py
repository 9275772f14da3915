"""The built-in lessons, in course order."""

from functools import cache
from importlib.resources import files

from gridq.lessons.format import Lesson, parse_lesson
from qcore.validation import InputError, format_suggestion, format_value

SECTIONS = {
    "Q-learning": ("scores", "backward", "alpha", "gamma", "epsilon"),
    "When the rules are known": ("bellman", "iteration"),
    "Other ways to learn": ("prediction", "cliff", "bias", "planning"),
    "Beyond the table": ("limits", "features", "network", "policy", "state"),
    "Your turn": ("repair",),
}
LESSONS = tuple(name for names in SECTIONS.values() for name in names)
CUSTOM_LESSON = "own"  # the name that scenes store for an uploaded lesson


@cache
def load_built_in_lesson(name: str) -> Lesson:
    if name not in LESSONS:
        raise InputError(f"There is no lesson {format_value(name)}. {format_suggestion(name, LESSONS)}")
    return parse_lesson((files("gridq.lessons") / "built_in" / f"{name}.toml").read_text("utf-8"))

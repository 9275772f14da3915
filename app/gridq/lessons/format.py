"""Parses and validates lesson files. docs/reference/lesson-file.md describes the format."""

import math
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from gridq.lessons.mathml import MathText
from gridq.session.session import RESTART_SETTINGS
from gridq.settings import Display
from qcore import World, parse_world, validation
from qcore.algorithms import get_algorithm
from qcore.catalog import built_in
from qcore.env import ACTIONS
from qcore.formats import read_text, read_toml, strip_code_fence
from qcore.run import Transition, parse_transitions
from qcore.settings import validate_setting
from qcore.validation import InputError, format_mismatch, parse_choice, prefix_errors, validate_keys

FORMATS = (1, 2, 3)  # 2 allows LaTeX in text, and 3 marks a lesson that uses features newer than gridq 0.2
MAX_BYTES = 100_000
MAX_ITEMS = 30  # per list of scenes, commands, choices or questions
MAX_STEPS = 1_000_000  # per scene

CARDS = ("settings", "update", "curve")
DISPLAY_KEYS = ("show", "path", "measure", "predict", "speed", "layer")  # those that a lesson can set
DEFAULT_DISPLAY = {name: Display.param[name].default for name in DISPLAY_KEYS}
DEFAULT_DISPLAY |= {"pick": None, "cards": ("settings", "curve")}
CHANGE_KEYS = ("world", "settings", "display")
SETUP_KEYS = (*CHANGE_KEYS, "before", "run", "choices")  # those that a stored position depends on
COUNT_KEYS = ("steps", "episodes", "moves", "transitions")

_TOO_LARGE = f"The lesson is too large: the limit is {MAX_BYTES // 1000} kB."
_SYNTAX_HINT = "Each line is key = value, and a text or a world of several lines goes between ''' and '''."

Table = dict[str, Any]
TextParser = Callable[[str], str]  # `str` in format 1, `MathText.parse_text` in format 2


class SceneCommand(NamedTuple):
    """Apply the changes, then advance by `steps` or `episodes`, cycling through `actions` if given."""

    world: World | None
    settings: Table
    display: Table
    steps: int = 0
    episodes: int = 0
    actions: tuple[str, ...] = ()
    transitions: Mapping[int, Transition] = {}  # by line number; the steps learn from these


class LessonScene(NamedTuple):
    title: str
    world: World
    settings: Table
    display: Table
    before: tuple[SceneCommand, ...]
    text: str
    ask: str
    choices: tuple[str, ...]
    answer: str
    run: tuple[SceneCommand, ...]
    explain: str

    @property
    def numeric_answer(self) -> float | None:
        """`answer` as a number, if the student types it on the lesson's card; otherwise None."""
        number = validation.coerce_number(str(self.answer))
        is_typed = isinstance(number, float) and not (self.choices or self.display["predict"])
        return number + 0.0 if is_typed and math.isfinite(number) else None


class Question(NamedTuple):
    ask: str
    answer: str


class Lesson(NamedTuple):
    title: str
    summary: str
    scenes: tuple[LessonScene, ...]
    questions: tuple[Question, ...]
    source: str  # empty in a student's copy of a room's lesson
    checksums: tuple[int, ...]  # of each scene's `SETUP_KEYS`


def read_lesson(data: bytes) -> Lesson:
    """Decode and parse a lesson file."""
    if len(data) > MAX_BYTES:
        raise InputError(_TOO_LARGE)
    return parse_lesson(read_text(data, "The file is not UTF-8 text. Save it as UTF-8."))


def parse_lesson(source: str) -> Lesson:
    """Parse the text of a lesson file, or raise `InputError` with the cause and its location."""
    if len(source) > MAX_BYTES:
        raise InputError(_TOO_LARGE)
    toml = source.replace("\r\n", "\n")
    table = read_toml(strip_code_fence(toml), _SYNTAX_HINT) if "format" in toml else {}
    if "format" not in table:
        raise InputError("This is not a lesson: one begins with the line format = 2.")
    version = parse_choice("format", table["format"], *FORMATS)
    validate_keys(table, ("format", "title", "summary", *CHANGE_KEYS, "scene", "question"))
    parse_text: TextParser = str if version == 1 else MathText.parse_text
    title, shared = parse_text(_get_text(table, "title")), _parse_changes(table)
    if not (scenes := _parse_items(table, "scene", _parse_scene, shared, parse_text)):
        raise InputError("The lesson has no scenes. Begin each with the line [[scene]].")
    questions = _parse_items(table, "question", _parse_question, parse_text)
    summary = parse_text(_get_text(table, "summary", is_required=False))
    setups = ([each.get(key) for each in (table, scene) for key in SETUP_KEYS] for scene in table["scene"])
    checksums = tuple(zlib.crc32(repr(setup).encode()) for setup in setups)
    return Lesson(title, summary, scenes, questions, source, checksums)


def _parse_scene(table: Table, shared: SceneCommand, parse_text: TextParser) -> LessonScene:
    validate_keys(table, LessonScene._fields)
    overrides = _parse_changes(table)
    if not (world := overrides.world or shared.world):
        raise InputError('world is missing. Name one, as in world = "maze".')
    choices = tuple(validation.validate_text("Each choice", choice) for choice in _get_list(table, "choices"))
    answer = _get_text(table, "answer", is_required=bool(choices))
    if choices and answer not in choices:
        raise InputError(format_mismatch("answer", "one of the choices, word for word", answer))
    before, run = _parse_items(table, "before", _parse_command), _parse_items(table, "run", _parse_command)
    if sum(command.steps + command.episodes for command in before + run) > MAX_STEPS:
        raise InputError(f"before and run exceed the limit of {MAX_STEPS:,} steps in one scene.")
    settings = shared.settings | overrides.settings
    display = DEFAULT_DISPLAY | shared.display | overrides.display
    _validate_picks(SceneCommand(world, {}, display), *before, *run)
    title, ask, explain = (parse_text(_get_text(table, key)) for key in ("title", "ask", "explain"))
    text = parse_text(_get_text(table, "text", is_required=False))
    choices, answer = tuple(map(parse_text, choices)), parse_text(answer)
    return LessonScene(title, world, settings, display, before, text, ask, choices, answer, run, explain)


def _validate_picks(*commands: SceneCommand) -> None:
    rows = columns = 0
    for command in commands:
        rows, columns = command.world.shape if command.world else (rows, columns)
        if (pick := command.display.get("pick")) and (pick[0] >= rows or pick[1] >= columns):
            raise InputError(f"pick is outside the world, whose last cell is [{rows}, {columns}].")


def _parse_question(table: Table, parse_text: TextParser) -> Question:
    validate_keys(table, Question._fields)
    return Question(*(parse_text(_get_text(table, key)) for key in Question._fields))


def _parse_command(table: Table) -> SceneCommand:
    validate_keys(table, (*CHANGE_KEYS, *COUNT_KEYS, "times"))
    command = _parse_changes(table)
    if fixed := [name for name in RESTART_SETTINGS if name in command.settings]:
        raise InputError(f"{fixed[0]} cannot change during a run. Put it in the scene's settings.")
    if sum(key in table for key in COUNT_KEYS) > 1:
        raise InputError(
            "Give only one of steps, episodes, moves and transitions. For more, add another { … }."
        )
    if "transitions" in table and "times" not in table:
        with prefix_errors("transitions"):
            transitions = parse_transitions(
                validation.validate_text("The list", table["transitions"], MAX_BYTES)
            )
        return command._replace(steps=len(transitions), transitions=transitions)
    actions = tuple(_get_text(table, "moves", is_required=False).replace(",", " ").split())
    if unknown := [action for action in actions if action not in ACTIONS]:
        raise InputError(validation.format_choice_error("Each move", unknown[0], ACTIONS))
    if "times" in table and not actions:
        raise InputError('times repeats moves, as in { moves = "up right", times = 3 }.')
    steps, episodes, times = (
        validation.parse_integer(key, table[key], 1, MAX_STEPS) if key in table else 0
        for key in ("steps", "episodes", "times")
    )
    return command._replace(steps=steps + len(actions) * (times or 1), episodes=episodes, actions=actions)


def _parse_changes(table: Table) -> SceneCommand:
    settings, display = (_validate_table(key, table.get(key, {})) for key in ("settings", "display"))
    with prefix_errors("settings"):
        settings = {name: validate_setting(name, value) for name, value in settings.items()}
        if "algorithm" in settings:
            get_algorithm(settings["algorithm"])
    with prefix_errors("display"):
        validate_keys(display, DEFAULT_DISPLAY)
        display = {name: _parse_display(display, name) for name in display}
    return SceneCommand(_parse_world(table["world"]) if "world" in table else None, settings, display)


def _parse_world(raw_value: object) -> World:
    """Parse one line as a built-in name and several lines as a world file; the value is never a path."""
    if not isinstance(raw_value, str):
        raise InputError("world must be a built-in name in quotes, or a world's lines between ''' and '''.")
    with prefix_errors("world"):
        return parse_world(raw_value, strict=False) if "\n" in raw_value else built_in(raw_value)


def _parse_display(display: Table, name: str) -> Any:
    value = display[name]
    if name == "cards":
        return tuple(parse_choice("Each card", card, *CARDS) for card in _get_list(display, name))
    if name == "pick":
        if not isinstance(value, list) or len(value) != 2:
            raise InputError(format_mismatch(name, "[row, column]", value))
        return tuple(validation.parse_integer(name, number, 1, validation.MAX_CELLS) - 1 for number in value)
    if isinstance(DEFAULT_DISPLAY[name], bool):
        return validation.validate_boolean(name, value)
    return parse_choice(name, value, *Display.param[name].objects)


def _get_text(table: Table, key: str, *, is_required: bool = True) -> str:
    text = validation.validate_text(key, table.get(key, "")).strip()
    if is_required and not text:
        raise InputError(f'{key} is missing. Add {key} = "…".')
    return text


def _validate_table(name: str, raw_value: object) -> Table:
    if not isinstance(raw_value, dict):
        raise InputError(format_mismatch(name, "a table, as in { key = value }", raw_value))
    return raw_value


def _get_list(table: Table, key: str) -> list[Any]:
    items = table.get(key, [])
    if isinstance(items, dict) and key in ("scene", "question"):
        raise InputError(f"Write [[{key}]] with double brackets.")
    if not isinstance(items, list):
        raise InputError(format_mismatch(key, "a list between [ and ]", items))
    if len(items) > MAX_ITEMS:
        raise InputError(f"{key} has {len(items):,} entries, and the limit is {MAX_ITEMS}.")
    return items


def _parse_items[Item](table: Table, key: str, parse: Callable[..., Item], *args: object) -> tuple[Item, ...]:
    items = []
    for number, item in enumerate(_get_list(table, key), 1):
        with prefix_errors(f"{key} {number}"):
            items.append(parse(_validate_table("The entry", item), *args))
    return tuple(items)

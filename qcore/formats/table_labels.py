"""The meaning of a Q-table's labels: which state and action each of its values belongs to."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from qcore.env.cells import ARROWS
from qcore.env.world import ACTIONS, World
from qcore.formats.map_text import is_sequential
from qcore.validation import InputError, coerce_number, format_mismatch, format_value, is_list

_ACTION_ALIASES: tuple[Sequence[str], ...] = (  # each in gridq's order
    [action.replace("-", "") for action in ACTIONS],
    ("north", "east", "south", "west", "northeast", "southeast", "southwest", "northwest"),
    ("u", "r", "d", "l", "ur", "dr", "dl", "ul"),
    ("n", "e", "s", "w", "ne", "se", "sw", "nw"),
    ARROWS,
    "^>v<",
)
_ACTION_NUMBERS = "01234567"
_FILLER = re.compile(r"\b(q|a|action|move|go|value)\b|\bs(tate)?\b(?= +[^ 0-9])")  # as in "Q(s, move left)"
_COLUMN_NAMES = {
    "state": ("state", "s", "observation", "obs"),
    "layer": ("layer",),
    "row": ("row",),
    "column": ("column", "col"),
    "action": ("action", "a", "move"),
    "q": ("q", "q value", "qvalue", "q s a", "value"),
}

type Row = tuple[str, Sequence[Any]]  # (location, fields); the garbage collector skips tuples of strings


class Sheet(NamedTuple):
    """A CSV file or a DataFrame. Each location is for error messages, such as "line 3"."""

    header_location: str
    header: list[Any]
    rows: list[Row]  # each with a field for every label of `header`


class Entry(NamedTuple):
    location: str
    state: Any  # an index or coordinates, as numbers or text
    action: Any  # a name or a number
    value: Any


@lru_cache(maxsize=256)
def _split_words(label: str) -> str:
    """Return `label` as lowercase words and numbers, separated by spaces."""
    return " ".join(re.findall(rf"[A-Z]?[a-z]+|[^\W\d_]+|\d+|[{ARROWS}^<>]", label[:100])).lower()


@lru_cache(maxsize=256)
def _normalize_action(label: str) -> str:
    """Return the name in `label`, or else its number: "left" for "Move Left (0)", and "2" for "action_2"."""
    text = _FILLER.sub("", _split_words(label.removesuffix(".0"))).replace(" ", "")
    return re.sub(r"\d", "", text) or ("" if label.startswith("-") else text)


def find_named_action(label: Any) -> int | None:
    """Return the index of the action that `label` names, or None."""
    name = _normalize_action(str(label))
    return next((list(names).index(name) % 8 for names in _ACTION_ALIASES if name in list(names)), None)


def is_known_label(label: str) -> bool:
    is_key = any(_split_words(label) in names for names in _COLUMN_NAMES.values())
    return is_key or find_named_action(label) is not None


def parse_action(action_order: Sequence[int], label: str) -> int:
    """Return the index of the action that `label` names, or numbers as a position in `action_order`."""
    numbered = dict(zip(_ACTION_NUMBERS, action_order, strict=False))
    action = numbered.get(_normalize_action(label), find_named_action(label))
    if action is None or action not in action_order:
        raise InputError(format_mismatch("An action", _describe_actions(len(action_order)), label))
    return action


def _describe_actions(count: int) -> str:
    return f"named {', '.join(ACTIONS[:count])}, or numbered from 0 to {count - 1}"


def parse_state(world: World, label: str) -> tuple[int, ...]:
    """Return the index or the coordinates in `label`, such as 5, "state 5" or "(1, 1)"."""
    text = re.sub(r"(?i)np\.\w+|\bs(tate)?_?|[()\[\],']", " ", label[:200])
    numbers = [coerce_number(word) for word in text.split()]
    is_whole = all(isinstance(number, float) and abs(number) < 1e9 and number % 1 == 0 for number in numbers)
    if not is_whole or len(numbers) not in (1, len(world.state_space.shape)):
        raise InputError(format_mismatch("A state", f"a number or ({', '.join(_get_axes(world))})", label))
    return tuple(map(int, numbers))


def _get_axes(world: World) -> tuple[str, ...]:
    return ("layer", "row", "column")[-len(world.state_space.shape) :]


def iter_sheet_entries(world: World, sheet: Sheet) -> Iterator[Entry]:
    """Yield the values of `sheet`, which has a row for each state, or for each state and action."""
    words = [_split_words(str(label)) for label in sheet.header]
    columns = {
        key: words.index(name)
        for key, names in _COLUMN_NAMES.items()
        for name in names[::-1]
        if name in words
    }
    is_long = "action" in columns and "q" in columns and not set(ACTIONS[:4]) <= set(words)
    value_columns = [columns["q"]] if is_long else _find_action_columns(world, sheet)
    if is_long and all(row[columns["q"]] == "" for _, row in sheet.rows):
        raise InputError("That table has no Q-values. It may be of an algorithm that learns only V.")
    used_columns = [*value_columns, columns["action"]] if is_long else value_columns
    keys = {key: column for key, column in columns.items() if column not in used_columns}
    state_columns = _find_state_columns(world, sheet, keys, used_columns)
    rows = _select_rows(sheet, None if state_columns else world.state_space.state_count)
    for index, (location, row) in enumerate(rows):
        state = ", ".join(str(row[column]) for column in state_columns) if state_columns else index
        for column in value_columns:
            yield Entry(
                location, state, row[columns["action"]] if is_long else sheet.header[column], row[column]
            )


def _select_rows(sheet: Sheet, state_count: int | None) -> list[Row]:
    """Drop blank rows, except those that stand for walls or terminal states among `state_count` rows."""
    filled = [row for row in sheet.rows if row[1].count("") < len(row[1])]
    if state_count is None or state_count == len(filled):
        return filled
    if len(sheet.rows) < state_count or any(any(row) for _, row in sheet.rows[state_count:]):
        raise InputError(
            f"The table has {len(filled):,} lines of values, but this world has {state_count:,} states. "
            "Give each state a line, or add a column headed 'state'."
        )
    return sheet.rows[:state_count]


def _find_action_columns(world: World, sheet: Sheet) -> list[int]:
    """Return the indices of the columns that name or number the actions. Every action must have one."""
    labels = [_normalize_action(str(label)) for label in sheet.header]
    candidates = [list(names[:8]) for names in (*_ACTION_ALIASES, _ACTION_NUMBERS)]
    names = max(candidates, key=lambda names: len(set(names) & set(labels)))
    if missing := [name for name in names[: world.moves] if name not in labels]:
        unknown = [str(label) for label in sheet.header if label != "" and not is_known_label(str(label))]
        hint = f" Not understood: {', '.join(map(format_value, unknown[:9]))}." if unknown else ""
        raise InputError(
            f"In {sheet.header_location}: No column is for the action {missing[0]!r}.{hint} "
            f"The actions must be {_describe_actions(world.moves)}."
        )
    return [column for column, label in enumerate(labels) if label in names]


def _find_state_columns(world: World, sheet: Sheet, keys: dict[str, int], used: list[int]) -> list[int]:
    """Return the indices of the columns that identify a row's state, or none if only its position does."""
    if keys.keys() >= set(axes := _get_axes(world)):
        return [keys[axis] for axis in axes]
    if "state" in keys:
        return [keys["state"]]
    for column in set(range(min(used), len(sheet.header))) - set(used):
        fields = [str(row[column]) for _, row in sheet.rows]
        is_unique = all(map(str.isdigit, fields)) and len(set(fields)) == len(fields)
        if is_unique and not is_sequential(fields):
            raise InputError(
                f"In {sheet.header_location}: The column {format_value(sheet.header[column])} may number "
                "the states. Head it 'state', or delete it."
            )
    return [min(used) - 1] if min(used) else []  # an index, under any heading


def iter_mapping_entries(world: World, mapping: Any, path: tuple[Any, ...] = ()) -> Iterator[Entry]:
    """Yield the values of nested `mapping`, whose keys at `path` and below are a state and then an action."""
    cells = set() if path else set(np.ndindex(world.shape))
    if len(mapping) and all(key in cells and isinstance(value, Real) for key, value in mapping.items()):
        raise InputError("The table has one value for each (row, column), but it needs one for each action.")
    for key, value in mapping.items():
        keys = (*path, *key) if isinstance(key, tuple) else (*path, key)
        location = f"the entry {format_value(path[0] if path else key)}"
        if is_list(value):
            if len(value) != world.moves:
                raise InputError(
                    format_mismatch(f"In {location}: The values", f"{world.moves} numbers", value)
                )
            value = dict(enumerate(value))
        if hasattr(value, "items") and len(keys) <= len(world.state_space.shape):
            yield from iter_mapping_entries(world, value, keys)
        elif len(keys) == 1:
            raise InputError(format_mismatch(f"In {location}: The values", "a list or a dict", value))
        elif find_named_action(keys[0]) is not None:  # by column, as from `DataFrame.to_json`
            yield Entry(location, keys[1:], keys[0], value)
        else:
            yield Entry(location, keys[:-1], keys[-1], value)

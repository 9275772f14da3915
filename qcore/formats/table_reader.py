"""Read a Q-table from an array, a DataFrame, a mapping, or a .npy, JSON or CSV file."""

import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from qcore.env.dynamics import FloatArray
from qcore.env.world import ACTIONS, World
from qcore.formats.map_text import GROUPED_NUMBER, TYPOGRAPHY
from qcore.formats.table_csv import BATCH_SIZE, parse_csv
from qcore.formats.table_labels import (
    Entry,
    Row,
    Sheet,
    iter_mapping_entries,
    iter_sheet_entries,
    parse_action,
    parse_state,
)
from qcore.formats.world_file import read_text
from qcore.job import Job
from qcore.validation import InputError, format_mismatch, prefix_errors

SUPPORTED_FORMATS = "an array, a DataFrame, a dict, or a .npy, JSON or CSV file"
FORMAT_ERROR = f"A table must be {SUPPORTED_FORMATS} in UTF-8. A pickle is never loaded, as it can run code."
MAX_TABLE_BYTES = 7_500_000  # in base64, this fits the 10 MiB of a Jupyter message


def get_max_table_bytes(world: World) -> int:
    """Return the size limit of a table's file for `world`. gridq's own CSV takes under 100 bytes a value."""
    return min(MAX_TABLE_BYTES, 100_000 + 400 * world.state_space.state_count * world.moves)


def iter_read_numbers(world: World, source: Any, action_order: Sequence[int] = ()) -> Job[FloatArray]:
    """Return a job that reads `source` as [state, action], in gridq's action order.

    Args:
        world: The world that the table is for.
        source: A table in memory, or a file's path or bytes. A value that it lacks is NaN, or 0 in a mapping.
        action_order: gridq's index of each action that `source` numbers or leaves unlabeled.
    """
    action_order = action_order or range(world.moves)
    if isinstance(source, str | os.PathLike):
        try:
            with Path(source).open("rb") as file:
                source = file.read(get_max_table_bytes(world) + 1)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot read {str(source)!r:.200}: {getattr(error, 'strerror', error)}."
            ) from None
    if isinstance(source, bytes):
        source = yield from _parse_file(world, source)
    if isinstance(source, list) and source and all(isinstance(record, dict) for record in source):
        records: list[Row] = [
            (f"record {index:,}", [*map(record.get, source[0])]) for index, record in enumerate(source, 1)
        ]
        source = Sheet("record 1", list(source[0]), records)
    if hasattr(source, "columns"):
        source = _convert_frame(source)
    if isinstance(source, Sheet):
        return (yield from _fill_table(world, iter_sheet_entries(world, source), action_order, np.nan))
    if hasattr(source, "items"):
        return (yield from _fill_table(world, iter_mapping_entries(world, source), action_order, 0.0))
    return _convert_array(world, source)[:, np.argsort(action_order)]


def _convert_array(world: World, source: Any) -> FloatArray:
    try:
        table = np.array(source, float)
    except TypeError, ValueError, OverflowError:
        expected = f"{SUPPORTED_FORMATS} of numbers in even rows"
        raise InputError(format_mismatch("A table", expected, source)) from None
    by_cell, by_state = (*world.state_space.shape, world.moves), (world.state_space.state_count, world.moves)
    if table.shape not in (by_cell, by_state):
        hint = " Transpose it." if table.shape == by_state[::-1] else ""
        raise InputError(
            f"The table has the shape {table.shape}, but this world needs {by_cell} by cell and action, "
            f"or {by_state} by state and action.{hint}"
        )
    return table.reshape(by_state)


def _convert_frame(frame: Any) -> Sheet:
    if hasattr(frame, "index") and any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    rows = zip(getattr(frame, "index", count()), np.asarray(frame, object).tolist(), strict=False)
    labeled_rows: list[Row] = [(f"the row with index {label}", [label, *row]) for label, row in rows]
    return Sheet("the DataFrame", ["", *frame.columns], labeled_rows)


def _parse_file(world: World, data: bytes) -> Job[Any]:
    value_count, max_bytes = world.state_space.state_count * world.moves, get_max_table_bytes(world)
    too_large = f"That file is too large for a table of this world, which has {value_count:,} values"
    if len(data) > max_bytes:
        raise InputError(f"{too_large}: the limit is {max_bytes // 1000:,} kB.")
    if data.startswith(b"PK\x03\x04"):
        raise InputError("That is an archive, such as a .npz or .xlsx file. Use np.save, or save it as CSV.")
    if data.startswith(np.lib.format.MAGIC_PREFIX):
        try:
            return np.load(io.BytesIO(data), allow_pickle=False)
        except ValueError, MemoryError, EOFError:
            raise InputError(
                "That .npy file is damaged, or holds Python objects such as a dict, which are never loaded "
                "as they can run code. Save an array of numbers: np.save(path, np.array(table, float))."
            ) from None
    text = read_text(data, FORMAT_ERROR)
    if "\0" in text or not text.strip():
        raise InputError(FORMAT_ERROR)
    yield
    is_bracketed = re.match(r"\s*(array\()?[\[{]", text)
    if sum(map(text.count, ",[{" if is_bracketed else "\r\n")) > 3 * value_count + 5000:
        raise InputError(f"{too_large}.")
    if is_bracketed:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            if "{" in text:
                raise InputError(f"That file is not valid JSON: {error}.") from None
        text = text.replace("array(", "").translate(str.maketrans("[]),", "    "))  # a printed array
    return (yield from parse_csv(world, text.splitlines()))


def _fill_table(
    world: World, entries: Iterable[Entry], action_order: Sequence[int], default: float
) -> Job[FloatArray]:
    """Put each of `entries` at its labels in a [state, action] table that is otherwise `default`."""
    get_state, get_action = cache(partial(parse_state, world)), cache(partial(parse_action, action_order))
    space, numbers = world.state_space, _NumberParser()
    values: dict[tuple[tuple[int, ...], int], tuple[str, float]] = {}
    for location, state_label, action_label, raw_value in entries:
        with prefix_errors(location):
            state, action = key = get_state(str(state_label)), get_action(str(action_label))
            if key in values:
                raise InputError(f"State {state_label} already has a value for {ACTIONS[action]}.")
            values[key] = location, numbers.parse_number(raw_value, location)
        if len(values) % BATCH_SIZE == 0:
            yield
    numbers.check_ambiguous()

    table = np.full((space.state_count, world.moves), default)
    views = {1: table, len(space.shape): space.to_grid(table)}  # by the length of a state's label
    states = {state for state, _ in values}
    is_from_one = len(states) == space.state_count and min(map(min, states)) == 1
    for index, ((state, action), (location, value)) in enumerate(values.items()):
        view, position = views[len(state)], [number - is_from_one for number in state]
        if not all(0 <= number < size for number, size in zip(position, view.shape, strict=False)):
            first, last = [0] * len(state), [size - 1 for size in view.shape[:-1]]
            raise InputError(f"In {location}: This world has no state {list(state)}, only {first} to {last}.")
        view[*position, action] = value
        if index % BATCH_SIZE == 0:
            yield
    return table


class _NumberParser:
    """Parses a table's values. Those like "1,000" are accepted only if the others show the decimal mark."""

    def __init__(self) -> None:
        self._decimal_marks: set[str] = set()
        self._has_hundreds = False  # beside 900, "1.000" may be a thousand
        self._ambiguous: dict[str, tuple[str, str]] = {}  # by mark: the first location and text

    def parse_number(self, value: Any, location: str) -> float:
        number = np.nan if value is None else value
        if isinstance(value, str):
            text = value.translate(TYPOGRAPHY)
            if grouped := GROUPED_NUMBER.fullmatch(text):
                self._ambiguous.setdefault(grouped[1], (location, text))
            elif marks := {".", ","}.intersection(text):
                self._decimal_marks |= marks
            else:
                self._has_hundreds |= len(text.lstrip("-")) == 3 and text[-1].isdigit()
            number = text.replace(",", ".") or np.nan
        try:
            return float(number)
        except TypeError, ValueError, OverflowError:
            raise InputError(format_mismatch("A value", "a number", value)) from None

    def check_ambiguous(self) -> None:
        for mark, (location, text) in self._ambiguous.items():
            is_decimal_point = mark == "." and not self._decimal_marks and not self._has_hundreds
            if self._decimal_marks != {mark} and not is_decimal_point:
                raise InputError(
                    f"In {location}: {text} is ambiguous. Write {text.replace(mark, '')} or {text}0."
                )

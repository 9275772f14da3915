"""Map labels: their `Cell` definitions, canonical spellings and validation."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any

from qcore import validation
from qcore.env.limits import MAX_LABEL_LENGTH, WorldError, check_cell_count
from qcore.validation import MAX_CELLS, MAX_REWARD, format_mismatch, format_value, is_list

Reward = tuple[float, ...]  # equally likely amounts

FLOOR, WALL, START = ".", "#", "S"
FLOOR_ALIASES = FLOOR, "F", "f", "_"
ARROWS = "↑→↓←↗↘↙↖"  # by action
NUMBER = re.compile(r"[-+]?([0-9]++(\.[0-9]*+)?|\.[0-9]++)([eE][-+]?[0-9]++)?")


@dataclass(frozen=True)
class Cell:
    """The effect of a map label.

    Attributes:
        reward: Equally likely rewards, or None for the world's `step_reward`.
        ends: Whether the cell is terminal.
        jump: The label of the cell that it sends the agent to, or None.
        once: Whether it is a pick-up: entering collects it, and it is floor for the rest of the episode.
        requires: For a door, the label of the pick-up that turns it from a wall into floor; otherwise None.
    """

    reward: Reward | None = None
    ends: bool = False
    jump: str | None = None
    once: bool = False
    requires: str | None = None

    def __repr__(self) -> str:
        """Omit `once` and `requires` if they are unset, since a world's digest covers this text."""
        extra = ", once=True" * self.once + f", requires={self.requires!r}" * bool(self.requires)
        return f"Cell(reward={self.reward!r}, ends={self.ends!r}, jump={self.jump!r}{extra})"


BUILT_IN_CELLS = {
    FLOOR: Cell(),
    WALL: Cell(),
    START: Cell(),
    "G": Cell((1.0,), ends=True),
    "X": Cell((-1.0,), ends=True),
    "H": Cell((0.0,), ends=True),
}


def format_number_label(amount: float) -> str:
    """Return the shortest text that parses back to `amount`."""
    return repr(amount + 0.0).removesuffix(".0")


def _normalize_label(label: str, cells: Mapping[str, Cell]) -> str | None:
    """Return the canonical spelling of `label` (G for g, 1 for +1.0), or None if it is undefined."""
    if label in cells:
        return label
    if NUMBER.fullmatch(label) and abs(float(label)) <= MAX_REWARD:
        canonical = format_number_label(float(label))
    elif label.isascii() and label.upper() in (*BUILT_IN_CELLS, *FLOOR_ALIASES):
        canonical = label.upper()
    else:
        return None
    if canonical in cells:  # g is ambiguous if the world defines its own G
        return None
    return FLOOR if canonical in FLOOR_ALIASES else canonical


def validate_cells(key: str, raw_cells: Any) -> dict[str, Cell]:
    if not isinstance(raw_cells, Mapping):
        raise WorldError(format_mismatch(key, "a table, as in [cells] C = { reward = -1 }", raw_cells))
    if len(raw_cells) > MAX_CELLS:
        raise WorldError(f"[{key}] has {len(raw_cells):,} keys, and the limit is {MAX_CELLS:,}.")
    return {str(label): _validate_cell(label, cell, raw_cells) for label, cell in raw_cells.items()}


def _validate_cell(label: Any, raw_cell: Any, cells: Mapping[str, Cell]) -> Cell:
    name = f"cell {format_value(label)}"
    if label in (FLOOR, WALL, START):
        raise WorldError(f"{label!r} cannot be a key of [cells]: S, . and # keep their meanings.")
    is_word = isinstance(label, str) and label.isprintable() and " " not in label
    if not is_word or not 0 < len(label) <= MAX_LABEL_LENGTH:
        raise WorldError(f"The name of {name} must be one word of up to {MAX_LABEL_LENGTH} characters.")
    if isinstance(raw_cell, Mapping):
        validation.validate_keys(raw_cell, (key.name for key in fields(Cell)), f" in {name}")
        raw_cell = Cell(**raw_cell)
    if not isinstance(raw_cell, Cell):
        raise WorldError(format_mismatch(f"The {name}", "a table such as { reward = -1 }", raw_cell))
    reward, ends = raw_cell.reward, validation.validate_boolean(f"'ends' of {name}", raw_cell.ends)
    if reward is not None:
        reward = validation.parse_reward(f"The reward of {name}", reward)
    once = validation.validate_boolean(f"'once' of {name}", raw_cell.once)
    if raw_cell.requires is not None:
        if reward or ends or once or raw_cell.jump is not None:
            raise WorldError(f"The {name} is a door, which is floor when open: give it only 'requires'.")
        return Cell(requires=validation.validate_text(f"'requires' of {name}", raw_cell.requires))
    if once and (ends or raw_cell.jump is not None):
        raise WorldError(f"The {name} is a pick-up, so it can neither end nor jump.")
    if raw_cell.jump is None:
        return Cell(reward, ends, once=once)
    if ends:
        raise WorldError(f"The {name} both ends and jumps. Choose one.")
    target = validation.validate_text(f"The jump of {name}", raw_cell.jump)
    return Cell(reward, jump=_normalize_label(target, cells) or target)


def validate_map(key: str, raw_rows: Any, cells: Mapping[str, Cell]) -> tuple[tuple[str, ...], ...]:
    """Return canonical labels. A row is a list of str or bytes labels, or a str of one-letter labels."""
    if not is_list(raw_rows) or not all(isinstance(row, str) or is_list(row) for row in raw_rows):
        hint = " To read a map from text, use parse_world." * isinstance(raw_rows, str)
        raise WorldError(format_mismatch(key, "rows of cells", raw_rows) + hint)
    widths = Counter(map(len, raw_rows))
    if not any(widths):
        raise WorldError("The map is empty. Draw rows of cells, such as S..G")
    check_cell_count(sum(map(len, raw_rows)))
    label_types = set(map(type, chain(*raw_rows)))
    if all(issubclass(label_type, bytes) for label_type in label_types):
        raw_rows = [[label.decode(errors="replace") for label in row] for row in raw_rows]
    elif not all(issubclass(label_type, str) for label_type in label_types):
        invalid = next(label for label in chain(*raw_rows) if not isinstance(label, str))
        raise WorldError(format_mismatch("Each cell of the map", "text in quotes", invalid))

    normalized = {}
    for label in dict.fromkeys(chain(*raw_rows)):
        if not (canonical := _normalize_label(str(label), cells)):
            raise WorldError(_format_label_error(str(label), locate_label(raw_rows, label), cells))
        normalized[label] = canonical
    width = widths.most_common(1)[0][0]
    for index, row in enumerate(raw_rows, 1):
        if len(row) != width:
            raise WorldError(
                f"The rows differ in length at row {index}, column {min(len(row), width) + 1}: "
                f"that row has {len(row)} cell{'s' * (len(row) != 1)}, and others have {width}."
            )
    if label_types == {str} and all(label == canonical for label, canonical in normalized.items()):
        return tuple(map(tuple, raw_rows))  # reuses rows that are tuples, so edits share memory
    return tuple(tuple(map(normalized.__getitem__, row)) for row in raw_rows)


def locate_label(rows: Any, label: str) -> str:
    row = next(index for index, row in enumerate(rows) if label in list(row))
    return f"row {row + 1}, column {list(rows[row]).index(label) + 1}"


def _format_label_error(label: str, location: str, cells: Mapping[str, Cell]) -> str:
    if matches := [key for key in cells if key.lower() == label.lower()]:
        hint = f"Did you mean {matches[0]!r}? Keys of [cells] are case-sensitive."
    elif NUMBER.fullmatch(label) or label.lower().lstrip("+-") in ("nan", "inf", "infinity", "∞"):
        hint = f"A reward must be a number from {-MAX_REWARD:,.0f} to {MAX_REWARD:,.0f}."
    elif label in ("-", "+"):
        hint = "Floor is a dot. For a number with a sign, put spaces between all the cells."
    elif len(label) > 1 and all(_normalize_label(letter, cells) for letter in label):
        hint = "Put spaces between all the cells, or between none."
    else:
        hint = (
            "Walls are #, floor is a dot, the start is S, and G, X, H or a number ends the episode. "
            "Define any other kind of cell in [cells]."
        )
    return f"Unknown cell {format_value(label)} at {location}. {hint}"

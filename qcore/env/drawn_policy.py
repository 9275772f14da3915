"""A policy drawn as text: rows of arrows, separated by "/". Any other character means a random action."""

import re
from typing import Any

import numpy as np

from qcore.env.cells import ARROWS, WALL
from qcore.env.state_space import IntArray
from qcore.env.world import ACTIONS, World
from qcore.validation import MAX_CELLS, InputError, format_mismatch, validate_text

SYMBOLS = "^>v<" + ARROWS[4:]  # by action
RANDOM = -1  # the action index of a state that has no arrow
MAX_LENGTH = 4 * MAX_CELLS  # allows for spaces and line ends

_TO_SYMBOLS = str.maketrans(ARROWS, SYMBOLS)
_FORMS = "a name, rows of arrows, a [row, column] array of actions, or a [row, column, action] array"


def is_drawn_policy(text: str) -> bool:
    """Return whether `text` is a drawing, as opposed to the name of a policy or of actions."""
    return bool(re.search(f"[<>^./#{ARROWS}]", text) or set(re.findall("[a-z]", text)) == {"v"})


def normalize_drawing(text: str) -> str:
    """Return `text` on one line, with ASCII arrows where they exist, and "." for other punctuation."""
    rows = re.sub(r"\s*[\r\n]\s*", "/", text.strip()).strip("/").translate(_TO_SYMBOLS)
    return re.sub(rf"[^\w #/{re.escape(SYMBOLS)}]", ".", rows) or "."


def convert_to_text(policy: Any) -> str:
    """Return `policy` as text. It is text already, a list of rows, or an array."""
    if isinstance(policy, str):
        return validate_text("policy", policy, MAX_LENGTH)
    try:
        array = np.asarray(policy)
    except ValueError:  # rows of different lengths
        array = np.zeros(0)
    if not (0 < array.size <= len(SYMBOLS) * MAX_CELLS):
        raise InputError(format_mismatch("policy", _FORMS, policy))
    match array.ndim, array.dtype.kind:
        case 1, "U":
            return convert_to_text("/".join(array.tolist()) + "/")
        case 2, "U":
            names = dict(zip(ACTIONS, SYMBOLS, strict=False)) | {"": ".", "exit": "."}
            rows = [[names.get(item, item) for item in row] for row in array.tolist()]
            if all(len(item) == 1 for row in rows for item in row):
                return convert_to_text(list(map("".join, rows)))
        case 2, "i" | "u" | "f" if np.isin(actions := np.nan_to_num(array, nan=RANDOM), range(-1, 8)).all():
            return format_drawing(actions.astype(np.int64))
        case 3, "b" | "i" | "u" | "f" if array.shape[2] in (4, 8):
            return format_drawing(_select_actions(np.nan_to_num(array.astype(float))))
    raise InputError(format_mismatch("policy", _FORMS, policy))


def _select_actions(weights: Any) -> IntArray:
    """Return [row, column] actions for `weights` [row, column, action], which are one-hot or uniform."""
    is_single = ((weights == 1).sum(axis=2) == 1) & ((weights != 0).sum(axis=2) == 1)
    for position in np.argwhere(~is_single & (np.ptp(weights, axis=2) != 0))[:1].tolist():
        raise InputError(
            f"At {tuple(position)}, policy must give one action the probability 1, or all actions the same; "
            f"got {weights[*position].tolist()}. qcore.evaluate takes any probabilities."
        )
    return np.where(is_single, weights.argmax(axis=2), RANDOM)


def format_drawing(actions: IntArray) -> str:
    """Return the text of `actions` [row, column], in which `RANDOM` marks a cell without an arrow."""
    return "/".join(map("".join, np.array([*SYMBOLS, "."])[actions].tolist()))


def draw_policy(actions: IntArray, world: World) -> str:
    """Return the text of `actions` [state], with rows for every layer, and with the walls of `world`."""
    symbols = np.array([*SYMBOLS, "."])[np.where(actions < world.moves, actions, RANDOM)]
    layers = np.where(np.array(world.map) == WALL, WALL, symbols.reshape(-1, *world.shape))
    return "/".join(map("".join, layers.reshape(-1, world.shape[1]).tolist()))


def resize_drawing(text: str, old: World, new: World) -> str:
    """Return `text`, a drawing for `old`, cropped or padded with random actions to fit `new`."""
    rows, columns = np.minimum(old.shape, new.shape)
    kept = read_drawing(text, old).reshape(-1, *old.shape)[:, :rows, :columns]
    actions = np.full((new.state_space.layer_count, *new.shape), RANDOM)
    actions[:, :rows, :columns] = np.resize(kept, (len(actions), rows, columns))
    return draw_policy(actions.ravel(), new)


def fits_world(policy: str, world: World) -> bool:
    """Return whether `policy` is a drawing with the shape and the actions of `world`."""
    try:
        return is_drawn_policy(policy) and bool(read_drawing(policy, world).max() < world.moves)
    except InputError:
        return False


def read_drawing(text: str, world: World) -> IntArray:
    """Return the actions of `text` as [state]. It has rows for every layer, or one set for all layers.

    Raises:
        InputError: `text` does not have the shape of `world`.
    """
    space = world.state_space
    rows = [row if len(row) == space.columns else row.replace(" ", "") for row in text.split("/")]
    if len(rows) not in (space.rows, space.rows * space.layer_count):
        raise InputError(f"The policy must have {space.rows:,} rows, as the world has; got {len(rows):,}.")
    for number, row in enumerate(rows, 1):
        if len(row) != space.columns:
            raise InputError(
                format_mismatch(f"Row {number} of the policy", f"{space.columns:,} cells long", row)
            )
    return np.resize([SYMBOLS.find(symbol) for row in rows for symbol in row], space.state_count)

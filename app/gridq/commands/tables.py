"""Format values and greedy actions as text grids or JSON."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gridq.commands.terminal import sanitize_text
from qcore.env import ARROWS, WALL, BoolArray, FloatArray, Position, World, list_reachable_layers

TIE_SYMBOL = "·"
MAX_LABEL_LENGTH = 8


def format_title(world: World, fallback: str) -> str:
    """Return the world's name, or `fallback` if it has none, sanitized for the terminal."""
    return sanitize_text(world.name or fallback)


def format_grids(world: World, values: FloatArray, best: BoolArray, *, has_actions: bool = True) -> str:
    """Format `values` above the `best` actions, by reachable layer. A cell without a value has its label."""
    select_layer = world.state_space.select_layer
    grids: list[str] = []
    for layer in list_reachable_layers(world):
        tables = select_layer(values, layer), select_layer(best, layer)
        grids += _format_layer(world, *tables, f" {world.describe_layer(layer)}".rstrip())[: 1 + has_actions]
    return "\n\n".join(grids)


def _format_layer(world: World, values: FloatArray, best: BoolArray, suffix: str) -> tuple[str, str]:
    format_spec = _choose_format(values)

    def format_actions(cell: Position) -> str:
        if world.legend[world.map[cell[0]][cell[1]]].ends:
            return "exit"
        arrows = "".join(ARROWS[action] for action in np.flatnonzero(best[cell]))
        return TIE_SYMBOL if best[cell].all() else arrows

    def build_grid(format_cell: Callable[[Position], str]) -> list[list[str]]:
        return [
            [
                _format_label(label) if np.isnan(values[row, column]) else format_cell((row, column))
                for column, label in enumerate(labels)
            ]
            for row, labels in enumerate(world.map)
        ]

    grids = build_grid(lambda cell: format(values[cell], format_spec)), build_grid(format_actions)
    width = max(len(text) for grid in grids for row in grid for text in row)
    value_text, action_text = (
        "\n".join(" ".join(text.rjust(width + 1) for text in row) for row in grid) for grid in grids
    )
    legend = f" ({TIE_SYMBOL} where all tie)" * bool(best.all(axis=-1).any())
    return f"Values{suffix}\n{value_text}", f"Best moves{suffix}{legend}\n{action_text}"


def _format_label(label: str) -> str:
    return label if label == WALL else f"[{label[:MAX_LABEL_LENGTH]}]"


def _choose_format(values: FloatArray) -> str:
    """Return one format spec for all `values`, with about three significant digits in the largest."""
    finite = abs(values[np.isfinite(values)])
    largest = finite.max(initial=0.0)
    if largest >= 1e7 or 0 < largest < 0.01:
        return "z.2e"
    decimals = 0 if (finite % 1 == 0).all() else 3 if largest <= 1 else 2 if largest < 10 else 1
    return f"z.{decimals}f"


def format_json(**fields: Any) -> str:
    """Strict JSON, which has no NaN or infinity: they become null, "inf" and "-inf"."""
    values = {name: _replace_non_finite(np.asarray(value).tolist()) for name, value in fields.items()}
    return json.dumps(values, allow_nan=False)


def _replace_non_finite(value: Any) -> Any:
    if isinstance(value, list):
        return [_replace_non_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value

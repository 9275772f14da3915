"""The heatmap: a shade, a label and a set of arrows for each cell."""

from base64 import b64encode
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridq.drawing.fields import Field
from gridq.drawing.terrain import get_role
from gridq.drawing.theme import TERRAIN_COLORS, UNVISITED_SHADE, ZERO_SHADE
from gridq.text.numbers import format_compact, format_count
from qcore import World
from qcore.env import BoolArray
from qcore.kernels import register_jitable

ByteArray = NDArray[np.uint8]

TERRAIN_SHADES = {role: shade for shade, role in enumerate(("floor", *TERRAIN_COLORS[1:]), UNVISITED_SHADE)}
MIN_INTENSITY = 0.14  # of any value but zero, so that the smallest one is still visible
MAX_LABELED_PARTS = 1600  # beyond this, no screen has room for numbers
MAX_ARROW_CELLS = 6400


class Cells(NamedTuple):
    """A cell has one part, or a wedge for each action."""

    shades: ByteArray  # [cell, part]
    labels: list[str]  # one for each part, or none at all
    arrows: dict[str, ByteArray]  # for each key of ARROW_STYLES, [cell] with a bit for each action
    probabilities: ByteArray | None = None  # [cell, action], out of 255: the lengths of the arrows


@register_jitable
def compute_shades(values: Any, limit: float, is_count: bool) -> Any:
    """Map a value, or an array of them, to the color ramp, whose ends are ±`limit`. NaN stays NaN."""
    magnitude = abs(values)
    # A root, or for counts a logarithm, so that small values can be told apart beside large ones.
    intensity = np.log1p(magnitude) / np.log1p(limit) if is_count else (magnitude / limit) ** 0.7
    intensity = np.sign(values) * (MIN_INTENSITY + (1 - MIN_INTENSITY) * np.minimum(intensity, 1.0))
    return ZERO_SHADE + np.rint(ZERO_SHADE * intensity)


def build_cells(world: World, field: Field, limit: float, is_count: bool) -> Cells:
    values, known, arrows, _, probabilities = field
    has_value, has_choice = ~np.isnan(values), ~get_exit_mask(world)
    background = np.where(has_value, UNVISITED_SHADE, get_terrain_shades(world))
    shades = np.where(has_value & known, compute_shades(values, limit, is_count), background).astype(np.uint8)
    labels = []
    if values.size <= MAX_LABELED_PARTS:
        format_label = format_count if is_count else format_compact
        has_label = has_value & (known | (values != 0))
        if values.shape[1] > 1:
            has_label[:, 1:] &= has_choice
        parts = zip(values.ravel().tolist(), has_label.ravel().tolist(), strict=True)
        labels = [format_label(value) if is_labeled else "" for value, is_labeled in parts]
    if len(values) > MAX_ARROW_CELLS:
        return Cells(shades, labels, {})
    masks = {
        kind: np.packbits(mask & has_choice, 1, bitorder="little")[:, 0] for kind, mask in arrows.items()
    }
    lengths = None if probabilities is None else (255 * probabilities + 0.5).astype(np.uint8)
    return Cells(shades, labels, masks, lengths)


def encode_cells(world: World, cells: Cells) -> dict[str, Any]:
    """Pack `cells` for static/drawing/glyphs.js."""
    part_count = cells.shades.shape[1]
    return {
        "parts": part_count,
        "shades": _encode_bytes(cells.shades),
        "whole": _encode_bytes(get_terrain_shades(world) != UNVISITED_SHADE) if part_count > 1 else "",
        "labels": "|".join(cells.labels),
        "arrows": {kind: _encode_bytes(masks) for kind, masks in cells.arrows.items()},
    } | ({} if cells.probabilities is None else {"chances": _encode_bytes(cells.probabilities)})


@lru_cache(maxsize=32)
def get_terrain_shades(world: World) -> ByteArray:
    """Return [cell, 1] the shade that each cell has without a value."""
    shades = {label: TERRAIN_SHADES[get_role(label, cell)] for label, cell in world.legend.items()}
    return np.array([[shades[label]] for row in world.map for label in row], np.uint8)


@lru_cache(maxsize=32)
def get_exit_mask(world: World) -> BoolArray:
    """Return [cell, 1] whether all of a cell's actions have the same effect, so that it gets no arrow."""
    exit_mask: BoolArray = get_terrain_shades(world) > TERRAIN_SHADES["wall"]
    return exit_mask


def _encode_bytes(array: NDArray[Any]) -> str:
    return b64encode(array.tobytes()).decode()

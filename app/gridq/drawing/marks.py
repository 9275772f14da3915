"""The marks that are drawn in a cell, and the geometry of arrows. A cell is 100 units square."""

from typing import SupportsIndex

from gridq.drawing.display_list import Group, Path, Rect, Shape, Text, build_circle
from gridq.drawing.theme import STYLES, Style
from qcore.env import ACTION_OFFSETS, Position

CENTER = 50 + 50j
STAR = (
    -22j,
    6.5 - 7.5j,
    22 - 6j,
    10.3 + 4.5j,
    13.7 + 20j,
    12j,
    -13.7 + 20j,
    -10.3 + 4.5j,
    -22 - 6j,
    -6.5 - 7.5j,
)
MAX_WIND_CHEVRONS = 4


def _build_arrow(tail: float, tip: float, head: float) -> list[list[complex]]:
    return [[tail, tip], [tip - head * (1 + 1j), tip, tip - head * (1 - 1j)]]


# The subpaths of an arrow that points along +x, in units of its radius. heatmap.py sends these to the page.
ARROW_SHAPES: dict[str, list[list[complex]]] = {
    "single": _build_arrow(-1, 1, 0.55),
    "crossed": [*_build_arrow(-1, 1, 0.55), [-0.6 + 0.5j, -0.1 - 0.5j]],
    "tied": _build_arrow(0, 1, 0.36),
    "dot": [[0, 0.02]],
    # One for each probability, by the top five bits of its byte.
    **{str(n): _build_arrow(0, tip := 0.25 + 1.3 * n / 31, min(0.36, tip / 3)) for n in range(32)},
}
# The width and the color of each kind. Without a color, it has that of the cell's text.
ARROW_STYLES = {"bold": (4.2, ""), "faint": (2.4, "faint"), "dot": (7, "faint")}
ARROW_STYLES |= {"wrong": (6, "wrong"), "turned": (7, "q")}


def get_corner(position: Position) -> complex:
    return 100 * complex(position[1], position[0])


def get_center(position: Position) -> complex:
    return get_corner(position) + CENTER


def get_direction(action: SupportsIndex) -> complex:
    """Return the move of `action`, in cells."""
    down, right = ACTION_OFFSETS[action]
    return complex(right, down)


def build_outline(name: str, inset: float = 1, color: str = "") -> Rect:
    """`name` is a key of STYLES, or else a class that the page's CSS defines."""
    style = STYLES.get(name, Style(name))
    return Rect(
        inset * (1 + 1j), 2 * (CENTER - inset * (1 + 1j)), style._replace(stroke=color or style.stroke), 6
    )


def build_tag(text: str, color: str, text_color: str = "white", *, is_right: bool = False) -> Group:
    """Return a small label in a top corner of the cell."""
    width = 8 + 9.5 * len(text)
    label = Text(width / 2 + 13.5j, text, STYLES["small-label"]._replace(fill=text_color))
    return Group([Rect(0, width + 17j, Style(fill=color), 3), label], (100 - width) * is_right)


def build_symbol(role: str) -> Shape:
    """Return the symbol of a goal, a pit, a hole or a jump, centered on the origin."""
    style = STYLES["cross"]
    if role == "goal":
        return Path([STAR], STYLES["symbol"], is_closed=True)
    if role == "pit":
        return Path([[-13 - 13j, 13 + 13j], [13 - 13j, -13 + 13j]], style)
    if role == "hole":
        return build_circle(0, 14, style)
    curve = Path([[16 + 13j, 16 - 19j, -13 - 19j, -13 + 9j]], style, is_curved=True)
    return Group([curve, Path([[-22 + 1j, -13 + 12j, -3 + 2j]], style)])


def build_labeled_symbol(role: str, reward: str) -> Group:
    return Group(
        [Group([build_symbol(role)], 50 + 36j if reward else CENTER), Text(50 + 86j, reward, STYLES["label"])]
    )


def build_wind(column: int, rows: int, strength: int) -> Path:
    """Return chevrons for `rows` cells of `column`. They point up if `strength` is positive."""
    chevron = (0, 8 - 8j, 16) if strength > 0 else (-8j, 8, 16 - 8j)
    counts = range(min(abs(strength), MAX_WIND_CHEVRONS))
    starts = [get_corner((row, column)) + 80 + 95j - 8j * count for row in range(rows) for count in counts]
    return Path([[start + point for point in chevron] for start in starts], STYLES["wind"])


def build_pointer(action: SupportsIndex, name: str = "pointer") -> Group:
    """Return a triangle on the side of the cell that `action` leaves by."""
    direction = get_direction(action)
    return Group([Path([[-11j, 15, 11j]], STYLES[name], is_closed=True)], CENTER + 47 * direction, direction)


def build_queue_mark(rank: int, center: complex = 0) -> Group:
    label = Text(5j, str(rank), STYLES["small-label"]._replace(fill="q"))
    return Group([Rect(-11 - 9j, 22 + 18j, STYLES["queued"], 4), label], center)

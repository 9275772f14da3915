"""The shapes that every drawing is made of. A point (x, y) is the complex number x + yj, with y downward."""

from collections.abc import Sequence
from typing import NamedTuple
from unicodedata import east_asian_width

from gridq.drawing.theme import Style


class Path(NamedTuple):
    """Polylines, or cubic Bézier curves of four points if `is_curved`. A subpath of one point is a dot."""

    subpaths: Sequence[Sequence[complex]]
    style: Style
    is_closed: bool = False
    is_curved: bool = False


class Rect(NamedTuple):
    corner: complex  # top left
    size: complex
    style: Style
    radius: float = 0


class Text(NamedTuple):
    position: complex  # on the baseline
    text: str
    style: Style


class Group(NamedTuple):
    """Maps each point of `shapes` to `offset + scale * point`, so a complex `scale` also rotates."""

    shapes: Sequence[Shape]
    offset: complex = 0
    scale: complex = 1
    name: str = ""  # a CSS class, by which the group is hidden at some cell sizes
    clip: Rect | None = None


type Shape = Path | Rect | Text | Group


class Figure(NamedTuple):
    """A display list with its size in pixels, and a title for screen readers."""

    shapes: Sequence[Shape]
    width: int
    height: int
    title: str


def build_circle(center: complex, radius: float, style: Style) -> Rect:
    return Rect(center - radius * (1 + 1j), 2 * radius * (1 + 1j), style, radius)


def estimate_text_width(text: str, font_size: float) -> float:
    """Return an upper estimate, since the viewer chooses the font."""
    return font_size * sum(1 if east_asian_width(char) in "WF" or char in "MWmw−+" else 0.57 for char in text)

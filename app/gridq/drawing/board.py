"""`Cells` as a display list, for figures. static/drawing/glyphs.js draws them on the page."""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from gridq.drawing.cells import get_terrain_shades
from gridq.drawing.display_list import Path, Text
from gridq.drawing.grid import GridDrawing
from gridq.drawing.marks import ARROW_SHAPES, ARROW_STYLES, CENTER, get_center, get_direction
from gridq.drawing.theme import UNVISITED_SHADE, ZERO_SHADE, Style, get_palette, get_text_color
from qcore.env import Position

Subpaths = list[list[complex]]


class Board:
    """Shapes of one style share a path, which keeps a large world's file small."""

    def __init__(self, grid: GridDrawing) -> None:
        world, self.cells, self.is_blank = grid.world, grid.cells, not grid.legend
        self.space, self.labels = world.state_space, self.cells.labels
        self.shades: list[list[int]] = self.cells.shades.tolist()
        self.part_count = len(self.shades[0])
        self.centers = [get_center(self.space.decode_state(cell)) for cell in range(len(self.shades))]
        self.directions = [get_direction(action) for action in range(world.moves)]
        self.is_divided = (get_terrain_shades(world)[:, 0] == UNVISITED_SHADE) & (self.part_count > 1)

    @property
    def has_hatching(self) -> bool:
        """Whether losses are hatched: in grayscale and without labels, they would look like gains."""
        shades = self.cells.shades
        has_both = (shades < ZERO_SHADE).any() and ((shades > ZERO_SHADE) & (shades < UNVISITED_SHADE)).any()
        return bool(has_both and not self.labels and self.part_count <= 4)  # an eighth of a cell has no room

    def build_shades(self) -> Iterator[Path]:
        """Fill each cell with the shade of its first part, and then each wedge that differs."""
        strips: dict[int, Subpaths] = defaultdict(list)
        wedges: dict[int, Subpaths] = defaultdict(list)
        for (_, shade), strip in groupby(
            enumerate(self.centers), lambda it: (it[1].imag, self.shades[it[0]][0])
        ):
            corners = [center - CENTER for _, center in strip]
            left, right = corners[0], corners[-1] + 100
            strips[shade].append([left, right, right + 100j, left + 100j])
        outlines = [_build_wedge(direction, self.part_count) for direction in self.directions]
        dividers = []
        for cell in self.is_divided.nonzero()[0].tolist():
            center, shades = self.centers[cell], self.shades[cell]
            dividers += [[center, center + outline[1]] for outline in outlines]
            for outline, shade in zip(outlines, shades, strict=True):
                if shade != shades[0]:
                    wedges[shade].append([center + point for point in outline])
        for shade, subpaths in (*strips.items(), *wedges.items()):
            yield Path(subpaths, Style("shade", get_palette()[shade]), is_closed=True)
        if self.labels or self.is_blank:
            yield Path(dividers, Style(stroke="edge" if self.is_blank else "zero"))
        if self.has_hatching:
            yield from self._build_hatching()

    def _build_hatching(self) -> Iterator[Path]:
        strokes: dict[str, Subpaths] = defaultdict(list)
        for center, shades, is_divided in zip(self.centers, self.shades, self.is_divided, strict=True):
            for direction, shade in zip(self.directions, shades if is_divided else shades[:1], strict=False):
                if shade < ZERO_SHADE:
                    middles, half = (
                        ([33 * direction], 7 - 7j)
                        if is_divided
                        else ([-0.65 * CENTER, 0.65 * CENTER], 17.5 - 17.5j)
                    )
                    strokes[get_text_color(shade)] += [
                        [center + it - half, center + it + half] for it in middles
                    ]
        return (Path(paths, Style(stroke=color, width=5, opacity=0.55)) for color, paths in strokes.items())

    def build_arrows(self, pixel_size: float, agent: Position | None) -> Iterator[Path]:
        """`pixel_size` is in board units. The arrows of the `agent`'s cell are smaller, to fit on it."""
        lift, radius = (10j, 21) if self.labels else (0, 29)
        probabilities, agent_center = self.cells.probabilities, agent and get_center(agent)
        paths: dict[Style, Subpaths] = defaultdict(list)
        for kind, masks in self.cells.arrows.items():
            width, color = ARROW_STYLES[kind]
            width = max(width * (1 if probabilities is None else 0.65), 1.1 * pixel_size)
            for cell in masks.nonzero()[0].tolist():
                center, mask = self.centers[cell], int(masks[cell])
                ink = get_text_color(self.shades[cell][0])
                ink, length = ("on-agent", 16) if center == agent_center else (ink, radius)
                subpaths = paths[Style(stroke=color or ink, width=width)]
                for action, direction in enumerate(self.directions):
                    if mask >> action & 1:
                        shape = ARROW_SHAPES[self._get_arrow_name(kind, mask, cell, action)]
                        vector = length * direction / abs(direction)
                        subpaths += [[center - lift + vector * point for point in points] for points in shape]
        return (Path(subpaths, style) for style, subpaths in paths.items())

    def _get_arrow_name(self, kind: str, mask: int, cell: int, action: int) -> str:
        if self.cells.probabilities is not None:
            return str(self.cells.probabilities[cell, action] >> 3)
        return "tied" if mask != 1 << action else {"dot": "dot", "wrong": "crossed"}.get(kind, "single")

    def build_labels(self, pixel_size: float) -> Iterator[Text]:
        size = {1: max(21, 11 * pixel_size), 4: 14.5}.get(self.part_count, 10.5)
        baseline = (31j if self.cells.arrows else 0) + 0.35j * size
        for index, text in enumerate(self.labels):
            cell, action = divmod(index, self.part_count)
            direction = self.directions[action] * int(self.is_divided[cell])
            right, down = direction.real, direction.imag
            offset = complex(right * (31 if down else 27), down * (30 if right else 35))
            color = "muted" if text == "0" else get_text_color(self.shades[cell][action])
            font_size = size * (0.85 if self.part_count > 1 and len(text) > 4 else 1)
            style = Style(fill=color, font_size=font_size, anchor="middle")
            yield Text(self.centers[cell] + offset + baseline, text, style)


def _build_wedge(direction: complex, part_count: int) -> list[complex]:
    """Return the vertices of a wedge, relative to the center of its cell."""
    turn = cmath.rect(1, math.pi / part_count)
    rays = [direction / turn, *[direction] * (abs(direction) > 1), direction * turn]
    return [0, *(50 * ray / max(abs(ray.real), abs(ray.imag)) for ray in rays)]

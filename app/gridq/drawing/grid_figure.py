"""A grid as a figure, with its caption, coordinates and legend."""

from collections.abc import Iterable, Iterator, Sequence

from gridq.drawing.board import Board
from gridq.drawing.display_list import (
    Figure,
    Group,
    Path,
    Rect,
    Shape,
    Text,
    build_circle,
    estimate_text_width,
)
from gridq.drawing.grid import GridDrawing, Legend
from gridq.drawing.marks import ARROW_SHAPES, get_center
from gridq.drawing.terrain import MAX_MARKED_CELLS, build_terrain
from gridq.drawing.theme import FIGURE_OVERRIDES, UNVISITED_SHADE, ZERO_SHADE, Style, get_palette
from gridq.text.numbers import ceil_to_step
from qcore.env import Position

# In pixels
MARGIN, LINE_HEIGHT, GUTTER = 8, 26, 24
DEFAULT_WIDTH, DEFAULT_HEIGHT, MAX_SIDE = 840, 720, 2400
MAX_CELL_SIZE = {1: 84, 4: 112, 8: 140}  # by the number of parts in a cell
MIN_LABEL_CELL = {1: 44, 4: 68, 8: 96}
MIN_ARROW_CELL, MIN_DETAIL_CELL, MIN_LONG_LABEL_CELL = 14, 12, 48
LEGEND_SIZE, RAMP_WIDTH = 13, 105
RAMP_STEPS = 21  # LaTeX and some editors draw a gradient poorly


def build_grid_figure(
    grid: GridDrawing,
    *,
    agent: Position | None = None,
    highlights: Iterable[Shape] = (),
    caption: str = "",
    coordinates: bool = False,
) -> Figure:
    """Lay out `grid`. The algorithm's marks come with the `agent`, and `coordinates` numbers the sides."""
    board, (rows, columns) = Board(grid), grid.world.shape
    caption = " · ".join(filter(None, (caption, grid.world.describe_layer(grid.layer))))
    cell_size = _fit_cell_size(board)
    pixel_size, width, height = 100 / cell_size, cell_size * columns, cell_size * rows
    left, top = MARGIN + GUTTER * coordinates, MARGIN + LINE_HEIGHT * bool(caption) + GUTTER * coordinates
    layers = [*build_terrain(grid.world, grid.layer), *grid.route, *(grid.memory_marks if agent else ())]
    shapes = [*board.build_shades(), *_adapt_shapes(layers, board, cell_size)]
    if agent:
        center = get_center(agent) - (10j if board.labels and board.part_count == 1 else 0)
        radius = max(11 if board.part_count > 1 else 26, 4.5 * pixel_size)
        shapes.append(build_circle(center, radius, Style("", "agent", "text", 1.6 * pixel_size)))
    shapes += board.build_arrows(pixel_size, agent) if cell_size >= MIN_DETAIL_CELL else ()
    shapes += board.build_labels(pixel_size)
    shapes.append(Rect(0, 100 * complex(columns, rows), Style(stroke="edge", width=pixel_size)))
    shapes += _adapt_shapes(highlights, board, cell_size)
    shapes += _build_coordinates(rows, columns, pixel_size) if coordinates else ()

    content: list[Shape] = [Text(complex(MARGIN, MARGIN + 15), caption, Style(fill="text", font_size=15))]
    content.append(Group(shapes, complex(left, top), cell_size / 100))
    bottom = top + float(height)
    right = max(width, estimate_text_width(caption, 15))
    if grid.legend:
        zoom = max(1.0, width / DEFAULT_WIDTH)  # a larger figure is shown scaled down
        legend = _LegendRow(grid.legend, board, bool(agent))
        content.append(Group(legend.shapes, complex(left, bottom + 11 * zoom), zoom))
        right, bottom = max(right, zoom * (legend.x - LEGEND_SIZE)), bottom + LINE_HEIGHT * zoom
    title = f"{grid.world.name or 'A world'}, {rows} × {columns}"
    return Figure(content, round(left + right + MARGIN), round(bottom + MARGIN), title)


def _fit_cell_size(board: Board) -> int:
    """Return it in pixels. A figure grows to keep its labels; past a limit, they are removed from `board`."""
    rows, columns, min_size = board.space.rows, board.space.columns, MIN_LABEL_CELL[board.part_count]
    size = min(DEFAULT_WIDTH // columns, DEFAULT_HEIGHT // rows, MAX_CELL_SIZE[board.part_count])
    if board.labels and max(rows, columns) * min_size <= 2 * MAX_SIDE:
        return max(size, min_size)
    board.labels = []
    return min(max(size, MIN_ARROW_CELL), MAX_SIDE // max(rows, columns) or 1)


def _adapt_shapes(shapes: Iterable[Shape], board: Board, cell_size: int) -> Iterator[Shape]:
    """Hide and resize marks for `cell_size`, as static/drawing/board.css does on the page."""
    hidden = {"specks", "long" if cell_size < MIN_LONG_LABEL_CELL or board.part_count > 1 else "short"}
    if cell_size < MIN_DETAIL_CELL or board.space.cell_count > MAX_MARKED_CELLS:
        hidden = {"detail"} if cell_size < MIN_DETAIL_CELL else set()
    for shape in shapes:
        if not isinstance(shape, Group):
            style = shape.style._replace(**FIGURE_OVERRIDES.get(shape.style.name, {}))
            yield shape._replace(
                style=style._replace(width=style.width * (100 / cell_size if style.has_pixel_width else 1))
            )
        elif shape.name not in hidden:
            scale = 0.6 if shape.name == "short" and board.part_count > 1 else shape.scale
            yield shape._replace(shapes=list(_adapt_shapes(shape.shapes, board, cell_size)), scale=scale)


def _build_coordinates(rows: int, columns: int, pixel_size: float) -> Iterator[Text]:
    """Number the rows and columns from 1, at an interval that leaves room for each number."""
    style = Style(fill="muted", font_size=17 * pixel_size, anchor="middle")
    interval = int(ceil_to_step(max(1, 30 * pixel_size / 100)))
    for row in range(interval, rows + 1, interval):
        yield Text(complex(-16 * pixel_size, 100 * row - 50 + 6 * pixel_size), str(row), style)
    for column in range(interval, columns + 1, interval):
        yield Text(complex(100 * column - 50, -7 * pixel_size), str(column), style)


class _LegendRow:
    """The entries of a legend that apply to a figure, in a row. `x` is where the next one starts."""

    def __init__(self, legend: Legend, board: Board, has_agent: bool) -> None:
        self.shapes: list[Shape] = []
        self.x, swatch = 0.0, complex(LEGEND_SIZE, LEGEND_SIZE)
        self._add_entry(legend.low, gap=0)
        self._add_entry(legend.high, _build_ramp(ZERO_SHADE if legend.low == "0" else 0), RAMP_WIDTH)
        self._add_entry(legend.quantity)
        turned = board.cells.arrows.get("turned")
        if legend.entry_kind == "wrong":
            arrow = [[7 + 7j + 7 * point for point in points] for points in ARROW_SHAPES["crossed"]]
            self._add_entry(legend.entry_text, [Path(arrow, Style(stroke="wrong", width=1.6))], color="wrong")
        elif legend.entry_kind == "extra" and (has_agent or (turned is not None and turned.any())):
            self._add_entry(f"● {legend.entry_text}", color="q")
        elif legend.entry_kind == "untried" and UNVISITED_SHADE in board.cells.shades:
            self._add_entry(legend.entry_text, [Rect(0, swatch, Style("", "untried", "edge"))])
        if board.has_hatching:
            hatching = Path([[6j, 6], [7 + 13j, 13 + 7j]], Style(stroke="text"))
            self._add_entry("below 0", [Rect(0, swatch, Style(fill="low-1")), hatching])

    def _add_entry(
        self,
        text: str,
        icon: Sequence[Shape] = (),
        width: int = LEGEND_SIZE,
        color: str = "muted",
        gap: int = LEGEND_SIZE,
    ) -> None:
        left = self.x + (width + 5 if icon else 0)
        self.shapes += Group(icon, self.x), Text(left + 11j, text, Style(fill=color, font_size=LEGEND_SIZE))
        self.x = left + estimate_text_width(text, LEGEND_SIZE) + 4 + gap


def _build_ramp(min_shade: int) -> list[Shape]:
    shapes: list[Shape] = []
    for step in range(RAMP_STEPS):
        color = get_palette()[min_shade + (2 * ZERO_SHADE - min_shade) * step // (RAMP_STEPS - 1)]
        left = RAMP_WIDTH * step / RAMP_STEPS
        shapes.append(Rect(left, complex(RAMP_WIDTH - left, LEGEND_SIZE), Style(fill=color)))
    zero_style = Style(fill="text", font_size=11, anchor="middle")
    return [*shapes, Text(RAMP_WIDTH / 2 + 10.5j, "" if min_shade else "0", zero_style)]

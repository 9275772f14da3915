"""Charts as a figure."""

import cmath
import math

from gridq.drawing.chart import Chart, get_series_style
from gridq.drawing.display_list import Figure, Group, Path, Rect, Shape, Text, estimate_text_width
from gridq.drawing.theme import Style

# In pixels
WIDTH, PLOT_HEIGHT, LEFT_MARGIN, RIGHT_MARGIN, LINE_HEIGHT, FONT_SIZE = 680, 250, 62, 22, 20, 13
PLOT_WIDTH = WIDTH - LEFT_MARGIN - RIGHT_MARGIN
SWATCH_WIDTH = 30  # the length of a line in the legend

MAX_COORDINATE = 30_000  # in thousandths of the chart; TeX's dimensions overflow not far beyond
LABEL_STYLE = Style(fill="muted", font_size=FONT_SIZE, anchor="middle")
DOT_SHAPES = {  # relative to the dot's center; any other series has round dots
    "pit": [[-2.5 - 2.5j, 2.5 + 2.5j], [2.5 - 2.5j, -2.5 + 2.5j]],
    "hole": [[cmath.rect(3, math.pi * index / 6) for index in range(13)]],
    "cut": [[-3 + 2.5j, -3j, 3 + 2.5j, -3 + 2.5j]],
}


def build_chart_figure(*charts: Chart) -> Figure:
    """Stack `charts` from top to bottom."""
    shapes: list[Shape] = []
    top = 0
    for chart in charts:
        title = Text(8 - LEFT_MARGIN + 24j, chart.title, Style(fill="text", font_size=15, is_bold=True))
        legend, baseline = _build_legend(chart, 24)
        shapes.append(
            Group(
                [title, *legend, Group(_build_plot(chart), (baseline + 18) * 1j)], complex(LEFT_MARGIN, top)
            )
        )
        top += baseline + 18 + PLOT_HEIGHT + 2 * LINE_HEIGHT + 8
    return Figure(shapes, WIDTH, top, "; ".join(chart.title for chart in charts))


def _build_plot(chart: Chart) -> list[Shape]:
    data = [
        path._replace(subpaths=[list(map(_scale_point, it)) for it in path.subpaths]) for path in chart.paths
    ]
    data += [_build_dots(series, list(map(_scale_point, points))) for series, points in chart.dots]
    clip = Rect(-5 - 5j, complex(PLOT_WIDTH + 10, PLOT_HEIGHT + 5), Style()) if chart.is_clipped else None
    ticks, bottom = {_scale_point(10 * x + 1000j): text for x, text in chart.x_ticks}, PLOT_HEIGHT * 1j
    axis = Path([[bottom, bottom + PLOT_WIDTH], *([tick, tick + 4j] for tick in ticks)], Style(stroke="edge"))
    shapes: list[Shape] = [Group(data, clip=clip), axis, *_build_action_labels(chart)]
    shapes += [Text(tick + (LINE_HEIGHT - 2) * 1j, text, LABEL_STYLE) for tick, text in ticks.items()]
    for y, text in chart.y_ticks:
        shapes.append(Text(_scale_point(10j * y) - 8 + 4.5j, text, LABEL_STYLE._replace(anchor="end")))
    for x, text in chart.marks:
        left = x / 100 * (PLOT_WIDTH - estimate_text_width(text, FONT_SIZE))
        shapes.append(Text(left - 3j, text, Style(fill="q", font_size=FONT_SIZE)))
    shapes.append(Text(PLOT_WIDTH / 2 + bottom + (2 * LINE_HEIGHT - 2) * 1j, chart.x_label, LABEL_STYLE))
    return [*shapes, Text((PLOT_WIDTH + bottom) / 2, chart.empty_text, LABEL_STYLE)]


def _build_action_labels(chart: Chart) -> list[Shape]:
    """Label the lines of a cell's actions in place. They are all solid, since dashes mean an exact value."""
    paths = [path for path in chart.paths if path.style.name == "line"]
    labels: list[Shape] = []
    for index, (path, line) in enumerate(zip(paths, chart.lines, strict=False)):
        if line.style.startswith("action"):
            point = min(
                path.subpaths[0], key=lambda it: abs(it.real - path.subpaths[0][-1].real * (1 - index / 16))
            )
            labels.append(
                Text(_scale_point(point) - 5j, line.label, LABEL_STYLE._replace(fill=path.style.stroke))
            )
    return labels


def _build_legend(chart: Chart, baseline: int) -> tuple[list[Shape], int]:
    """Return the entries, wrapped into rows below `baseline`, and the baseline of the last row."""
    shapes: list[Shape] = []
    x = float(PLOT_WIDTH)
    for series, style, text in chart.legend:
        width = SWATCH_WIDTH + 6 + estimate_text_width(text, FONT_SIZE)
        if x + width > PLOT_WIDTH:
            x, baseline = 0, baseline + LINE_HEIGHT
        end = complex(x + SWATCH_WIDTH, baseline - 4.5)
        swatch = (
            _build_dots(series, [end - 4])
            if style.name == "dots"
            else Path([[end - SWATCH_WIDTH, end]], style)
        )
        shapes += swatch, Text(end + 6 + 4.5j, text, Style(fill=style.stroke, font_size=FONT_SIZE))
        x += width + 14
    return shapes, baseline


def _build_dots(series: str, centers: list[complex]) -> Path:
    style, shape = get_series_style("dots", series), DOT_SHAPES.get(series, [[0j]])
    subpaths = [[center + point for point in points] for center in centers for points in shape]
    return Path(subpaths, style._replace(width=1.5) if series in DOT_SHAPES else style)


def _scale_point(point: complex) -> complex:
    """Map the chart's square to the plot. A `Group` cannot, since the two axes scale differently."""
    x, y = (min(max(part, -MAX_COORDINATE), MAX_COORDINATE) for part in (point.real, point.imag))
    return complex(x * PLOT_WIDTH, y * PLOT_HEIGHT) / 1000

"""A line chart: its axes and its display list, for the page or for a figure."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from gridq.drawing.display_list import Path
from gridq.drawing.svg import render_shapes
from gridq.drawing.theme import SERIES_COLORS, Style
from gridq.text.numbers import MAX_MAGNITUDE, ceil_to_step, format_count, format_number
from qcore.env import FloatArray
from qcore.sheets import format_csv

CHAR_WIDTH = 1.3  # percent of the chart's width, in a mark's label
MAX_JOINED_LABELS = 3
MAX_COORDINATE = 1e6  # in thousandths of the chart; a browser draws nothing of a path that goes much further
SYMBOLS = {"pit": "×", "hole": "○", "cut": "△"}  # these series have a symbol instead of a dot
# Figures tell series apart by their dashes too, so that they can be printed in grayscale.
DASHES = (9, 5), (1, 5), (10, 5, 1, 5), (4, 5), (16, 5), (10, 5, 1, 5, 1, 5), (1, 9), (16, 5, 4, 5), (4, 10)
SERIES_DASHES = {f"series-{index}": dashes for index, dashes in enumerate(DASHES, 1)}


class Line(NamedTuple):
    x: FloatArray
    y: FloatArray
    style: str = ""  # a key of SERIES_COLORS
    label: str = ""
    band: tuple[FloatArray, FloatArray] | None = None  # its low and high edges
    dots: bool = False
    is_joined: bool = True


class Level(NamedTuple):
    y: float
    style: str = ""
    label: str = ""


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[float]
    log: bool = False

    def to_percent(self, values: FloatArray | Sequence[float]) -> FloatArray:
        low, high, scaled = (np.log(v) if self.log else np.asarray(v) for v in (self.low, self.high, values))
        with np.errstate(over="ignore"):  # a point far outside the axis is clipped later
            percents: FloatArray = (100 * (scaled - low) / (high - low)).round(1)
        return percents


def build_linear_axis(low: float, high: float, intervals: int) -> Axis:
    """Round the ends outward, so that small changes in the data do not move the axis."""
    step = ceil_to_step((high - low) / intervals if high - low > 1e-9 * abs(high) else abs(high) or 1.0)
    first = math.floor(low / step + 1e-9)
    last = max(first + 1, math.ceil(high / step - 1e-9))
    return Axis(first * step, last * step, [index * step for index in range(first, last + 1)])


def build_log_axis(low: float, high: float) -> Axis:
    first = math.floor(math.log10(low / 1.5))
    last = max(first + 1, math.ceil(math.log10(high)))
    powers = range(max(0, first) if low >= 1 else first, last + 1, math.ceil((last - first) / 4))
    ticks = [10.0**power for power in powers if 10.0**power >= low / 3]
    return Axis(max(10.0**first, low / 3), 10.0**last, ticks, log=True)


class Chart(NamedTuple):
    """Ticks and marks are (percent, label). Points are in a square of 1000 units."""

    title: str
    x_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[tuple[float, str]]
    paths: list[Path]
    dots: list[tuple[str, list[complex]]]  # (series, points)
    legend: list[tuple[str, Style, str]]  # (series, style, label)
    is_clipped: bool  # whether paths may extend past the square
    empty_text: str
    lines: Sequence[Line]  # the plotted data

    def format_csv(self) -> str:
        """Return a row for each plotted point."""
        rows = [(line.label, *point) for line in self.lines for point in np.c_[line.x, line.y].tolist()]
        return format_csv([("series", self.x_label, self.title), *rows])

    def render_html(self) -> str:
        """The SVG stretches with the page, so all text is outside it, positioned by percentages."""
        paths, symbols = list(self.paths), ""
        for series, points in self.dots:
            if series in SYMBOLS:
                xs, ys = (" ".join(f"{(z * point).real / 10:g}%" for point in points) for z in (1, -1j))
                attributes = f'class="{series}" style="fill:var(--{SERIES_COLORS[series]})" x="{xs}" y="{ys}"'
                symbols += f"<text {attributes}>{SYMBOLS[series] * len(points)}</text>"
            else:
                paths.append(Path([[point] for point in points], get_series_style("dots", series)))
        legend = ""
        for series, style, label in self.legend:
            prefix = f"{SYMBOLS.get(series, '●')} " if symbols and style.name != "level" else ""
            legend += _render_span(style.name, prefix + label, f"color:var(--{style.stroke})")
        spans = [_render_span("y", text, f"top:{y}%") for y, text in self.y_ticks]
        spans += [_render_span("x", text, f"left:{x}%") for x, text in self.x_ticks]
        spans += [_render_span("mark", text, f"left:{x}%;--along:{x}%") for x, text in self.marks]
        spans += [_render_span("x-label", self.x_label), _render_span("empty", self.empty_text)]
        return (
            f'<p class="key">{legend}</p>'
            f'<div class="axes{" clipped" * self.is_clipped}" role="img" aria-label="{escape(self.title)}">'
            f'<svg viewBox="0 0 1000 1000" preserveAspectRatio="none">{render_shapes(*paths)}</svg>'
            f'<svg aria-hidden="true">{symbols}</svg>{"".join(spans)}</div>'
        )


def _render_span(css_class: str, text: str, css: str = "") -> str:
    return f'<span class="{css_class}" style="{css}">{escape(text)}</span>' if text else ""


def get_series_style(kind: str, series: str) -> Style:
    """`kind` is line, level, dots or band. On the page, static/drawing/chart.css sets widths and dashes."""
    color, dashes = SERIES_COLORS[series], SERIES_DASHES.get(series, (5, 5) if kind == "level" else ())
    if kind == "band":
        return Style(kind, fill=color, opacity=0.2)
    return Style(
        kind, "", color, {"line": 2, "level": 1, "dots": 5.5}[kind], () if kind == "dots" else dashes
    )


def build_chart(
    title: str,
    x_label: str,
    lines: Sequence[Line],
    levels: Sequence[Level] = (),
    marks: Sequence[tuple[float, str]] = (),
    *,
    log: bool = False,
    empty: str = "",
    x_range: tuple[float, float] | None = None,
    y_range: tuple[float, float] | None = None,
) -> Chart:
    """`marks` are (x, label), in order. `empty` is shown while the lines have no points.

    Without an `x_range`, x is a count from 0. With a `y_range`, what lies far outside it is cut off.
    """
    levels = [level for level in levels if math.isfinite(level.y)]
    xs = np.concatenate([[10.0], *(line.x for line in lines), [x for x, _ in marks]])
    heights = [y_range] if y_range else [y for line in lines for y in (line.y, *(line.band or ()))]
    ys = np.concatenate([*heights, [level.y for level in levels]])
    has_points = any(len(line.x) for line in lines)
    low, high = np.clip((ys.min(), ys.max()) if ys.size else (1.0, 1.0), -MAX_MAGNITUDE, MAX_MAGNITUDE)
    left, right = x_range or (0, xs.max())
    x_axis = build_linear_axis(left, right, 5)
    y_axis = build_log_axis(low, high * (1 if has_points else 10)) if log else build_linear_axis(low, high, 3)

    def compute_points(x: FloatArray, y: FloatArray) -> list[complex]:
        points = np.column_stack([10 * x_axis.to_percent(x), 1000 - 10 * y_axis.to_percent(y)])
        return [
            complex(*point) for point in points.clip(-MAX_COORDINATE, MAX_COORDINATE).astype(int).tolist()
        ]

    def compute_height(y: float) -> float:
        return round(100 - float(y_axis.to_percent([y])[0]), 1)

    def build_rule(height: float, style: Style) -> Path:
        return Path([[10j * height, 1000 + 10j * height]], style)

    levels, y_values = (levels, y_axis.ticks) if has_points else ([], [])
    format_x = format_number if x_range else format_count
    x_ticks = list(zip(x_axis.to_percent(x_axis.ticks).tolist(), map(format_x, x_axis.ticks), strict=True))[
        1:
    ]
    y_ticks = [(compute_height(y), format_count(y) if log and y >= 1 else format_number(y)) for y in y_values]
    percents = x_axis.to_percent([x for x, _ in marks]).tolist()
    merged_marks = _merge_marks([(x, label) for x, (_, label) in zip(percents, marks, strict=True)])
    paths = [build_rule(height, Style("rule", stroke="border")) for height, _ in y_ticks]
    paths.append(Path([[10 * x, 10 * x + 1000j] for x, _ in merged_marks], Style("mark", "", "q", 1, (1, 4))))
    paths += [build_rule(compute_height(level.y), get_series_style("level", level.style)) for level in levels]
    drawn = [(line, compute_points(line.x, line.y)) for line in lines if len(line.x)]
    for line, _ in drawn:
        if line.band:
            outline = compute_points(line.x, line.band[0]) + compute_points(line.x, line.band[1])[::-1]
            paths.append(Path([outline], get_series_style("band", line.style), is_closed=True))
    paths += [
        Path([points], get_series_style("line", line.style)) for line, points in drawn if line.is_joined
    ]
    dots = [(line.style, points) for line, points in drawn if line.dots]
    entries = [("line" if line.is_joined else "dots", line.style, line.label) for line in lines]
    entries += [("level", level.style, level.label) for level in levels]
    legend = [(series, get_series_style(kind, series), label) for kind, series, label in entries if label]
    empty = "" if has_points else empty
    return Chart(
        title, x_label, x_ticks, y_ticks, merged_marks, paths, dots, legend, bool(y_range), empty, lines
    )


def _merge_marks(marks: list[tuple[float, str]]) -> list[tuple[float, str]]:
    """Keep one mark per percent of the width. Labels that would overlap are joined on the latest mark."""
    lines: dict[int, float] = {round(x): x for x, _ in marks}
    labels: dict[float, list[str]] = {}
    anchor = math.inf
    for x, label in reversed(marks):
        if anchor - x >= CHAR_WIDTH * len(_join_labels(labels.get(anchor, [])) + label):
            anchor = lines[round(x)]
        if labels.setdefault(anchor, [label])[0] != label:
            labels[anchor].insert(0, label)
    return [(x, _join_labels(labels.get(x, []))) for x in lines.values()]


def _join_labels(labels: list[str]) -> str:
    return "… " * (len(labels) > MAX_JOINED_LABELS) + ", ".join(labels[-MAX_JOINED_LABELS:])

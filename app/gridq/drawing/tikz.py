"""Writes a display list as a TikZ picture."""

from collections.abc import Iterator, Sequence
from itertools import batched

from gridq.drawing.display_list import Figure, Group, Path, Rect, Shape, Text
from gridq.drawing.latex import LETTER_MACRO, escape_latex
from gridq.drawing.theme import Style, get_color

POINTS_PER_PIXEL = 0.75
MAX_SUBPATHS = 200  # per \path; TeX's time grows with the square of this
ANCHORS = {"start": "base west", "middle": "base", "end": "base east"}

_FILE = r"""% Compile this as it is, or \input it in a document that has \usepackage{tikz}.
\ifdefined\tikzpicture\else
  \documentclass{article}
  \usepackage[paperwidth=WIDTHbp, paperheight=HEIGHTbp, margin=0pt]{geometry}
  \usepackage{tikz}
  \pagestyle{empty}\parindent=0pt\topskip=0pt
  \def\gridqalone{}
  \begin{document}
\fi
PICTURE%
\ifdefined\gridqalone\def\gridqalone{\end{document}}\expandafter\gridqalone\fi%
"""


def render_latex_file(figure: Figure) -> str:
    width, height = (f"{POINTS_PER_PIXEL * side + 0.1:g}" for side in (figure.width, figure.height))
    return _FILE.replace("WIDTH", width).replace("HEIGHT", height).replace("PICTURE", render_tikz(figure))


def render_tikz(figure: Figure) -> str:
    """Return a tikzpicture that needs no TikZ library, and defines its own colors."""
    writer, size = _Writer(), complex(figure.width, figure.height)
    shapes = [Rect(0, size, Style(fill="card")), *figure.shapes]
    body = list(writer.render_shapes(shapes, 0, POINTS_PER_PIXEL))
    return "\n".join(
        [
            r"\begin{tikzpicture}[x=1bp, y=1bp, line cap=round, line join=round, inner sep=0pt]",
            LETTER_MACRO,
            *(rf"\definecolor{{c{digits}}}{{HTML}}{{{digits}}}" for digits in sorted(writer.colors)),
            rf"\useasboundingbox (0,0) rectangle {_format_point(POINTS_PER_PIXEL * size)};",
            *body,
            r"\end{tikzpicture}",
        ]
    )


class _Writer:
    def __init__(self) -> None:
        self.colors: set[str] = set()  # the hex digits of each color that was used

    def render_shapes(self, shapes: Sequence[Shape], offset: complex, scale: complex) -> Iterator[str]:
        """Yield TikZ commands, with each point mapped to `offset + scale * point`."""

        def format_points(*points: complex) -> list[str]:
            return [_format_point(offset + scale * point) for point in points]

        for shape in shapes:
            match shape:
                case Path(subpaths, style, is_closed, is_curved):
                    join = _join_curve if is_curved else _join_polyline
                    pieces = [join(format_points(*points)) + "--cycle" * is_closed for points in subpaths]
                    for batch in batched(pieces, MAX_SUBPATHS, strict=False):
                        yield rf"\path[{self._format_style(style, abs(scale))}] " + "\n".join(batch) + ";"
                case Rect(corner, size, style, radius):
                    options = self._format_style(style, abs(scale))
                    options += f", rounded corners={radius * abs(scale):.2f}bp" * bool(radius)
                    yield rf"\path[{options}] {' rectangle '.join(format_points(corner, corner + size))};"
                case Text(position, text, style) if text:
                    points = f"{style.font_size * abs(scale):.1f}"
                    font = rf"\fontsize{{{points}}}{{{points}}}\sffamily" + r"\bfseries" * style.is_bold
                    options = (
                        f"anchor={ANCHORS[style.anchor]}, text={self._add_color(style.fill)}, font={font}"
                    )
                    yield rf"\node[{options}] at {format_points(position)[0]} {{{escape_latex(text)}}};"
                case Group(children, group_offset, group_scale, _, clip):
                    commands = self.render_shapes(
                        children, offset + scale * group_offset, scale * group_scale
                    )
                    if clip:
                        corners = (group_offset + group_scale * (clip.corner + z) for z in (0, clip.size))
                        yield rf"\begin{{scope}}\clip {' rectangle '.join(format_points(*corners))};"
                    yield from (*commands, r"\end{scope}") if clip else commands

    def _format_style(self, style: Style, scale: float) -> str:
        options = [f"fill={self._add_color(style.fill)}"] if style.fill else []
        if style.stroke:
            options += [f"draw={self._add_color(style.stroke)}", f"line width={style.width * scale:.2f}bp"]
        if style.dashes:
            pairs = batched(style.dashes, 2, strict=True)
            pattern = " ".join(f"on {on * scale:.2f}bp off {off * scale:.2f}bp" for on, off in pairs)
            options.append(f"dash pattern={pattern}")
        return ", ".join(options + [f"opacity={style.opacity:.2g}"] * (style.opacity != 1))

    def _add_color(self, color: str) -> str:
        """Record `color`, and return its TikZ name."""
        self.colors.add(digits := get_color(color)[1:].upper())
        return f"c{digits}"


def _format_point(point: complex) -> str:
    return f"({round(point.real, 1):zg},{-round(point.imag, 1):zg})"


def _join_curve(points: list[str]) -> str:
    return "{} .. controls {} and {} .. {}".format(*points)


def _join_polyline(points: list[str]) -> str:
    return "--".join(points) + "--++(0.1,0)" * (len(points) == 1)

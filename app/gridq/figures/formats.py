"""Encodes a figure as SVG, PNG, PDF or LaTeX."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

lazy import typst

from gridq.drawing.display_list import Figure
from gridq.drawing.svg import render_svg
from gridq.drawing.tikz import render_latex_file
from qcore.validation import InputError

SUFFIXES = (".svg", ".png", ".pdf", ".tex")
PNG_SCALE, MAX_PIXELS = 2, 2400  # a PNG is scaled up, but not past MAX_PIXELS on its longer side

# A page for each figure, of just its size. Typst lays out an SVG's pixel as a point.
_PAGES = """
#set page(width: auto, height: auto, margin: 0pt)
#for (index, width) in json("widths.json").enumerate() {
  page(image(str(index) + ".svg", width: width * 0.75pt))
}
"""


def encode_figure(figure: Figure, suffix: str) -> bytes:
    """Return the content of a file. Raise InputError unless `suffix` is one of SUFFIXES."""
    match suffix.lower():
        case ".svg":
            return render_svg(figure).encode()
        case ".tex":
            return render_latex_file(figure).encode()
        case ".pdf":
            return compile_typst(_build_sources([figure]), "pdf")[0]
        case ".png":
            return render_pngs(
                [figure], max(1, min(PNG_SCALE, MAX_PIXELS / max(figure.width, figure.height)))
            )[0]
    raise InputError(f"A figure cannot be a {suffix} file. Choose from {', '.join(SUFFIXES)}.")


def render_pngs(figures: Sequence[Figure], scale: float = 1) -> list[bytes]:
    return compile_typst(_build_sources(figures), "png", ppi=96 * scale)


def compile_typst(files: Mapping[str, str], output_format: str, **options: Any) -> list[bytes]:
    """Compile the main.typ in `files`: to one PDF, or to a PNG for each page."""
    compile_files: Any = typst.compile  # its stub lacks the form that takes several files
    sources = {name: text.encode() for name, text in files.items()}
    output = compile_files(sources, format=output_format, font_paths=_load_fonts(), **options)
    return output if isinstance(output, list) else [output]


@cache
def _load_fonts() -> Any:
    return typst.Fonts()


def _build_sources(figures: Sequence[Figure]) -> dict[str, str]:
    files = {f"{index}.svg": render_svg(figure) for index, figure in enumerate(figures)}
    return files | {"main.typ": _PAGES, "widths.json": json.dumps([figure.width for figure in figures])}

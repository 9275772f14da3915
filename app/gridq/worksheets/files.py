"""Renders pages as PDF or LaTeX. Text is passed to Typst as JSON and escaped for LaTeX, never executed."""

import json
from collections.abc import Sequence

from gridq.drawing.latex import LETTER_MACRO, escape_latex
from gridq.drawing.svg import render_svg
from gridq.drawing.tikz import render_tikz
from gridq.figures.formats import compile_typst
from gridq.worksheets.sheet import Block, Figures, Page

TEXT_WIDTH, GAP = 17.0, 0.6  # cm
MAX_CELL_LENGTH = 70  # characters; a longer table cell wraps
CM_PER_PIXEL = 2.54 / 96

_TYPST = """
#set page(paper: "a4", margin: 2cm)
#set text(size: 11pt)
#set table(stroke: 0.5pt + gray, align: center + horizon, inset: (x: 7pt, y: 5pt))
#for sheet in json("pages.json") {
  page(header: align(right, sheet.variant), {
    heading(sheet.title)
    v(0.8em)
    for part in sheet.blocks {
      if type(part) == str {
        par(part)
      } else if "images" in part {
        let images = part.images.map(((name, width)) => image(name, width: width * 1cm))
        align(center, stack(dir: ltr, spacing: 0.6cm, ..images))
      } else {
        let cell(it) = if it == "" { box(width: 1.9cm, height: 0.65cm) } else { it }
        let cells = part.rows.flatten().map(cell)
        align(center, table(columns: part.headings.len(), table.header(..part.headings.map(strong)), ..cells))
      }
    }
  })
}
"""

_LATEX = r"""\documentclass[11pt]{article}
\usepackage[a4paper, margin=2cm]{geometry}
\usepackage{tikz}
\pagestyle{empty}\parindent=0pt\parskip=1ex\raggedright
\renewcommand{\arraystretch}{1.3}
\newcommand{\answer}{\rule[-3mm]{0pt}{9mm}\hspace{19mm}}
\newsavebox{\wide}
\newcommand{\fitted}[1]{\sbox{\wide}{#1}%
  \ifdim\wd\wide>\linewidth\resizebox{\linewidth}{!}{\usebox{\wide}}\else\usebox{\wide}\fi}
"""


def render_pdf(pages: Sequence[Page]) -> bytes:
    names: dict[str, str] = {}  # file names by SVG text, which deduplicates figures

    def serialize_block(block: Block) -> object:
        if isinstance(block, Figures):
            file_names = [names.setdefault(render_svg(it), f"{len(names)}.svg") for it in block.figures]
            return {"images": [[name, _compute_width(block)] for name in file_names]}
        return block if isinstance(block, str) else block._asdict()

    pages_json = json.dumps(
        [page._asdict() | {"blocks": list(map(serialize_block, page.blocks))} for page in pages]
    )
    return compile_typst(
        {"main.typ": _TYPST, "pages.json": pages_json} | {name: svg for svg, name in names.items()}, "pdf"
    )[0]


def render_latex(pages: Sequence[Page]) -> bytes:
    body = "\n\\newpage\n".join(map(_render_page, pages))
    return f"{_LATEX}{LETTER_MACRO}\n\\begin{{document}}\n{body}\n\\end{{document}}\n".encode()


def _render_page(page: Page) -> str:
    heading = (
        rf"{{\Large\bfseries {escape_latex(page.title)}}}\hfill\mbox{{{escape_latex(page.variant)}}}\bigskip"
    )
    return "\n\n".join([heading, *map(_render_block, page.blocks)])


def _render_block(block: Block) -> str:
    if isinstance(block, str):
        return escape_latex(block)
    if isinstance(block, Figures):
        boxes = (
            f"\\resizebox{{{_compute_width(block):.2f}cm}}{{!}}{{%\n{render_tikz(figure)}}}"
            for figure in block.figures
        )
        content = rf"\hspace{{{GAP}cm}}".join(boxes)
    else:
        rows = [[rf"\textbf{{{escape_latex(text)}}}" for text in block.headings]]
        rows += [[escape_latex(text) or r"\answer" for text in row] for row in block.rows]
        lines = "".join(" & ".join(row) + " \\\\ \\hline\n" for row in rows)
        lengths = [max(map(len, column)) for column in zip(block.headings, *block.rows, strict=True)]
        columns = "|".join("c" if length <= MAX_CELL_LENGTH else "p{11cm}" for length in lengths)
        content = f"\\fitted{{\\begin{{tabular}}{{|{columns}|}}\\hline\n{lines}\\end{{tabular}}}}"
    return f"\\begin{{center}}\n{content}\n\\end{{center}}"


def _compute_width(block: Figures) -> float:
    """Return the width of each figure, in cm."""
    (_, width, height, _), count = block.figures[0], len(block.figures)
    available = (TEXT_WIDTH - 0.05 - GAP * (count - 1)) / count
    return min(available, block.height * width / height, width * CM_PER_PIXEL)

"""Parsers for generated figures and worksheets."""

import os
import shutil
import subprocess
from xml.etree.ElementTree import fromstring

import pytest
from pypdf import PdfReader

SPECIAL_CHARACTERS = r"""<b>&amp; "q" $x_1^2$ 100% #read("/x") \input{x} ]}{ ~é"""


def read_svg_texts(svg):
    return [element.text for element in fromstring(svg).iterfind(".//{*}text")]


def read_pdf_pages(pdf):
    return [" ".join(page.extract_text().split()) for page in PdfReader(pdf).pages]


def compile_latex(tex):
    """Return the PDF that pdfLaTeX compiles from `tex`."""
    if not (shutil.which("pdflatex") or os.environ.get("CI")):
        pytest.skip("pdflatex is not installed")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", tex.name]
    result = subprocess.run(command, cwd=tex.parent, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-1500:]
    return tex.with_suffix(".pdf")

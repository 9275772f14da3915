"""Run every Python example in the README and the manual, and compare its output with the page.

A page's `python` blocks run in order, in one fresh interpreter. A `text` block directly after one is its
expected output, in which `...` matches anything. An example without such a block must print nothing.
"""

import doctest
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE_PATTERN = re.compile(
    r"^ *```(?:python|py)\b.*\n(?P<code>(?s:.*?))^ *```\n(?:\s*```text\n(?P<output>(?s:.*?))^ *```$)?", re.M
)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if EXAMPLE_PATTERN.search(page.read_text("utf-8"))
]


def find_failures(markdown, working_directory):
    """Run the examples in `markdown`. Return a message for a crash, or for each output that differs."""
    script, examples = "", []
    for match in EXAMPLE_PATTERN.finditer(markdown):
        fence_line = markdown.count("\n", 0, match.start("code"))
        script += "\n" * (fence_line - script.count("\n"))  # so that a traceback has the page's line numbers
        script += textwrap.dedent(match["code"]) + "print(end='\\f')\n"
        examples.append((fence_line, doctest.Example("", textwrap.dedent(match["output"] or ""))))
    command = [sys.executable, "-X", "utf8", "-c", script]
    result = subprocess.run(command, cwd=working_directory, capture_output=True, encoding="utf-8")
    if result.returncode:
        return [result.stderr]
    checker, flags = doctest.OutputChecker(), doctest.ELLIPSIS | doctest.DONT_ACCEPT_TRUE_FOR_1
    return [
        f"Line {line}:\n{checker.output_difference(example, actual, flags)}"
        for (line, example), actual in zip(examples, result.stdout.split("\f")[:-1], strict=True)
        if not checker.check_output(example.want, actual, flags)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_print_what_the_page_shows(page, tmp_path):
    # The files that examples tell the reader to supply.
    shutil.copy(next(ROOT.glob("tests/**/released/scene.json")), tmp_path / "gridq-scene.json")
    (tmp_path / "submissions").mkdir()
    failures = find_failures(page.read_text("utf-8"), tmp_path)
    assert not failures, "\n".join(failures)


def test_pages_with_examples_are_found():
    assert ROOT / "README.md" in PAGES
    assert any(page.is_relative_to(ROOT / "docs") for page in PAGES)


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("```python\nx = 12\n```\n- item\n\n  ```py\n  print(x)\n  ```\n\n  ```text\n  1...\n  ```\n", None),
        ("```python\nprint(1)\n```\n\n```text\n2\n```\n", "Line 1"),
        ("```python\npass\n```\n\n```python\nprint(1)\n```\n", "Line 5"),
        ("Title\n\n```python\nundefined\n```\n", "line 4"),
    ],
    ids=["matching", "wrong output", "undocumented output", "exception"],
)
def test_failures_are_reported_by_line(markdown, expected, tmp_path):
    failures = find_failures(markdown, tmp_path)
    assert [expected in failure for failure in failures] == ([True] if expected else [])

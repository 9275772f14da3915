"""Run the `gridq` commands in the README and the manual. A `console` block also has its expected output.

Commands that serve, compile or export for a browser are only parsed: they block, or take minutes.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from gridq.cli import main, make_parser
from gridq.figures.formats import SUFFIXES

ROOT = Path(__file__).parents[2]


def iter_examples():
    """Yield (arguments, expected output or None) for each command."""
    for page in ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")):
        for language, block in re.findall(
            r"^```(sh|console)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
        ):
            for match in re.finditer(r"^(?:\$ )?gridq\b(.*?)(?: &)?\n", block, re.M):
                arguments = shlex.split(match[1], comments=True) or ["serve"]
                expected = block[match.end() :] if language == "console" else None
                yield pytest.param(arguments, expected, id=" ".join([page.stem, *arguments])[:70])


def is_runnable(arguments):
    if arguments[0] == "export":
        return Path(arguments[1]).suffix in SUFFIXES
    return arguments[0] not in ("serve", "compile")


EXAMPLES = list(iter_examples())


def test_every_command_parses():
    assert len(EXAMPLES) > 20
    for arguments, _ in (example.values for example in EXAMPLES):
        assert make_parser(arguments[0]).parse_args(arguments).run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "expected"), [each for each in EXAMPLES if is_runnable(each.values[0])]
)
def test_a_command_prints_and_writes_what_the_page_says(arguments, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(next(ROOT.glob("tests/**/released/scene.json")), "lecture.json")  # the reader supplies it
    assert main(arguments) == 0
    output = capsys.readouterr().out
    assert output == expected if expected else output.strip()
    for name in arguments:
        assert Path(name).suffix not in SUFFIXES or Path(name).stat().st_size

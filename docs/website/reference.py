"""A MkDocs hook: the line `<!-- commands -->` becomes the `--help` text of every gridq command."""

import io
import os
from contextlib import redirect_stdout, suppress
from unittest.mock import patch

from gridq.cli import make_parser
from gridq.commands import COMMANDS

MARKER = "<!-- commands -->"


def format_help(command: str) -> str:
    with (
        patch.dict(os.environ, COLUMNS="100", PYTHON_COLORS="0"),
        redirect_stdout(io.StringIO()) as output,
        suppress(SystemExit),
    ):
        make_parser(command).parse_args([command, "--help"])
    return f"### gridq {command}\n\n```text\n{output.getvalue()}```\n"


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace(MARKER, "\n".join(map(format_help, COMMANDS))) if MARKER in markdown else markdown

"""Extraction of a world or lesson from pasted Markdown or Python source."""

import ast
import re
from typing import Any

from qcore.env.cells import NUMBER
from qcore.env.limits import WorldError, check_cell_count
from qcore.formats.toml import STRING_OR_COMMENT, TOML_PATTERN

# Strings are matched too, so that a fence inside a TOML string is skipped.
_FENCE = re.compile(
    rf"(?P<fence>^[^\S\n]*+```++\w*+[^\S\n]*+$)|{STRING_OR_COMMENT.pattern}", re.DOTALL | re.MULTILINE
)
_LIST = re.compile(r"(?:(?!map\b)\w++\s*+=\s*+)?(?:(?:\w++\.)?array\(\s*+)?(\[.*\])\s*+\)?", re.DOTALL)
_QUOTED = re.compile(r"""(["'])([^"'\n]{2,}+)\1[\s,]*+""")


def strip_code_fence(text: str) -> str:
    """Return the content of the Markdown code fence in `text`, or `text` itself if it has none."""
    if "```" not in text:
        return text
    fences = [match for match in _FENCE.finditer(text) if match["fence"]]
    if not fences:
        return text
    if len(fences) > 2:
        raise WorldError("The text has more than one block between ``` marks. Keep only the one to open.")
    before, after = text[: fences[0].start()], text[fences[-1].end() :]
    if len(fences) == 2:
        inside, outside = text[fences[0].end() : fences[1].start()], before + after
    else:  # one of the two was not copied
        inside, outside = (after, before) if after.strip() else (before, after)
    if setting := TOML_PATTERN.search(outside):
        raise WorldError(f"A setting is outside the ``` marks: {setting[1]!r:.40}. Move it in, or delete it.")
    return inside


def parse_python_rows(text: str) -> list[Any] | None:
    """Parse a Python list of rows, with or without its brackets. Return None for any other `text`."""
    text = text.strip()
    if (list_match := _LIST.fullmatch(text)) and "\\" not in text:
        check_cell_count(text.count(",") // 2)  # each cell may have one comma, and each row another
        try:
            rows = ast.literal_eval(list_match[1])
        except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
            return None
        return rows if isinstance(rows, list) else None
    if text[:1] in ("'", '"') and not _QUOTED.sub("", text):
        rows = [row for _, row in _QUOTED.findall(text)]
        if not all(NUMBER.fullmatch(row) for row in rows) and re.search("[SGsg#]", text):  # not a quoted CSV
            return rows
    return None

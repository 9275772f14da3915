"""The TOML reader, with errors that name the invalid line and suggest a fix."""

import re
import tomllib  # TOML 1.1 in the browser too: an export replaces Python 3.14's with tomli
from typing import Any

from qcore.env.limits import MAX_VALUES, WorldError
from qcore.formats.map_text import TYPOGRAPHY
from qcore.validation import format_value

TOML_PATTERN = re.compile(r"""^[^\S\n]*+([\w"'.-]++[^\S\n]*+=|\[cells)""", re.MULTILINE)
STRING_OR_COMMENT = re.compile(
    r'''("""(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z)|"(?:\\.|[^"\\\n])*+"?'''
    r"""|'''.*?(?:'{3,5}|\Z)|'[^'\n]*+'?|#[^\n]*)""",
    re.DOTALL,
)
_MANY_DOTS = re.compile(r"(?:\.[^.,=\n]*+){8}")
_TYPO_HINTS = {  # pattern of an invalid line: hint
    "[“”‘’]": 'Use straight quotes: ".',
    r"= *[-+]?[0-9]+,[0-9]": "Write decimals with a point, as in 0.9.",
    r"= *[-+]?\.[0-9]": "Write a digit before the point, as in 0.9.",
    r"= *(True|False|TRUE|FALSE)": "Write true and false in lower case.",
    r"= *[A-Za-z]": "Put text in quotes.",
}
_STRAY_LINE = r"^[^=\[]+$"
_MAP_HINT = 'A setting is written key = value, and the map goes between map = """ and """.'


def read_toml(text: str, stray_hint: str = _MAP_HINT) -> dict[str, Any]:
    """Parse TOML 1.1, tolerating typographic dashes and spaces outside strings.

    Raises `WorldError`, whose message includes `stray_hint` if the invalid line is neither a key nor a table.
    """
    parts = STRING_OR_COMMENT.split(text)
    if max(len(parts) // 2, sum(map("".join(parts[::2]).count, "=,[{"))) > MAX_VALUES:
        raise WorldError(f"The file has too many keys and values: the limit is {MAX_VALUES:,}.")
    parts[::2] = [re.sub(r"[^\S\n]", " ", part.translate(TYPOGRAPHY)) for part in parts[::2]]
    text = "".join(parts)
    parts[1::2] = ["\n" * part.count("\n") for part in parts[1::2]]
    syntax = "".join(parts)
    if dots := _MANY_DOTS.search(syntax):  # parsing takes quadratic time for a key with many dots
        line = syntax.count("\n", 0, dots.start()) + 1
        raise WorldError(f"Line {line} is not valid TOML. {stray_hint}")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise WorldError(_format_toml_error(error, _TYPO_HINTS | {_STRAY_LINE: stray_hint})) from None
    except ValueError, RecursionError:
        raise WorldError("The file holds a number that is too long, or brackets nested too deep.") from None


def _format_toml_error(error: tomllib.TOMLDecodeError, hints: dict[str, str]) -> str:
    line = error.doc.split("\n")[error.lineno - 1]
    is_at_end = error.pos >= len(error.doc)
    location = "end of document" if is_at_end else f"line {error.lineno}, column {error.colno}"
    hint = next((hint for pattern, hint in hints.items() if re.search(pattern, line[:200])), "")
    quoted = f" in {format_value(line.strip())}" if line.strip() else ""
    return f"The file is not valid TOML at {location}: {error.msg:.100}{quoted}. {hint}".strip()

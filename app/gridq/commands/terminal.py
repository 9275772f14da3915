"""Terminal output: control-character escaping and ASCII fallbacks."""

import codecs
import io
import sys

_ASCII_FALLBACKS = {
    **dict(zip("↑→↓←↗↘↙↖", ["^", ">", "v", "<", "NE", "SE", "SW", "NW"], strict=True)),
    **{"α": "alpha", "γ": "gamma", "ε": "epsilon", "λ": "lambda", "κ": "kappa", "ʷ": "^w"},
    **{"−": "-", "×": "x", "·": ".", "∞": "inf", "’": "'", "–": "-", "±": "+/-"},
}


def sanitize_text(text: str) -> str:
    """Return `text` on one line, with non-printable characters escaped."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(text.split()))


def configure_streams() -> None:
    """Make stdout and stderr transliterate the characters that their encoding lacks."""
    codecs.register_error("gridq.spell", _transliterate_symbols)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="gridq.spell")


def _transliterate_symbols(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    symbols = error.object[error.start : error.end]
    return "".join(_ASCII_FALLBACKS.get(char, "?") for char in symbols), error.end

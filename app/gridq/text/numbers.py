"""Number formatting for display."""

import math
from functools import lru_cache

from qcore.kernels import register_jitable

COMPACT_FORMATS = "0", "<0.01", ">−0.01", ".2f", ".1f", ".0f", ".2g"  # literals and format specifications

MAX_MAGNITUDE = 1e300  # of an axis or a color scale, so that `ceil_to_step` cannot overflow


@register_jitable
def select_compact_format(value: float) -> int:
    """Return the index in `COMPACT_FORMATS` that fits `value` in a cell. Only zero is printed as zero."""
    magnitude = abs(value)
    if magnitude < 0.005:
        return 0 if value == 0 else 1 if value > 0 else 2
    return 3 + int(magnitude >= 9.995) + int(magnitude >= 99.95) + int(magnitude >= 99_999.5)


@lru_cache(maxsize=20_000)  # most cells are unchanged between frames
def format_compact(value: float) -> str:
    """Format `value` in about four characters."""
    specification = COMPACT_FORMATS[select_compact_format(value)]
    return _replace_symbols(format(value, specification)) if specification[0] == "." else specification


def format_precise(value: float) -> str:
    """Format to three or four significant digits, enough to recompute an update."""
    if value == 0 or not 0.01 <= abs(value) < 1e7 or value == round(value):
        return format_number(value, 3 if abs(value) < 1 else 7)
    return _replace_symbols(f"{value:.{3 if abs(value) < 10 else 2}f}")


def format_number(value: float, digits: int = 6) -> str:
    """Format to at most `digits` significant digits, without trailing zeros."""
    return _replace_symbols(f"{value + 0.0:.{digits}g}")


def add_sign(text: str) -> str:
    return text if text.startswith("−") or text == "0" else f"+{text}"


def format_count(number: float) -> str:
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if number >= 10 * size:
            return format(number / size, ".4g" if number % (size / 10) == 0 else ".0f") + suffix
    return f"{number:.0f}"


def format_quantity(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@register_jitable
def ceil_to_step(size: float, steps: tuple[float, ...] = (1, 2, 5, 10)) -> float:
    """Round `size` up to a power of ten times one of `steps`."""
    power = 10.0 ** math.floor(math.log10(max(size, 1e-12)))
    for factor in steps:
        if power * factor >= size * (1 - 1e-6):
            break
    return power * factor


def _replace_symbols(text: str) -> str:
    text = text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return text.replace("-", "−").replace("inf", "∞")

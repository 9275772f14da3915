"""Converts between the editor's text fields and numbers or lists. `World` validates the values."""

import re
from functools import partial
from typing import Any

from qcore import validation
from qcore.env import Reward, format_number_label
from qcore.validation import MAX_CELLS, UNBOUNDED, coerce_number

validate_text = partial(validation.validate_text, "The value", max_length=UNBOUNDED)


def parse_number(raw_value: object) -> Any:
    """Return an int or a float, None for an empty field, or the text if it is not a number."""
    token = validate_text(raw_value).strip()
    return coerce_number(coerce_number(token, int)) if token else None


def parse_rewards(raw_value: object) -> list[Any] | None:
    """Parse `-1` or `-12 or 10`. A comma that no space follows is a decimal separator."""
    return _parse_list(raw_value, r"(?:,?\s|;|\bor\b)+")


def parse_wind(raw_value: object) -> list[Any] | None:
    return _parse_list(raw_value, r"[\s,;]+")


def format_rewards(reward: Reward | None) -> str:
    return " or ".join(map(format_number_label, reward or ()))


def _parse_list(raw_value: object, separator: str) -> list[Any] | None:
    tokens = re.split(separator, validate_text(raw_value).strip("[] "), maxsplit=MAX_CELLS)
    return [parse_number(token) for token in tokens if token] or None

"""The validators for all user input: arguments, files, links and controls.

`validate_*` functions accept only the expected type, and `parse_*` functions convert other spellings too.
Both take the `name` to report, and raise `InputError` as "{name} must be {expected}; got {value}."
"""

import difflib
import re
import reprlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

UNBOUNDED = 2**62  # a count that no run reaches
MAX_BYTES = 2**20  # of a file
MAX_CELLS = 10_000
MAX_REWARD = 1e9  # in absolute value
MAX_REWARD_COUNT = 100  # in one list of equally likely rewards
MAX_TEXT_LENGTH = 5_000  # characters in a name or a description
MAX_LISTED_CHOICES = 8  # in one error message
TRUE_VALUES, FALSE_VALUES = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_REALS, _INTEGERS = (float, Real), (int, Integral)  # the built-in types first, which are checked far faster


class InputError(ValueError):
    """Invalid input from a user. Its message is shown to them; any other exception is a bug."""


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Prepend `location` to an `InputError` raised in the block. Nested: "In scene 2, run 1: …"."""
    try:
        yield
    except InputError as error:
        message = str(error)
        suffix = f", {message[3:]}" if message.startswith("In ") else f": {message}"
        raise InputError(f"In {location}{suffix}") from None


def format_value(value: Any) -> str:
    """Return a short `repr` of `value`, without control characters."""
    return "a very large number" if isinstance(value, int) and abs(value) > 1e30 else reprlib.repr(value)


def format_mismatch(name: str, expected: str, value: Any) -> str:
    return f"{name} must be {expected}; got {format_value(value)}."


def format_choice_error(name: str, value: Any, choices: Collection[Any]) -> str:
    """Return the message for a `value` that is not in `choices`, with the nearest choice if one is close."""
    message = format_mismatch(name, f"one of {_format_choices(choices)}", value)
    return f"{message} {format_nearest(value, choices)}".rstrip()


def format_suggestion(word: str, choices: Collection[str]) -> str:
    """Return a sentence that names the choice nearest to `word`, or else the first `choices`."""
    return format_nearest(word, choices) or f"Choose from {_format_choices(choices)}."


def _format_choices(choices: Collection[Any]) -> str:
    listed = ", ".join(str(choice) or "''" for choice in list(choices)[:MAX_LISTED_CHOICES])
    omitted_count = len(choices) - MAX_LISTED_CHOICES
    return f"{listed} or {omitted_count:,} more" if omitted_count > 0 else listed


def format_nearest(value: Any, choices: Collection[Any]) -> str:
    """Return a sentence that names the choice nearest to `value`, or "" if none is near."""
    names = [choice for choice in choices if isinstance(choice, str)]
    matches = isinstance(value, str) and difflib.get_close_matches(value[:100].lower(), names, n=1)
    return f"Did you mean {matches[0]!r}?" if matches else ""


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def validate_number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, _REALS) or not low <= value <= high:  # type: ignore[operator]
        raise InputError(format_mismatch(name, f"a number from {low:,.0f} to {high:,.0f}", value))
    return float(value) + 0.0  # converts −0.0 to 0.0


def validate_integer(name: str, value: Any, maximum: int = UNBOUNDED, minimum: int = 0) -> int:
    if not isinstance(value, _INTEGERS) or isinstance(value, bool) or not minimum <= int(value) <= maximum:
        bounds = f", {minimum:,} or more" if maximum == UNBOUNDED else f" from {minimum:,} to {maximum:,}"
        raise InputError(format_mismatch(name, f"a whole number{bounds}", value))
    return int(value)


def validate_boolean(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(format_mismatch(name, "true or false", value))
    return bool(value)


def validate_text(name: str, value: Any, max_length: int = MAX_TEXT_LENGTH) -> str:
    if not isinstance(value, str):
        raise InputError(format_mismatch(name, "text in quotes", value))
    if len(value) > max_length:
        raise InputError(f"{name} has {len(value):,} characters, and the limit is {max_length:,}.")
    if re.search("[\ud800-\udfff]", value):
        raise InputError(format_mismatch(name, "valid Unicode", value))
    return str(value)


def validate_keys(actual_keys: Iterable[Any], allowed_keys: Iterable[str], context: str = "") -> None:
    keys = list(allowed_keys)
    for key in actual_keys:
        if key not in keys:
            raise InputError(f"Unknown key {format_value(key)}{context}. {format_suggestion(str(key), keys)}")


def parse_integer(name: str, value: Any, low: int, high: int) -> int:
    """Like `validate_integer`, but 2.0 is accepted as 2."""
    is_integer = isinstance(value, float | np.floating) and value.is_integer()
    return validate_integer(name, int(value) if is_integer else value, high, low)


def parse_boolean(name: str, value: Any) -> bool:
    """Accept a bool, or a spelling of one in `TRUE_VALUES` or `FALSE_VALUES`."""
    return parse_choice(name, value, *TRUE_VALUES, *FALSE_VALUES) in TRUE_VALUES


def parse_reward(name: str, value: Any) -> tuple[float, ...]:
    """Accept one number, or a list of equally likely numbers."""
    rewards = value if is_list(value) else [value]
    if not 1 <= len(rewards) <= MAX_REWARD_COUNT:
        raise InputError(f"{name} must list from 1 to {MAX_REWARD_COUNT} amounts; got {len(rewards):,}.")
    return tuple(validate_number(name, amount, -MAX_REWARD, MAX_REWARD) for amount in rewards)


def parse_choice[Choice](name: str, value: Any, *choices: Choice) -> Choice:
    """Return the choice that `value` equals or spells, ignoring case and surrounding whitespace."""
    is_number = isinstance(value, Real | np.bool_) and -UNBOUNDED < value < UNBOUNDED  # type: ignore[operator]
    token = str(value).strip().lower() if is_number or isinstance(value, str) else None
    for choice in choices:
        if token == str(choice).lower() or (is_number and value == choice):
            return choice
    raise InputError(format_choice_error(name, value, choices))


def coerce_number(value: object, number_type: type = float) -> Any:
    """Convert text to `number_type`, allowing a decimal comma and a typographic minus.

    Any other `value` is returned unchanged, for a validator to judge. So is "1,000", which is ambiguous.
    """
    if isinstance(value, str):
        text = value.strip().replace("−", "-")
        if not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
            with suppress(ValueError):
                return number_type(text.replace(",", "."))
    return value

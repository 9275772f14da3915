"""Stated transitions, and their text format: one per line, with rows and columns counted from 1."""

import re
from typing import NamedTuple

from qcore.env.cells import ARROWS
from qcore.env.world import ACTIONS, Action, Position
from qcore.validation import InputError, coerce_number, format_mismatch, parse_choice, prefix_errors

MAX_TRANSITIONS, MAX_TEXT_LENGTH = 1000, 100_000
EXAMPLE = "(1, 2) right -1 (1, 3)"
ACTION_NAMES = {
    **{action.value: action for action in ACTIONS},
    **dict(zip(ARROWS, ACTIONS, strict=False)),
    **dict(zip(("north", "east", "south", "west"), ACTIONS, strict=False)),
    **dict(zip("^>v<", ACTIONS, strict=False)),
}

# Matches a line's tokens joined by single spaces: cell, action, reward, next cell, next action, "end".
_LINE = re.compile(r"(\d{1,9} \d{1,9}) (\S+) (\S+)(?: (\d{1,9} \d{1,9}))?(?: (?!end$)(\D\S*))?( end)?")


class Transition(NamedTuple):
    """The arguments of `Run.observe_transition`. Scenes store the fields in this order."""

    state: Position
    action: str
    reward: float
    next_state: Position | None = None
    terminated: bool | None = None
    next_action: str | None = None
    layer: int | None = None
    next_layer: int | None = None


def parse_transitions(text: str) -> dict[int, Transition]:
    """Parse `text` into transitions by line number. Blank lines and comments after # are skipped.

    Raises:
        InputError: A line is malformed, there is no transition, or `text` exceeds a limit.
    """
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"The transitions have {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")
    lines = {number: line.partition("#")[0].strip() for number, line in enumerate(text.splitlines(), 1)}
    transitions = {}
    for number in filter(lines.get, lines):
        with prefix_errors(f"line {number}"):
            transitions[number] = _parse_line(lines[number])
    if not 1 <= len(transitions) <= MAX_TRANSITIONS:
        raise InputError(f"Give from 1 to {MAX_TRANSITIONS:,} transitions, one per line, as in {EXAMPLE}.")
    return transitions


def _parse_line(line: str) -> Transition:
    if not (match := _LINE.fullmatch(" ".join(re.findall(r"""[^\s,;()\[\]"']+""", line.lower())))):
        expected = f"a cell, a move, a reward and the next cell, as in {EXAMPLE}"
        raise InputError(format_mismatch("A transition", expected, line))
    cell, action, reward, next_cell, next_action, end = match.groups()
    return Transition(
        _parse_cell(cell),
        parse_action("The move", action),
        coerce_number(reward),
        _parse_cell(next_cell) if next_cell else None,
        True if end else None,
        next_action and parse_action("The next move", next_action),
    )


def _parse_cell(text: str) -> Position:
    row, column = map(int, text.split())
    if not (row and column):
        raise InputError(f"Rows and columns count from 1; got ({row}, {column}).")
    return row - 1, column - 1


def format_transition(transition: Transition) -> str:
    """Return the line for `transition`, whose defaults are filled in."""
    (row, column), action, reward, next_state, terminated, next_action, *_ = transition
    next_cell = next_state and action != Action.EXIT and f"({next_state[0] + 1}, {next_state[1] + 1})"
    words = (
        f"({row + 1}, {column + 1})",
        action,
        f"{reward:.15g}",
        next_cell,
        next_action,
        terminated and "end",
    )
    return " ".join(word for word in words if isinstance(word, str))


def parse_action(name: str, value: object) -> Action:
    """Return the action that `value` spells: a name, a compass point or an arrow."""
    return ACTION_NAMES[parse_choice(name, value, *ACTION_NAMES)]

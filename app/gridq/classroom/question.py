"""A poll's question, and the parsing and grading of votes."""

import math
from typing import NamedTuple

from gridq.lessons.mathml import MathText
from gridq.text.explanation import format_position, get_tolerance, is_unchanged
from gridq.text.numbers import format_number
from qcore.env import Position
from qcore.validation import InputError, coerce_number, parse_choice

CHOICE, NUMBER, CELL = "choice", "number", "cell"
LESSON, PREDICT, NEXT_CHANGE, BEST_ACTION, ALOUD = "lesson", "predict", "next change", "best move", "aloud"


class Question(NamedTuple):
    """A vote is text: the index of a choice, a number, or a cell as "row,column"."""

    source: str  # LESSON, PREDICT, or an ad hoc source
    digest: int  # a checksum that identifies the question within its source
    kind: str
    text: str
    choices: tuple[str, ...] = ()
    correct: tuple[str, ...] = ()  # votes; there are several if moves tie
    mistakes: tuple[tuple[str, float], ...] = ()  # (name, resulting value) of common mistakes
    cell: Position | None = None  # the cell that the question refers to
    has_math: bool = False
    rounding_error: float = 0.0  # the error from computing with the card's rounded operands

    @property
    def is_ad_hoc(self) -> bool:
        return self.source not in (LESSON, PREDICT)

    def is_same(self, other: Question) -> bool:
        return (self.source, self.digest, self.text) == (other.source, other.digest, other.text)

    def format_text(self, text: str) -> str:
        return MathText(text) if self.has_math else text

    def parse_vote(self, raw_value: object) -> str:
        """Return the canonical vote for `raw_value`. Raises `InputError` if it is invalid."""
        if self.kind == CHOICE:
            return str(parse_choice("answer", raw_value, *range(len(self.choices))))
        if self.kind == CELL:
            return encode_cell(decode_cell(str(raw_value)))
        if (number := parse_number(raw_value)) is None:
            raise InputError("Type your answer as a number, such as 0.25.")
        return repr(number)

    def format_vote(self, vote: str) -> str:
        if self.kind == CHOICE:
            return self.format_text(self.choices[int(vote)])
        return format_position(decode_cell(vote)) if self.kind == CELL else format_number(float(vote))

    def classify_vote(self, vote: str) -> tuple[str, str]:
        """Return the vote that `vote` is tallied under, within tolerance, and its mistake's name."""
        if self.kind == NUMBER:
            number, old = float(vote), dict(self.mistakes).get("no change")
            for name, reference in *(("", float(correct)) for correct in self.correct), *self.mistakes:
                tolerance = get_tolerance(reference) + (0 if name else self.rounding_error)
                is_near = abs(number - reference) <= tolerance
                if is_near and not (old is not None and is_unchanged(number, old, reference)):
                    return repr(reference), name
        return vote, ""

    def is_correct(self, vote: str) -> bool:
        return self.classify_vote(vote)[0] in self.correct


def parse_number(raw_value: object) -> float | None:
    number = coerce_number(str(raw_value))
    return number + 0.0 if isinstance(number, float) and math.isfinite(number) else None


def encode_cell(cell: Position) -> str:
    return f"{cell[0]},{cell[1]}"


def decode_cell(vote: str) -> Position:
    row, _, column = vote.partition(",")
    if not (row.isdecimal() and column.isdecimal() and len(vote) < 16):
        raise InputError("Tap a cell of the grid.")
    return int(row), int(column)

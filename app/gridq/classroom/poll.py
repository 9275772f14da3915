"""Polls: the votes on each question, and their tallies."""

import csv
import io
import json
import secrets
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, Self

from gridq.classroom.question import ALOUD, CELL, CHOICE, NUMBER, Question, parse_number
from qcore.validation import InputError

MAX_VOTERS = 10_000  # on one question
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would run text that begins with one


class Stage(IntEnum):
    OPEN = 0
    TALLY = 1  # voting is over
    ANSWER = 2


class TallyRow(NamedTuple):
    vote: str
    label: str
    vote_count: int
    mistake: str
    is_correct: bool


@dataclass(eq=False)
class Poll:
    question: Question
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    stage: Stage = Stage.OPEN
    votes: dict[str, str] = field(default_factory=dict)  # by voter id, which is random per browser

    @property
    def is_answer_hidden(self) -> bool:
        """Whether the question has an answer that must still be withheld from students."""
        return self.stage < Stage.ANSWER and self.question.source != ALOUD

    def tally_votes(self) -> list[TallyRow]:
        """Return rows with choices in order, numbers ascending, or cells by descending vote count."""
        question = self.question
        listed = map(str, range(len(question.choices))) if question.kind == CHOICE else ()
        counts = Counter({(vote, ""): 0 for vote in listed})
        for vote, count in Counter(self.votes.values()).items():
            counts[question.classify_vote(vote)] += count
        if self.stage == Stage.ANSWER:
            counts.update({(vote, ""): 0 for vote in question.correct})
        rows = [
            TallyRow(vote, question.format_vote(vote), count, mistake, vote in question.correct)
            for (vote, mistake), count in counts.items()
        ]
        if question.kind == NUMBER:
            rows.sort(key=lambda row: float(row.vote))
        elif question.kind == CELL:
            rows.sort(key=lambda row: -row.vote_count)
        return rows

    def to_json(self) -> str:
        return json.dumps([self.question, self.id, self.stage, self.votes], separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields, id, stage, votes = json.loads(text)
        question = Question(*fields)
        votes = {voter: question.parse_vote(votes[voter]) for voter in votes}
        return cls(question, str(id), Stage(stage), votes)


class Polls:
    def __init__(self) -> None:
        self.current: Poll | None = None
        self.history: list[Poll] = []  # closed polls that have votes
        self.dismissed: int | None = None  # the digest of a page question that the teacher closed

    @property
    def all(self) -> list[Poll]:
        return [*self.history, self.current] if self.current else self.history

    def open_poll(self, question: Question) -> None:
        """Open a poll on `question`, resuming an unanswered one from `history` with its votes."""
        self.close_poll()
        unfinished = (p for p in self.history if p.is_answer_hidden and p.question.is_same(question))
        self.current = next(unfinished, None) or Poll(question)
        self.history = [poll for poll in self.history if poll is not self.current]

    def close_poll(self) -> None:
        if self.current and self.current.votes:
            self.history = [*self.history, self.current]
        self.current = None

    def sync_question(self, staged: tuple[Question, Stage] | None) -> None:
        """Open, advance or close the current poll to match `staged`, the question on the teacher's page."""
        if not (staged and staged[0].digest == self.dismissed):
            self.dismissed = None
        if not staged or self.dismissed is not None:
            self.close_poll()
            return
        (question, stage), poll = staged, self.current
        is_current = poll is not None and poll.question.is_same(question)
        if poll and is_current and (stage, poll.stage) != (Stage.OPEN, Stage.ANSWER):
            poll.stage = max(poll.stage, stage)
        elif stage == Stage.OPEN:
            self.open_poll(question)
        else:
            self.close_poll()

    def merge_backup(self, history: list[Poll], current: Poll | None) -> None:
        """Merge polls saved before a server restart. A voter's local vote takes precedence."""
        local_polls = {poll.id: poll for poll in self.all}
        self.history = [poll for poll in history if poll.id not in local_polls] + self.history
        for poll in filter(None, [*history, current]):
            if existing := local_polls.get(poll.id):
                existing.votes = poll.votes | existing.votes
        if current and current.id not in local_polls:
            self.close_poll()
            self.current = current

    def record_vote(self, voter: str, raw_value: object) -> None:
        """Record or replace the vote of `voter`. Raises `InputError` if it cannot be counted."""
        poll = self.current
        if not poll or poll.stage != Stage.OPEN:
            raise InputError("The teacher has closed this question.")
        if voter not in poll.votes and len(poll.votes) >= MAX_VOTERS:
            raise InputError(f"A question takes {MAX_VOTERS:,} answers at most.")
        poll.votes[voter] = poll.question.parse_vote(raw_value)

    def to_csv(self) -> str:
        """Return one anonymous row per question and distinct answer."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["number", "question", "answer", "votes", "right", "mistake"])
        for number, poll in enumerate((poll for poll in self.all if poll.votes), 1):
            question = poll.question
            for row in poll.tally_votes():
                answer = f"{float(row.vote):.12g}" if question.kind == NUMBER else row.label
                correct = int(row.is_correct) if question.correct else ""
                labels = map(_escape_formula, (question.text, answer))
                writer.writerow([number, *labels, row.vote_count, correct, row.mistake])
        return "\ufeff" + text.getvalue()  # without the mark, Excel garbles α and the arrows


def _escape_formula(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_PREFIXES) and parse_number(text) is None else text

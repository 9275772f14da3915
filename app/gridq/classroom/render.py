"""Renders the room's toolbar, poll and grid marks for the teacher and for a student."""

from functools import lru_cache
from urllib.parse import urlsplit

from gridq.classroom.poll import Poll, Stage, TallyRow
from gridq.classroom.question import ALOUD, CELL, CHOICE, decode_cell
from gridq.classroom.room import Room
from gridq.templates import render_cached_macro, render_macro
from gridq.ui.view import Frame
from qcore import World

MAX_BARS = 7  # in a NUMBER tally; the remaining votes are grouped as "others"
MAX_CELLS = 3  # listed beside the heat map


def render_teacher(room: Room, poll: Poll | None, world: World, is_active: bool, can_reopen: bool) -> Frame:
    online, following = room.count_students()
    suffix = "" if is_active else " another of your tabs, until you use this one" * room.is_presenting
    rows = poll.tally_votes() if poll and poll.stage > Stage.OPEN else []
    vote_count = len(poll.votes) if poll else 0
    return {
        "room": render_cached_macro("classroom/classroom.teacher", _shorten_url(room.address), room.qr_code),
        "room_present": room.is_enabled,
        "room_count": f"{online} here" + f" · {following} following" * room.is_presenting + suffix,
        "room_csv_button": {"disabled": not any(each.votes for each in room.polls.all)},
        "room_poll": _render_tally(poll, rows, can_reopen) if poll else "",
        "room_answered": f"<b>{vote_count}</b> of {max(online, vote_count)} answered" if poll else "",
        "room_next_label": _get_next_label(poll) if poll else "",
        "tip": _render_marks(poll, world, rows) if poll else "",
    }


def _get_next_label(poll: Poll) -> str:
    if poll.stage == Stage.OPEN and poll.votes:
        return "Show the tally"
    if poll.is_answer_hidden:
        return "Show the answer"
    return "Done" if poll.question.source == ALOUD else "Go on"


def _render_tally(poll: Poll, rows: list[TallyRow], can_reopen: bool) -> str:
    is_answered = poll.stage == Stage.ANSWER
    if poll.question.kind != CHOICE:
        limit = MAX_CELLS if poll.question.kind == CELL else MAX_BARS
        top = sorted(rows, key=lambda row: (not (is_answered and row.is_correct), -row.vote_count))[:limit]
        others = TallyRow("", "others", sum(row.vote_count for row in rows if row not in top), "", False)
        rows = [row for row in rows if row in top] + [others] * bool(others.vote_count)
    total = max(len(poll.votes), 1)
    return render_macro("classroom/classroom.tally", poll.question, rows, total, can_reopen, is_answered)


def render_student(
    room: Room, vote: str | None, *, is_following: bool, has_run: bool = False, has_offer: bool = False
) -> Frame:
    """Render a student's outputs. They exclude others' votes, and the answer until `Stage.ANSWER`."""
    poll, teacher = room.poll, room.presenter
    if not (room.is_presenting and teacher):
        address = _shorten_url(room.address)
        bar = render_cached_macro("classroom/classroom.alone", address, room.qr_code, room.has_key, has_offer)
        return {"room": bar, "tip": ""}
    must_wait = room.is_answer_hidden
    return {
        "room": render_cached_macro("classroom/classroom.student", is_following, has_run, must_wait),
        "room_ballot": _render_ballot(poll, poll.stage, vote, is_following) if poll else "",
        "tip": _render_marks(poll, teacher.page.session.run.world, [], vote) if poll and is_following else "",
    }


@lru_cache(maxsize=64)  # most students cast one of a few votes
def _render_ballot(poll: Poll, stage: Stage, vote: str | None, is_following: bool) -> str:
    question = poll.question
    answers = list(map(question.format_vote, question.correct[:MAX_CELLS])) if stage == Stage.ANSWER else []
    if answers and (extra_count := len(question.correct) - len(answers)):
        answers.append(f"{extra_count} more")
    is_correct = bool(answers and vote is not None and question.is_correct(vote))
    state = vote, stage == Stage.OPEN, is_following, answers, is_correct
    return render_macro("classroom/classroom.ballot", question, f"room_vote:{poll.id}", *state)


def _render_marks(poll: Poll, world: World, rows: list[TallyRow], vote: str | None = None) -> str:
    """Render the question's cell or, for a CELL question, the vote heat map, `vote` and the answer."""
    question = poll.question
    if question.kind != CELL:
        cell = question.cell
        return render_macro("classroom/classroom.marks", *world.shape, [], cell, []) if cell else ""
    peak, is_tally = max((row.vote_count for row in rows), default=0), poll.stage == Stage.TALLY
    heat = [(decode_cell(row.vote), row.vote_count, row.vote_count / peak) for row in rows if is_tally]
    correct = [decode_cell(each) for each in question.correct] if poll.stage == Stage.ANSWER else []
    return render_macro("classroom/classroom.marks", *world.shape, heat, vote and decode_cell(vote), correct)


def _shorten_url(address: str) -> str:
    """Return `address` without its scheme and trailing slash."""
    parts = urlsplit(address)
    return parts.netloc + parts.path.rstrip("/")

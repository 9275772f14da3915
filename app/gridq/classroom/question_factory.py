"""Builds questions from the teacher's page: from a lesson, from Predict, or ad hoc."""

import math
import zlib
from collections.abc import Generator

import numpy as np

from gridq.classroom.poll import Stage
from gridq.classroom.question import (
    ALOUD,
    BEST_ACTION,
    CELL,
    CHOICE,
    LESSON,
    NEXT_CHANGE,
    NUMBER,
    PREDICT,
    Question,
    encode_cell,
)
from gridq.lessons.mathml import MathText
from gridq.lessons.playback import compute_checksum
from gridq.lessons.progress import LessonProgress, Phase
from gridq.session.session import Session
from gridq.text.equation import compute_displayed_result
from qcore import Run, Update
from qcore.env import ACTIONS, ARROWS, FloatArray, get_dynamics
from qcore.homework import apply_target, list_step_mistakes, list_target_mistakes
from qcore.validation import InputError

STAGE_OF_PHASE = {Phase.ASK: Stage.OPEN, Phase.RUN: Stage.TALLY, Phase.EXPLAIN: Stage.ANSWER}

StagedQuestion = tuple[Question, Stage]  # with the stage that the page itself has reached


def get_page_question(progress: LessonProgress) -> StagedQuestion | None:
    """Return the question that the page is showing, or None."""
    session = progress.session
    if session.tab == "lessons" and progress.lesson and (scene := progress.scene):
        digest = zlib.crc32(progress.lesson.source.encode(), progress.page_index)
        question = Question(LESSON, digest, CHOICE, scene.ask, has_math=isinstance(scene.ask, MathText))
        stage = STAGE_OF_PHASE[progress.phase]
        if scene.choices:
            correct = str(scene.choices.index(scene.answer))
            return question._replace(choices=scene.choices, correct=(correct,)), stage
        if (number := scene.numeric_answer) is not None:
            return question._replace(kind=NUMBER, correct=(repr(number),)), stage
    is_predicting = session.display.predict and session.tab in ("learn", "lessons")
    return _build_prediction(session) if is_predicting else None


def _build_prediction(session: Session) -> StagedQuestion | None:
    run = session.run
    if not ((update := run.last_update) and (prompt := update.question) and math.isfinite(prompt.answer)):
        return None
    location = f"at step {update.step}"
    if run.planning:
        location = f"at {run.world.describe_state(update.state, update.layer)}, after sweep {run.planning.k}"
    text, correct = f"What is {prompt.words} {location}?", repr(float(prompt.answer) + 0.0)
    mistakes = tuple(compute_mistakes(update).items()) if prompt.answer == update.new else ()
    digest = zlib.crc32(f"{update.step} {update.state} {correct} {run.seed}".encode())
    rounding = abs(compute_displayed_result(update) - prompt.answer)
    question = Question(PREDICT, digest, NUMBER, text, (), (correct,), mistakes, rounding_error=rounding)
    return question, Stage.OPEN if session.held_update else Stage.ANSWER


def compute_mistakes(update: Update) -> dict[str, float]:
    """Return the new value that each common mistake gives, by name, most likely first."""
    if not math.isclose(apply_target(update, update.target), update.new):  # the update has another form
        return {}
    is_one_step = math.isclose(update.reward + update.gamma * update.future, update.target)
    no_change, no_alpha, *rest = list_step_mistakes(update)
    mistakes = no_change, no_alpha, *(list_target_mistakes(update) if is_one_step else ()), *rest
    return {mistake.name: mistake.new for mistake in mistakes}


def build_ad_hoc_question(source: str, progress: LessonProgress) -> Question:
    """Build a question of kind `source`. Raises `InputError` if the page's state has none."""
    session, run = progress.session, progress.session.run
    if source == ALOUD:  # its digest is that of the page's question, which it covers
        staged = get_page_question(progress)
        return Question(
            ALOUD, staged[0].digest if staged else 0, CHOICE, "Choose your answer.", tuple("ABCD")
        )
    if session.tab == "compare":
        raise InputError("That question is about one grid. Ask it on the Learn tab.")
    if source == NEXT_CHANGE:  # its answer is found only when it is shown
        return Question(NEXT_CHANGE, compute_checksum(run), CELL, "Tap the cell that will change next.")
    cell, action_count = session.selected_cell or run.state, run.world.moves
    space, layer = run.world.state_space, session.displayed_layer
    location = run.world.describe_state(cell, layer)
    if get_dynamics(run.world).action_counts[space.encode_state(cell, layer)] < action_count:
        raise InputError(f"There is no move to choose at {location}. Click another cell first.")
    if not (solution := session.full_evaluator.solution):
        raise InputError("The exact answer is still being worked out. Ask again in a moment.")
    choices = tuple(f"{ARROWS[action]} {ACTIONS[action]}" for action in range(action_count))
    correct = tuple(map(str, np.flatnonzero(solution.best[space.get_index(cell, layer)]).tolist()))
    text = f"Which move is best here, at {location}?"
    return Question(BEST_ACTION, compute_checksum(run), CHOICE, text, choices, correct, cell=cell)


def run_until_change(run: Run, max_steps: int) -> Generator[str, None, tuple[str, ...]]:
    """Advance `run` until a value changes, and return the changed cells encoded as votes."""

    def stack_values() -> FloatArray:
        """Return V and Q as [layer, row, column, entry]."""
        table = np.nan_to_num(np.concatenate([run.values[..., None], run.q], axis=-1))
        return np.reshape(table, (-1, *table.shape[-3:]))

    before, first_q = stack_values(), run.q_by_state.copy()
    for _ in range(max_steps):
        run.advance(1)
        may_differ = not run.facts.has_agent or (run.q_by_state != first_q).any()  # a cheap precheck
        if may_differ and (changed := np.argwhere((stack_values() != before).any(axis=(0, 3))).tolist()):
            return tuple(encode_cell((row, column)) for row, column in changed)
        yield f"No value has changed yet: step {run.steps:,}"
    return ()

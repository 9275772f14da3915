"""The update card: the four stages of one update, manual actions, and predictions of the result."""

import math
from functools import cache, partial

from gridq.drawing.overlay import build_highlight, build_highlights
from gridq.drawing.svg import render_layer
from gridq.session.drivers import is_narrated
from gridq.session.session import REWARD, STAGES, STATE, UPDATE, Session, Versioned
from gridq.templates import render_cached_macro, render_macro
from gridq.text import explanation
from gridq.text.equation import build_columns, build_expression_columns, has_target
from gridq.ui.audience import Spoiler
from gridq.ui.learn.details import render_backup, render_weights
from gridq.ui.view import ARROW_KEYS, Frame, Inputs, KeyBindings, Pointer, View
from qcore import Run, Update
from qcore.algorithms import DEFAULT_ALGORITHM
from qcore.env import ACTIONS
from qcore.expressions import parse_expression
from qcore.validation import InputError, coerce_number, parse_choice

MAX_HIGHLIGHT_RATE = 12  # steps per second, above which highlights are hidden
REDRAW_TICKS = 16  # render interval above that rate

Answer = tuple[int, float, float]  # the update's step, its new Q, and the user's answer


class Card(View):
    tabs = ("learn", "lessons")
    scene_key = "card"
    follower_outputs = ("highlights", "stages", "working")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._answer: Answer | None = None
        self._build_bindings = cache(partial(_build_action_bindings, session))

    def get_inputs(self) -> Inputs:
        session = self.session
        is_fast = session.is_jumping or (
            session.is_playing and session.rate_controller.rate > MAX_HIGHLIGHT_RATE
        )
        return session.get_versioned(REDRAW_TICKS if is_fast else 0), is_fast, self._answer

    @staticmethod
    def render_outputs(versioned: Versioned[Session], is_fast: bool, answer: Answer | None) -> Frame:
        session = versioned.value
        update, stages = session.run.last_update, STAGES if session.run.facts.has_agent else ()
        is_visible = session.is_part_visible("card")
        return {
            "stages": render_cached_macro("learn/card.stages", stages, session.stage if update else None),
            "working": _render_calculation(session, update, answer) + _render_details(session, update)
            if is_visible
            else "",
            "highlights": _render_highlights(session, None if is_fast else update),
        }

    def get_spoilers(self) -> dict[str, Spoiler]:
        return {"working": Spoiler.UPDATE}

    def save_state(self, *, shared: bool = False) -> object:
        return self._answer if self._answer and self._answer[0] == self.session.run.steps else None

    def load_state(self, saved: object) -> None:
        match saved:
            case [int(step), int(new) | float(new), int(answer) | float(answer)]:
                self._answer = step, new, answer
            case _:
                self._answer = None

    def get_key_bindings(self) -> KeyBindings:
        run = self.session.run
        return self._build_bindings(run.world.moves) if run.facts.has_agent else {}

    def handle_pointer(self, pointer: Pointer) -> bool:
        if (
            pointer.kind == "tap"
            and not pointer.shift
            and (action := self.session.get_action_toward(pointer.position))
        ):
            self.session.take_action(action)
            return True
        return False

    def on_stage(self, index: object) -> None:
        stage = parse_choice("stage", index, *range(len(STAGES)))
        self.session.stop_driver()
        if not self.session.run.last_update:
            self.session.step_run()
        self.session.hold_update(stage)

    def on_walk(self, button: object) -> None:
        if button == "reveal" and self.session.stage == UPDATE:
            return  # the input's blur has just submitted an answer, whose feedback must stay visible
        self.session.stop_driver()
        if self.session.stage == UPDATE:
            self.session.step_run()
            if self.session.run.facts.has_agent:
                self.session.hold_update(STATE)
        else:
            self.session.hold_update(self.session.stage + 1)

    def on_answer(self, raw_value: object) -> None:
        answer, update = coerce_number(raw_value), self.session.run.last_update
        if not isinstance(answer, float) or not math.isfinite(answer):
            raise InputError("Type your answer as a number, such as 0.25.")
        if update and _has_open_question(self.session, update):
            self._answer = update.step, update.new, answer
            self.session.record_prediction(update, answer)
            self.session.hold_update(UPDATE)


def _render_calculation(session: Session, update: Update | None, answer: Answer | None) -> str:
    run = session.run
    if run.facts.has_expression and not (session.held_update or _uses_current_rule(run, update)):
        columns = build_expression_columns(run.update_expression)
        return render_macro("learn/card.invitation", run.facts, columns, "This rule acts from the next step")
    if not update:
        hint = "" if run.algorithm == DEFAULT_ALGORITHM else run.facts.hint
        return render_macro("learn/card.invitation", run.facts, build_columns(run.facts.formula), hint)
    is_answered = answer and answer[:2] == (update.step, update.new) and update.question
    has_td_error = run.facts.has_agent and has_target(update)
    return render_macro(
        "learn/card.working",
        explanation.describe_update(run, update, session.stage),
        build_columns(update.symbols, update),
        update.symbols.second_line,
        "It has stopped learning."
        if run.divergence and is_narrated(session) and not update.expression
        else explanation.get_note(run, update),
        session.stage,
        has_stages=run.facts.has_agent,
        question=update.question.words if update.question and _has_open_question(session, update) else "",
        outcome=explanation.grade_answer(update, answer[2]) if answer and is_answered else "",
        surprise=has_td_error and explanation.format_td_error(update),
    )


def _uses_current_rule(run: Run, update: Update | None) -> bool:
    source = parse_expression("update_expression", run.update_expression).source
    return bool(update and update.expression == source)


def _render_details(session: Session, update: Update | None) -> str:
    """Render a planner's backup or a linear learner's weights, if any."""
    run = session.displayed_run
    if not run.facts.has_agent:
        position = update.state if update and session.held_update else session.selected_cell
        layer = update.layer if update and session.held_update else session.displayed_layer
        backup = run.backup(position, layer) if position else None
        return render_backup(run.world, backup, is_hidden=bool(session.held_update))
    if run.facts.weights:
        return render_weights(run.weights, [weight.name for weight in update.weights] if update else [])
    return ""


def _has_open_question(session: Session, update: Update) -> bool:
    return bool(session.display.predict and session.stage == REWARD and update.question)


def _render_highlights(session: Session, update: Update | None) -> str:
    shapes = list(build_highlights(session.run, session.stage, session.displayed_layer)) if update else []
    if session.selected_cell:
        shapes.append(build_highlight(session.selected_cell, "picked"))
    return render_layer(*session.run.world.shape, shapes)


def _build_action_bindings(session: Session, action_count: int) -> KeyBindings:
    """Bind the arrows and the keypad's diagonals. "board:" applies even while a lesson binds the arrows."""
    keys = zip((*ARROW_KEYS, "9", "3", "1", "7"), ACTIONS[:action_count], strict=False)
    bindings = {key: partial(session.take_action, action) for key, action in keys}
    return {scope + key: callback for key, callback in bindings.items() for scope in ("", "board:")}

"""The editor for a typed rule: its two expressions, their errors, and the examples."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from gridq.drawing.terrain import find_goals
from gridq.session.session import Session
from gridq.templates import render_cached_macro
from gridq.text.rule_examples import EQUIVALENT_UPDATES, Example, build_examples
from gridq.ui.audience import Spoiler
from gridq.ui.view import Frame, Inputs, View
from qcore import World
from qcore.algorithms import ALGORITHMS
from qcore.expressions import (
    DEFAULT_SCORE,
    DEFAULT_UPDATE,
    SETTING_INPUTS,
    ExpressionError,
    validate_expression,
)
from qcore.homework import diagnose_expression
from qcore.settings import ABOUT
from qcore.validation import MAX_TEXT_LENGTH, InputError, parse_choice


class Draft(NamedTuple):
    """Invalid text, which stays in its input for as long as the run uses the expression `replaces`."""

    text: str
    replaces: str
    error: str
    position: int | None  # of the error in `text`


class RuleEditor(View):
    """It edits the run's expressions or, for a built-in algorithm, those equivalent to it."""

    tabs = ("learn", "lessons")
    scene_key = "rule"
    follower_outputs = ("rule_button", "rule_editor", "rule_label", "rule_note", "*_expression*")

    def __init__(self, session: Session, prefix: str = "") -> None:
        super().__init__(session, prefix)
        self._is_open: bool | None = None  # the user's choice; by default, it is open for a typed rule
        self._drafts: dict[str, Draft] = {}  # by setting

    @property
    def is_open(self) -> bool:
        is_part = not SETTING_INPUTS.keys().isdisjoint(self.session.display.parts)
        return is_part or self.session.run.facts.has_expression if self._is_open is None else self._is_open

    def _get_expressions(self) -> dict[str, str]:
        run = self.session.run
        if run.facts.has_expression:
            return {name: getattr(run, name) for name in SETTING_INPUTS}
        update = EQUIVALENT_UPDATES.get(run.algorithm, DEFAULT_UPDATE)
        return {"update_expression": update, "score_expression": DEFAULT_SCORE}

    def sync_state(self) -> None:
        if self._drafts and not self.session.is_jumping:  # a replay passes through earlier expressions
            current = self._get_expressions()
            self._drafts = {
                name: draft for name, draft in self._drafts.items() if draft.replaces == current[name]
            }

    def get_inputs(self) -> Inputs:
        run = self.session.run
        is_editable = run.facts.has_agent and not run.rule
        context = None if self.prefix else (is_editable, run.algorithm, run.world)
        return self.is_open and is_editable, self._get_expressions(), self._drafts, context

    @staticmethod
    def render_outputs(
        is_open: bool,
        expressions: dict[str, str],
        drafts: dict[str, Draft],
        context: tuple[bool, str, World] | None,
    ) -> Frame:
        """Without a `context`, as in the Compare tab, only the two inputs are rendered."""
        frame: Frame = {"rule_editor": {"hidden": not is_open}}
        for name, text in expressions.items() if is_open else ():
            draft = drafts.get(name)
            frame[f"{name}:text"] = draft.text if draft else text
            frame[f"{name}_input"] = {"aria-invalid": str(bool(draft)).lower()}
            frame[f"{name}_error"] = render_cached_macro("learn/rule.error", draft)
        if context:
            is_editable, algorithm, world = context
            frame["rule_button"] = {"aria-expanded": str(is_open).lower(), "hidden": not is_editable}
            frame["rule_label"] = "Hide the editor" if is_open else "Edit this rule"
            frame |= _render_guidance(algorithm, world, expressions) if is_open else {}
        return frame

    def get_spoilers(self) -> dict[str, Spoiler]:
        return {"rule_note": Spoiler.EXPLANATION}

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        if name.endswith(":text") and (setting := name.removesuffix(":text")) in SETTING_INPUTS:
            return partial(self._apply_expression, setting)
        return super().get_handler(name)

    def _apply_expression(self, name: str, raw_value: object) -> None:
        """Use `raw_value` from the next step, or keep it as a draft if it is invalid."""
        expressions = self._get_expressions()
        text = self._validate_draft(name, raw_value, expressions[name])
        if not text or text == expressions[name]:
            return
        session, expressions[name] = self.session, text
        if session.run.algorithm in EQUIVALENT_UPDATES:
            session.switch_algorithm("expression")
        session.update_settings(algorithm="expression", **expressions)  # restarts any other algorithm

    def _validate_draft(self, name: str, raw_value: object, replaces: str) -> str | None:
        self._drafts = {key: draft for key, draft in self._drafts.items() if key != name}
        try:
            return validate_expression(name, raw_value)
        except InputError as error:
            text = str(raw_value)[:MAX_TEXT_LENGTH].encode(errors="replace").decode()
            if isinstance(error, ExpressionError):
                self._drafts[name] = Draft(text, replaces, error.reason, error.position)
            else:
                message = str(error).replace(name, f"The {ABOUT[name].label.lower()}")
                self._drafts[name] = Draft(text, replaces, message, None)
            return None

    def on_rule_toggle(self, _: object) -> None:
        self._is_open = not self.is_open if self.is_open == self.session.run.facts.has_expression else None

    def on_rule_example(self, key: object) -> None:
        examples = _build_examples(self.session.run.world)
        _, _, update, score = examples[parse_choice("example", key, *examples)]
        self.session.restart_run(algorithm="expression", update_expression=update, score_expression=score)
        self._drafts = {}

    def save_state(self, *, shared: bool = False) -> object:
        drafts = {name: [draft.text, draft.replaces] for name, draft in self._drafts.items() if not shared}
        return {"open": self._is_open, "drafts": drafts} if drafts or self._is_open is not None else None

    def load_state(self, saved: object) -> None:
        self._is_open, self._drafts = None, {}
        match saved:
            case {"open": bool() | None as is_open, "drafts": dict(drafts)}:
                self._is_open = is_open
                for name in SETTING_INPUTS:
                    match drafts.get(name):
                        case [str(text), str(replaces)]:
                            self._validate_draft(name, text, replaces)


def _build_examples(world: World) -> dict[str, Example]:
    return build_examples(max(find_goals(world), default=(0, 0)))


def _render_guidance(algorithm: str, world: World, expressions: dict[str, str]) -> Frame:
    """Render the examples, and a note on the current expressions."""
    spec, examples = ALGORITHMS[algorithm], _build_examples(world)
    selected = None
    if spec.has_expression:
        selected = next((each for each in examples.values() if each[2:] == (*expressions.values(),)), None)
        equivalent, mistake = diagnose_expression(expressions["update_expression"])
        label = ALGORITHMS[equivalent].label if equivalent else ""
        note = render_cached_macro("learn/rule.note", selected.hint if selected else "", label, mistake)
    else:
        note = render_cached_macro("learn/rule.origin", spec.label, algorithm in EQUIVALENT_UPDATES)
    buttons = render_cached_macro("learn/rule.examples", tuple(examples.items()), selected)
    return {"rule_examples": buttons, "rule_note": note}

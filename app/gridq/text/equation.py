"""An update's formula as columns, each with a symbol, its caption and its number."""

import math
import re
from functools import cache
from typing import NamedTuple

from gridq.text.numbers import format_number, format_precise
from qcore import Update
from qcore.algorithms import Formula, evaluate_update
from qcore.expressions import NEXT_VALUES, SCORE_INPUTS, parse_expression, typeset_source
from qcore.run import UpdateKind

KINDS_WITHOUT_NUMBERS = UpdateKind.WAITING, UpdateKind.DIVERGED, UpdateKind.HALTED, UpdateKind.IMPROVEMENT
OLD_STAGE, OUTCOME_STAGE, RESULT_STAGE = 1, 2, 3  # the stage of the card that reveals each kind of number

_FACTORS = re.compile(r"(α|γⁿ?|\b[Pwx]\b|Σ p|Σ π)")  # captioned symbols other than the formula's terms
_CAPTIONS = {"α": "rate", "γ": "discount", "γⁿ": "discount", "P": "priority", "x": "feature", "G": "return"}
_CAPTIONS |= {"Σ p": "outcomes", "Σ π": "moves"}
_EXPECTATION_CAPTIONS = {"r": "mean reward", "next": "mean next"}  # a sweep's numbers are sums over outcomes
_INPUT_CAPTIONS = dict(
    zip(NEXT_VALUES, ("best next", "worst next", "mean next", "next value", "next value"), strict=True)
)
_INPUT_CAPTIONS |= {"Q": "old", "alpha": "rate", "gamma": "discount", "r": "reward"}


class Column(NamedTuple):
    symbol: str
    color: str = ""  # the term: q, r or next
    caption: str = ""
    title: str = ""  # the tooltip
    number: str = ""
    stage: int = 0  # the first stage of the card that shows `number`
    clause: int = 0  # a narrow card breaks the line where this increases


def build_columns(formula: Formula, update: Update | None = None) -> list[Column]:
    """Return the columns of `formula`, with the numbers of `update` if it has any."""
    if update and update.expression:
        return build_expression_columns(update.expression, update)
    symbol_columns = _build_symbol_columns(formula)
    if not update or update.kind in KINDS_WITHOUT_NUMBERS:
        return list(symbol_columns)
    return [
        _fill_column(column, update, not index and "←" in formula.template, symbol_columns[index - 1].symbol)
        for index, column in enumerate(symbol_columns)
    ]


@cache
def _build_symbol_columns(formula: Formula) -> tuple[Column, ...]:
    columns: list[Column] = []
    clause = 0
    for text, term in formula.pieces:
        for symbol in filter(None, [text] if term else _FACTORS.split(text)):
            clause += "[" in symbol
            caption = _get_caption(symbol, term, not columns and "←" in formula.template)
            columns.append(Column(symbol, term, caption, formula.words.get(symbol, ""), clause=clause))
    return tuple(columns)


def has_target(update: Update) -> bool:
    """Return whether `update` moved a value toward a target, so that it has a TD error."""
    if update.kind == UpdateKind.EXPRESSION:
        return parse_expression("update_expression", update.expression).gives_target
    return update.kind not in KINDS_WITHOUT_NUMBERS


def build_expression_columns(expression: str, update: Update | None = None) -> list[Column]:
    """Return the columns of a typed rule, with the numbers of `update` unless a score halted it."""
    program = parse_expression("update_expression", expression)
    result = evaluate_update(expression, update.inputs) if update else 0.0
    number = "undefined" if math.isnan(result) else format_precise(result)
    columns = [Column("Q", "q", "new", number=number, stage=RESULT_STAGE), Column(" ← ", number=" ← ")]
    for text, name in typeset_source(program.source):
        clause = int(columns[-1].clause or (columns[-1].symbol == "α" and "(" in text))
        if not name:  # a line can break between the parts
            columns += [Column(part, number=part, clause=clause) for part in re.findall(r" *\S+ *| +", text)]
            continue
        color = "next" if name in NEXT_VALUES else name.lower() if name in ("Q", "r") else ""
        stage = OUTCOME_STAGE if name not in SCORE_INPUTS else OLD_STAGE * (name in ("Q", "visits"))
        number = _format_input(name, update.inputs[name]) if update else ""
        number = f"({number})" if number.startswith("−") else number
        columns.append(Column(text, color, _INPUT_CAPTIONS.get(name, ""), "", number, stage, clause))
    has_numbers = update and (update.kind == UpdateKind.EXPRESSION or not math.isfinite(result))
    return columns if has_numbers else [column._replace(number="", stage=0) for column in columns]


def _format_input(name: str, value: float) -> str:
    return (
        format_precise(value)
        if name in ("Q", *NEXT_VALUES)
        else format_number(value, 3 if name == "alpha" else 9)
    )


def compute_displayed_result(update: Update) -> float:
    """Return the result as computed from the rounded numbers on the card."""
    if update.expression:
        displayed = {
            name: _parse_displayed(_format_input(name, value)) for name, value in update.inputs.items()
        }
        result = evaluate_update(update.expression, displayed)
        return result if math.isfinite(result) else update.new
    old, future, target = (_round_as_displayed(value) for value in (update.old, update.future, update.target))
    alpha, discount = float(f"{update.alpha:.3g}"), update.gamma ** len(update.rewards)
    if update.kind != UpdateKind.RETURN:
        target = _sum_discounted_rewards(update) + discount * future
    if update.kind == UpdateKind.LINEAR:
        return _round_as_displayed(update.weights[-1].old) + alpha * (target - old) * _round_as_displayed(
            update.weights[-1].feature
        )
    return abs(target - old) if update.kind == UpdateKind.QUEUED else old + alpha * (target - old)


def _get_caption(symbol: str, term: str, is_result: bool) -> str:
    if term == "q" or symbol == "w":
        return "new" if is_result else "old"
    if term == "r":
        return "reward" if symbol == "r" else "rewards"
    if term == "next" and symbol not in _CAPTIONS:
        return {"max": "best next", "mean": "mean next"}.get(symbol.split()[0], "next value")
    return _CAPTIONS.get(symbol, "")


def _fill_column(column: Column, update: Update, is_result: bool, previous_symbol: str) -> Column:
    symbol, term = column.symbol, column.color
    if is_result:
        answer = update.question.answer if update.question else update.new
        return column._replace(color="q", number=format_precise(answer), stage=RESULT_STAGE)
    if term == "q" or symbol == "w":
        value, stage = update.weights[-1].old if symbol == "w" else update.old, OLD_STAGE
    elif term:
        value = (
            _sum_discounted_rewards(update)
            if term == "r"
            else update.target
            if symbol == "G"
            else update.future
        )
        stage = OUTCOME_STAGE
    elif symbol in ("α", "γ", "γⁿ", "x"):
        factors = {"α": update.alpha, "γ": update.gamma, "γⁿ": update.gamma ** len(update.rewards)}
        factor = update.weights[-1].feature if symbol == "x" else factors[symbol]
        return column._replace(number=format_number(factor, 6 if symbol == "γ" else 3))
    else:
        operator = " × " if previous_symbol.startswith("γ") else re.sub("Σ .|max", "", symbol)
        return column._replace(number=operator.replace("[", "[ ").replace("]", " ]"))
    text = format_number(value, 4) if term == "r" else format_precise(value)
    needs_parentheses = value < 0 and (
        previous_symbol.rstrip().endswith("−") or (term == "next" and symbol != "G")
    )
    if update.kind == UpdateKind.BACKUP:
        column = column._replace(caption=_EXPECTATION_CAPTIONS[term])
    return column._replace(number=f"({text})" if needs_parentheses else text, stage=stage)


def _sum_discounted_rewards(update: Update) -> float:
    return sum(reward * update.gamma**steps for steps, reward in enumerate(update.rewards))


def _round_as_displayed(value: float) -> float:
    return _parse_displayed(format_precise(value))


def _parse_displayed(text: str) -> float:
    return float(text.replace("−", "-").replace("∞", "inf"))

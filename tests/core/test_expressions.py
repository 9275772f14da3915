"""The expression parser: its error messages, its limits, and a differential test against Python."""

import math
import random
import warnings
from contextlib import suppress

import pytest
from random_expressions import evaluate_in_python, generate_expression

from qcore import InputError
from qcore.algorithms import evaluate_update
from qcore.expressions import (
    DEFAULT_UPDATE,
    INPUTS,
    ExpressionError,
    parse_expression,
    typeset_source,
    validate_expression,
)
from qcore.homework import diagnose_expression

UPDATE = "update_expression"


@pytest.mark.parametrize(
    ("text", "position", "expected"),
    [
        ("Q + alpah * r", 4, "'alpha'"),
        ("α × (reward − Q′[next_action])", 5, "'r'"),
        ("γ × max(Q′) + q", 14, "'Q'"),
        ("  Max(Q_next)", 2, "'max'"),
        ("max(Qnext)", 4, "'Q_next'"),
        ("Q_next[next_acton]", 7, "'next_action'"),
        ("Q + Q_next", 4, "max(Q_next)"),
        ("Q_next[0]", 0, "Q_next[next_action]"),
        ("Q + alpha (r - Q)", 9, "write *"),
        ("Q + α [r − Q]", 5, "write *"),
        ("Q + α * [r − Q]", 8, "round brackets"),
        ("r + γ max(Q′)", 6, "write *"),
        ("r + max Q′", 8, "max(…)"),
        ("2Q", 1, "write *"),
        ("Q + (r - Q", 4, "never closed"),
        ("Q + r)", 5, "no opening"),
        ("Q + ", 3, "missing"),
        ("Q + * r", 4, "out of place"),
        ("Q ^ 2", 2, "**"),
        ("Q = r", 2, "right-hand side"),
        ("Q ← r", 2, "right-hand side"),
        ("0,5 * Q", 0, "point"),
        ("1 if r", 0, "else"),
        ("1e999", 0, "too large"),
        ("sqrt(1, 2)", 0, "one number"),
        ("max(Q)", 0, "two or more"),
        ("", 0, "empty"),
    ],
)
def test_error_has_position_and_hint(text, position, expected):
    with pytest.raises(ExpressionError) as caught:
        validate_expression(UPDATE, text)
    assert caught.value.position == position
    assert expected in caught.value.reason
    assert f"character {position + 1}" in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        *("open('x')", "Q.real", "().__class__", "[Q for Q in r]", "(Q := 1)", "lambda: 1", "'a'", "True"),
        *("1j", "0x10", "Q // 2", "Q % 2", "Q << 1", "Q is r", "Q and r", "not Q", "max(*Q_next)", "..."),
        *("max(Q, r, key=abs)", "Q # comment", "Q\0", "Ｑ", "(yield)", "await Q", "abs(Q)(r)", "9" * 400),
    ],
)
def test_anything_but_arithmetic_is_refused(text):
    with pytest.raises(ExpressionError):
        validate_expression(UPDATE, text)


@pytest.mark.parametrize("text", ["r", "max(Q_next)", "next_row", "Q_next[next_action]", "terminated"])
def test_score_cannot_read_the_outcome(text):
    validate_expression(UPDATE, text)
    with pytest.raises(ExpressionError, match="before the move"):
        validate_expression("score_expression", text)


@pytest.mark.parametrize(
    ("at_limit", "past_limit"),
    [
        ("Q" + " " * 499, "Q" + " " * 500),
        ("Q" + "+1" * 100, "Q" + "+1" * 101),
        ("-" * 100 + "Q", "-" * 499 + "Q"),
        ("Q" + "<1" * 100, "Q" + "<1" * 101),
        ("max(Q" + ",1" * 100 + ")", "max(Q" + ",1" * 101 + ")"),
    ],
)
def test_limits_are_exact(at_limit, past_limit):
    inputs = dict.fromkeys(INPUTS, 0.5)
    assert evaluate_update(validate_expression(UPDATE, at_limit), inputs) == evaluate_in_python(
        at_limit, inputs
    )
    with pytest.raises(InputError, match="the limit is"):
        validate_expression(UPDATE, past_limit)


def test_mathematical_symbols_parse_and_typeset():
    typeset = "".join(text for text, _ in typeset_source(DEFAULT_UPDATE))
    assert typeset == "Q + α × (r + γ × max(Q′) − Q)"
    for text in typeset, "Q+α·(r+γ×max(Q’)–Q)", "Q + alpha *\n((r + gamma * max( Q' )) - Q)":
        assert parse_expression(UPDATE, text) == parse_expression(UPDATE, DEFAULT_UPDATE)
    pieces = typeset_source("state_visits ** 1e-05 + sqrt(next_row)")
    assert [name for _, name in pieces if name] == ["state_visits", "next_row"]


def test_random_text_parses_or_raises_input_error():
    rng = random.Random(0)
    tokens = [
        *INPUTS,
        *"()[],.+-*/<>=! \n\t'′α×e_10#:\\\"\0é",
        "**",
        " if ",
        " else ",
        " or ",
        " for ",
        " in ",
    ]
    tokens += ["Q_next", "max", "sqrt", "lambda", "not ", "None", "1.5", "1e5", "(" * 210]
    with warnings.catch_warnings(action="error"):
        for _ in range(5000):
            pieces = [*generate_expression(rng, INPUTS, 2)] if rng.random() < 0.5 else []
            for _ in range(rng.randint(1, 4)):
                pieces.insert(rng.randint(0, len(pieces)), rng.choice(tokens))
            with suppress(InputError):
                text = validate_expression(UPDATE, "".join(pieces))
                assert isinstance(evaluate_update(text, dict.fromkeys(INPUTS, 0.5)), float)


def test_interpreter_matches_python_on_random_expressions():
    rng, finite_count = random.Random(1), 0
    for _ in range(1500):
        text = generate_expression(rng, INPUTS, 3)
        inputs = {name: rng.choice([0.0, 1.0, -2.0, rng.uniform(-5, 5)]) for name in INPUTS}
        actual, expected = evaluate_update(text, inputs), evaluate_in_python(text, inputs)
        assert actual == expected or not (math.isfinite(actual) or math.isfinite(expected)), (text, inputs)
        finite_count += math.isfinite(expected)
    assert 750 < finite_count < 1450


@pytest.mark.parametrize(
    ("text", "algorithm", "mistake"),
    [
        ("(1 - α) * Q + α * (r + γ * max(Q′))", "q-learning", ""),
        ("Q + α * (r + γ * Q′[next_action] - Q)", "sarsa", ""),
        ("Q + α * (r + γ * expected(Q′) - Q)", "expected-sarsa", ""),
        ("Q + α * (r + γ * max(Q′))", "", "The old value is not subtracted"),
        ("Q + α * (r + max(Q′) - Q)", "", "γ is left out"),
        ("Q + α * (r + γ * mean(Q′) - Q)", "", "No max"),
        ("Q - α * (r + γ * Q′[next_action] - Q)", "", "The error has the wrong sign"),
        ("Q + α * (r + γ * max(Q′) - Q) / visits", "", ""),
        ("1 / 0", "", ""),
        ("Q + 7", "", ""),
    ],
)
def test_diagnosis_names_the_rule_or_the_mistake(text, algorithm, mistake):
    diagnosis = diagnose_expression(text)
    assert diagnosis.algorithm == algorithm
    assert diagnosis.mistake.partition(":")[0] == mistake

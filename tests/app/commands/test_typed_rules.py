"""Typed rules in the commands and worksheets."""

import csv

import numpy as np
import pytest
from random_expressions import evaluate_in_python

from gridq.cli import main
from gridq.worksheets.learner import build_learner_sheets
from gridq.worksheets.sheet import Table
from qcore import load_world

BONUS_UPDATE = "Q + alpha * (r + 0.1 / visits + gamma * mean(Q_next) - Q)"


def test_expression_flag_selects_the_algorithm_and_a_halt_is_an_error(capsys):
    assert main(["train", "book", "--update-expression", "1 / (9 - step)"]) != 0
    assert "At step 9 " in capsys.readouterr().err


def test_compare_varies_expressions_and_writes_no_spreadsheet_formula(tmp_path):
    path, each = tmp_path / "means.csv", "score_expression=max(Q, 0),-Q"
    assert main(["compare", "book", "--seeds", "2", "--steps", "20", "--each", each, "--csv", str(path)]) == 0
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    expected = {("q-learning", "Q"), ("expression", "max(Q, 0)"), ("expression", "(-Q)")}
    assert {(row["algorithm"], row["score_expression"]) for row in rows} == expected


def test_worksheet_working_gives_its_answers():
    settings = {"algorithm": "expression", "update_expression": BONUS_UPDATE}
    (sheet,) = build_learner_sheets(load_world("book"), settings, 1)
    (key,) = (block for block in sheet.key.blocks if isinstance(block, Table))
    numbers = [[text.replace("×", "*").replace("−", "-") for text in row[-2:]] for row in key.rows]
    actual, expected = np.array([[evaluate_in_python(text, {}) for text in row] for row in numbers]).T
    assert len(actual) == 5
    assert actual == pytest.approx(expected, abs=0.005)

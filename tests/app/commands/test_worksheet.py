"""The key's answers follow from the sheet's numbers alone, and equal the run's updates."""

import re
from dataclasses import replace
from fractions import Fraction

import pytest
from documents import SPECIAL_CHARACTERS, compile_latex, read_pdf_pages, read_svg_texts

from gridq.cli import main
from gridq.drawing.svg import render_svg
from gridq.worksheets import build_worksheets
from gridq.worksheets.sheet import Figures, Table
from qcore import InputError, Run, load_world, parse_world, write_world
from qcore.algorithms import ALGORITHMS

BOOK = load_world("book")
ARROWS = "↑→↓←"


def read_tables(page):
    """Return each table of `page` as a list of rows, keyed by heading."""
    blocks = (block for block in page.blocks if isinstance(block, Table))
    return [[dict(zip(table.headings, row, strict=True)) for row in table.rows] for table in blocks]


def parse_number(text):
    return Fraction(text.replace("−", "-").removeprefix("exit: "))


def evaluate_expression(expression):
    """Evaluate a calculation from the answer key."""
    text = expression.translate(str.maketrans("−×[]", "-*()"))
    return eval(f"abs({text[1:-1]})" if text.startswith("|") else text)


def parse_q_values(rows):
    return {
        row.pop("Cell"): {
            "exit" if "exit" in text else action: parse_number(text)
            for action, text in row.items()
            if text != "·"
        }
        for row in rows
    }


@pytest.mark.parametrize("world", ["book", "cliff"])
@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa", "expected-sarsa", "td"])
def test_the_answers_follow_from_the_sheet(world, algorithm):
    (sheet,) = build_worksheets(load_world(world), {"algorithm": algorithm, "alpha": 0.4, "gamma": 0.8})
    assert any("α = 0.4 and γ = 0.8" in block for block in sheet.questions.blocks)
    (initial_table, moves), (key,) = read_tables(sheet.questions), read_tables(sheet.key)
    values = parse_q_values(initial_table)
    for move, answer in zip(moves, key, strict=True):
        ahead = {"exit": 0} if move["To"] == "the end" else values[move["To"]]
        future = max(ahead.values())
        if algorithm == "sarsa" and move["To"] != "the end":
            future = ahead[move["Next move"]]
        elif algorithm == "expected-sarsa":
            future = 0.8 * future + 0.2 * sum(ahead.values()) / len(ahead)
        cell, name = values[move["From"]], "V" if algorithm == "td" else move["Move"]
        cell[name] = round(
            Fraction(0.6 * cell[name] + 0.4 * (parse_number(move["Reward"]) + 0.8 * future)), 2
        )
        assert cell[name] == parse_number(answer["Answer"])


def test_monte_carlo_asks_for_the_returns_at_the_end_of_an_episode():
    (sheet,) = build_worksheets(BOOK, {"algorithm": "monte-carlo"})
    (initial_table, moves), (key,) = read_tables(sheet.questions), read_tables(sheet.key)
    values, run, following = parse_q_values(initial_table), Run(BOOK, algorithm="monte-carlo"), 0
    run.advance(int(key[-1]["Step"].replace(",", "")))
    for move, answer in reversed(list(zip(moves, key, strict=True))):
        following = parse_number(move["Reward"]) + 0.9 * following
        by_hand = (values[move["From"]][move["Move"]] + following) / 2
        row, column = eval(move["From"])
        real = run.q[row - 1, column - 1, max(0, ARROWS.find(move["Move"]))]
        assert round(by_hand, 2) == round(real, 2) == float(parse_number(answer["Answer"]))


LEARNERS = [name for name, spec in ALGORITHMS.items() if spec.has_agent and name != "dqn"]


@pytest.mark.parametrize(
    "settings",
    [{"algorithm": name} for name in LEARNERS]
    + [{"algorithm": "td", "n_steps": 3}, {"algorithm": "n-step-sarsa", "n_steps": 2}, {"alpha_power": 0.7}],
    ids=str,
)
def test_each_calculation_equals_its_answer_and_the_runs_update(settings):
    (sheet,) = build_worksheets(BOOK, settings | {"seed": 3})
    run = Run(BOOK, seed=3, **settings)
    for row in read_tables(sheet.key)[0]:
        answer = float(parse_number(row["Answer"]))
        assert round(evaluate_expression(row["Working"]), 2) == answer
        run.advance(int(row["Step"].replace(",", "")) - run.steps)
        if "{r}" in run.facts.formula.template:
            assert round(run.last_update.question.answer, 2) == answer


def read_grids(page):
    svgs = [render_svg(it) for block in page.blocks if isinstance(block, Figures) for it in block.figures]
    return [" ".join(read_svg_texts(svg)) for svg in svgs]


def test_value_iteration_matches_the_textbooks_first_two_sweeps():
    first, second = build_worksheets(BOOK, {"algorithm": "value-iteration"}, 2)
    v1, v2 = read_grids(first.key)
    assert " 0 0 0 1 0 0 −1 0 0 0 0 " in v1 and " 0 0 0.72 1 0 0 −1 0 0 0 0 " in v2
    assert " 0 0 0.8 2 0 0 −2 " in read_grids(second.key)[1] and "γ = 0.5" in second.questions.blocks[2]
    assert "0.72" not in str(first.questions)
    for row in read_tables(first.key)[0]:
        assert evaluate_expression(row["Working"].split(": ")[1]) == pytest.approx(
            float(parse_number(row["V₂"]))
        )


@pytest.mark.parametrize("algorithm", ["value-iteration", "policy-evaluation"])
def test_a_planners_calculation_is_exact_with_probabilities_in_thirds(algorithm):
    for sheet in build_worksheets(load_world("frozen-lake"), {"algorithm": algorithm}, 30):
        assert "a chance of 2/3" in sheet.questions.blocks[1]
        for row in read_tables(sheet.key)[0]:
            working = re.sub(" for .|^.*: ", "", row["Working"])
            assert evaluate_expression(working) == pytest.approx(float(parse_number(row["V₂"])), abs=0.00051)


def test_a_sheet_draws_the_optimal_policy_and_a_key_lists_the_settings():
    (sheet,) = build_worksheets(BOOK, {"algorithm": "policy-evaluation", "policy": "optimal"})
    assert " → → → ↑ ↑ ↑ ← ↑ ← " in read_grids(sheet.questions)[0]
    (sheet,) = build_worksheets(BOOK, {"algorithm": "sarsa", "epsilon": 0.5, "q0": 1})
    assert all(words in sheet.key.blocks[-1] for words in ("sarsa", "epsilon 0.5", "q0 1", "seed 0"))


def test_an_improvement_between_the_sweeps_is_part_of_the_task():
    for sweeps, value in (1, "0.72"), (5, "0.225"):
        (sheet,) = build_worksheets(BOOK, {"algorithm": "policy-iteration", "evaluation_sweeps": sweeps})
        assert f" 0 0 {value} 1 " in read_grids(sheet.key)[1]
        assert ("turn the policy" in str(sheet.questions)) == (sweeps == 1)


@pytest.mark.parametrize("algorithm", ["q-learning", "policy-evaluation"])
def test_variants_have_a_page_each_and_distinct_numbers(tmp_path, algorithm):
    assert (
        main(["worksheet", str(tmp_path / "quiz.pdf"), "cliff", "--algorithm", algorithm, "--variants", "8"])
        == 0
    )
    sheets, keys = read_pdf_pages(tmp_path / "quiz.pdf"), read_pdf_pages(tmp_path / "quiz-key.pdf")
    for pages in sheets, keys:
        assert [re.search(r"Variant (\d)", page)[1] for page in pages] == list("12345678")
    made = build_worksheets(load_world("cliff"), {"algorithm": algorithm}, 8)
    assert len({str([list(row.values())[-1] for row in read_tables(sheet.key)[0]]) for sheet in made}) == 8


@pytest.mark.parametrize("algorithm", ["sarsa", "value-iteration"])
@pytest.mark.slow
def test_the_latex_compiles_and_the_world_name_is_escaped(tmp_path, algorithm):
    (world := tmp_path / "world.toml").write_text(
        write_world(replace(BOOK, name=SPECIAL_CHARACTERS)), "utf-8"
    )
    for name in "direct.pdf", "sheet.tex":
        assert main(["worksheet", str(tmp_path / name), str(world), "--algorithm", algorithm]) == 0
    assert SPECIAL_CHARACTERS.replace(" ", "") in read_pdf_pages(tmp_path / "direct.pdf")[0].replace(" ", "")
    for name in "sheet.tex", "sheet-key.tex":
        (page,) = read_pdf_pages(compile_latex(tmp_path / name))
        assert "100%#read(" in page.replace(" ", "") and "?" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.docx", ".pdf or .tex"),
        ("a.pdf book --algorithm dqn", "by hand"),
        ("a.pdf book --variants 0", "from 1 to 500"),
        ("mine.pdf book", "mine-key.pdf is there already"),
        ("a.pdf wide.txt --algorithm value-iteration", "too large to sweep by hand"),
    ],
)
def test_invalid_arguments_report_the_cause_and_write_nothing(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine-key.pdf").write_text("mine")
    (tmp_path / "wide.txt").write_text("S" + "." * 30 + "G")
    assert main(["worksheet", *arguments.split()]) == 2
    assert message in capsys.readouterr().err and len(list(tmp_path.iterdir())) == 2


EXAM = "(1,2) right -1 (1,3)\n(1,3) right 10 (1,4)\n(1,2) right -1 (1,3)\n(1,1) right -1 (1,2)"


@pytest.mark.parametrize("algorithm", ["q-learning", "expression", "td"])
def test_stated_transitions(algorithm):
    sheets = build_worksheets(parse_world("S..G"), {"algorithm": algorithm, "gamma": 1}, 2, EXAM)
    for scale, sheet in enumerate(sheets, 1):
        (stated,), (working, _) = read_tables(sheet.questions), read_tables(sheet.key)
        assert [parse_number(row["Reward"]) / scale for row in stated] == [-1, 10, -1, -1]
        assert [parse_number(row["Answer"]) / scale for row in working] == [-0.5, 5, 1.75, 0.375]
        assert [evaluate_expression(row["Working"]) / scale for row in working] == [-0.5, 5, 1.75, 0.375]


def test_stated_episode_for_monte_carlo():
    settings, episode = {"algorithm": "mc-prediction"}, "1,1 right 0 1,2\n1,2 right 4 1,3"
    (sheet,) = build_worksheets(parse_world("S.G"), settings, 1, episode)
    assert [row["V"] for row in read_tables(sheet.key)[1]] == ["1.8", "2"]
    with pytest.raises(InputError, match="alone"):
        build_worksheets(parse_world("S.G"), {"algorithm": "dyna-q"}, 1, episode)


def test_a_drawn_policy_is_printed_and_slip_applies():
    settings = {"algorithm": "policy-evaluation", "policy": "><.", "slip": 0.5}
    (sheet,) = build_worksheets(parse_world("S.G"), settings)
    figure = next(block for block in sheet.questions.blocks if isinstance(block, Figures)).figures[0]
    assert {"→", "←"} <= set(read_svg_texts(render_svg(figure)))
    assert any("0.5 a move slips" in block for block in sheet.questions.blocks if isinstance(block, str))

"""The rule editor, and typed rules in the card, links, storage and Compare."""

import re
from urllib.parse import urlencode

import numpy as np
import pytest
from page_driver import PageDriver
from runs import compile_run, follow_greedy_path

from gridq.settings import GRID_MODES, MEASURES, SPEEDS
from gridq.text.equation import build_columns
from gridq.text.explanation import grade_answer
from gridq.text.rule_examples import EQUIVALENT_UPDATES, build_examples
from gridq.ui.audience import Spoiler
from qcore import Run, load_world, solve
from qcore.expressions import DEFAULT_UPDATE

pytestmark = pytest.mark.usefixtures("clock")

UPDATE, SCORE = "update_expression:text", "score_expression:text"
EXAMPLES = build_examples((6, 9))  # the maze's goal


def open_editor(world="S..G", steps=20, **settings):
    driver = PageDriver.open_link(urlencode({"world": world, "seed": 0, "play": 0} | settings))
    driver.run.advance(steps)
    return driver.send_control("rule_toggle")


def run_example(key, world="maze", **settings):
    _, _, update, score = EXAMPLES[key]
    expressions = {"update_expression": update, "score_expression": score}
    return compile_run(load_world(world), algorithm="expression", **expressions, **settings)


@pytest.mark.parametrize("algorithm", EQUIVALENT_UPDATES)
def test_editor_starts_from_the_algorithm_and_a_change_keeps_the_run(algorithm):
    driver = open_editor(algorithm=algorithm)
    run, text = driver.run, driver.frame[UPDATE]
    typed = Run(run.world, algorithm="expression", update_expression=text)
    typed.advance(20)
    assert typed.q.tobytes() == run.q.tobytes()
    assert driver.send_control(UPDATE, text).run.changes == []

    driver.send_control(SCORE, "-visits").send_control("step")
    assert driver.run is run
    assert (run.steps, run.algorithm, run.update_expression) == (21, "expression", text)
    driver.send_control("rewind", 5)
    assert (run.algorithm, driver.frame[SCORE]) == (algorithm, "Q")


def test_other_algorithm_restarts_from_q_learning():
    driver = open_editor(algorithm="dyna-q")
    assert driver.frame[UPDATE] == DEFAULT_UPDATE
    run = driver.send_control(UPDATE, "r").run
    assert (run.steps, run.algorithm, run.update_expression) == (0, "expression", "r")


@pytest.mark.parametrize("text", ["Q + alpah", "<img src=x>", "Q+" * 300, ""])
def test_invalid_text_stays_in_its_input_while_the_last_rule_goes_on(text):
    driver = open_editor().send_control(UPDATE, "7").send_control(UPDATE, text).send_control("step")
    for page in driver, driver.reload_page():
        assert (page.frame[UPDATE], page.run.last_update.new) == (text, 7)
        assert page.frame["update_expression_input"] == {"aria-invalid": "true"}
        assert page.get_text("update_expression_error")
        assert "<img" not in page.frame["update_expression_error"]
    assert PageDriver.open_link(driver.get_link().partition("?")[2]).frame[UPDATE] == "7"
    assert not driver.send_control(UPDATE, "7").get_text("update_expression_error")


def test_link_replays_changes_and_a_halt():
    driver = open_editor().send_control(UPDATE, "Q + 1 / (25 − step) if Q <= 9 else 0")
    driver.send_control("speed", SPEEDS.index(100)).send_control("play").run_tick(1.0).wait_idle()
    assert (driver.run.steps, driver.session.is_playing) == (25, False)
    assert "At step 25" in driver.get_text("working")
    opened = PageDriver.open_link(driver.get_link().partition("?")[2])
    assert (opened.run.q.tobytes(), opened.run.divergence) == (driver.run.q.tobytes(), driver.run.divergence)
    assert opened.send_control(UPDATE, "1").send_control("step").run.steps == 26


def test_widget_part_shows_the_editor_without_the_calculation():
    frame = PageDriver.open_link("view=embed&parts=buttons,update_expression").frame
    assert (frame["part:card"], frame["rule_editor"], frame["working"]) == (
        {"hidden": False},
        {"hidden": False},
        "",
    )


def test_card_shows_the_expression_with_its_numbers():
    text = "Q + (r - 2*min(Q_next)) / visits"
    run = Run(load_world("cliff"), algorithm="expression", update_expression=text, q0=-0.5)
    columns = build_columns((update := run.step("up")).symbols, update)
    assert "".join(column.symbol for column in columns) == "Q ← Q + (r − 2 × min(Q′)) / visits"
    assert "".join(column.number for column in columns) == "−0.500 ← (−0.500) + ((−1) − 2 × (−0.500)) / 1"
    q_learning_result = -0.5 + 0.5 * (-1 + run.gamma * -0.5 + 0.5)
    assert [grade_answer(update, answer) == "Right!" for answer in (-0.5, q_learning_result)] == [True, False]


def test_followers_get_the_expression_as_a_value():
    driver = open_editor().send_control(UPDATE, "Q <r> 1").send_control("step")
    frame = driver.page.render_follower_frame(Spoiler.NONE)
    assert frame[UPDATE] == "Q <r> 1"
    assert not re.search(r"< ?r ?>", frame["working"])
    assert driver.page.render_follower_frame(Spoiler.EXPLANATION)["rule_note"] == ""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["1.7e308 * (1 if visits < 2 else -1)", "Q * 1e30 + r", "1e-320"])
def test_every_view_renders_extreme_values(text):
    driver = PageDriver("S..G", algorithm="expression", update_expression=text)
    for _ in range(3):
        driver.send_control("episode")
    for name, values in ("show", GRID_MODES), ("measure", MEASURES):
        for value in values:
            driver.send_control(name, value).send_pointer("hover", 0, 2)
    driver.send_pointer("tap", 0, 2, shift=True).send_control("predict", True).send_control("step")
    assert np.isfinite(driver.run.q[0, :3]).all()


@pytest.mark.slow
def test_compare_with_q_learning_sweeps_both():
    driver = open_editor().send_control("rule_example", "bug")
    driver.send_control("tab", "compare").send_control("both_rule")
    assert [session.run.algorithm for session in driver.page.sessions.values()] == [
        "q-learning",
        "expression",
    ]
    assert driver.frame["many_bar"] == {"value": 1}
    assert driver.frame[f"b_{UPDATE}"] == EXAMPLES["bug"].update_expression


def test_compare_holds_two_different_expressions():
    driver = PageDriver.open_link("world=S..G&tab=compare")
    for prefix, text in ("a_", "1"), ("b_", "2"):
        driver.send_control(f"{prefix}algorithm", "expression").send_control(prefix + UPDATE, text)
    opened = PageDriver.open_link(driver.send_control("both_step").get_link().partition("?")[2])
    assert [session.run.last_update.new for session in opened.page.sessions.values()] == [1, 2]


@pytest.mark.slow
def test_claims_of_the_examples():
    def sum_first_lengths(run):
        run.advance(episodes=5)
        return run.lengths.sum()

    def train_run(run, steps=20_000):
        run.advance(steps)
        return run

    maze, seeds = load_world("maze"), range(20)
    plain = [compile_run(maze, seed=seed) for seed in seeds]
    shaped = [run_example("shaping", seed=seed) for seed in seeds]
    assert sum(map(sum_first_lengths, shaped)) < 0.7 * sum(map(sum_first_lengths, plain))
    assert {follow_greedy_path(train_run(run))[0] for run in shaped} == {16}

    assert train_run(run_example("no-max")).episodes < train_run(plain[0]).episodes / 10
    is_tried = train_run(run_example("bonus", epsilon=0)).visits > 0
    assert is_tried[np.isfinite(solve(maze).q)].mean() > 0.95
    assert np.nanmax(train_run(run_example("bug"), 8000).q) > 1
    cliff = train_run(run_example("sarsa", "cliff", epsilon=0.1))
    assert cliff.visits[2, 1:-1].sum() < cliff.visits[:2, 1:-1].sum() / 3

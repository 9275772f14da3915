"""The claims of the lesson on repairing a rule, before and after each repair."""

import numpy as np
import pytest
from lesson_driver import LessonDriver, replay_scene
from pytest import approx

from gridq.lessons.catalog import load_built_in_lesson
from qcore.expressions import DEFAULT_UPDATE
from qcore.homework import diagnose_expression

pytestmark = pytest.mark.usefixtures("clock")

EXACT_VALUES = [0.81, 0.9, 1]
LESSON = load_built_in_lesson("repair")


@pytest.mark.parametrize(
    ("index", "answer", "values"),
    [(0, "5", [12.15, 10.125, 5]), (1, "1", [1, 1, 1]), (2, "One", [0, 0, 1]), (3, "Yes", EXACT_VALUES)],
)
@pytest.mark.slow
def test_broken_rule_gives_the_answer_and_its_repair_the_exact_values(index, answer, values):
    driver = LessonDriver("repair", index).play_scene()
    assert (LESSON.scenes[index].answer, driver.session.notice) == (answer, "")
    assert driver.frame["rule_editor"] == {"hidden": False}
    assert ("known mistake" in driver.get_text("rule_note")) == (index < 3)
    for run in driver.run, *(replay_scene("repair", index, seed) for seed in range(100, 120)):
        assert run.values[0, :3] == approx(values, abs=0.005)

    driver.send_control("update_expression:text", DEFAULT_UPDATE).send_control("score_expression:text", "Q")
    assert "Q-learning" in driver.get_text("rule_note")
    driver.send_control("play")
    for _ in range(10):
        driver.run_tick(1.0)
    assert driver.run.values[0, :3] == approx(EXACT_VALUES, abs=0.005)


def test_repaired_score_shortens_the_episodes():
    run = replay_scene("repair", 3, 0)
    run.score_expression, episodes = "Q", run.episodes
    run.advance(episodes=100)
    assert np.mean(run.lengths[episodes:]) < np.mean(run.lengths[:episodes]) / 3


def test_expressions_in_the_questions():
    assert (
        diagnose_expression(LESSON.questions[1].ask[3:].removesuffix(" broken too?")).algorithm
        == "q-learning"
    )
    replacement = LESSON.questions[2].answer.partition(":")[0]
    assert diagnose_expression(DEFAULT_UPDATE.replace("max(Q_next)", replacement)).algorithm == "sarsa"

"""A student's record of first answers, the number box, and the exercises that a lesson can set."""

import csv
import json

import pytest
from lesson_driver import LessonDriver

LESSON = """
format = 3
title = "=1+1"
world = '''
map = "S..G"
'''
settings = { alpha = 0.5, gamma = 1 }

[[scene]]
title = "Given"
before = [{ transitions = "1,2 right -1 1,3\\n1,3 right 10 1,4" }]
ask = "What is the new Q?"
answer = "0.375"
run = [{ transitions = "1,2 right -1 1,3\\n1,1 right -1 1,2" }]
explain = "It bootstraps."

[[scene]]
title = "Drawn"
settings = { algorithm = "policy-evaluation", policy = ">>>G", step_reward = -1 }
ask = "@Which?"
choices = ["+a", "b"]
answer = "b"
run = [{ steps = 5 }]
explain = "So."

[[scene]]
title = "Predicted"
display = { predict = true, cards = ["update"] }
before = [{ transitions = "1,3 right 10 1,4" }]
ask = "Work it out."
explain = "Half."
"""


def open_lesson():
    return LessonDriver().upload_lesson(LESSON)


def read_rows(driver):
    text = driver.send_control("lesson_list").download_file("record_download")
    return list(csv.reader(text.removeprefix("\ufeff").splitlines()))[1:]


def answer_scenes(driver):
    driver.send_control("lesson_answer", "−0,5").finish_scene().send_control("lesson_next")
    driver.send_control("lesson_next", "0").finish_scene().send_control("lesson_next")
    return driver.send_control("answer", "5")


@pytest.mark.parametrize(("answer", "is_correct"), [("0.375", True), ("0,38", True), ("0.5", False)])
def test_the_number_box_grades_and_plays_the_transitions(answer, is_correct):
    driver = open_lesson()
    assert 'name="lesson_answer"' in driver.frame["lesson_card"]
    driver.send_control("lesson_answer", answer).send_control("lesson_next", "run").finish_scene()
    assert driver.run.last_update.new == 0.375
    assert (driver.progress.phase, driver.progress.grade_guess()[1]) == ("explain", is_correct)


def test_an_answer_that_is_no_number_leaves_the_question_open():
    driver = open_lesson().send_control("lesson_answer", "nan")
    assert driver.session.notice
    assert (driver.progress.phase, driver.progress.record.entries) == ("ask", {})


def test_a_scene_can_draw_a_policy_and_set_the_step_reward():
    driver = open_lesson().send_control("lesson_scene", 1).play_scene()
    assert driver.run.values[0, :3].tolist() == [-1, 0, 1]


def test_a_bad_transition_refuses_the_lesson():
    driver = LessonDriver().upload_lesson(LESSON.replace("1,1 right", "1,9 right"))
    assert "scene 1, line 2" in driver.session.notice
    assert driver.progress.custom is None


def test_first_answers_are_kept_and_safe_in_a_spreadsheet():
    driver = answer_scenes(open_lesson())
    driver.send_control("lesson_scene", 0).send_control("lesson_answer", "0.375").finish_scene()
    assert read_rows(driver) == [
        ["'=1+1", "1", "What is the new Q?", "-0.5", "0.375", "no"],
        ["'=1+1", "2", "'@Which?", "'+a", "b", "no"],
        ["'=1+1", "3", "Work it out.", "5", "", "yes"],
    ]


def test_the_record_returns_from_storage_and_can_be_cleared():
    driver = open_lesson()
    assert driver.frame["finished:own"] == {"hidden": True}
    events = [
        entry for name, entries in answer_scenes(driver).events if name == "record" for entry in entries
    ]
    stored = {key: fields for entry in events for key, fields in entry.items()} | {"damaged": [1]}
    later = open_lesson().send_control("hello", {"record": json.dumps(stored)})
    assert (later.frame["finished:own"], later.frame["finished:alpha"]) == (
        {"hidden": False},
        {"hidden": True},
    )
    assert read_rows(later) == read_rows(driver)
    assert later.send_control("record_clear").frame["record"] == [None]
    assert read_rows(later) == []


@pytest.mark.parametrize("stored", [None, "[", "[1]", '{"a": "bcdefg"}', 7])
def test_a_damaged_record_is_ignored(stored):
    assert LessonDriver().send_control("hello", {"record": stored}).progress.record.entries == {}

"""A poll opens whenever the teacher's page asks a new question, across links, reloads and restarts."""

import re
from pathlib import Path

import pytest

from gridq.classroom.question import ALOUD, LESSON, PREDICT
from gridq.lessons.format import parse_lesson
from gridq.lessons.progress import Phase
from gridq.server.start_config import StartConfig

TEACHING_DOC = Path(__file__).parents[3] / "docs/how-to/teach.md"
SOURCE = """format = 1
title = "Mine"
settings.gamma = 0.9
world = '''
S.G
'''
[[scene]]
title = "One"
before = [{ steps = 2 }]
ask = "Which?"
run = [{ steps = 3 }]
explain = "Because."
"""


def serve_lesson(lecture, source):
    lecture.restart_server(StartConfig(lesson="mine", lessons={"mine": parse_lesson(source)}))


def navigate_to(teacher, query):
    """Open `query` in the teacher's tab, which keeps the room's backup but not the scene."""
    teacher.close_page().screen.pop("kept")
    teacher.query = query
    return teacher.open_page()


@pytest.mark.parametrize("first_query", ["seed=0", "lesson=scores", "lesson=alpha"])
def test_a_lessons_question_replaces_a_spoken_questions_tally(lecture, first_query):
    teacher = lecture.add_teacher(first_query).send_control("room_ask", ALOUD)
    lecture.add_student().cast_vote(2)
    teacher.press_key().close_page().open_page()
    assert lecture.room.poll.question.source == ALOUD
    navigate_to(teacher, "lesson=scores")
    assert lecture.room.poll.question.source == LESSON
    assert [len(poll.votes) for poll in lecture.room.polls.history] == [1]


def test_a_spoken_question_stays_while_settings_change_until_a_prediction_opens(lecture):
    teacher = lecture.add_teacher("predict=1").send_control("room_ask", ALOUD).send_control("gamma", "0.3")
    assert lecture.room.poll.question.source == ALOUD
    teacher.send_control("step")
    assert lecture.room.poll.question.source == PREDICT


def test_students_follow_as_soon_as_present_is_enabled_after_a_restart(lecture):
    teacher, student = lecture.add_teacher().send_control("room_present", False), lecture.add_student()
    lecture.restart_server()
    teacher.open_page()
    assert not student.open_page().is_following
    teacher.send_control("room_present", True)
    assert student.is_following


@pytest.mark.parametrize("events", [None, [("lesson_scene", 0)], [("lesson_list", ""), ("lesson", "scores")]])
def test_a_dismissed_question_stays_closed_on_reload_and_reopens_with_its_lesson(lecture, events):
    teacher = lecture.add_teacher("lesson=scores").send_control("room_close").close_page().open_page()
    assert lecture.room.poll is None
    for event in events or ():
        teacher.send_control(*event)
    if not events:
        navigate_to(teacher, "lesson=scores")
    assert lecture.room.is_answer_hidden


@pytest.mark.parametrize("control", ["reset", "back"])
def test_a_dismissed_prediction_reopens_when_its_step_is_repeated(lecture, control):
    teacher = lecture.add_teacher("seed=0&predict=1").press_key().send_control("room_close")
    teacher.send_control(control).send_control("step")
    assert lecture.room.is_answer_hidden


def test_the_documented_predict_link_asks_nine_questions_from_a_remote_alone(lecture):
    teacher = lecture.add_teacher(re.search(r"`/\?(\S*predict=1\S*)`", TEACHING_DOC.read_text("utf-8"))[1])
    run = teacher.press_key(2 * 9).client.teacher.session.run
    assert (run.steps, run.episodes, lecture.room.is_answer_hidden) == (9, 3, False)
    assert run.values[0, :3].round(3).tolist() == [0.101, 0.45, 0.875]


@pytest.mark.parametrize(("old", "new"), [("0.9", "0.5"), ("S.G", "S..G"), ("steps = 2", "steps = 1")])
def test_an_edited_scene_is_set_up_again_after_a_restart(lecture, old, new):
    serve_lesson(lecture, SOURCE)
    teacher = lecture.add_teacher("").press_key().send_control("lesson_next", "skip")
    serve_lesson(lecture, SOURCE.replace(old, new))
    progress = teacher.open_page().client.teacher.page.lessons.progress
    run, scene = progress.session.run, progress.scene
    assert (run.world, run.gamma, run.steps) == (scene.world, scene.settings["gamma"], scene.before[0].steps)
    assert (progress.phase, progress.is_stale) == (Phase.ASK, False)


def test_editing_only_a_scenes_text_keeps_its_position(lecture):
    serve_lesson(lecture, SOURCE)
    teacher = lecture.add_teacher("").press_key().send_control("lesson_next", "skip")
    serve_lesson(lecture, SOURCE.replace("Because.", "That is why."))
    progress = teacher.open_page().client.teacher.page.lessons.progress
    assert (progress.phase, progress.session.run.steps) == (Phase.EXPLAIN, 5)

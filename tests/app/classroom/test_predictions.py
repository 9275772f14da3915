import base64
import csv
import io

import pytest

from gridq.classroom.poll import Stage
from gridq.classroom.student import EXPLORE_BLOCKED
from gridq.lessons.format import parse_lesson
from gridq.lessons.progress import Phase
from gridq.server.start_config import StartConfig
from qcore.algorithms import ALGORITHMS

LESSON = """
format = 1
title = "Mine"
world = '''
S.G
'''
[[scene]]
title = "One"
ask = "=Which?"
choices = ["<b>this</b>", "that"]
answer = "that"
run = [{ moves = "right" }]
explain = "FIRST-SECRET"
[[scene]]
title = "Two"
ask = "How much?"
answer = "0.4242"
explain = "SECOND-SECRET"
"""


def read_vote_counts(teacher):
    text = teacher.send_control("room_csv").screen["download"]["text"]
    return [row[1:] for row in csv.reader(io.StringIO(text))][1:]


@pytest.fixture(params=["loaded", "served"])
def teacher(request, lecture):
    if request.param == "served":
        lecture.restart_server(StartConfig(lesson="mine", lessons={"mine": parse_lesson(LESSON)}))
        return lecture.add_teacher("")
    return lecture.add_teacher("tab=lessons").send_control(
        "lesson_file", base64.b64encode(LESSON.encode()).decode()
    )


def test_a_lesson_poll_advances_from_open_to_tally_to_answer(lecture, teacher):
    first, second, nonvoter = (lecture.add_student() for _ in range(3))
    assert "&lt;b&gt;this" in first.screen["room_ballot"]
    first.cast_vote(1).cast_vote(0), second.cast_vote(1)
    lecture.add_student(voter=second.hello["voter"]).cast_vote(1)  # another tab of the same browser
    assert teacher.get_text("room_answered") == "2 of 3 answered"
    assert "%" not in teacher.get_text("room_poll")

    vote_control = nonvoter.vote_control
    assert "1 (50%) <b>this</b> 1 (50%) that" in teacher.press_key().get_text("room_poll")
    assert nonvoter.send_control(vote_control, 1).get_text("notice") and len(lecture.room.poll.votes) == 2
    assert "FIRST-SECRET" not in first.received_text and "The answer" not in first.received_text

    teacher.press_key()
    lecture.run_ticks(20)
    assert "✓ that" in teacher.get_text("room_poll")
    assert "The answer: that You said: <b>this</b>" in first.get_text("room_ballot")
    assert second.is_marked_correct and not first.is_marked_correct
    assert "FIRST-SECRET" in first.get_text("lesson_card")
    assert "(50%)" not in first.received_text
    assert read_vote_counts(teacher) == [
        ["'=Which?", "<b>this</b>", "1", "0", ""],
        ["'=Which?", "that", "1", "1", ""],
    ]


def test_exploring_does_not_expose_a_custom_lessons_answers(lecture, teacher):
    student = lecture.add_student().send_control("room_explore")
    assert student.is_following and student.get_text("notice") == EXPLORE_BLOCKED
    teacher.press_key()
    lecture.run_ticks(20)
    assert student.send_control("room_explore").steps == 1 and not student.is_following
    teacher.press_key()
    assert student.is_following
    student.send_control("room_follow").cast_vote("0,42").send_control(
        "room_explore"
    ).close_page().open_page()
    assert "0.4242" not in student.received_text and "SECOND-SECRET" not in student.received_text
    teacher.press_key(2)
    assert "The answer: 0.4242 ✓" in student.get_text("room_ballot")


def test_disabling_present_copies_the_lesson_to_students(lecture):
    teacher, student = lecture.add_teacher("lesson=scores"), lecture.add_student()
    teacher.send_control("room_present", False)
    student.send_control("lesson_next").send_control("lesson_next")
    progress = student.client.student.page.lessons.progress
    assert (progress.lesson_name, progress.phase) == ("scores", Phase.EXPLAIN)


def test_a_prediction_tally_classifies_common_mistakes(lecture):
    teacher = (
        lecture.add_teacher("world=S.G&alpha=0.3&gamma=0.8&seed=0")
        .press_key(2, "ArrowRight")
        .send_control("predict", True)
    )
    students = [lecture.add_student() for _ in range(5)]
    teacher.press_key(key="ArrowRight")  # 0.3 × 0.8 × 0.3
    for student, text in zip(students, ["0.072", " 0,07", "0.09", "0.24", "5"], strict=True):
        student.cast_vote(text)
    assert "as a number" in students[2].cast_vote("nan").get_text("notice")
    assert students[4].tap_cell(0, 0).screen["tip"] == ""
    teacher.close_page().open_page()  # the replay includes the held update
    expected = [("0.072", 2, ""), ("0.09", 1, "γ left out"), ("0.24", 1, "α left out"), ("5", 1, "")]
    assert teacher.press_key().get_tally() == expected and "γ left out" in teacher.screen["room_poll"]
    assert "0.072" not in students[4].received_text

    teacher.press_key()
    assert "The answer: 0.072 ✓" in students[1].get_text("room_ballot")
    assert teacher.press_key().steps == 4
    assert (lecture.room.poll.stage, lecture.room.poll.votes) == (Stage.OPEN, {})


def test_page_keys_navigate_a_lesson_scene_that_uses_predict(lecture):
    teacher, student = (
        lecture.add_teacher("lesson=scores").send_control("lesson_scene", 1),
        lecture.add_student(),
    )
    student.cast_vote("0.225")
    teacher.press_key(2)
    progress = teacher.client.teacher.page.lessons.progress
    assert student.is_marked_correct and progress.phase == Phase.EXPLAIN
    assert student.screen["lesson_card"] == teacher.screen["lesson_card"]
    teacher.press_key()
    assert progress.page_index == 2
    teacher.press_key(key="PageUp")
    assert progress.page_index == 1


def test_a_next_change_poll_tallies_cells_and_advances_the_run(lecture):
    teacher, first, second = (
        lecture.add_teacher("world=S..G&seed=0"),
        lecture.add_student(),
        lecture.add_student(),
    )
    teacher.press_key()
    first.tap_cell(0, 0).tap_cell(0, 2), second.tap_cell(0, 1)
    assert 'class="heat"' not in teacher.screen["tip"]
    assert teacher.press_key().screen["tip"].count('class="heat"') == 2
    teacher.press_key(key="PageUp")
    second.tap_cell(0, 2)
    teacher.press_key(2)
    lecture.run_ticks(10)
    assert teacher.get_tally() == [("row 1, column 3", 2, "")]
    assert first.is_marked_correct and first.steps >= 3
    assert 'class="heat"' not in first.received_text.replace("\\", "")
    assert teacher.press_key().screen["room_poll"] == first.screen["room_ballot"] == ""


def test_a_best_action_poll_is_graded_by_the_exact_solution(lecture):
    teacher, student = (
        lecture.add_teacher("world=G..S").tap_cell(0, 1).press_key(key="PageUp"),
        lecture.add_student(),
    )
    assert "row 1, column 2?" in student.cast_vote(1).get_text("room_ballot")
    teacher.press_key(2)
    assert "The answer: ← left You said: → right" in student.get_text("room_ballot")


def test_an_ad_hoc_question_ends_when_the_run_moves_and_keeps_its_votes(lecture):
    teacher, student = lecture.add_teacher().send_control("room_ask", "best move"), lecture.add_student()
    stale = student.cast_vote(0).vote_control
    teacher.send_control("step")
    assert student.screen["room_ballot"] == ""
    teacher.send_control("tab", "compare").press_key()
    assert "closed" in student.send_control(stale, 1).get_text("notice")
    student.cast_vote(2)
    assert [row[1] for row in read_vote_counts(teacher) if row[2] == "1"] == ["↑ up", "C"]


def test_switching_tabs_preserves_votes(lecture):
    teacher = lecture.add_teacher("lesson=scores")
    lecture.add_student().cast_vote(1)
    assert teacher.send_control("tab", "compare").screen["room_poll"] == ""
    assert teacher.send_control("tab", "lessons") and len(lecture.room.poll.votes) == 1


@pytest.mark.parametrize("teacher_is_first", [True, False])
@pytest.mark.parametrize("query", ["lesson=scores", "world=book&step=50&seed=1"])
def test_a_restart_restores_the_poll_and_every_vote(lecture, teacher_is_first, query):
    teacher = lecture.add_teacher(query).send_control("room_call")
    disconnected, latest, explorer = (lecture.add_student() for _ in range(3))
    teacher.send_control("room_ask", "aloud")
    disconnected.cast_vote(3), explorer.send_control("room_resume")
    teacher.send_control("room_close")
    if "book" in query:
        teacher.press_key(key="PageUp")
    disconnected.cast_vote(0)
    backup = dict(teacher.screen)
    latest.cast_vote(2)
    before, steps = read_vote_counts(teacher), teacher.steps
    teacher.screen = backup  # a backup that predates the last vote

    lecture.restart_server()
    for browser in [teacher, explorer, latest][:: 1 if teacher_is_first else -1]:
        lecture.add_teacher()  # the tab that the server opens on start-up
        browser.open_page()
    assert (read_vote_counts(teacher), latest.steps) == (before, steps)
    assert sum(int(row[2]) for row in before) == 3
    assert "You said" in disconnected.open_page().get_text("room_ballot")
    assert (latest.is_following, explorer.is_following) == (True, True)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_polls_work_for_every_algorithm(lecture, algorithm):
    teacher, student = lecture.add_teacher(f"world=S.G&algorithm={algorithm}&seed=0"), lecture.add_student()
    teacher.press_key()
    student.tap_cell(0, 1)
    teacher.press_key(2)
    lecture.run_ticks(10)
    assert lecture.room.poll.stage == Stage.ANSWER and lecture.room.poll.question.correct

    teacher.send_control("room_ask", "predict")
    if prompt := teacher.client.teacher.session.run.last_update.question:
        student.cast_vote(prompt.answer)
        teacher.press_key(2)
        assert student.is_marked_correct
    else:
        assert teacher.get_text("notice") and lecture.room.poll is None


def test_a_best_action_poll_is_per_cell_and_hides_exact_values(lecture):
    teacher, student = lecture.add_teacher("world=book&seed=1&step=30"), lecture.add_student()
    teacher.tap_cell(0, 2)
    assert "exact" in teacher.screen["tip"] and "dashed: exact" in student.get_text("curve_heading")
    teacher.press_key(key="PageUp")
    assert "exact" not in teacher.screen["tip"] + student.get_text("curve_heading")
    student.cast_vote(1)
    teacher.tap_cell(2, 3)
    teacher.send_control("room_close").press_key(key="PageUp")
    assert (lecture.room.poll.question.cell, lecture.room.poll.votes) == ((2, 3), {})


def test_a_next_change_poll_releases_the_held_update(lecture):
    teacher, student = lecture.add_teacher("world=S.G&predict=1"), lecture.add_student()
    before = (
        teacher.press_key(key="ArrowRight").press_key().press_key(key="ArrowRight").screen["board"]["cells"]
    )
    teacher.send_control("room_ask", "next change")
    assert student.screen["board"]["cells"] != before


def test_a_planners_question_names_its_cell_and_the_curve_waits_for_the_answer(lecture):
    teacher, student = (
        lecture.add_teacher("world=book&algorithm=value-iteration&step=4"),
        lecture.add_student(),
    )
    curve = student.screen["curve"]
    teacher.send_control("room_ask", "predict")
    assert "at row 2, column 1, after sweep 5?" in student.get_text("room_ballot")
    assert student.screen["curve"] == curve != teacher.press_key().screen["curve"]


def test_a_vote_error_is_cleared_when_its_poll_closes(lecture):
    teacher, student = lecture.add_teacher(), lecture.add_student()
    teacher.send_control("room_ask", "predict")
    assert "as a number" in student.cast_vote("1/2").get_text("notice")
    teacher.send_control("room_ask", "aloud")
    assert student.get_text("notice") == ""


def test_a_question_cannot_be_reopened_once_its_run_has_begun(lecture):
    teacher, student = lecture.add_teacher("lesson=scores"), lecture.add_student()
    student.cast_vote(0)
    assert teacher.press_key().has_control("room_back", "room_poll")
    teacher.press_key().send_control("stop")
    assert not teacher.has_control("room_back", "room_poll") and lecture.room.poll.stage == Stage.TALLY


def test_disabling_present_copies_a_served_lesson_to_students(lecture):
    lecture.restart_server(StartConfig(lesson="mine", lessons={"mine": parse_lesson(LESSON)}))
    teacher, student = lecture.add_teacher("lesson=mine"), lecture.add_student()
    teacher.send_control("room_present", False)
    assert not student.is_following and student.client.student.page.lessons.progress.lesson_name == "mine"

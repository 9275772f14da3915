import json

import pytest
from lecture import KEY

from gridq.classroom.broadcast import MAX_UNACKED_FRAMES
from gridq.classroom.client import WRONG_KEY
from gridq.classroom.room import PRESENTER_TIMEOUT_SECONDS


def test_followers_mirror_every_tab_without_creating_a_page(lecture):
    teacher = lecture.add_teacher().send_control("step")
    student = lecture.add_student()
    output_by_tab = {"learn": "working", "lessons": "lesson_card", "edit": "board", "compare": "b_board"}
    for tab, name in output_by_tab.items():
        teacher.send_control("tab", tab)
        assert student.screen["root"]["data-tab"] == tab
        assert student.screen[name] == teacher.screen[name]
    assert "_student_page" not in vars(student.client)
    assert lecture.room.count_students() == (1, 1)


def test_a_frame_is_serialized_once(lecture):
    teacher, first, second = lecture.add_teacher(), lecture.add_student(), lecture.add_student()
    teacher.send_control("step")
    assert first.received[-1] is second.received[-1]
    assert first.steps == 1


def test_a_follower_cannot_control_the_run_or_the_room(lecture):
    teacher, student = lecture.add_teacher(), lecture.add_student()
    for name, value in (
        ("step", ""),
        ("key", "."),
        ("room_ask", "aloud"),
        ("room_present", False),
        ("room_csv", ""),
    ):
        student.send_control(name, value)
    student.send_control("hello", {"teacher": KEY})
    assert (teacher.steps, lecture.room.poll, student.is_following) == (0, None, True)
    assert "download" not in student.screen


@pytest.mark.parametrize("key", [KEY[:-1], KEY.upper(), "é", 7, [KEY]])
def test_an_invalid_key_joins_as_a_student_with_a_notice(lecture, key):
    assert lecture.add_student(teacher=key).get_text("notice") == WRONG_KEY
    assert not lecture.room.is_presenting


def test_the_key_is_in_no_frame(lecture):
    teacher, student = lecture.add_teacher().send_control("share"), lecture.add_student()
    assert "http://192.0.2.7:5006/?" in teacher.screen["sharing"]
    assert (
        KEY
        not in teacher.received_text
        + student.send_control("room_explore").send_control("share").received_text
    )


def test_a_followers_tooltip_is_refreshed_and_private(lecture):
    teacher, student, second = lecture.add_teacher("world=S.G"), lecture.add_student(), lecture.add_student()
    before = student.tap_cell(0, 1).get_text("tip")
    assert before.startswith("Row 1, column 2")
    teacher.press_key(2, "ArrowRight")
    lecture.run_ticks(20)
    assert "0.500" in student.get_text("tip") and "0.500" not in before
    assert (student.is_following, second.screen["tip"], teacher.screen["tip"]) == (True, "", "")
    teacher.send_control("tab", "compare")
    lecture.run_ticks(20)
    assert student.screen["a_tip"] == ""
    assert student.tap_cell(0, 0, "a_board").get_text("b_tip").startswith("Row 1, column 1")


def test_exploring_copies_the_scene_and_persists_across_a_recall(lecture):
    teacher, student = lecture.add_teacher("seed=3&step=40"), lecture.add_student()
    student.send_control("room_explore")
    assert student.screen["board"]["cells"] == teacher.screen["board"]["cells"]
    assert student.send_control("step").send_control("step").steps == 42
    assert teacher.send_control("step").steps == 41
    assert lecture.room.count_students() == (1, 0)

    teacher.send_control("room_call")
    assert (student.is_following, student.steps) == (True, 41)
    student.close_page().open_page()
    assert (student.is_following, student.steps) == (True, 41)
    assert student.send_control("room_resume").steps == 42
    assert student.close_page().open_page().steps == 42
    assert student.send_control("room_follow").steps == 41


def test_a_link_opens_its_own_scene_until_a_recall(lecture):
    teacher, student = lecture.add_teacher(), lecture.add_student("world=cliff&step=30")
    assert (student.is_following, student.steps) == (False, 30)
    teacher.press_key(key="b")
    assert (student.is_following, student.steps) == (True, 0)
    assert lecture.add_student("theme=dark&utm_source=mail").is_following


def test_without_a_presenter_each_student_has_a_separate_run(lecture):
    early = lecture.add_student().send_control("step")
    assert not early.is_following
    teacher, late = lecture.add_teacher("step=20"), lecture.add_student()
    assert (early.steps, late.steps) == (20, 20)
    teacher.send_control("room_present", False).send_control("step")
    assert (early.steps, late.send_control("step").send_control("step").steps) == (1, 22)

    teacher.send_control("room_present", True).close_page()
    assert (early.is_following, early.steps) == (True, 21)  # the timeout covers a reload
    lecture.run_ticks(2, PRESENTER_TIMEOUT_SECONDS)
    assert (early.is_following, early.steps) == (False, 1)


def test_a_student_with_a_run_keeps_it_and_is_offered_the_last_snapshot(lecture):
    teacher, student = lecture.add_teacher("step=20"), lecture.add_student()
    student.send_control("room_explore").send_control("step").send_control("room_follow")
    assert student.has_control("room_explore") and student.has_control("room_resume")
    teacher.send_control("step").send_control("step").send_control("room_present", False).send_control("step")
    assert student.steps == 21 and student.has_control("room_explore")
    assert student.send_control("room_explore").steps == 22 and not student.has_control("room_explore")
    assert not student.close_page().open_page().has_control("room_explore")


def test_the_most_recently_used_teacher_page_is_the_presenter(lecture):
    first, second, student = (
        lecture.add_teacher("step=5"),
        lecture.add_teacher("step=9"),
        lecture.add_student(),
    )
    assert student.steps == 9
    first.send_control("step")
    assert student.steps == 6
    first.close_page()
    lecture.run_ticks(1, PRESENTER_TIMEOUT_SECONDS)
    lecture.run_ticks()
    assert student.steps == second.steps == 9


def test_an_unresponsive_follower_blocks_no_one_and_gets_one_cumulative_delta(lecture):
    teacher, unresponsive, responsive = (
        lecture.add_teacher("speed=100"),
        lecture.add_student(),
        lecture.add_student(),
    )
    unresponsive.is_responsive, frame_count = False, len(unresponsive.received)
    teacher.send_control("play")
    lecture.run_ticks(3 * MAX_UNACKED_FRAMES)
    teacher.send_control("play").send_control("show", "all")
    assert len(unresponsive.received) - frame_count <= MAX_UNACKED_FRAMES
    assert responsive.steps == teacher.steps > unresponsive.steps

    unresponsive.is_responsive, frame_count = True, len(unresponsive.received)
    lecture.run_ticks()
    assert len(unresponsive.received) == frame_count + 1
    assert all(
        unresponsive.screen[name] == value
        for name, value in json.loads(json.dumps(lecture.room.broadcast.frame)).items()
    )


def test_a_student_who_was_disconnected_during_a_recall_follows_on_reconnect(lecture):
    teacher, student = lecture.add_teacher(), lecture.add_student().send_control("room_explore").close_page()
    teacher.send_control("room_call")
    assert student.open_page().is_following

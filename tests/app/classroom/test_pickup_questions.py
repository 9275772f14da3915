"""A following class in a world with pick-ups."""

import pytest

from gridq.classroom.question import encode_cell
from gridq.classroom.question_factory import run_until_change
from qcore import Run, load_world
from qcore.job import finish


@pytest.mark.parametrize(("layer", "expected"), [(0, ("0", "3")), (1, ("1",))])
def test_best_action_is_that_of_the_displayed_layer(lecture, layer, expected):
    teacher, student = lecture.add_teacher("world=key-door"), lecture.add_student()
    teacher.send_control("layer", str(layer)).send_control("room_ask", "best move")
    assert lecture.room.poll.question.correct == expected
    assert student.screen["terrain"] == teacher.screen["terrain"]
    assert student.screen["layers"] == teacher.screen["layers"]


def test_next_change_is_a_cell_in_any_layer():
    run = Run(load_world("key-door"))
    assert finish(run_until_change(run, 10_000)) == (encode_cell(run.last_update.state),)
    assert run.last_update.layer == 1

"""A host page's commands reach a visitor's own run, and never the room."""

ADVANCE = {"id": 1, "method": "advanceSteps", "argument": 50}


def send_command(browser):
    return browser.send_control("command", ADVANCE).screen["replies"][0]


def test_a_teacher_and_a_follower_refuse_commands(lecture):
    teacher, student = lecture.add_teacher(), lecture.add_student()
    assert student.is_following
    for browser in teacher, student:
        reply = send_command(browser)
        assert reply["id"] == 1 and reply["error"]
        assert "state" not in browser.screen
    assert teacher.steps == 0


def test_an_embed_with_the_teachers_key_drives_only_its_own_run(lecture):
    teacher = lecture.add_teacher()
    embed = lecture.add_student("view=embed", teacher=teacher.hello["teacher"])
    assert send_command(embed) == {"id": 1}
    assert (embed.screen["state"]["steps"], teacher.steps) == (50, 0)

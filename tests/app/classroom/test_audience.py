"""Which outputs reach followers, and which saved fields leave their owner's browser."""

import pytest

from gridq.lessons.catalog import LESSONS
from gridq.settings import DISPLAY_NAMES
from gridq.sharing.scene import Scene
from gridq.sharing.scope import FIELD_SCOPES, Scope, list_fields
from gridq.ui.audience import Spoiler
from gridq.ui.page_factory import open_page
from gridq.ui.view import View

OWNER_OUTPUTS = {
    *(f"{prefix}policy_taps" for prefix in ("", "a_", "b_")),
    *(f"{prefix}transitions_{name}" for prefix in ("", "both_") for name in ("form", "error", "text")),
    *("lesson_record", *(f"finished:{name}" for name in LESSONS)),
    "kept",
    "kept_step",
    "sharing",
    "notice",
    "discarded",
    "room",
    "keys",
    "playing",
}
OWNER_OUTPUTS |= {"tip", "a_tip", "b_tip", "stopped", "lesson_record"}


class HintView(View):
    scene_key = "hint"

    @staticmethod
    def render_outputs():
        return {"hint": "UNDECLARED", "hint_title": "Hint", "hint_move": "left"}

    def save_state(self, *, shared=False):
        return "UNDECLARED"


class DeclaredHintView(HintView):
    follower_outputs = ("hint_*",)

    def get_spoilers(self):
        return {"hint_move": Spoiler.EXPLANATION}


def add_view(teacher, view_class):
    page = teacher.client.teacher.page
    page.views.append(view_class(page.session))
    teacher.send_control("step")


def test_an_undeclared_output_or_field_reaches_no_student(lecture):
    teacher, student = lecture.add_teacher(), lecture.add_student()
    add_view(teacher, HintView)
    assert teacher.screen["hint"] == Scene.from_json(teacher.screen["kept"]).page["hint"] == "UNDECLARED"
    assert "hint" not in student.screen
    assert "hint" not in teacher.client.teacher.get_snapshot().page
    assert "UNDECLARED" not in teacher.send_control("export", "scene").screen["download"]["text"]


def test_a_declared_spoiler_is_withheld_until_the_answer(lecture):
    teacher, student = lecture.add_teacher("world=G..S"), lecture.add_student()
    add_view(teacher, DeclaredHintView)
    assert (student.screen["hint_move"], "hint" in student.screen) == ("left", False)
    teacher.send_control("room_ask", "best move")
    assert (student.screen["hint_title"], student.screen["hint_move"]) == ("Hint", "")
    assert student.screen["part:narration"] == {"hidden": True}
    teacher.send_control("room_next")
    assert student.screen["hint_move"] == "left"


@pytest.mark.parametrize(
    "query", ["step=3", "algorithm=dqn", "tab=edit", "tab=lessons", "lesson=scores", "tab=compare"]
)
def test_followers_get_every_output_except_the_owners(query):
    page = open_page(query)
    frame, shared = page.render_frame(), page.render_follower_frame(Spoiler.NONE)
    assert shared.keys() == {name for name in frame if not name.startswith("finished:")} - OWNER_OUTPUTS
    assert shared["root"].keys() == frame["root"].keys() - {"data-theme"}


def test_every_display_setting_and_view_has_a_declared_scope():
    assert set(list_fields(Scope.QUERY)) == {*DISPLAY_NAMES, "stage", "pick"}
    assert {view.scene_key for view in open_page().views} - FIELD_SCOPES.keys() == {
        "",
        "discarded",
        "stopped",
    }

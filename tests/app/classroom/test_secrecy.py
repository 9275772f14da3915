"""While a question is open, no student's socket carries its answer.

Each scenario runs twice, with different exact values, verdicts and lesson answers, and the traffic must be
equal. Controls, question kinds and lessons are discovered, so new ones are covered without changes here.
"""

import json
import re
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from lecture import KEY

from gridq.classroom.poll import Stage
from gridq.classroom.question import ALOUD, BEST_ACTION, NEXT_CHANGE, PREDICT
from gridq.lessons.catalog import LESSONS, load_built_in_lesson
from gridq.lessons.format import parse_lesson
from gridq.server.start_config import StartConfig
from gridq.session import evaluator
from gridq.settings import DISPLAY_NAMES, GRID_MODES, MEASURES, TABS
from gridq.templates import render_macro
from gridq.text.numbers import format_precise
from gridq.ui.layout import render_layout
from gridq.ui.view import View
from qcore.settings import Settings
from qcore.verdict import Reason, Verdict

SERVED_LESSON = """format = 1
title = "Week 2"
world = "book"
[[scene]]
title = "One"
ask = "First?"
explain = "SECRET-1"
[[scene]]
title = "Two"
ask = "Second?"
answer = "SECRET-2"
explain = "SECRET-3"
"""
QUERY = "world=book&seed=1&step=30&alpha=0.37&q0=0.29&show=exact&path=1"
SEQUENCE_KEYS = {"number", "shared", "heard"}
VALUES = ("", "0", "1", True, "skip", "scene", "q", "grid.svg", "week2", "exact", *TABS)
MENU = render_macro("classroom/classroom.teacher", "", "")
SOURCES = [source for source in re.findall(r'name="room_ask"[^>]* value="([^"]+)"', MENU) if source != ALOUD]
SCENES = [(name, index) for name in LESSONS for index in range(len(load_built_in_lesson(name).scenes))]


def list_view_classes(base=View):
    return [base, *(each for subclass in base.__subclasses__() for each in list_view_classes(subclass))]


def send_every_control(student, random):
    """Send each control of every view and template, and every bound key, in a random order."""
    handlers = {name[3:] for view in list_view_classes() for name in vars(view) if name.startswith("on_")}
    markup = render_layout(whole_page=True) + "".join(map(str, student.screen.values()))
    names = {*handlers, *re.findall(r' name="([^"]+)"', markup), *DISPLAY_NAMES, *Settings._fields, "hello"}
    events = [(name, random.choice(VALUES)) for name in sorted(names | {"room_resume", "room_explore"})]
    events += [("key", key) for key in student.lecture.room.presenter.page.render_frame()["keys"]]
    events += [("board", {"kind": kind, "row": 0, "column": 1, "shift": False}) for kind in ("hover", "tap")]
    random.shuffle(events)
    for index, event in enumerate(events):
        student.send_control(*event, ticks=int(index % 40 == 0))
    student.send_control("room_resume", ticks=1).tap_cell(0, 2)


def alter_secrets(monkeypatch, factor):
    """Multiply the exact values by `factor`, and change the best actions, verdicts and lesson answers."""
    find_solution, find_best, originals = evaluator.find_solution, evaluator.find_best, {}

    def find_altered_solution(target):
        exact = yield from find_solution(target)
        best = np.roll(exact.best, 1, axis=-1)
        altered = replace(exact, values=factor * exact.values, q=factor * exact.q, best=best)
        originals[altered] = exact
        return altered

    def find_altered_best(solution):
        return (yield from find_best(originals[solution]))._replace(length=777, episode_return=777)

    def judge_run(*_):
        yield
        return Verdict(Reason.LOWER_VALUE, 777, 777)

    def load_altered_lesson(name):
        lesson, scenes = load_built_in_lesson(name), []
        for scene in lesson.scenes:
            answer = next((choice for choice in scene.choices if choice != scene.answer), "777")
            scenes.append(scene._replace(answer=scene.answer and answer, explain="Altered."))
        return lesson._replace(scenes=tuple(scenes))

    monkeypatch.setattr(evaluator, "find_solution", find_altered_solution)
    monkeypatch.setattr(evaluator, "find_best", find_altered_best)
    monkeypatch.setattr(evaluator, "judging_run", judge_run)
    monkeypatch.setattr("gridq.lessons.progress.load_built_in_lesson", load_altered_lesson)


def collect_outputs(browser):
    """Return the distinct (name, JSON value) pairs that `browser` has received or still displays."""
    frames = *map(json.loads, browser.received), browser.screen
    pairs = {(name, json.dumps(value)) for frame in frames for name, value in frame.items()}
    return {pair for pair in pairs if pair[0] not in SEQUENCE_KEYS}


def record_question(lecture, query, event):
    """Open a question with `event`, use every control, and return the outputs that each browser received."""
    lecture.restart_server()
    students = [lecture.add_student(link, voter=link) for link in (query, f"{query}&view=embed")]
    teacher = lecture.add_teacher(query)
    for browser in teacher, *students:
        browser.received.clear()
    teacher.send_control(*event)
    while teacher.client.is_busy:
        lecture.run_ticks(1)
    students.append(lecture.add_student(f"{query}&show=exact-all&view=embed", voter="late"))
    students[0].close_page().open_page()

    for name, value in [("measure", name) for name in MEASURES] + [("show", name) for name in GRID_MODES]:
        teacher.send_control(name, value, ticks=1)
    teacher.send_control("board", {"kind": "tap", "row": 0, "column": 1, "shift": True})
    projected = {pair for pair in collect_outputs(teacher) if not pair[0].startswith("kept")}
    for seed, student in enumerate(students):
        send_every_control(student, Random(seed))
        assert not any({"kept", "download"} & json.loads(text).keys() for text in student.received)
    assert lecture.room.poll.stage == Stage.OPEN
    return [projected, *map(collect_outputs, students)]


@pytest.fixture
def assert_secrecy(lecture, monkeypatch):
    def compare_traffic(query, event, factor):
        monkeypatch.setattr("secrets.token_hex", lambda size: "0" * size)
        # No slice reaches its deadline, so that cached solutions do not change the intermediate frames.
        monkeypatch.setattr("qcore.job.clock.now", lambda: lecture.clock.seconds)
        expected = record_question(lecture, query, event)
        alter_secrets(monkeypatch, factor)
        for outputs, expected_outputs in zip(record_question(lecture, query, event), expected, strict=True):
            assert {name for name, _ in outputs ^ expected_outputs} == set()

    return compare_traffic


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa", "value-iteration"])
@pytest.mark.parametrize("source", SOURCES)
def test_traffic_is_independent_of_an_ad_hoc_questions_answer(lecture, assert_secrecy, source, algorithm):
    # A factor of -1 preserves the color scale, which was fitted before the question opened.
    assert_secrecy(f"{QUERY}&algorithm={algorithm}&pick=3,1", ("room_ask", source), -1)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "index"), SCENES)
def test_traffic_is_independent_of_a_lesson_scenes_answer(assert_secrecy, name, index):
    assert_secrecy(f"lesson={name}&seed=0", ("lesson_scene", index), -7)


def test_altered_secrets_do_change_the_traffic_without_a_question(lecture, monkeypatch):
    assert {BEST_ACTION, PREDICT} < set(SOURCES)
    expected = lecture.add_teacher(QUERY).screen
    alter_secrets(monkeypatch, -1)
    actual = lecture.add_teacher(QUERY).screen
    assert all(actual[name] != expected[name] for name in ("board", "overlay", "status"))


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa", "double-q", "q-lambda", "td-prediction"])
def test_a_predicted_value_is_sent_only_with_the_answer(lecture, algorithm):
    record_question(lecture, f"{QUERY}&algorithm={algorithm}", ("room_ask", PREDICT))
    students = [browser for browser in lecture.browsers if browser.client.student]
    answer = format_precise(float(lecture.room.poll.question.correct[0]))
    assert not any(answer in student.received_text for student in students)
    teacher = next(browser for browser in lecture.browsers if browser.client.teacher)
    while lecture.room.is_answer_hidden:
        teacher.press_key()
    assert answer in students[-1].received_text


def test_an_own_run_and_an_embed_resume_unchanged_after_the_answer(lecture):
    teacher, student = lecture.add_teacher(QUERY), lecture.add_student("seed=2&step=7")
    embed = lecture.add_student("seed=2&step=9&view=embed", teacher=KEY)
    teacher.send_control("room_ask", BEST_ACTION)
    assert student.send_control("room_resume").send_control("step").is_following
    assert (embed.send_control("step").steps, lecture.room.count_students()) == (30, (1, 1))
    teacher.press_key()
    assert (student.steps, student.send_control("room_resume").steps) == (30, 7)
    assert (embed.steps, embed.screen["root"]["data-view"]) == (9, "embed")
    assert teacher.client.teacher.session.grid_mode == "exact"


def test_a_served_lesson_is_unreachable_between_questions_and_its_file_always(lecture):
    lecture.restart_server(StartConfig(lesson="week2", lessons={"week2": parse_lesson(SERVED_LESSON)}))
    unattended = (
        lecture.add_student("lesson=week2").send_control("lesson_scene", 1).send_control("lesson_next")
    )
    assert "SECRET" not in unattended.received_text
    teacher = lecture.add_teacher("").send_control("room_close").send_control("room_present", False)
    early = lecture.add_student("lesson=week2").send_control("lesson_scene", 1)
    teacher.send_control("room_present", True).send_control("room_close")
    early.close_page().open_page()
    students = [early, lecture.add_student(), lecture.add_student("view=embed&lesson=week2")]
    forged = json.loads(teacher.screen["kept"])
    forged["page"]["lessons"] |= {"scene": 1, "explained": 1}
    students.append(lecture.add_student("tab=lessons"))
    students[-1].screen |= {"kept": json.dumps(forged), "kept_step": 0}
    students[-1].close_page().open_page()
    for student in students:
        student.send_control("room_resume" if student is not students[1] else "room_explore")
        for event in ("tab", "lessons"), ("lesson", "week2"), ("lesson_next", ""), ("lesson_download", ""):
            student.send_control(*event)
        assert not student.is_following and "SECRET" not in student.received_text

    teacher.send_control("room_present", False)
    assert early.send_control("lesson_resume").client.student.page.lessons.progress.page_index == 1
    assert "SECRET-3" in early.send_control("lesson_next").received_text
    assert "download" not in early.send_control("lesson_download").screen
    assert teacher.send_control("lesson_download").screen["download"]["text"] == SERVED_LESSON


def test_an_open_question_outlasts_a_teachers_disconnection_and_is_closed_on_timeout(lecture):
    student = lecture.add_student().send_control("step")
    lecture.add_teacher("step=20").send_control("room_ask", NEXT_CHANGE).close_page()
    lecture.run_ticks(1, 60)
    assert student.send_control("room_resume").is_following
    lecture.run_ticks(1, 900)
    lecture.run_ticks()
    assert (student.is_following, student.steps, lecture.room.polls.current) == (False, 1, None)


def test_a_scene_whose_author_shows_the_exact_values_keeps_them(lecture):
    lesson = parse_lesson(SERVED_LESSON.replace("[[scene]]", "[[scene]]\ndisplay.show = 'exact'", 1))
    lecture.restart_server(StartConfig(lesson="week2", lessons={"week2": lesson}))
    teacher, student = lecture.add_teacher(""), lecture.add_student()
    assert "0.49" in student.screen["board"]["cells"]["labels"]
    teacher.send_control("lesson_scene", 1).send_control("show", "exact")
    assert "0.49" not in student.screen["board"]["cells"]["labels"]

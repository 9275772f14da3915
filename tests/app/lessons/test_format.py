import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lesson_driver import LessonDriver

from gridq.lessons.catalog import LESSONS, load_built_in_lesson
from gridq.lessons.format import (
    COUNT_KEYS,
    DEFAULT_DISPLAY,
    MAX_BYTES,
    LessonScene,
    parse_lesson,
    read_lesson,
)
from gridq.lessons.progress import Phase
from qcore import InputError, load_world

ROOT = Path(__file__).parents[3]
HEADER = 'format = 1\ntitle = "T"\nworld = "maze"\n'
SCENE = '[[scene]]\ntitle = "S"\nask = "A?"\nexplain = "E."\n'


def test_scene_keys_override_lesson_keys():
    shared = "settings = { alpha = 0.1, seed = 4 }\ndisplay.path = true\n"
    overrides = "world = '''\nS.G\n'''\nsettings.alpha = 1\ndisplay.pick = [1, 2]\n"
    first, second = parse_lesson(HEADER + shared + SCENE + SCENE + overrides).scenes
    assert (first.world, first.settings) == (load_world("maze"), {"alpha": 0.1, "seed": 4})
    assert (second.world.shape, second.settings) == ((1, 3), {"alpha": 1, "seed": 4})
    assert (second.display["path"], second.display["pick"]) == (True, (0, 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a lesson"),
        (HEADER + "a line on its own", "a text or a world of several lines"),
        ('map = "S.G"', "not a lesson"),
        ("format = 4", "format must be one of 1, 2, 3; got 4"),
        (HEADER, "no scenes"),
        (HEADER + "titel = 'x'", "Did you mean 'title'?"),
        (HEADER + "summary = “x”", "line 4"),
        (HEADER + "[scene]\nask = 'x'", "double brackets"),
        (HEADER + "[[scene]]\ntitle = 'x'", "In scene 1: ask is missing"),
        (
            HEADER + SCENE + SCENE + "explian = 'x'",
            "In scene 2: Unknown key 'explian'. Did you mean 'explain'?",
        ),
        (HEADER + SCENE + "settings.alhpa = 1", "Did you mean 'alpha'?"),
        (HEADER + SCENE + "settings.alpha = 2", "In scene 1, settings: alpha must be a number from 0 to 1"),
        (HEADER + SCENE + "settings.algorithm = 'sarsaa'", "Did you mean 'sarsa'?"),
        (HEADER + SCENE + "world = 'clif'", "Did you mean 'cliff'?"),
        (HEADER + SCENE + "world = '''\nS?G\n'''", "In scene 1, world: Unknown cell '?' at row 1, column 2"),
        (HEADER + SCENE + "display.show = 'none'", "show must be one of best,"),
        (HEADER + SCENE + "display.path = 1", "true or false"),
        (HEADER + SCENE + "display.pick = [8, 1]", "last cell is [7, 10]"),
        (HEADER + SCENE + "choices = ['a']\nanswer = 'b'", "one of the choices"),
        (
            HEADER + SCENE + "run = [{ moves = 'rihgt' }]",
            "In scene 1, run 1: Each move must be one of",
        ),
        (HEADER + SCENE + "run = [{ steps = 1, episodes = 1 }]", "only one of"),
        (HEADER + SCENE + "run = [{ steps = 1, times = 2 }]", "times repeats moves"),
        (HEADER + SCENE + "run = [{ settings.seed = 1 }]", "seed cannot change during a run"),
        (HEADER + SCENE + "run = [{ moves = 'up up', times = 600_000 }]", "limit of 1,000,000 steps"),
        (HEADER + SCENE * 31, "limit is 30"),
        (HEADER + SCENE + "#" * MAX_BYTES, "limit is 100 kB"),
        (HEADER + "a." * 40_000 + "a = 1", "Line 4"),
    ],
    ids=lambda value: value[-30:],
)
def test_error_message_names_the_cause(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_lesson(text)


def test_a_world_is_never_a_path(tmp_path):
    (path := tmp_path / "world.toml").write_text('map = "S.G"')
    with pytest.raises(InputError, match="world must be one of"):
        parse_lesson(HEADER + SCENE + f"world = '{path}'")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_crlf_are_accepted(encoding):
    lesson = load_built_in_lesson("gamma")
    assert read_lesson(lesson.source.replace("\n", "\r\n").encode(encoding)).scenes == lesson.scenes


def test_undecodable_bytes_are_rejected():
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_lesson(b"title = '\xe9'")


def test_every_file_is_listed():
    assert {path.stem for path in (ROOT / "app/gridq/lessons/built_in").iterdir()} == set(LESSONS)


@pytest.mark.usefixtures("clock")
def test_the_manual_lists_the_lessons_and_its_example_plays():
    manual = (ROOT / "docs/reference/lessons.md").read_text("utf-8")
    assert all(f"| `{name}` | {load_built_in_lesson(name).title} |" in manual for name in LESSONS)
    manual = (ROOT / "docs/how-to/write-lesson.md").read_text("utf-8")
    driver = LessonDriver().upload_lesson(re.search("```toml\n(.*?)```", manual, re.DOTALL)[1]).play_scene()
    assert driver.run.q[0, :2, 1].tolist() == [0.9, 1] and driver.progress.phase == Phase.EXPLAIN


KEYS = [
    *LessonScene._fields,
    *COUNT_KEYS,
    *DEFAULT_DISPLAY,
    "format",
    "scene",
    "question",
    "times",
    "alpha",
    "algorithm",
]
values = st.recursive(
    st.sampled_from(
        ["1", "0", "-3", "0.5", "nan", "inf", "true", "1979-05-27", "''", "'maze'", "'up'", "9" * 30]
    ),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2).map(
            lambda table: "{" + ", ".join(f"{key} = {value}" for key, value in table.items()) + "}"
        )
    ),
    max_leaves=4,
)
lines = st.builds(
    "{}{} = {}".format, st.sampled_from(["", "display.", "settings."]), st.sampled_from(KEYS), values
)


@st.composite
def generate_corrupt_lessons(draw):
    text = load_built_in_lesson(draw(st.sampled_from(LESSONS))).source.split("\n")
    index = draw(st.integers(0, len(text)))
    text[index : index + draw(st.integers(0, 2))] = [draw(lines | st.text(max_size=10))]
    return "\n".join(text)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.text()
    | generate_corrupt_lessons()
    | lines.map((HEADER + SCENE).__add__)
    | lines.map(f"{HEADER}{SCENE}[[scene.run]]\n".__add__)
)
def test_any_text_parses_or_raises_input_error(text):
    try:
        assert parse_lesson(text).scenes
    except InputError as error:
        message = str(error)
        assert message.isprintable() and len(message) < 600 and message.endswith((".", "?"))

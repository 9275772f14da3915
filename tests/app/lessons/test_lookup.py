import pytest
from page_driver import PageDriver

from gridq.lessons.catalog import load_built_in_lesson
from gridq.lessons.lookup import resolve_lesson
from qcore import InputError

pytestmark = pytest.mark.usefixtures("clock")

SOURCE = load_built_in_lesson("scores").source.replace("A table of scores", "Week two")


@pytest.mark.parametrize(("file", "name"), [("Week 2.toml", "week-2"), ("cliff.toml", "my-cliff")])
def test_a_file_is_hosted_by_name_and_links_omit_its_source(tmp_path, file, name):
    (tmp_path / file).write_text(SOURCE, "utf-8-sig")
    resolved_name, lessons = resolve_lesson(str(tmp_path / file))
    assert resolved_name == name
    driver = PageDriver.open_link(f"lesson={name}", {"lessons": lessons}).send_control("lesson_scene", 2)
    link = driver.get_link()
    assert len(link) < 700
    reopened = PageDriver.open_link(link.partition("?")[2], {"lessons": lessons})
    assert reopened.get_text("lesson_card") == driver.get_text("lesson_card")
    assert "Week two" in reopened.send_control("lesson_list").get_text("lesson_card")


def test_a_built_in_name_needs_no_file():
    assert resolve_lesson("Cliff") == ("cliff", {})


def test_errors_name_the_argument(tmp_path):
    with pytest.raises(InputError, match=r"no lesson or file .*cliff"):
        resolve_lesson("clif")
    (path := tmp_path / "bad.toml").write_text(SOURCE.replace("right right right", "exit", 1), "utf-8")
    with pytest.raises(InputError, match=r"bad\.toml: In scene 1"):
        resolve_lesson(str(path))

"""Data stored by released versions still loads completely. The fixtures in released/ are immutable."""

import base64
import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from page_driver import PageDriver

import gridq
from gridq.sharing.link import read_scene, write_link

RELEASED = Path(__file__).parent / "released"
RELEASES = {
    version: json.loads((RELEASED / filename).read_text())
    for version, filename in {"0.1.0": "stored.json", "0.2.0": "0.2.0.json"}.items()
}


def list_cases(section):
    return [
        pytest.param(stored, id=f"{version}-{stored.get('algorithm', index)}")
        for version, release in RELEASES.items()
        for index, stored in enumerate(release[section])
    ]


def compute_digest(run):
    return run.steps, sha256(np.nan_to_num(run.q).round(9).tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("stored", list_cases("runs"))
def test_a_link_opens_its_run_in_python_and_on_the_page(stored):
    assert compute_digest(gridq.load_scene(stored["link"])) == (stored["step"], stored["q"])
    assert compute_digest(PageDriver.open_link(stored["link"]).run) == (stored["step"], stored["q"])


@pytest.mark.parametrize("stored", list_cases("pages"))
def test_a_link_opens_its_tab(stored):
    driver = PageDriver.open_link(stored["link"])
    page = " ".join(driver.get_text(name) for name, value in driver.frame.items() if isinstance(value, str))
    assert [text for text in stored["shows"] if text not in page] == []
    assert driver.session.notice == ""
    assert not driver.page.lessons.progress.is_stale


@pytest.mark.parametrize("explained", [None, 12345])
def test_a_lesson_state_of_0_1_0_is_not_stale_until_its_run_changes(explained):
    scene = read_scene(RELEASES["0.1.0"]["pages"][1]["link"]).seek_to(7)
    scene.page["lessons"]["explained"] = explained
    driver = PageDriver.open_link(write_link(scene))
    progress = driver.page.lessons.progress
    assert (progress.is_stale, driver.run.steps) == (False, 7)
    if explained:
        assert driver.send_control("step") and progress.is_stale
    else:  # the state does not record whether the run was modified, so playing restarts it
        assert driver.send_control("lesson_next").send_control("lesson_next", "skip").run.steps == 1500


def test_a_lesson_file_plays_and_keeps_its_dollar_signs():
    upload = base64.b64encode((RELEASED / "lesson.toml").read_bytes()).decode()
    driver = (
        PageDriver()
        .send_control("tab", "lessons")
        .send_control("lesson_file", upload)
        .send_control("lesson_next", "1")
    )
    driver.send_control("lesson_next", "skip").run_tick()
    assert driver.run.steps == 3
    assert "It costs $5, and $6 a day." in driver.get_text("lesson_card")


@pytest.mark.parametrize(
    ("version", "name", "shape"), [("0.1.0", "Corridor", (2, 3)), ("0.2.0", "Short corridor", (1, 6))]
)
def test_stored_custom_worlds_are_in_the_picker(version, name, shape):
    storage = RELEASES[version]["localStorage"]
    driver = PageDriver.open_link("", own_worlds=storage["gridq worlds"]).send_control("world", "own")
    assert (driver.run.world.name, driver.run.world.shape) == (name, shape)


def test_stored_preferences_are_applied():
    preferences = json.loads(RELEASES["0.2.0"]["localStorage"]["gridq preferences"])
    assert not PageDriver.open_link("").frame["root"]["data-more"]
    assert PageDriver.open_link("", preferences=preferences).frame["root"]["data-more"]

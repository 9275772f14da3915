import math

import pytest

import qcore
from gridq.server.start_config import StartConfig
from gridq.sharing import limits
from gridq.sharing.scene import Scene


@pytest.mark.parametrize(
    ("query", "tab"),
    [
        ("", "lessons"),
        ("theme=dark&utm_source=mail", "lessons"),
        ("tab=lessons", "lessons"),
        ("tab=compare", "compare"),
        ("World=book", "learn"),
        ("algorithm=sarsa&step=10", "learn"),
    ],
)
def test_link_parameters_override_the_default_lesson(query, tab):
    assert StartConfig(lesson="cliff").create_page(query).render_frame()["root"]["data-tab"] == tab


def test_link_parameters_override_the_default_scene_unless_they_set_a_world():
    start = StartConfig(link="world=cliff&step=30&alpha=0.2")
    overridden, other = (start.create_page(query).session.run for query in ("gamma=0.5", "world=book"))
    assert (overridden.world.name, overridden.alpha, overridden.gamma) == ("Cliff walking", 0.2, 0.5)
    assert (other.world.name, other.alpha) == ("Book grid", 0.5)


def test_a_scene_too_long_for_a_link_still_opens_at_its_step(monkeypatch):
    for limit in "MAX_COST", "MAX_UNCOMPILED_COST":
        monkeypatch.setattr(limits, limit, 2500)
    run = qcore.Run(qcore.load_world("cliff"))
    run.advance(3000)
    start = StartConfig.from_scene(qcore.load_world("maze"), Scene.from_run(run))
    assert start.full_scene
    page = start.create_page("theme=dark&show=visits")
    while page.is_busy:
        page.run_slice(0.0, math.inf)
    assert page.session.run.q.tobytes() == run.q.tobytes()
    assert (page.session.notice, page.session.display.theme) == ("", "dark")
    assert page.session.display.show == "visits"

"""Captions, colors, notices and lists agree with the run that they describe."""

import numpy as np
import pytest
from page_driver import PageDriver

from gridq.drawing.fields import build_field
from gridq.ui.learn.picker import Picker
from gridq.ui.textbook.menu import Textbook
from qcore.editing import paint


@pytest.mark.parametrize("figure", ["cs188", "4.1"])
def test_a_figure_stays_paused_where_the_host_would_autoplay(figure):
    driver = PageDriver.open_link(f"figure={figure}&play=1")
    assert (driver.run_tick(5.0).run.steps, driver.session.is_playing) == (3, False)


@pytest.mark.parametrize(("figure", "control"), [("7.4", "both_reset"), ("3.2", "reset")])
def test_reset_removes_the_caption_of_a_replayed_figure(figure, control):
    driver = PageDriver()
    driver.page.handle_event("figure", figure)
    for _ in range(20):
        driver.page.run_slice(0.0, 0.0)
        assert driver.get_view(Textbook).visible_figure == figure
    driver.send_control("many_run")  # cancels the sweep
    assert driver.send_control(control).get_view(Textbook).visible_figure == ""


@pytest.mark.parametrize("algorithm", ["value-iteration", "policy-evaluation", "policy-iteration"])
def test_a_settled_planner_shows_no_error(algorithm):
    driver = PageDriver("book", algorithm=algorithm).send_control("step")
    solution = driver.session.evaluator.solution
    assert np.nanmax(abs(build_field("error", driver.run, solution).values)) > 0.1
    driver.send_control("jump", "settled")
    assert np.nanmax(abs(build_field("error", driver.run, solution).values)) == 0


def test_a_link_opens_with_the_color_scale_of_its_source():
    driver = PageDriver.open_link("world=teleports&seed=1&step=50").send_control("gamma", "0.8")
    assert PageDriver.open_link(driver.get_link().partition("?")[2]).frame["legend"] == driver.frame["legend"]


def test_an_edit_after_a_rewind_replaces_the_listed_world():
    driver = PageDriver()
    for cell, step in ((0, 0), "10"), ((0, 1), "5"):
        driver.run.advance(steps=20)
        driver.send_control("rewind", step).session.edit_world(paint(driver.run.world, [cell], "wall"))
        assert len(driver.wait_idle().get_view(Picker).custom_worlds) == 1


def test_one_replaced_step_is_not_worded_as_a_range():
    driver = PageDriver.open_link("step=3001").send_control("back").send_control("alpha", "0.1")
    assert "That replaced step 3,001." in driver.get_text("discarded")


@pytest.mark.parametrize(
    ("query", "nearest"), [("alhpa=1", "alpha"), ("lr=1&foo=2", ""), ("world=clif", "cliff")]
)
def test_a_bad_link_parameter_gets_a_short_notice(query, nearest):
    notice = PageDriver.open_link(query).session.notice
    assert nearest in notice and 0 < len(notice) < 200

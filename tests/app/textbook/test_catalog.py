"""Opens each figure through the page, and compares its numbers with an independent implementation's."""

import re
from pathlib import Path

import numpy as np
import pytest
from page_driver import PageDriver
from pytest import approx

import qcore
from gridq.textbook.catalog import FIGURES, load_figure
from gridq.ui.compare.tab import Compare

pytestmark = pytest.mark.usefixtures("clock")

NAN = np.nan


def open_figure(name, seeds=None):
    driver = PageDriver()
    driver.page.handle_event("figure", name)
    if seeds:
        driver.page.handle_event("many_seeds", str(seeds))
    assert driver.wait_idle().get_text("notice") == ""
    assert load_figure(name).hint in driver.get_text("textbook")
    return driver


def get_results(driver):
    """Return the sweeps of the finished comparison, indexed by [series][axis value]."""
    view = next(view for view in driver.page.views if isinstance(view, Compare))
    experiment = view.sweep_panel.experiment
    assert experiment.done_count == experiment.run_count
    return experiment.get_results()


def compute_curves(name, seeds=None):
    return [sweep for (sweep,) in get_results(open_figure(name, seeds))]


def matches_mean(samples, mean, deviation, seeds):
    """Whether `samples` agree with a reference `mean` and standard `deviation` over `seeds` seeds."""
    return abs(samples.mean() - mean) <= 4 * deviation * (1 / len(samples) + 1 / seeds) ** 0.5


def test_figure_3_2():
    assert open_figure("3.2").run.values[0] == approx([3.3, 8.8, 4.4, 5.3, 1.5], abs=0.05)


def test_figure_3_5():
    run = open_figure("3.5").run
    assert run.values[0] == approx([22.0, 24.4, 22.0, 19.4, 17.5], abs=0.05)
    assert run.values[4] == approx([14.4, 16.0, 14.4, 13.0, 11.7], abs=0.05)
    assert (run.arrows == qcore.solve(run.world).best).all()


def test_figure_4_1():
    driver = open_figure("4.1")
    run = driver.run
    assert run.values[:2].ravel()[1:] == approx([-2.44, -2.94, -3, -2.44, -2.88, -3, -2.94], abs=0.006)
    assert not (run.arrows & ~qcore.solve(run.world).best).any()
    for _ in range(7):
        driver.send_control("step")
    assert run.values[0, 1:] == approx([-6.14, -8.35, -8.97], abs=0.005)
    run.advance(300)
    assert run.values[0, 1:] == approx([-14, -20, -22], abs=0.005)


def test_cs188():
    driver = open_figure("cs188")
    expected = [[0, 0.518, 0.785, 1], [0, NAN, 0.428, -1], [0, 0, 0, 0]]
    np.testing.assert_allclose(driver.run.values, expected, atol=5e-4)
    expected = [[0.508, 0.716, 0.841, 1], [0.269, NAN, 0.553, -1], [0, 0.222, 0.370, 0.132]]
    np.testing.assert_allclose(
        driver.send_control("step").send_control("step").run.values, expected, atol=5e-4
    )


def test_example_6_2():
    errors = [sweep.errors for sweep in compute_curves("example-6.2")]
    expected = {
        0: (0.0352, 0.016),
        1: (0.0550, 0.023),
        2: (0.0695, 0.027),
        3: (0.0970, 0.023),
        6: (0.1075, 0.054),
    }
    assert all(matches_mean(errors[index][:, -1], *each, 2000) for index, each in expected.items())
    early, late = ([each[:, episode].mean() for each in errors] for episode in (9, -1))
    assert max(late[:3]) < min(late[3:])
    assert early[0] > early[1] > early[2] and late[0] < late[1] < late[2]


def test_example_6_5():
    lengths = compute_curves("example-6.5")[0].lengths
    assert matches_mean((lengths.cumsum(axis=1) <= 8000).sum(axis=1), 159.6, 9.8, 2000)
    assert lengths[:, 0].mean() > 200 and lengths[:, 160:].mean() == approx(22, abs=1)


def test_example_6_6():
    q_learning, sarsa = (sweep.returns[:, 400:].mean(axis=1) for sweep in compute_curves("example-6.6"))
    assert matches_mean(q_learning, -50.05, 7.2, 2000) and matches_mean(sarsa, -26.63, 6.2, 2000)


@pytest.mark.slow
def test_figure_6_3():
    expected, sarsa, q_learning = (
        np.array([sweep.score.mean for sweep in sweeps])
        for sweeps in get_results(open_figure("6.3", seeds=30))
    )
    assert (np.diff(expected) > 0).all() and (expected > np.maximum(sarsa, q_learning))[1:].all()
    assert sarsa[5:] == approx(-70, abs=6)
    assert expected[-1] == approx(-44, abs=2)


def test_figure_7_2():
    sweeps = get_results(open_figure("7.2", seeds=20))
    errors = {
        (each.settings.n_steps, each.settings.alpha): each.errors.mean(axis=1)
        for row in sweeps
        for each in row
    }
    expected = {(1, 0.8): (0.345, 0.020), (4, 0.4): (0.264, 0.050), (32, 0.1): (0.364, 0.054)}
    assert all(matches_mean(errors[key], *each, 2000) for key, each in expected.items())
    means = np.array([[each.errors.mean() for each in row] for row in sweeps])
    assert sweeps[means.min(axis=1).argmin()][0].settings.n_steps == 4
    assert (np.diff(means.argmin(axis=1)) <= 0).all()


@pytest.mark.slow
def test_figure_7_4():
    driver = open_figure("7.4")
    one, ten = (session.run for session in driver.page.sessions.values())
    assert one.lengths.tolist() == ten.lengths.tolist() == [one.steps] and (one.visits == ten.visits).all()
    assert ((one.q > 0).sum(), (ten.q > 0).sum()) == (1, 10)
    (one,), (ten,) = get_results(driver)
    assert matches_mean(one.lengths[:, 9], 140, 120, 500) and matches_mean(ten.lengths[:, 9], 39.1, 27, 500)


def test_figure_8_2():
    lengths = [sweep.lengths for sweep in compute_curves("8.2")]
    for each, expected in zip(lengths, [(511, 450), (61, 37), (17.7, 3.8)], strict=True):
        assert matches_mean(each[:, 2], *expected, 2000)
    first_short = [(each.mean(axis=0) <= 25).argmax() + 1 for each in lengths]
    assert first_short[0] == approx(25, abs=3) and first_short[1:] == approx([5, 3], abs=1)


@pytest.mark.parametrize(
    ("name", "expected"), [("8.4", [(74.7, 40), (134.2, 14)]), ("8.5", [(285.7, 34), (364.5, 8.5)])]
)
def test_the_changing_mazes(name, expected):
    dyna_q, dyna_q_plus = (sweep.cumulative for sweep in compute_curves(name))
    assert matches_mean(dyna_q[:, -1], *expected[0], 300) and matches_mean(
        dyna_q_plus[:, -1], *expected[1], 300
    )
    assert (dyna_q_plus[:, -1] - dyna_q_plus[:, -1000]).mean() > 1.3 * (
        dyna_q[:, -1] - dyna_q[:, -1000]
    ).mean()


@pytest.mark.parametrize("name", ["cs188", "8.4"])
def test_a_figure_opens_from_a_link_and_survives_a_reload_and_share(name):
    first = PageDriver.open_link(f"figure={name}&theme=dark")
    assert first.session.display.theme == "dark" and load_figure(name).title + ":" in first.get_text(
        "textbook"
    )
    for second in (
        first.reload_page(f"figure={name}"),
        PageDriver.open_link(first.get_link().partition("?")[2]),
    ):
        assert load_figure(name).hint in second.get_text("textbook")
        assert second.frame.get("many_charts") == first.frame.get("many_charts")
        assert second.run.steps == first.run.steps


def test_the_caption_is_removed_when_the_setup_changes():
    for control in ("gamma", "0.5"), ("world", "maze"), ("tab", "compare"), ("close_figure", ""):
        assert "caption" not in open_figure("cs188").send_control(*control).frame["textbook"]
    for control in ("b_alpha", "0.9"), ("many_each_values", "1 2"), ("many_measure", "return"):
        assert "caption" not in open_figure("8.2").send_control(*control).frame["textbook"]


def test_a_drawn_world_is_kept():
    drawn = PageDriver().send_control("tab", "edit").send_pointer("press", 0, 4).send_pointer("tap", 0, 4)
    for driver in drawn, PageDriver.open_link("world=S.X/..G&tab=compare"):
        world = driver.run.world
        driver.send_control("figure", "example-6.2").send_control("figure", "3.2")
        assert driver.send_control("world", "own").run.world == world


def test_a_figure_does_not_inherit_lesson_display_settings():
    driver = PageDriver.open_link("lesson=scores").send_control("figure", "cs188")
    assert (driver.session.tab, driver.session.display.show, driver.run.steps) == ("learn", "best", 3)


def test_an_unknown_figure_gets_a_notice():
    assert "'9.9'" in PageDriver.open_link("figure=9.9").get_text("notice")


def test_the_manual_links_to_every_figure():
    manual = (Path(__file__).parents[3] / "docs/reference/textbook.md").read_text("utf-8")
    assert tuple(dict.fromkeys(re.findall(r"\?figure=([\w.-]+)\)", manual))) == FIGURES

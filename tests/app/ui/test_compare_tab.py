import csv
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from page_driver import PageDriver

import qcore
from gridq.comparison import experiment
from gridq.drawing.chart import Line, build_chart
from gridq.settings import SPEEDS
from gridq.sharing.link import write_link
from gridq.sharing.scene import Scene
from gridq.ui.compare.tab import Compare
from qcore.algorithms import ALGORITHMS
from qcore.formatting import format_significant
from qcore.sheets import sweeps_csv

CLIFF = qcore.load_world("cliff")
UNREACHABLE_GOAL = "S.#G"  # a wall blocks the only path


class CompareDriver(PageDriver):
    def __init__(self, world="cliff", seeds=4, episodes=20, **settings):
        super().__init__(world, **settings)
        self.send_controls(tab="compare", many_seeds=str(seeds), many_episodes=str(episodes))

    @property
    def view(self):
        return next(view for view in self.page.views if isinstance(view, Compare))

    @property
    def runs(self):
        return [session.run for session in self.view.pair.members]

    @property
    def experiment(self):
        return self.view.sweep_panel.experiment

    @property
    def sweeps(self):
        return [sweep for sweeps in self.experiment.get_results() for sweep in sweeps]

    def send_controls(self, **values):
        for name, value in values.items():
            self.send_control(name, value)
        return self

    def run_slice(self):
        """Run one tick whose deadline has already passed."""
        self.page.run_slice(0.03, 0.0)
        self.frame = self.page.render_frame()


def test_nothing_is_built_until_the_tab_is_opened():
    (view,) = (view for view in PageDriver().send_control("step").page.views if isinstance(view, Compare))
    assert not {"pair", "learner_panels", "sweep_panel"} & vars(view).keys()


def test_the_learn_tab_keeps_its_run():
    driver = PageDriver().send_control("episode")
    driver.page.handle_event("play", "")
    run = driver.run
    driver.page.handle_event("tab", "compare")
    driver.page.run_slice(0.0, 0.0)
    steps, q = run.steps, run.q  # the playback stopped in this tick
    for name, value in ("both_episode", ""), ("a_alpha", "0.1"), ("both_reset", ""):
        driver.send_control(name, value)
    assert driver.send_control("tab", "learn").run is run
    assert (run.steps, run.alpha, driver.session.is_playing) == (steps, 0.5, False)
    np.testing.assert_array_equal(run.q, q)


@pytest.mark.parametrize("speed", ["auto", 1000, "flat out"])
@pytest.mark.parametrize("algorithm", ["sarsa", "dqn"])
def test_learners_run_in_lockstep_and_match_independent_runs(speed, algorithm):
    driver = CompareDriver().send_controls(b_algorithm=algorithm, a_alpha="0.3").send_control("both_step")
    driver.page.handle_event("both_speed", SPEEDS.index(speed))
    driver.page.handle_event("key", " ")
    for _ in range(20):
        driver.run_slice()
        assert driver.runs[0].steps == driver.runs[1].steps
    assert driver.runs[0].steps > 2
    for run, settings in zip(driver.runs, ({"alpha": 0.3}, {"algorithm": algorithm}), strict=True):
        alone = qcore.Run(CLIFF, **settings)
        alone.advance(run.steps)
        np.testing.assert_array_equal(run.q, alone.q)


def test_episode_and_reset_apply_to_both_and_so_does_any_restart():
    driver = CompareDriver().send_control("both_episode").send_control("both_episode")
    assert [run.episodes for run in driver.runs] == [2, 2]
    assert [run.episodes for run in driver.send_control("a_epsilon", "0.3").runs] == [2, 2]
    assert [run.epsilon for run in driver.runs] == [0.3, 0.2]
    for name, value in ("both_reset", ""), ("b_algorithm", "double-q"), ("a_reseed", ""):
        assert [run.steps for run in driver.send_control("both_step").send_control(name, value).runs] == [
            0,
            0,
        ]


def test_each_learner_names_its_target_policy():
    driver = CompareDriver()
    assert "the best policy" in driver.get_text("a_yardstick")
    assert "the best ε-soft policy" in driver.get_text("b_yardstick")
    assert "the best policy" in driver.send_control("b_epsilon", "0").get_text("b_yardstick")
    assert "this policy" in driver.send_control("b_algorithm", "td").get_text("b_yardstick")


def test_both_grids_share_one_color_scale():
    narrow, wide = (
        PageDriver("cliff", algorithm=name).get_text("legend") for name in ("q-learning", "sarsa")
    )
    driver = CompareDriver()
    assert driver.get_text("a_legend") == driver.get_text("b_legend") == wide != narrow


def test_pointer_and_keys_reach_both_grids():
    driver = CompareDriver().send_control("key", "board:ArrowUp")
    assert [run.state for run in driver.runs] == [(2, 0), (2, 0)]
    driver.send_pointer("hover", 0, 11, board="b_board")
    assert all(driver.get_text(tip).startswith("Row 1, column 12") for tip in ("a_tip", "b_tip"))
    driver.send_control("key", "board:Shift+ArrowUp")
    assert all(driver.get_text(tip).startswith("Row 2, column 1") for tip in ("a_tip", "b_tip"))


@pytest.mark.slow
def test_one_click_sets_up_the_classic_cliff():
    expected = {name: qcore.sweep(CLIFF, algorithm=name, epsilon=0.1) for name in ("q-learning", "sarsa")}
    driver = CompareDriver("maze").send_controls(a_algorithm="dyna-q", b_softmax=True, many_against="gamma")
    driver.send_control("many_run").send_control("both_play").send_control("both_cliff").run_tick()
    assert driver.run.world == CLIFF
    assert not driver.view.pair.members[0].is_playing and [run.steps for run in driver.runs] == [0, 0]
    assert not driver.view.sweep_panel.is_requested and driver.sweeps == []
    driver.send_control("many_run")
    for sweep, algorithm, published, deviation in zip(
        driver.sweeps, expected, (-50.05, -26.63), (7.2, 6.2), strict=True
    ):
        late = sweep.returns[:, 400:].mean()
        np.testing.assert_array_equal(sweep.returns, expected[algorithm].returns)
        assert late == pytest.approx(published, abs=4 * deviation * (1 / 100 + 1 / 2000) ** 0.5)
        assert f"{format_significant(late)} ±" in driver.get_text("many_charts")
    assert "best ε-soft: −20.7" in driver.get_text("many_charts")
    assert "best: −13" in driver.get_text("many_charts")


def test_results_match_sweep_regardless_of_the_learners_seeds():
    driver = CompareDriver(seed=77).send_control("a_alpha", "0.3").send_control("many_run")
    expected = qcore.sweep(CLIFF, 4, 20, alpha=0.3), qcore.sweep(CLIFF, 4, 20, algorithm="sarsa")
    for actual, reference in zip(driver.sweeps, expected, strict=True):
        np.testing.assert_array_equal(actual.returns, reference.returns)
        np.testing.assert_array_equal(actual.greedy_returns, reference.greedy_returns)
        assert actual.steps == reference.steps == reference.lengths.sum()
    names, lines = zip(
        *(line.split(",", 1) for line in driver.download_file("many_csv").splitlines()), strict=True
    )
    assert names == ("learner", *"A" * 20, *"B" * 20)
    assert [line.rsplit(",", 4)[0] for line in lines] == sweeps_csv(expected).splitlines()
    assert "download" not in driver.run_tick().frame


def test_one_setting_is_swept_for_both():
    driver = (
        CompareDriver()
        .send_controls(many_against="alpha", many_values="0,5; 0.1, 0.5 1")
        .send_control("many_run")
    )
    assert driver.frame["many_values"] == "0.1 0.5 1"
    expected = qcore.sweep_setting(CLIFF, "alpha", [0.1, 0.5, 1], 4, 20, algorithm="sarsa")
    assert [sweep.score.mean for sweep in driver.sweeps[3:]] == [
        each.score.mean for each in expected.values()
    ]
    top = max(expected, key=lambda alpha: expected[alpha].score.mean)
    assert re.search(
        f"B SARSA {format_significant(float(expected[top].score.mean))} ± [\\d.]+ at α {top:g} ",
        driver.get_text("many_charts"),
    )
    rows = csv.DictReader(driver.download_file("many_csv").splitlines())
    assert {(row["learner"], float(row["alpha"])) for row in rows} == {(n, a) for n in "AB" for a in expected}


def test_every_axis_setting_works_with_one_seed_and_one_episode():
    driver = CompareDriver("S.G", 1, 1).send_controls(
        many_measure="return", a_algorithm="q-lambda", b_algorithm="dyna-q-plus"
    )
    driver.send_control("b_softmax", True).send_control("many_run")
    options = get_options(driver, "against")
    assert len(options) == 11
    for name in options:
        charts = driver.send_control("many_against", name).frame["many_charts"]
        assert charts.count('class="dots') == 4
        assert "nan" not in charts
    driver.send_controls(many_against="bonus", b_algorithm="sarsa")
    assert driver.frame["many_against"] == ""  # neither learner uses bonus


def test_a_learner_that_ignores_the_setting_is_run_only_once():
    driver = CompareDriver().send_controls(a_algorithm="dyna-q", many_against="planning_steps")
    driver.send_control("many_values", "0 1 2").send_control("many_run")
    assert driver.experiment.done_count == (3 + 1) * 4
    for sweep, value in zip(driver.sweeps[3:], range(3), strict=True):
        alone = qcore.sweep(CLIFF, 4, 20, algorithm="sarsa", planning_steps=value)
        assert sweep.settings == alone.settings
        np.testing.assert_array_equal(sweep.returns, alone.returns)


def test_sweeps_progress_evenly_and_cancel_keeps_completed_seeds():
    driver = CompareDriver(seeds=1000, episodes=50)
    driver.page.handle_event("many_run", "")
    while len(driver.sweeps) < 2:
        driver.run_slice()
    driver.send_control("many_cancel")
    done = [sweep.completed_seeds for sweep in driver.sweeps]
    assert max(done) < 500
    assert driver.get_text("many_progress") == f"Cancelled. {sum(done)} of 2,000 runs done"
    assert driver.frame["many_charts"].count('class="band') == 4
    driver.send_control("a_alpha", "0.2")
    assert driver.sweeps == [] and not driver.view.sweep_panel.is_requested


@pytest.mark.parametrize(
    "change",
    [("a_gamma", "0.9"), ("b_algorithm", "q-lambda"), ("both_world", "windy"), ("many_episodes", "21")],
)
def test_a_change_invalidates_the_result_and_starts_a_new_experiment(change):
    driver = CompareDriver().send_control("many_run")
    old = driver.frame["many_charts"]
    driver.page.handle_event(*change)
    driver.run_slice()
    assert driver.frame["many_charts"] != old
    assert driver.experiment.done_count < driver.experiment.run_count == 8
    assert driver.wait_idle().experiment.done_count == 8
    assert driver.frame["many_charts"] != old


def test_playing_and_reseeding_keep_the_result():
    driver = CompareDriver().send_control("a_epsilon_decay:typed", "0.9").send_control("many_run")
    result = driver.experiment
    assert driver.send_control("both_episode").send_control("a_reseed").experiment is result


def test_learners_use_the_world_selected_on_the_learn_tab():
    driver = (
        CompareDriver()
        .send_control("many_run")
        .send_control("tab", "learn")
        .send_control("world", "dyna-maze")
        .send_control("tab", "compare")
    )
    maze = qcore.load_world("dyna-maze")
    assert [(each.world, each.settings.gamma) for each in driver.runs + driver.sweeps] == [(maze, 0.95)] * 4


def test_any_seed_opens_in_the_learn_tab():
    driver = (
        CompareDriver().send_controls(many_against="epsilon", many_values="0.1 0.3").send_control("many_run")
    )
    row = driver.sweeps[3].returns[2]
    driver.send_controls(many_variant="3", many_seed="2").send_control("many_open")
    assert (driver.session.tab, driver.run.algorithm, driver.run.epsilon) == ("learn", "sarsa", 0.3)
    np.testing.assert_array_equal(driver.run.returns, row)


def test_too_large_a_sweep_is_refused():
    driver = CompareDriver(seeds=1000, episodes=501).send_control("many_run")
    assert "limit of 1,000,000" in driver.get_text("many_charts")
    assert driver.frame["many_run_button"] == {"disabled": True}
    driver.page.handle_event("many_episodes", "500")  # exactly at the limit
    driver.run_slice()
    assert driver.frame["many_run_button"] == {"disabled": False}


@pytest.mark.parametrize(
    ("limit", "value", "message"), [("MAX_STEPS", 5000, "5,000 steps"), ("MAX_SECONDS", 0, "0 s")]
)
def test_a_sweep_stops_at_its_limit_even_within_one_episode(monkeypatch, limit, value, message):
    monkeypatch.setattr(experiment, limit, value)
    driver = CompareDriver("S" + "." * 99 + "G", epsilon=0.0, q0=-1.0).send_control(
        "many_run"
    )  # never terminates
    assert f"Stopped at the limit of {message}" in driver.get_text("many_progress")
    assert driver.sweeps == []


def test_a_world_that_cannot_terminate_is_compared_by_step():
    driver = CompareDriver(UNREACHABLE_GOAL).send_control("many_run")
    assert (driver.experiment.plan.measure, driver.experiment.plan.unit) == ("cumulative", "step")
    assert get_options(driver, "unit") == []
    assert driver.send_control("both_episode").session.notice
    assert [run.steps for run in driver.send_control("both_step").runs] == [1, 1]


@pytest.mark.parametrize(
    "name",
    [
        *(
            "many_seeds",
            "many_episodes",
            "many_against",
            "many_values",
            "many_seed",
            "many_variant",
            "a_alpha",
        ),
        *("many_steps", "many_unit", "many_measure", "many_each", "many_each_values", "many_svg"),
        *("many_change", "many_change_at"),
    ],
)
def test_invalid_input_shows_a_notice_and_keeps_the_result(name):
    driver = (
        CompareDriver("S.G", 2, 2)
        .send_controls(many_against="alpha", many_values="0.1 1")
        .send_control("many_run")
    )
    before = driver.frame["many_charts"]
    for value in "-1", "1e99 nan", "0.5 0.5", "<b>", None, [1], True:
        assert driver.send_control(name, value).get_text("notice"), value
        assert "<b>" not in driver.frame["notice"]
        assert driver.frame["many_charts"] == before


def test_a_scene_restores_the_learners_and_the_form():
    first = CompareDriver().send_controls(b_algorithm="q-lambda", a_gamma="0.9", many_against="trace_decay")
    first.send_control("many_values", "0 0.5").send_control("many_run")
    second = CompareDriver("maze")
    second.page.open_scene(Scene.from_json(first.page.build_scene().to_json()))
    assert [run.settings for run in second.wait_idle().runs] == [run.settings for run in first.runs]
    assert second.frame["many_charts"] == first.frame["many_charts"]


def test_a_reload_brings_both_runs_back_in_an_edited_world():
    first = (
        CompareDriver("maze")
        .send_control("tab", "edit")
        .send_control("step")
        .send_pointer("press", 0, 4)
        .send_pointer("tap", 0, 4)
    )
    first.send_control("tab", "compare").send_control("both_episode").send_control(
        "a_alpha", "0.9"
    ).send_control("both_episode")
    second = CompareDriver("book").send_control(
        "hello", {name: first.frame[name] for name in ("kept", "kept_step")}
    )
    for before, after in zip(first.runs, second.runs, strict=True):
        assert (after.world.map[0][4], after.episodes, after.settings) == ("#", 2, before.settings)
        assert after.q.tobytes() == before.q.tobytes()


def test_a_link_cannot_ask_for_a_long_replay_through_the_two_learners():
    scene = CompareDriver().page.build_scene()
    scene.page["compare"]["learners"][1]["step"] = 10**12
    assert "too long to replay" in PageDriver.open_link(write_link(scene)).get_text("notice")


def test_a_chart_draws_a_band_and_dots_on_a_fractional_axis():
    x, y = np.array([0.0, 0.5]), np.array([1.0, 2.0])
    drawn = build_chart("", "α", [Line(x, y, band=(y - 1, y + 1), dots=True)], x_range=(0, 0.5)).render_html()
    assert re.findall(r'class="x"[^>]*>([^<]*)', drawn) == ["0.1", "0.2", "0.3", "0.4", "0.5"]
    assert ' d="M0 1000 1000 667 1000 0 0 333z"' in drawn
    assert ' d="M0 667h.1M1000 333h.1"' in drawn


def get_options(driver, name):
    return re.findall(r'value="([^"]*)"', driver.frame[f"many_{name}_options"])


@pytest.mark.parametrize(
    ("world", "algorithm", "measure", "option_count"),
    [
        ("cliff", "sarsa", "return", 4),
        ("dyna-maze", "dyna-q", "steps", 4),
        ("random-walk", "td", "error", 4),
        ("teleports", "sarsa", "cumulative", 2),
        ("book", "value-iteration", "error", 0),
    ],
)
def test_the_default_measure_is_one_of_the_valid_measures(world, algorithm, measure, option_count):
    driver = CompareDriver(world).send_control("b_algorithm", algorithm)
    assert (driver.frame["many_measure"], len(get_options(driver, "measure"))) == (measure, option_count)


@pytest.mark.parametrize("measure", ["return", "steps", "cumulative", "error"])
@pytest.mark.parametrize("unit", ["episode", "step"])
def test_each_measure_has_the_numbers_of_sweep(measure, unit):
    driver = CompareDriver("book").send_controls(many_unit=unit, many_steps="300", many_measure=measure)
    length = {"episodes": 20} if unit == "episode" else {"steps": 300}
    samples = qcore.sweep(qcore.load_world("book"), 4, **length).samples(measure)
    late = samples[:, -1] if measure in ("cumulative", "error") else samples[:, samples.shape[1] * 4 // 5 :]
    assert f"A Q-learning {format_significant(late.mean())}" in driver.send_control("many_run").get_text(
        "many_charts"
    )
    assert "nan" not in driver.send_control("many_against", "alpha").frame["many_charts"]


@pytest.mark.parametrize("algorithm", list(ALGORITHMS))
@pytest.mark.slow
def test_every_algorithm_can_be_compared_with_q_learning(algorithm):
    driver = CompareDriver("book", 2, 3).send_controls(b_algorithm=algorithm, many_steps="30")
    driver.send_control("both_step").send_control("both_episode").send_control(
        "key", "board:ArrowUp"
    ).send_pointer("tap", 0, 0, board="b_board")
    driver.page.handle_event("both_play", "")
    driver.run_tick().run_tick().send_control("both_play").send_control("many_run")
    assert min(run.steps for run in driver.runs) > 2 and driver.get_text("notice") == ""
    assert f"B {ALGORITHMS[algorithm].label} " in driver.get_text("many_charts")
    for name in get_options(driver, "each")[1:]:
        assert "nan" not in driver.send_control("many_each", name).frame["many_charts"]
        assert driver.experiment.done_count == driver.experiment.run_count > 0
    assert driver.reload_page().frame["many_charts"] == driver.frame["many_charts"]


def test_two_planners_have_no_seeds_or_episodes_and_stop_once_settled():
    driver = CompareDriver("book").send_controls(
        a_algorithm="value-iteration", b_algorithm="policy-iteration"
    )
    for name in "both_episode_button", "many_seeds_box", "many_episodes_box", "many_seed_button":
        assert driver.frame[name]["hidden"]
    assert get_options(driver, "against") == ["", "gamma", "q0", "evaluation_sweeps", "slip", "step_reward"]
    assert driver.send_control("many_run").experiment.done_count == 2
    assert "sweep" in driver.get_text("many_charts")
    driver.send_control("both_speed", SPEEDS.index(100)).send_control("both_play")
    for _ in range(3):
        driver.run_tick(1.0)
    assert not driver.view.pair.members[0].is_playing
    assert all(run.planning.has_settled for run in driver.runs)


def test_only_views_that_suit_both_are_option_count():
    driver = CompareDriver("random-walk").send_controls(both_show="all", b_algorithm="td")
    assert driver.frame["both_show"] == "best" and 'value="all"' not in driver.frame["both_shows"]
    assert not driver.frame["both_path_box"]["hidden"]
    assert driver.send_control("a_algorithm", "mc-prediction").frame["both_path_box"]["hidden"]


def test_a_policy_invalid_in_the_next_world_resets_to_the_default():
    driver = CompareDriver("windy-kings").send_controls(
        b_algorithm="td", b_policy="up-left", both_world="book"
    )
    assert [(run.world.name, run.policy) for run in driver.runs] == [("Book grid", "random")] * 2
    assert "The policy is now random" in driver.get_text("notice")


def test_one_curve_for_each_value_and_b_may_have_its_own():
    def get_labels():
        return re.findall("<b [^>]*>(.*?)</b>", driver.frame["many_charts"])

    driver = CompareDriver("dyna-maze", 2, 3).send_controls(a_algorithm="dyna-q", many_each="planning_steps")
    driver.send_control("many_each_values", "5 0").send_control("many_run")
    assert get_labels() == ["A Dyna-Q, planning steps 0", "A Dyna-Q, planning steps 5", "B SARSA"]
    expected = qcore.sweep(driver.run.world, 2, 3, algorithm="dyna-q", planning_steps=5)
    np.testing.assert_array_equal(driver.sweeps[1].lengths, expected.lengths)
    driver.send_control("b_algorithm", "dyna-q")
    assert get_labels() == ["Dyna-Q, planning steps 0", "Dyna-Q, planning steps 5"]
    driver.send_controls(many_each_values="0 5 / 50", many_against="alpha", many_values="0.1 1")
    assert get_labels()[2] == "B Dyna-Q, planning steps 50"
    rows = csv.DictReader(driver.download_file("many_csv").splitlines())
    assert len({(row["learner"], row["planning_steps"], row["alpha"]) for row in rows}) == 6
    assert "limit of 10" in driver.send_control("many_each_values", "1 2 3 4 5 6 / 7 8 9 10 11").get_text(
        "many_charts"
    )


def test_a_world_change_applies_to_the_sweep_and_to_a_replayed_seed():
    driver = CompareDriver("gap-right")
    assert driver.frame["many_change_row"]["hidden"]
    driver.send_controls(many_unit="step", many_change="gap-left", many_change_at="1000").send_control(
        "many_run"
    )
    after = qcore.load_world("gap-left")
    expected = qcore.sweep(driver.run.world, 4, steps=3000, changes=[(1000, "world", after)])
    np.testing.assert_array_equal(driver.sweeps[0].cumulative, expected.cumulative)
    assert "new world" in driver.get_text("many_charts")
    assert (
        PageDriver.open_link(write_link(driver.page.build_scene())).frame["many_charts"]
        == driver.frame["many_charts"]
    )
    assert "would never be made" in driver.send_control("many_steps", "500").get_text("many_charts")
    driver.send_controls(many_steps="3000", many_seed="2").send_control("many_open")
    assert (driver.run.steps, driver.run.world) == (3000, after)
    assert driver.run.returns.sum() == expected.cumulative[2, -1]


def test_the_change_can_be_to_a_drawn_world():
    driver = (
        CompareDriver("maze")
        .send_control("tab", "edit")
        .send_pointer("press", 0, 4)
        .send_pointer("tap", 0, 4)
    )
    drawn = driver.run.world
    driver.send_controls(tab="compare", both_world="maze", many_unit="step")
    driver.send_control("many_change", get_options(driver, "change")[1]).send_control("many_run")
    assert driver.sweeps[0].changes == ((1500, "world", drawn),)
    assert driver.reload_page().frame["many_charts"] == driver.frame["many_charts"]


def test_a_scene_without_a_measure_plots_the_return():
    scene = CompareDriver("dyna-maze").page.build_scene()
    scene.page["compare"]["many"] = {"seeds": 2, "episodes": 3, "against": "", "run": True}
    assert PageDriver.open_link(write_link(scene)).frame["many_measure"] == "return"


def test_one_outlier_does_not_flatten_the_chart():
    driver = CompareDriver(episodes=100).send_control("many_run")
    ticks = re.findall(r'class="y"[^>]*>([^<]*)', driver.frame["many_charts"])
    driver.sweeps[1].all_returns[0, 70] = -1e6  # an outlier in one episode of one seed
    driver.send_control("many_seed", "1")
    assert re.findall(r'class="y"[^>]*>([^<]*)', driver.frame["many_charts"]) == ticks

    driver.send_controls(many_against="epsilon", many_values="0.05 0.1 0.2 0.9")
    assert driver.sweeps[3].score.mean < -3000
    lowest = re.search(r'class="y"[^>]*>−([^<]*)', driver.frame["many_charts"])[1]
    assert int(lowest) <= 300


def test_the_y_range_includes_the_worst_of_a_few_values():
    driver = CompareDriver("book", episodes=50).send_control("many_measure", "error")
    driver.send_controls(many_against="gamma", many_values="0.5 0.9").send_control("many_run")
    errors = [sweep.summary().mean for sweep in driver.sweeps]
    ticks = [*map(float, re.findall(r'class="y"[^>]*>([^<]*)', driver.frame["many_charts"]))]
    assert min(ticks) <= min(errors) < max(errors) / 3 < max(errors) <= max(ticks)


@pytest.mark.slow
def test_values_at_which_the_weights_diverge_do_not_flatten_the_chart():
    driver = CompareDriver().send_controls(a_algorithm="linear-q", b_algorithm="linear-q", many_unit="step")
    driver.send_controls(many_measure="error", many_against="alpha", many_values="0.05 0.1 0.99 1")
    assert [sweep.diverged.any() for sweep in driver.send_control("many_run").sweeps[:4]] == [
        False,
        False,
        True,
        True,
    ]
    assert float(re.findall(r'class="y"[^>]*>([^<]*)', driver.frame["many_charts"])[-1]) < 100


def test_each_chart_downloads_with_its_legend():
    driver = CompareDriver().send_control("many_run")
    for index, title in enumerate(["Return while learning", "Return of the greedy policy"]):
        texts = list(ElementTree.fromstring(driver.download_file("many_svg", index)).itertext())
        assert {title, "A Q-learning", "B SARSA"} <= set(texts)
    assert dict(driver.send_control("many_png", "0").events)["download"]["name"] == "compare-return.png"

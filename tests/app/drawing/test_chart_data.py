"""Every point of every chart is a value that the run had, and every chart's CSV holds its points."""

import csv
from collections import defaultdict
from random import Random

import numpy as np
import pytest
from page_driver import PageDriver
from pytest import approx

import qcore
from gridq.comparison.charts import build_plots
from gridq.comparison.plan import PLOT_COLUMNS, Plan, Series, format_results_csv
from gridq.drawing.curves import OUTCOME_STYLES, list_measures
from gridq.session.episode_outcomes import EpisodeOutcome
from gridq.ui.learn.curve import Curve
from qcore.algorithms import ALGORITHMS
from qcore.editing import paint
from qcore.job import finish
from qcore.settings import Settings
from qcore.verdict import errors_of

pytestmark = pytest.mark.usefixtures("clock")

WORLD, CELL = 'slip = 0.2\nmax_steps = 9\nmap = """/X..G/.S../"""', (1, 1)
CONTROLS = (
    lambda driver, random: driver.send_control("step"),
    lambda driver, random: driver.send_control("episode"),
    lambda driver, random: driver.send_control("back"),
    lambda driver, random: driver.send_control("key", random.choice(["ArrowUp", "ArrowRight"])),
    lambda driver, random: driver.send_control("rewind", str(driver.run.steps // 3)),
    lambda driver, random: driver.send_control("alpha", random.choice(["0.1", "0.3"])),
    lambda driver, random: driver.send_control("gamma", random.choice(["0.5", "0.8"])),
    lambda driver, random: driver.send_control("epsilon", random.choice(["0.3", "0.6"])),
    lambda driver, random: driver.send_control("bring_back"),
    lambda driver, random: driver.send_control("stage", "1"),
    lambda driver, random: driver.session.edit_world(paint(driver.run.world, [(1, 3)], "wall")),
    lambda driver, random: driver.run.facts.takes_table and driver.session.set_table(driver.run.q + 0.5),
    lambda driver, random: driver.send_control("play").run_tick(1.0).send_control("stop"),
)


def replay_run(run, solution):
    """Repeat `run` one step at a time. Return {subject: {series: {x: the values at x}}}."""
    replay, changes = qcore.Run(run.origin.world, **run.origin.settings._asdict()), run.changes
    had = defaultdict(lambda: defaultdict(list))

    def record_values():
        values = [replay.values[CELL]] if run.facts.has_v else replay.q[CELL]
        for index, value in enumerate(values):
            had[CELL, index][replay.steps].append(value)
        if replay.world == run.world:
            had["error", 0][replay.steps].append(np.sqrt(np.nanmean(errors_of(solution, replay) ** 2)))

    total = length = 0
    while True:
        record_values()
        action = None
        for change in (change for change in changes if change.step == replay.steps):
            if change.name == "move":
                action = replay.choices[change.value]
            else:
                setattr(
                    replay,
                    change.name,
                    np.reshape(change.value, replay.q.shape) if change.name == "q" else change.value,
                )
                record_values()
        if replay.steps == run.steps:
            return had
        before, update = replay.values, replay.step(action)
        total, length = total + update.reward, length + 1
        if replay.planning and update.kind != "improvement":
            had["change", 0][replay.planning.k].append(np.nanmax(abs(replay.values - before)))
        if update.terminated or update.truncated:
            outcome = "cut" if update.truncated else "pit" if update.reward < 0 else ""
            had["steps", outcome][replay.episodes].append(length)
            had["return", outcome][replay.episodes].append(total)
            total = length = 0


def show_subject(driver, subject):
    driver.session.select_cell(subject if subject == CELL else None)
    return (driver.wait_idle() if subject == CELL else driver.send_control("measure", subject)).get_chart()


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_point_matches_a_replay_after_every_control(algorithm):
    driver, random = PageDriver(WORLD, algorithm=algorithm, speed=10), Random(algorithm)
    driver.run.advance(steps=40)
    subjects = [CELL, *list_measures(driver.run)]
    for control in random.sample(CONTROLS, len(CONTROLS)):
        control(driver, random)
        had = replay_run(driver.wait_idle().run, driver.session.evaluator.solution)
        last_step = driver.session.displayed_run.steps
        for subject in subjects:
            chart = show_subject(driver, subject)
            for index, line in enumerate(chart.lines):
                series = had[subject, line.style if subject in ("steps", "return") else index]
                assert all(approx(y) in series[x] for x, y in zip(line.x, line.y, strict=True)), subject
                if chart.x_label == "step" and len(line.x):  # no step is skipped, and none is withheld
                    assert line.x.tolist() == list(range(int(line.x[0]), last_step + 1))
            assert chart.lines or subject != CELL
            _, *rows = csv.reader(driver.download_file("export", "curve").splitlines())
            points = [point for line in chart.lines for point in zip(line.x, line.y, strict=True)]
            assert [(float(x), float(y)) for _, x, y in rows] == points
        show_subject(driver, CELL)  # its samples stay cached across the next control


@pytest.mark.parametrize("end", [12, 5000])
def test_value_iteration_has_a_point_for_each_sweep_even_after_a_long_rewind(end):
    driver = PageDriver.open_link(f"world=book&algorithm=value-iteration&step={end}&pick=1,3")
    (line,) = driver.send_control("rewind", "12").get_chart().lines
    assert line.y[:5].round(2).tolist() == [0, 0, 0.72, 0.78, 0.83]
    assert show_subject(driver, "error").lines[0].y[6] == approx(0.108, abs=5e-4)


def test_sampling_is_sliced_and_sparse_samples_are_not_joined():
    driver = PageDriver.open_link("world=book&algorithm=value-iteration&step=100")
    driver.session.select_cell((0, 2))
    driver.page.run_slice(0.0, deadline=0.0)
    assert driver.page.is_busy and not driver.get_chart().lines[0].is_joined
    assert driver.wait_idle().get_chart().lines[0].is_joined and 'class="line"' in driver.frame["curve"]


def test_reward_per_step_is_the_mean_since_the_previous_point():
    driver = PageDriver.open_link("world=teleports&seed=1&step=700")
    rewards = [update.reward for update in qcore.Run(driver.run.world, seed=1).stepping(700)]
    (line,) = driver.get_chart().lines
    edges = [0, *line.x.astype(int)]
    assert len(line.x) > 32
    assert line.y == approx([np.mean(rewards[edges[i] : edges[i + 1]]) for i in range(len(line.x))])


def test_a_hole_on_the_last_allowed_step_is_a_hole():
    driver = PageDriver('max_steps = 2\nmap = "H.S.G"').send_control("key", "ArrowLeft")
    (line,) = driver.send_control("key", "ArrowLeft").get_chart().lines
    assert (line.style, line.label) == OUTCOME_STYLES[EpisodeOutcome.HOLE]


def test_policy_iteration_marks_a_change_at_its_sweep():
    driver = PageDriver.open_link("world=book&algorithm=policy-iteration&evaluation_sweeps=2&step=7")
    assert driver.run.planning.k == 5
    chart = driver.send_control("gamma", "0.5").send_control("step").get_chart()
    assert chart.marks == [(50.0, "γ 0.5")]  # on an axis of 10 sweeps


def test_the_figure_of_a_cell_names_it_and_dashes_only_exact_values():
    driver = PageDriver.open_link("world=book&seed=1&step=500&pick=1,3")
    assert "row 1, column 3" in driver.get_view(Curve).build_figure().title
    dashed = {(path.style.name, bool(path.style.dashes)) for path in driver.get_chart().paths}
    assert dashed >= {("line", False), ("level", True)} and ("line", True) not in dashed


@pytest.mark.parametrize("against", ["", "alpha"])
@pytest.mark.parametrize("measure", qcore.experiments.MEASURES)
def test_a_comparison_plots_its_samples_and_its_csv_holds_them(measure, against):
    series, values = Series("A", "Q-learning", Settings()), (0.1, 0.5) * bool(against)
    plan = Plan(qcore.parse_world("XS.G"), (series,), 3, 250, "episode", measure, "", against, values)
    sweeps = [qcore.sweep(plan.world, 3, **plan.build_kwargs(it)) for it in plan.get_variants(series)]
    (line,) = build_plots(plan, [sweeps], {}, with_legend=False)[0].chart.lines
    rows = csv.DictReader(finish(format_results_csv(plan, [sweeps])).splitlines())
    x, mean, low, high = np.array(
        [[row[name] for name in PLOT_COLUMNS] for row in rows if row["plot_x"]], float
    ).T
    assert (x.tolist(), mean.tolist()) == (line.x.tolist(), line.y.tolist())
    has_band = line.band[1] > line.y  # the chart omits the band of a point that is off its scale
    assert high[has_band] == approx(line.band[1][has_band]) and low + high == approx(2 * mean)
    if not against:
        means = sweeps[0].samples(measure).mean(axis=0)
        is_block = measure in ("return", "steps")
        assert mean == approx(means.reshape(50, 5).mean(axis=1) if is_block else means[x.astype(int) - 1])

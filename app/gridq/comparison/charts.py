"""The charts of a comparison, for the page and for files: means over seeds, with their 95% bands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridq.comparison.plan import NOISY_MEASURES, Plan, Results, compute_points, format_setting, get_symbol
from gridq.drawing.chart import Chart, Level, Line, build_chart
from gridq.drawing.theme import SERIES_COLORS
from gridq.session.solutions import find_best, find_solution
from gridq.text.numbers import format_number
from qcore import Sweep
from qcore.algorithms import ALGORITHMS
from qcore.env import FloatArray
from qcore.experiments import MEASURES, Band, compute_band, format_with_margin
from qcore.formatting import format_significant
from qcore.job import Job
from qcore.settings import WORLD_SETTINGS
from qcore.verdict import Target

GREEDY = "greedy"  # a pseudo-measure: the return of the greedy policy
TITLES = MEASURES | {"return": "Return while learning", GREEDY: "Return of the greedy policy"}
MINIMIZED_MEASURES = ("steps", "error")
MIN_DENSE_POINTS = 8
STYLE_COUNT = 10

Levels = dict[str, list[Level]]  # horizontal reference lines, by measure
Curve = tuple[FloatArray, Band, str]  # x, the mean and confidence band at each x, and the formatted summary


class Plot(NamedTuple):
    chart: Chart
    note: str  # the heading of `summaries`
    summaries: list[tuple[str, str, str]]  # (color, label, formatted result) per series


def build_plots(plan: Plan, results: Results, levels: Levels, *, with_legend: bool) -> list[Plot]:
    """Return the plot of `plan.measure` and, if that is "return", the plot of the greedy return."""
    measures = [plan.measure] + [GREEDY] * (plan.measure == "return" and has_greedy_policies(plan))
    return [_build_plot(plan, results, measure, levels.get(measure, []), with_legend) for measure in measures]


def has_greedy_policies(plan: Plan) -> bool:
    return not any(ALGORITHMS[name].has_fixed_policy for name in plan.algorithms)


def compute_levels(plan: Plan) -> Job[Levels]:
    """Compute the results of the optimal and optimal ε-soft policies, if they apply to every variant."""
    variants = [variant for series in plan.series for variant in plan.get_variants(series)]
    gammas = {variant.gamma for variant in variants}
    has_many_worlds = plan.changes or {plan.each, plan.against} & WORLD_SETTINGS.keys()
    if (
        plan.measure not in NOISY_MEASURES
        or has_many_worlds
        or len(gammas) > 1
        or not has_greedy_policies(plan)
    ):
        return {}
    gamma, epsilon = variants[0].gamma, variants[0].epsilon
    best = yield from find_best((yield from find_solution(Target(plan.world, gamma))))
    levels = {GREEDY: _build_level("best", best.episode_return), "steps": _build_level("best", best.length)}
    is_constant = all((variant.epsilon, variant.epsilon_decay) == (epsilon, 1) for variant in variants)
    targets = (ALGORITHMS[variant.algorithm].get_target(plan.world, variant, epsilon) for variant in variants)
    if plan.measure == "return" and is_constant and any(target.epsilon for target in targets):
        soft = yield from find_best((yield from find_solution(Target(plan.world, gamma, epsilon))))
        levels["return"] = _build_level("best ε-soft", soft.episode_return)
    return levels


def _build_level(name: str, value: float | None) -> list[Level]:
    return [] if value is None else [Level(value, "best", f"{name}: {format_number(value, 3)}")]


def compute_final_band(sweep: Sweep, measure: str) -> Band:
    """Return the band of the last sample or, for a noisy measure, of the mean over the last fifth."""
    samples = sweep.greedy_returns if measure == GREEDY else sweep.samples(measure)
    if not (count := samples.shape[1]):
        return compute_band(np.zeros(0))
    return compute_band(samples[:, count * 4 // 5 if measure in NOISY_MEASURES else -1 :].mean(axis=1))


def _build_plot(plan: Plan, results: Results, measure: str, levels: list[Level], with_legend: bool) -> Plot:
    lines, stable_lines, summaries = [], [], []
    build_curve = _build_setting_curve if plan.against else _build_time_curve
    for index, (series, sweeps) in enumerate(zip(plan.series, results, strict=True)):
        style = f"series-{index % STYLE_COUNT}"
        if measured := [sweep for sweep in sweeps if measure == GREEDY or sweep.samples(measure).size]:
            x, (mean, low, high), result = build_curve(plan, measured, measure)
            edges = np.fmin(low, mean), np.fmax(high, mean)  # the band of a single seed is NaN
            edges = (edges[0].clip(1), edges[1]) if measure == "steps" else edges
            has_dots = bool(plan.against) or measure == GREEDY or len(x) == 1
            lines.append(Line(x, mean, style, series.label * with_legend, edges, has_dots))
            stable_lines += _drop_diverged(plan, lines[-1], sweeps)
            summaries.append((SERIES_COLORS[style], series.label, result))

    title, unit = TITLES[measure], "episode" if measure in NOISY_MEASURES else plan.unit_label
    note = "In the last fifth" if measure in NOISY_MEASURES else "At the end"
    if plan.against:
        title += ", at the end" if measure in (GREEDY, "cumulative") else f", over all {unit}s"
        note = "Lowest" if measure in MINIMIZED_MEASURES else "Highest"
    y_values = np.concatenate([[], *(line.y for line in lines)])
    is_log = measure == "steps" and bool(lines) and y_values.max() > 10 * y_values.min()
    y_range = None
    if is_log:
        y_range = y_values.min(), y_values.max()
    elif lines:
        include_start = measure == "error" and not plan.against
        y_range = _compute_y_range(stable_lines or lines, measure, include_start=include_start)
        lines = [_clip_band(line, *y_range) for line in lines]
    chart = build_chart(
        title,
        get_symbol(plan.against) if plan.against else unit,
        lines,
        levels,
        [(step, "new world") for step, _ in plan.changes if unit != "episode" and not plan.against],
        log=is_log,
        empty="Some seed has finished no episode. Ask for more steps.",
        x_range=(min(0, *plan.values), max(plan.values)) if plan.against else None,
        y_range=y_range,
    )
    return Plot(chart, note, summaries)


def _build_time_curve(plan: Plan, sweeps: list[Sweep], measure: str) -> Curve:
    (sweep,) = sweeps
    x, means = (
        (sweep.checks.astype(float), sweep.greedy) if measure == GREEDY else compute_points(plan, sweep)
    )
    return x, means, format_with_margin(compute_final_band(sweep, measure)) + _format_notes(sweep, measure)


def _build_setting_curve(plan: Plan, sweeps: list[Sweep], measure: str) -> Curve:
    sweeps = sorted(sweeps, key=lambda sweep: getattr(sweep.settings, plan.against))
    summarize = compute_final_band if measure == GREEDY else Sweep.summary
    bands = [summarize(sweep, measure) for sweep in sweeps]
    x = np.array([getattr(sweep.settings, plan.against) for sweep in sweeps], float)
    means = Band(*np.array(bands).T)
    best = int(means.mean.argmin() if measure in MINIMIZED_MEASURES else means.mean.argmax())
    result = f"{format_with_margin(bands[best])} at {format_setting(plan.against, sweeps[best].settings)}"
    return x, means, result + _format_notes(sweeps[best], measure)


def _drop_diverged(plan: Plan, line: Line, sweeps: Sequence[Sweep]) -> list[Line]:
    """Return the part of `line` in which no seed diverged, which determines the y range."""
    stable = [sweep.settings for sweep in sweeps if not sweep.diverged.any()]
    if not (stable and plan.against):
        return [line] * len(stable)
    y_values = line.y[np.isin(line.x, [getattr(settings, plan.against) for settings in stable])]
    return [line._replace(y=y_values)] if y_values.size else []


def _clip_band(line: Line, bottom: float, top: float) -> Line:
    """Collapse the band where the mean is outside [bottom, top], since it could cover the whole chart."""
    is_visible = (bottom <= line.y) & (line.y <= top)
    low, high = (np.where(is_visible, edge, line.y) for edge in line.band or ())
    return line._replace(band=(low, high))


def _format_notes(sweep: Sweep, measure: str) -> str:
    truncated = 1 - sweep.greedy_ended[:, -1].mean() if measure == GREEDY else 0
    rates = {f"cut off at {sweep.horizon:,} steps": truncated, "diverged": sweep.diverged.mean()}
    return "".join(f"; {format_significant(100 * rate)}% {label}" for label, rate in rates.items() if rate)


def _compute_y_range(lines: list[Line], measure: str, *, include_start: bool) -> tuple[float, float]:
    """Return y limits that exclude the few bad outliers that would flatten the curves.

    Typical outliers are the first episodes, one seed's extreme episode, and a setting value that fails.
    """
    sign = -1 if measure in MINIMIZED_MEASURES else 1  # orient the values so that lower is worse
    curves = [sign * line.y for line in lines]
    # The 10th percentile of each curve. With three or more curves, the lowest one is ignored.
    lows = sorted(np.sort(y)[min(len(y) - 1, max(1, len(y) // 10))] for y in curves)
    baseline, high = lows[len(lows) > 2], max(y.max() for y in curves)
    if include_start:
        baseline = min(baseline, max(y[0] for y in curves))
    tolerance = max(high - baseline, abs(baseline)) or np.inf
    if max(map(len, curves)) < MIN_DENSE_POINTS:  # a few explicitly chosen values are rarely outliers
        tolerance *= 10
    low = min(y[y >= baseline - tolerance].min(initial=high) for y in curves)

    edges = sign * np.concatenate([edge for line in lines for edge in line.band or ()])
    margin = (high - low) / 8 or abs(high)  # limits the bands, which are very wide with few seeds
    bottom, top = max(edges.min(), low - margin), min(edges.max(), high + margin)
    if low >= 0 or high <= 0:  # a band alone must not extend the axis across zero
        bottom, top = (max(bottom, 0), top) if low >= 0 else (bottom, min(top, 0))
    bounds = sign * min(bottom, low), sign * max(top, high)
    return float(min(bounds)), float(max(bounds))

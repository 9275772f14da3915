"""`Plan`, the specification of a multi-seed comparison, shared by the Compare tab and `gridq compare`."""

import csv
import io

__lazy_modules__ = ["gridq.settings"]  # it imports param, which slows the start of `gridq compare`

from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from gridq.settings import CUSTOM_RULE_LABEL
from qcore import Sweep, World
from qcore.algorithms import ALGORITHMS
from qcore.env import FloatArray, can_terminate
from qcore.experiments import Band, compute_band
from qcore.job import Job
from qcore.settings import ABOUT, WORLD_SETTINGS, Settings
from qcore.sheets import sweeps_csv

NOISY_MEASURES = ("return", "steps")  # high variance between consecutive episodes
NOISY_POINTS, SMOOTH_POINTS = 50, 200  # points per curve; more would obscure the confidence bands
PLOT_COLUMNS = "plot_x", "plot_mean", "plot_low", "plot_high"

Results = Sequence[Sequence[Sweep]]  # [series][axis value]; one sweep per series without an axis setting


class Series(NamedTuple):
    """One curve of a chart."""

    learner: str  # "A" or "B" in the Compare tab, otherwise empty
    label: str
    settings: Settings


class Plan(NamedTuple):
    """Every input of a comparison: equal plans give equal results."""

    world: World
    series: tuple[Series, ...]
    seeds: int
    length: int
    unit: str  # of `length`: "episode" or "step"
    measure: str
    each: str = ""  # the setting that has one series per value, if any
    against: str = ""  # the setting on the x axis; if empty, the x axis is time
    values: tuple[float, ...] = ()
    changes: tuple[tuple[int, World], ...] = ()  # (step, the world that applies after that step)

    def get_variants(self, series: Series) -> list[Settings]:
        """Return the settings of `series` at each axis value, or unchanged without an axis setting."""
        variants = [replace_setting(series.settings, self.against, value) for value in self.values]
        return variants or [series.settings]

    def format_label(self, series: Series, variant: Settings) -> str:
        return series.label + (f", {format_setting(self.against, variant)}" if self.against else "")

    def build_kwargs(self, variant: Settings) -> dict[str, Any]:
        """Return the keyword arguments of `qcore.sweep` for `variant`."""
        changes = [(step, "world", world) for step, world in self.changes]
        return variant._asdict() | {f"{self.unit}s": self.length, "measure": self.measure, "changes": changes}

    @property
    def algorithms(self) -> list[str]:
        return [series.settings.algorithm for series in self.series]

    @property
    def is_planning_only(self) -> bool:
        """Whether every series is dynamic programming: deterministic, with one state sweep per step."""
        return not any(ALGORITHMS[name].has_agent for name in self.algorithms)

    @property
    def unit_label(self) -> str:
        return "sweep" if self.is_planning_only else self.unit


def uses_setting(learner: Settings, setting: str) -> bool:
    unused = "epsilon" if learner.softmax else "temperature"
    return setting in WORLD_SETTINGS or (setting != unused and ALGORITHMS[learner.algorithm].uses(setting))


def list_used_settings(settings: Iterable[str], learners: Sequence[Settings]) -> list[str]:
    return [name for name in settings if any(uses_setting(learner, name) for learner in learners)]


def normalize_settings(learner: Settings) -> Settings:
    """Reset the settings that `learner` ignores to their defaults, so equivalent learners compare equal."""
    defaults = Settings._field_defaults
    return learner._replace(**{name: defaults[name] for name in defaults if not uses_setting(learner, name)})


def has_episodes(world: World, algorithms: Sequence[str]) -> bool:
    return can_terminate(world) and all(ALGORITHMS[name].has_agent for name in algorithms)


def get_default_steps(algorithms: Sequence[str]) -> int:
    return 3000 if any(ALGORITHMS[name].has_agent for name in algorithms) else 200


def build_series(name: str, learner: Settings, each: str = "", values: Sequence[Any] = ()) -> list[Series]:
    """Return one series per element of `values`, or a single series if `learner` ignores the setting."""
    is_varied = bool(each) and uses_setting(learner, each)
    series = []
    for settings in [replace_setting(learner, each, value) for value in values] if is_varied else [learner]:
        value = f", {format_setting(each, settings)}" if is_varied and each != "algorithm" else ""
        is_custom = getattr(learner, "rule", None) and settings.algorithm == learner.algorithm
        label = CUSTOM_RULE_LABEL if is_custom else ALGORITHMS[settings.algorithm].label
        series.append(Series(name, label + value, settings))
    return series


def get_symbol(setting: str) -> str:
    """Return the Greek letter of `setting`, or its label in lower case if it has no letter."""
    label = ABOUT[setting].label.partition(" (")[0]
    return label[0] if label[1] == " " else label[0].lower() + label[1:]


def format_setting(setting: str, settings: Settings) -> str:
    return f"{get_symbol(setting)} {format_setting_value(getattr(settings, setting))}"


def format_setting_value(value: object) -> str:
    return str(value).removesuffix(".0")


@cache
def _get_variant_class(fields: tuple[str, ...]) -> Any:
    """Return a record of settings and others that `Run` accepts, such as overrides of the world."""
    return namedtuple("WorldVariant", fields)


def replace_setting(settings: Settings, name: str, value: Any) -> Settings:
    if name not in settings._fields:
        values = dict.fromkeys(WORLD_SETTINGS) | settings._asdict() | {name: value}
        return cast(Settings, _get_variant_class(tuple(values))(**values))
    if name == "algorithm" and value != settings.algorithm and "rule" in settings._fields:
        settings = replace_setting(settings, "rule", None)  # a custom rule replaces one algorithm's update
    return settings._replace(**{name: value})


def compute_points(plan: Plan, sweep: Sweep) -> tuple[FloatArray, Band]:
    """Return the x and the band of each point that `sweep` adds to the chart of `plan.measure`."""
    samples = sweep.samples(plan.measure)
    if not (count := samples.shape[1]):
        return np.zeros(0), compute_band(samples)
    if plan.against:
        x = np.array([getattr(sweep.settings, plan.against)], float)
        return x, Band(*map(np.atleast_1d, sweep.summary(plan.measure)))
    if plan.measure in NOISY_MEASURES:
        return sweep.curve(plan.measure, NOISY_POINTS)[2:]
    indices = np.linspace(0, count - 1, min(count, SMOOTH_POINTS)).round().astype(int)
    return indices + 1.0, compute_band(samples[:, indices])


def format_results_csv(plan: Plan, results: Results) -> Job[str]:
    """Return the rows of every sweep, between columns that identify its series and `PLOT_COLUMNS`.

    A sweep's first rows hold its plotted points.
    """
    tables: list[tuple[Mapping[str, Any], str, Sweep]] = []
    for series, sweeps in zip(plan.series, results, strict=True):
        keys = {"learner": series.learner} if series.learner else {}
        keys |= {name: getattr(series.settings, name) for name in ("algorithm", plan.each) if name}
        if isinstance(key := keys.get(plan.each), str) and key.startswith(("+", "-")):
            keys[plan.each] = f"({key})"  # a spreadsheet would evaluate this expression as a formula
        for sweep in sweeps:
            tables.append((keys, sweeps_csv([sweep], plan.against), sweep))
            yield
    headers = (name for keys, table, _ in tables for name in (*keys, *table[: table.index("\n")].split(",")))
    text = io.StringIO()
    writer = csv.DictWriter(text, [*dict.fromkeys(headers), *PLOT_COLUMNS], lineterminator="\n")
    writer.writeheader()
    for key_columns, table, sweep in tables:
        rows = [{**key_columns, **row} for row in csv.DictReader(table.splitlines())]
        x, band = compute_points(plan, sweep)
        for row, point in zip(rows, np.column_stack([x, *band]).tolist(), strict=False):
            row |= {
                name: value for name, value in zip(PLOT_COLUMNS, point, strict=True) if not np.isnan(value)
            }
        writer.writerows(rows)
        yield
    return text.getvalue()

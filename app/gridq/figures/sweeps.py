"""The charts of `gridq compare`, for sweeps that were run from Python."""

from collections.abc import Mapping

from gridq.comparison.charts import build_plots, compute_levels
from gridq.comparison.plan import Plan, Series
from gridq.drawing.chart_figure import build_chart_figure
from gridq.drawing.display_list import Figure
from qcore import Sweep
from qcore.algorithms import ALGORITHMS
from qcore.job import finish
from qcore.settings import clear_world_settings
from qcore.validation import InputError


def build_sweeps_figure(sweeps: Sweep | Mapping[str, Sweep]) -> Figure:
    """Chart a line for each sweep, labeled by its key."""
    if isinstance(sweeps, Sweep):
        sweeps = {ALGORITHMS[sweeps.settings.algorithm].label: sweeps}
    if not sweeps or not all(isinstance(sweep, Sweep) for sweep in sweeps.values()):
        raise TypeError("To chart several sweeps, give a dict from each one's label to the sweep.")
    first = next(iter(sweeps.values()))
    if len({(clear_world_settings(it.world), it.unit, it.measure, it.changes) for it in sweeps.values()}) > 1:
        raise InputError(
            "Sweeps in one chart need the same world, measure, changes and unit (steps or episodes)."
        )
    series = tuple(Series("", str(label), sweep.settings) for label, sweep in sweeps.items())
    edits = tuple((step, value) for step, name, value in first.changes if name == "world")
    plan = Plan(first.world, series, first.seeds, first.length, first.unit, first.measure, changes=edits)
    has_many_worlds = first.changes or any(sweep.world != first.world for sweep in sweeps.values())
    levels = {} if has_many_worlds else finish(compute_levels(plan))
    plots = build_plots(plan, [[sweep] for sweep in sweeps.values()], levels, with_legend=True)
    return build_chart_figure(*(plot.chart for plot in plots))

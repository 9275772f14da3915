"""Run one configuration over consecutive seeds, and summarize the results."""

from qcore.experiments.results import MEASURES, Curve, Sweep, default_measure, measures_for
from qcore.experiments.rollouts import compile_rollouts
from qcore.experiments.seeds import DEFAULT_EPISODES, DEFAULT_SEEDS, MAX_EPISODES, check_size
from qcore.experiments.statistics import Band, compute_band, format_with_margin

__all__ = [
    "DEFAULT_EPISODES",
    "DEFAULT_SEEDS",
    "MAX_EPISODES",
    "MEASURES",
    "Band",
    "Curve",
    "Sweep",
    "check_size",
    "compile_rollouts",
    "compute_band",
    "default_measure",
    "format_with_margin",
    "measures_for",
]

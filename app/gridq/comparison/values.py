"""The settings that a comparison can vary, their default values, and the parser for lists of values."""

import math
import re
from collections.abc import Sequence
from typing import Any

from gridq.comparison.plan import format_setting_value
from gridq.settings import read_setting
from qcore.algorithms import ALGORITHMS
from qcore.settings import ABOUT, Settings
from qcore.validation import InputError

MAX_VALUES, DEFAULT_VALUE_COUNT = 10, 4

NUMERIC_VALUES: dict[str, tuple[float, ...]] = {
    "alpha": tuple(tenths / 10 for tenths in range(1, 11)),
    "gamma": (0.5, 0.7, 0.8, 0.9, 0.95, 0.99),
    "epsilon": (0.01, 0.05, 0.1, 0.2, 0.3, 0.4),
    "temperature": (0.05, 0.1, 0.2, 0.5, 1.0),
    "q0": (0.0, 0.5, 1.0, 2.0, 5.0),
    "trace_decay": (0.0, 0.2, 0.4, 0.6, 0.8, 0.9),
    "planning_steps": (0, 1, 2, 5, 10),
    "bonus": (0.0, 0.001, 0.002, 0.005, 0.01),
    "n_steps": (1, 2, 4, 8, 16),
    "threshold": (0.0001, 0.001, 0.01, 0.1),
    "evaluation_sweeps": (1, 3, 10, 30),
    "actor_alpha": (0.1, 0.5, 1.0, 2.0),
    "slip": (0.0, 0.1, 0.2, 0.3, 0.4),
    "step_reward": (-1.0, -0.4, -0.1, -0.04, 0.0),
}
CATEGORICAL = ("features", "algorithm")  # valid as the series setting, but not as the axis setting
SERIES_SETTINGS = (*NUMERIC_VALUES, *CATEGORICAL)


def get_default_values(setting: str, learners: Sequence[Settings]) -> tuple[Any, ...]:
    """Return the initial values of `setting` when it becomes the series setting."""
    if setting == "algorithm":
        group = ALGORITHMS[learners[0].algorithm].group
        same_group = (name for name, spec in ALGORITHMS.items() if spec.group == group)
        return tuple(dict.fromkeys([*(learner.algorithm for learner in learners), *same_group]))[:3]
    values: tuple[Any, ...] = NUMERIC_VALUES.get(setting) or tuple(ABOUT[setting].choices)
    return values[:: math.ceil(len(values) / DEFAULT_VALUE_COUNT)]


def parse_values(setting: str, raw_value: object, min_count: int = 2) -> tuple[Any, ...]:
    """Parse `min_count` to `MAX_VALUES` distinct values of `setting`; numbers are sorted ascending."""
    tokens = re.findall(r"[^\s;]+", str(raw_value))
    is_valid = setting and min_count <= len(tokens) <= MAX_VALUES
    values = dict.fromkeys(read_setting(setting, token.rstrip(",")) for token in tokens if is_valid)
    if len(values) < min_count:
        raise InputError(f"Give from 2 to {MAX_VALUES} different values of a setting, separated by spaces.")
    return tuple(values if setting in CATEGORICAL else sorted(values))


def format_values(*value_lists: Sequence[Any]) -> str:
    return " / ".join(" ".join(map(format_setting_value, values)) for values in value_lists)

"""A test case for a student's rule, with the expected value and the values that known mistakes give."""

import math
from typing import Any, NamedTuple

import numpy as np

from qcore.env.dynamics import FloatArray
from qcore.run.update import Update

TOLERANCE = 1e-6  # relative to the operands, so that float32 passes


class Case(NamedTuple):
    table: FloatArray  # the rule's first argument
    arguments: dict[str, Any]  # the others
    entry: tuple[int, ...]  # the entry of the table to update
    expected: Update
    location: str  # these two are for the report
    calculation: str
    mistakes: dict[str, float]  # the likeliest first

    def is_close(self, first: float, second: float) -> bool:
        update = self.expected
        scale = abs(update.old) + abs(update.reward) + abs(update.future)
        return math.isclose(first, second, rel_tol=TOLERANCE, abs_tol=TOLERANCE * scale + 1e-15)


def generate_table(table: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, float]:
    """Return a random table shaped as `table`, with values that a short run never reaches, and its scale.

    They are all negative, all positive or mixed, tiny or large, and often hold ties and zeros.
    """
    low, high = ((-9, 0), (1, 10), (-9, 10), (-1, 2))[rng.integers(4)]
    scale = (1.0, 1.0, 1 / 3000, 1 / 3, 1000.0)[rng.integers(5)]
    return np.where(np.isfinite(table), scale * rng.integers(low, high, table.shape), table), scale


def generate_rate(rng: np.random.Generator) -> float:
    """Return a random α, γ or ε from 0 to 1 inclusive. Most are round, so that a report is easy to follow."""
    return int(rng.integers(21)) / 20 if rng.random() < 0.9 else rng.random()

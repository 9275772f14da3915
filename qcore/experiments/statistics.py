"""Means over seeds, with confidence intervals."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qcore.env.dynamics import FloatArray
from qcore.formatting import format_significant


class Band(NamedTuple):
    """A mean and its 95% confidence interval. The mean needs one seed and the bounds two, or they are NaN."""

    mean: FloatArray
    low: FloatArray
    high: FloatArray


@np.errstate(over="ignore", invalid="ignore")  # the error of a diverging rule can be infinite
def compute_band(samples: NDArray[Any]) -> Band:
    """Return the `Band` over the first axis of `samples`, which is the seed."""
    count, missing = len(samples), np.full(samples.shape[1:], np.nan)
    mean = samples.mean(axis=0) if count else missing
    margin = _get_t_quantile(count - 1) * samples.std(axis=0, ddof=1) / count**0.5 if count > 1 else missing
    return Band(mean, mean - margin, mean + margin)


def _get_t_quantile(dof: int) -> float:
    """Return the 97.5th percentile of Student's t with `dof` degrees of freedom, to within 0.2%."""
    if dof <= 4:
        return (12.706, 4.303, 3.182, 2.776)[dof - 1]
    return 1.95996 + 2.3723 / dof + 2.8225 / dof**2 + 2.5559 / dof**3


def format_with_margin(band: Band) -> str:
    """Format a scalar `band` as "mean ± margin", omitting a margin that is negligible or NaN."""
    mean, margin = float(band.mean), float(band.high - band.mean)
    suffix = f" ± {format_significant(float(f'{margin:.2g}'))}" if margin > 1e-9 * abs(mean) else ""
    return format_significant(mean) + suffix

"""Functions that have a faster compiled form with the same result, which `qcore.kernels.compiler` defines."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def is_unlikely(condition: bool) -> bool:
    """Return `condition`, and make the compiler allocate registers for the path on which it is false."""
    return condition


def vector_range(count: int) -> Iterable[Any]:
    """`range(count)` for independent iterations. The interpreter gets one slice, so numpy runs them all."""
    return (slice(count),)


def sum_products(left: Any, right: Any) -> Any:
    """Return the dot product over the last axis, whose length must be a multiple of 4.

    The order is fixed, unlike that of BLAS: four interleaved partial sums, and then their sum.
    """
    products = left * right
    partial_sums = np.add.accumulate(products.T.reshape(-1, 4, *products.shape[:-1]))[-1]
    return partial_sums[0] + partial_sums[1] + partial_sums[2] + partial_sums[3]

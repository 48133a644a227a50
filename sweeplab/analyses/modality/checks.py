"""Checks of what a modality test is given."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeplab.analyses.requirements import require_count
from sweeplab.errors import InputError

FEWEST_POINTS = 10
MOST_POINTS = 10**8
MOST_RESAMPLES = 10**7
MOST_DRAWS = 2 * 10**10  # about a quarter of an hour
_LARGEST = 1e100


def as_sample(sample: Any, name: str = "sample") -> NDArray[np.float64]:
    """Return a flat array of finite numbers that vary. A dated Series is put in order of time."""
    if isinstance(sample, pd.Series) and isinstance(sample.index, pd.DatetimeIndex):
        sample = sample.sort_index(kind="stable")
    if np.ma.is_masked(sample):
        raise InputError(f"{name} has masked points. Drop them first, with .compressed().")
    try:
        given = np.asarray(sample)
        if given.dtype.kind not in "iufO":
            raise TypeError(f"its type is {given.dtype}")
        values = given.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a flat sequence of numbers: {error}.") from None
    if values.ndim != 1:
        raise InputError(
            f"{name} must be a flat sequence of numbers, not of shape {values.shape}. "
            "Pass one column; in a sweep, pass a Series or wrap the array in fixed()."
        )
    if not FEWEST_POINTS <= values.size <= MOST_POINTS:
        remedy = "Collect more" if values.size < FEWEST_POINTS else "Thin it"
        raise InputError(
            f"{name} has {values.size:,} points, and the test takes from {FEWEST_POINTS} to "
            f"{MOST_POINTS:,}. {remedy}."
        )
    if (missing := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(
            f"{name} has {missing.size:,} NaN or infinite values, the first at position "
            f"{missing[0]}. Drop or fill them first."
        )
    lowest, highest = float(values.min()), float(values.max())
    if lowest == highest:
        raise InputError(f"{name} is constant at {lowest:g}, so it has no density to test.")
    if max(-lowest, highest) > _LARGEST or highest - lowest < 1 / _LARGEST:
        raise InputError(
            f"{name} runs from {lowest:g} to {highest:g}, where squares overflow or vanish. "
            "Rescale it, or drop values that stand for missing data."
        )
    return values


def is_sorted(values: NDArray[np.float64]) -> bool:
    """Whether the values never fall, or never rise."""
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def check_resamples(resamples: int) -> None:
    require_count("resamples", resamples, 1, MOST_RESAMPLES)

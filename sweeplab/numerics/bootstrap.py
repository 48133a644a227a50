"""The p-value of a bootstrap test."""

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.numerics.arrays import Floats


def p_value_of_count(exceedances: ArrayLike, resamples: ArrayLike) -> Floats:
    """(1 + exceedances) / (1 + resamples), where an exceedance is at least as extreme as the data.

    Under the null the data are one more resample. Counting them keeps the level exact, and the
    p-value above zero.
    """
    p_values: Floats = np.add(1.0, exceedances) / np.add(1.0, resamples)
    return p_values


def bootstrap_p_value(observed: ArrayLike, resampled: Floats) -> Floats:
    """The upper-tail p-value of each statistic, with its resamples along the first axis.

    A resample that is NaN counts against rejection. A statistic that is NaN has a NaN p-value.
    """
    exceedances = np.count_nonzero(~np.less(resampled, observed), axis=0)
    return np.where(np.isnan(observed), np.nan, p_value_of_count(exceedances, len(resampled)))

"""Margins of any statistic of sums, by leaving out one group of the data at a time."""

import numpy as np
from scipy.special import stdtrit

from sweeplab.numerics.arrays import Floats

CONFIDENCE = 0.95
GROUPS = 16


def leave_outs(sums: Floats) -> Floats:
    """From each group's sums, the whole's, and then those without each group in turn."""
    whole = sums.sum(axis=0, keepdims=True)
    return np.concatenate([whole, whole - sums]) if len(sums) > 1 else whole


def margin(estimates: Floats) -> Floats:
    """Half the width of the interval, given a statistic of each of the `leave_outs`."""
    if (groups := len(estimates) - 1) < 2:
        return np.full(estimates.shape[1:], np.nan)
    factor = stdtrit(groups - 1, (1 + CONFIDENCE) / 2) * np.sqrt(groups - 1)
    return np.asarray(factor * estimates[1:].std(axis=0))

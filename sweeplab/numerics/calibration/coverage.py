"""How often a bootstrap interval holds the truth, from one resample of each resample.

Giacomini, Politis and White's warp-speed bootstrap pools the second errors, as if their law were
the same at every estimate. Here it is not: κ's bias falls and its spread grows with κ, so the pool
is wider than any one estimate's own errors, and seems to cover nearly always. Instead the errors'
centre and log spread follow lines in the estimate's rank, and only their shape is pooled.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats

FEWEST_PAIRS = 10


def interval_coverage(errors: Floats, second_errors: Floats, level: float) -> float:
    """The share of `errors` that lie in the central range of their own estimate's errors.

    `errors[i]` is an estimate less the truth, and `second_errors[i]` is the error in refitting one
    path that was simulated from that estimate. Either is NaN if its path escaped.
    """
    order = np.argsort(errors)[: np.count_nonzero(~np.isnan(errors))]
    errors, second_errors = errors[order], second_errors[order]
    ranks, known = np.linspace(-1, 1, errors.size), ~np.isnan(second_errors)
    if np.count_nonzero(known) < FEWEST_PAIRS or not np.ptp(second_errors[known]):
        return math.nan

    def line_through(values: Floats) -> Floats:
        slope, middle = map(float, np.polyfit(ranks[known], values[known], 1))
        return middle + slope * ranks

    centre = line_through(second_errors)
    sizes = np.abs(second_errors - centre)
    width = np.exp(line_through(np.log(sizes + 0.2 * sizes[known].mean())))  # 0.2 tames log(0)
    shape, seen = (second_errors - centre) / width, (errors - centre) / width
    low, high = np.quantile(shape[known], [(1 - level) / 2, (1 + level) / 2], method="weibull")
    return float(np.mean((low <= seen) & (seen <= high)))

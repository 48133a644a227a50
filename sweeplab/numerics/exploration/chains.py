"""Rows that follow one another, as a Markov chain's do, are fewer draws than they seem."""

import math

import numpy as np
from scipy import fft
from scipy.stats import rankdata

from sweeplab.numerics.arrays import Floats

_CORRELATED = 0.3  # two unrelated columns of this autocorrelation add a fifth to chance's variance
_FEWEST = 32


def thinning_step(columns: Floats) -> int:
    """One in how many rows to keep. `columns` are [column, row].

    Chance can pass for an effect only between two columns that are both autocorrelated, so the
    second highest autocorrelation counts. A table that is sorted by a column is no chain, and
    neither is one joined from several samples, whose neighbours are no closer than other rows.
    """
    steps, size = np.diff(columns), columns.shape[1]
    is_sorted = ((steps >= 0).all(axis=1) != (steps <= 0).all(axis=1)).any()
    if size < _FEWEST or is_sorted:
        return 1
    ranks = rankdata(columns[np.ptp(columns, axis=1) > 0], axis=1) - (size + 1) / 2
    near, far = (np.mean((ranks[:, k:] - ranks[:, :-k]) ** 2, axis=1) for k in (1, size // 8))
    ranks = ranks[near < (1 - _CORRELATED) * far]
    if len(ranks) < 2:
        return 1
    sums = fft.irfft(np.abs(fft.rfft(ranks, 2 * size)) ** 2)[:, :size]
    second = np.sort(sums / sums[:, :1], axis=0)[-2]
    return int(np.argmax(second < _CORRELATED)) if second[1] > 3 / math.sqrt(size) else 1

"""Undo rounding and stale quotes, whose spikes a kernel density would take for modes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.modality.bandwidth import central_width


class Ties(NamedTuple):
    """A sorted sample's distinct values, and how often each occurs."""

    values: Floats
    counts: NDArray[np.intp]


def without_stale(series: Floats) -> Floats:
    """Keep one point of each run, if many points merely repeat the last fresh one.

    Runs are left alone where rounding explains them, or a value to which the series returns.
    """
    fresh = series[np.diff(series, prepend=np.inf) != 0]
    if not 10 <= fresh.size < 0.8 * series.size:
        return series
    values, counts = np.unique(fresh, return_counts=True)
    is_rounding = np.median(np.abs(np.diff(fresh))) < 2.5 * np.median(np.diff(values))
    return series if is_rounding or counts.max() > fresh.size / 4 else fresh


def find_ties(ordered: Floats) -> Ties:
    """Group equal values, counting those that differ by floating-point error as equal."""
    is_new = np.diff(ordered, prepend=-np.inf) > 1e-9 * central_width(ordered)
    starts = np.flatnonzero(is_new)
    return Ties(ordered[starts], np.diff(starts, append=ordered.size))


def spread_ties(ties: Ties) -> Floats:
    """Return the sorted sample with each tie spread in a triangle that reaches its neighbour.

    On a rounding grid the triangles add up to the frequency polygon, which has the modes of the
    counts and no others.
    """
    values, counts = ties
    size = int(counts.sum())
    if values.size == size:
        return values
    reach = _nearest_gap(values)
    # Where only part of a sample is rounded, the grid shows in its most frequent values.
    frequent = counts >= max(5, size / 100)
    if frequent.sum() >= 3:
        reach[frequent] = _nearest_gap(values[frequent])
    rank = np.arange(size) - np.repeat(np.cumsum(counts) - counts, counts)
    uniform = (2 * rank + 1) / np.repeat(counts, counts) - 1
    triangular = np.sign(uniform) * (1 - np.sqrt(1 - np.abs(uniform)))
    return np.sort(np.repeat(values, counts) + np.repeat(reach, counts) * triangular)


def _nearest_gap(values: Floats) -> Floats:
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    return np.minimum(gaps[:-1], gaps[1:])

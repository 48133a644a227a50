"""The modes of a Gaussian kernel density, and the bandwidth at which they merge.

A sorted sample is binned on a lattice whose spacing is a fraction of the bandwidth, and convolved
directly with the kernel's slope: an FFT's round-off would invent modes in the tails.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel

REACH = 8  # bandwidths beyond which the kernel counts as zero
FINE = 64  # lattice points per bandwidth for a reported bandwidth, good to about 1e-4
COARSE = 8  # and for a resample, good to about 1e-3
BINNING_VARIANCE = 1 / 6  # that linear binning adds, in squared lattice steps
TAIL = 0.05  # the share of the sample at each end in which the central statistic ignores modes
_TOLERANCE = 1e-6


def critical_bandwidth(ordered: Floats, modes: int, trim: int = 0) -> float:
    """The least bandwidth leaving at most `modes` modes, ignoring `trim` points at each end."""
    return _bisect(ordered, modes, trim, slope_taps(FINE, BINNING_VARIANCE), math.nan)


def trim_of(size: int) -> int:
    """How many points at each end lie in the tails."""
    return int(TAIL * size)


def central_width(ordered: Floats) -> float:
    """The distance from the 5% quantile to the 95% quantile, which no outlier can move."""
    trim = trim_of(ordered.size)
    return float(ordered[-1 - trim] - ordered[trim])


def count_wider(samples: Floats, modes: int, ratio: float) -> int:
    """Count the rows whose central critical bandwidth exceeds `ratio` times their central width.

    The rows are sorted in place.
    """
    samples.sort(axis=1)
    taps = slope_taps(COARSE, BINNING_VARIANCE)
    return _count_wider(samples, modes, trim_of(samples.shape[1]), taps, ratio)


def slope_taps(steps: int, added_variance: float = 0.0) -> Floats:
    """One side of the kernel's slope at `steps` points a bandwidth, less what binning blurs."""
    lags = np.arange(REACH * steps + 1.0)
    taps: Floats = lags * np.exp(-0.5 * lags**2 / (steps**2 - added_variance))
    return taps


def smoothed_lattice(ordered: Floats, spacing: float, bandwidth: float) -> Floats:
    """The kernel density's probabilities on a lattice, with its empty stretches shortened."""
    reach = REACH * COARSE
    counts, _, _ = _bin(ordered, spacing, 0, reach)
    variance = max((bandwidth / spacing) ** 2 - BINNING_VARIANCE, 1e-3)
    weights = np.exp(-0.5 * np.arange(-reach, reach + 1.0) ** 2 / variance)
    density = np.convolve(counts, weights, "same")
    probabilities: Floats = density / density.sum()
    return probabilities


@kernel
def count_peaks(counts: Floats, taps: Floats, first: int, last: int) -> int:
    """Count the density's maxima between two lattice points, each `taps.size - 1` from its end."""
    slope = np.zeros(last - first + 1)
    for lag in range(1, taps.size):
        tap, ahead, behind = taps[lag], counts[first + lag :], counts[first - lag :]
        for i in range(slope.size):
            slope[i] += tap * (ahead[i] - behind[i])
    peaks, rising = 0, False
    for value in slope:
        if value > 0:
            rising = True
        elif value < 0 and rising:
            peaks, rising = peaks + 1, False
    return peaks


@kernel
def _bin(ordered: Floats, spacing: float, trim: int, reach: int) -> tuple[Floats, int, int]:
    """Bin linearly. Returns the counts, and the lattice points that enclose the untrimmed part.

    Points further apart than twice the kernel's reach do not interact, so such gaps are closed up
    to that length. The lattice then stays small however far an outlier lies.
    """
    scale, widest = 1 / spacing, 2.0 * reach
    low, high = trim, ordered.size - 1 - trim
    start, stop = low, high
    while start > 0 and (ordered[low] - ordered[start - 1]) * scale < reach:
        start -= 1
    while stop < ordered.size - 1 and (ordered[stop + 1] - ordered[high]) * scale < reach:
        stop += 1
    length = (ordered[stop] - ordered[start]) * scale
    if length > 16 * widest:
        length = 0.0
        for i in range(start, stop):
            length += min((ordered[i + 1] - ordered[i]) * scale, widest)
    counts = np.zeros(int(length) + 2 * reach + 6)
    position, previous = reach + 1.0, ordered[start]
    cell, first, last, points, moment = reach + 1, 0, 0, 0.0, 0.0
    for i in range(start, stop + 1):
        position += min((ordered[i] - previous) * scale, widest)
        previous = ordered[i]
        if position >= cell + 1:
            counts[cell] += points - moment
            counts[cell + 1] += moment
            cell, points, moment = int(position), 0.0, 0.0
        points += 1.0
        moment += position - cell
        first = cell if i == low else first
        last = cell + 1 if i == high else last
    counts[cell] += points - moment
    counts[cell + 1] += moment
    # An untrimmed sample can have a mode on its very first point, with the rise before it.
    return counts, first - (trim == 0), last


@kernel
def _bisect(ordered: Floats, modes: int, trim: int, taps: Floats, threshold: float) -> float:
    """Halve the bandwidth until there are too many modes, then bisect.

    The search ends early once it knows on which side of `threshold` it would end. Modes can cross
    the edge of the tails, so one count at the threshold would not always give the same answer.
    """
    reach = taps.size - 1
    narrow, wide = 0.0, ordered[ordered.size - 1 - trim] - ordered[trim]
    while wide - narrow > _TOLERANCE * wide and not (wide <= threshold or narrow > threshold):
        if wide < 1e-200:  # no more distinct values than modes
            return 0.0
        middle = 0.5 * (narrow + wide)
        counts, first, last = _bin(ordered, middle * REACH / reach, trim, reach)
        if count_peaks(counts, taps, first, last) > modes:
            narrow = middle
        else:
            wide = middle
    return float(wide)


@kernel
def _count_wider(ordered: Floats, modes: int, trim: int, taps: Floats, ratio: float) -> int:
    wider = 0
    for i in range(len(ordered)):
        row = ordered[i]
        threshold = ratio * (row[row.size - 1 - trim] - row[trim])
        wider += _bisect(row, modes, trim, taps, threshold) > threshold
    return wider

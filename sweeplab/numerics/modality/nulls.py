"""Densities near a sample's that have no more modes than a hypothesis allows, on a lattice.

Chance puts a slope on whatever is fitted to a level stretch, and the resamples of a sloping density
have too few modes. So each of the two levels what may be level: the tops, or the shoulders.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.modality.bandwidth import (
    COARSE,
    TAIL,
    central_width,
    smoothed_lattice,
    trim_of,
)

# These trade size against power, and `validation.modality` measures both.
_SHARPNESS, _PEAK_SHARPNESS = 5, 15  # the critical bandwidth over that of each null density
_FLATTENING = 3  # times √n points may move, to flatten a top
_SHORT_TAILS = 0.09  # below it only √n may; a uniform sample's tails are 0.055 long
_SHOULDER_ENDS = 65  # the places along a slope at which its shoulder may start or stop


def flat_topped(ordered: Floats, modes: int, bandwidth: float) -> Floats:
    """A density with the sample's own flanks, and flat tops.

    The kernel density at the critical bandwidth has rounder flanks than the sample, which makes a
    flat top look significant. So this takes a narrower one, levels its bumps between the turning
    points of the critical one, and flattens its tops.
    """
    narrow = bandwidth / _SHARPNESS
    density = smoothed_lattice(ordered, narrow / COARSE, narrow)
    critical = gaussian_filter1d(density, COARSE * math.sqrt(_SHARPNESS**2 - 1), mode="constant")
    padded = np.pad(critical, 1, constant_values=-1)
    peaks = np.flatnonzero((critical > padded[:-2]) & (critical >= padded[2:]))
    turns = _turns(critical, peaks[np.argsort(-critical[peaks], kind="stable")[:modes]])
    hills = np.split(ordered.size * _monotone_between(density, turns), turns[1::2])
    flattening = _FLATTENING if _tail_length(ordered) > _SHORT_TAILS else 1
    return np.concatenate([_flattened(hill, flattening) for hill in hills]) / ordered.size


def shouldered(ordered: Floats, modes: int, bandwidth: float) -> Floats:
    """A density with the sample's own peaks, however sharp, and a level shoulder on each slope.

    Beside a peak, any chance rise of a shoulder is a mode, whereas a flat top needs a chance dip.
    """
    from scipy.signal import find_peaks  # slow to import, and seldom needed

    spacing = bandwidth / _SHARPNESS / COARSE  # a finer lattice would close the gaps between peaks
    density = smoothed_lattice(ordered, spacing, bandwidth / _PEAK_SHARPNESS)
    peaks, measures = find_peaks(density, prominence=0)
    turns = _turns(density, peaks[np.argsort(-measures["prominences"], kind="stable")[:modes]])
    points = ordered.size * _monotone_between(density, turns)
    low, high = np.searchsorted(points.cumsum(), [TAIL * ordered.size, (1 - TAIL) * ordered.size])
    for i, (start, stop) in enumerate(pairwise([low, *turns.clip(low, high), high])):
        if stop > start:
            _level_shoulder(points[start:stop][:: 1 if i % 2 else -1])
    return points / ordered.size


def _turns(density: Floats, peaks: NDArray[np.intp]) -> NDArray[np.intp]:
    """The peaks, and the troughs between them, in order."""
    troughs = [left + np.argmin(density[left:right]) for left, right in pairwise(np.sort(peaks))]
    return np.sort([*peaks, *troughs])


def _monotone_between(density: Floats, turns: NDArray[np.intp]) -> Floats:
    slopes = enumerate(np.split(density, turns))
    return np.concatenate([isotonic_regression(y, increasing=i % 2 == 0).x for i, y in slopes])


def _tail_length(ordered: Floats) -> float:
    """The mean length of the outer 5% at each end, over the width of the rest."""
    end, width = min(1, trim_of(ordered.size) // 4), central_width(ordered)  # an outlier is no tail
    return float((ordered[-1 - end] - ordered[end] - width) / (2 * width))


def _levelling(
    falling: Floats, starts: NDArray[np.intp], stops: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """The points in each stretch of falling heights, and how many must move to level it."""
    before = np.append(0, falling.cumsum())
    points = before[stops] - before[starts]
    levels = points / (stops - starts)
    crossings = np.searchsorted(-falling, -levels).clip(starts, stops)
    return points, before[crossings] - before[starts] - (crossings - starts) * levels


def _flattened(hill: Floats, flattening: float) -> Floats:
    """Flatten a hill's top by moving up to `flattening`·√n of its n points. The lowest 5% stay."""
    downwards = np.lexsort([np.abs(np.arange(hill.size) - hill.argmax()), -hill])
    widths = np.arange(1, hill.size + 1)
    points, moved = _levelling(hill[downwards], 0 * widths, widths)
    allowed = (moved <= flattening * math.sqrt(points[-1])) & (points <= 0.95 * points[-1])
    width = max(1, int(allowed.sum()))
    flat = hill.copy()
    flat[downwards[:width]] = points[width - 1] / width
    return flat


def _level_shoulder(falling: Floats) -> None:
    """Level, in place, the widest stretch that needs at most √m of its m points to move."""
    ends = np.unique(np.linspace(0, falling.size, _SHOULDER_ENDS).astype(np.intp))
    starts, stops = (ends[pick] for pick in np.triu_indices(ends.size, 1))
    points, moved = _levelling(falling, starts, stops)
    widest = np.argmax((stops - starts) * (moved * moved <= points))
    shoulder = falling[starts[widest] : stops[widest]]
    shoulder[:] = shoulder.mean()

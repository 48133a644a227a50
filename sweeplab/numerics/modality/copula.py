"""A test of the number of modes that keeps a time series' persistence.

Surrogates are Gaussian autoregressions, fitted to the normal scores of the ranks, and mapped onto
a density near the sample's that has no more modes than the hypothesis allows.
"""

import math
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression
from scipy.special import ndtr, ndtri

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.jit import kernel
from sweeplab.numerics.modality.bandwidth import (
    COARSE,
    central_width,
    count_wider,
    critical_bandwidth,
    smoothed_lattice,
    trim_of,
)
from sweeplab.numerics.modality.bootstrap import Modality, bootstrap_p_value
from sweeplab.numerics.modality.persistence import fit_autoregression
from sweeplab.numerics.modality.ties import Ties, find_ties, spread_ties, without_stale

_SCORE_LIMIT = 6.0
_TABLE_STEPS = 2048
# These trade size against power, and `validation.modality` measures both.
_SHARPNESS = 5  # the critical bandwidth over that of the null density
_FLATTENING = 3  # times √n points may move, to flatten the top of the null density
_SHORT_TAILS = 0.09  # below it only √n may; a uniform sample's tails are 0.055 long


def copula_test(series: Floats, modes: int, resamples: int, seed: int) -> Modality:
    """Test a stationary series for at most `modes` modes between its 5% and 95% quantiles."""
    series = without_stale(series)
    ties = find_ties(np.sort(series))
    ordered = spread_ties(ties)
    bandwidth = critical_bandwidth(ordered, modes, trim_of(series.size))
    if bandwidth == 0:
        return Modality(0.0, 1.0)
    ratio = bandwidth / central_width(ordered)
    quantiles = _quantile_table(null_density(ordered, modes, bandwidth))
    coefficients, scales = fit_autoregression(normal_scores(series, ties))
    generator = np.random.default_rng(seed)

    def exceedances(rows: int) -> int:
        surrogates = generator.standard_normal((rows, series.size))
        colour_and_map(surrogates, coefficients, scales, quantiles)
        return count_wider(surrogates, modes, ratio)

    return Modality(bandwidth, bootstrap_p_value(exceedances, resamples, series.size))


def normal_scores(series: Floats, ties: Ties) -> Floats:
    """The standard normal quantile of each point's rank; ties share their mean rank."""
    levels = (np.cumsum(ties.counts) - ties.counts / 2) / series.size
    scores = np.empty(series.size)
    scores[np.argsort(series)] = np.repeat(ndtri(levels), ties.counts)
    return scores


def null_density(ordered: Floats, modes: int, bandwidth: float) -> Floats:
    """A density with at most `modes` modes and the sample's own shoulders, on a lattice.

    The kernel density at the critical bandwidth has rounder shoulders than the sample, which
    makes a flat top look significant. So this takes a narrower one, levels its bumps between the
    turning points of the critical one, and flattens its tops.
    """
    narrow = bandwidth / _SHARPNESS
    density = smoothed_lattice(ordered, narrow / COARSE, narrow)
    critical = gaussian_filter1d(density, COARSE * math.sqrt(_SHARPNESS**2 - 1), mode="constant")
    padded = np.pad(critical, 1, constant_values=-1)
    peaks = np.flatnonzero((critical > padded[:-2]) & (critical >= padded[2:]))
    peaks = np.sort(peaks[np.argsort(-critical[peaks], kind="stable")[:modes]])
    troughs = [left + np.argmin(critical[left:right]) for left, right in pairwise(peaks)]
    slopes = np.split(density, np.sort([*peaks, *troughs]))
    fits = [isotonic_regression(slope, increasing=i % 2 == 0).x for i, slope in enumerate(slopes)]
    hills = np.split(ordered.size * np.concatenate(fits), troughs)
    flattening = _FLATTENING if _tail_length(ordered) > _SHORT_TAILS else 1
    return np.concatenate([_flattened(hill, flattening) for hill in hills]) / ordered.size


def _tail_length(ordered: Floats) -> float:
    """The mean length of the outer 5% at each end, over the width of the rest."""
    end, width = min(1, trim_of(ordered.size) // 4), central_width(ordered)  # an outlier is no tail
    return float((ordered[-1 - end] - ordered[end] - width) / (2 * width))


def _flattened(hill: Floats, flattening: float) -> Floats:
    """Flatten a hill's top by moving up to `flattening`·√n of its n points. The lowest 5% stay.

    Chance alone puts a peak on a hill that is fitted to a plateau, and the resamples of a peaked
    density have too few modes.
    """
    downwards = np.lexsort([np.abs(np.arange(hill.size) - hill.argmax()), -hill])
    heights = hill[downwards]
    points = heights.cumsum()
    levels = points / np.arange(1, hill.size + 1)
    above = np.searchsorted(-heights, -levels).clip(1)
    moved = points[above - 1] - above * levels
    allowed = (moved <= flattening * math.sqrt(points[-1])) & (points <= 0.95 * points[-1])
    width = max(1, int(allowed.sum()))
    flat = hill.copy()
    flat[downwards[:width]] = levels[width - 1]
    return flat


def _quantile_table(density: Floats) -> Floats:
    """A density's quantiles at evenly spaced normal scores, in lattice steps."""
    levels = ndtr(np.linspace(-_SCORE_LIMIT, _SCORE_LIMIT, _TABLE_STEPS + 1))
    return np.interp(levels, np.cumsum(density), np.arange(density.size))


@kernel
def colour_and_map(shocks: Floats, coefficients: Floats, scales: Floats, quantiles: Floats) -> None:
    """Turn each row of shocks into an autoregression, and that into quantiles, in place."""
    for i in range(len(shocks)):
        row = shocks[i]
        for t in range(row.size):
            order = min(t, scales.size - 1)
            score, past = scales[order] * row[t], row[t - order :]
            for j in range(order):  # the latest value last, so that steps overlap
                score += coefficients[order, order - 1 - j] * past[j]
            row[t] = score
        for t in range(row.size):
            position = (row[t] + _SCORE_LIMIT) * (_TABLE_STEPS / (2 * _SCORE_LIMIT))
            position = min(max(position, 0.0), _TABLE_STEPS - 1e-9)
            cell = math.floor(position)
            row[t] = quantiles[cell] + (position - cell) * (quantiles[cell + 1] - quantiles[cell])

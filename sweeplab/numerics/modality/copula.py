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

from sweeplab.numerics.jit import kernel
from sweeplab.numerics.modality.bandwidth import (
    COARSE,
    Floats,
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


def copula_test(series: Floats, modes: int, resamples: int, seed: int) -> Modality:
    """Test a stationary series for at most `modes` modes between its 5% and 95% quantiles."""
    series = without_stale(series)
    observed = np.sort(series)
    ties = find_ties(observed)
    ordered = spread_ties(ties)
    bandwidth = critical_bandwidth(ordered, modes, trim_of(series.size))
    if bandwidth == 0:
        return Modality(0.0, 1.0)
    width = central_width(ordered)
    density = null_density(ordered, modes, bandwidth, _sharpness(observed, width))
    quantiles = _quantile_table(density)
    coefficients, scales = fit_autoregression(normal_scores(series, ties))
    generator = np.random.default_rng(seed)

    def exceedances(rows: int) -> int:
        surrogates = generator.standard_normal((rows, series.size))
        colour_and_map(surrogates, coefficients, scales, quantiles)
        return count_wider(surrogates, modes, bandwidth / width)

    return Modality(bandwidth, bootstrap_p_value(exceedances, resamples, series.size))


def normal_scores(series: Floats, ties: Ties) -> Floats:
    """The standard normal quantile of each point's rank; ties share their mean rank."""
    levels = (np.cumsum(ties.counts) - ties.counts / 2) / series.size
    scores = np.empty(series.size)
    scores[np.argsort(series)] = np.repeat(ndtri(levels), ties.counts)
    return scores


def null_density(ordered: Floats, modes: int, bandwidth: float, sharpness: float) -> Floats:
    """A density with at most `modes` modes and the sample's own shoulders, on a lattice.

    The kernel density at the critical bandwidth has rounder shoulders than the sample, which
    makes a flat top look significant. So this takes one `sharpness` times narrower, and levels
    its bumps between the turning points of the critical one.
    """
    narrow = bandwidth / sharpness
    density = smoothed_lattice(ordered, narrow / COARSE, narrow)
    critical = gaussian_filter1d(density, COARSE * math.sqrt(sharpness**2 - 1), mode="constant")
    padded = np.pad(critical, 1, constant_values=-1)
    peaks = np.flatnonzero((critical > padded[:-2]) & (critical >= padded[2:]))
    peaks = np.sort(peaks[np.argsort(-critical[peaks], kind="stable")[:modes]])
    troughs = [left + np.argmin(critical[left:right]) for left, right in pairwise(peaks)]
    slopes = np.split(density, np.sort([*peaks, *troughs]))
    return np.concatenate(
        [isotonic_regression(slope, increasing=i % 2 == 0).x for i, slope in enumerate(slopes)]
    )


def _sharpness(ordered: Floats, width: float) -> float:
    """How many times narrower than the critical bandwidth the null density's kernel is.

    Rounded shoulders give the most power, but hold the level only where the density falls away
    gently, as in a well of the model. The constants trade size against power, and
    `validation.modality` measures both.
    """
    trim = trim_of(ordered.size)
    end = min(1, trim // 4)  # one outlier is no tail
    tail = (ordered[trim] - ordered[end] + ordered[-1 - end] - ordered[-1 - trim]) / (2 * width)
    # A uniform sample's tails are 0.055 long. Long ones can hide a plateau's edges.
    by_tails = np.interp(tail, [0.06, 0.14, 0.2, 0.35], [5, 1.15, 1.15, 1.3])
    by_flanks = np.interp(_flank((ordered - ordered[trim]) / width), [0.04, 0.075], [5, 1.15])
    return float(max(by_tails, by_flanks))


def _flank(scaled: Floats) -> float:
    """The distance in which the density climbs from 0.15 to 0.6, as the mean of its two sides.

    `scaled` is sorted, with its 5% quantile at 0 and its 95% quantile at 1.
    """
    counts, edges = np.histogram(scaled, 600, (-1, 2))
    step = edges[1] - edges[0]
    density = gaussian_filter1d(counts / (scaled.size * step), 3)
    left, right = np.split(density, [np.searchsorted(edges, scaled[scaled.size // 2])])
    climbs = [isotonic_regression(side).x.searchsorted([0.15, 0.6]) for side in (left, right[::-1])]
    return float(np.diff(climbs).mean() * step)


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

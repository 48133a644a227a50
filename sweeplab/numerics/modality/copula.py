"""A test of the number of modes that keeps a time series' persistence.

Surrogates are Gaussian autoregressions, fitted to the normal scores of the ranks, and mapped onto
a density near the sample's that has no more modes than the hypothesis allows.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.modality.bandwidth import (
    central_width,
    count_wider,
    critical_bandwidth,
    trim_of,
)
from sweeplab.numerics.modality.bootstrap import Modality, bootstrap_p_value
from sweeplab.numerics.modality.nulls import flat_topped, shouldered
from sweeplab.numerics.modality.persistence import effective_size, fit_autoregression
from sweeplab.numerics.modality.ties import Ties, find_ties, spread_ties, without_stale

_SCORE_LIMIT = 6.0
_TABLE_STEPS = 2048
_MANY_SWINGS = 100  # an effective size; with fewer, a shoulder would explain even deep wells
_CLEARLY_KEPT = 0.2  # a p-value that a second null would only raise further


def copula_test(series: Floats, modes: int, resamples: int, seed: int) -> Modality:
    """Test a stationary series for at most `modes` modes between its 5% and 95% quantiles."""
    series = without_stale(series)
    ties = find_ties(np.sort(series))
    ordered = spread_ties(ties)
    bandwidth = critical_bandwidth(ordered, modes, trim_of(series.size))
    if bandwidth == 0:
        return Modality(0.0, 1.0)
    ratio = bandwidth / central_width(ordered)
    scores = normal_scores(series, ties)
    coefficients, scales = fit_autoregression(scores)

    def p_value_under(density: Floats) -> float:
        quantiles, generator = _quantile_table(density), np.random.default_rng(seed)

        def exceedances(rows: int) -> int:
            surrogates = generator.standard_normal((rows, series.size))
            colour_and_map(surrogates, coefficients, scales, quantiles)
            return count_wider(surrogates, modes, ratio)

        return bootstrap_p_value(exceedances, resamples, series.size)

    p_value = p_value_under(flat_topped(ordered, modes, bandwidth))
    if p_value <= _CLEARLY_KEPT and effective_size(scores) >= min(_MANY_SWINGS, series.size / 2):
        p_value = max(p_value, p_value_under(shouldered(ordered, modes, bandwidth)))
    return Modality(bandwidth, p_value)


def normal_scores(series: Floats, ties: Ties) -> Floats:
    """The standard normal quantile of each point's rank; ties share their mean rank."""
    levels = (np.cumsum(ties.counts) - ties.counts / 2) / series.size
    scores = np.empty(series.size)
    scores[np.argsort(series)] = np.repeat(ndtri(levels), ties.counts)
    return scores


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

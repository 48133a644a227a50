"""A test of the number of modes that keeps a time series' persistence.

A density has one mode only if, for some place, it nowhere falls before it and nowhere rises after.
Each place is tested against uniform surrogates, which are the least favourable case, and the
largest p-value stands. They are Gaussian autoregressions, fitted to the normal scores of the ranks.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.bootstrap import p_value_of_count
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.modality.bandwidth import critical_bandwidth, trim_of
from sweeplab.numerics.modality.bootstrap import Modality, blocks
from sweeplab.numerics.modality.persistence import fit_autoregression
from sweeplab.numerics.modality.slopes import (
    Scan,
    quantile_edges,
    scan_like,
    violations,
)
from sweeplab.numerics.modality.ties import Ties, find_ties, spread_ties, without_stale

_SCORE_LIMIT = 6.0
_TABLE_STEPS = 2048
_UNIFORM = ndtr(np.linspace(-_SCORE_LIMIT, _SCORE_LIMIT, _TABLE_STEPS + 1))
_PILOTS = 64


def copula_test(series: Floats, modes: int, resamples: int, seed: int) -> Modality:
    """Test a stationary series for at most `modes` modes between its 5% and 95% quantiles."""
    series = without_stale(series)
    ties = find_ties(np.sort(series))
    ordered = spread_ties(ties)
    bandwidth = critical_bandwidth(ordered, modes, trim_of(series.size))
    if bandwidth == 0:
        return Modality(0.0, 1.0)
    scores, generator = normal_scores(series, ties), np.random.default_rng(seed)
    scan, roughness = _pilot(scores, modes, generator)
    autoregression = fit_autoregression(scores, roughness)
    observed, exceedances = violations(ordered[None, scan.edges], scan, modes), 0
    for rows in blocks(resamples, series.size):
        surrogates = generator.standard_normal((rows, series.size))
        simulate_copula(surrogates, *autoregression, _UNIFORM)
        surrogates.sort(axis=1)
        # One long slope has more chance violations than several short ones, so one mode serves.
        exceedances += (violations(surrogates.take(scan.edges, axis=1), scan, 1) >= observed).sum(
            axis=0
        )
    return Modality(bandwidth, float(p_value_of_count(np.max(exceedances), resamples)))


def _pilot(scores: Floats, modes: int, generator: np.random.Generator) -> tuple[Scan, float]:
    """The scale of chance slopes, and the factor by which a fit overstates 1 − autocorrelation.

    Ranks of a persistent series look rougher than it is, and rough surrogates have too few modes.
    """
    size, autoregression = scores.size, fit_autoregression(scores)
    edges, by_rank = quantile_edges(size, modes), ndtri((np.arange(size) + 0.5) / size)
    quantiles, correlations, ranked = [], [], np.empty(size)
    for _ in range(_PILOTS):
        path = generator.standard_normal((1, size))
        simulate_copula(path, *autoregression, _UNIFORM)
        order = path[0].argsort()
        ranked[order] = by_rank
        quantiles.append(path[0, order[edges]])
        correlations.append(ranked[1:] @ ranked[:-1])
    found = np.mean(correlations) / (by_rank @ by_rank)
    fitted = autoregression[0][1, 0] if autoregression[1].size > 1 else 0.0
    return scan_like(np.array(quantiles), edges), max((1 - found) / (1 - fitted), 1.0)


def normal_scores(series: Floats, ties: Ties) -> Floats:
    """The standard normal quantile of each point's rank; ties share their mean rank."""
    levels = (np.cumsum(ties.counts) - ties.counts / 2) / series.size
    scores = np.empty(series.size)
    scores[np.argsort(series)] = np.repeat(ndtri(levels), ties.counts)
    return scores


@kernel
def simulate_copula(
    shocks: Floats, coefficients: Floats, scales: Floats, quantiles: Floats
) -> None:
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

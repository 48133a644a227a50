"""Tests of a pull and of trend following, against random walks made from an asset's own returns.

The linear model's forecast is a regression of each return on two moving averages of the earlier
ones: a quick one, which is the trend, and a slow one, which is the filtered mispricing. So the
evidence for each costs about a microsecond, and thousands of walks cost less than one posterior.
A walk keeps the size of every return and draws its sign (a wild bootstrap), so it has the asset's
own volatility and tails.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.bootstrap import p_value_of_count
from sweeplab.numerics.calibration.surrogates import first_autocorrelation
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.universe.volatility import forecast_variance

MOST_WALKS = 19_999
_ENOUGH = 40  # walks that beat the asset; its p-value is then known to a sixth of itself

# The rates at which the averages forget. The filter's is about κ/Σ, so three span its priors.
_RATES = 0.2, 0.004, 0.02, 0.08
_CONSTANT, _LAST, _TREND, _RETURN = 0, 1, 2, 2 + len(_RATES)
_LANES = 256
_MOST_AVERAGING = 0.45  # a first autocorrelation; that of an MA(1) process is under a half


class WalkTests(NamedTuple):
    reversion: float
    trend: float


def walk_p_values(returns: Floats, rng: np.random.Generator) -> WalkTests:
    """One-sided p-values of κ > 0 and of βγ > 0."""
    theta = ma_coefficient(returns)
    shocks = lfilter([1.0], [1.0, theta], returns - returns.mean())
    weights = 1 / forecast_variance(shocks)
    observed = evidence(shocks, weights, theta, np.zeros((1, shocks.size, 1), np.uint8))
    beaten = np.zeros((2, 0), bool)
    while beaten.shape[1] < MOST_WALKS and beaten.sum(axis=1).min() < _ENOUGH:
        batches = min(1 + beaten.shape[1] // (2 * _LANES), 8)
        bits = np.frombuffer(rng.bytes(batches * shocks.size * _LANES // 8), np.uint8)
        flips = np.unpackbits(bits).reshape(batches, shocks.size, _LANES)
        beaten = np.hstack([beaten, ~(evidence(shocks, weights, theta, flips) < observed)])
    return WalkTests(*map(_sequential_p_value, beaten[:, :MOST_WALKS]))


def _sequential_p_value(beaten: NDArray[np.bool_]) -> float:
    """Besag and Clifford's (1991), which is exact although the walks stop once enough have won."""
    wins = np.flatnonzero(beaten)
    if wins.size < _ENOUGH:
        return float(p_value_of_count(wins.size, beaten.size))
    return _ENOUGH / (1 + int(wins[_ENOUGH - 1]))


def ma_coefficient(returns: Floats) -> float:
    """θ of the MA(1) term that month averages and bid-ask bounces leave in returns."""
    rho = np.clip(first_autocorrelation(returns), -_MOST_AVERAGING, _MOST_AVERAGING)
    return float(2 * rho / (1 + np.sqrt(1 - 4 * rho**2)))


def evidence(shocks: Floats, weights: Floats, theta: float, flips: NDArray[np.uint8]) -> Floats:
    """[pull or trend, walk]. `flips`[batch, month, lane] is 1 where a walk turns a shock over."""
    sums = _allowing_for(_cross_products(shocks, weights, theta, flips), _CONSTANT, _LAST)
    sums /= sums[_RETURN, _RETURN] / shocks.size
    # A quicker average than these would overstate the recent pull, and so make room for a trend.
    beside_pull = _allowing_for(sums, _TREND + 1, _TREND + 2)
    t_trend = beside_pull[_TREND, _RETURN] / np.sqrt(beside_pull[_TREND, _TREND])
    return np.array([_gain_from_pull(sums), t_trend])


def _allowing_for(sums: Floats, *columns: int) -> Floats:
    """The sums of products of what is left once these regressors are taken out."""
    for column in columns:
        sums = sums - sums[:, column, None] * sums[None, column] / sums[column, column]
    return sums


def _gain_from_pull(sums: Floats) -> Floats:
    """Twice the log-likelihood ratio of the best pull, where trends may go on but not reverse.

    A negative response to the trend is a quick pull by another name. Left free, it would absorb
    the evidence for the strongest pulls.
    """
    slow = np.arange(_TREND + 1, _RETURN)
    mm, my = sums[_TREND, _TREND], sums[_TREND, _RETURN]
    dd, dm, dy = sums[slow, slow], sums[slow, _TREND], sums[slow, _RETURN]
    trend = np.maximum((dd * my - dm * dy) / (mm * dd - dm**2), 0)
    pull = np.minimum((dy - trend * dm) / dd, 0)
    gain: Floats = (trend * my + pull * dy - np.maximum(my, 0) ** 2 / mm).max(axis=0, initial=0)
    return gain


@kernel
def _cross_products(
    shocks: Floats, weights: Floats, theta: float, flips: NDArray[np.uint8]
) -> Floats:
    """The weighted sums of products of the regressors and the return, as [row, row, walk]."""
    rows, single = _RETURN + 1, np.float32
    batches, months, lanes = flips.shape
    out = np.empty((rows, rows, batches * lanes))
    for batch in range(batches):
        mean = np.zeros(lanes, single)
        for month in range(months):
            share = single(shocks[month] / months)
            for lane in range(lanes):
                mean[lane] += -share if flips[batch, month, lane] else share
        x, sums = np.zeros((rows, lanes), single), np.zeros((rows, rows, lanes), single)
        x[_CONSTANT] = 1
        for month in range(months):
            shock, weight = single(shocks[month]), single(weights[month])
            for lane in range(lanes):
                x[_RETURN, lane] = (-shock if flips[batch, month, lane] else shock) - mean[lane]
            for i in range(rows):
                for j in range(i + 1):
                    for lane in range(lanes):
                        sums[i, j, lane] += weight * x[i, lane] * x[j, lane]
            for i in range(len(_RATES)):  # the averages skip the last month, which has its own term
                rate = single(_RATES[i])
                for lane in range(lanes):
                    x[_TREND + i, lane] += rate * (x[_LAST, lane] - x[_TREND + i, lane])
            for lane in range(lanes):  # the derivative in θ, so that θ's error is allowed for
                x[_LAST, lane] = x[_RETURN, lane] - single(theta) * x[_LAST, lane]
        for i in range(rows):
            for j in range(rows):
                for lane in range(lanes):
                    out[i, j, batch * lanes + lane] = sums[max(i, j), min(i, j), lane]
    return out

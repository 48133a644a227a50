"""The exact filter: the value's whole distribution, as masses on a grid.

The grid is v0 + σV·j / density for whole numbers j. On it the value's random walk has no
parameters, so the gradient is the smoothed mean of the returns' own score. Each month keeps only
the window of j that holds any mass, and the windows lie end to end in flat arrays.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.records import Observed, Parameters, Values
from sweeplab.numerics.compile.elementary import exp
from sweeplab.numerics.compile.jit import inlined, kernel

_NEGLIGIBLE = 1e-20
_REACH = 7.5  # of one month's step, in σV
_DENSEST = 8.0


class _Grid(NamedTuple):
    density: float  # points per σV
    taps: Floats  # one side of a month's step
    widest: int  # window
    first: NDArray[np.int64]  # the j at which each month's window starts
    offsets: NDArray[np.int64]  # where it starts in the flat arrays
    predicted: Floats
    evidence: Floats  # the return's scaled density; the smoothed mass after the backward pass


class Lattice:
    """A grid that is fine enough for parameters like the given ones."""

    def __init__(self, parameters: Parameters, observed: Observed) -> None:
        self.observed = observed
        self.density = needed_density(parameters, observed)
        distances = np.arange(math.ceil(_REACH * self.density) + 1) / self.density
        taps = np.exp(-0.5 * distances**2)
        months = observed.returns.size + 1
        # As wide as a walk that is never observed. Only the part in use takes up memory.
        widest = math.ceil(20 * self.density * math.sqrt(months)) + 2 * taps.size
        self._grid = _Grid(
            density=self.density,
            taps=taps / (2 * taps.sum() - taps[0]),
            widest=widest,
            first=np.empty(months, np.int64),
            offsets=np.empty(months + 1, np.int64),
            predicted=np.empty(months * widest),
            evidence=np.empty(months * widest),
        )

    def log_likelihood(self, parameters: Parameters) -> float:
        return _forward(parameters, self.observed, self._grid)

    def score(self, parameters: Parameters) -> tuple[float, Floats]:
        """The log-likelihood, and its gradient in (κ, κ₃, β, log σN, v0) with σV tied to σN."""
        log_likelihood = self.log_likelihood(parameters)
        return log_likelihood, _backward(parameters, self.observed, self._grid).sum(axis=1)

    def values(self, parameters: Parameters) -> Values:
        """The means and standard deviations of the filtered and smoothed value."""
        self.score(parameters)
        grid, spacing = self._grid, parameters.sigma_v / self.density
        moments = []
        for mass in (grid.predicted, grid.evidence):
            mean, std = _window_moments(mass, grid.offsets)
            moments += [parameters.v0 + spacing * (grid.first + mean), spacing * std]
        return Values(*moments)


def needed_density(parameters: Parameters, observed: Observed) -> float:
    """Points per σV that resolve both a month's step and the sharpest return's evidence."""
    kappa, kappa3, _, sigma_n, sigma_v, _ = parameters
    largest = float(np.abs(observed.returns).max())
    steepest = abs(kappa) + 3 * (kappa3 * largest**2) ** (1 / 3)
    return min(1.15 * math.hypot(1, steepest * sigma_v / sigma_n), _DENSEST)


@inlined
def _value_demand(mispricing: float, kappa: float, kappa3: float) -> float:
    return -mispricing * (kappa3 * (mispricing * mispricing) + kappa)


@kernel
def _diffuse(padded: Floats, taps: Floats, result: Floats) -> None:
    """Convolve with one month's step. `padded` reaches `taps.size - 1` past each end."""
    reach = taps.size - 1
    centre, weight = padded[reach:], taps[0]
    for i in range(result.size):
        result[i] = weight * centre[i]
    for k in range(1, taps.size):
        left, right, weight = padded[reach - k :], padded[reach + k :], taps[k]
        for i in range(result.size):
            result[i] += weight * (left[i] + right[i])


@kernel
def _forward(parameters: Parameters, observed: Observed, grid: _Grid) -> float:
    kappa, kappa3, beta, sigma_n, sigma_v, v0 = parameters
    prices, returns, demand = observed
    density, taps, widest, first, offsets, all_predicted, all_evidence = grid
    spacing, reach, precision = sigma_v / density, taps.size - 1, 0.5 / (sigma_n * sigma_n)
    padded = np.zeros(widest + 4 * reach)
    updated = padded[2 * reach :]
    updated[0], low, high, origin = 1.0, 0, 1, 0
    offsets[0] = 0
    log_likelihood = -returns.size * (0.5 * math.log(2 * math.pi) + math.log(sigma_n))
    for t in range(returns.size + 1):
        width = high - low + 2 * reach
        origin += low - reach
        first[t], offsets[t + 1] = origin, offsets[t] + width
        predicted = all_predicted[offsets[t] : offsets[t + 1]]
        evidence = all_evidence[offsets[t] : offsets[t + 1]]
        for i in range(2 * reach):
            padded[low + i] = updated[high + i] = 0.0
        _diffuse(padded[low:], taps, predicted)
        if t == returns.size:
            for i in range(width):
                evidence[i] = 1.0
            break

        mispricing, push = prices[t] - v0 - spacing * origin, returns[t] - beta * demand[t]
        for i in range(width):
            error = push - _value_demand(mispricing - spacing * i, kappa, kappa3)
            evidence[i] = precision * error * error
        least = math.inf  # taken out of the exponent, lest an outlier's density underflow
        for i in range(0, width, 8):
            least = min(least, evidence[i])
        for i in range(width):
            evidence[i] = exp(least - evidence[i])
        total = 0.0
        for i in range(width):
            total += predicted[i] * evidence[i]
        log_likelihood += math.log(total) - least
        scale = 1.0 / total
        for i in range(width):
            evidence[i] *= scale
            updated[i] = predicted[i] * evidence[i]

        low, high = 0, width
        while high - low > 1:
            lightest = low if updated[low] < updated[high - 1] else high - 1
            if updated[lightest] > _NEGLIGIBLE and high - low + 2 * reach <= widest:
                break
            low, high = (low + 1, high) if lightest == low else (low, high - 1)
    return log_likelihood


@kernel
def _backward(parameters: Parameters, observed: Observed, grid: _Grid) -> Floats:
    """Smooth, and return the gradient as one sum for each place in the window, which vectorises."""
    kappa, kappa3, beta, sigma_n, sigma_v, v0 = parameters
    prices, returns, demand = observed
    density, taps, widest, first, offsets, all_predicted, all_evidence = grid
    spacing, reach, precision = sigma_v / density, taps.size - 1, 1.0 / (sigma_n * sigma_n)
    sums, future, ahead = np.zeros((5, widest)), np.empty(widest), np.empty(widest)
    for i in range(widest):
        future[i] = 1.0
    for t in range(returns.size, -1, -1):
        predicted = all_predicted[offsets[t] : offsets[t + 1]]
        smoothed = all_evidence[offsets[t] : offsets[t + 1]]
        for i in range(predicted.size):
            ahead[i] = smoothed[i] * future[i]
        for i in range(predicted.size):
            smoothed[i] = predicted[i] * ahead[i]
        if t > 0:  # the points that were dropped on the way forward have no future
            for i in range(offsets[t] - offsets[t - 1]):
                future[i] = 0.0
            low = first[t] + reach - first[t - 1]
            _diffuse(ahead, taps, future[low : low + predicted.size - 2 * reach])
        if t < returns.size:
            wander, u = spacing * first[t], demand[t]
            push, start = returns[t] - beta * u, prices[t] - v0 - wander
            for i in range(predicted.size):
                mispricing = start - spacing * i
                error = push - _value_demand(mispricing, kappa, kappa3)
                slope = 3.0 * kappa3 * (mispricing * mispricing) + kappa
                pull = smoothed[i] * precision * error
                sums[0, i] -= pull * mispricing
                sums[1, i] -= pull * mispricing * mispricing * mispricing
                sums[2, i] += pull * u
                sums[3, i] += pull * (error + slope * (wander + spacing * i)) - smoothed[i]
                sums[4, i] += pull * slope
    return sums


@kernel
def _window_moments(masses: Floats, offsets: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """The mean place within each window, and its standard deviation."""
    means, stds = np.empty(offsets.size - 1), np.empty(offsets.size - 1)
    for t in range(means.size):
        window, total, moment, square = masses[offsets[t] : offsets[t + 1]], 0.0, 0.0, 0.0
        for i in range(window.size):
            total += window[i]
            moment += window[i] * i
            square += window[i] * i * i
        means[t] = moment / total
        stds[t] = math.sqrt(max(square / total - means[t] * means[t], 0.0))
    return means, stds

"""γ, from the response of the next return to the trend. Its slope γ̃ is γ·sd(m).

The data tell the response's mean steepness, but seldom where it saturates. Assuming saturation
raises βγ, and with it the chance of reporting cycles. So only as much is admitted as the
likelihood needs.

The scatter is first shared out between a few hundred nodes, so that the searches cost the same
for one short series as for a whole class.
"""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.ratio_profile import DROP
from sweeplab.numerics.calibration.records import Dedrifted, spread
from sweeplab.numerics.compile.elementary import tanh
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.small_matrices import assign, damped_step

STRAIGHT = 0.1  # 3% below a straight line at three deviations; the paper has about 0.06

_NODES = 161
_CENTRE = _NODES // 2
# Evenly spaced in x / (2 + |x|): close together where the data are, and reaching any outlier.
_SQUASHED = np.linspace(-1, 1, _NODES) * (1 - 1e-6)
_POSITIONS = 2 * _SQUASHED / (1 - np.abs(_SQUASHED))
_SLOPES = STRAIGHT * 2 ** (np.arange(85) / 12)
_EDGES = [0.0, *np.sqrt(_SLOPES[1:] * _SLOPES[:-1]).tolist(), math.inf]
_DEMANDS = np.tanh(np.outer(_POSITIONS, _SLOPES))
_SQUARES = _DEMANDS**2
_JUMPS = np.diff(_DEMANDS, axis=0, append=1) ** 2
_STARTING_SLOPES = (0.5, 1.5, 5.0)
_STEP = 20.0  # a steeper curve jumps between two nodes


class Curve(NamedTuple):
    """The paper's Eq. 16: r / sd(r) ≈ offset + amplitude · tanh(slope · m / sd(m) + shift)."""

    offset: float
    amplitude: float
    slope: float
    shift: float
    slope_se: float


class Response:
    """What one series, or several that share a γ̃, say about it.

    `low` to `high` is its 95% interval, which runs to 0 if the response may be straight, and to
    infinity if it may be a step.
    """

    def __init__(self, group: Iterable[Dedrifted]) -> None:
        self._nodes, self._log_likelihoods = np.zeros((2, _NODES)), np.zeros(_SLOPES.size)
        self._squares = 0.0
        for series in group:
            self._add(series)
        inside = np.flatnonzero(self._log_likelihoods >= self._log_likelihoods.max() - DROP)
        self._gentlest = float(_SLOPES[inside[0]])
        self.low, self.high = _EDGES[inside[0]], _EDGES[inside[-1] + 1]
        self.identified = self.low > 0 and self.high < math.inf

    def _add(self, series: Dedrifted) -> None:
        """At each γ̃, regress r on 1, p and the demand: the linear model with a constant value."""
        trend, prices, returns = series.trend[:-1], series.prices[:-1], series.returns
        months, scaled = returns.size, returns / spread(returns)
        prices = (prices - prices.sum() / months) / spread(prices)
        nodes = _bin_linearly(trend / spread(trend), scaled, prices)
        ones, with_returns, with_prices = nodes[:3] @ _DEMANDS
        mean, pull = scaled.sum() / months, scaled @ prices / months
        shared = with_returns - mean * ones - pull * with_prices
        own = nodes[0] @ _SQUARES - nodes[3] @ _JUMPS - (ones**2 + with_prices**2) / months
        left = months * (1 - pull**2) - shared**2 / np.maximum(own, 1e-12)
        self._log_likelihoods -= months / 2 * np.log(np.maximum(left, 1e-12))
        self._nodes += nodes[:2]
        self._squares += months * (1 + mean**2)

    def estimate(self) -> tuple[float, float]:
        """γ̃ and its standard error. Unless it is identified, the gentlest that the data allow."""
        if not self.identified:
            return self._gentlest, math.nan
        # The paper's curve leaves out the pull towards value, which misleads it on cycles.
        if max(self.low, self.curve.slope_se) <= self.curve.slope <= self.high:
            return self.curve.slope, self.curve.slope_se
        return float(_SLOPES[self._log_likelihoods.argmax()]), (self.high - self.low) / (2 * 1.96)

    @functools.cached_property
    def curve(self) -> Curve:
        counts, totals = self._nodes
        used = counts > 0
        nodes = _POSITIONS[used], counts[used], totals[used]
        curves = np.array([(0.0, 0.1, slope, 0.0) for slope in _STARTING_SLOPES])
        ends = [(*_least_squares(curve, *nodes), curve.tolist()) for curve in curves]
        cost, slope_variance, (offset, amplitude, slope, shift) = min(ends)
        variance = slope_variance * (self._squares + cost) / (counts.sum() - 4)
        sign = math.copysign(1, slope)
        error = math.sqrt(variance) if variance > 0 else math.inf
        return Curve(offset, sign * amplitude, sign * slope, sign * shift, error)


@kernel
def _bin_linearly(trend: Floats, returns: Floats, prices: Floats) -> Floats:
    """Add each month to its two nearest nodes.

    The rows sum 1, the returns, the prices, and at the lower node the product of the two shares,
    which makes the sum of squares of a curve that is interpolated between nodes exact.
    """
    nodes = np.zeros((4, _NODES))
    for t in range(returns.size):
        place = _CENTRE * (1.0 + trend[t] / (2.0 + abs(trend[t])))
        node = int(place) if 0.0 <= place < _NODES - 1 else _NODES - 2
        share, month = place - node, (1.0, returns[t], prices[t])
        for row in range(3):
            nodes[row, node] += (1.0 - share) * month[row]
            nodes[row, node + 1] += share * month[row]
        nodes[3, node] += share * (1.0 - share)
    return nodes


@kernel
def _least_squares(
    curve: Floats, positions: Floats, counts: Floats, totals: Floats
) -> tuple[float, float]:
    """Move `curve` to a minimum by Levenberg–Marquardt.

    Returns the sum of squares less that of the returns, and the slope's unscaled variance.
    """
    trial, demands = np.empty(4), np.empty(positions.size)
    normal, descent = np.zeros((4, 4)), np.zeros(4)
    assign(trial, curve)
    least, damping = math.inf, 0.1
    for _ in range(100):
        offset, amplitude, slope, shift = trial[0], trial[1], trial[2], trial[3]
        for node in range(positions.size):
            demands[node] = tanh(slope * positions[node] + shift)
        cost = 0.0
        for node in range(positions.size):
            fitted = offset + amplitude * demands[node]
            cost += fitted * (counts[node] * fitted - 2.0 * totals[node])
        if cost < least:
            gain, least, damping = least - cost, cost, damping / 5
            for i in range(4):
                curve[i], descent[i] = trial[i], 0.0
                for j in range(4):
                    normal[i, j] = 0.0
            for node in range(positions.size):
                demand, count = demands[node], counts[node]
                steepness = amplitude * (1.0 - demand * demand)
                column = (1.0, demand, steepness * positions[node], steepness)
                residual = totals[node] - count * (offset + amplitude * demand)
                for i in range(4):
                    descent[i] += column[i] * residual
                    for j in range(4):
                        normal[i, j] += count * column[i] * column[j]
            if gain < 1e-6 or abs(slope) > _STEP:
                break
        else:
            damping *= 8
            if damping > 1e6:
                break
        step = damped_step(normal, descent, damping)
        for i in range(4):
            trial[i] = curve[i] + step[i]
    unit = np.zeros(4)
    unit[2] = 1.0
    return least, damped_step(normal, unit, 0.0)[2]

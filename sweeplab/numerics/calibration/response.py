"""γ, from the response of the next return to the trend: the paper's Eqs. 16 and 17.

The scatter is first shared out between a few hundred nodes, so that the search costs the same
for one short series as for a whole class.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.calibration.newton import damped_step
from sweeplab.numerics.calibration.records import Array
from sweeplab.numerics.elementary import tanh
from sweeplab.numerics.jit import kernel

_NODES = 161
_CENTRE = _NODES // 2
# Evenly spaced in x / (2 + |x|): close together where the data are, and reaching any outlier.
_SQUASHED = np.linspace(-1, 1, _NODES) * (1 - 1e-6)
_POSITIONS = 2 * _SQUASHED / (1 - np.abs(_SQUASHED))
_STARTING_SLOPES = (0.5, 1.5, 5.0)
_STEEPEST = 20.0  # beyond this the curve is a step between two nodes


class Response(NamedTuple):
    """r / sd(r) ≈ offset + amplitude · tanh(slope · m / sd(m) + shift)."""

    offset: float
    amplitude: float
    slope: float
    shift: float
    slope_se: float

    @property
    def identified(self) -> bool:
        """Whether the slope exceeds its error, and belongs to a bend among the data."""
        return self.slope_se <= self.slope < _STEEPEST and abs(self.shift) <= 2 * self.slope

    @property
    def usable_slope(self) -> float:
        """The paper's γ̃, or 1 where the data do not tell."""
        return self.slope if self.identified else 1.0


def fit_response(series: Iterable[tuple[Array, Array]]) -> Response:
    """Fit one curve to the (trend, next return) pairs of one asset or of several."""
    counts, totals, squares = np.zeros(_NODES), np.zeros(_NODES), 0.0
    for trend, returns in series:
        squares += _share_out(trend, spread(trend), returns, spread(returns), counts, totals)
    used = counts > 0
    nodes = _POSITIONS[used], counts[used], totals[used]
    curves = np.array([(0.0, 0.1, slope, 0.0) for slope in _STARTING_SLOPES])
    ends = [_least_squares(curve, *nodes) for curve in curves]
    best = min(range(len(ends)), key=lambda start: ends[start][0])
    (cost, slope_variance), (offset, amplitude, slope, shift) = ends[best], curves[best].tolist()
    variance = slope_variance * (squares + cost) / (counts.sum() - 4)
    sign = math.copysign(1, slope)
    error = math.sqrt(variance) if variance > 0 else math.inf
    return Response(offset, sign * amplitude, sign * slope, sign * shift, error)


def spread(sample: Array) -> float:
    """`sample.std()`, without the overhead that would show in a null test."""
    centred = sample - sample.sum() / sample.size
    return math.sqrt(centred @ centred / sample.size)


@kernel
def _share_out(
    trend: Array, trend_sd: float, returns: Array, return_sd: float, counts: Array, totals: Array
) -> float:
    """Add each point to its two nearest nodes, and return the scaled returns' sum of squares."""
    squares = 0.0
    for t in range(returns.size):
        place = _CENTRE * (1.0 + trend[t] / (2.0 * trend_sd + abs(trend[t])))
        node = int(place) if 0.0 <= place < _NODES - 1 else _NODES - 2
        share, y = place - node, returns[t] / return_sd
        counts[node] += 1.0 - share
        counts[node + 1] += share
        totals[node] += (1.0 - share) * y
        totals[node + 1] += share * y
        squares += y * y
    return squares


@kernel
def _least_squares(
    curve: Array, positions: Array, counts: Array, totals: Array
) -> tuple[float, float]:
    """Move `curve` to a minimum by Levenberg–Marquardt.

    Returns the sum of squares less that of the returns, and the slope's unscaled variance.
    """
    trial, bends = np.empty(4), np.empty(positions.size)
    normal, descent = np.zeros((4, 4)), np.zeros(4)
    for i in range(4):
        trial[i] = curve[i]
    least, damping = math.inf, 0.1
    for _ in range(100):
        offset, amplitude, slope, shift = trial[0], trial[1], trial[2], trial[3]
        for node in range(positions.size):
            bends[node] = tanh(slope * positions[node] + shift)
        cost = 0.0
        for node in range(positions.size):
            fitted = offset + amplitude * bends[node]
            cost += fitted * (counts[node] * fitted - 2.0 * totals[node])
        if cost < least:
            gain, least, damping = least - cost, cost, damping / 5
            for i in range(4):
                curve[i], descent[i] = trial[i], 0.0
                for j in range(4):
                    normal[i, j] = 0.0
            for node in range(positions.size):
                bend, count = bends[node], counts[node]
                steepness = amplitude * (1.0 - bend * bend)
                column = (1.0, bend, steepness * positions[node], steepness)
                residual = totals[node] - count * (offset + amplitude * bend)
                for i in range(4):
                    descent[i] += column[i] * residual
                    for j in range(4):
                        normal[i, j] += count * column[i] * column[j]
            if gain < 1e-7:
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

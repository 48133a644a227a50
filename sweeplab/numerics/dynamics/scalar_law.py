"""The stationary law of one state, by quadrature: ρ ∝ exp(∫ 2a/b²) / b², for dx = a dt + b dW.

The state lives between the nearest points where its noise vanishes. Nodes crowd geometrically
towards such a boundary, and thin out geometrically towards infinity, so heavy tails are followed
far out.
"""

from collections.abc import Callable, Mapping

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.calculus import evaluate
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.marginals import Law, Marginal, moments_apart, moments_of

TOLERANCE = 1e-4  # between two grids, of the cumulative distribution and of each moment
_FARTHEST = 1e30
_NODES = [2**power + 1 for power in range(12, 21)]
_NEGLIGIBLE = 1e-16  # of the largest mass at a node

Terms = Callable[[Floats], Floats]  # the drift and then each shock's coefficient, at some points
Stretch = Callable[[Floats], tuple[Floats, Floats]]


class NoLawError(Exception):
    """The mass runs off to infinity, or piles up where the noise vanishes."""


def _first_pole(terms: Terms, points: Floats) -> float | None:
    """The first place along the points where the drift changes sign by way of infinity."""
    drift = terms(points)[0]
    turns = np.flatnonzero(np.sign(drift[1:]) * np.sign(drift[:-1]) < 0)[:8]
    near, far = points[turns], points[turns + 1]
    for _ in range(60 * bool(turns.size)):
        middle = (near + far) / 2
        is_before = np.sign(terms(middle)[0]) == np.sign(drift[turns])
        near, far = np.where(is_before, middle, near), np.where(is_before, far, middle)
    is_pole = abs(terms(near)[0]) > 1e6 * np.fmin(abs(drift[turns]), abs(drift[turns + 1]))
    is_pole &= abs(terms(near)[0]) > 1e6
    return float(far[is_pole][0]) if is_pole.any() else None


def _boundary(terms: Terms, start: float, side: int) -> float:
    """The last point on one side of the start that the noise reaches, short of any pole."""
    points = start + side * np.r_[0, np.geomspace(1e-9 * max(abs(start), 1e-3), _FARTHEST, 4096)]
    if side * start < 0:  # zero is the usual boundary, and a double root would not change sign
        points = side * np.sort(side * np.r_[points, 0.0])
    if (pole := _first_pole(terms, points)) is not None:
        points = np.r_[points[side * points < side * pole], pole]
    for attempt in range(40):
        noise = terms(points)[1:]
        # The shocks' coefficients all vanish, or all turn round, or are undefined.
        is_beyond = ~(
            np.sum(np.sign(noise[:, 1:]) * np.sign(noise[:, :-1]), axis=0)
            > -np.count_nonzero(noise[:, 1:], axis=0)
        )
        if not is_beyond.any():
            return side * np.inf if attempt == 0 and pole is None else float(points[-1])
        last = int(np.argmax(is_beyond))
        if points[last + 1] == 0 and not noise[:, last + 1].any() and noise[:, last].any():
            near = terms(np.array([points[last] * 1e-30]))[1:]
            if (np.sign(near[:, 0]) == np.sign(noise[:, last])).all():
                return 0.0
        points = np.linspace(points[last], points[last + 1], 17)
    return float(points[-1])


def _mapping(low: float, high: float, centre: float, scale: float) -> Stretch:
    """From a coordinate u to the state and its slope. Near u = 0 that is centre + scale · u."""

    def stretched(u: Floats) -> tuple[Floats, Floats]:
        if low == -np.inf and high == np.inf:
            return centre + scale * np.sinh(u), scale * np.cosh(u)
        # The logarithm of the distance from a boundary, or of the two distances' ratio.
        below, above = centre - low, high - centre
        rate = scale * (1 / below + 1 / above)
        change, slope = (
            np.arcsinh(rate * np.sinh(u)),
            rate * np.cosh(u) / np.hypot(1, rate * np.sinh(u)),
        )
        if high == np.inf or low == -np.inf:
            distance = below * np.exp(change) if high == np.inf else above * np.exp(-change)
            return (low + distance if high == np.inf else high - distance), distance * slope
        ratio = below / above * np.exp(change)
        share = ratio / (1 + ratio)
        return low + (high - low) * share, (high - low) * share / (1 + ratio) * slope

    return stretched


def _integral(values: Floats, step: float) -> Floats:
    """To the fourth order, but kept from the overshoots at a kink that would pass for modes."""
    ends = np.array([values[:-1], values[1:]]) * step
    curvature = np.pad(np.diff(values, 2), 1, "edge")
    pieces = ends.mean(axis=0) - step * (curvature[:-1] + curvature[1:]) / 24
    return np.cumulative_sum(np.clip(pieces, *np.sort(ends, axis=0)), include_initial=True)


def _masses(terms: Terms, mapping: Stretch, u: Floats) -> tuple[Floats, Floats]:
    """The state at each node, and the mass per unit of u over its largest value."""
    x, slope = mapping(u)
    drift, *noise = terms(x)
    variance = np.sum(np.square(noise), axis=0)
    force = np.nan_to_num(2 * drift / variance * slope, nan=0, posinf=1e250, neginf=-1e250)
    # Outwards from the centre, since the far tails' huge terms would swamp a sum that began there.
    middle, step = min(max(int(np.argmin(abs(u))), 2), len(u) - 3), u[1] - u[0]
    left, right = _integral(force[middle::-1], step), _integral(force[middle:], step)
    logs = np.nan_to_num(
        np.r_[-left[:0:-1], right] + np.log(slope / variance), nan=-np.inf, posinf=-np.inf
    )
    return x, np.exp(logs - logs.max())


def scalar_law(
    equations: Equations, parameters: Mapping[str, float], start: float, crossings: int = 0
) -> Law | None:
    """The law, or None if the state has no noise at its start or no grid resolves the law."""
    roots = [*equations.drift, *equations.diffusion[0]]

    def terms(x: Floats) -> Floats:
        values = evaluate(roots, {**parameters, equations.states[0]: x})
        return np.array(np.broadcast_arrays(*values, x)[:-1])

    with np.errstate(all="ignore"):
        drift, *noise = terms(np.array([start]))[:, 0]
        if not np.sum(np.square(noise)) > 0 and drift:  # a start on a boundary leaves it at once
            start += np.sign(drift) * 1e-6 * max(abs(start), 1e-3)
        if not np.sum(np.square(terms(np.array([start]))[1:])) > 0:
            return None
        low, high = _boundary(terms, start, -1), _boundary(terms, start, 1)
        centre, scale = start, 1e-6 * min(max(abs(start), 1e-3), start - low, high - start)
        for _ in range(4):  # move the nodes to where the mass is
            mapping = _mapping(low, high, centre, scale)
            u = np.linspace(-1, 1, _NODES[0]) * np.arcsinh(_FARTHEST * max(1, abs(centre)) / scale)
            x = mapping(u)[0]
            # Nodes that rounding has merged with a boundary are dropped.
            u = u[np.minimum(x - low, high - x) > 1e-13 * abs(x)]
            x, masses = _masses(terms, mapping, u)
            if (masses[[0, -1]] > 0.999 * masses[[1, -2]] + 1e-100).any():
                edge, side = (low, -1) if masses[0] > masses[-1] else (high, 1)
                beyond = edge + side * 1e-6 * max(abs(edge), 1e-3)
                # The drift may carry the state across a point without noise, and keep it there.
                is_carried = (side * terms(np.array([edge, beyond]))[0] > 0).all()
                if is_carried and np.isfinite(edge) and crossings < 3:
                    return scalar_law(equations, parameters, beyond, crossings + 1)
                raise NoLawError
            cumulative = np.cumsum(masses)
            places = np.searchsorted(cumulative, cumulative[-1] * np.array([0.25, 0.5, 0.75]))
            lower, centre, upper = x.take(places + np.array([-1, 0, 1]), mode="clip")
            scale = min(upper - lower, centre - low, high - centre)
        ends = u.take(np.flatnonzero(masses)[[0, -1]] + np.array([-3, 3]), mode="clip")
        previous = None
        for count in _NODES:
            u = np.linspace(ends[0], ends[1], count)
            x, masses = _masses(terms, mapping, u)
            if max(masses[0], masses[-1]) > TOLERANCE * masses.sum() * (u[1] - u[0]):
                break
            found = _marginal(masses, x, mapping(u)[1], u)
            if previous is not None:
                gap = abs(
                    np.interp(previous.points, found.points, found.cumulative) - previous.cumulative
                )
                error = np.nanmax([gap.max(), *moments_apart(found.moments, previous.moments)])
                if error < TOLERANCE:
                    return Law([found], float(error))
            previous = found
    return None


def _marginal(masses: Floats, x: Floats, slope: Floats, u: Floats) -> Marginal:
    shares = masses / masses.sum()
    moments = moments_of(x, shares)
    # A moment exists only if its integrand has died out by the last nodes.
    for order in range(1, 5):
        weights = shares * abs(x - x[np.argmax(shares)]) ** order
        if not max(weights[0], weights[-1]) < 1e-6 * weights.sum() * (u[1] - u[0]):
            moments[order - 1 :] = np.nan
    first, last = np.flatnonzero(masses > _NEGLIGIBLE)[[0, -1]]
    kept = slice(max(first - 1, 0), last + 2)
    density, cumulative = shares / (slope * (u[1] - u[0])), np.cumsum(shares) - shares / 2
    return Marginal(x[kept], density[kept], cumulative[kept], moments)

"""Fixed points of the noiseless model and their stability, in closed form.

The fixed point of interest is the origin, or the positive well where there are wells.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Bools, Floats

_ROUNDING = 4 * np.finfo(float).eps
_SMALL_CYCLE = 1e-3  # the size of the terms that the normal form leaves out


class Models(NamedTuple):
    """The parameters of the drift, one value a cell."""

    kappa: Floats
    kappa3: Floats
    beta: Floats
    gamma: Floats
    alpha: Floats

    def take(self, cells: NDArray[Any]) -> "Models":
        return Models(*(values[cells] for values in self))

    @property
    def is_restored(self) -> Bools:
        """Whether value investors win far from value, which makes a noisy model stationary."""
        return (self.kappa > 0) | (self.kappa3 > 0)

    @property
    def well(self) -> Floats:
        """The positive mispricing at which value investors rest, or 0 if there is none."""
        return np.sqrt(np.maximum(-self.kappa, 0) / np.where(self.kappa3 > 0, self.kappa3, np.inf))

    @property
    def may_circle_wells(self) -> Bools:
        """Whether a large cycle may surround the wells. For βγ ≤ 1, a Lyapunov function bars it."""
        return (self.well > 0) & (self.beta * self.gamma > 1)


class FixedPoints(NamedTuple):
    position: Floats  # of the positive well, or 0
    slope: Floats  # k, the pull of value investors there
    eigenvalues: NDArray[np.complex128]  # shape (cells, 3), the least stable first
    hopf_margin: Floats  # positive on the stable side
    flip_margin: Floats  # likewise; infinite in continuous time

    @property
    def is_stable(self) -> Bools:
        """On a boundary itself, the cubic terms decide, and they are taken to attract."""
        return (self.slope >= 0) & (self.hopf_margin >= 0) & (self.flip_margin > 0)


def fixed_points(models: Models, lag: int | None) -> FixedPoints:
    kappa, _, beta, gamma, alpha = models
    position = models.well
    slope, gain = np.where(position > 0, -2 * kappa, kappa), alpha * (beta * gamma)
    margin = _hopf_margin(slope, gain, alpha, lag)
    margin[np.abs(margin) <= _ROUNDING * (np.abs(slope) + np.abs(gain) + alpha)] = 0.0
    if lag is None:
        flip_margin = np.full_like(slope, np.inf)
    else:
        flip_margin = (2 - slope) * (2 - alpha) + (-2 if lag else 2) * gain
    if lag:
        # Jury's test also bounds the product of the three multipliers.
        margin = np.where(np.abs(gain) >= 1, np.minimum(margin, 1 - np.abs(gain)), margin)
    return FixedPoints(position, slope, _eigenvalues(slope, gain, alpha, lag), margin, flip_margin)


def _hopf_margin(slope: Floats, gain: Floats, alpha: Floats, lag: int | None) -> Floats:
    """Zero where a complex pair of eigenvalues turns unstable. `gain` is αβγ."""
    if lag is None:
        return slope + (alpha - gain)
    if lag == 0:
        return slope * (1 - alpha) + (alpha - gain)
    return slope * (1 - alpha + gain) + (alpha - gain) * (1 + gain)


def _eigenvalues(
    slope: Floats, gain: Floats, alpha: Floats, lag: int | None
) -> NDArray[np.complex128]:
    """Rates in continuous time and multipliers for the map, which are one more than its rates."""
    trace, determinant = gain - alpha - slope, alpha * slope
    if lag:
        companion = np.zeros((slope.size, 3, 3))
        companion[:, 0] = np.stack([-1 - alpha - slope, trace - determinant, -determinant], axis=1)
        companion[:, 1, 0] = companion[:, 2, 1] = 1
        rates = np.linalg.eigvals(companion).astype(complex)
        # Rounding splits a double root into a complex pair.
        rates.imag[np.abs(rates.imag) < 1e-7 * np.abs(rates.real)] = 0
    else:
        discriminant = trace**2 - 4 * determinant
        discriminant[np.abs(discriminant) <= 4 * _ROUNDING * trace**2] = 0
        large = (trace + np.where(trace < 0, -1, 1) * np.sqrt(discriminant.astype(complex))) / 2
        small = np.divide(determinant, large, out=large.conj(), where=discriminant > 0)
        rates = np.stack([large, small, np.full_like(large, complex(np.nan, np.nan))], axis=1)
    values = rates if lag is None else 1 + rates
    growth = values.real if lag is None else np.abs(values)
    return np.take_along_axis(values, np.lexsort((-values.imag, -growth)), axis=1)


def newborn_cycles(
    models: Models, points: FixedPoints, lag: int | None
) -> tuple[Floats, Floats, Bools]:
    """The normal form's amplitude and period around an unstable origin, and where they hold.

    On a small cycle the cubic term adds to κ and saturation takes from βγ, on average just enough
    to bring the Hopf margin back to zero.
    """
    kappa, kappa3, beta, gamma, alpha = models
    leading, margin, gain = points.eigenvalues[:, 0], points.hopf_margin, alpha * beta * gamma
    frequency = leading.imag if lag is None else np.angle(leading)
    rate = 1j * frequency if lag is None else np.exp(1j * frequency) - 1
    with np.errstate(all="ignore"):  # far from the boundary the formulae mean nothing
        stiffening = 0.75 * kappa3
        saturation = 0.25 * np.abs(gamma * alpha * rate / (rate + alpha)) ** 2
        by_slope = 1.0 if lag is None else 1 - alpha + lag * gain
        by_gain = 1 - alpha - kappa + 2 * gain if lag else 1.0
        square = -margin / (by_slope * stiffening + by_gain * gain * saturation)
        neglected = np.max(
            [-margin / frequency, 4 * square * saturation, square * stiffening / kappa], axis=0
        )
        applies = (kappa > 0) & (gain > 0) & (margin < 0) & (frequency > 0) & (square > 0)
        if lag is not None:
            applies &= frequency < 1.4  # at a period of four months, a resonance joins in
        amplitude = np.where(applies, np.sqrt(square), np.nan)
        return amplitude, 2 * np.pi / frequency, applies & (neglected < _SMALL_CYCLE)


def largest_swing(models: Models) -> Floats:
    """A mispricing beyond which value investors outweigh saturated trend followers."""
    kappa, kappa3, beta = models[:3]
    with np.errstate(all="ignore"):  # a zero coefficient gives no bound
        linear = np.where(kappa > 0, np.abs(beta) / kappa, np.inf)
        cubic = np.sqrt(np.maximum(-kappa, 0) / kappa3) + np.cbrt(np.abs(beta) / kappa3)
    bound: Floats = np.fmin(linear, cubic)
    return bound


def linear_range(models: Models) -> Floats:
    """A distance from the fixed point within which neither nonlinearity matters much."""
    with np.errstate(all="ignore"):
        cubic = np.sqrt(np.abs(models.kappa) / models.kappa3)
        saturating = 1 / (models.gamma * models.alpha)
    reach = np.fmin(np.where(cubic > 0, cubic, np.inf), saturating)
    return 0.02 * np.where(np.isfinite(reach), reach, 1.0)


class Cycles(NamedTuple):
    """The attracting oscillations of each cell, and the size of its outermost one."""

    small: Bools  # one around each well
    large: Bools  # one through both signs of the mispricing
    amplitude: Floats
    period: Floats
    escaped: Bools
    unsettled: Bools

"""The restricted likelihood, which integrates the drift out instead of subtracting it.

Subtracting a polynomial removes the slowest movements of the price, and those are all that tells
σV. In the linearised model, with b = βγ, ρ = 1 − α and L the lag operator, returns are ARMA:

    [(1 − (1 − κ)L)(1 − ρL) − bα L^(1+lag) (1 − L)] r = (1 − ρL)(κσV η + σN (1 − L) ε)

The last bracket is one moving average, 1 − ωL. Month-averaged prices add a factor 1 + θL.
"""

import math
from collections.abc import Callable

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.drift import polynomial_basis
from sweeplab.numerics.calibration.gaussian import fold_product
from sweeplab.numerics.calibration.ratio_profile import TRIAL_RATIOS
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.small_matrices import least_squares, log_determinant

AVERAGING = 2 - math.sqrt(3)  # θ of a random walk's averages over whole months
KAPPA_RANGE = (1e-4, 1.5)
TYPICAL_RATIO = 4.0

_SCAN = np.log([KAPPA_RANGE[0], 0.003, 0.01, 0.03, 0.08, 0.2, 0.5, 1.0]).tolist()
_LOWEST, _HIGHEST = _SCAN[0], math.log(KAPPA_RANGE[1])
_KAPPA_NUDGE, _TREND_NUDGE = 0.02, 0.005

Surface = Callable[[float, float], float]
"""The log-likelihood at log κ and βγ."""


class Restricted:
    """One series' restricted likelihood, with the noise's scale profiled out."""

    def __init__(self, log_prices: Floats, drift_order: int, alpha: float, lag: int) -> None:
        slopes = np.diff(polynomial_basis(log_prices.size, drift_order)[1:]).T
        self._columns = np.zeros((len(slopes) + 3, drift_order + 1))
        self._columns[3:] = np.column_stack([np.linalg.qr(slopes)[0], np.diff(log_prices)])
        self._alpha, self._lag = alpha, lag

    def surface(self, noise_ratio: float, averaged: bool) -> Surface:
        alpha, lag, theta = self._alpha, self._lag, AVERAGING * averaged
        white = np.zeros_like(self._columns)

        def log_likelihood(log_kappa: float, trend: float) -> float:
            ar, ma = lag_polynomials(math.exp(log_kappa), trend, alpha, lag, noise_ratio, theta)
            log_det = _whiten(self._columns, ar, _covariances(ar, ma), white)
            if not math.isfinite(log_det):
                return -math.inf
            return _regress(white.T @ white, log_det, len(white) - 3)

        return log_likelihood

    def looks_averaged(self) -> bool:
        """Whether month averages explain the returns better than month ends do."""
        surfaces = (self.surface(TYPICAL_RATIO, kind) for kind in (False, True))
        ends, averages = (_maximise(surface, -4.0, 0.0) for surface in surfaces)
        return averages[0] > ends[0]

    def profile(self, averaged: bool) -> Floats:
        """Rows of log-likelihood, κ and βγ, each maximised at every one of `TRIAL_RATIOS`."""
        profile, log_kappa, trend = np.empty((3, TRIAL_RATIOS.size)), -4.0, 0.0
        for column, ratio in reversed(list(enumerate(TRIAL_RATIOS.tolist()))):
            log_likelihood, log_kappa, trend = _maximise(
                self.surface(ratio, averaged), log_kappa, trend
            )
            profile[:, column] = log_likelihood, math.exp(log_kappa), trend
        return profile


def _maximise(surface: Surface, x: float, b: float) -> tuple[float, float, float]:
    """The log-likelihood, x = log κ and b at the maximum, from a guess and from any other peak.

    A random walk, at the lowest κ, is often one peak, and mean reversion another.
    """
    ends = [_climb(surface, x, b if surface(x, b) > -math.inf else 0.0)]
    _, x, b = ends[0]
    scanned = [-math.inf, *(surface(start, b) for start in _SCAN), -math.inf]
    for i, start in enumerate(_SCAN):
        is_peak = scanned[i] < scanned[i + 1] > scanned[i + 2]
        if scanned[i + 1] > ends[0][0] or (is_peak and abs(start - x) > 1):
            ends.append(_climb(surface, start, b))
    if x < _SCAN[1]:  # the peak of mean reversion may show only at a larger b
        ends.append(_climb(surface, _SCAN[3], b))
    return max(ends)


def _climb(surface: Surface, x: float, b: float) -> tuple[float, float, float]:
    """Newton's steps. Unstable models are at −∞, which scipy's line searches do not survive."""
    log_likelihood, h, k = surface(x, b), _KAPPA_NUDGE, _TREND_NUDGE
    for _ in range(40):
        east, west = surface(x + h, b), surface(x - h, b)
        north, south = surface(x, b + k), surface(x, b - k)
        curvature_xb = (east + north - log_likelihood - surface(x + h, b + k)) / (h * k)
        if not math.isfinite(curvature_xb + west + south):
            break
        slope_x, slope_b = (east - west) / (2 * h), (north - south) / (2 * k)
        # Where the surface is not concave, the sizes of the curvatures still set a fair step.
        curvature_b = abs(2 * log_likelihood - north - south) / k**2 + 1e-9
        curvature_x = (
            abs((2 * log_likelihood - east - west) / h**2 - curvature_xb**2 / curvature_b) + 1e-9
        )
        dx = (slope_x - curvature_xb * slope_b / curvature_b) / curvature_x
        dx = min(max(dx, -1.5, _LOWEST - x), 1.5, _HIGHEST - x)
        db = (slope_b - curvature_xb * dx) / curvature_b
        for _ in range(10):
            if (reached := surface(x + dx, b + db)) > log_likelihood:
                break
            dx, db = dx / 2, db / 2
        else:
            break
        gain, log_likelihood, x, b = reached - log_likelihood, reached, x + dx, b + db
        if gain < 1e-3:
            break
    return log_likelihood, x, b


@kernel
def _covariances(ar: Floats, ma: Floats) -> Floats:
    """By lag up to 3: of r with r, of ar(L)r with earlier r, and of ar(L)r with itself.

    They are NaN if the model is unstable.
    """
    # Levinson's recursion run backwards gives the partial autocorrelations of 1 / ar(L).
    third = -ar[3]
    first = -(ar[1] + third * ar[2]) / (1.0 - third * third)
    second = -(ar[2] + third * ar[1]) / (1.0 - third * third)
    lead = first / (1.0 - second)
    pure, weights, covariances = np.empty(7), np.empty(4), np.zeros((3, 4))
    pure[0] = 1.0 / ((1.0 - lead * lead) * (1.0 - second * second) * (1.0 - third * third))
    if not max(abs(lead), abs(second), abs(third)) < 1.0:
        pure[0] = math.nan
    pure[1] = lead * pure[0]
    pure[2] = first * pure[1] + second * pure[0]
    for h in range(3, 7):
        pure[h] = -(ar[1] * pure[h - 1] + ar[2] * pure[h - 2] + ar[3] * pure[h - 3])
    for i in range(4):
        weights[i] = ma[i]
        for j in range(i):
            weights[i] -= ar[i - j] * weights[j]
    for h in range(4):
        for i in range(4):
            for j in range(4):
                covariances[0, h] += ma[i] * ma[j] * pure[abs(h + i - j)]
            if i >= h:
                covariances[1, h] += ma[i] * weights[i - h]
                covariances[2, h] += ma[i] * ma[i - h]
    return covariances


@kernel
def lag_polynomials(
    kappa: float, trend: float, alpha: float, lag: int, ratio: float, theta: float
) -> tuple[Floats, Floats]:
    """The coefficients of ar(L), and those of the moving average."""
    rho, q = 1.0 - alpha, (kappa / ratio) ** 2
    omega = 1.0 + q / 2 - math.sqrt(q + q * q / 4)
    ar, ma = np.zeros(4), np.empty(4)
    ar[0], ar[1], ar[2] = 1.0, kappa - 1.0 - rho, (1.0 - kappa) * rho
    ar[1 + lag] -= trend * alpha
    ar[2 + lag] += trend * alpha
    ma[0], ma[1] = 1.0, theta - rho - omega
    ma[2], ma[3] = rho * omega - theta * (rho + omega), theta * rho * omega
    return ar, ma


@kernel
def _whiten(columns: Floats, ar: Floats, covariances: Floats, white: Floats) -> float:
    """Fill `white` with the whitened columns, and return the covariance's log determinant.

    From the fourth month on, ar(L) is applied first. That leaves a covariance with three bands
    beside its diagonal, whose LDLᵀ factors need only the last three rows. In both arrays, three
    rows of zeros stand before the first month.
    """
    w1 = w2 = w3 = s1 = s2 = s3 = 0.0  # 1 / D of the rows before, and its square root
    near1 = far1 = near2 = 0.0  # their L
    log_sum, product = 0.0, 1.0
    for t in range(len(columns) - 3):
        kind = 0 if t < 3 else 1
        c0 = covariances[2 * kind, 0]
        c1 = covariances[kind + (t > 3), 1]
        c2 = covariances[kind + (t > 4), 2]
        c3 = covariances[kind + (t > 5), 3]
        c2 -= c3 * near2
        c1 -= c3 * far1 + c2 * near1
        l1, l2, l3 = c1 * w1, c2 * w2, c3 * w3
        m1, m2, m3 = c1 * s1, c2 * s2, c3 * s3
        variance = c0 - c3 * l3 - c2 * l2 - c1 * l1
        w1, w2, w3, near1, far1, near2 = 1.0 / variance, w1, w2, l1, l2, near1
        s1, s2, s3 = math.sqrt(w1), s1, s2
        log_sum, product = fold_product(log_sum, product * variance)
        a1, a2, a3 = kind * ar[1], kind * ar[2], kind * ar[3]
        for c in range(columns.shape[1]):
            entry = columns[t + 3, c] + a1 * columns[t + 2, c] + a2 * columns[t + 1, c]
            entry += a3 * columns[t, c] - m3 * white[t, c] - m2 * white[t + 1, c]
            white[t + 3, c] = s1 * (entry - m1 * white[t + 2, c])
    return log_sum + math.log(product)


@kernel
def _regress(gram: Floats, log_det: float, months: int) -> float:
    """The log-likelihood, from the products of the whitened slopes and, last, the returns."""
    least_squares(gram, -math.inf)
    last = len(gram) - 1
    freedom = months - last
    fit = freedom * (1.0 + math.log(2 * math.pi * gram[last, last] / freedom))
    log_likelihood = -0.5 * (fit + log_det + log_determinant(gram))
    return log_likelihood if math.isfinite(log_likelihood) else -math.inf

"""Maximum likelihood for the linear model at a fixed Σ.

Given κ, the series r + κp is a random walk κv observed with noise, plus βu. Whitening it leaves
a regression for β and κ·v0, so only κ needs a search. Sixteen values of κ share each pass.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.records import Estimate, Observed, Parameters
from sweeplab.numerics.compile.jit import kernel

KAPPA_RANGE = (0.001, 1.5)

_LANES = 16
_BLOCK = 16  # months between logarithms of the running product of variances
_COARSE = np.linspace(math.log(KAPPA_RANGE[0]), math.log(KAPPA_RANGE[1]), 2 * _LANES)
_FRACTIONS = np.linspace(0, 1, _LANES)
# Rows of the lanes' state. Y is r + κp, U the trend demand and C the constant that carries v0.
(
    _KAPPA, _STEP_VARIANCE, _VARIANCE, _PRODUCT, _LOG_PRODUCT, _MEAN_Y, _MEAN_U, _LEFT_C,
    _YY, _YU, _YC, _UU, _UC, _CC, _STATE_SIZE,
) = range(0, 15 * _LANES, _LANES)  # fmt: skip


def fit_linear(observed: Observed, noise_ratio: float) -> Estimate:
    """The estimate, with the inverse of the observed information. Σ may be 0 or infinite."""
    value_share = 1 / (1 + noise_ratio**2)
    noise_share = 1 / (1 + noise_ratio**-2) if noise_ratio else 0.0
    logs = _COARSE
    profile = _profile(np.exp(logs), noise_share, value_share, *observed)
    for _ in range(2):
        best = int(profile[:, 0].argmax())
        low, high = logs[max(best - 1, 0)], logs[min(best + 1, logs.size - 1)]
        logs = low + (high - low) * _FRACTIONS
        profile = _profile(np.exp(logs), noise_share, value_share, *observed)

    # Every column is smooth in log κ, so parabolas through the best three points finish the job.
    middle = min(max(int(profile[:, 0].argmax()), 1), _LANES - 2)
    below, at, above = profile[middle - 1 : middle + 2]
    slope, curvature = (above - below) / 2, above - 2 * at + below
    vertex = -slope[0] / curvature[0] if curvature[0] < 0 else math.copysign(1, slope[0])
    vertex = min(max(vertex, -1), 1)
    ends = at + vertex * (slope + vertex / 2 * curvature)
    log_likelihood, beta, scale, v0, beta_variance, beta_v0, v0_variance = ends.tolist()
    spacing = logs[1] - logs[0]
    log_kappa = logs[middle] + vertex * spacing
    boundary = not _COARSE[0] + 1e-9 < log_kappa < _COARSE[-1] - 1e-9
    kappa = math.exp(log_kappa)
    sigma_n, sigma_v = scale * math.sqrt(noise_share), scale * math.sqrt(value_share)

    covariance = np.zeros((5, 5))
    covariance[2, 2], covariance[4, 4] = beta_variance, v0_variance
    covariance[2, 4] = covariance[4, 2] = beta_v0
    covariance[3, 3] = sigma_n**2 / (2 * observed.returns.size)
    if boundary or not curvature[0] < 0:
        covariance[0] = covariance[:, 0] = math.nan
    else:
        _, d_beta, d_scale, d_v0 = (slope + vertex * curvature)[:4]
        path = np.array([kappa * spacing, 0, d_beta, d_scale * math.sqrt(noise_share), d_v0])
        covariance += path[:, None] * (path / -curvature[0])
    covariance[1] = covariance[:, 1] = math.nan
    parameters = Parameters(kappa, 0.0, beta, sigma_n, sigma_v, v0)
    return Estimate(parameters, log_likelihood, math.isfinite(log_likelihood), boundary, covariance)


@kernel
def _profile(
    kappas: Floats,
    noise_share: float,
    value_share: float,
    prices: Floats,
    returns: Floats,
    demand: Floats,
) -> Floats:
    """For each κ: the log-likelihood, β, √(σN² + σV²), v0, and the covariance of β and v0."""
    months = returns.size
    profile = np.empty((kappas.size, 7))
    for first in range(0, kappas.size, _LANES):
        lanes = min(_LANES, kappas.size - first)
        s = np.zeros(_STATE_SIZE)
        for i in range(lanes):
            s[_KAPPA + i] = kappas[first + i]
            s[_VARIANCE + i] = s[_STEP_VARIANCE + i] = kappas[first + i] ** 2 * value_share
            s[_PRODUCT + i] = s[_LEFT_C + i] = 1.0
        for start in range(0, months, _BLOCK):
            for t in range(start, min(start + _BLOCK, months)):
                price, change, push = prices[t], returns[t], demand[t]
                for i in range(lanes):
                    total = s[_VARIANCE + i] + noise_share
                    weight = 1.0 / total
                    gain = s[_VARIANCE + i] * weight
                    y = change + s[_KAPPA + i] * price - s[_MEAN_Y + i]
                    u, c = push - s[_MEAN_U + i], s[_LEFT_C + i]
                    s[_YY + i] += weight * y * y
                    s[_YU + i] += weight * y * u
                    s[_YC + i] += weight * y * c
                    s[_UU + i] += weight * u * u
                    s[_UC + i] += weight * u * c
                    s[_CC + i] += weight * c * c
                    s[_MEAN_Y + i] += gain * y
                    s[_MEAN_U + i] += gain * u
                    s[_LEFT_C + i] = c - gain * c
                    s[_VARIANCE + i] = gain * noise_share + s[_STEP_VARIANCE + i]
                    s[_PRODUCT + i] *= total
            for i in range(lanes):
                if not 1e-100 < s[_PRODUCT + i] < 1e100 or start + _BLOCK >= months:
                    s[_LOG_PRODUCT + i] += math.log(s[_PRODUCT + i])
                    s[_PRODUCT + i] = 1.0
                if abs(s[_LEFT_C + i]) < 1e-30:  # subnormal numbers are slow
                    s[_LEFT_C + i] = 0.0
        for i in range(lanes):
            uu, uc, cc, yu, yc = s[_UU + i], s[_UC + i], s[_CC + i], s[_YU + i], s[_YC + i]
            determinant, kappa = uu * cc - uc * uc, s[_KAPPA + i]
            beta, level = (yu * cc - yc * uc) / determinant, (yc * uu - yu * uc) / determinant
            variance = (s[_YY + i] - beta * yu - level * yc) / months
            row = profile[first + i]
            row[0] = -0.5 * (months * (1 + math.log(2 * math.pi * variance)) + s[_LOG_PRODUCT + i])
            row[1], row[2], row[3] = beta, math.sqrt(variance), level / kappa
            row[4] = variance * cc / determinant
            row[5] = -variance * uc / (determinant * kappa)
            row[6] = variance * uu / (determinant * kappa * kappa)
    return profile

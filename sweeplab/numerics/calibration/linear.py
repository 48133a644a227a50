"""Maximum likelihood for the linear model at a fixed Σ.

Given κ, the series r + κp is a random walk κv observed with noise, plus βu. Whitening it leaves
a regression for β and κ·v0, so only κ needs a search. Sixteen values of κ share each pass.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.records import Estimate, Observed, Parameters
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.compile.lanes import any_lane, in_lane, loader, multiply_add, where

KAPPA_RANGE = (0.001, 1.5)

_LANES = 16
_load = loader(_LANES)
_BLOCK = 16  # months between checks on the running product of variances
_COARSE = np.linspace(math.log(KAPPA_RANGE[0]), math.log(KAPPA_RANGE[1]), 2 * _LANES)
_FRACTIONS = np.linspace(0, 1, _LANES)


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
    """For each κ: the log-likelihood, β, √(σN² + σV²), v0, and the covariance of β and v0.

    Kalman's filter whitens three series: y = r + κp, the trend demand u, and the constant c that
    carries κ·v0. Then y is regressed on u and c.
    """
    months = returns.size
    profile = np.zeros((kappas.size, 7))
    for group in range(kappas.size // _LANES):
        rows, kappa = profile[group * _LANES :], _load(kappas, group)
        variance = step = kappa * kappa * value_share
        yy = yu = yc = uu = uc = cc = mean_y = mean_u = 0.0 * kappa
        product = c = mean_u + 1.0
        for first in range(0, months, _BLOCK):
            for t in range(first, min(first + _BLOCK, months)):
                total = variance + noise_share
                weight = 1.0 / total
                gain = variance * weight
                y, u = multiply_add(kappa, prices[t], returns[t]) - mean_y, demand[t] - mean_u
                yy, yu, yc = yy + weight * y * y, yu + weight * y * u, yc + weight * y * c
                uu, uc, cc = uu + weight * u * u, uc + weight * u * c, cc + weight * c * c
                mean_y, mean_u, c = mean_y + gain * y, mean_u + gain * u, c - gain * c
                variance, product = multiply_add(gain, noise_share, step), product * total
            c = where(abs(c) < 1e-30, 0.0, c)  # subnormal numbers are slow
            if any_lane(product < 1e-100) or any_lane(product > 1e100) or first + _BLOCK >= months:
                for i in range(_LANES):
                    rows[i, 0] -= 0.5 * math.log(in_lane(product, i))
                product = 0.0 * kappa + 1.0
        determinant = uu * cc - uc * uc
        beta, level = (yu * cc - yc * uc) / determinant, (yc * uu - yu * uc) / determinant
        residual = (yy - beta * yu - level * yc) / float(months)
        unit = residual / determinant
        columns = (
            beta, math.sqrt(residual), level / kappa,
            unit * cc, -unit * uc / kappa, unit * uu / (kappa * kappa),
        )  # fmt: skip
        for i in range(_LANES):
            rows[i, 0] -= 0.5 * months * (1 + math.log(2 * math.pi * in_lane(residual, i)))
            for j, column in enumerate(columns):
                rows[i, 1 + j] = in_lane(column, i)
    return profile

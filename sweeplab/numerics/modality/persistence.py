"""How persistent a series is, as an autoregression sees it."""

import numpy as np
from scipy.linalg import solve_toeplitz

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.autocorrelation import autocorrelations

MAX_ORDER = 12


def fit_autoregression(series: Floats, roughness: float = 1.0) -> tuple[Floats, Floats]:
    """Yule–Walker fits at unit variance, of every order up to the one that AIC chooses.

    Row p of the coefficients and of the innovations' scales belongs to order p. The lower orders
    start a simulation in its stationary law. Each 1 − autocorrelation is first divided by
    `roughness`.
    """
    highest = min(MAX_ORDER, series.size // 5)
    correlations = autocorrelations(series, range(highest + 1))
    correlations = 1 - (1 - correlations) / roughness
    coefficients = np.zeros((highest + 1, highest))
    for order in range(1, highest + 1):
        coefficients[order, :order] = solve_toeplitz(
            correlations[:order], correlations[1 : order + 1]
        )
    variances = 1 - coefficients @ correlations[1:]
    chosen = np.argmin(series.size * np.log(variances) + 2 * np.arange(highest + 1))
    return coefficients[: chosen + 1], np.sqrt(variances[: chosen + 1])


def effective_size(series: Floats) -> float:
    """The number of independent points whose mean would be as precise as this series' mean."""
    coefficients, scales = fit_autoregression(series)
    return float(series.size * ((1 - coefficients[-1].sum()) / scales[-1]) ** 2)

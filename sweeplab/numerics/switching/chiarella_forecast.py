"""The mean path of a fitted Chiarella model."""

import functools
import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.fit import Fit
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.compile.program import Formula, call
from sweeplab.numerics.random.noise import normal_pairs

PAIRS = 512  # of antithetic paths
HALF_WEIGHT = 12.0  # a likelihood-ratio statistic, about twice what random walks give


@functools.lru_cache(maxsize=4)
def _shocks(months: int, seed: int) -> Floats:
    """Shape (months + 1, 2, paths). A month's draws do not depend on how many months follow."""
    half = np.array([normal_pairs(seed, PAIRS, stream=month) for month in range(months + 1)])
    return np.concatenate([half, -half], axis=2)


@kernel
def _mean_returns(
    step: Formula, parameters: tuple[float, ...], state: Floats, shocks: Floats
) -> Floats:
    """Advance the rows of `state` (mispricing, trend, last return), one column a path."""
    # Further out the cubic map overshoots and explodes, so there its pull stops growing.
    kappa, kappa3 = parameters[:2]
    reach = math.sqrt(max(2 - kappa, 0.5) / kappa3) if kappa3 > 0 else math.inf
    months, _, paths = shocks.shape
    means = np.zeros(months)
    for month in range(months):
        for path in range(paths):
            felt = min(max(state[0, path], -reach), reach)
            now = (
                felt,
                state[1, path],
                state[2, path],
                shocks[month, 0, path],
                shocks[month, 1, path],
            )
            moved, state[1, path], state[2, path] = call(step, now + parameters)
            state[0, path] += moved - felt
        for path in range(paths):
            means[month] += state[2, path] / paths
    return means


def expected_chiarella_returns(step: Formula, fit: Fit, months: int, seed: int) -> Floats:
    """The mean de-drifted return in each month after the fit's last.

    The demands are not linear, so this averages paths, over the noise and the uncertain value.
    """
    kappa, kappa3, beta, sigma_n, sigma_v, _ = map(float, fit.estimate.parameters)
    parameters = kappa, kappa3, beta, float(fit.gamma), float(fit.series.alpha), sigma_n, sigma_v
    values, series, shocks = fit.values(), fit.series, _shocks(months, seed)
    state = np.empty((3, 2 * PAIRS))
    state[0] = series.prices[-1] - values.filtered[-1] + values.filtered_std[-1] * shocks[0, 0]
    state[1], state[2] = series.trend[-1], series.returns[-1]
    return _mean_returns(step, parameters, state, shocks[1:])


def evidence_weight(fit: Fit) -> float:
    """The share of a fit's expected returns to believe, from its evidence against a random walk.

    A few decades overstate κ and barely measure β, so the fitted mean is about half noise.
    """
    returns = fit.series.returns
    walk = -0.5 * returns.size * (1 + math.log(2 * math.pi * returns.var()))
    statistic = max(2 * (fit.estimate.log_likelihood - walk), 0.0)
    return statistic / (statistic + HALF_WEIGHT)

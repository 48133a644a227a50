"""The paper's estimator: expectation–maximisation on a Gaussian smoother."""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.gaussian import run_filter, run_smoother
from sweeplab.numerics.calibration.records import Estimate, Observed, Parameters, spread
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.small_matrices import damped_step

TOLERANCE = 1e-5  # of the total log-likelihood; per month, EM would stop beside its start
MOST_ITERATIONS = 50_000


def em_start(observed: Observed, noise_ratio: float, cubic: bool) -> Parameters:
    """A start that owes nothing to the direct search."""
    sigma_n = spread(observed.returns)
    kappa3 = 0.01 / spread(observed.prices) ** 2 if cubic else 0.0
    return Parameters(0.05, kappa3, 0.0, sigma_n, sigma_n / noise_ratio, 0.0)


def fit_em(
    observed: Observed,
    start: Parameters,
    *,
    tied: bool = True,
    sixth: float = 0.0,
    tolerance: float = TOLERANCE,
) -> Estimate:
    """Iterate until the log-likelihood settles. A start with κ₃ > 0 fits the cubic model.

    `tied` keeps the start's ratio of σN to σV; otherwise σV is free.
    """
    months, cubic = observed.returns.size, start.kappa3 > 0
    ratio, states = start.sigma_n / start.sigma_v, np.empty((4, months + 1))
    current, log_likelihood = start, run_filter(start, observed, sixth, states)
    iterations, gain = 0, math.inf
    while abs(gain) >= tolerance and iterations < MOST_ITERATIONS:
        run_smoother(current.sigma_v, states)
        kappa, kappa3, beta, noise, steps = _maximise(observed, current.sigma_v, states, cubic)
        sigma_n = math.sqrt((noise + ratio**2 * steps) / (2 * months) if tied else noise / months)
        sigma_v = sigma_n / ratio if tied else math.sqrt(steps / months)
        current = Parameters(kappa, kappa3, beta, sigma_n, sigma_v, float(states[2, 0]))
        gain = run_filter(current, observed, sixth, states) - log_likelihood
        log_likelihood, iterations = log_likelihood + gain, iterations + 1
    boundary = cubic and current.kappa3 == 0
    return Estimate(current, log_likelihood, abs(gain) < tolerance, boundary, iterations=iterations)


@kernel
def _maximise(
    observed: Observed, sigma_v: float, states: Floats, cubic: bool
) -> tuple[float, float, float, float, float]:
    """κ, κ₃ and β, and the expected sums of squares of the price's and the value's shocks."""
    prices, returns, demand = observed
    dd = dc = du = cc = cu = uu = dr = cr = ur = rr = 0.0  # d is value less price, and c its cube
    steps = states[3, 0]
    for t in range(returns.size):
        d, v, u, r = states[2, t] - prices[t], states[3, t], demand[t], returns[t]
        square = d * d
        c = d * (square + 3.0 * v)
        dd, du, dr = dd + (square + v), du + d * u, dr + d * r
        dc += square * (square + 6.0 * v) + 3.0 * v * v
        cc += square * (square * (square + 15.0 * v) + 45.0 * v * v) + 15.0 * v * v * v
        cu, cr, uu, ur, rr = cu + c * u, cr + c * r, uu + u * u, ur + u * r, rr + r * r
        if t > 0:
            shared = v * (1.0 - sigma_v * sigma_v / states[1, t])
            steps += (states[2, t] - states[2, t - 1]) ** 2 + v + states[3, t - 1] - 2.0 * shared
    normal, moments = np.empty((3, 3)), np.empty(3)
    normal[0, 0], normal[1, 1], normal[2, 2] = dd, cc, uu
    normal[0, 1] = normal[1, 0] = dc
    normal[0, 2] = normal[2, 0] = du
    normal[1, 2] = normal[2, 1] = cu
    moments[0], moments[1], moments[2] = dr, cr, ur
    fitted = damped_step(normal, moments, 0.0)
    if not cubic or fitted[1] < 0.0:
        normal[0, 1] = normal[1, 0] = normal[1, 2] = normal[2, 1] = moments[1] = 0.0
        fitted = damped_step(normal, moments, 0.0)
    kappa, kappa3, beta = fitted[0], fitted[1], fitted[2]
    return kappa, kappa3, beta, rr - kappa * dr - kappa3 * cr - beta * ur, steps

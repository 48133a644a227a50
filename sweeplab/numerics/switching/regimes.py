"""The switching model of returns. Regime 0 is the fundamentalists', and 1 the chartists':

r[t] = mu_f + σ_f e[t]
r[t] = mu_c + a r[t−1] + a12 r[t−2] + σ_c e[t],   with a12 = −a unless the lags are free
"""

from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.random.noise import normal_pair, random_words, uniform
from sweeplab.numerics.switching import hamilton
from sweeplab.numerics.switching.regression import Estimate, Parameters, Regression, most_credible

LAGS = 2
BURN_IN = 200
ORDERINGS = {"volatile": hamilton.SECOND_LARGER, "calm": hamilton.FIRST_LARGER}


class Regimes(NamedTuple):
    """The model's parameters. Pass floats, so that a kernel keeps one signature."""

    a: float
    a12: float
    mu_f: float
    mu_c: float
    sigma_f: float
    sigma_c: float
    p_ff: float
    p_cc: float


class Form(NamedTuple):
    """Which of the model's restrictions are lifted, or added."""

    intercepts: bool = False
    free_lags: bool = False
    common_variance: bool = False

    def regression(self, returns: Floats) -> Regression:
        """The regression of all returns but the first two."""
        last, earlier = returns[1:-1], returns[:-2]
        slopes = [last, earlier] if self.free_lags else [last - earlier]
        x = np.array([*slopes, np.ones(last.size)] if self.intercepts else slopes)
        free = np.ones((2, len(x)), dtype=bool)
        free[0, : len(slopes)] = False
        return Regression(returns[LAGS:], x, free)

    def regimes(self, parameters: Parameters, absent: float = 0.0) -> Regimes:
        stay, sigma, (fundamentalist, chartist) = (part.tolist() for part in parameters)
        a12 = chartist[1] if self.free_lags else -chartist[0]
        mu_f, mu_c = (fundamentalist[-1], chartist[-1]) if self.intercepts else (absent, absent)
        return Regimes(chartist[0], a12, mu_f, mu_c, *sigma, *stay)

    def parameters(self, regimes: Regimes) -> Parameters:
        table = np.array([[0.0, 0.0, regimes.mu_f], [regimes.a, regimes.a12, regimes.mu_c]])
        stay = np.clip([regimes.p_ff, regimes.p_cc], hamilton.EDGE, 1 - hamilton.EDGE)
        sigma = np.array([regimes.sigma_f, regimes.sigma_c])
        return Parameters(stay, sigma, table[:, np.array([True, self.free_lags, self.intercepts])])

    def tie(self, chartists: str) -> int:
        return hamilton.COMMON if self.common_variance else ORDERINGS[chartists]

    def search(self, regression: Regression, chartists: str, starts: int, seed: int) -> Estimate:
        """The best fit whose chartists' regime is "volatile" or "calm", or the "best" of both."""
        if chartists == "best":
            return most_credible(
                [self.search(regression, each, starts, seed) for each in ORDERINGS]
            )
        return regression.search(self.tie(chartists), starts, seed)


def expected_returns(
    model: Regimes, last: float, earlier: float, chartists: float, months: int
) -> Floats:
    """The exact mean of each coming return, given the last two and the chartists' probability.

    Regimes persist, so a return and the regime that follows it are correlated. The recursion
    therefore carries E[(r[t], r[t−1], 1); s[t] = j] for each regime j.
    """
    transition = np.array([[model.p_ff, 1 - model.p_ff], [1 - model.p_cc, model.p_cc]])
    moments = np.outer([1 - chartists, chartists], [last, earlier, 1.0])
    rules = np.array([[0.0, 0.0, model.mu_f], [model.a, model.a12, model.mu_c]])
    means = np.empty(months)
    for month in range(months):
        moments = transition.T @ moments
        moments[:, 0], moments[:, 1] = (rules * moments).sum(axis=1), moments[:, 0].copy()
        means[month] = moments[0, 0] + moments[1, 0]
    return means


@kernel
def simulate_returns(model: Regimes, count: int, seed: int) -> Floats:
    """Draw `count` returns, after a burn-in from the chain's stationary law."""
    returns = np.empty(BURN_IN + count)
    for t in range(returns.size):
        returns[t] = normal_pair(seed, t, 0)[0]
    last = earlier = 0.0
    chance = (1 - model.p_ff) / (2 - model.p_ff - model.p_cc)
    for t in range(returns.size):
        if uniform(random_words(seed, t, 1)[0]) < chance:
            mean = model.mu_c + model.a * last + model.a12 * earlier
            returns[t], chance = mean + model.sigma_c * returns[t], model.p_cc
        else:
            returns[t], chance = model.mu_f + model.sigma_f * returns[t], 1 - model.p_ff
        last, earlier = returns[t], last
    return returns[BURN_IN:]

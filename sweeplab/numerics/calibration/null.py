"""What a calibration finds in random walks."""

from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.bootstrap import bootstrap_p_value
from sweeplab.numerics.calibration.fit import Fit, Options, estimate, fit_model
from sweeplab.numerics.calibration.surrogates import flipped_walks

STATISTICS = ("kappa", "kappa3", "beta", "beta_gamma", "kappa_linear", "cubic_ratio")
"""`cubic_ratio` is twice the log-likelihood that the cubic model gains over the linear one."""

TESTS = {"p_kappa": "kappa_linear", "p_trend": "beta_gamma", "p_cubic": "cubic_ratio"}
"""The statistic behind each p-value. In the cubic model κ alone does not measure reversion."""


class NullTest(NamedTuple):
    """A fit's `STATISTICS`, and one row of them for each surrogate."""

    fit: Fit
    observed: Floats
    surrogates: Floats

    def p_values(self) -> dict[str, float]:
        """How often a walk's statistic is at least the data's, counting the data as one."""
        chances = bootstrap_p_value(self.observed, self.surrogates)
        return {name: float(chances[STATISTICS.index(of)]) for name, of in TESTS.items()}

    def quantiles(self, levels: Floats | tuple[float, ...]) -> Floats:
        """One row for each statistic. Level k / (B + 1) is the k-th smallest of B surrogates."""
        return np.quantile(self.surrogates, levels, axis=0, method="weibull").T


def compare_with_walks(log_prices: Floats, options: Options, resamples: int, seed: int) -> NullTest:
    """Fit the series and its surrogates alike, each with its own drift and its own estimates."""
    fit = fit_model(log_prices, options)
    walks = flipped_walks(log_prices, resamples, seed)
    rows = [_statistics(fit_model(walk, options)) for walk in walks]
    return NullTest(fit, np.array(_statistics(fit)), np.array(rows))


def _statistics(fit: Fit) -> tuple[float, ...]:
    kappa, kappa3, beta, *_ = fit.estimate.parameters
    if fit.options.model == "linear":
        return kappa, kappa3, beta, beta * fit.gamma, kappa, np.nan
    linear = estimate(fit.observed, fit.options._replace(model="linear"))
    gain = max(fit.estimate.log_likelihood - linear.log_likelihood, 0.0) if kappa3 else 0.0
    return kappa, kappa3, beta, beta * fit.gamma, linear.parameters.kappa, 2 * gain

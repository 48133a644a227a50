"""Both models of the second paper in statsmodels. The tests use them as oracles too."""

import numpy as np
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression
from statsmodels.tsa.statespace.mlemodel import MLEModel


class Switching(MarkovRegression):
    """The parameters are p_ff, 1 − p_cc, a, σ_f² and σ_c²."""

    def __init__(self, returns):
        change = returns[1:-1] - returns[:-2]
        super().__init__(
            returns[2:], 2, trend="n", exog=change, switching_exog=False, switching_variance=True
        )

    def predict_conditional(self, params):
        means = super().predict_conditional(params)
        means[0] = 0
        return means

    @staticmethod
    def vector(a, sigma_f, sigma_c, p_ff, p_cc):
        return np.array([p_ff, 1 - p_cc, a, sigma_f**2, sigma_c**2])

    def plain_start(self, ratio=4):
        """No slope, lasting regimes, and this ratio of the chartists' variance to the other."""
        spread = self.endog.std()
        return self.vector(0.0, spread / ratio**0.25, spread * ratio**0.25, 0.9, 0.9)

    def climb(self, start):
        # Its EM knows nothing of the restriction, so this is BFGS alone, with no standard errors.
        return self.fit(start, em_iter=0, cov_type="none", return_params=True)


class Linear(MLEModel):
    """The parameters are a and σ."""

    def __init__(self, mispricing):
        super().__init__(mispricing, k_states=2, k_posdef=1, initialization="stationary")
        self["design", 0, 0] = self["selection", 0, 0] = self["transition", 1, 0] = 1

    def transform_params(self, free):
        return np.array([0.25 + 0.75 * free[0] / np.sqrt(1 + free[0] ** 2), np.exp(free[1])])

    def untransform_params(self, params):
        unit = (params[0] - 0.25) / 0.75
        return np.array([unit / np.sqrt(1 - unit**2), np.log(params[1])])

    def update(self, params, **options):
        a, sigma = super().update(params, **options)
        self["transition", 0, :] = a, -a
        self["state_cov", 0, 0] = sigma**2

    def climb(self, start):
        return self.fit(start, disp=False, cov_type="none", return_params=True)

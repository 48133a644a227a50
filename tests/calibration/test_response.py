"""γ and βγ under the default settings."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

import sweeplab as sl
from sweeplab.numerics.calibration.fit import Options, dedrift, fit_model, observe
from sweeplab.numerics.calibration.linear import fit_linear
from sweeplab.numerics.calibration.records import Dedrifted
from sweeplab.numerics.calibration.response import Response

two_step = partial(sl.calibrate, method="likelihood")


@pytest.mark.parametrize(
    ("beta_gamma", "gamma", "tolerance"),
    [(0.32, 4.168, 0.05), (0.9, 4.168, 0.05), (1.3, 4.168, 0.05), (1.5, 55, 0.2), (3, 110, 0.5)],
)
def test_beta_gamma_is_as_good_as_with_gamma_known(market, beta_gamma, gamma, tolerance):
    found = []
    for seed in range(30):
        prices = market(seed, kappa=0.027, beta=beta_gamma / gamma, gamma=gamma)
        fits = [fit_model(np.log(prices.to_numpy()), Options(gamma=g)) for g in (None, gamma)]
        found.append([fit.gamma * fit.estimate.parameters.beta for fit in fits])
    default, known = np.median(found, axis=0)
    assert default == pytest.approx(known, abs=tolerance)
    right_phase = (np.array(found)[:, 0] > 1.113) == (beta_gamma > 1.113)
    assert right_phase.mean() >= 0.8


def test_saturation_that_the_data_show_is_estimated(market):
    fit = two_step(market(0, 3000, kappa=0.027, beta=0.03, gamma=55))
    assert not fit.gamma_unidentified
    assert 0 < fit.gamma_low < 55 < fit.gamma_high < 110
    assert abs(fit.gamma - 55) < 3 * fit.gamma_se


def test_the_interval_is_the_likelihoods_at_a_constant_value(market):
    series = dedrift(np.log(market(1, kappa=0.05, beta=0.04, gamma=40).to_numpy()), Options())
    slopes, deviation = np.geomspace(0.3, 4, 200), series.trend[:-1].std()
    fits = [fit_linear(observe(series, slope / deviation), np.inf) for slope in slopes]
    logliks = np.array([fit.log_likelihood for fit in fits])
    inside, response = slopes[logliks > logliks.max() - 1.92], Response([series])
    assert_allclose([response.low, response.high], inside[[0, -1]], rtol=0.04)


@given(seed=st.integers(0, 10**6), lag=st.integers(0, 1))
def test_gamma_lies_in_its_interval(walk, seed, lag):
    fit = two_step(walk(seed, 120), lag=lag)
    assert fit.gamma_low <= fit.gamma <= fit.gamma_high
    assert fit.gamma_unidentified == (fit.gamma_low == 0 or fit.gamma_high == np.inf)
    assert fit.gamma_unidentified == np.isnan(fit.gamma_se)


def test_the_pooled_curve_matches_curve_fit():
    rng, group, x, y = np.random.default_rng(0), [], [], []
    for scale in (0.01, 0.3):
        trend, prices = rng.standard_normal((2, 3001))
        returns = np.tanh(1.5 * trend[:-1] + 0.2) + rng.normal(size=3000)
        group.append(Dedrifted(0, 0.2, 0 * prices, prices, scale * returns, scale * trend))
        x.extend(trend[:-1] / trend[:-1].std())
        y.extend(returns / returns.std())
    expected, covariance = optimize.curve_fit(
        lambda x, a, b, slope, c: a + b * np.tanh(slope * x + c), x, y, (0, 1, 1, 0)
    )
    assert_allclose(Response(group).curve, [*expected, covariance[2, 2] ** 0.5], atol=2e-3)

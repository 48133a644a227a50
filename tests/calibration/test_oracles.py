"""The filters and searches, against other libraries and dense linear algebra."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg

import sweeplab as sl
from benchmarks.bench_calibration import ScaledChiarella
from sweeplab.numerics.calibration.drift import fit_drift, highest_order
from sweeplab.numerics.calibration.fit import Options, filter_values, fit_model, log_likelihood
from sweeplab.numerics.calibration.lattice import Lattice
from sweeplab.numerics.calibration.records import Parameters
from sweeplab.numerics.calibration.restricted import AVERAGING, Restricted
from sweeplab.numerics.calibration.score import gaussian_score, to_parameters, to_point

two_step = partial(sl.calibrate, method="likelihood")

CUBIC = Parameters(-0.01, 0.8, 0.1, 0.04, 0.01, 0.02)


@pytest.fixture(scope="module")
def observed(market):
    log_prices = np.log(market(1, 300, kappa=0.0, kappa3=1.0).to_numpy())
    return fit_model(log_prices, Options(gamma=4.168)).observed


@given(months=st.integers(60, 3000), share=st.floats(0, 1))
def test_drift_is_the_legendre_least_squares_fit(months, share):
    order, x = int(share * highest_order(months)), np.linspace(-1, 1, months)
    log_prices = np.random.default_rng(months).normal(0, 0.04, months).cumsum()
    expected = np.polynomial.Legendre.fit(x, log_prices, order)(x)
    assert_allclose(fit_drift(log_prices, order), expected, atol=1e-8)


@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize("asset", ["US", "CRUDE", "JPYUSD"])
def test_linear_fit_matches_statsmodels_on_real_series(asset, lag):
    prices = sl.assets("bundled")[asset]["prices"]
    ours = two_step(prices, lag=lag)
    peer = ScaledChiarella(fit_model(np.log(prices.to_numpy()), Options(lag=lag)).observed)
    names = "kappa", "beta", "sigma_n", "v0"
    point, errors = (np.array([ours[name + end] for name in names]) for end in ("", "_se"))
    theirs = peer.smooth(point, cov_type="approx")
    assert_allclose(ours.log_likelihood, theirs.llf, atol=1e-5)
    assert_allclose(errors, theirs.bse, rtol=0.01)
    assert_allclose((ours.value_smoothed - ours.drift)[:-1], theirs.smoothed_state[0], atol=1e-6)
    assert_allclose(ours.value_filtered - ours.drift, theirs.predicted_state[0], atol=1e-6)
    assert_allclose((peer.best() - point) / errors, 0, atol=0.02)


def test_unscented_filter_matches_filterpy(observed):
    from filterpy.kalman import JulierSigmaPoints, UnscentedKalmanFilter

    kappa, kappa3, beta, sigma_n, sigma_v, v0 = CUBIC

    def demand(value, price):
        return kappa * (value - price) + kappa3 * (value - price) ** 3

    peer = UnscentedKalmanFilter(1, 1, 1, demand, lambda v, dt: v, JulierSigmaPoints(1, kappa=2))
    peer.x, peer.P = np.array([v0]), np.zeros((1, 1))
    peer.Q, peer.R = np.zeros((1, 1)), np.array([[sigma_n**2]])
    loglik, means = 0.0, []
    for price, change, push in zip(*observed, strict=True):
        peer.P = peer.P + sigma_v**2  # filterpy's own Q would not reach the sigma points
        peer.predict()
        means.append(peer.x[0])
        peer.update(change - beta * push, price=price)
        loglik += peer.log_likelihood
    assert_allclose(log_likelihood(CUBIC, observed, "unscented"), loglik, atol=1e-8)
    assert_allclose(filter_values(CUBIC, observed, "unscented").filtered[:-1], means, atol=1e-10)


@given(kappa=st.floats(0.002, 0.3), ratio=st.floats(0.2, 50))
def test_grid_filter_is_kalman_for_a_linear_demand(observed, kappa, ratio):
    parameters = Parameters(kappa, 0.0, 0.1, 0.04, 0.04 / ratio, 0.02)
    lattice = Lattice(parameters, observed)
    expected = log_likelihood(parameters, observed)
    assert_allclose(lattice.log_likelihood(parameters), expected, atol=1e-4)
    assert_allclose(lattice.values(parameters), filter_values(parameters, observed), atol=2e-5)


def test_grid_filter_matches_a_dense_hidden_markov_model(observed):
    kappa, kappa3, beta, sigma_n, sigma_v, v0 = CUBIC
    values = v0 + np.arange(-200, 201) * sigma_v / 2
    move = np.exp(-0.5 * ((values[:, None] - values) / sigma_v) ** 2) / np.sqrt(8 * np.pi)
    gaps = values - observed.prices[:, None]
    errors = (observed.returns - beta * observed.demand)[:, None] - kappa * gaps - kappa3 * gaps**3
    evidence = np.exp(-0.5 * (errors / sigma_n) ** 2) / np.sqrt(2 * np.pi * sigma_n**2)
    predicted, loglik = [move[200]], 0.0
    for row in evidence:
        loglik += np.log(predicted[-1] @ row)
        predicted.append(move @ (predicted[-1] * row) / (predicted[-1] @ row))
    future, smoothed = np.ones(values.size), []
    for mass, row in zip(predicted[-2::-1], evidence[::-1], strict=True):
        future = row * (move @ future)
        future /= mass @ future
        smoothed.append((mass * future) @ values)
    ours = filter_values(CUBIC, observed, "grid")
    assert_allclose(log_likelihood(CUBIC, observed, "grid"), loglik, atol=1e-6)
    assert_allclose(ours.filtered, np.array(predicted) @ values, atol=1e-7)
    assert_allclose(ours.smoothed[:-1], smoothed[::-1], atol=1e-7)


@pytest.mark.parametrize(
    ("filter", "sixth"), [("moments", 6.0), ("unscented", 0.0), ("grid", None)]
)
def test_gradients_match_differences(observed, filter, sixth):
    def loglik(point):
        return log_likelihood(to_parameters(point, 4.0), observed, filter)

    point = to_point(CUBIC)
    expected = [(loglik(point + h) - loglik(point - h)) / 2e-6 for h in 1e-6 * np.eye(5)]
    if filter == "grid":
        gradient = Lattice(CUBIC, observed).score(CUBIC)[1]
    else:
        gradient = gaussian_score(point, 4.0, observed, sixth)[1]
    assert_allclose(gradient, expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("averaged", [False, True])
@pytest.mark.parametrize(("lag", "order", "ratio"), [(0, 0, 2.0), (1, 3, 4.0), (1, 1, np.inf)])
def test_restricted_likelihood_matches_a_dense_covariance(market, lag, order, ratio, averaged):
    kappa, b, alpha, log_prices = 0.06, 0.5, 0.25, np.log(market(2, 120).to_numpy())
    # The state is mispricing, trend, this return and the last.
    change, unit = np.array([-kappa, b, 0, 0]), np.eye(4)
    seen = np.array([0, 0, 1, 0]) if lag else change
    move = np.array([unit[0] + change, (1 - alpha) * unit[1] + alpha * seen, change, [0, 0, 1, 0]])
    shocks = np.array([[1, -1 / ratio], [alpha * (1 - lag), 0], [1, 0], [0, 0]])
    state = linalg.solve_discrete_lyapunov(move, shocks @ shocks.T)
    read = np.array([0, 0, 1, AVERAGING * averaged])
    lags = [read @ np.linalg.matrix_power(move, h) @ state @ read for h in range(119)]
    # Integrating the drift out is the likelihood of the contrasts that it cannot move.
    slopes = np.diff(np.polynomial.legendre.legvander(np.linspace(-1, 1, 120), order), axis=0)
    contrasts = linalg.null_space(slopes.T)
    covariance, y = contrasts.T @ linalg.toeplitz(lags) @ contrasts, np.diff(log_prices) @ contrasts
    variance = y @ np.linalg.solve(covariance, y) / y.size
    expected = -(y.size * (1 + np.log(2 * np.pi * variance)) + np.linalg.slogdet(covariance)[1]) / 2
    surface = Restricted(log_prices, order, alpha, lag).surface(ratio, averaged)
    assert_allclose(surface(np.log(kappa), b), expected, atol=1e-6)
    assert surface(np.log(kappa), 2.0) == -np.inf

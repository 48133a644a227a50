"""Shiller's series, against values that were computed independently."""

import math
from functools import partial

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import sweeplab as sl
from sweeplab.numerics.calibration.em import fit_em
from sweeplab.numerics.calibration.fit import filter_values, log_likelihood
from sweeplab.numerics.calibration.linear import fit_linear
from sweeplab.numerics.calibration.records import Parameters
from sweeplab.numerics.calibration.trend import sharpe_ratios

two_step = partial(sl.calibrate, method="likelihood")

PAPER = {"lag": 0, "gamma": 4.168}
FILTERS = {"moments": "moments", "ukf3": "unscented", "grid": "grid"}


def test_dedrifting_and_trend(shiller, chiarella_reference):
    expected, fit = chiarella_reference["series"], two_step(shiller, **PAPER)
    dedrifted = (fit.log_price - fit.drift).to_numpy()
    assert fit.drift_order == expected["order"]
    assert dedrifted[:3] == approx(expected["dedrifted_first3"], abs=1e-10)
    assert dedrifted[-1] == approx(expected["dedrifted_last"], abs=1e-10)
    assert float(fit.trend[-1]) == approx(expected["m_last_alpha02"], abs=1e-10)
    assert float(fit.autocorrelation) == approx(expected["ac1_returns"], abs=1e-3)


@pytest.mark.parametrize("lag", [0, 1])
def test_sharpe_optimal_alpha(shiller, shiller_observed, chiarella_reference, lag):
    expected = chiarella_reference["alpha"][f"lag{lag}_linear"]
    ratios = sharpe_ratios(shiller_observed().returns, lag)
    assert ratios[4] == approx(expected["SR_at_5"], abs=1e-8)
    assert ratios.max() == approx(expected["best_SR_monthly"], abs=1e-8)
    fit = two_step(shiller, alpha=None, lag=lag)
    assert fit.alpha == 1 / expected["best_horizon"]
    assert fit.alpha_boundary == (lag == 0)


def test_gamma(shiller, chiarella_reference):
    expected, fit = chiarella_reference["gamma"]["lag0_cfree"], two_step(shiller, lag=0)
    names = {"offset": "a", "amplitude": "b", "slope": "gamma_tilde", "shift": "c"}
    for ours, theirs in (names | {"slope_se": "se_gamma_tilde"}).items():
        assert float(fit[f"response_{ours}"]) == approx(expected[theirs], rel=1e-2)
    assert float(fit.gamma) == approx(expected["gamma"], rel=1e-2)
    assert float(fit.gamma_se) == approx(expected["se_gamma_tilde"] / expected["sd_m"], rel=1e-2)


def test_an_unidentified_gamma_is_the_lowest_allowed(shiller, chiarella_reference):
    expected, fit = chiarella_reference["gamma"]["lag1_cfree"], two_step(shiller, lag=1)
    assert float(fit.response_slope) == approx(expected["gamma_tilde"], rel=0.02)
    assert float(fit.gamma) == approx(float(fit.gamma_low), rel=0.03)
    assert fit.gamma_high == math.inf
    assert fit.flags == "γ unidentified"


@pytest.mark.parametrize("lag", [0, 1])
def test_kalman_filter_and_smoother(shiller_observed, chiarella_reference, lag):
    expected, observed = chiarella_reference["linear_loglik"][f"lag{lag}"], shiller_observed(lag)
    parameters = Parameters(0.027, 0.0, 0.076, 0.043, 0.011, 0.017)
    assert log_likelihood(parameters, observed) == approx(expected["ll"], abs=1e-8)
    values = np.array(filter_values(parameters, observed))[:, expected["t"]]
    values[1::2] **= 2
    names = "predicted_mean", "predicted_var", "smoothed_mean", "smoothed_var"
    assert values == approx(np.array([expected[name] for name in names]), abs=1e-8)


def assert_linear_fit(parameters, loglik, expected):
    assert loglik == approx(expected["ll"], abs=1e-4)
    assert float(parameters.kappa) == approx(expected["kappa"], abs=1e-4)
    assert float(parameters.beta) == approx(expected["beta"], abs=1e-4)
    assert float(parameters.sigma_n) == approx(expected["sigma_N"], abs=1e-5)
    assert float(parameters.sigma_v) == approx(expected["sigma_V"], abs=1e-5)
    assert float(parameters.v0) == approx(expected["v0"], abs=5e-3)


def test_linear_fits(shiller, chiarella_reference):
    for name, expected in chiarella_reference["linear_fits"].items():
        if ratio := float(expected["Sigma"]):
            gamma = float(name.split("_")[1].removeprefix("gamma"))
            fit = two_step(shiller, lag=int(name[3]), gamma=gamma, noise_ratio=ratio)
            assert_linear_fit(fit, float(fit.log_likelihood), expected)


def test_linear_profiles(shiller, shiller_observed, chiarella_reference):
    for ratio, expected in chiarella_reference["linear_profile_over_Sigma"].items():
        assert_linear_fit(*fit_linear(shiller_observed(), float(ratio))[:2], expected)
    for order, expected in chiarella_reference["linear_by_polynomial_order"].items():
        fit = two_step(shiller, drift_order=int(order), **PAPER)
        assert_linear_fit(fit, float(fit.log_likelihood), expected)


@pytest.mark.parametrize("method", ["likelihood", "em"])
def test_linear_standard_errors(shiller, chiarella_reference, method):
    fit = two_step(shiller, method=method, **PAPER)
    for name, expected in chiarella_reference["linear_standard_errors"].items():
        assert float(fit[f"{name.lower()}_se"]) == approx(expected, rel=0.02)
    by_equation_20 = math.hypot(0.000679 / 3.87, 0.03986 * 0.61 / 3.87**2)
    assert float(fit.sigma_v_se) == approx(by_equation_20, rel=1e-3)


def test_em(shiller_observed, chiarella_reference):
    for name, rules in chiarella_reference["em"].items():
        tied = name.startswith("fixed")
        start = Parameters(0.05, 0.0, 0.05, 0.04, 0.04 / 3.87 if tied else float(name), 0.0)
        for rule, expected in rules.items():
            tolerance = 1e-5 * (1727 if rule == "per_obs" else 1)
            found = fit_em(shiller_observed(), start, tied=tied, tolerance=tolerance)
            assert found.iterations == approx(expected["iterations"], rel=0.01)
            assert_linear_fit(found.parameters, found.log_likelihood, expected)


@pytest.mark.parametrize("lag", [0, 1])
def test_cubic_likelihoods(shiller_observed, chiarella_reference, lag):
    parameters = Parameters(-0.002, 0.222, 0.099, 0.042, 0.011, -0.001)
    for theirs, ours in FILTERS.items():
        loglik = log_likelihood(parameters, shiller_observed(lag, 4.17), ours)
        assert loglik == approx(chiarella_reference["cubic_loglik"][f"lag{lag}"][theirs], abs=1e-6)


def test_cubic_fits(shiller, chiarella_reference):
    for name, expected in chiarella_reference["cubic_fits"].items():
        lag, gamma, filter = name.split("_")
        options = {"lag": int(lag[3]), "gamma": float(gamma[5:]), "filter": FILTERS[filter]}
        fit = two_step(shiller, model="cubic", **options)
        assert fit.converged
        assert float(fit.log_likelihood) == approx(expected["ll"], abs=1e-3)
        assert float(fit.kappa) == approx(expected["kappa"], abs=5e-4)
        assert float(fit.kappa3) == approx(expected["kappa3"], abs=5e-3)


def test_cubic_standard_errors(shiller, chiarella_reference):
    fit = two_step(shiller, model="cubic", filter="moments", **PAPER)
    errors = [float(fit[f"{name}_se"]) for name in ("kappa", "kappa3", "beta", "sigma_n", "v0")]
    assert errors == approx(chiarella_reference["jensen_shannon"]["shiller"]["se_cubic"], rel=0.02)


def test_cubic_profile(shiller, shiller_observed, chiarella_reference):
    for ratio, expected in chiarella_reference["cubic_profile_over_Sigma"].items():
        options = {"model": "cubic", "filter": "moments", "noise_ratio": float(ratio), **PAPER}
        fit = two_step(shiller, **options)
        assert float(fit.log_likelihood) == approx(expected["ll"], abs=1e-2), ratio
        if "grid_ll" in expected:  # at Σ = 1, where a return pins the value most sharply
            names = "kappa", "kappa3", "beta", "sigma_N", "sigma_V", "v0"
            parameters = Parameters(*(expected[name] for name in names))
            exact = log_likelihood(parameters, shiller_observed(), "grid")
            assert exact == approx(expected["grid_ll"], abs=1e-2)


def test_restricted_profile(shiller, chiarella_reference):
    expected = chiarella_reference["restricted_likelihood"]["reml_shiller"]
    found = sl.excess_volatility(shiller, lag=0, averaged=False)
    kept = [i for i, ratio in enumerate(expected["Sigma"]) if ratio != 3.87]
    found = found.sel(trial_ratio=[float(expected["Sigma"][i]) for i in kept])
    logliks = np.array(expected["ll"])[kept]
    assert found.profile.to_numpy() == approx(logliks - logliks.max(), abs=1e-3)
    assert found.kappa_profile.to_numpy() == approx(np.array(expected["kappa"])[kept], rel=0.01)


def test_month_averages_do_not_pass_for_a_small_noise_ratio(shiller):
    found = sl.excess_volatility(shiller)
    assert found.averaged
    assert found.interval == "unbounded"


def test_null_distribution(shiller, chiarella_reference):
    expected = chiarella_reference["shiller_sign_flip_null"]["signflip_ma1"]
    test = sl.null_test(shiller, model="cubic", **PAPER)
    assert float(test.cubic_ratio) == approx(expected["LR_cubic"]["observed"], abs=1e-3)
    low, _, high = expected["kappa"]["null_5_50_95"]
    assert float(test.kappa_linear_null_low) == approx(low, rel=0.2)
    assert float(test.kappa_linear_null_high) == approx(high, rel=0.2)
    assert float(test.p_kappa) == approx(expected["kappa"]["p"], abs=0.12)
    assert float(test.p_cubic) == approx(expected["LR_cubic"]["p"], abs=0.06)

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.tsa.stattools import acf

import sweeplab as sl
from sweeplab.errors import InputError, SweepError
from validation.moments import CASES, study
from validation.sensitivity import normal_draws

SLOPES = np.array([[1.0, 0.0], [1.0, 1.0], [0.0, 2.0], [1.0, -1.0]])
MIXING = 0.05 * np.array([[1, 0, 0, 0], [0.8, 0.6, 0, 0], [0, 0, 2, 0], [0, 1, 1, 1]])
PLANE = {"a": (-3, 3), "b": (-3, 3)}


def match(analysis, bounds, target, **options):
    return sl.match_moments(analysis, bounds, target, **{"workers": 1, "progress": False} | options)


def noise(seed, count):
    return np.transpose([normal_draws(seed * 8 + i) for i in range(count)])


@sl.batched
def linear(a, b, seed=0):
    return {"m": np.c_[a, b] @ SLOPES.T + noise(seed, 4) @ MIXING.T}


def test_a_linear_model_gets_generalised_least_squares():
    target = SLOPES @ [1.0, -0.5] + MIXING @ [0.5, -1.0, 1.2, 0.8]
    weights = np.linalg.inv(MIXING @ MIXING.T)
    covariance = np.linalg.inv(SLOPES.T @ weights @ SLOPES)
    estimate, errors = covariance @ SLOPES.T @ weights @ target, np.sqrt(covariance.diagonal())
    gap = target - SLOPES @ estimate
    fit = match(linear, PLANE, {"m": target}, samples=1024)
    assert_allclose((fit.estimate - estimate) / errors, 0, atol=0.2)
    assert_allclose((fit.high - fit.low) / (2 * 1.96 * errors), 1, atol=0.12)
    assert_allclose(fit.j_statistic, gap @ weights @ gap, rtol=0.2)
    assert_allclose(fit.j_p_value, stats.chi2(2).sf(gap @ weights @ gap), atol=0.06)
    assert_allclose(fit.simulated, SLOPES @ fit.estimate.values, atol=0.01)
    assert (fit.flags, fit.statement) == ("", "Every parameter is identified.")
    assert fit.moment.values.tolist() == [f"m[{i}]" for i in range(4)]


def test_moments_that_no_parameters_match_are_rejected():
    fit = match(linear, PLANE, {"m": [1, 2, -1, 1]})
    assert fit.j_p_value < 1e-6
    assert "the J test rejects" in fit.flags.item()
    assert "on a bound: a" in match(linear, PLANE, {"m": SLOPES @ [3.2, 0]}).flags.item()


def test_a_product_of_parameters_is_said_not_to_be_identified():
    fit = study(CASES["AR(1), with a product"], 0)
    assert fit.identified.values.tolist() == [True, False, False, True]
    assert fit.statement.item().startswith("a and b are not identified apart")
    assert_allclose(fit.estimate[1] * fit.estimate[2], 0.8, atol=0.08)
    assert (fit.low[1], fit.high[1]) == (0.2, 3)


def test_a_mirror_image_and_an_unused_parameter_are_both_reported():
    even = sl.batched(lambda a, b, c, seed=0: {"m": np.c_[a * a, b] + 0.02 * noise(seed, 2)})
    fit = match(even, PLANE | {"c": (0, 1)}, {"m": [2.0, 1.0]})
    assert fit.identified.values.tolist() == [False, True, False]
    assert fit.low[0] < -(2**0.5) < 2**0.5 < fit.high[0]
    assert "Another point fits as well" in fit.statement.item()
    assert "c is not identified" in fit.statement.item()
    assert np.isnan(fit.j_p_value)


def test_a_narrow_optimum_is_found_among_others_and_beside_failures():
    @sl.batched
    def rugged(a, b, seed=0):
        moments = np.c_[np.sin(4 * a), 0.3 * a, np.log(b)] + 0.002 * noise(seed, 3)
        return {"m": np.where((a < -1)[:, None], np.nan, moments)}

    fit = match(rugged, {"a": (-3, 3), "b": (0.01, 100, "log")}, {"m": [np.sin(8), 0.6, 1]})
    assert_allclose(fit.estimate, [2, np.e], rtol=0.002)
    assert fit.identified.all()


def test_a_search_goes_on_from_its_store(tmp_path):
    def logged(a, log, seed):
        with open(log, "a") as file:
            file.write(".")
        return {"m": a + 0.1 * normal_draws(seed).item(), "length": 500}

    options = {"fixed": {"log": str(tmp_path / "calls")}, "store": tmp_path / "s", "samples": 64}
    first = match(logged, {"a": (0, 5)}, {"m": 1.0, "length": 500}, **options)
    calls = len((tmp_path / "calls").read_text())
    again = match(logged, {"a": (0, 5)}, {"m": 1.0, "length": 500}, **options)
    xr.testing.assert_identical(first, again)
    assert len((tmp_path / "calls").read_text()) <= calls + 8  # which the sweep checks again
    assert_allclose(match(logged, {"a": (0, 5)}, {"m": 3}, **options).estimate, 3, atol=0.05)
    first.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    with pytest.raises(InputError, match="length is 500 in every run, and 250 in the target"):
        match(logged, {"a": (0, 5)}, {"m": 1.0, "length": 250}, **options)


def test_a_simulator_without_noise_gets_an_estimate_and_no_interval():
    exact = sl.batched(lambda a, b: {"m": np.c_[np.exp(a), a + b]})
    fit = match(exact, PLANE, {"m": [2.0, 0.0]})
    assert_allclose(fit.estimate, [np.log(2), -np.log(2)], atol=1e-4)
    assert fit.low.isnull().all()
    assert "no noise" in fit.flags.item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": {"mm": 1}}, "Did you mean 'm'"),
        ({"target": {"m": [1, 2]}}, "target's shape"),
        ({"target": {"m": [1, 2, 3, np.nan]}}, "finite"),
        ({"target": {}}, "must be a dict"),
        ({"bounds": PLANE | {"a": ["x", "y"]}}, "needs a range"),
        ({"fixed": {"seed": 1}}, "seed is fixed"),
        ({"samples": 16}, "too few"),
        ({"analysis": lambda a, b, seed: {"m": np.ones(4)}}, "No parameter changes"),
    ],
)
def test_bad_input_says_what_is_wrong(options, message):
    with pytest.raises(InputError, match=message):
        match(**{"analysis": linear, "bounds": PLANE, "target": {"m": np.ones(4)}} | options)


def test_a_simulator_that_never_gives_a_number_is_an_error():
    with pytest.raises(SweepError, match="Only 0 of the first 256"):
        match(lambda a, b, seed: {"m": np.nan}, PLANE, {"m": 1})


def test_the_stylised_facts_match_their_definitions():
    returns = sl.daily_returns("SP500")
    facts = sl.stylised_facts(returns)
    assert_allclose(facts.return_autocorrelation, acf(returns, nlags=1)[1])
    clustering = acf(returns.abs(), nlags=100)
    for lag in (1, 5, 10, 25, 50, 100):
        assert_allclose(facts[f"absolute_autocorrelation_{lag}"], clustering[lag])
    assert_allclose(facts.mean_absolute_return, returns.abs().mean())
    pareto = stats.pareto(3).ppf((np.random.default_rng(0).permutation(20_000) + 0.5) / 20_000)
    assert_allclose(sl.stylised_facts(pareto).hill_index, 3, atol=0.01)
    xr.testing.assert_identical(sl.stylised_facts(np.r_[np.nan, returns]), facts)


@pytest.mark.parametrize(
    ("returns", "message"),
    [
        (np.ones(50), "200 returns"),
        (np.ones((300, 2)), "one series"),
        (np.arange(1, 999), "prices"),
    ],
)
def test_what_is_no_series_of_returns_is_refused(returns, message):
    with pytest.raises(InputError, match=message):
        sl.stylised_facts(returns)


@pytest.mark.parametrize("seed", range(3))
def test_an_interval_allows_for_the_loudest_noise_that_fits(seed):
    scaled = sl.batched(
        lambda mu, sd, seed=0: {"m": mu[:, None] + sd[:, None] * noise(seed, 2) / 10}
    )
    fit = match(scaled, {"mu": (-5, 5), "sd": (0.1, 10, "log")}, {"m": [0.5, 1.5]}, seed=seed)
    assert fit.identified.values.tolist() == [True, False]
    assert_allclose(fit.high[0] - fit.low[0], 2 * 1.96 / 2**0.5, rtol=0.3)
    assert fit.j_p_value > 0.2

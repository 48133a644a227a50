"""The null test, refits and rolling windows. validation/calibration.py measures their rates."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import sweeplab as sl
from sweeplab.numerics.calibration.coverage import interval_coverage
from sweeplab.numerics.calibration.surrogates import first_autocorrelation, flipped_walks

TRUTH = {"kappa": 0.027, "beta": 0.076, "gamma": 4.168, "alpha": 0.2, "sigma_n": 0.043}


def sweep(analysis, grid, **options):
    return sl.sweep(analysis, grid, workers=1, **options)


@pytest.mark.parametrize("days", [1, 21])
def test_random_walks_give_even_p_values(as_prices, days):
    rng = np.random.default_rng(days)
    daily = rng.normal(0, 0.04 / days**0.5, (40, 360 * days)).cumsum(axis=1)
    paths = daily.reshape(40, 360, days).mean(axis=2)
    tests = [sl.null_test(as_prices(p), resamples=19, seed=i, lag=0) for i, p in enumerate(paths)]
    for name in ("p_kappa", "p_trend"):  # the mean of 40 has a standard error of 0.046
        assert np.mean([test[name] for test in tests]) == pytest.approx(0.525, abs=0.14)


def test_surrogates_keep_volatility_and_averaging():
    shocks = np.random.default_rng(0).standard_normal(20_001) * np.repeat([1, 5], 10_001)[1:]
    log_prices = np.cumsum(shocks[1:] + 0.268 * shocks[:-1])
    returns = np.diff(next(flipped_walks(log_prices, 1, seed=0)))
    assert first_autocorrelation(returns) == pytest.approx(0.25, abs=0.04)
    assert returns[10_000:].std() / returns[:9_990].std() == pytest.approx(5, rel=0.05)
    assert abs(np.corrcoef(returns, np.diff(log_prices))[0, 1]) < 0.05


def test_a_real_effect_is_found_and_put_in_words(market, walk):
    test = sl.null_test(market(0))
    assert test.p_kappa == test.p_trend == 1 / 200
    assert np.isnan(test.p_cubic)
    assert test.kappa == sl.calibrate(market(0), method="likelihood").kappa > test.kappa_null_high
    assert test.kappa_null_high == test.kappa_null.sel(quantile=0.95)
    assert "give evidence of mean reversion (p = 0.005) and of trend" in test.verdict.item()
    verdict = sl.null_test(walk(0)).verdict.item()
    assert "give no evidence of mean reversion" in verdict
    assert "The data do not tell γ" in verdict
    assert "γ" not in sl.null_test(walk(0), gamma=4.0, resamples=19).verdict.item()


def test_a_cubic_pull_is_found(market):
    test = sl.null_test(market(0, kappa=-0.1, kappa3=5.0), model="cubic", resamples=19)
    assert test.p_cubic == 0.05


def test_a_chained_null_test_repeats_the_estimated_steps(walk):
    prices = walk(1)
    fits = sweep(
        sl.calibrate,
        {"method": "likelihood", "prices": prices, "gamma": [None, 4.0], "alpha": None},
    )
    # A second calibration in between is handed α and γ as numbers, and must keep their marks.
    for inputs in (fits, sweep(sl.calibrate, {"model": "linear"}, inputs=fits)):
        chained = sweep(sl.null_test, {"prices": prices, "resamples": 19}, inputs=inputs)
        for cell, gamma in ((chained.sel(gamma=4.0), 4.0), (chained.sel(gamma=np.nan), None)):
            direct = sl.null_test(prices, alpha=None, gamma=gamma, resamples=19)
            assert_allclose(cell.beta_gamma_null, direct.beta_gamma_null, rtol=0)


def test_a_gamma_set_further_down_a_chain_is_held(walk):
    fits = sweep(sl.calibrate, {"method": "likelihood", "prices": walk(1), "lag": [1]})
    chained = sweep(sl.null_test, {"resamples": 19, "gamma": 4.0}, inputs=fits)
    assert_allclose(chained.beta_gamma_null, 4 * chained.beta_null)


def test_refits_repeat_what_the_calibration_estimated(walk):
    fits = sweep(sl.calibrate, {"method": "likelihood", "prices": walk(1), "gamma": [None, 4.0]})
    summary = sl.summarise_refits(sweep(sl.refit, {"seed": range(20)}, inputs=fits))
    assert list(summary.parameter) == ["kappa", "beta", "gamma", "beta_gamma", "sigma_n"]
    spread = summary["std"].sel(parameter="gamma")
    assert np.isnan(spread.sel(gamma=4.0))
    assert spread.sel(gamma=np.nan) > 0


def test_refits_of_a_class_hold_its_pooled_gamma_and_repeat_its_method(walk):
    cases = {seed: {"prices": walk(seed, 240), "asset_class": "index"} for seed in (1, 2)}
    fits = sweep(sl.calibrate_class, {"asset": cases, "method": "em"}, group_by="asset_class")
    chained, fit = sweep(sl.refit, {"seed": [3]}, inputs=fits).sel(asset=2), fits.sel(asset=2)
    truth = {name: float(fit[name]) for name in (*TRUTH, "noise_ratio")}
    direct = sl.refit(**truth, observations=240, seed=3, method="em", fit_gamma=False)
    assert chained.gamma == fit.gamma
    assert chained.kappa == direct.kappa


def test_refits_show_the_bias_of_dedrifting(chiarella_reference):
    grid = {
        "method": "likelihood",
        **TRUTH,
        "noise_ratio": 3.87,
        "observations": 1728,
        "lag": 0,
        "fit_gamma": False,
    }
    cube = sweep(sl.refit, grid | {"seed": range(200)})
    kappa = sl.summarise_refits(cube, level=0.9).sel(parameter="kappa")
    low, median, high = chiarella_reference["null_monte_carlo"]["model"]["kappa"]
    found = [kappa.refit_low, kappa["mean"], kappa.refit_high]
    assert_allclose(found, [low, median, high], rtol=0.1)
    assert kappa.hessian_coverage < 0.6 < 0.8 < kappa.coverage


def test_the_summary_of_a_known_cube():
    errors = xr.DataArray(np.arange(-9.0, 30), {"seed": range(39)})  # centred on 10
    names = "kappa", "kappa3", "beta", "gamma", "beta_gamma", "alpha", "sigma_n"
    roles = {"": 100 + errors, "_se": 1 + 0 * errors, "_true": 100 + 0 * errors}
    roles["_again"] = roles[""] + np.cos(errors) / 2
    cube = xr.Dataset({name + role: x for name in names for role, x in roles.items()})
    cube = cube.assign(gamma_unidentified=errors > 0, boundary=errors > 99)
    summary = sl.summarise_refits(cube)
    row, loose = summary.sel(parameter="kappa"), summary.sel(parameter=["beta", "beta_gamma"])
    assert row.flags == ""
    assert (loose.flags == "γ unidentified").all()
    assert_allclose([loose.low, loose.high], [[np.nan, 71], [np.nan, np.inf]])
    assert_allclose([row.bias, row.low, row.high], [10, 71, 109])
    assert_allclose([row.hessian_coverage, row.coverage], [3 / 39, 1 / 39])
    with pytest.raises(sl.InputError, match="at least 20"):
        sl.summarise_refits(cube.isel(seed=slice(5)))


def test_coverage_follows_each_estimates_own_errors():
    # Estimates of θ are θ·exp(z / 4), so the interval holds θ when exp(−z / 4) lies in 2 − range.
    first, second = np.exp(np.random.default_rng(0).standard_normal((2, 20_000)) / 4)
    low, high = np.exp(np.array([-1.96, 1.96]) / 4)
    expected = np.mean((2 - high <= 1 / first) & (1 / first <= 2 - low))
    second[::50] = np.nan
    found = interval_coverage(first - 1, first * (second - 1), 0.95)
    assert found == pytest.approx(expected, abs=0.025)  # 91%, where pooled errors say 97%
    assert np.isnan(interval_coverage(first * np.nan, second, 0.95))


def test_an_escaping_path_is_no_estimate():
    fit = sl.refit(**TRUTH | {"kappa": -0.05}, noise_ratio=4, observations=120, method="likelihood")
    assert fit.diverged
    assert np.isnan(fit.kappa)


def test_each_window_is_a_null_test_of_its_own_months(walk):
    prices = walk(2, 300)
    rolling = sl.calibrate_rolling(prices, window=240, step=25, resamples=19)
    assert list(rolling.time.to_index()) == list(prices.index[[249, 274, 299]])
    first, alone = rolling.isel(time=0), sl.null_test(prices.iloc[10:250], resamples=19)
    for name in ("kappa", "gamma", "kappa_null_high", "p_trend"):
        assert first[name] == alone[name]
    assert (
        first.mispricing == sl.calibrate(prices.iloc[10:250], drift_order=2).mispricing_filtered[-1]
    )


def test_a_peg_leaves_a_gap_in_the_rolling_history(walk):
    prices = walk(2)
    prices.iloc[:130] = prices.iloc[130]
    rolling = sl.calibrate_rolling(prices, window=120, step=120, resamples=19)
    assert list(np.isnan(rolling.kappa)) == [True, False, False, False]
    assert "no fit to a pegged price in 1 of 4 windows" in rolling.flags.item()
    with pytest.raises(sl.InputError, match="longer than the 480"):
        sl.calibrate_rolling(prices, window=500)


@pytest.mark.parametrize("name", ["alpha", "gamma"])
def test_a_value_set_further_down_a_chain_is_held_though_it_equals_the_estimate(walk, name):
    fits = sweep(
        sl.calibrate, {"method": "likelihood", "prices": walk(1), "alpha": None, "lag": [1]}
    )
    fixed = {name: fits[name].values.item()}
    direct = sl.null_test(walk(1), resamples=19, **{"alpha": None} | fixed)
    held = sweep(sl.calibrate, fixed | {"prices": walk(1)}, inputs=fits)
    for inputs, grid in ((fits, fixed), (held, {})):
        chained = sweep(sl.null_test, grid | {"resamples": 19}, inputs=inputs).sel(lag=1)
        assert_allclose(chained.beta_gamma_null, direct.beta_gamma_null, rtol=0)

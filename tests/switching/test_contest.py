import numpy as np
import pytest
import xarray as xr
from arch.bootstrap import MCS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.tsa.stattools import diebold_mariano_test

import sweeplab as sl
from sweeplab.analyses.chiarella.definition import monthly_step
from sweeplab.numerics.calibration.fit import Options, fit_model
from sweeplab.numerics.switching import accuracy
from sweeplab.numerics.switching.chiarella_forecast import expected_chiarella_returns
from validation import forecasts as validation

QUICK = {"window": 108, "horizons": 3, "starts": 1, "resamples": 0}
OURS = {"rw": "random_walk", "drift": "drift", "lin": "state_space", "ms_restricted": "switching"}


@pytest.mark.parametrize("series", ["close", "avg"])
def test_rolling_forecasts_match_the_reference(paper, reference, series):
    expected = reference["rolling"][series]
    contest = sl.compare_forecasts(
        paper[series], paper["div"], models=[*OURS.values()], resamples=0
    )
    assert [*contest.time.dt.strftime("%Y-%m").values[[0, -1]]] == ["2017-01", "2018-12"]
    assert_allclose(contest.actual[:, 0], expected["first_origin"]["actual"])
    for key, name in OURS.items():
        model = contest.sel(model=name)
        assert_allclose(model.rmse_ratio, expected["rmse_ratio"][key], atol=1e-5)
        assert_allclose(model.mae_ratio, expected["mae_ratio"][key], atol=1e-5)
        if key != "rw":
            assert_allclose(-model.dm, expected["dm"][key]["bartlett"], atol=1e-4)
            assert_allclose(
                model.clark_west, expected["dm"][key]["clark_west_bartlett_hln"], atol=1e-4
            )
            assert model.clark_west_p.isnull().all() == (name == "state_space")


@pytest.mark.parametrize(
    ("key", "options"),
    [
        ("ms_restricted_global", {"chartists": "best"}),
        ("ms_restricted+const", {"intercepts": True}),
        ("ms_free", {"free_lags": True}),
    ],
)
def test_other_switching_forms_match_the_reference(paper, reference, key, options):
    contest = sl.compare_forecasts(paper.close, models="switching", resamples=0, **options)
    expected = reference["rolling"]["close"]["rmse_ratio"][key]
    assert_allclose(contest.rmse_ratio.sel(model="switching"), expected, atol=1e-5)


@settings(max_examples=12)
@given(st.integers(107, 116), st.integers(0, 10**6), st.floats(0.01, 2), st.booleans())
def test_no_forecast_moves_when_later_data_change(market, origin, seed, size, lifted):
    options = QUICK | {"intercepts": lifted, "lag": int(lifted), "drift_order": 2}
    changed = market.copy()
    shocks = np.random.default_rng(seed).standard_normal((119 - origin, 2))
    changed.iloc[origin + 1 :] *= np.exp(size * shocks)
    before, after = (sl.compare_forecasts(**data, **options).forecast for data in (market, changed))
    known = before.time <= market.index[origin]
    assert np.isfinite(after).all()
    assert_array_equal(before[..., known], after[..., known])
    assert (before[..., ~known] != after[..., ~known]).all()


def test_no_forecast_sees_what_came_before_its_window(market):
    whole = sl.compare_forecasts(**market, **QUICK).forecast
    later = sl.compare_forecasts(**market[5:], **QUICK).forecast
    xr.testing.assert_equal(later, whole.sel(time=later.time))
    chosen = sl.compare_forecasts(**market, **QUICK, first_origin="2009-05").forecast
    xr.testing.assert_equal(chosen, later)


@pytest.mark.parametrize("lag", [0, 1])
def test_chiarella_forecast_is_the_mean_of_the_model(market, lag):
    fit = fit_model(np.log(market.prices.to_numpy()), Options(lag=lag, drift_order=1))
    model = fit.estimate.parameters._replace(kappa=0.05, kappa3=0.8, beta=0.02)
    fit = fit._replace(estimate=fit.estimate._replace(parameters=model))
    random, values = np.random.default_rng(0), fit.values()
    value = random.normal(values.filtered[-1], values.filtered_std[-1], 100_000)
    price, trend, last = fit.series.prices[-1], fit.series.trend[-1], fit.series.returns[-1]
    means = []
    for _ in range(6):
        gap = value - price
        mean = 0.05 * gap + 0.8 * gap**3 + 0.02 * np.tanh(fit.gamma * trend)
        this = random.normal(mean, model.sigma_n)
        trend = 0.8 * trend + 0.2 * (last if lag else this)
        price, value, last = price + this, random.normal(value, model.sigma_v), this
        means.append(mean.mean())
    assert_allclose(expected_chiarella_returns(monthly_step(lag), fit, 6, 0), means, atol=4e-4)
    stiff = fit._replace(estimate=fit.estimate._replace(parameters=model._replace(kappa3=500.0)))
    assert np.abs(expected_chiarella_returns(monthly_step(lag), stiff, 120, 0)).max() < 1


def test_chiarella_models_carry_the_mean_drift_and_not_the_polynomial(market):
    curve = np.exp(3 * np.linspace(-1, 1, 120) ** 2)
    options = QUICK | {"window": 60, "horizons": [50, 60], "drift_order": 2}
    forecast = sl.compare_forecasts(market.prices * curve, **options).forecast.squeeze("time")
    slopes = forecast.diff("horizon").squeeze("horizon") / 10
    expected = slopes.sel(model="drift")
    assert_allclose(slopes.sel(model=["chiarella_linear", "chiarella_cubic"]), expected, atol=2e-3)


def test_the_true_model_beats_a_drift_a_year_ahead():
    ratios, _ = validation.against_drift(validation.US_ROWS["linear"], "chiarella_linear", 30, 540)
    assert np.mean(ratios < 1) >= 0.6


def test_shrinking_scales_the_departure_from_the_drift_by_the_evidence(market):
    options = QUICK | {"window": 117, "models": ["drift", "chiarella_linear"]}
    shrunk, full = (
        sl.compare_forecasts(market.prices, **options, shrink=shrink).forecast.squeeze("time")
        for shrink in (True, False)
    )
    window = market.prices[:117]
    returns = np.diff(np.log(window))
    walk = stats.norm(returns.mean(), returns.std()).logpdf(returns).sum()
    statistic = 2 * (float(sl.calibrate(window, drift_order=1).log_likelihood) - walk)
    departures = [x.sel(model="chiarella_linear") - x.sel(model="drift") for x in (shrunk, full)]
    assert_allclose(departures[0] / departures[1], statistic / (statistic + 12))


def test_without_dividends_the_others_run(market):
    full, bare = (
        sl.compare_forecasts(**market, **QUICK),
        sl.compare_forecasts(market.prices, **QUICK),
    )
    assert "no dividends" in bare.flags.item()
    assert bare.forecast.sel(model="state_space").isnull().all()
    others = {"model": "state_space"}
    xr.testing.assert_equal(bare.rmse_ratio.drop_sel(others), full.rmse_ratio.drop_sel(others))


def test_another_benchmark(market):
    usual = sl.compare_forecasts(**market, **QUICK)
    other = sl.compare_forecasts(**market, **QUICK, benchmark="drift")
    assert_allclose(other.rmse_ratio, usual.rmse / usual.rmse.sel(model="drift"))
    assert_allclose(other.dm.sel(model="random_walk"), -usual.dm.sel(model="drift"))
    nested = other.clark_west_p.dropna("model").model
    assert [*nested.values] == ["chiarella_linear", "chiarella_cubic"]


def test_sweep_lays_forecasts_along_the_origins(market):
    cases = {"paying": dict(market), "later": {"prices": market.prices[6:], "dividends": None}}
    cube = sl.sweep(sl.compare_forecasts, QUICK | {"asset": cases, "window": [100, 108]}, workers=1)
    direct = sl.compare_forecasts(market.prices[6:], **QUICK)
    cell = cube.forecast.sel(asset="later", window=108).dropna("time", how="all")
    assert_array_equal(cell.transpose(*direct.forecast.dims), direct.forecast)
    assert_array_equal(cell.time, direct.time)


def test_stale_windows_and_gaps_are_flagged(market):
    pegged = market.prices.mask(market.index < "2003", market.prices.iloc[36])
    contest = sl.compare_forecasts(pegged, **QUICK | {"window": 30}, end=2003)
    assert np.isfinite(contest.forecast.drop_sel(model="state_space")).all()
    assert contest.doubtful_fits.sel(model="switching") >= 8
    assert "stale prices" in contest.flags.item()
    gapped = sl.compare_forecasts(market.prices.drop(market.index[112]), **QUICK)
    assert [*gapped.time.values] == [*market.index[[107, 108, 113, 114, 115, 116]]]
    assert "gaps spliced" in gapped.flags.item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 325}, "need 328 months, but there are 120"),
        ({"window": 5}, "window must be"),
        ({"horizons": [0, 1]}, "horizons must be"),
        ({"horizons": []}, "horizons"),
        ({"models": ["markov"]}, "Unknown model"),
        ({"benchmark": "state_space"}, "needs dividends"),
        ({"first_origin": "2030"}, "No origin"),
        ({"seed": [1, 2]}, "seed must be one number"),
        ({"noise_ratio": [1, 2]}, "noise_ratio must be one number"),
        ({"drift_order": 50}, "drift_order must be"),
    ],
)
def test_bad_contests_are_refused(market, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.compare_forecasts(market.prices, **QUICK | options)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(13, 60))
def test_diebold_mariano_matches_statsmodels(seed, horizon, n):
    # The rectangular kernel's variance is often negative here (forecast issue 898); ours never is.
    first, second = validation.overlapping(np.random.default_rng(seed), n, horizon, 2).T
    statistic, p, customary = accuracy.diebold_mariano(first**2, second**2, horizon)
    options = {"lags": horizon - 1, "harvey_adj": True, "horizon": horizon}
    expected = diebold_mariano_test(np.zeros(n), first, second, **options)
    assert_allclose([statistic, customary], [expected.statistic, expected.pvalue], rtol=1e-8)
    assert p == pytest.approx(customary) if horizon == 1 else p >= customary


def test_tests_without_variance_or_origins_are_undefined(market):
    losses = np.random.default_rng(0).random(24)
    assert np.isnan(accuracy.diebold_mariano(losses, losses, 3)).all()
    assert np.isnan(accuracy.diebold_mariano(losses + 0.1, losses, 3)).all()
    contest = sl.compare_forecasts(**market, **QUICK | {"horizons": 8, "resamples": 100})
    for test in (contest.dm_p, contest.clark_west_p, contest.mcs_p):
        assert [*test.sel(model="drift").notnull()] == [True] * 4 + [False] * 4
    assert "tests undefined from horizon 5" in contest.flags.item()


def test_sizes_hold_for_24_origins_12_months_ahead():
    assert max(validation.independent(24, 12, 5000)) < 0.08
    assert validation.opposite_drifts(24, 12, 5000)[0] < 0.08
    assert validation.estimated_drift(24, 12, 2000)[0] < 0.08
    assert validation.break_even(24, 12, 2000)[0] < 0.08
    assert validation.dropped(24, 12, lasting=False, draws=40)[0] < 0.2


def test_confidence_set_drops_the_bad_model_and_copes_with_twins_and_absentees():
    good, bad = np.square(np.random.default_rng(0).standard_normal((2, 200)) * [[1], [2]])
    p = accuracy.confidence_set(np.c_[bad, good, good * np.nan, good], 1, 200, 0)
    assert_allclose(p, [[0, 1, np.nan, 1]] * 2, atol=0.01)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(13, 700), st.integers(2, 6))
def test_confidence_set_matches_arch(seed, horizon, n, models):
    losses = np.square(validation.overlapping(np.random.default_rng(seed), n, horizon, models))
    expected = MCS(losses, 0.1, 150, block_size=horizon, bootstrap="circular", seed=seed)
    expected.compute()
    adjusted, standard = accuracy.confidence_set(losses, horizon, 150, seed)
    assert_allclose(standard, expected.pvalues["Pvalue"].sort_index())
    assert (adjusted >= standard).all()


def test_confidence_set_is_undefined_for_a_constant_difference():
    losses = np.random.default_rng(0).random(50)
    assert np.isnan(accuracy.confidence_set(np.c_[losses, losses + 0.1], 3, 100, 0)).all()


def test_the_standard_figures_stand_beside_the_adjusted_ones(market):
    models = ["random_walk", "drift", "state_space", "switching"]
    options = QUICK | {"window": 90, "horizons": [6], "models": models, "resamples": 200}
    contest = sl.compare_forecasts(**market, **options).sel(model=models, horizon=6)
    losses = np.square(contest.actual - contest.forecast).transpose("time", "model").values
    expected = MCS(losses, 0.1, 200, block_size=6, bootstrap="circular", seed=0)
    expected.compute()
    assert_allclose(contest.mcs_p_arch, expected.pvalues["Pvalue"].sort_index())
    assert (contest.mcs_p >= contest.mcs_p_arch).all()
    drift = contest.sel(model="drift")
    assert_allclose(drift.clark_west_p_hln, stats.t.sf(drift.clark_west, len(losses) - 1))
    assert contest.clark_west_p_hln.sel(model="state_space").isnull()
    assert "weak tests from horizon 3" in contest.flags.item()


def test_a_leak_resembles_the_papers_gain(paper, reference):
    contest = sl.compare_forecasts(paper.close, models="switching", resamples=0)
    errors = contest.actual - contest.forecast.sel(model="switching")
    leaked = np.sqrt(((errors - errors.shift(horizon=1, fill_value=0)) ** 2).mean("time"))
    expected = reference["rolling"]["close"]["rmse_ratio"]["LEAK_restricted"]
    assert_allclose(leaked / contest.rmse.sel(model="random_walk"), expected, atol=1e-5)

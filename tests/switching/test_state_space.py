import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.stattools import adfuller

import sweeplab as sl
from benchmarks.switching_peers import Linear
from sweeplab.analyses.switching.cycles import describe_cycle
from sweeplab.numerics.switching import linear
from sweeplab.numerics.switching.unit_root import dickey_fuller


@pytest.mark.parametrize("growth", ["monthly", "annual"])
@pytest.mark.parametrize("series", ["close", "avg"])
def test_gordon_value_and_fit_match_the_reference(paper, reference, series, growth):
    expected = reference["gordon_and_linear"]["values"][f"{series}_{growth}"]
    value = sl.gordon_fundamental(paper[series], paper["div"], growth=growth)
    found = [value.dividend_growth, value.dividend_yield, *value.skewness, *value["mean"]]
    names = ["g", "y", "skew_p", "skew_f", "mean_p", "mean_f", "f_first", "f_last"]
    assert_allclose([*found, *value.fundamental[[0, -1]]], [expected[k] for k in names], atol=1e-9)
    fit = sl.fit_state_space(paper[series], paper["div"], growth=growth)
    assert_allclose(
        [fit.a, fit.sigma, fit.log_likelihood], [*expected["exact"].values()], atol=1e-6
    )
    assert fit.looks_averaged == (series == "avg")


def test_unit_root_test_matches_the_reference(paper, reference):
    value = sl.gordon_fundamental(paper.close, paper["div"]).sel(series="fundamental")
    for name, key in (("adf", "adf_nominal_c_AIC"), ("adf_trend", "adf_nominal_ct_AIC")):
        found = [value[name], value[f"{name}_p"], value[f"{name}_lags"]]
        assert_allclose(found, [*reference["adf"]["values"][key].values()], atol=1e-6)
    assert value.change_autocorrelation == pytest.approx(0.94, abs=0.005)
    assert "no random walk" in value.flags.item()


def test_diagnostics_match_the_reference(paper, reference):
    expected, fit = reference["linear_default"], sl.fit_state_space(paper.close, paper["div"])
    ours = ["a_se", "period", "residual_autocorrelation", "implied_sigma", "free_log_likelihood"]
    theirs = ["se", "period", "resid_ac1", "implied_s", "free_ll"]
    assert_allclose([fit[k] for k in ours], [expected["values"][k] for k in theirs], atol=1e-5)
    assert_allclose([fit.free_a11, fit.free_a12], expected["values"]["free_ar2"][:2], atol=1e-3)
    placebo = [fit.random_walk_low, fit.random_walk_median, fit.random_walk_high]
    assert_allclose(placebo, expected["random_walk_placebo"]["q"], atol=0.03)
    assert fit.a_se_bootstrap == pytest.approx(reference["bootstrap"]["linear"]["sd"], rel=0.1)
    assert (fit.cycle, fit.free_cycle) == ("damped", "none")
    assert fit.restriction_rejected
    assert fit.like_random_walk


def test_statsmodels_agrees_on_a_long_real_series(reference_data):
    table = pd.read_csv(
        reference_data / "data/open/shiller_sp500.csv", index_col=0, parse_dates=True
    )
    fit = sl.fit_state_space(table.SP500, table.Dividend, end="2022-12", resamples=0)
    peer, ours = Linear(fit.mispricing.values), [float(fit.a), float(fit.sigma)]
    assert peer.loglike(ours) == pytest.approx(float(fit.log_likelihood), abs=1e-7)
    assert peer.loglike(peer.climb(ours)) < fit.log_likelihood + 1e-6


@given(st.integers(0, 10**6), st.floats(-0.95, 1.02), st.integers(24, 200), st.floats(-8, 8))
def test_fit_is_the_peak_of_the_kalman_likelihood(seed, persistence, months, log_scale):
    x = np.random.default_rng(seed).standard_normal(months) * np.exp(log_scale)
    for t in range(1, months):
        x[t] += persistence * x[t - 1]
    fit, peer = linear.fit_linear(x), Linear(x)
    peer.ssm.tolerance = 0
    assert peer.loglike([fit.a, fit.sigma]) == pytest.approx(fit.log_likelihood, abs=1e-6)
    for a in [*np.linspace(-0.49, 0.99, 5), fit.a - 1e-4, fit.a + 1e-4]:
        assert peer.loglike([a, fit.sigma]) < fit.log_likelihood + 1e-9
    assert linear.fit_free_lags(x)[2] > fit.log_likelihood - 1e-9


@pytest.mark.parametrize("root", [0.6, 1.0, 1.02])
def test_stationary_start_survives_a_unit_root(root):
    # statsmodels issue 5459
    x = np.random.default_rng(0).standard_normal(300)
    for t in range(1, x.size):
        x[t] += root * x[t - 1]
    *coefficients, log_likelihood = linear.fit_free_lags(x)
    peer = SARIMAX(x, order=(2, 0, 0), concentrate_scale=True)
    assert peer.loglike(coefficients) == pytest.approx(log_likelihood, abs=1e-4)
    assert np.abs(np.roots([1, *np.negative(coefficients)])).max() < 1


def test_beta_and_share_need_an_assumption(market):
    bare = sl.fit_state_space(**market)
    assert np.isnan([bare.beta, bare.chartist_share, *bare.belief]).all()
    by_share = sl.fit_state_space(**market, chartist_share=0.31)
    by_beta = sl.fit_state_space(**market, beta=float(by_share.beta))
    assert by_share.beta == pytest.approx(float(bare.a) / 0.31)
    assert_allclose(by_beta.belief * 0.31, bare.mispricing)
    assert by_share.log_likelihood == bare.log_likelihood
    for options, message in [
        ({"beta": 2, "chartist_share": 0.3}, "only one"),
        ({"beta": float(bare.beta_min) / 2}, "at least a"),
        ({"chartist_share": 0}, "above 0"),
        ({"growth": "yearly"}, "annual"),
    ]:
        with pytest.raises(sl.InputError, match=message):
            sl.fit_state_space(**market, **options)


@pytest.mark.parametrize(
    ("a", "cycle"),
    [(-0.3, "none"), (0, "none"), (0.5, "damped"), (1, "constant"), (2, "explosive")],
)
def test_cycles_follow_the_companion_matrix(a, cycle):
    described = describe_cycle(a, -a)
    roots = described["eigenvalue_real"] + 1j * described["eigenvalue_imag"]
    assert_allclose(np.sort(roots), np.sort(np.linalg.eigvals([[a, -a], [1, 0]])), atol=1e-12)
    assert described["cycle"] == cycle
    assert_allclose(described["period"], 2 * np.pi / np.arccos(a**0.5 / 2) if a > 0 else np.nan)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: None, "needs dividends"),
        (lambda d: d.to_numpy(), "dividends must be a pandas Series"),
        (lambda d: d * np.nan, "dividends is empty"),
        (lambda d: d.mask(d.index == "2003-06-30"), "missing for 2003-06"),
        (lambda d: d.iloc[::3], "missing for 2000-02"),
        (lambda d: d.mask(d.index >= "2009-07", 0), "are 0 in 2009-07"),
        (lambda d: -d, "must be positive"),
        (lambda d: d.shift(240, freq="ME"), "share no month"),
        (lambda d: d.shift(110, freq="ME"), "Only 10 months"),
    ],
)
def test_bad_dividends_are_refused(market, spoil, message):
    for analysis in (sl.gordon_fundamental, sl.fit_state_space):
        with pytest.raises(sl.InputError, match=message):
            analysis(market.prices, spoil(market.dividends))


def test_dividends_align_by_month_and_a_short_span_is_flagged(market):
    dividends = market.dividends.iloc[6:-6]
    fit = sl.fit_state_space(market.prices, dividends.to_period("M").to_timestamp().iloc[::-1])
    assert fit.a == sl.fit_state_space(**market, start="2000-07", end="2009-06").a
    assert "only 2000-07 to 2009-06 has dividends" in fit.flags.item()


def test_a_gap_cannot_rescale_prices_against_dividends(market):
    gapped = market.prices.drop(market.index[80:85])
    with pytest.raises(sl.InputError, match="lack 2006-09 to 2007-01"):
        sl.gordon_fundamental(gapped, market.dividends)
    before = sl.gordon_fundamental(gapped, market.dividends, end=2005)
    assert_allclose(before.log_price, np.log(market.prices[:72]))


def test_degenerate_dividends(market):
    with pytest.raises(sl.InputError, match="fixed fraction"):
        sl.fit_state_space(market.prices, 0.02 * market.prices)
    flat = sl.gordon_fundamental(market.prices, market.dividends * 0 + 2).sel(series="fundamental")
    assert np.isnan([flat.adf, flat.skewness]).all()


@given(st.integers(0, 10**6), st.integers(24, 200), st.sampled_from([1, 3, 12]), st.booleans())
def test_the_unit_root_test_chooses_the_lags_that_statsmodels_does(seed, n, smoothing, trend):
    changes = np.convolve(np.random.default_rng(seed).standard_normal(n + 11), np.ones(smoothing))
    series = changes[11 : n + 11].cumsum()
    expected = adfuller(series, regression="ct" if trend else "c", result_object=False)
    assert_allclose(dickey_fuller(series, trend), expected[:3], rtol=1e-8)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("trend", [False, True])
def test_a_dividend_that_changes_once_gets_statsmodels_lags_too(trend):
    for month in range(12, 24):
        series = (np.arange(25) >= month).astype(float)
        expected = adfuller(series, regression="ct" if trend else "c", result_object=False)
        assert_allclose(dickey_fuller(series, trend), expected[:3], rtol=1e-8)

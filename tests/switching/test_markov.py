import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import sweeplab as sl
from benchmarks.switching_peers import Switching
from sweeplab.numerics.switching import hamilton
from sweeplab.numerics.switching.regimes import Form, Regimes, expected_returns, simulate_returns
from sweeplab.numerics.switching.regression import Estimate, Regression, most_credible

with warnings.catch_warnings(action="ignore"):  # its pytest marks are not ours
    from statsmodels.tsa.regime_switching.tests import test_markov_regression as stata

FIVE = ["a", "sigma_f", "sigma_c", "p_ff", "p_cc"]
forms = st.builds(Form, st.booleans(), st.booleans(), st.booleans())


def regression_on(y, *x):
    return Regression(np.array(y, float), np.array(x, float), np.ones((2, len(x)), bool))


def prices_of(returns):
    months = pd.date_range("1990-01-31", periods=len(returns) + 1, freq="ME")
    return pd.Series(np.exp(np.cumsum([0, *returns])), months)


@pytest.mark.parametrize("chartists", ["volatile", "calm"])
@pytest.mark.parametrize("series", ["close", "avg"])
def test_both_modes_match_the_reference(paper, reference, series, chartists):
    expected = reference["switching"]["values"][f"{series}_{chartists}_c"]
    values = [expected[name.replace("sigma", "sd")] for name in FIVE]
    fit = sl.fit_switching(paper[series], chartists=chartists)
    assert_allclose([fit[name] for name in FIVE], values, atol=1e-5, rtol=0)
    assert fit.log_likelihood == pytest.approx(expected["ll"], abs=1e-6)
    assert_allclose([fit[f"{name}_se"] for name in FIVE], expected["se"], rtol=1e-3)
    for month, probability in expected["filt_c"].items():
        assert_allclose(fit.filtered_probability.sel(time=month), probability, atol=1e-4)
    mode = sl.fit_switching(paper[series]).sel(mode=chartists)
    assert_allclose([mode[f"mode_{name}"] for name in FIVE], values, atol=1e-5, rtol=0)


def test_the_default_is_the_volatile_mode_and_says_that_it_loses(paper, reference):
    fit, best = sl.fit_switching(paper.close), sl.fit_switching(paper.close, chartists="best")
    assert (fit.chartists, best.chartists, fit.observations) == ("volatile", "calm", 357)
    assert fit.flags == "the other mode is more likely"
    assert best.flags == "a is negative, against β > 0"
    expected = reference["switching"]["values"]["close_volatile_c"]
    assert_allclose(
        np.quantile(fit.beta, [0, 0.5, 1]), expected["beta_t_min_median_max"], rtol=1e-4
    )
    assert fit.duration_c == pytest.approx(1 / (1 - expected["p_cc"]), rel=1e-4)
    assert np.isnan(best.beta.sel(time="2008-10")).all()


@pytest.mark.parametrize("series", ["close", "avg"])
@pytest.mark.parametrize("name", ["restricted+const", "free", "free+const"])
def test_other_forms_match_the_reference(paper, reference, series, name):
    expected = reference["switching_specification_grid"]["values"][f"{series}|{name}|True"]
    options = {"intercepts": "const" in name, "free_lags": "free" in name}
    fit = sl.fit_switching(paper[series], chartists="best", **options)
    assert_allclose(sorted(fit.mode_log_likelihood), sorted(m["ll"] for m in expected), atol=1e-6)
    slopes = [fit.a, fit.a12][: 1 + options["free_lags"]]
    assert_allclose(slopes + [fit.mu_c] * options["intercepts"], expected[0]["B"][1], atol=1e-5)


def test_a_common_variance_ends_on_a_flagged_boundary(paper, reference):
    expected = reference["switching_specification_grid"]["values"]["close|restricted|False"][0]
    fit = sl.fit_switching(paper.close, common_variance=True)
    assert fit.log_likelihood == pytest.approx(expected["ll"], abs=1e-6)
    assert fit.a == pytest.approx(expected["B"][1][0], abs=1e-4)
    assert (fit.sigma_f, fit.sigma_f_se) == (fit.sigma_c, fit.sigma_c_se)
    assert fit.on_boundary
    assert np.isnan(fit.p_cc_se)


@pytest.mark.parametrize("series", ["close", "avg"])
def test_filter_smoother_and_forecast_at_fixed_parameters(paper, reference, series):
    expected, returns = (
        reference["switching_fixed_parameters"][series],
        np.diff(np.log(paper[series])),
    )
    model = Regimes(0.04, -0.04, 0, 0, 0.025, 0.05, 0.9425, 0.9167)
    regression = Form().regression(returns)
    theta = regression.theta(Form().parameters(model))
    (_, filtered), (_, smoothed) = regression.probabilities(theta)
    found = [regression.log_likelihood(theta), filtered[0], filtered[-1], smoothed[0]]
    assert_allclose(found, [*expected.values()][:4], atol=1e-9, rtol=0)
    # statsmodels issue 7982: its switching models cannot forecast.
    means = expected_returns(model, returns[-1], returns[-2], filtered[-1], 12)
    assert_allclose(means.cumsum(), expected["cum_forecast"], atol=1e-12)


def test_forecast_recursion_matches_the_reference(reference):
    means = expected_returns(Regimes(0.6, -0.6, 0, 0, 1, 1, 0.9, 0.8), 0.05, -0.02, 0.7, 6)
    assert_allclose(means, reference["forecast_recursion"]["values"], atol=1e-14)


@given(st.tuples(*[st.floats(-1, 1)] * 6), st.tuples(*[st.floats(0, 1)] * 3))
def test_forecast_equals_the_sum_over_regime_paths(numbers, chances):
    (a, a12, mu_f, mu_c, *lags), (p_ff, p_cc, now) = numbers, chances
    transition, total = [[p_ff, 1 - p_ff], [1 - p_cc, p_cc]], 0.0
    for path in itertools.product([0, 1], repeat=5):
        weight, (last, earlier) = [1 - now, now][path[0]], lags
        for before, regime in itertools.pairwise(path):
            weight *= transition[before][regime]
            last, earlier = (mu_c + a * last + a12 * earlier if regime else mu_f), last
        total += weight * last
    means = expected_returns(Regimes(a, a12, mu_f, mu_c, 1, 1, p_ff, p_cc), *lags, now, 4)
    assert means[-1] == pytest.approx(total, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "constant", "lag", "tie", "expected"),
    [
        ("fedfunds", True, False, hamilton.COMMON, -508.63592),
        ("fedfunds", True, True, hamilton.COMMON, -264.71069),
        ("areturns", True, True, hamilton.SECOND_LARGER, -745.7977),
        ("mumpspc", False, True, hamilton.SECOND_LARGER, 131.7225),
    ],
)
def test_likelihoods_match_stata(name, constant, lag, tie, expected):
    data = getattr(stata, name)
    y = data[lag:]
    regression = regression_on(y, *[np.ones(len(y))] * constant, *[data[:-1]] * lag)
    assert regression.search(tie, 20, 0).log_likelihood == pytest.approx(expected, abs=5e-6)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
@pytest.mark.parametrize("asset", ["US", "NASDAQ", "CRUDE", "EURUSD", "JPYUSD"])
def test_statsmodels_agrees_and_cannot_improve_on_other_real_series(asset):
    prices = sl.assets("bundled")[asset]["prices"]
    fit, peer = sl.fit_switching(prices), Switching(np.diff(np.log(prices.to_numpy())))
    ours = peer.vector(*(float(fit[name]) for name in FIVE))
    assert peer.loglike(ours) == pytest.approx(float(fit.log_likelihood), abs=1e-8)
    smoothed = peer.smooth(ours, return_raw=True).smoothed_marginal_probabilities[1]
    assert_allclose(fit.smoothed_probability, smoothed, atol=1e-10)
    assert peer.loglike(peer.climb(ours)) < fit.log_likelihood + 1e-6


@given(st.integers(0, 10**6), forms, st.sampled_from(["volatile", "calm"]))
@example(1, Form(intercepts=False, free_lags=False, common_variance=False), "volatile")
def test_a_climb_never_lowers_the_likelihood_or_breaks_the_ordering(seed, form, chartists):
    regression = form.regression(np.random.default_rng(seed).standard_t(3 + seed % 2 * 100, 60))
    start, tie = regression.starts(1, seed)[1], form.tie(chartists)
    fits = [regression.climb(start, tie, steps) for steps in range(2, 120, 3)]
    assert np.diff([fit.log_likelihood for fit in fits]).min() > -1e-9
    assert regression.log_likelihood(fits[-1].theta) == pytest.approx(fits[-1].log_likelihood)
    sigma_f, sigma_c = regression.parameters(fits[-1].theta).sigma
    assert sigma_c >= sigma_f if chartists == "volatile" else sigma_c <= sigma_f


@given(st.integers(0, 10**6), forms)
def test_the_score_is_the_gradient_of_the_likelihood(seed, form):
    regression = form.regression(np.random.default_rng(seed).standard_t(3, 60))
    theta = regression.starts(1, seed)[1]
    moves = 1e-7 * np.eye(theta.size)[theta != 0]
    rises = [[regression.log_likelihood(theta + s * move) for s in (-1, 1)] for move in moves]
    expected = np.diff(rises).ravel() / 2e-7
    assert_allclose(regression._score(theta)[theta != 0], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
@pytest.mark.parametrize("chartists", ["volatile", "calm"])
def test_a_series_without_regimes_reaches_its_peaks_in_few_steps(chartists):
    # EM alone takes thousands of steps from many of these starts.
    returns = np.random.default_rng(7).normal(0, 0.04, 700)
    regression, peer = Form().regression(returns), Switching(returns)
    fits = [regression.climb(start, Form().tie(chartists)) for start in regression.starts(32, 0)]
    assert all(fit.converged and fit.steps < 600 for fit in fits)
    best = most_credible(fits)
    model = Form().regimes(regression.parameters(best.theta))
    ours = peer.vector(*(getattr(model, name) for name in FIVE))
    assert peer.loglike(ours) == pytest.approx(best.log_likelihood, abs=1e-7)
    assert peer.loglike(peer.climb(ours)) < best.log_likelihood + 1e-6


def test_unequal_variances_take_precedence_only_if_both_regimes_occur():
    tied, proper, single = (
        Estimate(np.array(theta), log_likelihood, 1, True)
        for theta, log_likelihood in [
            ([0.5, 0.5, 1, 1], 3),
            ([0.5, 0.5, 1, 2], 2),
            ([0.5, 1, 1, 2], 2),
        ]
    )
    assert most_credible([tied, proper]) is proper
    assert most_credible([tied, single]) is tied


def test_a_long_path_gives_back_its_parameters():
    model = Regimes(0.3, -0.1, 0.002, -0.004, 0.02, 0.05, 0.95, 0.9)
    form = Form(intercepts=True, free_lags=True)
    regression = form.regression(simulate_returns(model, 20_000, 1))
    fit = form.search(regression, "volatile", 0, 0)
    errors = np.subtract(form.regimes(regression.parameters(fit.theta)), model)
    assert (np.abs(errors / form.regimes(regression.standard_errors(fit))) < 3.5).all()


@pytest.mark.parametrize("scale", [1e-6, 1e-3, 50])
def test_fit_is_scale_equivariant(market, scale):
    # statsmodels issue 5380
    base, scaled = sl.fit_switching(market.prices), sl.fit_switching(market.prices**scale)
    units = np.array([1, scale, scale, 1, 1])
    for names in (FIVE, [f"{name}_se" for name in FIVE]):
        assert_allclose([scaled[k] for k in names] / units, [base[k] for k in names], rtol=1e-4)
    assert scaled.log_likelihood == pytest.approx(base.log_likelihood - 117 * np.log(scale))


def test_the_tiny_series_that_underflowed_statsmodels():
    y = stata.gh5380_series
    fit = regression_on(y, np.ones(len(y))).search(hamilton.SECOND_LARGER, 8, 0)
    assert fit.log_likelihood == pytest.approx(1402.18547055, abs=1e-6)


def test_log_levels_can_be_regressed(market):
    # statsmodels issue 8416
    y = 7 + np.log(market.prices.to_numpy()) / 10
    regression = regression_on(y[1:], np.ones(119), y[:-1])
    fit = regression.search(hamilton.SECOND_LARGER, 8, 0)
    stay, sigma, coefficients = regression.parameters(fit.theta)
    peer = MarkovRegression(y[1:], 2, exog=y[:-1], switching_variance=True)
    vector = np.r_[stay[0], 1 - stay[1], coefficients.T.ravel(), sigma**2]
    assert fit.converged
    assert peer.loglike(vector) == pytest.approx(fit.log_likelihood, abs=1e-7)


def test_stale_prices_collapse_a_variance_and_are_flagged(paper, reference):
    # financialnoob/pairs_trading issue 1
    returns = np.diff(np.log(paper.close))
    changes = np.diff(returns[:-1])
    returns[102:132] = 0
    regression = Regression(returns[2:], changes[None], np.array([[False], [True]]))
    stuck = regression.climb(np.array([0.9, 0.9, 1e-3, 1, 0, 0]), hamilton.SECOND_LARGER)
    expected = reference["awkward_inputs"]["stale_collapse"]["0.0001"][0]
    assert stuck.collapsed
    assert stuck.log_likelihood == pytest.approx(expected, abs=1e-5)
    fit = sl.fit_switching(prices_of(returns), starts=100)
    assert not fit.collapsed
    assert "stale prices" in fit.flags.item()

    returns[:250] = 0
    fit = sl.fit_switching(prices_of(returns), starts=0)
    assert fit.sigma_f == pytest.approx(hamilton.VARIANCE_FLOOR**0.5 * returns[2:].std())
    assert "collapsed" in fit.flags.item()


def test_an_outlier_is_flagged(market):
    returns = np.diff(np.log(market.prices))
    returns[60] = 50
    fit = sl.fit_switching(prices_of(returns))
    assert np.isfinite([fit.log_likelihood, *fit.smoothed_probability]).all()
    assert fit.rare_regime


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda p: p.mask(p.index == "2001-03-31"), {}, "2001-03 is NaN"),  # tsa-notebooks issue 7
        (lambda p: p * 0 + 5, {}, "constant"),
        (lambda p: prices_of([0.01] * 100), {}, "constant rate"),
        (lambda p: p[:10], {}, "at least 24"),
        (lambda p: p, {"start": "2005", "end": "2001"}, "in order"),
        (lambda p: p, {"start": "2050-01"}, "share no month"),
        (lambda p: p, {"chartists": "volatil"}, "Did you mean 'volatile'"),
        (lambda p: p, {"intercepts": "no"}, "True or False"),
        (lambda p: p, {"starts": 10**9}, "from 0 to 10,000"),
    ],
)
def test_bad_input_is_refused(market, spoil, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.fit_switching(spoil(market.prices), **options)

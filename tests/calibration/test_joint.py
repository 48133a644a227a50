"""The default calibration. validation/posterior.py measures its coverage on far more paths."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.tsa.statespace.mlemodel import MLEModel

import sweeplab as sl
from sweeplab import views
from sweeplab.analyses.chiarella.calibration.behaviour import bimodal_share
from sweeplab.views.drawing.charts import to_bokeh
from sweeplab.views.summary.figures import figures_of
from sweeplab.views.summary.findings import summarise
from sweeplab.views.summary.tables import headline_results

HELD = {"kappa": 0.05, "beta": 0.0, "gamma": 9.0, "alpha": 0.2, "sigma_n": 0.04, "noise_ratio": 3.0}
HELD |= {"sigma_g": 1e-4, "theta": 0.25, "persistence": 0.0, "reaction": 0.0}


def sweep(analysis, grid=None, **options):
    return sl.sweep(analysis, grid, workers=1, progress=False, **options)


@pytest.fixture(scope="module")
def reverting(market):
    return sl.calibrate(market(0, 600))


@pytest.fixture(scope="module")
def fits(market, walk):
    assets = {"pulled": {"prices": market(0, 600)}, "free": {"prices": walk(1, 240)}}
    return sweep(sl.calibrate, {"asset": assets})


def test_held_parameters_give_statsmodels_likelihood_and_bands(walk):
    prices, late = walk(0, 200), 0.04 / 1.25
    returns = np.diff(np.log(prices.to_numpy()))
    first_drift = 2 * 0.004**2 + (15 * 1e-4) ** 2
    # The states are the mispricing, the drift, and this month's and last month's noise.
    start = {"constant": np.zeros(4), "stationary_cov": np.diag([0.16, first_drift, 1, 1])}
    peer = MLEModel(np.append(returns, np.nan), k_states=4, initialization="known", **start)
    peer["design"] = [[-0.05, 1, late, 0.25 * late]]
    peer["transition"] = [[0.95, 0, late, 0.25 * late], [0, 1, 0, 0], [0] * 4, [0, 0, 1, 0]]
    peer["selection"], peer["state_cov"] = np.eye(4), np.diag([(0.04 / 3) ** 2, 1e-8, 1, 0])
    peer.ssm.tolerance = 0
    expected, fit = peer.ssm.smooth(), sl.calibrate(prices, **HELD)
    assert_allclose([fit.log_likelihood, fit.log_evidence], expected.llf, rtol=1e-10)
    assert_allclose(fit.mispricing_filtered, expected.predicted_state[0, :-1], atol=1e-9)
    assert_allclose(fit.value_filtered_std**2, expected.predicted_state_cov[0, 0, :-1], rtol=1e-8)
    assert_allclose(fit.mispricing_smoothed, expected.smoothed_state[0], atol=1e-9)
    assert_allclose(fit.value_smoothed_std**2, expected.smoothed_state_cov[0, 0], rtol=1e-6)
    assert_allclose(np.diff(fit.drift), expected.smoothed_state[1, :-1], atol=1e-9)
    assert (fit.probability_reversion, fit.kappa_se) == (1, 0)
    assert "assumed, not tested" in fit.verdict.item()


def test_the_gaussian_sum_is_kalmans_filter_and_smoother_where_the_cubic_term_vanishes(walk):
    linear = sl.calibrate(walk(0, 200), **HELD)
    cubic = sl.calibrate(walk(0, 200), **HELD, model="cubic", kappa3=1e-9)
    assert_allclose(cubic.log_evidence, linear.log_evidence, atol=0.1)
    for kind in ("filtered", "smoothed"):  # the bands are about ±0.3
        for name in (f"mispricing_{kind}", f"value_{kind}_std"):
            assert_allclose(cubic[name], linear[name], atol=0.01)
    assert_allclose(np.diff(cubic.drift), np.diff(linear.drift), atol=5e-5)


def test_the_cubic_likelihood_matches_a_grid_over_the_value(market):
    prices = market(1, 400, kappa=-0.1, kappa3=2, beta=0)
    held = HELD | {"kappa": -0.1, "kappa3": 2, "sigma_g": 0, "drift_scale": 1e-6, "theta": 0}
    fit, log_prices = sl.calibrate(prices, model="cubic", **held), np.log(prices.to_numpy())
    values = log_prices[0] + np.linspace(-1.5, 1.5, 601)
    step = scipy.stats.norm.pdf(values, values[:, None], 0.04 / 3) * 0.005
    laws, expected = [scipy.stats.norm.pdf(values, log_prices[0], 0.4) * 0.005], 0
    gaps = log_prices[:-1, None] - values
    densities = scipy.stats.norm.pdf(np.diff(log_prices)[:, None], 0.1 * gaps - 2 * gaps**3, 0.04)
    for density in densities:
        expected += np.log(laws[-1] @ density)
        laws.append(laws[-1] * density / (laws[-1] @ density) @ step)
    later, smoothed = np.ones(601), [laws[-1]]
    for law, density in zip(laws[-2::-1], densities[::-1], strict=True):
        later = density * (step @ later) / later.max()
        smoothed.insert(0, law * later / (law @ later))
    assert_allclose(fit.log_evidence, expected, atol=0.5)
    for kind, law in (("filtered", np.array(laws)), ("smoothed", np.array(smoothed))):
        mean, std = law @ values, np.sqrt(law @ values**2 - (law @ values) ** 2)
        assert np.std((fit[f"value_{kind}"] - mean) / std) < 0.1
        assert np.std(np.log(fit[f"value_{kind}_std"] / std)) < 0.1
        assert_allclose(np.mean(fit[f"value_{kind}_std"] / std), 1, atol=0.05)


def test_hindsight_keeps_the_cubic_mispricing_within_its_filtered_range():
    fit = sl.calibrate(sl.assets("bundled")["CRUDE"]["prices"], model="cubic", draws=200)
    assert 0 < fit.mispricing_smoothed_std.mean() < fit.mispricing_filtered_std.mean()
    assert fit.mispricing_smoothed_std.max() < fit.mispricing_filtered_std.max()


def test_fat_tails_do_not_pass_for_a_cubic_pull(as_prices):
    prices = as_prices(0.025 * np.random.default_rng(0).standard_t(3, 600).cumsum())
    fit = sl.calibrate(prices, model="cubic", draws=200)
    assert fit.probability_reversion < 0.9 < 2 <= fit.noise_ratio_draws.min()
    fooled = sl.calibrate(prices, model="cubic", draws=200, noise_ratio=0.7)
    assert fooled.probability_reversion > 0.99
    assert (fooled.mimics_fat_tails, fit.mimics_fat_tails) == (True, False)


def test_fat_tails_widen_the_interval_of_sigma_by_the_sandwich_factor(as_prices):
    shocks = np.random.default_rng(0).laplace(size=1200).clip(-5, 5)  # so that none is capped
    held = HELD | {"kappa": 0, "sigma_n": None, "theta": 0}
    fit = sl.calibrate(as_prices(0.03 * shocks.cumsum()), **held)
    drawn = np.log(np.quantile(fit.sigma_n_draws, [0.025, 0.975]))
    stretch = np.log(fit.sigma_n_high / fit.sigma_n_low) / np.ptp(drawn)
    assert_allclose(stretch, np.sqrt(1 + scipy.stats.kurtosis(shocks) / 2), rtol=0.05)


def test_the_probability_of_a_pull_matches_integration_over_kappa(walk):
    prices, scores = walk(3, 240), np.linspace(-4, 4, 33)
    kappas = [0, *0.02 * np.exp(scores)]
    evidence = sweep(sl.calibrate, HELD | {"prices": prices, "kappa": kappas}).log_evidence.values
    odds = np.exp(evidence[1:] - evidence[0]) @ scipy.stats.norm.pdf(scores) / 4
    fit = sl.calibrate(prices, **HELD | {"kappa": None})
    assert_allclose(fit.probability_reversion, odds / (1 + odds), atol=0.02)
    assert_allclose((fit.kappa_draws > 0).mean(), fit.probability_reversion, atol=1e-3)


def test_a_pull_is_found_where_there_is_one(reverting):
    assert reverting.probability_reversion > 0.99
    for name, truth in {"kappa": 0.15, "beta_gamma": 0.6, "sigma_n": 0.04}.items():
        assert 0 < reverting[f"{name}_low"] < truth < reverting[f"{name}_high"]
    assert_allclose(reverting.beta * reverting.gamma, reverting.beta_gamma)
    assert (reverting.flags, reverting.filter_error) == ("", 0)


@pytest.mark.parametrize("seed", range(4))
def test_a_random_walk_is_not_called_mispriced_or_reverting(walk, seed):
    fit = sl.calibrate(walk(seed))
    assert fit.kappa_low == 0 < fit.kappa < min(1.96 * fit.kappa_se, fit.kappa_high)
    assert fit.latest_mispricing_low < 0 < fit.latest_mispricing_high
    assert "do not tell whether it is dear or cheap" in fit.verdict.item()


@pytest.mark.parametrize("model", ["linear", "cubic"])
def test_later_prices_change_no_filtered_value(walk, model):
    prices = walk(0, 200)
    cut = prices.iloc[:131] * np.where(np.arange(131) < 120, 1, 3)
    one, other = (sl.calibrate(p, model=model).isel(time=slice(120)) for p in (prices, cut))
    names = [name for name in one if "_filtered" in name]
    assert len(names) == 7
    for name in [*names, "probability_overvalued"]:
        assert_array_equal(one[name], other[name], name)


@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), power=st.floats(-200, 200))
def test_the_unit_of_prices_changes_nothing(walk, seed, power):
    one, other = (sl.calibrate(walk(seed, 100) * unit, draws=200) for unit in (1, 10**power))
    for name in ("kappa_draws", "probability_reversion", "mispricing_filtered_low"):
        assert_allclose(one[name], other[name], atol=1e-5)


def test_numbers_hold_and_distributions_are_priors(walk):
    fit = sl.calibrate(walk(0, 120), gamma=4.168, beta=scipy.stats.uniform(0.1, 0.01))
    assert (fit.gamma, fit.gamma_se, np.isnan(fit.gamma_estimate)) == (4.168, 0, True)
    assert 0.1 < fit.beta_draws.min() < fit.beta_draws.max() < 0.11
    assert_allclose(fit.beta_gamma_draws, 4.168 * fit.beta_draws)
    usual = {"sigma_n": scipy.stats.norm(0.04, 0.01), "sigma_g": scipy.stats.lognorm(1, scale=1e-4)}
    assert sl.calibrate(walk(0, 120), **usual).converged
    bond = sl.calibrate(walk(0, 120), asset_class="bond")
    assert bond.noise_ratio_low < 3.87 < 10 < bond.noise_ratio < 18
    assert bond.noise_ratio_narrowing < 0.1 < 0.7 < bond.sigma_n_narrowing


def test_cycles_and_wells_are_found(market):
    cycling = sl.calibrate(market(0, 900, kappa=0.027, beta=0.075, gamma=20))
    wells = sl.calibrate(market(1, 1500, kappa=-0.1, kappa3=2), model="cubic")
    assert min(cycling.probability_cycle, wells.probability_bimodal) > 0.9
    assert wells.probability_cycle < 0.1
    assert sl.assess_mispricing(wells, resamples=49).verdict == "bimodal"


def test_linear_models_that_are_not_simulated_have_one_mode():
    rng = np.random.default_rng(0)
    sharpness, kappa = np.exp(1.3 * rng.standard_normal(64)), np.geomspace(0.005, 0.3, 64)
    gamma, gain = sharpness * 3 / 0.04, 0.99 * np.sqrt(1 + np.pi / 2 * sharpness**2)
    draws = {"kappa": kappa, "kappa3": 0, "beta": gain / gamma, "gamma": gamma, "alpha": 0.2}
    draws |= {"sigma_n": 0.04, "noise_ratio": 3.87, "lag": 1}
    assert bimodal_share(draws, 64, 0) == 0
    assert (sl.simulate(**draws).modes == 1).all()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda p: p.mask(p.index >= p.index[-1], p / 10),
        lambda p: p.mask(p.index > p.index[200], p / 3),
        lambda p: p.mask(p.index == p.index[200], p * 1e6),
    ],
)
def test_a_crash_or_a_bad_price_gives_no_confident_answer(walk, spoil):
    clean, fit = sl.calibrate(walk(0)), sl.calibrate(spoil(walk(0)))
    assert fit.outlier
    assert fit.capped_months > 0 == clean.capped_months
    assert abs(fit.probability_reversion - clean.probability_reversion) < 0.25
    assert fit.beta_gamma_low < 0 < fit.beta_gamma_high
    assert fit.latest_mispricing_low < 0 < fit.latest_mispricing_high


def test_the_band_after_a_crash_holds_a_fall_in_value_and_one_in_price_alone(walk):
    prices = walk(0)
    prices.iloc[-1] /= 10
    fit = sl.calibrate(prices)
    before = fit.mispricing_filtered[-2]
    assert fit.latest_mispricing_low < before - np.log(10) < before < fit.latest_mispricing_high


def test_a_peg_is_refused_with_a_remedy_that_works(walk):
    prices = walk(0)
    prices["1910":"1914"] = prices["1909-12-31"]
    with pytest.raises(sl.InputError, match=r"From 1909-1\d to 191[45]-\d\d .* --exclude"):
        sl.calibrate(prices)
    assert sl.calibrate(sl.monthly_prices(prices, exclude=[("1909-12", "1914-12")])).flags == ""


def test_a_crash_in_the_first_months_moves_neither_sigma_nor_an_earlier_estimate(walk):
    prices = walk(0)
    crashed = prices.mask(prices.index > prices.index[2], prices * 0.6)
    clean, fit = sl.calibrate(prices), sl.calibrate(crashed)
    assert fit.sigma_n_low < clean.sigma_n < fit.sigma_n_draws.quantile(0.975) < 1.3 * clean.sigma_n
    assert fit.sigma_n_high > np.log(crashed).diff().std()  # the crash may be part of the noise
    wilder = crashed * np.where(np.arange(prices.size) < 10, 1, 2 ** (np.arange(prices.size) % 2))
    for name in ("mispricing_filtered_low", "probability_overvalued"):
        assert_array_equal(fit[name][:10], sl.calibrate(wilder[:60])[name][:10])


@pytest.mark.parametrize(
    ("volatility", "drift"),
    [
        (np.repeat([0.01, 0.05], [300, 100]), 0),
        (0.03, np.repeat([0.03, 0], [150, 250])),
        (0.04, np.repeat([0.08, 0], [100, 300])),
        (0.04, 0.05),
    ],
)
def test_a_walk_that_floats_or_inflates_is_still_a_walk(walk, volatility, drift):
    for seed in (1, 4):
        returns = drift + volatility * np.random.default_rng(seed).normal(size=400)
        fit = sl.calibrate(walk(0, 400) * 0 + np.exp(returns.cumsum()), draws=500)
        assert fit.probability_reversion < 0.9
        assert fit.beta_gamma_low < 0 < fit.beta_gamma_high
        assert fit.latest_mispricing_low < 0 < fit.latest_mispricing_high


def test_a_smoothed_stretch_is_refused_with_its_dates(walk):
    prices = walk(0, 600)
    is_early, is_known = np.arange(600) <= 120, np.arange(600) % 3 == 0
    with pytest.raises(sl.InputError, match=r"From 1900-01 to 191[01]-\d\d .* interpolated"):
        sl.calibrate(prices.mask(is_early & ~is_known).interpolate())
    with pytest.raises(sl.InputError, match=r"From 1900-01 to 191\d-\d\d .* smoothed"):
        sl.calibrate(prices.mask(is_early, prices.rolling(6, 1, center=True).mean()))


def test_a_long_calm_is_refused(walk):
    returns = np.log(walk(0, 600)).diff().fillna(0) * np.repeat([0.1, 1], [168, 432])
    with pytest.raises(sl.InputError, match=r"From 1900-01 to 191\d-\d\d .* managed"):
        sl.calibrate(np.exp(returns.cumsum()))


def test_a_gap_is_named_and_widens_the_later_band(walk):
    prices = walk(0, 400)
    holed = sl.monthly_prices(prices.drop(prices.index[-62:-2]))
    fit, joined = sl.calibrate(holed), sl.calibrate(holed.set_axis(prices.index[:340]))
    assert "skip 1928-03 to 1933-02" in fit.verdict.item()
    more = fit.mispricing_filtered_high.values - joined.mispricing_filtered_high.values
    assert_array_equal(more[:-2], 0)
    assert_allclose(more[-2], 1.96 * np.log(holed).diff().std() * 60**0.5, rtol=0.05)


def test_without_a_pull_there_is_no_mispricing(walk):
    fit = sl.calibrate(walk(0, 120), kappa=0)
    assert np.isnan([fit.latest_mispricing, *fit.value_smoothed]).all()
    assert "no mispricing" in fit.verdict.item()
    assert all(to_bokeh(chart) is not None for chart in views.mispricing_band(fit))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kappa": 0.1, "drift_order": 2}, "Only the posterior takes it"),
        ({"gamma": scipy.stats.expon(), "method": "em"}, "a prior for gamma"),
        ({"method": "posterior", "drift_order": 2}, "no drift_order"),
        ({"beta": 0.1, "beta_gamma": 0.3}, "beta or beta_gamma"),
        ({"kappa3": 0.2}, 'model="cubic"'),
        ({"kappa": -0.01}, "kappa must be from 0"),
        ({"kappa": scipy.stats.norm(0.02, 0.02)}, "must lie from 0 to 1.5, and 16%"),
        ({"alpha": scipy.stats.expon()}, "from 0.001 to 1"),
        ({"alpha": "best"}, "alpha must be a number"),
        ({"sigma_n": 0}, "sigma_n must be"),
        ({"asset_class": "bonds"}, "Did you mean 'bond'"),
        ({"draws": 5}, "draws must be"),
    ],
)
def test_impossible_options_are_refused(walk, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.calibrate(walk(0), **options)


def test_one_cube_does_not_mix_the_estimators(walk):
    with pytest.raises(sl.InputError, match="cannot mix"):
        sweep(sl.calibrate, {"prices": walk(0), "drift_order": [None, 2]})


def test_a_swept_cell_equals_the_direct_call_and_a_chain_infers_afresh(fits, reverting):
    for cube in (fits, sweep(sl.calibrate, inputs=fits)):
        assert_array_equal(cube.kappa_draws.sel(asset="pulled"), reverting.kappa_draws)


def test_point_values_have_a_law_and_draws_keep_the_mass_at_zero(fits):
    assert not sweep(sl.simulate, {"months": 5000}, inputs=fits).diverged.any()
    phases = sweep(sl.phase, inputs=sl.draws(fits)).phase
    unpulled = phases.isin(["neutral", "runaway"]).mean("draw")
    assert_allclose(unpulled, 1 - fits.probability_reversion, atol=1e-3)
    cycling = (phases == "limit cycle").mean("draw")
    assert_allclose(cycling, fits.probability_cycle, atol=0.015)
    with pytest.raises(sl.InputError, match="two-step fit has no draws"):
        sl.draws(sl.calibrate(sl.assets("bundled")["SP500"]["prices"], drift_order=1))


def test_refits_follow_the_posterior_and_hold_the_truth(market):
    fit = sweep(sl.calibrate, {"prices": market(0, 180), "gamma": [4.168]})
    summary = sl.summarise_refits(sweep(sl.refit, {"seed": range(20)}, inputs=fit))
    assert "gamma" not in summary.parameter
    assert (summary.coverage.sel(parameter=["kappa", "sigma_n", "latest_mispricing"]) >= 0.8).all()


def test_sensitivity_stays_within_the_posterior(fits):
    fit = fits.sel(asset="free")
    study = sl.sensitivity(
        sl.phase, fit, outputs=["hopf_margin"], samples=16, workers=1, progress=False
    )
    beta = study.sel(parameter="beta")
    assert "gamma" not in study.parameter
    assert_allclose(beta.upper_bound * fit.gamma, fit.beta_gamma_high)
    assert study.lower_bound.sel(parameter="kappa") > 0


def test_an_assessment_can_match_the_variance_of_a_posterior(reverting):
    found = sl.assess_mispricing(reverting, matching="parameters", resamples=49)
    moved = {name: float(found[f"matched_{name}"]) for name in ("kappa", "beta", "sigma_n")}
    rest = {name: float(reverting[name]) for name in ("gamma", "alpha", "noise_ratio", "lag")}
    assert_allclose(sl.simulate(**moved, **rest).mispricing_std, found.empirical_std, rtol=0.02)


def test_a_report_shows_bands_regions_and_the_probability_of_each_phase(fits):
    plane = {"kappa": np.linspace(-0.1, 0.3, 9), "beta": np.linspace(-0.2, 0.4, 9)}
    phases = sweep(sl.phase, plane | {"gamma": 4.0, "alpha": 0.2})
    study = {"phases": phases, "fits": fits}
    figures = {figure.name: figure for cube in study.values() for figure in figures_of(cube, study)}
    assert {"mispricing", "phase_probabilities", "estimates", "value"} < figures.keys()
    assert all(figure.draw() is not None for figure in figures.values())
    assert "pulled: stable spiral" in figures["phase"].caption
    assert summarise(fits)[1][0].text == f"pulled: {fits.verdict.sel(asset='pulled').values}"


def test_a_phase_diagram_of_many_regions_keeps_its_legend(fits):
    many = fits.isel(asset=[0, 1] * 6).assign_coords(asset=[f"fit {i}" for i in range(12)])
    many["asset"].attrs = fits["asset"].attrs
    plane = {"kappa": [0.01, 0.3], "beta": [0, 0.4], "gamma": 4.0, "alpha": 0.2}
    (legend,) = to_bokeh(views.phase_diagram(sweep(sl.phase, plane), assets=many)).legend
    assert legend.visible
    assert "80% region" in [item.label.value for item in legend.items]


def test_two_step_estimates_are_shown_only_beside_random_walks(walk):
    assets = {seed: {"prices": walk(seed, 240 + seed)} for seed in (1, 2)}
    cube = sweep(sl.calibrate, {"asset": assets, "method": "likelihood"})
    alone, ranged = sl.null_test(walk(2, 242), resamples=99), sl.beside_walks(cube).sel(asset=2)
    for name in ("kappa_null_high", "beta_gamma_null_low"):
        assert_allclose(ranged[name], alone[name])
    assert not {"kappa", "beta_gamma"} & {*headline_results(cube)}
    for chart in views.estimates(cube):
        assert "random walks, 5–95%" in [layer.label for layer in chart]

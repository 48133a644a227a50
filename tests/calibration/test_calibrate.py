from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sweeplab as sl

two_step = partial(sl.calibrate, method="likelihood")

PARAMETERS = ["kappa", "kappa3", "beta", "gamma", "sigma_n", "v0", "log_likelihood"]


@pytest.mark.parametrize(
    ("options", "truth"),
    [
        ({}, {"kappa": 0.15}),
        ({"model": "cubic"}, {"kappa": -0.03, "kappa3": 2.0}),
        ({"model": "cubic", "method": "em"}, {"kappa": 0.02, "kappa3": 2.0}),
    ],
)
def test_known_parameters_are_recovered(market, options, truth):
    fit = two_step(market(3, 3000, **truth), gamma=4.168, drift_order=0, **options)
    assert fit.flags == ""
    for name, value in (truth | {"beta": 0.144, "sigma_n": 0.04}).items():
        assert abs(fit[name] - value) < 3 * fit[f"{name}_se"] < max(abs(value), 0.06), name


@given(seed=st.integers(0, 10**6), power=st.floats(-200, 200), cubic=st.booleans())
def test_the_unit_of_prices_changes_no_parameter(market, seed, power, cubic):
    prices, model = market(seed, 240), "cubic" if cubic else "linear"
    one, other = (two_step(prices * unit, model=model) for unit in (1, 10**power))
    assert_allclose(
        one[PARAMETERS].to_dataarray(), other[PARAMETERS].to_dataarray(), rtol=1e-4, atol=1e-6
    )


@given(seed=st.integers(0, 10**6))
def test_the_cubic_fit_is_no_worse_than_the_linear_one(walk, seed):
    linear, cubic = (two_step(walk(seed, 240), model=model) for model in ("linear", "cubic"))
    assert cubic.log_likelihood > linear.log_likelihood - 1e-5
    assert cubic.boundary == (cubic.kappa3 == 0) == ("κ₃ at zero" in cubic.flags.item())


def test_histories_fit_together(market):
    prices = market(4, 240)
    fit = two_step(prices, model="cubic")
    assert (fit.time.to_numpy() == prices.index.to_numpy()).all()
    assert_allclose(fit.value_smoothed + fit.mispricing_smoothed, np.log(prices))
    assert_allclose(fit.value_filtered + fit.mispricing_filtered, np.log(prices))
    assert_allclose(fit.next_return[:-1], np.diff(fit.log_price - fit.drift), atol=1e-12)
    assert_allclose(fit.value_filtered[-1], fit.value_smoothed[-1])


def test_daily_prices_give_the_fit_of_their_month_ends():
    days = pd.date_range("2000-01-01", "2014-12-31")
    daily = pd.Series(np.exp(np.random.default_rng(0).normal(0, 0.01, days.size).cumsum()), days)
    assert two_step(daily).kappa == two_step(daily[days.is_month_end]).kappa


def test_the_noise_ratio_is_labelled_as_assumed(walk):
    for options, ratio, source in [
        ({}, 3.87, "assumed: Table 1, index"),
        ({"asset_class": "bond"}, 13.94, "assumed: Table 1, bond"),
        ({"asset_class": "art", "noise_ratio": 2}, 2, "assumed: as given"),
    ]:
        fit = two_step(walk(0), **options)
        assert (fit.noise_ratio, fit.noise_ratio_source) == (ratio, source)
        assert_allclose(fit.sigma_n / fit.sigma_v, ratio)


@pytest.mark.parametrize("model", ["linear", "cubic"])
def test_a_value_without_noise_is_constant(market, model):
    fit = two_step(market(5, 240), model=model, noise_ratio=np.inf)
    assert_allclose(fit.value_smoothed - fit.drift, fit.v0, atol=1e-12)
    assert fit.sigma_v == fit.sigma_v_se == 0


def test_swept_cells_equal_direct_calls(walk):
    assets = {"long": {"prices": walk(0)}, "short": {"prices": walk(1).iloc[100:300]}}
    cube = sl.sweep(
        sl.calibrate,
        {"asset": assets, "model": ["linear", "cubic"], "method": "likelihood"},
        workers=1,
    )
    for model in ("linear", "cubic"):
        direct = two_step(assets["short"]["prices"], model=model)
        cell = cube.sel(asset="short", model=model, time=direct.time)
        for name in [*PARAMETERS, "kappa_se", "value_smoothed", "flags"]:
            xr.testing.assert_equal(cell[name].variable.load(), direct[name].variable)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "cubik"}, "Did you mean 'cubic'"),
        ({"filter": "ukf"}, "Unknown filter"),
        ({"method": "mle"}, "Unknown method"),
        ({"asset_class": "bonds"}, "Did you mean 'bond'"),
        ({"drift_order": 40}, "too few for drift_order=40"),
        ({"drift_order": 1.5}, "whole number"),
        ({"alpha": 1.5}, "alpha must be"),
        ({"gamma": 0}, "gamma must be"),
        ({"gamma": np.nan}, "gamma must be"),
        ({"noise_ratio": -1}, "noise_ratio must be"),
        ({"lag": None}, "lag must be 0 or 1"),
        ({"model": "cubic", "method": "em", "filter": "grid"}, "Gaussian filter"),
        ({"method": "em", "noise_ratio": np.inf}, "finite noise_ratio"),
    ],
)
def test_impossible_options_are_refused(walk, options, message):
    with pytest.raises(sl.InputError, match=message):
        two_step(walk(0), **options)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.iloc[:59], "this series has 59"),
        (lambda p: p * 0 + 7, "constant, pegged"),
        (lambda p: p.where(p.index > p.index[300], 35.0), "constant, pegged"),
        (lambda p: p * 0 + 1.01 ** np.arange(p.size), "smooth curve"),
        (lambda p: p.mask(p.index == p.index[9]), "NaN"),
        (lambda p: p.mask(p.index == p.index[9], -1.0), "positive"),
    ],
)
@pytest.mark.parametrize("analysis", ["calibrate", "null_test", "excess_volatility"])
def test_impossible_prices_are_refused(walk, analysis, spoil, message):
    with pytest.raises(sl.InputError, match=message):
        getattr(sl, analysis)(spoil(walk(0)))


@pytest.mark.parametrize(
    ("spoil", "flag"),
    [
        (lambda p: p.mask(p.index == p.index[200], p * 100), "outlier"),
        (lambda p: p.mask(p.index == p.index[-1], p * 1e9), "outlier"),
        (lambda p: p.mask(p.index > p.index[200], p / 3), "outlier"),
        (lambda p: p.where(p.index > p.index[100], p.iloc[100]), "stale"),
        (lambda p: p.where(p.index > p.index[100], p.iloc[100] * p**1e-3), "stale"),
        (lambda p: p.iloc[:70], "short"),
    ],
)
@pytest.mark.parametrize("model", ["linear", "cubic"])
def test_doubtful_prices_are_flagged(walk, model, spoil, flag):
    assert not two_step(walk(0), model=model)[flag]
    fit = two_step(spoil(walk(0)), model=model)
    assert fit[flag]
    assert np.isfinite(fit.value_smoothed).all()


def test_a_kappa_on_its_bound_is_flagged_and_has_no_error(as_prices):
    months = np.arange(300)
    explosive = 1.015**months / 20 + np.random.default_rng(0).normal(0, 0.01, 300).cumsum()
    fit = two_step(as_prices(explosive), drift_order=0, gamma=1e3)
    assert "κ at the end of its range" in fit.flags.item()
    assert np.isnan(fit.kappa_se)


@pytest.mark.parametrize("pegged", [slice(None), slice(100, 130)])
def test_a_peg_that_wobbles_within_a_band_is_flagged(walk, as_prices, pegged):
    returns = np.diff(np.log(walk(0).to_numpy()))
    returns[pegged] = np.diff(np.random.default_rng(0).normal(0, 0.001, 480))[pegged]
    assert two_step(as_prices(returns.cumsum())).stale
    assert not two_step(walk(0)).stale

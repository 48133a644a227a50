"""Analyses of several assets at once."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sweeplab as sl
from sweeplab.analyses.chiarella.calibration.excess_volatility import _signs
from sweeplab.numerics.calibration.cutoffs import walk_profiles
from sweeplab.numerics.calibration.ratio_profile import TRIAL_RATIOS, ratio_interval
from sweeplab.numerics.calibration.restricted import Restricted
from sweeplab.numerics.calibration.surrogates import flipped_returns
from validation.calibration import walks


@pytest.fixture(scope="module")
def group(market):
    return {name: market(seed, 1200, noise_ratio=2.0) for seed, name in enumerate("abcd")}


@pytest.mark.parametrize(
    ("centre", "text"),
    [
        (0.3, r"2\.5\d to [45]\.\d+"),
        (0.05, r"6\.\d+ to unbounded"),
        (0.95, r"unbounded below, up to 1\.1\d"),
    ],
)
def test_the_interval_of_a_parabola(centre, text):
    interval = ratio_interval(-0.5 * ((1 / TRIAL_RATIOS - centre) / 0.05) ** 2)
    ends = np.clip([centre + 0.098, centre - 0.098], 0, 1)
    assert_allclose(1 / np.clip(interval[1:], 1, None), ends, atol=3e-3)
    assert re.fullmatch(text, str(interval))
    assert interval.bounded == ("unbounded" not in text)


def test_pooling_narrows_the_interval_around_the_truth(group):
    pooled = sl.excess_volatility(group, drift_order=1)
    assert 1.5 < pooled.noise_ratio_low < 2 < pooled.noise_ratio_high < 3
    own_widths = pooled.own_noise_ratio_high - pooled.own_noise_ratio_low
    assert (own_widths > pooled.noise_ratio_high - pooled.noise_ratio_low).all()
    alone = sl.excess_volatility(group["b"], drift_order=1)
    assert pooled.own_interval.sel(case="b") == alone.interval
    assert pooled.flags == alone.flags == ""


def test_copies_of_an_asset_add_no_information(group):
    copies = sl.excess_volatility({n: n * group["a"] for n in (1, 2, 3)}, drift_order=1)
    assert_allclose(copies.independent_assets, 1)
    assert copies.interval == sl.excess_volatility(group["a"], drift_order=1).interval


def test_a_random_walk_bounds_nothing(walk):
    found = sl.excess_volatility(walk(0))
    assert (found.noise_ratio_low, found.noise_ratio_high) == (0, math.inf)
    assert (found.interval, found.flags) == ("unbounded", "Σ unbounded")


def test_a_pool_of_wild_random_walks_seldom_excludes_a_ratio(as_prices):
    paths = walks(np.random.default_rng(0), fat=True, clustered=True, paths=120)[:, :360]
    pools = (dict(enumerate(map(as_prices, group))) for group in paths.reshape(30, 4, -1))
    fits = [sl.excess_volatility(pool, seed=seed) for seed, pool in enumerate(pools)]
    assert sum(not fit.noise_ratio_low <= 3.62 <= fit.noise_ratio_high for fit in fits) <= 3
    assert sum(fit.profile.sel(trial_ratio=4) < -1.92 for fit in fits) >= 8  # what χ² would exclude


@pytest.mark.parametrize("averaged", [False, True])
def test_the_walks_quick_profiles_follow_the_exact_ones(walk, averaged):
    log_prices, signs = (
        np.log(walk(0, 600).to_numpy()),
        np.random.default_rng(0).choice([-1, 1], (20, 599)),
    )
    quick = walk_profiles(log_prices, signs, 1, 0.2, 1, averaged)
    paths = np.pad(flipped_returns(log_prices, signs).cumsum(axis=1), ((0, 0), (1, 0)))
    exact = np.array([Restricted(path, 1, 0.2, 1).profile(averaged)[0] for path in paths])
    quick, exact = (each - each.max(axis=1, keepdims=True) for each in (quick, exact))
    assert np.abs(quick - exact).mean() < 0.15 + 0.1 * np.abs(exact).mean()


def test_walks_give_a_month_the_same_sign_in_every_asset():
    dates = pd.date_range("1950", periods=400, freq="ME").to_numpy()
    whole, part = _signs(dates, 199, 0), _signs(np.delete(dates, 300)[250:], 199, 0)
    assert_allclose(np.delete(whole, 300, axis=1)[:, 250:], part)
    assert abs(whole.mean()) < 0.02


@pytest.mark.parametrize("method", ["likelihood", "em"])
def test_a_boundary_in_step_2_is_not_used_in_step_3(walk, method):
    prices = {"early": walk(0, 300), "late": walk(1).iloc[200:]}
    found = sl.calibrate_class(prices, asset_class="currency", method=method)
    assert found.noise_ratio_step2 == found.step2_high == math.inf
    assert found.step1_boundary.all()
    assert (found.noise_ratio_source == "assumed: Table 1, currency").all()
    late = found.sel(case="late").dropna("time", subset=["log_price"])
    assert "step 2 Σ unbounded" in late.flags.item()
    alone = sl.calibrate(prices["late"], gamma=float(late.gamma), noise_ratio=5.93, method=method)
    assert_allclose(late.value_smoothed, alone.value_smoothed)


def test_step_2_maximises_the_summed_likelihood(group):
    found = sl.calibrate_class(group, drift_order=0, gamma=4.168)
    sums = [
        sum(
            sl.calibrate(p, drift_order=0, gamma=4.168, noise_ratio=ratio).log_likelihood
            for p in group.values()
        )
        for ratio in (2, 4)
    ]
    assert_allclose(np.diff(found.step2_profile.sel(trial_ratio=[2, 4])), np.diff(sums))
    assert found.noise_ratio_step2 == pytest.approx(2, rel=0.15)
    assert (found.noise_ratio == found.noise_ratio_step2).all()


def test_a_class_shares_one_response_even_after_single_fits(group):
    cases = {name: {"prices": prices, "asset_class": "index"} for name, prices in group.items()}
    fits = sl.sweep(sl.calibrate, {"asset": cases, "lag": 0, "method": "likelihood"}, workers=1)
    chained = sl.sweep(sl.calibrate_class, {}, inputs=fits, group_by="asset_class", workers=1)
    direct = sl.calibrate_class(group, lag=0)
    assert_allclose(chained.gamma, direct.gamma)
    slopes = direct.gamma * direct.trend[:, :-1].std("time")
    assert_allclose(slopes, float(slopes[0]))


@pytest.mark.parametrize("analysis", ["calibrate_class", "excess_volatility"])
def test_bad_groups(walk, analysis):
    run = getattr(sl, analysis)
    assert "a class of one asset" in run({"only": walk(0)}).flags.item()
    with pytest.raises(sl.InputError, match=r"tiny: .* this series has 30"):
        run({"fine": walk(0), "tiny": walk(1, 30)})
    with pytest.raises(sl.InputError, match="dict from each asset's name"):
        run({})
    with pytest.raises(sl.InputError, match="give 'b' one too"):
        run({"a": walk(0), "b": walk(1)}, drift_order={"a": 1})

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import sweeplab as sl
from sweeplab.numerics.universe import trading


@given(st.integers(0, 2**32), st.integers(3, 60))
def test_hedged_gains_are_bets_on_returns_less_their_later_mean(seed, months):
    bets, returns = np.random.default_rng(seed).standard_normal((2, months))
    expected = sum(bets[t] * (returns[t] - returns[t + 1 :].mean()) for t in range(months - 1))
    assert trading.hedged(bets) @ (returns + 5) == pytest.approx(expected)
    changed = np.append(bets[:1], bets[1:] + 1)
    assert trading.hedged(changed)[0] == trading.hedged(bets)[0]


@pytest.mark.parametrize("memory", [0.8, 0.99, 1.0])
def test_following_the_trend_of_a_drifting_walk_or_opposing_its_level_holds_the_level(memory):
    returns = 0.2 + np.random.default_rng(0).standard_normal((3000, 360))
    bets = lfilter([0, 1 if memory < 0.9 else -1], [1, -memory], returns - 0.2)
    gains = trading.hedged(bets) * (returns - returns.mean(axis=1, keepdims=True))
    assert 0.01 < (trading.p_value(gains, is_slow=memory > 0.9) < 0.05).mean() < 0.06


def test_a_pull_pays_the_value_signal(found):
    record = sl.track_record(found)
    assert record.p_value.sel(signal="value") < 0.01
    assert record.p_value.sel(signal="trend") > 0.5
    own = record.asset_p_value.sel(signal="value")
    assert (own[:4] < 0.05).all()
    assert np.isnan(own.sel(asset="PEG"))
    years = record.months / 12
    assert_allclose(record.cumulative_gain[:, -1], record.sharpe * years)


def test_a_lone_fit_equals_a_universe_of_one(found, prices):
    alone = sl.track_record(sl.calibrate(prices["W1"][:400], draws=300), horizon=6)
    among = sl.track_record(found.sel(asset=["W1"]), horizon=6)
    for name in ("correlation", "sharpe", "p_value"):
        assert_allclose([alone[name], among[f"asset_{name}"][0]], [among[name]] * 2)


def test_a_delisting_after_a_fall_is_not_foreseen():
    returns = 0.005 + 0.08 * np.random.default_rng(0).standard_normal((1500, 300))
    levels = returns.cumsum(axis=1)
    has_fallen = (np.maximum.accumulate(levels, axis=1) - levels > 0.8) & (np.arange(300) > 60)
    is_listed = has_fallen.cumsum(axis=1) - has_fallen == 0
    histories = {
        "log_price": levels,
        "log_return": np.roll(returns, -1, axis=1),
        "log_anchor": 0 * levels,
        "mispricing_filtered": lfilter([1], [1, -0.98], returns - 0.005),
    }
    listed = {n: (("asset", "time"), np.where(is_listed, x, np.nan)) for n, x in histories.items()}
    fits = xr.Dataset(listed | {"probability_reversion": 0.5, "split_like": False})
    assert (sl.track_record(fits.assign_coords(time=range(300))).p_value > 0.02).all()


def test_a_smooth_anchor_is_not_traded(prices):
    growth = lfilter([0.01], [1, -0.95], np.random.default_rng(0).standard_normal(720))
    dividends = prices["W0"] * 0 + np.exp(growth.cumsum())
    alone, relative = (
        sl.track_record(sl.calibrate(prices["W0"], relative_to=anchor, draws=200))
        for anchor in (None, dividends)
    )
    assert_allclose(relative.sharpe.sel(signal="trend"), alone.sharpe.sel(signal="trend"))


@pytest.mark.parametrize(("given", "cause"), [({"drift_order": 1}, "future"), ({"kappa": 0}, "κ")])
def test_a_fit_without_point_in_time_signals_is_refused(prices, given, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.track_record(sl.calibrate(prices["W0"][:100], draws=200, **given))

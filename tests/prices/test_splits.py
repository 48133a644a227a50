import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweeplab as sl
from sweeplab.prices.splits import split_like


def walk(periods=240, freq="ME", deviation=0.04, seed=0):
    returns = np.random.default_rng(seed).normal(0, deviation, periods)
    return pd.Series(
        50 * np.exp(returns.cumsum()), pd.date_range("1990", periods=periods, freq=freq)
    )


def unadjusted(prices, splits):
    traded = prices.copy()
    for when, ratio in splits.items():
        traded[when:] /= ratio
    return traded


def test_splits_are_named_and_adjusted_only_on_request():
    splits = {"1993-05": 2, "2001-11": 0.1}
    traded = unadjusted(walk(), splits)
    named = sl.monthly_prices(traded)
    assert named.tolist() == traded.tolist()
    assert named.attrs["possible_splits"] == splits
    assert "1993-05 (2-for-1), 2001-11 (1-for-10)" in named.attrs["notes"][-1]
    adjusted = sl.monthly_prices(named, splits=splits)
    np.testing.assert_allclose(adjusted, 5 * walk())
    assert adjusted.attrs == {
        "notes": [
            "Adjusted the earlier prices for splits in 1993-05 (2-for-1), 2001-11 (1-for-10)."
        ],
        "rescaled": True,
    }


def test_daily_prices_show_a_split_that_months_hide(tmp_path):
    traded = unadjusted(walk(1500, "B", 0.025), {"1993-05-12": 1.5}).rename("Close")
    monthly = sl.monthly_prices(traded)
    assert monthly.attrs["possible_splits"] == {"1993-05": 1.5}
    assert sl.monthly_prices(monthly).attrs == monthly.attrs
    assert "possible_splits" not in sl.monthly_prices(traded, exclude=[(1993, 1993)]).attrs
    traded.to_csv(tmp_path / "X.csv")
    cube = sl.sweep(
        lambda prices: {"n": len(prices)}, {"asset": sl.read_assets(tmp_path)}, workers=1
    )
    assert cube.possible_splits.item() == "1993-05 (3-for-2)"
    assert "possible_splits" not in sl.read_assets(tmp_path, splits={"X": {"1993-05": 1.5}})["X"]


def test_a_bad_price_or_a_fall_of_no_such_ratio_is_no_split():
    spiked = walk()
    spiked.iloc[100] /= 2
    for prices in (spiked, unadjusted(walk(deviation=0.02), {"1999-01": 2.45})):
        assert "possible_splits" not in sl.monthly_prices(prices).attrs


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(36, 239))
def test_the_rule_sees_no_later_return(seed, months):
    returns = 0.06 * np.random.default_rng(seed).standard_t(1.5, 240)
    whole = split_like(returns)
    assert split_like(returns[:months]) == {at: q for at, q in whole.items() if at < months}


@pytest.mark.parametrize("splits", ["adjust", {1996: 2}, {"1996-09": 0}, {"1996-09": "2:1"}])
def test_stated_splits_are_checked(splits):
    with pytest.raises(sl.InputError, match="splits maps months"):
        sl.monthly_prices(walk(), splits=splits)

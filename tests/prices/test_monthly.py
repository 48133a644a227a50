import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweeplab as sl


def walk(index, seed=0):
    steps = np.random.default_rng(seed).normal(0, 0.02, len(index))
    return pd.Series(100 * np.exp(steps.cumsum()), index)


def months(count, start="2000-01-31"):
    return pd.date_range(start, periods=count, freq="ME")


def notes(series):
    return " ".join(series.attrs["notes"])


@pytest.mark.parametrize("frequency", ["B", "D", "W-FRI", "6h"])
def test_month_ends_match_pandas_without_the_partial_month(frequency):
    prices = walk(pd.date_range("2019-01-01", "2021-06-18", freq=frequency))
    monthly = sl.monthly_prices(prices.sample(frac=1, random_state=0))
    pd.testing.assert_series_equal(monthly, prices.resample("ME").last()[:-1], check_freq=False)
    assert "partial last month" in notes(monthly)


@pytest.mark.parametrize(
    ("frequency", "end", "last"),
    [
        ("B", "2021-07-30", "2021-07-31"),
        ("B", "2021-07-29", "2021-06-30"),
        ("D", "2021-07-30", "2021-06-30"),
        ("B", "2021-12-30", "2021-12-31"),
        ("W-FRI", "2021-06-25", "2021-06-30"),
        ("W-FRI", "2021-07-23", "2021-06-30"),
    ],
)
def test_the_last_month_counts_once_nothing_more_is_due(frequency, end, last):
    prices = walk(pd.date_range("2021-01-01", end, freq=frequency))
    assert sl.monthly_prices(prices).index[-1] == pd.Timestamp(last)


@pytest.mark.parametrize(("frequency", "kept"), [("BME", 6), ("MS", 5)])
def test_a_monthly_download_loses_its_running_month(frequency, kept):
    dates = pd.date_range("2021-01-01", periods=6, freq=frequency)
    today = pd.DatetimeIndex(["2021-07-14" if frequency == "BME" else "2021-06-14"])
    assert len(sl.monthly_prices(walk(dates.append(today)))) == kept


@pytest.mark.parametrize(
    "index",
    [
        pd.period_range("2000-01", periods=24, freq="M"),
        pd.date_range("2000-01-01", periods=24, freq="MS", tz="Asia/Tokyo"),
        (months(24) - pd.Timedelta(days=15)).date,
    ],
)
def test_any_dating_of_months_moves_to_their_ends(index):
    monthly = sl.monthly_prices(walk(index))
    assert monthly.index.tolist() == months(24).tolist()
    assert monthly.tolist() == walk(index).tolist()


def test_holidays_and_a_negative_day_inside_a_month_do_not_matter():
    prices = walk(pd.bdate_range("2020-03-01", "2020-05-29"))
    prices["2020-04-20"], prices["2020-04-30"] = -37, np.nan
    assert sl.monthly_prices(prices)["2020-04-30"] == prices["2020-04-29"]


@given(st.sets(st.sampled_from(range(3, 57, 3)), max_size=9), st.integers(0, 99))
def test_splicing_keeps_every_other_return_and_is_idempotent(gaps, seed):
    full = walk(months(60), seed)
    monthly = sl.monthly_prices(full.drop(full.index[list(gaps)]))
    returns = np.log(full).diff()
    returns.iloc[[gap + 1 for gap in gaps]] = 0
    np.testing.assert_allclose(np.log(monthly).diff(), returns[monthly.index], atol=1e-13)
    assert monthly.iloc[-1] == full.iloc[-1]
    again = sl.monthly_prices(monthly)
    assert again.equals(monthly)
    assert again.attrs == monthly.attrs


def test_excluded_periods_may_hold_anything():
    prices = walk(months(120))
    spoilt = prices.mask(prices.index.year == 2003, -1.0)
    monthly = sl.monthly_prices(spoilt, exclude=[(2003, "2004-06"), ("", 2000)])
    expected = prices["2001":"2002"] * prices["2004-07-31"] / prices["2002-12-31"]
    pd.testing.assert_series_equal(
        monthly, pd.concat([expected, prices["2004-07":]]), check_freq=False
    )
    assert "Spliced 2003-01 to 2004-06" in notes(monthly)


@pytest.mark.parametrize("every", [1, 3])
def test_prices_that_only_follow_inflation_are_constant(every):
    cpi = pd.Series(1.01 ** np.arange(25), pd.date_range("2000-01-01", periods=25, freq="MS"))
    nominal = pd.Series(50 * 1.01 ** np.arange(26), months(26))
    real = sl.monthly_prices(nominal, deflator=cpi[::every])
    np.testing.assert_allclose(real, np.full(25, 50 * 1.01**24))


def test_stale_stretches_and_spikes_are_pointed_out_but_kept():
    prices = walk(months(120))
    assert sl.monthly_prices(prices).attrs["notes"] == []
    prices["2001-01":"2001-06"] = prices["2001-01-31"]
    prices["2005-05-31"] *= 10
    assert sl.monthly_prices(prices).equals(prices)
    for deflator in (None, walk(months(120), seed=1)):
        said = notes(sl.monthly_prices(prices, deflator=deflator))
        assert "2001-01 to 2001-06" in said
        assert "spike in 2005-05" in said


CLEAN = walk(months(48))
MARCH = CLEAN.index == "2001-03-31"


@pytest.mark.parametrize(
    ("prices", "options", "message"),
    [
        (CLEAN.mask(MARCH), {}, "2001-03 is NaN"),
        (CLEAN.mask(MARCH, 0.0), {}, "2001-03 is 0"),
        (CLEAN.mask(MARCH, np.inf), {}, "2001-03 is inf"),
        (CLEAN.pct_change().dropna(), {}, "prices_from_returns"),
        (CLEAN.to_numpy(), {}, "pandas Series"),
        (CLEAN.reset_index(drop=True), {}, "indexed by date"),
        (CLEAN.astype(str), {}, "must hold numbers"),
        (CLEAN[:0], {}, "empty"),
        (CLEAN[::3], {}, "quarterly"),
        (pd.concat([CLEAN[:12:3], CLEAN[12:]]), {}, "quarterly from 2000-01 to 2001-01"),
        (pd.concat([CLEAN, 2 * CLEAN[MARCH]]), {}, "different values for 2001-03-31"),
        (CLEAN.rename({CLEAN.index[1]: pd.Timestamp("2000-03-01")}), {}, "two values in 2000-03"),
        (CLEAN, {"exclude": ("2001", "2002")}, "pairs"),
        (CLEAN, {"exclude": [(2002, 2001)]}, "earlier month first"),
        (CLEAN, {"exclude": [(None, None)]}, "leaves no month"),
        (CLEAN, {"deflator": CLEAN[12:]}, "12 months of 2000-01 to 2000-12"),
        (CLEAN, {"deflator": CLEAN[:-4]}, "4 months of 2003-09 to 2003-12"),
        (CLEAN, {"deflator": CLEAN.mask(MARCH, 0.0)}, "deflator for 2001-03 is 0"),
    ],
)
def test_refusals(prices, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.monthly_prices(prices, **options)


@pytest.mark.parametrize("index", [months(48), pd.bdate_range("2020-01-01", "2020-12-31")])
def test_returns_compound_back_to_their_prices(index):
    prices = walk(index)
    expected = prices.resample("ME").last() * 100 / prices.iloc[0]
    simple = sl.prices_from_returns(100 * prices.pct_change()[1:], percent=True)
    logs = sl.prices_from_returns(np.log(prices).diff()[1:], percent=False, log=True)
    for compounded in (simple, logs):
        pd.testing.assert_series_equal(compounded, expected, check_freq=False)


@pytest.mark.parametrize("coupons", [False, True])
def test_bond_prices_match_discounted_cash_flows(coupons):
    yields = pd.Series([4.0, 5.0, 0.0, -0.5, 1.0], months(5))
    expected = [100.0]
    for coupon, rate in zip(yields[:-1] / 100, yields[1:] / 100, strict=True):
        discounts = (1 + rate / 2) ** -np.arange(1.0, 15)
        value = coupon / 2 * discounts.sum() + discounts[-1] + coupons * coupon / 12
        expected.append(expected[-1] * value)
    np.testing.assert_allclose(sl.prices_from_yields(yields, maturity=7, coupons=coupons), expected)


def test_conversions_refuse_the_wrong_units():
    with pytest.raises(sl.InputError, match="percent=True"):
        sl.prices_from_returns(100 * CLEAN.pct_change()[1:], percent=False)
    with pytest.raises(sl.InputError, match="missing value"):
        sl.prices_from_returns(pd.Series([1, -99.99, 2], months(3)), percent=True)
    with pytest.raises(sl.InputError, match="percent=False"):
        sl.prices_from_yields(walk(months(120)) / 2500)
    with pytest.raises(sl.InputError, match="check their unit"):
        sl.prices_from_yields(CLEAN / 25, percent=False)

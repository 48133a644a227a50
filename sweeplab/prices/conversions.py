"""Price series from things that are not prices: returns and bond yields."""

import numpy as np
import pandas as pd

from sweeplab.errors import InputError
from sweeplab.prices.monthly import monthly_prices, naming_the_file
from sweeplab.prices.months import month_end_index
from sweeplab.prices.sampling import dated, is_monthly, one_a_month, provisional_end

BASE = 100.0


def prices_from_returns(
    returns: "pd.Series[float]", *, percent: bool, log: bool = False
) -> "pd.Series[float]":
    """Compound daily, weekly or monthly returns into month-end prices.

    Parameters
    ----------
    returns : pandas.Series
        Returns, indexed by date. A total loss or a NaN is refused.
    percent : bool
        True if 1.5 means 1.5%, and False if 0.015 does. It has no default, since a wrong guess
        would scale every result.
    log : bool
        True for log returns, and False for simple ones.

    Returns
    -------
    pandas.Series
        A price index that is compounded from 100, as `monthly_prices` gives it. Monthly returns
        start from the end of the month before the first, so that none is lost.

    Examples
    --------
    >>> returns = pd.Series([10.0, -5.0], pd.to_datetime(["2020-01-31", "2020-02-29"]))
    >>> prices_from_returns(returns, percent=True).round(1).tolist()
    [100.0, 110.0, 104.5]
    """
    with naming_the_file(returns):
        return _prepared(_compounded(dated(returns, "returns"), percent, log), returns)


def _compounded(series: "pd.Series[float]", percent: bool, log: bool) -> "pd.Series[float]":
    _refuse(series.isna(), series, "return", "Fill it, or drop it if the market was closed.")
    rates = series / 100 if percent else series
    if not log:
        advice = "That is a total loss, or a marker of a missing value." + (
            "" if percent else " For percentages, set percent=True."
        )
        _refuse(rates <= -0.9998, series, "return", advice)
    if rates.abs().median() > 0.3:
        raise InputError(
            f"A typical return here is {rates.abs().median():.0%}. "
            + (
                "Are these prices already?"
                if percent
                else "If they are in percent, set percent=True."
            )
        )
    if percent and rates.size > 60 and rates.min() < 0 and rates.abs().max() < 0.005:
        raise InputError("No return reaches 0.5%. If 0.05 means 5%, set percent=False.")
    levels = BASE * (rates.cumsum().map(np.exp) if log else (1 + rates).cumprod())
    notes: list[str] = []
    if is_monthly(series):
        months, values, notes = one_a_month(levels, "returns")
        ends = month_end_index(np.append(months[:1] - 1, months), series.index)
        levels = pd.Series(np.append(BASE, values), ends, name=series.name)
    kind = ("log" if log else "simple") + " returns" + (" in percent" if percent else "")
    levels.attrs["notes"] = [f"Compounded {kind} from {BASE:g}.", *notes]
    return levels


def prices_from_yields(
    yields: "pd.Series[float]",
    *,
    maturity: float = 10,
    percent: bool = True,
    coupons: bool = False,
) -> "pd.Series[float]":
    """Turn constant-maturity par yields into the month-end price index of such a bond.

    Each month, a par bond with half-yearly coupons is bought at last month's yield, and repriced
    at this month's yield and the same maturity.

    Parameters
    ----------
    yields : pandas.Series
        Annual yields, indexed by date. Daily ones give each month's last.
    maturity : float
        The bond's maturity, in years, such as 10.
    percent : bool
        True if 4.5 means 4.5%, and False if 0.045 does.
    coupons : bool
        Add each month's interest, which gives a total return index.

    Returns
    -------
    pandas.Series
        The index, which starts at 100, as `monthly_prices` gives it.

    Examples
    --------
    >>> yields = pd.Series([4.0, 5.0], pd.to_datetime(["2020-01-31", "2020-02-29"]))
    >>> prices_from_yields(yields).round(2).tolist()
    [100.0, 92.21]
    """
    if not maturity > 0:
        raise InputError(f"maturity is in years and must be positive, not {maturity!r}.")
    with naming_the_file(yields):
        return _prepared(_par_bond(dated(yields, "yields"), maturity, percent, coupons), yields)


def _par_bond(
    series: "pd.Series[float]", maturity: float, percent: bool, coupons: bool
) -> "pd.Series[float]":
    months, quoted, notes = one_a_month(series, "yields")
    ends = month_end_index(months, series.index)
    rates = quoted / 100 if percent else quoted
    advice = "Yields must lie between -10% and 100%; check their unit, and drop missing months."
    impossible = pd.Series(~((rates > -0.1) & (rates < 1)), ends)
    _refuse(impossible, pd.Series(quoted, ends), "yield", advice)
    if percent and rates.size > 60 and np.abs(quoted).max() < 0.25:
        raise InputError("No yield reaches 0.25%. If 0.05 means 5%, set percent=False.")

    coupon, rate = rates[:-1], rates[1:]
    discounted = -np.expm1(-2 * maturity * np.log1p(rate / 2))
    annuity = np.divide(discounted, rate, out=np.full(rate.size, float(maturity)), where=rate != 0)
    growth = 1 + (coupon - rate) * annuity + (coupon / 12 if coupons else 0)
    levels = pd.Series(
        BASE * np.cumprod(np.append(1.0, growth))[: ends.size], ends, name=series.name
    )
    kind = "total return" if coupons else "price"
    done = f"Converted yields to the {kind} index of a {maturity:g}-year par bond."
    levels.attrs["notes"] = [*notes, done]
    return levels


def _prepared(levels: "pd.Series[float]", given: "pd.Series[float]") -> "pd.Series[float]":
    levels.attrs["notes"] = [*given.attrs.get("notes", ()), *levels.attrs["notes"]]
    levels.attrs |= provisional_end(dated(given))
    return monthly_prices(levels)


def _refuse(bad: "pd.Series[bool]", values: "pd.Series[float]", what: str, advice: str) -> None:
    if bad.any():
        date, value = next(iter(values[bad].items()))
        raise InputError(f"The {what} for {date:%Y-%m-%d} is {value:g}. {advice}")

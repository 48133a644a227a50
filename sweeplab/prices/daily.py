"""Daily returns, for the moments that a monthly series is too short to show."""

import numpy as np
import pandas as pd

from sweeplab.errors import InputError, unknown_name
from sweeplab.prices.bundled import _arch_table

_BUNDLED = ("SP500", "NASDAQ")


def daily_returns(prices: "str | pd.Series[float]" = "SP500") -> "pd.Series[float]":
    """Changes of the log price from each close to the next.

    Parameters
    ----------
    prices : str or pandas.Series
        "SP500" or "NASDAQ" for the bundled closes of 1999 to 2018, or your own in order of time.

    Returns
    -------
    pandas.Series
        Log returns, as fractions. One that spans a missing close covers the whole gap.

    Examples
    --------
    >>> len(daily_returns("SP500"))
    5030
    """
    if isinstance(prices, str):
        if prices not in _BUNDLED:
            raise unknown_name("daily series", prices, _BUNDLED)
        prices = _arch_table(prices.lower())["Close"]
    if not isinstance(prices, pd.Series) or prices.dtype.kind not in "fiu" or (prices <= 0).any():
        raise InputError("Log returns need a pandas Series of positive prices.")
    closes = prices.dropna().sort_index().astype(float)
    return pd.Series(np.diff(np.log(closes)), closes.index[1:], name="returns")

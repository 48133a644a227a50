"""Gordon's fundamental value, with descriptive statistics and a unit-root test."""

from typing import Any

import numpy as np
import pandas as pd

from sweeplab.analyses.switching import checks
from sweeplab.analyses.switching.sample import SAMPLE_RESULTS, TIME, Sample, autocorrelation
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.switching.unit_root import dickey_fuller

GORDON_RESULTS = {
    "dividend_growth": Result("mean growth of dividends, g, over a month or a year"),
    "dividend_yield": Result("mean dividend yield, y", "1 / year"),
    "time": TIME,
    "log_price": Result("log price", "log price", ("time",)),
    "fundamental": Result("log fundamental value", "log price", ("time",)),
    "mispricing": Result("log price minus log fundamental value", "log price", ("time",)),
}
RESULTS = {
    **GORDON_RESULTS,
    **SAMPLE_RESULTS,
    "series": Result("log price or log fundamental value", "", ("series",)),
    **{
        name: Result(long_name, units, ("series",))
        for name, long_name, units in [
            ("mean", "mean", "log price"),
            ("median", "median", "log price"),
            ("std", "standard deviation", "log price"),
            ("minimum", "minimum", "log price"),
            ("maximum", "maximum", "log price"),
            ("skewness", "skewness", "1"),
            ("kurtosis", "kurtosis, 3 for a Gaussian", "1"),
            ("change_autocorrelation", "first-order autocorrelation of monthly changes", "1"),
            ("adf", "augmented Dickey–Fuller statistic, with a constant", "1"),
            ("adf_p", "p-value of a unit root, with a constant", "1"),
            ("adf_lags", "lags of the test with a constant, by AIC", "month"),
            ("adf_trend", "augmented Dickey–Fuller statistic, with a trend", "1"),
            ("adf_trend_p", "p-value of a unit root, with a trend", "1"),
            ("adf_trend_lags", "lags of the test with a trend, by AIC", "month"),
        ]
    },
    "predictable_fundamental": Result("the fundamental's changes are autocorrelated"),
    "flags": FLAGS,
}


def gordon_results(sample: Sample, growth: str) -> dict[str, Any]:
    fundamental, dividend_growth, dividend_yield = sample.fundamental(growth)
    return {
        "dividend_growth": dividend_growth,
        "dividend_yield": dividend_yield,
        "time": sample.time,
        "log_price": sample.log_prices,
        "fundamental": fundamental,
        "mispricing": sample.log_prices - fundamental,
    }


def _describe(values: Floats) -> dict[str, float]:
    changes = np.diff(values)
    spread = values.std() if np.ptp(values) > 1e-12 else np.nan
    standard = (values - values.mean()) / spread
    described = {
        "mean": values.mean(),
        "median": np.median(values),
        "std": values.std(ddof=1),
        "minimum": values.min(),
        "maximum": values.max(),
        "skewness": np.mean(standard**3),
        "kurtosis": np.mean(standard**4),
        "change_autocorrelation": autocorrelation(changes),
    }
    straight = np.ptp(changes) <= 1e-12  # a line has nothing to test
    for name, trend in (("adf", False), ("adf_trend", True)):
        test = (np.nan,) * 3 if straight else dickey_fuller(standard, trend)
        described |= dict(zip([name, f"{name}_p", f"{name}_lags"], test, strict=True))
    return described


@analysis(RESULTS, checks=checks.GORDON_CHECKS)
def gordon_fundamental(
    prices: "pd.Series[float]",
    dividends: "pd.Series[float]",
    *,
    growth: str = "monthly",
    start: str | None = None,
    end: str | None = None,
) -> dict[str, Any]:
    """Value a stock index from its dividends, by Gordon's growth model.

    The fundamental value is D (1 + g) / y, where D is the month's dividend, g the dividends' mean
    growth and y their mean yield. The log price and the log value are each described, and tested
    for a unit root.

    Parameters
    ----------
    dividends : pandas.Series
        One value a month, at an annual rate and in the units of the prices.
    growth : {"monthly", "annual"}
        Take g over a month, which comes nearer to the paper's figures, or compound it over a year.
        The choice only shifts the log value by a constant.
    start, end : str, optional
        The first and last month to use, such as "1990-01". By default all months are used.

    Returns
    -------
    xarray.Dataset
        ``fundamental`` and ``mispricing`` by month, and statistics for each of the two ``series``.
        A large ``adf_p`` means that a unit root is not rejected.

    References
    ----------
    The second paper, doi:10.1017/S1365100525100345, section 2.1.

    Examples
    --------
    >>> prices = sl.assets("bundled")["SP500"]["prices"]
    >>> dividends = prices.rolling(36, min_periods=1).mean() / 50  # made up, to yield about 2%
    >>> round(float(sl.gordon_fundamental(prices, dividends).dividend_yield), 3)
    0.019
    """
    sample = Sample.prepare(prices, dividends, start=start, end=end)
    results = gordon_results(sample, growth)
    price, value = _describe(results["log_price"]), _describe(results["fundamental"])
    predictable = bool(abs(value["change_autocorrelation"]) > 3 / np.sqrt(sample.time.size))
    flags = {"the fundamental is no random walk: its changes are autocorrelated": predictable}
    return {
        **results,
        **sample.results,
        "series": ["price", "fundamental"],
        **{name: np.array([price[name], value[name]], dtype=float) for name in price},
        "predictable_fundamental": predictable,
        "flags": join_flags(flags | sample.flags),
    }

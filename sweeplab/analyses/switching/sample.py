"""Prices, and perhaps dividends, as the aligned monthly arrays that the models need."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeplab.contract import Result
from sweeplab.errors import InputError, some
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.switching.linear import gordon
from sweeplab.prices.monthly import monthly_prices
from sweeplab.prices.months import Days, Months, month_name, months_of, periods, span_name
from sweeplab.prices.oddities import STALE_MONTHS
from sweeplab.prices.sampling import dated, one_a_month
from sweeplab.prices.splits import SPLIT_FLAG

FEWEST_MONTHS = 24
STALE_SHARE = 0.1

TIME = Result("month end", "", ("time",))
SAMPLE_RESULTS = {
    "first_month": Result("first month used", ""),
    "last_month": Result("last month used", ""),
    "autocorrelation": Result("first-order autocorrelation of returns"),
    "stale": Result("prices often stand still"),
    "looks_averaged": Result("returns are autocorrelated, as those of month averages are"),
}


def autocorrelation(series: Floats) -> float:
    """At lag 1; NaN for a series that varies by rounding alone."""
    later, earlier = series[1:] - series[1:].mean(), series[:-1] - series[:-1].mean()
    squares = later @ later, earlier @ earlier
    if min(squares) < 1e-24 * series.size:
        return np.nan
    return float(later @ earlier / np.sqrt(squares[0] * squares[1]))


def span(start: object, end: object, names: str = "start and end") -> tuple[int, int]:
    """The first and last month, as whole numbers. None is an open end."""
    try:
        return periods([(start, end)])[0]
    except InputError:
        raise InputError(
            f'{names} must be written as "1990-01" or 1990, and in order; not '
            + " and ".join(repr(bound) for bound in (start, end) if bound is not None)
            + "."
        ) from None


class Sample(NamedTuple):
    time: Days
    prices: Floats
    log_prices: Floats
    dividends: Floats | None
    results: dict[str, Any]
    flags: dict[str, bool]

    @classmethod
    def prepare(
        cls,
        prices: "pd.Series[float]",
        dividends: "pd.Series[float] | None" = None,
        *,
        start: object = None,
        end: object = None,
    ) -> "Sample":
        """Keep the months from `start` to `end` that the dividends, if any, also span."""
        # Cutting comes first, since splicing a later gap would rescale these prices.
        if start is not None or end is not None:
            prices = _between(prices, *span(start, end), "start and end")
        shortened = False
        if dividends is not None:
            known, paid = _monthly_dividends(dividends)
            whole = dated(prices)
            prices = _between(whole, known[0], known[-1], "the dividends")
            shortened = prices.size < whole.size
        monthly = monthly_prices(prices)
        time, levels = monthly.index.to_numpy(), np.array(monthly, dtype=np.float64)
        months, log_prices = months_of(time), np.log(levels)
        used = span_name(months[0], months[-1])
        if months.size < FEWEST_MONTHS:
            raise InputError(
                f"Only {months.size} months are usable ({used}), but the models need at least "
                f"{FEWEST_MONTHS}. Give a longer series."
            )
        returns = np.diff(log_prices)
        if not has_noise(returns):
            raise InputError(
                f"The prices are constant, or grow at a constant rate, from {used}, so there is "
                "nothing to fit. Use a period in which they move freely."
            )
        aligned = None if dividends is None else _aligned(months, known, paid)

        correlation, still = autocorrelation(returns), returns == 0
        longest_still = np.diff(np.flatnonzero(np.r_[True, ~still, True])).max()
        stale = bool(longest_still >= STALE_MONTHS or still.mean() > STALE_SHARE)
        averaged = bool(correlation > max(0.15, 2.5 / np.sqrt(returns.size)))
        results = {
            "first_month": month_name(months[0]),
            "last_month": month_name(months[-1]),
            "autocorrelation": correlation,
            "stale": stale,
            "looks_averaged": averaged,
        }
        flags = {
            f"only {used} has dividends": shortened,
            "gaps spliced": bool(months[-1] - months[0] >= months.size),
            "stale prices": stale,
            SPLIT_FLAG: "possible_splits" in monthly.attrs,
            "prices look month-averaged": averaged,
        }
        return cls(time, levels, log_prices, aligned, results, flags)

    def fundamental(self, growth: str) -> tuple[Floats, float, float]:
        assert self.dividends is not None
        return gordon(self.prices, self.dividends, growth == "annual")


def has_noise(returns: Floats) -> bool:
    """Whether the returns that the switching model explains differ by more than rounding."""
    return bool(np.ptp(returns[2:]) > 1e-12)


def _between(prices: "pd.Series[float]", first: int, last: int, what: str) -> "pd.Series[float]":
    prices = dated(prices)
    months = months_of(prices.index.to_numpy())
    inside = (months >= first) & (months <= last)
    if not inside.any():
        raise InputError(
            f"The prices span {span_name(months[0], months[-1])}, and share no month with {what}. "
            "Check the dates."
        )
    return prices if inside.all() else prices[inside]


def _monthly_dividends(dividends: "pd.Series[float]") -> tuple[Months, Floats]:
    present = dated(dated(dividends, "dividends").dropna(), "dividends")
    months, values, _ = one_a_month(present, "dividends")
    if not months.size:
        raise InputError("dividends has no whole month; give one value a month.")
    return months, values


def _aligned(months: Months, known: Months, paid: Floats) -> Floats:
    gaps = np.flatnonzero(np.diff(months) > 1)
    if gaps.size:
        raise InputError(
            f"The prices lack {span_name(months[gaps[0]] + 1, months[gaps[0] + 1] - 1)}, and "
            "splicing would put them out of scale with the dividends. Fill the gap, or choose one "
            "side of it with start or end."
        )
    places = known.searchsorted(months)
    missing = known[places] != months
    if missing.any():
        raise InputError(
            f"The dividends are missing for {some(map(month_name, months[missing]))}. Give one "
            "value for every month, at an annual rate; interpolate quarterly totals."
        )
    dividends = paid[places]
    impossible = ~(np.isfinite(dividends) & (dividends > 0))
    if impossible.any():
        raise InputError(
            f"The dividends must be positive and finite, but are {dividends[impossible][0]:g} in "
            f"{some(map(month_name, months[impossible]))}. Give them at an annual rate. If zero "
            "stands for unknown, leave those months out with start or end."
        )
    return dividends

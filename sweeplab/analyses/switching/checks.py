"""Checks of the arguments that the state-space, switching and forecast analyses share."""

from typing import Any

from sweeplab.analyses.requirements import require_bool, require_choice, require_count
from sweeplab.analyses.switching.sample import span
from sweeplab.errors import InputError
from sweeplab.numerics.switching.regimes import ORDERINGS
from sweeplab.prices.sampling import dated

MOST_STARTS = 10_000
MOST_RESAMPLES = 10_000


def check_prices(prices: Any) -> None:
    dated(prices)


def check_dividends(dividends: Any) -> None:
    if dividends is None:
        raise InputError(
            "The fundamental value needs dividends: a monthly Series, at an annual rate. "
            "fit_switching and compare_forecasts work without them."
        )
    dated(dividends, "dividends")


def check_span(start: object, end: object) -> None:
    span(start, end)


def check_growth(growth: str) -> None:
    require_choice("growth", growth, ["monthly", "annual"])


def check_chartists(chartists: str) -> None:
    require_choice("value of chartists", chartists, [*ORDERINGS, "best"])


def check_form(intercepts: bool, free_lags: bool, common_variance: bool) -> None:
    options = {"intercepts": intercepts, "free_lags": free_lags, "common_variance": common_variance}
    for name, value in options.items():
        require_bool(name, value)


def check_starts(starts: int) -> None:
    require_count("starts", starts, 0, MOST_STARTS)


def check_resamples(resamples: int) -> None:
    require_count("resamples", resamples, 0, MOST_RESAMPLES)
    if 0 < resamples < 100:
        raise InputError(f"resamples must be at least 100, or 0 for none, not {resamples}.")


GORDON_CHECKS = (check_prices, check_dividends, check_span, check_growth)
SWITCHING_CHECKS = (check_prices, check_span, check_chartists, check_form, check_starts)

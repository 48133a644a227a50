"""Calendar months as whole numbers, counted from January 1970."""

import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeplab.errors import InputError

Months = NDArray[np.int64]
Values = NDArray[np.float64]
Days = NDArray[np.datetime64]

_BEYOND = 10**6


def months_of(days: Days) -> Months:
    return days.astype("datetime64[M]").astype(np.int64)


def calendar_days(year: Months, month: Months, day: Months | int) -> Days:
    """Dates from their parts. A day past its month's end runs into the next month."""
    firsts = ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[D]")
    return np.asarray(firsts + np.asarray(day - 1).astype("timedelta64[D]"))


def last_days(months: Months) -> Days:
    next_firsts = (months + 1).astype("datetime64[M]").astype("datetime64[D]")
    return np.asarray(next_firsts - np.timedelta64(1, "D"))


def month_end_index(months: Months, like: pd.Index) -> pd.DatetimeIndex:
    """Stamp months at their ends, with another index's name and resolution."""
    return pd.DatetimeIndex(last_days(months).astype(like.to_numpy().dtype), name=like.name)


def month_name(month: int | np.integer[Any]) -> str:
    return str(np.datetime64(int(month), "M"))


def span_name(first: int | np.integer[Any], last: int | np.integer[Any]) -> str:
    return month_name(first) if first == last else f"{month_name(first)} to {month_name(last)}"


def periods(exclude: Any) -> list[tuple[int, int]]:
    """Turn pairs such as ("1939-09", 1945) into their first and last months."""
    advice = (
        "exclude must be a list of (first, last) pairs of years or months, such as "
        f'[("1939-09", "1945-08")], where None or "" is an open end; not {exclude!r}.'
    )
    if exclude is None:
        return []
    spans = []
    try:
        for pair in exclude:
            if isinstance(pair, str):
                raise TypeError
            first, last = pair
            spans.append((_month(first, "start"), _month(last, "end")))
    except (TypeError, ValueError):
        raise InputError(advice) from None
    for first, last in spans:
        if first > last:
            raise InputError(f"exclude has {span_name(first, last)}; put the earlier month first.")
    return spans


def _month(bound: object, side: Any) -> int:
    if bound is None or bound == "":
        return -_BEYOND if side == "start" else _BEYOND
    text = bound.strftime("%Y-%m") if isinstance(bound, datetime.date) else str(bound)
    if not text[:4].isdigit() or text[4:5] not in ("", "-"):
        raise ValueError(text)
    return pd.Period(text).asfreq("M", how=side).ordinal

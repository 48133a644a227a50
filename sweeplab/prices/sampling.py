"""From observations at any frequency to one a month."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeplab.contract.growth import OBSERVED_UNTIL
from sweeplab.errors import InputError, some
from sweeplab.prices.months import Days, Months, Values, last_days, month_name, months_of

MONTHLY_STEP = 25  # days between observations, from which each stands for a month


class Sampled(NamedTuple):
    months: Months
    values: Values
    notes: list[str]


def dated(series: Any, what: str = "prices") -> "pd.Series[float]":
    """Check that `series` holds numbers by date, and return it oldest first, each date once."""
    if not isinstance(series, pd.Series):
        raise InputError(
            f"{what} must be a pandas Series indexed by date, not a {type(series).__name__}. "
            "Take one column of a table, or use read_prices() for a file."
        )
    if series.empty:
        raise InputError(f"{what} is empty.")
    index = series.index
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp(how="end").normalize()
    elif index.inferred_type in ("date", "datetime", "datetime64"):
        index = pd.DatetimeIndex(index).tz_localize(None)
    else:
        raise InputError(
            f"{what} must be indexed by date, but the index holds values such as {index[0]!r}. "
            "Convert it with pandas.to_datetime(), or use read_prices()."
        )
    if index.hasnans:
        raise InputError(f"{what} has a missing date (NaT) in its index; drop that row.")
    numbers = series.infer_objects()
    if numbers.dtype.kind not in "iuf":
        raise InputError(f"{what} must hold numbers, not values such as {series.iloc[0]!r}.")
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    result = pd.Series(values, index, name=series.name)
    if not index.is_monotonic_increasing:
        result = result.sort_index(kind="stable")
    if result.index.has_duplicates:
        by_date = result.groupby(level=0)
        conflicts = by_date.nunique() > 1
        if conflicts.any():
            raise InputError(
                f"{what} has different values for {conflicts.idxmax():%Y-%m-%d}; keep one of them."
            )
        result = by_date.first()
    return result


def one_a_month(series: "pd.Series[float]", what: str = "prices") -> Sampled:
    """Take each month's last observation, and drop a last month that is not over."""
    days, values = series.index.to_numpy().astype("datetime64[D]"), np.asarray(series, np.float64)
    months = months_of(days)
    step = _usual_step(days)
    if step < MONTHLY_STEP and (missing := np.isnan(values)).any():
        # A holiday may be a NaN. It stays only where the month has nothing else.
        kept = ~missing | ~np.isin(months, months[~missing])
        days, months, values = days[kept], months[kept], values[kept]
    last = np.flatnonzero(np.diff(months, append=months[-1] + 1))
    counts = np.diff(last, prepend=-1)
    if step >= MONTHLY_STEP and counts[:-1].max(initial=0) == 2:
        raise InputError(
            f"{what} looks monthly, but has two values in "
            f"{month_name(months[last[counts.argmax()]])}. Date each within the month it closes."
        )

    notes = []
    if last.size < days.size:
        notes.append(f"Took the last of each month from {days.size:,} observations.")
    if _ends_early(days, step):
        notes.append(f"Dropped the partial last month, which stops on {days[-1]}.")
        last = last[:-1]
    if step < MONTHLY_STEP:
        early = last[(last_days(months[last]) - days[last]).astype(int) > step + 7]
        if early.size:
            notes.append(f"The month's last price comes early on {some(days[early])}.")
    return Sampled(months[last], values[last], notes)


def provisional_end(series: "pd.Series[float]") -> dict[Hashable, Any]:
    """Unless they are dated at month ends, later observations may replace the last month's."""
    dates = pd.DatetimeIndex(series.index)
    return {} if dates.is_month_end.all() else {OBSERVED_UNTIL: f"{dates[-1]:%Y-%m-%d}"}


def is_monthly(series: "pd.Series[float]") -> bool:
    """Whether observations are a month or more apart."""
    return _usual_step(series.index.to_numpy().astype("datetime64[D]")) >= MONTHLY_STEP


def _usual_step(days: Days) -> int:
    steps = np.diff(days).astype(int)
    steps = steps[steps > 0]
    if not steps.size:
        return 1 if days.size > 1 else MONTHLY_STEP
    return int(np.median(steps))


def _ends_early(days: Days, step: int) -> bool:
    """Whether another observation was due in the last month."""
    recent = days[np.append(days[1:] != days[:-1], True)][-13:]
    months = months_of(recent)
    days_left = (last_days(months) - recent).astype(int)
    if recent.size > 3:
        step = _usual_step(recent)  # a long history may have changed its frequency
    day = np.timedelta64(1, "D")
    month_end = recent[-1] + days_left[-1] * day
    weekdays_left = np.busday_count(recent[-1] + day, month_end + day)
    if step >= MONTHLY_STEP:
        if recent.size < 3:
            return False
        if months[-1] == months[-2]:  # the running month, quoted again on the day of download
            return bool(weekdays_left)
        if days_left[:-1].max() > 5:  # the dates only label months
            return False
    elif step > 3 or not np.is_busday(recent).all():
        return bool(days_left[-1] >= step)
    # Many exchanges close on New Year's Eve.
    closed = months[-1] % 12 == 11 and np.is_busday(month_end)
    return bool(weekdays_left > closed)

"""A column of text to dates, under one format for the whole column."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeplab.errors import InputError, unknown_name
from sweeplab.prices.months import Days, Months, calendar_days, months_of
from sweeplab.prices.reading.counts import counted_dates
from sweeplab.prices.reading.grid import Mask, RowError, Text, mask, matches
from sweeplab.prices.reading.sequence import (
    is_regular,
    is_sorted,
    refuse_local_midnights,
    refuse_mistyped_end,
    refuse_scrambled,
    refuse_stray,
)
from sweeplab.prices.reading.shapes import COUNTS, EPOCH, ORDERS, SHAPES, SIX_DIGITS, YYYYMM, Shape
from sweeplab.prices.reading.vocabulary import month_number
from sweeplab.prices.reading.years import (
    BUDDHIST_ERA,
    are_buddhist,
    centuries,
    refuse_other_calendar,
    refuse_other_era,
)


class _Part(NamedTuple):
    number: Months
    digits: Months  # 0 for a month's name


def parse_dates(cells: Text, shape: Shape, order: str | None, valued: Mask) -> tuple[Days, str]:
    """Read cells that all fit `shape`, and say how. `valued` marks those with a price."""
    if order is not None and order not in ORDERS:
        raise unknown_name("date_order", order, ORDERS)
    stamps, note = (
        counted_dates(cells, shape) if shape in COUNTS else _written(cells, shape, order, valued)
    )
    if shape is YYYYMM and _are_years_apart(stamps) and matches(cells, SIX_DIGITS.pattern).all():
        return parse_dates(cells, SIX_DIGITS, order, valued)  # 150301 is not 1503-01
    if shape is SIX_DIGITS and _are_years_apart(stamps):
        raise InputError(
            f"Dates such as {cells[0].as_py()} are yearly, or in no known form. Give monthly or "
            "daily prices, with dates such as 2020-01-31."
        )
    if order is None:
        refuse_scrambled(stamps)
    if shape is EPOCH or re.search(r"(?i)(z|utc|gmt|\+00(:?00)?)$", cells[0].as_py()):
        refuse_local_midnights(stamps)
    refuse_stray(stamps)
    refuse_mistyped_end(stamps)
    refuse_other_calendar(stamps)
    return stamps, note


def _are_years_apart(stamps: Days) -> bool:
    steps = np.diff(np.unique(months_of(stamps)))
    return bool(steps.size and np.median(steps) >= 11)


def _written(cells: Text, shape: Shape, order: str | None, valued: Mask) -> tuple[Days, str]:
    if shape is SHAPES[0] and order in (None, "ymd"):
        try:
            stamps = cells.cast(pa.timestamp("s")).to_numpy()
            if stamps[0] < np.datetime64("2400"):  # or the years may be of the Buddhist era
                return stamps, ""
        except pa.ArrowInvalid:
            pass
    groups = pc.extract_regex(cells, f"(?i)^{shape.pattern}$")
    parts = {field.name: _part(groups.field(field.name)) for field in groups.type}
    orders = (order,) if order and len(shape.orders) > 1 else shape.orders
    readings = {name: _reading(parts, name, valued) for name in orders}
    valid = {name: days for name, days in readings.items() if not np.isnat(days).any()}
    if not valid:
        name = min(readings, key=lambda name: np.isnat(readings[name]).sum())
        first = np.isnat(readings[name]).argmax()
        how = f"with date_order={name!r}, which suits most rows" if len(orders) > 1 else "here"
        raise RowError(first, f"{cells[first].as_py()!r} is not a date {how}. Correct it.")
    name = _most_plausible(valid, cells)
    days = valid[name]
    years = f"{days.min().astype('datetime64[Y]')} to {days.max().astype('datetime64[Y]')}"
    note = f"Read dates as {name}, the only regular order." if len(valid) > 1 else ""
    if not np.any([part.digits == 4 for part in parts.values()], axis=0).all():
        refuse_other_era(days[valued])
        note = f"Read two-digit years as {years}."
    elif any(are_buddhist(part.number) for part in parts.values()):
        note = f"Read years of the Buddhist era as {years}."
    stamps = days.astype("datetime64[s]")
    if "hour" in parts:
        hour = parts["hour"].number
        half = pc.utf8_lower(groups.field("half"))
        hour = np.where(mask(pc.equal(half, "")), hour, hour % 12 + 12 * mask(pc.equal(half, "pm")))
        seconds = hour * 3600 + parts["minute"].number * 60 + parts["second"].number
        stamps += np.minimum(seconds, 86_399).astype("timedelta64[s]")  # 24:00 closes its day
    return stamps, note


def _part(cells: Text) -> _Part:
    encoded = cells.dictionary_encode()
    words = encoded.dictionary.to_pylist()
    number = np.array([int(w) if w.isdigit() else month_number(w) for w in words], np.int64)
    digits = np.array([len(w) if w.isdigit() else 0 for w in words], np.int64)
    codes = encoded.indices.to_numpy()
    return _Part(number[codes], digits[codes])


def _reading(parts: dict[str, _Part], order: str, valued: Mask) -> Days:
    """The dates under one order, with NaT where it gives none."""
    named = dict(
        zip(order.replace(".", ""), (parts[key] for key in "abc" if key in parts), strict=True)
    )
    if len(named) == 3:
        # Spreadsheets know no dates before 1900, and leave those as they were written.
        early = (parts["a"].digits == 4) & (parts["a"].number < 1900)
        if early.any():
            named = {
                name: _Part(*np.where(early, parts[key], named[name]))
                for name, key in zip("ymd", "abc", strict=True)
            }
    ones = np.ones_like(parts["a"].number)
    year, month, day = named["y"], named["m"].number, named.get("d", _Part(ones, ones))
    if len(named) == 2 and _are_days(year, month):
        raise InputError("The dates seem to give a day and a month, but no year. Add the years.")
    if order == "y.m":
        month = _decimal_months(year.number, named["m"])
    years = centuries(year.number, np.isin(year.digits, (1, 2)), month, valued)
    if are_buddhist(years):
        years = years - BUDDHIST_ERA
    days = calendar_days(years, month, day.number)
    valid = months_of(days) % 12 + 1 == month
    # A spreadsheet saves "Dec 09" as 9-Dec.
    valid &= np.isin(year.digits, (2, 4) if "d" in named else (1, 2, 4)) & (years > 0)
    valid &= np.isin(day.digits, (1, 2))
    return np.where(valid, days, np.datetime64("NaT", "D"))


def _are_days(year: _Part, month: Months) -> bool:
    """Whether the numbers in Jan 02, Jan 03, … move while their month stands still."""
    moves_alone = (np.diff(year.number) != 0) & (np.diff(month) == 0)
    return bool(year.number.max() <= 31 and moves_alone.sum() > month.size / 2)


def _decimal_months(years: Months, month: _Part) -> Months:
    """In 1871.1 the 1 is October, if January is 1871.01 and a number has lost its zero."""
    short = month.digits == 1
    if short.all() and month.number.max() <= 4 and np.ptp(years):
        raise InputError("The dates look quarterly, but the models need monthly or daily prices.")
    if ((month.number < 10) & ~short).any() or (month.number[short] == 1).all():
        return np.where(short, month.number * 10, month.number)
    return month.number


def _most_plausible(readings: dict[str, Days], cells: Text) -> str:
    first, *others = readings.values()
    if all(np.array_equal(first, days) for days in others):
        return next(iter(readings))
    regular = [name for name, days in readings.items() if is_regular(days)]
    if len(regular) > 1:
        regular = [name for name in regular if is_sorted(readings[name])]
    if regular and all(np.array_equal(readings[regular[0]], readings[name]) for name in regular):
        return regular[0]
    position = np.any([days != first for days in others], axis=0).argmax()
    choices = " or ".join(f"{days[position]} (date_order={n!r})" for n, days in readings.items())
    raise RowError(position, f"{cells[position].as_py()!r} could be {choices}. Pass one of them.")

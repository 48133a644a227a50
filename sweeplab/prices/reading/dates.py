"""A column of text to dates, under one format for the whole column."""

import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeplab.errors import InputError, unknown_name
from sweeplab.prices.months import Days, Months
from sweeplab.prices.reading.grid import Mask, RowError, Text, mask
from sweeplab.prices.reading.vocabulary import month_number

ORDERS = ("dmy", "mdy", "ymd")

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_NAME = r"(?:j[aäu]|f[eé]|m[aäer]|a[pvbugo]|se|o[cktu]|no|d[eéi]|en|g[ei]|lu)[a-zäçéû]{1,8}"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|[a-z]{3,4})? ?(?:[-+]\d\d(?::?\d\d)?)?)?"
)
_DAY = r"(?:st|nd|rd|th|er)?"
_BREAK = r"(?:[-/.年月년월] ?|,? +(?:de +)?|\.[-/])"
_YEAR = r"(?:1[2-9]|2[01])\d\d"
_MONTH = r"0[1-9]|1[0-2]"
_PART = rf"\d{{4}}|\d\d?|{_NAME}"


class Shape(NamedTuple):
    """How dates look. Its groups a, b and c are year, month and day in one of its orders."""

    pattern: str
    orders: tuple[str, ...]
    numeric: bool = False  # a price or a volume could look the same


SHAPES = (
    Shape(
        rf"{_WEEKDAY}(?P<a>{_PART}){_DAY}{_BREAK}(?P<b>\d\d?|{_NAME}){_DAY}(?:{_BREAK}|,)"
        rf"'?(?P<c>\d{{4}}|\d\d?)[.日일]?{_TIME}",
        ORDERS,
    ),
    Shape(rf"(?P<a>\d\d?)(?P<b>{_NAME})(?P<c>\d{{4}}|\d\d){_TIME}", ("dmy",)),
    Shape(rf"(?P<a>{_YEAR})(?:[-/年:]| ?-?m)(?P<b>\d\d?)月?", ("ym",)),
    Shape(rf"(?P<a>{_NAME})(?:{_BREAK}|)'?(?P<b>\d{{4}}|\d\d)", ("my",)),
    Shape(rf"(?P<a>\d{{4}}|\d\d)(?:{_BREAK}|)(?P<b>{_NAME})\.?", ("ym",)),
    Shape(rf"(?P<a>\d\d?)[-/](?P<b>{_YEAR})", ("my",)),
    Shape(rf"(?P<a>{_YEAR})(?P<b>{_MONTH})(?P<c>[0-3]\d){_TIME}", ("ymd",), numeric=True),
    Shape(rf"(?P<a>{_YEAR})(?P<b>{_MONTH})", ("ym",), numeric=True),
    Shape(rf"(?P<a>{_YEAR})[.,](?P<b>{_MONTH}|[1-9])", ("y.m",), numeric=True),
    Shape(rf"(?P<a>{_MONTH}|[1-9])\.(?P<b>{_YEAR})", ("my",), numeric=True),
)
# Mere counts are dates only under a header that says so, or if they lead and are sorted.
SERIAL = Shape(r"\d{3,5}(?:[.,]\d+)?", (), numeric=True)
EPOCH = Shape(r"-?\d{8,10}(?:000)?", (), numeric=True)
QUARTER = rf"{_YEAR}[-/ :]?q[1-4]|q[1-4][-/ ]?(?:{_YEAR}|\d\d)"
YEAR = _YEAR


def unnamed(pattern: str) -> str:
    """The same pattern without group names, so that it can stand beside another."""
    for name in ("a", "b", "c", "hour", "minute", "second", "half"):
        pattern = pattern.replace(f"?P<{name}>", "?:")
    return pattern


ANY_DATE = unnamed("|".join(shape.pattern for shape in SHAPES))
ANY_PERIOD = "|".join([ANY_DATE, QUARTER, YEAR, SERIAL.pattern, EPOCH.pattern])


class _Part(NamedTuple):
    number: Months
    digits: Months  # 0 for a month's name


def parse_dates(cells: Text, shape: Shape, order: str | None, valued: Mask) -> tuple[Days, str]:
    """Read cells that all fit `shape`, and say how. `valued` marks those with a price."""
    if order is not None and order not in ORDERS:
        raise unknown_name("date_order", order, ORDERS)
    if shape in (SERIAL, EPOCH):
        return _counted(cells, shape)
    if shape is SHAPES[0] and order in (None, "ymd"):
        try:
            return cells.cast(pa.timestamp("s")).to_numpy(), ""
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
    if parts["abc"[name.replace(".", "").index("y")]].digits.min() <= 2:
        note = f"Read two-digit years as {days.min().item().year} to {days.max().item().year}."
    else:
        note = f"Read dates as {name}, the only regular order." if len(valid) > 1 else ""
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
    if order == "y.m":
        month = _decimal_months(year.number, named["m"])
    years = _centuries(year, month, valued)
    months = ((years - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day.number - 1).astype("timedelta64[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    valid &= np.isin(year.digits, (2, 4)) & np.isin(day.digits, (1, 2)) & (years > 0)
    return np.where(valid, days, np.datetime64("NaT", "D"))


def _decimal_months(years: Months, month: _Part) -> Months:
    """In 1871.1 the 1 is October, if January is 1871.01 and a number has lost its zero."""
    short = month.digits == 1
    if short.all() and month.number.max() <= 4 and np.ptp(years):
        raise InputError("The dates look quarterly, but the models need monthly or daily prices.")
    if ((month.number < 10) & ~short).any() or (month.number[short] == 1).all():
        return np.where(short, month.number * 10, month.number)
    return month.number


def _centuries(year: _Part, month: Months, valued: Mask) -> Months:
    """Give two-digit years the latest century that keeps prices out of the future."""
    short = year.digits == 2
    if not short.any():
        return year.number
    today = datetime.date.today()
    now = today.year * 12 + today.month
    months = (year.number + 2000 * short) * 12 + month
    months -= 1200 * np.where(short, -((now - months) // 1200), 0)
    # A sorted history that crosses that limit appears to jump by almost exactly a century.
    steps = np.diff(months)
    jumps = np.where(np.abs(np.abs(steps) - 1200) <= 12, np.sign(steps), 0)
    joined = months - 1200 * np.append(0, jumps.cumsum())
    steps = np.diff(joined)
    if jumps.any() and ((steps >= 0).all() or (steps <= 0).all()):
        if short.all():
            months = joined + 1200 * ((now - joined[valued | ~valued.any()].max()) // 1200)
        else:
            months = joined + (months - joined)[~short][0]
    return np.where(short, (months - month) // 12, year.number)


def _most_plausible(readings: dict[str, Days], cells: Text) -> str:
    first, *others = readings.values()
    if all(np.array_equal(first, days) for days in others):
        return next(iter(readings))
    regular = [name for name, days in readings.items() if _is_regular(days)]
    if len(regular) > 1:
        regular = [name for name in regular if _is_sorted(readings[name])]
    if regular and all(np.array_equal(readings[regular[0]], readings[name]) for name in regular):
        return regular[0]
    position = np.any([days != first for days in others], axis=0).argmax()
    choices = " or ".join(f"{days[position]} (date_order={n!r})" for n, days in readings.items())
    raise RowError(position, f"{cells[position].as_py()!r} could be {choices}. Pass one of them.")


def _is_regular(days: Days) -> bool:
    """Whether steps of the usual length, weekends included, cover most of the span."""
    steps = np.diff(np.unique(days)).astype(int)
    if not steps.size:
        return False
    usual = np.median(steps)
    return bool(steps[steps <= max(1.5 * usual, 5)].sum() > 0.7 * steps.sum())


def _is_sorted(days: Days) -> bool:
    return bool((days[1:] >= days[:-1]).all() or (days[1:] <= days[:-1]).all())


def _counted(cells: Text, shape: Shape) -> tuple[Days, str]:
    counts = pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy()
    if shape is EPOCH:
        seconds = counts / 1000 if np.abs(counts).max() > 1e10 else counts
        return seconds.astype(np.int64).astype("datetime64[s]"), "Read dates as Unix times, in UTC."
    seconds = np.round(counts * 86_400).astype(np.int64).astype("timedelta64[s]")
    note = "Read dates as spreadsheet day numbers, in which 36526 is 2000-01-01."
    return np.datetime64("1899-12-30", "s") + seconds, note

"""Dates that are mere numbers: days or seconds since an epoch, and fractional years."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeplab.errors import InputError
from sweeplab.prices.months import Days, Values
from sweeplab.prices.reading.grid import Text, matches
from sweeplab.prices.reading.numbers import NUMBER
from sweeplab.prices.reading.sequence import is_regular
from sweeplab.prices.reading.shapes import EPOCH, FRACTION, SERIAL, Shape


def _counts(cells: Text) -> Values:
    return np.asarray(pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy())


def are_counts(cells: Text, shape: Shape, is_named: bool) -> bool:
    """Whether these are dates of that shape, rather than row numbers or prices."""
    fitting = cells.filter(matches(cells, shape.pattern))
    if len(fitting) < 2 or len(fitting) < 0.9 * matches(cells, NUMBER).sum():
        return False
    counts = _counts(fitting)
    steps = np.diff(counts)
    if not is_named and (counts.size < 12 or not ((steps > 0).all() or (steps < 0).all())):
        return False
    if shape is FRACTION:  # the starts or the middles of months, to two decimals or more
        return any((np.abs((12 * counts + lag + 0.5) % 1 - 0.5) < 0.07).all() for lag in (0, 0.5))
    return bool(20_000 < counts.max() < 60_000 if shape is SERIAL else counts.max() > 4e8)


def counted_dates(cells: Text, shape: Shape) -> tuple[Days, str]:
    counts = _counts(cells)
    if shape is EPOCH:
        seconds = counts / 1000 if np.abs(counts).max() > 1e10 else counts
        return seconds.astype(np.int64).astype("datetime64[s]"), "Read dates as Unix times, in UTC."
    if shape is FRACTION:
        months = np.floor(12 * (counts - 1970) + 0.25).astype(np.int64).astype("datetime64[M]")
        return months.astype("datetime64[s]"), "Read dates as fractional years, from January at .0."
    since = np.round(counts * 86_400).astype(np.int64).astype("timedelta64[s]")
    stamps = np.datetime64("1899-12-30", "s") + since
    days = np.unique(stamps.astype("datetime64[D]"))
    # Under another program's epoch, the five trading days reach into the weekend.
    is_shifted = len(set(days.view(np.int64) % 7)) == 5 and not np.is_busday(days).all()
    if days.size > 20 and (is_shifted or not is_regular(days)):
        raise InputError(
            f"Dates such as {cells[0].as_py()} do not follow a calendar as a spreadsheet's day "
            "numbers do. Save them in a form such as 2020-01-31."
        )
    return stamps, "Read dates as spreadsheet day numbers, in which 36526 is 2000-01-01."

"""What the order and spacing of dates say about how they were read."""

import numpy as np

from sweeplab.prices.months import Days, calendar_days
from sweeplab.prices.reading.grid import RowError

SAMPLE_ROWS = 5000


def is_regular(days: Days) -> bool:
    """Whether steps of the usual length, weekends included, cover most of the span."""
    steps = np.diff(np.unique(days)).astype(int)
    if not steps.size:
        return False
    usual = np.median(steps)
    return bool(steps[steps <= max(1.5 * usual, 5)].sum() > 0.7 * steps.sum())


def is_sorted(days: Days) -> bool:
    return bool((days[1:] >= days[:-1]).all() or (days[1:] <= days[:-1]).all())


def refuse_scrambled(stamps: Days) -> None:
    """Refuse dates that a spreadsheet has converted in the wrong locale, row by row."""
    days = stamps[:SAMPLE_ROWS].astype("datetime64[D]")
    if days.size < 12:
        return
    months = days.astype("datetime64[M]")
    year, month = np.divmod(months.astype(int), 12)
    day = (days - months).astype(int)

    if is_sorted(days) and (day.max() >= 12 or is_regular(days)):
        return
    swapped = np.where(day < 12, calendar_days(1970 + year, day + 1, month + 1), days)
    # "Jan 20" becomes 20 January of the year in which the file was opened.
    yearless = np.where(year == year.max(), calendar_days(2001 + day, month + 1, 1), days)
    for meant, fault in ((swapped, "day and month swapped"), (yearless, "its year as its day")):
        if is_sorted(meant) and is_regular(meant):
            at = (meant != days).argmax()
            raise RowError(
                at,
                f"{days[at]} seems to be {meant[at]} with {fault}, as happens when a spreadsheet "
                "opens dates of another country. Use the file as it was published.",
            )


def refuse_stray(stamps: Days) -> None:
    """Refuse a date that breaks the rows' order and is far from every other, as a typo is."""
    if stamps.size < 12 or is_sorted(stamps):
        return
    order = stamps.argsort(kind="stable")
    steps = np.diff(stamps[order]) / np.timedelta64(1, "D")
    nearest = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    for at in order[nearest > max(100, 6 * np.median(steps))][:10]:
        if is_sorted(np.delete(stamps, at)):
            day = stamps[at].astype("datetime64[D]")
            raise RowError(at, f"{day} is out of order, and far from every other date. Correct it.")

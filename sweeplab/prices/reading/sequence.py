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


def refuse_local_midnights(stamps: Days) -> None:
    """East of Greenwich, the start of a day falls on the day before in UTC."""
    days = stamps.astype("datetime64[D]")
    minutes = (stamps - days) / np.timedelta64(1, "m")
    if days.size < 12 or minutes.min() < 13 * 60 or np.any(minutes % 30):
        return
    after = days + np.timedelta64(1, "D")
    are_firsts = (after == after.astype("datetime64[M]")).all()
    if are_firsts or (np.is_busday(after).all() and np.is_busday(days).mean() < 0.9):
        raise RowError(
            0,
            f"{stamps[0]} in UTC seems to be the start of {after[0]} in another time zone. Write "
            "the local dates, without times.",
        )


def refuse_mistyped_end(stamps: Days) -> None:
    """Refuse a first or last date that would follow its neighbour, were it in another year."""
    if stamps.size < 12:
        return
    for rows in (np.arange(6), stamps.size - 1 - np.arange(6)):
        step, *others = np.diff(stamps[rows]) / np.timedelta64(1, "D")
        years, days = divmod(step - sorted(others)[2] + 6, 365.2425)
        if years and days < 12 and max(map(abs, others)) < 40:
            day, neighbour = stamps[rows[:2]].astype("datetime64[D]")
            raise RowError(
                rows[0],
                f"{day} stands beside {neighbour}, so its year seems wrong. "
                "Correct or delete the row.",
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

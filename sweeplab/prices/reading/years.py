"""Years that do not mean what they say: two digits, and other eras."""

import datetime

import numpy as np

from sweeplab.errors import InputError
from sweeplab.prices.months import Days, Months, months_of
from sweeplab.prices.reading.grid import Mask

BUDDHIST_ERA = 543  # years ahead, since Thailand's year has begun in January: from 1941
# The years to add to two digits that were read as 19yy.
_SHORT_ERAS = {"Buddhist era": 2500 - BUDDHIST_ERA - 1900, "Minguo era": 1911 - 1900}


def are_buddhist(years: Months) -> bool:
    return bool(years.min() >= 1941 + BUDDHIST_ERA and years.max() < 2100 + BUDDHIST_ERA)


def centuries(years: Months, short: Mask, month: Months, valued: Mask) -> Months:
    """Give the `short` years the latest century that keeps prices out of the future."""
    if not short.any():
        return years
    today = datetime.date.today()
    now = today.year * 12 + today.month
    months = (years + 2000 * short) * 12 + month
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
    return np.where(short, (months - month) // 12, years)


def refuse_other_era(days: Days) -> None:
    """Refuse two-digit years under which trading days fall on weekends, but not in another era."""
    if days.size < 20 or days.max() >= np.datetime64("2000") or np.is_busday(days).mean() > 0.9:
        return
    months = months_of(days)
    into_month = days - months.astype("datetime64[M]")
    for era, years in _SHORT_ERAS.items():
        moved = (months + 12 * years).astype("datetime64[M]") + into_month
        if np.is_busday(moved).all():
            raise InputError(
                f"The two-digit years seem to be of the {era}, which makes {days[0]} {moved[0]}: "
                "only then are all the dates weekdays. Write the years with four digits."
            )


def refuse_other_calendar(stamps: Days) -> None:
    """Persian, Islamic, Nepali and Hebrew months are not ours, so no shift converts them."""
    first, last = np.array([stamps.min(), stamps.max()]).astype("datetime64[Y]")
    if last < np.datetime64("1500") or first > np.datetime64("today", "Y") + np.timedelta64(
        10, "Y"
    ):
        raise InputError(
            f"The years run from {first} to {last}, so they seem to be of another calendar. "
            "Convert the dates to the Gregorian one."
        )

"""The one path by which any price series becomes the monthly series that analyses see."""

import contextlib
import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.contract.growth import RESCALED, growth_attrs
from sweeplab.errors import InputError, some
from sweeplab.prices.months import (
    Days,
    Months,
    Values,
    last_days,
    month_end_index,
    month_name,
    periods,
    span_name,
)
from sweeplab.prices.oddities import spike_notes, stale_notes
from sweeplab.prices.sampling import Sampled, dated, one_a_month, provisional_end
from sweeplab.prices.splits import (
    SPLIT_NOTE,
    daily_splits,
    listed,
    possible_splits,
    split_notes,
    stated_splits,
    still_open,
)

MOST_GAPS = 0.2  # of the returns, each of which splicing sets to zero
DEFLATOR_DELAY = 3  # months by which a price index may trail prices, or space its values


def monthly_prices(
    prices: "pd.Series[float]",
    *,
    deflator: "pd.Series[float] | None" = None,
    exclude: Iterable[tuple[Any, Any]] = (),
    splits: Mapping[Any, float] | None = None,
) -> "pd.Series[float]":
    """Return one price a month, stamped at the month's end, oldest first.

    Daily and weekly prices give each month's last one, and a last month that is not over is
    dropped. Across a gap, the earlier prices are scaled so that the return is zero. The analyses
    call this themselves, so you need it only for its options, or to read its notes.

    Parameters
    ----------
    prices : pandas.Series
        Positive price levels, indexed by date: daily, weekly or monthly.
    deflator : pandas.Series, optional
        A price index, such as the CPI. Each price is multiplied by the index of the last month
        and divided by that of its own, which gives real prices.
    exclude : list of pairs
        The first and last year or month of each period to leave out, as in
        ``[("1939-09", "1945-08")]``. None is an open end.
    splits : dict, optional
        Share splits to adjust for, from the month to the new shares for each old one, as in
        ``{"1996-09": 2}``. Earlier prices are divided by that.

    Returns
    -------
    pandas.Series
        The monthly prices. ``.attrs["notes"]`` says what was done and what looks odd.
        ``.attrs["possible_splits"]`` holds the jumps that look like a split, if there are any.

    Examples
    --------
    >>> days = pd.bdate_range("2020-01-01", "2020-03-10")
    >>> monthly = monthly_prices(pd.Series(100.0 + np.arange(len(days)), days))
    >>> monthly.tolist()
    [122.0, 142.0]
    >>> monthly.attrs["notes"][-1]
    'Dropped the partial last month, which stops on 2020-03-10.'

    References
    ----------
    Kurth, Majewski and Bouchaud, "Revisiting the Excess Volatility Puzzle Through the Lens of the
    Chiarella Model", arXiv:2505.07820, Sec. III, for the splicing.
    """
    spans, stated = periods(exclude), stated_splits(splits)
    notes: list[str] = []
    if deflator is None and not spans and not stated and _is_prepared(prices):
        dates, values = prices.index, np.asarray(prices.values, np.float64)
        jumps: dict[str, float] = {}
        growth: dict[Hashable, Any] = {}
    else:
        dates, values, notes, jumps, growth = _prepared(prices, deflator, spans, stated)
    days = np.asarray(dates.values)
    jumps = still_open(prices.attrs.get("possible_splits", {}) | jumps, days, stated)
    jumps = possible_splits(days, values) | jumps
    result = pd.Series(values, dates, name=prices.name)
    odd = stale_notes(dates, values) + spike_notes(dates, values, "M") + split_notes(jumps)
    earlier = [note for note in prices.attrs.get("notes", ()) if not note.startswith(SPLIT_NOTE)]
    notes = [*earlier, *notes, *odd]
    result.attrs = {"notes": list(dict.fromkeys(notes))} | growth | growth_attrs(prices)
    if jumps:
        result.attrs["possible_splits"] = jumps
    return result


def _prepared(
    prices: "pd.Series[float]",
    deflator: "pd.Series[float] | None",
    spans: list[tuple[int, int]],
    splits: dict[int, float],
) -> tuple[pd.Index, Values, list[str], dict[str, float], dict[Hashable, Any]]:
    by_date = dated(prices)
    with naming_the_file(prices):
        sampled = _without(_adjusted(one_a_month(by_date), splits), spans)
        remedy = "Correct it, drop it, or leave that month out with exclude."
        _refuse_impossible(sampled, "price", remedy, prices)
        _refuse_sparse(sampled.months)
    if deflator is not None:
        # Inflation would make a stale price seem to move.
        stale = stale_notes(month_end_index(sampled.months, by_date.index), sampled.values)
        with naming_the_file(deflator):
            sampled = _deflated(sampled._replace(notes=sampled.notes + stale), deflator)
    months, values, notes = _spliced(sampled)
    growth = provisional_end(by_date)
    if deflator is not None or splits or values is not sampled.values:
        growth[RESCALED] = True
    return month_end_index(months, by_date.index), values, notes, daily_splits(by_date), growth


def _adjusted(sampled: Sampled, splits: dict[int, float]) -> Sampled:
    months, values, notes = sampled
    done = {month: ratio for month, ratio in splits.items() if (months < month).any()}
    for month, ratio in done.items():
        values = np.where(months < month, values / ratio, values)
    if done:
        named = listed({month_name(month): ratio for month, ratio in done.items()})
        notes = [*notes, f"Adjusted the earlier prices for splits in {named}."]
    return Sampled(months, values, notes)


@contextlib.contextmanager
def naming_the_file(series: Any) -> Iterator[None]:
    """Put the file that a series was read from in front of a message."""
    try:
        yield
    except InputError as error:
        if "source" not in getattr(series, "attrs", ()):
            raise
        raise InputError(f"{series.attrs['source']}: {error}") from None


@functools.cache
def _month_ends(dtype: np.dtype[np.datetime64]) -> Days:
    return last_days(np.arange(-290 * 12, 290 * 12)).astype(dtype)


def _is_prepared(prices: Any) -> bool:
    """Whether these are positive prices at month ends, with every gap already spliced."""
    if not isinstance(prices, pd.Series) or prices.size < 2:
        return False
    stamped = prices.index.dtype
    if not isinstance(stamped, np.dtype) or stamped.kind != "M" or prices.dtype != np.float64:
        return False
    dates, values = np.asarray(prices.index.values), np.asarray(prices.values)
    if not (values.min() > 0 and values.max() < np.inf):
        return False
    ends, stamps = _month_ends(dates.dtype).view(np.int64), dates.view(np.int64)
    start = ends.searchsorted(stamps[0])
    if np.array_equal(ends[start : start + stamps.size], stamps):
        return True
    places = ends[:-1].searchsorted(stamps)
    steps = places[1:] - places[:-1]
    gaps = np.flatnonzero(steps != 1)
    return bool(
        (ends[places] == stamps).all()
        and steps.min() > 0
        and (values[gaps] == values[gaps + 1]).all()
        and gaps.size < min(3, steps.size / 2)
    )


def _without(sampled: Sampled, spans: list[tuple[int, int]]) -> Sampled:
    months, values, notes = sampled
    for first, last in spans:
        inside = (months >= first) & (months <= last)
        if inside.any():
            notes = [*notes, f"Excluded {span_name(*months[inside][[0, -1]])}."]
            months, values = months[~inside], values[~inside]
    if not months.size:
        cause = "exclude leaves no month" if sampled.months.size else "prices has no whole month"
        raise InputError(f"{cause}; give a longer series.")
    return Sampled(months, values, notes)


def _refuse_impossible(sampled: Sampled, what: str, remedy: str, given: "pd.Series[float]") -> None:
    bad = np.flatnonzero(~(np.isfinite(sampled.values) & (sampled.values > 0)))
    if bad.size:
        value = sampled.values[bad[0]]
        month = month_name(sampled.months[bad[0]])
        row = given.attrs.get("non_positive_rows", {}).get(month)
        place = f" ({row})" if row else ""
        others = f", as in {bad.size - 1} more months" if bad.size > 1 else ""
        if what == "price" and np.mean(sampled.values < 0) > 0.1:
            remedy = "If these are returns, convert them with prices_from_returns()."
        raise InputError(
            f"The {what} for {month}{place} is "
            f"{'NaN' if np.isnan(value) else f'{value:g}'}{others}, "
            f"but must be positive and finite. {remedy}"
        )


def _refuse_sparse(months: Months) -> None:
    """Splicing would flatten quarterly data, or a quarterly stretch, without a trace."""
    steps = np.diff(months)
    gaps = steps > 1
    runs = np.flatnonzero(gaps[:-2] & gaps[1:-1] & gaps[2:])
    if not runs.size and not (gaps.size and gaps.all()):
        if gaps.sum() > max(3, MOST_GAPS * gaps.size):
            raise InputError(
                f"{gaps.sum()} of the {gaps.size} steps between prices skip months, as "
                f"{span_name(*months[gaps.argmax() :][:2])} does, but the models need one price a "
                "month. If the dates count quarters, give monthly or daily prices."
            )
        return
    first, last = (runs[0], runs[-1] + 3) if runs.size else (0, steps.size)
    step = int(np.median(steps[first:last][gaps[first:last]]))
    spacing = {3: "quarterly", 12: "yearly"}.get(step, f"{step} months apart")
    raise InputError(
        f"The prices are {spacing} from {span_name(months[first], months[last])}, but the models "
        "need one a month. Give monthly or daily prices, or leave that period out with exclude."
    )


def _deflated(sampled: Sampled, deflator: "pd.Series[float]") -> Sampled:
    months, values, notes = sampled
    known, levels, _ = one_a_month(dated(dated(deflator, "deflator").dropna(), "deflator"))
    if not known.size:
        raise InputError("The deflator has no whole month; give a monthly price index.")
    if months[0] <= known[-1] < months[-1] <= known[-1] + DEFLATOR_DELAY:
        notes = [*notes, f"Dropped the months after {month_name(known[-1])}: the deflator ends."]
        months, values = months[months <= known[-1]], values[months <= known[-1]]
    before, after = known.searchsorted(months, "right") - 1, known.searchsorted(months)
    uncovered = (before < 0) | (after == known.size)
    uncovered |= known[after.clip(max=known.size - 1)] - known[before] > DEFLATOR_DELAY
    if uncovered.any():
        raise InputError(
            f"The deflator, which spans {span_name(known[0], known[-1])}, has no value for "
            f"{uncovered.sum()} months of {span_name(*months[uncovered][[0, -1]])}. "
            "Give a fuller monthly one, or leave those months out with exclude."
        )
    used = np.union1d(before, after)
    remedy = "Give the index's level, not its growth, or leave those months out with exclude."
    _refuse_impossible(Sampled(known[used], levels[used], []), "deflator", remedy, deflator)
    between = before != after
    index = levels[before]
    index[between] = np.exp(np.interp(months[between], known[used], np.log(levels[used])))
    if between.any():
        filled = some(map(month_name, months[between]))
        notes = [*notes, f"Interpolated the deflator in {filled}."]
    notes = [*notes, f"Adjusted for inflation, to prices of {month_name(months[-1])}."]
    return Sampled(months, values * index[-1] / index, notes)


def _spliced(sampled: Sampled) -> Sampled:
    months, values, notes = sampled
    gaps = np.flatnonzero(np.diff(months) > 1)
    if (values[gaps] == values[gaps + 1]).all():
        return sampled
    values = values.copy()
    for gap in gaps[::-1]:
        # Dividing first makes both ends exactly equal, so a second pass changes nothing.
        values[: gap + 1] = values[: gap + 1] / values[gap] * values[gap + 1]
    spans = some(span_name(months[gap] + 1, months[gap + 1] - 1) for gap in gaps)
    note = f"Spliced {spans}: earlier prices are scaled so that the return across a gap is zero."
    return Sampled(months, values, [*notes, note])

"""Jumps that look like share splits. Prices alone cannot tell one from a crash of the same size."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeplab.errors import InputError, some
from sweeplab.prices.months import Days, Values, months_of, periods
from sweeplab.prices.sampling import is_monthly

SPLIT_FLAG = "a jump looks like a share split"
SPLIT_NOTE = "The price jumps as at a share split"
_WHOLE = np.array([*range(2, 11), 12, 15, 20, 25, 30, 40, 50, 100])
_RATIOS = np.concatenate([[1.5], _WHOLE, 1 / _WHOLE])  # new shares for each old one
_HISTORY = 36  # returns, which give the usual size of one
_FEWEST = 12
_CALMEST = 0.005  # a deviation that leaves room for rounded prices


def may_split(asset_class: object) -> bool:
    """Shares and coins do, and so may an asset without a class."""
    return asset_class not in ("index", "commodity", "currency", "bond")


def without_split_notes(prices: "pd.Series[float]") -> "pd.Series[float]":
    bare = prices.copy(deep=False)
    if bare.attrs.pop("possible_splits", None):
        bare.attrs["notes"] = [n for n in bare.attrs["notes"] if not n.startswith(SPLIT_NOTE)]
    return bare


class Rule(NamedTuple):
    """When a log return looks like a split."""

    least: float
    deviations: float  # by which it stands out
    slack: float  # the deviations that may be left once the ratio is taken out


# Many a month loses a third, so 3-for-2 shows only in daily prices.
MONTHLY, DAILY = Rule(0.5, 5, 3), Rule(0.36, 8, 2.5)


def split_like(returns: Values, rule: Rule = MONTHLY) -> dict[int, float]:
    """The ratio of each log return that looks like a split, by its position.

    After the first three years of months, the rule sees only earlier returns.
    """
    found = {}
    for at in np.flatnonzero(abs(returns) > rule.least).tolist() if returns.size > _FEWEST else ():
        start = max(at - _HISTORY, 0)
        others = np.delete(returns[start : max(at + 1, _HISTORY)], at - start)
        deviation = max(math.sqrt(np.sort(others**2)[:-1].mean()), _CALMEST)  # less another split
        left = abs(returns[at] + np.log(_RATIOS))
        ratio = _RATIOS[left.argmin()]
        size = min(abs(returns[at]), abs(math.log(ratio)))
        if size > max(rule.least, rule.deviations * deviation) and (
            left.min() < rule.slack * deviation
        ):
            found[at] = float(ratio)
    return found


def possible_splits(dates: Days, prices: Values, rule: Rule = MONTHLY) -> dict[str, float]:
    """The ratio of each, by month. A jump that the next price undoes is a bad price instead."""
    returns = np.log(prices[1:] / prices[:-1])
    found = {}
    for at, ratio in split_like(returns, rule).items():
        beside = returns[max(at - 1, 0) : at + 2]
        if abs(beside + returns[at]).min() > abs(returns[at]) / 4:
            found[str(dates[at + 1].astype("datetime64[M]"))] = ratio
    return found


def daily_splits(prices: "pd.Series[float]") -> dict[str, float]:
    """A day's other moves hide a split far less than a month's do."""
    if is_monthly(prices):
        return {}
    is_price = np.isfinite(values := np.asarray(prices, np.float64)) & (values > 0)
    return possible_splits(prices.index.to_numpy()[is_price], values[is_price], DAILY)


def still_open(jumps: dict[str, float], dates: Days, stated: dict[int, float]) -> dict[str, float]:
    """Drop the jumps of months that are adjusted, left out, or spliced to the month before."""
    if not jumps:
        return {}
    months = months_of(dates)
    kept = set(months[1:][np.diff(months) == 1].tolist()) - stated.keys()
    return {month: q for month, q in jumps.items() if int(months_of(np.array(month))) in kept}


def listed(splits: Mapping[str, float]) -> str:
    """As in "1996-09 (2-for-1), 2004-03 (1-for-10)"."""

    def terms(ratio: float) -> str:
        if ratio == 1.5:
            return "3-for-2"
        return f"{ratio:g}-for-1" if ratio >= 1 else f"1-for-{1 / ratio:g}"

    return some((f"{month} ({terms(ratio)})" for month, ratio in sorted(splits.items())), 40)


def split_notes(splits: Mapping[str, float]) -> list[str]:
    if not splits:
        return []
    return [
        f"{SPLIT_NOTE} in {listed(splits)}, and is left as it is. If that "
        f"was no market move, adjust it with splits={dict(sorted(splits.items()))}."
    ]


def stated_splits(splits: Any) -> dict[int, float]:
    """Check the user's splits, and return each ratio by the number of its month."""
    example = 'splits maps months to new shares for each old one, as in {"1996-09": 2}'
    if splits is not None and not isinstance(splits, Mapping):
        raise InputError(f"{example}, not {splits!r}.")
    stated: dict[int, float] = {}
    for when, ratio in (splits or {}).items():
        try:
            ((first, last),) = periods([(when, when)])
            is_sound = first == last and 0 < ratio < math.inf
        except (InputError, TypeError):
            is_sound = False
        if not is_sound:
            raise InputError(f"{example}, not {when!r} to {ratio!r}.")
        stated[first] = stated.get(first, 1.0) * float(ratio)
    return stated

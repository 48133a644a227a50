"""Stretches of a series that are more likely faults of the data than market moves."""

from typing import Literal

import numpy as np
import pandas as pd

from sweeplab.contract.growth import OBSERVED_UNTIL
from sweeplab.errors import some
from sweeplab.prices.months import Values, last_days, months_of, span_name

STALE_MONTHS = 4
SPIKE_SIZE = 12  # in mean absolute returns: about ten standard deviations of a normal law


def stale_notes(dates: pd.Index, prices: Values) -> list[str]:
    """Describe the stretches in which a monthly price does not move."""
    unchanged = prices[1:] == prices[:-1]
    if np.count_nonzero(unchanged) < STALE_MONTHS - 1:
        return []
    padded = np.concatenate(([False], unchanged, [False]))
    runs = np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)
    stale = runs[runs[:, 1] - runs[:, 0] >= STALE_MONTHS - 1]
    if not stale.size:
        return []
    spans = np.datetime_as_string(dates.to_numpy()[stale], "M")
    return [
        f"The price is stale, unchanged for {STALE_MONTHS} months or more, in "
        f"{some(' to '.join(span) for span in spans)}; exclude removes such periods."
    ]


def while_listed(prices: "pd.Series[float]") -> "pd.Series[float]":
    """Drop what vendors pad a column with: zeros at either end, or its last price repeated."""
    values = prices.to_numpy()
    priced = np.flatnonzero(values)
    if not priced.size or values.min() < 0:
        return prices
    first, last = int(priced[0]), int(priced[-1])
    moves = np.flatnonzero(np.diff(values[first : last + 1]))
    months = months_of(prices.index.to_numpy())
    if moves.size and months[last] - months[first + moves[-1] + 1] >= STALE_MONTHS - 1:
        last = first + int(moves[-1]) + 1
    if last - first + 1 == values.size:
        return prices
    listed = prices.iloc[first : last + 1]
    note = (
        f"Kept {span_name(months[first], months[last])}. Outside it the price is zero or never "
        "changes again, as before a listing or after a delisting."
    )
    listed.attrs["notes"] = [*prices.attrs.get("notes", ()), note]
    listed.attrs[OBSERVED_UNTIL] = str(last_days(months)[-1])
    return listed


def spike_notes(dates: pd.Index, prices: Values, unit: Literal["D", "M"]) -> list[str]:
    """Describe the prices that stand far from both neighbours, or from the only one."""
    if prices.size <= 12 or prices.min() <= 0:
        return []
    returns = np.log(prices[1:] / prices[:-1])
    sizes = np.abs(returns)
    largest = sizes.max()
    # A spike's own two returns would otherwise raise the bar that it has to clear.
    bar = SPIKE_SIZE * max(sizes.sum() - 2 * largest, 0) / sizes.size
    if largest <= bar:
        return []
    smaller = np.minimum(sizes[:-1], sizes[1:])
    undone = np.abs(returns[:-1] + returns[1:]) < smaller / 2
    first, last = sizes[[0, -1]] > max(bar, np.log(2))
    inner = (smaller > max(bar, 0.1)) & undone
    spikes = np.concatenate(([first and not inner[0]], inner, [last and not inner[-1]]))
    if not spikes.any():
        return []
    when = some(np.datetime_as_string(dates.to_numpy()[spikes], unit))
    return [f"The price has an isolated spike in {when}; check the data."]

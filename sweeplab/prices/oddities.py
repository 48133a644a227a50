"""Stretches of a monthly series that are more likely faults of the data than market moves."""

import numpy as np
import pandas as pd

from sweeplab.prices.months import Values, some

STALE_MONTHS = 4
SPIKE_SIZE = 12  # in mean absolute returns: about ten standard deviations of a normal law


def oddities(dates: pd.DatetimeIndex, prices: Values) -> list[str]:
    """Describe stale stretches and isolated spikes, a sentence for each kind."""
    if prices.size < 3:
        return []
    returns = np.log(prices[1:] / prices[:-1])
    sizes = np.abs(returns)
    notes = []

    if sizes.size - np.count_nonzero(sizes) >= STALE_MONTHS - 1:
        edges = np.flatnonzero(np.diff(sizes == 0, prepend=False, append=False)).reshape(-1, 2)
        stale = edges[edges[:, 1] - edges[:, 0] >= STALE_MONTHS - 1]
        if stale.size:
            spans = np.datetime_as_string(dates.to_numpy()[stale], "M")
            notes.append(
                f"The price is stale, unchanged for {STALE_MONTHS} months or more, in "
                f"{some(' to '.join(span) for span in spans)}; exclude removes such periods."
            )

    largest = sizes.max()
    # A spike's own two returns would otherwise raise the bar that it has to clear.
    bar = SPIKE_SIZE * max(sizes.sum() - 2 * largest, 0) / sizes.size
    if largest > bar:
        smaller = np.minimum(sizes[:-1], sizes[1:])
        undone = np.abs(returns[:-1] + returns[1:]) < smaller / 2
        spikes = np.flatnonzero((smaller > bar) & undone) + 1
        if spikes.size and prices.size > 12:
            months = np.datetime_as_string(dates.to_numpy()[spikes], "M")
            notes.append(f"The price spikes and returns at once in {some(months)}; check the data.")
    return notes

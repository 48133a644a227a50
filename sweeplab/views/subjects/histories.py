"""A series in time, in which months that were left out stay a gap."""

from typing import Any

import numpy as np
import xarray as xr

from sweeplab.views.drawing import marks
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import listed, selection

_MONTH = np.timedelta64(1, "M")


def _months(history: xr.Dataset) -> Any:
    time = history["time"].to_numpy()
    return time.astype("M8[M]") if time.dtype.kind == "M" else time[:0].astype("M8[M]")


def with_gaps(cell: xr.Dataset, *names: str) -> xr.Dataset:
    """Like `cubes.dated`, with an empty month in each gap, which no line then crosses."""
    history = cubes.dated(cell, *names)
    months, time = _months(history), history["time"].to_numpy()
    if not (before := np.flatnonzero(np.diff(months) > _MONTH)).size:
        return history
    return history.reindex(time=np.insert(time, before + 1, months[before] + _MONTH))


def bands(time: xr.DataArray, low: Any, high: Any, label: str) -> list[Any]:
    """A `marks.band` for each stretch between gaps."""
    low, high = np.broadcast_arrays(marks.floats(low), marks.floats(high))
    known = np.flatnonzero(np.isfinite(low + high))
    stretches = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    return [
        marks.band(time[own], low[own], high[own], "" if turn else label)
        for turn, own in enumerate(stretches)
    ]


def limits_of_band(low: Any, high: Any) -> tuple[float, float]:
    """The first year's band is the prior's, and would flatten all the rest."""
    reaches = np.asarray(np.maximum(-low, high))
    reaches = reaches[min(12, reaches.size - 1) :]
    reach = 1.1 * float(np.fmax.reduce(reaches, initial=1e-6))  # there are none if κ is held at 0
    return -reach, reach


def gap_remark(cell: xr.Dataset) -> str:
    months = _months(cubes.dated(cell, "log_price"))
    gaps = [
        " to ".join(dict.fromkeys(map(str, (months[i] + _MONTH, months[i + 1] - _MONTH))))
        for i in np.flatnonzero(np.diff(months) > _MONTH)
    ]
    return (
        f"{selection(cell) or 'The series'} has no prices for {listed(gaps)}. Earlier prices are "
        "rescaled, so that the return across a gap is zero."
    ) * bool(gaps)

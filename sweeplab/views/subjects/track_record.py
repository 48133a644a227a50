"""A track record: what trading the value and trend signals would have earned."""

import pandas as pd
import xarray as xr

from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import count, listed, number, phrases
from sweeplab.views.subjects.entries import (
    LEVEL,
    CubeView,
    Entry,
    Finder,
    Finding,
    Findings,
    Listing,
)

_NEEDS = "cumulative_gain", "correlation", "sharpe", "p_value"
_NAMES = {"value": "the value signal", "trend": "the trend signal", "sum": "their sum"}


def track_record_plot(record: xr.Dataset) -> Plot:
    """Draw what trading each signal would have gained, month by month.

    Parameters
    ----------
    record : xarray.Dataset
        The result of `track_record`.

    Returns
    -------
    holoviews.Overlay
        A line a signal, each scaled to a volatility of 1 a year.

    Examples
    --------
    >>> fit = sl.calibrate(sl.assets("bundled")["EURUSD"]["prices"])
    >>> plot = sl.views.track_record_plot(sl.track_record(fit))
    """
    cubes.require(record, "track_record", *_NEEDS)
    lines = [
        marks.line(
            record["time"], record["cumulative_gain"].sel(signal=name), name, **marks.pen(at)
        )
        for at, name in enumerate(record["signal"].to_numpy().tolist())
    ]
    title = f"Each bet held for {count(record.attrs['horizon'], 'month')}"
    if "asset_sharpe" in record:
        traded = record["asset_sharpe"].notnull().any("signal").sum().item()
        title = phrases(title, f"in a portfolio of {count(traded, 'asset')}")
    return chart([marks.rule(y=0), *lines], title, "year", "gain, in yearly standard deviations")


def _rows(record: xr.Dataset) -> pd.DataFrame:
    table = pd.DataFrame({name: record[name].to_numpy() for name in ("signal", *_NEEDS[1:])})
    return table.rename(columns={"sharpe": "Sharpe ratio", "p_value": "p"})


def _findings(record: xr.Dataset) -> Findings:
    rows = list(_rows(record).itertuples(index=False))
    parts = [
        f"{number(sharpe, 2)} from {_NAMES[name]} (p = {number(p, 2)})"
        for name, _, sharpe, p in rows
    ]
    is_luck = min(row[-1] for row in rows) * len(rows) >= LEVEL
    yield Finding(
        f"Over {count(record['months'].item(), 'month')}, trading would have had a Sharpe ratio of "
        f"{listed(parts)}. Allowing for the three tries, "
        f"{'none' if is_luck else 'the best'} gained more than luck would on random walks."
    )


ENTRIES: list[Entry] = [
    Finder(_NEEDS, _findings),
    Listing(
        _NEEDS,
        title="Track record",
        caption="Each signal uses no later price. Sharpe ratios are yearly, and before costs. "
        "Each p is one-sided, so a signal that lost money has one near 1.",
        rows=_rows,
    ),
    CubeView(
        _NEEDS,
        name="track_record",
        title="Trading the signals",
        caption="Before costs, and with the drift hedged out. A random walk's line ends within "
        "twice the square root of its years, 19 times in 20.",
        view=track_record_plot,
    ),
]

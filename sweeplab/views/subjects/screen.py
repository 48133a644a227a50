"""A screen of a universe: today's mispricings, and the findings that survive."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.analyses.universe.findings import LEAST_PROBABILITY, RATE, screen_table, with_findings
from sweeplab.store.layout import DONE, PENDING
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels, row_options
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import aside, count, labels, listed, number, phrases, selection
from sweeplab.views.subjects.entries import (
    CellView,
    CubeView,
    Entry,
    Finder,
    Finding,
    Findings,
    Headline,
    Listing,
    cells_at,
)
from sweeplab.views.subjects.histories import bands, gap_remark, limits_of_band, with_gaps
from sweeplab.views.subjects.recognition import declares

_BAND = "mispricing", "mispricing_low", "mispricing_high"
_HISTORY = "mispricing_filtered", "mispricing_filtered_low", "mispricing_filtered_high"
_NEEDS = "p_reversion", "p_trend", "last_month", *_BAND
_EVIDENCE = "probability_reversion", "p_reversion", "probability_trend", "p_trend"
_MOST_ROWS = 50
_MISPRICING = "log mispricing, if value pulls"
_QUESTIONS = {"reversion": ("reverting", "Pull"), "trend": ("trending", "Trend following")}


def is_screen(cube: xr.Dataset) -> bool:
    return declares(cube, *_NEEDS)


def _judged(found: xr.Dataset) -> xr.Dataset:
    """A store holds the evidence alone, since a finding depends on the other assets."""
    cubes.require(found, "screen", *_NEEDS)
    return found if "reverting" in found else with_findings(found, RATE)


def _rate(found: xr.Dataset) -> str:
    return f"{100 * float(found.attrs['false_discovery_rate']):g}%"


def _fitted(found: xr.Dataset, *names: str) -> pd.DataFrame:
    table = pd.DataFrame({name: cubes.done(found, name) for name in names})
    (axis,) = found["status"].dims
    return table.assign(asset=np.array(labels(found[axis]))[found["status"].to_numpy() == DONE])


def _dated_names(table: pd.DataFrame) -> "pd.Series[str]":
    """An asset whose prices end early must not pass for one of today."""
    months = table["last_month"]
    return table["asset"] + months.where(months != months.max(), "").map(aside)


def screen_plot(found: xr.Dataset) -> Plot:
    """Draw each asset's latest mispricing with its 95% band, the dearest first.

    Parameters
    ----------
    found : xarray.Dataset
        The result of `screen`. Of over 50 assets, those with a pull are drawn first, and then those
        that lie furthest from their value for the width of their band.

    Returns
    -------
    holoviews.Overlay
        A row an asset, in colour where its pull survives the false discovery rate, and hollow if
        it is flagged.

    Examples
    --------
    >>> found = sl.screen(sl.assets("bundled").select(["US", "EURUSD"]), progress=False)
    >>> plot = sl.views.screen_plot(found)
    """
    table = _fitted(found := _judged(found), *_BAND, "reverting", "last_month", "flags")
    table["asset"] = _dated_names(table)
    width = table["mispricing_high"] - table["mispricing_low"]
    ranked = table.assign(size=table["mispricing"].abs() / width).sort_values(["reverting", "size"])
    shown = ranked.tail(_MOST_ROWS).sort_values("mispricing", ascending=False, ignore_index=True)
    layers = [marks.rule(x=0)]
    for is_reverting, label, colour in (
        (True, "a pull is found", marks.BLUE),
        (False, "no pull is found", marks.GREY),
    ):
        if len(own := shown[shown["reverting"] == is_reverting]):
            middle, low, high = (own[name] for name in _BAND)
            tips = {"asset": own["asset"], "mispricing": map(number, middle)}
            layers.append(marks.whiskers(low, own.index, high, own.index, colour=colour))
            layers.append(marks.dots(middle, own.index, label, colour, tips=tips))
    if len(own := shown[shown["flags"] != ""]):
        hollow: dict[str, Any] = {"fill": "white", "size": 5, "tips": {"flags": own["flags"]}}
        layers.append(marks.dots(own["mispricing"], own.index, "flagged", marks.GREY, **hollow))
    part = f"{len(shown)} of {len(table):,} assets" * (len(shown) < len(table))
    title = phrases(f"In {table['last_month'].max()}", part)
    return chart(layers, title, _MISPRICING, **row_options(shown["asset"].tolist()))


def _evidence_plot(found: xr.Dataset) -> Plot:
    found, charts = _judged(found), []
    for question, (finding, title) in _QUESTIONS.items():
        table = _fitted(found, f"p_{question}", finding).sort_values(f"p_{question}")
        p_values = table[f"p_{question}"].to_numpy()
        chance = np.arange(1, len(table) + 1) / (len(table) + 1)
        ends = np.array([chance[0] / 1.5, 1])
        layers = [marks.line(ends, ends, "random walks", marks.PALE)]
        for own, label, colour in (
            (~table[finding].to_numpy(), "not found", marks.GREY),
            (table[finding].to_numpy(), "found", marks.BLUE),
        ):
            tips = {"asset": table["asset"][own], "p": map(number, p_values[own])}
            if own.any():
                layers.append(marks.dots(chance[own], p_values[own], label, colour, tips=tips))
        logs: dict[str, Any] = {"logx": True, "logy": True}
        charts.append(chart(layers, title, "p-value expected at that rank", "p-value", **logs))
    return panels(charts)


def _history_plot(cell: xr.Dataset) -> Plot:
    history = with_gaps(cell, *_HISTORY)
    time, (mean, low, high) = history["time"], (history[name] for name in _HISTORY)
    label = "at the time, with 95% band"
    layers = [*bands(time, low, high, label), marks.rule(y=0), marks.line(time, mean, label)]
    title = phrases(selection(cell), "flagged" * bool(cubes.setting(cell, "flags")))
    return chart(layers, title, "year", _MISPRICING, 290, ylim=limits_of_band(low, high))


def _findings(found: xr.Dataset) -> Findings:
    found = _judged(found)
    table = _fitted(found, *_BAND, "reverting", "trending", "anchor", "last_month", "flags")

    names = _dated_names(table)
    names = names.where(table["flags"] == "", names + " (flagged)")

    def among(text: str, holds: Any) -> Finding:
        # The figures show the first few, so those furthest from their value lead.
        ranks = table["mispricing"][holds].abs().sort_values(ascending=False).index.to_numpy()
        which = f"{ranks.size:,} of" if ranks.size else "none of"
        which += f" {count(len(table), 'asset')}"
        which += f": {listed(names[ranks].tolist(), 10)}" * bool(ranks.size)
        return Finding(text.format(which), cells=cells_at(found, ranks[:4]))

    if anchors := listed([name for name in table["anchor"].unique() if name]):
        yield Finding(f"Every price is relative to {anchors}.")
    pulled = table["reverting"]
    lead = f"At a false discovery rate of {_rate(found)}, "
    yield among(lead + "value pulls on the price of {}.", pulled)
    yield among("At that rate, trends go on in {}.", table["trending"])
    if not pulled.any():
        yield Finding(
            "A mispricing means something only where value pulls, so no asset is shown to be dear "
            "or cheap. One price series says little, and a pull may be real and not be found.",
            True,
        )
        return
    sides = {"dear": table["mispricing_low"] > 0, "cheap": table["mispricing_high"] < 0}
    for side, holds in sides.items():
        text = f"Value pulls, and the whole 95% band says that the price is {side}, in {{}}."
        yield among(text, pulled & holds)


def _rows(found: xr.Dataset) -> pd.DataFrame:
    table = screen_table(found := _judged(found))
    (axis,) = found["status"].dims
    status = found["status"].to_series()[table[axis]].to_numpy()
    pairs = zip(table["reverting"], table["trending"], strict=True)
    kinds = [phrases("pull" * pull, "trend" * trend) or "neither" for pull, trend in pairs]
    table["found"] = pd.Series(kinds).where(status == DONE)
    table["last_month"] = table["last_month"].where(status == DONE)
    table["flags"] = table["flags"].mask(status == PENDING, "pending")
    for name in table.filter(like="probability"):  # of which 0.999 must not be rounded to 1
        table[name] = [number(chance, 2) for chance in table[name]]
    table = table.round(dict.fromkeys(_BAND, 3))
    return table[[axis, *_HEADINGS]].rename(columns=_HEADINGS)


_HEADINGS = {
    "found": "found",
    "last_month": "as of",
    "mispricing": "mispricing",
    "mispricing_low": "2.5%",
    "mispricing_high": "97.5%",
    "probability_overvalued": "P(dear)",
    "probability_reversion": "P(pull)",
    "p_reversion": "p, pull",
    "probability_trend": "P(trend)",
    "p_trend": "p, trend",
    "observations": "months",
    "flags": "flags",
}

ENTRIES: list[Entry] = [
    Headline((*_BAND, "last_month", "reverting", "trending", *_EVIDENCE)),
    Headline((*_BAND, "last_month", *_EVIDENCE)),  # of the store, which holds no findings
    Finder(_NEEDS, _findings),
    Listing(
        _NEEDS,
        title="The screen",
        caption="The mispricing is in logs, if value pulls. P is a posterior probability, and p a "
        "p-value against random walks. Only the column “found” allows for the number of assets.",
        rows=_rows,
    ),
    CubeView(
        _NEEDS,
        name="screen",
        title="The latest mispricings",
        caption="With 95% bands. A mispricing means something only where value pulls. An asset "
        "whose prices end early has its last month in brackets.",
        view=screen_plot,
        most=10**9,  # a finding depends on all assets, so the view chooses its own
    ),
    CubeView(
        _NEEDS,
        name="evidence",
        title="The evidence beside random walks",
        caption="The assets in order of their p-values. Independent random walks lie near the "
        "line, and assets that move together stray from it together. A finding also needs a "
        f"posterior probability of {LEAST_PROBABILITY}.",
        view=_evidence_plot,
        most=10**9,
    ),
    CellView(
        (*_NEEDS, *_HISTORY, "log_price"),
        name="mispricing",
        title="Mispricing through time",
        caption="Each date's band uses no later price, not even for the parameters.",
        view=_history_plot,
        remark=gap_remark,
    ),
]

"""Sensitivity indices as a chart: a row a parameter, or a line a parameter along time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, row_options
from sweeplab.views.drawing.scales import Scale
from sweeplab.views.reading.wording import axis_label, number, symbol

_NAMES = {
    "total_order": "with interactions",
    "first_order": "alone",
    "noise_effect": "on the noise's size",
    "mu_star": "mean size μ*",
    "sigma": "spread σ",
    "shapley": "Shapley",
    "delta": "delta",
    "pawn": "PAWN",
}


def own_dims(found: xr.Dataset) -> list[str]:
    """Those of the result that was ranked, such as time."""
    return [str(dim) for dim in found["rank"].dims if dim not in ("output", "parameter")]


def overall(found: xr.Dataset) -> xr.Dataset:
    """Indices along a dimension as one, each weighted by the variance that it is a share of."""
    if not (dims := own_dims(found)):
        return found
    weights = found["standard_deviation"].fillna(0) ** 2
    numbers = found[[name for name, array in found.items() if array.dtype.kind == "f"]]
    truths = found[[name for name in ("influential",) if name in found]]
    return numbers.weighted(weights).mean(dims).assign(truths.any(dims) if truths else {})


def index_chart(
    found: xr.Dataset, indices: Sequence[str], title: str, label: str, hollow: bool = False
) -> Plot:
    """Those of the `indices` that one result has, the one that ranks its parameters first."""
    present = [n for n in indices if n in found and (found[n].fillna(0) != 0).any()] or [
        next(name for name in indices if name in found)
    ]
    names = [symbol(found, str(name)) for name in found["parameter"].to_numpy()]
    if len(dims := own_dims(found)) == 1:
        return _along(found, dims[0], present[0], names, title, label)
    # A rule would let the axis start above zero, where a large share would look like none.
    zero = marks.whiskers(0, -1, 0, len(names), colour=marks.GREY, dash="dashed", width=1)
    found, layers = overall(found), [zero]
    shifts = (np.arange(len(present)) - (len(present) - 1) / 2) * min(0.28, 0.7 / len(present))
    for name, shift, colour in zip(present, shifts, marks.COLOURS, strict=False):
        rows, words = np.arange(len(names)) + shift, _NAMES[name]
        tips = {"parameter": names, words: map(number, found[name].to_numpy())}
        ends = found[f"{name}_low"], rows, found[f"{name}_high"], rows
        layers.append(marks.whiskers(*ends, colour=colour))
        if f"{name}_unused" in found:
            layers.append(marks.texts(found[f"{name}_unused"], rows, ["×"] * len(rows), marks.INK))
        layers.append(
            marks.dots(
                found[name], rows, words, colour, fill="white" if hollow else None, tips=tips
            )
        )
    height = 110 + max(30, 14 * len(present)) * min(len(names), 40)
    options: dict[str, Any] = row_options(names) | {"height": height, "padding": 0.05}
    return chart(layers, title, label, **options)


def _along(
    found: xr.Dataset, dim: str, index: str, names: list[str], title: str, label: str
) -> Plot:
    """The parameters that matter most somewhere, with their intervals as bands."""
    x, layers = Scale(found[dim], axis_label(found, dim)), []
    leading = np.argsort(-found[index].max(dim).fillna(0).to_numpy())[: marks.MOST_LINES]
    for turn, place in enumerate(np.sort(leading)):
        one, pen = found.isel(parameter=place), marks.pen(turn)
        ends = one[f"{index}_low"], one[f"{index}_high"]
        layers.append(marks.band(x.positions, *ends, colour=pen["colour"]))
        layers.append(marks.line(x.positions, one[index], names[place], **pen))
    return chart(layers, title, x.label, f"{label}, {_NAMES[index]}", **x.options("x"))

"""Sobol and Morris indices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.errors import unknown_name
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels, row_options
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import listed, number, symbol
from sweeplab.views.subjects.entries import CubeView, Entry, Finder, Finding, Findings

_SERIES = {
    "total_order": {"total_order": "with interactions", "first_order": "alone"},
    "mu_star": {"mu_star": "mean size μ*", "sigma": "spread σ"},
}
_MOST_OUTPUTS = 8


def _ranking_index(found: xr.Dataset) -> str:
    return "mu_star" if "mu_star" in found else "total_order"


def _ranked_outputs(found: xr.Dataset) -> list[str]:
    """The outputs on which some parameter has a measured effect."""
    known = found["rank"].notnull().any("parameter").to_numpy()
    names = map(str, found["output"].to_numpy()[known])
    return sorted(names, key=lambda name: name.endswith("_se"))


def sensitivity_indices(found: xr.Dataset, outputs: Sequence[str] | None = None) -> Plot:
    """Sobol or Morris indices with their 95% intervals, hollow where those are still wide."""
    index = _ranking_index(found)
    cubes.require(found, "sensitivity", index, "output")
    known = found["output"].to_numpy().tolist()
    names = [symbol(found, str(name)) for name in found["parameter"].to_numpy()]
    asked = [outputs] if isinstance(outputs, str) else outputs
    charts = []
    for output in asked or _ranked_outputs(found)[:_MOST_OUTPUTS]:
        if output not in known:
            raise unknown_name("output", output, known)
        one, layers = found.sel(output=output), [marks.rule(x=0)]
        fill = None if one["converged"] else "white"
        for (name, label), shift, colour in zip(
            _SERIES[index].items(), (-0.14, 0.14), marks.COLOURS, strict=False
        ):
            rows = np.arange(len(names)) + shift
            tips = {"parameter": names, label: map(number, one[name].to_numpy())}
            layers += [
                marks.whiskers(one[f"{name}_low"], rows, one[f"{name}_high"], rows, colour=colour),
                marks.dots(one[name], rows, label, colour, fill=fill, tips=tips),
            ]
        x = "share of the variance" if index == "total_order" else "effect of crossing the range"
        options: dict[str, Any] = row_options(names) | {
            "height": 110 + 30 * min(len(names), 40),
            "padding": 0.05,
        }
        title = output if one["converged"] else f"{output} (not converged)"
        charts.append(chart(layers, title, x, **options))
    return panels(charts or [chart([], "No output depends on these parameters")])


def _sensitivity(found: xr.Dataset) -> Findings:
    index = _ranking_index(found)
    for output in _ranked_outputs(found)[:8]:
        one = found.sel(output=output)
        top = one.isel(parameter=int(np.nanargmax(one[index].to_numpy())))
        low, high = (number(float(top[f"{index}_{end}"]), 2) for end in ("low", "high"))
        measure = "total index" if index == "total_order" else "μ*"
        is_close = one[f"{index}_high"] >= top[f"{index}_low"]
        close = one["parameter"][is_close & (one["parameter"] != top["parameter"].item())]
        rivals = listed([symbol(found, name) for name in close.to_numpy().tolist()])
        yield Finding(
            f"{output} depends most on {symbol(found, top['parameter'].item())}: "
            f"{measure} {number(float(top[index]), 2)} ({low} to {high})."
            + f" Its lead over {rivals} is uncertain, since the intervals overlap."
            * bool(rivals)
        )
    flags = found["flags"].to_series()
    for text, outputs in flags[flags != ""].groupby(flags):
        yield Finding(f"{listed(list(outputs.index))}: {text}.", text != "constant")
    if found.attrs.get("cell_flags"):
        yield Finding(f"The analysis flagged: {found.attrs['cell_flags']}.", True)


ENTRIES: list[Entry] = [
    Finder(("output", "rank", "refused"), _sensitivity),
    CubeView(
        ("output", "rank", "refused"),
        name="indices",
        title="Which parameters matter",
        caption="Whiskers are 95% intervals, and points are hollow where those are still too wide.",
        view=sensitivity_indices,
    ),
]

"""The results of `sensitivity` and `refine`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.errors import unknown_name
from sweeplab.views import cubes, general, maps, marks
from sweeplab.views.calibration import row_options
from sweeplab.views.marks import Plot
from sweeplab.views.slices import View, read_slice
from sweeplab.views.wording import number, symbol

_SERIES = {
    "total_order": {"total_order": "with interactions", "first_order": "alone"},
    "mu_star": {"mu_star": "mean size μ*", "sigma": "spread σ"},
}
_MOST_OUTPUTS = 8
_MOST_MAPPED = 70_000


def ranking_index(found: xr.Dataset) -> str:
    return "mu_star" if "mu_star" in found else "total_order"


def ranked_outputs(found: xr.Dataset) -> list[str]:
    """The outputs on which some parameter has a measured effect."""
    known = found["rank"].notnull().any("parameter").to_numpy()
    names = map(str, found["output"].to_numpy()[known])
    return sorted(names, key=lambda name: name.endswith("_se"))


def sensitivity_indices(found: xr.Dataset, outputs: Sequence[str] | None = None) -> Plot:
    """Sobol or Morris indices with their 95% intervals, hollow where those are still wide."""
    index = ranking_index(found)
    cubes.require(found, "sensitivity", index, "output")
    known = found["output"].to_numpy().tolist()
    names = [symbol(found, str(name)) for name in found["parameter"].to_numpy()]
    asked = [outputs] if isinstance(outputs, str) else outputs
    charts = []
    for output in asked or ranked_outputs(found)[:_MOST_OUTPUTS]:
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
        charts.append(marks.chart(layers, title, x, **options))
    return marks.panels(charts or [marks.chart([], "No output depends on these parameters")])


def boundary_map(found: xr.Dataset) -> Plot:
    """The regions and curves that `refine` traced."""
    cubes.require(found, "refine", "region_index", "region")
    across, up = found.attrs["x"], found.attrs["y"]
    part = read_slice(found, View("region_index", across, up, most=_MOST_MAPPED))
    x, y = general.scales(part)
    names = found["region"].to_numpy()[part.values]
    codes, classes = maps.as_classes(names, np.ones(names.shape, bool))
    layers = maps.cell_layers(x, y, codes, None, found.attrs["result"], classes)
    curves = x.place(found[f"boundary_{across}"]), y.place(found[f"boundary_{up}"])
    layers.append(marks.line(*curves, colour=marks.INK, width=1.2))
    return maps.map_chart(x, y, layers, width=760, height=480, legend_position="right")

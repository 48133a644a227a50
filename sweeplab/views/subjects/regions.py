"""The regions and boundaries that `refine` traced."""

from typing import Any

import numpy as np
import xarray as xr

from sweeplab.views.drawing import maps, marks
from sweeplab.views.drawing.charts import Plot
from sweeplab.views.drawing.scales import scales_of
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import View, read_slice
from sweeplab.views.reading.wording import listed, share
from sweeplab.views.subjects.entries import CubeView, Entry, Finder, Finding, Findings
from sweeplab.views.subjects.parameters import unswept

_MOST_MAPPED = 70_000


def boundary_map(found: xr.Dataset) -> Plot:
    """Draw the regions and the boundaries that `refine` traced.

    Parameters
    ----------
    found : xarray.Dataset
        What `refine` returned.

    Returns
    -------
    holoviews.Overlay
        One map.

    Examples
    --------
    >>> import sweeplab as sl
    >>> ranges, held = {"kappa": (0.01, 0.1), "beta": (0.0, 0.5)}, {"gamma": 4.0, "alpha": 0.2}
    >>> found = sl.refine(sl.phase, ranges, "phase", fixed=held, resolution=64, workers=1)
    >>> plot = boundary_map(found)
    """
    cubes.require(found, "refine", "region_index", "region")
    across, up = found.attrs["x"], found.attrs["y"]
    part = read_slice(found, View("region_index", across, up, most=_MOST_MAPPED))
    x, y = scales_of(part)
    names = found["region"].to_numpy()[part.values]
    codes, classes = maps.as_classes(names, np.ones(names.shape, bool))
    layers = maps.cell_layers(x, y, codes, None, found.attrs["result"], classes)
    curves = x.place(found[f"boundary_{across}"]), y.place(found[f"boundary_{up}"])
    layers.append(marks.line(*curves, colour=marks.INK, width=1.2))
    if "uncertain" in found:
        doubt = part.region["uncertain"].transpose(up, across).to_numpy() - 0.5
        pen: dict[str, Any] = {"colour": marks.INK, "width": 0.8, "dash": "dotted"}
        layers.append(maps.contour(x.positions, y.positions, doubt, "95% band", **pen))
    title = unswept(found)
    return maps.map_chart(x, y, layers, title, width=760, height=480, legend_position="right")


def _regions(found: xr.Dataset) -> Findings:
    areas = found["area_share"].to_series().sort_values(ascending=False)
    ends = [f"area_share_{end}" for end in ("low", "high") if "uncertain" in found]
    spans = {
        region: " to ".join(f"{found[end].loc[region].item():.1%}" for end in ends)
        for region in areas.index
    }
    parts = [f"{region} ({spans[region] or share(area, 1)})" for region, area in areas.items()]
    yield Finding(f"The plane divides into {listed(parts, 10)}.")
    yield Finding(str(found.attrs.get("may_miss", "A narrow region can be missed.")), True)
    if flags := found.attrs.get("flags"):
        yield Finding(f"Flagged: {flags}.", True)


ENTRIES: list[Entry] = [
    Finder(("area_share", "region_index"), _regions),
    CubeView(
        ("region_index", "area_share"),
        name="boundaries",
        title="Regions and their boundaries",
        caption="The plane is sampled most finely along the boundaries.",
        view=boundary_map,
    ),
]

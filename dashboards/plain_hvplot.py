"""A dashboard of any cube in plain xarray and hvplot, to copy. Every other axis gets a widget.

panel serve dashboards/plain_hvplot.py --address 127.0.0.1 --show --args PATH.zarr
"""

import sys

import hvplot.xarray  # noqa: F401  # adds .hvplot
import panel as pn
import xarray as xr

path = sys.argv[1] if len(sys.argv) > 1 else "storage/quickstart/simulation.zarr"
cube = xr.open_zarr(path, chunks=None)
axes = list(cube["status"].dims)
numbers = [
    name
    for name in cube.attrs["results"]
    if cube[name].dims == cube["status"].dims and cube[name].dtype.kind == "f"
]
result = pn.widgets.Select(label="Result", options=numbers)
across = pn.widgets.Select(label="Across", options=axes)
up = pn.widgets.Select(label="Up", options=axes, value=axes[:2][-1])


def plot(result, x, y):
    values = cube[result].reset_coords(drop=True)
    shared = {"x": x, "groupby": [axis for axis in axes if axis not in (x, y)], "height": 450}
    if x == y:  # the same axis twice gives a line
        return pn.panel(values.hvplot.line(**shared))
    return pn.panel(values.hvplot.heatmap(y=y, cmap="viridis", clabel=result, rot=45, **shared))


pn.Column(pn.Row(result, across, up), pn.bind(plot, result, across, up)).servable("A cube")

"""A dashboard of any cube in plain xarray and hvplot, to copy.

panel serve dashboards/plain_hvplot.py --address 127.0.0.1 --show --args PATH.zarr
"""

import sys

import hvplot.pandas  # noqa: F401  # adds .hvplot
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
held = {axis: pn.widgets.Select(label=axis, options=cube[axis].values.tolist()) for axis in axes}


def plot(result, x, y, *labels):
    for axis, widget in held.items():
        widget.visible = axis not in (x, y)
    at = {axis: label for axis, label in zip(axes, labels, strict=True) if axis not in (x, y)}
    table = cube[result].sel(at).to_dataframe().reset_index()  # reads this slice only
    if x == y:  # the same axis twice gives a line
        return table.hvplot.line(x=x, y=result, height=500)
    return table.hvplot.heatmap(x=x, y=y, C=result, cmap="viridis", clabel=result, height=500)


controls = pn.Column(result, across, up, *held.values())
pn.Row(controls, pn.bind(plot, result, across, up, *held.values())).servable("A cube")

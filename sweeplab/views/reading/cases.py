"""A cube's cells and cases by name."""

import numpy as np
import xarray as xr

from sweeplab.store.layout import DONE
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import aside, labels, selection


def cell_name(data: xr.Dataset, rank: int) -> str:
    """Name one of the cells that are done."""
    position = np.argwhere(np.asarray(data["status"]) == DONE)[rank] if "status" in data else ()
    held = [a for a in data.attrs.get("axes", ()) if a not in data.dims]
    return selection(data.isel(dict(zip(cubes.axes_of(data), position, strict=True))), held)


def by_case(data: xr.Dataset, *names: str) -> tuple[xr.Dataset, str]:
    """One cell a case, and where the other axes are held."""
    axis = cubes.case_axis(data)
    chosen = cubes.loaded(cubes.centre(data, [axis]), *names)
    return chosen, selection(chosen, [axis])


def groups(data: xr.Dataset, axis: str | None) -> dict[str, xr.Dataset]:
    """Each case by its label. A grouped sweep repeats its results, so there one stands for each."""
    if axis not in data.dims:
        return {"": data}
    field = data.attrs.get("group_by") or axis
    return {labels(one[field])[0]: one for one in cubes.members(data, axis)}


def text_by_case(data: xr.Dataset, name: str, most: int = 8) -> str:
    """A text result case by case, or group by group."""
    chosen, where = by_case(data, name)
    found = {
        label: cubes.setting(one, name)
        for label, one in groups(chosen, cubes.case_axis(data)).items()
    }
    parts = [f"{text} for {label}" if label else str(text) for label, text in found.items()]
    more = f"; and {len(parts) - most} more" if len(parts) > most else ""
    return "; ".join(parts[:most]) + more + aside(where)

"""A grouped sweep repeats a group's results for each member. They are named after the group."""

import numpy as np
import xarray as xr

from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import labels, phrases, selection


def is_grouped(data: xr.Dataset) -> bool:
    return data.attrs.get("group_by") in data.coords


def is_average(data: xr.Dataset) -> bool:
    """Whether every result is the group's, and none a member's own."""
    return is_grouped(data) and "members" in data.attrs["results"]


def one_a_group(data: xr.Dataset) -> xr.Dataset:
    if (axis := cubes.case_axis(data)) is None:
        return data
    firsts = np.unique(labels(data[data.attrs["group_by"]]), return_index=True)[1]
    return data.isel({axis: np.sort(firsts)})


def name_of(data: xr.Dataset) -> str:
    """Like `selection`, for a result that belongs to the group of the selected case."""
    if not is_grouped(data) or (group := data[data.attrs["group_by"]]).ndim:
        return selection(data)
    cases = [axis for axis in data.attrs["axes"] if data[axis].attrs.get("cases")]
    kind = "average" if is_average(data) else "group"
    return phrases(f"{labels(group)[0]} {kind}", selection(data, cases))

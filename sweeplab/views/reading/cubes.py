"""Questions that every view asks of a cube, or of the Dataset of a single call."""

import json
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweeplab.contract.flags import flag_phrases
from sweeplab.errors import InputError
from sweeplab.exploration.samples import case_fields, sample_axis
from sweeplab.store.kinds import kind_of
from sweeplab.store.layout import DONE, RESERVED
from sweeplab.store.selection import position_of, stored_name

_BEARS_ONLY_ON = {
    "γ unidentified": ("beta", "gamma", "beta_gamma"),
    "modes uncertain": ("modes",),  # the dip's own error covers it
    "peaks narrower than a bin": ("dip", "density", "mode_position"),
    "left out for want of a fit": (),  # those assets have no value to mark
}
_MOST_MODELS = 4


def axes_of(data: xr.Dataset) -> list[str]:
    """The swept axes that have not been selected away."""
    return [axis for axis in data.attrs.get("axes", ()) if axis in data.dims]


def dims_of(array: xr.DataArray) -> list[str]:
    return [str(dim) for dim in array.dims]


def cell_count(data: xr.Dataset) -> int:
    return math.prod(data.sizes[axis] for axis in axes_of(data))


def results_of(data: xr.Dataset) -> list[str]:
    names = data.attrs.get("results", data.data_vars)
    return [name for name in names if name in data.data_vars and name not in RESERVED]


def scalars_of(data: xr.Dataset) -> list[str]:
    """The results that hold one value a cell."""
    axes = set(axes_of(data))
    return [name for name in results_of(data) if set(data.variables[name].dims) <= axes]


def kind(array: xr.DataArray) -> str:
    """A cube records each variable's kind. Elsewhere, the type tells it."""
    by_type = "text" if array.dtype == object else kind_of(np.empty(0, array.dtype))
    return str(array.attrs.get("kind") or by_type or "text").replace("mixed", "text")


def is_numeric(array: xr.DataArray) -> bool:
    return array.dtype.kind in "iuf" and kind(array) != "boolean"


def is_reducible(array: xr.DataArray) -> bool:
    return kind(array) not in ("text", "date")


def has(data: xr.Dataset, *names: str) -> bool:
    return all(name in data.variables for name in names)


def recorded(data: xr.Dataset, attribute: str) -> dict[str, Any]:
    """An attribute that maps names to values. A netCDF file holds it as JSON."""
    values = data.attrs.get(attribute, {})
    return dict(json.loads(values) if isinstance(values, str) else values)


def setting(data: xr.Dataset, name: str, default: Any = None) -> Any:
    """The one value that an argument or a result has throughout `data`, or else `default`."""
    if (name := stored_name(data, name)) in data.variables:
        variable = data.variables[name]
        value = variable.to_numpy().item() if variable.size == 1 else None
        return default if value is None or value != value else value
    value = (recorded(data, "defaults") | recorded(data, "fixed")).get(name)
    return default if value is None else value


def require(data: xr.Dataset, analysis: str, *names: str) -> None:
    if missing := [name for name in names if name not in data.variables]:
        raise InputError(
            f"This view shows the results of {analysis}, but the data have no {missing[0]!r}. "
            f"Pass the Dataset of a call of {analysis}, or a cube that swept it."
        )


def select(data: xr.Dataset, labels: Mapping[str, Any], keep: Collection[Any] = ()) -> xr.Dataset:
    """Select by label. Only the axes in `keep` may be left with several values."""
    chosen = data.isel({dim: position_of(data, dim, label) for dim, label in labels.items()})
    others = [axis for axis in axes_of(chosen) if axis not in keep]
    for axis in others:
        if chosen.sizes[axis] > 1:
            raise InputError(
                f"The cube has {chosen.sizes[axis]} values of {axis}, and this view shows one. "
                f"Choose it, as in {axis}={chosen[axis].to_numpy().tolist()[0]!r}."
            )
    return chosen.isel(dict.fromkeys(others, 0))


def case_axis(data: xr.Dataset) -> str | None:
    """The axis of assets or other cases, if there is one."""
    return next((axis for axis in axes_of(data) if data[axis].attrs.get("cases")), None)


def sample_axis_of(data: xr.Dataset) -> str | None:
    """The axis of a design's points or of a posterior's draws, if there is one."""
    return sample_axis(data) if "status" in data else None


def sample_fields(data: xr.Dataset) -> list[str]:
    return case_fields(data, axis) if (axis := sample_axis_of(data)) else []


def skipping(data: xr.Dataset, steps: Mapping[str, int]) -> dict[str, slice]:
    """One in so many cells. Of a sample the first: every other Sobol' point fills half a range."""
    axis = sample_axis_of(data) if steps else None
    return {
        dim: slice(math.ceil(data.sizes[dim] / step)) if dim == axis else slice(None, None, step)
        for dim, step in steps.items()
    }


def main_axes(data: xr.Dataset) -> list[str]:
    """The two longest axes in the cube's own order, with `seed` as a last resort."""
    axes = axes_of(data)
    longest = sorted(
        axes, key=lambda axis: (data.sizes[axis] < 2, axis == "seed", -data.sizes[axis])
    )
    return [axis for axis in axes if axis in longest[:2]]


def central_slice(data: xr.Dataset, keep: Collection[Any] = ()) -> dict[str, int]:
    """The middle of every other axis; or, if nothing is done there, a slice where something is."""
    axes = axes_of(data)
    middle = {axis: data.sizes[axis] // 2 for axis in axes if axis not in keep}
    if "status" not in data or (data["status"].isel(middle) == DONE).any():
        return middle
    if not (done := np.flatnonzero(data["status"].to_numpy() == DONE)).size:
        return middle
    place = np.unravel_index(done[done.size // 2], data["status"].shape)
    return {axis: int(at) for axis, at in zip(axes, place, strict=True) if axis in middle}


def centre(data: xr.Dataset, keep: Collection[Any] = ()) -> xr.Dataset:
    return data.isel(central_slice(data, keep))


def first_cases(data: xr.Dataset, most: int) -> xr.Dataset:
    axis = case_axis(data)
    return data.isel({axis: slice(most)}) if axis else data


def models(data: xr.Dataset) -> list[xr.Dataset]:
    """The linear and the cubic model each get their figures and findings."""
    return list(members(data, "model"))[:_MOST_MODELS] if "model" in axes_of(data) else [data]


def is_done(cell: xr.Dataset) -> bool:
    return "status" not in cell or bool((cell["status"] == DONE).any())


def members(data: xr.Dataset, dim: str | None) -> Iterator[xr.Dataset]:
    """Each position along `dim` that has results; without a `dim`, the data themselves."""
    parts = [data] if dim is None else [data.isel({dim: i}) for i in range(data.sizes[dim])]
    return filter(is_done, parts)


def loaded(data: xr.Dataset, *names: str) -> xr.Dataset:
    """Read these variables once, with the cells' states and caveats."""
    wanted = [stored_name(data, name) for name in (*names, "status", "flags", "flagged")]
    return data[[name for name in dict.fromkeys(wanted) if name in data.variables]].compute()


def thinned(data: xr.Dataset, most: int) -> xr.Dataset:
    """Skip evenly along the longest axes until at most `most` cells are left."""
    steps = dict.fromkeys(axes_of(data), 1)

    def left(axis: str) -> int:
        return math.ceil(data.sizes[axis] / steps[axis])

    while math.prod(map(left, steps)) > most:
        longest = max(steps, key=left)
        steps[longest] = math.ceil(steps[longest] * 1.25)
    return data.isel(skipping(data, {axis: step for axis, step in steps.items() if step > 1}))


def is_doubtful(flags: object, parameter: str) -> bool:
    """Whether a caveat bears on this result. An unidentified γ leaves κ as it is."""
    name = parameter.removesuffix("_used").removesuffix("_se")
    kinds = (phrase.partition(":")[0] for phrase in flag_phrases(flags))
    return any(name in _BEARS_ONLY_ON.get(one, (name,)) for one in kinds)


def done(data: xr.Dataset, name: str) -> NDArray[Any]:
    """A scalar result's values in the cells that are done."""
    values = data.variables[stored_name(data, name)].compute()
    if "status" not in data:
        return np.asarray(values).ravel()
    status = data.variables["status"]
    return np.extract(np.asarray(status) == DONE, np.asarray(values.set_dims(status.sizes)))


def dated(data: xr.Dataset, *names: str) -> xr.Dataset:
    """Read one cell's histories, without the months by which the cube pads them."""
    history = loaded(data, *names)
    return history.isel(time=history[names[0]].notnull().to_numpy())


def select_cases(data: xr.Dataset, labels: Mapping[str, Any], *keep: str) -> xr.Dataset:
    """Select by label, and leave the axis of cases only where it has several."""
    axis = case_axis(data)
    chosen = select(data, labels, keep=[axis, *keep])
    return chosen.isel({axis: 0}) if axis and chosen.sizes.get(axis) == 1 else chosen

"""One result along one or two axes: which cells to read, and the xarray that gives the same."""

import enum
import keyword
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.errors import InputError, unknown_name
from sweeplab.store.layout import FAILED, PENDING
from sweeplab.store.selection import position_of
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import axis_label, count, phrases, selection, symbol

REDUCTIONS: dict[str, tuple[str, dict[str, float]]] = {
    "mean": ("mean", {}),
    "spread": ("std", {"ddof": 1}),
    "median": ("median", {}),
    "5% quantile": ("quantile", {"q": 0.05}),
    "25% quantile": ("quantile", {"q": 0.25}),
    "75% quantile": ("quantile", {"q": 0.75}),
    "95% quantile": ("quantile", {"q": 0.95}),
    "minimum": ("min", {}),
    "maximum": ("max", {}),
}
MOST_SHOWN = 250_000
MOST_ALONG = 5_000
MOST_READ = 50_000_000


class State(enum.IntEnum):
    VALUE = 0
    PENDING = 1
    FAILED = 2
    DIVERGED = 3
    MISSING = 4
    INFINITE = 5


@dataclass(frozen=True)
class View:
    """A result along `x` and `y`. Every other dimension is held `at` a position, or reduced."""

    result: str
    x: str | None = None
    y: str | None = None
    at: Mapping[str, int] = field(default_factory=dict)
    reduce: Mapping[str, str] = field(default_factory=dict)
    most: int = MOST_SHOWN

    @property
    def shown(self) -> list[str]:
        return [dim for dim in (self.y, self.x) if dim is not None]

    def steps(self, cube: xr.Dataset) -> dict[str, int]:
        """A slice with more cells than a screen has pixels skips some."""
        steps, room = {}, self.most
        for done, dim in enumerate(sorted(self.shown, key=lambda dim: cube.sizes[dim])):
            allowed = min(int(room ** (1 / (len(self.shown) - done))), MOST_ALONG)
            steps[dim] = math.ceil(cube.sizes[dim] / allowed) or 1
            room //= max(math.ceil(cube.sizes[dim] / steps[dim]), 1)
        return {dim: step for dim, step in steps.items() if step > 1}

    def region(self, cube: xr.Dataset) -> xr.Dataset:
        return cube.isel({**self.at, **cubes.skipping(cube, self.steps(cube))})

    def place(self, cube: xr.Dataset, dim: str, position: int) -> int:
        """The place in the cube of one that is shown."""
        return position * (cubes.skipping(cube, self.steps(cube)).get(dim, slice(None)).step or 1)

    def check(self, cube: xr.Dataset) -> None:
        for dim, how in self.reduce.items():
            if how not in REDUCTIONS:
                raise unknown_name("reduction", how, REDUCTIONS)
            if not cubes.is_reducible(cube[self.result]):
                raise InputError(
                    f"{self.result} is no number, so it has no {how}. Choose one {dim}."
                )
        steps = self.steps(cube)
        size = math.prod(
            math.ceil(cube.sizes[d] / steps.get(d, 1)) for d in (*self.shown, *self.reduce)
        )
        if size > MOST_READ:
            raise InputError(
                f"This view would read {size:,} values, and the limit is {MOST_READ:,}. "
                "Reduce over fewer axes, or use xarray on the cube."
            )


class Slice(NamedTuple):
    view: View
    region: xr.Dataset  # still on disk
    values: NDArray[Any]  # along y and then x, of which either may have length one
    state: NDArray[np.uint8]
    flagged: NDArray[np.bool_]
    kind: str
    incomplete: int  # values that were reduced from only some of their cells

    @property
    def caption(self) -> str:
        parts = [f"{how} over {symbol(self.region, dim)}" for dim, how in self.view.reduce.items()]
        return phrases(*parts, selection(self.region))

    @property
    def label(self) -> str:
        """What the values are, with their units: a spread is never named as the result itself."""
        text = axis_label(self.region, self.view.result)
        if self.region[self.view.result].dtype.kind == "c":
            text = f"modulus of {text}"
        for how in self.view.reduce.values():
            text = f"{how} of {text}"
        return text

    @property
    def is_sample(self) -> bool:
        """Whether it runs along a design's points alone, and is better drawn against parameters."""
        axis = cubes.sample_axis_of(self.region)
        return axis is not None and self.view.shown == [axis]

    def interval(self) -> tuple[NDArray[np.float64], NDArray[np.float64], str]:
        """Its ends and its name, from results NAME_low and NAME_high, or else from NAME_se."""
        name = self.view.result.removesuffix("_used").removesuffix("_best")
        low, high = self._beside(f"{name}_low"), self._beside(f"{name}_high")
        if (np.isfinite(low) & np.isfinite(high)).any():
            return low, high, "interval"
        reach = 1.96 * self._beside(f"{name}_se")
        return self.values - reach, self.values + reach, "± 1.96 standard errors"

    def _beside(self, name: str) -> NDArray[np.float64]:
        """Another result of the same cells; NaN if there is none, or if the values are reduced."""
        other, shown = self.region.get(name), self.view.shown
        is_alike = other is not None and cubes.is_numeric(other) and set(other.dims) == set(shown)
        if other is None or self.view.reduce or not is_alike:
            return np.full(self.values.shape, np.nan)
        values = np.asarray(other.compute().transpose(*shown), float).reshape(self.values.shape)
        return np.where(self.state == State.VALUE, values, np.nan)

    def notes(self, cube: xr.Dataset) -> list[str]:
        notes = [
            f"One in {step:,} values of {symbol(cube, dim)} is shown."
            for dim, step in self.view.steps(cube).items()
        ]
        if flagged := np.count_nonzero(self.flagged):
            notes.append(f"Flagged with a caveat: {count(int(flagged), 'value')}.")
        if self.incomplete:
            notes.append(
                f"In {count(self.incomplete, 'cell')}, the reduction leaves out runs that are "
                "pending, failed, diverged or without a value."
            )
        return notes


def choose_view(
    cube: xr.Dataset,
    result: str,
    x: str | None = None,
    y: str | None = None,
    reduce: Mapping[str, str] | None = None,
    labels: Mapping[str, Any] | None = None,
) -> View:
    """Complete a view: the longest free axes, and a central slice of the rest."""
    if result not in cube.data_vars:
        raise unknown_name("result", result, cubes.results_of(cube))
    dims, reduce = cubes.dims_of(cube[result]), dict(reduce or {})
    named = [dim for dim in (x, y, *reduce, *(labels or {})) if dim is not None]
    for dim in named:
        if dim not in dims:
            raise unknown_name(f"axis of {result}", dim, dims)
        if named.count(dim) > 1:
            raise InputError(f"{dim} is given twice. Show it, reduce it, or choose a value of it.")
    at = {dim: position_of(cube, dim, label) for dim, label in (labels or {}).items()}
    if x is None:
        axes = cubes.main_axes(cube.isel(dict.fromkeys(named, 0) | at))
        own = [dim for dim in dims if dim not in cubes.axes_of(cube) and dim not in named]
        free = [dim for dim in (*own, *axes) if cube.sizes[dim] > 1] or axes[:1]
        if (
            not own
            and y is None
            and (sample := cubes.sample_axis_of(cube)) in set(dims) - set(named)
        ):
            free = [str(sample)]
        x, y = [*free[: 2 if y is None else 1], y, None][:2]
    free = [dim for dim in (x, y, *reduce) if dim is not None]
    at |= cubes.central_slice(cube.isel(at), free)
    at |= {dim: 0 for dim in dims if dim not in free and dim not in at}
    return View(result, x or y, y if x else None, at, reduce)


def read_slice(cube: xr.Dataset, view: View, status: NDArray[Any] | None = None) -> Slice:
    """Read the cells of `view` and no others. `status` is theirs, if it has just been read."""
    view.check(cube)
    region = view.region(cube)
    if status is not None and "status" in region:
        region = region.assign(status=region["status"].copy(data=status))
    array = region[view.result]
    value_kind = cubes.kind(array)
    sizes = {dim: region.sizes[dim] for dim in (*view.shown, *view.reduce)}

    def read(name: str) -> Any:
        """Dimensions come in the order of `sizes`, whether the variable has them or not."""
        if name not in region or not set(region.variables[name].dims) <= set(sizes):
            return np.array(np.nan)
        return region.variables[name].compute().set_dims(sizes).to_numpy()

    # A cell's state is written last, so it is read first.
    status = read("status")
    diverged = read("diverged") == 1 if view.result not in ("diverged", "flags") else False
    values = read(view.result)
    if value_kind == "complex":
        values, value_kind = np.abs(values), "float"
    is_real = values.dtype.kind == "f"
    absent = np.isnan(values) if values.dtype.kind in "fM" else False
    reasons = {
        State.PENDING: status == PENDING,
        State.FAILED: status == FAILED,
        State.DIVERGED: diverged & absent,
        State.MISSING: absent,
    }
    conditions = [np.broadcast_to(reason, values.shape) for reason in reasons.values()]
    state = np.select(conditions, [np.uint8(code) for code in reasons], np.uint8(State.VALUE))
    flagged = _flagged(read("flags"), view.result, value_kind) & (state == State.VALUE)
    incomplete = 0
    if view.reduce:
        values, state, incomplete = _reduced(view, values, state)
        value_kind, is_real = "float", True
    if is_real:
        state = np.where((state == State.VALUE) & np.isinf(values), np.uint8(State.INFINITE), state)
    shape = [sizes[dim] if dim else 1 for dim in (view.y, view.x)]
    flagged = flagged.reshape(*shape, -1).any(axis=-1)
    values, state = values.reshape(shape), state.reshape(shape)
    return Slice(view, region, values, state, flagged, value_kind, incomplete)


def _flagged(flags: NDArray[Any], result: str, value_kind: str) -> Any:
    if flags.dtype.kind not in "OTU" or result in ("flags", "status") or value_kind == "boolean":
        return False
    codes, texts = pd.factorize(flags.astype(object).ravel())
    return np.array([cubes.is_doubtful(text, result) for text in texts])[codes].reshape(flags.shape)


def _reduced(view: View, values: NDArray[Any], state: NDArray[Any]) -> tuple[Any, Any, int]:
    array = xr.DataArray(
        np.where(state == State.VALUE, values, np.nan), dims=[*view.shown, *view.reduce]
    )
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # cells without runs
        for dim, how in view.reduce.items():
            method, options = REDUCTIONS[how]
            array = getattr(array, method)(dim=dim, **options)
    runs = state.reshape(*array.shape, -1)
    is_empty = np.isnan(array.to_numpy())
    reason = np.where(runs == State.VALUE, np.uint8(State.MISSING), runs).min(axis=-1)
    incomplete = int((runs.any(axis=-1) & ~is_empty).sum())
    return array.to_numpy(), np.where(is_empty, reason, np.uint8(State.VALUE)), incomplete


def xarray_line(cube: xr.Dataset, view: View) -> str:
    """The expression in `cube` that gives the values of this view."""
    by_label: dict[str, str] = {}
    by_position = {dim: repr(part) for dim, part in cubes.skipping(cube, view.steps(cube)).items()}
    for dim, position in view.at.items():
        label = cube.variables[dim].to_numpy()[position] if dim in cube.indexes else np.nan
        if label != label:
            by_position[dim] = str(position)
        elif isinstance(label, np.datetime64):
            by_label[dim] = repr(str(label))
        else:
            label = label.item() if isinstance(label, np.generic) else label
            by_label[dim] = f"float('{label}')" if label in (np.inf, -np.inf) else repr(label)
    code = f"cube[{view.result!r}]" + _call("sel", by_label) + _call("isel", by_position)
    if cubes.kind(cube[view.result]) == "complex":
        code = f"abs({code})"
    for dim, how in view.reduce.items():
        method, options = REDUCTIONS[how]
        code += f".{method}(dim={dim!r}{''.join(f', {k}={v}' for k, v in options.items())})"
    return code


def _call(method: str, arguments: Mapping[str, str]) -> str:
    if not arguments:
        return ""
    taken = ("indexers", "method", "tolerance", "drop", "missing_dims", "self")
    if all(n.isidentifier() and not keyword.iskeyword(n) and n not in taken for n in arguments):
        return f".{method}({', '.join(f'{name}={value}' for name, value in arguments.items())})"
    return f".{method}({{{', '.join(f'{name!r}: {value}' for name, value in arguments.items())}}})"

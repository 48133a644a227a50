"""What an analysis returned, as named arrays with dimensions and labels."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract import Spec
from sweeplab.engine.labels import dates_of
from sweeplab.errors import InputError
from sweeplab.store.kinds import Array, kind_of, objects


class Piece(NamedTuple):
    """One result of one call. `data` leads with the call's cells, and then follows `dims`."""

    data: Array
    dims: tuple[str, ...]
    labels: Mapping[str, xr.Variable]
    attrs: Mapping[str, Any]
    coordinate: bool = False

    def unlabelled(self, name: str) -> "Piece":
        dims = tuple(f"{name}_dim_{i}" for i in range(len(self.dims)))
        return self._replace(dims=dims, labels={})


def unpack(returned: Any, spec: Spec, batch: int | None) -> dict[str, Piece]:
    """Name the results of a call for one cell, or for a `batch` of so many."""
    if spec.results:
        pieces = _declared(returned, spec)
    else:
        pieces = {name: _piece(name, v, batch is not None) for name, v in _named(returned, batch)}
    if not pieces:
        raise InputError("The analysis returned no results. Return a dict or an xarray.Dataset.")
    for name, piece in pieces.items():
        if batch is None:
            pieces[name] = piece._replace(data=piece.data[None])
        elif piece.data.shape[:1] != (batch,):
            raise InputError(
                f"A batched analysis returns one row a cell, but {name!r} has shape "
                f"{piece.data.shape} for {batch} cells."
            )
    return pieces


def _declared(returned: Mapping[str, Any], spec: Spec) -> dict[str, Piece]:
    labels = {
        name: xr.Variable(name, np.asarray(value), spec.results[name].attrs, fastpath=True)
        for name, value in returned.items()
        if spec.results[name].dims == (name,)
    }
    pieces = {}
    for name, value in returned.items():
        if name not in labels:
            result = spec.results[name]
            own = {dim: labels[dim] for dim in result.dims if dim in labels}
            pieces[name] = Piece(
                np.asarray(value), result.dims, own, result.attrs, result.coordinate
            )
    return pieces


def _named(returned: Any, batch: int | None) -> list[tuple[str, Any]]:
    if isinstance(returned, xr.DataArray):
        returned = returned.to_dataset(name=returned.name or "result")
    if isinstance(returned, xr.Dataset):
        names = [name for name in returned.variables if name not in returned.dims]
        returned = returned if batch is None else _cells_first(returned, batch)
        return [(str(name), returned[name]) for name in names]
    if hasattr(returned, "_asdict"):
        returned = returned._asdict()
    if isinstance(returned, Mapping):
        return [(str(name), value) for name, value in returned.items()]
    if returned is None or isinstance(returned, tuple | pd.DataFrame):
        raise InputError(
            f"The analysis returned {type(returned).__name__}. Return a dict or an xarray.Dataset, "
            "so that each result has a name."
        )
    return [("result", returned)]


def _cells_first(returned: xr.Dataset, batch: int) -> xr.Dataset:
    """Put the batch's dimension first, and repeat each coordinate that does not vary along it."""
    leads = [variable.dims[0] for variable in returned.data_vars.values() if variable.dims]
    lead = "cell" if "cell" in returned.dims or not leads else leads[0]
    for name, variable in returned.data_vars.items():
        if lead not in variable.dims:
            raise InputError(
                f"A batched analysis returns one row a cell, but {name!r} lacks the dimension "
                f"{lead!r}. Name the batch's dimension 'cell', and give it to every result."
            )
    repeated = {
        name: coordinate.variable.set_dims({lead: batch, **coordinate.sizes})
        for name, coordinate in returned.coords.items()
        if name not in returned.dims and lead not in coordinate.dims
    }
    return returned.assign_coords(repeated).transpose(lead, ...)


def _piece(name: str, value: Any, leads: bool) -> Piece:
    attrs = {"long_name": name, "units": "1"}
    if isinstance(value, Mapping) and not leads and any(map(np.ndim, value.values())):
        value = _stacked(name, value)
    if isinstance(value, xr.DataArray):
        dims = tuple(map(str, value.dims[leads:]))
        labels = {dim: value[dim].variable for dim in dims if dim in value.coords}
        attrs |= {key: text for key, text in value.attrs.items() if isinstance(text, str)}
        return Piece(value.to_numpy(), dims, labels, attrs, name in value.coords)
    if isinstance(value, Mapping) and not leads:
        value = pd.Series(objects(list(value.values())), list(value)).infer_objects()
    if isinstance(value, pd.DataFrame) or (isinstance(value, pd.Series) and not leads):
        labels, dims = {}, ()
        for i, index in enumerate(value.axes[leads:]):
            dates = None if "time" in dims else dates_of(index)
            dims += (dim := f"{name}_dim_{i}" if dates is None else "time",)
            labels[dim] = xr.Variable(dim, _as_labels(index) if dates is None else dates)
        form = {"form": "table"} if value.ndim == 2 else {}
        return Piece(value.to_numpy(), dims, labels, attrs | form)
    data = (
        np.ma.filled(value.astype(float), np.nan)
        if np.ma.isMaskedArray(value)
        else np.asarray(value)
    )
    return Piece(data, tuple(f"{name}_dim_{i}" for i in range(data.ndim - leads)), {}, attrs)


def _as_labels(index: "pd.Index[Any]") -> Array:
    """Tuples, intervals and the like become text."""
    labels = index.to_numpy()
    return labels if kind_of(labels) else objects([str(label) for label in labels])


def _stacked(name: str, parts: Mapping[Any, Any]) -> xr.DataArray:
    """A dict of arrays or of dated series as one array, labelled by the keys."""
    arrays = []
    for part in parts.values():
        piece = _piece(name, part, leads=False)
        arrays.append(xr.DataArray(piece.data, piece.labels, piece.dims))
    return xr.concat(arrays, pd.Index(list(parts), name=f"{name}_key"), join="outer")


def split_group(pieces: dict[str, Piece], axis: str, members: list[Any]) -> dict[str, Piece]:
    """Turn one call's results into a row for each member of its group."""
    rows = {}
    for name, piece in pieces.items():
        # Cases 0 and 1 are not the lags 0 and 1: numbers must also come as keys, or be so named.
        named = ("case", axis, f"{name}_dim_0", f"{name}_key")
        along = [
            dim
            for dim, labels in piece.labels.items()
            if set(labels.values.tolist()) == set(members)
            and (dim in named or labels.dtype.kind not in "biuf")
        ]
        dim = next((d for d in piece.dims if d in ("case", axis)), along[0] if along else None)
        if dim is None:
            rows[name] = piece._replace(data=np.repeat(piece.data, len(members), axis=0))
            continue
        data = np.moveaxis(piece.data[0], piece.dims.index(dim), 0)
        if len(data) != len(members) or (dim in piece.labels and dim not in along):
            raise InputError(f"{name!r} must have one value for each of the cases {members}.")
        if dim in piece.labels:
            data = data[pd.Index(piece.labels[dim].values).get_indexer(pd.Index(members))]
        labels = {d: labels for d, labels in piece.labels.items() if d != dim}
        rows[name] = piece._replace(
            data=data, dims=tuple(d for d in piece.dims if d != dim), labels=labels
        )
    return rows

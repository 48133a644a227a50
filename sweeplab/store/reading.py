"""Opening a cube, and asking how its cells fared."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.store.addresses import locate
from sweeplab.store.attributes import decoded, encoded, for_readers
from sweeplab.store.failure import message_of, traceback_of
from sweeplab.store.layout import DONE, FAILED, PENDING, existing_root, read_notes
from sweeplab.store.location import Location, Memory
from sweeplab.store.rendering import NAMINGS
from sweeplab.store.root import VERSION
from sweeplab.store.whole_cube import WholeCube, edition_key

# In the encoding of `status`: the same through every extension, and new after an overwrite.
IDENTITY = "sweeplab_identity"
_DASK_BYTES = 2**25  # in a chunk


def open(store: str | os.PathLike[str], *, chunks: Any = "auto") -> xr.Dataset:
    """Open a stored cube, with its axes sorted.

    The results are read only when they are used, so a cube may be larger than memory. A sweep may
    still be writing to it: each read sees the cells that are finished by then.

    Parameters
    ----------
    store : str or path
        The cube's folder or s3:// address, such as "map.zarr".
    chunks : "auto", dict or None
        How the results are cut into Dask arrays. "auto" makes pieces of about 32 MB, and a dict
        gives a length for each dimension. None bypasses Dask, and reads small parts faster.

    Returns
    -------
    xarray.Dataset
        Every cell that the store holds: the results, `status` (0 pending, 1 done, 2 failed) and
        `failure`. The attributes record the code, the fixed arguments and the versions behind them.

    Examples
    --------
    >>> grid = {"x": [1, 2, 4]}
    >>> _ = sl.sweep(lambda x: {"y": 1 / x}, grid, store="cube.zarr", workers=1, progress=False)
    >>> float(sl.open("cube.zarr").y.sel(x=4))
    0.25
    """
    return open_location(locate(store), chunks)


def open_location(
    location: Location, chunks: Any = "auto", part: Mapping[str, Any] | None = None
) -> xr.Dataset:
    """`part` holds the stored positions to return along some dimensions, in their order."""
    editions = {name: location.read(edition_key(name)) for name, _ in NAMINGS}
    root, store = existing_root(location), location.store
    attrs = root.attrs
    if "status" not in root.foreign():  # a copy by xarray leaves out chunks of NaN
        store = WholeCube(store, location.address, root).pinned(editions[root.naming()[0]])
    with location.explaining_errors():
        cube = xr.open_dataset(
            store,  # type: ignore[arg-type]
            engine="zarr",
            consolidated=bool(root.arrays),
            zarr_format=3,
            cache=False,
            decode_timedelta=False,
        )
    cube.attrs = for_readers(cube.attrs)
    for variable in cube.variables.values():
        variable.attrs = encoded(variable.attrs)
    if "status" in cube and not isinstance(location, Memory):
        cube.variables["status"].encoding[IDENTITY] = read_notes(location).get("identity", "")
    # An extension appends its labels, so the stored order tells the cube's history.
    order = {
        name: index.argsort()
        for name, index in cube.indexes.items()
        if name in attrs["axes"] or index.dtype.kind == "M"
    }
    cube = cube.isel(
        {
            name: _as_slice(positions)
            for name, positions in (order | dict(part or {})).items()
            if not np.array_equal(positions, np.arange(cube.sizes[name]))
        }
    )
    cube = cube[[*(name for name in attrs["results"] if name in cube.data_vars), *cube.variables]]
    changed = {}  # assigned at once, since each assignment goes through every variable
    for name, variable in cube.variables.items():
        is_label = name in cube.coords and name not in root.per_cell
        if is_label or isinstance(location, Memory):
            variable = variable.load()
        elif chunks is None:
            continue
        else:
            variable = _with_dask(variable, chunks)
        # pandas and the plotting libraries take text as objects, and not in numpy's string type.
        if variable.dtype.kind == "T":
            changed[name] = xr.Variable(variable.dims, variable.data.astype(object), variable.attrs)
        elif name not in cube.indexes:
            changed[name] = variable
    return cube.assign(changed)[list(cube.variables)]


def _as_slice(positions: Any) -> Any:
    """Where it can be one, since zarr reads a slice several times as fast."""
    if np.ndim(positions) and len(positions) and (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions


def _with_dask(variable: xr.Variable, chunks: Any) -> xr.Variable:
    """Join stored chunks into Dask chunks, since a task for each small file is slow."""
    from dask.array.core import normalize_chunks

    if chunks == "auto" and 8 * variable.size <= _DASK_BYTES:
        chunks = variable.sizes
    elif chunks == "auto":
        stored = tuple(map(min, variable.encoding.get("chunks", variable.shape), variable.shape))
        joined = normalize_chunks("auto", variable.shape, _DASK_BYTES, np.dtype(float), stored)
        chunks = dict(zip(variable.dims, joined, strict=True))
    elif isinstance(chunks, dict):
        chunks = {dim: size for dim, size in chunks.items() if dim in variable.dims}
    # An unnamed array gets a fresh name, so Dask never answers from an earlier read.
    return variable.chunk(chunks if variable.size else -1, name=False)  # type: ignore[arg-type]


class Tally(NamedTuple):
    done: int
    pending: int
    failed: int


def tally(cube: xr.Dataset) -> Tally:
    """Count the cells in each state."""
    # Left to choose, Dask imports `distributed`, which takes longer than reading the states.
    status = cube["status"].variable.compute(scheduler="threads").to_numpy()
    return Tally(*(int(np.count_nonzero(status == state)) for state in (DONE, PENDING, FAILED)))


def failures(cube: xr.Dataset | str | os.PathLike[str]) -> pd.DataFrame:
    """List a cube's failed cells, with the reason for each.

    Parameters
    ----------
    cube : xarray.Dataset, str or path
        A cube, or its folder or s3:// address.

    Returns
    -------
    pandas.DataFrame
        A row for each failed cell, with its labels and scalar arguments, the error's `message`, and
        its `traceback`. It is empty if no cell has failed.

    Examples
    --------
    >>> cube = sl.sweep(lambda x: {"y": 1 / x}, {"x": [0, 1]}, workers=1, progress=False)
    >>> failures(cube)[["x", "message"]].values.tolist()
    [[0, 'ZeroDivisionError: division by zero']]
    """
    if not isinstance(cube, xr.Dataset):
        cube = open(cube)
    status = cube["status"].variable
    failed = np.argwhere(status.to_numpy() == FAILED)
    points = {
        dim: xr.Variable("row", index) for dim, index in zip(status.dims, failed.T, strict=True)
    }

    def at_failures(variable: xr.Variable) -> Any:
        chosen: Any = variable.isel(points, missing_dims="ignore").to_numpy() if len(failed) else []
        return np.broadcast_to(chosen, len(failed)).tolist() if np.ndim(chosen) == 0 else chosen

    table = {
        name: at_failures(cube.variables[name])
        for name in dict.fromkeys([*status.dims, *cube.coords])
        if set(cube.variables[name].dims) <= set(status.dims)
        and name not in (*cube.attrs["results"], VERSION)
        and cube.variables[name].attrs.get("kind") != "fingerprint"
    }
    for name, value in decoded(cube.attrs)["fixed"].items():
        table.setdefault(name, [value] * len(failed))
    texts = list(at_failures(cube["failure"].variable))
    columns = {"message": [*map(message_of, texts)], "traceback": [*map(traceback_of, texts)]}
    return pd.DataFrame(table | columns)

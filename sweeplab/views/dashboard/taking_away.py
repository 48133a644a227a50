"""A view to take away: its numbers as CSV, the code that gives them, and a name for its files."""

import io
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

from sweeplab.store.export import write_table
from sweeplab.store.location import is_remote
from sweeplab.store.selection import as_table
from sweeplab.views.drawing.maps import STATES
from sweeplab.views.reading.slices import Slice, State, View, xarray_line


def code_of(cube: xr.Dataset, view: View, address: str) -> str:
    """Lines that run as they stand, from any folder."""
    address = address if is_remote(address) else os.path.abspath(address)
    opening = f"import sweeplab as sl\ncube = sl.open({address!r})"
    if "status" not in cube or os.path.isfile(address):  # `open` reads stores, and no netCDF file
        opening = f"import xarray as xr\ncube = xr.open_dataset({address!r})"
    return f"{opening}\n{xarray_line(cube, view)}"


def file_stem(piece: Slice) -> str:
    return re.sub(r"[^\w.−]+", "_", f"{piece.view.result} {piece.caption}")[:80].strip("_")


def csv_of(piece: Slice) -> io.BytesIO:
    """A row a cell, with the labels of the slice, and the reason where there is no value."""
    view, region = piece.view, piece.region
    name = f"abs_{view.result}" if region[view.result].dtype.kind == "c" else view.result
    name += "".join(f"_{how}_over_{dim}" for dim, how in view.reduce.items())
    name = {"status": "cell_status"}.get(name, name.replace("% ", "%_"))
    has_value = np.isin(piece.state, (State.VALUE, State.INFINITE))
    remarks = np.array(["", *(word for word, _ in STATES.values())], object)[piece.state]
    remarks[piece.flagged] = "flagged"
    shape = [region.sizes[dim] for dim in view.shown]
    columns = {
        name: (view.shown, piece.values.reshape(shape), {"kind": piece.kind}),
        f"{name}_remark": (view.shown, remarks.reshape(shape)),
    }
    dims = [*view.at, *view.shown]
    labelled = xr.Dataset(columns, {dim: region[dim].variable for dim in dims if dim in region})
    table = as_table(labelled, [*(dim for dim in view.at if dim in labelled), *columns])
    if table[name].dtype.kind in "iu":  # which would become floats, to make room for NaN
        table[name] = table[name].astype(object)
    table[name] = table[name].where(has_value.ravel())
    with tempfile.TemporaryDirectory() as folder:
        write_table([table], file := Path(folder, "view.csv"))
        return io.BytesIO(file.read_bytes())

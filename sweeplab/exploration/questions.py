"""What `importance` and `find_region` are asked about: a cube, and an array over its cells."""

import ast
import os
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from sweeplab.errors import InputError, unknown_name
from sweeplab.store import reading
from sweeplab.store.selection import stored_name

Cube = xr.Dataset | pd.DataFrame | str | os.PathLike[str]

ROW = "row_"  # the axis of a DataFrame


class Question(NamedTuple):
    cube: xr.Dataset
    result: xr.DataArray
    reads: list[str] | None  # the results that it is computed from; None if nothing says which


def read_question(cube: Cube, result: object) -> Question:
    """`result` is a name, an expression in the cube's names, or an array computed from the cube."""
    data = _as_cube(cube)
    reads: list[str] | None = None
    if isinstance(result, str):
        if (name := stored_name(data, result)) in data.data_vars:
            result, reads = data[name], []
        elif result.isidentifier():
            raise unknown_name("result", result, data.attrs.get("results", data.data_vars))
        else:
            result, reads = _evaluated(data, result.strip())
    elif isinstance(result, pd.Series) and isinstance(cube, pd.DataFrame):
        if not result.index.equals(cube.index):
            raise InputError("The Series' rows are not the table's. Compute it from that table.")
        result = xr.DataArray(_column(result), data[ROW].coords, name=result.name)
    if not isinstance(result, xr.DataArray):
        raise InputError(f"Give a result's name or a DataArray, not a {type(result).__name__}.")
    if result.dtype.kind not in "biufOUT":
        raise InputError(f"{result.name} must hold real numbers or text, not {result.dtype}.")
    for dim in result.dims:
        if dim not in data.dims or not result.get_index(dim).equals(data.get_index(dim)):
            raise InputError(
                f"The values along {dim} are not the cube's. Select from the cube first, and "
                "compute from that selection."
            )
    if reads is None and result.name in data.data_vars:
        reads = [str(result.name)]  # a comparison keeps the name of what it compares
    return Question(data, result, reads)


def _evaluated(cube: xr.Dataset, text: str) -> tuple[Any, list[str]]:
    try:
        nodes = ast.walk(ast.parse(text, mode="eval"))
        reads = [n.id for n in nodes if isinstance(n, ast.Name) and n.id in cube.data_vars]
        # A cube holds truth values as numbers, so that they can be missing.
        truths = {n: cube[n] == 1 for n in reads if cube[n].attrs.get("kind") == "boolean"}
        found: Any = cube.assign(truths).eval(text)
        return found.rename(text), reads
    except Exception as error:
        raise InputError(
            f"{text!r} cannot be read: {error}. Write it in the cube's names, as in "
            '"(modes > 1) & (dip > 0.01)".'
        ) from None


def _as_cube(cube: Cube) -> xr.Dataset:
    if isinstance(cube, pd.DataFrame):
        if cube.empty:
            raise InputError("The table is empty. It needs a row for each run.")
        cube = cube.rename(columns={"status": "status_"} if "failure" not in cube else {})
        columns = {str(name): _column(column) for name, column in cube.items()}
        return xr.Dataset(columns, {ROW: range(len(cube))})
    if isinstance(cube, str | os.PathLike):
        return reading.open(cube, chunks=None)
    if not isinstance(cube, xr.Dataset):
        raise InputError(f"Give a cube, its address or a DataFrame, not a {type(cube).__name__}.")
    return cube


def _column(column: pd.Series) -> xr.Variable:
    """As a cube would hold it. NumPy cannot compare pandas' NA."""
    if not column.hasnans:
        return xr.Variable(ROW, column.to_numpy())
    if not pd.api.types.is_numeric_dtype(column):
        return xr.Variable(ROW, column.astype(object).where(column.notna(), None).to_numpy())
    attrs = {"kind": "boolean"} if pd.api.types.is_bool_dtype(column) else {}
    return xr.Variable(ROW, column.astype(float).to_numpy(), attrs)

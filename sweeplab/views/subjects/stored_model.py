"""The model behind a cube of one of its analyses, as far as the cube tells of it.

Plots of stored results need only their names. The equations are read as data, and may be damaged.
"""

import contextlib
import functools
from typing import NamedTuple

import numpy as np
import xarray as xr

from sweeplab.errors import InputError
from sweeplab.numerics.compile.equations import Equations, read_equations
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import shortened

# Results that only these analyses have. `stationary_density` counts as `simulate`.
_MARKS = (
    ("phase", ("phase", "lyapunov", "attractors")),
    ("sloppiness", ("hessian", "relative_eigenvalue")),
    ("trajectory", ("time", "time_step", "coarse_step")),
    ("simulate", ("start_matters", "modes_uncertain")),
    ("simulate", ("resolution_error", "converged")),
)
_SERIES_SUFFIX = {"phase": "_orbit", "simulate": "_density", "trajectory": ""}


class Arguments(NamedTuple):
    parameters: dict[str, float]
    starts: list[float]


def analysis_of(data: xr.Dataset) -> str | None:
    """Which analysis of a model made these results, or None if none did."""
    if "model" not in data.attrs:
        return None
    return next((name for name, marks in _MARKS if cubes.has(data, *marks)), None)


@functools.lru_cache(maxsize=16)
def _read(text: str) -> Equations | str:
    """A refusal is remembered too, since every view asks."""
    try:
        return read_equations(text)
    except InputError as error:  # which may quote the attribute
        return shortened(str(error), 200)


def equations_of(data: xr.Dataset) -> Equations:
    text = data.attrs.get("model")
    found = _read(text) if isinstance(text, str) else "The stored equations are not text."
    if isinstance(found, str):
        raise InputError(found)
    return found


def readable_equations(data: xr.Dataset) -> Equations | None:
    try:
        return equations_of(data)
    except InputError:
        return None


def distinct_series(equations: Equations) -> list[str]:
    """The first state, the outputs and the other states, without any that only lags another."""
    formulae = {**equations.changes, **equations.outputs}
    seen = {equations.series[state].key for state in equations.states}
    names = [*equations.states[:1]]
    seen.add(formulae[names[0]].key)
    # An output is shown in place of the state that remembers it.
    for name in (*equations.outputs, *equations.states[1:]):
        if formulae[name].key not in seen or (equations.is_continuous and name in equations.starts):
            names.append(name)
        seen.add(formulae[name].key)
    return names


def series_of(data: xr.Dataset) -> list[str]:
    """Every series of which the cube holds an orbit, a density or a path."""
    if (suffix := _SERIES_SUFFIX.get(analysis_of(data) or "")) is None:
        return []
    arrays = [name for name in cubes.results_of(data) if name not in cubes.scalars_of(data)]
    return [name.removesuffix(suffix) for name in arrays if name.endswith(suffix)]


def main_series(data: xr.Dataset) -> list[str]:
    held, equations = series_of(data), readable_equations(data)
    return [
        name for name in (distinct_series(equations) if equations else ()) if name in held
    ] or held


def arguments_of(cell: xr.Dataset, equations: Equations) -> Arguments:
    """The numbers that a cell was run with. A default is no stand-in for one that is unrecorded."""

    def recorded(name: str) -> float:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if not np.isnan(value := float(cubes.setting(cell, name))):
                return value
        raise InputError(f"These results do not record one number for {shortened(name, 40)}.")

    parameters = {name: recorded(name) for name in equations.parameters}
    return Arguments(parameters, [recorded(f"start_{state}") for state in equations.states])

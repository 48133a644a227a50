"""A model's parameters as a cube records them, and the Chiarella model's by name."""

from collections.abc import Iterable
from typing import Any

import xarray as xr

from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import listed, shown, symbol
from sweeplab.views.subjects.recognition import declares
from sweeplab.views.subjects.stored_model import analysis_of, readable_equations

DRIFT = ("kappa", "kappa3", "beta", "gamma", "alpha")
NOISE = ("sigma_n", "noise_ratio")


def is_model_cube(cube: xr.Dataset) -> bool:
    """Whether it maps the Chiarella model. Another model's parameters may have any names."""
    marks = ("phase", "hopf_margin"), ("modes", "dip", "density")
    return analysis_of(cube) is None and any(declares(cube, *names) for names in marks)


def held_at(data: xr.Dataset, names: Iterable[str]) -> str:
    """Those of these parameters that have one value throughout, in words."""
    values = {symbol(data, name): cubes.setting(data, name) for name in names}
    return listed([f"{name} = {shown(v)}" for name, v in values.items() if v is not None], 8)


def unswept(region: xr.Dataset) -> str:
    """The parameters that no axis sweeps, and so no slice's caption shows."""
    varying = {*region.attrs.get("axes", ()), *cubes.results_of(region)}
    names: Iterable[str] = (*DRIFT, *NOISE, "lag")
    if analysis_of(region):
        names = equations.parameters if (equations := readable_equations(region)) else ()
    return held_at(region, [name for name in names if name not in varying])


def held_note(region: xr.Dataset) -> list[str]:
    return [f"Held: {words}."] if (words := unswept(region)) else []


def lag_of(data: xr.Dataset) -> int | None:
    """A cube holds a swept lag as a float, with NaN for continuous time."""
    lag = cubes.setting(data, "lag")
    return None if lag is None else int(lag)


def model_of(cell: xr.Dataset) -> dict[str, Any] | None:
    """The arguments of the noiseless model, if the cell records them all."""
    drift = {name: cubes.setting(cell, name) for name in DRIFT}
    return None if None in drift.values() else drift | {"lag": lag_of(cell)}

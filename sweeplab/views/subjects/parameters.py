"""The Chiarella model's parameters, as a cube records them."""

from collections.abc import Iterable

import xarray as xr

from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import listed, shown, symbol

DRIFT = ("kappa", "kappa3", "beta", "gamma", "alpha")
NOISE = ("sigma_n", "noise_ratio")


def is_model_cube(cube: xr.Dataset) -> bool:
    return cubes.has(cube, "phase", "hopf_margin") or cubes.has(cube, "modes", "dip", "density")


def held_at(data: xr.Dataset, names: Iterable[str]) -> str:
    """Those of these parameters that have one value throughout, in words."""
    values = {symbol(data, name): cubes.setting(data, name) for name in names}
    return listed([f"{name} = {shown(v)}" for name, v in values.items() if v is not None], 8)

"""Calibrated assets as labelled points on a phase diagram."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.contract import Cases
from sweeplab.views.drawing import maps, marks
from sweeplab.views.drawing.labels import Frame, named_points
from sweeplab.views.drawing.scales import scales_of
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import Slice
from sweeplab.views.reading.wording import (
    SYMBOLS,
    aside,
    listed,
    selection,
    shortened,
    shown,
    symbol,
)
from sweeplab.views.subjects.parameters import DRIFT, NOISE, lag_of

_MOST_ASSETS = 40
_OVERHANG = 0.35  # how far the axes grow to take in an asset, as a share of the map


def calibrated_assets(study: Mapping[str, xr.Dataset]) -> pd.DataFrame | None:
    """The study's own calibration, or else the published one that a cube was swept over."""
    for mark in ("value_smoothed", "errata"):
        for cube in study.values():
            if cubes.has(cube, mark, *DRIFT) and cubes.is_done(cube):
                return asset_table(cube)
    return None


def asset_table(assets: xr.Dataset | Cases) -> pd.DataFrame:
    """One row an asset, with its parameters and `flags`."""
    if isinstance(assets, Cases):
        table = pd.DataFrame.from_dict({str(k): dict(v) for k, v in assets.items()}, orient="index")
        return table.assign(flags=table.get("errata", ""))
    cubes.require(assets, "calibrate", *DRIFT)
    axis = cubes.case_axis(assets)
    few = cubes.first_cases(cubes.centre(assets, [axis]), _MOST_ASSETS + 1)
    fits = cubes.loaded(few, *DRIFT, *NOISE)
    caveats = "errata" if "errata" in fits.coords else "flags"  # of the estimates, not of a run
    rows = {
        str(fit[axis].item()) if axis else "estimate": {
            **{name: cubes.setting(fit, name, np.nan) for name in (*DRIFT, *NOISE)},
            "flags": cubes.setting(fit, caveats, ""),
        }
        for fit in cubes.members(fits, axis)
    }
    table = pd.DataFrame.from_dict(rows, orient="index")
    table.attrs["selection"] = selection(fits, without=[axis])
    return table


class Placed(NamedTuple):
    layers: list[Any]
    notes: list[str]
    limits: dict[str, Any]  # which take in the assets just beyond the map


def place_assets(
    part: Slice, assets: pd.DataFrame, pixels: tuple[float, float], curves: NDArray[Any]
) -> Placed:
    """Mark the assets on a slice of phases. `pixels` and `curves` are those of its `Frame`."""
    dims = part.view.shown[::-1]
    if len(dims) < 2 or not set(dims) <= set(assets) & {*DRIFT, *NOISE}:
        return Placed([], [], {})
    notes = [
        f"Points are estimates{aside(assets.attrs.get('selection', ''))}, hollow where they carry "
        "a caveat. The map's colours are those of this slice's other parameters.",
        *[f"The first {_MOST_ASSETS} are drawn."] * (len(assets) > _MOST_ASSETS),
    ]
    assets = moved = assets.head(_MOST_ASSETS)
    # Stability turns on the product βγ, which is also what the data identify.
    for drawn, held in (("beta", "gamma"), ("gamma", "beta")):
        if drawn in dims and (factor := cubes.setting(part.region, held)):
            moved = assets.assign(**{drawn: assets["beta"] * assets["gamma"] / factor})
            notes.append(f"Each point is at the {symbol(part.region, drawn)} that keeps its βγ.")
    x, y = scales_of(part)
    spots = np.stack([x.place(moved[dims[0]]), y.place(moved[dims[1]])], axis=1)
    low, high = np.array([x.limits, y.limits]).T
    inside = (np.abs(spots - (low + high) / 2) <= (0.5 + _OVERHANG) * (high - low)).all(axis=1)
    off_map = [f"Off the map: {listed(list(assets.index[~inside]))}."] * (not inside.all())
    if not inside.any():
        return Placed([], off_map, {})
    assets, spots, margin = assets[inside], spots[inside], 0.04 * (high - low)
    layers: list[Any] = []
    if "kappa" not in dims:  # then an asset with two wells may stand on the colour of a stable one
        assets = assets.assign(phase=_own_phases(assets, lag_of(part.region)))
        layers += _discs(assets["phase"].to_numpy(), spots)
        notes.append("The disc behind each has the colour of the phase at its own parameters.")
    limits = np.array(
        [np.minimum(low, spots.min(0) - margin), np.maximum(high, spots.max(0) + margin)]
    )
    layers += named_points(
        spots, [shortened(str(n), 44) for n in assets.index], Frame(limits, pixels, curves)
    )
    layers += _points(assets, spots)
    return Placed(layers, notes + off_map, {"xlim": (*limits[:, 0],), "ylim": (*limits[:, 1],)})


def _own_phases(assets: pd.DataFrame, lag: int | None) -> Any:
    from sweeplab.analyses.chiarella.phase import phase

    return phase(**{name: assets[name].to_numpy(float) for name in DRIFT}, lag=lag)["phase"].values


def _discs(phases: NDArray[Any], spots: NDArray[Any]) -> Iterator[Any]:
    for name, colour in maps.PHASE_COLOURS.items():
        if name in phases:
            across, up = spots[phases == name].T
            yield marks.dots(across, up, colour=colour, size=11)
            yield marks.swatch(name, colour)


def _points(assets: pd.DataFrame, spots: NDArray[Any]) -> list[Any]:
    doubtful = np.array([cubes.is_doubtful(flags, "beta_gamma") for flags in assets["flags"]])
    layers = []
    for label, chosen, fill in (("asset", ~doubtful, None), ("asset, flagged", doubtful, "white")):
        if len(rows := assets[chosen]):
            tips = {"asset": rows.index, **{SYMBOLS[n][0]: map(shown, rows[n]) for n in DRIFT}}
            tips |= {name: rows[name] for name in ("phase", "flags") if name in rows}
            across, up = spots[chosen].T
            layers.append(marks.dots(across, up, label, marks.INK, fill=fill, size=6, tips=tips))
    return layers

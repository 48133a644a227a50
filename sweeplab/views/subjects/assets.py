"""Calibrated assets as labelled points on a phase diagram."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract import Cases
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.labels import place_labels
from sweeplab.views.drawing.scales import Scale
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import Slice
from sweeplab.views.reading.wording import aside, listed, selection, shortened, shown, symbol
from sweeplab.views.subjects.parameters import DRIFT, NOISE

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


def asset_layers(
    part: Slice, x: Scale, y: Scale, assets: pd.DataFrame
) -> tuple[list[Any], dict[str, Any], list[str]]:
    dims = part.view.shown[::-1]
    # At another κ, an asset with two wells would stand on the colour of a stable one.
    if len(dims) < 2 or "kappa" not in dims or not set(dims) <= set(assets) & {*DRIFT, *NOISE}:
        return [], {}, []
    crowded = [f"The first {_MOST_ASSETS} are drawn."] * (len(assets) > _MOST_ASSETS)
    assets = own = assets.head(_MOST_ASSETS)
    where = aside(assets.attrs.get("selection", ""))
    notes = [
        f"Points are estimates{where}, hollow where they carry a caveat. The colours are those of "
        "this slice's other parameters, and not of each asset's own.",
        *crowded,
    ]
    # Stability turns on the product βγ, which is also what the data identify.
    for drawn, held in (("beta", "gamma"), ("gamma", "beta")):
        if drawn in dims and (factor := cubes.setting(part.region, held)):
            assets = assets.assign(**{drawn: own["beta"] * own["gamma"] / factor})
            notes.append(f"Each is drawn at the {symbol(part.region, drawn)} that keeps its βγ.")
    spots = np.stack([x.place(assets[dims[0]]), y.place(assets[dims[1]])], axis=1)
    low, high = np.array([x.limits, y.limits]).T
    inside = (np.abs(spots - (low + high) / 2) <= (0.5 + _OVERHANG) * (high - low)).all(axis=1)
    if not inside.all():
        notes.append(f"Off the map: {listed(list(assets.index[~inside]))}.")
    if not inside.any():
        return [], {}, notes[-1:]
    own, spots, margin = own[inside], spots[inside], 0.04 * (high - low)
    low, high = np.minimum(low, spots.min(0) - margin), np.maximum(high, spots.max(0) + margin)
    names = [shortened(str(name), 44) for name in own.index]
    places, ends = low + (high - low) * place_labels((spots - low) / (high - low), names)
    doubtful = np.array([cubes.is_doubtful(flags, "beta_gamma") for flags in own["flags"]])
    layers = [marks.whiskers(*spots.T, *ends.T, colour=marks.INK, width=0.5)]
    for label, chosen, fill in (("asset", ~doubtful, None), ("asset, flagged", doubtful, "white")):
        if chosen.any():
            rows = own[chosen]
            tips = {
                "asset": rows.index,
                **{symbol(part.region, n): map(shown, rows[n]) for n in DRIFT},
            }
            tips["caveats"] = rows["flags"]
            across, up = spots[chosen].T
            layers.append(marks.dots(across, up, label, marks.INK, fill=fill, size=6, tips=tips))
    layers.append(marks.texts(places[:, 0], places[:, 1], names))
    return layers, {"xlim": (low[0], high[0]), "ylim": (low[1], high[1])}, notes

"""Calibrated assets as labelled points and regions on a phase diagram."""

from collections.abc import Callable, Iterator, Mapping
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
    share,
    shortened,
    shown,
    symbol,
)
from sweeplab.views.subjects.parameters import DRIFT, NOISE, lag_of
from sweeplab.views.subjects.posterior import DRAWS, draws_of, phase_shares
from sweeplab.views.subjects.recognition import declares
from sweeplab.views.subjects.walks import loaded_with_walks

_MOST_ASSETS = 40
_MOST_DESCRIBED = 12
_REGION = 0.8  # of the draws in which value pulls
# Dark enough to show on every phase's colour.
_PENS = (
    "#1F2933",
    "#B3261E",
    "#00592F",
    "#6A1B9A",
    "#8A5A00",
    "#003F88",
    "#C2185B",
    "#006D77",
    "#556B00",
    "#7B8794",
)
_OVERHANG = 0.35  # how far the axes grow to take in an asset, as a share of the map


def calibrated_assets(study: Mapping[str, xr.Dataset]) -> pd.DataFrame | None:
    """The study's own calibration, or else the published one that a cube was swept over."""
    for mark in ("value_smoothed", "errata"):
        for cube in study.values():
            if declares(cube, mark, *DRIFT) and cubes.is_done(cube):
                return asset_table(cube)
    return None


def asset_table(assets: xr.Dataset | Cases) -> pd.DataFrame:
    """One row an asset, with its parameters and `flags`, and its `draws` or its `walks`."""
    if isinstance(assets, Cases):
        table = pd.DataFrame.from_dict({str(k): dict(v) for k, v in assets.items()}, orient="index")
        return table.assign(flags=table.get("errata", ""))
    cubes.require(assets, "calibrate", *DRIFT)
    axis = cubes.case_axis(assets)
    few = cubes.first_cases(cubes.centre(assets, [axis]), _MOST_ASSETS + 1)
    fits = loaded_with_walks(few, *DRIFT, *NOISE, *DRAWS)
    caveats = "errata" if "errata" in fits.coords else "flags"  # of the estimates, not of a run
    rows = {
        str(fit[axis].item()) if axis else "estimate": {
            **{name: cubes.setting(fit, name, np.nan) for name in (*DRIFT, *NOISE)},
            "flags": cubes.setting(fit, caveats, ""),
            **({"draws": draws_of(fit)} if cubes.has(fit, *DRAWS) else {}),
            **({"walks": _corners_of_walks(fit)} if "kappa_null_low" in fit else {}),
        }
        for fit in cubes.members(fits, axis)
    }
    table = pd.DataFrame.from_dict(rows, orient="index")
    table.attrs["selection"] = selection(fits, without=[axis])
    return table


def _corners_of_walks(fit: xr.Dataset) -> dict[str, Any]:
    """Of the box that random walks fill, in the form of draws."""
    ranged = "kappa", "kappa3", "beta_gamma"
    ends = [[float(fit[f"{name}_null_{end}"]) for end in ("low", "high")] for name in ranged]
    kappa, kappa3, gain = (corner.ravel() for corner in np.meshgrid(*ends))
    held = {name: np.full(gain.size, cubes.setting(fit, name)) for name in ("gamma", "alpha")}
    return held | {"kappa": kappa, "kappa3": kappa3, "beta": gain / held["gamma"]}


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
    assets, (x, y) = assets.head(_MOST_ASSETS), scales_of(part)
    # Stability turns on the product βγ, which is also what the data identify.
    factors = {
        drawn: factor
        for drawn, held in (("beta", "gamma"), ("gamma", "beta"))
        if drawn in dims and (factor := cubes.setting(part.region, held))
    }
    notes += [f"Each point is at the {symbol(part.region, n)} that keeps its βγ." for n in factors]

    def place(values: Any) -> NDArray[Any]:
        moved = {name: values["beta"] * values["gamma"] / by for name, by in factors.items()}
        across, up = (moved[dim] if dim in moved else values[dim] for dim in dims)
        return np.stack([x.place(across), y.place(up)], axis=1)

    spots = place(assets)
    low, high = np.array([x.limits, y.limits]).T
    inside = (np.abs(spots - (low + high) / 2) <= (0.5 + _OVERHANG) * (high - low)).all(axis=1)
    off_map = [f"Off the map: {listed(list(assets.index[~inside]))}."] * (not inside.all())
    if not inside.any():
        return Placed([], off_map, {})
    assets, spots, margin = assets[inside], spots[inside], 0.04 * (high - low)
    layers: list[Any] = []
    if set(dims) <= set(DRIFT):
        layers, more = _regions(assets, place)
        notes += more
    own = _own_phases(assets, lag_of(part.region))
    if "draws" in assets:
        chances = [_in_words(phase_shares(d, lag_of(part.region))) for d in assets["draws"]]
        assets = assets.assign(phase=chances)
        each = [f"{name}: {text}" for name, text in assets["phase"].head(_MOST_DESCRIBED).items()]
        notes.append(f"Probable phases, of which neutral has no pull. {'. '.join(each)}.")
        notes += ["Each point's tooltip gives its own."] * (len(assets) > _MOST_DESCRIBED)
    else:
        assets = assets.assign(phase=own)
    if (is_astray := own != _phases_beneath(part, spots, own)).any():
        layers = [*_discs(own, spots), *layers]
        astray = [f"{name} ({own[i]})" for i, name in enumerate(assets.index) if is_astray[i]]
        notes.append(
            "The disc behind each point has the colour of the phase at its own estimates, which is "
            f"not the map's for {listed(astray, _MOST_DESCRIBED)}."
        )
    limits = np.array(
        [np.minimum(low, spots.min(0) - margin), np.maximum(high, spots.max(0) + margin)]
    )
    layers += named_points(
        spots, [shortened(str(n), 44) for n in assets.index], Frame(limits, pixels, curves)
    )
    layers += _points(assets, spots)
    options = {"xlim": (*limits[:, 0],), "ylim": (*limits[:, 1],)}
    return Placed(layers, notes + off_map, options)


def _in_words(shares: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {share(part, 1)}" for name, part in shares.items() if part >= 0.01)


def _regions(
    assets: pd.DataFrame, place: Callable[[Any], NDArray[Any]]
) -> tuple[list[Any], list[str]]:
    """Where each asset may lie; or for two-step fits, where random walks would."""
    if "draws" in assets:
        pulled = [pd.DataFrame(d).query("kappa != 0 or kappa3 != 0") for d in assets["draws"]]
        outlines = [_outline(_central(place(draws))) for draws in pulled]
        label, dash = f"{_REGION:.0%} region", "solid"
        note = f"An outline holds {_REGION:.0%} of an asset's posterior, given that value pulls."
    elif "walks" in assets:
        outlines = [_outline(place(corners)) for corners in assets["walks"]]
        label, dash = "its random walks", "dotted"
        note = "A dotted box is what the two-step estimator makes of random walks like the asset."
    else:
        return [], []
    layers = [marks.strokes([], label, colour=marks.INK, dash=dash, width=1.2)]
    for index, (outline, spot) in enumerate(zip(outlines, place(assets), strict=True)):
        colour = _PENS[index % len(_PENS)]
        layers.append(marks.strokes([outline], colour=colour, dash=dash, width=1.2))
        layers.append(marks.dots(spot[0], spot[1], colour=colour, size=11))
    return layers, [f"{note} A ring of its colour marks the asset."]


def _central(points: NDArray[Any]) -> Any:
    """Those nearest the middle, by the normal scores of their ranks, since the tails are long."""
    from scipy.special import ndtri

    points = points[np.isfinite(points).all(axis=1)]
    scores = ndtri((points.argsort(axis=0).argsort(axis=0) + 0.5) / max(len(points), 1))
    return points[np.argsort(np.square(scores).sum(axis=1))[: round(_REGION * len(points))]]


def _outline(points: NDArray[Any]) -> Any:
    from scipy.spatial import ConvexHull

    if len(points := points[np.isfinite(points).all(axis=1)]) < 3:
        return points
    corners = ConvexHull(points, qhull_options="QJ").vertices  # QJ lets them lie on a line
    return points[[*corners, corners[0]]]


def _own_phases(assets: pd.DataFrame, lag: int | None) -> Any:
    from sweeplab.analyses.chiarella.phase import phase

    return phase(**{name: assets[name].to_numpy(float) for name in DRIFT}, lag=lag)["phase"].values


def _phases_beneath(part: Slice, spots: NDArray[Any], own: NDArray[Any]) -> Any:
    """The map's phase at each spot. Beyond its edge no colour misleads, so there it is `own`."""
    x, y = scales_of(part)
    places = ((y.index(up), x.index(across)) for across, up in spots)
    return np.array([own[i] if None in at else part.values[at] for i, at in enumerate(places)])


def _discs(phases: NDArray[Any], spots: NDArray[Any]) -> Iterator[Any]:
    for name, colour in maps.PHASE_COLOURS.items():
        if name in phases:
            across, up = spots[phases == name].T
            yield marks.dots(across, up, colour="white", fill=colour, size=19)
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

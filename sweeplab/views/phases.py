"""The phase diagram, with its boundaries and with assets as labelled points."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.contract import Cases
from sweeplab.errors import InputError
from sweeplab.views import cubes, general, maps, marks
from sweeplab.views.maps import Scale
from sweeplab.views.marks import Plot
from sweeplab.views.slices import Slice, choose_view, read_slice
from sweeplab.views.wording import aside, listed, selection, shortened, shown, symbol

DRIFT = ("kappa", "kappa3", "beta", "gamma", "alpha")
NOISE = ("sigma_n", "noise_ratio")
_MOST_ASSETS = 40
_MOST_TRACED = 500
_OVERHANG = 0.35  # how far the axes grow to take in an asset, as a share of the map


class Drawn(NamedTuple):
    plot: Plot
    notes: list[str]


def phase_diagram(
    cube: xr.Dataset,
    x: str | None = None,
    y: str | None = None,
    *,
    simulation: xr.Dataset | None = None,
    assets: xr.Dataset | Cases | None = None,
    **labels: Any,
) -> Plot:
    """Show the named phases of a `phase` cube, and its Hopf boundary.

    `simulation` is a cube of `simulate` or `stationary_density` over the same plane, and adds the
    boundary of bimodality. `assets` is a calibration cube or a published table.
    """
    cubes.require(cube, "phase", "phase", "hopf_margin")
    part = read_slice(cube, choose_view(cube, "phase", x, y, None, labels))
    if simulation is not None and _alongside(part, simulation) is None:
        raise InputError(
            "The simulation has no cells with this slice's parameters and lag. "
            "Sweep it over the same plane, or leave it out."
        )
    others = [] if simulation is None else [simulation]
    table = None if assets is None else asset_table(assets)
    return annotated(part, others, table, part.caption, width=760, height=480).plot


def is_model_cube(cube: xr.Dataset) -> bool:
    return cubes.has(cube, "phase", "hopf_margin") or cubes.has(cube, "modes", "dip", "density")


def held_at(data: xr.Dataset, names: Iterable[str]) -> str:
    """Those of these parameters that have one value throughout, in words."""
    values = {symbol(data, name): cubes.setting(data, name) for name in names}
    return listed([f"{name} = {shown(v)}" for name, v in values.items() if v is not None], 8)


def annotated(
    part: Slice,
    others: Iterable[xr.Dataset],
    assets: pd.DataFrame | None,
    title: str = "",
    **options: Any,
) -> Drawn:
    """A map of the model with the boundaries that it, or a cube of the same plane, can give."""
    x, y = general.scales(part)
    layers, notes = general.map_layers(part, x, y), []
    colours = (marks.RED, marks.PINK) if part.kind == "float" else (marks.INK, marks.INK)
    regions = [part.region] if not part.view.reduce else []
    regions += [r for r in (_alongside(part, other) for other in others) if r is not None]

    def trace(source: xr.Dataset, field: NDArray[Any], label: str, **pen: Any) -> Any:
        up, across = (source[dim] for dim in part.view.shown)
        if not (x.is_ordered and y.is_ordered):
            return None
        return maps.contour(x.place(across), y.place(up), field, label, width=2, **pen)

    if (source := _first_with(regions, part, "hopf_margin")) is not None:
        margin = np.where(_field(source, part, "phase") == "runaway", np.nan, 1.0)
        margin *= _field(source, part, "hopf_margin")
        layers.append(trace(source, margin, "Hopf boundary", colour=colours[0]))
    if (source := _first_with(regions, part, "modes")) is not None:
        lean, is_smoothed = _bimodality(source, part)
        layers.append(trace(source, lean, "bimodality boundary", colour=colours[1], dash="dashed"))
        if layers[-1] is not None and is_smoothed:
            notes.append("Where the modes are uncertain, the boundary is smoothed.")
        if layers[-1] is not None and source is not part.region:
            noise = held_at(source, NOISE) or "a simulation over this plane"
            notes.append(f"The boundary of bimodality is that of {noise}.")
    if assets is not None and part.view.result == "phase":  # they would not show on dark colours
        points, limits, remarks = _asset_layers(part, x, y, assets)
        layers, options, notes = layers + points, limits | options, notes + remarks
    if part.kind == "text" and options.get("width", 0) > marks.WIDTH:
        options["legend_position"] = "right"
    return Drawn(maps.map_chart(x, y, layers, title, **options), notes)


def _bimodality(source: xr.Dataset, part: Slice) -> tuple[NDArray[Any], bool]:
    """Positive where there are several modes; and whether noise was smoothed out of that.

    A count of modes would trace a staircase. Its blur traces a curve, which every cell whose
    count is certain keeps on its own side.
    """
    from scipy.ndimage import gaussian_filter

    lean = np.minimum(_field(source, part, "modes"), 2) - 1.5
    is_uncertain = np.zeros(lean.shape, bool)
    if "modes_uncertain" in source:
        is_uncertain = (_field(source, part, "modes_uncertain") == 1) & np.isfinite(lean)
    blur = gaussian_filter(np.nan_to_num(lean), np.maximum(np.array(lean.shape) / 25, 1))
    return np.where(is_uncertain | (blur * lean > 0), blur, lean / 100), bool(is_uncertain.any())


def _first_with(regions: Sequence[xr.Dataset], part: Slice, name: str) -> xr.Dataset | None:
    shown = set(part.view.shown)
    fitting = (r for r in regions if name in r and len(shown) == 2 and set(r[name].dims) == shown)
    return next(fitting, None)


def _field(region: xr.Dataset, part: Slice, name: str) -> NDArray[Any]:
    return region.variables[name].compute().transpose(*part.view.shown).to_numpy()


def _alongside(part: Slice, other: xr.Dataset) -> xr.Dataset | None:
    """The same plane of `other`, at this slice's other parameters; or None if it has none."""
    mine, shown = part.region, part.view.shown
    if not is_model_cube(other) or not set(shown) <= {*DRIFT, *NOISE} & set(other.dims):
        return None
    where: dict[str, Any] = {
        d: slice(None, None, other.sizes[d] // _MOST_TRACED + 1) for d in shown
    }
    held = [name for name in (*DRIFT, "lag") if name not in shown]
    if any(name in mine.variables and mine[name].ndim for name in held):
        return None
    try:
        for name in set(held) & set(other.dims):
            where[name] = cubes.position_of(other, name, cubes.setting(mine, name))
    except InputError:
        return None
    other = other.isel(where)
    other = other.isel({a: other.sizes[a] // 2 for a in cubes.axes_of(other) if a not in shown})
    return other if all(cubes.setting(mine, n) == cubes.setting(other, n) for n in held) else None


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


def _asset_layers(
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


def place_labels(spots: NDArray[Any], names: Sequence[str]) -> NDArray[Any]:
    """The nearest free place in the unit square for each label, and its edge towards its spot."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    centres, halves = list(spots), [np.array([0.008, 0.012])] * len(spots)
    for spot, name in zip(spots, names, strict=True):
        half = np.array([0.008 * len(name) + 0.004, 0.02])
        rings = [spot + directions * (half + gap) for gap in np.arange(0.018, 0.5, 0.02)]
        places = np.concatenate(rings)
        apart = np.abs(places[:, None] - np.array(centres)) >= half + np.array(halves)
        is_free = apart.any(axis=2).all(axis=1) & (np.abs(places - 0.5) <= 0.5 - half).all(axis=1)
        centres.append(places[is_free.argmax()])
        halves.append(half)
    places, sizes = np.array(centres[len(spots) :]), np.array(halves[len(spots) :])
    return np.array([places, np.clip(spots, places - sizes, places + sizes)])

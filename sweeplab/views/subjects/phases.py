"""The phase diagram, with its boundaries and with assets as labelled regions."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.contract import Cases
from sweeplab.errors import InputError
from sweeplab.store.selection import position_of
from sweeplab.views.drawing import maps, marks, slice_plots
from sweeplab.views.drawing.charts import WIDTH, Plot
from sweeplab.views.drawing.scales import scales_of
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.slices import Slice, choose_view, read_slice
from sweeplab.views.reading.wording import phrases, shares, span
from sweeplab.views.subjects.assets import asset_table, place_assets
from sweeplab.views.subjects.attractors import attractor_map
from sweeplab.views.subjects.entries import Entry, Finder, Finding, Findings, Headline
from sweeplab.views.subjects.parameters import DRIFT, NOISE, held_at, is_model_cube, unswept
from sweeplab.views.subjects.stored_model import analysis_of

_MOST_TRACED = 500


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
    """Draw the phases over a plane of two parameters, with the Hopf boundary.

    Parameters
    ----------
    cube : xarray.Dataset
        A cube of `phase`, or of any model's `phase`.
    x, y : str, optional
        The axes across and up. The default is the two longest.
    simulation : xarray.Dataset, optional
        A cube of `simulate` or `stationary_density` over the same plane. It adds the boundary of
        bimodality.
    assets : xarray.Dataset or Cases, optional
        A cube of `calibrate`, or a `published` table. Each asset is a labelled point, and a
        posterior also gets its 80% region.
    **labels
        A value of other axes. Those left out are held at their middle, and the title says where.

    Returns
    -------
    holoviews.Overlay
        One map.

    Examples
    --------
    >>> import numpy as np
    >>> import sweeplab as sl
    >>> grid = {"kappa": np.linspace(0, 0.1, 11), "beta": np.linspace(0, 0.4, 11)}
    >>> cube = sl.sweep(sl.phase, grid | {"gamma": 4.17, "alpha": 0.2}, workers=1)
    >>> plot = phase_diagram(cube, assets=sl.published("table3").select(["US", "UK"]))
    """
    if analysis_of(cube) == "phase" and simulation is None and assets is None:
        part = read_slice(cube, choose_view(cube, "phase", x, y, None, labels))
        return attractor_map(part, part.caption)
    cubes.require(cube, "phase", "phase", "hopf_margin")
    part = read_slice(cube, choose_view(cube, "phase", x, y, None, labels))
    if simulation is not None and _alongside(part, simulation) is None:
        raise InputError(
            "The simulation has no cells with this slice's parameters and lag. "
            "Sweep it over the same plane, or leave it out."
        )
    others = [] if simulation is None else [simulation]
    table = None if assets is None else asset_table(assets)
    title = phrases(part.caption, unswept(part.region))
    return annotated(part, others, table, title, width=760, height=480).plot


def annotated(
    part: Slice,
    others: Iterable[xr.Dataset],
    assets: pd.DataFrame | None,
    title: str = "",
    **options: Any,
) -> Drawn:
    """A map of the model with the boundaries that it, or a cube of the same plane, can give."""
    x, y = scales_of(part)
    layers, curves, notes = slice_plots.map_layers(part, x, y), [], []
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
        curves.append(trace(source, margin, "Hopf boundary", colour=colours[0]))
    if (source := _first_with(regions, part, "modes")) is not None:
        lean, is_smoothed = _bimodality(source, part)
        curves.append(trace(source, lean, "bimodality boundary", colour=colours[1], dash="dashed"))
        if curves[-1] is not None and is_smoothed:
            notes.append("Where the modes are uncertain, the boundary is smoothed.")
        if curves[-1] is not None and source is not part.region:
            noise = held_at(source, NOISE) or "a simulation over this plane"
            notes.append(f"The boundary of bimodality is that of {noise}.")
    layers += curves
    if assets is not None and part.view.result == "phase":  # they would not show on dark colours
        pixels = options["width"] - 265, options["height"] - 60  # less the axes and the legend
        points = np.concatenate([np.zeros((0, 2)), *(c.array() for c in curves if c is not None)])
        placed = place_assets(part, assets, pixels, points)
        layers, notes, options = (
            layers + placed.layers,
            notes + placed.notes,
            placed.limits | options,
        )
    if part.kind == "text" and options.get("width", 0) > WIDTH:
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
            where[name] = position_of(other, name, cubes.setting(mine, name))
    except InputError:
        return None
    other = other.isel(where)
    other = other.isel({a: other.sizes[a] // 2 for a in cubes.axes_of(other) if a not in shown})
    return other if all(cubes.setting(mine, n) == cubes.setting(other, n) for n in held) else None


def _phases(data: xr.Dataset) -> Findings:
    yield Finding(f"Without noise, the model's phase is {shares(done(data, 'phase'))}.")
    if np.isfinite(periods := done(data, "cycle_period")).any():
        yield Finding(f"Where the price cycles, the period {span(periods)} months.")


ENTRIES: list[Entry] = [
    Headline(("phase", "hopf_margin", "cycle_amplitude", "cycle_period")),
    Finder(("phase", "hopf_margin", "cycle_period"), _phases),
]

"""Everything about the one cell that was clicked."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import xarray as xr

from sweeplab.errors import SweeplabError
from sweeplab.store.layout import FAILED, PENDING
from sweeplab.views import cubes, dynamics, general, marks, sloppy
from sweeplab.views.catalogue import CELL_VIEWS, CUBE_VIEWS
from sweeplab.views.marks import Plot
from sweeplab.views.phases import DRIFT, NOISE, held_at, is_model_cube
from sweeplab.views.tables import headline_results
from sweeplab.views.wording import long_name, shortened, shown, symbol

# Kurth, Majewski and Bouchaud's US index, for a cube of the noiseless model.
ASSUMED_NOISE = {"sigma_n": 0.042, "noise_ratio": 3.87}
_MOST_FACTS = 60
_MOST_ARRAYS = 6


class Inspection(NamedTuple):
    facts: list[tuple[str, str]]
    caveats: list[str]
    charts: list[Plot]


def inspect_cell(cell: xr.Dataset, others: Iterable[xr.Dataset] = ()) -> Inspection:
    """`others` are the study's cubes, which may say how much noise a phase is meant to have."""
    status = cubes.setting(cell, "status")
    if status == PENDING:
        return Inspection([], ["This cell is pending."], [])
    if status == FAILED:
        return Inspection([], [f"This cell failed: {cubes.setting(cell, 'failure')}"], [])
    names = dict.fromkeys([*headline_results(cell), *cubes.scalars_of(cell)])
    names.pop("flags", None)
    scalars = cubes.loaded(cell, *list(names)[:_MOST_FACTS])
    facts = [
        (
            symbol(cell, name),
            shortened(shown(scalars[name].to_numpy()[()], cubes.kind(cell[name]), 4), 300),
        )
        for name in list(names)[:_MOST_FACTS]
    ]
    flags = cubes.setting(scalars, "flags")
    caveats = [f"Flagged: {flags}."] if flags else []
    if is_model_cube(cell) and all(cubes.setting(cell, name) is not None for name in DRIFT):
        charts, notes = _model_charts(cell, others)
        return Inspection(facts, caveats + notes, charts)
    entries = [e for e in CELL_VIEWS if cubes.has(cell, *e.needs) and e.applies(cell)]
    views = [entry.view for entry in entries]
    views += [e.view for e in CUBE_VIEWS if e.suits_one_cell and cubes.has(cell, *e.needs)]
    charts = [chart for view in views for chart in marks.charts_of(view(cell))]
    return Inspection(facts, caveats, charts or _arrays(cell))


def _arrays(cell: xr.Dataset) -> list[Plot]:
    names = [name for name in cubes.results_of(cell) if cell[name].ndim and cell[name].size]
    plots = {name: general.slice_plot(cell, name) for name in names[:_MOST_ARRAYS]}
    return [marks.titled(plot, long_name(cell, name)) for name, plot in plots.items()]


def _noise(cell: xr.Dataset, others: Iterable[xr.Dataset]) -> tuple[dict[str, float], bool]:
    """σN and Σ, and whether they are the cell's own."""
    for cube in (cell, *others):
        shared = [axis for axis in cubes.axes_of(cube) if axis in cell.attrs.get("axes", ())]
        try:
            at = {axis: cubes.position_of(cube, axis, cell[axis].item()) for axis in shared}
        except SweeplabError:
            at = {}
        if cubes.case_axis(cube) not in (None, *at):
            continue  # another asset's noise is no guide
        middle = cube.isel({axis: cube.sizes[axis] // 2 for axis in cubes.axes_of(cube)} | at)
        noise = {name: cubes.setting(middle, name) for name in NOISE}
        if None not in noise.values():
            return noise, cube is cell
    return ASSUMED_NOISE, False


def _model_charts(cell: xr.Dataset, others: Iterable[xr.Dataset]) -> tuple[list[Plot], list[str]]:
    """Short runs of sweeplab's own model. The cube supplies numbers, and no names or lengths."""
    from sweeplab.analyses.chiarella.simulate import simulate
    from sweeplab.analyses.chiarella.sloppiness import sloppiness
    from sweeplab.analyses.chiarella.trajectory import trajectory

    lag = cubes.setting(cell, "lag")
    model: dict[str, Any] = {name: cubes.setting(cell, name) for name in DRIFT}
    model["lag"] = int(lag) if isinstance(lag, float) else lag
    noise, is_own = _noise(cell, others)
    noisy: dict[str, Any] = model | noise
    assumed = held_at(xr.Dataset(noise), NOISE)
    notes = [] if is_own else [f"The path, density and spectrum assume {assumed}."]
    views: dict[str, Callable[[], Plot]] = {
        "phase portrait": lambda: dynamics.phase_portrait(**model),
        "sample path": lambda: dynamics.path_plot(trajectory(**noisy, months=1200), trend=False),
        "density": lambda: dynamics.density_plot(cell if "density" in cell else simulate(**noisy)),
        "spectrum": lambda: sloppy.spectrum(sloppiness(**noisy, keep_unsettled=True)),
    }
    charts = []
    for name, view in views.items():
        try:
            charts.append(view())
        except SweeplabError as error:
            notes.append(f"No {name}: {error}")
    return charts, notes

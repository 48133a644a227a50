"""Everything about the one cell that was clicked."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import xarray as xr

from sweeplab.errors import SweeplabError
from sweeplab.store.failure import message_of, traceback_of
from sweeplab.store.layout import FAILED, PENDING
from sweeplab.store.selection import position_of
from sweeplab.views.drawing import slice_plots
from sweeplab.views.drawing.charts import Plot, charts_of, titled
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import long_name, shortened, shown, symbol
from sweeplab.views.subjects import (
    dynamics,
    entries_for,
    groups,
    portraits,
    sloppy_modes,
    stored_model,
)
from sweeplab.views.subjects.densities import density_plot
from sweeplab.views.subjects.entries import CellView, CubeView
from sweeplab.views.subjects.parameters import NOISE, held_at, is_model_cube, model_of
from sweeplab.views.subjects.screen import is_screen
from sweeplab.views.subjects.walks import misleading_alone
from sweeplab.views.summary.tables import headline_results

# Kurth, Majewski and Bouchaud's US index, for a cube of the noiseless model.
_ASSUMED_NOISE = {"sigma_n": 0.042, "noise_ratio": 3.87}
_MOST_FACTS = 60
_MOST_ARRAYS = 6


class Inspection(NamedTuple):
    facts: list[tuple[str, str]]
    caveats: list[str]
    charts: list[Plot]
    traceback: str = ""


def reminders(cube: xr.Dataset, results: Collection[str]) -> list[str]:
    """What a reader must know of these results, and would not guess from their names."""
    found = []
    if groups.is_grouped(cube):
        whose = "Each value is the average" if groups.is_average(cube) else "Some results are those"
        found.append(f"{whose} of a whole {cube.attrs['group_by']}, repeated for its members.")
    if set(results) & set(misleading_alone(cube)):
        found.append(
            "De-drifting inflates the two-step κ and βγ, even for a random walk. "
            "Findings and figures shows them beside random walks."
        )
    if is_screen(cube) and "mispricing" in results:
        found.append(
            "A mispricing means something only where value pulls, and is as of the asset's own "
            "last month. Findings and figures shows both."
        )
    return found


def inspect_cell(cell: xr.Dataset, others: Iterable[xr.Dataset] = ()) -> Inspection:
    """`others` are the study's cubes, which may say how much noise a phase is meant to have."""
    status = cubes.setting(cell, "status")
    if status == PENDING:
        return Inspection([], ["This cell is pending."], [])
    if status == FAILED:
        failure = cubes.setting(cell, "failure", "")
        return Inspection(
            [], [f"This cell failed: {message_of(failure)}"], [], traceback_of(failure)
        )
    names = dict.fromkeys([*headline_results(cell), *cubes.scalars_of(cell)])
    names.pop("flags", None)
    scalars = cubes.loaded(cell, *list(names)[:_MOST_FACTS])
    facts = [
        (
            symbol(cell, name),
            shortened(shown(scalars[name].to_numpy()[()], cubes.kind(cell[name]), 4), 1000),
        )
        for name in list(names)[:_MOST_FACTS]
    ]
    flags = cubes.setting(scalars, "flags")
    caveats = [f"Flagged: {flags}."] if flags else []
    caveats += reminders(cell, names)
    if is_model_cube(cell) and (model := model_of(cell)):
        charts, notes = _model_charts(cell, model, others)
        return Inspection(facts, caveats + notes, charts)
    views = [entry.view for entry in entries_for(cell, CellView) if entry.applies(cell)]
    views += [entry.view for entry in entries_for(cell, CubeView) if entry.suits_one_cell]
    charts = [chart for view in views for chart in charts_of(view(cell))]
    if stored_model.analysis_of(cell) in (None, "trajectory"):
        return Inspection(facts, caveats, charts or _arrays(cell))
    paths, notes = _fresh_paths(cell)
    return Inspection(facts, caveats + notes, paths + charts)


def _fresh_paths(cell: xr.Dataset) -> tuple[list[Plot], list[str]]:
    try:
        paths = portraits.cell_paths(cell)
        charts = [portraits.portrait_chart(cell, paths), *portraits.series_charts(cell, paths)]
    except SweeplabError as error:
        return [], [f"No path: {error}"]
    return charts, [*paths.notes]


def _arrays(cell: xr.Dataset) -> list[Plot]:
    names = [name for name in cubes.results_of(cell) if cell[name].ndim and cell[name].size]
    plots = {name: slice_plots.slice_plot(cell, name) for name in names[:_MOST_ARRAYS]}
    return [titled(plot, long_name(cell, name)) for name, plot in plots.items()]


def _noise(cell: xr.Dataset, others: Iterable[xr.Dataset]) -> tuple[dict[str, float], bool]:
    """σN and Σ, and whether they are the cell's own."""
    for cube in (cell, *(other for other in others if not stored_model.analysis_of(other))):
        shared = [axis for axis in cubes.axes_of(cube) if axis in cell.attrs.get("axes", ())]
        try:
            at = {axis: position_of(cube, axis, cell[axis].item()) for axis in shared}
        except SweeplabError:
            at = {}
        if cubes.case_axis(cube) not in (None, *at):
            continue  # another asset's noise is no guide
        middle = cube.isel({axis: cube.sizes[axis] // 2 for axis in cubes.axes_of(cube)} | at)
        noise = {name: cubes.setting(middle, name) for name in NOISE}
        if None not in noise.values():
            return noise, cube is cell
    return _ASSUMED_NOISE, False


def _model_charts(
    cell: xr.Dataset, model: dict[str, Any], others: Iterable[xr.Dataset]
) -> tuple[list[Plot], list[str]]:
    """Short runs of sweeplab's own model. The cube supplies numbers, and no names or lengths."""
    from sweeplab.analyses.chiarella.simulate import simulate
    from sweeplab.analyses.chiarella.sloppiness import sloppiness
    from sweeplab.analyses.chiarella.trajectory import trajectory

    noise, is_own = _noise(cell, others)
    noisy: dict[str, Any] = model | noise
    assumed = held_at(xr.Dataset(noise), NOISE)
    notes = [] if is_own else [f"The path, density and spectrum assume {assumed}."]
    views: dict[str, Callable[[], Plot]] = {
        "phase portrait": lambda: dynamics.phase_portrait(**model),
        "sample path": lambda: dynamics.path_plot(trajectory(**noisy, months=1200), trend=False),
        "density": lambda: density_plot(cell if "density" in cell else simulate(**noisy)),
        "spectrum": lambda: sloppy_modes.spectrum(sloppiness(**noisy, keep_unsettled=True)),
    }
    charts = []
    for name, view in views.items():
        try:
            charts.append(view())
        except SweeplabError as error:
            notes.append(f"No {name}: {error}")
    return charts, notes

"""Which figures a cube gets, and what their captions say."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweeplab.store.layout import PENDING
from sweeplab.views.drawing import slice_plots
from sweeplab.views.drawing.charts import Plot, charts_of, panels
from sweeplab.views.drawing.scatters import scatters
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import groups
from sweeplab.views.reading.slices import MOST_READ, Slice, choose_view, read_slice
from sweeplab.views.reading.wording import long_name, selection
from sweeplab.views.subjects import entries_for, phases
from sweeplab.views.subjects.assets import calibrated_assets
from sweeplab.views.subjects.entries import CellView, CubeView, Mapped
from sweeplab.views.subjects.parameters import held_note, is_model_cube
from sweeplab.views.summary import ranking
from sweeplab.views.summary.tables import main_results

_MOST_MAPPED = 45_000
_MOST_MAPS = 6
_FEW_LINES = 6
_FEW_CELLS = 4
_MOST_CASES = 100


class Figure(NamedTuple):
    name: str
    title: str
    caption: str
    draw: Callable[[], Plot]


def figures_of(cube: xr.Dataset, study: Mapping[str, xr.Dataset]) -> list[Figure]:
    """The figures of one of a study's cubes. Each is drawn only when it is asked for."""
    if not cubes.is_done(cube):
        return [_map(cube, "status", "State of the cells")] if cubes.axes_of(cube) else []
    figures = list(_model_maps(cube, study)) if is_model_cube(cube) else []
    figures += [_map(cube, e.needs[0], e.title, e.view) for e in entries_for(cube, Mapped)]
    across = cube if cubes.case_axis(cube) else _with_spectra(cube)
    figures += [*_across_cells(across), *_within_cells(_with_spectra(cube))]
    figures = figures or list(_any_results(cube))
    if ranking.has_ranking(cube):
        title, caption = "Which parameters matter", ranking.ranking_caption(cube)
        figures.append(Figure("importance", title, caption, lambda: ranking.ranking_plot(cube)))
    return figures


def _with_spectra(cube: xr.Dataset) -> xr.Dataset:
    """A model that does not settle has no spectrum, so its cell is passed over as an example."""
    if not cubes.has(cube, "decades", "status") or (known := cube["decades"].notnull()).sum() == 0:
        return cube
    return cube.assign(status=cube["status"].where(known, PENDING))


def _read(cube: xr.Dataset, result: str) -> Slice:
    array = cube[result]
    others = [size for dim, size in array.sizes.items() if dim != "seed" and size > 1]
    averages = (
        cube.sizes.get("seed", 1) > 1 and others and cubes.is_numeric(array) and result != "status"
    )
    reduce = {"seed": "mean"} if averages and "seed" in array.dims else {}
    view = choose_view(cube, result, reduce=reduce)
    most = min(_MOST_MAPPED, MOST_READ // cube.sizes["seed"]) if reduce else _MOST_MAPPED
    return read_slice(cube, replace(view, most=max(most, 1)))


def _caption(cube: xr.Dataset, part: Slice, *more: str) -> str:
    where = [f"Slice: {part.caption}."] if part.caption else []
    return " ".join([*where, *held_note(part.region), *part.notes(cube), *more])


def _map(
    cube: xr.Dataset, result: str, title: str = "", view: Callable[[Slice], Plot] | None = None
) -> Figure:
    part = _read(cube, result)
    is_by_case = part.view.y == cubes.case_axis(cube) and part.view.x not in cubes.axes_of(cube)
    as_lines = is_by_case or len(part.values) <= _FEW_LINES
    title = title or long_name(cube, result)
    if part.is_sample:
        return Figure(result, title, _caption(cube, part), lambda: scatters(part))
    if view is not None:
        return Figure(result, title, _caption(cube, part), lambda: view(part))
    return Figure(
        result, title, _caption(cube, part), lambda: slice_plots.draw(part, lines=as_lines)
    )


def _model_maps(cube: xr.Dataset, study: Mapping[str, xr.Dataset]) -> Iterator[Figure]:
    others = [other for other in study.values() if other is not cube]
    is_phase = "phase" in cube
    for result in ["phase"] if is_phase else ["dip", "mispricing_std"]:
        if not cubes.axes_of(cube):
            return
        part = _read(cube, result)
        if part.view.y is None or (len(part.values) <= _FEW_LINES and not is_phase):
            yield _map(cube, result)
            continue
        size: dict[str, Any] = {"width": 900, "height": 520} if is_phase else {}
        assets = calibrated_assets(study) if is_phase else None
        plot, notes = phases.annotated(part, others, assets, **size)
        title = "Phase diagram" if is_phase else long_name(cube, result)
        yield Figure(result, title, _caption(cube, part, *notes), lambda plot=plot: plot)  # type: ignore[misc]


def _across_cells(cube: xr.Dataset) -> Iterator[Figure]:
    for entry in entries_for(cube, CubeView):
        if (kept := entry.keeps(cube)) is not None:
            slices = [cubes.centre(one, kept) for one in cubes.models(cube)]
            note = f" The first {entry.most} cases are shown." * any(
                cube.sizes[axis] > entry.most
                for axis in kept
                if axis and axis == cubes.case_axis(cube)
            )
            where = "; ".join(filter(None, map(selection, slices)))
            note += f" Slice: {where}." * bool(where)
            slices = [cubes.first_cases(one, entry.most) for one in slices]
            yield Figure(entry.name, entry.title, entry.caption + note, _later(entry.view, slices))


def _sample_cells(cube: xr.Dataset) -> list[xr.Dataset]:
    """Each case with the longest series first; or without cases, the values of a short axis."""
    axis = cubes.case_axis(cube)
    if axis is None or cube.sizes[axis] == 1:
        short = (a for a in cubes.axes_of(cube) if 1 < cube.sizes[a] <= _FEW_CELLS and a != "seed")
        axis = next(short, None)
    chosen = cubes.thinned(cubes.centre(cube, [axis]), _MOST_CASES)
    if "members" in cube:  # an average is repeated for each member of its group
        return list(groups(chosen, axis).values())
    if "observations" in cubes.scalars_of(cube) and axis:
        lengths = chosen["observations"].to_numpy()
        chosen = chosen.isel({axis: np.argsort(-lengths, kind="stable")})
    return list(cubes.members(chosen, axis))


def _within_cells(cube: xr.Dataset) -> Iterator[Figure]:
    entries = entries_for(cube, CellView)
    samples = [_sample_cells(one) for one in cubes.models(cube)] if entries else []
    cells = [cell for row in zip_longest(*samples) for cell in row if cell is not None]
    total = len(cells) if "members" in cube else cubes.cell_count(cube)
    for entry in entries:
        if shown := list(islice(filter(entry.applies, cells), entry.most)):
            names = "; ".join(map(selection, shown))
            note = f" Shown: {len(shown)} of {total:,} ({names})." * (total > len(shown))
            yield Figure(entry.name, entry.title, entry.caption + note, _later(entry.view, shown))


def _later(view: Callable[[xr.Dataset], Plot], parts: list[xr.Dataset]) -> Callable[[], Plot]:
    return lambda: panels([chart for part in parts for chart in charts_of(view(part))])


def _any_results(cube: xr.Dataset) -> Iterator[Figure]:
    scalars = main_results(cube) if cubes.axes_of(cube) else []
    arrays = [name for name in cubes.results_of(cube) if name not in cubes.scalars_of(cube)]
    for result in [*scalars[:_MOST_MAPS], *arrays[: _MOST_MAPS // 2]]:
        if cube[result].size:
            yield _map(cube, result)

"""Which figures a cube gets, and what their captions say."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import xarray as xr

from sweeplab.views.drawing import slice_plots
from sweeplab.views.drawing.charts import Plot, chart, charts_of, panels
from sweeplab.views.drawing.scatters import MOST_PANELS, scatters
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import MOST_READ, Slice, choose_view, read_slice
from sweeplab.views.reading.wording import listed, long_name, selection
from sweeplab.views.subjects import entries_for, phases
from sweeplab.views.subjects.assets import calibrated_assets
from sweeplab.views.subjects.entries import CellView, CubeView, Finding, Mapped
from sweeplab.views.subjects.groups import is_average, name_of, one_a_group
from sweeplab.views.subjects.parameters import held_note, is_model_cube
from sweeplab.views.subjects.walks import misleading_alone
from sweeplab.views.summary import examples, ranking
from sweeplab.views.summary.faults import contained
from sweeplab.views.summary.findings import subject_findings
from sweeplab.views.summary.tables import main_results

_MOST_MAPPED = 45_000
_MOST_MAPS, _MOST_ARRAYS = 12, 6
_FEW_LINES = 6


class Figure(NamedTuple):
    name: str
    title: str
    caption: str
    draw: Callable[[], Plot]


Maker = Callable[[], Figure | None]


def figures_of(
    cube: xr.Dataset, study: Mapping[str, xr.Dataset], found: Iterable[Finding] | None = None
) -> list[Figure]:
    """The figures of one of a study's cubes. Each is drawn only when it is asked for.

    `found` holds the cube's findings, if they are at hand.
    """
    if not cubes.is_done(cube):
        return [_map(cube, "status", "State of the cells")] if cubes.axes_of(cube) else []
    named = examples.named_cells(cube, subject_findings(cube) if found is None else found)
    mapped = ["phase"] if "phase" in cube else ["dip", "mispricing_std"]
    mapped = mapped if is_model_cube(cube) and cubes.axes_of(cube) else []
    makers: list[Maker] = [partial(_model_map, cube, result, study) for result in mapped]
    makers += [partial(_map, cube, e.needs[0], e.title, e.view) for e in entries_for(cube, Mapped)]
    makers += [partial(_across_cells, cube, e, named) for e in entries_for(cube, CubeView)]
    if views := entries_for(cube, CellView):
        cells = examples.sample_cells(cube, named)
        makers += [partial(_within_cells, cube, e, cells, len(named)) for e in views]
    figures = _made(makers) or _any_results(cube)
    if ranking.has_ranking(cube):
        title, caption = "Which parameters matter", ranking.ranking_caption(cube)
        figures.append(Figure("importance", title, caption, lambda: ranking.ranking_plot(cube)))
    return figures


def _made(makers: Iterable[Maker]) -> list[Figure]:
    figures: list[Figure] = []

    def tell(sentence: str) -> None:
        figures.append(Figure("missing", "Not drawn", sentence, lambda: chart([], height=80)))

    for make in makers:
        with contained("A figure", tell):
            figures += filter(None, [make()])
    return figures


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
    fields = cubes.sample_fields(cube)[MOST_PANELS:] if part.is_sample else []
    return " ".join(
        [
            _slice_note(cube, part.caption),
            *held_note(part.region),
            *part.notes(cube),
            *[f"Not drawn against {listed(fields, 40)}."] * bool(fields),
            *more,
        ]
    )


def _slice_note(cube: xr.Dataset, where: str) -> str:
    if where:
        return f"Slice: {where}."
    if "status" not in cube:
        source = cube.attrs.get("inputs") or cube.attrs.get("explored")
        return f"From {source}." if source else ""
    return "Slice: the whole cube."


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


def _model_map(cube: xr.Dataset, result: str, study: Mapping[str, xr.Dataset]) -> Figure:
    part, is_phase = _read(cube, result), result == "phase"
    if part.view.y is None or (len(part.values) <= _FEW_LINES and not is_phase):
        return _map(cube, result)
    size: dict[str, Any] = {"width": 900, "height": 520} if is_phase else {}
    others = [other for other in study.values() if other is not cube]
    assets = calibrated_assets(study) if is_phase else None
    plot, notes = phases.annotated(part, others, assets, **size)
    title = "Phase diagram" if is_phase else long_name(cube, result)
    return Figure(result, title, _caption(cube, part, *notes), lambda: plot)


def _across_cells(cube: xr.Dataset, entry: CubeView, named: examples.Places) -> Figure | None:
    axis = cubes.case_axis(cube)
    if (kept := entry.keeps(cube := cube if axis else examples.with_spectra(cube))) is None:
        return None
    slices = [cubes.centre(one, kept) for one in cubes.models(cube)]
    where = "; ".join(filter(None, map(selection, slices)))
    notes = [entry.caption, _slice_note(cube, where), *held_note(cube)]
    if axis and axis in kept and cube.sizes[axis] > entry.most:
        cases = examples.cases_shown(cube, named, entry.most)
        slices = [one.isel({axis: cases}) for one in slices]
        which = "those that the findings name, and the first others" if named else "the first"
        notes.append(f"{len(cases)} of {cube.sizes[axis]:,} cases are shown: {which}.")
    return _figure(entry, slices, notes)


def _within_cells(
    cube: xr.Dataset, entry: CellView, cells: list[xr.Dataset], named: int
) -> Figure | None:
    if not (shown := [*filter(entry.applies, cells)][: max(entry.most, named)]):
        return None
    total = cubes.cell_count(one_a_group(cube) if is_average(cube) else cube)
    names = "; ".join(filter(None, map(name_of if is_average(cube) else selection, shown)))
    where = f"Shown: {len(shown)} of {total:,} ({names})."
    where = where if total > len(shown) else _slice_note(cube, names)
    return _figure(entry, shown, [entry.caption, where, *held_note(cube)])


def _figure(entry: CellView | CubeView, parts: list[xr.Dataset], notes: list[str]) -> Figure:
    def draw() -> Plot:
        return panels([one for part in parts for one in charts_of(entry.view(part))])

    remarks = dict.fromkeys(map(entry.remark, parts))
    return Figure(entry.name, entry.title, " ".join(filter(None, [*notes, *remarks])), draw)


def _any_results(cube: xr.Dataset) -> list[Figure]:
    scalars = main_results(cube) if cubes.axes_of(cube) else []
    passed_over = {*cubes.scalars_of(cube), *misleading_alone(cube)}
    arrays = [n for n in cubes.results_of(cube) if n not in passed_over and cube[n].size]
    drawn = [*scalars[:_MOST_MAPS], *arrays[:_MOST_ARRAYS]]
    figures = _made(partial(_map, cube, result) for result in drawn)
    if rest := [*scalars[_MOST_MAPS:], *arrays[_MOST_ARRAYS:]]:
        note = f" Not drawn: {listed(rest, 100)}. The dashboard draws any result."
        figures[-1] = figures[-1]._replace(caption=figures[-1].caption + note)
    return figures

"""What a cube of any model's analysis gets, under that model's own names."""

from functools import partial

import numpy as np
import xarray as xr

from sweeplab.errors import InputError
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import listed, number
from sweeplab.views.subjects import attractors, stored_model
from sweeplab.views.subjects.densities import density_plot, series_findings
from sweeplab.views.subjects.entries import (
    CellView,
    CubeView,
    Entry,
    Finder,
    Finding,
    Findings,
    Headline,
    Mapped,
)
from sweeplab.views.subjects.portraits import path_and_portrait

_MOST_SERIES = 3
_MOST_READ = 20_000_000


def entries_of(cube: xr.Dataset) -> list[Entry]:
    if (analysis := stored_model.analysis_of(cube)) is None:
        return []
    own = {"phase": _of_phases, "simulate": _of_laws, "trajectory": _of_paths}.get(analysis)
    series = stored_model.main_series(cube)[:_MOST_SERIES]
    return [*(own(cube, series) if own else []), Finder((), _passed_over), Finder((), _damage)]


def _passed_over(cube: xr.Dataset) -> Findings:
    if rest := stored_model.main_series(cube)[_MOST_SERIES:]:
        yield Finding(f"The cube also holds the series {listed(rest, 100)}.")


def _damage(cube: xr.Dataset) -> Findings:
    try:
        stored_model.equations_of(cube)
    except InputError as error:
        yield Finding(f"{error} The stored results do not depend on them.", True)


def _of_phases(cube: xr.Dataset, series: list[str]) -> list[Entry]:
    ranges = [f"{name}_{end}" for name in series[:2] for end in ("min", "max")]
    entries: list[Entry] = [
        Headline(("phase", "lyapunov", "period", "attractors", *ranges)),
        Finder(("phase",), attractors.attractor_findings),
    ]
    is_one_axis, axis = attractors.is_one_axis(cube), attractors.orbit_axis(cube)
    if cubes.axes_of(cube) and not (is_one_axis and series):
        entries += [
            Mapped(("phase",), "Phase diagram", attractors.attractor_map),
            Mapped(("lyapunov",)),
        ]
    if axis and series:
        entries.append(
            CubeView(
                (),
                name="orbits",
                title="Orbit diagram",
                caption="The attractor that is reached from the start, without noise. A positive "
                "exponent means chaos.",
                view=lambda part: attractors.orbit_diagram(part, axis, series[0]),
                keeps=lambda cube: [axis],
            )
        )
    return entries


def _of_laws(cube: xr.Dataset, series: list[str]) -> list[Entry]:
    statistics = [f"{name}_{what}" for name in series for what in ("std", "kurtosis", "modes")]
    entries: list[Entry] = [
        Headline(tuple(statistics)),
        Finder((), partial(series_findings, names=series)),
    ]
    if cubes.cell_count(cube) > 1:
        entries += [Mapped((name,)) for name in statistics[:5]]
    if series:
        entries.append(
            CellView(
                (),
                name="density",
                title="Densities",
                caption="The long-run law of each series.",
                view=density_plot,
                most=4 if len(series) < 3 else 2,
            )
        )
    return entries


def _of_paths(cube: xr.Dataset, series: list[str]) -> list[Entry]:
    view = CellView(
        (),
        name="path",
        title="Path and portrait",
        caption="One path of the model, in time and in the plane of its first two states.",
        view=path_and_portrait,
    )
    return [Finder((), partial(_ranges, names=series)), view] if series else []


def _ranges(data: xr.Dataset, names: list[str]) -> Findings:
    few = cubes.thinned(data, max(_MOST_READ // data.sizes["time"], 1))
    cells = cubes.cell_count(few)
    where = (
        f"In {cells:,} evenly spaced paths" if cells < cubes.cell_count(data) else "On the paths"
    )
    for name in names:
        values = few[name].to_numpy()
        if (known := values[np.isfinite(values)]).size:
            ends = f"{number(known.min())} to {number(known.max())}"
            yield Finding(f"{where}, {name} ranges from {ends}.")

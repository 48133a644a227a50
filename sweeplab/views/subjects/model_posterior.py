"""The posterior of any model: its parameters and its hidden states, under the model's own names."""

import numpy as np
import xarray as xr

from sweeplab.store.selection import stored_name
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import listed, number, phrases, selection, span
from sweeplab.views.subjects.entries import (
    CellView,
    Entry,
    Finder,
    Finding,
    Findings,
    Headline,
    Mapped,
    cells_at,
)
from sweeplab.views.subjects.histories import bands

_LEAST_NARROWING = 0.1  # below which a posterior is much like its prior
_SHOWN = "filtered", "smoothed", "smoothed_low", "smoothed_high"


def _named(data: xr.Dataset, suffix: str) -> list[str]:
    return [name.removesuffix(suffix) for name in cubes.results_of(data) if name.endswith(suffix)]


def _inferred(data: xr.Dataset) -> list[str]:
    """The parameters that have a prior. One that is held has no spread."""
    return [name for name in _named(data, "_narrowing") if (data[f"{name}_se"] > 0).any()]


def _marginals(cell: xr.Dataset) -> Plot:
    charts = []
    for name in _inferred(cell):
        bars = marks.histogram(marks.floats(cell[f"{name}_draws"]))
        ends = [cubes.setting(cell, f"{name}_{end}") for end in ("low", "high")]
        layers = [
            bars,
            marks.line(ends, [0, 0], "95% interval", width=5),
            marks.dots(cubes.setting(cell, name), 0, "median", marks.INK, fill="white", size=9),
        ]
        title, top = phrases(f"Posterior of {name}", selection(cell)), bars.range(1)[1]
        limits = -0.06 * top, 1.04 * top
        charts.append(chart(layers, title, name, "density", 240, padding=0.04, ylim=limits))
    return panels(charts or [chart([], "Every parameter is held")])


def _hidden_states(cell: xr.Dataset) -> Plot:
    charts, time = [], cell["time"]
    for name in _named(cell, "_smoothed"):
        filtered, smoothed, low, high = (cell[f"{name}_{kind}"].compute() for kind in _SHOWN)
        layers = [
            *bands(time, low, high, "smoothed, with 95% band"),
            marks.line(time, filtered, "filtered", marks.ORANGE, width=1),
            marks.line(time, smoothed, "smoothed, with 95% band"),
        ]
        title = phrases(f"The state {name}", selection(cell))
        charts.append(chart(layers, title, "year" if time.dtype.kind == "M" else "time", name, 290))
    return panels(charts)


def _posteriors(data: xr.Dataset) -> Findings:
    names, evidence = _inferred(data), done(data, "log_evidence")
    if len(evidence) == 1 and names:
        parts = [
            "{} = {} ({} to {})".format(
                name, *(number(done(data, name + end)[0]) for end in ("", "_low", "_high"))
            )
            for name in names
        ]
        yield Finding(f"The posterior medians and 95% intervals are {listed(parts, 50)}.")
    elif names:
        parts = [f"that of {name} {span(done(data, name))}" for name in names]
        yield Finding(f"Of the posterior medians, {listed(parts, 50)}.")
    if len(evidence) > 1 and np.isfinite(evidence).any():
        best = int(np.nanargmax(evidence))
        yield Finding(
            f"The log evidence {span(evidence)}, and is greatest at {cell_name(data, best)}. It "
            "compares only cells that have the same data.",
            cells=cells_at(data, [best]),
        )
    if vague := [n for n in names if (done(data, f"{n}_narrowing") < _LEAST_NARROWING).all()]:
        yield Finding(f"The data hardly narrow the prior of {listed(vague, 50)}.", True)


def entries_of(cube: xr.Dataset) -> list[Entry]:
    if "model" not in cube.attrs or not cubes.has(cube, "log_evidence", "effective_draws"):
        return []
    names = _inferred(cube)
    estimates = [name + end for name in names for end in ("", "_low", "_high")]
    mapped = ["log_evidence", *(stored_name(cube, name) for name in names)]
    return [
        Headline((*estimates, "log_evidence", "log_evidence_se")),
        Finder((), _posteriors),
        *(Mapped((name,)) for name in mapped if cubes.cell_count(cube) > 1),
        CellView(
            (),
            name="marginals",
            title="Posterior of each parameter",
            caption="Histograms of the posterior's draws. Held parameters are left out.",
            view=_marginals,
            most=1,
        ),
        CellView(
            (),
            name="states",
            title="Hidden states",
            caption="The filtered state uses the data up to each time, and the smoothed state all "
            "of them.",
            view=_hidden_states,
            most=1,
            applies=lambda cell: bool(_named(cell, "_smoothed")),
        ),
    ]

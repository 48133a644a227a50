"""Plain sentences about a cube, computed from its cells."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import (
    aside,
    count,
    listed,
    shares,
    shown,
    span,
    symbol,
    units_of,
)
from sweeplab.views.subjects import entries_for
from sweeplab.views.subjects.entries import Finder, Finding, Findings
from sweeplab.views.summary import troubles
from sweeplab.views.summary.faults import contained
from sweeplab.views.summary.ranking import ranking_findings
from sweeplab.views.summary.tables import main_results

_MOST_SUMMARISED = 200_000
_MOST_RESULTS = 12


def summarise(cube: xr.Dataset) -> tuple[str, list[Finding], xr.Dataset]:
    """What the cube is, what it shows, and the cells from which that was worked out."""
    sample = cubes.thinned(cube, _MOST_SUMMARISED)
    if "status" in sample:
        sample = sample.assign(status=sample["status"].compute())
    return about(cube), _findings(cube, sample), sample


def about(cube: xr.Dataset) -> str:
    analysis = (
        str(cube.attrs.get("analysis", "")).removeprefix("sweeplab.").removeprefix("__main__.")
    )
    if "status" not in cube:
        return analysis
    axes = " × ".join(f"{symbol(cube, a)} ({cube.sizes[a]:,})" for a in cubes.axes_of(cube))
    return f"{analysis}, {count(cubes.cell_count(cube), 'cell')}" + f": {axes}" * bool(axes)


def subject_findings(cube: xr.Dataset) -> list[Finding]:
    """What the subjects say of a cube, without the sentences that every cube gets."""
    finders = [entry.find for entry in entries_for(cube, Finder)]
    return _found(finders, cubes.thinned(cube, _MOST_SUMMARISED))


def _found(finders: list[Callable[[xr.Dataset], Findings]], data: xr.Dataset) -> list[Finding]:
    found: list[Finding] = []
    faults: list[str] = []
    for finder in finders:
        with contained("A finding", faults.append):
            found += finder(data)
    return found + [Finding(sentence, True) for sentence in faults]


def _findings(cube: xr.Dataset, sample: xr.Dataset) -> list[Finding]:
    """`sample` is the whole cube, or evenly spaced cells of one that is too large to read."""
    progress = list(troubles.progress(cube)) if "status" in cube else []  # which qualifies the rest
    if not cubes.is_done(sample):
        return progress
    found = subject_findings(sample) if entries_for(cube, Finder) else _found([_extremes], sample)
    found += _found([ranking_findings, troubles.flags], sample)
    if cubes.cell_count(sample) < cubes.cell_count(cube):
        cells = f"{cubes.cell_count(sample):,} evenly spaced cells of {cubes.cell_count(cube):,}"
        found.append(Finding(f"Shares and ranges are those of {cells}.", True))
    return progress + sorted(found, key=lambda finding: finding.is_caveat)


def _extremes(data: xr.Dataset) -> Findings:
    names = main_results(data)
    data = cubes.loaded(data, *names[:_MOST_RESULTS])
    for name in names[:_MOST_RESULTS]:
        values, kind = done(data, name), cubes.kind(data[name])
        if cubes.is_numeric(data[name]):
            text = f"{name}{aside(units_of(data, name))} {span(values)}"
            if "runs" in span(values):
                text += f", and is greatest at {cell_name(data, int(np.nanargmax(values)))}"
            yield Finding(text + ".")
        elif kind in ("text", "boolean"):
            yield Finding(f"{name} is {shares(np.array([shown(v, kind) for v in values]))}.")
    if rest := names[_MOST_RESULTS:]:
        yield Finding(f"The cube also holds {listed(rest, 100)}.")

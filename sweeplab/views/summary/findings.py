"""Plain sentences about a cube, computed from its cells."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract.flags import flag_phrases
from sweeplab.store.failure import message_of
from sweeplab.store.layout import FAILED
from sweeplab.store.reading import tally
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import (
    aside,
    count,
    selection,
    shares,
    shortened,
    shown,
    span,
    symbol,
    units_of,
)
from sweeplab.views.subjects import entries_for
from sweeplab.views.subjects.entries import Finder, Finding, Findings
from sweeplab.views.summary.ranking import ranking_findings
from sweeplab.views.summary.tables import main_results

_MOST_SUMMARISED = 200_000
_MOST_FAILURES_READ = 200
_MOST_CAUSES = 3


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


def _findings(cube: xr.Dataset, sample: xr.Dataset) -> list[Finding]:
    """`sample` is the whole cube, or evenly spaced cells of one that is too large to read."""
    progress = list(_progress(cube)) if "status" in cube else []  # which qualifies all the rest
    if not cubes.is_done(sample):
        return progress
    finders = [entry.find for entry in entries_for(cube, Finder)] or [_extremes]
    found = [finding for finder in finders for finding in finder(sample)]
    found += ranking_findings(sample)
    found += _flags(sample)
    found += _input_flags(sample)
    if cubes.cell_count(sample) < cubes.cell_count(cube):
        cells = f"{cubes.cell_count(sample):,} evenly spaced cells of {cubes.cell_count(cube):,}"
        found.append(Finding(f"Shares and ranges are those of {cells}.", True))
    return progress + sorted(found, key=lambda finding: finding.is_caveat)


def _progress(cube: xr.Dataset) -> Findings:
    cells = tally(cube)
    if cells.pending:
        text = f"The sweep is unfinished: {cells.pending:,} of {sum(cells):,} cells are pending."
        rest = " What follows holds for the other cells only." * bool(cells.done)
        remedy = "To complete it, run it again with a grid that holds every value of its axes."
        yield Finding(f"{text}{rest} {remedy}", True)
    if cells.failed:
        causes = " ".join(islice(_causes(cube), _MOST_CAUSES))
        yield Finding(f"{cells.failed:,} of {count(sum(cells), 'cell')} failed. {causes}", True)


def _causes(cube: xr.Dataset) -> Iterator[str]:
    """One failed cell for each message, among evenly spaced ones. Numbers make no new message."""
    status = cube["status"].to_numpy()
    failed = np.flatnonzero(status == FAILED)
    failed = failed[:: -(-failed.size // _MOST_FAILURES_READ)]
    places = np.unravel_index(failed, status.shape) if status.ndim else ()
    at = {axis: xr.Variable("row", p) for axis, p in zip(cubes.axes_of(cube), places, strict=True)}
    messages = pd.Series(cube["failure"].variable.isel(at).to_numpy().ravel().tolist())
    messages = messages.map(message_of)
    for row in messages.str.replace(r"[-+\d.]+", "", regex=True).drop_duplicates().index.tolist():
        where = selection(cube.isel({axis: int(p[row]) for axis, p in at.items()}))
        yield f"At {where}: " * bool(where) + shortened(messages[row], 400).removesuffix(".") + "."


def _input_flags(data: xr.Dataset) -> Findings:
    texts = set(data["input_flags"].to_numpy().flat) if "input_flags" in data.coords else ()
    if phrases := sorted({phrase for text in texts for phrase in flag_phrases(text)}):
        caveats = shortened("; ".join(phrases), 400)
        yield Finding(f"Some inputs were flagged (see input_flags): {caveats}.", True)


def _flags(data: xr.Dataset) -> Findings:
    if "flags" not in cubes.scalars_of(data):
        return
    flags = done(data, "flags")
    phrases: Counter[str] = Counter()
    for text, cells in Counter(flags.tolist()).items():
        phrases.update(dict.fromkeys(flag_phrases(text), cells))
    if phrases and len(flags) == 1:
        yield Finding(f"Flagged: {'; '.join(phrases)}.", True)
    elif phrases:
        parts = [f"{shortened(p, 200)} ({cells:,})" for p, cells in phrases.most_common(8)]
        flagged = np.count_nonzero(flags != "")
        yield Finding(f"{flagged:,} of {len(flags):,} cells are flagged: {'; '.join(parts)}.", True)


def _extremes(data: xr.Dataset) -> Findings:
    names = main_results(data)[:5]
    data = cubes.loaded(data, *names)
    for name in names:
        values, kind = done(data, name), cubes.kind(data[name])
        if cubes.is_numeric(data[name]):
            text = f"{name}{aside(units_of(data, name))} {span(values)}"
            if "runs" in span(values):
                text += f", and is greatest at {cell_name(data, int(np.nanargmax(values)))}"
            yield Finding(text + ".")
        elif kind in ("text", "boolean"):
            yield Finding(f"{name} is {shares(np.array([shown(v, kind) for v in values]))}.")

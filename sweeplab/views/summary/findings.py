"""Plain sentences about a cube, computed from its cells."""

from collections import Counter

import numpy as np
import xarray as xr

from sweeplab.store.layout import FAILED
from sweeplab.store.reading import tally
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import count, selection, shares, shortened, shown, span, symbol
from sweeplab.views.subjects import entries_for
from sweeplab.views.subjects.entries import Finder, Finding, Findings
from sweeplab.views.summary.tables import headline_results

_MOST_SUMMARISED = 200_000


def summarise(cube: xr.Dataset) -> tuple[str, list[Finding], xr.Dataset]:
    """What the cube is, what it shows, and the cells from which that was worked out."""
    sample = cubes.thinned(cube, _MOST_SUMMARISED)
    if "status" in sample:
        sample = sample.assign(status=sample["status"].compute())
    return about(cube), _findings(cube, sample), sample


def about(cube: xr.Dataset) -> str:
    analysis = str(cube.attrs.get("analysis", "")).removeprefix("sweeplab.")
    if "status" not in cube:
        return analysis
    axes = " × ".join(f"{symbol(cube, a)} ({cube.sizes[a]:,})" for a in cubes.axes_of(cube))
    return f"{analysis}, {count(cubes.cell_count(cube), 'cell')}" + f": {axes}" * bool(axes)


def _findings(cube: xr.Dataset, sample: xr.Dataset) -> list[Finding]:
    """`sample` is the whole cube, or evenly spaced cells of one that is too large to read."""
    found = list(_progress(cube)) if "status" in cube else []
    if not cubes.is_done(sample):
        return found
    finders = [entry.find for entry in entries_for(cube, Finder)] or [_extremes]
    found += [finding for finder in finders for finding in finder(sample)]
    found += _flags(sample)
    found += _input_flags(sample)
    if cubes.cell_count(sample) < cubes.cell_count(cube):
        cells = f"{cubes.cell_count(sample):,} evenly spaced cells of {cubes.cell_count(cube):,}"
        found.append(Finding(f"Shares and ranges are those of {cells}.", True))
    return found


def _progress(cube: xr.Dataset) -> Findings:
    cells = tally(cube)
    if cells.pending:
        text = f"The sweep is unfinished: {cells.pending:,} of {sum(cells):,} cells are pending."
        yield Finding(text + " Run it again to complete it.", True)
    if cells.failed:
        status = cube["status"].to_numpy()
        first = np.unravel_index((status == FAILED).argmax(), status.shape)
        cell = cube.isel(dict(zip(cubes.axes_of(cube), first, strict=True)))
        where = f", at {selection(cell)}," if cubes.axes_of(cube) else ""
        message = shortened(str(cell["failure"].to_numpy()), 400)
        text = f"{cells.failed:,} of {count(sum(cells), 'cell')} failed. The first{where} says: "
        yield Finding(text + message, True)


def _input_flags(data: xr.Dataset) -> Findings:
    texts = set(data["input_flags"].to_numpy().flat) if "input_flags" in data.coords else ()
    if phrases := sorted({phrase for text in texts for phrase in cubes.flag_phrases(text)}):
        caveats = shortened("; ".join(phrases), 400)
        yield Finding(f"Some inputs were flagged (see input_flags): {caveats}.", True)


def _flags(data: xr.Dataset) -> Findings:
    if "flags" not in cubes.scalars_of(data):
        return
    flags = done(data, "flags")
    phrases: Counter[str] = Counter()
    for text, cells in Counter(flags.tolist()).items():
        phrases.update(dict.fromkeys(cubes.flag_phrases(text), cells))
    if phrases and len(flags) == 1:
        yield Finding(f"Flagged: {'; '.join(phrases)}.", True)
    elif phrases:
        parts = [f"{shortened(p, 200)} ({cells:,})" for p, cells in phrases.most_common(8)]
        flagged = np.count_nonzero(flags != "")
        yield Finding(f"{flagged:,} of {len(flags):,} cells are flagged: {'; '.join(parts)}.", True)


def _extremes(data: xr.Dataset) -> Findings:
    names = headline_results(data)[:5]
    data = cubes.loaded(data, *names)
    for name in names:
        values, kind = done(data, name), cubes.kind(data[name])
        if cubes.is_numeric(data[name]):
            text = f"{name} {span(values)}"
            if "runs" in span(values):
                text += f", and is greatest at {cell_name(data, int(np.nanargmax(values)))}"
            yield Finding(text + ".")
        elif kind in ("text", "boolean"):
            yield Finding(f"{name} is {shares(np.array([shown(v, kind) for v in values]))}.")

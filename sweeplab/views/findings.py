"""Plain sentences about a cube, computed from its cells."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweeplab.store.layout import DONE, FAILED
from sweeplab.store.reading import tally
from sweeplab.views import cubes
from sweeplab.views.tables import headline_results
from sweeplab.views.wording import count, listed, number, selection, share, shortened, shown


class Finding(NamedTuple):
    text: str
    is_caveat: bool = False


Findings = Iterator[Finding]
Finder = Callable[[xr.Dataset], Findings]
FINDERS: list[tuple[tuple[str, ...], Finder]] = []
LEVEL = 0.05


def finds(*needs: str) -> Callable[[Finder], Finder]:
    """Register sentences for the cubes that hold these results."""

    def register(finder: Finder) -> Finder:
        FINDERS.append((needs, finder))
        return finder

    return register


def findings(cube: xr.Dataset, sample: xr.Dataset) -> list[Finding]:
    """`sample` is the whole cube, or evenly spaced cells of one that is too large to read."""
    found = list(_progress(cube)) if "status" in cube else []
    if not cubes.is_done(sample):
        return found
    finders = [finder for needs, finder in FINDERS if cubes.has(cube, *needs)] or [_extremes]
    found += [finding for finder in finders for finding in finder(sample)]
    found += _flags(sample)
    found += _input_flags(sample)
    if cubes.cell_count(sample) < cubes.cell_count(cube):
        cells = f"{cubes.cell_count(sample):,} evenly spaced cells of {cubes.cell_count(cube):,}"
        found.append(Finding(f"Shares and ranges are those of {cells}.", True))
    return found


def done(data: xr.Dataset, name: str) -> NDArray[Any]:
    """A scalar result's values in the cells that are done."""
    values = data.variables[cubes.stored_name(data, name)].compute()
    if "status" not in data:
        return np.asarray(values).ravel()
    status = data.variables["status"]
    return np.extract(np.asarray(status) == DONE, np.asarray(values.set_dims(status.sizes)))


def cell_name(data: xr.Dataset, rank: int, without: list[Any] | None = None) -> str:
    """Name one of the cells that are done."""
    position = np.argwhere(np.asarray(data["status"]) == DONE)[rank] if "status" in data else ()
    held = [a for a in data.attrs.get("axes", ()) if a not in data.dims] if without is None else []
    return selection(data.isel(dict(zip(cubes.axes_of(data), position, strict=True))), held)


def span(values: NDArray[Any]) -> str:
    known = values[~np.isnan(values)]
    if not known.size:
        return "has no value"
    low, high = number(known.min()), number(known.max())
    return f"is {low}" if low == high else f"runs from {low} to {high}"


def by_case(data: xr.Dataset, *names: str) -> tuple[xr.Dataset, str]:
    """One cell a case, and where the other axes are held."""
    axis = cubes.case_axis(data)
    chosen = cubes.loaded(cubes.centre(data, [axis]), *names)
    return chosen, selection(chosen, [axis])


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


def shares(names: NDArray[Any], noun: str = "cell") -> str:
    counted = Counter(names.tolist()).most_common()
    if len(names) == 1:
        return shortened(str(names[0]), 200)
    if len(counted) == 1:
        return f"{shortened(str(names[0]), 200) or 'empty'} in all {count(len(names), noun)}"
    parts = [f"{shortened(str(n), 200) or 'empty'} in {share(k, len(names))}" for n, k in counted]
    return f"{listed(parts)} of {count(len(names), noun)}"

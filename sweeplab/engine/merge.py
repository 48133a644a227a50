"""`merge`: join cubes of one sweep, as when several machines have each run a part."""

import math
import os
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.engine.chunking import chunk_shape
from sweeplab.engine.compare import Tolerances, first_difference, tolerances, unequal
from sweeplab.engine.files_read import record_files
from sweeplab.engine.merge_layout import describe, merged_layout, refuse
from sweeplab.engine.merge_sources import Cube, Source
from sweeplab.engine.provenance import data_fingerprint
from sweeplab.engine.schema import Schema
from sweeplab.errors import InputError
from sweeplab.store.addresses import locate
from sweeplab.store.cells import Cells, Chunk, Rows
from sweeplab.store.kinds import Array, blank, recast
from sweeplab.store.layout import (
    DONE,
    FAILED,
    PENDING,
    Layout,
    read_root,
    refuse_foreign,
    write_notes,
)
from sweeplab.store.publishing import clear, publish
from sweeplab.store.reading import open_location
from sweeplab.store.root import VERSION

_CHUNK_CELLS = 2**10  # for a cube that was never stored, and whose cells may be slow


def merge(
    cubes: Iterable[Cube],
    store: str | os.PathLike[str] | None = None,
    *,
    unchecked: str | Collection[str] = (),
) -> xr.Dataset:
    """Join cubes of the same analysis into one, which a sweep can resume and extend.

    Cubes are refused, and nothing is written, if their code, axes, fixed arguments, cases or
    files differ, or if a cell that two have finished has different results.

    Parameters
    ----------
    cubes : list of str, path or xarray.Dataset
        They are only read.
    store : str or path, optional
        A folder or an s3:// address. A cube that is already there is joined too. Without it, the
        result stays in memory.
    unchecked : str or list of str
        Results that are not meant to repeat, beyond those that the sweeps found by themselves.

    Returns
    -------
    xarray.Dataset
        All labels of all cubes. Cells that none has computed are pending.

    Examples
    --------
    >>> from sweeplab import sweep
    >>> def square(x):
    ...     return {"y": x**2}
    >>> parts = [sweep(square, {"x": xs}, workers=1) for xs in ([1, 2], [3])]
    >>> merge(parts).y.values.tolist()
    [1.0, 4.0, 9.0]
    """
    if isinstance(cubes, str | os.PathLike | xr.Dataset | xr.DataArray) or not (
        given := list(cubes)
    ):
        raise InputError("merge() takes a list of cubes, and then the store to join them in.")
    location = locate(store)
    if root := read_root(location):
        refuse_foreign(location, root)
    with location.lock(uuid.uuid4().hex):
        root = read_root(location)
        own = [Source(location.address, "")] if root and root.attrs["results"] else []
        others = [Source(cube, f"cube {number}") for number, cube in enumerate(given, 1)]
        others = [source for source in others if source.name != location.address]
        if not (sources := own + [source for source in others if source.results]):
            raise InputError("No cell of these cubes has succeeded, so there is nothing to merge.")
        layout = merged_layout(sources)
        layout.attrs["data_fingerprint"] = data_fingerprint(
            layout.attrs, layout.records, layout.axes
        )
        layout.cell_chunks = root.chunks() if root and own else _chunks(layout, sources)
        notes = _notes(sources, bool(own))
        allowed = tolerances(notes, [unchecked] if isinstance(unchecked, str) else unchecked)
        holders = _holders(layout, sources)
        for chunk, sharing in holders.items():
            if len(sharing) > 1:
                _joined(layout, chunk, sharing, allowed)
        if not own:
            clear(location, layout)
        write_notes(location, notes)
        for record in (record for source in others for record in source.files):
            record_files(location, record)
        publish(location, layout)
        cells = Cells(location)
        for chunk, sharing in holders.items():
            cells.write(_joined(layout, chunk, [s for s in sharing if s not in own], allowed))
        return open_location(location)


def _chunks(layout: Layout, sources: list[Source]) -> tuple[int, ...]:
    sizes = [math.prod(s.cube["status"].encoding.get("chunks", [_CHUNK_CELLS])) for s in sources]
    most = Schema(layout.results, layout.sizes, {}).most_cells
    return chunk_shape(tuple(layout.sizes[axis] for axis in layout.axes), min(max(sizes), most))


def _notes(sources: list[Source], is_extended: bool) -> dict[str, Any]:
    notes = dict(sources[0].notes)
    if not is_extended:
        notes["identity"] = uuid.uuid4().hex
    for key in ("unchecked", "processors"):
        if any(key in source.notes for source in sources):
            notes[key] = sorted({item for source in sources for item in source.notes.get(key, ())})
    for name, share in (pair for s in sources for pair in s.notes.get("scatter", {}).items()):
        known = notes.get("scatter", {})
        notes["scatter"] = known | {name: max(share, known.get(name, 0))}
    if "upstream" in notes and not is_extended:  # each machine had its own copy of the inputs
        notes["upstream"] = notes["upstream"] | {"identity": None}
    return notes


def _holders(layout: Layout, sources: list[Source]) -> dict[Chunk, list[Source]]:
    """The sources that have cells in each chunk of the merged cube."""
    holders: dict[Chunk, list[Source]] = defaultdict(list)
    for source in sources:
        chunks: set[Chunk] = set()
        for positions in source.occupied():
            rows = [
                positions[axis] // n
                for axis, n in zip(layout.axes, layout.cell_chunks, strict=True)
            ]
            chunks |= {*map(tuple, np.unique(rows, axis=1).T.tolist())} if rows else {()}
        for chunk in chunks:
            holders[chunk].append(source)
    return holders


def _joined(layout: Layout, chunk: Chunk, sources: list[Source], allowed: Tolerances) -> list[Rows]:
    """Each source's cells in a chunk, without those that an earlier one has finished."""
    parts: list[Rows] = []
    finished: dict[tuple[int, ...], tuple[Rows, int]] = {}
    for source in sources:
        rows = _rows(layout, chunk, source)
        keys = (
            [tuple(position) for position in rows.positions.T.tolist()] if len(sources) > 1 else []
        )
        is_new = np.ones(len(rows.messages), bool)
        for row, key in enumerate(keys):
            if key in finished:
                is_new[row] = False
                if rows.messages[row] == "":
                    _compare(layout, source, finished[key], (rows, row), allowed)
            elif rows.messages[row] == "":
                finished[key] = rows, row
        values = {name: column[is_new] for name, column in rows.values.items()}
        parts.append(Rows(rows.positions[:, is_new], values, rows.messages[is_new]))
    return parts


def _compare(
    layout: Layout,
    source: Source,
    first: tuple[Rows, int],
    second: tuple[Rows, int],
    allowed: Tolerances,
) -> None:
    versions = [
        layout.attrs["code_versions"][int(rows.values[VERSION][i])] for rows, i in (first, second)
    ]
    for name, field in layout.results.items():
        result = field.attrs.get("result", name)
        old, new = (rows.values[name][i, ...] for rows, i in (first, second))
        is_comparable = all(result in v["results"] for v in versions)
        if (
            is_comparable
            and old.tobytes() != new.tobytes()
            and unequal(old, new, allowed.get(result, 0)).any()
        ):
            what, was, now = first_difference(name, old, new)
            where = describe(layout, layout.axes, first[0].positions[:, first[1]])
            refuse(source, f"at {where}, {what} is {now} there, and {was} before")


def _rows(layout: Layout, chunk: Chunk, source: Source) -> Rows:
    indices = {
        axis: np.flatnonzero(source.places[axis] // length == i)
        for axis, length, i in zip(layout.axes, layout.cell_chunks, chunk, strict=True)
    }
    status = source.read("status", indices)
    has_run = status != PENDING
    found, count = np.argwhere(has_run).T, int(has_run.sum())
    rows = [source.places[a][indices[a][i]] for a, i in zip(layout.axes, found, strict=True)]
    messages = np.full(count, "", object)
    if (status == FAILED).any():
        texts = source.read("failure", indices)[has_run]
        messages = np.where(
            status[has_run] == DONE, "", np.where(texts == "", "Its message is lost.", texts)
        )
    values = dict(_results(layout, source, indices, has_run))
    return Rows(np.array(rows, np.int64).reshape(len(rows), count), values, messages.astype(object))


def _results(
    layout: Layout, source: Source, indices: dict[str, Array], has_run: Array
) -> Iterator[tuple[str, Array]]:
    count = int(has_run.sum())
    for name, field in layout.results.items():
        values = blank(field.kind, (count, *(layout.sizes[dim] for dim in field.dims)))
        if name in source.results:
            place = np.ix_(np.arange(count), *(source.places[dim] for dim in field.dims))
            values[place] = recast(source.read(name, indices)[has_run], field.kind)
        yield name, values
    known = [version["fingerprint"] for version in layout.attrs["code_versions"]]
    places = np.array([known.index(v["fingerprint"]) for v in source.attrs["code_versions"]], float)
    own = source.read(VERSION, indices)[has_run] if len(places) > 1 else np.zeros(count)
    yield VERSION, places[np.nan_to_num(own).astype(int)]

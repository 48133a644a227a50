"""Creating, extending and rearranging a cube, so that a kill at any moment loses nothing.

Readers go by the consolidated metadata, which is written last and in one piece. Until then they
see the old cube, whose files are only ever added to.
"""

import itertools
import math
import re
import uuid
from collections.abc import Iterator

import numpy as np

from sweeplab.errors import StoreError
from sweeplab.store.cells import Cells, Rows
from sweeplab.store.kinds import blank, recast
from sweeplab.store.layout import DONE, RESERVED, Layout, chunk_index, read_root, storable
from sweeplab.store.location import ROOT, Location
from sweeplab.store.rendering import NAMINGS, data_type, fields_of, other_naming, render
from sweeplab.store.root import VERSION, Root
from sweeplab.store.whole_cube import edition_key

_SMALL_CHUNKS, _SMALL_BYTES = 4, 2**24
_COPIED_BYTES = 2**26


def clear(location: Location, layout: Layout) -> None:
    """Remove an old cube's arrays to make room for `layout`, and leave any other file."""
    location.remove(ROOT)
    location.write({edition_key(NAMINGS[0][0]): uuid.uuid4().bytes})
    location.remove(edition_key(NAMINGS[1][0]))
    needed = {*RESERVED, *layout.records, *fields_of(layout)}
    for name in location.children():
        # A group there is no array of ours, but another cube that is stored inside this one.
        metadata = location.read(f"{name}/{ROOT}")
        if name in needed or (metadata and not re.search(rb'"node_type":\s*"group"', metadata)):
            location.remove_array(name)


def publish(location: Location, layout: Layout, spare_readers: bool = True) -> None:
    """Create or extend a cube. No task may be writing to it.

    New axes, chunks or types of results take a copy of its cells, under other file names. If it is
    small, the earlier files stay, to `spare_readers` who have it open.
    """
    names = [*RESERVED, *layout.records, *fields_of(layout)]
    if location.ignores_case() and len({name.lower() for name in names}) < len(names):
        raise StoreError(f"This disk ignores letter case, so it confuses two of {sorted(names)}.")
    before = read_root(location)
    is_copied = before is not None and not _fits(before, layout)
    naming = before.naming() if before else NAMINGS[0]
    naming = other_naming(naming) if is_copied else naming
    (files,) = location.together([render(layout, before, naming)])
    after = Root.parse(root := files.pop(ROOT))
    if before and is_copied:
        _retire(location, [*RESERVED, *after.per_cell], naming)
        _copy(Cells(location, before), Cells(location, after))
    elif before and _is_wider(before, after):
        _fill_in(Cells(location, before), Cells(location, after))
    location.write({k: v for k, v in files.items() if before is None or location.read(k) != v})
    if location.read(ROOT) != root:
        location.write({ROOT: root})
    if before and is_copied and not (spare_readers and _is_small(Cells(location, before))):
        _retire(location, [*RESERVED, *before.per_cell], before.naming())


def _fits(before: Root, layout: Layout) -> bool:
    return (tuple(before.attrs["axes"]), before.chunks()) == (
        layout.axes,
        layout.cell_chunks,
    ) and all(
        before.arrays[name]["data_type"] == data_type(blank(field.kind, ()))
        and len(before.chunks(name)) == len(layout.axes) + len(field.dims)
        for name, field in layout.results.items()
        if name in before.per_cell
    )


def _is_small(cells: Cells) -> bool:
    size = len(cells.written) * math.prod(cells.chunks) * cells.bytes_per_cell
    return len(cells.written) <= _SMALL_CHUNKS and size <= _SMALL_BYTES


def _retire(location: Location, arrays: list[str], naming: tuple[str, str]) -> None:
    location.write({edition_key(naming[0]): uuid.uuid4().bytes})
    for name in arrays:
        location.remove(*(k for k in location.keys(name) if chunk_index(k, naming) is not None))


def _copy(old: Cells, new: Cells) -> None:
    """New axes come last, and the old cells stand at their first label."""
    names = {old.result_name(name): name for name in old.root.per_cell}
    waiting: list[Rows] = []
    for chunk in sorted(old.written, key=lambda chunk: chunk[::-1]):
        rows = old.read_chunk(chunk)
        count = len(rows.messages)
        added = np.zeros((len(new.shape) - len(old.shape), count), np.int64)
        values = {}
        for name in new.root.per_cell:
            kind, inner = new.kind(name), new.arrays[name].shape[len(new.shape) :]
            values[name] = blank(kind, (count, *inner))
            if source := names.get(new.result_name(name)):
                column = rows.values[source]
                if column.ndim == values[name].ndim:  # or else it was always None
                    values[name][tuple(map(slice, column.shape))] = recast(column, kind)
            elif name == VERSION:
                values[name][:] = 0
        waiting.append(Rows(np.concatenate([rows.positions, added]), values, rows.messages))
        if sum(len(part.messages) for part in waiting) * new.bytes_per_cell > _COPIED_BYTES:
            new.write(waiting)
            waiting = []
    new.write(waiting)


def _is_wider(before: Root, after: Root) -> bool:
    rank = len(before.chunks())
    return before.attrs["sweeplab_format"] == 1 or any(
        name not in before.per_cell
        or before.arrays[name]["shape"][rank:] != after.arrays[name]["shape"][rank:]
        for name in after.per_cell
    )


def _fill_in(old: Cells, new: Cells) -> None:
    """Write the chunks of added dates and results for the old cells, so that a loss can be seen."""
    location = new.location
    for name in new.root.per_cell:
        array, is_new = new.arrays[name], name not in old.root.per_cell
        found = (
            set() if is_new else {chunk_index(k, new.root.naming()) for k in location.keys(name)}
        )
        for chunk in old.written:
            operations = []
            for index in _added(old, new, name, chunk):
                if index not in found:
                    region = new.region(index, name)
                    values = blank(new.kind(name), tuple(s.stop - s.start for s in region))
                    if name == VERSION:
                        values[new.read("status", region) == DONE] = 0
                    operations.append(new.put(array, region, storable(values)))
            location.together(operations)


def _added(old: Cells, new: Cells, name: str, chunk: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """The chunks that may be missing without having been lost."""
    counts = new.arrays[name].cdata_shape[len(chunk) :]
    due: tuple[int, ...] | None = None
    if name in old.root.per_cell:
        is_whole = old.root.attrs["sweeplab_format"] > 1
        due = old.arrays[name].cdata_shape[len(chunk) :] if is_whole else (1,) * len(counts)
    for inner in itertools.product(*map(range, counts)):
        if due is None or any(i >= count for i, count in zip(inner, due, strict=True)):
            yield (*chunk, *inner)

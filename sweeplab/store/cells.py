"""Reading and writing cells, a chunk at a time."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from zarr import AsyncArray
from zarr.storage import StorePath

from sweeplab.store.kinds import MISSING, Array, blank
from sweeplab.store.layout import (
    DONE,
    FAILED,
    PENDING,
    WRITE_ALL,
    chunk_index,
    existing_root,
    open_arrays,
    read_array,
    storable,
)
from sweeplab.store.location import Location
from sweeplab.store.loop import gathered
from sweeplab.store.root import VERSION, Root

Chunk = tuple[int, ...]
_READ_AT_ONCE, _WRITTEN_BYTES = 64, 2**22


class Rows(NamedTuple):
    """Computed cells, one a row."""

    positions: Array  # (axes, cells): where each stands in the stored arrays
    values: Mapping[str, Array]
    messages: Array  # "" unless the cell failed


class Cells:
    """Writes whole chunks, so no two writers may be given cells of the same chunk at once."""

    def __init__(self, location: Location, root: Root | None = None) -> None:
        self.location, self.root = location, root or existing_root(location)
        self.arrays = open_arrays(location, self.root)
        self.shape: tuple[int, ...] = self.arrays["status"].shape
        self.chunks = self.root.chunks()
        attrs = self.root.attrs
        known = [version["fingerprint"] for version in attrs.get("code_versions", ())]
        self._version = known.index(attrs["code_fingerprint"]) if known else 0

    @functools.cached_property
    def written(self) -> list[Chunk]:
        """The chunks that held any cell when this was first asked. A cube may be mostly empty."""
        found = (chunk_index(key, self.root.naming()) for key in self.location.keys("status"))
        return sorted(index[: len(self.shape)] for index in found if index is not None)

    @property
    def bytes_per_cell(self) -> int:
        shapes = (self.arrays[name].shape[len(self.shape) :] for name in self.root.per_cell)
        return 8 + 8 * sum(map(math.prod, shapes))

    def kind(self, name: str) -> str:
        return str(self.arrays[name].attrs.get("kind", "text"))

    def result_name(self, name: str) -> str:
        """As the analysis returns it."""
        return str(self.arrays[name].attrs.get("result", name))

    def region(self, chunk: Chunk, name: str = "status") -> tuple[slice, ...]:
        array = self.arrays[name]
        return tuple(
            slice(index * size, min((index + 1) * size, length))
            for index, size, length in zip(chunk, array.chunks, array.shape, strict=True)
        )

    def corner(self, chunk: Chunk) -> Array:
        return np.asarray(np.multiply(chunk, self.chunks), np.int64)[:, None]

    def read(self, name: str, region: tuple[slice | int, ...]) -> Array:
        return self.location.together([read_array(self.location, self.arrays[name], region)])[0]

    def states(self, chunks: list[Chunk]) -> Iterator[tuple[Chunk, Array]]:
        status, location = self.arrays["status"], self.location
        for start in range(0, len(chunks), _READ_AT_ONCE):
            some = chunks[start : start + _READ_AT_ONCE]
            read = location.together(read_array(location, status, self.region(c)) for c in some)
            yield from zip(some, read, strict=True)

    def done(self, chunks: list[Chunk] | None = None) -> Iterator[Array]:
        """The positions of the cells that are done, a chunk at a time."""
        for chunk, status in self.states(self.written if chunks is None else chunks):
            yield np.argwhere(status == DONE).T + self.corner(chunk)

    def values(self, positions: Array) -> list[dict[str, Array]]:
        """The results of each cell, by the names that the analysis gives them."""
        names, found = self.root.per_cell, dict[int, dict[str, Array]]()
        results = [*map(self.result_name, names)]
        for rows in split_by_chunk(positions, self.chunks).values():
            first, last = positions[:, rows].min(axis=1), positions[:, rows].max(axis=1)
            region = tuple(map(slice, first.tolist(), (last + 1).tolist()))
            read = self.location.together(
                read_array(self.location, self.arrays[name], region) for name in names
            )
            for row in np.arange(positions.shape[1])[rows].tolist():
                at: Any = (*(positions[:, row] - first), ...)
                found[row] = {n: v[at].copy() for n, v in zip(results, read, strict=True)}
        return [found[row] for row in sorted(found)]

    def read_chunk(self, chunk: Chunk) -> Rows:
        """The cells of a chunk that are done or have failed."""
        names, region = ["status", "failure", *self.root.per_cell], self.region(chunk)
        status, messages, *columns = self.location.together(
            read_array(self.location, self.arrays[name], region) for name in names
        )
        has_run = status != PENDING
        lost = np.where(messages == "", "Its message is lost.", messages).astype(object)
        return Rows(
            np.argwhere(has_run).T + self.corner(chunk),
            {name: column[has_run] for name, column in zip(names[2:], columns, strict=True)},
            np.where(status == FAILED, lost, "")[has_run],
        )

    async def put(self, array: Any, region: tuple[slice, ...], values: Array) -> None:
        """zarr reads a chunk at the cube's edge before it writes it, and this one may be new."""
        plain = AsyncArray(array.metadata, StorePath(self.location.store, array.path), WRITE_ALL)
        await plain.setitem(region, values)

    def write(self, parts: Iterable[Rows]) -> None:
        by_chunk: dict[tuple[int, ...], list[Rows]] = defaultdict(list)
        for rows in parts:
            for chunk, chosen in split_by_chunk(rows.positions, self.chunks).items():
                values = {name: column[chosen] for name, column in rows.values.items()}
                by_chunk[chunk].append(
                    Rows(rows.positions[:, chosen], values, rows.messages[chosen])
                )
        waiting = list(by_chunk.items())
        count = min(max(_WRITTEN_BYTES // (self.bytes_per_cell * math.prod(self.chunks)), 1), 16)
        for start in range(0, len(waiting), count):
            some = waiting[start : start + count]
            self.location.together(self._write_chunk(self.region(c), rows) for c, rows in some)

    async def _write_chunk(self, region: tuple[slice, ...], pieces: list[Rows]) -> None:
        before = await read_array(self.location, self.arrays["status"], region)
        corner = np.array([part.start for part in region], int)[:, None]
        places = [flatten(rows.positions - corner, before.shape) for rows in pieces]
        status = before.flatten()
        for place, rows in zip(places, pieces, strict=True):
            status[place] = np.where((rows.messages == "") | (status[place] == DONE), DONE, FAILED)

        async def update(name: str, columns: list[Any], state: int) -> None:
            """Write the array that holds something for cells in `state`, and for no others."""
            array = self.arrays[name]
            inner = array.shape[len(region) :]
            kind = self.kind(name)
            if (before == state).any():
                stored = await read_array(self.location, array, region)
                chunk = stored.reshape(status.size, *inner).copy()
            else:
                chunk = blank(kind, (status.size, *inner))
            for place, column in zip(places, columns, strict=True):
                if column is not None:
                    chunk[place] = column
            chunk[status != state] = MISSING[kind]  # a kill may have left values there
            await array.setitem(region, storable(chunk.reshape((*before.shape, *inner))))

        defaults = {} if VERSION in self.root.attrs["results"] else {VERSION: self._version}
        updates = [
            update(name, [rows.values.get(name, defaults.get(name)) for rows in pieces], DONE)
            for name in self.root.per_cell
        ]
        if (before == FAILED).any() or (status == FAILED).any():
            updates.append(update("failure", [rows.messages for rows in pieces], FAILED))
        await gathered(updates)
        # Status goes last: until it is written, the next run computes these cells again.
        await self.arrays["status"].setitem(region, status.reshape(before.shape))


def flatten(positions: Array, shape: tuple[int, ...]) -> Array:
    """Row-major numbers for positions of shape (axes, cells), even where there is no axis."""
    if not shape:
        return np.zeros(positions.shape[1], np.intp)
    return np.asarray(np.ravel_multi_index(tuple(positions), shape))


def split_by_chunk(
    positions: Array, chunks: tuple[int, ...]
) -> dict[tuple[int, ...], Array | slice]:
    """Which of the cells at `positions` lie in each chunk."""
    indices = positions // np.array(chunks, int)[:, None]
    if not positions.shape[1]:
        return {}
    if (indices == indices[:, :1]).all():
        return {tuple(indices[:, 0].tolist()): slice(None)}
    numbers = flatten(indices, tuple(indices.max(axis=1) + 1))
    order = np.argsort(numbers, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    return {tuple(indices[:, group[0]].tolist()): group for group in groups}


def by_chunk(positions: Array, length: int) -> dict[int, Array]:
    """The indices into one axis's `positions`, grouped by the chunk in which they are stored."""
    indices = np.arange(len(positions))
    groups = split_by_chunk(positions[None], (length,))
    return {chunk: indices[rows] for (chunk,), rows in groups.items()}

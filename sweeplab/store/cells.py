"""Writing cells to their chunks, and finding chunks that are damaged."""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from sweeplab.errors import StoreError
from sweeplab.store.kinds import MISSING, Array, blank
from sweeplab.store.layout import DONE, FAILED, open_arrays, read_array, read_attrs, storable
from sweeplab.store.location import Location, locate


class Rows(NamedTuple):
    """Computed cells, one a row."""

    positions: Array  # (axes, cells): where each stands in the stored arrays
    values: Mapping[str, Array]
    messages: Array  # "" unless the cell failed


class CellWriter:
    """Writes whole chunks, so no two writers may be given cells of the same chunk at once."""

    def __init__(self, location: Location) -> None:
        self.location, self.arrays = location, open_arrays(location)
        self.results: list[str] = (read_attrs(location) or {})["results"]
        self.shape, self.chunks = self.arrays["status"].shape, self.arrays["status"].chunks

    def write(self, parts: Iterable[Rows]) -> None:
        by_chunk: dict[tuple[int, ...], list[Rows]] = defaultdict(list)
        for rows in parts:
            for chunk, chosen in split_by_chunk(rows.positions, self.chunks).items():
                values = {name: column[chosen] for name, column in rows.values.items()}
                by_chunk[chunk].append(
                    Rows(rows.positions[:, chosen], values, rows.messages[chosen])
                )
        for chunk, pieces in by_chunk.items():
            self._write_chunk(self.region(chunk), pieces)

    def region(self, chunk: tuple[int, ...]) -> tuple[slice, ...]:
        return tuple(
            slice(index * size, min((index + 1) * size, length))
            for index, size, length in zip(chunk, self.chunks, self.shape, strict=True)
        )

    def _write_chunk(self, region: tuple[slice, ...], pieces: list[Rows]) -> None:
        before = read_array(self.location, self.arrays["status"], region)
        corner = np.array([part.start for part in region], int)[:, None]
        places = [flatten(rows.positions - corner, before.shape) for rows in pieces]
        status = before.flatten()
        for place, rows in zip(places, pieces, strict=True):
            status[place] = np.where((rows.messages == "") | (status[place] == DONE), DONE, FAILED)

        def update(name: str, columns: list[Array | None], state: int) -> None:
            """Write the array that holds something for cells in `state`, and for no others."""
            array = self.arrays[name]
            inner = array.shape[len(region) :]
            kind = array.attrs.get("kind", "text")
            if (before == state).any():
                chunk = read_array(self.location, array, region).reshape(status.size, *inner).copy()
            else:
                chunk = blank(kind, (status.size, *inner))
            for place, column in zip(places, columns, strict=True):
                if column is not None:
                    chunk[place] = column
            chunk[status != state] = MISSING[kind]  # a kill may have left values there
            with self.location.explaining_errors():
                array[region] = storable(chunk.reshape((*before.shape, *inner)))

        # Status goes last: until it is written, the next run computes these cells again.
        for name in self.results:
            update(name, [rows.values.get(name) for rows in pieces], DONE)
        if (before == FAILED).any() or (status == FAILED).any():
            update("failure", [rows.messages for rows in pieces], FAILED)
        with self.location.explaining_errors():
            self.arrays["status"][region] = status.reshape(before.shape)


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


def repair(store: str | os.PathLike[str]) -> int:
    """Make the cells of damaged or lost chunks pending again, and return how many there are.

    Running the same sweep then computes only those.
    """
    location = locate(store)
    if read_attrs(location) is None:
        raise StoreError(f"There is no cube at {location.address}.")
    cells = 0
    with location.lock("repair"):
        writer = CellWriter(location)
        names = ["status", "failure", *writer.results]
        files: dict[tuple[int, ...], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name in names:
            for key in location.keys(name):
                prefix, *index = key.removeprefix(f"{name}/").split(".")
                if prefix == "c":
                    files[tuple(map(int, index[: len(writer.shape)]))][name].append(key)
        for chunk, keys in files.items():
            region = writer.region(chunk)
            if not _is_sound(writer, region, keys):
                for key in itertools.chain.from_iterable(keys[name] for name in names):
                    location.remove(key)
                cells += int(np.prod([part.stop - part.start for part in region]))
    return cells


def _is_sound(writer: CellWriter, region: tuple[slice, ...], keys: Mapping[str, list[str]]) -> bool:
    try:
        status = read_array(writer.location, writer.arrays["status"], region)
        for name in keys:
            read_array(writer.location, writer.arrays[name], region)
    except StoreError as error:
        if isinstance(error.__cause__, ValueError | RuntimeError):
            return False
        raise
    filled = [name for name in writer.results if writer.arrays[name].size]
    return not (status == DONE).any() or all(name in keys for name in filled)

"""Writing cells to their chunks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from sweeplab.store.kinds import MISSING, Array, blank
from sweeplab.store.layout import DONE, FAILED, existing_attrs, open_arrays, read_array, storable
from sweeplab.store.location import Location


class Rows(NamedTuple):
    """Computed cells, one a row."""

    positions: Array  # (axes, cells): where each stands in the stored arrays
    values: Mapping[str, Array]
    messages: Array  # "" unless the cell failed


class CellWriter:
    """Writes whole chunks, so no two writers may be given cells of the same chunk at once."""

    def __init__(self, location: Location) -> None:
        attrs = existing_attrs(location)
        self.location, self.arrays = location, open_arrays(location, attrs)
        self.results: list[str] = attrs["results"]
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
        together = self.location.together
        (before,) = together([read_array(self.location, self.arrays["status"], region)])
        corner = np.array([part.start for part in region], int)[:, None]
        places = [flatten(rows.positions - corner, before.shape) for rows in pieces]
        status = before.flatten()
        for place, rows in zip(places, pieces, strict=True):
            status[place] = np.where((rows.messages == "") | (status[place] == DONE), DONE, FAILED)

        async def update(name: str, columns: list[Array | None], state: int) -> None:
            """Write the array that holds something for cells in `state`, and for no others."""
            array = self.arrays[name]
            inner = array.shape[len(region) :]
            kind = array.attrs.get("kind", "text")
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

        updates = [
            update(name, [rows.values.get(name) for rows in pieces], DONE) for name in self.results
        ]
        if (before == FAILED).any() or (status == FAILED).any():
            updates.append(update("failure", [rows.messages for rows in pieces], FAILED))
        together(updates)
        # Status goes last: until it is written, the next run computes these cells again.
        together([self.arrays["status"].setitem(region, status.reshape(before.shape))])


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

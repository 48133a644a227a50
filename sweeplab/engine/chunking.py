"""Choosing a cube's chunks, and cutting the cells that are left into blocks of whole ones."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from sweeplab.engine.dispatch import Block
from sweeplab.engine.task import Job
from sweeplab.store.cells import Chunk, by_chunk
from sweeplab.store.kinds import Array

_MOST_CHUNKS = 64  # in a block, since writing takes time too
FEW_CHUNKS = 8


def chunk_shape(shape: tuple[int, ...], cells: int) -> tuple[int, ...]:
    """About `cells` a chunk. The first axes are filled first, so a map of them reads few chunks."""
    chunks = []
    for length in shape:
        chunks.append(math.ceil(length / math.ceil(length / max(cells, 1))))
        cells //= chunks[-1]
    # A small trial sweep may be extended later, and should not leave it with a file for each cell.
    while shape and cells >= 2 and math.prod(chunks) <= 512:
        chunks[chunks.index(min(chunks))] *= 2
        cells //= 2
    return tuple(chunks)


def chunks_touched(job: Job, chunks: tuple[int, ...]) -> int:
    pairs = zip(job.positions.values(), chunks, strict=True)
    return math.prod(len(np.unique(positions // length)) for positions, length in pairs)


def is_worth_rechunking(job: Job, old: tuple[int, ...], new: tuple[int, ...], written: int) -> bool:
    """Whether the files that it saves outnumber those that it must copy."""
    before, after = chunks_touched(job, old), chunks_touched(job, new)
    copied = written * math.prod(math.ceil(a / b) for a, b in zip(old, new, strict=True))
    return before > 2 * after and before - after > max(FEW_CHUNKS / 2, 1.5 * copied)


def chunk_blocks(
    job: Job, chunks: tuple[int, ...], status: Array, state: int, size: Callable[[], int]
) -> Iterator[Block]:
    """Yield blocks of about `size()` of the cells in `state`."""
    along = [by_chunk(places, n) for places, n in zip(job.positions.values(), chunks, strict=True)]
    parts: dict[Chunk, Array] = {}
    for backwards in itertools.product(*along[::-1]):
        chunk = backwards[::-1]
        indices = {name: axis[i] for name, axis, i in zip(job.positions, along, chunk, strict=True)}
        cells = job.grid.cells_at(indices)
        if len(cells := cells[status[cells] == state]):
            parts[chunk] = cells
            count = sum(map(len, parts.values()))
            if count + len(cells) / 2 >= size() or len(parts) >= _MOST_CHUNKS:
                yield Block([np.concatenate([*parts.values()])], frozenset(parts))
                parts = {}
    if parts:
        yield Block([np.concatenate([*parts.values()])], frozenset(parts))


def group_blocks(job: Job, wanted: Array, size: Callable[[], int]) -> Iterator[Block]:
    """Groups straddle chunks, so these blocks own none, and the driver writes their results."""
    leaders = job.grid.leaders(wanted)
    while len(leaders):
        count = size()
        yield Block([leaders[:count]])
        leaders = leaders[count:]

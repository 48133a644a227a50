"""Cutting the cells that are left into blocks of whole chunks."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from sweeplab.engine.dispatch import Block
from sweeplab.engine.evaluate import Outcome
from sweeplab.engine.task import Job
from sweeplab.store.cells import split_by_chunk
from sweeplab.store.kinds import Array

_MOST_CHUNKS = 64  # writing takes time too


def chunk_blocks(
    job: Job,
    chunks: tuple[int, ...],
    wanted: Callable[[Array], Array],
    size: Callable[[], int],
    ready: list[Outcome],
) -> Iterator[Block]:
    """Yield blocks of about `size()` of the `wanted` cells, and hand each its `ready` outcomes."""
    handed: dict[tuple[int, ...], list[Outcome]] = defaultdict(list)
    for outcome in ready:
        for chunk, rows in split_by_chunk(job.stored_positions(outcome.cells), chunks).items():
            handed[chunk].append(outcome.take(rows))
    along = [_by_chunk(places, n) for places, n in zip(job.positions.values(), chunks, strict=True)]
    parts: list[Array] = []
    outcomes: list[Outcome] = []
    for backwards in itertools.product(*along[::-1]):
        chunk = backwards[::-1]
        indices = {name: axis[i] for name, axis, i in zip(job.positions, along, chunk, strict=True)}
        cells = wanted(job.grid.cells_at(indices))
        if len(cells) or chunk in handed:
            parts.append(cells)
            outcomes += handed.pop(chunk, [])
            if sum(map(len, parts)) + len(cells) / 2 >= size() or len(parts) >= _MOST_CHUNKS:
                yield Block([np.concatenate(parts)], outcomes)
                parts, outcomes = [], []
    if parts:
        yield Block([np.concatenate(parts)], outcomes)


def _by_chunk(positions: Array, length: int) -> dict[int, Array]:
    """An axis's indices, grouped by the chunk in which they are stored."""
    indices = np.arange(len(positions))
    groups = split_by_chunk(positions[None], (length,))
    return {chunk: indices[rows] for (chunk,), rows in groups.items()}


def group_blocks(job: Job, wanted: Array, size: Callable[[], int]) -> Iterator[Block]:
    """Groups straddle chunks, so these blocks own none, and the driver writes their results."""
    leaders = job.grid.leaders(wanted)
    while len(leaders):
        count = size()
        yield Block([leaders[:count]])
        leaders = leaders[count:]

"""Making cells pending again: those of damaged chunks, or those whose data is out of date."""

import math
import os
import uuid
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from sweeplab.store.addresses import locate
from sweeplab.store.cells import Cells, Chunk
from sweeplab.store.kinds import MISSING, Array
from sweeplab.store.layout import (
    PENDING,
    chunk_index,
    existing_root,
    read_array,
    refuse_foreign,
    storable,
)
from sweeplab.store.location import Location
from sweeplab.store.rendering import NAMINGS
from sweeplab.store.whole_cube import DamageError, edition_key


def repair(store: str | os.PathLike[str]) -> int:
    """Make the cells of a cube's damaged or lost files pending again.

    Use it when reading a cube reports damage, as after a copy that was cut short. Running the same
    sweep then computes only those cells. Damaged labels or metadata cannot be repaired.

    Parameters
    ----------
    store : str or path
        The cube's folder or s3:// address.

    Returns
    -------
    int
        The number of cells in the damaged chunks, which is 0 for a sound cube.

    Examples
    --------
    >>> grid = {"x": [1, 2, 4]}
    >>> _ = sl.sweep(lambda x: {"y": 1 / x}, grid, store="cube.zarr", workers=1, progress=False)
    >>> repair("cube.zarr")
    0
    """
    location = locate(store)
    refuse_foreign(location, existing_root(location))  # before the lock is put in its folder
    count = 0
    with location.lock(uuid.uuid4().hex):
        cells = Cells(location)
        for chunk, keys in _files(cells).items():
            region = cells.region(chunk)
            try:
                location.together(
                    read_array(location, cells.arrays[name], region) for name in _names(cells)
                )
            except DamageError:
                _remove(location, keys)
                count += math.prod(part.stop - part.start for part in region)
    return count


def make_pending(location: Location, covers: Callable[..., Array]) -> None:
    """Clear the cells that `covers` picks, given their positions along each axis.

    `status` changes first, so a kill never leaves a done cell without its values.
    """
    # A cube that was opened earlier would show the new results under its old labels.
    location.write({edition_key(naming): uuid.uuid4().bytes for naming, _ in NAMINGS})
    cells = Cells(location)
    for chunk, keys in _files(cells).items():
        region = cells.region(chunk)
        is_picked = covers(*np.ix_(*(np.arange(part.start, part.stop) for part in region)))
        if not is_picked.any():
            continue
        if (is_picked | (cells.read("status", region) == PENDING)).all():
            _remove(location, keys)
        else:
            for names in (_names(cells)[:1], _names(cells)[1:]):
                location.together(_clear(cells, name, region, is_picked) for name in names)


async def _clear(cells: Cells, name: str, region: tuple[slice, ...], is_picked: Array) -> None:
    values = np.array(await read_array(cells.location, cells.arrays[name], region))
    values[is_picked] = PENDING if name == "status" else MISSING[cells.kind(name)]
    await cells.arrays[name].setitem(region, storable(values))


def _names(cells: Cells) -> list[str]:
    return ["status", "failure", *cells.root.per_cell]


def _files(cells: Cells) -> dict[Chunk, list[str]]:
    """The files of each chunk, with that of `status` first."""
    files: dict[Chunk, list[str]] = defaultdict(list)
    for name in _names(cells):
        for key in cells.location.keys(name):
            if (index := chunk_index(key, cells.root.naming())) is not None:
                files[index[: len(cells.shape)]].append(key)
    return files


def _remove(location: Location, keys: list[str]) -> None:
    location.remove(keys[0])
    location.remove(*keys[1:])

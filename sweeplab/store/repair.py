"""Making the cells of damaged chunks pending again."""

import math
import os
import uuid
from collections import defaultdict

from sweeplab.store.cells import Cells
from sweeplab.store.layout import chunk_index, existing_root, read_array, refuse_foreign
from sweeplab.store.location import locate
from sweeplab.store.whole_cube import DamageError


def repair(store: str | os.PathLike[str]) -> int:
    """Make the cells of damaged or lost chunks pending again, and return how many there are.

    Running the same sweep then computes only those.
    """
    location = locate(store)
    refuse_foreign(location, existing_root(location))  # before the lock is put in its folder
    count = 0
    with location.lock(uuid.uuid4().hex):
        cells = Cells(location)
        names = ["status", "failure", *cells.root.per_cell]  # the order in which to remove files
        files: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for name in names:
            for key in location.keys(name):
                if (index := chunk_index(key, cells.root.naming())) is not None:
                    files[index[: len(cells.shape)]].append(key)
        for chunk, keys in files.items():
            region = cells.region(chunk)
            try:
                location.together(read_array(location, cells.arrays[n], region) for n in names)
            except DamageError:
                for key in keys:
                    location.remove(key)
                count += math.prod(part.stop - part.start for part in region)
    return count

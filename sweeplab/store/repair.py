"""Making the cells of damaged chunks pending again."""

import math
import os
from collections import defaultdict

from sweeplab.store.cells import CellWriter
from sweeplab.store.layout import existing_attrs, read_array
from sweeplab.store.location import locate
from sweeplab.store.lost_chunks import DamageError


def repair(store: str | os.PathLike[str]) -> int:
    """Make the cells of damaged or lost chunks pending again, and return how many there are.

    Running the same sweep then computes only those.
    """
    location = locate(store)
    existing_attrs(location)  # before the lock is put in somebody's folder
    cells = 0
    with location.lock("repair"):
        writer = CellWriter(location)
        names = ["status", "failure", *writer.results]  # the order in which to remove files
        files: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for name in names:
            for key in location.keys(name):
                prefix, *index = key.removeprefix(f"{name}/").split(".")
                if prefix == "c":
                    files[tuple(map(int, index[: len(writer.shape)]))].append(key)
        for chunk, keys in files.items():
            region = writer.region(chunk)
            try:
                location.together(read_array(location, writer.arrays[n], region) for n in names)
            except DamageError:
                for key in keys:
                    location.remove(key)
                cells += math.prod(part.stop - part.start for part in region)
    return cells

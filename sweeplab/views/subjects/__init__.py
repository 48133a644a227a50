"""What particular analyses add to the maps, lines and ranges that any cube gets.

A file holds one subject's plots and sentences, and lists them in its `ENTRIES`. A cube is
recognised by the results that it holds, so a user's wrapper of an analysis gets them too.
"""

import functools
import importlib
import pkgutil
from typing import TypeVar

import xarray as xr

from sweeplab.views.reading import cubes
from sweeplab.views.subjects.entries import Entry

E = TypeVar("E", bound=Entry)

# A cube can match several subjects. These lead its page; the other files follow by name.
_LEADING = (
    *("phases", "densities", "dynamics", "estimates", "inference", "calibration", "refits"),
    *("sloppy_modes", "switching", "sensitivity", "regions"),
)


@functools.cache
def _entries() -> list[Entry]:
    present = sorted(module.name for module in pkgutil.iter_modules(__path__))
    names = dict.fromkeys([*(name for name in _LEADING if name in present), *present])
    subjects = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return [entry for subject in subjects for entry in getattr(subject, "ENTRIES", ())]


def entries_for(cube: xr.Dataset, kind: type[E]) -> list[E]:
    return [e for e in _entries() if isinstance(e, kind) and cubes.has(cube, *e.needs)]

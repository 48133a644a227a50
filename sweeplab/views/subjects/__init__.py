"""What particular analyses add to the maps, lines and ranges that any cube gets.

A file holds one subject's plots and sentences, and lists them in its `ENTRIES`. A cube is
recognised by the results that it holds, so a user's wrapper of an analysis gets them too.
"""

from typing import TypeVar

import xarray as xr

from sweeplab.views.reading import cubes
from sweeplab.views.subjects import (
    calibration,
    densities,
    dynamics,
    estimates,
    inference,
    phases,
    refits,
    regions,
    sensitivity,
    sloppy_modes,
    switching,
)
from sweeplab.views.subjects.entries import Entry

E = TypeVar("E", bound=Entry)

_ENTRIES = [
    entry
    for subject in (
        *(phases, densities, dynamics, estimates, inference, calibration, refits),
        *(sloppy_modes, switching, sensitivity, regions),
    )
    for entry in subject.ENTRIES
]


def entries_for(cube: xr.Dataset, kind: type[E]) -> list[E]:
    return [e for e in _ENTRIES if isinstance(e, kind) and cubes.has(cube, *e.needs)]

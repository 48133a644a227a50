"""What particular analyses add to the maps, lines and ranges that any cube gets.

A file holds one subject's plots, sentences and tables, and lists them in its `ENTRIES`. That is all
the registration there is. A cube is recognised by the results that it declares, so a user's wrapper
of an analysis gets them too. Entries that depend on more than that, such as on a model's own names,
come from `entries_of(cube)`.
"""

import functools
import importlib
import pkgutil
from types import ModuleType
from typing import TypeVar

import xarray as xr

from sweeplab.views.subjects.entries import Entry
from sweeplab.views.subjects.recognition import declares
from sweeplab.views.subjects.stored_model import analysis_of

E = TypeVar("E", bound=Entry)

# A cube can match several subjects. These lead its page; the other files follow by name.
_LEADING = (
    *("phases", "densities", "dynamics", "posterior", "estimates", "inference"),
    *("calibration", "refits", "sloppy_modes", "switching", "sensitivity", "regions"),
)


@functools.cache
def _subjects() -> list[ModuleType]:
    present = sorted(module.name for module in pkgutil.iter_modules(__path__))
    names = dict.fromkeys([*(name for name in _LEADING if name in present), *present])
    return [importlib.import_module(f"{__name__}.{name}") for name in names]


def _offered(subject: ModuleType, cube: xr.Dataset) -> list[Entry]:
    found = subject.entries_of(cube) if hasattr(subject, "entries_of") else ()
    # A model's state may be called `price` or `value`, and be nothing of the kind that these know.
    return [*found, *(() if analysis_of(cube) else getattr(subject, "ENTRIES", ()))]


def entries_for(cube: xr.Dataset, kind: type[E]) -> list[E]:
    offered = (entry for subject in _subjects() for entry in _offered(subject, cube))
    return [e for e in offered if isinstance(e, kind) and declares(cube, *e.needs)]

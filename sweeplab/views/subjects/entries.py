"""What a subject can offer: sentences, figures, and the results that a reader looks for first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import xarray as xr

from sweeplab.views.drawing.charts import Plot
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import Slice

LEVEL = 0.05  # of every test that is put in words


class Finding(NamedTuple):
    text: str
    is_caveat: bool = False


Findings = Iterator[Finding]
KeptAxes = list[str | None] | None


@dataclass(frozen=True)
class Entry:
    """Applies to any cube that holds all the results in `needs`."""

    needs: tuple[str, ...]


@dataclass(frozen=True)
class Headline(Entry):
    """Its `needs` lead the tables, for an analysis that has many results."""


@dataclass(frozen=True)
class Mapped(Entry):
    """The first of its `needs` gets a map or lines across the cells, or else this `view`."""

    title: str = ""
    view: Callable[[Slice], Plot] | None = None


@dataclass(frozen=True)
class Finder(Entry):
    find: Callable[[xr.Dataset], Findings]


@dataclass(frozen=True, kw_only=True)
class _View(Entry):
    name: str  # of its file
    title: str
    caption: str
    view: Callable[[xr.Dataset], Plot]


@dataclass(frozen=True, kw_only=True)
class CellView(_View):
    """A view of one cell. A report draws it for at most `most` cases."""

    most: int = 2
    applies: Callable[[xr.Dataset], bool] = lambda cell: True


@dataclass(frozen=True, kw_only=True)
class CubeView(_View):
    """A view across cells. `keeps` names the axes that it runs along, or is None if it has none."""

    keeps: Callable[[xr.Dataset], KeptAxes] = lambda cube: [cubes.case_axis(cube)]
    suits_one_cell: bool = False
    most: int = 60  # cases

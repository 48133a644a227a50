"""What a subject can offer: sentences, figures, tables, and the results that come first."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.store.layout import DONE
from sweeplab.views.drawing.charts import Plot
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import Slice

LEVEL = 0.05  # of every test that is put in words


class Finding(NamedTuple):
    text: str
    is_caveat: bool = False
    cells: tuple[Mapping[str, Any], ...] = ()  # that it names; the figures show these first


def cells_at(data: xr.Dataset, ranks: Iterable[Any]) -> tuple[Mapping[str, Any], ...]:
    """The labels of some of the cells that are done, counted as `cubes.done` counts them."""
    if "status" not in data:
        return ()
    places, axes = np.argwhere(np.asarray(data["status"]) == DONE), cubes.axes_of(data)
    cells = (data.isel(dict(zip(axes, places[rank], strict=True))) for rank in ranks)
    swept = [axis for axis in data.attrs.get("axes", ()) if axis in data.coords]
    return tuple({axis: cell[axis].to_numpy()[()] for axis in swept} for cell in cells)


Findings = Iterator[Finding]
KeptAxes = list[str | None] | None


@dataclass(frozen=True)
class Entry:
    """Applies to any cube that declares all the results in `needs`."""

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
class Listing(Entry):
    """A table in place of the usual one. Its numbers are rounded for it, and its text is kept."""

    title: str
    caption: str = ""
    rows: Callable[[xr.Dataset], pd.DataFrame]


@dataclass(frozen=True, kw_only=True)
class _View(Entry):
    name: str  # of its file
    title: str
    caption: str
    view: Callable[[xr.Dataset], Plot]
    remark: Callable[[xr.Dataset], str] = lambda shown: ""  # what the caption adds about the data


@dataclass(frozen=True, kw_only=True)
class CellView(_View):
    """A view of one cell. A report draws it for `most` cells, or for all that its findings name."""

    most: int = 2
    applies: Callable[[xr.Dataset], bool] = lambda cell: True


@dataclass(frozen=True, kw_only=True)
class CubeView(_View):
    """A view across cells. `keeps` names the axes that it runs along, or is None if it has none."""

    keeps: Callable[[xr.Dataset], KeptAxes] = lambda cube: [cubes.case_axis(cube)]
    suits_one_cell: bool = False
    most: int = 60  # cases

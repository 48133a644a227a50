"""Which cells and cases a figure shows, where it cannot show them all."""

from collections.abc import Iterable
from itertools import zip_longest

import numpy as np
import xarray as xr

from sweeplab.store.layout import PENDING
from sweeplab.store.selection import position_of
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import selection
from sweeplab.views.subjects.entries import Finding
from sweeplab.views.subjects.groups import is_average, one_a_group

Places = list[dict[str, int]]

_FEW_CELLS = 4
_MOST_CASES = 100
_MOST_NAMED = 6


def named_cells(cube: xr.Dataset, found: Iterable[Finding]) -> Places:
    """Where the cells are that the findings name: each finding's first, then its second."""
    turns = zip_longest(*(finding.cells for finding in found))
    places = (
        tuple((axis, position_of(cube, axis, cell[axis])) for axis in cubes.axes_of(cube))
        for turn in turns
        for cell in filter(None, turn)
    )
    return [dict(place) for place in dict.fromkeys(places)][:_MOST_NAMED]


def cases_shown(cube: xr.Dataset, named: Places, most: int) -> list[int]:
    axis = str(cubes.case_axis(cube))
    cases = dict.fromkeys([*(place[axis] for place in named), *range(most)])
    return sorted([*cases][:most])


def with_spectra(cube: xr.Dataset) -> xr.Dataset:
    """A model that does not settle has no spectrum, so its cell is passed over as an example."""
    if not cubes.has(cube, "decades", "status") or (known := cube["decades"].notnull()).sum() == 0:
        return cube
    return cube.assign(status=cube["status"].where(known, PENDING))


def sample_cells(cube: xr.Dataset, named: Places) -> list[xr.Dataset]:
    """The named cells, and then others from each model in turn."""
    turns = zip_longest(*map(_usual_cells, cubes.models(with_spectra(cube))))
    cells = [*map(cube.isel, named), *(cell for turn in turns for cell in turn if cell is not None)]
    return list({selection(cell): cell for cell in cells}.values())


def _usual_cells(cube: xr.Dataset) -> list[xr.Dataset]:
    """Each case with the longest series first; or without cases, the values of a short axis."""
    axis = cubes.case_axis(cube)
    if axis is None or cube.sizes[axis] == 1:
        short = (a for a in cubes.axes_of(cube) if 1 < cube.sizes[a] <= _FEW_CELLS and a != "seed")
        axis = next(short, None)
    chosen = cubes.centre(one_a_group(cube) if is_average(cube) else cube, [axis])
    chosen = cubes.thinned(chosen, _MOST_CASES)
    for length in {"observations", "windows"} & {*cubes.scalars_of(cube)} if axis else ():
        chosen = chosen.isel({axis: np.argsort(-chosen[length].to_numpy(), kind="stable")})
    return list(cubes.members(chosen, axis))

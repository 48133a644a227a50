"""Which parameters matter in any cube that has several, worked out from its cells."""

import contextlib
from collections.abc import Iterator

import xarray as xr

from sweeplab.errors import InputError
from sweeplab.exploration.samples import holds_one_draw
from sweeplab.views.drawing.charts import Plot, chart, panels
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import listed
from sweeplab.views.subjects import entries_for
from sweeplab.views.subjects.entries import Finder, Finding, Findings
from sweeplab.views.subjects.importance import CAPTIONS, caveats, importance_plot, in_words
from sweeplab.views.summary.tables import main_results

_MOST_RESULTS = 4
_MOST_IN_GRID, _MOST_IN_SAMPLE = 200_000, 2**14  # cells


def has_ranking(cube: xr.Dataset) -> bool:
    return _has_several(cube) and not holds_one_draw(cube, cubes.axes_of(cube))


def _has_several(cube: xr.Dataset) -> bool:
    if cubes.case_axis(cube) and not cubes.sample_axis_of(cube) and entries_for(cube, Finder):
        return False  # an analysis of assets, whose axes are settings and no model's parameters
    others = ("seed", cubes.sample_axis_of(cube))
    axes = [axis for axis in cubes.axes_of(cube) if axis not in others and cube.sizes[axis] > 1]
    return len(axes) + len(cubes.sample_fields(cube)) > 1 and bool(main_results(cube))


def _part(cube: xr.Dataset) -> xr.Dataset:
    return cubes.thinned(cube, _MOST_IN_SAMPLE if cubes.sample_axis_of(cube) else _MOST_IN_GRID)


def _rankings(cube: xr.Dataset) -> Iterator[xr.Dataset]:
    """Those of the main results that have indices."""
    from sweeplab.exploration.importance import importance  # most first pages do without

    names = main_results(cube)[:_MOST_RESULTS]
    part = cubes.loaded(_part(cube), *names, "diverged")
    for name in names:
        with contextlib.suppress(InputError):  # dates, or text with too many values
            if (found := importance(part, name))["first_order"].notnull().any():
                yield found


def ranking_findings(cube: xr.Dataset) -> Findings:
    if _has_several(cube) and not has_ranking(cube):
        yield Finding("The cube holds one draw of the noise. To rank its parameters, sweep seeds.")
    for found in _rankings(cube) if has_ranking(cube) else ():
        # The cube's own findings already count its cells without a result.
        flagged = "; ".join(p for p in caveats(found).split("; ") if "have no result" not in p)
        yield Finding(in_words(found) + f" Flagged: {flagged}." * bool(flagged))


def ranking_caption(cube: xr.Dataset) -> str:
    used, cells = cubes.cell_count(_part(cube)), cubes.cell_count(cube)
    caption = CAPTIONS["sample" if cubes.sample_axis_of(cube) else "grid"]
    part = f"{used:,} of {cells:,} cells; importance() reads more"
    rest = main_results(cube)[_MOST_RESULTS:]
    unranked = f" Not ranked: {listed(rest, 100)}." * bool(rest)
    return f"{caption} From {part if used < cells else 'the whole cube'}.{unranked}"


def ranking_plot(cube: xr.Dataset) -> Plot:
    nothing = "No ranking: too few cells or seeds have results that vary"
    return panels([*map(importance_plot, _rankings(cube))] or [chart([], nothing, height=140)])

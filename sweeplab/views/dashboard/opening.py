"""What a visitor sees first: the cube, the result and the axes that say most."""

from collections.abc import Mapping

import xarray as xr

from sweeplab.views.reading import cubes
from sweeplab.views.subjects import attractors
from sweeplab.views.subjects.stored_model import analysis_of, series_of
from sweeplab.views.summary.tables import headline_results

NONE = "(none)"
_LEADING = ("dip", "total_order", "mu_star", "rmse_ratio")
_FEW_LINES = 12


def first_cube(study: Mapping[str, xr.Dataset]) -> str:
    """A phase diagram, if there is one."""
    has_phases = (n for n, c in study.items() if "hopf_margin" in c or analysis_of(c) == "phase")
    return next(has_phases, next(iter(study)))


def has_slices(cube: xr.Dataset) -> bool:
    """A single fit, or the outcome of an exploration, says more in its findings and figures."""
    return "status" in cube and cubes.cell_count(cube) > 1


def results_on_offer(cube: xr.Dataset) -> list[str]:
    filled = [name for name in cubes.results_of(cube) if cube.variables[name].size]
    return filled + ["status"] * ("status" in cube)


def first_result(cube: xr.Dataset) -> str:
    results, preferred = results_on_offer(cube), [*_LEADING, cube.attrs.get("result")]
    if analysis_of(cube) == "phase" and attractors.is_one_axis(cube):
        preferred = [f"{name}_orbit" for name in series_of(cube)]
    elif analysis_of(cube) == "trajectory":
        preferred = [*series_of(cube)]
    ranked = [str(name) for name in preferred if name in results] + headline_results(cube) + results
    # One number would be one dot.
    return next((name for name in ranked if cube[name].size > 1), ranked[0])


def usual_view(cube: xr.Dataset, result: str) -> dict[str, str]:
    """The part of a query that shows this result best."""
    dims = cubes.dims_of(cube[result])
    own = [dim for dim in dims if dim not in cubes.axes_of(cube)]
    if attractors.is_orbit(cube, result) and (along := attractors.orbit_axis(cube)):
        return {"x": along, "y": attractors.POINT}
    if (sample := cubes.sample_axis_of(cube)) in dims and not own:
        return {"x": str(sample), "y": NONE}
    own.sort(key=lambda dim: cubes.kind(cube[dim]) == "text")
    long = [d for d in dict.fromkeys([*own, *cubes.main_axes(cube), *dims]) if cube.sizes[d] > 1]
    # Seeds have no order, so a map or a line along them shows only noise.
    shown = [dim for dim in long if dim != "seed"] or long or dims[:1]
    x, y = [*shown, NONE, NONE][:2]
    query = {"x": x, "y": y}
    if "seed" in long and x != "seed" and y == NONE and not own:
        query["reduce.seed"] = "mean"
    is_curve = x != NONE and cubes.kind(cube[x]) != "text"
    if y != NONE and is_curve and cubes.kind(cube[y]) == "text" and x in own:
        query["draw"] = "lines" if cube.sizes[y] <= _FEW_LINES else "map"
    return query

"""What a visitor sees first: the cube, the tab, the result and the axes that say most."""

from collections.abc import Mapping

import pandas as pd
import xarray as xr

from sweeplab.views.reading import cubes
from sweeplab.views.subjects import attractors
from sweeplab.views.subjects.groups import is_grouped
from sweeplab.views.subjects.screen import is_screen
from sweeplab.views.subjects.stored_model import analysis_of, series_of
from sweeplab.views.subjects.walks import misleading_alone
from sweeplab.views.summary.tables import headline_results

NONE = "(none)"
_LEADING = ("dip", "total_order", "mu_star", "rmse_ratio", "p_kappa", "own_noise_ratio_best")
_FEW_LINES = 7
_MOST_POINTS, _BINS = 4096, 8


def first_cube(study: Mapping[str, xr.Dataset]) -> str:
    """A phase diagram or a screen; or else an exploration, for which the sweeps were run."""
    phases = (n for n, c in study.items() if "hopf_margin" in c or analysis_of(c) == "phase")
    screens = (name for name, cube in study.items() if is_screen(cube))
    explorations = (name for name, cube in study.items() if "status" not in cube)
    return [*phases, *screens, *explorations, *study][0]


def first_tab(cube: xr.Dataset) -> str:
    """A single fit or an exploration has no slices to explore.

    Two-step fits are best seen beside their random walks, and a group's results under its name.
    """
    has_slices = "status" in cube and cubes.cell_count(cube) > 1
    is_plain = not (misleading_alone(cube) or is_grouped(cube))
    return "explore" if has_slices and is_plain else "findings"


def results_on_offer(cube: xr.Dataset) -> list[str]:
    filled = [name for name in cubes.results_of(cube) if cube.variables[name].size]
    return filled + ["status"] * ("status" in cube)


def first_result(cube: xr.Dataset) -> str:
    results, preferred = results_on_offer(cube), [*_LEADING, cube.attrs.get("result")]
    if analysis_of(cube) == "phase" and attractors.is_one_axis(cube):
        preferred = [f"{name}_orbit" for name in series_of(cube)]
    elif analysis_of(cube) == "trajectory":
        preferred = [*series_of(cube)]
    elif cube.attrs.get("analysis") == "sweeplab.refit":
        preferred = ["kappa"]
    histories = [name for name in results if "time" in cube.variables[name].dims]
    ranked = [str(name) for name in preferred if name in results]
    ranked += headline_results(cube) + histories + results
    # One number would be one dot.
    return next((name for name in ranked if cube.variables[name].size > 1), ranked[0])


def usual_view(cube: xr.Dataset, result: str) -> dict[str, str]:
    """The part of a query that shows this result best."""
    dims, cases = cubes.dims_of(cube[result]), cubes.case_axis(cube)
    own = [dim for dim in dims if dim not in cubes.axes_of(cube)]
    if attractors.is_orbit(cube, result) and (along := attractors.orbit_axis(cube)):
        return {"x": along, "y": attractors.POINT}
    if (sample := cubes.sample_axis_of(cube)) in dims and not own:
        return {"x": str(sample), "y": NONE}
    own.sort(key=lambda dim: cubes.kind(cube[dim]) == "text")
    usual = dict.fromkeys([*own, *cubes.main_axes(cube), *dims])
    long = [dim for dim in usual if dim in dims and cube.sizes[dim] > 1]
    # Seeds have no order, so a map or a line along them shows only noise.
    x, y = [*([dim for dim in long if dim != "seed"] or long or dims[:1]), NONE, NONE][:2]
    query = {"x": x, "y": y}
    if y == NONE:
        is_repeated = "seed" in long and x != "seed" and not own
        return query | ({"reduce.seed": "mean"} if is_repeated else {})
    # A few rows are better compared as lines than as colours.
    is_thin = x in (*own, cases) or cube.sizes[x] > 4 * cube.sizes[y]
    is_matrix = set(own) >= {x, y} and cubes.kind(cube[x]) == "text"
    is_few = cube.sizes[y] <= _FEW_LINES and is_thin and not is_matrix
    return query | {"draw": "lines" if is_few else "map"}


def usual_places(cube: xr.Dataset) -> dict[str, int]:
    """Forecasts are judged against the random walk, wherever it stands among the benchmarks."""
    benchmarks = list(cube.get_index("benchmark")) if "benchmark" in cube.dims else []
    return {"benchmark": benchmarks.index("random_walk")} if "random_walk" in benchmarks else {}


def telling_field(cube: xr.Dataset, result: str, at: Mapping[str, int]) -> str:
    """The parameter of a sample along which the result's mean varies most."""
    fields, sample = cubes.sample_fields(cube), str(cubes.sample_axis_of(cube))
    few = cube.isel({**at, sample: slice(_MOST_POINTS)})
    if not cubes.is_numeric(few[result]) or few[result].ndim > 1:
        return fields[0]
    ranks = pd.Series(few[result].to_numpy()).rank()

    def variation(field: str) -> float:
        bins = pd.Series(few[field].to_numpy()).rank(pct=True) * _BINS // 1.0001
        return float(ranks.groupby(bins).transform("mean").var())

    return max(fields, key=variation)

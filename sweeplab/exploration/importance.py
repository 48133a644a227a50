"""`importance`: which parameters matter in a cube that already exists, with no new runs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.analyses.requirements import check_one_seed, require_bool, require_number
from sweeplab.contract import one_blas_thread
from sweeplab.contract.flags import join_flags
from sweeplab.errors import InputError
from sweeplab.exploration.boxes import describe_failures
from sweeplab.exploration.cells import Cells, Table
from sweeplab.exploration.grid_indices import Grid
from sweeplab.exploration.outputs import ROUNDING, own_dimensions
from sweeplab.exploration.questions import Cube, read_question
from sweeplab.exploration.ranges import labelled
from sweeplab.exploration.sample_indices import LEAST_EXPLAINED, Draws
from sweeplab.exploration.seeds import SeedArgument
from sweeplab.numerics.arrays import Bools
from sweeplab.numerics.exploration.given_data import INDICES
from sweeplab.numerics.exploration.jackknife import CONFIDENCE
from sweeplab.numerics.exploration.shapley import MOST_INPUTS

MOST_SAMPLED = 2**20  # cells of a sample
_MOST_VALUES = 2**25
_MOST_SEARCHED = 2**16  # cells, for where the failures lie
_LEAST_SHAPLEY = 0.005  # a smaller share can be the fit's own error
_WIDE = 0.1  # the reach of an interval that leaves a ranking in doubt

_EACH = ("parameter",)
_INDICES = {
    "first_order": (_EACH, "Share of the variance due to the parameter alone"),
    "total_order": (_EACH, "Share due to its effect on the expected result, with interactions"),
    "second_order": ((*_EACH, "partner"), "Share of the variance due to the pair's interaction"),
    "delta": (_EACH, "Mean shift of the result's density when the parameter is known"),
    "pawn": (_EACH, "Median shift of the result's distribution function when it is known"),
    "shapley": (_EACH, "The parameter's share of the variance, with what it shares split evenly"),
    "noise_effect": (_EACH, "Effect of the parameter on the noise's size"),
    "noise_share": ((), "Share of the variance that is noise"),
}
_LABELS = {
    **{
        f"{name}{suffix}": (dims, f"{text} {name}" if suffix else meaning)
        for name, (dims, meaning) in _INDICES.items()
        for suffix, text in (
            ("", ""),
            ("_low", "Lower end of the 95% interval of"),
            ("_high", "Upper end of the 95% interval of"),
            ("_unused", "What a parameter without any effect could reach in"),
        )
    },
    "unexplained": ((), "Share of the variance that is noise, or too rough for Shapley's fit"),
    "standard_deviation": ((), "Standard deviation of the result"),
    "influential": (_EACH, "The parameter's effect stands out from chance"),
    "rank": (_EACH, "Rank of the parameter, 1 for the most influential"),
    "dropped": ((), "Cells that are pending, failed, diverged or without a value"),
    "flags": ((), "Caveats"),
}

Report = dict[str, Any]


def importance(
    cube: Cube,
    result: str | xr.DataArray,
    *,
    parameters: Sequence[str] | None = None,
    shapley: bool | None = None,
    second_order: bool = False,
    seed_argument: SeedArgument = None,
    max_dropped: float = 0.1,
    seed: int = 0,
) -> xr.Dataset:
    """Rank a cube's parameters by their effect on one result, without running anything.

    A full grid gets its exact variance decomposition, and is read a block at a time. A sample,
    such as a `design` or a posterior's draws, gets estimates with 95% intervals.

    Parameters
    ----------
    cube : xarray.Dataset, path or pandas.DataFrame
        A cube or its address, or a table with a row a run.
    result : str or xarray.DataArray
        A result, or something computed from the cube, such as `cube.modes > 1` or the text
        `"up > down"`. One along time or another dimension of its own gets indices along it.
    parameters : list of str, optional
        By default the axes, and the arguments that differ between the cases of a sample. A table
        needs them named.
    shapley : bool, optional
        Whether a sample gets Shapley effects. By default it does if its parameters are correlated,
        or act mostly through their interactions.
    second_order : bool
        Add the indices of pairs, on a full grid.
    seed_argument : str or False, optional
        The axis or field that holds seeds, which is noise and no parameter. By default `seed`.
        A cube with one draw of the noise is refused, unless this is False.
    max_dropped : float
        The share of the cells that may lack a result. Beyond it, the indices are NaN.
    seed : int
        Sets the shuffles that measure chance.

    Returns
    -------
    xarray.Dataset
        Along `parameter`: `rank`, `influential` and `first_order`; on a grid `total_order`; on a
        sample `delta`, `pawn` and perhaps `shapley`. Each index has `NAME_low` and `NAME_high`, and
        on a sample `NAME_unused` is what a parameter without effect could reach. `flags` holds
        the caveats.

    Examples
    --------
    >>> import sweeplab as sl
    >>> grid = {"a": [0, 1, 2], "b": [0, 1, 2]}
    >>> cube = sl.sweep(lambda a, b: {"y": 3 * a + b}, grid, workers=1, progress=False)
    >>> importance(cube, "y").total_order.values.round(2)
    array([0.9, 0.1])

    References
    ----------
    Plischke, Borgonovo and Smith (2013), "Global sensitivity measures from given data", European
    Journal of Operational Research 226, 536-550.

    Pianosi and Wagener (2018), "Distribution-based sensitivity analysis from a generic input-output
    sample", Environmental Modelling & Software 108, 197-207.
    """
    require_bool("second_order", second_order)
    require_bool("shapley", bool(shapley) if shapley is None else shapley)
    require_number("max_dropped", max_dropped, lambda x: (x >= 0) & (x < 1), "a share below 1")
    check_one_seed(seed)
    cells = Cells(read_question(cube, result), parameters, seed_argument)
    is_exact = cells.is_grid and not shapley
    if second_order and not is_exact:
        raise InputError("second_order needs a full grid. For other ranges, use sensitivity().")
    with one_blas_thread():
        reports = (
            _of_grid(cells, second_order, max_dropped, int(seed))
            if is_exact
            else _of_sample(cells, shapley, max_dropped, int(seed))
        )
    own = own_dimensions(cells.result.isel(dict.fromkeys(cells.axes, 0)), _LABELS)
    variables = {}
    for name in (name for name in _LABELS if name in reports[0]):
        (dims, text), values = _LABELS[name], np.array([report[name] for report in reports])
        values = values.reshape((*own.shape, *values.shape[1:]))
        variables[name] = labelled((*own.dims, *dims), values, text).transpose(*dims, ...)
    coords = {"parameter": labelled("parameter", cells.parameters, "Parameter")}
    if second_order:
        coords["partner"] = labelled("partner", cells.parameters, "The pair's other parameter")
    attrs = {
        "analysis": "sweeplab.importance",
        "explored": str(cells.cube.attrs.get("analysis", "data")),
        "result": cells.name,
        "method": "grid" if is_exact else "sample",
        "cells": math.prod(cells.shape),
        "confidence": CONFIDENCE,
    }
    return xr.Dataset(variables, coords, attrs).assign_coords(own.coords)


def _ranked(report: Report, scores: Any, influential: Bools, caveats: dict[str, Any]) -> Report:
    """Parameters without a measured effect share the last place."""
    is_known = bool(np.isfinite(report["first_order"]).any())
    ranks = pd.Series(np.where(influential, scores, -np.inf)).rank(ascending=False, method="min")
    return report | {
        "influential": influential,
        "rank": ranks.to_numpy() * (1 if influential.any() else np.nan),
        "flags": join_flags(
            caveats | {"no parameter is seen to have an effect": is_known and not influential.any()}
        ),
    }


def _dropped(table: Table, place: int, regions: dict[bytes, str]) -> str:
    missing = table.missing[:, place]
    if (key := missing.tobytes()) not in regions:
        regions[key] = describe_failures(table.parameters, missing) or "here and there"
    return regions[key]


def _reach(report: Report, name: str) -> float:
    return float(np.max(report[f"{name}_high"] - report[f"{name}_low"]) / 2)


def _of_grid(cells: Cells, pairs: bool, max_dropped: float, seed: int) -> list[Report]:
    grid, size = Grid(cells, pairs), math.prod(cells.shape)
    found, regions, reports = grid.indices(), dict[bytes, str](), []
    most = min(_MOST_SEARCHED, _MOST_VALUES // cells.places)
    table = cells.table(most, seed) if grid.missing.any() else None
    for place, dropped in enumerate(grid.missing.tolist()):
        refused = dropped > max_dropped * size
        constant = not refused and (grid.is_flat[place] or np.isnan(found["noise_share"][place]))
        blank = np.nan if refused or constant else 1
        report = {name: values[place] * blank for name, values in found.items()}
        if grid.seeds == 1:  # one draw of any noise says nothing of its size
            report = {name: values for name, values in report.items() if "noise" not in name}
        where = _dropped(table, place, regions) if table and dropped else ""
        caveats = {
            "constant": constant,
            "refused": refused,
            f"{dropped:,} of {size:,} cells have no result: {where}": dropped,
            "two seeds are too few for intervals": grid.seeds == 2,
            "wide intervals": _reach(report, "total_order") > _WIDE,
        }
        influential = report["total_order_low"] > 0
        if grid.seeds == 2:  # without an interval, only the noise's own scatter is a yardstick
            chance = 4 * max(report["noise_share"], 0) / math.sqrt(size / 4)
            influential = report["total_order"] > chance
        report["dropped"] = dropped
        reports.append(_ranked(report, report["total_order"], influential, caveats))
    return reports


def _of_sample(cells: Cells, shapley: bool | None, max_dropped: float, seed: int) -> list[Report]:
    table = cells.independent(cells.table(min(MOST_SAMPLED, _MOST_VALUES // cells.places), seed))
    table.refuse_labels()
    draws, size = Draws(table, cells.name, seed, cells.seeds_of(table)), len(table.rows)
    shared, seeds = cells.caveats(), cells.seeds_of(table)
    pair, is_small = draws.dependent_pair(), len(cells.parameters) <= MOST_INPUTS
    if shapley and not is_small:
        raise InputError(
            f"Shapley effects take {MOST_INPUTS} parameters. Choose them in parameters."
        )
    may_switch = shapley is None and is_small and cells.places == 1
    shapley = bool(pair and is_small) if shapley is None else shapley
    ranking, regions, reports = "shapley" if shapley else "first_order", dict[bytes, str](), []
    for place, (values, missing) in enumerate(zip(table.values.T, table.missing.T, strict=True)):
        dropped, kept = int(missing.sum()), ~missing
        refused, too_few = dropped > max_dropped * size, draws.count(kept) < draws.fewest
        constant = not refused and _is_constant(values[kept])
        report: Report = (
            draws.undefined(shapley)
            if refused or too_few or constant
            else draws.indices(values, kept, shapley, cells.has_seeds)
        )
        alone = float(report["first_order"].sum())
        interacts = report.get("together", 0) > 2 * alone
        if interacts and may_switch:
            return _of_sample(cells, True, max_dropped, seed)
        explained = 1 - float(report["unexplained"]) if shapley else alone
        where = _dropped(table, place, regions) if dropped else ""
        caveats = {
            "constant": constant,
            "refused": refused,
            f"too few samples: {draws.fewest} are needed": too_few and not refused,
            f"{dropped:,} of {size:,} cells have no result: {where}": dropped,
            "wide intervals": _reach(report, ranking) > _WIDE,
            f"{' and '.join(pair)} are correlated, so each gets credit for the other's effect": (
                pair and not shapley
            ),
        }
        moves_mean, *shifts = (report[name] > report[f"{name}_unused"] for name in INDICES)
        # The shuffles cannot see the shared seeds' error, and only the interval allows for it.
        if seeds is not None:
            moves_mean, shifts = moves_mean & (report["first_order_low"] > 0), []
        if shapley:  # only this sees an effect that comes wholly through interactions
            chance = np.maximum(2 * (report["shapley"] - report["shapley_low"]), _LEAST_SHAPLEY)
            shifts.append(report["shapley"] > chance)
        # Without seeds, what the indices leave is no known noise, and may be any parameter's.
        is_noise = cells.has_seeds and not report.get("missed", 0) > explained / 2
        is_unsure = bool(interacts) or (explained < LEAST_EXPLAINED and not is_noise)
        remedy = "use sensitivity()" + ", or give noisy runs' seeds" * (not cells.has_seeds)
        remedy = "try shapley=True" if interacts else remedy
        caveats |= shared | {
            f"not ranked: the indices explain only {explained:.0%} of the variance, so {remedy}": (
                is_unsure
            )
        }
        # An effect on the expected result comes before one on its spread or its shape alone.
        scores = (
            report["shapley"]
            if shapley
            else np.where(moves_mean, report[ranking], report["delta"] - 1)
        )
        report |= {"dropped": dropped, "standard_deviation": _deviation(values[kept])}
        report = _ranked(report, scores, np.any([moves_mean, *shifts], axis=0), caveats)
        reports.append(report | {"rank": report["rank"] * (np.nan if is_unsure else 1)})
    return reports


def _deviation(values: Any) -> float:
    """Of text, the root of its classes' summed variances."""
    if values.dtype == object:
        return math.sqrt(1 - (pd.Series(values).value_counts(normalize=True) ** 2).sum())
    unit = float(np.abs(values).max(initial=0)) or 1.0  # the squares of huge values would not fit
    return float(np.std(values / unit)) * unit if len(values) else math.nan


def _is_constant(values: Any) -> bool:
    if values.dtype.kind != "f":
        return len(pd.unique(values)) < 2
    return bool(values.max() - values.min() <= ROUNDING * np.abs(values).max())

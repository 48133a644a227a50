"""`find_region`: the box of parameters in which a condition holds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from sweeplab.analyses.requirements import check_one_seed, require_number
from sweeplab.contract.flags import join_flags
from sweeplab.errors import InputError
from sweeplab.exploration.boxes import Box, Limits, fit_box, in_words, inside, is_ordered
from sweeplab.exploration.cells import Cells, Table
from sweeplab.exploration.questions import Cube, read_question
from sweeplab.exploration.ranges import labelled
from sweeplab.exploration.seeds import SeedArgument
from sweeplab.numerics.arrays import Bools
from sweeplab.numerics.exploration.jackknife import CONFIDENCE, leave_outs, margin
from sweeplab.store.layout import PENDING

MOST_SEARCHED = 2**20  # cells
_MOST_DRAWN = 2000  # held-out cells that the result keeps, for its figure
_FEWEST = 8  # cells of each kind
_FEW_HELD_OUT = 10
_POOR = 0.5  # coverage or density


def find_region(
    cube: Cube,
    condition: xr.DataArray | str,
    *,
    parameters: Sequence[str] | None = None,
    held_out: float = 0.3,
    seed_argument: SeedArgument = None,
    seed: int = 0,
) -> xr.Dataset:
    """Find the box of parameters that best describes where `condition` holds, by PRIM.

    Parameters
    ----------
    cube : xarray.Dataset, path or pandas.DataFrame
        A cube or its address, or a table with a row a run.
    condition : xarray.DataArray or str
        True or false in each cell, as `cube.modes > 1` is; or text such as `"modes > 1"`. Cells
        without a result are left out, unless the condition is about them: `cube.status == 2`.
    parameters : list of str, optional
        By default the axes, and the arguments that differ between the cases of a sample. A table
        needs them named.
    held_out : float
        The share of the cells that the search does not see, and that measure the box.
    seed_argument : str or False, optional
        The axis or field that holds seeds, which is noise and no parameter. By default `seed`.
        A cube with one draw of the noise is refused, unless this is False.
    seed : int
        Chooses the held-out cells.

    Returns
    -------
    xarray.Dataset
        Along `parameter`: `low`, `high`, the `choices` of one that is text, and whether the box
        is `restricted` in it. `coverage` is the share of the cells with the condition that lie in
        the box, and `density` the share of the box's cells that have it, each with a 95% interval.
        `sentence` says it in words, and `flags` holds the caveats.

    Examples
    --------
    >>> import sweeplab as sl
    >>> grid = {"a": range(20), "b": range(20)}
    >>> cube = sl.sweep(lambda a, b: {"y": a - 12}, grid, workers=1, progress=False)
    >>> find_region(cube, cube.y > 0).box.item()
    'a ≥ 13'

    References
    ----------
    Friedman and Fisher (1999), "Bump hunting in high-dimensional data", Statistics and Computing 9,
    123-143.
    """
    require_number("held_out", held_out, lambda x: (x >= 0.05) & (x <= 0.9), "from 0.05 to 0.9")
    check_one_seed(seed)
    data, marks, reads = question = read_question(cube, condition)
    if marks.dtype != bool and marks.attrs.get("kind") != "boolean":
        raise InputError("The condition must be true or false in each cell, as cube.modes > 1 is.")
    reads = [str(marks.name)] if reads == [] and marks.name in data else reads
    cells = Cells(question._replace(result=marks == 1, reads=reads), parameters, seed_argument)
    if cells.own:
        raise InputError(
            f"The condition runs along {cells.own[0]}, and must be one truth value a cell. Select "
            f'one, or reduce it, as in (...).any("{cells.own[0]}").'
        )
    table, dropped, is_about_gaps = _usable(cells, int(seed))
    table.refuse_labels()
    marked, size = table.values[:, 0], len(table.rows)
    if min(count := int(marked.sum()), size - count) < _FEWEST:
        raise InputError(
            f"The condition holds in {count:,} of the {size:,} cells that have a result. A region "
            f"needs {_FEWEST} cells where it holds and {_FEWEST} where it does not. Change its "
            "threshold, or sweep more cells."
        )

    rows, row_of = np.unique(table.rows, return_inverse=True)
    places = np.random.default_rng([int(seed), 1]).permutation(len(rows))
    is_held = places[row_of] < max(round(held_out * len(rows)), 1)
    box = fit_box(table.parameters[~is_held], marked[~is_held])
    test, truth, row_of = table.parameters[is_held], marked[is_held], row_of[is_held]
    within = inside(box, test)
    coverage, density = _share(within, truth, row_of), _share(truth, within, row_of)
    if (seeds := cells.seeds_of(table)) is not None:
        coverage = _with_seeds(coverage, within, truth, seeds[is_held])
        density = _with_seeds(density, truth, within, seeds[is_held])
    is_real = bool(box) and density[1] > _share(truth, ~within, row_of)[0]
    caveats = {
        "no box does better than chance": not is_real,
        "too few held-out cells": min(truth.sum(), within.sum()) < _FEW_HELD_OUT,
        "most cells with the condition lie outside the box": is_real and coverage[0] < _POOR,
        "most cells in the box lack the condition": is_real and density[0] < _POOR,
        f"{dropped:,} of {size + dropped:,} cells have no result, and are left out": dropped,
    }
    caveats |= cells.caveats()
    subject = condition if isinstance(condition, str) else "The condition"
    if is_about_gaps:
        subject += " holds only where there is no result. It"
    sentence = f"{subject} holds in {marked.mean():.0%} of the cells"
    sentence += (
        f", and in {density[0]:.0%} of those with {in_words(box)}. That box holds "
        f"{coverage[0]:.0%} of the cells where it does."
        if is_real
        else ", and no box of parameters is seen to hold more than its share of them."
    )

    variables = _limits(box, table.parameters) | _examples(box, test, truth)
    for name, values, text in (
        (
            "coverage",
            coverage,
            "Share of the held-out cells with the condition that are in the box",
        ),
        ("density", density, "Share of the held-out cells in the box that have the condition"),
    ):
        variables[name] = labelled((), values[0], text)
        variables[f"{name}_low"] = labelled(
            (), values[1], f"Lower end of the 95% interval of {name}"
        )
        variables[f"{name}_high"] = labelled(
            (), values[2], f"Upper end of the 95% interval of {name}"
        )
    variables |= {
        "base_rate": labelled((), marked.mean(), "Share of all cells that have the condition"),
        "box": labelled((), in_words(box), "The box in words"),
        "sentence": labelled((), sentence, "The finding in words"),
        "flags": labelled((), join_flags(caveats), "Caveats"),
    }
    attrs = {
        "analysis": "sweeplab.find_region",
        "explored": str(data.attrs.get("analysis", "data")),
        "cells": size,
        "held_out": len(test),
        "seed": int(seed),
    }
    coords = {"parameter": labelled("parameter", cells.parameters, "Parameter")}
    return xr.Dataset(variables, coords, attrs)


def _usable(cells: Cells, seed: int) -> tuple[Table, int, bool]:
    """A comparison with NaN is false without meaning so, so cells without a result are left out."""
    table = cells.independent(cells.table(MOST_SEARCHED, seed))
    marked, missing = table.values[:, 0], table.missing[:, 0]
    is_about_gaps = bool(marked.any() and missing[marked].all())
    if {"status", "failure"} & {*cells.reads} or is_about_gaps:
        missing = np.zeros_like(missing)  # the condition asks where results are missing
        if "status" in cells.cube and cells.cube["status"].sizes == cells.result.sizes:
            missing = cells.at(cells.cube["status"], table.places) == PENDING
    return table.take(~missing), int(missing.sum()), is_about_gaps


def _share(holds: Bools, among: Bools, rows: Any) -> tuple[float, float, float]:
    """A share and Wilson's interval, for as many independent cells as the rows amount to."""
    if not (size := int(among.sum())):
        return math.nan, math.nan, math.nan
    share, z = float(holds[among].mean()), float(ndtri((1 + CONFIDENCE) / 2))
    scatter = float((np.bincount(rows[among], holds[among] - share) ** 2).sum())
    draws = min(size, size**2 * share * (1 - share) / scatter) if scatter else len({*rows[among]})
    middle = (draws * share + z * z / 2) / (draws + z * z)
    reach = z * math.sqrt(draws * share * (1 - share) + z * z / 4) / (draws + z * z)
    return share, max(middle - reach, 0), min(middle + reach, 1)


def _with_seeds(
    ends: tuple[float, float, float], holds: Bools, among: Bools, seeds: Any
) -> tuple[float, float, float]:
    """Widen an interval by a jackknife over the seeds, which all points share."""
    held, size = (np.bincount(seeds, cells).astype(float) for cells in (holds & among, among))
    shares = leave_outs(held[size > 0]) / np.maximum(leave_outs(size[size > 0]), 1)
    reach = float(np.nan_to_num(margin(shares), nan=1))
    return ends[0], max(ends[1] - reach, 0), min(ends[2] + reach, 1)


def _limits(box: Box, table: pd.DataFrame) -> dict[str, xr.Variable]:
    """Where the box is open, its ends are those of the cells."""
    rows = []
    for name, values in table.items():
        limits = box.get(str(name), Limits())
        least, most = (values.min(), values.max()) if is_ordered(values) else (np.nan, np.nan)
        low, high = np.clip(limits[:2], least, most)
        rows.append((low, high, ", ".join(limits.choices), name in box, least, most))
    texts = {
        "low": "Lower end of the box",
        "high": "Upper end of the box",
        "choices": "The values in the box, of a parameter that is text",
        "restricted": "The box restricts the parameter",
        "lower_bound": "Least value in the cube",
        "upper_bound": "Greatest value in the cube",
    }
    columns = zip(texts.items(), zip(*rows, strict=True), strict=True)
    return {name: labelled("parameter", values, text) for (name, text), values in columns}


def _examples(box: Box, test: pd.DataFrame, truth: Bools) -> dict[str, xr.Variable]:
    chosen = np.random.default_rng(0).permutation(len(test))[:_MOST_DRAWN]
    part = test.iloc[chosen]
    points = [part[n] if is_ordered(part[n]) else np.full(len(part), np.nan) for n in part]
    return {
        "example_values": labelled(
            ("parameter", "example"), np.array(points, float), "Parameters of some held-out cells"
        ),
        "example_holds": labelled("example", truth[chosen], "The condition holds in that cell"),
        "example_inside": labelled("example", inside(box, part), "That cell is in the box"),
    }

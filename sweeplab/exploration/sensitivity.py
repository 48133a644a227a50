"""`sensitivity`: which parameters matter over a whole region, for every scalar result at once."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.analyses.requirements import check_one_seed, require_bool, require_count
from sweeplab.contract.flags import flag_phrases
from sweeplab.errors import InputError, SweepError, unknown_name
from sweeplab.exploration.fitted import around_fit, fit_caveats
from sweeplab.exploration.intervals import CONFIDENCE
from sweeplab.exploration.methods import Morris, Sobol
from sweeplab.exploration.outputs import NOT_REPEATABLE, Judge, numeric_outputs
from sweeplab.exploration.points import (
    Column,
    Points,
    Store,
    SweepOptions,
    read_columns,
    read_names,
    scalar_results,
)
from sweeplab.exploration.ranges import (
    Range,
    is_finite_number,
    labelled,
    power_of_two,
    range_coords,
    read_ranges,
)

DEFAULT_SAMPLES = {"sobol": 4096, "morris": 256}
MOST_CELLS = 2**22
MOST_PARAMETERS = 200

_EACH = ("output", "parameter")
_INDICES = {
    "first_order": (_EACH, "Share of the variance due to the parameter alone"),
    "total_order": (_EACH, "Share of the variance that involves the parameter"),
    "second_order": ((*_EACH, "partner"), "Share of the variance due to the pair's interaction"),
    "mu_star": (_EACH, "Mean size of the effect of crossing the whole range"),
    "mu": (_EACH, "Mean effect of crossing the whole range"),
    "sigma": (_EACH, "Standard deviation of the effect of crossing the whole range"),
    "noise_share": (("output",), "Share of the variance that is noise"),
}
_LABELS = {
    **_INDICES,
    **{
        f"{name}{suffix}": ((*dims, *more), f"{text} {name}")
        for name, (dims, _) in _INDICES.items()
        for suffix, more, text in (
            ("_low", (), "Lower end of the 95% interval of"),
            ("_high", (), "Upper end of the 95% interval of"),
            ("_history", ("samples",), "Estimate from the first samples of"),
        )
    },
    "rank": (_EACH, "Rank of the parameter, 1 for the most influential"),
    "mean": ("output", "Mean of the output"),
    "standard_deviation": ("output", "Standard deviation of the output"),
    "margin_history": (("output", "samples"), "Half the width of the widest interval"),
    "converged": ("output", "No interval reaches further than the tolerance"),
    "constant": ("output", "The output does not vary, so it has no indices"),
    "refused": ("output", "No indices: too many blocks were dropped, or it is not repeatable"),
    "dropped": ("output", "Blocks dropped for a failed, diverged or missing cell"),
    "dropped_region": ("output", "Where those cells lie"),
    "flags": ("output", "Caveats"),
}


def sensitivity(
    analysis: Callable[..., Any],
    bounds: Mapping[str, Any] | xr.Dataset,
    *,
    fixed: Mapping[str, Any] | None = None,
    samples: int | None = None,
    method: str = "sobol",
    seed: int = 0,
    outputs: str | Sequence[str] | None = None,
    second_order: bool = False,
    levels: int = 4,
    tolerance: float = 0.05,
    max_dropped: float = 0.1,
    store: Store = None,
    workers: int | None = None,
    client: Any = None,
    overwrite: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Rank the parameters in `bounds` by their influence on each of the analysis's `outputs`.

    A range is `(low, high)`, `(low, high, "log")`, or a fit, whose 95% interval is then used. A fit
    in place of all `bounds` varies what it has intervals for, and fixes its other results.

    `method="sobol"` gives `first_order`, `total_order` and optionally `second_order`, as shares of
    the whole variance. `"morris"` screens on a lattice of `levels`, and gives `mu_star`, `mu` and
    `sigma`. Each index has a 95% interval, from `NAME_low` to `NAME_high`.

    `samples` counts blocks (by default 4,096, or 256 for Morris), each a few more cells than there
    are parameters. A block shares the analysis's `seed`, and is dropped whole if a cell fails. An
    output gets no indices if it loses more than `max_dropped` of its blocks, or has noise that
    `seed` does not set. With a `store`, more samples reuse the earlier ones. The last five
    arguments are those of `sweep`.
    """
    caveats = fit_caveats(bounds)
    if isinstance(bounds, xr.Dataset):
        bounds, fixed = around_fit(analysis, bounds, fixed)
    ranges = read_ranges(bounds, "bounds")
    wanted = read_names("outputs", outputs)
    if method not in list(DEFAULT_SAMPLES):
        raise unknown_name("method", method, DEFAULT_SAMPLES)
    asked = DEFAULT_SAMPLES[method] if samples is None else samples
    blocks = power_of_two("samples", asked, MOST_CELLS)
    check_one_seed(seed)
    seed = int(seed)
    _check_settings(ranges, blocks, method, second_order, levels, tolerance, max_dropped)

    options = SweepOptions(store, workers, client, overwrite, progress)
    with Points(analysis, ranges, fixed, options) as points:
        noisy = "seed" in points.arguments and "seed" not in points.fixed
        design = (
            Sobol(len(ranges), blocks, seed, noisy, second_order)
            if method == "sobol"
            else Morris(len(ranges), blocks, seed, noisy, int(levels))
        )
        table = design.table(ranges, seed)
        points.check(table.iloc[:: len(design.slots)].head(8), wanted)
        cube = points.run(table)

    columns = read_columns(cube, wanted or [n for n in scalar_results(cube) if n != "flags"])
    numeric = dict(numeric_outputs(columns, asked=bool(wanted)))
    if not numeric:
        failure = max(cube["failure"].to_numpy())
        raise SweepError(f"No cell gave a scalar result, so nothing can be ranked. {failure}")
    found = _dataset(Judge(design, ranges, max_dropped, tolerance, caveats), numeric)
    if "seed" in points.fixed:  # one draw of the noise says nothing of its size
        for name in ("noise_share", "noise_share_low", "noise_share_high"):
            found[name].values[:] = np.nan
    _warn_of_refusals(found, max_dropped)
    return found.assign_attrs(
        analysis="sweeplab.sensitivity",
        method=method,
        samples=blocks,
        evaluations=len(table),
        seed=seed,
        confidence=CONFIDENCE,
        tolerance=tolerance,
        max_dropped=max_dropped,
        cell_flags=_cell_flags(cube),
        **points.attrs(),
    )


def _check_settings(
    ranges: Mapping[str, Range],
    blocks: int,
    method: object,
    second_order: object,
    levels: int,
    tolerance: Any,
    max_dropped: Any,
) -> None:
    if "seed" in ranges:
        raise InputError("seed cannot have a range. Leave it out, and noise_share measures it.")
    require_bool("second_order", second_order)
    if second_order and method != "sobol":
        raise InputError('Second-order indices need method="sobol".')
    require_count("levels", levels, 2, 1000)
    if levels % 2:
        raise InputError(f"levels must be even, not {levels}.")
    for name, share in (("tolerance", tolerance), ("max_dropped", max_dropped)):
        if not (is_finite_number(share) and 0 <= share < 1):
            raise InputError(f"{name} must be a share, at least 0 and below 1, not {share!r}.")
    cells = blocks * (len(ranges) * (2 if second_order else 1) + 3)
    if cells > MOST_CELLS or len(ranges) > MOST_PARAMETERS or cells * len(ranges) > 16 * MOST_CELLS:
        raise InputError(
            f"{blocks:,} samples of {len(ranges)} parameters need {cells:,} cells. The limits are "
            f"{MOST_PARAMETERS} parameters, {MOST_CELLS:,} cells, and {16 * MOST_CELLS:,} for "
            "their product. Ask for fewer samples, or fix some parameters."
        )


def _dataset(judge: Judge, outputs: Mapping[str, Column]) -> xr.Dataset:
    regions: dict[bytes, str] = {}
    reports = [judge.assess(column, regions) for column in outputs.values()]
    variables = {}
    for name in (name for name in _LABELS if name in reports[0]):
        dims, long_name = _LABELS[name]
        has_units = name.startswith((*judge.method.dimensional, "mean", "standard_deviation"))
        units = "the output's" if has_units else "1"
        variables[name] = labelled(dims, [report[name] for report in reports], long_name, units)
    long_names = [column.attrs.get("long_name", name) for name, column in outputs.items()]
    units_of = [column.attrs.get("units", "1") for column in outputs.values()]
    coords = range_coords(judge.ranges) | {
        "output": labelled("output", list(outputs), "Result of the analysis"),
        "output_long_name": labelled("output", long_names, "The output in words"),
        "output_units": labelled("output", units_of, "Units of the output"),
        "samples": labelled("samples", judge.sizes, "Blocks used"),
    }
    if "second_order" in variables:
        coords["partner"] = labelled("partner", list(judge.ranges), "The pair's other parameter")
    return xr.Dataset(variables, coords)


def _cell_flags(cube: xr.Dataset) -> str:
    """How often the analysis raised each caveat of its own."""
    flags: Any = cube["flags"].to_numpy() if "flags" in scalar_results(cube) else []
    counts = Counter(p for text in flags if isinstance(text, str) for p in flag_phrases(text))
    return "; ".join(f"{p} in {n:,} of {len(flags):,} cells" for p, n in counts.most_common(8))


def _warn_of_refusals(found: xr.Dataset, max_dropped: float) -> None:
    is_erratic = found["flags"].str.startswith(f"refused; {NOT_REPEATABLE}").to_numpy()
    if is_erratic.any():
        warnings.warn(
            f"No indices for {', '.join(found['output'].to_numpy()[is_erratic])}: two calls with "
            "the same arguments gave different results, which would inflate every index. Give the "
            "analysis an argument named seed, and draw each cell's noise from its own seed alone.",
            stacklevel=3,
        )
    refused = found.isel(output=found["refused"].to_numpy() & ~is_erratic)
    names = refused["output"].to_series().groupby(refused["dropped_region"].to_numpy())
    for region, group in names:
        warnings.warn(
            f"No indices for {', '.join(group)}: over {max_dropped:.0%} of the blocks hold a cell "
            f"that failed, diverged or gave no number. Where: {region}. Narrow the bounds.",
            stacklevel=3,
        )

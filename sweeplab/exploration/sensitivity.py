"""`sensitivity`: which parameters matter over a whole region, for every scalar result at once."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.analyses.requirements import check_one_seed, require_bool, require_count
from sweeplab.contract import documented
from sweeplab.contract.flags import flag_phrases
from sweeplab.errors import InputError, SweepError, unknown_name
from sweeplab.exploration.factors import factor_coords, read_factors, read_groups
from sweeplab.exploration.fitted import around_fit, fit_caveats
from sweeplab.exploration.methods import Morris, Sobol
from sweeplab.exploration.outputs import NOT_REPEATABLE, Judge, numeric_outputs, own_dimensions
from sweeplab.exploration.points import (
    Column,
    Points,
    Store,
    SweepOptions,
    read_columns,
    read_names,
    usable_results,
)
from sweeplab.exploration.ranges import is_finite_number, labelled, power_of_two
from sweeplab.exploration.seeds import SeedArgument
from sweeplab.numerics.exploration.jackknife import CONFIDENCE
from sweeplab.store.failure import message_of

DEFAULT_SAMPLES = {"sobol": 4096, "morris": 256}
MOST_CELLS = 2**23
MOST_PARAMETERS = 200

_EACH = ("output", "parameter")
_INDICES = {
    "first_order": (_EACH, "Share of the variance due to the parameter alone"),
    "total_order": (_EACH, "Share due to its effect on the expected output, with interactions"),
    "second_order": ((*_EACH, "partner"), "Share of the variance due to the pair's interaction"),
    "mu_star": (_EACH, "Mean size of the effect of crossing the whole range"),
    "mu": (_EACH, "Mean effect of crossing the whole range"),
    "sigma": (_EACH, "Standard deviation of the effect of crossing the whole range"),
    "noise_effect": (_EACH, "Effect of the parameter on the noise's size"),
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
    "mean": (("output",), "Mean of the output"),
    "standard_deviation": (("output",), "Standard deviation of the output"),
    "margin_history": (("output", "samples"), "Half the width of the widest interval"),
    "converged": (("output",), "No interval reaches further than the tolerance"),
    "constant": (("output",), "The output does not vary, so it has no indices"),
    "refused": (("output",), "No indices: too many blocks were dropped, or it is not repeatable"),
    "dropped": (("output",), "Blocks dropped for a failed, diverged or missing cell"),
    "dropped_region": (("output",), "Where those cells lie"),
    "flags": (("output",), "Caveats"),
}


@documented
def sensitivity(
    analysis: Callable[..., Any],
    bounds: Mapping[str, Any] | xr.Dataset,
    *,
    fixed: Mapping[str, Any] | None = None,
    samples: int | None = None,
    method: str = "sobol",
    seed: int = 0,
    outputs: str | Sequence[str] | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    seed_argument: SeedArgument = None,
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
    """Rank the parameters in `bounds` by their effect on each of the analysis's expected outputs.

    Parameters
    ----------
    analysis : callable
        Any function that `sweep` can run.
    bounds : dict or xarray.Dataset
        How each parameter varies: `(low, high)`, `(low, high, "log")`, `(low, high, "integer")`,
        a list of choices, a `scipy.stats` distribution, or a fit, whose 95% interval is then used.
        A fit in place of the dict varies what it has intervals for, and fixes its other results.
    fixed : dict, optional
        The analysis's other arguments.
    samples : int, optional
        The base sample size: by default 4,096, or 256 for Morris. Each sample is a block of a few
        more runs than there are parameters, or twice that with noise. A block is dropped whole
        if one of its runs fails.
    method : {"sobol", "morris"}
        Sobol's shares of the variance, or Morris's cheaper screening by elementary effects.
    seed : int
        Sets the design, and the seeds that the analysis gets.
    outputs : str or list of str, optional
        Results of the analysis, by default the scalar ones. A result along time or another
        dimension gets indices along it.
    groups : dict, optional
        Lists of parameters, by name. Each gets one index for all its members.
    second_order : bool
        Add the Sobol indices of pairs.
    levels : int
        The number of values that each parameter takes in Morris's method, usually 4.
    tolerance : float
        The largest half-width of an interval, in shares of the variance, at which an output counts
        as `converged`.
    max_dropped : float
        The share of its blocks that an output may lose, and still get indices.
    store : str or path, optional
        A folder or an s3:// address for the cube of all runs.
        With one, more samples reuse the earlier ones.

    Returns
    -------
    xarray.Dataset
        Along `output` and `parameter`: `first_order` and `total_order` as shares of the whole
        variance, or Morris's `mu_star`, `mu` and `sigma`; `noise_effect`, the effect on the noise's
        size; and `rank`. Along `output`: `noise_share` and `flags`. Each index has a 95% interval,
        from `NAME_low` to `NAME_high`.

    Examples
    --------
    >>> bounds = {"a": (0, 1), "on": [False, True]}
    >>> found = sensitivity(lambda a, on: {"y": a + on}, bounds, workers=1, progress=False)
    >>> found.total_order.values.round(2)
    array([[0.25, 0.75]])

    References
    ----------
    Saltelli et al. (2010), "Variance based sensitivity analysis of model output", Computer Physics
    Communications 181, 259-270.

    Morris (1991), "Factorial sampling plans for preliminary computational experiments",
    Technometrics 33, 161-174.
    """
    caveats = fit_caveats(bounds)
    if isinstance(bounds, xr.Dataset):
        bounds, fixed = around_fit(analysis, bounds, fixed)
    factors = read_factors(bounds)
    members, wanted = read_groups(groups, factors), read_names("outputs", outputs)
    if method not in list(DEFAULT_SAMPLES):
        raise unknown_name("method", method, DEFAULT_SAMPLES)
    asked = DEFAULT_SAMPLES[method] if samples is None else samples
    blocks = power_of_two("samples", asked, MOST_CELLS)
    check_one_seed(seed)
    _check_settings(method, second_order, levels, tolerance, max_dropped)

    options = SweepOptions(store, workers, client, overwrite, progress)
    with Points(analysis, factors, fixed, options, seed_argument) as points:
        points.seeding.warn_if_hidden()
        seeding, rows = points.seeding, len(members) * (2 if second_order else 1) + 2
        _check_size(len(factors), blocks, blocks * rows * (2 if seeding.argument else 1))
        settings = factors, members, int(seed), seeding.argument
        design = (
            Sobol(*settings, blocks=blocks, pairs=second_order)
            if method == "sobol"
            else Morris(*settings, blocks=blocks, levels=int(levels))
        )
        table = design.table()
        points.check(table.tail(design.repeats).head(8), wanted)
        cube = points.run(table)

    scalars, every = (
        [name for name in usable_results(cube, scalar) if name != "flags"]
        for scalar in (True, False)
    )
    names = wanted or scalars or [name for name in every if name not in cube.coords]
    numeric = dict(numeric_outputs(read_columns(cube, names), asked=bool(wanted)))
    if not numeric:
        failure = message_of(max(cube["failure"].to_numpy()))
        raise SweepError(f"No cell gave a number or text, so nothing can be ranked. {failure}")
    judge = Judge(design, table[list(factors)], max_dropped, tolerance, caveats + seeding.caveats)
    found = _dataset(judge, numeric, _shared_cell(cube, names))
    found = found.assign_coords(factor_coords(factors, members))
    if "second_order" in found:
        found.coords["partner"] = labelled("partner", list(members), "The pair's other parameter")
    if seeding.unmeasured:  # one draw of the noise says nothing of its size
        for name in found.data_vars:
            if str(name).startswith("noise_"):
                found[name].values[:] = np.nan
    _warn_of_refusals(found, max_dropped)
    return found.assign_attrs(
        analysis="sweeplab.sensitivity",
        method=method,
        samples=blocks,
        evaluations=len(table),
        seed=int(seed),
        confidence=CONFIDENCE,
        tolerance=tolerance,
        max_dropped=max_dropped,
        cell_flags=_cell_flags(cube),
        **points.attrs(),
    )


def _check_settings(
    method: object,
    second_order: object,
    levels: int,
    tolerance: Any,
    max_dropped: Any,
) -> None:
    require_bool("second_order", second_order)
    if second_order and method != "sobol":
        raise InputError('Second-order indices need method="sobol".')
    require_count("levels", levels, 2, 1000)
    if levels % 2:
        raise InputError(f"levels must be even, not {levels}.")
    for name, share in (("tolerance", tolerance), ("max_dropped", max_dropped)):
        if not (is_finite_number(share) and 0 <= share < 1):
            raise InputError(f"{name} must be a share, at least 0 and below 1, not {share!r}.")


def _check_size(parameters: int, blocks: int, cells: int) -> None:
    if cells > MOST_CELLS or parameters > MOST_PARAMETERS or cells * parameters > 16 * MOST_CELLS:
        raise InputError(
            f"{blocks:,} samples of {parameters} parameters need {cells:,} cells. The limits are "
            f"{MOST_PARAMETERS} parameters, {MOST_CELLS:,} cells, and {16 * MOST_CELLS:,} for "
            "their product. Ask for fewer samples, or fix some parameters."
        )


def _shared_cell(cube: xr.Dataset, names: Sequence[str]) -> xr.DataArray:
    """One cell of the output that has dimensions of its own, or of any if none has."""
    cells = {cube[name].dims[1:]: cube[name] for name in names}
    if len(shaped := [array for dims, array in cells.items() if dims]) > 1:
        raise InputError(
            f"{shaped[0].name} and {shaped[1].name} run along different dimensions. Name one of "
            "them in outputs at a time. With a store, the second call computes nothing again."
        )
    return own_dimensions((shaped or [*cells.values()])[0][0], _LABELS)


def _dataset(judge: Judge, outputs: Mapping[str, Column], own: xr.DataArray) -> xr.Dataset:
    """Beside an output along `own`'s dimensions, a scalar one is repeated along them."""
    regions: dict[bytes, str] = {}
    reports = []
    for values, missing, attrs in outputs.values():
        places = zip(*(array.reshape(len(array), -1).T for array in (values, missing)), strict=True)
        along = [judge.assess(Column(v, m, attrs), regions) for v, m in places]
        reports += along * (own.size // len(along))
    variables = {}
    for name in (name for name in _LABELS if name in reports[0]):
        dims, long_name = _LABELS[name]
        has_units = name.startswith((*judge.method.dimensional, "mean", "standard_deviation"))
        stacked = np.array([report[name] for report in reports])
        stacked = stacked.reshape(len(outputs), *own.shape, *stacked.shape[1:])
        units = "the output's" if has_units else "1"
        variable = labelled((dims[0], *own.dims, *dims[1:]), stacked, long_name, units)
        variables[name] = variable.transpose(*dims, ...)
    long_names = [column.attrs.get("long_name", name) for name, column in outputs.items()]
    units_of = [column.attrs.get("units", "1") for column in outputs.values()]
    coords = {
        "output": labelled("output", list(outputs), "Result of the analysis"),
        "output_long_name": labelled("output", long_names, "The output in words"),
        "output_units": labelled("output", units_of, "Units of the output"),
        "samples": labelled("samples", judge.sizes, "Blocks used"),
    }
    return xr.Dataset(variables, coords).assign_coords(own.coords)


def _cell_flags(cube: xr.Dataset) -> str:
    """How often the analysis raised each caveat of its own."""
    flags: Any = cube["flags"].to_numpy() if "flags" in usable_results(cube, scalar=True) else []
    counts = Counter(p for text in flags if isinstance(text, str) for p in flag_phrases(text))
    return "; ".join(f"{p} in {n:,} of {len(flags):,} cells" for p, n in counts.most_common(8))


def _warn_of_refusals(found: xr.Dataset, max_dropped: float) -> None:
    rows = found[["flags", "refused", "dropped_region"]].to_dataframe().reset_index()
    rows = rows[rows["refused"]].drop_duplicates("output")
    is_erratic = rows["flags"].str.startswith(f"refused; {NOT_REPEATABLE}")
    if is_erratic.any():
        warnings.warn(
            f"No indices for {', '.join(rows['output'][is_erratic])}: two calls with the same "
            "arguments gave different results, which would inflate every index. Give the analysis "
            "an argument named seed, and draw each cell's noise from its own seed alone.",
            stacklevel=3,
        )
    names = rows[~is_erratic].groupby("dropped_region")["output"]
    for region, group in names:
        warnings.warn(
            f"No indices for {', '.join(group)}: over {max_dropped:.0%} of the blocks hold a cell "
            f"that failed, diverged or gave no number. Where: {region}. Narrow the bounds.",
            stacklevel=3,
        )

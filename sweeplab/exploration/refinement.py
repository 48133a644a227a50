"""`refine`: where a result changes in a plane, at a small share of a dense grid's cost."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.analyses.requirements import check_one_seed, require_count
from sweeplab.contract import documented
from sweeplab.contract.flags import join_flags
from sweeplab.errors import InputError, SweepError
from sweeplab.exploration.factors import factor_coords, read_ranges
from sweeplab.exploration.noisy_map import (
    FEWEST_REPEATS,
    NoisyMap,
    TooManyClassesError,
    trace_noisy,
)
from sweeplab.exploration.points import Points, Store, SweepOptions, read_columns
from sweeplab.exploration.ranges import (
    Range,
    is_finite_number,
    labelled,
    power_of_two,
)
from sweeplab.exploration.regions import MOST_REGIONS, NO_RESULT, Regions
from sweeplab.exploration.seeds import SeedArgument, first_seed
from sweeplab.exploration.subdivision import Codes, Map, subdivide
from sweeplab.numerics.arrays import Floats
from sweeplab.store.failure import message_of

FINEST = 4096  # cells a side
MOST_REPEATS = 4096
_OWN_NAMES = frozenset(
    {"region", "region_index", "area_share", "evaluated", "vertex", "curve", "between"}
    | {"parameter", "lower_bound", "upper_bound", "logarithmic", "smallest_feature", "cell_size"}
    | {"varied", "uncertain", "area_share_low", "area_share_high"}
)


@documented
def refine(
    analysis: Callable[..., Any],
    ranges: Mapping[str, Any],
    result: str,
    *,
    level: float | Sequence[float] | None = None,
    fixed: Mapping[str, Any] | None = None,
    start: int = 32,
    resolution: int = 1024,
    repeats: int = 16,
    seed: int = 0,
    seed_argument: SeedArgument = None,
    store: Store = None,
    workers: int | None = None,
    client: Any = None,
    overwrite: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Trace where `result` changes class, or crosses `level`, in the plane of two `ranges`.

    A grid of `start` cells a side is halved wherever a boundary crosses it, down to `resolution`
    cells a side. A region that fits between the first grid's points can be missed.

    Parameters
    ----------
    analysis : callable
        Any function that `sweep` can run.
    ranges : dict
        Two parameters, each with `(low, high)` or `(low, high, "log")`.
    result : str
        One of the analysis's scalar results.
    level : float or list of float, optional
        The values whose contours part the regions. Without it, each value is a class.
    fixed : dict, optional
        The analysis's other arguments.
    start : int
        The cells a side of the first grid, usually 32. More of them find smaller regions.
    resolution : int
        The cells a side of the final map, up to 4,096.
    repeats : int
        Runs at each point, if the analysis takes a seed. The map is then that of the result's
        mean, or of its likeliest class.
    seed : int
        Sets the seeds that the analysis gets.
    store : str or path, optional
        A folder or an s3:// address for the cube of all runs.
        With one, a finer resolution or another result reuses the points.

    Returns
    -------
    xarray.Dataset
        The filled map under the result's name, each region's `area_share`, and the curves as
        `boundary_NAME` for each parameter, with NaN between one curve and the next. With noise,
        also the band that is `uncertain`, and `area_share_low` and `area_share_high`.

    Examples
    --------
    >>> square = {"x": (0, 1), "y": (0, 1)}
    >>> found = refine(lambda x, y: {"z": x + y}, square, "z", level=0.5, workers=1, progress=False)
    >>> found.area_share.values.round(1)
    array([0.1, 0.9])
    """
    spans = read_ranges(ranges, "ranges")
    if len(spans) != 2:
        raise InputError(f"A plane needs two ranges, not {len(spans)}. Put the others in fixed.")
    if not isinstance(result, str):
        raise InputError(f"result must be the name of one result, not {result!r}.")
    for name in _OWN_NAMES & {*spans, result}:
        raise InputError(f"refine uses the name {name!r} itself. Rename it in the analysis.")
    regions = Regions(result, _read_levels(level))
    resolution = power_of_two("resolution", resolution, FINEST)
    start = min(power_of_two("start", start, FINEST), resolution)

    require_count("repeats", repeats, FEWEST_REPEATS, MOST_REPEATS)
    check_one_seed(seed)

    options = SweepOptions(store, workers, client, overwrite, progress)
    with Points(analysis, spans, fixed, options, seed_argument) as points:
        points.seeding.warn_if_hidden()
        trial = _table(spans, np.array([0.5, 0, 0, 1, 1]), np.array([0.5, 0, 1, 0, 1]))
        points.check(trial, [result], scalar=True)
        argument, repeats, is_noisy = points.seeding.argument, int(repeats), False

        def compute(*shares: Floats) -> Floats:
            nonlocal is_noisy
            table = _table(spans, *shares)
            table = _repeated(table, repeats, argument, int(seed)) if argument else table
            cube = points.run(table)
            if cube.attrs["results"]:
                values = regions.encode(read_columns(cube, [result], scalar=True)[result])
            elif regions.attrs:
                values = np.full(len(table), np.nan)
            else:
                raise SweepError(
                    f"Every cell failed. One said: {message_of(cube['failure'].values[0])}"
                )
            if not argument or repeats == 1:
                return values
            values = values.reshape(-1, repeats)
            is_noisy |= bool(np.ptp(np.nan_to_num(values, nan=-1), axis=1).any())
            return values

        noisy = None
        if argument:
            try:
                noisy = trace_noisy(compute, regions.codes, regions.levels, start, resolution)
            except TooManyClassesError:
                if is_noisy:
                    raise
                repeats = 1  # the seed changed nothing at any point of a whole grid
        traced = noisy.map if noisy else subdivide(compute, regions.codes, start, resolution)
        finest, lost = (noisy.cells, noisy.lost) if noisy else (resolution, 0)

    x, y = spans
    found = _dataset(traced, regions, spans, start, finest)
    runs = int(traced.computed.sum()) * (repeats if noisy else 1)
    if noisy:
        found = found.assign(_uncertainty(found, noisy, regions.codes(traced.values)))
        found.attrs |= {"repeats": repeats, "seed": int(seed)}
    caveats = {f"{lost:,} of {runs:,} runs gave no result": lost}
    return found.assign_attrs(
        flags=join_flags(caveats | dict.fromkeys(points.seeding.caveats, True)),
        analysis="sweeplab.refine",
        result=_map_name(result, spans),
        x=x,
        y=y,
        **({"level": np.array(regions.levels)} if regions.levels else {}),
        start=start,
        resolution=resolution,
        evaluations=runs,
        rounds=traced.rounds,
        may_miss=_may_miss(spans, start),
        **points.attrs(),
    )


def _read_levels(level: Any) -> list[float]:
    if level is None:
        return []
    levels = list(level) if isinstance(level, list | tuple) or np.ndim(level) else [level]
    if not (0 < len(levels) < MOST_REGIONS and all(map(is_finite_number, levels))):
        raise InputError(
            f"level must be a finite number, or a list of under {MOST_REGIONS}, not {level!r}."
        )
    return sorted(set(map(float, levels)))


def _table(spans: Mapping[str, Range], across: Floats, up: Floats) -> pd.DataFrame:
    """Points labelled by their place on the finest grid, which no resolution changes."""
    labels = ((across * (FINEST + 1) + up) * FINEST).astype(np.int64)
    pairs = zip(spans.items(), (across, up), strict=True)
    return pd.DataFrame({name: span.at(shares) for (name, span), shares in pairs}, index=labels)


def _repeated(table: pd.DataFrame, repeats: int, argument: str, seed: int) -> pd.DataFrame:
    """Each point's runs, with seeds of their own, under labels that more repeats do not change."""
    labels = (table.index.to_numpy()[:, None] + (FINEST + 1) ** 2 * np.arange(repeats)).ravel()
    runs = table.iloc[np.arange(len(table)).repeat(repeats)].set_axis(labels)
    return runs.assign(**{argument: (first_seed(seed) + labels) % (2**31 - 1)})


def _step(span: Range, cells: int) -> float:
    """The width of a cell, or on a logarithmic range, the ratio of its ends."""
    if span.log:
        return float(np.exp(abs(np.log(abs(span.high)) - np.log(abs(span.low))) / cells))
    return span.high / cells - span.low / cells


def _may_miss(spans: Mapping[str, Range], start: int) -> str:
    steps = [
        f"{'a factor of ' if span.log else ''}{_step(span, start):.3g} in {name}"
        for name, span in spans.items()
    ]
    return f"A region can be missed unless it holds a box of {' by '.join(steps)}."


def _map_name(result: str, spans: Mapping[str, Range]) -> str:
    return f"{result}_used" if result in spans else result


def _uncertainty(found: xr.Dataset, noisy: NoisyMap, codes: Codes) -> dict[str, xr.Variable]:
    """`codes` are the map's, as they were before the classes were sorted."""
    places, areas = found["region_index"], found["area_share"].to_numpy()
    margins = np.zeros(len(areas))
    for code, margin in noisy.area_margins.items():
        margins[places.to_numpy()[codes == code][:1]] = margin
    band = labelled(places.dims, noisy.uncertain, "The noise leaves the point's region in doubt")
    band.encoding = places.encoding
    return {
        "uncertain": band,
        **{
            f"area_share_{name}": labelled(
                "region", np.clip(end, 0, 1), f"{side} end of the 95% interval of area_share"
            )
            for name, side, end in (
                ("low", "Lower", areas - margins),
                ("high", "Upper", areas + margins),
            )
        },
    }


def _dataset(
    traced: Map, regions: Regions, spans: Mapping[str, Range], start: int, finest: int
) -> xr.Dataset:
    values, plane, cells = regions.sort(traced.values), tuple(spans), len(traced.values) - 1
    codes, names = regions.codes(values), regions.names()
    if (codes == NO_RESULT).any():
        names.append("no result")  # so NO_RESULT counts from the end
    codes = codes % np.int8(len(names))

    curves = list(regions.curves(values))
    gap = np.full((1, 2), np.nan)
    vertices = np.concatenate([gap[:0], *(part for c in curves for part in (c.vertices, gap))])
    curve = np.repeat(np.arange(len(curves)), [len(c.vertices) + 1 for c in curves])
    sides = [" | ".join(names[side] for side in c.sides) for c in curves]

    attrs, step = regions.attrs, "(a ratio on a logarithmic range)"
    variables = {
        _map_name(regions.result, spans): labelled(
            plane,
            regions.decode(values),
            attrs.get("long_name", regions.result),
            attrs.get("units", "1"),
        ),
        "region_index": labelled(plane, codes, "The region's place along `region`"),
        "evaluated": labelled(plane, traced.computed, "The point was computed, and not filled in"),
        "area_share": labelled(
            "region",
            np.bincount(codes.ravel(), minlength=len(names)) / codes.size,
            "Share of the plane",
        ),
        "smallest_feature": labelled(
            "parameter",
            [_step(span, start) for span in spans.values()],
            f"Side of the box that a region must hold to be sure of being found {step}",
        ),
        "cell_size": labelled(
            "parameter",
            [_step(span, finest) for span in spans.values()],
            f"Size of the finest cell {step}",
        ),
    }
    coords = factor_coords(spans) | {
        "region": labelled("region", names, "Region"),
        "curve": labelled("vertex", curve, "Number of the curve"),
        "between": labelled("vertex", np.array(sides, str)[curve], "The regions on its two sides"),
    }
    for (name, span), places in zip(spans.items(), vertices.T, strict=True):
        coords[name] = labelled(name, span.at(np.arange(cells + 1) / cells), name)
        variables[f"boundary_{name}"] = labelled(
            "vertex", span.at(places / cells), f"{name} along the boundaries"
        )
    for variable in variables.values():
        if variable.ndim == 2:  # a map is mostly uniform, so its file can be small
            text = {"dtype": "S1"} if variable.dtype == object else {}
            variable.encoding = {"zlib": True, "complevel": 1, **text}
    return xr.Dataset(variables, coords)

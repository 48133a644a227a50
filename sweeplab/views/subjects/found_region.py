"""The box that `find_region` found, over some of the cells that were held out."""

import itertools
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels, row_options
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import number, share, shortened, symbol
from sweeplab.views.subjects.entries import CubeView, Entry, Finder, Finding, Findings

_MOST_PLANES = 3


def region_plot(found: xr.Dataset) -> Plot:
    """Draw the box that `find_region` found.

    Parameters
    ----------
    found : xarray.Dataset
        What `find_region` returned.

    Returns
    -------
    holoviews.Overlay or holoviews.Layout
        The box's limits within each parameter's range, and the box among held-out cells in up to
        three planes.

    Examples
    --------
    >>> import sweeplab as sl
    >>> points = sl.design({"kappa": (0.01, 0.1), "beta": (0.0, 0.5)}, samples=256)
    >>> cube = sl.sweep(sl.phase, {"point": points, "gamma": 4.0, "alpha": 0.2}, workers=1)
    >>> plot = region_plot(sl.find_region(cube, cube.hopf_margin < 0))
    """
    cubes.require(found, "find_region", "restricted", "coverage")
    numeric = found.isel(parameter=found["low"].notnull().to_numpy())
    order = np.argsort(~numeric["restricted"].to_numpy(), kind="stable")
    chosen = order[: max(int(numeric["restricted"].sum()), 2)]
    pairs = itertools.islice(itertools.combinations(chosen, 2), _MOST_PLANES)
    return panels([_limits(found), *(_plane(numeric.isel(parameter=[*pair])) for pair in pairs)])


def _limits(found: xr.Dataset) -> Plot:
    names = [symbol(found, name) for name in found["parameter"].to_numpy().tolist()]
    rows, is_limited = np.arange(len(names)), found["restricted"].to_numpy()
    least, width = found["lower_bound"], found["upper_bound"] - found["lower_bound"]
    low, high = (((found[end] - least) / width).to_numpy()[is_limited] for end in ("low", "high"))
    words = [
        shortened(choices, 50) or f"{number(a, 4)} to {number(b, 4)}"
        for choices, a, b in zip(
            *(found[n].to_numpy() for n in ("choices", "low", "high")), strict=True
        )
    ]
    own, middles = rows[is_limited], np.nan_to_num((low + high) / 2, nan=0.5).clip(0.15, 0.85)
    layers = [
        marks.whiskers(0, rows, 1, rows, "the cube's range", colour=marks.PALE, width=2),
        marks.whiskers(low, own, high, own, "the box", colour=marks.BLUE, width=6),
        marks.dots([*low, *high], [*own, *own], colour=marks.BLUE, marker="square", size=6),
        marks.texts(middles, own - 0.3, [*itertools.compress(words, is_limited)])
        if own.size
        else None,
    ]
    title = f"Coverage {share(found['coverage'], 1)}, density {share(found['density'], 1)}"
    options: dict[str, Any] = row_options(names) | {
        "height": 110 + 36 * min(len(names), 30),
        "xticks": [(0, "least"), (1, "greatest")],
        "xlim": (-0.05, 1.08),
    }
    return chart(layers, title if is_limited.any() else "No box was found", **options)


def _plane(pair: xr.Dataset) -> Plot:
    (x, y), holds = pair["example_values"].to_numpy(), pair["example_holds"].to_numpy()
    (left, bottom), (right, top) = pair["low"].to_numpy(), pair["high"].to_numpy()
    outline = [left, right, right, left, left], [bottom, bottom, top, top, bottom]
    layers = [
        marks.dots(x[~holds], y[~holds], "does not hold", marks.PALE, size=4),
        marks.dots(x[holds], y[holds], "holds", marks.ORANGE, size=4),
        marks.line(*outline, "the box", marks.BLUE, width=2.5),
    ]
    across, up = (symbol(pair, name) for name in pair["parameter"].to_numpy().tolist())
    return chart(layers, "Held-out cells", across, up, padding=0.04)


def _region(found: xr.Dataset) -> Findings:
    yield Finding(found["sentence"].item())
    if found["restricted"].any() and found["coverage"].notnull() and found["density"].notnull():
        coverage, density = (
            " to ".join(share(found[f"{name}_{end}"], 1) for end in ("low", "high"))
            for name in ("coverage", "density")
        )
        cells = found.attrs.get("held_out", 0)
        yield Finding(
            f"On {cells:,} held-out cells, coverage is {coverage}, and density {density}."
        )


ENTRIES: list[Entry] = [
    Finder(("restricted", "coverage", "sentence"), _region),
    CubeView(
        ("restricted", "coverage", "example_values"),
        name="region",
        title="Where it happens",
        caption="Bars are the box's limits. Up to three planes follow, in which a held-out cell "
        "is shown whatever its other parameters.",
        view=region_plot,
    ),
]

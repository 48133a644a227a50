"""A pooled estimate: the population's parameters, and each asset drawn towards them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels, row_options
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import count, labels, number, phrases
from sweeplab.views.subjects.entries import CubeView, Entry, Finder, Finding, Findings, Listing

_SYMBOLS = {"kappa": "κ", "beta_gamma": "βγ", "noise_ratio": "Σ"}
_AXES = {"kappa": "pull, per month", "beta_gamma": "trend following", "noise_ratio": "σN / σV"}
_TITLES = _SYMBOLS | {"kappa_given_pull": "κ, given a pull", "share_reverting": "share with a pull"}
_NEEDS = "kappa_shrunk", "share_reverting", "independent_assets"
_ENDS = "", "_low", "_high"
_MOST_ROWS = 40


def _groups(pooled: xr.Dataset) -> dict[str, xr.Dataset]:
    if "group" not in pooled.dims:
        return {"": pooled}
    (axis,) = pooled["kappa_shrunk"].dims
    names = map(str, pooled["group"].to_numpy())
    return {
        name: pooled.isel({"group": at, axis: pooled["in_group"].to_numpy() == name})
        for at, name in enumerate(names)
    }


def pool_plot(pooled: xr.Dataset) -> Plot:
    """Draw each asset's κ, βγ and Σ, alone and given the others, above the population's.

    Parameters
    ----------
    pooled : xarray.Dataset
        The result of `pool`. Of over 40 assets in a group, 40 are drawn, evenly spaced in κ.

    Returns
    -------
    holoviews.Layout
        A chart for each parameter and group, with 95% intervals.

    Examples
    --------
    >>> found = sl.screen(sl.assets("bundled").select(["EURUSD", "GBPUSD"]), progress=False)
    >>> plot = sl.views.pool_plot(sl.pool(found, draws=200))
    """
    cubes.require(pooled, "pool", *_NEEDS)
    groups = _groups(pooled).items()
    return panels([_chart(one, name, group) for name in _SYMBOLS for group, one in groups])


def _chart(pooled: xr.Dataset, name: str, group: str) -> Plot:
    (axis,), kappa = pooled["kappa_shrunk"].dims, pooled["kappa_shrunk"].to_numpy()
    order = np.argsort(-kappa)[: np.isfinite(kappa).sum()]
    places = np.linspace(0, order.size - 1, min(order.size, _MOST_ROWS)).round().astype(int)
    shown, rows, layers = pooled.isel({axis: order[places]}), np.arange(places.size), []
    for stem, at, label, colour in (
        (f"{name}_alone", rows - 0.18, "alone", marks.GREY),
        (f"{name}_shrunk", rows + 0.18, "pooled", marks.BLUE),
        (name, places.size, "population", marks.ORANGE),
    ):
        middle, low, high = (shown[stem + end].to_numpy() for end in _ENDS)
        layers.append(marks.whiskers(low, at, high, at, colour=colour))
        texts = [_interval(*ends) for ends in np.broadcast(middle, low, high)]
        layers.append(marks.dots(middle, at, label, colour, size=5, tips={label: texts}))
    part = f"{places.size} of {order.size:,} assets" * (places.size < order.size)
    options = row_options([*labels(shown[axis]), "median asset"])
    title, x = phrases(_SYMBOLS[name], group, part), _AXES[name]
    return chart(layers, title, x, padding=0.04, logx=name == "noise_ratio", **options)


def _interval(*values: Any) -> str:
    middle, low, high = (number(value, 2) for value in values)
    return f"{middle} ({low} to {high})"


def _with_interval(pooled: xr.Dataset, name: str) -> str:
    return _interval(*(pooled[name + end].item() for end in _ENDS))


def _findings(pooled: xr.Dataset) -> Findings:
    for group, one in _groups(pooled).items():
        estimates = ", ".join(f"{s} = {_with_interval(one, name)}" for name, s in _SYMBOLS.items())
        yield Finding(
            f"{group}: "
            * bool(group)
            + f"The median asset has {estimates}. The share of assets with a pull is "
            f"{_with_interval(one, 'share_reverting')}. The {count(one['assets'].item(), 'asset')} "
            f"tell as much as {number(one['independent_assets'].item(), 2)} independent ones would."
        )
        if group and (flags := one["flags"].item()):  # without groups, every cube's are told
            yield Finding(f"{group} is flagged: {flags}.", True)


def _rows(pooled: xr.Dataset) -> pd.DataFrame:
    rows = [
        ({"group": group} if group else {})
        | {"assets": one["assets"].item(), "as if independent": one["independent_assets"].item()}
        | {title: _with_interval(one, name) for name, title in _TITLES.items()}
        | {"flags": one["flags"].item()}
        for group, one in _groups(pooled).items()
    ]
    return pd.DataFrame(rows)


ENTRIES: list[Entry] = [
    Finder(_NEEDS, _findings),
    Listing(
        _NEEDS,
        title="The population",
        caption="Those of the median asset, with 95% intervals. κ is per month.",
        rows=_rows,
    ),
    CubeView(
        _NEEDS,
        name="pool",
        title="Each asset, and the population",
        caption="With 95% intervals. An asset's point assumes that value pulls, and its interval "
        "also allows for κ = 0. The median asset's κ is zero if most assets have no pull.",
        view=pool_plot,
    ),
]

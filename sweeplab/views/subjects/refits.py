"""Monte Carlo studies: a model is simulated, and fitted again, once a seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.errors import InputError, unknown_name
from sweeplab.store.selection import stored_name
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import (
    aside,
    axis_label,
    count,
    number,
    phrases,
    selection,
    share,
    symbol,
)
from sweeplab.views.subjects.entries import CubeView, Entry, Finder, Finding, Findings


def monte_carlo(cube: xr.Dataset, results: Sequence[str] | None = None, **where: Any) -> Plot:
    """Draw histograms over the seeds, with the central 95% of each.

    Parameters
    ----------
    cube : xarray.Dataset
        Any cube with a `seed` axis. A result ``NAME_true`` is marked in the histogram of ``NAME``.
    results : sequence of str, optional
        The default is those with a true value, or else all numbers that vary.
    **where
        A value of each other axis that has several.

    Returns
    -------
    holoviews.Overlay or holoviews.Layout
        A chart a result.

    Examples
    --------
    >>> import numpy as np
    >>> import sweeplab as sl
    >>> def draw(seed):
    ...     return {"mean": np.random.default_rng(seed).normal(size=50).mean()}
    >>> plot = monte_carlo(sl.sweep(draw, {"seed": range(100)}, workers=1))
    """
    if "seed" not in cube.dims:
        raise InputError("monte_carlo needs a cube with a seed axis. Sweep seed=range(1000).")
    chosen = cubes.select(cube, where, keep=["seed"])
    numeric = [name for name in cubes.scalars_of(cube) if cubes.is_numeric(cube[name])]
    asked = [results] if isinstance(results, str) else results
    charts = []
    # Each seed has a latest mispricing of its own, so no one truth stands beside the estimates.
    refitted = [name for name in _refitted(cube) if name != "latest_mispricing"]
    for name in asked or refitted or numeric:
        if (stored := stored_name(cube, name)) not in numeric:
            raise unknown_name("numeric result", name, numeric)
        data = cubes.loaded(chosen, name, f"{name}_true")
        values = marks.floats(data[stored])
        values = values[np.isfinite(values)]
        if not values.size or not (asked or np.ptp(values)):
            continue
        low, high = np.quantile(values, [0.025, 0.975])
        layers = [marks.histogram(values), marks.line([low, high], [0, 0], "central 95%", width=5)]
        top = layers[0].range(1)[1]
        if f"{name}_true" in data:
            truth = float(data[f"{name}_true"].median())
            layers.append(marks.line([truth, truth], [0, top], "simulated value", marks.RED))
        runs = count(values.size, "seed")
        runs = runs if values.size == data.sizes["seed"] else f"{runs} of {data.sizes['seed']:,}"
        title = phrases(selection(data), runs, _unidentified(chosen, name))
        x, ylim = axis_label(data, stored), (-0.04 * top, 1.04 * top)
        charts.append(chart(layers, title, x, "density", 240, padding=0.04, ylim=ylim))
    return panels(charts or [chart([], "No result varies with the seed")])


def _refitted(cube: xr.Dataset) -> list[str]:
    """The estimates of a Monte Carlo cube that have a simulated value beside them."""
    names = [
        name.removesuffix("_true") for name in cubes.scalars_of(cube) if name.endswith("_true")
    ]
    is_tied = cubes.setting(cube, "free_lags") in (False, 0)
    return [name for name in names if name in cube.variables and not (name == "a12" and is_tied)]


def _unidentified(data: xr.Dataset, name: str) -> str:
    """Where the data do not tell γ, a convention sets it, and β and βγ depend on that."""
    if name not in ("beta", "gamma", "beta_gamma") or "gamma_unidentified" not in data:
        return ""
    cells = int((data["gamma_unidentified"] == 1).sum())
    return f"γ unidentified in {cells:,}" if cells else ""


def _refits(data: xr.Dataset) -> Findings:
    if "seed" not in data.dims:
        return
    chosen = cubes.centre(data, ["seed"])
    where = aside(selection(chosen))
    if others := cubes.cell_count(data) // data.sizes["seed"] - 1:
        yield Finding(f"The cube holds the refits of {count(others, 'other case')} too.", True)
    for name in _refitted(data):
        values, truth = done(chosen, name), done(chosen, f"{name}_true")
        values = values[np.isfinite(values)]
        if f"{name}_low" in chosen and values.size > 1 and np.ptp(values):
            ends = [done(chosen, f"{name}_{end}") for end in ("low", "high")]
            held = np.count_nonzero((ends[0] <= truth) & (truth <= ends[1]))
            yield Finding(
                f"The 95% interval of {symbol(data, name)}{where} holds the simulated value in "
                f"{share(held, values.size)} of {count(values.size, 'refit')}."
            )
        elif values.size > 1 and np.ptp(values):
            doubt = _unidentified(chosen, name)
            low, high = map(number, np.quantile(values, [0.025, 0.975]))
            yield Finding(
                f"{symbol(data, name)} was simulated at {number(truth[0])}{where}. "
                f"{count(values.size, 'refit')} average {number(values.mean())}, and 95% of them "
                f"lie between {low} and {high}{aside(doubt)}.",
                bool(doubt),
            )


ENTRIES: list[Entry] = [
    Finder(("seed", "kappa_true"), _refits),
    Finder(("seed", "log_likelihood", "a_true"), _refits),
    *(
        CubeView(
            (truth,),
            name="monte_carlo",
            title="Monte Carlo distributions",
            caption="Each seed simulates the model and refits it. Held parameters are left out.",
            view=monte_carlo,
            keeps=lambda cube: ["seed"] if cube.sizes.get("seed", 0) > 1 else None,
        )
        for truth in ("kappa_true", "a_true")
    ),
]

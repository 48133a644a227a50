"""How sure an estimate is: null distributions, the profile of Σ, and Monte Carlo refits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.errors import InputError, unknown_name
from sweeplab.views import cubes, marks
from sweeplab.views.marks import Plot
from sweeplab.views.wording import axis_label, count, labels, number, phrases, selection

_TESTS = {"kappa_linear": "p_kappa", "beta_gamma": "p_trend", "cubic_ratio": "p_cubic"}
_RATIO_TICKS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
_DEEPEST = 12  # of log-likelihood; below it, a profile says no more than "no"


def null_distributions(test: xr.Dataset, **where: Any) -> Plot:
    """Each statistic of `null_test` against the share of random walks that give less."""
    cubes.require(test, "null_test", "quantile", *_TESTS.values())
    cell, charts = cubes.select(test, where), []
    for name, p_name in _TESTS.items():
        data = cubes.loaded(cell, name, p_name, f"{name}_null")
        if (p_value := cubes.setting(data, p_name)) is None:
            continue
        found = float(data[name])
        layers = [
            marks.rule(y=0.95),
            marks.line(data[f"{name}_null"], data["quantile"], "random walks", marks.GREY),
            marks.line([found, found], [0, 1], "the data", width=2.4),
        ]
        title = phrases(selection(data), f"p = {number(p_value)}")
        x = axis_label(data, name)
        charts.append(marks.chart(layers, title, x, "share that give less", 250, padding=0.04))
    return marks.panels(charts or [marks.chart([], "No test was made")])


def noise_ratio_profile(data: xr.Dataset, **where: Any) -> Plot:
    """The log-likelihood along Σ, from `excess_volatility` or `calibrate_class`.

    Assets or classes that are left in are a line each.
    """
    name = "step2_profile" if "step2_profile" in data else "profile"
    cubes.require(data, "excess_volatility or calibrate_class", name, "trial_ratio")
    axis = cubes.case_axis(data)
    chosen = cubes.loaded(cubes.select(data, where, keep=[axis]), name, "interval")
    ratios = marks.floats(chosen["trial_ratio"])
    places = np.log10(np.where(ratios > 0, ratios, np.nan))
    layers = [marks.rule(y=-1.92)]
    for index, (label, one) in enumerate(list(groups(chosen, axis).items())[: marks.MOST_LINES]):
        layers.append(marks.line(places, one[name], label, **marks.pen(index)))
    interval = cubes.setting(chosen, "interval")
    crowded = f"the first {marks.MOST_LINES}" * (len(groups(chosen, axis)) > marks.MOST_LINES)
    title = phrases(selection(chosen), interval and f"Σ: {interval}", crowded)
    lowest = np.nan_to_num(marks.floats(chosen[name])).min()
    return marks.chart(
        layers,
        title,
        "Σ = σN / σV",
        "log-likelihood less its maximum",
        xticks=[(np.log10(ratio).item(), number(ratio)) for ratio in _RATIO_TICKS],
        ylim=(np.clip(lowest, -_DEEPEST, -2.5).item(), 0.4),
    )


def groups(data: xr.Dataset, axis: str | None) -> dict[str, xr.Dataset]:
    """Each case by its label. A grouped sweep repeats its results, so there one stands for each."""
    if axis not in data.dims:
        return {"": data}
    field = data.attrs.get("group_by") or axis
    return {labels(one[field])[0]: one for one in cubes.members(data, axis)}


def refitted(cube: xr.Dataset) -> list[str]:
    """The estimates of a Monte Carlo cube that have a simulated value beside them."""
    names = [
        name.removesuffix("_true") for name in cubes.scalars_of(cube) if name.endswith("_true")
    ]
    is_tied = cubes.setting(cube, "free_lags") in (False, 0)
    return [name for name in names if name in cube.variables and not (name == "a12" and is_tied)]


def unidentified(data: xr.Dataset, name: str) -> str:
    """Where the data do not tell γ, a convention sets it, and β and βγ depend on that."""
    if name not in ("beta", "gamma", "beta_gamma") or "gamma_unidentified" not in data:
        return ""
    cells = int((data["gamma_unidentified"] == 1).sum())
    return f"γ unidentified in {cells:,}" if cells else ""


def monte_carlo(cube: xr.Dataset, results: Sequence[str] | None = None, **where: Any) -> Plot:
    """Histograms over `seed`, with the central 95% and the simulated value where there is one."""
    if "seed" not in cube.dims:
        raise InputError("monte_carlo needs a cube with a seed axis. Sweep seed=range(1000).")
    chosen = cubes.select(cube, where, keep=["seed"])
    numeric = [name for name in cubes.scalars_of(cube) if cubes.is_numeric(cube[name])]
    asked = [results] if isinstance(results, str) else results
    charts = []
    for name in asked or refitted(cube) or numeric:
        if (stored := cubes.stored_name(cube, name)) not in numeric:
            raise unknown_name("numeric result", name, numeric)
        data = cubes.loaded(chosen, name, f"{name}_true")
        values = marks.floats(data[stored])
        values = values[np.isfinite(values)]
        if not values.size or not (asked or np.ptp(values)):
            continue
        low, high = np.quantile(values, [0.025, 0.975])
        layers = [marks.histogram(values), marks.line([low, high], [0, 0], "central 95%", width=5)]
        if f"{name}_true" in data:
            truth = float(data[f"{name}_true"].median())
            top = layers[0].range("top")[1]
            layers.append(marks.line([truth, truth], [0, top], "simulated value", marks.RED))
        runs = count(values.size, "seed")
        runs = runs if values.size == data.sizes["seed"] else f"{runs} of {data.sizes['seed']:,}"
        title = phrases(selection(data), runs, unidentified(chosen, name))
        charts.append(
            marks.chart(layers, title, axis_label(data, stored), "density", 240, padding=0.04)
        )
    return marks.panels(charts or [marks.chart([], "No result varies with the seed")])

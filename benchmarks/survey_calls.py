"""The survey's inputs, and the three ways to call an analysis. All work in the current folder."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import sweeplab as sl
from sweeplab.cli import app
from sweeplab.studies.loading import load_study

RUN = "run study.toml --out out --workers 1 --overwrite --no-report"
ALONE = {"workers": 1, "progress": False, "overwrite": True}


class Calls(NamedTuple):
    direct: Callable | None = None
    sweep: Callable | None = None
    command: Callable | None = None


def command(line):
    return partial(app, line.split(), standalone_mode=False)


def new_process(*arguments, **environment):
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    return partial(run, [sys.executable, *arguments], env=os.environ | environment)


def new_command(line, **environment):
    return new_process("-c", "from sweeplab.cli import main; main()", *line.split(), **environment)


def series(months, seed=0):
    """A random walk with a slow cycle on top."""
    shocks = np.random.default_rng(seed).normal(0.003, 0.04, months)
    levels = 100 * np.exp(shocks.cumsum() + 0.2 * np.sin(np.arange(months) / 11))
    return pd.Series(levels, pd.date_range(end="2020-12-31", periods=months, freq="ME"))


def saved(values, path):
    values.rename("close").rename_axis("date").to_csv(path)
    return path


def prices(months):
    return {"prices": {"file": saved(series(months), "prices.csv")}}


def stock(months):
    dividends = 0.03 * series(months).rolling(24, min_periods=1).mean()
    return prices(months) | {"dividends": {"file": saved(dividends, "dividends.csv")}}


def folder(assets):
    Path(f"assets{assets}").mkdir(exist_ok=True)
    for seed in range(assets):
        saved(series(310, seed), f"assets{assets}/a{seed}.csv")
    return {"asset": {"files": f"assets{assets}", "asset_class": "index"}}


def wide_table(assets):
    table = pd.DataFrame({f"a{seed}": series(310, seed) for seed in range(assets)})
    table.rename_axis("date").to_csv("wide.csv")
    return {"asset": {"files": "wide.csv", "asset_class": "index"}}


def kappas(cells):
    return {"kappa": np.linspace(0.01, 0.3, cells).tolist()}


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


def write_study(**sections):
    Path("study.toml").write_text("\n".join(f"{k} = {_toml(v)}" for k, v in sections.items()))


def each_cell(function, grid):
    """Call an analysis on a grid of at most one axis: all at once if it is batched."""
    grid = {name: getattr(entry, "value", entry) for name, entry in grid.items()}
    if cases := grid.pop("asset", None):
        return [function(prices=case["prices"], **grid) for case in cases.values()]
    if isinstance(grid.get("kappa"), list) and not function.__sweeplab__.is_batched:
        return [function(**grid | {"kappa": kappa}) for kappa in grid["kappa"]]
    return function(**grid)


def analysis(name, grid, direct=None, after=None, group_by=None):
    """One analysis by all three interfaces. With `after`, that one gets `grid` and feeds it."""
    grouping = {"group_by": group_by} if group_by else {}
    first = {"analysis": after or name, "grid": grid}
    second = {"analysis": name, "inputs": "first"} | grouping
    write_study(sweeps={"first": first, "second": second} if after else {"first": first | grouping})
    steps = load_study("study.toml", ()).sweeps
    grid, function = steps["first"].grid, steps["second" if after else "first"].analysis

    def swept():
        if not after:
            return sl.sweep(function, grid, store="cube.zarr", **grouping, **ALONE)
        inputs = sl.sweep(getattr(sl, after), grid, store="inputs.zarr", **ALONE)
        return sl.sweep(function, inputs=inputs, store="cube.zarr", **grouping, **ALONE)

    return Calls(partial(direct or partial(each_cell, function), grid), swept, command(RUN))

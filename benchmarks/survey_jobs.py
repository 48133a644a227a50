"""What the survey runs. A job takes a size, prepares its input, and returns the calls."""

from functools import partial
from tempfile import mkdtemp

import numpy as np
import pandas as pd

import sweeplab as sl
from benchmarks import models
from benchmarks.measure import size_lasting
from benchmarks.survey_calls import (
    ALONE,
    RUN,
    Calls,
    analysis,
    command,
    each_cell,
    folder,
    kappas,
    new_command,
    new_process,
    prices,
    saved,
    series,
    stock,
    wide_table,
    write_study,
)

MODEL = {"kappa": 0.04, "kappa3": 0.3, "beta": 0.06, "gamma": 7.0, "alpha": 0.17}
NOISY = MODEL | {"sigma_n": 0.05, "noise_ratio": 2.9}
REGIMES = {"a": 0.83, "sigma_f": 0.02, "sigma_c": 0.05, "p_ff": 0.94, "p_cc": 0.88}
LINEAR = NOISY | {"kappa3": 0.0}
PLANE = {"kappa": (0.01, 0.2), "beta": (0.0, 0.4)}


def _whole_class(assets):
    def call(grid):
        return sl.calibrate_class({label: case["prices"] for label, case in grid["asset"].items()})

    return analysis("calibrate_class", folder(assets), call, group_by="asset_class")


def _assessed(months):
    def call(grid):
        return sl.assess_mispricing(sl.calibrate(**grid))

    return analysis("assess_mispricing", prices(months), call, after="calibrate")


def _averaged(count):
    def call(grid):
        return sl.average_sloppiness(
            hessian={
                label: sl.sloppiness(**NOISY, months=1000, seed=case["seed"]).hessian
                for label, case in grid["asset"].items()
            }
        )

    cases = {f"a{seed}": {"seed": seed, "kind": "all"} for seed in range(count)}
    grid = NOISY | {"months": 1000, "asset": {"cases": cases, "optional": ["kind"]}}
    return analysis("average_sloppiness", grid, call, after="sloppiness", group_by="kind")


def _sample(size):
    return {"sample": {"fixed": np.log(series(size)).diff(12).bfill().tolist()}}


def _explored(name, section, function, model, **options):
    options["fixed"] = {name: value for name, value in model.items() if name not in PLANE}
    write_study(**{section: {"found": {"analysis": function} | options}})
    explore = partial(getattr(sl, name), getattr(sl, function), store="cube.zarr", **ALONE)
    return Calls(sweep=partial(explore, **options), command=command(RUN))


def _sensitivity(samples):
    model, options = (
        NOISY | {"months": 2000},
        {"bounds": PLANE, "samples": samples, "outputs": ["mispricing_std"]},
    )
    return _explored("sensitivity", "sensitivities", "simulate", model, **options)


def _refined(resolution):
    options = {"ranges": PLANE, "result": "phase", "start": 4, "resolution": resolution}
    return _explored("refine", "boundaries", "phase", MODEL, **options)


@sl.batched
def _wave(a, b, c):
    return {"total": a + b + c, "curve": np.sin((a * b + c)[:, None] * np.arange(16))}


def _fragile(a, b, c):
    return {"ratio": (a + b) / (c % 4)}


def _box(cells):
    return {"a": np.linspace(0, 1, 50), "b": np.linspace(0, 1, 40), "c": range(cells // 2000)}


def _cube(cells, function=_wave):
    sl.sweep(function, _box(cells), store="cube.zarr", **ALONE)
    return "cube.zarr"


def _sliced(axis, cells):
    path = _cube(cells)
    return Calls(lambda: sl.open(path).curve.isel({axis: 7}).load())


def _exported(suffix, cells):
    path, file = _cube(cells), f"table.{suffix}"
    call = partial(sl.export, path, file, overwrite=True)
    return Calls(call, command=command(f"export {path} {file} --overwrite"))


def _own_model(method, cells, **settings):
    grid = {"current": np.linspace(0.1, 0.9, cells).tolist()} | settings
    return analysis(f"{models.__file__}:fitzhugh_nagumo.{method}", grid)


def _sampled(name, asked, samples):
    points = sl.design(dict.fromkeys("abc", (0.0, 1.0)), samples)
    cube = sl.sweep(_wave, {"point": points}, store="cube.zarr", **ALONE)
    return Calls(partial(getattr(sl, name), cube, asked))


def _matched(days):
    facts = sl.models.franke_westerhoff.stylised_facts
    bounds = {"chi": (0.5, 2.5), "sigma_c": (1.0, 3.0)}
    options = {"fixed": {"duration": days}, "samples": 64, "store": "cube.zarr"} | ALONE
    return Calls(sweep=partial(sl.match_moments, facts, bounds, facts(duration=days), **options))


def _screened(assets):
    files = folder(assets)["asset"]["files"]
    line = f"screen {files} --out out --workers 1 --overwrite --no-report"
    fits = partial(each_cell, sl.calibrate, {"asset": sl.read_assets(files)})
    return Calls(fits, partial(sl.screen, files, store="cube.zarr", **ALONE), command(line))


def _screen_of(assets):
    return sl.screen(folder(assets)["asset"]["files"], **ALONE)


def _merged(cells):
    box = _box(cells)
    for half, path in enumerate(halves := ["even.zarr", "odd.zarr"]):
        sl.sweep(_wave, box | {"a": box["a"][half::2]}, store=path, **ALONE)
    return Calls(
        lambda: sl.merge(halves, mkdtemp(dir=".")),
        command=lambda: command(f"merge {' '.join(halves)} --out {mkdtemp(dir='.')}")(),
    )


def _refits(function, model, seeds):
    return sl.sweep(function, model | {"observations": 120, "seed": range(seeds)}, **ALONE)


def _direct(name, make, **options):
    return lambda size: Calls(partial(getattr(sl, name), make(size), **options))


def _daily(days):
    dates = pd.bdate_range(end="2020-12-31", periods=days)
    return pd.Series(np.exp(np.random.default_rng(0).normal(0, 0.01, days).cumsum()), dates)


def _read(days):
    return saved(_daily(days), "daily.csv")


def _report(cells):
    return Calls(command=command(f"report {_cube(cells)} --output report.html"))


def _fit(months):
    file = saved(series(months), "prices.csv")
    return Calls(command=command(f"fit {file} --resamples 19 --out out --overwrite --no-report"))


TWO_STEPS = {"method": "likelihood"}
ANALYSES = {
    "simulate": (37, "cells", lambda n: NOISY | kappas(n) | {"months": 20_000}),
    "trajectory": (2300, "months", lambda n: NOISY | {"months": n}),
    "phase": (7, "cells", lambda n: MODEL | kappas(n)),
    "stationary_density": (1, "cells", lambda n: NOISY | kappas(n)),
    "sloppiness": (3700, "months", lambda n: NOISY | {"months": n}),
    "calibrate": (190, "months", prices),
    "null_test": (190, "months", lambda n: prices(n) | {"resamples": 49}),
    "excess_volatility": (190, "months", prices),
    "calibrate_rolling": (
        4,
        "windows",
        lambda n: prices(78 + 12 * n) | {"window": 90, "resamples": 19},
    ),
    "refit": (190, "months", lambda n: LINEAR | {"observations": n}),
    "modality_test": (190, "values", _sample),
    "gordon_fundamental": (190, "months", stock),
    "fit_state_space": (190, "months", stock),
    "fit_switching": (190, "months", prices),
    "refit_state_space": (190, "months", lambda n: {"a": 0.83, "sigma": 0.03, "observations": n}),
    "refit_switching": (190, "months", lambda n: REGIMES | {"observations": n}),
    "compare_forecasts": (14, "origins", lambda n: stock(102 + n) | {"window": 90}),
}
FUNCTIONS = {
    name: (size, unit, lambda n, name=name, grid=grid: analysis(name, grid(n)))
    for name, (size, unit, grid) in ANALYSES.items()
} | {
    "calibrate_in_two_steps": (
        190,
        "months",
        lambda n: analysis("calibrate", prices(n) | TWO_STEPS),
    ),
    "calibrate_class": (2, "assets", _whole_class),
    "assess_mispricing": (130, "months", _assessed),
    "average_sloppiness": (3, "cases", _averaged),
    "many_assets": (100, "assets", lambda n: analysis("calibrate", wide_table(n) | TWO_STEPS)),
    "sensitivity": (64, "samples", _sensitivity),
    "refine": (16, "a side", _refined),
    "model_simulate": (13, "cells", partial(_own_model, "simulate", duration=2000)),
    "model_phase": (7, "cells", partial(_own_model, "phase")),
    "model_sloppiness": (7, "cells", partial(_own_model, "sloppiness", duration=1000)),
    "importance": (1024, "samples", partial(_sampled, "importance", "total")),
    "find_region": (1024, "samples", partial(_sampled, "find_region", "total > 2")),
    "match_moments": (300, "days", _matched),
    "screen": (3, "assets", _screened),
    "pool": (3, "assets", _direct("pool", _screen_of)),
    "track_record": (3, "assets", _direct("track_record", _screen_of)),
    "merge": (14_000, "cells", _merged),
    "summarise_refits": (
        30,
        "refits",
        _direct("summarise_refits", partial(_refits, sl.refit, LINEAR | TWO_STEPS)),
    ),
    "percentile_intervals": (
        70,
        "refits",
        _direct(
            "percentile_intervals",
            partial(_refits, sl.refit_state_space, {"a": 0.83, "sigma": 0.03}),
        ),
    ),
    "estimate": (10**5, "cells", lambda n: Calls(partial(sl.estimate, _wave, _box(n)))),
    "read_prices": (5300, "days", _direct("read_prices", _read)),
    "read_assets": (23, "files", _direct("read_assets", lambda n: folder(n)["asset"]["files"])),
    "monthly_prices": (5300, "days", _direct("monthly_prices", _daily)),
    "prices_from_returns": (
        5300,
        "days",
        _direct("prices_from_returns", lambda n: _daily(n).pct_change()[1:], percent=False),
    ),
    "prices_from_yields": (
        5300,
        "days",
        _direct("prices_from_yields", lambda n: 4 + np.tanh(np.log(_daily(n)))),
    ),
    "open": (10**5, "cells", _direct("open", _cube)),
    **{f"slice_{axis}": (10**5, "cells", partial(_sliced, axis)) for axis in "abc"},
    "failures": (8000, "cells", _direct("failures", partial(_cube, function=_fragile))),
    "repair": (10**5, "cells", _direct("repair", _cube)),
    **{
        f"export_{kind}": (14_000, "cells", partial(_exported, kind))
        for kind in ("csv", "parquet", "nc")
    },
    "report": (14_000, "cells", _report),
    "fit": (190, "months", _fit),
}


def _cluster():
    with sl.local_cluster(1):
        pass


def _started(name, grid, is_cold=False):
    write_study(sweeps={"first": {"analysis": name, "grid": grid}})
    if is_cold:
        return Calls(command=new_command(RUN, SWEEPLAB_CACHE=mkdtemp(dir=".")))
    new_command(RUN)()
    return Calls(command=new_command(RUN))


def _help():
    calls = Calls(new_process("-c", "import numpy"), command=new_command("--help"))
    calls.direct()
    calls.command()
    return calls


def _long_simulation():
    spec = sl.simulate.__sweeplab__

    def grid(cells):
        return NOISY | kappas(cells) | {"months": 10**6}

    def bare(cells):
        spec.bare(**spec.as_arrays(grid(cells) | {"seed": 0}))

    cells = size_lasting(11, bare, 128)
    return Calls(partial(bare, cells), analysis("simulate", grid(cells)).sweep, new_command(RUN))


# For each: what it is, its calls, and the most that they may cost over the first of them.
SINGLES = {
    "help": (
        "against `import numpy`",
        _help,
        3,
    ),
    "start_simulate": ("8 cells", lambda: _started("simulate", NOISY | kappas(8)), None),
    "start_calibrate": ("190 months", lambda: _started("calibrate", prices(190)), None),
    "install_simulate": (
        "empty cache",
        lambda: _started("simulate", NOISY | kappas(8), True),
        None,
    ),
    "install_calibrate": ("empty cache", lambda: _started("calibrate", prices(190), True), None),
    "long_simulation": ("against the bare kernel", _long_simulation, 1.2),
    "assets": ("bundled", lambda: Calls(sl.assets), None),
    "published": ("table5", lambda: Calls(partial(sl.published, "table5")), None),
    "local_cluster": ("1 worker", lambda: Calls(_cluster), None),
}

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweeplab as sl
from sweeplab.studies.catalogue import bundled_studies

MODEL = """
def first(x, scale=1):
    return {"y": scale / x}

def second(z, x):
    return {"w": z * x}

def length(prices):
    return {"months": len(prices)}
"""
STUDY = """
[sweeps.a]
analysis = "my_model.py:first"
grid = { x = { from = 1, to = 4, count = 3, log = true }, scale = 8 }

[sweeps.b]
analysis = "my_model.py:second"
inputs = "a"
rename = { y = "z" }

[tables.t]
sweep = "b"
columns = ["w"]
"""
QUICK = ("--workers", 1, "--no-report")


def write_study(text=STUDY):
    Path("elsewhere").mkdir(exist_ok=True)
    Path("elsewhere/my_model.py").write_text(MODEL)
    Path("elsewhere/my.toml").write_text(text)
    return "elsewhere/my.toml"


def test_the_quickstart_fills_every_cell_and_says_where(sweeplab):
    status, said = sweeplab("run", "quickstart", "--set", "months=2000")
    assert status == 0
    cubes = {path.stem: xr.open_zarr(path) for path in Path("storage/quickstart").glob("*.zarr")}
    assert all((cube.status == 1).all() for cube in cubes.values())
    assert cubes["simulation"].status.ndim == 6
    assert cubes["simulation"].status.size >= 10_000
    assert set(cubes["phases"].status.dims) == set(cubes["simulation"].status.dims) - {
        "noise_ratio"
    }
    assert cubes["calibration"].status.dims == ("asset",)
    assert Path("storage/quickstart/report.html").resolve().as_uri() in said


def test_a_study_chains_its_sweeps_and_writes_its_tables(sweeplab):
    assert sweeplab("run", write_study(), *QUICK)[0] == 0
    assert pd.read_csv("storage/my/t.csv").to_dict("list") == {"x": [1, 2, 4], "w": [8, 8, 8]}


def test_failed_cells_show_in_the_exit_status_and_in_status(sweeplab):
    status, said = sweeplab("run", write_study(), "--set", "x=[0, 1]", *QUICK)
    assert status == 3
    assert "1 × Its input failed: ZeroDivisionError" in said
    status, said = sweeplab("status", "storage/my")
    assert status == 3
    assert "a.zarr: 1 done, 0 pending, 1 failed" in said


def test_a_changed_setting_needs_overwrite(sweeplab):
    sweeplab("run", write_study(), *QUICK)
    status, said = sweeplab("run", write_study(), "--set", "a.scale=2", *QUICK)
    assert (status, "scale was 8, and is 2" in said) == (1, True)
    assert sweeplab("run", write_study(), "--set", "a.scale=2", "--overwrite", *QUICK)[0] == 0
    assert (sl.open("storage/my/b.zarr").w == 2).all()


def test_a_dry_run_counts_what_is_left_and_writes_nothing(sweeplab):
    assert "a: 3 of 3 cells to compute" in sweeplab("run", write_study(), "--dry-run")[1]
    assert not Path("storage").exists()
    sweeplab("run", write_study(), *QUICK)
    assert "a: 1 of 2 cells" in sweeplab("run", write_study(), "--set", "x=[1, 9]", "--dry-run")[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[sweeps.a]", "[sweeps.a", "not valid TOML"),
        ('inputs = "a"', 'inputs =\u00a0"a"', "Retype the no-break space"),
        ('inputs = "a"', "inputs = \u201ca\u201d", "Retype the left double quotation mark"),
        ("scale = 8", "scale = \u22128", "Retype the minus sign"),
        ('inputs = "a"', "inputs = None", '"none", true, [1, 2] or { count = 10 }.\n  inputs = No'),
        ('inputs = "a"', 'inputs = "C:\\data"', "Windows path"),
        ("[sweeps.a]", "[sweep.a]", "Did you mean 'sweeps'"),
        ("[sweeps.a]", '[sweeps."../a"]', "only letters"),
        ("inputs", "input", "sweeps.b: Unknown key 'input'. Did you mean 'inputs'"),
        ('inputs = "a"', 'inputs = "c"', "earlier sweep 'c'"),
        ("scale = 8", "scael = 8", "Did you mean 'scale'"),
        ("count = 3", "cuont = 3", "Did you mean 'count'"),
        ("from = 1", "from = -1", "cannot reach zero"),
        ("scale = 8", "scale = []", "empty"),
        ("scale = 8", "scale = { asets = 'bundled' }", "Did you mean 'assets'"),
        ("scale = 8", "scale = { file = 'no.csv', colum = 1 }", "Did you mean 'column'"),
        ('"my_model.py:first"', '"simulat"', "Did you mean 'simulate'"),
        ("my_model.py:first", "no.py:first", "no file"),
        ('rename = { y = "z" }', "grid = { zz = 1 }", "sweeps.b: Unknown argument 'zz'"),
        ('sweep = "b"', 'sweep = "c"', "tables.t: Unknown sweep"),
        (
            "[tables.t]",
            '[sensitivities.s]\nanalysis = "my_model.py:first"\nbounds.x = [2, 1]\n[tables.t]',
            "s: ",
        ),
    ],
)
def test_a_malformed_study_is_refused_before_any_work(sweeplab, old, new, message):
    status, said = sweeplab("run", write_study(STUDY.replace(old, new)), *QUICK)
    assert status == 1
    assert message in said
    assert not Path("storage").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quickstrat"], "Did you mean 'quickstart'"),
        (["run", "quickstart", "--set", "alpha=-1"], "alpha"),
        (["run", "quickstart", "--set", "drift_order=[500]"], "drift"),
        (["run", "quickstart", "--set", "kapa=1"], "Did you mean 'kappa'"),
        (["status", "."], "no cube"),
        (["fit", "missing.csv"], "missing.csv"),
    ],
)
def test_a_mistake_ends_in_a_message(sweeplab, arguments, message):
    status, said = sweeplab(*arguments)
    assert status == 1
    assert message in said
    assert not Path("storage").exists()


def test_an_unreachable_scheduler_is_named(sweeplab, monkeypatch):
    monkeypatch.setattr("sweeplab.engine.cluster.CONNECT_SECONDS", 0.3)
    status, said = sweeplab("run", write_study(), "--scheduler", "tcp://127.0.0.1:1")
    assert (status, "Cannot reach a Dask scheduler at tcp://127.0.0.1:1" in said) == (1, True)


def write_prices(path):
    walk = np.exp(np.random.default_rng(0).normal(0, 0.01, 6000).cumsum())
    days = pd.bdate_range("1990-01-01", periods=6000, name="Date")
    pd.DataFrame({"Mine": walk, "Other": walk[::-1]}, days).to_csv(path)
    return pd.Series(walk, days)


def test_paths_start_from_the_study_file(sweeplab):
    study = write_study(
        '[sweeps.a]\nanalysis = "my_model.py:length"\ngrid.asset = { files = "wide.csv" }'
    )
    write_prices("elsewhere/wide.csv")
    assert sweeplab("run", study, *QUICK)[0] == 0
    assert sl.open("storage/my/a.zarr").months.to_series().to_dict() == {"Mine": 276, "Other": 276}


def test_fit_goes_from_a_daily_file_to_a_mispricing_and_whether_to_believe_it(sweeplab):
    prices = write_prices("daily.csv")
    status, said = sweeplab("fit", "daily.csv")
    assert (status, "--column" in said) == (1, True)
    status, said = sweeplab("fit", "daily.csv", "--column", "Mine")
    assert status == 0
    fit = sl.calibrate(prices)
    assert " ".join(said.split()).startswith(fit.verdict.item())
    assert f"{float(fit.kappa):.4g}" in said
    two_steps = "--method", "likelihood", "--no-report"
    status, said = sweeplab("fit", "daily.csv", "--column", "Mine", *two_steps)
    assert f"{float(sl.calibrate(prices, method='likelihood').kappa):.4g}" in said
    assert "random walks" in said
    assert "no evidence of mean reversion" in said
    assert len(list(Path("storage/fit").iterdir())) == 2
    assert len(list(Path("storage/fit").glob("*/report.html"))) == 1


@pytest.fixture
def faulty_files(sweeplab):
    prices = write_prices("daily.csv").resample("ME").last().rename("Close")
    prices.to_csv("good.csv")
    prices.where(prices.index != "1990-03-31", 0).to_csv("zero.csv")
    prices[::3].to_csv("quarters.csv")
    prices.pct_change().to_csv("returns.csv")
    groups = {(ticker, unit): prices * 2 ** len(ticker) for ticker in ("A", "B c") for unit in "xy"}
    pd.concat(groups, names=["Ticker", "Unit"]).to_csv("long.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("zero.csv", "zero.csv: The price for 1990-03 (row 4) is 0"),
        ("quarters.csv", "quarters.csv: The prices are quarterly"),
        ("good.csv --deflator zero.csv", "zero.csv: The deflator for 1990-03 (row 4)"),
        ("good.csv --deflator daily.csv", "Set --deflator-column to one of 'Mine', 'Other'"),
        ("returns.csv", 'set --kind "returns"'),
        ("returns.csv --kind percent_returns", "returns.csv: No return reaches 0.5%"),
        ("returns.csv --kind percent_returns", 'set --kind "returns"'),
        ("long.csv", "as in --where Ticker=A --where Unit=x."),
        ("long.csv --where Ticker=A --where Ticker=B", "one value of Ticker"),
        ("good.csv --exclude 1990-1995", "--exclude takes years or months as FIRST:LAST"),
        ("good.csv --exclude 1992:", "24 months, 1990-01 to 1991-12"),
    ],
)
def test_fit_names_the_file_and_an_option_that_exists(faulty_files, sweeplab, arguments, message):
    status, said = sweeplab("fit", *arguments.split())
    assert status == 1
    assert message in said


FITS = """
[sweeps.a]
analysis = "calibrate"
grid.asset = { files = ["good.csv", "zero.csv"], only = "good" }
grid.lag = [0, 1]
"""
CHAINED = '[sweeps.b]\nanalysis = "phase"\ninputs = "a"\n'


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('[tables.t]\nsweep = "a"\ncolumns = ["kapa"]', "Did you mean 'kappa'"),
        (CHAINED + '[tables.t]\nsweep = "b"\nselect.lag = 2', "Unknown value of lag 2"),
        (CHAINED + "select.lagg = 1", "Did you mean 'lag'"),
        (CHAINED + "grid.alpha = -1", "alpha must be positive"),
        (CHAINED + "grid.alpha = [1, 1]", "repeats"),
        ("grid.alpha = { from = 0.1, to = 0.2, count = 1 }", "count of 2"),
        (
            CHAINED + 'grid.prices = { files = "zero.csv" }',
            "zero.csv: The price for 1990-03 (row 4)",
        ),
    ],
)
def test_a_mistake_in_a_later_step_costs_no_work(faulty_files, sweeplab, more, message):
    Path("my.toml").write_text(FITS + more)
    status, said = sweeplab("run", "my.toml", *QUICK)
    assert status == 1
    assert message in said
    assert not Path("storage").exists()


def test_every_bundled_study_is_listed(sweeplab):
    listed = [line.split()[0] for line in sweeplab("studies")[1].splitlines()]
    assert listed == list(bundled_studies())


def test_the_version_is_the_one_that_cubes_record():
    said = subprocess.check_output([sys.executable, "-m", "sweeplab", "--version"], text=True)
    cube = sl.sweep(lambda x: {"y": x}, {"x": [1]}, workers=1)
    assert said == f"sweeplab {cube.attrs['versions']['sweeplab']}\n"


def test_help_loads_no_heavy_library():
    code = "import sys, sweeplab.cli; print({'numpy', 'pandas', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_sensitivity_takes_its_bounds_from_an_earlier_fit(sweeplab):
    study = """
    [sweeps.fit]
    analysis = "calibrate"
    grid = { asset = { assets = "bundled" } }

    [sensitivities.around]
    analysis = "phase"
    inputs = "fit"
    select = { asset = "LABEL" }
    outputs = "hopf_margin"
    samples = 32
    """
    label, case = next(iter(sl.assets("bundled").items()))
    status, said = sweeplab("run", write_study(study.replace("LABEL", label)), *QUICK)
    assert status == 0, said
    fit = sl.calibrate(case["prices"], asset_class=case["asset_class"])
    with xr.open_dataset("storage/my/around.nc") as found:
        upper = found.upper_bound.sel(parameter="kappa").item()
    assert upper == pytest.approx(fit.kappa_draws[fit.kappa_draws > 0].quantile(0.975).item())
    status, said = sweeplab("run", write_study(study), *QUICK)
    assert (status, "Unknown value of asset 'LABEL'" in said) == (1, True)


def test_a_study_named_without_its_suffix_is_suggested(sweeplab):
    Path("mine.toml").write_text(STUDY)
    assert sweeplab("run", "mine") == (1, "Error: There is no study mine. Did you mean mine.toml?")


@pytest.mark.parametrize("command", [("export", "storage/my", "x.csv"), ("repair", "storage/my")])
def test_a_command_for_one_cube_lists_those_of_a_study(sweeplab, command):
    sweeplab("run", write_study(), *QUICK)
    status, said = sweeplab(*command)
    assert status == 1
    assert "Name one of its cubes: storage/my/a.zarr, storage/my/b.zarr." in said


def test_fit_says_when_it_took_a_file_for_an_index(sweeplab):
    sl.assets("bundled")["CRUDE"]["prices"].to_csv("oil.csv")
    quick = ("fit", "oil.csv", "--resamples", 0, "--no-report")
    assert "--asset-class" in sweeplab(*quick)[1]
    status, said = sweeplab(*quick, "--asset-class", "commodity")
    assert (status, "--asset-class" in said) == (0, False)

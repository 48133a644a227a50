"""Changes that no fingerprint can see are found by computing finished cells again."""
# ruff: noqa: E501

import functools
import importlib
import json
import os
import sys
import time

import numpy as np
import pandas as pd
import pytest

import sweeplab as sl
from sweeplab.errors import MismatchError

sweep = functools.partial(sl.sweep, workers=1, progress=False)

HEAD = "import glob, importlib, os, sqlite3, subprocess, h5py, numba, pandas as pd\n"
# How the model gets its gain, and how that is set from outside.
HIDDEN = {
    "environment variable": ("float(os.environ['GAIN'])", "os.environ['GAIN'] = str(K)"),
    "parquet": ("pd.read_parquet('g.parquet').g[0]", "pd.DataFrame({'g': [K]}).to_parquet('g.parquet')"),
    "HDF5": ("h5py.File('g.h5')['g'][()]", "with h5py.File('g.h5', 'w') as f: f['g'] = K"),
    "SQLite": ("sqlite3.connect('g.db').execute('pragma user_version').fetchone()[0]", "sqlite3.connect('g.db').execute(f'pragma user_version = {K}')"),
    "import_module": ("importlib.import_module('hidden_helper').GAIN", "open('hidden_helper.py', 'w').write(f'GAIN = {K}')"),
    "new file under a glob": ("len(glob.glob('*.txt'))", "for i in range(K): open(f'{i}.txt', 'a').close()"),
    "upgraded library": ("pd.hidden_gain", "pd.hidden_gain = K"),
    "executable": ("float(subprocess.check_output('./gain'))", "f = open('gain', 'w'); f.write(f'#!/bin/sh\\necho {K}'); f.close(); os.chmod('gain', 0o755)"),
}  # fmt: skip


def notebook(code):
    exec(HEAD + code, cell := {"__name__": "__main__"})
    return cell


@pytest.mark.parametrize("way", HIDDEN)
@pytest.mark.parametrize("later", [[0, 1, 2, 3], [2, 3], [0, 1]])
def test_a_hidden_change_is_refused(way, later, store, tmp_path, monkeypatch, files_of):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("GAIN", "")
    monkeypatch.setattr(pd, "hidden_gain", 0, raising=False)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    getting, setting = HIDDEN[way]

    def run(gain, xs):
        notebook(f"K = {gain}\n{setting}")
        sys.modules.pop("hidden_helper", None)
        importlib.invalidate_caches()
        model = notebook(f"def model(x): return {{'y': 1.5 * x * {getting}}}")["model"]
        return sweep(model, {"x": xs}, store=store)

    run(2, [0, 1])
    before = files_of(store)
    with pytest.raises(MismatchError, match=r"at x=1, y was 3\.0, and is 4\.5"):
        run(3, later)
    assert files_of(store) == before


def test_a_global_that_numba_had_frozen_is_found_after_a_restart(store):
    code = "GAIN = 2\n@numba.njit\ndef f(x): return GAIN * x\ndef model(x): return {'y': f(x)}"
    first = notebook(code)
    first["model"](1)
    first["GAIN"] = 3
    sweep(first["model"], {"x": [1, 2]}, store=store)
    with pytest.raises(MismatchError, match=r"y was 4\.0, and is 6\.0"):
        sweep(notebook(code.replace("2", "3"))["model"], {"x": [1, 2, 3]}, store=store)


def scaled(x, k=0, path=None):
    if path:
        with open(path, "a") as file:
            file.write(f"{os.getpid()} {x} {k}\n")
    return {"y": float(np.sum(x)) * float(os.environ.get("GAIN", 1)) + k}


def test_the_check_takes_two_percent_from_across_the_grid_on_the_workers(store, log, client):
    grid = {"x": range(50), "k": range(10), "path": log.path}
    sweep(scaled, grid, store=store)
    log.take()
    sl.open(store).compute()
    assert log.take() == []
    sl.sweep(scaled, grid, store=store, client=client)
    pids, xs, ks = np.loadtxt(log.take(), int).T
    assert os.getpid() not in pids
    assert len(set(ks)) >= 9
    assert len(set(xs)) == 10
    assert np.ptp(xs) > 40


def test_a_built_in_analysis_is_not_checked(store, monkeypatch):
    grid = {"kappa": [0.05], "beta": 0.1, "gamma": 4.0, "alpha": 0.2}
    sweep(sl.phase, grid, store=store)
    monkeypatch.setattr("sweeplab.engine.task.Runner.run", None)
    assert sweep(sl.phase, grid, store=store).status == 1


@pytest.mark.parametrize("x", [3.5, pd.Series([1, 2], pd.date_range("2000", periods=2, freq="ME"))])
def test_a_finished_case_is_rebuilt_from_the_cube(store, monkeypatch, x):
    sweep(scaled, {"case": {"a": {"x": x}}}, store=store)
    sweep(scaled, {"case": {"b": {"x": 2 * x}}}, store=store)
    monkeypatch.setenv("GAIN", "2")
    with pytest.raises(MismatchError, match="came out differently"):
        sweep(scaled, {"case": {"c": {"x": 3 * x}}}, store=store)


def test_a_case_that_cannot_be_rebuilt_must_come_along(store):
    cases = {label: {"x": np.ones((2, n))} for n, label in enumerate("ab", 1)}
    sweep(scaled, {"case": {"a": cases["a"]}}, store=store)
    with pytest.raises(MismatchError, match="Include one of its finished cases"):
        sweep(scaled, {"case": {"b": cases["b"]}}, store=store)
    assert sweep(scaled, {"case": cases}, store=store).y.values.tolist() == [2, 4]


def test_results_that_never_repeat_are_named_once_and_left_out(store, capsys, monkeypatch):
    def noisy(x):
        rng = np.random.default_rng()
        return scaled(x) | {
            "wall": time.perf_counter(),
            "noise": rng.random(3),
            "dice": rng.integers(99),
        }

    for count in range(2, 6):
        sweep(noisy, {"x": range(count)}, store=store)
        said = capsys.readouterr().err
        assert ("noise, wall each time" in said) == (count == 2)
    monkeypatch.setenv("GAIN", "2")
    with pytest.raises(MismatchError, match="y was"):
        sweep(noisy, {"x": range(9)}, store=store)


def test_a_result_that_repeats_only_within_a_run_can_be_named(store, monkeypatch):
    sweep(scaled, {"x": [1]}, store=store)
    monkeypatch.setenv("GAIN", "2")
    with pytest.raises(MismatchError, match="unchecked="):
        sweep(scaled, {"x": [2]}, store=store)
    assert sweep(scaled, {"x": [2]}, store=store, unchecked="y").y == 4


def test_another_processor_is_named(store, monkeypatch):
    sweep(scaled, {"x": [1]}, store=store)
    notes = store / "status" / "notes"
    notes.write_text(json.dumps(json.loads(notes.read_text()) | {"processors": ["Z80"]}))
    monkeypatch.setenv("GAIN", str(1 + 1e-15))
    sweep(scaled, {"x": [1]}, store=store)
    monkeypatch.setenv("GAIN", "1.0001")
    with pytest.raises(MismatchError, match="processor has changed, from Z80 to"):
        sweep(scaled, {"x": [1]}, store=store)


def test_groups_and_batches_are_checked_too(tmp_path, monkeypatch):
    cases = sl.Cases({i: {"x": i + 0.5, "kind": i % 2} for i in range(6)}, optional="kind")
    runs = [
        functools.partial(sweep, lambda x: scaled([*x.values()]), {"case": cases}, group_by="kind"),
        functools.partial(
            sweep, sl.batched(lambda x: {"y": x * scaled(1)["y"]}), {"x": range(500)}
        ),
    ]
    for number, run in enumerate(runs):
        monkeypatch.setenv("GAIN", "1")
        run(store=tmp_path / str(number)), run(store=tmp_path / str(number))
        monkeypatch.setenv("GAIN", "2")
        with pytest.raises(MismatchError, match="came out differently"):
            run(store=tmp_path / str(number))


@pytest.mark.parametrize("changed", "abcd")
def test_each_case_is_checked_where_that_is_quick(store, monkeypatch, changed):
    def own_data(asset, k):
        return {"y": k * float(os.environ.get(f"GAIN_{asset}", 1))}

    sweep(own_data, {"asset": list("abcd"), "k": range(1, 11)}, store=store)
    monkeypatch.setenv(f"GAIN_{changed}", "2")
    with pytest.raises(MismatchError, match=f"asset='{changed}'"):
        sweep(own_data, {"asset": list("abcd"), "k": range(1, 12)}, store=store)


def test_runs_that_pass_check_other_cells(store, log):
    for _ in range(6):
        sweep(scaled, {"x": range(1, 41), "path": log.path}, store=store)
    assert len(set(log.take()[-5:])) >= 4


@pytest.mark.parametrize(
    "result",
    [
        lambda gain, noise: 1.5 + (gain - 1) * noise,
        lambda gain, noise: gain * (1 + 1e-10 * noise),
        lambda gain, noise: [1e6, gain * 1e-10],
    ],
)
def test_a_change_is_not_lost_in_noise_or_beside_large_values(store, monkeypatch, result):
    def model(x):
        return {"y": result(scaled(1)["y"], np.random.default_rng().normal())}

    for count in (2, 3, 4):
        sweep(model, {"x": range(count)}, store=store)
    monkeypatch.setenv("GAIN", "2")
    with pytest.raises(MismatchError, match="came out differently"):
        sweep(model, {"x": range(9)}, store=store)


@pytest.mark.parametrize(("is_table", "checked"), [(False, 32), (True, 1)])
def test_cases_named_by_number_are_covered_and_a_design_is_not(store, log, is_table, checked):
    def logged(x, path):
        with open(path, "a") as file:
            file.write(f"{x}\n")
        return {"y": x + 0.5}

    cases = {10_000 + i: {"x": i} for i in range(40)}
    grid = {"case": pd.DataFrame(cases).T if is_table else cases, "path": log.path}
    for _ in range(2):
        log.take()
        sl.sweep(logged, grid, store=store, workers=1, progress=False)
    assert len(log.take()) == checked

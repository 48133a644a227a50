"""A sweep never hangs in silence: it goes on where it can, and says what it waits for."""

import contextlib
import ctypes
import importlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

import sweeplab as sl
from sweeplab.store.reading import tally

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("sweeplab.engine.pace.PATIENCE_SECONDS", 1.0)
    monkeypatch.setattr("sweeplab.engine.vigil._LOOK_SECONDS", 0.1)


@pytest.fixture
def said(monkeypatch):
    monkeypatch.setattr("sweeplab.engine.sweep._say", (messages := []).append)
    return lambda text: any(text in message for message in messages)


@pytest.fixture
def gate(tmp_path):
    """A path at which stuck cells wait, and a thread for the sweep that holds them."""
    with ThreadPoolExecutor(1) as thread:
        yield tmp_path / "gate", thread.submit
        (tmp_path / "gate").touch()


def stuck_at(x, which, path):
    time.sleep(0.002)
    while np.any(x == which) and not os.path.exists(path):
        time.sleep(0.05)
    return {"y": 2.0 * x}


@pytest.mark.parametrize(
    ("function", "which"), [(stuck_at, 222), (stuck_at, 0), (sl.batched(stuck_at), 222)]
)
def test_the_neighbours_of_a_stuck_cell_finish_and_it_is_named(
    client, store, gate, said, wait_until, function, which
):
    path, start = gate
    grid = {"x": range(300), "which": which, "path": str(path)}
    running = start(sl.sweep, function, grid, store=store, client=client)
    wait_until(lambda: (store / "zarr.json").exists() and said(f"Still computing (x={which})"))

    def has_others():
        with contextlib.suppress(sl.SweeplabError):  # its chunks may be changing
            return tally(sl.open(store, chunks=None)).done == 299

    wait_until(has_others, 60)
    path.touch()
    assert running.result().y.values.tolist() == list(range(0, 600, 2))


def test_a_stuck_cell_is_named_in_this_process_too(gate, said, wait_until):
    path, start = gate
    running = start(sl.sweep, stuck_at, {"x": range(30), "which": 22, "path": str(path)}, workers=1)
    wait_until(lambda: said("Still computing (x=22)"), 30)
    path.touch()
    assert (running.result().status == 1).all()


@pytest.mark.skipif(sys.platform == "win32", reason="calls the C library")
@pytest.mark.parametrize("where", ["workers", "one worker", "batched"])
def test_a_timeout_fails_a_cell_even_inside_compiled_code(client, where, log):
    def hanging(x, path):
        if np.any(x == 12):
            with open(path, "a", buffering=1) as file:
                print(subprocess.Popen(["sleep", "600"]).pid, file=file)
                subprocess.run("sleep 600 & echo $!", shell=True, stdout=file, check=True)
            ctypes.PyDLL(None).sleep(600)  # holds the GIL
        return {"y": x}

    function = sl.batched(hanging) if where == "batched" else hanging
    options = {"workers": 1} if where == "one worker" else {"client": client}
    cube = sl.sweep(function, {"x": range(30), "path": log.path}, timeout=1, **options)
    assert sl.failures(cube).message.tolist() == ["Timeout: this cell ran for more than 1 s."]
    assert cube.y.sum() == sum(range(30)) - 12
    for pid in map(int, log.take()):
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie"


def test_a_leaking_function_finishes_under_a_memory_limit(dask_cluster):
    def leaking(x):
        vars(sys).setdefault("leak", []).append(np.ones(2**20))
        time.sleep(0.01)
        return {"megabytes": psutil.Process().memory_info().rss // 2**20}

    with dask_cluster([{}], "--nthreads", "1", "--memory-limit", "700MB") as client:
        cube = sl.sweep(leaking, {"x": range(100)}, client=client)
    assert (cube.status == 1).all()
    assert cube.megabytes.max() < 700


def test_a_cluster_without_working_workers_is_named(said, wait_until, gate):
    with (
        LocalCluster(
            n_workers=0, processes=False, protocol="tcp", threads_per_worker=1, **LOOPBACK
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        running = gate[1](sl.sweep, lambda x: {"y": x}, {"x": range(5)}, client=client)
        wait_until(lambda: said("Waiting for a worker, since the cluster has none"), 30)
        cluster.scale(1)
        assert running.result().y.sum() == 10

        def set_status(dask_worker, name):
            dask_worker.memory_manager.memory_pause_fraction = False
            dask_worker.status = type(dask_worker.status)[name]

        client.run(set_status, name="paused")
        running = gate[1](sl.sweep, lambda x: {"y": x}, {"x": range(5)}, client=client)
        wait_until(lambda: said("that Dask has paused"), 30)
        client.run(set_status, name="running")
        assert running.result().y.sum() == 10


def test_an_adaptive_cluster_grows():
    def slow(x):
        time.sleep(0.7)
        return {"y": x}

    with (
        LocalCluster(
            n_workers=0, processes=False, protocol="tcp", threads_per_worker=1, **LOOPBACK
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        adaptive = cluster.adapt(minimum=0, maximum=3, interval="100ms")
        assert sl.sweep(slow, {"x": range(24)}, client=client).y.sum() == 276
        assert max(entry.get("n", 0) for _, entry in adaptive.log) == 3


def test_a_failure_keeps_its_traceback_down_to_the_users_line(client, store):
    def inner(x):
        return np.linalg.inv([[x]])

    sl.sweep(lambda x: {"y": inner(x)}, {"x": [0, 1]}, store=store, client=client)
    (text,) = sl.failures(store).traceback
    line = inner.__code__.co_firstlineno + 1
    assert f'test_waiting.py", line {line}, in inner\n    return np.linalg.inv([[x]])' in text
    assert text.endswith("LinAlgError: Singular matrix")
    assert "evaluate.py" not in text


MODULES = {
    "with_library": "import ctypes.util\n"
    "C = ctypes.CDLL(ctypes.util.find_library('c'))\n"
    "def model(x): return {'y': C.abs(int(x))}",
    "with_jitclass": "import numba\n"
    "@numba.experimental.jitclass([('x', numba.int64)])\n"
    "class A:\n def __init__(s, x): s.x = x\n def size(s): return abs(s.x)\n"
    "def model(x): return {'y': A(x).size()}",
}


@pytest.mark.skipif(sys.platform == "win32", reason="calls the C library")
@pytest.mark.parametrize("name", MODULES)
def test_a_model_that_cannot_be_pickled_runs_on_workers_and_resumes(
    client, store, tmp_path, monkeypatch, spawn, name
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"{name}.py").write_text(MODULES[name])
    model = importlib.import_module(name).model
    assert sl.sweep(model, {"x": [-2, 3]}, client=client, store=store).y.values.tolist() == [2, 3]
    again = f"import sweeplab, {name}\n"
    again += f"sweeplab.sweep({name}.model, dict(x=[-5]), store='{store}', workers=1)"
    assert spawn("python", "-c", again, cwd=tmp_path).wait() == 0
    assert sl.open(store).y.values.tolist() == [5, 2, 3]


def test_a_worker_does_not_keep_a_module_that_was_edited(client, tmp_path):
    def hidden(x, folder):
        sys.path.append(folder)
        return {"y": importlib.import_module("edited_helper").GAIN}

    for gain in (2, 30):
        (tmp_path / "edited_helper.py").write_text(f"GAIN = {gain}")
        assert (
            sl.sweep(hidden, {"x": range(9), "folder": str(tmp_path)}, client=client).y == gain
        ).all()

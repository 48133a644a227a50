import contextlib
import importlib
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
import xarray as xr
from distributed import Client

import sweeplab as sl
from sweeplab.engine import cluster, dask_pool, parcel, workers
from sweeplab.engine.task import Runner
from sweeplab.errors import ClusterError

MODEL = {"gamma": 4.17, "alpha": 0.2, "sigma_n": 0.042, "noise_ratio": 3.8, "months": 3000}


def test_a_swept_cell_is_the_direct_call_bit_for_bit_with_one_worker_or_two(client, store):
    grid = {"kappa": [-0.05, 0.03, 9.0], "beta": np.linspace(0, 0.4, 21), "seed": [0, 1]}
    grid |= {"kappa3": 0.222, **MODEL}
    one = sl.sweep(sl.simulate, grid, workers=1)
    two = sl.sweep(sl.simulate, grid, client=client, store=store)
    xr.testing.assert_identical(two.compute(), one)
    direct = sl.simulate(kappa=-0.05, kappa3=0.222, beta=0.3, seed=1, **MODEL)
    for name in direct.variables:
        np.testing.assert_array_equal(one[name].sel(kappa=-0.05, beta=0.3, seed=1), direct[name])


def test_the_local_cluster_listens_on_loopback_and_needs_credentials(client):
    processes = [psutil.Process(pid) for pid in client.run(lambda: psutil.Process().pid).values()]
    listeners = [
        connection.laddr.ip
        for process in [psutil.Process(), *processes]
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    ]
    assert set(listeners) == {"127.0.0.1"}
    assert all(address.startswith("tls://") for address in client.nthreads())
    with pytest.raises(ClusterError, match="Cannot reach"):
        sl.sweep(lambda x: {"y": x}, {"x": [1]}, client=client.scheduler.address)


def test_workers_run_the_code_that_was_imported_and_not_a_later_edit(client, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(
        "import functools\n@functools.cache\ndef gain(x): return x and 2 + gain(x - 1)\n"
        "def f(x): return {'y': gain(x)}"
    )
    mine = importlib.import_module("mine")
    (tmp_path / "mine.py").write_text("def f(x): return {'y': 1000 * x}")
    assert sl.sweep(mine.f, {"x": [1, 2]}, client=client).y.values.tolist() == [2, 4]


def test_a_function_that_cannot_be_pickled_is_explained(store):
    lock = threading.Lock()
    with pytest.raises(sl.InputError, match=r"cannot be sent to workers.*workers=1"):
        sl.sweep(lambda x: {"y": lock.locked()}, {"x": [1]}, store=store)


def test_other_library_versions_on_a_worker_are_refused(client, monkeypatch):
    here = dask_pool.versions()
    monkeypatch.setattr(parcel, "versions", lambda: here | {"numba": "0.1"})
    with pytest.raises(ClusterError, match=f"numba {here['numba']} instead of 0.1"):
        sl.sweep(lambda x: {"y": x}, {"x": [1]}, client=client)


def test_workers_that_cannot_see_the_store_send_results_through_the_driver(
    client, store, tmp_path, monkeypatch
):
    from sweeplab.store.folder import Folder

    pack, elsewhere = workers.pack, Folder(str(tmp_path / "another disk"))
    monkeypatch.setattr(workers, "pack", lambda job, code, _: pack(job, code, elsewhere))
    sl.sweep(lambda x: {"y": x}, {"x": [0]}, store=store, workers=1)
    cube = sl.sweep(lambda x: {"y": x}, {"x": range(5000)}, store=store, client=client)
    assert (cube.y == cube.x).all()
    assert not elsewhere.path.exists()


def test_a_real_cluster_survives_a_worker_that_dies_and_uses_one_that_joins(
    spawn, free_port, wait_until, store, log, tmp_path
):
    address = f"tcp://127.0.0.1:{free_port()}"
    quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    spawn("python", "-m", "dask", "scheduler", "--port", address.split(":")[-1], *local, **quiet)

    def worker():
        options = ["--nthreads", "1", "--no-nanny", *local]
        return spawn("python", "-m", "dask", "worker", address, *options, **quiet)

    def slow(x, path, gate):
        import os

        with open(path, "a") as file:
            file.write(f"{os.getppid()}\n")
        time.sleep(0.001 if os.path.exists(gate) else 0.05)
        return {"y": x * x}

    def has_worked(process):
        with open(log.path) as file:
            return str(process.pid) in file.read().split()

    def meddle():
        wait_until(lambda: (store / "zarr.json").exists() and has_worked(workers[0]))
        workers[0].kill()
        workers.append(worker())
        wait_until(lambda: has_worked(workers[2]))
        (tmp_path / "gate").touch()

    workers = [worker(), worker()]
    with Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        meddler = threading.Thread(target=meddle, daemon=True)
        meddler.start()
        grid = {"x": range(2500), "path": log.path, "gate": str(tmp_path / "gate")}
        cube = sl.sweep(slow, grid, store=store, client=address)
        assert not [
            n
            for n in client.run(lambda dask_worker: list(dask_worker.plugins)).values()
            if "sweeplab" in str(n)
        ]
    assert (cube.y == cube.x**2).all()
    assert has_worked(workers[2])


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_script_needs_no_main_guard_and_ctrl_c_says_how_to_go_on(spawn, wait_until, store):
    script = store.with_name("script.py")
    script.write_text(
        "import time, sweeplab as sl\n"
        "def slow(x):\n    time.sleep(0.05)\n    return {'y': x}\n"
        f"sl.sweep(slow, {{'x': range(9999)}}, store={str(store)!r}, workers=2)\n"
    )
    # A test runner in the background may have been started with SIGINT ignored.
    listen = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    driver = spawn("python", script, stderr=subprocess.PIPE, text=True, preexec_fn=listen)
    wait_until(lambda: list(store.glob("status/[c0-9]*")))
    workers = psutil.Process(driver.pid).children()
    driver.send_signal(signal.SIGINT)
    assert "Run it again to go on" in driver.communicate(timeout=60)[1]
    assert len(workers) == 2
    assert not any(worker.is_running() for worker in workers)
    assert 0 < (sl.open(store).status == 1).sum() < 9999


def test_other_cells_do_not_wait_for_a_slow_first_one(store, monkeypatch):
    handed_over, run, submit = threading.Event(), Runner.run, dask_pool.DaskPool.submit
    monkeypatch.setattr(workers, "START_SECONDS", 1e9)
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr("dask.system.CPU_COUNT", 2)
    grid = {"kappa": [0.01, 0.05, 0.1], "beta": 0.1, "gamma": 4.17, "alpha": 0.2, "sigma_n": 0.04}
    grid |= {"noise_ratio": 3.8}
    expected = sl.sweep(sl.stationary_density, grid, workers=1)
    # Only this process is patched, so its cell ends only once a real worker has been given another.
    monkeypatch.setattr(Runner, "run", lambda *given: handed_over.wait(60) and run(*given))
    monkeypatch.setattr(
        dask_pool.DaskPool, "submit", lambda *given: submit(*given) or handed_over.set()
    )
    cube = sl.sweep(sl.stationary_density, grid, store=store)
    xr.testing.assert_identical(cube.compute(), expected)


@pytest.mark.parametrize(("start_seconds", "starts"), [(1e9, 0), (0, 1)])
def test_a_built_in_analysis_moves_to_a_cluster_only_if_that_pays(
    client, store, monkeypatch, start_seconds, starts
):
    started = []
    monkeypatch.setattr(workers, "START_SECONDS", start_seconds)
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 1e3)
    monkeypatch.setattr("dask.system.CPU_COUNT", 2)
    monkeypatch.setattr(
        cluster, "local_cluster", lambda _: started.append(1) or contextlib.nullcontext(client)
    )
    grid = {"kappa": np.linspace(0.01, 0.1, 150), "beta": [0.05, 0.1], **MODEL}
    cube = sl.sweep(sl.simulate, grid, store=store)
    assert len(started) == starts
    xr.testing.assert_identical(cube.compute(), sl.sweep(sl.simulate, grid, workers=1))

import contextlib
import itertools
import os
import socket
import subprocess
import sys
import time

import pytest
from distributed import Client

import sweeplab as sl
from sweeplab.store.folder import DurableStore
from sweeplab.store.location import Location


@pytest.fixture
def store(tmp_path):
    return tmp_path / "cube.zarr"


@pytest.fixture(scope="session")
def client():
    with sl.local_cluster(2) as client:
        yield client


class Log:
    """Counts calls through a file, since a counter in a closure would change the fingerprint."""

    def __init__(self, path):
        self.path = str(path)
        path.touch()

    def take(self):
        with open(self.path, "r+") as file:
            lines = file.read().splitlines()
            file.truncate(0)
        return lines


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "calls")


@pytest.fixture
def spawn():
    """Start programs that end with the test."""
    started = []

    def start(*command, **options):
        command = [sys.executable if part == "python" else str(part) for part in command]
        options["env"] = os.environ | options.get("env", {})
        started.append(subprocess.Popen(command, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.02)

    return wait


@pytest.fixture(scope="session")
def files_of():
    return lambda folder: {p: p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="session")
def dask_cluster(free_port):
    """`dask scheduler`, and a `dask worker` for each dict of Popen's options, all on loopback."""

    @contextlib.contextmanager
    def start(places, *options):
        port = str(free_port())
        address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        worker = [*dask, "worker", address, "--no-nanny", *options]
        commands = [([*dask, "scheduler", "--port", port], {}), *((worker, p) for p in places)]
        with contextlib.ExitStack() as stack:
            for command, place in commands:
                place = place | {"env": os.environ | place.get("env", {})}
                process = subprocess.Popen([*command, *local], stderr=subprocess.DEVNULL, **place)
                stack.callback(stack.enter_context(process).kill)
            client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
            client.wait_for_workers(len(places), timeout=120)
            yield client

    return start


class Killed(BaseException):
    pass


@pytest.fixture(scope="session")
def killed_at():
    """Stop an operation after so many writes and deletions. Return whether it got that far."""

    def run(allowed, operation):
        count = itertools.count()

        def mortal(step):
            def or_killed(*arguments):
                if next(count) >= allowed:
                    raise Killed
                return step(*arguments)

            return or_killed

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(DurableStore, "_replace", mortal(DurableStore._replace))
            patch.setattr(Location, "remove", mortal(Location.remove))
            with contextlib.suppress(Killed):
                operation()
                return False
        return True

    return run

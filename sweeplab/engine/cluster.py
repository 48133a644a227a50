"""A private Dask cluster on this machine.

The scheduler runs in this process and the workers are subprocesses, so a script needs no main
guard. Everything listens on loopback, behind TLS credentials that never touch a command line.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security

from sweeplab.engine import worker
from sweeplab.engine.supervisor import ONE_THREAD
from sweeplab.errors import ClusterError

QUIET_HTTP: dict[str, Any] = {  # HTTP has no credentials, so it serves nothing
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
_SETTINGS: dict[str, Any] = QUIET_HTTP | {
    # The sweep finds a crashing cell itself; Dask would let it end three more workers first.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.worker-ttl": None,  # compiled code may hold the GIL for long
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "1000d",
    "distributed.admin.large-graph-warning-threshold": "1GB",
    "distributed.admin.system-monitor.gil.enabled": False,
}
CONNECT_SECONDS = 10.0


@contextlib.contextmanager
def local_cluster(workers: int | None = None) -> Iterator[Client]:
    """Start a Dask cluster on this machine, for several sweeps to share.

    A sweep starts a cluster of its own when it needs one, which takes a few seconds. Sweeps that
    share one pay for that only once. The cluster listens on loopback, behind credentials that are
    made for it, and stops when the ``with`` block ends.

    Parameters
    ----------
    workers : int, optional
        The number of worker processes, such as 8. The default is one a core.

    Returns
    -------
    context manager
        It gives a `distributed.Client`, to pass to `sweep` as `client`.

    Examples
    --------
    >>> with local_cluster(1) as client:
    ...     cube = sl.sweep(lambda x: {"y": 2 * x}, {"x": [1, 2]}, client=client, progress=False)
    >>> cube.y.values.tolist()
    [2.0, 4.0]
    """
    count = workers or CPU_COUNT
    security = Security.temporary()
    with contextlib.ExitStack() as stack:
        stack.enter_context(dask.config.set(_SETTINGS))
        cluster = stack.enter_context(
            LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                security=security,
                dashboard_address="127.0.0.1:0",  # None would still listen, on every interface
                scheduler_kwargs={"dashboard": False},
                silence_logs=60,
            )
        )
        client = stack.enter_context(Client(cluster, set_as_default=False))
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        orders = (sys.path, _SETTINGS, cluster.scheduler_address, security, scratch, os.getpid())
        keepers = [stack.enter_context(_Keeper(pickle.dumps(orders))) for _ in range(count)]
        client.expected_workers = count
        while len(client.nthreads()) < count:
            if any(keeper.gave_up.wait(0.05 / count) for keeper in keepers):
                raise ClusterError("A local worker cannot start. Pass workers=1 to run without.")
        yield client


class _Keeper:
    """Keeps one worker process alive."""

    def __init__(self, orders: bytes) -> None:
        self._orders, self._lock, self._closing = orders, threading.Lock(), False
        self.gave_up = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._restart, daemon=True)

    def _start(self) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-P", worker.__file__],
            stdin=subprocess.PIPE,
            env=os.environ | ONE_THREAD,
            start_new_session=True,  # Ctrl-C is the driver's to handle
        )
        assert process.stdin is not None
        with contextlib.suppress(OSError), process.stdin:
            process.stdin.write(self._orders)
        return process

    def _restart(self) -> None:
        code = 0
        try:
            while code != worker.CANNOT_START:
                with self._lock:
                    if self._closing:
                        return
                    self._process = self._start()
                code = self._process.wait()
        finally:
            self.gave_up.set()

    def __enter__(self) -> "_Keeper":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closing = True
            if self._process:
                self._process.kill()
        self._thread.join()


@contextlib.contextmanager
def connect(client: Any, workers: int | None) -> Iterator[Client]:
    """Yield a client for what `sweep` was given, and close only what was opened here."""
    if client is None:
        with local_cluster(workers) as started:
            yield started
    elif isinstance(client, Client):
        if client.status != "running":
            raise ClusterError("That Dask client is closed. Connect again.")
        yield client
    elif isinstance(client, contextlib.AbstractContextManager) and not hasattr(
        client, "scheduler_address"
    ):
        with client as entered:  # a cluster that starts only now
            yield entered
    elif callable(client):
        yield client()
    else:
        try:
            connected = Client(client, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise ClusterError(
                f"Cannot reach a Dask scheduler at {client} ({error}). "
                "Check the address, and that `dask scheduler` runs there."
            ) from error
        with connected:
            yield connected

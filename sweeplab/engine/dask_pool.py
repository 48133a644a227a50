"""Running tasks on any Dask cluster."""

import contextlib
import pickle
import queue
import time
import types
import uuid
from collections.abc import Iterator
from typing import Any, Self

from distributed import Client, Future, KilledWorker, WorkerPlugin

from sweeplab.engine.dask_worker import run_block
from sweeplab.engine.ended_jobs import EndedJobs
from sweeplab.engine.pools import Event, Straggler
from sweeplab.engine.supervisor import Lost
from sweeplab.engine.task import Task
from sweeplab.engine.versions import require_versions, versions
from sweeplab.errors import ClusterError, SweeplabError

_KEPT = "Finished cells are kept; run the same sweep again to go on."
# An adaptive cluster asks for a worker for each five seconds of work that its scheduler can see.
_BACKLOG, _BACKLOG_A_WORKER = 64, 8
_COUNT_SECONDS = 0.5


def _carrier(parcel: bytes) -> WorkerPlugin:
    """Dask hands a plugin once to every worker, even one that joins later or lacks sweeplab."""

    class Carrier(WorkerPlugin):
        runner = None

    carrier = Carrier()
    carrier.parcel = parcel  # type: ignore[attr-defined]
    return carrier


@contextlib.contextmanager
def _explaining_errors() -> Iterator[None]:
    try:
        yield
    except SweeplabError:
        raise
    except Exception as error:
        raise ClusterError(f"The cluster cannot run this sweep: {error!r}. {_KEPT}") from error


class DaskPool:
    def __init__(self, client: Client, parcel: bytes) -> None:
        self._client, self._parcel = client, parcel
        self._name = f"sweeplab-{uuid.uuid4().hex}"
        self._tickets: dict[str, tuple[Any, Future[bytes | Lost]]] = {}
        self._events: queue.SimpleQueue[tuple[str, int | None]] = queue.SimpleQueue()
        self._expected = getattr(client, "expected_workers", 0)  # set by our own local cluster
        self._threads, self._counted = 0, 0.0
        self._ended_jobs = EndedJobs(client.cluster)
        self.is_uniform = bool(self._expected)

    def __enter__(self) -> Self:
        # A copy that belongs to no module is pickled whole, and runs where sweeplab is missing.
        ask = types.FunctionType(versions.__code__, {}, argdefs=versions.__defaults__)
        with _explaining_errors():
            if not self.is_uniform:
                here = versions()
                for worker, found in self._client.run(ask, on_error="ignore").items():
                    require_versions(here, found, f"The worker at {worker}")
            self._client.register_plugin(_carrier(self._parcel), name=self._name)
            self._client.subscribe_topic(self._name, lambda event: self._events.put(event[1]))
        self._count_threads()
        self._is_elastic = self._is_adaptive() or not self._threads
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._client.status == "running":
            with contextlib.suppress(OSError, ValueError):
                self._client.cancel([future for _, future in self._tickets.values()])
                self._client.unsubscribe_topic(self._name)
                if error_type is not KeyboardInterrupt:  # a busy worker would keep the user waiting
                    self._client.unregister_worker_plugin(self._name)

    def _is_adaptive(self) -> bool:
        adaptive = getattr(self._client.cluster, "_adaptive", None)
        return getattr(adaptive, "state", None) in ("starting", "running")

    def _count_threads(self) -> None:
        if self._is_adaptive():
            self._ended_jobs.forget()
        with contextlib.suppress(OSError):
            self._threads = self._expected or sum(self._client.nthreads().values())
        self._counted = time.monotonic()

    def slots(self) -> int:
        return max(self._threads, 1)

    def depth(self, is_probing: bool) -> int:
        slots = self.slots()
        if self._is_elastic:
            return _BACKLOG if is_probing else max(_BACKLOG, _BACKLOG_A_WORKER * slots)
        if is_probing:
            return slots
        # One task in waiting for each worker; and a cluster behind an address may be adaptive too.
        return 2 * slots if self.is_uniform else 2 * slots + _BACKLOG

    def submit(self, ticket: Any, task: Task) -> None:
        payload, key = pickle.dumps(task, protocol=5), f"block-{uuid.uuid4().hex}"
        with _explaining_errors():
            future = self._client.submit(run_block, self._name, payload, task.limits, key=key)
        self._tickets[key] = ticket, future
        future.add_done_callback(lambda _: self._events.put((key, None)))

    def collect(self) -> list[tuple[Any, Event]]:
        events = []
        with contextlib.suppress(queue.Empty):
            events.append(self._events.get(timeout=0.25))
            while True:
                events.append(self._events.get_nowait())
        if self._client.status != "running":
            raise ClusterError(f"The connection to the Dask scheduler is lost. {_KEPT}")
        if time.monotonic() - self._counted > _COUNT_SECONDS:
            self._count_threads()
        found: list[tuple[Any, Event]] = [
            (self._tickets[key][0], Straggler(cell))
            for key, cell in events
            if cell is not None and key in self._tickets
        ]
        ended = [self._tickets.pop(key) for key, cell in events if cell is None]
        with _explaining_errors():
            for (ticket, future), result in zip(ended, self._results([f for _, f in ended])):  # noqa: B905
                found.append((ticket, result if isinstance(result, Lost) else pickle.loads(result)))
                future.release()
        return found

    def _results(self, futures: list["Future[bytes | Lost]"]) -> list[bytes | Lost]:
        """In one request, since each costs the driver more than the rest of a task."""
        finished = [future for future in futures if future.status == "finished"]
        results = {}
        # A result that went down with its worker would be waited for, however long that takes.
        with contextlib.suppress(KilledWorker, TimeoutError):
            gather = self._client.gather(finished, asynchronous=True)
            results = dict(
                zip(finished, self._client.sync(lambda: gather, callback_timeout=30), strict=True)
            )
        for future in futures:
            if future.status == "error":
                with contextlib.suppress(KilledWorker):
                    future.result()
        return [results.get(future, Lost("worker", [])) for future in futures]

    def waiting_for(self) -> tuple[list[int], str]:
        try:
            info = self._client.scheduler_info(n_workers=-1)
        except OSError:
            return [], "the Dask scheduler, which does not answer"
        states = [worker["status"] for worker in info["workers"].values()]
        if not states:
            return [], (
                "a worker, since the cluster has none. If its jobs have ended, submit more, or use "
                "cluster.adapt(), which replaces them"
            )
        if set(states) == {"paused"}:
            return [], (
                f"{len(states)} workers that Dask has paused, since their memory is nearly full. "
                "Free it, or restart them with client.restart_workers()"
            )
        return [], ""

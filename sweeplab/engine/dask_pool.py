"""Running tasks on any Dask cluster."""

import contextlib
import functools
import io
import pickle
import queue
import sys
import threading
import types
import uuid
from collections.abc import Iterator
from typing import Any, Self

import cloudpickle
from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker

from sweeplab.engine.fingerprint import Fingerprint
from sweeplab.engine.task import Job, Report, Runner, Task
from sweeplab.engine.versions import differences, versions
from sweeplab.errors import ClusterError, InputError, SweeplabError
from sweeplab.store.location import Location

_KEPT = "Finished cells are kept; run the same sweep again to go on."


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A cached function goes by name alone, which finds an edited file, or no script at all."""

    def reducer_override(self, value: Any) -> Any:
        is_cached = isinstance(value, functools._lru_cache_wrapper)
        if is_cached and value.__module__ in cloudpickle.list_registry_pickle_by_value():
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def pack(job: Job, code: Fingerprint, location: Location) -> bytes:
    """Pickle a job with the user's own modules whole, so that workers run the code we hashed.

    A worker that imported them would get today's file, which may have been edited since.
    """
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in code.user_modules - registered if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(buffer := io.BytesIO()).dump(job)
    except Exception as error:
        raise InputError(
            f"The analysis or its arguments cannot be sent to workers: {error}. "
            "Create such objects inside the function, or pass workers=1."
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    imported = {name: code.parts[name] for name in code.imported}
    return pickle.dumps(
        (
            versions(),
            imported,
            buffer.getvalue(),
            functools.partial(type(location), location.address),
        )
    )


def _unpack(parcel: bytes) -> Runner:
    expected, imported, payload, locate = pickle.loads(parcel)
    _require_versions(expected, versions(), get_worker().address)
    job = pickle.loads(payload)
    parts = Fingerprint(job.analysis).parts
    if edited := sorted(
        name for name in imported if parts.get(name, imported[name]) != imported[name]
    ):
        raise ClusterError(
            f"A worker has other code than this process for {', '.join(edited[:5])}. "
            "If it was edited after it was imported, restart Python; otherwise update the workers."
        )
    try:
        return Runner(job, locate())
    except SweeplabError:
        return Runner(job, None)


def _require_versions(expected: dict[str, str], found: dict[str, str], worker: str) -> None:
    if mismatch := differences(expected, found):
        raise ClusterError(
            f"The worker at {worker} has {mismatch}. Install the same versions on it."
        )


_unpacking = threading.Lock()


def run_block(job_name: str, task: bytes) -> bytes:
    carrier: Any = get_worker().plugins[job_name]
    with _unpacking:
        carrier.runner = carrier.runner or _unpack(carrier.parcel)
    return pickle.dumps(carrier.runner.run(pickle.loads(task)), protocol=5)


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
        self._tickets: dict[Future[bytes], Any] = {}
        self._ended: queue.SimpleQueue[Future[bytes]] = queue.SimpleQueue()
        self._slots, self._since_count = 1, 0

    def __enter__(self) -> Self:
        # A copy that belongs to no module is pickled whole, and runs where sweeplab is missing.
        ask = types.FunctionType(versions.__code__, {}, argdefs=versions.__defaults__)
        with _explaining_errors():
            for worker, found in self._client.run(ask).items():
                _require_versions(versions(), found, worker)
            self._client.register_plugin(_carrier(self._parcel), name=self._name)
        self._count_slots()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._client.status == "running":
            with contextlib.suppress(OSError, ValueError):
                self._client.cancel(list(self._tickets))
                if error_type is not KeyboardInterrupt:  # a busy worker would keep the user waiting
                    self._client.unregister_worker_plugin(self._name)

    def _count_slots(self) -> None:
        with contextlib.suppress(OSError):
            threads = sum(self._client.nthreads().values())
            self._slots = max(threads, getattr(self._client, "expected_workers", 1))

    def slots(self) -> int:
        return self._slots

    def submit(self, ticket: Any, task: Task) -> None:
        payload = pickle.dumps(task, protocol=5)
        with _explaining_errors():
            key = f"block-{uuid.uuid4().hex}"
            future = self._client.submit(run_block, self._name, payload, key=key)
        self._tickets[future] = ticket
        future.add_done_callback(self._ended.put)

    def collect(self) -> list[tuple[Any, Report | None]]:
        try:
            future = self._ended.get(timeout=0.5)
        except queue.Empty:
            future = None
        if self._client.status != "running":
            raise ClusterError(f"The connection to the Dask scheduler is lost. {_KEPT}")
        self._since_count += 1
        if future is None or self._since_count >= self._slots:
            self._since_count = 0
            self._count_slots()
        if future is None:
            return []
        ticket = self._tickets.pop(future)
        try:
            with _explaining_errors(), contextlib.suppress(KilledWorker):
                return [(ticket, pickle.loads(future.result()))]
            return [(ticket, None)]
        finally:
            future.release()

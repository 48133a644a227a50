"""Running tasks in a process of their own, which the worker watches from outside.

There a cell has Python's globals to itself, even on a worker with several threads. If it crashes,
hangs or leaks, the worker knows which cell it was, and survives. This imports no heavy library.
"""

import contextlib
import mmap
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from sweeplab.engine import marker
from sweeplab.errors import ClusterError

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
_POLL_SECONDS = 0.05
_MEMORY_SHARE, _MEMORY_GROWTH = 0.6, 1.5
_starter = ThreadPoolExecutor(1, "sweeplab-starter")  # outlives each thread that needs a process
_idle: list["CellProcess"] = []


class Limits(NamedTuple):
    patience: float  # seconds after which a call no longer holds up other cells
    timeout: float


class Lost(NamedTuple):
    """A task that ended without results."""

    cause: str  # "crash", "timeout", "slow" for a batch that is cut up, or "worker"
    cells: list[int]  # those of the call at the time; none if unknown


class Watcher(NamedTuple):
    """What the supervisor needs of its surroundings."""

    memory: float  # bytes that one process may hold
    is_cancelled: Callable[[], bool]
    on_straggler: Callable[[int, int], None]  # gets the cell, and the bytes that its process holds


def supervise(
    job: str, parcel: bytes, task: bytes, limits: Limits, watcher: Watcher
) -> bytes | Lost:
    """Return the task's pickled report."""
    process = _take()
    try:
        result = process.run(job, parcel, task, limits, watcher)
        if result is None:  # it has imported a module that was edited since
            process.kill()
            result = (process := _take(is_new=True)).run(job, parcel, task, limits, watcher)
    except BaseException:
        process.kill()
        raise
    assert result is not None
    if isinstance(result, Lost) or process.is_bloated(watcher.memory):
        process.kill()
    else:
        _idle.append(process)
    return result


def keep_idle(count: int) -> None:
    """End the processes that stragglers made necessary, and that no thread needs any more."""
    with contextlib.suppress(IndexError):
        while len(_idle) > count:
            _idle.pop(0).kill()


def _take(is_new: bool = False) -> "CellProcess":
    with contextlib.suppress(IndexError):
        while not is_new:
            if (process := _idle.pop()).is_alive():
                return process
            process.kill()
    return _starter.submit(CellProcess).result()


class CellProcess:
    def __init__(self) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs, tempfile.TemporaryFile() as file:
            options: dict[str, Any]
            if sys.platform == "win32":
                shared = f"sweeplab-{uuid.uuid4().hex}"
                memory = mmap.mmap(-1, marker.BYTES, shared)
                os.set_handle_inheritable(theirs.fileno(), True)
                handles = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [theirs.fileno()]})
                options = {"startupinfo": handles}
            else:
                file.truncate(marker.BYTES)
                memory, shared = mmap.mmap(file.fileno(), marker.BYTES), str(file.fileno())
                # In a group of its own, the programs that a cell detaches can still be found.
                options = {"pass_fds": (theirs.fileno(), file.fileno()), "process_group": 0}
            script = str(Path(__file__).with_name("cell_process.py"))
            self._process = psutil.Popen(
                [sys.executable, "-P", script, str(os.getpid()), str(theirs.fileno()), shared],
                stdin=subprocess.DEVNULL,
                env=ONE_THREAD | dict(os.environ),
                **options,
            )
        self._marker = marker.Marker(memory)
        self._job, self._baseline = "", 0

    def run(
        self, job: str, parcel: bytes, task: bytes, limits: Limits, watcher: Watcher
    ) -> bytes | Lost | None:
        self._marker.slots[marker.YIELD] = 0
        surroundings = sys.path, ONE_THREAD | dict(os.environ), os.getcwd()
        try:
            self._pipe.send((None if job == self._job else (*surroundings, parcel), task))
            if lost := self._watch(limits, watcher):
                return lost
            reply = self._pipe.recv()
        except (EOFError, OSError):
            if job != self._job and not self._marker.slots[marker.SERIAL] and self._has_failed():
                raise ClusterError(
                    "A worker cannot start a process for its cells. Its log says why."
                ) from None
            return Lost("crash", self._marker.cells())
        if isinstance(reply, BaseException):
            raise reply
        if job != self._job:
            self._job, self._baseline = job, self._memory()
        return reply if reply is None else bytes(reply)

    def _watch(self, limits: Limits, watcher: Watcher) -> Lost | None:
        """Wait for the reply, or say why none will come."""
        seen, is_straggling = self._marker, False
        while not self._pipe.poll(_POLL_SECONDS):
            seconds = seen.seconds()
            if not self.is_alive():  # a program that the cell started may hold the pipe open
                return Lost("crash", seen.cells())
            if watcher.is_cancelled():
                return Lost("worker", [])
            if seconds > min(limits):
                cells = seen.cells()
                seen.slots[marker.YIELD] = 1  # from here on, it writes nothing
                if not seen.seconds():  # the call has ended meanwhile
                    continue
                if seconds > limits.timeout or len(cells) > 1:
                    return Lost("timeout" if seconds > limits.timeout else "slow", cells)
                if not is_straggling:
                    is_straggling = True
                    watcher.on_straggler(cells[0], self._memory())
            elif self.is_bloated(watcher.memory):
                seen.slots[marker.YIELD] = 1
        return None

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def _has_failed(self) -> bool:
        """As opposed to having been killed."""
        with contextlib.suppress(psutil.TimeoutExpired):
            return (self._process.wait(5) or 0) > 0
        return False

    def _memory(self) -> int:
        with contextlib.suppress(psutil.Error):
            return int(self._process.memory_info().rss)
        return 0

    def is_bloated(self, allowed: float) -> bool:
        """Whether a leak is filling it. What the first task needed does not count as one."""
        return self._memory() > max(_MEMORY_SHARE * allowed, _MEMORY_GROWTH * self._baseline)

    def kill(self) -> None:
        """With any program that its cell has started."""
        family: list[Any] = [self._process]
        with contextlib.suppress(psutil.Error):
            family += self._process.children(recursive=True)
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._process.wait()
        self._pipe.close()

"""What every benchmark shares: the clock, and the row that it reports."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest import mock

_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


class Ratio(NamedTuple):
    """One piece of work, done by sweeplab and by a peer in the same run."""

    work: str
    peer: str
    ours: float
    theirs: float
    unit: str
    target: float | None = None  # the least that theirs / ours should be


def cpu_seconds(work: Callable[[], object], repeats: int = 3, warm: bool = True) -> float:
    """The least CPU time of several calls, after one that pays for compilation."""
    if warm:
        work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def seconds_a_cell(analysis: Callable, grid: dict, repeats: int = 1) -> float:
    """With the whole sweep's overhead, after a sweep of one cell that imports and compiles."""
    import numpy as np  # only now, since the survey first limits its threads

    import sweeplab as sl

    def swept(grid: dict) -> None:
        sl.sweep(analysis, grid, workers=1, progress=False)

    swept({name: np.ravel(values).tolist()[0] for name, values in grid.items()})
    seconds = cpu_seconds(lambda: swept(grid), repeats, warm=False)
    return seconds / math.prod(map(np.size, grid.values()))


def has_avx512() -> bool:
    from llvmlite.binding import get_host_cpu_features

    return get_host_cpu_features().get("avx512f", False)


@contextlib.contextmanager
def held_to_avx2() -> Iterator[ProcessPoolExecutor]:
    """A new process, in which numba and JAX may use no wider vectors."""
    with mock.patch.dict(os.environ, _AVX2), ProcessPoolExecutor(1, get_context("spawn")) as child:
        yield child


def size_lasting(seconds: float, work: Callable[[int], object], trial: int) -> int:
    """The size at which `work` takes this long here, scaled from a trial."""
    return round(trial * seconds / cpu_seconds(lambda: work(trial), 2))


def peak_megabytes() -> float:
    """The most memory that this process has held. Linux only, like the pinning to one core."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024

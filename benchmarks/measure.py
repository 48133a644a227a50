"""What every benchmark shares: the clock, and the row that it reports."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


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


def size_lasting(seconds: float, work: Callable[[int], object], trial: int) -> int:
    """The size at which `work` takes this long here, scaled from a trial."""
    return round(trial * seconds / cpu_seconds(lambda: work(trial), 2))


def peak_megabytes() -> float:
    """The most memory that this process has held. Linux only, like the pinning to one core."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024

"""Run `python -m benchmarks.survey [NAME ...]` to time every public function by each interface.

Times are CPU seconds on one core, at a job's size and at ten times that. "First call" adds loading
the job's libraries and kernels, and "Growth" is the worst over the interfaces, so 10× is linear.
Each job has a process to itself, forked after the engine is imported, and runs its commands there.
The rows that have no growth start a new process for each command, and are run once, or three times
if they have a target. The name `functions` leaves them out.
"""

import contextlib
import io
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import warnings

import platformdirs

from benchmarks.measure import peak_megabytes

COLUMNS = "Job", "Size", "First call", "Direct", "`sweep`", "Command", "Peak MB", "Growth"
QUICK = 0.2  # a call this short is timed again, and the least time counts


def _clock() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _once(call) -> float:
    start = _clock()
    call()
    return _clock() - start


def _seconds(call) -> float:
    first = _once(call)
    return min(first, _once(call), _once(call)) if first < QUICK else first


def _short(number: float) -> str:
    return f"{float(f'{number:.2g}'):g}"


def _peak() -> str:
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    if 0 < children <= peak_megabytes():  # a child starts with its parent's figure
        return ""
    return f"{children or peak_megabytes():,.0f}"


def at_two_sizes(size, unit, prepare) -> list[str]:
    calls = prepare(size)
    first = [_once(call) for call in calls if call][0]  # noqa: RUF015  # all must be warm
    small = [call and _seconds(call) for call in calls]
    large = [call and _seconds(call) for call in prepare(10 * size)]
    pairs = list(zip(small, large, strict=True))
    times = [f"{_short(a)} → {_short(b)}" if a else "" for a, b in pairs]
    growth = max(b / a for a, b in pairs if a)
    return [f"{size:,} {unit}", _short(first), *times, _peak(), f"{_short(growth)}×"]


def single(description, prepare, target) -> list[str]:
    calls = prepare()
    rounds = [[call and _once(call) for call in calls] for _ in range(3 if target else 1)]
    seconds = [call and min(each) for call, *each in zip(calls, *rounds, strict=True)]
    times = [_short(time) if time else "" for time in seconds]
    for i, spent in enumerate(seconds):
        if target and spent and i:
            ratio = spent / seconds[0]
            times[i] += f" ({ratio:.2f}×, {'over' if ratio > target else 'within'} {target}×)"
    return [description, "", *times, _peak(), ""]


def report(name, measure, job) -> None:
    warnings.simplefilter("ignore")
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        cells = measure(*job)
    print(f"| {' | '.join([name, *cells])} |", flush=True)


def main(names: list[str]) -> int:
    # An install has bytecode, and without it every import costs several times as much.
    bytecode = os.path.join(platformdirs.user_cache_dir("sweeplab"), "bytecode")
    sys.dont_write_bytecode, sys.pycache_prefix = False, bytecode
    os.environ.update(
        PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=bytecode, OPENBLAS_NUM_THREADS="1"
    )
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
    from benchmarks.survey_jobs import FUNCTIONS, SINGLES

    jobs = {name: (at_two_sizes, job) for name, job in FUNCTIONS.items()}
    jobs |= {name: (single, job) for name, job in SINGLES.items()}
    names = list(FUNCTIONS) if names == ["functions"] else names
    if unknown := set(names) - jobs.keys():
        sys.exit(f"There is no job {unknown.pop()}. Choose from {', '.join(jobs)}.")
    print(f"| {' | '.join(COLUMNS)} |\n" + "|---" * len(COLUMNS) + "|", flush=True)
    failed = False
    for name in names or jobs:
        process = multiprocessing.get_context("fork").Process(
            None, report, args=(name, *jobs[name])
        )
        process.start()
        process.join()
        failed |= bool(process.exitcode)
    print(f"\nThe survey took {_clock():.0f} s of CPU.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

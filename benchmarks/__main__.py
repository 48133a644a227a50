"""Run `python -m benchmarks [NAME ...]` to print sweeplab's speed beside its peers'.

Each `bench_NAME.py` has a `run()` that yields `Ratio` rows, and gets a process to itself. The
process is held to one core unless the module sets `CORES`.
"""

import importlib
import os
import subprocess
import sys
from pathlib import Path


def report(name: str) -> None:
    os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_X64="1", OPENBLAS_NUM_THREADS="1")
    module = importlib.import_module(f"benchmarks.bench_{name}")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-getattr(module, "CORES", 1) :])
    for row in module.run():
        ratio = row.theirs / row.ours
        target = "" if row.target is None else f"{row.target:.3g}×"
        short = " (short)" if row.target is not None and ratio < row.target else ""
        ours, theirs = (f"{float(f'{x:.3g}'):,g} {row.unit}" for x in (row.ours, row.theirs))
        cells = row.work, row.peer, ours, theirs, f"{float(f'{ratio:.3g}'):,g}×{short}", target
        print(f"| {' | '.join(cells)} |", flush=True)


def main(names: list[str]) -> int:
    if names[:1] == ["--child"]:
        report(names[1])
        return 0
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    vectors = "AVX-512" if features.get("avx512f") else "AVX2" if features.get("avx2") else "no AVX"
    print(f"{binding.get_host_cpu_name()}, {vectors}, Python {sys.version.split()[0]}\n")
    print("| Work | Peer | sweeplab | Peer's cost | Ratio | Target |\n" + "|---" * 6 + "|")
    sys.stdout.flush()
    everything = sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
    child = [sys.executable, "-m", "benchmarks", "--child"]
    return max(subprocess.call([*child, name]) for name in names or everything)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

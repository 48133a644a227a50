"""The library versions that can change a result or a stored chunk."""

import contextlib
import functools
import platform
import re
from pathlib import Path

from sweeplab.errors import ClusterError

LIBRARIES = ("sweeplab", "numpy", "scipy", "numba", "pandas", "xarray", "zarr")


def versions(libraries: tuple[str, ...] = LIBRARIES) -> dict[str, str]:
    """This runs on workers that may lack sweeplab, so it uses nothing outside itself."""
    import sys
    from importlib import metadata

    found = {"python": f"{sys.version_info.major}.{sys.version_info.minor}"}
    for library in libraries:
        try:
            found[library] = metadata.version(library)
        except metadata.PackageNotFoundError:
            found[library] = "none"
    return found


def differences(here: dict[str, str], there: dict[str, str]) -> str:
    return ", ".join(
        f"{name} {there.get(name)} instead of {version}"
        for name, version in here.items()
        if there.get(name) != version
    )


def require_versions(expected: dict[str, str], found: dict[str, str], worker: str) -> None:
    if mismatch := differences(expected, found):
        raise ClusterError(f"{worker} has {mismatch}. Install the same versions on it.")


@functools.cache
def processor() -> str:
    with contextlib.suppress(OSError):
        if name := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return name[1]
    return platform.processor() or platform.machine()

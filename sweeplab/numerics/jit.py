"""The one place that sets numba's options and its cache.

`reassoc` and the broader fast-math flags stay off: they delete the rounding trick in our tanh, and
make NaN look finite.
"""

import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import filelock
import numba
import platformdirs
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}
_NUMERICS = Path(__file__).parent


def kernel(function: F) -> F:
    """Compile a function on its first call, and keep the machine code on disk."""
    compiled = numba.njit(**OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        # With nowhere to write, numba raises RuntimeError; the kernel then compiles every time.
        with contextlib.suppress(RuntimeError):
            compiled._cache = _SourceKeyedCache(function)
    return cast(F, compiled)


def lane_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references to its arrays.

    Each count is a call, and a call moves every vector out of its register.
    """
    compiled: Any = kernel(function)
    compiled.targetoptions["_nrt"] = False
    return cast(F, compiled)


def inlined(function: F) -> F:
    """Compile a helper into its callers, so that their loops can use vector lanes."""
    return cast(F, numba.njit(forceinline=True, **OPTIONS)(function))


class _SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, without its two ways of returning wrong code.

    numba misses edits to a callee in another file, so the folder is named after all the sources.
    Two processes that save different signatures can swap them, so saving takes a lock.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        root = os.environ.get("SWEEPLAB_CACHE") or platformdirs.user_cache_dir("sweeplab")
        folder = Path(
            root, "kernels", numba.__version__, _source_key(Path(function.__code__.co_filename))
        )
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = usual

    def save_overload(self, sig: object, data: object) -> None:
        # A full disk costs the next run a compilation, and this run nothing.
        with contextlib.suppress(OSError), filelock.FileLock(Path(self.cache_path, "lock"), 30):
            super().save_overload(sig, data)


@functools.cache
def _source_key(path: Path) -> str:
    """Hash a module and everything that it imports from `numerics`, however indirectly."""
    sources: dict[Path, bytes] = {}
    waiting = [path]
    while waiting:
        if (current := waiting.pop()) not in sources:
            sources[current] = current.read_bytes()
            for module in re.findall(rb"sweeplab\.numerics([\w.]*)", sources[current]):
                imported = _NUMERICS.joinpath(*module.decode().split("."))
                waiting += [*imported.rglob("*.py"), *imported.parent.glob(f"{imported.name}.py")]
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()[:16]

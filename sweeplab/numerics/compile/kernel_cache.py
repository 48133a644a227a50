"""Compiled kernels on disk, in place of numba's own cache.

That one misses edits to a callee in another file, can swap two signatures that are saved at once,
fails for good on a damaged file, and never shrinks. Here a kernel is one checksummed file, named
after all that its machine code depends on. Any trouble with the disk costs only a compilation.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize

MOST_BYTES = 200_000_000  # of kernels; all of one installation's take about a twentieth

_NUMERICS = Path(__file__).parents[1]
_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_SETTINGS = "OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT"
_CHECKSUM_BYTES = hashlib.sha256().digest_size

_imported: dict[Path, bytes] = {}  # sources as this process runs them, whatever was edited since


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """What a numba dispatcher asks before it compiles a function, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function.__module__, function.__code__.co_firstlineno
        self._sources = sources_of(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path = self._path(signature, context.codegen())
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # the least recently used go first
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        path, payload = self._path(signature, compiled.codegen), serialize.dumps(compiled._reduce())
        draft = path.with_stem(uuid.uuid4().hex)
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            _trim(path.parent)
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        settings = [getattr(numba.config, name) for name in _SETTINGS]
        processor = codegen.magic_tuple()
        key = self._function, self._sources, signature, processor, settings, _VERSIONS
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
        root = os.environ.get("SWEEPLAB_CACHE") or platformdirs.user_cache_dir("sweeplab")
        return Path(root, "kernels", f"{digest}.kernel").expanduser()


@functools.cache
def _trim(folder: Path) -> None:
    """Once a process, delete the kernels that no longer fit."""
    total = 0
    with contextlib.suppress(OSError):  # another process is at it, or owns the files
        files = {path: path.stat() for path in folder.glob("*.kernel")}
        for path in sorted(files, key=lambda path: -files[path].st_mtime):
            total += files[path].st_size
            if total > MOST_BYTES:
                path.unlink()


def sources_of(function: Callable[..., Any]) -> list[bytes]:
    """The module that is defining `function`, and all that it imports from `numerics`."""
    own = Path(function.__code__.co_filename)
    _imported[own] = own.read_bytes()
    found = [own]
    for path in found:
        if path not in _imported:
            _imported[path] = path.read_bytes()
        found += [other for other in _imports(_imported[path]) if other not in found]
    return [_imported[path] for path in found]


@functools.cache
def _imports(source: bytes) -> list[Path]:
    """The files of each module that a source names. A package stands for all of its files."""
    files: set[Path] = set()
    for module in re.findall(rb"sweeplab\.numerics([\w.]*)", source):
        named = _NUMERICS.joinpath(*module.decode().split("."))
        files.update(named.rglob("*.py"), named.parent.glob(f"{named.name}.py"))
    return sorted(files)

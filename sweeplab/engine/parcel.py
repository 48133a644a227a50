"""A job as bytes, and back. Workers must run the very code that was fingerprinted."""

import ctypes
import functools
import importlib
import io
import linecache
import marshal
import pickle
import sys
import types
from typing import Any

import cloudpickle

from sweeplab.engine.copies import GLOBAL_GENERATORS
from sweeplab.engine.fingerprint import Fingerprint, fingerprint_of
from sweeplab.engine.marker import Marker
from sweeplab.engine.task import Job, Runner
from sweeplab.engine.versions import require_versions, versions
from sweeplab.errors import ClusterError, InputError, SweeplabError, some
from sweeplab.store.location import Location


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _global_generator(index: int) -> Any:
    return GLOBAL_GENERATORS[index]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # A cached function goes by name alone, which finds an edited file, or no script at all.
        is_cached = isinstance(value, functools._lru_cache_wrapper)
        if is_cached and value.__module__ in cloudpickle.list_registry_pickle_by_value():
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, ctypes.CDLL):  # it would arrive without its functions' signatures
            raise pickle.PicklingError("cannot pickle a C library")
        if isinstance(value, types.CodeType):  # cloudpickle drops the file's name, for tracebacks
            return marshal.loads, (marshal.dumps(value),)
        for index, generator in enumerate(GLOBAL_GENERATORS):
            if value is generator:  # a copy would not follow np.random.seed
                return _global_generator, (index,)
        return super().reducer_override(value)


def _pickled(job: Job, whole: set[str]) -> bytes:
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in whole - registered if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(buffer := io.BytesIO()).dump(job)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()


def pack(job: Job, code: Fingerprint, location: Location) -> bytes:
    """The user's own modules go whole, since their files may have been edited since the import.

    If they hold what cannot be pickled, such as a C library, workers import them instead.
    """
    try:
        payload, imported, folders = _pickled(job, code.user_modules), code.imported, []
    except Exception:
        try:
            payload = _pickled(job, code.user_modules & {"__main__"})
        except Exception as error:
            raise InputError(
                f"The analysis or its arguments cannot be sent to workers: {error}. Create such "
                "objects inside the function or in a module that it imports, or pass workers=1."
            ) from error
        imported, folders = set(code.parts), sys.path
    parts = {name: code.parts[name] for name in imported}
    locate = functools.partial(type(location), location.address)
    files = {f.__code__.co_filename for f in code.own_definitions() if hasattr(f, "__code__")}
    sources = {
        file: linecache.getlines(file) for file in files
    }  # a notebook's cells are on no disk
    return pickle.dumps((versions(), parts, folders, sources, payload, locate))


def unpack(parcel: bytes, marker: Marker | None = None) -> Runner:
    expected, imported, folders, sources, payload, locate = pickle.loads(parcel)
    require_versions(expected, versions(), "A worker")
    sys.path += [folder for folder in folders if folder not in sys.path]
    importlib.invalidate_caches()
    linecache.cache.update({file: (0, None, lines, file) for file, lines in sources.items()})
    try:
        job = pickle.loads(payload)
    except ImportError as error:
        raise ClusterError(f"A worker lacks a module: {error}. Install it there.") from None
    parts = fingerprint_of(job.analysis).parts if imported else {}
    if edited := sorted(n for n, digest in imported.items() if parts.get(n, digest) != digest):
        raise ClusterError(
            f"A worker has other code than this process for {some(edited)}. "
            "If it was edited after it was imported, restart Python; otherwise update the workers."
        )
    try:
        location = locate()
        location.write_for(job.token)
    except SweeplabError:
        location = None
    return Runner(job, location, marker)

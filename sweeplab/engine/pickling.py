"""Pickling with the user's own modules whole, since their files may have been edited since."""

import ctypes
import functools
import io
import marshal
import pickle
import sys
import types
from typing import Any

import cloudpickle

from sweeplab.engine.copies import GLOBAL_GENERATORS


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


def pickled(value: object, whole: set[str]) -> bytes:
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in whole - registered if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(buffer := io.BytesIO()).dump(value)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()

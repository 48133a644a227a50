"""Each call gets its own copy of whatever it could change, so that no cell affects the next."""

import contextlib
import copy
import gc
import mmap
import random
import tempfile
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.store.kinds import Array, kind_of_value, objects

DATA = (np.ndarray, pd.Series, pd.DataFrame, xr.DataArray, xr.Dataset, list, dict, set)
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
# Every scipy distribution holds the first, and must go on following np.random.seed.
GLOBAL_GENERATORS = (np.random.normal.__self__, random.random.__self__)  # type: ignore[attr-defined]
_LARGE_BYTES = 2**19


def is_constant(value: object) -> bool:
    return (
        value is None
        or kind_of_value(value) is not None
        or type(value) is object
        or isinstance(value, types.FunctionType | types.ModuleType | type)
        or str(type(value).__module__).startswith("numba.core.registry")  # a compiled function
    )


def _always_shared() -> dict[int, Any]:
    return {id(generator): generator for generator in GLOBAL_GENERATORS}


def _holds_objects(value: object) -> bool:
    """pandas' own copies share them."""
    if not isinstance(value, pd.Series | pd.DataFrame):
        return False
    if isinstance(value, pd.Series) and value.dtype != object:  # a DataFrame is slow to build
        return False
    return not all(
        map(is_constant, pd.DataFrame(value).select_dtypes(object, exclude="str").to_numpy().flat)
    )


def copy_once(value: Any) -> Any:
    if _holds_objects(value):
        value = value.copy()
        for i in np.flatnonzero(np.atleast_1d(value.dtypes == np.dtype(object))):
            place = (slice(None), i)[: value.ndim]
            value.iloc[place] = objects([*map(copy_once, value.iloc[place])])
        return value
    try:
        return copy.deepcopy(value, _always_shared())
    except Exception:
        return copier(value)()


def copier(value: Any) -> Callable[[], Any]:
    """Return a function that makes copies. What cannot be copied, such as a lock, is shared."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return _Pages(value) if _is_large(value) else lambda: value.copy(order="K")
    if _holds_objects(value):
        return lambda: copy_once(value)
    shared = _always_shared()
    seen = _trial_copy(value, shared, set())
    originals = seen.get(id(seen), [])
    shared |= {id(part): part for part in originals if is_constant(part)}
    large = {id(part): _Pages(part) for part in originals if _is_large(part)}

    def make() -> Any:
        return copy.deepcopy(value, shared | {key: pages() for key, pages in large.items()})

    return make


def _trial_copy(value: Any, shared: dict[int, Any], opened: set[int]) -> dict[int, Any]:
    """Add to `shared` the innermost parts that cannot be copied, and return `deepcopy`'s memo."""
    opened.add(id(value))
    for is_last in (False, True):
        with contextlib.suppress(Exception):
            copy.deepcopy(value, memo := dict(shared))
            return memo
        if not is_last and not isinstance(value, types.ModuleType | types.FrameType):
            for part in gc.get_referents(value):
                if id(part) not in opened:
                    _trial_copy(part, shared, opened)
    shared[id(value)] = value
    return {}


def _is_large(value: object) -> bool:
    return type(value) is np.ndarray and value.nbytes > _LARGE_BYTES and not value.dtype.hasobject


class _Pages:
    """Copies of a large array, of which the operating system duplicates only what is written."""

    def __init__(self, array: Array) -> None:
        self._array, self._is_transposed = array, np.isfortran(array)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        (array.T if self._is_transposed else array).tofile(self._file)
        self._file.flush()

    def __call__(self) -> Array:
        pages = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY)
        order: Any = "F" if self._is_transposed else "C"
        return np.ndarray(self._array.shape, self._array.dtype, pages, order=order)

    def __del__(self) -> None:
        self._file.close()

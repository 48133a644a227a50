"""Fingerprints of code and data, which tell whether two sweeps compute the same thing."""

import contextlib
import copy
import ctypes
import functools
import hashlib
import inspect
import itertools
import os
import sys
import types
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract import spec_of
from sweeplab.engine.bytecode import Body, body_of
from sweeplab.engine.copies import GLOBAL_GENERATORS, is_constant
from sweeplab.engine.installed import is_library
from sweeplab.engine.versions import LIBRARIES

_ABSENT = object()
_NUMBA_OPTIONS = ("fastmath", "error_model", "parallel")


def short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class Fingerprint:
    """Walks from an analysis through the helpers, globals and closures that it uses.

    It enters the user's code, sweeplab's, and the package of the analysis itself. Any other
    library counts by name.
    """

    def __init__(self, analysis: Callable[..., Any]) -> None:
        self.parts: dict[str, str] = {}  # by function or global, to say what changed
        self.user_modules: set[str] = set()  # travel to workers whole
        self.imported: set[str] = set()  # the parts that workers load from their own disks
        self.numbers: dict[str, float] = {}  # the user's globals that are numbers
        self.holds_objects = False  # outside its calls, in which it could keep state
        self._on_disk = {"sweeplab"}
        package = _package(inspect.unwrap(getattr(analysis, "func", analysis)))
        if is_library(package) and package not in {*sys.stdlib_module_names, *LIBRARIES}:
            self._on_disk.add(package)
        self._names: dict[int, tuple[object, str]] = {}
        self._twins: Counter[str] = Counter()
        self._open: set[int] = set()
        spec = spec_of(analysis)
        self.parts["the analysis"] = short_hash(self.digest(spec.bare), spec.is_batched, spec.over)

    def argument(self, value: object) -> str:
        """Digest an argument with any code in it, and leave the analysis's parts as they are."""
        if isinstance(value, float | np.floating) and float(value).is_integer():
            value = int(value)
        inner = Fingerprint.__new__(Fingerprint)
        vars(inner).update(
            vars(self), parts={}, imported=set(), numbers={}, _names={}, _twins=Counter()
        )
        return short_hash(inner.digest(value), inner.parts)

    def own_definitions(self) -> list[Any]:
        """The user's functions and classes."""
        found = (value for value, name in self._names.values() if name not in self.imported)
        return [value for value in found if not isinstance(value, types.ModuleType)]

    def digest(self, value: Any) -> str:
        if isinstance(value, np.generic) and value.dtype.kind in "biufcU":
            value = value.item()
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return short_hash(value)
        if id(value) in self._names:
            return self._names[id(value)][1]
        if id(value) in self._open:
            return "cycle"
        self._open.add(id(value))
        try:
            return self._composite(value)
        finally:
            self._open.discard(id(value))

    def _composite(self, value: Any) -> str:
        if isinstance(value, types.FunctionType | type):
            return self._definition(value)
        if isinstance(value, types.ModuleType):
            if not self._enters(value):
                return value.__name__
            self._names[id(value)] = value, value.__name__
            self._twins[value.__name__] += 1
            members = {n: getattr(value, n, None) for n in dir(value) if not n.startswith("__")}
            self._note(value.__name__, self.digest(members), value)
            return value.__name__
        if any(value is generator for generator in GLOBAL_GENERATORS):
            return "global generator"  # each process starts it elsewhere
        return short_hash(*map(self.digest, self._contents(value)))

    def _contents(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple):
            return [type(value).__name__, *value]
        if type(value) in (dict, types.MappingProxyType):
            return ["dict", *value.keys(), *value.values()]
        if isinstance(value, set | frozenset):
            return ["set", *sorted(map(self.digest, value))]
        if isinstance(value, np.ndarray) and not np.ma.isMaskedArray(value):
            if value.dtype.kind in "OT":
                return [value.shape, *value.flat]
            flat = np.ascontiguousarray(value).ravel().view(np.uint8)
            return [value.shape, str(value.dtype), hashlib.sha256(flat.data).digest()]
        if isinstance(value, pd.DatetimeIndex):  # whatever its resolution
            return [str(value.tz), value.as_unit("us").asi8]
        if isinstance(value, pd.Index):
            return [value.to_numpy()]
        if isinstance(value, pd.Series):
            return [value.index, value.to_numpy()]
        if isinstance(value, pd.DataFrame):
            return [part for column in value.items() for part in column]
        if isinstance(value, xr.DataArray):
            value = value.to_dataset(name="values")
        if isinstance(value, xr.Dataset):
            return [(name, v.dims, v.to_numpy(), v.attrs) for name, v in value.variables.items()]
        if isinstance(value, ctypes.CDLL):  # its handle is an address
            return [os.path.basename(value._name or ""), _file_hash(value._name)]
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.partial):  # before __wrapped__, which would hide its values
            return [value.func, value.args, value.keywords]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if callable(value) or isinstance(value, classmethod):
            wrapped = getattr(value, "__wrapped__", None)
            if wrapped is not None and not self._enters(type(value)):  # numba, lru_cache
                options = getattr(value, "targetoptions", {})
                stated = () if getattr(value, "_can_compile", True) else value.nopython_signatures
                return [wrapped, str(stated), *map(options.get, _NUMBA_OPTIONS)]
        try:
            recipe = value.__reduce_ex__(4)
        except Exception:  # a lock or an open file has no content to compare
            return [type(value)]
        if isinstance(recipe, str):
            return [_package(value), recipe]
        parts = [list(part) if isinstance(part, Iterator) else part for part in recipe]
        if len(parts) > 2 and type(parts[2]) is dict:  # what it has cached so far is no change
            parts[2] = {k: v for k, v in parts[2].items() if not _is_cached(type(value), k)} or None
        return parts

    def _enters(self, value: object) -> bool:
        package = _package(value)
        return package in self._on_disk or not is_library(package)

    def _definition(self, value: Any) -> str:
        is_function = isinstance(value, types.FunctionType)
        name: str = value.__code__.co_qualname if is_function else value.__qualname__
        if hasattr(getattr(value, "class_type", None), "struct"):  # a jitclass is named by address
            return short_hash(self.digest(value.__bases__), str(value.class_type.struct))
        if not self._enters(value):
            return short_hash(_public_module(value), name, self.digest(_held_by(value)))
        self._twins[name] += 1
        name += f"#{self._twins[name]}" if self._twins[name] > 1 else ""
        self._names[id(value)] = value, name
        if is_function and (spec := spec_of(value)).bare is not value:
            content: list[str] = [self.digest(spec.bare)]
        elif is_function:
            content = self._function(value, name)
        else:
            members = {key: m for key, m in sorted(vars(value).items()) if _is_authored(key, m)}
            content = [self.digest(value.__bases__), self.digest(members)]
        self._note(name, short_hash(*content), value)
        return name

    def _note(self, name: str, digest: str, owner: Any) -> None:
        self.parts[name] = digest
        if _package(owner) in self._on_disk:
            self.imported.add(name)
        else:
            self.user_modules.add(_module_name(owner))

    def _function(self, function: types.FunctionType, label: str) -> list[str]:
        body = body_of(function)
        content = [short_hash(body.steps), self.digest(function.__defaults__)]
        content += [self.digest(function.__kwdefaults__), self.digest(_attributes(function))]
        for name, value in self._used(function, body):
            digest = self.digest(value)
            if callable(value) or isinstance(value, types.ModuleType):
                content.append(digest)
            else:
                self._note(f"{name} in {label}", digest, function)
                if isinstance(value, int | float) and _package(function) not in self._on_disk:
                    self.numbers[name] = value
            if _package(function) not in self._on_disk:
                is_ufunc = isinstance(value, np.ufunc)
                self.holds_objects |= not (is_ufunc or is_constant(value)) or body.assigns_outside
        return content

    def _used(self, function: types.FunctionType, body: Body) -> Iterator[tuple[str, object]]:
        """What a function reads from outside itself. Of a module, only the members it names."""
        scope, names = function.__globals__, body.globals
        if body.looks_up_by_text:
            names = [*names, *sorted(name for name in scope if _may_be_named(name, scope[name]))]
        used = {name: scope[name] for name in names if name in scope}
        waiting: list[tuple[str, Any]] = list(
            (used | _closure(function) | self._imports(body, scope)).items()
        )
        opened = set()
        for name, value in waiting:
            is_own_module = isinstance(value, types.ModuleType) and self._enters(value)
            if not is_own_module or name.rpartition(".")[2] in body.handed_on:
                yield name, value
            elif value not in opened:
                opened.add(value)
                if _package(value) not in self._on_disk:
                    self.user_modules.add(value.__name__)
                members = ((f"{name}.{n}", getattr(value, n, _ABSENT)) for n in body.names)
                waiting += [member for member in members if member[1] is not _ABSENT]

    def _imports(self, body: Body, scope: dict[str, Any]) -> dict[str, object]:
        """Import now what a function imports when it runs, unless it is a library."""
        found: dict[str, object] = {}
        for name, level, members in body.imports():
            package = ((scope.get("__package__") or "") if level else name).partition(".")[0]
            if package and (package in self._on_disk or not is_library(package)):
                with contextlib.suppress(ImportError):
                    module = __import__(name, scope, None, members, level)
                    found[module.__name__] = module
                    if not members:  # `import a.b as c` reaches b without naming it again
                        found[name] = sys.modules[name]
                    self._on_disk.add(package)
        return found


def fingerprint_of(analysis: Callable[..., Any]) -> Fingerprint:
    """A built-in analysis cannot change while Python runs, and walking it is slow."""
    if not spec_of(analysis).is_built_in:
        return Fingerprint(analysis)
    own = copy.copy(_of_built_in(analysis))
    own.user_modules, own._on_disk = {*own.user_modules}, {*own._on_disk}  # arguments add to them
    return own


_of_built_in = functools.lru_cache(maxsize=64)(Fingerprint)


def _file_hash(path: str | None) -> str:
    with contextlib.suppress(OSError), open(path or "", "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _held_by(value: Any) -> list[object]:
    """The user's code and values inside a function that a library has made."""
    if isinstance(value, type) or "<locals>" not in value.__code__.co_qualname:
        return []
    if hasattr(value, "dispatch") and hasattr(value, "registry"):  # singledispatch keeps a cache
        return [value.registry]
    return [getattr(value, "__wrapped__", None), _closure(value)]


def _is_authored(name: str, member: object) -> bool:
    """Whether a class's member is the user's, as opposed to Python's bookkeeping."""
    if name.startswith("__annotate"):  # Python 3.14 keeps annotations in a function
        return False
    is_code = isinstance(member, types.FunctionType) or hasattr(member, "__wrapped__")
    return is_code or name == "__pydantic_fields__" or not name.startswith(("__", "_abc"))


def _is_cached(owner: type, name: object) -> bool:
    return isinstance(getattr(owner, str(name), None), functools.cached_property)


def _may_be_named(name: str, value: object) -> bool:
    return not name.startswith("_") and isinstance(value, types.FunctionType | type | float | int)


def _module_name(value: object) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, types.FunctionType):  # functools.wraps copies __module__ from another
        return value.__globals__.get("__name__") or "__main__"
    return getattr(value, "__module__", None) or "__main__"


def _public_module(value: object) -> str:
    """Enough to tell scipy.linalg.norm from scipy.sparse.linalg.norm, and no file's name."""
    first, *rest = _module_name(value).split(".")
    return ".".join([first, *itertools.takewhile(lambda part: part[0] != "_", rest)])


def _package(value: object) -> str:
    return _module_name(value).partition(".")[0]


def _attributes(function: types.FunctionType) -> dict[str, object]:
    return {name: value for name, value in vars(function).items() if name != "__sweeplab__"}


def _closure(function: types.FunctionType) -> dict[str, object]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            found[name] = cell.cell_contents
    return found

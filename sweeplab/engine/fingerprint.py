"""Fingerprints of code and data, which tell whether two sweeps compute the same thing.

Code is read as bytecode, because that is what runs: a source file may have been edited since, and
a notebook cell has none. Comments, docstrings and line numbers leave no trace in it.
"""

import contextlib
import dis
import functools
import hashlib
import importlib
import importlib.util
import site
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract import spec_of

_ABSENT = object()
_NO_EFFECT = {"NOP", "EXTENDED_ARG", "NOT_TAKEN"}


def short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@functools.cache
def _is_library(package: str) -> bool:
    """Whether a top-level package is installed, as opposed to written by the user."""
    if package in sys.stdlib_module_names:
        return True
    if package in sys.modules:
        module = sys.modules[package]
        origin = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    else:
        spec = importlib.util.find_spec(package) if package.isidentifier() else None
        origin = spec and spec.origin
    roots = [sysconfig.get_path("purelib"), *site.getsitepackages(), site.getusersitepackages()]
    return package != "__main__" and any(Path(origin or "").is_relative_to(root) for root in roots)


class Fingerprint:
    """Walks from an analysis through the helpers, globals and closures that it uses.

    It enters the user's code, sweeplab's, and the package of the analysis itself. Any other
    library counts by name, and the cube records its version.
    """

    def __init__(self, analysis: Callable[..., Any]) -> None:
        self.parts: dict[str, str] = {}  # by function or global, to say what changed
        self.user_modules: set[str] = set()  # travel to workers whole
        self.imported: set[str] = set()  # the parts that workers load from their own disks
        self._on_disk = {"sweeplab"}
        if _is_library(package := _package(analysis)) and package not in sys.stdlib_module_names:
            self._on_disk.add(package)
        self._names: dict[int, tuple[object, str]] = {}
        self._open: set[int] = set()
        spec = spec_of(analysis)
        self.parts["the analysis"] = short_hash(self.digest(spec.bare), spec.is_batched, spec.over)

    def argument(self, value: object) -> str:
        """Digest an argument with any code in it, and leave the analysis's parts as they are."""
        if isinstance(value, float | np.floating) and float(value).is_integer():
            value = int(value)
        inner = Fingerprint.__new__(Fingerprint)
        vars(inner).update(vars(self), parts={}, imported=set(), _names={})
        return short_hash(inner.digest(value), inner.parts)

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
            return value.__name__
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
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if callable(value) or isinstance(value, classmethod):
            wrapped = getattr(value, "__wrapped__", None)
            if wrapped is not None and not self._enters(type(value)):  # numba, lru_cache
                options = getattr(value, "targetoptions", {})
                return [wrapped, options.get("fastmath"), options.get("error_model")]
        try:
            recipe = value.__reduce_ex__(4)
        except Exception:  # a lock or an open file has no content to compare
            return [type(value)]
        if isinstance(recipe, str):
            return [recipe]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _enters(self, value: object) -> bool:
        package = _package(value)
        return package in self._on_disk or not _is_library(package)

    def _definition(self, value: Any) -> str:
        name: str = value.__qualname__
        is_function = isinstance(value, types.FunctionType)
        if not self._enters(value):
            # A library's decorator may hold the user's function.
            inside = getattr(value, "__wrapped__", None) if is_function else None
            made = _closure(value) if is_function and "<locals>" in name else None
            return short_hash(_package(value), name, self.digest(inside), self.digest(made))
        twins = sum(known.split("#")[0] == name for _, known in self._names.values())
        name += f"#{twins + 1}" if twins else ""
        self._names[id(value)] = value, name
        if is_function and (spec := spec_of(value)).bare is not value:
            content: list[str] = [self.digest(spec.bare)]
        elif is_function:
            content = self._function(value, name)
        else:
            members = {
                key: member
                for key, member in sorted(vars(value).items())
                if isinstance(member, types.FunctionType) or not key.startswith(("__", "_abc"))
            }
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
        steps = list(self._instructions(function.__code__))
        names = list(dict.fromkeys(arg for op, arg in steps if op in _NAME_OPS))
        used = {
            name: function.__globals__[name]
            for op, name in steps
            if op in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__
        }
        used |= _closure(function)
        for op, name in steps:
            if op == "IMPORT_NAME":
                used |= self._import(name, function)
        waiting = list(used.items())
        for name, value in waiting:
            if isinstance(value, types.ModuleType) and self._enters(value):
                if _package(value) not in self._on_disk:
                    self.user_modules.add(value.__name__)
                # getattr(module, ...) may reach any of its members.
                reach = [n for n in vars(value) if n[:2] != "__"] if "getattr" in names else names
                for attribute in reach:
                    member = getattr(value, attribute, _ABSENT)
                    is_module = isinstance(member, types.ModuleType)
                    is_loop = is_module and any(member is seen for _, seen in waiting)
                    if member is not _ABSENT and not is_loop:
                        waiting.append((f"{name}.{attribute}", member))
        content = [short_hash(steps), self.digest(function.__defaults__)]
        content += [self.digest(function.__kwdefaults__), self.digest(_attributes(function))]
        for name, value in waiting:
            digest = self.digest(value)
            if callable(value) or isinstance(value, types.ModuleType):
                content.append(digest)
            else:
                self._note(f"{name} in {label}", digest, function)
        return content

    def _import(self, name: str, function: types.FunctionType) -> dict[str, object]:
        """A module that a function imports when it runs, unless it is a library."""
        parent = function.__globals__.get("__package__")
        for candidate in (name, f"{parent}.{name}".rstrip(".")) if parent else (name,):
            package = candidate.partition(".")[0]
            if package and (package in self._on_disk or not _is_library(package)):
                with contextlib.suppress(ImportError):
                    module = importlib.import_module(candidate)
                    self._on_disk.add(package)
                    return {candidate: module}
        return {}

    def _instructions(self, code: types.CodeType) -> Iterator[tuple[str, Any]]:
        """What the code does, free of how its lines are laid out."""
        bytecode = dis.Bytecode(code)
        kept = [step for step in bytecode if step.opname not in _NO_EFFECT]
        offsets = [step.offset for step in kept]
        yield "signature", code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        for step in kept:
            if step.opcode in dis.hasjrel or step.opcode in dis.hasjabs:
                yield step.opname, int(np.searchsorted(offsets, step.argval))
            elif step.opcode in dis.hasconst:
                constant = code.co_consts[step.arg or 0]
                if isinstance(constant, types.CodeType):
                    yield from self._instructions(constant)
                else:
                    yield step.opname, self.digest(constant)
            elif isinstance(step.argval, tuple) and "FAST" in step.opname:
                # Python 3.13 joins two such steps only where they share a line.
                first, second = step.opname.replace("_BORROW", "").split("_FAST")[:2]
                yield f"{first}_FAST", step.argval[0]
                yield f"{second[1:]}_FAST", step.argval[1]
            else:
                is_name = isinstance(step.argval, str)
                yield step.opname.replace("_BORROW", ""), step.argval if is_name else step.arg
        for entry in bytecode.exception_entries:  # type: ignore[attr-defined]
            yield "guard", np.searchsorted(offsets, [entry.start, entry.end, entry.target]).tolist()


_NAME_OPS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"}


def _module_name(value: object) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    return getattr(value, "__module__", None) or "__main__"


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

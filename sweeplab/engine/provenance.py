"""What a cube says about the code and the fixed arguments behind it, and what has changed since."""

import functools
import inspect
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sweeplab.contract import spec_of
from sweeplab.engine.entries import defaults_of
from sweeplab.engine.fingerprint import Fingerprint, short_hash
from sweeplab.engine.grid import Grid
from sweeplab.engine.labels import is_dated_series
from sweeplab.engine.versions import versions
from sweeplab.errors import some
from sweeplab.store.layout import Record

OTHER_DATA = "holds other data"
_NOT_JSON = object()
_versions = functools.cache(versions)  # reading them costs as much as a small sweep


def provenance(analysis: Callable[..., Any], grid: Grid, code: Fingerprint) -> dict[str, Any]:
    defaults = {
        name: default
        for name, default in defaults_of(analysis).items()
        if default is not inspect.Parameter.empty and name not in {*grid.fixed, *grid.columns}
    }
    fixed = _json_items(grid.fixed)
    named = analysis if hasattr(analysis, "__qualname__") else type(analysis)
    module = "sweeplab" if str(named.__module__).startswith("sweeplab.") else named.__module__
    return {
        **spec_of(analysis).attrs,
        "analysis": f"{module}.{named.__qualname__}",
        "fixed": fixed,
        "defaults": _json_items(defaults),
        "unrecorded": [
            n for n, v in grid.fixed.items() if n not in fixed and not is_dated_series(v)
        ],
        "varying": {n: list(c.dims) for n, c in sorted(grid.columns.items()) if c.passed},
        "group_by": grid.group_by or "",
        "code_fingerprint": short_hash(sorted(code.parts.items())),
        "code_fingerprints": code.parts,
        "argument_fingerprints": {n: code.argument(v) for n, v in (defaults | grid.fixed).items()},
        "versions": dict(_versions()),
    } | ({"inputs_fingerprint": grid.upstream.fingerprint} if grid.upstream else {})


def data_fingerprint(
    attrs: dict[str, Any], records: dict[str, Record], axes: tuple[str, ...]
) -> str:
    order, code = {name: np.argsort(records[name].values) for name in axes}, Fingerprint(abs)
    digests = [
        (name, code.argument(record.values[np.ix_(*map(order.__getitem__, record.dims))]))
        for name, record in sorted(records.items())
        if set(record.dims) <= set(order)
        and (name in order or record.attrs["argument"] in attrs["varying"])
    ]
    return short_hash(digests, sorted(attrs["argument_fingerprints"].items()))


def _json_items(values: dict[str, Any]) -> dict[str, Any]:
    return {name: plain for name, v in values.items() if (plain := _as_json(v)) is not _NOT_JSON}


def _as_json(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple) and len(value) <= 1000:
        items = [_as_json(item) for item in value]
        return _NOT_JSON if any(item is _NOT_JSON for item in items) else items
    if type(value) is dict and all(type(key) is str for key in value):
        return entries if len(entries := _json_items(value)) == len(value) else _NOT_JSON
    return _NOT_JSON


def changes(
    old: dict[str, Any], new: dict[str, Any], exempt: Collection[str], fixed: Mapping[str, Any]
) -> tuple[list[str], list[str]]:
    """Each way in which a sweep described by `new` differs from `old`.

    First come the conflicts, and then the edits, which may leave every result as it is.
    """
    conflicts, edits = list[str](), list[str]()
    if old["group_by"] != new["group_by"]:
        conflicts.append(
            f"group_by was {old['group_by'] or None}, and is {new['group_by'] or None}"
        )
    before, after = old["argument_fingerprints"], new["argument_fingerprints"]
    for name in sorted({*before, *after, *old["varying"], *new["varying"]} - {*exempt}):
        along = [sorted(attrs["varying"].get(name, ())) for attrs in (old, new)]
        if before.get(name) != after.get(name) or along[0] != along[1]:
            was, now = _setting(old, name), _setting(new, name)
            is_edit = (
                name not in before
                or name not in after
                or _is_moved(_value(old, name), fixed.get(name, new["defaults"].get(name)))
            )
            (edits if is_edit and not any(along) else conflicts).append(
                f"{name} {OTHER_DATA}" if was == now else f"{name} was {was}, and is {now}"
            )
    # An earlier version is an edit too, since it was never checked on the later one's cells.
    if new["code_fingerprint"] == old["code_fingerprint"]:
        return conflicts, edits
    if old["versions"]["python"] != new["versions"]["python"]:
        edits.append(f"it was computed under Python {old['versions']['python']}")
    else:
        before, after = old["code_fingerprints"], new["code_fingerprints"]
        edited = [name for name in after if before.get(name, after[name]) != after[name]]
        edits.append(f"the code changed: {some(edited or sorted(before.keys() ^ after.keys()))}")
    return conflicts, edits


def _value(attrs: dict[str, Any], name: str) -> object:
    return (attrs["defaults"] | attrs["fixed"]).get(name, _NOT_JSON)


def _is_moved(old: object, new: object) -> bool:
    """A project's folder may have moved. A mere word is no path, even if a file has its name."""
    if not isinstance(new, str) or not os.path.exists(new):
        return isinstance(new, os.PathLike)
    if not isinstance(old, str):
        return old is _NOT_JSON and bool(Path(new).parent.parts)
    was, now = Path(old), Path(new)
    return was.name == now.name or bool(was.parent.parts and now.parent.parts)


def _setting(attrs: dict[str, Any], name: str) -> str:
    if name in attrs["varying"]:
        return f"swept along {', '.join(attrs['varying'][name])}"
    values = attrs["defaults"] | attrs["fixed"]
    if name in values:
        return repr(values[name])
    return "fixed" if name in attrs["argument_fingerprints"] else "not an argument"

"""The layout that holds several cubes of one sweep, or why there is none."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from sweeplab.engine.axes import joined_axis
from sweeplab.engine.compare import is_missing
from sweeplab.engine.files_read import OWN
from sweeplab.engine.labels import with_dates
from sweeplab.engine.merge_sources import Source
from sweeplab.engine.provenance import changes
from sweeplab.engine.records import MEMBERS
from sweeplab.errors import MismatchError
from sweeplab.store.kinds import REAL
from sweeplab.store.layout import INPUT_DATE, Field, Layout, Record


def refuse(source: Source, *reasons: str, remedy: str = "") -> NoReturn:
    raise MismatchError(
        f"Nothing was merged, since {source.name} disagrees with the cubes before it: "
        f"{'; '.join(reasons)}.{remedy and f' {remedy}'}"
    )


def merged_layout(sources: list[Source]) -> Layout:
    """Its chunks are left to the caller. Each source learns the `places` of its labels."""
    layout = Layout(sources[0].attrs, sources[0].axes, (), {}, {}, {})
    files: dict[str, str] = {}
    for source in sources:
        _join_attrs(layout, source)
        _join_labels(layout, source)
        _join_results(layout, source, sources)
        for name, digest in (pair for record in source.files for pair in record.items()):
            if OWN not in (digest, known := files.setdefault(name, digest)) and digest != known:
                refuse(source, f"it read another {name}")
    names = (n for source in sources for n, r in source.records.items() if r.dims != (n,))
    for name in dict.fromkeys(names):
        layout.records[name] = _arguments(layout, name, [s for s in sources if name in s.records])
    if field := layout.attrs["group_by"]:
        _require_whole_groups(layout, field, sources[-1])
    return layout


def _join_attrs(layout: Layout, source: Source) -> None:
    old, new = layout.attrs, source.attrs
    if set(source.axes) != set(layout.axes):
        refuse(source, f"its axes are {list(source.axes)}, not {list(layout.axes)}")
    history = {v["fingerprint"]: v for v in [*new["code_versions"], *old["code_versions"]]}
    order = dict.fromkeys(v["fingerprint"] for v in [*old["code_versions"], *new["code_versions"]])
    conflicts, edits = changes(old, new, (), {})
    if conflicts:
        refuse(source, *conflicts, *edits)
    if edits:
        refuse(source, *edits, remedy="First sweep each with today's code and keep=True (--keep).")
    if (
        old.get("inputs_fingerprint", "") != new.get("inputs_fingerprint", "")
        and "inputs_fingerprint" in old.keys() & new.keys()
    ):
        refuse(source, "its inputs came from other code or arguments")
    layout.attrs = attrs = old | {"code_versions": [history[f] for f in order]}
    every = [v for a in (old, new) for v in [*a.get("other_versions", ()), a["versions"]]]
    if others := [v for i, v in enumerate(every) if v not in [*every[:i], attrs["versions"]]]:
        attrs["other_versions"] = others


def _join_labels(layout: Layout, source: Source) -> None:
    for name, record in source.records.items():
        if record.dims != (name,):
            continue
        old, places = layout.records.get(name), np.arange(len(record.values))
        if old is not None and name in layout.axes:
            record, places = joined_axis(old, record)
        elif old is not None and record.values.dtype.kind == "M":
            dates = with_dates(old.values, [record.values])
            record, places = (
                replace(old, values=dates),
                pd.Index(dates).get_indexer(pd.Index(record.values)),
            )
        elif old is not None and not pd.Index(old.values).equals(pd.Index(record.values)):
            refuse(source, f"it has other labels along {name}")
        layout.records[name], layout.sizes[name] = record, len(record.values)
        source.places[name] = places


def _join_results(layout: Layout, source: Source, sources: list[Source]) -> None:
    for name, field in source.results.items():
        for dim in (dim for dim in field.dims if dim not in source.places):
            source.places[dim] = np.arange(size := source.cube.sizes[dim])
            if layout.sizes.setdefault(dim, size) != size:
                refuse(source, f"its {name} has another shape")
        old = layout.results.setdefault(name, field)
        if old.dims != field.dims:
            refuse(source, f"its {name} has other dimensions")
        if field.kind not in (old.kind, *REAL):
            layout.results[name] = _wider(old, field, source)
    for name, field in layout.results.items():
        for other in (s for s in sources if name in s.results and s.results[name].kind in REAL):
            if field.kind in ("text", "date") and not other.cube[name].isnull().all():
                refuse(source, f"{name} holds numbers in one cube, and {field.kind} in another")


def _wider(old: Field, new: Field, source: Source) -> Field:
    if old.kind not in REAL:
        refuse(source, f"a result is {new.kind} there, and {old.kind} before")
    return new


def _arguments(layout: Layout, name: str, sources: list[Source]) -> Record:
    """A case's fields must agree wherever two cubes have finished cells of it."""
    records = [source.records[name] for source in sources]
    filled = [record for record in records if not is_missing(record.values).all()] or records
    first, kinds = filled[0], {record.attrs["kind"] for record in filled}
    attrs: dict[str, Any] = first.attrs | (
        {"kind": "float"} if len(kinds) > 1 and kinds <= REAL else {}
    )
    dims, dtype = first.dims, first.values.dtype
    missing = "" if dtype.kind == "O" else "NaT" if dtype.kind == "M" else np.nan
    merged = np.full([layout.sizes[dim] for dim in dims], missing, dtype)
    axes = [dim for dim in dims if dim != INPUT_DATE]
    taken = np.zeros(merged.shape[: len(axes)], bool)
    for source, record in zip(sources, records, strict=True):
        values, is_filled = np.full_like(merged, missing), any(record is other for other in filled)
        zones = {r.attrs.get("timezone") for r in (first, record)}
        if set(record.dims) != set(dims) or (
            is_filled and (record.values.dtype != dtype or len(zones) > 1)
        ):
            refuse(source, f"it records {name} in another way")
        if is_filled:
            own = record.values.transpose([record.dims.index(dim) for dim in dims])
            values[np.ix_(*(source.places[dim] for dim in dims))] = own
        claimed = source.claimed(axes, layout.sizes)
        differs = (merged != values) & ~(is_missing(merged) & is_missing(values))
        clashes = np.argwhere(
            differs.any(axis=tuple(range(len(axes), len(dims)))) & claimed & taken
        )
        if len(clashes) and name != "input_flags":
            refuse(
                source,
                f"{record.attrs['argument']} is another at {describe(layout, axes, clashes[0])}",
            )
        is_better = claimed | (
            ~taken & ~is_missing(values).all(axis=tuple(range(len(axes), len(dims))))
        )
        merged[is_better], taken = values[is_better], taken | claimed
    return Record(dims, merged, attrs, first.coordinate)


def _require_whole_groups(layout: Layout, field: str, source: Source) -> None:
    by_argument = {r.attrs.get("argument"): r.values for r in layout.records.values()}
    lineups = pd.Series(by_argument[MEMBERS]).groupby(by_argument[field]).nunique()
    if (lineups > 1).any():
        refuse(source, f"the group {lineups.idxmax()!r} has other members")


def describe(layout: Layout, axes: Any, position: Any) -> str:
    labels = (pd.Index(layout.records[axis].values).tolist() for axis in axes)
    named = (f"{axis}={own[i]!r}" for axis, own, i in zip(axes, labels, position, strict=True))
    return ", ".join(named) or "the only cell"

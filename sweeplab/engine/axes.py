"""A grid's axes among a cube's: merging their labels, and turning fixed arguments into axes."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.engine.entries import add_axis
from sweeplab.engine.grid import Grid
from sweeplab.engine.labels import (
    as_text_labels,
    label_attrs,
    make_labels,
    merge_labels,
    misleading_texts,
)
from sweeplab.errors import MismatchError
from sweeplab.store.kinds import Array, as_arguments, kind_of_value
from sweeplab.store.layout import INPUT_DATE, Layout, Record


def axis_record(grid: Grid, name: str, old: Record | None) -> tuple[Record, Array]:
    """The cube's axis with the grid's new labels appended, and where each of the grid's stands."""
    axis = grid.axes[name]
    attrs: dict[str, Any] = {"long_name": name, "kind": axis.kind}
    attrs |= {} if axis.kind == "date" else {"units": "1"}
    attrs |= axis.attrs | ({"cases": True} if axis.of_cases else {})
    record = Record((name,), axis.labels, attrs)
    if old is None:
        return record, np.arange(len(axis.labels))
    record, positions = joined_axis(old, record)
    column, is_float = grid.columns.get(name), record.values.dtype.kind == "f"
    if is_float and axis.kind == "float" and column and not column.from_inputs:
        # The analysis gets the stored label, which may differ in its last bit.
        rounded = ~np.isnan(axis.labels)
        column.values = column.values.copy()
        column.values[rounded] = record.values[positions][rounded].tolist()
    return record, positions


def joined_axis(old: Record, new: Record) -> tuple[Record, Array]:
    (name,), labels, attrs = new.dims, new.values, dict(new.attrs)
    kind, old_kind, is_none = attrs["kind"], old.attrs["kind"], pd.isna(new.values).all()
    if old.values.dtype == object and labels.dtype != object and (old_kind == "mixed" or is_none):
        labels, kind = as_text_labels(as_arguments(labels, kind, None, attrs).tolist()), "mixed"
    if kind == "mixed" and old_kind == "integer":  # as when a seed of 128 bits joins them
        texts = as_text_labels(as_arguments(old.values, old_kind, None).tolist())
        old, old_kind = Record(old.dims, texts, {"kind": kind, "texts": "[]"}), kind
    if kind == old_kind == "date":
        labels = _in_zone_of(old, labels, attrs)
    merged, positions = merge_labels(name, old.values, labels)
    if kind != "mixed" and is_none:
        kind = old_kind
    elif kind != old_kind and not pd.isna(old.values).all():
        kind = "mixed" if merged.dtype == object else "float"
    if kind == "mixed":
        before, now = _texts(old), _texts(new)
        is_known = old_kind == "text" or "texts" in old.attrs  # format 1 did not record them
        if is_known and (both := (before ^ now) & {*old.values} & {*labels}):
            raise MismatchError(
                f"The cube's axis {name!r} cannot hold {both.pop()} both as text and as a value."
            )
        attrs["texts"] = json.dumps(sorted(before | now))
    return Record((name,), merged, attrs | {"kind": kind}), positions


def _texts(axis: Record) -> set[str]:
    if axis.attrs["kind"] == "text":
        return {*misleading_texts(axis.values)}
    return {*json.loads(axis.attrs.get("texts", "[]"))}


def _in_zone_of(old: Record, labels: Array, attrs: dict[str, Any]) -> Array:
    zone, old_zone = attrs.pop("timezone", ""), old.attrs.get("timezone")
    if old_zone is not None:
        attrs["timezone"] = old_zone
        if bool(zone) != bool(old_zone):
            raise MismatchError(
                f"The cube's axis {old.dims[0]!r} cannot hold dates with a time zone beside dates "
                "without one."
            )
    if not zone:
        return labels
    # Format 1 named no zone, and labelled in UTC.
    dates = pd.DatetimeIndex(labels).tz_localize(zone).tz_convert(old_zone or "UTC")
    return dates.tz_localize(None).to_numpy()


def _can_label(value: object) -> bool:
    return value is None or (kind_of_value(value) not in (None, "complex") and value == value)


def held_axes(grid: Grid, stored: Layout, defaults: Mapping[str, Any]) -> list[str]:
    """Make an axis of each argument that has one value in the grid, and an axis in the cube."""
    values = {**defaults, **grid.fixed}
    held = [
        name
        for name in stored.axes
        if name not in grid.columns
        and not stored.records[name].attrs.get("cases")
        and _can_label(values.get(name, inspect.Parameter.empty))
    ]
    for name in held:
        grid.fixed.pop(name, None)
        add_axis(grid, name, [values[name]])
    return held


def added_axes(grid: Grid, stored: Layout, upstream: Mapping[str, Any]) -> bool:
    """Give `stored` the grid's new axes, each with the one value that its cells were computed at.

    Return whether it now has all the grid's axes, and no other.
    """
    attrs = stored.attrs
    known = {**upstream, **attrs["defaults"], **attrs["fixed"]}
    for name in [name for name in grid.axes if name not in stored.axes]:
        value = known.get(name, inspect.Parameter.empty)
        if grid.axes[name].of_cases or name in stored.sizes or not _can_label(value):
            return False
        labels, kind = make_labels(name, [value])
        for key, record in list(stored.records.items()):
            column = grid.columns.get(record.attrs.get("argument", ""))
            if column is not None and name in column.dims:  # it comes from inputs that gained it
                at = len(record.dims) - (INPUT_DATE in record.dims)
                dims = (*record.dims[:at], name, *record.dims[at:])
                record = replace(record, dims=dims, values=np.expand_dims(record.values, at))
            stored.records[f"{key}_used" if key == name else key] = record
        stored.records[name] = Record((name,), labels, {"kind": kind} | label_attrs([value], kind))
        stored.axes, stored.sizes[name] = (*stored.axes, name), 1
        stored.cell_chunks = (*stored.cell_chunks, 1)
        if attrs["argument_fingerprints"].pop(name, None):
            attrs["varying"][name] = []
        for argument, dims in attrs["varying"].items():
            if argument in grid.columns and name in grid.columns[argument].dims:
                dims.append(name)
    return set(stored.axes) == set(grid.axes)

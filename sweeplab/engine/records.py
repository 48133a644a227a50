"""The arguments that vary by case or by input cell, as the cube records them.

A scalar is stored as itself, anything else as a fingerprint, and a dated series as both. Only the
cells that are done have a claim on them, so data behind failed or pending cells may be corrected.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.engine.fingerprint import short_hash
from sweeplab.engine.grid import Column, Grid
from sweeplab.engine.labels import dates_of, is_dated_series, with_dates
from sweeplab.engine.provenance import OTHER_DATA
from sweeplab.store import kinds
from sweeplab.store.kinds import Array
from sweeplab.store.layout import INPUT_DATE, Record, arguments_among

MEMBERS = "group_members"


@dataclass
class Recorder:
    """Merges a grid's arguments into those that a cube already records."""

    grid: Grid
    stored: dict[str, Record]
    sizes: dict[str, int]
    positions: dict[str, Array]
    claimed: Callable[[tuple[str, ...]], Array]  # where along some axes the cube has a done cell
    digest: Callable[[object], str]

    def merge(self, defaulted: dict[str, Any]) -> tuple[dict[str, Record], list[str]]:
        """Return the records of the extended cube, and each change that affects a done cell.

        `defaulted` holds the values that stored cases got for fields that they did not set.
        """
        old = arguments_among(self.stored)
        for name, default in defaulted.items():
            dims = self.grid.columns[name].dims
            value, kind = self._encoded(kinds.objects([default]))
            cases = len(self.stored[dims[0]].values)
            old[name, False] = Record(dims, value.repeat(cases), {"kind": kind})
        new, changes = dict(old), []
        columns = dict(self._columns())
        for name, column in columns.items():
            before = old.get((name, False))
            if before is not None and set(before.dims) != set(column.dims):
                before = None
            new[name, False], changed = self._scalars(name, column, before)
            changes += changed if column.passed else []
        if self.grid.group_by:
            changes = changes or self._left_out(new[self.grid.group_by, False])

        series = {n: c for n, c in columns.items() if c.values.dtype == object and not c.computed}
        series |= {
            n: Column((), kinds.objects([v]).reshape(())) for n, v in self.grid.fixed.items()
        }
        dates = [dates_of(v) for c in series.values() for v in c.values.flat if is_dated_series(v)]
        records: dict[str, Record] = {}
        if dates or INPUT_DATE in self.stored:
            known = self.stored[INPUT_DATE].values if INPUT_DATE in self.stored else None
            axis = with_dates(known, [d for d in dates if d is not None])
            self.sizes[INPUT_DATE] = len(axis)
            records[INPUT_DATE] = Record((INPUT_DATE,), axis, {"long_name": "Date of an input"})
            for name, column in series.items():
                if (name, True) in old or any(map(is_dated_series, column.values.flat)):
                    new[name, True] = self._series(name, column, old.get((name, True)), axis)

        for (name, _), record in new.items():
            suffix = "_used" if name in self.grid.axes else ""
            suffix = "_fingerprint" if record.attrs["kind"] == "fingerprint" else suffix
            records[name + suffix] = replace(record, values=self._grown(record, record.dims))
        return records, changes

    def _columns(self) -> Iterator[tuple[str, Column]]:
        for name, column in self.grid.columns.items():
            if name not in self.grid.axes or column.from_inputs:
                yield name, column
        if self.grid.group_by:
            group = self.grid.columns[self.grid.group_by]
            labels = self.grid.axes[group.dims[0]].labels
            members = {c: short_hash(labels[group.codes == c].tolist()) for c in set(group.codes)}
            yield MEMBERS, Column(group.dims, kinds.objects([(members[c],) for c in group.codes]))

    def _grown(self, record: Record, dims: tuple[str, ...]) -> Array:
        values = record.values.transpose([record.dims.index(dim) for dim in dims])
        missing = "" if values.dtype == object else "NaT" if values.dtype.kind == "M" else np.nan
        grown = np.full([self.sizes[dim] for dim in dims], missing, values.dtype)
        grown[tuple(map(slice, values.shape))] = values
        return grown

    def _place(self, column: Column) -> Any:
        return np.ix_(*(self.positions[dim] for dim in column.dims))

    def _scalars(self, name: str, column: Column, old: Record | None) -> tuple[Record, list[str]]:
        place, (values, kind) = self._place(column), self._encoded(column.values)
        zone = {"timezone": kinds.common_zone(column.values.flat)} if kind == "date" else {}
        if old is None:
            shape = tuple(self.sizes[dim] for dim in column.dims)
            merged, changes = kinds.blank(kind if kind in kinds.DTYPES else "text", shape), []
        else:
            merged, old_kind = self._grown(old, column.dims), old.attrs["kind"]
            if kind == old_kind == "date" and "timezone" not in old.attrs:  # format 1 was in UTC
                values, zone = values.astype("M8[ns]") - _offsets(column.values), {}
            elif old_kind != kind or zone.get("timezone") != old.attrs.get("timezone"):
                kind = self._common_kind(old, kind, values)
                if kind != old_kind:
                    given = kinds.as_arguments(merged, old_kind, None, old.attrs)
                    merged = self._encoded(given, kind)[0]
                zone = zone or {key: old.attrs[key] for key in old.attrs.keys() & {"timezone"}}
                values = self._encoded(column.values, kind)[0]
            changes = self._changes(name, column, merged[place], values, kind)
        merged[place] = values
        attrs = {"long_name": name, "units": "1", **column.attrs, "argument": name, "kind": kind}
        attrs |= zone if kind == "date" else {}
        dims = column.dims if old is None else old.dims
        return Record(dims, merged.transpose([*map(column.dims.index, dims)]), attrs), changes

    def _common_kind(self, old: Record, kind: str, values: Array) -> str:
        both = {old.attrs["kind"], kind}
        if "fingerprint" in both:
            return "fingerprint"
        if pd.isna(old.values).all() or pd.isna(values).all():
            return kind if pd.isna(old.values).all() else str(old.attrs["kind"])
        return "float" if both <= kinds.REAL else "mixed"

    def _encoded(self, values: Array, kind: str | None = None) -> tuple[Array, str]:
        if kind is None:
            kind = kinds.kind_of(values)
            if kind is None:
                scalar = all(value is None or kinds.kind_of_value(value) for value in values.flat)
                kind = "mixed" if scalar else "fingerprint"
            elif kind == "date":
                kind = "mixed" if kinds.common_zone(values.flat) is None else kind
            elif (
                kind in kinds.REAL and values.dtype.kind != "f" and any(map(_is_huge, values.flat))
            ):
                kind = "mixed"
        if kind in kinds.DTYPES:
            return kinds.as_kind(values, kind), kind
        as_text = self.digest if kind == "fingerprint" else _as_text
        texts = ["" if kinds.is_missing(v) else as_text(v) for v in values.ravel().tolist()]
        return kinds.objects(texts).reshape(values.shape), kind

    def _left_out(self, groups: Record) -> list[str]:
        """A group of this grid must not lack a member that the cube has finished."""
        (axis,) = groups.dims
        absent = self.claimed(groups.dims)
        absent[self.positions[axis]] = False
        absent &= pd.Index(groups.values).isin(groups.values[self.positions[axis]])
        labels = self.stored[axis].values[np.flatnonzero(absent)].tolist() if absent.any() else []
        return [f"the group of {axis}={label!r} has other members" for label in labels[:1]]

    def _changes(self, name: str, column: Column, old: Array, new: Array, kind: str) -> list[str]:
        is_other = (old != new) & ~(pd.isna(old) & pd.isna(new))
        if np.any(is_other):
            is_other &= self.claimed(column.dims)[self._place(column)]
        differs = np.argwhere(is_other)
        if not len(differs):
            return []
        first = tuple(differs[0])
        cell = sum(i * self.grid.strides[dim] for i, dim in zip(first, column.dims, strict=True))
        where = self.grid.describe(cell, column.dims)
        where += f" and {len(differs) - 1:,} more" if len(differs) > 1 else ""
        if name == MEMBERS:
            return [f"the group of {where} has other members"]
        detail = OTHER_DATA if kind == "fingerprint" else f"was {old[first]}, and is {new[first]},"
        return [f"{name} {detail} at {where or 'every cell'}"]

    def _series(self, name: str, column: Column, old: Record | None, dates: Array) -> Record:
        dims = (*column.dims, INPUT_DATE)
        if old is not None and old.dims == dims:
            table = self._grown(old, dims)
        else:
            table = np.full([self.sizes[dim] for dim in dims], np.nan)
        lookup = pd.Index(dates)
        for index, series in np.ndenumerate(column.values):
            place = (self.positions[dim][i] for dim, i in zip(column.dims, index, strict=True))
            row = table[(*place, ...)]
            row[:] = np.nan
            if is_dated_series(series):
                own_dates = pd.Index(np.asarray(dates_of(series)))
                row[lookup.get_indexer(own_dates)] = series.to_numpy(float)
        attrs = {"long_name": f"{name}, as given", "units": "as given", "argument": name}
        return Record(dims, table, attrs | {"kind": "series"}, coordinate=False)


def _is_huge(value: Any) -> bool:
    return isinstance(value, int | np.integer) and abs(int(value)) > kinds.LARGEST_EXACT_INTEGER


def _offsets(dates: Array) -> Array:
    offsets = [date.utcoffset() if kinds.zone_of(date) else 0 for date in dates.flat]
    return pd.to_timedelta(offsets).to_numpy().reshape(dates.shape)


def _as_text(value: object) -> str:
    if isinstance(value, str) and kinds.from_label(value) != value:
        return f"'{value}'"  # text, unlike the number beside it
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)

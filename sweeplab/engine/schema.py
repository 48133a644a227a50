"""The names and shapes of an analysis's results. The first cell that succeeds sets them."""

import datetime
import math
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sweeplab.engine.grid import Grid
from sweeplab.engine.labels import month_ends, with_dates
from sweeplab.engine.results import Piece
from sweeplab.errors import InputError, some
from sweeplab.store import kinds
from sweeplab.store.kinds import Array
from sweeplab.store.layout import INPUT_DATE, RESERVED, Field, Record

CHUNK_BYTES, BLOCK_BYTES = 2**22, 2**25
ZONED_DATES = "zoned_dates"  # marks a result of format 1, which held them in UTC
_MONTH = np.timedelta64(1, "M")
_SAFE_NAME = r"(?!__|zarr\.json)\w[\w .%()+-]*"
_SAME_SHAPE = "Every cell must return the same names and shapes: pad with NaN where needed."


@dataclass
class Schema:
    fields: dict[str, Field]
    sizes: dict[str, int]
    labels: dict[str, Record]
    settled: frozenset[str] = frozenset()  # real results that can no longer become text or dates
    may_grow: bool = False  # by results that edited code adds

    @classmethod
    def of(cls, pieces: dict[str, Piece], grid: Grid) -> "Schema":
        schema = cls({}, {}, {})
        for name, piece in pieces.items():
            _check_names(name, piece.dims, grid)
            if name in grid.axes and grid.stored_name(name) in pieces:
                raise InputError(f"The result {name!r} is stored as '{name}_used', which is taken.")
            kind = _kind(name, piece.data)
            attrs = {k: v for k, v in piece.attrs.items() if k not in ("coordinates", "calendar")}
            schema.fields[name] = Field(piece.dims, kind, attrs, piece.coordinate)
            for dim, size in zip(piece.dims, piece.data.shape[1:], strict=True):
                schema.sizes.setdefault(dim, size)
            for dim, variable in piece.labels.items():
                labels = _labels(dim, variable.values)
                if labels.dtype.kind == "M":
                    known = [schema.labels[dim].values] if dim in schema.labels else []
                    labels = with_dates(None, [labels, *known])
                attrs = {"long_name": dim, "units": "1"}
                attrs |= {k: v for k, v in variable.attrs.items() if isinstance(v, str)}
                schema.labels[dim] = Record((dim,), labels, attrs)
        if clash := schema.fields.keys() & schema.sizes.keys():
            raise InputError(f"{clash.pop()!r} names both a result and a dimension. Rename one.")
        return schema.spanning(grid, is_new=True)

    def spanning(self, grid: Grid, is_new: bool = False) -> "Schema":
        """Lay out each dimension of dates to cover every series in the grid."""
        labels = dict(self.labels)
        for dim, record in self.labels.items():
            if record.values.dtype.kind == "M":
                dates = [dates for dates in grid.dates() if dates.size]
                if (record.values == month_ends(record.values)).all():
                    spans = {(d.min().astype("M8[M]"), d.max().astype("M8[M]")) for d in dates}
                    dates = [month_ends(np.arange(a, b + _MONTH, _MONTH)) for a, b in spans]
                axis = with_dates(None if is_new else record.values, [record.values, *dates])
                labels[dim] = replace(record, values=axis)
        sizes = self.sizes | {dim: len(record.values) for dim, record in labels.items()}
        return replace(self, sizes=sizes, labels=labels)

    def fitting(self, pieces: dict[str, Piece], grid: Grid) -> "Schema":
        """Itself, or a wider schema if that is what these results need."""
        schema = self
        if self.may_grow and (new := {n: p for n, p in pieces.items() if n not in self.fields}):
            schema = self.with_results_of(Schema.of(new, grid))
        for name, piece in pieces.items():
            field, is_real = self.fields.get(name), piece.data.dtype.kind in "fiub"
            if (
                field
                and field.kind in kinds.REAL
                and (not is_real or (piece.dims and not field.dims))
            ):
                is_alike = bool(piece.dims) == bool(field.dims)
                kind = _kind(name, piece.data)
                own = Schema({name: replace(field, kind=kind)}, {}, {})
                schema = schema.joined(own if is_alike else Schema.of({name: piece}, grid))
        return schema

    def joined(self, other: "Schema") -> "Schema":
        """A real result may become complex. One that was always None may become anything."""
        wider = {}
        for name, field in other.fields.items():
            own = self.fields[name]
            is_wider = field.kind not in kinds.REAL or (bool(field.dims) and not own.dims)
            if own.kind in kinds.REAL and is_wider and own.dims in ((), field.dims):
                wider[name] = field
        wider = {
            n: f for n, f in wider.items() if n not in self.settled or not self.loses_values(n, f)
        }
        if not wider:
            return self
        dims = {dim for field in wider.values() for dim in field.dims}
        sizes = self.sizes | {d: other.sizes[d] for d in dims - self.sizes.keys()}
        labels = self.labels | {
            d: other.labels[d] for d in dims & other.labels.keys() - self.sizes.keys()
        }
        return replace(self, fields=self.fields | wider, sizes=sizes, labels=labels)

    def loses_values(self, name: str, wider: Field) -> bool:
        own = self.fields[name]
        return wider.dims != own.dims or wider.kind not in (own.kind, "complex")

    def settling(self, name: str) -> "Schema":
        return replace(self, settled=self.settled | {name})

    def with_results_of(self, other: "Schema") -> "Schema":
        new = {name: field for name, field in other.fields.items() if name not in self.fields}
        sizes, labels = other.sizes | self.sizes, other.labels | self.labels
        return replace(self, fields=self.fields | new, sizes=sizes, labels=labels)

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.sizes[dim] for dim in self.fields[name].dims)

    @property
    def bytes_per_cell(self) -> int:
        return 1 + sum(8 * math.prod(self.shape(name)) for name in self.fields)

    @property
    def most_cells(self) -> int:
        """How many cells one block may hold in memory, and one chunk on disk."""
        widest = max((8 * math.prod(self.shape(name)) for name in self.fields), default=1)
        return max(min(CHUNK_BYTES // max(widest, 8), BLOCK_BYTES // self.bytes_per_cell), 1)

    def has_shapes_of(self, other: "Schema") -> bool:
        """A scalar may be a None that stands for an array."""
        pairs = [(field.dims, other.fields.get(name)) for name, field in self.fields.items()]
        shared = self.sizes.keys() & other.sizes.keys()
        return (
            self.fields.keys() == other.fields.keys()
            and all(f is not None and (dims == f.dims or () in (dims, f.dims)) for dims, f in pairs)
            and all(self.sizes[dim] == other.sizes[dim] for dim in shared)
            and shared & self.labels.keys() == shared & other.labels.keys()
            and all(
                _equal(self.labels[d].values, other.labels[d].values)
                for d in shared & self.labels.keys()
            )
        )

    def conform(self, pieces: dict[str, Piece]) -> dict[str, Array]:
        """Return the results in the cube's shapes and types, or say how they differ from it."""
        if pieces.keys() != self.fields.keys():
            odd = sorted(pieces.keys() ^ self.fields.keys())
            raise InputError(f"Only some cells return {', '.join(odd)}. {_SAME_SHAPE}")
        return self.conform_some(pieces)

    def conform_some(self, pieces: dict[str, Piece]) -> dict[str, Array]:
        places: dict[int, Array | slice] = {}
        return {name: self._conform(name, piece, places) for name, piece in pieces.items()}

    def _conform(self, name: str, piece: Piece, places: dict[int, Array | slice]) -> Array:
        field, data = self.fields[name], self._typed(name, piece.data)
        if field.dims and not piece.dims and pd.isna(piece.data).all():
            return kinds.blank(field.kind, (len(data), *self.shape(name)))
        if (
            "form" in piece.attrs
            and "form" not in field.attrs
            and not self.labels.keys() & field.dims
        ):
            piece = piece.unlabelled(name)  # as format 1 stored a DataFrame
        if piece.dims != field.dims:
            if sorted(piece.dims) != sorted(field.dims) or data.ndim != len(field.dims) + 1:
                raise InputError(
                    f"{name!r} has dimensions {piece.dims} here, and {field.dims} in other cells. "
                    + _SAME_SHAPE
                )
            data = data.transpose(0, *(1 + piece.dims.index(dim) for dim in field.dims))
        for axis, dim in enumerate(field.dims, 1):
            if (dim in self.labels) != (dim in piece.labels):
                raise InputError(f"Only some cells label {dim!r}. {_SAME_SHAPE}")
            if dim not in self.labels:
                continue
            stored, own = self.labels[dim].values, piece.labels[dim]
            if stored.dtype.kind == "M":
                if id(own) not in places:
                    places[id(own)] = self._places(dim, _labels(dim, own.values))
                shape = (*data.shape[:axis], len(stored), *data.shape[axis + 1 :])
                aligned = kinds.blank(field.kind, shape)
                aligned.swapaxes(axis, 0)[places[id(own)]] = data.swapaxes(axis, 0)
                data = aligned
            elif data.shape[axis] == len(stored) and not _equal(stored, own.values):
                raise InputError(
                    f"The labels of {dim!r} differ between cells. Return them as a result instead."
                )
        if data.shape[1:] != self.shape(name):
            raise InputError(
                f"{name!r} has shape {data.shape[1:]} here, and {self.shape(name)} in other cells. "
                + _SAME_SHAPE
            )
        return data

    def _typed(self, name: str, data: Array) -> Array:
        wanted = self.fields[name].kind
        if data.dtype == np.float64 and wanted in kinds.REAL:
            return data
        kind = _kind(name, data)
        fits = kind == wanted or (kind in kinds.REAL and wanted in {*kinds.REAL, "complex"})
        if not fits and not pd.isna(data).all():
            raise InputError(other_kind(name, kind, wanted))
        if not fits:
            return kinds.blank(wanted, data.shape)
        if ZONED_DATES in self.fields[name].attrs and data.dtype == object:
            utc = [d.astimezone(datetime.UTC) if kinds.zone_of(d) else d for d in data.flat]
            data = kinds.objects(utc).reshape(data.shape)
        typed = kinds.as_kind(data, wanted)
        if kind == "integer" and (np.abs(typed) >= kinds.LARGEST_EXACT_INTEGER).any():
            raise InputError(f"{name!r} is a whole number too large to store exactly. Return text.")
        return typed

    def _places(self, dim: str, dates: Array) -> Array | slice:
        stored = self.labels[dim].values
        if dates.size and stored.size:  # most results cover one unbroken stretch
            start = int((stored == dates[0]).argmax())
            if np.array_equal(stored[start : start + len(dates)], dates):
                return slice(start, start + len(dates))
        places = pd.Index(stored).get_indexer(pd.Index(dates))
        if (places < 0).any():
            raise InputError(
                f"A result is dated {dates[places < 0][0].astype('M8[D]')}, but the cube's {dim!r} "
                "holds only the dates of the input series, or their month ends."
            )
        if np.bincount(places, minlength=1).max() > 1:
            raise InputError(f"A result repeats a date along {dim!r}.")
        return places


def other_kind(name: str, kind: str | None, wanted: str) -> str:
    return f"{name!r} is {kind} here, and {wanted} in other cells. Keep to one."


def _kind(name: str, data: Array) -> str:
    if (kind := kinds.kind_of(data)) is None:
        found = sorted({type(v).__name__ for v in data.flat if v is not None}) or ["nothing"]
        raise InputError(
            f"A result holds either numbers, text or dates, but {name!r} holds {some(found)}. "
            "Return each kind, such as each column of a table, under a name of its own."
        )
    return kind


def _labels(dim: str, values: Array) -> Array:
    kind = _kind(dim, values)
    return values.astype(np.int64) if kind == "integer" else kinds.as_kind(values, kind)


def _equal(left: Array, right: Array) -> bool:
    return left.shape == right.shape and bool(
        ((left == right) | (left != left) & (right != right)).all()
    )


def _check_names(name: str, dims: tuple[str, ...], grid: Grid) -> None:
    for word in (name, *dims):
        if word in (*RESERVED, INPUT_DATE) or not re.fullmatch(_SAFE_NAME, word):
            raise InputError(f"A cube cannot hold anything named {word!r}. Rename that result.")
    if clash := [dim for dim in dims if dim in grid.axes]:
        raise InputError(f"{clash[0]!r} is both an axis and a dimension of {name!r}. Rename one.")

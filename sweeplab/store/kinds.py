"""The kinds of value that a cube holds, and how each is stored."""

import contextlib
import datetime
import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeplab.errors import InputError

Array = NDArray[Any]

# Whole numbers and truth values are stored as floats, so that they can be missing.
MISSING: dict[str, Any] = {
    "float": np.nan,
    "integer": np.nan,
    "boolean": np.nan,
    "complex": complex(np.nan, np.nan),
    "text": "",
    "date": np.datetime64("NaT", "ns"),
}
DTYPES: dict[str, Any] = dict.fromkeys(MISSING, np.float64) | {
    "complex": np.complex128,
    "text": object,
    "date": "datetime64[ns]",
}
REAL = frozenset({"float", "integer", "boolean"})
LARGEST_EXACT_INTEGER = 2**53
DATE_ENCODING = {"units": "nanoseconds since 1970-01-01", "calendar": "proleptic_gregorian"}

_WORDS = {"": None, "None": None, "True": True, "False": False}
_BY_DTYPE = {"f": "float", "i": "integer", "u": "integer", "b": "boolean", "c": "complex"} | {
    "U": "text",
    "T": "text",
    "M": "date",
}
_BY_TYPE: list[tuple[Any, str]] = [
    ((bool, np.bool_), "boolean"),
    ((int, np.integer), "integer"),
    ((float, np.floating), "float"),
    ((complex, np.complexfloating), "complex"),
    (str, "text"),
    ((datetime.date, np.datetime64), "date"),
]


def kind_of_value(value: object) -> str | None:
    return _kind_of_type(type(value))


def _look_up(given: type) -> str | None:
    return next((kind for types, kind in _BY_TYPE if issubclass(given, types)), None)


_kind_of_type: Callable[[type], str | None] = functools.lru_cache(_look_up)


def kind_of(values: Array) -> str | None:
    """The one kind that covers `values`, where None counts as missing; or None if there is none."""
    if values.dtype != object:
        return _BY_DTYPE.get(values.dtype.kind)
    types = {type(value) for value in values.flat if not is_missing(value)}
    kinds = set(map(_kind_of_type, types))
    if len(kinds) == 1:
        return kinds.pop()
    return "float" if kinds <= {"float", "integer"} else None


def is_missing(value: object) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and value != value)


def blank(kind: str, shape: tuple[int, ...]) -> Array:
    return np.full(shape, MISSING[kind], DTYPES[kind])


def holds_dates(dates: Array) -> bool:
    """Whether they fit in nanoseconds. numpy would silently turn the year 1600 into 2184."""
    days = dates.astype("datetime64[D]")
    return not ((days < np.datetime64("1677-10")) | (days >= np.datetime64("2262-04"))).any()


def as_kind(values: Array, kind: str) -> Array:
    """Convert to the type in which `kind` is held."""
    if values.dtype == object:
        missing = np.array(None if kind == "date" else MISSING[kind], object)
        values = np.where(pd.isna(values), missing, values)
        if kind == "date":  # numpy would convert to UTC, and so to another day
            local = [v.replace(tzinfo=None) if zone_of(v) else v for v in values.flat]
            values = objects(local).reshape(values.shape)
    if kind == "date" and values.dtype != DTYPES[kind] and not holds_dates(values):
        raise InputError("A cube holds dates from 1678 to 2261. Use a count of months instead.")
    return values.astype(DTYPES[kind], copy=False)


def zone_of(date: object) -> str:
    """The name of a date's time zone, or "" if it has none."""
    zone = getattr(date, "tzinfo", None)
    if isinstance(zone, datetime.timezone):
        return str(datetime.timezone(zone.utcoffset(None)))
    return "" if zone is None else str(zone)


def common_zone(dates: Iterable[Any]) -> str | None:
    """The time zone in which local times tell all these dates apart, or None if there is none."""
    given = [date for date in dates if not pd.isna(date)]
    zones = set(map(zone_of, given))
    if zones <= {""}:
        return ""
    with contextlib.suppress(ValueError, KeyError):  # an hour that occurs twice, or a nameless zone
        (zone,) = zones
        pd.DatetimeIndex(as_kind(objects(given), "date")).tz_localize(zone)
        return zone
    return None


def recast(values: Array, kind: str, inner: tuple[int, ...] | None = None) -> Array:
    """Values that are real, or else all missing, in a wider kind, and rows in the `inner` shape."""
    if inner is not None and values.shape[1:] != inner:
        return blank(kind, (len(values), *inner))
    if values.dtype == DTYPES[kind]:
        return values
    if kind == "complex" and values.dtype.kind == "f":
        return np.where(np.isnan(values), MISSING[kind], values)
    return blank(kind, values.shape)


def as_arguments(
    values: Array, kind: str | None, missing: object, attrs: Mapping[Any, Any] | None = None
) -> Array:
    """Give stored values back their types, with `missing` where there is none.

    `attrs` may name the dates' `timezone`, and the `texts` among mixed labels that look like none.
    """
    attrs = attrs or {}
    if kind == "mixed":
        texts = json.loads(attrs.get("texts", "[]"))
        items = [label if label in texts else from_label(label) for label in map(str, values.flat)]
        return objects(items).reshape(values.shape)
    if values.dtype.kind == "M":
        index = pd.DatetimeIndex(values.ravel()).tz_localize(attrs.get("timezone") or None)
        dates = objects(list(index)).reshape(values.shape)
        return np.where(np.isnat(values), np.array(None), dates) if missing is None else dates
    if values.dtype.kind in "OUT":
        values = values.astype(object)
        return np.where(values == "", None, values) if missing is None else values  # type: ignore[call-overload]
    if values.dtype.kind != "f":
        return values
    absent = np.isnan(values)
    filled = np.where(absent, 0, values)
    with np.errstate(invalid="ignore"):
        typed = filled.astype({"integer": np.int64, "boolean": bool}.get(kind or "", np.float64))
    if (typed != filled).any():  # a result's kind is that of its first cell
        typed = filled
    if not absent.any():
        return typed
    if missing is not None and typed.dtype.kind == "f":
        return values
    return np.where(absent, np.array(missing, object), typed.astype(object))


def objects(items: list[Any]) -> Array:
    """A flat array of `items`, which numpy does not look inside."""
    return np.fromiter(items, object, len(items))


def from_label(label: str) -> object:
    """Undo `str` for values that mix text with None, numbers or dates. "0700" stays text."""
    if label in _WORDS:
        return _WORDS[label]
    if len(label) > 1 and label[0] == label[-1] == "'" and from_label(label[1:-1]) != label[1:-1]:
        return label[1:-1]  # a record quotes text that looks like something else
    for parse in (int, float, *([pd.Timestamp] if re.match(r"\d{4}-\d\d-", label) else [])):
        with contextlib.suppress(ValueError):
            if str(value := parse(label)) == label:
                return value
    return str(label)

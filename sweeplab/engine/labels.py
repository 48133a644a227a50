"""Axis labels. One value has one label, however it was reached."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.errors import InputError, MismatchError
from sweeplab.store.kinds import (
    LARGEST_EXACT_INTEGER,
    Array,
    as_kind,
    common_zone,
    from_label,
    holds_dates,
    is_missing,
    kind_of,
    kind_of_value,
    objects,
)

# Labels this close, in relative terms, differ by rounding alone.
SAME_LABEL = 1e-14


def make_labels(name: str, items: list[Any]) -> tuple[Array, str]:
    """Return the labels of an axis's values, and their kind. Among numbers, None is NaN."""
    if not items:
        raise InputError(f"The axis {name!r} is empty. Give it at least one value.")
    for item in items:
        if item is not None and kind_of_value(item) in (None, "complex"):
            raise InputError(
                f"The axis {name!r} holds a {type(item).__name__}, which cannot be a label. "
                "Label such values with Cases, or pass the whole with fixed()."
            )
        if item is not None and (is_missing(item) or item != item):
            raise InputError(f"The axis {name!r} holds {item}. Remove it, or write None.")
    values, has_none = objects(items), any(item is None for item in items)
    kind = kind_of(values)
    labels: Array
    whole = [int(item) for item in items if kind_of_value(item) == "integer"]
    is_large = bool(whole) and max(max(whole), -min(whole)) > LARGEST_EXACT_INTEGER
    is_inexact = is_large and (has_none or kind != "integer" or integer_type(whole) is None)
    is_unzoned = kind == "date" and common_zone(items) is None
    if kind is None or (kind == "text" and has_none) or is_inexact or is_unzoned:
        labels, kind = as_text_labels(items), "mixed"
    elif kind == "float":
        labels = _canonical(items)
    elif kind in ("integer", "boolean") and not has_none:
        labels = np.array(whole, integer_type(whole)) if whole else values.astype(bool)
    else:
        labels = as_kind(values, kind)
    repeated = pd.Index(labels).duplicated()
    if kind == "float":
        order = np.argsort(labels)
        repeated[order[1:]] |= _same(labels[order[1:]], labels[order[:-1]])
    if repeated.any():
        raise InputError(f"The axis {name!r} repeats the value {items[repeated.argmax()]!r}.")
    return labels, kind


def integer_type(whole: list[int]) -> Any:
    """None beyond 64 bits, as the entropy of a `SeedSequence` is."""
    low, high = min(whole), max(whole)
    fitting = (
        t for t in (np.int64, np.uint64) if np.iinfo(t).min <= low and high <= np.iinfo(t).max
    )
    return next(fitting, None)


def as_text_labels(items: list[Any]) -> Array:
    """The labels of an axis that mixes text with None or numbers."""
    return objects([str(item) for item in items])


def misleading_texts(items: Iterable[Any]) -> list[str]:
    """Those that would be read back as a number, a date or None."""
    return sorted(str(x) for x in items if isinstance(x, str) and from_label(x) != x)


def label_attrs(items: list[Any], kind: str) -> dict[str, str]:
    """What it takes to get the values back from their labels."""
    if kind == "date":
        return {"timezone": common_zone(items) or ""}
    return {"texts": json.dumps(misleading_texts(items))} if kind == "mixed" else {}


def _canonical(items: list[Any]) -> Array:
    """Round 0.30000000000000004 to 0.3, and leave 1/3, 2e-16 and 1 - 2e-10 as they are."""
    labels = np.array([np.nan if item is None else float(str(item)) for item in items])
    order = np.argsort(labels)[: np.count_nonzero(~np.isnan(labels))]
    values = labels[order]
    noise = _noise_of_spacing(values)
    if len(values) and values[0] < 0 < values[-1]:
        for i in np.flatnonzero(np.abs(values) <= noise):
            values[i] = values[i] if _looks_typed(values[i]) else 0.0
    labels[order] = [*map(_shortest, values.tolist(), noise.tolist())]
    return np.asarray(labels + 0.0)  # turns -0.0 into 0.0


def _noise_of_spacing(values: Array) -> Array:
    """How far linspace or arange may have erred, wherever three values are evenly spaced."""
    if len(values) < 3:
        return np.zeros(len(values))
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(values)
        largest = np.abs(values[np.isfinite(values)]).max(initial=0)
        noise = np.minimum(len(values) * np.spacing(largest), 1e-9 * steps[1:])
        middles = np.where(np.abs(np.diff(steps)) <= noise, noise, 0)
    return np.asarray(np.max([np.pad(middles, (i, 2 - i)) for i in range(3)], axis=0))


def _looks_typed(value: float) -> bool:
    return bool(float(f"{value:.12g}") == value)


def _shortest(value: float, noise: float) -> float:
    if not _looks_typed(value):
        size = abs(value)
        for digits, error in (
            (6, max(SAME_LABEL * size, min(noise, 1e-9 * size))),
            (12, 1e-15 * size),
        ):
            short = float(f"{value:.{digits}g}")
            if abs(short - value) <= error:
                return short
    return value


def _same(left: Array, right: Array) -> Array:
    return np.isclose(left, right, rtol=SAME_LABEL, atol=0, equal_nan=True)


def merge_labels(name: str, stored: Array, labels: Array) -> tuple[Array, Array]:
    """Append new labels to the stored ones. Return the whole axis, and where each label stands."""
    types = {stored.dtype.kind, labels.dtype.kind}
    whole = stored if stored.dtype.kind == "i" else labels
    if types == {"i", "u"} and whole.min() >= 0:
        stored, labels = stored.astype(np.uint64), labels.astype(np.uint64)
    elif types == {"i", "f"} and np.abs(whole).max() <= LARGEST_EXACT_INTEGER:
        stored, labels = stored.astype(float), labels.astype(float)
    elif len(types) > 1:
        raise MismatchError(
            f"The cube's axis {name!r} has labels such as {stored[:1].tolist()[0]!r}, and cannot "
            f"also hold {labels[:1].tolist()[0]!r}. Choose another store."
        )
    positions = pd.Index(stored).get_indexer(pd.Index(labels))
    if labels.dtype.kind == "f":
        order = np.argsort(stored)
        above = np.searchsorted(stored[order], labels)
        for neighbour in (above - 1, above):
            nearby = order[neighbour.clip(0, len(stored) - 1)]
            positions = np.where((positions < 0) & _same(stored[nearby], labels), nearby, positions)
    is_new = positions < 0
    positions[is_new] = len(stored) + np.arange(is_new.sum())
    return np.concatenate([stored, labels[is_new]]), positions


def dates_of(value: object) -> Array | None:
    """The dates of a series or table that is indexed by them, if a cube can hold them."""
    index = value.index if isinstance(value, pd.Series | pd.DataFrame) else value
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp(how="end").normalize()
    if not isinstance(index, pd.DatetimeIndex):
        return None
    dates = (index if index.tz is None else index.tz_localize(None)).to_numpy()
    return dates.astype("datetime64[ns]") if holds_dates(dates) else None


def month_ends(dates: Array) -> Array:
    following = dates.astype("datetime64[M]") + np.timedelta64(1, "M")
    ends: Array = following.astype("datetime64[D]") - np.timedelta64(1, "D")
    return ends.astype("datetime64[ns]")


def is_dated_series(value: object) -> bool:
    """Whether a cube can hold `value` along an axis of dates."""
    if not isinstance(value, pd.Series) or value.dtype.kind not in "fiu":
        return False
    return dates_of(value) is not None and value.index.is_unique and not value.index.hasnans


def with_dates(stored: Array | None, dates: list[Array]) -> Array:
    """Append to an axis of dates those that it lacks."""
    stored = np.array([], "datetime64[ns]") if stored is None else stored
    return np.concatenate(
        [stored, np.setdiff1d(pd.unique(np.concatenate([stored, *dates])), stored)]
    )

"""Whether two computations of a cell agree."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.engine.evaluate import Outcome
from sweeplab.store.kinds import Array

Values = Mapping[str, Array]
# BLAS and vector instructions round a cell by its place in the batch.
_TOLERANCE, _FLOOR = 1e-12, 1e-15


def by_cell(outcomes: Iterable[Outcome]) -> dict[int, Values | str]:
    """Each cell's results, or the text of its failure."""
    return {
        cell: {name: column[row, ...] for name, column in o.values.items()} or o.messages[row]
        for o in outcomes
        for row, cell in enumerate(o.cells.tolist())
    }


def is_missing(values: Array) -> Array:
    return np.asarray(values == "" if values.dtype == object else pd.isna(values))


def is_fractional(values: Array) -> bool:
    if values.dtype.kind not in "fc":
        return False
    return bool((np.isfinite(values) & (values != np.round(values))).any())


def unequal(old: Array, new: Array) -> Array:
    """Where they differ by more than rounding."""
    both_missing = is_missing(old) & is_missing(new)
    if not {old.dtype.kind, new.dtype.kind} <= {"f", "c"}:
        return np.asarray(~both_missing & (old.astype(object) != new.astype(object)))
    with np.errstate(all="ignore"):
        floor = _FLOOR * np.abs(old[np.isfinite(old)]).max(initial=0)
        is_close = np.isclose(new, old, _TOLERANCE, floor)
        is_whole = (old == np.round(old)) & (new == np.round(new)) & (np.abs(old) < 2**53)
    return np.asarray(~both_missing & np.where(is_whole, old != new, ~is_close))


def differing(old: Values, new: Values, skipped: Collection[str] = ()) -> list[str]:
    names = (name for name in old if name in new and name not in skipped)
    return [name for name in names if unequal(old[name], new[name]).any()]


def first_difference(name: str, old: Array, new: Array) -> tuple[str, str, str]:
    """The name with its index, and the two values, as text."""
    index = tuple(np.argwhere(unequal(old, new))[0].tolist())

    def text(value: Any) -> str:
        return str(value) if isinstance(value, np.generic) else repr(value)

    return name + (str(list(index)) if index else ""), text(old[index]), text(new[index])

"""Whether two computations of a cell agree."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.engine.evaluate import Outcome
from sweeplab.store.kinds import Array

Values = Mapping[str, Array]
Tolerances = Mapping[str, float]  # as shares of a result's largest value; infinite if unchecked
ROUNDING = 1e-4  # results that scatter less are still compared, with a tolerance
_DOUBLE, _SINGLE = 1e-12, 1e-5  # of each value, by the precision in which it was computed
_MARGIN, _STEADY = 100, 1e-8


def tolerances(notes: Mapping[str, Any], unchecked: Iterable[str]) -> dict[str, float]:
    allowed = {n: min(_MARGIN * s, 10 * ROUNDING) for n, s in notes.get("scatter", {}).items()}
    return allowed | dict.fromkeys([*notes.get("unchecked", ()), *unchecked], math.inf)


def by_cell(outcomes: Iterable[Outcome]) -> dict[int, Values | str]:
    """Each cell's results, or the text of its failure."""
    return {
        cell: {name: column[row, ...] for name, column in o.values.items()} or o.messages[row]
        for o in outcomes
        for row, cell in enumerate(o.cells.tolist())
    }


def succeeded(outcomes: Iterable[Outcome]) -> dict[int, Values]:
    return {cell: found for cell, found in by_cell(outcomes).items() if not isinstance(found, str)}


def is_missing(values: Array) -> Array:
    return np.asarray(values == "" if values.dtype == object else pd.isna(values))


def is_fractional(values: Array) -> bool:
    if values.dtype.kind not in "fc":
        return False
    return bool((np.isfinite(values) & (values != np.round(values))).any())


def _largest(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _is_single(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.isnan(values) | (values == values.astype(np.complex64)))


def unequal(old: Array, new: Array, tolerance: float = 0.0) -> Array:
    """Where they differ by more than rounding."""
    if tolerance == math.inf:
        return np.zeros(old.shape, bool)
    if old.shape != new.shape:  # one of them was None
        return np.asarray(not (is_missing(old).all() and is_missing(new).all()))
    both_missing = is_missing(old) & is_missing(new)
    if not {old.dtype.kind, new.dtype.kind} <= {"f", "c"}:
        return np.asarray(~both_missing & (old.astype(object) != new.astype(object)))
    with np.errstate(all="ignore"):
        is_single = _is_single(old) & _is_single(new)
        is_whole = (old == np.round(old)) & (new == np.round(new)) & (np.abs(old) < 2**53)
        allowed = np.where(is_single, _SINGLE, _DOUBLE) * np.abs(old) + tolerance * _largest(old)
        is_close = np.isfinite(old) & ~is_whole & (np.abs(new - old) <= allowed)
    return np.asarray(~both_missing & (old != new) & ~is_close)


def differing(old: Values, new: Values, allowed: Tolerances) -> list[str]:
    return [n for n in old if n in new and unequal(old[n], new[n], allowed.get(n, 0)).any()]


def scatter(old: Values, new: Values, allowed: Tolerances) -> dict[str, float]:
    """The results that differ, each with the difference as a share of its largest value."""
    shares = dict.fromkeys(differing(old, new, allowed), math.inf)
    for name in shares:
        one, other = old[name], new[name]
        if one.shape == other.shape and is_fractional(one) and other.dtype == one.dtype:
            share = np.abs(other - one)[unequal(one, other)].max() / _largest(one)
            shares[name] = float(np.nan_to_num(share, nan=math.inf, posinf=math.inf))
    return shares


def noise(one: Values, other: Values, allowed: Tolerances) -> dict[str, float]:
    """The `scatter` between two like calls. A timing can repeat to five digits, and then not."""
    shares = scatter(one, other, allowed)
    for name, share in shares.items():
        if _STEADY < share < math.inf and not _is_single(one[name]).all():
            shares[name] = math.inf
    return shares


def first_difference(name: str, old: Array, new: Array) -> tuple[str, str, str]:
    """The name with its index, and the two values, as text."""
    index = tuple(np.argwhere(unequal(old, new))[0].tolist())

    def text(value: Any) -> str:
        return str(value) if isinstance(value, np.generic | np.ndarray) else repr(value)

    return name + (str(list(index)) if index else ""), text(old[index]), text(new[index])

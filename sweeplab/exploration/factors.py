"""How each parameter varies: over a range, whole numbers, choices or a distribution."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.engine.entries import narrowed
from sweeplab.errors import InputError, some, unknown_name
from sweeplab.exploration.ranges import Range, is_finite_number, labelled, read_range
from sweeplab.numerics.arrays import Floats
from sweeplab.store.kinds import LARGEST_EXACT_INTEGER, kind_of_value

_SCALES = ("log", "linear", "integer")
_TAIL = 2.0**-40  # keeps a quantile finite


class Integers(NamedTuple):
    low: int
    high: int
    log: bool = False
    step: int = 1

    def at(self, shares: Floats) -> NDArray[np.int64]:
        if self.log:
            values = np.floor(Range(self.low, self.high + 1, True).at(shares))
        else:
            count = (self.high - self.low) // self.step + 1
            values = self.low + self.step * np.floor(shares * count)
        return np.minimum(values, self.high).astype(np.int64)

    def __str__(self) -> str:
        steps = f" in steps of {self.step}" * (self.step > 1) + ", logarithmic" * self.log
        return f"whole numbers from {self.low} to {self.high}{steps}"


class Choices(NamedTuple):
    values: NDArray[Any]

    def at(self, shares: Floats) -> NDArray[Any]:
        places = np.minimum(shares * len(self.values), len(self.values) - 1).astype(int)
        return np.asarray(self.values[places])

    def __str__(self) -> str:
        return f"one of {some(self.values.tolist(), 8)}"


class Distribution(NamedTuple):
    quantile: Any
    is_discrete: bool
    words: str

    def at(self, shares: Floats) -> NDArray[Any]:
        values = np.asarray(self.quantile(np.clip(shares, _TAIL, 1 - _TAIL)))
        is_whole = self.is_discrete and (values == values.round()).all()
        return values.astype(np.int64) if is_whole else values

    def __str__(self) -> str:
        return self.words


Factor = Range | Integers | Choices | Distribution


def read_factors(entries: object, argument: str = "bounds") -> dict[str, Factor]:
    if not isinstance(entries, Mapping) or not entries:
        raise InputError(
            f"{argument} must be a dict from each parameter to a range (low, high), a list of "
            "choices or a scipy.stats distribution."
        )
    return {name: _read_factor(name, entry) for name, entry in entries.items()}


def read_ranges(entries: object, argument: str) -> dict[str, Range]:
    """For a search that moves smoothly through each parameter."""
    for name, entry in entries.items() if isinstance(entries, Mapping) else ():
        if isinstance(entry, list) and is_range_list(entry):
            raise InputError(
                f"{name}={entry} is a list of choices. Write {tuple(entry)} for a range."
            )
    ranges = {}
    for name, factor in read_factors(entries, argument).items():
        if not isinstance(factor, Range):
            raise InputError(
                f"{name} needs a range here, such as (0, 1), and is {factor}. To try each of a "
                "few values, put one at a time in fixed."
            )
        ranges[name] = factor
    return ranges


def _read_factor(name: str, entry: Any) -> Factor:
    if isinstance(entry, Range | Integers | Choices | Distribution):
        return entry
    if isinstance(entry, range):
        ascending = entry if entry.step > 0 else entry[::-1]
        if len(entry) < 2:
            return _choices(name, list(entry))
        return Integers(ascending[0], ascending[-1], step=ascending.step)
    if hasattr(entry, "ppf") or hasattr(entry, "icdf"):
        return _distribution(name, entry)
    if isinstance(entry, list) or (isinstance(entry, np.ndarray) and entry.ndim == 1):
        items = entry if isinstance(entry, list) else entry.tolist()
        if is_range_list(items):
            choices = f'{{"choices": {items}}}'
            raise InputError(
                f"{name}={items} could be a range or choices. Write {tuple(items)} for the range, "
                f"or {choices} for just those values."
            )
        return _choices(name, items)
    if isinstance(entry, tuple) and len(entry) == 3 and str(entry[2]) == "integer":
        return _integers(name, read_range(name, entry[:2]))
    if isinstance(entry, Mapping) and not isinstance(entry, xr.Dataset):
        return _from_table(name, dict(entry))
    return read_range(name, entry)


def is_range_list(items: Sequence[Any]) -> bool:
    """Whether a list reads as `[low, high]` or `[low, high, "log"]`."""
    has_ends = len(items) >= 2 and all(kind_of_value(x) in ("float", "integer") for x in items[:2])
    return has_ends and (len(items) == 2 or (len(items) == 3 and str(items[2]) in _SCALES))


def _from_table(name: str, table: dict[str, Any]) -> Factor:
    if "distribution" in table:
        import scipy.stats

        kinds = scipy.stats.rv_continuous | scipy.stats.rv_discrete
        known = {key: one for key, one in vars(scipy.stats).items() if isinstance(one, kinds)}
        if not isinstance(family := table.pop("distribution"), str) or family not in known:
            raise unknown_name(f"distribution for {name},", family, known)
        try:
            return _distribution(name, known[family](**table))
        except TypeError:
            shapes = ", ".join(filter(None, [known[family].shapes, "loc", "scale"]))
            raise InputError(f"{family}, for {name}, takes {shapes}, not {table}.") from None
    if "choices" in table:
        if len(table) > 1 or not isinstance(table["choices"], list | tuple | range | np.ndarray):
            raise InputError(f'Write the choices of {name} as {{"choices": [...]}} alone.')
        return _choices(name, list(table["choices"]))
    keys = ["from", "to", "log", "integer", "choices", "distribution"]
    for key in table.keys() - set(keys):
        raise unknown_name(f"key in the range of {name},", key, keys)
    span = read_range(name, (table.get("from"), table.get("to"), table.get("log", False)))
    return _integers(name, span) if table.get("integer") else span


def _integers(name: str, span: Range) -> Integers:
    low, high, log = span
    if low % 1 or high % 1 or max(-low, high) > LARGEST_EXACT_INTEGER or (log and low < 1):
        raise InputError(
            f"The ends of {name} must be whole numbers up to 2**53, and positive on a logarithmic "
            f"range. They are {low:g} and {high:g}."
        )
    return Integers(int(low), int(high), log)


def _choices(name: str, items: list[Any]) -> Choices:
    items = [item.item() if isinstance(item, np.generic) else item for item in items]
    for item in items:
        if not (item is None or isinstance(item, str | bool) or is_finite_number(item)):
            raise InputError(
                f"The choices of {name} must be numbers, text, truth values or None, not {item!r}. "
                "Give each a name, and look it up in the analysis."
            )
    if len(set(items)) < max(len(items), 2):
        raise InputError(
            f"{name} needs two or more choices that all differ, and has {items}. "
            "To hold it at one value, put it in fixed."
        )
    return Choices(narrowed(items))


def _distribution(name: str, entry: Any) -> Distribution:
    quantile = entry.ppf if hasattr(entry, "ppf") else entry.icdf
    try:
        ends = np.asarray(quantile(np.array([_TAIL, 1 - _TAIL])), float)
    except (TypeError, ValueError):
        ends = np.zeros(0)
    if ends.shape != (2,) or not np.isfinite(ends).all() or np.ndim(quantile(0.5)):
        raise InputError(
            f"The distribution of {name} has no quantiles. Give one of a single number, with "
            "valid arguments, such as scipy.stats.beta(2, 5)."
        )
    if not hasattr(entry, "dist"):
        return Distribution(quantile, _is_discrete(entry), str(getattr(entry, "name", entry)))
    arguments = [*map(str, entry.args), *(f"{key}={value}" for key, value in entry.kwds.items())]
    words = f"{entry.dist.name}({', '.join(arguments)})"
    return Distribution(quantile, _is_discrete(entry.dist), words)


def _is_discrete(family: Any) -> bool:
    return any("discrete" in kind.__name__.lower() for kind in type(family).__mro__)


def factor_table(factors: Mapping[str, Factor], shares: Floats, index: Any = None) -> pd.DataFrame:
    """The values at `shares`, which are [row, parameter], from 0 to 1."""
    index = pd.RangeIndex(len(shares)) if index is None else pd.Index(index)
    columns = {name: factor.at(shares[:, i]) for i, (name, factor) in enumerate(factors.items())}
    return pd.DataFrame({n: pd.Series(v, index, v.dtype) for n, v in columns.items()})


def read_groups(groups: object, factors: Mapping[str, Factor]) -> dict[str, list[str]]:
    """What gets an index, with its parameters: each group, and each parameter outside them."""
    groups = {} if groups is None else groups
    if not isinstance(groups, Mapping) or not all(
        isinstance(label, str) and isinstance(members, list | tuple) and members
        for label, members in groups.items()
    ):
        raise InputError(
            f'groups must map names to lists of parameters, as in {{"trend": ["beta", "gamma"]}}, '
            f"and is {groups!r}."
        )
    owners: dict[str, str] = {}
    for label, members in groups.items():
        if label in factors and label not in members:
            raise InputError(f"The group {label!r} has the name of another parameter. Rename it.")
        for name in members:
            if name not in list(factors):
                raise unknown_name(f"parameter in the group {label},", name, factors)
            if owners.setdefault(name, label) != label:
                raise InputError(f"{name} is in both {owners[name]} and {label}. Keep it in one.")
    found: dict[str, list[str]] = {}
    for name in factors:
        found.setdefault(owners.get(name, name), []).append(name)
    return found


def factor_coords(
    factors: Mapping[str, Factor], groups: Mapping[str, list[str]] | None = None
) -> dict[str, xr.Variable]:
    """The factors as coordinates along `parameter`. Only a range or whole numbers have ends."""
    rows = []
    for label, members in (groups or {name: [name] for name in factors}).items():
        first = factors[members[0]]
        has_ends = isinstance(first, Range | Integers) and len(members) == 1
        words = str(first) if members == [label] else ", ".join(members)
        rows.append((label, words, *(first[:3] if has_ends else (np.nan, np.nan, False))))
    labels, texts, low, high, log = zip(*rows, strict=True)
    columns = {
        "parameter": ("Parameter", labels),
        "varied": ("The parameter's values, or the group's members", texts),
        "lower_bound": ("Lower end of the range", np.array(low, float)),
        "upper_bound": ("Upper end of the range", np.array(high, float)),
        "logarithmic": ("The range is logarithmic", log),
    }
    return {name: labelled("parameter", values, text) for name, (text, values) in columns.items()}

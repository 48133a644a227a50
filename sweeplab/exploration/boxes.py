"""A box of parameters, fitted to marked cells and put into words."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeplab.errors import some
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.exploration.prim import best_box

_MOST_BOXES = 3
_LEAST_HELD = 0.15  # the share of the failures that makes a box worth naming
_FEW_VALUES = 64


class Limits(NamedTuple):
    """What a box asks of one parameter: to lie between two ends, or to be one of `choices`."""

    low: float = -math.inf
    high: float = math.inf
    choices: tuple[Any, ...] = ()
    digits: int = 15  # to show

    def holds(self, values: "pd.Series[Any]") -> Bools:
        inside = values.isin(self.choices) if self.choices else values.between(self.low, self.high)
        return inside.to_numpy()

    def words(self, name: str) -> str:
        low, high = (f"{end:.{self.digits}g}" for end in self[:2])
        if self.choices:
            return f"{name} is {'one of ' * (len(self.choices) > 1)}{some(self.choices, 8)}"
        if self.low == self.high:
            return f"{name} = {low}"
        if math.isinf(self.low) or math.isinf(self.high):
            return f"{name} ≥ {low}" if math.isinf(self.high) else f"{name} ≤ {high}"
        return f"{low} ≤ {name} ≤ {high}"


Box = dict[str, Limits]


def is_ordered(values: "pd.Series[Any]") -> bool:
    return values.dtype.kind in "iuf"


def labelled_choices(table: pd.DataFrame) -> pd.DataFrame:
    """Make text of the columns that are not all finite numbers, such as lags of 0, 1 and None."""
    columns = {
        name: [f"{v:g}" if isinstance(v, float) else str(v) for v in values.tolist()]
        for name, values in table.items()
        if not (is_ordered(values) and np.isfinite(values).all())
    }
    return table.assign(**{str(name): np.array(text, object) for name, text in columns.items()})


def fit_box(table: pd.DataFrame, marked: Bools) -> Box:
    """The limits of each parameter that the best box restricts. `table` has a row a cell."""
    if marked.all() or not marked.any():
        return {}
    # Choices are put in the order of their share of marked cells, so a limit picks the best ones.
    orders = {
        name: pd.Series(marked).groupby(table[name].to_numpy()).mean().sort_values().index
        for name in table.columns
        if not is_ordered(table[name])
    }
    points = np.array(
        [orders[n].get_indexer(pd.Index(table[n])) if n in orders else table[n] for n in table],
        float,
    )
    box = {}
    for name, values, (low, high) in zip(
        table.columns, points, best_box(points, marked) * [-1, 1], strict=True
    ):
        if np.isfinite([low, high]).any():
            if name in orders:
                places = np.arange(len(orders[name]))
                chosen = orders[name][(places >= low) & (places <= high)]
                box[name] = Limits(choices=tuple(sorted(chosen)))
            else:
                box[name] = _tidy(values, low, high)
    return box


def _tidy(values: Floats, low: float, high: float) -> Limits:
    """A grid's own values as ends, or else three digits after those that the box has in common."""
    held = values[is_held := (values >= low) & (values <= high)]
    common = np.abs(held[[held.argmin(), held.argmax()]]).min() / (np.ptp(held) or np.ptp(values))
    digits = 3 + int(math.log10(max(common, 1)))
    is_whole = bool((values == values.round()).all())
    if is_whole or len(pd.unique(values[: 100 * _FEW_VALUES])) <= min(_FEW_VALUES, len(values) / 2):
        low = float(held.min()) if math.isfinite(low) else low
        high = float(held.max()) if math.isfinite(high) else high
        return Limits(low, high, digits=17 if is_whole else digits + 1)
    # More digits, where the values crowd so that rounding would move many across an end.
    for places in range(digits, 18):
        ends = float(f"{low:.{places}g}"), float(f"{high:.{places}g}")
        moved = np.count_nonzero(((values >= ends[0]) & (values <= ends[1])) != is_held)
        if moved <= 0.02 * min(len(held), len(values) - len(held)):
            break
    return Limits(*ends)


def inside(box: Box, table: pd.DataFrame) -> Bools:
    holds = np.ones(len(table), bool)
    for name, limits in box.items():
        holds &= limits.holds(table[name])
    return holds


def in_words(box: Box) -> str:
    return " and ".join(limits.words(name) for name, limits in box.items())


def describe_failures(table: pd.DataFrame, failing: Bools) -> str:
    """Name up to three boxes that hold the cells without a result."""
    if failing.all() or not failing.any():
        return "everywhere" if failing.any() else ""
    table = labelled_choices(table)
    if failing.mean() > 0.5 and (box := fit_box(table, ~failing)):
        is_wrong = inside(box, table) == failing
        if is_wrong.sum() <= _LEAST_HELD * (~failing).sum():
            return f"everywhere outside {in_words(box)}"
    boxes: list[str] = []
    left = np.ones(len(table), bool)
    while len(boxes) < _MOST_BOXES and (box := fit_box(table[left], failing[left])):
        if (failing & (holds := inside(box, table)) & left).sum() < _LEAST_HELD * failing.sum():
            break
        boxes.append(in_words(box))
        left &= ~holds
    held = (failing & ~left).sum() / failing.sum()
    share = f" ({held:.0%} of the failures)" if held < 0.995 else ""
    return ", or ".join(sorted(boxes)) + share if boxes else "scattered over all the ranges"

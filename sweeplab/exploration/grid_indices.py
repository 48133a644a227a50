"""The variance decomposition of a full grid, with its seeds and its missing cells."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.errors import InputError
from sweeplab.exploration.cells import Cells
from sweeplab.exploration.outputs import MOST_CLASSES, ROUNDING, too_many_classes
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.exploration.anova import (
    Axes,
    Block,
    across_replicates,
    blocks,
    decompose,
    noise_size,
)
from sweeplab.numerics.exploration.jackknife import GROUPS, leave_outs, margin

_MOST_MEANS = 2**24
_NOTHING = 1e-12  # a share that is only rounding
Fill = Callable[[Block], Floats]


class Grid:
    """Results are [place, ...], for each place along the result's own dimensions.

    A text result has a channel for each class, which is 0 or 1, and their variances are added.
    """

    def __init__(self, cells: Cells, pairs: bool) -> None:
        self.cells, self.pairs = cells, pairs
        self.axes = [axis for axis in cells.axes if axis != cells.seed_axis]
        self.shape = [cells.result.sizes[axis] for axis in self.axes]
        self.seeds = math.prod(cells.shape) // math.prod(self.shape)
        self.order = [self.axes.index(name) for name in cells.parameters]
        self._survey()
        extent = cells.extent(self.low.size, whole=cells.seed_axis)
        self.extent = [extent[cells.axes.index(axis)] for axis in self.axes]

    def _survey(self) -> None:
        """One pass, for the range of the values or their classes, and how many are missing."""
        places = self.cells.places
        low, high, classes = np.full(places, np.inf), np.full(places, -np.inf), set[Any]()
        self.missing = np.zeros(places, int)
        for block in self.cells.blocks():
            values, missing = (part.reshape(-1, places) for part in self.cells.read(block))
            self.missing += np.count_nonzero(missing, axis=0)
            if values.dtype == object:
                classes |= {*pd.unique(values[~missing])}
                if len(classes) > MOST_CLASSES:
                    raise too_many_classes(self.cells.name)
                low, high = np.zeros(places), np.ones(places)
            else:
                known = np.where(missing, np.nan, values) if missing.any() else values
                low = np.fmin(low, np.fmin.reduce(known, axis=0))
                high = np.fmax(high, np.fmax.reduce(known, axis=0))
        self.classes = sorted(classes) or [""] * (self.cells.result.dtype.kind in "OUT")
        low, high = (np.nan_to_num(end, posinf=0, neginf=0) for end in (low, high))
        self.is_flat = high - low <= ROUNDING * np.maximum(-low, high)
        self.low, self.width = (
            np.repeat(part, max(len(classes), 1))
            for part in (low, np.where(self.is_flat, 1, high - low))
        )

    def _read(self, block: Block) -> tuple[Floats, Bools]:
        """[*parameters, channel, seed], scaled to run from 0 to 1."""
        at = dict(zip(self.axes, block, strict=True))
        values, missing = self.cells.read(tuple(at.get(a, slice(None)) for a in self.cells.axes))
        if self.classes:
            values = np.stack([values == label for label in self.classes], axis=-1)
            values = values.reshape(*missing.shape[:-1], -1)
            missing = missing.repeat(len(self.classes), axis=-1)
        values = (values - self.low) / self.width
        if (axis := self.cells.seed_axis) is None:
            return values[..., None], missing[..., None]
        place = self.cells.axes.index(axis)
        return np.moveaxis(values, place, -1), np.moveaxis(missing, place, -1)

    def _additive(self) -> Fill:
        """What the parameters' separate effects predict, in the cells that have no result."""
        sums = [np.zeros((2, size, self.low.size)) for size in self.shape]
        for block in blocks(self.shape, self.extent):
            values, missing = self._read(block)
            both = np.stack([np.where(missing, 0, values).sum(-1), (~missing).sum(-1)])
            for axis, (part, tile) in enumerate(zip(sums, block, strict=True)):
                part[:, tile] += both.sum(tuple(a + 1 for a in range(len(block)) if a != axis))
        mean = sums[0][0].sum(axis=0) / np.maximum(sums[0][1].sum(axis=0), 1)
        effects = [(total - count * mean) / np.maximum(count, 1) for total, count in sums]

        def fill(block: Block) -> Floats:
            places = np.ix_(*(np.arange(tile.start, tile.stop) for tile in block))
            guess = mean + sum(effect[at] for effect, at in zip(effects, places, strict=True))
            return np.asarray(np.clip(guess, 0, 1)[..., None])

        return fill

    def _level_along(self, axis: int) -> Fill:
        """The mean of the known cells along an axis, which lends that parameter no effect."""
        means: dict[tuple[int, ...], Floats] = {}

        def fill(block: Block) -> Floats:
            if (key := tuple(t.start for a, t in enumerate(block) if a != axis)) not in means:
                total = count = np.zeros(())
                for (tile,) in blocks([self.shape[axis]], [self.extent[axis]]):
                    values, missing = self._read((*block[:axis], tile, *block[axis + 1 :]))
                    total = total + np.where(missing, 0, values).sum(axis, keepdims=True)
                    count = count + (~missing).sum(axis, keepdims=True)
                means[key] = np.where(count, total / np.maximum(count, 1), 0.5)
            return means[key]

        return fill

    def indices(self) -> dict[str, Floats]:
        """With cells missing, an interval spans several ways of filling them.

        They may hold the least or the greatest value, or show no effect of some parameter.
        """
        if not self.missing.any():
            return self._indices(None)
        found = self._indices(self._additive())
        ends = [self._indices(functools.partial(lambda e, _: np.array(e), e)) for e in (0.0, 1.0)]
        levels = [self._indices(self._level_along(axis)) for axis in self.order]
        for j, level in enumerate(levels):  # an effect that only the filling makes is none
            is_unseen = level["total_order_low"][:, j] <= 0
            for name in ("first_order", "total_order"):
                found[name][is_unseen, j] = level[name][is_unseen, j]
        for other in (*ends, *levels):
            for name, values in found.items():
                if name.endswith(("_low", "_high")):
                    found[name] = (np.fmin if "_low" in name else np.fmax)(values, other[name])
        return found

    def _indices(self, fill: Fill | None) -> dict[str, Floats]:
        squares: Floats = np.zeros(())
        seen = set[tuple[int, ...]]()

        def filled(block: Block) -> Floats:
            values, missing = self._read(block)
            return (
                np.where(missing, fill(block), values) if fill and missing.any() else values
            ) - 0.5

        def means(block: Block) -> Floats:
            nonlocal squares
            values = filled(block)
            if self.seeds > 1 and (corner := tuple(tile.start for tile in block)) not in seen:
                seen.add(corner)
                squares = squares + _grouped(values * values).sum(tuple(range(len(block))))
            return _grouped(values)

        def sizes(block: Block) -> Floats:
            values = filled(block)
            return _grouped(noise_size(values[..., :-1:2], values[..., 1::2]))

        singles = [(axis,) for axis in self.order]
        parts = decompose(means, self.shape, self.extent, [*singles, *self._pairs()])
        expected = variance = self._pooled(across_replicates(parts.whole))
        if self.seeds > 1:
            count = leave_outs(np.ones(squares.shape[1]))[: len(expected), None]
            square = leave_outs(squares.T)[: len(expected)] / count / math.prod(self.shape)
            variance = self._pooled(square - across_replicates(parts.mean))
        variance = np.where(variance > _NOTHING * ROUNDING, variance, np.nan)

        def shares(products: list[Floats], of: Floats = variance) -> Floats:
            each = [self._pooled(across_replicates(part)) / of for part in products]
            return np.stack(each, axis=-1)

        found = {
            "first_order": (first := shares([parts.closed[one] for one in singles])),
            "total_order": shares([parts.total[axis] for axis in self.order]),
            "noise_share": 1 - expected / variance,
        }
        if self.pairs:
            found["second_order"] = both = np.full((*first.shape, len(singles)), np.nan)
            for i, j in itertools.permutations(range(len(singles)), 2):
                closed = parts.closed[tuple(sorted(singles[i] + singles[j]))]
                both[..., i, j] = shares([closed])[..., 0] - first[..., i] - first[..., j]
        if self.seeds >= 4:
            closed_sizes = decompose(sizes, self.shape, self.extent, singles, totals=False).closed
            found["noise_effect"] = shares([closed_sizes[one] for one in singles], variance[:1])
        scales = self.width.reshape(self.cells.places, -1)[:, 0]
        report = {"standard_deviation": np.sqrt(variance[0]) * scales}
        for name, estimates in found.items():
            estimates = np.where(np.abs(estimates) < _NOTHING, 0, estimates)
            value, reach = estimates[0], margin(estimates) if self.seeds > 1 else 0
            report |= {name: value, f"{name}_low": value - reach, f"{name}_high": value + reach}
        return report

    def _pairs(self) -> list[Axes]:
        pairs: list[Axes] = [*itertools.combinations(sorted(self.order), 2)] * self.pairs
        size = sum(self.shape[i] * self.shape[j] for i, j in pairs) * self.low.size
        if size * min(self.seeds, GROUPS) > _MOST_MEANS:
            raise InputError(
                f"The pairs of axes hold {size:,} means, too many for second_order. Thin the "
                "longest axes with isel(), or read interactions from total_order - first_order."
            )
        return pairs

    def _pooled(self, parts: Floats) -> Floats:
        return np.asarray(parts.reshape(len(parts), self.cells.places, -1).sum(axis=-1))


def _grouped(values: Floats) -> Floats:
    """The means of a few groups of seeds, which are as independent as the seeds are."""
    if (seeds := values.shape[-1]) <= GROUPS:
        return values
    starts = np.arange(GROUPS) * seeds // GROUPS
    return np.asarray(np.add.reduceat(values, starts, axis=-1) / np.diff(starts, append=seeds))

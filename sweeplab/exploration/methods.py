"""Sobol's and Morris's methods: where to run the analysis, and what to make of the results.

A design is made of blocks, which are kept or dropped whole. More blocks extend it, and leave the
earlier ones as they are.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeplab.exploration.ranges import Range
from sweeplab.numerics.arrays import Floats

Estimates = dict[str, Floats]

_FEWEST_REPEATS, _BLOCKS_A_REPEAT = 8, 64


class Method(ABC):
    """A block's first `rows` share one seed. The others have the next block's.

    The first of those others repeats row `repeated`, which measures the noise.
    """

    ranking: ClassVar[str]  # the index that orders the parameters
    watched: ClassVar[tuple[str, ...]]  # the indices that must converge
    dimensional: ClassVar[tuple[str, ...]] = ()  # the indices that have the output's units
    rows: int
    repeated: int
    shares: Floats  # [block, row, parameter], each from 0 to 1
    slots: NDArray[np.intp]  # each row's place among a block's labels
    stride: int  # labels a block

    @abstractmethod
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each index."""

    @abstractmethod
    def estimate(self, values: Floats, blocks: NDArray[np.intp]) -> Estimates:
        """The indices from these `blocks` of `values`, which are [block, row]."""

    @abstractmethod
    def yardstick(self, estimates: Estimates) -> float:
        """What the width of an interval is measured against."""

    @property
    def is_noisy(self) -> bool:
        return self.rows in self.slots

    @property
    def repeats(self) -> int:
        """How many blocks have their first cell run twice, to see that it gives the same."""
        blocks = len(self.shares)
        return min(blocks, max(_FEWEST_REPEATS, blocks // _BLOCKS_A_REPEAT))

    def table(self, ranges: Mapping[str, Range], seed: int) -> pd.DataFrame:
        """The blocks' cells and then the repeats, under labels that more blocks do not change."""
        blocks = np.arange(len(self.shares))[:, None]
        columns: dict[str, Any] = {
            name: span.at(self.shares[..., i].ravel())
            for i, (name, span) in enumerate(ranges.items())
        }
        if self.is_noisy:
            first = np.random.default_rng([seed, 1]).integers(2**30)
            columns["seed"] = (first + blocks + (self.slots >= self.rows)).ravel()
        cells = pd.DataFrame(columns, index=(blocks * self.stride + self.slots).ravel())
        again = cells.iloc[:: len(self.slots)].head(self.repeats)
        return pd.concat([cells, again.set_axis(-1 - np.arange(self.repeats))])

    def split(self, cells: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """From one value for each row of `table`, the blocks as [block, row], and the repeats."""
        return cells[: -self.repeats].reshape(len(self.shares), -1), cells[-self.repeats :]

    def unseen(self, values: Floats) -> Estimates:
        """How far one extreme block, of a kind too rare to have been drawn, would move an index."""
        return {}

    def undefined(self) -> Estimates:
        shapes = self.shapes() | {"noise_share": ()}
        return {name: np.full(shape, np.nan) for name, shape in shapes.items()}

    def noise_share(self, values: Floats) -> Floats:
        """The share of the variance that is left when every parameter is known."""
        if not self.is_noisy:
            return np.array(0.0)
        change = values[:, self.rows] - values[:, self.repeated]
        return np.array(np.mean(change * change) / (2 * values.var()))


class Sobol(Method):
    """Saltelli's design: A, B, and A with one parameter from B; for pairs, also the reverse."""

    ranking = "total_order"
    watched = ("first_order", "total_order")

    def __init__(self, count: int, blocks: int, seed: int, noisy: bool, pairs: bool) -> None:
        from scipy.stats import qmc

        self.count, self.pairs, self.rows, self.repeated = count, pairs, count + 2, 1
        # Some sets of the sequence's columns fill space badly under any scrambling, and no interval
        # can see that. Dealt out at random, they burden no index in particular.
        rng = np.random.default_rng(seed)
        points = qmc.Sobol(2 * count, rng=rng).random(blocks)[:, None, rng.permutation(2 * count)]
        a, b, swapped = points[..., :count], points[..., count:], np.eye(count, dtype=bool)
        parts = [a, b, np.where(swapped, b, a), b, np.where(swapped, a, b)]
        used = np.repeat([True, True, True, noisy, pairs], [part.shape[1] for part in parts])
        self.slots, self.stride = np.flatnonzero(used), len(used)
        self.shares = np.concatenate(parts, axis=1)[:, used]

    def shapes(self) -> dict[str, tuple[int, ...]]:
        pairs = {"second_order": (self.count, self.count)} if self.pairs else {}
        return {"first_order": (self.count,), "total_order": (self.count,), **pairs}

    def yardstick(self, estimates: Estimates) -> float:
        return 1.0

    def unseen(self, values: Floats) -> Estimates:
        if not (weight := len(values) * values.var()):
            return {}
        change = np.abs(values[:, 2 : self.rows] - values[:, :1]).max(axis=0)
        reach = np.abs(values - values.mean()).max()
        return {"first_order": reach * change / weight, "total_order": change**2 / (2 * weight)}

    def estimate(self, values: Floats, blocks: NDArray[np.intp]) -> Estimates:
        from SALib.analyze import sobol

        values = values[blocks]
        # With B under another seed, a first-order index holds no interaction with the noise.
        pair = [0, self.rows if self.is_noisy else 1]
        ends = values[:, pair]
        if not np.ptp(ends):  # SALib would answer with zeros
            return self.undefined()
        # SALib reduces along the first axis, which is quick where that axis is contiguous.
        rows = np.asfortranarray((values - ends.mean()) / ends.std())
        a, b = (rows[:, [row] * self.count] for row in pair)
        ab, ba = rows[:, 2 : self.rows], rows[:, -self.count :]
        found = {
            "first_order": sobol.first_order(a, ab, b),
            "total_order": sobol.total_order(a, ab, b),
            "noise_share": self.noise_share(values),
        }
        if self.pairs:
            found["second_order"] = both = np.full((self.count, self.count), np.nan)
            for j in range(1, self.count):
                same, others = [j] * j, slice(j)
                both[j, others] = both[others, j] = sobol.second_order(
                    a[:, others], ab[:, same], ab[:, others], ba[:, same], b[:, others]
                )
        return found


class Morris(Method):
    """Walks on a lattice that move each parameter once. An effect is per whole range."""

    ranking = "mu_star"
    watched = ("mu_star",)
    dimensional = ("mu_star", "mu", "sigma")

    def __init__(self, count: int, blocks: int, seed: int, noisy: bool, levels: int) -> None:
        from SALib.sample import morris

        self.count, self.rows, self.repeated = count, count + 1, 0
        names = [str(i) for i in range(count)]
        cube = {"num_vars": count, "names": names, "bounds": [[0, 1]] * count}
        walks = morris.sample(cube, blocks, levels, seed=np.random.default_rng(seed))
        walks = np.round(walks.reshape(blocks, self.rows, count) * (levels - 1)) / (levels - 1)
        steps = np.diff(walks, axis=1)
        self._moves, self._steps = np.abs(steps).argmax(axis=1), steps.sum(axis=1)
        self.shares = np.concatenate([walks, walks[:, :1]], axis=1) if noisy else walks
        self.slots, self.stride = np.arange(self.shares.shape[1]), self.rows + 1

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(self.dimensional, (self.count,))

    def yardstick(self, estimates: Estimates) -> float:
        return float(estimates["mu_star"].max())

    def estimate(self, values: Floats, blocks: NDArray[np.intp]) -> Estimates:
        values = values[blocks]
        if len(values) < 2 or not np.ptp(values):
            return self.undefined()
        changes = np.diff(values[:, : self.rows], axis=1)
        effects = np.take_along_axis(changes, self._moves[blocks], axis=1) / self._steps[blocks]
        return {
            "mu_star": np.abs(effects).mean(axis=0),
            "mu": effects.mean(axis=0),
            "sigma": effects.std(axis=0, ddof=1),
            "noise_share": self.noise_share(values),
        }

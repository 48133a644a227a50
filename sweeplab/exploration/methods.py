"""Sobol's and Morris's methods: where to run the analysis, and what to make of the results.

A design is made of blocks, which are kept or dropped whole. More blocks extend it, and leave the
earlier ones as they are. With noise, each row is run under two seeds. The product of a change
under one seed and the same change under the other has no bias from the noise, even where a
parameter only shifts the random stream.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeplab.exploration.factors import Choices, Distribution, Factor, factor_table
from sweeplab.exploration.seeds import first_seed
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.exploration.anova import noise_size

Estimates = dict[str, Floats]

_FEWEST_REPEATS, _BLOCKS_A_REPEAT = 8, 64
_SECOND_LABELS, _SECOND_SEED = 2**40, 2**29


class Method(ABC):
    """Values are [block, row, seed]. Each index is a function of means over the blocks."""

    ranking: ClassVar[str]  # the index that orders the parameters
    watched: ClassVar[tuple[str, ...]]  # the indices that must converge
    dimensional: ClassVar[tuple[str, ...]] = ()  # the indices that have the output's units
    shares: Floats  # [block, row, parameter], each from 0 to 1
    slots: NDArray[np.intp]  # each row's place among a block's labels
    stride: int  # labels a block
    ahead: NDArray[np.bool_]  # the rows that have the next block's seeds

    def __init__(
        self,
        factors: Mapping[str, Factor],
        groups: Mapping[str, list[str]],
        seed: int,
        seed_argument: str | None,
    ) -> None:
        self.factors, self.seed, self.seed_argument = factors, seed, seed_argument
        self.members = np.array([[name in group for name in factors] for group in groups.values()])
        self.count, self.seeds = len(groups), 2 if seed_argument else 1

    @abstractmethod
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each index."""

    @abstractmethod
    def terms(self, values: Floats, blocks: NDArray[np.intp]) -> Estimates:
        """What each of these `blocks` adds to the means."""

    @abstractmethod
    def indices(self, means: Estimates, counts: Floats) -> Estimates:
        """The indices, for each row of `means`, which is taken over so many blocks."""

    @abstractmethod
    def yardstick(self, estimates: Estimates) -> float:
        """What the width of an interval is measured against."""

    @property
    def repeats(self) -> int:
        """How many blocks have their first cell run twice, to see that it gives the same."""
        blocks = len(self.shares)
        return min(blocks, max(_FEWEST_REPEATS, blocks // _BLOCKS_A_REPEAT))

    def table(self) -> pd.DataFrame:
        """The blocks' cells and then the repeats, under labels that more blocks do not change."""
        blocks, second = np.arange(len(self.shares))[:, None], np.arange(self.seeds)
        labels = (blocks * self.stride + self.slots)[..., None] + _SECOND_LABELS * second
        rows = factor_table(self.factors, self.shares.reshape(-1, len(self.factors)))
        cells = rows.iloc[rows.index.repeat(self.seeds)].set_axis(labels.ravel())
        if self.seed_argument:
            seeds = first_seed(self.seed) + blocks + self.ahead
            cells[self.seed_argument] = (seeds[..., None] ^ _SECOND_SEED * second).ravel()
        again = cells.iloc[:: labels[0].size].head(self.repeats)
        return pd.concat([cells, again.set_axis(-1 - np.arange(self.repeats))])

    def split(self, cells: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """From one value for each row of `table`, the blocks' values, and the repeats."""
        shape = len(self.shares), -1, self.seeds
        return cells[: -self.repeats].reshape(shape), cells[-self.repeats :]

    def unseen(self, values: Floats) -> Estimates:
        """How far one extreme block, of a kind too rare to have been drawn, would move an index."""
        return {}

    def undefined(self) -> Estimates:
        shapes = self.shapes() | {"noise_share": (), "noise_effect": (self.count,)}
        return {name: np.full(shape, np.nan) for name, shape in shapes.items()}


def _variance_terms(values: Floats) -> Estimates:
    noise = (values[..., 0] - values[..., -1]) ** 2 / 2
    return {
        "mean": values.mean(axis=(1, 2))[:, None],
        "square": (values * values).mean(axis=(1, 2))[:, None],
        "noise": noise.mean(axis=1)[:, None],
    }


def _variance(means: Estimates) -> Floats:
    return means["square"] - means["mean"] ** 2


class Sobol(Method):
    """Saltelli's design: A, B, and A with one group from B; for pairs, also the reverse.

    B has other seeds than A, so that a first-order index holds no interaction with the noise.
    """

    ranking = "total_order"
    watched = ("first_order", "total_order")

    def __init__(self, *settings: Any, blocks: int, pairs: bool) -> None:
        from scipy.stats import qmc

        super().__init__(*settings)
        self.pairs, width, count = pairs, len(self.factors), self.count
        # Some sets of the sequence's columns fill space badly under any scrambling, and no interval
        # can see that. Dealt out at random, they burden no index in particular.
        rng = np.random.default_rng(self.seed)
        points = qmc.Sobol(2 * width, rng=rng).random(blocks)[:, None, rng.permutation(2 * width)]
        a, b = points[..., :width], points[..., width:]
        parts = [a, b, np.where(self.members, b, a), *[np.where(self.members, a, b)] * pairs]
        self.shares, self.stride = np.concatenate(parts, axis=1), 2 * count + 3
        # B has one label under its own block's seed, and another under the next block's.
        slots = [0, count + 2 if self.seed_argument else 1, *range(2, count + 2)]
        self.slots = np.array([*slots, *range(count + 3, self.stride if pairs else 0)])
        self.ahead = self.slots >= count + 2

    def shapes(self) -> dict[str, tuple[int, ...]]:
        pairs = {"second_order": (self.count, self.count)} if self.pairs else {}
        return {"first_order": (self.count,), "total_order": (self.count,), **pairs}

    def yardstick(self, estimates: Estimates) -> float:
        return 1.0

    def _changes(self, values: Floats) -> Floats:
        return values[:, 2 : self.count + 2] - values[:, :1]

    def unseen(self, values: Floats) -> Estimates:
        weight, changes = len(values) * values.var(), self._changes(values)
        first = np.abs(values).max() * np.abs(changes.mean(axis=-1)).max(axis=0)
        total = np.abs(changes[..., 0] * changes[..., -1]).max(axis=0) / 2
        return {"first_order": first / weight, "total_order": total / weight}

    def terms(self, values: Floats, blocks: NDArray[np.intp]) -> Estimates:
        changes, mean = self._changes(values), values.mean(axis=-1)
        terms = _variance_terms(values[:, :2]) | {"total": changes[..., 0] * changes[..., -1] / 2}
        for name, y in (("first", mean), ("size", noise_size(values[..., 0], values[..., -1]))):
            terms[name] = (y[:, 1:2] - y[:, :2].mean()) * self._changes(y)
        if self.pairs:
            closed = mean[:, 2 : self.count + 2, None] * mean[:, None, -self.count :]
            terms["pair"] = (closed + closed.mT) / 2 - (mean[:, 0] * mean[:, 1])[:, None, None]
        return terms

    def indices(self, means: Estimates, counts: Floats) -> Estimates:
        variance = _variance(means)
        found = {
            "first_order": (first := means["first"] / variance),
            "total_order": means["total"] / variance,
            "noise_effect": means["size"] / variance,
            "noise_share": (means["noise"] / variance)[:, 0],
        }
        if self.pairs:
            both = means["pair"] / variance[..., None] - first[:, None] - first[..., None]
            found["second_order"] = np.where(np.eye(self.count, dtype=bool), np.nan, both)
        return found


class Morris(Method):
    """Walks on a lattice that move each group once. An effect is per whole range."""

    ranking = "mu_star"
    watched = ("mu_star",)
    dimensional = ("mu_star", "mu", "sigma", "noise_effect")

    def __init__(self, *settings: Any, blocks: int, levels: int) -> None:
        from SALib.sample import morris

        super().__init__(*settings)
        width = len(self.factors)
        cube = {"num_vars": width, "names": list(self.factors), "bounds": [[0, 1]] * width}
        walks = morris.sample(cube, blocks, levels, seed=np.random.default_rng(self.seed))
        walks = np.round(walks.reshape(blocks, width + 1, width) * (levels - 1)) / (levels - 1)
        ends, steps = walks[:, [0, -1]], walks[:, -1] - walks[:, 0]
        for i, factor in enumerate(self.factors.values()):
            if isinstance(factor, Distribution):  # whose ends may be infinite
                ends[..., i] = (ends[..., i] * (levels - 1) + 0.5) / levels
                steps[:, i] = ends[:, 1, i] - ends[:, 0, i]
            elif isinstance(factor, Choices):  # which have no order, so a step joins any two
                draws = np.random.default_rng([self.seed, 2, i]).random(
                    (blocks, len(factor.values))
                )
                ends[..., i] = (draws.argsort(axis=1)[:, :2] + 0.5) / len(factor.values)
                steps[:, i] = np.sign(ends[:, 1, i] - ends[:, 0, i])
        # A group moves when its first member would.
        leaders, turns = self.members.argmax(axis=1), np.abs(np.diff(walks, axis=1)).argmax(axis=1)
        self._moves, self._steps = turns[:, leaders].argsort().argsort(), steps[:, leaders]
        self.slots, self.stride = np.arange(self.count + 1), self.count + 2
        has_moved = self._moves[:, None, self.members.argmax(axis=0)] < self.slots[:, None]
        self.shares = np.where(has_moved, ends[:, 1:], ends[:, :1])
        self.ahead = np.zeros(self.count + 1, bool)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(("mu_star", "mu", "sigma"), (self.count,))

    def yardstick(self, estimates: Estimates) -> float:
        return float(np.abs(estimates["mu_star"]).max())

    def terms(self, values: Floats, blocks: NDArray[np.intp]) -> Estimates:
        one, other = values[..., 0], values[..., -1]
        first, second, size = (
            np.take_along_axis(np.diff(y), self._moves[blocks], axis=1) / self._steps[blocks]
            for y in (one, other, noise_size(one, other))
        )
        return _variance_terms(values) | {
            # Each seed's effect takes its sign from the other, so that noise averages out.
            "mu_star": (np.sign(first) * second + np.sign(second) * first) / 2,
            "mu": (mu := (first + second) / 2),
            "off": mu - mu.mean(axis=0),
            "product": (first - mu.mean(axis=0)) * (second - mu.mean(axis=0)),
            "size": size,
        }

    def indices(self, means: Estimates, counts: Floats) -> Estimates:
        scatter = (means["product"] - means["off"] ** 2) * (counts / (counts - 1))[:, None]
        direction = np.where(self.members.sum(axis=1) == 1, 1, np.nan)  # a group has none
        return {
            "mu_star": means["mu_star"],
            "mu": means["mu"] * direction,
            "sigma": np.sqrt(np.maximum(scatter, 0)) * direction,
            "noise_effect": means["size"] * direction,
            "noise_share": (means["noise"] / _variance(means))[:, 0],
        }

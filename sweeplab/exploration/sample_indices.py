"""The indices of a sample of cells: a design, a posterior's draws, or any table."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeplab.exploration.boxes import is_ordered
from sweeplab.exploration.cells import Table
from sweeplab.exploration.outputs import MOST_CLASSES, too_many_classes
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.exploration.given_data import (
    INDICES,
    Index,
    Output,
    Sample,
    shared_seed_bias,
)
from sweeplab.numerics.exploration.jackknife import GROUPS
from sweeplab.numerics.exploration.shapley import (
    missed_share,
    shapley_effects,
    strongest_dependence,
    surely_explained,
)

_SUFFIXES = dict(zip(Index._fields, ("", "_low", "_high", "_unused"), strict=True))
LEAST_EXPLAINED = 0.5  # of the variance; below it, the rest could overturn a ranking
_MOST_REGRESSED = 2**16  # cells
_FEWEST_DRAWS, _DRAWS_A_PARAMETER = 32, 4


class Draws:
    """One place along the result's own dimensions at a time. They share the parameters' slices."""

    def __init__(self, table: Table, name: str, seed: int, seeds: NDArray[np.intp] | None) -> None:
        self.seeds = seeds  # of each cell, where all points share them
        self.table, self.name, self.seed = table, name, seed
        columns = [table.parameters[name] for name in table.parameters]
        self.is_class = [not is_ordered(column) for column in columns]
        self.points = np.array([c if is_ordered(c) else pd.factorize(c)[0] for c in columns], float)
        self.fewest = max(_FEWEST_DRAWS, _DRAWS_A_PARAMETER * len(columns))
        self._last: tuple[bytes, Sample] | None = None

    def count(self, kept: Bools | slice = slice(None)) -> int:
        return len(pd.unique(self.table.rows[kept]))

    def dependent_pair(self) -> list[str]:
        some = self._some(np.ones(len(self.table.rows), bool))
        pair = strongest_dependence(self.points[:, some], min(self.count(), len(some)))
        return [str(self.table.parameters.columns[i]) for i in pair or ()]

    def _some(self, kept: Bools) -> NDArray[np.intp]:
        """Places among the kept cells, of as many as a regression needs."""
        count = np.count_nonzero(kept)
        return np.sort(np.random.default_rng(self.seed).permutation(count)[:_MOST_REGRESSED])

    def _sample(self, kept: Bools) -> Sample:
        if self._last is None or self._last[0] != kept.tobytes():
            rows = np.unique(self.table.rows[kept], return_inverse=True)[1]
            sample = Sample(self.points[:, kept], self.is_class, rows, GROUPS, self.seed)
            self._last = kept.tobytes(), sample
        return self._last[1]

    def undefined(self, shapley: bool) -> dict[str, Floats]:
        names = [name + suffix for name in INDICES for suffix in _SUFFIXES.values()]
        names += ["shapley", "shapley_low", "shapley_high"] * shapley
        blank = {name: np.full(len(self.points), np.nan) for name in names}
        return blank | ({"unexplained": np.array(np.nan)} if shapley else {})

    def indices(
        self, values: NDArray[Any], kept: Bools, shapley: bool, noisy: bool
    ) -> dict[str, Floats]:
        if is_text := values.dtype == object:
            values, classes = pd.factorize(values[kept])
            if len(classes) > MOST_CLASSES:
                raise too_many_classes(self.name)
        sample, output = (
            self._sample(kept),
            Output((values if is_text else values[kept]) * 1.0, is_text),
        )
        each = sample.indices(output)
        found = {
            name + suffix: np.array([getattr(one[name], field) for one in each])
            for name in INDICES
            for field, suffix in _SUFFIXES.items()
        }
        seed_margins = np.zeros(len(each))
        if self.seeds is not None:
            pairs = [
                shared_seed_bias(output, slices[0], self.seeds[kept]) for slices in sample.slices
            ]
            bias, reach = np.transpose(pairs)
            seed_margins = np.abs(bias) + reach
            for suffix, side in (("", 0), ("_low", -1), ("_high", 1)):
                moved = found[f"first_order{suffix}"] - bias + side * reach
                found[f"first_order{suffix}"] = moved.clip(0, 1)
        if not shapley and found["first_order"].sum() >= LEAST_EXPLAINED:
            return found
        some = self._some(kept)
        points, draws = self.points[:, kept][:, some], len(pd.unique(sample.rows[some]))
        # Seeds allow for noise, but what the polynomials miss may still be the parameters' work.
        missed = missed_share(points, output.channels[:, some], self.seed) if noisy else 0.0
        found["missed"] = np.array(missed)
        if not shapley:
            found["together"] = np.array(surely_explained(points, output.channels[:, some], draws))
        else:
            shares, margins, left = shapley_effects(
                points, output.channels[:, some], sample.groups[some], draws
            )
            margins = margins + seed_margins
            # Without noise, what the polynomials miss is some parameter's, and may be any one's.
            ends = shares, shares - margins, shares + margins + (missed if noisy else left)
            found |= dict(
                zip(("shapley", "shapley_low", "shapley_high"), np.clip(ends, 0, 1), strict=True)
            )
            found["unexplained"] = np.array(left)
        return found

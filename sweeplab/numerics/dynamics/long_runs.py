"""Run tiles of cells for a long time, and keep sums and histograms instead of paths."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import Expr, symbol
from sweeplab.numerics.compile.lanes import WIDTH, aligned_zeros
from sweeplab.numerics.compile.program import Program
from sweeplab.numerics.dynamics.schedule import TILE, Tile
from sweeplab.numerics.dynamics.schemes import draw_names, next_states, with_draws
from sweeplab.numerics.dynamics.stepping import (
    HISTOGRAM_ROWS,
    MOST_SAMPLES,
    Histograms,
    advance,
    tally,
    weight_word,
)

BATCHES = 8  # consecutive parts of a run, whose histograms' scatter measures their sampling error


class Sampler:
    """A model's step, with what is gathered before each step that is sampled.

    Parameters
    ----------
    sums
        The terms to add up, by name.
    binned
        The values to count in histograms. A single one may have a `weight` between −1 and 1.
    others
        Rows to update at the steps that are not sampled, which include a whole burn-in.
    """

    def __init__(
        self,
        equations: Equations,
        scheme: str,
        *,
        sums: Mapping[str, Expr],
        binned: Sequence[Expr],
        bins: int,
        weight: Expr | None = None,
        others: Mapping[str, Any],
    ) -> None:
        self.sums, self.histograms, self.bins = tuple(sums), len(binned), bins
        self._is_weighted = weight is not None
        gathered = {name: symbol(name) + term for name, term in sums.items()}
        for i, value in enumerate(binned):
            gathered[f"position {i}"] = (value - symbol(f"origin {i}")) * symbol(f"scale {i}")
        if weight is not None:
            gathered["weight 0"] = weight_word(weight)
        step = next_states(equations, scheme)
        sample = dict(zip(gathered, with_draws(equations, gathered.values()), strict=True)) | step
        leading = [f"{row} {i}" for i in range(len(binned)) for row in HISTOGRAM_ROWS]
        self.program = Program(
            {"step": step | dict(others), "sample": sample},
            inputs=draw_names(equations),
            leading=["weight 0", *leading],
            lanes=TILE,
            width=WIDTH,  # wider is no faster here, and wastes more lanes on a few cells
        )

    def row(self, tile: Tile, name: str) -> Floats:
        found: Floats = tile.rows[self.program.rows[name]]
        return found

    def empty_histograms(self) -> Histograms:
        """Room that serves one tile after another."""
        kinds = self.histograms + self._is_weighted
        # Narrow counts keep more of the bins in the processor's nearest cache.
        dtype = np.uint64 if self._is_weighted else np.uint16
        packed = np.zeros((self.histograms, 2 * self.bins * TILE), dtype)
        places = aligned_zeros(self.histograms, TILE).view(np.uint64)
        return Histograms(aligned_zeros(BATCHES, kinds, self.bins, TILE), packed, places, 0)

    def advance(
        self, tile: Tile, samples: tuple[int, int], into: Histograms, batch: int = 0
    ) -> None:
        """Run from one sample to another. Nothing is sampled while `into` has no cells."""
        # Ctrl-C is heard only between calls, so long strides get fewer samples.
        longest = min(max(2**22 // tile.stride, 1), MOST_SAMPLES)
        for first in range(*samples, longest):
            steps = first * tile.stride, min(first + longest, samples[1]) * tile.stride
            advance(self.program, tile.rows, tile.noise, steps, tile.stride, into)
            if into.cells:
                tally(into, batch)

    def gather(
        self, tile: Tile, samples: int, into: Histograms, stretches: int = BATCHES
    ) -> tuple[Floats, Floats]:
        """Fill the histograms over a run from step 0, which is cut into equal stretches.

        Return each one's number of samples, and the tile at its end as [stretch, row, cell]. The
        sums there are the stretch's own.
        """
        into = into._replace(cells=len(tile.members))
        into.tallies[..., : into.cells] = 0.0
        edges = max(samples, stretches) * np.arange(stretches + 1) // stretches
        sums = [self.program.rows[name] for name in self.sums]
        ends = np.empty((stretches, len(tile.rows), TILE))
        for stretch, span in enumerate(itertools.pairwise(edges.tolist())):
            tile.rows[sums] = 0.0
            self.advance(tile, span, into, stretch * BATCHES // stretches)
            ends[stretch] = tile.rows
        return np.diff(edges).astype(float), ends

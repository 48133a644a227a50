"""Burn cells in, run them, and keep sums and histograms instead of paths."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Bools, Floats, Seeds
from sweeplab.numerics.chiarella import stepping as rows
from sweeplab.numerics.chiarella.scales import Cells, Scales
from sweeplab.numerics.chiarella.schedule import Tile, tiles
from sweeplab.numerics.chiarella.stepping import (
    BINS,
    EULER,
    MOST_SAMPLES,
    PACKED_ROWS,
    TILE,
    Histograms,
    Stepping,
    advance,
)
from sweeplab.numerics.compile.lanes import aligned_zeros

BATCHES = 8  # consecutive stretches of a run, whose scatter measures its sampling error
_SAMPLING_INTERVAL = 0.16  # months
_BURN_IN_RELAXATIONS = 4  # a variance forgets its start at twice the relaxation rate
_SHORTEST_BURN_IN = 32.0


class Run(NamedTuple):
    """What one tile has gathered. Arrays have a place for every lane; `members` come first."""

    members: NDArray[np.intp]
    samples: Floats  # [batch]
    sums: Floats  # [batch, (mispricing², mispricing⁴, trend²), lane]
    tallies: Floats  # [batch, (count, outward trend demand), bin, lane]
    bin_width: Floats
    last_mispricing: Floats


def choose_burn_in(scales: Scales, months: float) -> Floats:
    """A power of two of months: a few relaxation times, but never longer than the run."""
    wanted = np.fmin(_BURN_IN_RELAXATIONS * scales.relaxation, months / 2)
    return np.ldexp(1.0, np.frexp(np.maximum(wanted, _SHORTEST_BURN_IN / 2))[1])


def long_runs(
    cells: Cells,
    seeds: Seeds,
    wanted: Bools,
    *,
    start: Floats,
    scheme: int,
    steps: Floats,
    burn_in: Floats,
    months: float,
) -> Iterator[Run]:
    """Run the `wanted` cells tile by tile. Each `Run` is overwritten by the next."""
    tallies = aligned_zeros(BATCHES, 2, BINS, TILE)
    uncounted = Histograms(tallies, 0, 0, aligned_zeros(PACKED_ROWS, TILE).view(np.uint64))
    for tile in tiles(cells, seeds, steps, wanted, lingers=burn_in > months / 16):
        stepping = Stepping(scheme, tile.dt, max(round(_SAMPLING_INTERVAL / tile.dt), 1))
        state = tile.state
        _burn_in(tile, stepping, uncounted, start[tile.lanes], burn_in[tile.lanes])
        # The map's histogram is later blurred by one month's noise, which needs room.
        noise = state[rows.PRICE_NOISE] + state[rows.VALUE_NOISE]
        state[rows.BIN_SCALE] = BINS / (
            1.25 * state[rows.PEAK] + noise * (4 if scheme < EULER else 1)
        )
        tallies.fill(0.0)
        total = max(round(months / (tile.dt * stepping.stride)), BATCHES)
        edges = total * np.arange(BATCHES + 1) // BATCHES
        sums = np.empty((BATCHES, 3, TILE))
        running = state[rows.SQUARES : rows.TREND_SQUARES + 1]
        for batch, span in enumerate(itertools.pairwise((edges * stepping.stride).tolist())):
            running.fill(0.0)
            _advance(tile, stepping, span, uncounted._replace(batch=batch, cells=len(tile.members)))
            sums[batch] = running
        samples = np.diff(edges).astype(float)
        with np.errstate(divide="ignore"):  # a lane that has escaped
            width = 1 / state[rows.BIN_SCALE]
        yield Run(tile.members, samples, sums, tallies, width, state[rows.MISPRICING])


def _advance(tile: Tile, stepping: Stepping, steps: tuple[int, int], into: Histograms) -> None:
    # Ctrl-C is heard only between calls, so long strides get fewer samples.
    longest = min(max(2**22 // stepping.stride, 1), MOST_SAMPLES) * stepping.stride
    for first in range(*steps, longest):
        advance(tile.state, tile.noise, stepping, (first, min(first + longest, steps[1])), into)


def _burn_in(
    tile: Tile, stepping: Stepping, uncounted: Histograms, start: Floats, months: Floats
) -> None:
    """Bring every lane to step 0, leaving the peak of the second half of its own burn-in.

    A lane with a shorter burn-in than its neighbours' is put back to its start when its turn comes.
    """
    state = tile.state
    marks = np.unique([*months, *months / 2, 0.0])[::-1].tolist()
    for early, late in itertools.pairwise(marks):
        starting = months == early
        state[rows.MISPRICING, starting] = start[starting]
        state[rows.TREND : rows.LAST_RETURN + 1, starting] = 0.0
        state[rows.PEAK, months / 2 == early] = 0.0
        # Count in whole strides, so that a lane's samples do not depend on the others' marks.
        first, last = (
            -round(m / (tile.dt * stepping.stride)) * stepping.stride for m in (early, late)
        )
        _advance(tile, stepping, (first, last), uncounted)

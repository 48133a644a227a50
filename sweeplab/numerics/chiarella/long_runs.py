"""Long runs of Chiarella cells, which gather what the balance estimate of the density needs."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats, Indices, Seeds
from sweeplab.numerics.chiarella.scales import Cells, Scales
from sweeplab.numerics.compile.calculus import substitute
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import symbol, where
from sweeplab.numerics.dynamics.long_runs import BATCHES, Sampler
from sweeplab.numerics.dynamics.schedule import TILE, Tile, noise_levels, tile_of, tiles
from sweeplab.numerics.dynamics.stepping import Histograms, coarsen

BINS = 128  # of |mispricing|, since the law is symmetric
_SAMPLING_INTERVAL = 0.16  # months
_BURN_IN_RELAXATIONS = 4  # a variance forgets its start at twice the relaxation rate
_SHORTEST_BURN_IN = 32.0


class Run(NamedTuple):
    """What one tile has gathered. Arrays have a place for every lane; `members` come first."""

    members: Indices
    samples: Floats  # [batch]
    sums: Floats  # [batch, (mispricing², mispricing⁴, trend²), lane]
    tallies: Floats  # [batch, (count, outward trend demand over |β|), bin, lane]
    bin_width: Floats
    last_size: Floats  # of the mispricing


def choose_burn_in(scales: Scales, months: float) -> Floats:
    """A power of two of months: a few relaxation times, but never longer than the run."""
    wanted = np.fmin(_BURN_IN_RELAXATIONS * scales.relaxation, months / 2)
    return np.ldexp(1.0, np.frexp(np.maximum(wanted, _SHORTEST_BURN_IN / 2))[1])


@functools.cache
def _sampler(equations: Equations, scheme: str) -> Sampler:
    mispricing, square = symbol("mispricing"), symbol("mispricing") ** 2
    binned, weight = mispricing, None
    if equations.is_continuous:
        drift = equations.drift[0]
        [following] = substitute([drift], {"mispricing": 0})
        limit = abs(symbol("beta")) + 1e-290
        weight = where(mispricing < 0, -following, following) * (1 / limit)
    else:  # the next month's expected mispricing, whose histogram is later blurred by its noise
        [binned] = substitute([equations.changes["mispricing"]], dict.fromkeys(equations.shocks, 0))
    size, peak = abs(mispricing), symbol("peak")
    return Sampler(
        equations,
        scheme,
        sums={"squares": square, "fourth powers": square**2, "trend squares": symbol("trend") ** 2},
        binned=[abs(binned)],
        bins=BINS,
        weight=weight,
        others={"peak": where(size > peak, size, peak)},
    )


def long_runs(
    equations: Equations,
    cells: Cells,
    seeds: Seeds,
    wanted: Bools,
    *,
    start: Floats,
    scheme: str,
    steps: Floats,
    burn_in: Floats,
    months: float,
    forks: Bools,
) -> Iterator[Run]:
    """Run the `wanted` cells tile by tile. Each `Run` is overwritten by the next.

    A cell that `forks` starts every batch from the end of its burn-in, and not from the batch
    before. Its batches can then run side by side, so that a few cells still fill a vector.
    """
    if not wanted.any():
        return
    sampler = _sampler(equations, scheme)
    program, room = sampler.program, sampler.empty_histograms()
    table = program.fill(cells._asdict() | {"dt": steps, "top 0": BINS}, len(seeds))
    strides = np.clip(np.rint(_SAMPLING_INTERVAL / steps), 1, 2**40).astype(np.intp)
    levels, lingers = noise_levels(steps), burn_in > months / 16
    for tile in tiles(
        program,
        table,
        seeds,
        wanted,
        levels=levels,
        strides=strides,
        apart=[steps, forks.astype(float)],
        lingers=lingers,
        in_pairs=True,
    ):
        dt = steps[tile.members[0]]
        _burn_in(sampler, equations, tile, room, start[tile.lanes], burn_in[tile.lanes] / dt)
        # The map's histogram is later blurred by one month's noise, which needs room.
        noise = (cells.sigma_n + cells.sigma_v)[tile.lanes] * np.sqrt(dt)
        reach = 1.25 * sampler.row(tile, "peak") + noise * (1 if equations.is_continuous else 4)
        sampler.row(tile, "scale 0")[:] = BINS / reach
        length = round(months / (dt * tile.stride))
        if forks[tile.members[0]]:
            samples, ends = _gather_forks(sampler, tile, seeds[tile.members], length, room)
            last = abs(ends[:, program.rows["mispricing"]]).max(axis=0)
        else:
            samples, ends = sampler.gather(tile, length, room)
            last = abs(ends[-1, program.rows["mispricing"]])
        sums = ends[:, [program.rows[name] for name in sampler.sums]]
        with np.errstate(divide="ignore"):  # a lane that has escaped
            width = 1 / ends[:, program.rows["scale 0"]].min(axis=0)
        yield Run(tile.members, samples, sums, room.tallies, width, last)


def _gather_forks(
    sampler: Sampler, tile: Tile, seeds: Seeds, samples: int, into: Histograms
) -> tuple[Floats, Floats]:
    """`Sampler.gather`, with a lane for each batch of each cell.

    A batch meets the same part of the Brownian path as it would in one run.
    """
    cells, length, level = len(seeds), samples // BATCHES, tile.noise.level
    ends = np.ones((BATCHES, *tile.rows.shape))
    for first in range(0, BATCHES, TILE // cells):
        count = min(TILE // cells, BATCHES - first)
        batch, cell = np.divmod(np.arange(count * cells), cells)
        leads = (first + batch) * length * tile.stride >> level
        fork = tile_of(
            sampler.program, tile.rows, seeds, cell, level, tile.stride, in_pairs=True, leads=leads
        )
        tallies = into.tallies[first : first + 1]
        [rows] = sampler.gather(fork, length, into._replace(tallies=tallies), 1)[1]
        for later in range(count):
            lanes = slice(later * cells, (later + 1) * cells)
            ends[first + later, :, :cells] = rows[:, lanes]
            into.tallies[first + later, ..., :cells] = tallies[0, ..., lanes]
    # Each batch has widened its own bins, and all take the widest.
    scales = ends[:, sampler.program.rows["scale 0"], :cells]
    with np.errstate(all="ignore"):  # a lane that has escaped
        doublings = np.frexp(scales / scales.min(axis=0))[1] - 1
    coarsen(into.tallies, doublings.astype(np.intp))
    return np.full(BATCHES, float(length)), ends


def _burn_in(
    sampler: Sampler,
    equations: Equations,
    tile: Tile,
    room: Histograms,
    start: Floats,
    steps: Floats,
) -> None:
    """Bring every lane to step 0, leaving the peak of the second half of its own burn-in.

    A lane with a shorter burn-in than its neighbours' is put back to its start when its turn comes.
    """
    marks = np.unique([*steps, *steps / 2, 0.0])[::-1].tolist()
    for early, late in itertools.pairwise(marks):
        starting = steps == early
        for name in equations.states:
            sampler.row(tile, name)[starting] = start[starting] if name == "mispricing" else 0.0
        sampler.row(tile, "peak")[steps / 2 == early] = 0.0
        # Count in whole strides, so that a lane's samples do not depend on the others' marks.
        sampler.advance(tile, (-round(early / tile.stride), -round(late / tile.stride)), room)

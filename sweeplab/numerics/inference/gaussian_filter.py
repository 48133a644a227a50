"""Run a generated Gaussian filter on one series, for many sets of parameters at once."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import lane_kernel
from sweeplab.numerics.compile.lanes import aligned_zeros
from sweeplab.numerics.compile.program import Program, run, size_of
from sweeplab.numerics.inference.filter_stages import (
    LOG_LIKELIHOOD,
    PRODUCT,
    covariance_row,
    stages_of,
)
from sweeplab.numerics.inference.state_space import DATUM, Sample, StateSpace, start_moments

Values = Mapping[str, ArrayLike]

LANES, WIDTH = 64, 16
_SETTLE_EVERY = 8  # steps; a product of so many variances stays within a float's range
_ROUNDING = 1e-10  # a state's variance, over that of its path


@functools.lru_cache(maxsize=32)
def _compiled(space: StateSpace) -> tuple[Program, int, int]:
    """The program, whose rows begin with so many reports, and then so many of the filter's own."""
    stages = stages_of(space)
    leading = [*stages.report, LOG_LIKELIHOOD, *stages.step]
    program = Program(stages._asdict(), inputs=[DATUM], leading=leading, lanes=LANES, width=WIDTH)
    return program, len(stages.report), 1 + len(stages.step)


class GaussianFilter:
    """A filter's memory of the data so far is an array [row, cell], led by the log-likelihood."""

    name, smoothed_draws = "Gaussian", 256

    def __init__(self, sample: Sample) -> None:
        self.sample, self.steps = sample, sample.data.size
        self._program, self._reports, kept = _compiled(sample.space)
        self._memory = slice(self._reports, self._reports + kept)
        self._data = aligned_zeros(1, self.steps * WIDTH)
        self._data[0] = sample.data.repeat(WIDTH)
        self._starts = sample.starts | {PRODUCT: 1.0}
        for name, law in sample.start_laws.items():
            self._starts[name], self._starts[covariance_row(name, name)] = start_moments(law)

    def load(self, values: Values, cells: int, memory: Floats | None = None) -> Floats:
        """Tiles for these parameters, at the start or with this memory. They may set a start."""
        table = self._program.fill({**self._starts, **values}, cells)
        if memory is not None:
            table[self._memory] = memory
        return self._program.tiles(table)

    def memory(self, tiles: Floats, cells: int) -> Floats:
        rows = tiles[:, self._memory].swapaxes(0, 1)
        return rows.reshape(len(rows), -1)[:, :cells]

    def advance(self, tiles: Floats, start: int, stop: int) -> None:
        """Take in the data from `start` up to `stop`."""
        self._record(tiles, start, stop, 0, 0)

    def track(self, tiles: Floats, cells: int, start: int, stop: int, series: int) -> Floats:
        """Advance, and return [row, step, cell].

        The rows are each datum's log density, then a mean and a variance for so many `series`.
        """
        return self._record(tiles, start, stop, 0, 1 + 2 * series)[:, :, :cells]

    def log_likelihood(self, values: Values, cells: int) -> Floats:
        tiles = self.load(values, cells)
        self.advance(tiles, 0, self.steps)
        found: Floats = self.memory(tiles, cells)[0]
        return found

    def keeps_uncertain(self, state: str, values: Values, cells: int) -> bool:
        """Whether this hidden state has a variance beyond rounding error, once shocks reach it."""
        mean, variance = (
            self._record(self.load(values, cells), 0, self.steps, self._program.rows[row], 1)[0]
            for row in (state, covariance_row(state, state))
        )
        is_left = variance > _ROUNDING * mean.var(axis=0)
        return bool(is_left[len(self.sample.space.hidden) :, :cells].all())

    def smooth(self, values: Values, cells: int) -> Floats:
        """Each reported series' mean and variance given all data, as [row, step, cell]."""
        out = self._retrace(self.load(values, cells), 0, self.steps)
        return out.reshape(len(out), self.steps, out.shape[2] * LANES)[:, :, :cells]

    def _retrace(self, tiles: Floats, start: int, stop: int) -> Floats:
        """Go forth and back, which takes the tiles' hindsight from `stop` to `start`."""
        first = self._memory.start
        out = np.empty((self._reports - 1, stop - start, len(tiles), LANES))
        for index, tile in enumerate(tiles):
            past = self._record(tile[None], start, stop, first, self._memory.stop - first)
            _backward(self._program, tile, self._data, start, past, out, index)
        return out

    def _record(self, tiles: Floats, start: int, stop: int, first: int, rows: int) -> Floats:
        out = np.empty((rows, stop - start, len(tiles) * LANES))
        forward(self._program, tiles, self._data, start, first, out)
        return out


@lane_kernel
def forward(program: Any, tiles: Floats, data: Floats, start: int, first: int, out: Floats) -> None:
    """Before each step, copy the rows from `first` on to `out`, which may have none."""
    lanes, width = size_of(program, "lanes"), size_of(program, "width")
    rows, steps, _ = out.shape
    for index in range(len(tiles)):
        tile = tiles[index]
        for step in range(steps):
            at = (start + step) * width
            if rows:
                for vector in range(lanes // width):
                    run(program, "report", tile, vector, data, at)
                for row in range(rows):
                    source, target = tile[first + row], out[row, step, index * lanes :]
                    for lane in range(lanes):
                        target[lane] = source[lane]
            for vector in range(lanes // width):
                run(program, "step", tile, vector, data, at)
            if (steps - 1 - step) % _SETTLE_EVERY == 0:
                for vector in range(lanes // width):
                    run(program, "settle", tile, vector, data, at)


@lane_kernel
def _backward(
    program: Any, tile: Floats, data: Floats, start: int, past: Floats, out: Floats, index: int
) -> None:
    lanes, width = size_of(program, "lanes"), size_of(program, "width")
    for step in range(past.shape[1] - 1, -1, -1):
        for row in range(len(past)):
            for lane in range(lanes):
                tile[1 + len(out) + row, lane] = past[row, step, lane]
        for vector in range(lanes // width):
            run(program, "back", tile, vector, data, (start + step) * width)
        for row in range(len(out)):
            for lane in range(lanes):
                out[row, step, index, lane] = tile[1 + row, lane]

"""A Gaussian-sum filter (Alspach and Sorenson, 1972), for a model that is curved in one state.

One normal law cannot follow a state whose law is skewed or has two modes. Here several Gaussian
filters each follow a narrow slice of it, in which the model is nearly straight, and are weighed by
their likelihoods. Unlike a particle filter's, the likelihood has no noise.
"""

import itertools
import math
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.compile.lanes import aligned_zeros
from sweeplab.numerics.compile.program import run, size_of
from sweeplab.numerics.inference.filter_stages import (
    LOG_LIKELIHOOD,
    covariance_row,
    information_row,
    score_row,
)
from sweeplab.numerics.inference.gaussian_filter import LANES, GaussianFilter, Values, forward
from sweeplab.numerics.inference.regrouping import (
    COMPONENTS,
    Hindsight,
    Layout,
    before_regrouping,
    regrouping,
)
from sweeplab.numerics.inference.state_space import Sample


class GaussianSumFilter(GaussianFilter):
    """Tiles are [tile, component, row, lane]. Components regroup at `every` so many steps."""

    name, smoothed_draws = "Gaussian sum", LANES

    def __init__(self, sample: Sample, every: int = 1) -> None:
        super().__init__(sample)
        space, rows = sample.space, self._program.rows
        states = sorted(space.hidden, key=lambda name: name not in space.curved)
        self._layout = Layout(
            len(rows),
            rows[LOG_LIKELIHOOD],
            tuple(rows[a] for a in states),
            tuple(tuple(rows[covariance_row(a, b)] for b in states) for a in states),
            tuple(rows[name] for name in space.estimated if name not in states),
        )
        self._scores = [rows[score_row(a)] for a in states]
        self._information = [[rows[information_row(a, b)] for b in states] for a in states]
        self._every, self._regrouping = every, regrouping(self._layout)

    def load(self, values: Values, cells: int, memory: Floats | None = None) -> Floats:
        single = super().load(values, cells)
        tiles = aligned_zeros(len(single), COMPONENTS, *single.shape[1:])
        tiles[...] = single[:, None]
        tiles[:, :, self._layout.log_weight] = -math.log(COMPONENTS)
        if memory is not None:
            kept = self._program.tiles(memory[1:])
            tiles[:, :, self._memory] = kept.reshape(len(tiles), COMPONENTS, -1, LANES)
        return tiles

    def memory(self, tiles: Floats, cells: int) -> Floats:
        rows = np.moveaxis(tiles[:, :, self._memory], 0, 2).reshape(-1, len(tiles) * LANES)
        total = logsumexp(tiles[:, :, self._layout.log_weight], axis=1)
        return np.vstack([total.ravel(), rows])[:, :cells]

    def advance(self, tiles: Floats, start: int, stop: int) -> None:
        _advance(self._program, self._regrouping, tiles, self._data, start, stop, self._every)

    def track(self, tiles: Floats, cells: int, start: int, stop: int, series: int) -> Floats:
        out = np.empty((1 + 2 * series, stop - start, len(tiles), LANES))
        for first, last in self._stretches(start, stop):
            if first % self._every == 0:
                _regroup(self._regrouping, tiles)
            before = tiles[:, :, self._layout.log_weight].copy()
            rows = self._record(tiles.reshape(-1, *tiles.shape[2:]), first, last, 0, len(out))
            rows = rows.reshape(*rows.shape[:2], *before.shape)
            log_weights = np.concatenate([before[None], rows[0]]).cumsum(axis=0)
            top = log_weights.max(axis=2, keepdims=True)
            weights = np.exp(log_weights - top)
            mass = weights.sum(axis=2, keepdims=True)
            part = out[:, first - start : last - start]
            part[0] = np.diff(top + np.log(mass), axis=0)[:, :, 0]
            part[1:] = _pooled(rows[1:], (weights / mass)[1:])
        return out.reshape(*out.shape[:2], -1)[:, :, :cells]

    def smooth(self, values: Values, cells: int) -> Floats:
        tiles = self.load(values, cells)
        parts = [self._smooth(t, min(cells - i * LANES, LANES)) for i, t in enumerate(tiles)]
        return np.concatenate(parts, axis=-1)

    def _smooth(self, tile: Floats, cells: int) -> Floats:
        stretches, memories = self._stretches(0, self.steps), []
        for first, last in stretches:
            memories.append(tile[:, self._memory, :cells].copy())
            self.advance(tile[None], first, last)
        out = np.empty((self._reports - 1, self.steps, cells))
        cell_first = np.moveaxis(tile[..., :cells], -1, 0)
        weight = softmax(cell_first[..., self._layout.log_weight], axis=1)
        for first, last in reversed(stretches):
            tile[:, self._memory, :cells] = memories.pop()
            sources = cell_first.copy()
            _regroup(self._regrouping, tile[None])
            out[:, first:last] = _pooled(self._retrace(tile, first, last)[..., :cells], weight.T)
            later = Hindsight(
                weight, cell_first[..., self._scores], cell_first[..., self._information]
            )
            weight, cell_first[..., self._scores], cell_first[..., self._information] = (
                before_regrouping(later, sources, self._layout)
            )
        return out

    def _stretches(self, start: int, stop: int) -> list[tuple[int, int]]:
        cuts = range(start - start % self._every + self._every, stop, self._every)
        return list(itertools.pairwise([start, *cuts, stop]))


def _pooled(rows: Floats, weights: Floats) -> Floats:
    """Means and variances by turns, over the components on the last axis but one."""
    means, variances = rows[::2], rows[1::2]
    out = np.empty_like(rows[..., 0, :])
    out[::2] = mean = (weights * means).sum(axis=-2)
    out[1::2] = (weights * (variances + np.square(means - mean[..., None, :]))).sum(axis=-2)
    return out


@kernel
def _regroup(program: Any, tiles: Floats) -> None:
    for index in range(len(tiles)):
        stacked = tiles[index].reshape(-1, LANES)
        for vector in range(LANES // size_of(program, "width")):
            run(program, "regroup", stacked, vector, stacked, 0)


@kernel
def _advance(
    program: Any, regrouping: Any, tiles: Floats, data: Floats, start: int, stop: int, every: int
) -> None:
    for index in range(len(tiles)):  # one at a time, so that its components stay in the cache
        step = start
        while step < stop:
            if step % every == 0:
                _regroup(regrouping, tiles[index : index + 1])
            steps = min(every - step % every, stop - step)
            forward(program, tiles[index], data, step, 0, np.empty((0, steps, 0)))
            step += steps

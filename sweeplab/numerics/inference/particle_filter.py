"""A particle filter from the same graph: slow and noisy, but its likelihood is unbiased.

The observation is normal given the states. So each particle is weighed by that density, and draws
its shocks from their exact law given the datum.

The filter's luck is one more parameter, `LUCK`, with a prior of its own. A sampler that moves it
with the others has the exact posterior as its target (Andrieu and Roberts, 2009).
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.calculus import jacobian, substitute
from sweeplab.numerics.compile.expression import apply, symbol
from sweeplab.numerics.compile.jit import inlined, lane_kernel
from sweeplab.numerics.compile.program import Program, run, size_of
from sweeplab.numerics.inference.gaussian_filter import Values
from sweeplab.numerics.inference.moments import total
from sweeplab.numerics.inference.state_space import DATUM, Sample, StateSpace, start_draws
from sweeplab.numerics.random.noise import random_words, uniform

LUCK = "the luck"

_LANES, _WIDTH = 64, 16
_POOL = 2**15  # draws of each shock and start, which every use reads from a place of its own
# The first rows. Two lanes of the totals hold the log-likelihood and the log of the mean weight.
_LEADING = DATUM, "the top", "the weight", "the seed", "the totals", "the log weight"
_DATUM, _TOP, _WEIGHT, _SEED, _TOTALS, _LOG_WEIGHT, _STATES = range(7)


@functools.lru_cache(maxsize=32)
def _compiled(space: StateSpace) -> Program:
    shocks, datum = space.shocks, symbol(DATUM)
    (slopes,) = jacobian([space.observation], shocks)
    variance = total(slope * slope for slope in slopes)
    (mean,) = substitute([space.observation], dict.fromkeys(shocks, 0))
    log_density = -((datum - mean) ** 2 / variance + np.log(2 * math.pi * variance)) / 2
    miss = (datum - space.observation) / variance
    if space.has_gaps:
        log_density, miss = (apply("where", datum == datum, x, 0) for x in (log_density, miss))
    given = {name: symbol(name) + slope * miss for name, slope in zip(shocks, slopes, strict=True)}
    rows = [*space.changes, *(f"value of {name}" for name in space.reported)]
    step = dict(
        zip(rows, substitute([*space.changes.values(), *space.reports], given), strict=True)
    )
    top, old = symbol(_LEADING[_TOP]), symbol(_LEADING[_LOG_WEIGHT])
    new = old + log_density
    stages = {
        "step": step | {_LEADING[_LOG_WEIGHT]: np.where(new < math.inf, new, -math.inf)},
        "weigh": {_LEADING[_WEIGHT]: np.exp(old - top)},
    }
    inputs = [*shocks, *space.equations.uniforms]
    return Program(stages, inputs=inputs, leading=[*_LEADING, *rows], lanes=_LANES, width=_WIDTH)


class ParticleFilter:
    """The methods of `GaussianFilter`, on a cloud of `particles` for each set of parameters."""

    name, smoothed_draws = "particle", 256

    def __init__(self, sample: Sample, particles: int, rng: np.random.Generator) -> None:
        space = sample.space
        self.sample, self.steps, self._program = sample, sample.data.size, _compiled(space)
        self._particles = -(-particles // _LANES) * _LANES
        self._memory = slice(_TOTALS, _STATES + len(space.changes))
        even = (np.arange(_POOL) + 0.5) / _POOL
        pools = [ndtri(even)] * len(space.shocks) + [even] * len(space.equations.uniforms)
        self._noise = rng.permuted(pools, axis=1)
        self._starts = {n: start_draws(law, _POOL, rng) for n, law in sample.start_laws.items()}

    def load(self, values: Values, cells: int, memory: Floats | None = None) -> Floats:
        """Tiles [cell, tile, row, lane]."""
        seeds = np.resize(values[LUCK], cells).view(np.uint64) % 2**40
        table = self._program.fill({**values, **self.sample.starts, _LEADING[_SEED]: seeds}, cells)
        tiles = np.empty((cells, self._particles // _LANES, len(table), _LANES))
        tiles[...] = table.T[:, None, :, None]
        places = (seeds[:, None].astype(int) + np.arange(self._particles)) % _POOL
        for name, pool in self._starts.items():
            tiles[:, :, self._program.rows[name]] = pool[places].reshape(cells, -1, _LANES)
        if memory is not None:
            tiles[:, :, self._memory] = memory.T.reshape(cells, tiles.shape[1], -1, _LANES)
        return tiles

    def memory(self, tiles: Floats, cells: int) -> Floats:
        return tiles[:, :, self._memory].reshape(cells, -1).T

    def advance(self, tiles: Floats, start: int, stop: int) -> None:
        self._run(tiles, start, stop, 0)

    def track(self, tiles: Floats, cells: int, start: int, stop: int, series: int) -> Floats:
        return self._run(tiles, start, stop, 1 + 2 * series)

    def log_likelihood(self, values: Values, cells: int) -> Floats:
        found: Floats = self._run(self.load(values, cells), 0, self.steps, 1)[0].sum(axis=0)
        return found

    def smooth(self, values: Values, cells: int) -> Floats:
        """The line of ancestors of one last particle is a draw of the whole path."""
        series = len(self.sample.space.reported)
        out = np.zeros((2 * series, self.steps, cells))
        # The last row of each step holds every particle's parent.
        history = np.empty((self.steps, series + 1, self._particles))
        for cell, tiles in enumerate(self.load(values, cells)):
            self._run(tiles[None], 0, self.steps, 0, history)
            particle = cell * 37 % self._particles
            for step in range(self.steps - 1, -1, -1):
                particle = int(history[step, series, particle])
                out[::2, step, cell] = history[step, :series, particle]
        return out

    def _run(
        self, tiles: Floats, start: int, stop: int, rows: int, history: Floats | None = None
    ) -> Floats:
        out = np.empty((rows, stop - start, len(tiles)))
        history = np.empty((0, 0, 0)) if history is None else history
        room = tiles[0].copy(), np.empty(self._particles, np.int64)
        data = self.sample.data, start, self._noise, self._memory.stop
        _filter(self._program, tiles, *room, *data, out, history)
        return out


@lane_kernel
def _filter(
    program: Any,
    clouds: Floats,
    spare: Floats,
    parents: NDArray[np.int64],
    data: Floats,
    start: int,
    noise: Floats,
    reports: int,
    out: Floats,
    history: Floats,
) -> None:
    """`reports` is the row of the first reported series, which follows the last state."""
    count = parents.size
    for cell in range(len(clouds)):
        tiles = clouds[cell]
        totals = tiles[0, _TOTALS]
        for step in range(start, start + out.shape[1]):
            first, second = random_words(int(tiles[0, _SEED, 0]), step, 0)
            top = _move(program, tiles, data[step], noise, int(uniform(first) * (_POOL - count)))
            mass, squares = _weigh(program, tiles, top, noise)
            level = top + math.log(mass / count)
            totals[0] += level - totals[1]
            if len(out):
                out[0, step - start, cell] = level - totals[1]
            totals[1] = level
            for series in range(len(out) // 2):
                mean, variance = _moments(tiles, reports + series, mass)
                out[1 + 2 * series, step - start, cell] = mean
                out[2 + 2 * series, step - start, cell] = variance
            is_uneven = 2 * mass**2 < count * squares or step == data.size - 1
            if is_uneven:
                _choose_parents(tiles, mass, uniform(second), parents)
                _copy_parents(tiles, spare, parents, reports)
                totals[1] = 0.0
            for particle in range(count if len(history) else 0):
                last = history.shape[1] - 1
                history[step, last, particle] = parents[particle] if is_uneven else particle
                for series in range(last):
                    value = tiles[particle // _LANES, reports + series, particle % _LANES]
                    history[step, series, particle] = value


@inlined
def _move(program: Any, tiles: Floats, datum: float, noise: Floats, place: int) -> float:
    """Take one step, and return the largest log weight."""
    top, width = -math.inf, size_of(program, "width")
    for index in range(len(tiles)):
        tile = tiles[index]
        for lane in range(_LANES):
            tile[_DATUM, lane] = datum
        for vector in range(_LANES // width):
            run(program, "step", tile, vector, noise, place + index * _LANES + vector * width)
        for lane in range(_LANES):
            top = max(top, tile[_LOG_WEIGHT, lane])
    return top


@inlined
def _weigh(program: Any, tiles: Floats, top: float, noise: Floats) -> tuple[float, float]:
    """The sum of the weights, and of their squares."""
    mass = squares = 0.0
    for index in range(len(tiles)):
        tile = tiles[index]
        for lane in range(_LANES):
            tile[_TOP, lane] = top
        for vector in range(_LANES // size_of(program, "width")):
            run(program, "weigh", tile, vector, noise, 0)
        for lane in range(_LANES):
            mass += tile[_WEIGHT, lane]
            squares += tile[_WEIGHT, lane] ** 2
    return mass, squares


@inlined
def _moments(tiles: Floats, row: int, mass: float) -> tuple[float, float]:
    first = second = 0.0
    for index in range(len(tiles)):
        for lane in range(_LANES):
            weight = tiles[index, _WEIGHT, lane] / mass
            if weight > 0:
                first += weight * tiles[index, row, lane]
                second += weight * tiles[index, row, lane] ** 2
    return first, second - first**2


@inlined
def _choose_parents(tiles: Floats, mass: float, offset: float, parents: NDArray[np.int64]) -> None:
    """Systematic resampling."""
    parent, reached, spacing = 0, tiles[0, _WEIGHT, 0], mass / parents.size
    for child in range(parents.size):
        while reached < (child + offset) * spacing and parent < parents.size - 1:
            parent += 1
            reached += tiles[parent // _LANES, _WEIGHT, parent % _LANES]
        parents[child] = parent


@inlined
def _copy_parents(tiles: Floats, spare: Floats, parents: NDArray[np.int64], stop: int) -> None:
    for row in range(_STATES, stop):
        for index in range(len(tiles)):
            for lane in range(_LANES):
                spare[index, row, lane] = tiles[index, row, lane]
        for child in range(parents.size):
            value = spare[parents[child] // _LANES, row, parents[child] % _LANES]
            tiles[child // _LANES, row, child % _LANES] = value
    for index in range(len(tiles)):
        for lane in range(_LANES):
            tiles[index, _LOG_WEIGHT, lane] = 0.0

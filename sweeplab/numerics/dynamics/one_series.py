"""One series of many cells, a tile at a time, for statistics that need the whole path."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats, Indices
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.program import Program
from sweeplab.numerics.dynamics.pilot import ESCAPED, Job
from sweeplab.numerics.dynamics.schedule import TILE, TILE_WIDTH, tiles
from sweeplab.numerics.dynamics.schemes import draw_names, next_states, with_draws
from sweeplab.numerics.dynamics.stepping import record
from sweeplab.numerics.dynamics.trajectories import trajectories

_POINTS_AT_ONCE = 2**22


class Part(NamedTuple):
    cells: Indices
    series: Floats  # [cell, time]
    diverged: Bools
    coarse_step: Bools


@functools.lru_cache(maxsize=64)
def _program(equations: Equations, name: str) -> Program:
    outputs = {n: output for n, output in equations.outputs.items() if n == name}
    look = dict(zip(outputs, with_draws(equations, outputs.values()), strict=True))
    return Program(
        {"step": next_states(equations, "euler"), "look": look},
        inputs=draw_names(equations),
        leading=[name],
        lanes=TILE,
        width=TILE_WIDTH,
    )


def one_series(job: Job, name: str, dt: float | None, points: int) -> Iterator[Part]:
    """The series at each unit of time. A discrete model keeps no other, which halves the cost."""
    equations, count = job.equations, len(job.seeds)
    size = min(max(_POINTS_AT_ONCE // points, 1), TILE)
    if equations.is_continuous or size < TILE:
        interval, row = max(round(1 / (dt or 1)), 1) * (dt or 1), [*equations.series].index(name)
        for cells in np.split(np.arange(count), range(size, count, size)):
            found = trajectories(job.take(cells), dt, interval, points)
            yield Part(cells, found.series[row], found.diverged, found.coarse_step)
        return
    program, ones = _program(equations, name), np.ones(count, np.intp)
    table = program.fill(job.values(np.ones(count)), count)
    states = [program.rows[state] for state in equations.states]
    for tile in tiles(program, table, job.seeds, ones > 0, levels=0 * ones, strides=ones):
        path = np.empty((points, 1, len(tile.members)))
        record(program, tile.rows, tile.noise, 0, 1, path)
        ends = tile.rows[states, : len(tile.members)]
        diverged = np.asarray(~(abs(ends) < ESCAPED).all(axis=0))
        series = np.ascontiguousarray(path[:, 0].T)
        series[diverged] = np.nan
        yield Part(tile.members, series, diverged, np.zeros_like(diverged))

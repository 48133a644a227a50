"""Whole paths of many cells, from given starts."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from sweeplab.numerics.arrays import Floats, Indices, Seeds
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.program import Program
from sweeplab.numerics.dynamics.schedule import TILE, TILE_WIDTH, tiles
from sweeplab.numerics.dynamics.schemes import draw_names, next_states, with_draws
from sweeplab.numerics.dynamics.stepping import record

_STEPS_AT_ONCE = 2**22  # Ctrl-C is heard only between calls


@functools.lru_cache(maxsize=64)
def _program(equations: Equations, scheme: str) -> Program:
    outputs = zip(equations.outputs, with_draws(equations, equations.outputs.values()), strict=True)
    return Program(
        {"step": next_states(equations, scheme), "look": dict(outputs)},
        inputs=draw_names(equations),
        leading=list(equations.series),
        lanes=TILE,
        width=TILE_WIDTH,
    )


def record_paths(
    equations: Equations,
    scheme: str,
    values: Mapping[str, Any],
    seeds: Seeds,
    *,
    points: int,
    strides: Indices,
    levels: Indices,
    first_step: int = 0,
    in_pairs: bool = False,
) -> Floats:
    """Every state and output as [series, cell, point], with `strides` steps between points.

    `values` holds the parameters, the starts under the states' names, and `dt`.
    """
    program = _program(equations, scheme)
    table, everyone = program.fill(values, len(seeds)), np.ones(len(seeds), bool)
    series = np.empty((len(equations.series), len(seeds), points))
    for tile in tiles(
        program, table, seeds, everyone, levels=levels, strides=strides, in_pairs=in_pairs
    ):
        path = np.empty((points, len(series), len(tile.members)))
        length = max(_STEPS_AT_ONCE // tile.stride, 1)
        for point in range(0, max(points - 1, 1), length):
            part, step = path[point : point + length + 1], first_step + point * tile.stride
            record(program, tile.rows, tile.noise, step, tile.stride, part)
        series[:, tile.members] = path.transpose(1, 2, 0)
    return series

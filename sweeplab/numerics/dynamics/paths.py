"""Whole paths of many cells, from given starts."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from sweeplab.numerics.arrays import Floats, Indices, Seeds
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import symbol
from sweeplab.numerics.compile.program import Program
from sweeplab.numerics.dynamics.schedule import TILE, TILE_WIDTH, tiles
from sweeplab.numerics.dynamics.schemes import draw_names, drift_changes, next_states, with_draws
from sweeplab.numerics.dynamics.stepping import record

_STEPS_AT_ONCE = 2**22  # Ctrl-C is heard only between calls


@functools.lru_cache(maxsize=64)
def _program(equations: Equations, scheme: str, with_drift_changes: bool) -> Program:
    outputs = zip(equations.outputs, with_draws(equations, equations.outputs.values()), strict=True)
    step = next_states(equations, scheme)
    terms = drift_changes(equations, next_states(equations, "euler")) if with_drift_changes else {}
    sums = {name: symbol(name) + term for name, term in terms.items()}
    return Program(
        {"step": step | sums, "look": dict(outputs)},
        inputs=draw_names(equations),
        leading=[*equations.series, *sums],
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
    with_drift_changes: bool = False,
) -> Floats:
    """Every state and output as [series, cell, point], with `strides` steps between points.

    `values` holds the parameters, the starts under the states' names, and `dt`.
    `with_drift_changes` adds a series for each state of a continuous model: the running sum of
    `schemes.drift_changes`.
    """
    program = _program(equations, scheme, with_drift_changes)
    count = len(equations.series) + len(equations.states) * (
        with_drift_changes and equations.is_continuous
    )
    table, everyone = program.fill(values, len(seeds)), np.ones(len(seeds), bool)
    series = np.empty((count, len(seeds), points))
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

"""Choose each cell's step, and gather cells with the same step into tiles of lanes."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Bools, Floats, Indices, Seeds
from sweeplab.numerics.compile.jit import widest_lanes
from sweeplab.numerics.compile.program import Program
from sweeplab.numerics.random.brownian import Brownian, brownian

# A step is one long chain of operations, so the processor needs several vectors to work on.
TILE, TILE_WIDTH = 64, widest_lanes()
BASE_STEP = 0.25
MOST_STEPS = 1e11  # in one cell; about two hours
DURATION = 100_000.0  # of a default run
LONGER_DURATIONS = 4 * DURATION, 16 * DURATION  # for the cells that a default run leaves in doubt
MOST_DEFAULT_STEPS = 2**24
_TOLERANCE = 0.0025  # the relative bias of the variance that a default step aims to stay under


class Tile(NamedTuple):
    members: Indices  # the cells, in the order of their lanes
    lanes: Indices  # the same, padded to the whole tile
    rows: Floats  # [row, lane]
    noise: Brownian
    stride: int  # steps between samples


def accurate_step(rate: Floats, frequency: Floats, damping: Floats, scheme: str) -> Floats:
    """The longest step that meets the tolerance, for the fastest rate and for an oscillation."""
    with np.errstate(all="ignore"):
        squared = frequency * frequency
        if scheme == "euler":  # biases of rate·dt/2 and frequency²·dt/damping
            limits = 2 * _TOLERANCE / rate, _TOLERANCE * damping / squared
        else:  # (rate·dt)²/4 and frequency⁴·dt³/(4 damping)
            cube = 4 * _TOLERANCE * damping / (squared * squared)
            limits = 2 * math.sqrt(_TOLERANCE) / rate, np.cbrt(cube)
    step: Floats = np.nan_to_num(np.minimum(limits[0], np.where(frequency == 0, np.inf, limits[1])))
    return step


def is_coarse(steps: Floats, accurate: Floats, scheme: str) -> Bools:
    """Whether a step may bias a spread by more than about 1%."""
    return steps / (8 if scheme == "euler" else 3) > accurate


def halved_to(longest: Floats, base: float = BASE_STEP) -> Floats:
    """The base step, halved as often as needed."""
    steps: Floats = base * np.ldexp(0.5, np.frexp(np.clip(longest, 1e-100, base) / base)[1])
    return steps


def noise_levels(steps: Floats, base: float = BASE_STEP) -> Indices:
    """How often the base step was halved. Any other step has noise of its own, at level 0."""
    fraction, exponent = np.frexp(base / steps)
    return np.where(fraction == 0.5, np.clip(exponent - 1, 0, 61), 0)


def tiles(
    program: Program,
    table: Floats,
    seeds: Seeds,
    wanted: Bools,
    *,
    levels: Indices,
    strides: Indices,
    apart: Sequence[Floats] = (),
    lingers: Bools | None = None,
    in_pairs: bool = False,
) -> Iterator[Tile]:
    """Cover the `wanted` columns of `table`. Cells that differ in `apart` never share a tile.

    A tile takes as long as its slowest lane, so the cells that `lingers` marks go together. Then
    lanes share a seed where they can, since they then share noise.
    """
    keys = np.array([levels, strides, *apart])
    order = np.lexsort((seeds, wanted if lingers is None else lingers, *keys))
    order = order[wanted[order]]
    for group in np.split(order, np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1):
        for first in range(0, len(group), TILE):
            level, stride = int(levels[group[0]]), int(strides[group[0]])
            members = group[first : first + TILE]
            yield tile_of(program, table, seeds, members, level, stride, in_pairs=in_pairs)


def tile_of(
    program: Program,
    table: Floats,
    seeds: Seeds,
    members: Indices,
    level: int,
    stride: int,
    *,
    in_pairs: bool,
    leads: Indices | None = None,
) -> Tile:
    """Put these columns of `table` in lanes. `leads` is as in `brownian`, with one a member."""
    places = np.minimum(np.arange(TILE), len(members) - 1)
    moving = places[: math.ceil(len(members) / program.width) * program.width]
    noise = brownian(
        seeds[members[moving]],
        level,
        len(program.inputs),
        in_pairs=in_pairs,
        leads=None if leads is None else leads[moving],
    )
    return Tile(members, members[places], program.tiles(table[:, members])[0], noise, stride)


def limit_steps(parameters: Mapping[str, Floats], durations: ArrayLike, steps: Floats) -> None:
    """Refuse a run that would last for hours."""
    counts = np.divide(durations, steps)
    if counts.size and counts[worst := np.argmax(counts)] > MOST_STEPS:
        named = ", ".join(f"{name}={values[worst]:g}" for name, values in parameters.items())
        raise InputError(
            f"The cell with {named} would take {counts[worst]:.2g} steps of {steps[worst]:.2g}, "
            f"and the limit is {MOST_STEPS:.0g}. Check the unit of time of its rates, or choose a "
            "shorter run or a longer dt."
        )

"""Choose each cell's step, and gather cells with the same step into tiles of lanes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Bools, Floats, Seeds
from sweeplab.numerics.chiarella.scales import Cells, Scales
from sweeplab.numerics.chiarella.stepping import EULER, HEUN, ROWS, TILE, VALUE_NOISE
from sweeplab.numerics.compile.lanes import WIDTH, aligned_zeros
from sweeplab.numerics.random.brownian import Brownian, brownian

BASE_STEP = 0.25  # months
_TOLERANCE = 0.0025  # the relative bias of the variance that a default step aims to stay under
_CUBIC_TOLERANCE = 0.0005  # the cubic's part in it: what Euler leaves at dt=0.01 and κ₃=80


class Tile(NamedTuple):
    members: NDArray[np.intp]  # the cells, in the order of their lanes
    lanes: NDArray[np.intp]  # the same, padded to the whole tile
    dt: float
    state: Floats
    noise: Brownian


def scheme_code(scheme: str, lag: int | None) -> int:
    return {"euler": EULER, "heun": HEUN}[scheme] if lag is None else int(lag)


def accurate_step(scales: Scales, scheme: int) -> Floats:
    """The longest step that meets the tolerance, both for relaxation and for oscillation."""
    with np.errstate(all="ignore"):
        damping = np.maximum(scales.damping, scales.frequency / 1000)  # zero at the Hopf point
        squared = scales.frequency * scales.frequency
        if scheme == EULER:  # biases of rate·dt/2 and frequency²·dt/damping
            limits = 2 * _TOLERANCE / scales.fastest_rate, _TOLERANCE * damping / squared
        else:  # (rate·dt)²/4 and frequency⁴·dt³/(4 damping)
            cube = 4 * _TOLERANCE * damping / (squared * squared)
            limits = 2 * math.sqrt(_TOLERANCE) / scales.fastest_rate, np.cbrt(cube)
    step: Floats = np.nan_to_num(np.minimum(*limits))
    return step


def choose_steps(scales: Scales, scheme: int, dt: float | None) -> Floats:
    """A month for the map, `dt` if given, and otherwise the base step, halved as needed."""
    if scheme < EULER or dt is not None:
        return np.full(len(scales.spread), 1.0 if scheme < EULER else dt, dtype=float)
    # Euler's errors on a cubic partly cancel, so Heun needs a shorter step to match them there.
    on_cubic = 2 * math.sqrt(_CUBIC_TOLERANCE) / np.maximum(scales.cubic_rate, 1e-100)
    longest = np.fmin(accurate_step(scales, scheme), on_cubic)
    _, exponent = np.frexp(np.clip(longest, 1e-100, BASE_STEP))
    steps: Floats = np.ldexp(0.5, exponent)
    return steps


def is_coarse(cells: Cells, scales: Scales, scheme: int, steps: Floats) -> Bools:
    """Whether a step may bias the spread by more than about 1%. The map has no bias."""
    allowance = 8 if scheme == EULER else 3
    is_long = steps > allowance * accurate_step(scales, scheme)
    return is_long & cells.is_stationary & (scheme >= EULER)


def is_unstable(cells: Cells, mispricing: Floats, steps: Floats) -> Bools:
    """Whether, from here, each step overshoots by more than it corrects."""
    with np.errstate(all="ignore"):
        rate = np.maximum(cells.kappa + cells.kappa3 * mispricing * mispricing, cells.alpha)
        return ~(rate * steps < 2)


def _noise_level(dt: float) -> int:
    """How often the base step was halved. Any other step has noise of its own, at level 0."""
    fraction, exponent = math.frexp(BASE_STEP / dt)
    return min(max(exponent - 1, 0), 62) if fraction == 0.5 else 0


def tiles(
    cells: Cells,
    seeds: Seeds,
    steps: Floats,
    wanted: Bools,
    lingers: Bools,
) -> Iterator[Tile]:
    """Cover the `wanted` cells. Lanes share a seed where they can, since they then share noise.

    A tile takes as long as its slowest lane, so the cells that `lingers` marks go together.
    """
    order = np.lexsort((seeds, lingers))
    parameters = np.array(cells)
    for dt in np.unique(steps[wanted]).tolist():
        group = order[(wanted & (steps == dt))[order]]
        for first in range(0, len(group), TILE):
            members = group[first : first + TILE]
            lanes = members[np.minimum(np.arange(TILE), len(members) - 1)]
            state = aligned_zeros(ROWS, TILE)
            state[: VALUE_NOISE + 1] = parameters[:, lanes]
            state[VALUE_NOISE - 1 : VALUE_NOISE + 1] *= math.sqrt(dt)
            moving = lanes[: math.ceil(len(members) / WIDTH) * WIDTH]
            yield Tile(members, lanes, dt, state, brownian(seeds[moving], _noise_level(dt)))

"""The draws of `numpy.random.default_rng(seed).standard_normal`, several times faster.

NumPy calls a function for each random word, and branches on each draw's sign. This is the same
generator (O'Neill's PCG64) and the same ziggurat (Marsaglia and Tsang's), in one loop. With
numba's Generator in its place, default Hessians over many seeds take a quarter longer, and long
ones up to half.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import uint64
from numba.np.random import _constants as ziggurat
from numpy.typing import NDArray

from sweeplab.numerics.compile.elementary import from_bits, to_bits
from sweeplab.numerics.compile.jit import inlined, lane_kernel
from sweeplab.numerics.compile.lanes import intrinsic

State = tuple[Any, Any, Any, Any]  # the high and low words of a 128-bit number, and of its step

_HIGH, _LOW = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)  # of the multiplier
_INSIDE, _WIDTHS, _HEIGHTS = ziggurat.ki_double, ziggurat.wi_double, ziggurat.fi_double
_TAIL, _TAIL_SCALE = ziggurat.ziggurat_nor_r, ziggurat.ziggurat_nor_inv_r
_DRAWS_HELD = 2**21  # a longer run draws its early rows twice instead


def first_state(seed: int) -> NDArray[np.uint64]:
    numbers = np.random.PCG64(seed).state["state"]
    return np.array([*divmod(numbers["state"], 2**64), *divmod(numbers["inc"], 2**64)], np.uint64)


@intrinsic
def _high_product(typing: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.mul(*(builder.zext(value, ir.IntType(128)) for value in values))
        return builder.trunc(builder.lshr(product, product.type(64)), ir.IntType(64))

    return uint64(uint64, uint64), generate


@inlined
def _next_word(state: State) -> tuple[np.uint64, State]:
    high, low, high_step, low_step = state
    high = high * _LOW + (low * _HIGH + _high_product(low, _LOW) + high_step)
    low = low * _LOW + low_step
    high += np.uint64(low < low_step)
    folded, turn = high ^ low, high >> np.uint64(58)
    return (folded >> turn) | (folded << (-turn & np.uint64(63))), (high, low, high_step, low_step)


@inlined
def _uniform(state: State) -> tuple[float, State]:
    word, state = _next_word(state)
    return float(word >> np.uint64(11)) * 2.0**-53, state


@inlined
def _normal(state: State) -> tuple[float, State]:
    while True:
        word, state = _next_word(state)
        layer, position = word & np.uint64(255), (word >> np.uint64(9)) & np.uint64(2**52 - 1)
        size, sign = np.int64(position) * _WIDTHS[layer], word >> np.uint64(8)
        if position < _INSIDE[layer]:
            break
        if layer == 0:
            excess, bound = 1.0, 0.0
            while bound <= excess * excess:
                first, state = _uniform(state)
                second, state = _uniform(state)
                excess, bound = -_TAIL_SCALE * math.log1p(-first), -2 * math.log1p(-second)
            size, sign = _TAIL + excess, position >> np.uint64(8)
            break
        floor, ceiling = _HEIGHTS[layer], _HEIGHTS[layer - np.uint64(1)]
        share, state = _uniform(state)
        if floor + (ceiling - floor) * share < math.exp(-0.5 * size * size):
            break
    return from_bits(to_bits(size) | (sign << np.uint64(63))), state


@lane_kernel
def fill_normal(states: NDArray[np.uint64], out: NDArray[np.float64], count: int) -> None:
    """Put the next `count` draws from each row of `states` at the start of that row of `out`."""
    for row in range(len(out)):
        state = states[row, 0], states[row, 1], states[row, 2], states[row, 3]
        for index in range(count):
            out[row, index], state = _normal(state)
        states[row, 0], states[row, 1] = state[0], state[1]


def normal_rows(seeds: list[int], rows: int, lengths: list[int]) -> Iterator[NDArray[np.float64]]:
    """Each seed's `default_rng(seed).standard_normal((rows, sum(lengths)))`, piece by piece.

    A piece has shape (rows, seeds, length or more), and is overwritten by the next.
    """
    room, total = np.empty((rows, len(seeds), max(lengths))), sum(lengths)
    states = np.array([[first_state(seed) for seed in seeds]] * max(rows, 1))
    # A row starts where the one before ends, which only drawing that can tell.
    fits = (rows - 1) * len(seeds) * total <= _DRAWS_HELD
    held = np.empty((max(rows - 1, 0) * fits, len(seeds), total))
    for row in range(1, rows):
        states[row] = states[row - 1]
        for length in [total] if fits else lengths:
            fill_normal(states[row], held[row - 1] if fits else room[0], length)
    for length, end in zip(lengths, itertools.accumulate(lengths), strict=True):
        room[: len(held), :, :length] = held[..., end - length : end]
        for row in range(len(held), rows):
            fill_normal(states[row], room[row], length)
        yield room

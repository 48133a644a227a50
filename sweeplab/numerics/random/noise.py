"""Counter-based noise: a draw is a function of (seed, index, stream), and there is no state.

Any draw can be made at any time, in any vector lane. The generator is Philox4x32-10 (Salmon and
others, 2011), followed by the Box–Muller transform.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.compile.elementary import from_bits, log, to_bits
from sweeplab.numerics.compile.jit import inlined, kernel

_HALF = np.uint64(32)
_LOW = np.uint64(2**32 - 1)
_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = np.uint64(0x9E3779B9), np.uint64(0xBB67AE85)
_ONE = np.float64(1).view(np.uint64)


@inlined
def philox(seed: np.uint64, index: np.uint64, stream: np.uint64) -> tuple[np.uint64, np.uint64]:
    """128 random bits. `index` and `seed` form Philox's counter, and `stream` is its key."""
    c0, c2, k0 = index, seed, stream
    c1, c3, k1 = c0 >> _HALF, c2 >> _HALF, k0 >> _HALF
    for _ in range(10):  # only the low half of each word counts
        p0, p1 = (c0 & _LOW) * _MULTIPLIERS[0], (c2 & _LOW) * _MULTIPLIERS[1]
        c0, c1, c2, c3 = (p1 >> _HALF) ^ c1 ^ k0, p1, (p0 >> _HALF) ^ c3 ^ k1, p0
        k0, k1 = k0 + _KEY_STEPS[0], k1 + _KEY_STEPS[1]
    return (c0 & _LOW) | (c1 << _HALF), (c2 & _LOW) | (c3 << _HALF)


@inlined
def random_words(seed: int, index: int, stream: int) -> tuple[np.uint64, np.uint64]:
    """`philox` for ordinary integers."""
    return philox(np.uint64(seed), np.uint64(index), np.uint64(stream))


@inlined
def uniform(word: np.uint64) -> float:
    """A number in [0, 1), from the high 52 bits of a random word."""
    between_one_and_two: float = from_bits((word >> np.uint64(12)) | _ONE)
    return between_one_and_two - 1.0


@inlined
def box_muller(first: np.uint64, second: np.uint64) -> tuple[float, float]:
    """Turn two random words into two independent standard normal draws."""
    radius = math.sqrt(-2.0 * log(1.0 - uniform(first)))
    # Half of an angle in the right half plane; a spare bit then picks the side.
    h = (uniform(second) - 0.5) * (math.pi / 2)
    q = h * h
    tail = 1 / 362880 + q * (-1 / 39916800 + q * (1 / 6227020800))
    sine = h * (1 + q * (-1 / 6 + q * (1 / 120 + q * (-1 / 5040 + q * tail))))
    tail = 1 / 40320 + q * (-1 / 3628800 + q * (1 / 479001600))
    cosine = 1 + q * (-1 / 2 + q * (1 / 24 + q * (-1 / 720 + q * tail)))
    chord = 2.0 * radius * sine
    return from_bits(to_bits(radius - chord * sine) ^ (second << np.uint64(63))), chord * cosine


@inlined
def normal_pair(seed: int, index: int, stream: int) -> tuple[float, float]:
    """Two independent standard normal draws."""
    first, second = random_words(seed, index, stream)
    return box_muller(first, second)


@kernel
def _fill(seed: int, start: int, stream: int, out: NDArray[np.float64]) -> None:
    for i in range(out.shape[1]):
        out[0, i], out[1, i] = normal_pair(seed, start + i, stream)


def normal_pairs(seed: int, count: int, *, start: int = 0, stream: int = 0) -> NDArray[np.float64]:
    """The draws from index `start` on, with shape (2, count). `start` may be negative."""
    out = np.empty((2, count))
    _fill(int(seed), int(start), int(stream), out)
    return out

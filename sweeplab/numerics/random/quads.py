"""Four normal draws from one call of Philox, in lanes, at a third of the cost of two pairs.

Box and Muller's transform runs in single precision, as it does on graphics cards. A draw is good to
about 1e-7, and reaches 6.7 standard deviations, beyond which the normal law has a mass of 1e-11.
"""

import math
from typing import Any

import numpy as np
from numba import float32, float64, int32

from sweeplab.numerics.compile.jit import inlined
from sweeplab.numerics.compile.lanes import converted, reinterpreted
from sweeplab.numerics.random.noise import philox

_ONE, _ROOT_HALF = (int(np.float32(x).view(np.int32)) for x in (1, math.sqrt(0.5)))
_FRACTION_BITS = 23


@inlined
def _pair(first: Any, second: Any) -> tuple[Any, Any]:
    """Two draws from the low 32 bits of two words."""
    u = (converted(converted(first, int32), float32) + 0.5) * 2.0**-32
    # u = 2**k f with f between √½ and √2, and log f = 2 artanh s.
    shifted = reinterpreted(u, int32) + (_ONE - _ROOT_HALF)
    k = converted(shifted >> _FRACTION_BITS, float32) - 127.0
    f = reinterpreted((shifted & (2**_FRACTION_BITS - 1)) + _ROOT_HALF, float32)
    s = (f - 1.0) / (f + 1.0)
    q = s * s
    square = k * (-2 * math.log(2)) - s * (4 + q * (4 / 3 + q * (4 / 5 + q * (4 / 7))))
    radius = math.sqrt(square)
    # Half of an angle in the right half plane; a spare bit then picks the side.
    bits = converted(second, int32)
    h = reinterpreted((bits >> (32 - _FRACTION_BITS)) | _ONE, float32) - (1.5 - 2.0**-24)
    h = h * (math.pi / 2)
    q = h * h
    sine = h * (1 + q * (-1 / 6 + q * (1 / 120 + q * (-1 / 5040 + q * (1 / 362880)))))
    cosine = 1 + q * (-1 / 2 + q * (1 / 24 + q * (-1 / 720 + q * (1 / 40320))))
    chord = 2.0 * radius * sine
    across = reinterpreted(reinterpreted(radius - chord * sine, int32) ^ (bits << 31), float32)
    return converted(across, float64), converted(chord * cosine, float64)


@inlined
def normal_quad(seeds: Any, indices: Any, stream: np.uint64) -> tuple[Any, Any, Any, Any]:
    one, other = philox(seeds, indices, stream)
    low, high = _pair(one, other), _pair(one >> np.uint64(32), other >> np.uint64(32))
    return low[0], low[1], high[0], high[1]

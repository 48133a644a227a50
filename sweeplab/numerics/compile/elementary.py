"""Elementary functions without branches or library calls, for single numbers or lanes."""

import math
from typing import Any

import numpy as np
from numba import float64, uint64

from sweeplab.numerics.compile.jit import inlined
from sweeplab.numerics.compile.lanes import (
    any_lane,
    intrinsic,
    is_lanes,
    multiply_add,
    shaped_like,
    where,
)

_LN2 = math.log(2)
# Adding this rounds to an integer k, and leaves the exponent field of 2**k / 2 in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1022
_UNREDUCED = 0.03  # just under (ln 2 / 4)²
FRACTION_BITS = np.uint64(52)
_FRACTION_MASK = np.uint64(2**52 - 1)
_ONE = np.float64(1).view(np.uint64)
_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.uint64)
_TWO_TO_52 = np.float64(2**52).view(np.uint64)


def _bitcast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], context.get_value_type(signature.return_type))


@intrinsic
def to_bits(typing: Any, value: Any) -> Any:
    return shaped_like(value, uint64)(shaped_like(value, float64)), _bitcast


@intrinsic
def from_bits(typing: Any, value: Any) -> Any:
    return shaped_like(value, float64)(shaped_like(value, uint64)), _bitcast


@inlined
def _pade(r: float) -> tuple[float, float]:
    """The odd and even parts of Padé's [5/5] formula, exp(2r) = (even + odd) / (even − odd)."""
    square = r * r
    return ((square + 105.0) * square + 945.0) * r, (15.0 * square + 420.0) * square + 945.0


@inlined
def tanh(x: float) -> float:
    """The hyperbolic tangent, to 3e-15 of its value. NaN stays NaN."""
    if is_lanes(x) and not any_lane(x * x > _UNREDUCED):  # the same bits as below, where k = 0
        odd, even = _pade(x)
        return odd / even
    capped = where(x > 20.0, 20.0, x)
    y: float = where(capped < -20.0, -20.0, capped)
    # exp(2y) = 2**k exp(2r)
    rounded = y * (2 / _LN2) + _ROUNDER
    odd, even = _pade(y - (rounded - _ROUNDER) * (_LN2 / 2))
    excess: float = from_bits(to_bits(rounded) << FRACTION_BITS) - 0.5  # (2**k − 1) / 2
    both = even + odd
    ratio: float = multiply_add(excess, both, odd) / multiply_add(excess, both, even)
    return ratio


@inlined
def exp(x: float) -> float:
    """The exponential, to 4e-14 of its value, of `x` held within ±300. NaN counts as −300.

    A product of two results is therefore always a normal number.
    """
    capped = where(x > 300.0, 300.0, x)
    y: float = where(capped > -300.0, capped, -300.0)
    # exp(y) = 2**k exp(r), by the same rounding and the same formula of Padé's as in `tanh`.
    rounded = y * (1 / _LN2) + _ROUNDER
    r = y - (rounded - _ROUNDER) * _LN2
    half_power: float = from_bits(to_bits(rounded) << FRACTION_BITS)
    square = r * r
    even = (30.0 * square + 3360.0) * square + 30240.0
    odd = ((square + 420.0) * square + 15120.0) * r
    return 2.0 * half_power * (even + odd) / (even - odd)


@inlined
def log(x: float) -> float:
    """The natural logarithm of a positive, finite, normal number, to 1e-15 of its value."""
    # x = 2**k f with f between √½ and √2, and log f = 2 artanh s.
    shifted = to_bits(x) + (_ONE - _ROOT_HALF)
    k: float = from_bits((shifted >> FRACTION_BITS) | _TWO_TO_52) - (2.0**52 + 1023)
    f: float = from_bits((shifted & _FRACTION_MASK) + _ROOT_HALF)
    s = (f - 1.0) / (f + 1.0)
    q = s * s
    tail = 2 / 11 + q * (2 / 13 + q * (2 / 15 + q * (2 / 17 + q * (2 / 19))))
    return k * _LN2 + s * (2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * tail)))))

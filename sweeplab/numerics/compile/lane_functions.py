"""NumPy's functions in lanes, over their whole range: overflow gives inf, and NaN stays NaN."""

import math

from sweeplab.numerics.compile import elementary
from sweeplab.numerics.compile.elementary import from_bits, to_bits
from sweeplab.numerics.compile.jit import inlined
from sweeplab.numerics.compile.lanes import multiply_add, where

_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_LN2, _LN2_REST = math.log(2), 2.3190468138462996e-17
_PI_REST = 1.2246467991473532e-16  # what `math.pi` lacks
_TINY = 2.0**-1022


@inlined
def exp(x: float) -> float:
    """To 1e-15 of its value. Results under 1e-307 are zero."""
    rounded = multiply_add(x, 1 / _LN2, _ROUNDER + 1022)
    k = rounded - (_ROUNDER + 1022)
    r = multiply_add(k, -_LN2_REST, multiply_add(k, -_LN2, x))
    # Taylor's series in its even and odd halves, which a processor works on side by side.
    q = r * r
    even = 1 / 12 + q * (1 / 360 + q * (1 / 20160 + q * (1 / 1814400 + q * (1 / 239500800))))
    odd = 1 / 3 + q * (1 / 60 + q * (1 / 2520 + q * (1 / 181440 + q * (1 / 19958400))))
    twice = 2.0 + (r + r + q * (1.0 + q * even + r * odd))
    value = twice * from_bits(to_bits(rounded) << elementary.FRACTION_BITS)
    whole: float = where(x < -707.0, 0.0, where(x > 709.782712893384, math.inf, value))
    return whole


@inlined
def expit(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@inlined
def log(x: float) -> float:
    is_tiny = x < _TINY
    value = elementary.log(where(is_tiny, x * 2.0**64, x)) - where(is_tiny, 64 * _LN2, 0.0)
    edge = where(x == 0.0, -math.inf, where(x < 0.0, math.nan, x))
    whole: float = where(x > 0.0, where(x < math.inf, value, x), edge)
    return whole


@inlined
def _nearest(x: float) -> float:
    return (x + _ROUNDER) - _ROUNDER


@inlined
def _alternating(whole: float) -> float:
    """−1 for an odd whole number, and otherwise 1."""
    sign: float = where(_nearest(whole * 0.5) == whole * 0.5, 1.0, -1.0)
    return sign


@inlined
def power(x: float, p: float) -> float:
    size = exp(p * log(abs(x)))
    sign = where(x < 0.0, where(_nearest(p) == p, _alternating(p), math.nan), 1.0)
    whole: float = where(p == 0.0, 1.0, sign * size)
    return whole


@inlined
def _sine_less(x: float, half_turns: float) -> float:
    """sin(x − π · half_turns), where that angle is within ±π/2."""
    r: float = multiply_add(half_turns, -_PI_REST, multiply_add(half_turns, -math.pi, x))
    q = r * r
    tail = -1 / 1307674368000 + q * (1 / 355687428096000 + q * (-1 / 121645100408832000))
    middle = 1 / 362880 + q * (-1 / 39916800 + q * (1 / 6227020800 + q * tail))
    value = r + r * q * (-1 / 6 + q * (1 / 120 + q * (-1 / 5040 + q * middle)))
    whole: float = where(abs(x) < 1e15, value, math.nan)  # beyond, an angle has no digits left
    return whole


@inlined
def sin(x: float) -> float:
    half_turns = _nearest(x * (1 / math.pi))
    return _alternating(half_turns) * _sine_less(x, half_turns)


@inlined
def cos(x: float) -> float:
    half_turns = _nearest(x * (1 / math.pi) + 0.5)
    return _alternating(half_turns) * _sine_less(x, half_turns - 0.5)


@inlined
def arctan(x: float) -> float:
    """To 1e-15 of its value."""
    # The angle is measured from the nearest of 0, π/4 and π/2, and so stays within ±π/8.
    size = abs(x)
    is_far, is_near = size > math.sqrt(2) + 1, size < math.sqrt(2) - 1
    rise = where(is_far, -1.0, where(is_near, size, size - 1.0))
    run = where(is_far, size, where(is_near, 1.0, size + 1.0))
    t = rise / run
    q = t * t
    # Gauss's continued fraction to ten terms, less its leading one.
    above = 4583103525 + q * (9253504260 + q * (6133777650 + q * (1476060300 + q * 93310425.0)))
    tail = 34114830750 + q * (14047283250 + q * (2341213875 + q * 108056025.0))
    small = t - t * q * above / (13749310575 + q * (36010099125 + q * tail))
    angle = where(is_far, math.pi / 2, where(is_near, 0.0, math.pi / 4)) + small
    signed: float = where(x < 0.0, -angle, angle)
    return signed

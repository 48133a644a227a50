"""The operations that a graph may hold, under NumPy's names, each with its derivative."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Primitive(NamedTuple):
    evaluate: Callable[..., Any]  # on arrays
    arity: int
    # The partial derivatives, from the result and then the arguments. None where all are zero.
    slopes: Callable[..., tuple[Any, ...]] | None


def _special(name: str) -> Callable[..., Any]:
    def evaluate(x: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(x)

    return evaluate


def _truth(test: np.ufunc) -> Primitive:
    return Primitive(lambda *args: 1.0 * test(*args), test.nin, None)


def _smooth(function: Callable[..., Any], slope: Callable[[Any, Any], Any]) -> Primitive:
    return Primitive(function, 1, lambda y, x: (slope(y, x),))


def _power_slopes(y: Any, x: Any, p: Any) -> tuple[Any, Any]:
    return np.where(x == 0, p == 1, p * y / x), np.where(x == 0, 0, y * np.log(abs(x)))


_BELL = 2 / math.sqrt(math.pi)

PRIMITIVES: dict[str, Primitive] = {
    "add": Primitive(np.add, 2, lambda y, a, b: (1, 1)),
    "subtract": Primitive(np.subtract, 2, lambda y, a, b: (1, -1)),
    "multiply": Primitive(np.multiply, 2, lambda y, a, b: (b, a)),
    "divide": Primitive(np.divide, 2, lambda y, a, b: (1 / b, -y / b)),
    "power": Primitive(np.power, 2, _power_slopes),
    "arctan2": Primitive(
        np.arctan2, 2, lambda y, a, b: (b / (a * a + b * b), -a / (a * a + b * b))
    ),
    # These three pass on the derivative of the branch that they take; see `calculus.tangent`.
    "where": Primitive(lambda c, a, b: np.where(c != 0, a, b), 3, None),
    "maximum": Primitive(np.maximum, 2, None),
    "minimum": Primitive(np.minimum, 2, None),
    "negative": _smooth(np.negative, lambda y, x: -1),
    "absolute": _smooth(np.absolute, lambda y, x: np.where(x < 0, -1, 1)),
    # An infinite slope would turn the usual sqrt(maximum(x, 0)) into NaN.
    "sqrt": _smooth(np.sqrt, lambda y, x: np.where(y == 0, 0, 0.5 / y)),
    "exp": _smooth(np.exp, lambda y, x: y),
    "expm1": _smooth(np.expm1, lambda y, x: y + 1),
    "log": _smooth(np.log, lambda y, x: 1 / x),
    "log1p": _smooth(np.log1p, lambda y, x: 1 / (1 + x)),
    "expit": _smooth(_special("expit"), lambda y, x: y * (1 - y)),
    "sin": _smooth(np.sin, lambda y, x: np.cos(x)),
    "cos": _smooth(np.cos, lambda y, x: -np.sin(x)),
    "sinh": _smooth(np.sinh, lambda y, x: np.cosh(x)),
    "cosh": _smooth(np.cosh, lambda y, x: np.sinh(x)),
    "tanh": _smooth(np.tanh, lambda y, x: 1 - y * y),
    "arcsin": _smooth(np.arcsin, lambda y, x: 1 / np.sqrt(1 - x * x)),
    "arccos": _smooth(np.arccos, lambda y, x: -1 / np.sqrt(1 - x * x)),
    "arctan": _smooth(np.arctan, lambda y, x: 1 / (1 + x * x)),
    "arcsinh": _smooth(np.arcsinh, lambda y, x: 1 / np.sqrt(x * x + 1)),
    "arccosh": _smooth(np.arccosh, lambda y, x: 1 / np.sqrt(x * x - 1)),
    "arctanh": _smooth(np.arctanh, lambda y, x: 1 / (1 - x * x)),
    "erf": _smooth(_special("erf"), lambda y, x: _BELL * np.exp(-x * x)),
    "erfc": _smooth(_special("erfc"), lambda y, x: -_BELL * np.exp(-x * x)),
    "floor": Primitive(np.floor, 1, None),
    "rint": Primitive(np.rint, 1, None),
    "sign": Primitive(np.sign, 1, None),
    "less": _truth(np.less),
    "less_equal": _truth(np.less_equal),
    "equal": _truth(np.equal),
    "logical_and": _truth(np.logical_and),
    "logical_or": _truth(np.logical_or),
    "logical_not": _truth(np.logical_not),
}

JUMPS = "floor", "rint", "sign", "less", "less_equal", "equal"

# Functions that are recorded as their definitions.
SHORTHANDS: dict[str, Callable[..., Any]] = {
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "fabs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "float_power": lambda x, p: x**p,
    "cbrt": lambda x: np.sign(x) * abs(x) ** (1 / 3),
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "exp2": lambda x: np.exp(math.log(2) * x),
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "logaddexp": lambda a, b: np.where(
        a < b, b + np.log1p(np.exp(a - b)), a + np.log1p(np.exp(b - a))
    ),
    "logit": lambda p: np.log(p / (1 - p)),
    "ndtr": lambda x: (-x * math.sqrt(0.5)).erfc() / 2,
    "tan": lambda x: np.sin(x) / np.cos(x),
    "ceil": lambda x: -np.floor(-x),
    "trunc": lambda x: np.sign(x) * np.floor(abs(x)),
    "floor_divide": lambda a, b: np.floor(a / b),
    "remainder": lambda a, b: a - b * np.floor(a / b),
    "fmod": lambda a, b: a - b * np.trunc(a / b),
    "copysign": lambda a, b: np.where(b < 0, -abs(a), abs(a)),
    "heaviside": lambda x, middle: np.where(x == 0, middle, x > 0),
    "fmax": lambda a, b: np.where((a < b) | (a != a), b, a),
    "fmin": lambda a, b: np.where((b < a) | (a != a), b, a),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "not_equal": lambda a, b: ~(a == b),
    "isnan": lambda x: x != x,
    "isfinite": lambda x: abs(x) < math.inf,
    "bitwise_and": lambda a, b: a & b,
    "bitwise_or": lambda a, b: a | b,
    "invert": lambda x: ~x,
    "logical_xor": lambda a, b: ~a != ~b,
}

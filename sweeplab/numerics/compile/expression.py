"""Expressions: values that record the arithmetic done to them, and so form a graph.

Code written for numbers runs on expressions unchanged, NumPy's functions included. A truth value is
the number 0 or 1.
"""

import functools
import hashlib
import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from sweeplab.numerics.compile.operations import PRIMITIVES, SHORTHANDS

_MOST = np.finfo(float).max
_REDUCTIONS: dict[str, np.ufunc] = {"any": np.logical_or, "all": np.logical_and}
_REDUCTIONS |= {"max": np.maximum, "amax": np.maximum, "min": np.minimum, "amin": np.minimum}


class UntraceableError(Exception):
    """Something was done to an expression that a graph cannot hold. The message gives the fix."""


def _operator(name: str, *, reflected: bool = False) -> Callable[..., "Expr"]:
    def method(*operands: Any) -> Any:
        return _elementwise(name, operands[::-1] if reflected else operands)

    return method


def _refusal(message: str) -> Callable[..., NoReturn]:
    def method(*_: object, **__: object) -> NoReturn:
        raise UntraceableError(message)

    return method


class Expr:
    """One node of a graph. Equal formulae have equal keys, in every process."""

    __slots__ = "args", "is_infinitesimal", "key", "op", "value"

    def __init__(self, op: str, args: tuple["Expr", ...] = (), value: Any = None) -> None:
        self.op, self.args, self.value = op, args, value
        content = f"{op} {value!r} ".encode() + b"".join(arg.key for arg in args)
        self.key: bytes = hashlib.blake2b(content, digest_size=16).digest()
        # Whether it holds dt or a Wiener increment, in which it must then stay linear.
        self.is_infinitesimal: bool = op == "increment" or any(a.is_infinitesimal for a in args)

    def equals(self, number: float) -> bool:
        """Whether this is that constant. `==` would build a comparison."""
        return self.op == "constant" and bool(self.value == number)

    def __repr__(self) -> str:
        return f"<{self.op} {self.key.hex()[:6] if self.args else self.value}>"

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __pow__, __rpow__ = _operator("power"), _operator("power", reflected=True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", reflected=True)
    __floordiv__ = _operator("floor_divide")
    __rfloordiv__ = _operator("floor_divide", reflected=True)
    __and__ = __rand__ = _operator("logical_and")
    __or__ = __ror__ = _operator("logical_or")
    __xor__ = __rxor__ = _operator("logical_xor")
    __neg__, __pos__, __abs__ = _operator("negative"), _operator("positive"), _operator("absolute")
    __invert__ = _operator("logical_not")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]

    __bool__ = _refusal(
        "This needs one yes or no, but a model runs many cells at once. Write "
        "np.where(condition, a, b) for `if`, np.maximum and np.minimum for max and min, and & | ~ "
        "for and, or, not. To gather values in an array, use np.stack([a, b])."
    )
    __float__ = _refusal(
        "This needs a plain number, but a model runs many cells at once. Use NumPy's function, "
        "such as np.exp for math.exp, and gather values with np.stack([a, b]), not in np.zeros."
    )
    __index__ = __int__ = __round__ = _refusal(
        "A loop's length or an index must be a fixed number, not a state or a parameter. "
        "To round a value, use np.floor or np.rint."
    )

    def astype(self, kind: type) -> "Expr":
        return self != 0 if kind is bool else apply("trunc", self) if kind is int else self

    def __getattr__(self, name: str) -> Callable[..., "Expr"]:
        """On an array of objects, `np.exp` calls each one's method `exp`."""
        if name not in PRIMITIVES and name not in SHORTHANDS:
            raise AttributeError(f"A model's values have no {name!r}. Use NumPy's functions")
        return functools.partial(_operator(name), self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        return _array_function(function, args, options)


class Vector(np.ndarray[Any, Any]):
    """An array of expressions, on which NumPy's comparisons and maxima are recorded too."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return _ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        return _array_function(function, args, options)


def _plain(value: Any) -> Any:
    """Objects in ordinary arrays, so that NumPy does not hand the call back to us."""
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    return np.asarray(value, dtype=object) if isinstance(value, Expr | Vector) else value


def _recorded(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(Vector) if value.ndim else value.item()
    return value


def _elementwise(name: str, operands: Iterable[Any]) -> Any:
    operands = tuple(operands)
    if any(isinstance(operand, np.ndarray | list | tuple) for operand in operands):
        each = np.frompyfunc(functools.partial(apply, name), len(operands), 1)
        return _recorded(each(*_plain(operands)))
    return apply(name, *operands)


def _ufunc(ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any]) -> Any:
    each = np.frompyfunc(functools.partial(apply, ufunc.__name__), ufunc.nin, 1, identity=None)
    options = {name: _plain(value) for name, value in options.items() if name != "dtype"}
    function = ufunc if ufunc is np.matmul else each
    return _recorded(getattr(function, method)(*_plain(inputs), **options))


def _array_function(function: Any, args: Any, options: dict[str, Any]) -> Any:
    name = function.__name__
    if name == "where":
        return _elementwise(name, args)
    if name == "select":
        return _select(*args, **options)
    if name == "clip":
        return _clip(*args, **options)
    if name == "nan_to_num" and len(args) == 1 and {*options} <= {"nan"}:
        return _elementwise(
            "where", (np.isnan(args[0]), options.get("nan", 0), _clip(args[0], -_MOST, _MOST))
        )
    if name == "interp" and len(args) == 3 and not options:
        x, knots, heights = args
        pieces = zip(knots, knots[1:], heights, heights[1:], strict=False)
        return heights[0] + sum((d - c) * (_clip(x, a, b) - a) / (b - a) for a, b, c, d in pieces)
    if name in _REDUCTIONS:
        settings = options if args[1:] else {"axis": None} | options
        return _ufunc(_REDUCTIONS[name], "reduce", args, settings)
    if name == "nan_to_num":  # which would pass objects through unchanged
        raise UntraceableError("Write np.where(np.isnan(x), value, x) for this use of nan_to_num.")
    return _recorded(function(*_plain(args), **options))


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed([*zip(condlist, choicelist, strict=True)]):
        default = _elementwise("where", (condition, choice, default))
    return default


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for name, bounds in (("maximum", (a_min, min)), ("minimum", (a_max, max))):
        for bound in bounds:
            a = a if bound is None else _elementwise(name, (a, bound))
    return a


def symbol(name: str) -> Expr:
    return Expr("symbol", value=name)


def increment(name: str) -> Expr:
    """`dt` or a Wiener increment."""
    return Expr("increment", value=name)


def as_expr(value: Any) -> Expr:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, Expr):
        return value
    if not isinstance(value, numbers.Real | np.bool_):
        raise UntraceableError(f"A model computes with single real numbers, not with {value!r}.")
    return Expr("constant", value=float(value) + 0.0)


def apply(op: str, *operands: Any) -> Expr:
    """The node for a NumPy function, by its name. Terms that cannot matter are left out."""
    args = tuple(map(as_expr, operands))
    if op in SHORTHANDS:
        return as_expr(SHORTHANDS[op](*args))
    if op not in PRIMITIVES:
        known = ", ".join(sorted(n for n in {*PRIMITIVES, *SHORTHANDS} if len(n) < 8))
        raise UntraceableError(f"A model cannot use {op}. Build it from {known} and the like.")
    if all(arg.op == "constant" for arg in args):
        with np.errstate(all="ignore"):
            return as_expr(PRIMITIVES[op].evaluate(*(np.float64(arg.value) for arg in args)))
    if (simpler := _simplified(op, *args)) is not None:
        return as_expr(simpler)
    _require_linear(op, [arg.is_infinitesimal for arg in args])
    return Expr(op, args)


def where(condition: Any, chosen: Any, otherwise: Any) -> Expr:
    """`np.where`, with a type that says it gives an expression."""
    return apply("where", condition, chosen, otherwise)


def _simplified(op: str, a: Expr, b: Any = None, c: Any = None) -> Any:
    match op:
        case "add" if a.equals(0) or b.equals(0):
            return b if a.equals(0) else a
        case "subtract" if a.equals(0) or b.equals(0) or a.key == b.key:
            return -b if a.equals(0) else a if b.equals(0) else 0
        case "multiply":
            for factor, other in ((a, b), (b, a)):
                if factor.op == "constant" and factor.value in (0, 1, -1):
                    return factor.value and (other if factor.value == 1 else -other)
        case "divide" if a.equals(0) or b.equals(1):
            return a
        case "divide" if b.op == "divide" and b.args[0].key == a.key:
            return b.args[1]
        case "negative" if a.op == "negative":
            return a.args[0]
        case "where" if a.op == "constant" or b.key == c.key:
            return c if a.equals(0) else b
        case "power" if b.op == "constant" and (2 * b.value) % 1 == 0 and abs(b.value) <= 64:
            return _by_multiplication(a, b.value)
    return None


def _by_multiplication(base: Expr, exponent: float) -> Any:
    """A whole or half power."""
    if exponent < 0:
        return 1 / _by_multiplication(base, -exponent)
    if exponent % 1:
        return _by_multiplication(base, math.floor(exponent)) * apply("sqrt", base)
    if exponent < 2:
        return base if exponent else 1
    half = _by_multiplication(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _require_linear(op: str, infinitesimal: list[bool]) -> None:
    match op:
        case "add" | "subtract" | "negative":
            return
        case "multiply":
            is_linear = not all(infinitesimal)
        case "divide":
            is_linear = not infinitesimal[1]
        case "where":
            is_linear = not infinitesimal[0]
        case _:
            is_linear = not any(infinitesimal)
    if not is_linear:
        raise UntraceableError(
            "An increment must be linear in dt and the shocks: drift * dt + volatility * shock. "
            "A shock already has the variance dt, so it needs no np.sqrt(dt). For any other use of "
            "a step or a shock, write a discrete_model."
        )

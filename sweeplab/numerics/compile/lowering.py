"""Turn a graph into LLVM's instructions, for single numbers or for lanes.

Doing so inside one of numba's intrinsics spares it the typing of thousands of lines.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types

from sweeplab.numerics.compile import elementary, lane_functions
from sweeplab.numerics.compile.calculus import nodes
from sweeplab.numerics.compile.expression import Expr
from sweeplab.numerics.compile.lanes import Lanes, llvm_function

Instruction = tuple[str, Any]  # an operation and its arguments' places, a constant, or a name

_ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "=="}
_LOGIC = {"logical_and": "and_", "logical_or": "or_", "logical_not": "not_"}
_NATIVE = {"sqrt": "sqrt", "absolute": "fabs", "floor": "floor", "rint": "rint"}
_IN_LANES = {
    "tanh": elementary.tanh,
    "exp": lane_functions.exp,
    "expit": lane_functions.expit,
    "log": lane_functions.log,
    "power": lane_functions.power,
    "sin": lane_functions.sin,
    "cos": lane_functions.cos,
    "arctan": lane_functions.arctan,
}


def flatten(roots: Iterable[Expr]) -> tuple[tuple[Instruction, ...], list[int]]:
    """A graph as plain data, and the place of each root in it."""
    roots = list(roots)
    order = nodes(roots)
    place = {node.key: index for index, node in enumerate(order)}
    code = tuple((n.op, tuple(place[a.key] for a in n.args) if n.args else n.value) for n in order)
    return code, [place[root.key] for root in roots]


class Emitter:
    """Writes instructions for values of one numba type. A truth value stays a mask until used."""

    def __init__(self, context: Any, builder: Any, kind: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.real_type = context.get_value_type(kind)

    def emit(self, instruction: Instruction, values: list[Any], read: Callable[[str], Any]) -> Any:
        op, detail = instruction
        if op == "constant":
            return self._constant(detail)
        if op in ("symbol", "increment"):
            return read(detail)
        builder, args = self.builder, [values[place] for place in detail]
        if op in _LOGIC:
            return getattr(builder, _LOGIC[op])(*map(self._mask, args))
        if op == "where":
            return builder.select(self._mask(args[0]), *map(self.real, args[1:]))
        return self._on_reals(op, *map(self.real, args))

    def _on_reals(self, op: str, *args: Any) -> Any:
        builder = self.builder
        if op in _ARITHMETIC:
            return getattr(builder, _ARITHMETIC[op])(*args)
        if op in _COMPARISONS:
            return builder.fcmp_ordered(_COMPARISONS[op], *args)
        if op in _NATIVE:
            return llvm_function(_NATIVE[op])(builder, *args)
        if op in _IN_LANES:
            return self._call(_IN_LANES[op], self.kind, args)
        if op == "negative":
            return builder.fneg(*args)
        if op == "sign":
            one = llvm_function("copysign")(builder, self._constant(1.0), *args)
            return builder.select(
                builder.fcmp_ordered("!=", *args, self._constant(0.0)), one, *args
            )
        if op in ("maximum", "minimum"):  # NaN wins, as in NumPy
            a, b = args
            is_beaten = builder.fcmp_ordered("<" if op == "maximum" else ">", a, b)
            return builder.select(builder.or_(is_beaten, builder.fcmp_unordered("uno", b, b)), b, a)
        return self._lane_by_lane(getattr(math, op.replace("arc", "a")), args)

    def _constant(self, number: float) -> Any:
        is_lanes = isinstance(self.kind, Lanes)
        return ir.Constant(self.real_type, [number] * self.kind.width if is_lanes else number)

    def real(self, value: Any) -> Any:
        if value.type == self.real_type:
            return value
        return self.builder.select(value, self._constant(1.0), self._constant(0.0))

    def _mask(self, value: Any) -> Any:
        if value.type != self.real_type:
            return value
        return self.builder.fcmp_unordered("!=", value, self._constant(0.0))

    def _call(self, function: Any, kind: Any, args: Iterable[Any]) -> Any:
        args, typing = list(args), self.context.typing_context
        callee = typing.resolve_value_type(function)
        signature = callee.get_call_type(typing, (kind,) * len(args), {})
        return self.context.get_function(callee, signature)(self.builder, args)

    def _lane_by_lane(self, function: Any, args: tuple[Any, ...]) -> Any:
        """The rarer functions come from the C library."""
        if not isinstance(self.kind, Lanes):
            return self._call(function, types.float64, args)
        result = self._constant(0.0)
        for lane in map(ir.IntType(32), range(self.kind.width)):
            numbers = (self.builder.extract_element(arg, lane) for arg in args)
            value = self._call(function, types.float64, numbers)
            result = self.builder.insert_element(result, value, lane)
        return result

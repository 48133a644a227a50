"""A numba type that holds one number for each of `WIDTH` cells, and computes on all at once.

An inlined function written for single numbers compiles for lanes unchanged, provided that it
chooses with `where` instead of `if`. Unlike a loop left to LLVM's vectoriser, lanes always use
the widest vectors, and have no scalar remainder that might round differently.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

WIDTH = 16

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element}, {WIDTH})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


def aligned_zeros(*shape: int) -> NDArray[np.float64]:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    padded = np.zeros(size + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + size].reshape(shape)


def shaped_like(value: Any, element: Any) -> Any:
    """The numba type of lanes of `element` if `value` is lanes, and otherwise `element`."""
    return Lanes(element) if isinstance(value, Lanes) else element


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if isinstance(source, Lanes) or not isinstance(target, Lanes):
        return context.cast(builder, value, source, target)
    empty = ir.Constant(context.get_value_type(target), ir.Undefined)
    number = context.cast(builder, value, source, target.element)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lanes_among(*values: Any) -> Lanes | None:
    return next((value for value in values if isinstance(value, Lanes)), None)


def _define_operator(
    functions: tuple[Any, ...], on_reals: str | None, on_words: str | None
) -> None:
    """Let an operator join lanes with lanes or a number, by LLVM's instruction or comparison."""
    compares = on_reals in ("<", ">", "==")

    def result_type(left: Any, right: Any) -> Lanes | None:
        lanes = _lanes_among(left, right)
        return Lanes(types.boolean) if lanes and compares else lanes

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes: Any = _lanes_among(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        operands = [_convert(context, builder, *pair, lanes) for pair in pairs]
        if compares:
            return builder.fcmp_ordered(on_reals, *operands)
        instruction: Any = on_reals if lanes.element == types.float64 else on_words
        return getattr(builder, instruction)(*operands)

    for function in functions:
        type_callable(function)(lambda context: result_type)
        for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(function, *operands)(generate)


def _define_function(function: Any, generate: Callable[[Any, Any], Any]) -> None:
    type_callable(function)(lambda context: lambda value: _lanes_among(value))
    lower_builtin(function, Lanes)(lambda c, builder, s, values: generate(builder, *values))


def _llvm(name: str) -> Callable[[Any, Any], Any]:
    def call(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(value.type, [value.type])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, [value])

    return call


_define_operator((operator.add, operator.iadd), "fadd", "add")
_define_operator((operator.sub, operator.isub), "fsub", "sub")
_define_operator((operator.mul,), "fmul", "mul")
_define_operator((operator.truediv,), "fdiv", None)
_define_operator((operator.and_,), None, "and_")
_define_operator((operator.or_,), None, "or_")
_define_operator((operator.xor,), None, "xor")
_define_operator((operator.lshift,), None, "shl")
_define_operator((operator.rshift,), None, "lshr")
_define_operator((operator.lt,), "<", None)
_define_operator((operator.gt,), ">", None)
_define_operator((operator.eq,), "==", None)
_define_function(operator.neg, lambda builder, value: builder.fneg(value))
_define_function(abs, _llvm("fabs"))
_define_function(math.sqrt, _llvm("sqrt"))


@intrinsic
def where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise`, for floats or lane by lane."""
    result = shaped_like(condition, types.float64)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(values[0], *(_convert(context, builder, *p, result) for p in pairs))

    return result(condition, chosen, otherwise), generate


@intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.bitcast(values[0], ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(condition), generate


@intrinsic
def in_every_lane(typing: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _convert(context, builder, values[0], number, Lanes(number))

    return Lanes(number)(number), generate


def _row_address(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype))
    first = builder.gep(data, [builder.mul(row, row.type(WIDTH))])
    return builder.bitcast(first, vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    """One row of a C-contiguous array, read as if its shape were (rows, WIDTH)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row_address(context, builder, array, *values), align=8)

    return Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _row_address(context, builder, array, *values[:2]), align=8)
        return context.get_dummy_value()

    return types.void(array, types.intp, Lanes(array.dtype)), generate

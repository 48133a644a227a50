"""A numba type that holds one number for each of several cells, and computes on all at once.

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
from numba.core.errors import TypingError
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

WIDTH = 16

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
literal_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic(
    prefer_literal=True
)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int = WIDTH) -> None:
        self.element, self.width = element, width
        super().__init__(f"Lanes({element}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def aligned_zeros(*shape: int) -> NDArray[np.float64]:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    padded = np.zeros(size + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + size].reshape(shape)


def shaped_like(value: Any, element: Any) -> Any:
    """The numba type of lanes of `element` if `value` is lanes, and otherwise `element`."""
    return Lanes(element, value.width) if isinstance(value, Lanes) else element


def convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if isinstance(source, Lanes) or not isinstance(target, Lanes):
        return context.cast(builder, value, source, target)
    empty = ir.Constant(context.get_value_type(target), ir.Undefined)
    number = context.cast(builder, value, source, target.element)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), target.width)(None))


def _lanes_among(*values: Any) -> Lanes | None:
    return next((value for value in values if isinstance(value, Lanes)), None)


def _define_operator(
    functions: tuple[Any, ...], on_reals: str | None, on_words: str | None
) -> None:
    """Let an operator join lanes with lanes or a number, by LLVM's instruction or comparison."""
    compares = on_reals in ("<", ">", "==")

    def result_type(left: Any, right: Any) -> Lanes | None:
        lanes = _lanes_among(left, right)
        return shaped_like(lanes, types.boolean) if lanes and compares else lanes

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes: Any = _lanes_among(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        operands = [convert(context, builder, *pair, lanes) for pair in pairs]
        if compares:
            return builder.fcmp_ordered(on_reals, *operands)
        instruction: Any = on_reals if isinstance(lanes.element, types.Float) else on_words
        return getattr(builder, instruction)(*operands)

    for function in functions:
        type_callable(function)(lambda context: result_type)
        for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(function, *operands)(generate)


def _define_function(function: Any, generate: Callable[[Any, Any], Any]) -> None:
    type_callable(function)(lambda context: lambda value: _lanes_among(value))
    lower_builtin(function, Lanes)(lambda c, builder, s, values: generate(builder, *values))


def llvm_function(name: str) -> Callable[..., Any]:
    def call(builder: Any, *values: Any) -> Any:
        real = values[0].type
        lanes = f"v{real.count}" if isinstance(real, ir.VectorType) else ""
        bits = 32 if getattr(real, "element", real) == ir.FloatType() else 64
        kind = ir.FunctionType(real, [real] * len(values))
        function = cgutils.get_or_insert_function(
            builder.module, kind, f"llvm.{name}.{lanes}f{bits}"
        )
        return builder.call(function, values)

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
_define_function(abs, llvm_function("fabs"))
_define_function(math.sqrt, llvm_function("sqrt"))


@intrinsic
def where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise`, for floats or lane by lane."""
    result = shaped_like(condition, types.float64)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(values[0], *(convert(context, builder, *p, result) for p in pairs))

    return result(condition, chosen, otherwise), generate


@intrinsic
def multiply_add(typing: Any, factor: Any, other: Any, term: Any) -> Any:
    """`factor * other + term` in one instruction, which LLVM forgoes if a product is used twice."""
    result = shaped_like(_lanes_among(factor, other, term), types.float64)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return llvm_function("fmuladd")(
            builder, *(convert(context, builder, *p, result) for p in pairs)
        )

    return result(factor, other, term), generate


@intrinsic
def converted(typing: Any, lanes: Any, element: Any) -> Any:
    """The same numbers in another type. Whole numbers count as unsigned, and lose high bits."""
    result = Lanes(element.dtype, lanes.width)
    widening = "fpext" if isinstance(lanes.element, types.Float) else "uitofp"
    instruction = widening if isinstance(element.dtype, types.Float) else "trunc"

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(values[0], context.get_value_type(result))

    return result(lanes, element), generate


@intrinsic
def reinterpreted(typing: Any, lanes: Any, element: Any) -> Any:
    """The same bits as another type of that size."""
    result = Lanes(element.dtype, lanes.width)
    return result(lanes, element), lambda c, b, s, v: b.bitcast(v[0], c.get_value_type(result))


@intrinsic
def is_lanes(typing: Any, value: Any) -> Any:
    """A constant, so a branch on it leaves no trace in a loop over single numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.boolean, isinstance(value, Lanes))

    return types.boolean(value), generate


@intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.bitcast(values[0], ir.IntType(getattr(condition, "width", 1)))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(condition), generate


@intrinsic
def in_every_lane(typing: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return convert(context, builder, values[0], number, Lanes(number))

    return Lanes(number)(number), generate


@intrinsic
def as_lanes(typing: Any, numbers: Any) -> Any:
    """A tuple's numbers, one a lane."""
    result = Lanes(numbers.dtype, len(numbers))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.Constant(context.get_value_type(result), ir.Undefined)
        for lane, number in enumerate(cgutils.unpack_tuple(builder, values[0])):
            vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
        return vector

    return result(numbers), generate


@intrinsic
def in_lane(typing: Any, lanes: Any, lane: Any) -> Any:
    """The number in one lane."""
    return lanes.element(lanes, types.intp), lambda c, builder, s, v: builder.extract_element(*v)


def _row_address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    first = builder.gep(data, [builder.mul(values[1], values[1].type(lanes.width))])
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def _require_rows(array: Any) -> None:
    if array.layout != "C" or array.dtype.bitwidth != 64:
        raise TypingError(f"Lanes need a C-contiguous array of 64-bit numbers, not {array}.")


def loader(width: int) -> Callable[..., Any]:
    """`load` for lanes of another width."""

    def load(typing: Any, array: Any, row: Any) -> Any:
        """One row of a C-contiguous array, read as if its shape were (rows, width)."""
        _require_rows(array)
        lanes = Lanes(array.dtype, width)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_row_address(context, builder, signature, values, lanes), align=8)

        return lanes(array, types.intp), generate

    return intrinsic(load)


load = loader(WIDTH)


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    """The reverse of `load`."""
    _require_rows(array)
    lanes = Lanes(array.dtype, value.width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _row_address(context, builder, signature, values, lanes), align=8)
        return context.get_dummy_value()

    return types.void(array, types.intp, lanes), generate

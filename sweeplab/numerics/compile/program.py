"""Programs: graphs that a kernel takes as an argument, and runs on a tile of cells.

A program's numba type holds its whole graph. So a kernel is written once, is compiled anew for each
program, and is cached under that graph.

A tile is an array [row, lane] with one named row for each symbol, and one cell a lane. A stage of a
program maps rows to their new values, all of which it computes from the old ones.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, models, register_model, unbox
from numpy.typing import ArrayLike

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.calculus import evaluate, fold, is_name, names_in, nodes
from sweeplab.numerics.compile.expression import Expr, apply, as_expr, symbol
from sweeplab.numerics.compile.lanes import (
    Lanes,
    aligned_zeros,
    convert,
    intrinsic,
    literal_intrinsic,
)
from sweeplab.numerics.compile.lowering import Emitter, flatten
from sweeplab.numerics.compile.operations import JUMPS


class _Code(types.Dummy):  # type: ignore[misc]
    """The type of a program or a formula. Its values hold nothing."""

    def __init__(self, **content: Any) -> None:
        self.content = content
        super().__init__(f"Code_{hashlib.sha256(repr(content).encode()).hexdigest()[:32]}")


register_model(_Code)(models.OpaqueModel)
unbox(_Code)(lambda kind, value, c: NativeValue(c.context.get_dummy_value()))


class _Varies:
    """Whether a node depends on any of some symbols. Ask about arguments before their node."""

    def __init__(self, names: set[str]) -> None:
        self._names, self._known = names, dict[bytes, bool]()

    def __call__(self, node: Expr) -> bool:
        if node.key not in self._known:
            is_own = is_name(node) and node.value in self._names
            self._known[node.key] = is_own or any(map(self, node.args))
        return self._known[node.key]


def _gather_factors(roots: list[Expr], varies: _Varies) -> list[Expr]:
    """Rewrite x / a, a (b x) and a x − a y with one product each, where a and b never change."""
    # That changes the last bit, which `month % 12` or a comparison would turn into a jump.
    exact = {node.key for node in nodes(n for n in nodes(roots) if n.op in JUMPS)}

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if not varies(node) or node.key in exact or not args:
            return node
        op = node.op
        if op == "divide" and not varies(args[1]):
            op, args = "multiply", [args[0], 1 / args[1]]
        if op == "subtract" and args[0].op == args[1].op == "multiply":
            (one, x), (other, y) = (sorted(arg.args, key=varies) for arg in args)
            if one.key == other.key and not varies(one):
                op, args = "multiply", [one, x - y]
        if op == "multiply":
            factor, rest = sorted(args, key=varies)
            if not varies(factor) and rest.op == "multiply":
                inner, last = sorted(rest.args, key=varies)
                args = args if varies(inner) else [factor * inner, last]
        new = apply(op, *args)
        varies(new)  # now, while its arguments are known, lest a later question recurse deeply
        return new

    return fold(roots, visit)


class Program:
    """Named stages over one layout of rows.

    Parameters
    ----------
    stages
        Each maps the names of rows to their new values.
    inputs
        Symbols that are read from a second array at each run, such as shocks or data.
    leading
        Rows that come first, in this order, and that a kernel may read and write itself.
    lanes, width
        The cells in a tile, and those that one run handles.

    Any other symbol that no stage sets is a parameter. Whatever depends on parameters alone is
    computed once, by `fill`.
    """

    def __init__(
        self,
        stages: Mapping[str, Mapping[str, Any]],
        *,
        inputs: Sequence[str] = (),
        leading: Sequence[str] = (),
        lanes: int,
        width: int,
    ) -> None:
        self.lanes, self.width, self.inputs = lanes, width, tuple(inputs)
        moving = dict.fromkeys([*leading, *(row for stage in stages.values() for row in stage)])
        self._steady: dict[str, Expr] = {}
        code = {}
        for name, stage in stages.items():
            roots = self._hoist([*map(as_expr, stage.values())], {*moving, *inputs})
            instructions, places = flatten(roots)
            code[name] = instructions, tuple(zip(stage, places, strict=True))
        self._moving = tuple(moving)
        self.rows = {name: row for row, name in enumerate([*moving, *self._steady])}
        self.parameters = names_in(self._steady.values())
        self._numba_type_ = _Code(
            stages=code, rows=self.rows, inputs=self.inputs, lanes=lanes, width=width
        )

    def _hoist(self, roots: list[Expr], moving: set[str]) -> list[Expr]:
        """Give each largest part that never changes a row of its own."""
        varies = _Varies(moving)

        def row_for(node: Expr) -> Expr:
            if varies(node) or node.op == "constant":
                return node
            name = f"={node.key.hex()}"
            self._steady[name] = node
            return symbol(name)

        gathered = _gather_factors(roots, varies)
        made: dict[bytes, Expr] = {}
        for node in filter(varies, nodes(gathered)):
            args = (made[arg.key] if varies(arg) else row_for(arg) for arg in node.args)
            made[node.key] = Expr(node.op, tuple(args), node.value)
        return [made[root.key] if varies(root) else row_for(root) for root in gathered]

    def fill(self, values: Mapping[str, ArrayLike], cells: int) -> Floats:
        """The rows of so many cells, [row, cell]. Rows that move start at zero unless given."""
        table = np.zeros((len(self.rows), cells))
        for row, name in enumerate(self._moving):
            if name in values:
                table[row] = values[name]
        for row, value in enumerate(evaluate(self._steady.values(), values), len(self._moving)):
            table[row] = value
        return table

    def tiles(self, table: Floats) -> Floats:
        """Cut [row, cell] into [tile, row, lane]. The last cell fills the spare lanes."""
        count = -(-table.shape[1] // self.lanes)
        tiles = aligned_zeros(count, len(table), self.lanes)
        padded = table.take(np.arange(count * self.lanes), axis=1, mode="clip")
        tiles[...] = padded.reshape(len(table), count, self.lanes).swapaxes(0, 1)
        return tiles

    def read(self, tiles: Floats, names: Iterable[str], cells: int) -> Floats:
        """Some rows of every tile, as [name, cell]."""
        chosen = tiles[:, [self.rows[name] for name in names]].swapaxes(0, 1)
        return chosen.reshape(len(chosen), len(tiles) * self.lanes)[:, :cells]


@literal_intrinsic
def run(typing: Any, program: Any, stage: Any, tile: Any, vector: Any, inputs: Any, at: Any) -> Any:
    """Run a stage, named by a literal, on the lanes from `vector * width` of a C-ordered tile.

    `inputs` has one C-ordered row an input, and the lanes read `width` numbers from column `at`.
    """
    return _stage_code(program, stage, tile, inputs, is_shared=False)


@literal_intrinsic
def run_shared(
    typing: Any, program: Any, stage: Any, tile: Any, vector: Any, inputs: Any, at: Any
) -> Any:
    """`run`, with every lane reading the one number in column `at` of each input."""
    return _stage_code(program, stage, tile, inputs, is_shared=True)


def _stage_code(program: Any, stage: Any, tile: Any, inputs: Any, *, is_shared: bool) -> Any:
    if not isinstance(stage, types.StringLiteral) or {tile.layout, inputs.layout} != {"C"}:
        return None
    content = program.content
    instructions, stores = content["stages"][stage.literal_value]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emitter = Emitter(context, builder, Lanes(types.float64, content["width"]))
        number, as_lanes = values[3].type, emitter.real_type.as_pointer()
        rows, given = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (2, 4)
        )
        first = builder.gep(rows.data, [builder.mul(values[3], number(content["width"]))])
        length = cgutils.unpack_tuple(builder, given.shape)[-1]

        def address(name: str) -> Any:
            if name in content["inputs"]:
                row = builder.mul(length, number(content["inputs"].index(name)))
                return builder.gep(given.data, [builder.add(row, values[5])])
            return builder.gep(first, [number(content["rows"][name] * content["lanes"])])

        old: dict[str, Any] = {}

        def read(name: str) -> Any:
            if name in old:
                return old[name]
            if is_shared and name in content["inputs"]:
                one = builder.load(address(name))
                old[name] = convert(context, builder, one, types.float64, emitter.kind)
            else:
                old[name] = builder.load(builder.bitcast(address(name), as_lanes), align=8)
            return old[name]

        # Each row is stored as soon as it is known, which frees its register.
        made: list[Any] = []
        for name, place in stores:
            for instruction in instructions[len(made) : place + 1]:
                made.append(emitter.emit(instruction, made, read))
            read(name)  # a later value may need the old one; if none does, LLVM drops the load
            builder.store(
                emitter.real(made[place]), builder.bitcast(address(name), as_lanes), align=8
            )
        return context.get_dummy_value()

    return types.void(program, stage, tile, types.intp, inputs, types.intp), generate


@literal_intrinsic
def size_of(typing: Any, program: Any, what: Any) -> Any:
    """A program's "lanes", "width" or number of "inputs", as a constant that unrolls loops."""
    if not isinstance(what, types.StringLiteral):
        return None
    found = program.content[what.literal_value]
    size = found if isinstance(found, int) else len(found)
    return types.intp(program, what), lambda context, *_: context.get_constant(types.intp, size)


class Formula:
    """Expressions as a function of single numbers, for a kernel to `call`."""

    def __init__(self, arguments: Sequence[str], results: Iterable[Any]) -> None:
        instructions, places = flatten(map(as_expr, results))
        self._numba_type_ = _Code(arguments=(*arguments,), code=instructions, results=places)


@intrinsic
def call(typing: Any, formula: Any, arguments: Any) -> Any:
    """A formula's results as a tuple, from a tuple of floats."""
    content = formula.content
    results = types.UniTuple(types.float64, len(content["results"]))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emitter = Emitter(context, builder, types.float64)
        given = cgutils.unpack_tuple(builder, values[1])
        named = dict(zip(content["arguments"], given, strict=True))
        made: list[Any] = []
        for instruction in content["code"]:
            made.append(emitter.emit(instruction, made, named.__getitem__))
        return context.make_tuple(
            builder, results, [emitter.real(made[i]) for i in content["results"]]
        )

    return results(formula, types.UniTuple(types.float64, len(content["arguments"]))), generate

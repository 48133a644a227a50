"""Walk a graph: to substitute in it, differentiate it, or evaluate it with NumPy."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from sweeplab.numerics.compile.expression import Expr, apply, as_expr
from sweeplab.numerics.compile.operations import PRIMITIVES

T = TypeVar("T")
ZERO = as_expr(0)


def nodes(roots: Iterable[Expr]) -> list[Expr]:
    """Each distinct node once, after its arguments. Graphs are too deep for recursion."""
    found: dict[bytes, Expr] = {}
    waiting = [(root, False) for root in roots][::-1]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            found.setdefault(node.key, node)
        elif node.key not in found:
            waiting += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return list(found.values())


def fold(roots: Iterable[Expr], visit: Callable[[Expr, list[T]], T]) -> list[T]:
    """What `visit` makes of each root, given what it has made of a node's arguments."""
    roots = list(roots)
    made: dict[bytes, T] = {}
    for node in nodes(roots):
        made[node.key] = visit(node, [made[arg.key] for arg in node.args])
    return [made[root.key] for root in roots]


def is_name(node: Expr) -> bool:
    return node.op in ("symbol", "increment")


def names_in(roots: Iterable[Expr]) -> set[str]:
    return {node.value for node in nodes(roots) if is_name(node)}


def substitute(roots: Iterable[Expr], values: Mapping[str, Any]) -> list[Expr]:
    """Put numbers or expressions in place of named symbols, all at once."""

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if not args:
            return as_expr(values.get(node.value, node)) if is_name(node) else node
        is_same = all(new is old for new, old in zip(args, node.args, strict=True))
        return node if is_same else apply(node.op, *args)

    return fold(roots, visit)


def tangent(roots: Iterable[Expr], direction: Mapping[str, Any]) -> list[Expr]:
    """How the roots change when each named symbol changes as `direction` says."""

    def visit(node: Expr, changes: list[Expr]) -> Expr:
        if is_name(node):
            return as_expr(direction.get(node.value, 0))
        if all(change.equals(0) for change in changes):
            return ZERO
        # Choosing, unlike multiplying by zero, drops a NaN in the branch that is not taken.
        if node.op == "where":
            return apply("where", node.args[0], *changes[1:])
        if node.op in ("maximum", "minimum"):
            order = 1 if node.op == "minimum" else -1
            return apply("where", node.args[0] < node.args[1], *changes[::order])
        if node.op == "divide" and changes[1].key == node.args[1].key:
            return changes[0] / node.args[1] - node  # in logarithms, where a divisor may be inf
        slopes = PRIMITIVES[node.op].slopes
        if slopes is None:
            return ZERO
        pairs = zip(slopes(node, *node.args), changes, strict=True)
        return sum((slope * change for slope, change in pairs), ZERO)

    return fold(roots, visit)


def jacobian(roots: Sequence[Expr], names: Iterable[str]) -> list[list[Expr]]:
    """The derivative of each root (a row) in each named symbol (a column)."""
    columns = [tangent(roots, {name: 1}) for name in names]
    return [[column[row] for column in columns] for row in range(len(roots))]


def evaluate(roots: Iterable[Expr], values: Mapping[str, Any]) -> list[Any]:
    """The roots' values, from numbers or arrays that broadcast. A bad value is NaN, silently."""

    def visit(node: Expr, args: list[Any]) -> Any:
        if args:
            return PRIMITIVES[node.op].evaluate(*args)
        return np.asarray(values[node.value] if is_name(node) else node.value, dtype=float)

    with np.errstate(all="ignore"):
        return fold(roots, visit)

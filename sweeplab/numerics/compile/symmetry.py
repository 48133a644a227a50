"""Prove from the graph that a model is unchanged when some states and shocks change their sign.

Give each state and shock an unknown bit, set if it is flipped. A node's bit is then a sum of those
modulo 2, held here as a mask, and each operation puts linear conditions on them.
"""

import functools

from sweeplab.numerics.compile.calculus import fold, is_name, names_in, nodes
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import Expr

_ODD = "negative", "tanh", "sin", "sinh", "arcsin", "arctan", "arcsinh", "arctanh", "erf", "sign"
_EVEN = "absolute", "cos", "cosh"
_PARTIAL = "power", "sqrt", "log", "log1p", "arcsin", "arccos", "arccosh", "arctanh"

Parity = int | None  # None for zero, which is both even and odd


def _parity(node: Expr, args: list[Parity], conditions: list[int]) -> Parity:
    """Each mask that is added to `conditions` must sum to zero."""
    known = [arg for arg in args if arg is not None]
    if node.op in _ODD:
        return args[0]
    if node.op in ("multiply", "divide"):
        return known[0] ^ known[-1]
    if node.op == "where":
        conditions.append(known.pop(0))
    if node.op in ("add", "subtract", "where"):
        conditions.append(known[0] ^ known[-1])
        return known[0]
    if node.op not in _EVEN:
        conditions += known
    return None if node.equals(0) else 0


def _reduced(mask: int, basis: list[int]) -> int:
    for row in basis:
        mask = min(mask, mask ^ row)
    return mask


@functools.lru_cache(maxsize=64)
def odd_series(equations: Equations) -> frozenset[str]:
    """The states and outputs whose sign is flipped by some symmetry of the model."""
    bits = {name: 1 << i for i, name in enumerate((*equations.states, *equations.shocks))}

    def parity_of(root: Expr, conditions: list[int]) -> Parity:
        def visit(node: Expr, args: list[Parity]) -> Parity:
            return bits.get(node.value, 0) if is_name(node) else _parity(node, args, conditions)

        return fold([root], visit)[0]

    conditions: list[int] = []
    for name, change in equations.changes.items():
        if (parity := parity_of(change, conditions)) is not None:
            conditions.append(parity ^ bits[name])
    basis: list[int] = []
    for condition in conditions:
        if rest := _reduced(condition, basis):
            basis.append(rest)

    odd = set()
    for name, series in equations.series.items():
        own: list[int] = []  # an output may break the symmetry, which then still holds for the rest
        parity = parity_of(series, own)
        if _reduced(parity or 0, basis) and not any(_reduced(mask, basis) for mask in own):
            odd.add(name)
    return frozenset(odd)


def may_have_poles(equations: Equations) -> bool:
    """Whether a state reaches a divisor, or a function that can be infinite or undefined."""
    graph = nodes(equations.changes.values())
    risky = [node.args[-1] for node in graph if node.op == "divide"]
    risky += [node.args[0] for node in graph if node.op in _PARTIAL]
    return bool(names_in(risky) & {*equations.states})

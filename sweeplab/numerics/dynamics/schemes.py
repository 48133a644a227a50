"""One step of any model, as expressions in its states, `dt` and standard normal draws."""

from collections.abc import Iterable

import numpy as np

from sweeplab.numerics.compile.calculus import fold, names_in, nodes, substitute
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import Expr, apply, symbol

SCHEMES = "heun", "euler"
DT = symbol("dt")


def draw_names(equations: Equations) -> list[str]:
    """The normal draws of one step: one for each shock, and two for each uniform."""
    return [f"draw {i}" for i in range(len(equations.shocks) + 2 * len(equations.uniforms))]


def with_draws(equations: Equations, roots: Iterable[Expr]) -> list[Expr]:
    """Put the draws in place of the model's shocks and uniforms."""
    draws = map(symbol, draw_names(equations))
    scale = apply("sqrt", DT) if equations.is_continuous else 1
    values = {name: scale * next(draws) for name in equations.shocks}
    for name in equations.uniforms:  # half the squared length of a normal pair is exponential
        values[name] = np.exp(-(next(draws) ** 2 + next(draws) ** 2) / 2)
    return substitute(roots, values | {"dt": DT})


def _truncated(equations: Equations) -> list[Expr]:
    """The changes, with a volatility's root taken as zero where a step has crossed below zero."""
    in_drift = {node.key for node in nodes(equations.drift)}

    def visit(node: Expr, args: list[Expr]) -> Expr:
        is_root = node.op == "sqrt" or (node.op == "power" and node.args[1].op == "constant")
        if is_root and node.key not in in_drift and names_in(args[:1]) & {*equations.states}:
            args[0] = args[0] if args[0].op == "maximum" else apply("maximum", args[0], 0)
        return apply(node.op, *args) if args else node

    return fold(equations.changes.values(), visit)


def drift_changes(equations: Equations, step: dict[str, Expr]) -> dict[str, Expr]:
    """The squared change of each drift over a step. Its mean shows walls that are seldom met."""
    if not equations.is_continuous:
        return {}
    ends = zip(equations.drift, substitute(equations.drift, step), strict=True)
    return {f"drift change {i}": (after - before) ** 2 for i, (before, after) in enumerate(ends)}


def next_states(equations: Equations, scheme: str) -> dict[str, Expr]:
    """A discrete model has only its own step, whatever the scheme.

    Heun's step averages the drift at both ends of Euler's. Averaging the volatility too would give
    Stratonovich's solution, so it stays at the start, as Itô's integral has it.
    """
    roots = _truncated(equations) if equations.is_continuous else equations.changes.values()
    changes = dict(zip(equations.states, with_draws(equations, roots), strict=True))
    if not equations.is_continuous:
        return changes
    euler = {name: symbol(name) + change for name, change in changes.items()}
    if scheme == "euler":
        return euler
    ends = zip(euler, equations.drift, substitute(equations.drift, euler), strict=True)
    return {name: euler[name] + (after - before) * (DT / 2) for name, before, after in ends}

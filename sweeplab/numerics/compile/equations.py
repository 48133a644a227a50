"""A model's equations as data: what every analysis is derived from, and what a cube stores."""

import functools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sweeplab.errors import InputError
from sweeplab.numerics.compile.calculus import jacobian, names_in, nodes, substitute, tangent
from sweeplab.numerics.compile.expression import (
    Expr,
    UntraceableError,
    apply,
    as_expr,
    increment,
    symbol,
)
from sweeplab.numerics.compile.operations import PRIMITIVES

MOST_STATES = 16
MOST_SHOCKS = 32
MOST_OUTPUTS = 32
MOST_PARAMETERS = 64
MOST_NODES = 5000
_MOST_CHARACTERS = 500_000


@dataclass(frozen=True, eq=False)
class Equations:
    """Two of these are equal, and hash alike, if their `text` is."""

    name: str
    is_continuous: bool
    starts: Mapping[str, float]  # of each state, in order
    shocks: tuple[str, ...]
    uniforms: tuple[str, ...]
    parameters: Mapping[str, float | None]  # each one's default
    changes: Mapping[str, Expr]  # each state's Itô increment, or its next value
    outputs: Mapping[str, Expr]
    # For a start that is a distribution: its name in scipy.stats, its arguments and its keywords.
    start_laws: Mapping[str, tuple[str, list[float], dict[str, float]]] = field(
        default_factory=dict
    )

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(self.starts)

    @functools.cached_property
    def series(self) -> dict[str, Expr]:
        """The states, and then the outputs."""
        return {name: symbol(name) for name in self.starts} | dict(self.outputs)

    @functools.cached_property
    def drift(self) -> list[Expr]:
        """In continuous time, the coefficient of dt for each state."""
        return tangent(self.changes.values(), {"dt": 1})

    @functools.cached_property
    def diffusion(self) -> list[list[Expr]]:
        """The slope of each state's change (a row) in each shock (a column)."""
        return jacobian(list(self.changes.values()), self.shocks)

    def given(self, **values: Any) -> "Equations":
        """Put numbers or expressions for parameters. Symbols that these bring are parameters."""
        changes, outputs = (
            dict(zip(part, substitute(part.values(), values), strict=True))
            for part in (self.changes, self.outputs)
        )
        kept = {name: default for name, default in self.parameters.items() if name not in values}
        new = sorted(names_in(map(as_expr, values.values())) - {*kept, *self.starts})
        parameters = kept | dict.fromkeys(new)
        return replace(self, parameters=parameters, changes=changes, outputs=outputs)

    def needed_for(self, *names: str) -> "Equations":
        """Without the states and outputs that never reach these series."""
        needed = {*names}
        definitions = {**self.changes, **self.outputs}
        while more := names_in(definitions[n] for n in needed) & {*self.starts} - needed:
            needed |= more
        parts = {
            part: getattr(self, part) for part in ("starts", "changes", "outputs", "start_laws")
        }
        kept = {
            part: {n: v for n, v in held.items() if n in needed} for part, held in parts.items()
        }
        return replace(self, **kept)  # type: ignore[arg-type]

    @functools.cached_property
    def text(self) -> str:
        """JSON, in which a node names its operation and the places of its arguments."""
        order = nodes([*self.changes.values(), *self.outputs.values()])
        place = {node.key: index for index, node in enumerate(order)}
        content = {
            "name": self.name,
            "time": "continuous" if self.is_continuous else "discrete",
            "starts": self.starts,
            "start_laws": self.start_laws,
            "shocks": self.shocks,
            "uniforms": self.uniforms,
            "parameters": self.parameters,
            "nodes": [[n.op, *([place[a.key] for a in n.args] or [n.value])] for n in order],
            "changes": {name: place[node.key] for name, node in self.changes.items()},
            "outputs": {name: place[node.key] for name, node in self.outputs.items()},
        }
        return json.dumps(content, separators=(",", ":"))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Equations) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __reduce__(self) -> tuple[Any, ...]:
        return read_equations, (self.text,)


def check_sizes(equations: Equations) -> None:
    roots = [*equations.changes.values(), *equations.outputs.values()]
    for kind, count, most in (
        ("states", len(equations.starts), MOST_STATES),
        ("shocks and uniforms", len(equations.shocks) + len(equations.uniforms), MOST_SHOCKS),
        ("outputs", len(equations.outputs), MOST_OUTPUTS),
        ("parameters", len(equations.parameters), MOST_PARAMETERS),
        ("operations", len(nodes(roots)), MOST_NODES),
    ):
        if count > most:
            raise InputError(
                f"A model may have up to {most:,} {kind}, and {equations.name} has {count:,}. "
                "For a larger one, write a plain function and sweep that."
            )


@functools.lru_cache(maxsize=64)
def read_equations(text: str) -> Equations:
    """The reverse of `Equations.text`. The text may come from anyone's cube, so nothing is run."""
    try:
        _expect(len(text) <= _MOST_CHARACTERS, "they are too long")
        equations = _parse(json.loads(text))
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError) as error:
        raise InputError(f"The stored equations are damaged: {error!r}.") from None
    except (ValueError, UntraceableError) as error:
        raise InputError(f"The stored equations are damaged: {error}.") from None
    check_sizes(equations)
    return equations


def _expect(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _parse(content: dict[str, Any]) -> Equations:
    is_continuous = {"continuous": True, "discrete": False}[content["time"]]
    starts = {name: float(start) for name, start in content["starts"].items()}
    shocks, uniforms = tuple(content["shocks"]), tuple(content["uniforms"])
    parameters = {n: None if v is None else float(v) for n, v in content["parameters"].items()}
    increments = ("dt", *shocks) if is_continuous else ()
    inputs = [*starts, *shocks, *uniforms, *parameters, *increments[:1]]
    names = [*inputs, *content["outputs"]]
    _expect(all(n.isidentifier() for n in [content["name"], *names]), "a name is not Python's")
    _expect(len({*names}) == len(names), "a name is repeated")
    _expect(bool(starts) and [*content["changes"]] == [*starts], "a state has no equation")
    _expect(all(map(math.isfinite, starts.values())), "a start is not finite")
    _expect(not (is_continuous and uniforms), "a continuous model has no uniforms")
    leaves = {name: (increment if name in increments else symbol)(name) for name in inputs}
    graph: list[Expr] = []
    for op, *args in content["nodes"]:
        if op in PRIMITIVES:
            _expect(len(args) == PRIMITIVES[op].arity, f"{op} has the wrong arguments")
            graph.append(apply(op, *(graph[place] for place in args)))
        else:
            _expect(op in ("constant", "symbol", "increment"), "an operation is unknown")
            graph.append(as_expr(float(args[0])) if op == "constant" else leaves[args[0]])
    changes, outputs = (
        {name: graph[place] for name, place in content[part].items()}
        for part in ("changes", "outputs")
    )
    _expect(not any(node.is_infinitesimal for node in outputs.values()), "an output holds dt")
    laws = {
        name: (str(family), [*map(float, args)], {k: float(v) for k, v in keywords.items()})
        for name, (family, args, keywords) in content["start_laws"].items()
    }
    return Equations(
        content["name"], is_continuous, starts, shocks, uniforms, parameters, changes, outputs, laws
    )

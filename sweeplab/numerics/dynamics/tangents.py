"""Sums of products of one series' sensitivities, along a path whose noise is held fixed.

A sensitivity is θ ∂x/∂θ. Differentiating each step gives those of all the parameters in one pass.
The noise is NumPy's, so that anyone can check a Hessian digit by digit with code of their own.
"""

import functools
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats, Indices, Seeds
from sweeplab.numerics.compile.calculus import (
    ZERO,
    fold,
    is_name,
    jacobian,
    names_in,
    nodes,
    substitute,
    tangent,
)
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import Expr, apply, symbol
from sweeplab.numerics.compile.jit import inlined, lane_kernel
from sweeplab.numerics.compile.lanes import aligned_zeros, as_lanes, store
from sweeplab.numerics.compile.operations import JUMPS
from sweeplab.numerics.compile.program import Program, run
from sweeplab.numerics.dynamics.schemes import draw_names, next_states, with_draws
from sweeplab.numerics.random.numpy_normals import normal_rows

METHODS = "tangent", "forward", "central"
_LANES = 8  # the tangents give a processor enough to do, and a lone cell wastes less
_STRETCH = 64  # steps whose draws are laid out by lane at a time
_SMALL = 500  # operations
_DRAWS_AT_ONCE = 2**16


class Sensitivities(NamedTuple):
    """What is to be differentiated, and how."""

    equations: Equations
    scheme: str
    of: str
    parameters: tuple[str, ...]
    method: str  # the finite differences scale a parameter by 1 ± the symbol `nudge`
    has_probe: bool = False  # also follows a nudge to the states, from the rows `=probe NAME`


class Sums(NamedTuple):
    """Sums over each block of steps, as [cell, block, ...]."""

    values: Floats  # of the series, less the symbol `centre`
    squares: Floats
    products: Floats  # of the sensitivities to each two parameters
    memory: Floats  # the probe's effect on the series at the block's end


def _carried(
    slopes: list[list[Expr]], direct: list[Expr], states: tuple[str, ...], label: str
) -> dict[str, Expr]:
    """The next tangent of each state, and last that of the series, by the chain rule."""
    old = [symbol(f"{label} {state}") for state in states]
    rows = zip([*states, ""], slopes, direct, strict=True)
    return {f"{label} {name}": sum(map(Expr.__mul__, row, old), own) for name, row, own in rows}


def _nudged(roots: list[Expr], wanted: Sensitivities, name: str, sign: int) -> dict[str, Expr]:
    """The step of a copy of the model with one parameter scaled, and last its series."""
    states, label = wanted.equations.states, f"{name} {sign:+}"
    values = {state: symbol(f"{label} {state}") for state in states}
    values[name] = symbol(name) * (1 + sign * symbol("nudge"))

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if node.op in JUMPS and names_in([node]) <= {*wanted.equations.parameters}:
            return node  # a switch, such as `mode == 1`, is not for nudging
        return (
            apply(node.op, *args)
            if args
            else values.get(node.value, node)
            if is_name(node)
            else node
        )

    return {
        f"{label} {state}": new
        for state, new in zip([*states, ""], fold(roots, visit), strict=True)
    }


@functools.lru_cache(maxsize=64)
def _program(wanted: Sensitivities) -> Program:
    equations, states = wanted.equations, wanted.equations.states
    stage: dict[str, Any] = next_states(equations, wanted.scheme)
    [series] = with_draws(equations, [equations.series[wanted.of]])
    if equations.is_continuous or wanted.of in states:  # which is then read after the step
        [series] = substitute([series], stage)
    roots = [*stage.values(), series]
    slopes = jacobian(roots, states)
    changes = []
    for name in wanted.parameters:
        if wanted.method == "tangent":
            moved = _carried(slopes, tangent(roots, {name: symbol(name)}), states, f"by {name}")
            changes.append(moved.popitem()[1])
        else:
            up, down = _nudged(roots, wanted, name, 1), _nudged(roots, wanted, name, -1)
            above, below, is_central = (
                up.popitem()[1],
                down.popitem()[1],
                wanted.method == "central",
            )
            changes.append(
                (above - (below if is_central else series)) / ((1 + is_central) * symbol("nudge"))
            )
            moved = up | down if is_central else up
        stage |= moved
    if wanted.has_probe and wanted.method == "tangent":
        # The floor keeps it clear of the slow numbers next to zero.
        stage |= _carried(slopes, [ZERO + 1e-150] * len(roots), states, "=probe")
    elif wanted.has_probe:
        ends = substitute(roots, {s: symbol(s) + symbol(f"=probe {s}") for s in states})
        stage |= {
            f"=probe {s}": end - root
            for s, end, root in zip([*states, ""], ends, roots, strict=True)
        }
    deviation = series - symbol("centre") if wanted.has_probe else series
    terms = {"sum": deviation, "sum squares": deviation**2}
    for (i, one), (j, other) in itertools.combinations_with_replacement(enumerate(changes), 2):
        terms[f"sum {i} {j}"] = one * other
    stage |= {name: symbol(name) + term for name, term in terms.items()}
    # Two steps in one stage store each sum half as often. Only a small model gains by that.
    draws, later = draw_names(equations), [f"later {name}" for name in draw_names(equations)]
    second = substitute(stage.values(), stage | dict(zip(draws, map(symbol, later), strict=True)))
    is_small = len(nodes(stage.values())) < _SMALL
    stages = {"step": stage, "two steps": dict(zip(stage, second, strict=True)) if is_small else {}}
    leading, inputs = [*terms, "=probe "], [*draws, *later * is_small]
    return Program(stages, inputs=inputs, leading=leading, lanes=_LANES, width=_LANES)


@inlined
def _lay_out(
    draws: Floats, source: Indices, start: int, stop: int, spacing: int, out: Floats
) -> None:
    """Spelt out by lane, since LLVM would turn a loop into scatters, which are slow."""
    a, b, c, d = draws[source[0]], draws[source[1]], draws[source[2]], draws[source[3]]
    e, f, g, h = draws[source[4]], draws[source[5]], draws[source[6]], draws[source[7]]
    is_shared = source[0] == source[7]  # the lanes are in the order of their seeds
    for row in range((stop - start + spacing - 1) // spacing):
        t = np.uintp(start + row * spacing)
        if is_shared:
            store(out, row, as_lanes((a[t], a[t], a[t], a[t], a[t], a[t], a[t], a[t])))
        else:
            store(out, row, as_lanes((a[t], b[t], c[t], d[t], e[t], f[t], g[t], h[t])))


@lane_kernel
def _advance(
    program: Program, tiles: Floats, draws: Floats, source: Indices, steps: int, by_lane: Floats
) -> None:
    """A lane takes its noise from `draws[:, source[tile, lane]]`."""
    shocks = len(draws)
    at_once = 2 if len(by_lane) > shocks else 1
    for tile in range(len(tiles)):
        rows = tiles[tile]
        for start in range(0, steps, _STRETCH):
            stop = min(start + _STRETCH, steps)
            for row in range(len(by_lane)):
                first = start + row // shocks
                _lay_out(draws[row % shocks], source[tile], first, stop, at_once, by_lane[row])
            pairs = (stop - start) // 2 * (at_once - 1)
            for t in range(pairs):
                run(program, "two steps", rows, 0, by_lane, t * _LANES)
            for t in range(pairs, stop - start - pairs):
                run(program, "step", rows, 0, by_lane, t * _LANES)


def sensitivity_sums(
    wanted: Sensitivities, values: Mapping[str, Floats], seeds: Seeds, edges: list[int]
) -> Sums:
    """Sum over the steps between successive `edges`. The seeds must be in order."""
    program, cells, count = _program(wanted), len(seeds), len(wanted.parameters)
    starts = {state: values[state] for state in wanted.equations.states if state in values}
    copies = itertools.product(wanted.parameters, ("+1", "-1"), starts)
    tiles = program.tiles(
        program.fill({**values, **{" ".join(c): starts[c[2]] for c in copies}}, cells)
    )
    probes = [row for name, row in program.rows.items() if name.startswith("=probe ")]
    fresh = tiles[:, probes]
    distinct, source = np.unique(seeds, return_inverse=True)
    source = source.take(np.arange(len(tiles) * _LANES), mode="clip").reshape(-1, _LANES)
    longest = _DRAWS_AT_ONCE // len(distinct) & -2  # even, so that steps pair alike in any batch
    blocks = [
        [min(longest, end - at) for at in range(start, end, longest)]
        for start, end in itertools.pairwise(edges)
    ]
    stream = normal_rows(
        distinct.tolist(), len(draw_names(wanted.equations)), [*itertools.chain(*blocks)]
    )
    by_lane = aligned_zeros(len(program.inputs), _STRETCH * _LANES)
    first, second = np.triu_indices(count)
    gathered = 3 + len(first)  # the leading rows
    ends = np.empty((len(blocks), len(tiles), gathered, _LANES))
    for block, lengths in enumerate(blocks):
        tiles[:, :gathered], tiles[:, probes] = 0.0, fresh
        for length in lengths:
            _advance(program, tiles, next(stream), source, length, by_lane)
        ends[block] = tiles[:, :gathered]
    table = ends.transpose(1, 3, 0, 2).reshape(-1, len(blocks), gathered)[:cells]
    products = np.empty((cells, len(blocks), count, count))
    products[..., first, second] = products[..., second, first] = table[..., 2:-1]
    return Sums(table[..., 0], table[..., 1], products, table[..., -1])

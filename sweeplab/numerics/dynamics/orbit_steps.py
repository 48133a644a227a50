"""Steps of the noiseless model, with one tangent vector beside them for the Lyapunov exponent."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from sweeplab.numerics.compile.calculus import ZERO, nodes, substitute, tangent
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import Expr, apply, symbol, where
from sweeplab.numerics.compile.jit import widest_lanes
from sweeplab.numerics.compile.program import Program

# Dormand and Prince's pair: the stages, the fifth-order weights, and the error's weights.
TABLEAU = np.array(
    [
        [0, 0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84, 0],
        [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40],
    ]
)
_TOLERANCE = 2e-7  # of a step's error, over the range of its state
_TANGENT_TOLERANCE = 3e-5
_LONGEST_STEP = 1e9

# The leading rows for each series. A flow's step leaves both ends of it, to find maxima between.
SERIES_ROWS = "now", "low", "high", "rate", "before", "rate before", "extent"
FLOW_ROWS = "clock", "taken"  # and these follow


def noiseless(equations: Equations) -> tuple[list[Expr], list[Expr]]:
    """The drift or the next states, and every series. Shocks are 0, and uniform draws a half."""
    quiet = dict.fromkeys(equations.shocks, 0.0) | dict.fromkeys(equations.uniforms, 0.5)
    moves = equations.drift if equations.is_continuous else equations.changes.values()
    return substitute(moves, quiet), substitute(equations.series.values(), quiet)


def _largest(values: Sequence[Any]) -> Any:
    return functools.reduce(np.maximum, values)


def _ranges(values: Sequence[Expr]) -> dict[str, Any]:
    """NaN is passed over here. It stays in the states, where it is looked for."""
    stage = {}
    for i, value in enumerate(values):
        low, high = symbol(f"low {i}"), symbol(f"high {i}")
        stage[f"low {i}"], stage[f"high {i}"] = (
            where(value < low, value, low),
            where(high < value, value, high),
        )
    return stage


def _flow_step(equations: Equations, probes: list[str]) -> dict[str, Any]:
    """An adaptive step. A lane whose error is too large stays put, and tries a shorter one."""
    (drift, series), states = noiseless(equations), equations.states
    names, count, h = [*states, *probes], len(states), symbol("=step")
    field = [*drift, *tangent(drift, dict(zip(states, map(symbol, probes), strict=True)))]
    old, rates = [symbol(name) for name in names], [field]
    for weights in TABLEAU[1:7]:
        moves = [
            sum(map(Expr.__mul__, column, weights), ZERO) for column in zip(*rates, strict=True)
        ]
        new = [start + h * move for start, move in zip(old, moves, strict=True)]
        rates.append(substitute(field, dict(zip(names, new, strict=True))))
    errors = [
        abs(h * sum(map(Expr.__mul__, column, TABLEAU[7]), ZERO))
        for column in zip(*rates, strict=True)
    ]

    ratios = []
    for i in range(count):
        seen = _largest([symbol(f"high {i}") - symbol(f"low {i}"), symbol(f"extent {i}")])
        allowed = _TOLERANCE * (seen + abs(new[i] - old[i])) + 1e-15 * abs(old[i]) + 1e-200
        ratios.append(errors[i] / allowed)
    # At a fixed point only the tangent moves, and its error keeps the step from growing unstable.
    size = _largest([abs(probe) for probe in old[count:]])
    ratio = _largest([*ratios, _largest(errors[count:]) / (_TANGENT_TOLERANCE * size + 1e-300)])
    is_good = ratio <= 1
    factor = np.clip(0.9 / np.sqrt(np.sqrt(ratio)), 0.2, 2)

    ends = [where(is_good, after, before) for after, before in zip(new, old, strict=True)]
    stage: dict[str, Any] = dict(zip(names, ends, strict=True))
    slopes = tangent(series, dict(zip(states, drift, strict=True)))
    there = dict(zip(states, new[:count], strict=True))
    later = substitute([*series, *slopes], there)
    values = [where(is_good, *pair) for pair in zip(later, [*series, *slopes], strict=True)]
    for i in range(len(series)):
        own = values[i], values[len(series) + i], series[i], slopes[i]
        stage |= {
            f"{row} {i}": value for row, value in zip(("now", *SERIES_ROWS[3:6]), own, strict=True)
        }
    taken = where(is_good, h, 0)
    following = apply("minimum", h * where(np.isnan(ratio), 0.2, factor), _LONGEST_STEP)
    clocks = {"clock ": symbol("clock ") + taken, "taken ": taken, "=step": following}
    return stage | _ranges(values[: len(series)]) | clocks


def _map_step(equations: Equations, probes: list[str]) -> dict[str, Any]:
    (changes, series), states = noiseless(equations), equations.states
    carried = tangent(changes, dict(zip(states, map(symbol, probes), strict=True)))
    return _ranges(series) | dict(zip([*probes, *states], [*carried, *changes], strict=True))


def _twice(stage: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(stage, substitute(stage.values(), stage), strict=True))


def steps_at_once(equations: Equations) -> int:
    """A small map spends more on its loads and stores than on its arithmetic."""
    is_small = not equations.is_continuous and len(nodes(equations.changes.values())) < 30
    return 4 if is_small else 1


def probe_names(equations: Equations) -> list[str]:
    return [f"probe {i}" for i in range(len(equations.states))]


@functools.lru_cache(maxsize=64)
def orbit_program(equations: Equations) -> Program:
    """Its stages take "steps", "rescale" the tangent, and "look" at a map as it takes one step."""
    probes, series = probe_names(equations), noiseless(equations)[1]
    size = sum((abs(symbol(name)) for name in probes), ZERO)
    # Where a slope is exactly zero the tangent is lost, and starts again.
    is_lost = size < 1e-280
    shrink = 1 / where(is_lost, 1, size)
    rescale = {name: where(is_lost, 0.7**i, symbol(name) * shrink) for i, name in enumerate(probes)}
    rescale["=growth"] = symbol("=growth") + apply("log", where(is_lost, 1e-280, size))
    rescale |= {
        name: symbol(name) + symbol(f"jitter {i}") for i, name in enumerate(equations.states)
    }
    step = (_flow_step if equations.is_continuous else _map_step)(equations, probes)
    looked = {f"now {i}": value for i, value in enumerate(series)}
    stages = {
        "steps": _twice(_twice(step)) if steps_at_once(equations) > 1 else step,
        "rescale": rescale,
        "look": {} if equations.is_continuous else looked | step,
    }
    leading = [f"{row} {i}" for i in range(len(series)) for row in SERIES_ROWS]
    leading += [f"{row} " for row in FLOW_ROWS]
    leading += [f"jitter {i}" for i in range(len(probes))]
    lanes, width = (32, 16) if equations.is_continuous else (64, widest_lanes())
    return Program(stages, leading=leading, lanes=lanes, width=width)

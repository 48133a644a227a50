"""Fixed points without noise, by Newton's method, which also finds those with small basins."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.compile.calculus import evaluate, jacobian
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import Expr
from sweeplab.numerics.dynamics.orbit_steps import noiseless

_ITERATIONS = 24


class FixedPoints(NamedTuple):
    states: Floats  # [state, start]; the start itself where none was found
    converged: Bools
    exponent: Floats  # the growth rate of the least stable direction there


@functools.lru_cache(maxsize=64)
def _terms(equations: Equations) -> list[Expr]:
    moves = noiseless(equations)[0]
    return [*moves, *(slope for row in jacobian(moves, equations.states) for slope in row)]


def _linearised(
    equations: Equations, parameters: Mapping[str, Floats], states: Floats
) -> tuple[Floats, Floats]:
    """The drift or the next states as [start, state], and their slopes as [start, state, state]."""
    count, total = states.shape
    table = np.empty((count * (count + 1), total))
    at = {**parameters, **dict(zip(equations.states, states, strict=True))}
    for row, values in zip(table, evaluate(_terms(equations), at), strict=True):
        row[:] = values
    return table[:count].T, np.nan_to_num(table[count:].T, posinf=1e100, neginf=-1e100).reshape(
        total, count, count
    )


def fixed_points(
    equations: Equations, parameters: Mapping[str, Floats], starts: Floats
) -> FixedPoints:
    states, converged = starts.copy(), np.zeros(starts.shape[1], bool)
    active, identity = np.arange(starts.shape[1]), np.eye(len(starts))
    with np.errstate(all="ignore"):
        for _ in range(_ITERATIONS):
            here = states[:, active]
            moves, slopes = _linearised(
                equations, {n: v[active] for n, v in parameters.items()}, here
            )
            if not equations.is_continuous:
                moves, slopes = moves - here.T, slopes - identity
            is_regular = abs(np.linalg.det(slopes)) > 0
            slopes[~is_regular] = identity
            step = np.linalg.solve(slopes, moves[..., None])[..., 0].T
            states[:, active] = here - step
            is_close = (abs(step) <= 1e-10 * (abs(here) + abs(starts[:, active])) + 1e-15).all(
                axis=0
            )
            converged[active] = is_regular & is_close
            active = active[is_regular & ~is_close & np.isfinite(step).all(axis=0)]
            if not active.size:
                break
    states = np.where(converged, states, starts)
    return FixedPoints(states, converged, exponent_at(equations, parameters, states))


def exponent_at(equations: Equations, parameters: Mapping[str, Floats], states: Floats) -> Floats:
    roots = np.linalg.eigvals(_linearised(equations, parameters, states)[1])
    with np.errstate(divide="ignore"):
        rates = roots.real if equations.is_continuous else np.log(abs(roots))
    return np.asarray(rates.max(axis=1))

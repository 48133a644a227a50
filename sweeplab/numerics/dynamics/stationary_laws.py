"""The stationary law of each cell of a continuous model with one or two states."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.calculus import evaluate
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.symmetry import odd_series
from sweeplab.numerics.dynamics.marginals import Law
from sweeplab.numerics.dynamics.pilot import Job, from_other_starts, run_pilot
from sweeplab.numerics.dynamics.planar_law import Axis, Plane, first_grid, planar_law
from sweeplab.numerics.dynamics.scalar_law import NoLawError, scalar_law
from sweeplab.numerics.dynamics.simulation import has_symmetric_law

_PILOTS = 16
_PILOT_STEPS = 2**17
_RAREST_HOPS = 1e7  # in times of the fastest rate


class Solution(NamedTuple):
    law: Law | None
    diverged: bool


def stationary_laws(job: Job) -> Iterator[Solution]:
    for cell in range(len(job.seeds)):
        parameters = {name: float(values[cell]) for name, values in job.parameters.items()}
        try:
            if len(job.starts) == 1:
                law = scalar_law(job.equations, parameters, job.starts[0, cell])
            else:
                law = _planar(job.take(np.full(_PILOTS, cell)), parameters)
        except NoLawError:
            yield Solution(None, True)
        else:
            yield Solution(law, False)


def _planar(copies: Job, parameters: Mapping[str, float]) -> Law | None:
    equations = copies.equations
    job = copies._replace(scheme="heun", seeds=np.arange(_PILOTS, dtype=np.uint64))
    longest = np.maximum(_PILOT_STEPS * job.first_steps(), 1000)
    pilot = run_pilot(job, None, longest)
    if pilot.escaped.all():
        raise NoLawError
    points = pilot.points[:2, ~pilot.escaped].reshape(2, -1)
    signs = [_kept_sign(equations, parameters, points, state) for state in range(2)]
    # The box must also hold any other well, though no short run from the start would find it.
    others = from_other_starts(job, pilot, None, longest, np.geomspace(0.1, 2, _PILOTS))[
        :2
    ].reshape(2, -1)
    points = np.hstack([points, others])
    with np.errstate(all="ignore"):
        points = np.array(
            [np.log(s * row) if s else row for s, row in zip(signs, points, strict=True)]
        )
        points = points[:, np.isfinite(points).all(axis=0)]
        is_folded = {*equations.states} <= odd_series(equations) and bool(
            has_symmetric_law(equations, job.parameters, _PILOTS)[0]
        )
        centres = (
            np.zeros(2) if is_folded else np.quantile(points, [0.002, 0.998], axis=1).mean(axis=0)
        )
        grid = first_grid(points - centres[:, None], is_folded=is_folded)
        slowest = _RAREST_HOPS / pilot.fastest_rate.max()
    plane = Plane(equations, parameters, (Axis(centres[0], signs[0]), Axis(centres[1], signs[1])))
    return planar_law(plane, grid, slowest=slowest)


def _kept_sign(
    equations: Equations, parameters: Mapping[str, float], points: Floats, state: int
) -> int:
    """±1 for a state whose noise vanishes at zero, and whose drift never crosses it; else 0."""
    sign = int(np.sign(np.median(points[state])))
    at_zero = dict(zip(equations.states, points, strict=True)) | {equations.states[state]: 0.0}
    drift, *noise = evaluate(
        [equations.drift[state], *equations.diffusion[state]], {**parameters, **at_zero}
    )
    return sign if np.all(sign * drift >= 0) and not any(np.any(term) for term in noise) else 0

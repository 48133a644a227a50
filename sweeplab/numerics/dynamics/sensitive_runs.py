"""The Hessians of any model's cells, with the step and the burn-in that a pilot finds."""

from typing import NamedTuple

import numpy as np

from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.compile.calculus import names_in, nodes
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.operations import JUMPS
from sweeplab.numerics.dynamics.hessians import Hessians, hessians
from sweeplab.numerics.dynamics.pilot import Job, is_at_rest, moments, run_pilot
from sweeplab.numerics.dynamics.schedule import is_coarse, limit_steps
from sweeplab.numerics.dynamics.tangents import Sensitivities

_DURATION = 10_000.0
_MOST_DEFAULT_STEPS = 2**20
_FORGOTTEN = 0.05  # of a nudge by one standard deviation, after a tenth of the run


class SensitiveRuns(NamedTuple):
    hessians: Hessians
    diverged: Bools
    forgets: Bools  # a nudge to the states dies out, without which the Hessian has no limit
    coarse_step: Bools
    time_step: Floats


def has_jumps(equations: Equations) -> bool:
    """Whether a comparison or a rounding depends on more than the parameters."""
    graph = nodes([*equations.changes.values(), *equations.outputs.values()])
    return not names_in(node for node in graph if node.op in JUMPS) <= {*equations.parameters}


def sensitive_runs(
    job: Job,
    of: str,
    method: str,
    *,
    nudge: float,
    duration: float | None,
    burn_in: float | None,
    dt: float | None,
) -> SensitiveRuns:
    equations, cells = job.equations, len(job.seeds)
    horizon = np.full(cells, float(duration or min(_DURATION, _MOST_DEFAULT_STEPS * (dt or 1))))
    pilot = run_pilot(job, dt, horizon / 4)
    run, steps = pilot.onward(job, dt, burn_in)
    durations = horizon if duration else np.minimum(horizon, _MOST_DEFAULT_STEPS * steps)
    # The tangents start at zero, and need about as long as the states did. Powers of two let
    # neighbouring cells run side by side.
    skipped = 2.0 ** np.rint(np.log2(np.maximum(pilot.elapsed, 1e-100)))
    skipped = skipped if burn_in is None else np.full(cells, float(burn_in))
    limit_steps(job.parameters, np.where(pilot.escaped, 0, durations + skipped), steps)
    if (durations < 100 * steps).any():
        raise InputError(f"duration={duration} leaves under 100 steps. Choose a longer one.")

    with np.errstate(all="ignore"):
        mean, spread = moments(pilot.points)
    sizes = spread[: len(job.starts)] * np.linspace(1, 0.3, len(job.starts))[:, None]
    probes = {f"=probe {name}": size for name, size in zip(equations.states, sizes, strict=True)}
    place = list(equations.series).index(of)
    found = hessians(
        Sensitivities(
            equations.needed_for(of), job.scheme, of, (*equations.parameters,), method, True
        ),
        run.values(steps) | probes | {"centre": mean[place], "nudge": np.full(cells, nudge)},
        job.seeds,
        ~pilot.escaped,
        burn_in=skipped,
        duration=durations,
    )
    # A series at rest has no variance to measure a change against.
    at_rest = is_at_rest(mean, spread, pilot.extent)[place]
    diverged = np.isnan(found.offset) & ~at_rest
    coarse = ~diverged & is_coarse(steps, pilot.accurate_step, job.scheme)
    return SensitiveRuns(found, diverged, (found.memory < _FORGOTTEN) & ~at_rest, coarse, steps)

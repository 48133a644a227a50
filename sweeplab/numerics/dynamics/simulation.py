"""Long-run statistics of any model. A cell's results do not depend on the others, bit for bit."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats, Indices
from sweeplab.numerics.compile.calculus import evaluate, names_in
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.symmetry import may_have_poles, odd_series
from sweeplab.numerics.dynamics import series_laws
from sweeplab.numerics.dynamics.pilot import (
    ESCAPED,
    Job,
    from_other_starts,
    is_at_rest,
    run_pilot,
)
from sweeplab.numerics.dynamics.rates import mean_over_points, rates_along
from sweeplab.numerics.dynamics.schedule import (
    DURATION,
    LONGER_DURATIONS,
    MOST_DEFAULT_STEPS,
    halved_to,
    is_coarse,
    limit_steps,
    noise_levels,
    tiles,
)
from sweeplab.numerics.dynamics.series_laws import STRETCHES, Laws

_ATTEMPTS = 4
_LONGEST_STRIDE = 16
_LEAST_SAMPLES = 4096  # that a stride must leave
_DRAWS_NEEDED = 200
_LARGEST_RELATIVE_ERROR = 0.05  # of a spread


class Simulation(NamedTuple):
    laws: Laws  # of each state and output, in order
    too_short: Bools  # [series, cell]
    diverged: Bools
    start_matters: Bools
    coarse_step: Bools
    symmetric: Bools
    time_step: Floats
    burn_in: Floats
    duration: Floats


def has_symmetric_law(equations: Equations, parameters: Mapping[str, Floats], cells: int) -> Bools:
    """Whether the graph proves a symmetry, and the noise is sure to restore it.

    Symmetric equations can have lopsided laws, as when noise that is proportional to a state never
    lets it cross zero. Constant noise that moves the flipped states in every direction rules that
    out, unless a pole bars the way.
    """
    odd = odd_series(equations)
    rows = [
        row for name, row in zip(equations.states, equations.diffusion, strict=True) if name in odd
    ]
    columns = [c for c in zip(*rows, strict=True) if names_in(c) <= {*equations.parameters}]
    if not columns or may_have_poles(equations):
        return np.zeros(cells, bool)
    noise = np.array(
        [np.broadcast_arrays(*evaluate(c, parameters), np.zeros(cells))[:-1] for c in columns]
    )
    with np.errstate(all="ignore"):  # in each state's own units
        noise = np.nan_to_num(noise / abs(noise).max(axis=0))
    return np.asarray(np.linalg.matrix_rank(noise.T, tol=1e-9) == len(rows))


def simulate_cells(
    job: Job, *, duration: float | None, burn_in: float | None, dt: float | None
) -> Simulation:
    """Without a `duration`, a cell whose run left some modes in doubt gets a longer one."""
    found = _simulate(job, duration, burn_in, dt)
    for longer in () if duration else LONGER_DURATIONS:
        # A series that wanders for ever has no law, and no run would settle its modes.
        is_open = ((found.laws.modes_uncertain == 1) & ~found.too_short).any(axis=0)
        again = np.flatnonzero(is_open & (longer <= MOST_DEFAULT_STEPS * found.time_step))
        if not again.size:
            break
        new = _simulate(job.take(again), longer, burn_in, dt)
        is_kept = ~new.diverged  # after a rare escape, the shorter run stands
        for whole, part in zip(
            [*found.laws, found.too_short], [*new.laws, new.too_short], strict=True
        ):
            whole[:, again[is_kept]] = part[:, is_kept]
        for whole, part in zip(found[2:], new[2:], strict=True):
            whole[again[is_kept]] = part[is_kept]
    return found


def _simulate(
    job: Job, duration: float | None, burn_in: float | None, dt: float | None
) -> Simulation:
    """Without a `burn_in`, the pilot serves as one, and the run goes on from where that ended."""
    equations, cells, count = job.equations, len(job.seeds), len(job.starts)
    is_adaptive = job.chooses_steps(dt)
    horizon = np.full(cells, float(duration or min(DURATION, MOST_DEFAULT_STEPS * (dt or 1))))
    pilot = run_pilot(job, dt, horizon / 2)
    run, steps = pilot.onward(job, dt, burn_in)
    durations = horizon if duration else np.minimum(horizon, MOST_DEFAULT_STEPS * steps)

    names = series_laws.sampled(equations)
    places = [list(equations.series).index(name) for name in names]
    symmetric = has_symmetric_law(equations, job.parameters, cells)
    folded = np.array([symmetric & (name in odd_series(equations)) for name in names])
    laws, diverged, coarse = (
        Laws.missing(len(names), cells),
        pilot.escaped.copy(),
        np.zeros(cells, bool),
    )
    active = np.flatnonzero(~diverged)
    for attempt in range(_ATTEMPTS):
        if not active.size:
            break
        part, used = run.take(active), steps[active]
        limit_steps(part.parameters, durations[active] + (burn_in or 0), used)
        strides = _strides(equations, pilot.fastest_rate[active], used, durations[active])
        plan = _Plan(used, strides, durations[active], burn_in or 0.0)
        found, seen, drift_changes = _run(
            part, plan, pilot.points[places][:, active], folded[:, active]
        )
        for whole, values in zip(laws, found, strict=True):
            whole[:, active] = values
        diverged[active] = ~(abs(seen) < ESCAPED).all(axis=(0, 2))
        if not equations.is_continuous:
            break
        # The long run may have gone where the pilot never was.
        at = part.parameters, seen, used, pilot.extent[:count, active]
        rates = rates_along(
            equations, job.scheme, *at, horizon=durations[active], drift_changes=drift_changes
        )
        accurate, pilot.fastest_rate[active] = rates.accurate_step, rates.fastest
        coarse[active] = ~diverged[active] & is_coarse(used, accurate, job.scheme)
        wanted = np.where(diverged[active], used / 4, np.maximum(accurate, used / 16))
        is_redone = (wanted < 0.4 * used) & (is_adaptive and attempt + 1 < _ATTEMPTS)
        active = active[is_redone]
        steps[active] = halved_to(wanted[is_redone])
        durations = horizon if duration else np.minimum(horizon, MOST_DEFAULT_STEPS * steps)

    at_rest = is_at_rest(laws.mean, laws.std, pilot.extent[places])
    for values in laws:
        values[:, diverged] = np.nan
    for values in (laws.skewness, laws.kurtosis, laws.modes_uncertain, laws.centres, laws.density):
        values[at_rest] = np.nan
    laws.modes[at_rest & ~diverged] = 1
    is_noisy = (laws.independent_draws < _DRAWS_NEEDED) | (
        laws.std_se > _LARGEST_RELATIVE_ERROR * laws.std
    )
    patience = np.maximum(durations / 16, 8 * pilot.elapsed * pilot.settled)
    others = from_other_starts(job, pilot._replace(escaped=diverged), dt, patience)[places]
    start_matters = _lie_elsewhere(others, laws, at_rest, pilot.extent[places])
    order = [names.index(twin) for twin in series_laws.twins(equations).values()]
    return Simulation(
        Laws(*(values[order] for values in laws)),
        (is_noisy & ~at_rest)[order],
        diverged,
        start_matters,
        coarse,
        symmetric,
        steps,
        pilot.elapsed if burn_in is None else np.full(cells, float(burn_in)),
        durations,
    )


def _strides(equations: Equations, rate: Floats, steps: Floats, durations: Floats) -> Indices:
    """Samples that are close beside the fastest rate add little. A map is sampled at every step."""
    most = _LONGEST_STRIDE if equations.is_continuous else 1
    with np.errstate(divide="ignore"):
        wanted = np.minimum(0.5 / rate, durations / _LEAST_SAMPLES) / steps
    return halved_to(np.maximum(wanted, 1), most).astype(np.intp)


class _Plan(NamedTuple):
    steps: Floats
    strides: Indices
    durations: Floats
    burn_in: float


def _run(job: Job, plan: _Plan, points: Floats, folded: Bools) -> tuple[Laws, Floats, Floats]:
    """The laws, the states as [state, cell, stretch], and the drift's mean squared changes."""
    sampler, cells = series_laws.sampler_for(job.equations, job.scheme), len(job.seeds)
    samples = np.rint(plan.durations / (plan.steps * plan.strides))
    bins = series_laws.first_bins(points, folded, samples)
    values = job.values(plan.steps) | bins | {"is folded": folded.any(axis=0)}
    program, room = sampler.program, sampler.empty_histograms()
    centres = np.array([bins[f"centre {i}"] for i in range(len(points))])
    laws, seen = Laws.missing(len(points), cells), np.empty((len(job.starts), cells, STRETCHES))
    drift_rows = [program.rows[name] for name in sampler.sums if name.startswith("drift change ")]
    drift_changes = np.empty((len(drift_rows), cells))
    for tile in tiles(
        program,
        program.fill(values, cells),
        job.seeds,
        np.ones(cells, bool),
        levels=noise_levels(plan.steps),
        strides=plan.strides,
        apart=[plan.steps, samples],
    ):
        own, first = tile.members, tile.members[0]
        sampler.advance(tile, (-round(plan.burn_in / (plan.steps[first] * tile.stride)), 0), room)
        counts, ends = sampler.gather(tile, int(samples[first]), room, STRETCHES)
        found = series_laws.describe(
            sampler, room.tallies, counts, ends, centres[:, own], folded[:, own]
        )
        for whole, part in zip(laws, found, strict=True):
            whole[:, own] = part
        states = [program.rows[name] for name in job.equations.states]
        seen[:, own] = ends[:, states, : len(own)].transpose(1, 2, 0)
        drift_changes[:, own] = mean_over_points(
            ends[:, drift_rows, : len(own)].transpose(1, 2, 0) / counts
        )
    return laws, seen, drift_changes


def _lie_elsewhere(others: Floats, laws: Laws, at_rest: Bools, extent: Floats) -> Bools:
    """Whether a pilot from another start settled largely where the run never went."""
    slack = 1e-6 * (abs(laws.mean) + extent) + 1e-9
    low = np.where(at_rest, laws.mean - slack, laws.centres[..., 0])[..., None, None]
    high = np.where(at_rest, laws.mean + slack, laws.centres[..., -1])[..., None, None]
    return np.asarray((((others < low) | (others > high)).mean(axis=3) > 0.25).any(axis=(0, 2)))

"""Stationary statistics of many cells, from one long run each."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Bools, Floats, Seeds
from sweeplab.numerics.chiarella.density_shape import SHAPE, describe_density, is_unresolved
from sweeplab.numerics.chiarella.long_runs import Run, choose_burn_in, long_runs
from sweeplab.numerics.chiarella.scales import Cells, Scales, estimate_scales
from sweeplab.numerics.chiarella.stability import fixed_points, largest_swing
from sweeplab.numerics.chiarella.steps import MAP, choose_steps, is_coarse, is_unstable
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.density_estimates import DENSITY_BINS
from sweeplab.numerics.dynamics.long_runs import BATCHES
from sweeplab.numerics.dynamics.schedule import DURATION, LONGER_DURATIONS, MOST_DEFAULT_STEPS

_MOMENTS = "mispricing_std", "mispricing_std_se", "kurtosis", "trend_std"
_RELAXATIONS_NEEDED = 100
_RELAXATIONS_TO_FORK = 400  # so that the batches' common start adds under 3% to an error's square
_LARGEST_RELATIVE_ERROR = 0.05  # of the spread
_START_TOLERANCE = 0.1  # how far a run from another start may lie outside this run's batches


def stationary_statistics(
    equations: Equations,
    cells: Cells,
    seeds: Seeds,
    *,
    scheme: str,
    lag: int | None,
    dt: float | None,
    months: float | None,
) -> dict[str, NDArray[Any]]:
    """Simulate every cell. A cell's results do not depend on the others, bit for bit.

    Without `months`, a cell whose run was too short, or left its modes in doubt, gets a longer one.
    """
    simulate = functools.partial(_statistics, equations, scheme=scheme, lag=lag, dt=dt)
    results = simulate(cells, seeds, months=months or DURATION)
    for longer in () if months else LONGER_DURATIONS:
        is_open = results["modes_uncertain"] | results["unsettled"]
        again = np.flatnonzero(is_open & (longer <= MOST_DEFAULT_STEPS * results["time_step"]))
        if not again.size:
            break
        found = simulate(cells.take(again), seeds[again], months=longer)
        # The cubic map escapes from any run that is long enough, and then the shorter one stands.
        is_kept = ~found["diverged"]
        for name, values in found.items():
            results[name][again[is_kept]] = values[is_kept]
    return results


def _statistics(
    equations: Equations,
    cells: Cells,
    seeds: Seeds,
    *,
    scheme: str,
    lag: int | None,
    dt: float | None,
    months: float,
) -> dict[str, NDArray[Any]]:
    """The law is symmetric about zero and the statistics use that, so one well speaks for both."""
    count = len(seeds)
    scales = estimate_scales(cells)
    steps, burn_in = choose_steps(scales, scheme, dt), choose_burn_in(scales, months)
    well = cells.models.well
    start = well + np.where(well > 0, np.fmin(scales.spread, well / 100), scales.spread)
    possible = cells.is_stationary & ~is_unstable(cells, np.zeros(count), steps)
    may_coexist = _may_coexist(cells, is_map=scheme == MAP)
    forks = ~may_coexist & _soon_forgets(cells, scales, lag, months)
    runs = functools.partial(
        long_runs, equations, cells, seeds, scheme=scheme, steps=steps, forks=forks
    )

    results = {name: np.full(count, np.nan) for name in (*_MOMENTS, *SHAPE)}
    density = np.full((count, DENSITY_BINS), np.nan)
    batch_spreads, ends = np.full((BATCHES, 2, count), np.nan), np.zeros(count)
    for run in runs(possible, start=start, burn_in=burn_in, months=months):
        members, used = run.members, len(run.members)
        moments, batch_spreads[..., members] = _moments(run)
        tile = cells.take(members)
        noise = np.sqrt(tile.sigma_n * tile.sigma_n + tile.sigma_v * tile.sigma_v)
        facts = np.array(
            [
                tile.kappa,
                tile.kappa3,
                noise,
                run.bin_width[:used],
                moments["kurtosis"],
                abs(tile.beta),
            ]
        )
        shape, density[members] = describe_density(equations, run.tallies, facts)
        for name, values in (moments | shape).items():
            results[name][members] = values
        ends[members] = run.last_size[:used]

    diverged = np.isnan(results["modes"]) | is_unstable(cells, ends, steps)
    for values in results.values():
        values[diverged] = np.nan
    spacing = results.pop("spacing")[:, None]

    start_matters = np.zeros(count, bool)
    for other in _other_starts(cells, scales, is_map=scheme == MAP) if may_coexist.any() else ():
        # A start on another scale takes longer to forget, in step with its logarithm.
        with np.errstate(all="ignore"):
            factors = np.where(may_coexist, abs(np.log((other - well) / scales.spread)), 0.0)
        slower = scales._replace(relaxation=scales.relaxation * (1 + factors / 2))
        longer = choose_burn_in(slower, months)
        for run in runs(
            may_coexist & ~diverged, start=other, burn_in=longer, months=months / BATCHES
        ):
            moments, seen = _moments(run)[0], batch_spreads[..., run.members]
            spreads = np.array([moments["mispricing_std"], moments["trend_std"]])
            excess = np.maximum(spreads / seen.max(axis=0), seen.min(axis=0) / spreads)
            start_matters[run.members] |= (excess > 1 + _START_TOLERANCE).any(axis=0)

    is_noisy = results["mispricing_std_se"] > _LARGEST_RELATIVE_ERROR * results["mispricing_std"]
    is_short = ~diverged & (months < _RELAXATIONS_NEEDED * scales.relaxation)
    return results | {
        "density": density / spacing,
        "mispricing": (np.arange(DENSITY_BINS) - DENSITY_BINS // 2) * spacing,
        "modes_uncertain": results["modes_uncertain"] == 1,
        "unresolved": is_unresolved(density, results["dip"]),
        "diverged": diverged,
        "unsettled": is_short | is_noisy,
        "start_matters": start_matters,
        "coarse_step": is_coarse(cells, scales, scheme, steps),
        "time_step": steps,
        "burn_in": burn_in,
        "duration": np.full(count, months),
    }


def _soon_forgets(cells: Cells, scales: Scales, lag: int | None, months: float) -> Bools:
    """Whether a batch is long beside the time in which one attractor forgets where a path was."""
    with np.errstate(all="ignore"):
        rests = fixed_points(cells.models, lag).is_stable
        # Only the noise erases a cycle's phase, in about 2 (amplitude / σ_N)² months.
        phase_memory = 4 * (scales.spread / cells.sigma_n) ** 2
    loses_phase = (months >= 10 * BATCHES * phase_memory) & (lag is None)
    is_long = months >= _RELAXATIONS_TO_FORK * np.maximum(scales.relaxation, 1)
    return is_long & (rests | loses_phase)


def _may_coexist(cells: Cells, *, is_map: bool) -> Bools:
    """The cells that may have several attractors, which weak noise never mixes.

    In continuous time, wells can coexist with a large cycle. The map's orbits can coexist wherever
    trend followers overreact.
    """
    return abs(cells.beta * cells.gamma) > 1 if is_map else cells.models.may_circle_wells


def _other_starts(cells: Cells, scales: Scales, *, is_map: bool) -> list[Floats]:
    """Where to look for another attractor: far out, and for the map also close to rest."""
    far, near = largest_swing(cells.models), cells.models.well + scales.spread / 100
    return [far, near] if is_map else [far]


def _moments(run: Run) -> tuple[dict[str, Floats], Floats]:
    """The results in `_MOMENTS`, and the spreads of mispricing and trend in each batch."""
    used = len(run.members)
    with np.errstate(all="ignore"):  # lanes that have escaped
        square, fourth, trend = run.sums.sum(axis=0) / run.samples.sum()
        batch_squares = run.sums[:, ::2] / run.samples[:, None, None]
        spread = np.sqrt(square)
        error = batch_squares[:, 0].std(axis=0, ddof=1) / (2 * spread * np.sqrt(BATCHES))
        moments = spread, error, fourth / (square * square), np.sqrt(trend)
    named = {name: values[:used] for name, values in zip(_MOMENTS, moments, strict=True)}
    return named, np.sqrt(batch_squares[..., :used])

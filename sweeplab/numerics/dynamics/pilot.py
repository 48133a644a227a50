"""A pilot run, which finds each cell's step and goes on until the cell has forgotten its start.

It runs in windows of doubling length. The step is revised after each, and the pilot ends when a
window resembles the one before and is long beside the model's memory.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats, Indices, Seeds
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.paths import record_paths
from sweeplab.numerics.dynamics.rates import mean_over_points, rates_along
from sweeplab.numerics.dynamics.schedule import BASE_STEP, halved_to

POINTS = 128  # of a window
ESCAPED = 1e70  # a state beyond this has a fourth power that nearly overflows
_WINDOWS = 18
_BLOCKS = 8  # of a window
_MOST_REJECTIONS = 8
_COLLAPSE = 2**12  # of the step
_RADII = np.array([3.0, 3.0, 1.7, 1.7])  # of other starts, in the sizes of the states
_FIRST_DRAW = -(2**61)  # far from the draws of any run


class Job(NamedTuple):
    """Cells of one model. Each array has one value a cell, in its last dimension."""

    equations: Equations
    scheme: str
    parameters: Mapping[str, Floats]
    starts: Floats  # [state, cell]
    seeds: Seeds

    def take(self, cells: Indices) -> "Job":
        parameters = {name: values[cells] for name, values in self.parameters.items()}
        return self._replace(
            parameters=parameters, starts=self.starts[:, cells], seeds=self.seeds[cells]
        )

    def chooses_steps(self, dt: float | None) -> bool:
        """Whether each cell picks its own step, as it does in continuous time without a `dt`."""
        return self.equations.is_continuous and dt is None

    def values(self, steps: Floats) -> dict[str, Floats]:
        starts = zip(self.equations.states, self.starts, strict=True)
        return {**self.parameters, **dict(starts), "dt": steps}

    def first_steps(self, base: float = BASE_STEP) -> Floats:
        """The step that suits each cell's start."""
        steps = np.full(len(self.seeds), base)
        for _ in range(3):  # the slopes are taken across a step, so the two are found together
            at = self.parameters, self.starts[..., None], steps, abs(self.starts)
            rates = rates_along(self.equations, self.scheme, *at, horizon=1000 * steps)
            accurate = rates.accurate_step
            steps = halved_to(np.clip(accurate, steps / 1e4, steps), base)
        return steps


class Pilot(NamedTuple):
    points: Floats  # the last window, as [series, cell, point]
    extent: Floats  # how far each series has ranged, as [series, cell]
    steps: Floats
    accurate_step: Floats
    fastest_rate: Floats
    elapsed: Floats
    windows: Indices  # each is twice as long as the one before
    settled: Bools
    escaped: Bools

    def onward(self, job: Job, dt: float | None, burn_in: float | None) -> tuple[Job, Floats]:
        """The run that follows, and its steps. With a `burn_in` of its own, it starts afresh."""
        if burn_in is None:
            return job._replace(starts=self.points[: len(job.starts), :, -1]), self.steps.copy()
        return job, np.minimum(self.steps, job.first_steps() if job.chooses_steps(dt) else np.inf)


def run_pilot(
    job: Job, dt: float | None, longest: Floats, first_window: Indices | None = None
) -> Pilot:
    """Follow each cell for about its `longest` time at most. A given `dt` is kept.

    A pilot that is told its `first_window` is one of several, and keeps no rates.
    """
    equations, cells = job.equations, len(job.seeds)
    count, series = len(equations.states), len(equations.series)
    is_adaptive = job.chooses_steps(dt)
    steps = job.first_steps() if is_adaptive else np.full(cells, float(dt or 1))
    # A window costs something whatever its length, so a long run skips the shortest.
    shortest = np.log2(np.maximum(longest / steps / 2**15, 1)) * (not is_adaptive)
    windows = (
        np.minimum(shortest, 8).astype(np.intp) if first_window is None else first_window.copy()
    )
    found = Pilot(
        points=np.full((series, cells, POINTS), np.nan),
        extent=np.zeros((series, cells)),
        steps=steps,
        accurate_step=np.full(cells, np.inf),
        fastest_rate=np.zeros(cells),
        elapsed=np.zeros(cells),
        windows=windows,
        settled=np.zeros(cells, bool),
        escaped=np.zeros(cells, bool),
    )
    states = job.starts.copy()
    rejections, longest_step = np.zeros((2, cells))
    active, ceiling = np.arange(cells), np.full(cells, np.inf)
    while active.size:
        part, used = job._replace(starts=states).take(active), steps[active]
        strides = 2 ** windows[active] + 1  # odd, lest a map be seen at one point of its cycle
        points, drift_changes = _window(part, used, strides, windows[active])
        is_good = (abs(points[:count]) < ESCAPED).all(axis=(0, 2))
        with np.errstate(all="ignore"):  # an output may be undefined
            spans = np.ptp(points, axis=2)
            extent = np.fmax(found.extent[:, active], spans)
            settled = _has_settled(points, found.points[:, active], extent)
        if is_adaptive or (equations.is_continuous and first_window is None):
            at = points[:count, :, 3::4], used, extent[:count]
            rates = rates_along(
                equations,
                job.scheme,
                part.parameters,
                *at,
                horizon=2 * longest[active],
                drift_changes=drift_changes,
            )
            found.fastest_rate[active], found.accurate_step[active] = rates
        if is_adaptive:
            # A window whose step was far too long is run again.
            is_good &= rates.accurate_step > used / 16
            # Nor is that step tried again, since short windows may not meet what it failed at.
            ceiling[active] = np.where(is_good, ceiling[active], used / 2)
            most = np.minimum(16 * used, ceiling[active])
            wanted = np.where(is_good, np.minimum(rates.accurate_step, most), used / 8)
            steps[active] = halved_to(wanted)
            settled &= abs(np.log2(steps[active] / used)) <= 1
            longest_step[active] = np.maximum(longest_step[active], used * is_good)
            # A path can also run away by swinging ever wider and faster, long before it overflows.
            is_wider = (spans[:count] > 1.5 * found.extent[:count, active]).any(axis=0)
            found.escaped[active] = is_wider & (steps[active] < longest_step[active] / _COLLAPSE)
        rejections[active] += ~is_good
        found.escaped[active] |= rejections[active] > _MOST_REJECTIONS * is_adaptive

        kept = active[is_good]
        found.points[:, kept], states[:, kept] = points[:, is_good], points[:count, is_good, -1]
        found.extent[:, kept], found.settled[kept] = extent[:, is_good], settled[is_good]
        found.elapsed[kept] += ((POINTS - 1) * strides * used)[is_good]
        windows[kept] += 1
        goes_on = (found.elapsed < longest / 2) & (windows < _WINDOWS) & ~found.settled
        active = active[(goes_on[active] | ~is_good) & ~found.escaped[active]]
    return found


def _window(job: Job, steps: Floats, strides: Indices, windows: Indices) -> tuple[Floats, Floats]:
    """The points, and the mean squared changes of the drift.

    Each lane has its own step, so any cells share a tile.
    """
    series = len(job.equations.series)
    points = np.empty((series + len(job.starts) * job.equations.is_continuous, len(steps), POINTS))
    for window in np.unique(windows).tolist():
        own = np.flatnonzero(windows == window)
        part = job.take(own)
        points[:, own] = record_paths(
            job.equations,
            job.scheme,
            part.values(steps[own]),
            part.seeds,
            points=POINTS,
            strides=strides[own],
            levels=np.zeros_like(own),
            first_step=_FIRST_DRAW + (window << 40),
            with_drift_changes=True,
        )
    return points[:series], points[series:, :, -1] / ((POINTS - 1) * strides)


def moments(points: Floats) -> tuple[Floats, Floats]:
    """The mean and the standard deviation along the last dimension."""
    mean = mean_over_points(points)
    return mean, np.sqrt(mean_over_points((points - mean[..., None]) ** 2))


def is_at_rest(mean: Floats, spread: Floats, extent: Floats) -> Bools:
    return spread <= 1e-13 * (abs(mean) + extent)


def _has_settled(points: Floats, before: Floats, extent: Floats) -> Bools:
    (mean, spread), (last_mean, last_spread) = moments(points), moments(before)
    block_means = mean_over_points(points.reshape(*points.shape[:2], _BLOCKS, POINTS // _BLOCKS))
    is_mixed = moments(block_means)[1] < 0.7 * spread
    is_alike = (abs(mean - last_mean) < spread / 2) & (abs(np.log(spread / last_spread)) < 0.7)
    is_undefined = ~np.isfinite(spread)
    is_steady = (is_mixed & is_alike) | is_at_rest(mean, spread, extent) | is_undefined
    return np.asarray(is_steady.all(axis=0))


def directions(states: int, count: int) -> Floats:
    """Unequal steps of both signs, as [state, direction]. Each second one reverses the one before.

    Equal steps would keep identical parts of a model moving together.
    """
    turns = np.outer(np.arange(states), np.arange(count) // 2 + 0.2) * (np.sqrt(5) - 1) / 2
    steps: Floats = (1 - 2 * (turns % 1)) * (-1) ** np.arange(count)
    return steps


def from_other_starts(
    job: Job, first: Pilot, dt: float | None, longest: Floats, reach: Floats | float = 1.0
) -> Floats:
    """The last windows of pilots from around the first, as [series, cell, start, point].

    They are NaN where a pilot escaped or did not settle.
    """
    count, cells = job.starts.shape
    with np.errstate(all="ignore"):
        mean, spread = moments(first.points[:count])
    mean, size = np.nan_to_num([mean, np.max([abs(mean), 3 * spread, abs(job.starts)], axis=0)])
    away = (np.maximum(size, 1) * reach)[..., None] * directions(count, len(_RADII))[:, None]
    alive = np.flatnonzero(~first.escaped)
    starts = (mean[..., None] + away * _RADII)[:, alive].reshape(count, -1)
    is_adaptive = job.chooses_steps(dt)
    each = np.repeat(alive, len(_RADII))
    others = run_pilot(
        job.take(each)._replace(starts=starts),
        dt,
        longest[each],
        np.maximum(first.windows[each] - 2 - 2 * is_adaptive, 0),
    )
    others.points[:, others.escaped | ~others.settled] = np.nan
    points = np.full((len(first.points), cells, len(_RADII), POINTS), np.nan)
    points[:, alive] = others.points.reshape(len(points), len(alive), len(_RADII), POINTS)
    return points

"""Run one cell of a model's cube again, for a picture and within a fixed amount of work.

The cube supplies only numbers, and none of them can make a run longer than `_MOST_WORK`.
The compiler is imported on first use, so that a dashboard's first page does not wait for it.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.calculus import nodes, substitute
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.operations import JUMPS
from sweeplab.views.reading import cubes
from sweeplab.views.subjects.stored_model import analysis_of, arguments_of, equations_of

# A step's cost counts 1 for a plain operation, and 64 for a function such as tanh.
_PLAIN = {
    *("constant", "symbol", "increment", "add", "subtract", "multiply", "divide", "negative"),
    *("where", "maximum", "minimum", "absolute", "sqrt", "logical_and", "logical_or", *JUMPS),
}
_MOST_COST = 10_000  # which bounds the time to compile
_MOST_WORK = 2**26  # cost times steps, of one run
_POINTS = 4000
_MAP_STEPS = 2000
_SETTLING = 2**17  # steps, as many as `phase` takes
_REFINEMENTS = 4  # of the step, over all of a cell's runs
_RADII = np.array([3, 3, 1, 1, 0.3, 0.3, 0.03])  # of other starts, in the attractor's size


class Path(NamedTuple):
    time: Floats
    series: dict[str, Floats]


class Paths(NamedTuple):
    first: Path  # from the cell's start
    last: Path | None = None  # on the attractor, for a cell without noise that has one
    others: tuple[Path, ...] = ()  # where other starts end, if the cell has several attractors
    notes: tuple[str, ...] = ()


def without_noise(equations: Equations) -> Equations:
    """As `phase` has it: shocks are 0, and uniform draws a half."""
    quiet = dict.fromkeys(equations.shocks, 0.0) | dict.fromkeys(equations.uniforms, 0.5)
    changes, outputs = (
        dict(zip(part, substitute(part.values(), quiet), strict=True))
        for part in (equations.changes, equations.outputs)
    )
    return replace(equations, shocks=(), uniforms=(), changes=changes, outputs=outputs)


def _number(cell: xr.Dataset, name: str) -> float:
    """A recorded number, or else zero."""
    value = cubes.setting(cell, name)
    return value if isinstance(value, int | float) and abs(value) < 1e100 else 0


class _Runner:
    """Follows one cell from any starts, with a step that only ever gets shorter."""

    def __init__(self, cell: xr.Dataset, equations: Equations) -> None:
        from sweeplab.numerics.dynamics.pilot import Job

        graph = nodes([*equations.changes.values(), *equations.outputs.values()])
        cost = sum(1 if node.op in _PLAIN else 64 for node in graph)
        if cost > _MOST_COST:
            raise InputError("The model is too large to run for a view. Call its trajectory.")
        parameters, starts = arguments_of(cell, equations)
        self.job = Job(
            equations,
            "heun" if equations.is_continuous else "euler",
            {name: np.array([value]) for name, value in parameters.items()},
            np.array(starts)[:, None],
            np.array([int(_number(cell, "seed")) % 2**64], np.uint64),
        )
        draws = len(equations.shocks) + 2 * len(equations.uniforms)
        self.most_steps = _MOST_WORK // (cost + 32 * (1 + draws))
        self.dt = float(self.job.first_steps()[0]) if equations.is_continuous else 1.0
        self.refinements = _REFINEMENTS * equations.is_continuous
        self.is_coarse = False

    def follow(self, starts: Floats, duration: float, *, may_refine: bool = True) -> list[Path]:
        """A path from each column of `starts`, cut short if it would take too many steps."""
        from sweeplab.numerics.dynamics.trajectories import trajectories

        job = self.job.take(np.zeros(starts.shape[1], np.intp))._replace(starts=starts)
        while True:
            steps = math.ceil(min(duration / self.dt, self.most_steps))
            stride = -(-steps // _POINTS)
            time = stride * self.dt * np.arange(steps // stride + 1.0)
            found = trajectories(job, self.dt, stride * self.dt, len(time))
            if not (may_refine and self.refinements and (found.coarse_step | found.diverged).any()):
                break
            self.dt, self.refinements = self.dt / 8, self.refinements - 1
        self.is_coarse |= may_refine and bool(found.coarse_step.any())
        names = job.equations.series
        return [Path(time, dict(zip(names, s, strict=True))) for s in found.series.swapaxes(0, 1)]

    def states(self, path: Path) -> Floats:
        return np.array([path.series[state] for state in self.job.equations.states])

    def settled(self, starts: Floats, duration: float, *, may_refine: bool = True) -> list[Path]:
        """The paths that come after a long transient, from the starts that do not escape."""
        transients = self.follow(starts, max(_SETTLING * self.dt, duration), may_refine=may_refine)
        ends = np.array([self.states(path)[:, -1] for path in transients]).T
        ends = ends[:, np.isfinite(ends).all(axis=0)]
        return self.follow(ends, duration, may_refine=may_refine) if ends.size else []


def _duration(cell: xr.Dataset, dt: float) -> float:
    """Of a flow: a dozen cycles, or long enough for a nudge to die out or to grow many times."""
    usual = min(1000, 4 * _POINTS * dt)
    phase = cubes.setting(cell, "phase") if analysis_of(cell) == "phase" else None
    if phase == "cycle" and (period := _number(cell, "period")) > 1e-100:
        return 12 * period
    if phase in ("fixed point", "chaos") and (rate := abs(_number(cell, "lyapunov"))):
        return min((40 if phase == "chaos" else 20) / rate, 16 * usual)
    return usual


def paths_of(cell: xr.Dataset) -> Paths:
    from sweeplab.numerics.dynamics.attractors import nudges
    from sweeplab.numerics.dynamics.pilot import directions

    equations, is_quiet = equations_of(cell), analysis_of(cell) == "phase"
    runner = _Runner(cell, without_noise(equations) if is_quiet else equations)
    start, duration = runner.job.starts, float(_MAP_STEPS)
    if equations.is_continuous:
        duration = _duration(cell, runner.dt)
        runner.dt = min(runner.dt, 2.0 ** math.floor(math.log2(duration / _POINTS)))
    if is_quiet:  # the nudge with which `phase` leaves an unstable start
        start = start + (1 + directions(len(start) + 1, 1)[1:] / 2) * nudges(start)
    [first], last, others = runner.follow(start, duration), None, []
    is_bounded = not _number(cell, "diverged")
    if is_quiet and is_bounded:
        last = next(iter(runner.settled(start, duration)), None)
    if last is not None and _number(cell, "attractors") > 1:
        reach = abs(runner.states(last)).max(axis=1, keepdims=True)
        away = np.where(reach > 1e-4, reach, 1) * _RADII * directions(len(start), len(_RADII))
        starts = np.hstack([-runner.states(last)[:, -1:], start + away])
        others = runner.settled(starts, duration, may_refine=False)
    has_escaped = np.isnan(runner.states(first)[:, -1]).any() or (is_quiet and last is None)
    is_cut = (last or first).time[-1] < 0.99 * duration
    caveats = {
        "The model is too stiff here for the path to be accurate.": runner.is_coarse,
        "This path escapes, though the cell's did not.": is_bounded and has_escaped,
        "The path is cut short, since it needs very many steps.": is_cut and not has_escaped,
    }
    return Paths(
        first, last, tuple(others), tuple(text for text, holds in caveats.items() if holds)
    )

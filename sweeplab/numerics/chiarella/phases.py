"""Classify what the noiseless model does in the long run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.chiarella.flow_cycles import flow_cycles
from sweeplab.numerics.chiarella.map_cycles import map_cycles
from sweeplab.numerics.chiarella.phase_names import Phase
from sweeplab.numerics.chiarella.stability import (
    Cycles,
    FixedPoints,
    Models,
    fixed_points,
    newborn_cycles,
)
from sweeplab.numerics.compile.equations import Equations


class Portraits(NamedTuple):
    phase: NDArray[np.int_]
    points: FixedPoints
    amplitude: Floats  # of the outermost cycle; NaN if there is none or it did not settle
    period: Floats
    on_boundary: Bools
    unsettled: Bools


def portraits(equations: Equations, models: Models, lag: int | None) -> Portraits:
    points = fixed_points(models, lag)
    is_restored = models.is_restored
    is_neutral = ~is_restored & (models.kappa == 0) & (models.beta * models.gamma < 1)
    small, large, amplitude, period, escaped, unsettled = _cycles(equations, models, points, lag)
    has_wells = points.position > 0
    cases = {
        Phase.NEUTRAL: is_neutral,
        Phase.RUNAWAY: ~is_restored | escaped,
        Phase.FLIP_OSCILLATION: (points.flip_margin <= 0) & (period < 4),
        Phase.SMALL_AND_LARGE_CYCLES: small & large,
        Phase.SMALL_CYCLES: small,
        Phase.LIMIT_CYCLE: ~points.is_stable,
        Phase.WELLS_AND_CYCLE: large,
        Phase.TWO_WELLS: has_wells,
        Phase.STABLE_SPIRAL: points.eigenvalues[:, 0].imag != 0,
    }
    phase = np.select(list(cases.values()), list(cases), Phase.STABLE_NODE)
    is_measured = (small | large) & ~unsettled
    margins = np.array([points.slope, points.hopf_margin, points.flip_margin])
    on_boundary = is_restored & (margins == 0).any(axis=0) & (margins >= 0).all(axis=0)
    amplitude, period = np.where(is_measured, [amplitude, period], np.nan)
    return Portraits(phase, points, amplitude, period, on_boundary, unsettled)


def _cycles(equations: Equations, models: Models, points: FixedPoints, lag: int | None) -> Cycles:
    """Integrate only where no theorem or formula gives the answer.

    A stable origin has no cycle around it (Bendixson).
    """
    amplitude, period, is_newborn = newborn_cycles(models, points, lag)
    small, escaped, unsettled = np.zeros((3, is_newborn.size), dtype=bool)
    cycles = Cycles(small, is_newborn.copy(), amplitude, period, escaped, unsettled)
    may_cycle = ~points.is_stable | models.may_circle_wells
    cells = np.flatnonzero(models.is_restored & may_cycle & ~is_newborn)
    if cells.size:
        part = models.take(cells), FixedPoints._make(v[cells] for v in points), amplitude[cells]
        found = flow_cycles(equations, *part) if lag is None else map_cycles(equations, *part, lag)
        for whole, values in zip(cycles, found, strict=True):
            whole[cells] = values
    return cycles

"""The mispricing's stationary law in continuous time, with a first grid from the closed forms."""

import math
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.paths import path_scales, paths
from sweeplab.numerics.chiarella.scales import Cells
from sweeplab.numerics.chiarella.stability import largest_swing
from sweeplab.numerics.chiarella.steps import accurate_step
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.fokker_planck import Grid
from sweeplab.numerics.dynamics.planar_law import Axis, Plane, first_grid, planar_law

_MASS_LEFT_OUT = 1e-6  # of the reported bins
_PILOTS = 16
_PILOT_STEPS = 2**16
_RAREST_HOPS = 1e6  # trend memories


class Law(NamedTuple):
    mispricing_std: float
    kurtosis: float
    trend_std: float
    modes: float
    mode_position: float
    dip: float
    resolution_error: float
    mispricing: Floats
    density: Floats


def stationary_law(equations: Equations, cell: Cells) -> Law | None:
    """The law of one stationary cell, or None if no grid within the memory limit resolves it."""
    parameters = {name: float(values[0]) for name, values in cell._asdict().items()}
    # Symmetry takes care of hops between the wells, but not of those between wells and a cycle.
    slowest = _RAREST_HOPS / cell.alpha[0] if cell.models.may_circle_wells[0] else math.inf
    with np.errstate(all="ignore"):
        grid = _first_grid(equations, cell)
    law = planar_law(
        Plane(equations, parameters, (Axis(0), Axis(0))), grid, slowest=slowest, is_brief=True
    )
    if law is None:
        return None
    mispricing, trend = law.marginals
    peaks = mispricing.peaks(law.error)
    top = max(peaks, key=lambda index: mispricing.density[index])
    centres, density = mispricing.binned(max(_MASS_LEFT_OUT, law.error / 30), is_symmetric=True)
    at_zero = max(mispricing.density[len(mispricing.points) // 2], 0)
    is_central = len(peaks) == 1
    return Law(
        mispricing_std=mispricing.moments[1],
        kurtosis=mispricing.moments[3],
        trend_std=trend.moments[1],
        modes=len(peaks),
        mode_position=0.0 if is_central else abs(mispricing.points[top]),
        dip=0.0 if is_central else 1 - at_zero / mispricing.density[top],
        resolution_error=law.error,
        mispricing=centres,
        density=density / (density.sum() * (centres[1] - centres[0])),
    )


def _first_grid(equations: Equations, cell: Cells) -> Grid | None:
    models = cell.models  # no short path from the wells would find a cycle around them
    outer = np.where(models.may_circle_wells, largest_swing(models), models.well)
    scales = path_scales(cell, outer)
    dt = 3 * float(accurate_step(scales, "heun")[0])
    if not (0 < dt < math.inf and scales.relaxation[0] > 0):
        return None
    stride = math.ceil(min(16 * scales.relaxation[0] / dt, _PILOT_STEPS) / 256)
    pilot = paths(
        equations,
        cell.take(np.zeros(_PILOTS, dtype=np.intp)),
        np.arange(_PILOTS, dtype=np.uint64),
        np.resize([outer[0], models.well[0]], _PILOTS),
        np.zeros(_PILOTS),
        scheme="heun",
        dt=dt,
        months=256 * stride * dt,
        every=stride * dt,
    )
    points = np.array([pilot.mispricing[:, 96:].ravel(), pilot.trend[:, 96:].ravel()])
    points = points[:, np.isfinite(points).all(axis=0)]
    return first_grid(points, is_folded=True) if points.size else None

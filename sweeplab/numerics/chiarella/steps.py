"""The step of each Chiarella cell, from its estimated scales instead of a pilot run."""

import math

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.chiarella.scales import Cells, Scales
from sweeplab.numerics.dynamics import schedule

MAP = "map"  # the scheme of the monthly map, beside "euler" and "heun"
_CUBIC_TOLERANCE = 0.0005  # the cubic's part in the bias: what Euler leaves at dt=0.01 and κ₃=80


def accurate_step(scales: Scales, scheme: str) -> Floats:
    damping = np.maximum(scales.damping, scales.frequency / 1000)  # zero at the Hopf point
    return schedule.accurate_step(scales.fastest_rate, scales.frequency, damping, scheme)


def choose_steps(scales: Scales, scheme: str, dt: float | None) -> Floats:
    """A month for the map, `dt` if given, and otherwise the base step, halved as needed."""
    if scheme == MAP or dt is not None:
        return np.full(len(scales.spread), 1.0 if scheme == MAP else dt, dtype=float)
    # Euler's errors on a cubic partly cancel, so Heun needs a shorter step to match them there.
    on_cubic = 2 * math.sqrt(_CUBIC_TOLERANCE) / np.maximum(scales.cubic_rate, 1e-100)
    return schedule.halved_to(np.fmin(accurate_step(scales, scheme), on_cubic))


def is_coarse(cells: Cells, scales: Scales, scheme: str, steps: Floats) -> Bools:
    """Whether a step may bias the spread by more than about 1%. The map has no bias."""
    is_long = schedule.is_coarse(steps, accurate_step(scales, scheme), scheme)
    return is_long & cells.is_stationary & (scheme != MAP)


def is_unstable(cells: Cells, mispricing: Floats, steps: Floats) -> Bools:
    """Whether, from here, each step overshoots by more than it corrects."""
    with np.errstate(all="ignore"):
        rate = np.maximum(cells.kappa + cells.kappa3 * mispricing * mispricing, cells.alpha)
        return ~(rate * steps < 2)

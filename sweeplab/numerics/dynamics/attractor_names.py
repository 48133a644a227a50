"""The kinds of attractor by name. Plots need them too, and should not wait for numba."""

import enum


class Attractor(enum.IntEnum):
    FIXED_POINT = 0
    CYCLE = 1
    QUASI_PERIODIC = 2
    CHAOS = 3
    DIVERGED = 4


ATTRACTORS = "fixed point", "cycle", "quasi-periodic", "chaos", "diverged"
"""Every value that a model's `phase` can take, in the order of a legend."""

"""The phases by name. Plots need them too, and should not wait for numba."""

import enum


class Phase(enum.IntEnum):
    STABLE_NODE = 0
    STABLE_SPIRAL = 1
    LIMIT_CYCLE = 2
    TWO_WELLS = 3
    WELLS_AND_CYCLE = 4
    SMALL_CYCLES = 5
    SMALL_AND_LARGE_CYCLES = 6
    FLIP_OSCILLATION = 7
    NEUTRAL = 8
    RUNAWAY = 9


PHASES = tuple(member.name.lower().replace("_", " ") for member in Phase)
"""Every value that `phase` can take, in the order of a legend."""

"""What the two lags' coefficients imply about cycles."""

import cmath
import math
from typing import Any

import numpy as np

from sweeplab.contract import Result

CYCLE_RESULTS = {
    "root": Result("eigenvalue, largest first", "1", ("root",)),
    "eigenvalue_real": Result("real part of the eigenvalues", "1", ("root",)),
    "eigenvalue_imag": Result("imaginary part of the eigenvalues", "1", ("root",)),
    "modulus": Result("largest modulus of an eigenvalue"),
    "period": Result("period of the cycle", "month"),
    "cycle": Result("damped, constant, explosive or none", ""),
}


def describe_cycle(a11: float, a12: float) -> dict[str, Any]:
    """Describe the roots of z² = a11 z + a12."""
    half_gap = cmath.sqrt(a11 * a11 / 4 + a12)
    roots = np.array(sorted([a11 / 2 + half_gap, a11 / 2 - half_gap], key=abs, reverse=True))
    modulus = abs(roots[0])
    if not half_gap.imag:
        cycle = "none"
    elif math.isclose(modulus, 1):
        cycle = "constant"
    else:
        cycle = "damped" if modulus < 1 else "explosive"
    return {
        "root": [0, 1],
        "eigenvalue_real": roots.real,
        "eigenvalue_imag": roots.imag,
        "modulus": modulus,
        "period": 2 * math.pi / cmath.phase(roots[0]) if half_gap.imag else math.nan,
        "cycle": cycle,
    }

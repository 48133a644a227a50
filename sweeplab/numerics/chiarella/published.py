"""The equations that this package's closed forms and the paper's estimator were derived from.

Nothing is computed from them. They are only set beside the model's definition, to notice an edit.
"""

from collections.abc import Mapping

import numpy as np

from sweeplab.numerics.arrays import Floats


def changes_as_published(
    at: Mapping[str, Floats], price_shock: Floats, value_shock: Floats, lag: int | None
) -> list[Floats]:
    """The increments of mispricing and trend, or for the monthly map each state's next value."""
    x, m, dt = at["mispricing"], at["trend"], at["dt"] if lag is None else 1.0
    demand = at["beta"] * np.tanh(at["gamma"] * m) - at["kappa"] * x - at["kappa3"] * x**3
    r = demand * dt + at["sigma_n"] * price_shock
    dx = r - at["sigma_v"] * value_shock
    dm = at["alpha"] * ((at["last_return"] if lag else r) - m * dt)
    return [dx, dm] if lag is None else [x + dx, m + dm, r][: 2 + lag]

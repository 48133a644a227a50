"""Which of a screen's findings survive a false discovery rate."""

import numpy as np
import xarray as xr
from scipy.stats import false_discovery_control

from sweeplab.analyses.requirements import require_number
from sweeplab.contract import Result

RATE = 0.1
_FINDINGS = {"reversion": "reverting", "trend": "trending"}
RESULTS = {
    "reverting": Result("A pull survives the false discovery rate"),
    "trending": Result("Trend following survives the false discovery rate"),
    "q_reversion": Result("Lowest false discovery rate at which the pull survives"),
    "q_trend": Result("Lowest false discovery rate at which trend following survives"),
}


def check_rate(false_discovery_rate: float) -> None:
    requirement = "from 0.001 to 0.5, such as 0.1 for 10%"
    require_number(
        "false_discovery_rate",
        false_discovery_rate,
        lambda q: (q >= 1e-3) & (q <= 0.5),
        requirement,
    )


def with_findings(cube: xr.Dataset, false_discovery_rate: float) -> xr.Dataset:
    """Add `RESULTS` to a cube of `screen_asset`, by Benjamini and Hochberg's rule."""
    found = {}
    for question, finding in _FINDINGS.items():
        p_values = cube[f"p_{question}"].variable.to_numpy()
        is_tested = np.isfinite(p_values)
        # The posterior allows for more than the walks do, such as a drift that wanders.
        is_probable = cube[f"probability_{question}"].variable.to_numpy() > 0.5
        q_values = np.full(p_values.shape, np.nan)
        adjusted = false_discovery_control(np.where(is_probable, p_values, 1)[is_tested])
        # Each list gets half of the rate, so that it holds for either one and for both together.
        q_values[is_tested] = np.minimum(len(_FINDINGS) * adjusted, 1)
        found |= {finding: q_values <= false_discovery_rate, f"q_{question}": q_values}
    dims = cube["status"].dims
    labelled = {name: (dims, found[name], result.attrs) for name, result in RESULTS.items()}
    return cube.assign(labelled).assign_attrs(false_discovery_rate=false_discovery_rate)

"""Which of a screen's findings survive a false discovery rate."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import false_discovery_control

from sweeplab.analyses.requirements import require_number
from sweeplab.contract import Result
from sweeplab.contract.flags import join_flags
from sweeplab.store.failure import message_of

RATE = 0.1
LEAST_PROBABILITY = 0.8  # any lower, and trends that reverse pass for pulls too often
_FINDINGS = {"reversion": "reverting", "trend": "trending"}
RESULTS = {
    "reverting": Result("A pull survives the false discovery rate"),
    "trending": Result("Trend following survives the false discovery rate"),
    "q_reversion": Result("Lowest false discovery rate at which the pull survives"),
    "q_trend": Result("Lowest false discovery rate at which trend following survives"),
}
_TABLE = (
    *("last_month", "mispricing", "mispricing_low", "mispricing_high", "probability_overvalued"),
    *("probability_reversion", "p_reversion", "q_reversion", "reverting"),
    *("probability_trend", "p_trend", "q_trend", "trending", "observations", "flags"),
)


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
    found: dict[str, Any] = {}
    for question, finding in _FINDINGS.items():
        p_values = cube[f"p_{question}"].variable.to_numpy()
        is_tested = np.isfinite(p_values)
        # The posterior allows for more than the walks do, such as trends that reverse.
        is_probable = cube[f"probability_{question}"].variable.to_numpy() >= LEAST_PROBABILITY
        q_values = np.full(p_values.shape, np.nan)
        adjusted = false_discovery_control(np.where(is_probable, p_values, 1)[is_tested])
        # Each list gets half of the rate, so that it holds for either one and for both together.
        q_values[is_tested] = np.minimum(len(_FINDINGS) * adjusted, 1)
        found |= {finding: q_values <= false_discovery_rate, f"q_{question}": q_values}
    dims = cube["status"].dims
    labelled = {name: (dims, found[name], result.attrs) for name, result in RESULTS.items()}
    results = list(dict.fromkeys([*cube.attrs["results"], *RESULTS]))
    return cube.assign(labelled).assign_attrs(
        false_discovery_rate=float(false_discovery_rate), results=results
    )


def screen_table(found: xr.Dataset) -> pd.DataFrame:
    """A row an asset: those with a pull first, and within each kind the dearest first."""
    (axis,) = found["status"].dims
    table = pd.DataFrame({name: found[name].to_numpy() for name in (axis, *_TABLE)})
    failures = map(message_of, found["failure"].to_numpy())
    is_old = table["last_month"] < table["last_month"].max()
    table["flags"] = [
        f"failed: {why}" if why else join_flags({own: bool(own), "its prices end early": old})
        for why, own, old in zip(failures, table["flags"], is_old, strict=True)
    ]
    table = table.sort_values(["reverting", "mispricing"], ascending=False, kind="stable")
    return table.reset_index(drop=True)

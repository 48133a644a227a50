"""One cell of a screen: an asset's posterior in brief, and its evidence beside random walks."""

from typing import Any

import numpy as np
import pandas as pd

from sweeplab.analyses.chiarella.calibration import anchors, inputs
from sweeplab.analyses.chiarella.calibration.anchors import RelativeTo
from sweeplab.analyses.chiarella.calibration.calibrate import calibrate
from sweeplab.analyses.chiarella.calibration.history import is_smooth
from sweeplab.analyses.chiarella.calibration.jumps import as_fitted
from sweeplab.analyses.dynamics.estimates import DRAWS, check_draws
from sweeplab.analyses.requirements import check_one_seed
from sweeplab.analyses.universe.fits import traded_returns
from sweeplab.contract import Result, analysis, spec_of
from sweeplab.numerics.universe.walk_tests import walk_p_values

_CALIBRATE = spec_of(calibrate)
_ENDS = "", "_low", "_high"
_INTERVALS = "kappa", "beta_gamma", "noise_ratio", "sigma_n", "mispricing_filtered"
# What the table and an asset's chart show, and what `pool` and `track_record` read.
_KEPT = (
    *(f"probability_{name}" for name in ("reversion", "trend", "cycle", "bimodal")),
    *(name + end for name in _INTERVALS for end in _ENDS),
    *("persistence", "reaction", "lag", "observations", "time"),
    *("log_price", "log_anchor", "log_return"),
    *("anchor", "split_like", "verdict", "flags"),
)
_LATEST = {f"mispricing{end}": f"latest_mispricing{end}" for end in _ENDS}
RESULTS = {
    **{name: _CALIBRATE.results[source] for name, source in _LATEST.items()},
    "last_month": Result("Month of the latest price", ""),
    "probability_overvalued": Result("Probability that the latest price is above value"),
    "p_reversion": Result("p-value of a pull, against random walks"),
    "p_trend": Result("p-value of trend following, against random walks"),
    **{name: _CALIBRATE.results[name] for name in _KEPT},
}


@analysis(
    RESULTS, checks=[inputs.check_lag, check_draws, check_one_seed, anchors.check_relative_to]
)
def screen_asset(
    prices: pd.Series,
    *,
    relative_to: RelativeTo = None,
    dividends: pd.Series | None = None,
    asset_class: str | None = None,
    lag: int = 1,
    draws: int = DRAWS,
    seed: int = 0,
) -> dict[str, Any]:
    """Fit one asset, and test its pull and its trend against random walks."""
    inputs.check_series(prices, None)  # here, so that it fails only this asset
    given = {"relative_to": relative_to, "dividends": dividends, "asset_class": asset_class}
    fit = _CALIBRATE.bare(prices, **given, lag=lag, draws=draws, seed=seed)
    rng = np.random.default_rng([int(seed), 2])
    p_reversion, p_trend = walk_p_values(as_fitted(fit["log_return"][:-1]), rng)
    if is_smooth(fit["log_anchor"]):  # a trend in the ratio may then be the anchor's
        p_trend = max(p_trend, walk_p_values(as_fitted(traded_returns(fit)), rng).trend)
    return {
        **{name: fit[source] for name, source in _LATEST.items()},
        "last_month": str(fit["time"][-1].astype("datetime64[M]")),
        "probability_overvalued": float(fit["probability_overvalued"][-1]),
        "p_reversion": p_reversion,
        "p_trend": p_trend,
        **{name: fit[name] for name in _KEPT},
    }

"""Whether a calibration finds more than it would in a random walk."""

import math
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.analyses.chiarella.calibration import anchors, inputs
from sweeplab.analyses.chiarella.calibration import results as shared
from sweeplab.analyses.chiarella.calibration.anchors import RelativeTo, check_relative_to
from sweeplab.analyses.chiarella.calibration.caveats import fit_caveats, flag_results
from sweeplab.analyses.chiarella.calibration.history import history_of
from sweeplab.analyses.chiarella.calibration.verdict import framed
from sweeplab.analyses.requirements import check_one_seed, require_count
from sweeplab.contract import Result, analysis
from sweeplab.numerics.calibration.null import STATISTICS, NullTest, compare_with_walks

LEVEL = 0.05
QUANTILES = np.arange(1, 200) / 200
_ASSUMED_GAMMA = (
    " The data do not tell γ, so the trend response is the straightest that they allow. The"
    " p-values allow for that. One that saturates sooner would raise βγ."
)

_STATISTICS = {
    **{name: shared.ESTIMATES[name] for name in STATISTICS if name in shared.ESTIMATES},
    "kappa_linear": Result("κ of the linear model", "per month"),
    "cubic_ratio": Result("Twice the log-likelihood that κ₃ gains"),
}
COMPARISONS = {
    "p_kappa": Result("Chance that a random walk gives as large a linear κ"),
    "p_trend": Result("Chance that a random walk gives as large a βγ"),
    "p_cubic": Result("Chance that κ₃ gains as much likelihood in a random walk"),
    **shared.ESTIMATES,
    **_STATISTICS,
    **{
        f"{name}_null_{end}": Result(f"{point} point of {name} in random walks", result.units)
        for name, result in _STATISTICS.items()
        for end, point in (("low", "5%"), ("high", "95%"))
    },
}
RESULTS = {
    **COMPARISONS,
    "verdict": Result("What the p-values mean"),
    **shared.SETTINGS,
    **anchors.RESULTS,
    **shared.MARKS,
    **shared.FIT_FLAGS,
    **shared.PRICE_FLAGS,
    "quantile": Result("Probability", "1", ("quantile",)),
    **{
        f"{name}_null": Result(f"Quantiles of {name} in random walks", result.units, ("quantile",))
        for name, result in _STATISTICS.items()
    },
}


def check_resamples(resamples: int) -> None:
    require_count("resamples", resamples, 19, 100_000)  # fewer cannot reject at 5%


RESAMPLING_CHECKS = (*inputs.FIT_CHECKS, check_resamples, check_one_seed, check_relative_to)


@analysis(RESULTS, checks=[*RESAMPLING_CHECKS, inputs.check_series], describes=inputs.MARKED)
def null_test(
    prices: pd.Series,
    *,
    relative_to: RelativeTo = None,
    dividends: pd.Series | None = None,
    asset_class: str | None = None,
    model: str = "linear",
    drift_order: int | None = None,
    alpha: float | None = 0.2,
    gamma: float | None = None,
    noise_ratio: float | None = None,
    lag: int = 1,
    filter: str | None = None,
    method: str = "likelihood",
    resamples: int = 199,
    seed: int = 0,
    alpha_estimate: float | None = None,
    gamma_estimate: float | None = None,
) -> dict[str, Any]:
    """Test whether a two-step calibration finds more than it would in a random walk.

    Subtracting a polynomial makes any series revert. So the prices' own shocks are given random
    signs, which keeps their volatility and averaging, and each such walk is fitted afresh.

    Parameters
    ----------
    model : {"linear", "cubic"}
        The shape of the pull towards value.
    filter : {"grid", "moments", "unscented"}, optional
        The cubic model's filter. The default is "moments", or "unscented" under EM.
    method : {"likelihood", "em"}
        Maximise the likelihood directly, or by the paper's EM algorithm.
    resamples : int
        The number of walks. The least p-value is 1 / (resamples + 1).

    Returns
    -------
    xarray.Dataset
        Read ``verdict`` first. The p-values are one-sided, and ``p_cubic`` needs the cubic model.

    Examples
    --------
    >>> test = sl.null_test(sl.assets("bundled")["US"]["prices"], resamples=39)
    >>> bool(test.kappa_null_low < test.kappa < test.kappa_null_high)
    True
    """
    options = inputs.repeating_options(
        model=model,
        drift_order=drift_order,
        alpha=alpha,
        gamma=gamma,
        noise_ratio=noise_ratio,
        lag=lag,
        filter=filter,
        method=method,
        asset_class=asset_class,
        alpha_estimate=alpha_estimate,
        gamma_estimate=gamma_estimate,
    )
    history = history_of(prices, relative_to, dividends, asset_class, drift_order)
    ratio = inputs.assumed_ratio(asset_class, noise_ratio)
    test = compare_with_walks(history.unsplit, options, int(resamples), int(seed))
    results, distributions = comparisons(test), test.quantiles(QUANTILES)
    flags = flag_results(history.caveats() | fit_caveats(test.fit))
    verdict = _verdict(results) + (_ASSUMED_GAMMA if flags["gamma_unidentified"] else "")
    return {
        **results,
        "verdict": framed(verdict, history),
        "anchor": history.anchor,
        **shared.settings(test.fit, ratio),
        **shared.marks(test.fit),
        **flags,
        "quantile": QUANTILES,
        **{f"{name}_null": row for name, row in zip(STATISTICS, distributions, strict=True)},
    }


def comparisons(test: NullTest) -> dict[str, float]:
    """The results in `COMPARISONS`."""
    results = test.p_values() | shared.estimates(test.fit)
    ranges = test.quantiles((LEVEL, 1 - LEVEL)).tolist()
    for name, value, (low, high) in zip(STATISTICS, test.observed.tolist(), ranges, strict=True):
        results |= {name: value, f"{name}_null_low": low, f"{name}_null_high": high}
    return results


def _verdict(results: dict[str, float]) -> str:
    effects = {
        "p_kappa": "mean reversion",
        "p_trend": "trend following",
        "p_cubic": "a cubic pull towards value",
    }
    found, absent = list[str](), list[str]()
    for name, effect in effects.items():
        if not math.isnan(chance := results[name]):
            (found if chance <= LEVEL else absent).append(f"{effect} (p = {chance:.2g})")
    findings = [f"evidence of {' and of '.join(found)}"] if found else []
    findings += [f"no evidence of {' or of '.join(absent)}"] if absent else []
    return (
        f"At the {LEVEL:.0%} level these prices give {', but '.join(findings)}; each p is how "
        "often a random walk, de-drifted and fitted in the same way, shows at least as much."
    )

"""How far the data bound Σ, the ratio of noise traders' volatility to the value's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeplab.analyses.chiarella.calibration import groups, inputs
from sweeplab.analyses.chiarella.calibration.caveats import Caveats, flag_results, price_caveats
from sweeplab.analyses.chiarella.calibration.groups import PerCase
from sweeplab.analyses.chiarella.calibration.results import PRICE_FLAGS, SETTINGS
from sweeplab.contract import Check, Result, analysis
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.fit import dedrift
from sweeplab.numerics.calibration.ratio_profile import DROP, TRIAL_RATIOS, Interval, ratio_interval
from sweeplab.numerics.calibration.restricted import Restricted

_INTERVAL = {
    "noise_ratio_best": Result("The most likely Σ from 1 up; an estimate only if bounded"),
    "noise_ratio_low": Result("Lower end of Σ's 95% interval; 0 if open"),
    "noise_ratio_high": Result("Upper end of Σ's 95% interval; infinite if open"),
    "interval": Result("Σ's 95% interval"),
    "profile": Result("Restricted log-likelihood less its maximum", "1", ("trial_ratio",)),
}
_ASSET = {
    **_INTERVAL,
    "drift_order": SETTINGS["drift_order"],
    "averaged": Result("The prices are read as month averages"),
    "kappa_profile": Result("κ at each trial Σ", "per month", ("trial_ratio",)),
    "beta_gamma_profile": Result("βγ at each trial Σ", "1", ("trial_ratio",)),
    "unbounded": Result("The interval is open at one end or both"),
    **PRICE_FLAGS,
}
RESULTS = {
    "trial_ratio": groups.TRIAL_RATIO,
    **_ASSET,
    "case": groups.CASE,
    **{f"own_{name}": result for name, result in groups.along_case(_ASSET).items()},
    "independent_assets": Result("The number of uncorrelated assets that the group is worth"),
    "alone": Result("The group has one asset"),
}


class _Asset(NamedTuple):
    results: dict[str, Any]
    caveats: Caveats  # of its prices
    returns: pd.Series


def _check_prices(prices: object) -> None:
    if not isinstance(prices, pd.Series):
        groups.check_group(prices)


def _check_averaged(averaged: bool | None) -> None:
    if averaged not in (None, False, True):
        raise InputError(f"averaged must be True, False or None to detect it, not {averaged!r}.")


_CHECKS: tuple[Check, ...] = (
    inputs.check_alpha,
    inputs.check_lag,
    _check_averaged,
    inputs.check_series,
)


@analysis(RESULTS, checks=[_check_prices, *map(groups.for_each_case, _CHECKS)])
def excess_volatility(
    prices: PerCase[pd.Series],
    *,
    drift_order: PerCase[int | None] = None,
    alpha: PerCase[float | None] = 0.2,
    lag: PerCase[int] = 1,
    averaged: PerCase[bool | None] = None,
) -> dict[str, Any]:
    """The profile and 95% interval of Σ, from the linearised model's restricted likelihood.

    Σ can be measured only as far as the drift is assumed smooth, so sweep `drift_order`. At the
    default, one order a decade, the interval is usually unbounded.

    Args:
        prices: One Series, or a dict of them to pool. A pool also gives each asset's own results,
            as `own_NAME` along `case`. Its interval widens as far as the assets move together.
        drift_order, alpha, lag: As in `calibrate`.
        averaged: Whether the prices are month averages. None takes the likelier answer.
    """
    if not isinstance(prices, Mapping):
        return {"trial_ratio": TRIAL_RATIOS, **_study(**locals()).results}
    assets = {label: _study(**own) for label, own in groups.by_case(locals()).items()}
    own = groups.stack_cases([asset.results for asset in assets.values()])
    worth = _independent_assets([asset.returns for asset in assets.values()])
    profile = own["profile"].sum(axis=0)
    interval = ratio_interval(profile, DROP * len(assets) / worth)
    caveats = _unbounded(interval) | {"alone": (len(assets) == 1, "a class of one asset")}
    for name, (_, phrase) in next(iter(assets.values())).caveats.items():
        affected = [str(label) for label, asset in assets.items() if asset.caveats[name][0]]
        caveats[name] = bool(affected), f"{', '.join(affected)}: {phrase}"
    return {
        "trial_ratio": TRIAL_RATIOS,
        "case": list(assets),
        **_interval_results(interval, profile),
        "independent_assets": worth,
        **flag_results(caveats),
        **{f"own_{name}": values for name, values in own.items()},
    }


def _study(prices: pd.Series, averaged: bool | None, **arguments: Any) -> _Asset:
    monthly, options = inputs.to_monthly(prices), inputs.fit_options(**arguments)
    series = dedrift(monthly.log_prices, options)
    likelihood = Restricted(monthly.log_prices, series.drift_order, series.alpha, options.lag)
    averaged = likelihood.looks_averaged() if averaged is None else bool(averaged)
    profile, kappas, trends = likelihood.profile(averaged)
    interval, caveats = ratio_interval(profile), price_caveats(monthly.log_prices)
    results = {
        **_interval_results(interval, profile),
        "drift_order": series.drift_order,
        "averaged": averaged,
        "kappa_profile": kappas,
        "beta_gamma_profile": trends,
        **flag_results(_unbounded(interval) | caveats),
    }
    return _Asset(results, caveats, pd.Series(series.returns, monthly.dates[1:]))


def _interval_results(interval: Interval, profile: Floats) -> dict[str, Any]:
    return dict(zip(_INTERVAL, (*interval, str(interval), profile - profile.max()), strict=True))


def _unbounded(interval: Interval) -> Caveats:
    return {"unbounded": (not interval.bounded, "Σ unbounded")}


def _independent_assets(returns: list[pd.Series]) -> float:
    """Scores for a variance correlate as the square of the returns' correlation does."""
    table = pd.concat(returns, axis=1, sort=True).to_numpy()
    present = np.isfinite(table).astype(float)
    shared = present.T @ present
    squared = pd.DataFrame(table).corr(min_periods=12).fillna(0).to_numpy() ** 2
    return float(len(returns) * shared.trace() / (shared * squared).sum())

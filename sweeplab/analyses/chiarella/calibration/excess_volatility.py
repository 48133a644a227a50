"""How far the data bound Σ, the ratio of noise traders' volatility to the value's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeplab.analyses.chiarella.calibration import anchors, groups, inputs
from sweeplab.analyses.chiarella.calibration.anchors import RelativeTo, check_relative_to
from sweeplab.analyses.chiarella.calibration.caveats import Caveats, flag_results
from sweeplab.analyses.chiarella.calibration.groups import PerCase
from sweeplab.analyses.chiarella.calibration.history import history_of
from sweeplab.analyses.chiarella.calibration.results import PRICE_FLAGS, SETTINGS
from sweeplab.analyses.requirements import check_one_seed, require_count
from sweeplab.contract import Check, Result, analysis
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.cutoffs import chance_falls, walk_profiles
from sweeplab.numerics.calibration.fit import dedrift
from sweeplab.numerics.calibration.ratio_profile import DROP, TRIAL_RATIOS, ratio_interval
from sweeplab.numerics.calibration.restricted import Restricted

_INTERVAL = {
    "noise_ratio_best": Result("The most likely Σ from 1 up; an estimate only if bounded"),
    "noise_ratio_low": Result("Lower end of Σ's 95% interval; 0 if open"),
    "noise_ratio_high": Result("Upper end of Σ's 95% interval; infinite if open"),
    "interval": Result("Σ's 95% interval"),
    "profile": Result("Restricted log-likelihood less its maximum", "1", ("trial_ratio",)),
    "profile_cutoff": Result(
        "The interval holds each Σ whose profile is above this", "1", ("trial_ratio",)
    ),
}
_ASSET = {
    **_INTERVAL,
    **anchors.RESULTS,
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
    walks: Floats  # their profiles, one a row


def _check_prices(prices: object) -> None:
    if not isinstance(prices, pd.Series):
        groups.check_group(prices)


def _check_averaged(averaged: bool | None) -> None:
    if averaged not in (None, False, True):
        raise InputError(f"averaged must be True, False or None to detect it, not {averaged!r}.")


def _check_resamples(resamples: int) -> None:
    require_count("resamples", resamples, 19, 9_999)


_CHECKS: tuple[Check, ...] = (
    inputs.check_alpha,
    inputs.check_lag,
    _check_averaged,
    inputs.check_series,
    check_relative_to,
)


@analysis(
    RESULTS,
    checks=[_check_prices, _check_resamples, check_one_seed, *map(groups.for_each_case, _CHECKS)],
)
def excess_volatility(
    prices: PerCase[pd.Series],
    *,
    relative_to: PerCase[RelativeTo] = None,
    dividends: PerCase[pd.Series | None] = None,
    asset_class: PerCase[str | None] = None,
    drift_order: PerCase[int | None] = None,
    alpha: PerCase[float | None] = 0.2,
    lag: PerCase[int] = 1,
    averaged: PerCase[bool | None] = None,
    resamples: int = 199,
    seed: int = 0,
) -> dict[str, Any]:
    """The profile and 95% interval of Σ, from the linearised model's restricted likelihood.

    Σ can be measured only as far as the drift is assumed smooth, so sweep `drift_order`. At the
    default, one order a decade, the interval is usually unbounded. A Σ is excluded only if its
    profile falls further than chance takes it on random walks with these prices' volatility.

    Parameters
    ----------
    prices : pandas.Series or dict of them
        Price levels by date. A dict is pooled, and its interval widens as far as the assets move
        together. Each argument up to `averaged` may then be a dict by their names.
    asset_class : str, optional
        Share splits are sought only in a "stock", a "crypto" asset or an asset without a class.
    averaged : bool, optional
        Whether the prices are month averages. By default the likelier answer is taken.
    resamples : int
        The number of random walks that set the cutoff.

    Returns
    -------
    xarray.Dataset
        ``interval`` gives Σ's interval in words. Only a pool has the results along ``case``.

    Examples
    --------
    >>> found = sl.excess_volatility(sl.assets("bundled")["US"]["prices"], drift_order=1)
    >>> bool(found.unbounded)
    True
    """
    arguments: dict[str, Any] = {
        "prices": prices,
        "relative_to": relative_to,
        "dividends": dividends,
        "asset_class": asset_class,
        "drift_order": drift_order,
        "alpha": alpha,
        "lag": lag,
        "averaged": averaged,
        "resamples": resamples,
        "seed": seed,
    }
    if not isinstance(prices, Mapping):
        return {"trial_ratio": TRIAL_RATIOS, **_study(**arguments).results}
    assets = groups.each_case(_study, prices, **arguments)
    own = groups.stack_cases([asset.results for asset in assets.values()])
    worth = _independent_assets([asset.returns for asset in assets.values()])
    walks = np.sum([asset.walks for asset in assets.values()], axis=0)
    results, caveats = _interval(own["profile"].sum(axis=0), walks, DROP * len(assets) / worth)
    caveats["alone"] = len(assets) == 1, "a class of one asset"
    for name in next(iter(assets.values())).caveats:
        phrases: dict[str, list[str]] = {}  # a split's phrase holds its own months
        for label, asset in assets.items():
            if asset.caveats[name][0]:
                phrases.setdefault(asset.caveats[name][1], []).append(str(label))
        text = "; ".join(f"{', '.join(labels)}: {phrase}" for phrase, labels in phrases.items())
        caveats[name] = bool(phrases), text
    return {
        "trial_ratio": TRIAL_RATIOS,
        "case": list(assets),
        **results,
        "independent_assets": worth,
        "anchor": ", ".join(sorted({*own["anchor"].tolist()} - {""})),
        **flag_results(caveats),
        **{f"own_{name}": values for name, values in own.items()},
    }


def _study(
    prices: pd.Series,
    *,
    relative_to: RelativeTo,
    dividends: pd.Series | None,
    asset_class: str | None,
    drift_order: int | None,
    alpha: float | None,
    lag: int,
    averaged: bool | None,
    resamples: int,
    seed: int,
) -> _Asset:
    history = history_of(prices, relative_to, dividends, asset_class, drift_order)
    monthly = inputs.Monthly(history.monthly.dates, history.unsplit)
    options = inputs.fit_options(drift_order=drift_order, alpha=alpha, lag=lag)
    series = dedrift(monthly.log_prices, options)
    model = series.drift_order, series.alpha, options.lag
    signs = _signs(monthly.dates[1:], int(resamples), int(seed))
    given = None if averaged is None else bool(averaged)
    walks = walk_profiles(monthly.log_prices, signs, *model, given)
    likelihood = Restricted(monthly.log_prices, *model)
    averaged = likelihood.looks_averaged() if given is None else given
    profile, kappas, trends = likelihood.profile(averaged)
    results, unbounded = _interval(profile, walks, DROP)
    caveats = history.caveats()
    results |= {
        "drift_order": series.drift_order,
        "anchor": history.anchor,
        "averaged": averaged,
        "kappa_profile": kappas,
        "beta_gamma_profile": trends,
        **flag_results(unbounded | caveats),
    }
    return _Asset(results, caveats, pd.Series(series.returns, monthly.dates[1:]), walks)


def _signs(dates: NDArray[np.datetime64], resamples: int, seed: int) -> Floats:
    """A row of signs a walk. They depend on the month alone, so assets keep moving together."""
    months = dates.astype("datetime64[M]").astype(np.int64)
    words = -(-resamples // 64)
    generator = np.random.PCG64(seed).advance(int(months[0]) * words % 2**128)
    drawn = generator.random_raw((months[-1] - months[0] + 1, words))[months - months[0]]
    return 2.0 * np.unpackbits(drawn.view(np.uint8), axis=1, count=resamples).T - 1


def _interval(profile: Floats, walks: Floats, least_drop: float) -> tuple[dict[str, Any], Caveats]:
    """The results in `_INTERVAL`. χ²'s drop holds under a clear pull, and the walks' under none."""
    drops = np.maximum(least_drop, chance_falls(walks))
    interval = ratio_interval(profile, drops)
    values = *interval, str(interval), profile - profile.max(), -drops
    unbounded = not interval.bounded, "Σ unbounded"
    return dict(zip(_INTERVAL, values, strict=True)), {"unbounded": unbounded}


def _independent_assets(returns: list[pd.Series]) -> float:
    """Scores for a variance correlate as the square of the returns' correlation does."""
    table = pd.concat(returns, axis=1, sort=True).to_numpy()
    present = np.isfinite(table).astype(float)
    shared = present.T @ present
    squared = pd.DataFrame(table).corr(min_periods=12).fillna(0).to_numpy() ** 2
    return float(len(returns) * shared.trace() / (shared * squared).sum())

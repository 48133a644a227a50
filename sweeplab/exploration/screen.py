"""`screen`: what is mispriced today in a universe of assets, and which findings to believe."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from sweeplab.analyses.chiarella.calibration.anchors import RelativeTo
from sweeplab.analyses.dynamics.estimates import DRAWS
from sweeplab.analyses.universe import findings, screened
from sweeplab.contract import Cases, documented, fixed
from sweeplab.engine.sweep import sweep
from sweeplab.errors import InputError
from sweeplab.prices.files import read_assets

Assets = Cases | Mapping[Any, Any] | pd.DataFrame | str | os.PathLike[str]


@documented({**findings.RESULTS, **screened.RESULTS})
def screen(
    assets: Assets,
    false_discovery_rate: float = findings.RATE,
    *,
    asset_class: str | None = None,
    relative_to: RelativeTo = None,
    lag: int = 1,
    draws: int = DRAWS,
    seed: int = 0,
    store: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    client: Any = None,
    overwrite: bool = False,
    **options: Any,
) -> xr.Dataset:
    """Fit every asset of a universe, and say which pulls and trends are more than chance.

    Parameters
    ----------
    assets : Cases, dict, pandas.DataFrame or path
        Cases from `read_assets` or `assets`, a dict from names to Series of prices, a table with
        dates for its index and one column an asset, or a file or a folder for `read_assets`.
    false_discovery_rate : float
        The share of the findings that may be false, on average: from 0.001 to 0.5.
    asset_class : str, optional
        That of every asset, where the cases give none. See `calibrate`.
    draws : int
        The number of posterior draws for each asset, from 200 to 20,000.
    store : str or path, optional
        A folder or an s3:// address for the fits. A second screen computes only the assets that are
        new, that failed, or whose series have grown. It refuses a revised history.
    **options
        `sweep`'s other arguments, such as `progress` and `timeout`.

    Returns
    -------
    xarray.Dataset
        Along ``asset``. Read ``mispricing`` with its band, then ``reverting`` and ``trending``: a
        mispricing means something only where value pulls. An asset that could not be fitted has
        NaN, and its reason in ``failure``. `pool` and `track_record` take this result.

    References
    ----------
    Benjamini and Hochberg (1995), Controlling the false discovery rate.

    Examples
    --------
    >>> found = sl.screen(sl.assets("bundled").select(["US", "EURUSD"]), progress=False)
    >>> found.reverting.to_pandas().to_dict()
    {'US': False, 'EURUSD': False}
    """
    findings.check_rate(false_discovery_rate)
    grid = {"asset": _as_cases(assets), "lag": lag, "draws": draws, "seed": seed}
    given = {"relative_to": relative_to, "asset_class": asset_class}
    grid |= {name: value for name, value in given.items() if value is not None}
    options.setdefault("extend", True)
    cube = sweep(
        screened.screen_asset,
        {name: entry if name == "asset" else fixed(entry) for name, entry in grid.items()},
        store=store,
        workers=workers,
        client=client,
        overwrite=overwrite,
        **options,
    )
    return findings.with_findings(cube, false_discovery_rate)


def _as_cases(assets: Assets) -> Cases:
    if isinstance(assets, str | os.PathLike):
        return read_assets(assets)
    if isinstance(assets, Cases):
        return assets
    if isinstance(assets, pd.DataFrame) and "prices" in assets:
        return Cases(assets)
    if not isinstance(assets, Mapping | pd.DataFrame):
        raise InputError(
            "assets must be cases from read_assets(), a dict of Series, a DataFrame with one "
            f"column an asset, or a path; not a {type(assets).__name__}. For one series, use "
            "calibrate()."
        )
    if isinstance(assets, pd.DataFrame) and assets.columns.has_duplicates:
        raise InputError(
            f"The column {assets.columns[assets.columns.duplicated()][0]!r} is repeated."
        )
    return Cases(
        {
            label: {"prices": case.dropna()} if isinstance(case, pd.Series) else case
            for label, case in assets.items()
        }
    )

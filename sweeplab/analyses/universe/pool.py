"""`pool`: what a class or a sector of assets has in common."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.analyses.chiarella.calibration.inputs import assumed_ratio
from sweeplab.analyses.chiarella.calibration.joint_results import PARAMETERS
from sweeplab.analyses.chiarella.calibration.priors import RANGES
from sweeplab.analyses.dynamics.estimates import DRAWS, SAMPLING, check_draws
from sweeplab.analyses.requirements import check_one_seed
from sweeplab.analyses.universe.fits import Fit, Fits, read_fits
from sweeplab.analyses.universe.pooling import ENDS, OWN, POOLED, pool_group
from sweeplab.contract import Result, documented, one_blas_thread
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError, some, unknown_name
from sweeplab.store.attributes import decoded

_SYMBOLS = {"kappa": "κ", "beta_gamma": "βγ", "noise_ratio": "Σ"}
_UNITS = {name: PARAMETERS[name].units for name in POOLED}
_ASSET = ("asset",)


def _with_interval(name: str, result: Result) -> dict[str, Result]:
    return {name: result} | {
        f"{name}_{end}": result._replace(long_name=f"{side} end of the 95% interval of {name}")
        for end, side in (("low", "Lower"), ("high", "Upper"))
    }


_ESTIMATES = {
    **{name: Result(f"{_SYMBOLS[name]} of the median asset", _UNITS[name]) for name in POOLED},
    "kappa_given_pull": Result("Median κ of the assets that have a pull", _UNITS["kappa"]),
    "share_reverting": Result("Share of the population that has a pull"),
    **{
        f"{name}_{kind}": Result(f"The asset's {_SYMBOLS[name]}, {text}", _UNITS[name], _ASSET)
        for kind, text in (("shrunk", "given all assets"), ("alone", "from its own prices"))
        for name in POOLED
    },
}
RESULTS = {
    **{k: v for name, each in _ESTIMATES.items() for k, v in _with_interval(name, each).items()},
    "probability_reversion_shrunk": Result("Probability of a pull, given all assets", "1", _ASSET),
    **{
        f"{name}_draws": Result(f"Draws of the median asset's {symbol}", _UNITS[name], ("draw",))
        for name, symbol in _SYMBOLS.items()
    },
    "assets": Result("Number of assets pooled"),
    "independent_assets": Result("Number of independent assets that would tell as much"),
    "converged": SAMPLING["converged"],
    "flags": FLAGS,
}
_ALONE = {name + end: f"{name}_alone{end}" for name in POOLED for end in ENDS}


@documented(RESULTS)
def pool(
    fits: xr.Dataset,
    *,
    by: str | Mapping[Any, Hashable] | pd.Series | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> xr.Dataset:
    """Estimate κ, βγ and Σ for a population of assets, and shrink each asset towards it.

    Assets that move together count for less than independent ones, so the intervals stay true.

    Parameters
    ----------
    fits : xarray.Dataset
        The result of `screen`, or a cube of `calibrate` with one linear fit an asset. Assets that
        failed are left out. A parameter that the fits held stays held.
    by : str, dict or pandas.Series, optional
        Pool each group apart: a field of the cases such as ``"asset_class"``, or a mapping from
        each asset to its sector. The population's results then lie along ``group``.
    draws : int
        The number of posterior draws, from 200 to 20,000.

    Returns
    -------
    xarray.Dataset
        ``kappa``, ``beta_gamma`` and ``noise_ratio`` are those of the population's median asset, so
        ``kappa`` is zero if most assets have no pull. As in `calibrate`, an asset's own estimates
        assume that value pulls, and their intervals do not.

    References
    ----------
    Kurth, Majewski and Bouchaud (arXiv:2505.07820), whose Table 1 gives Σ for four classes.

    Examples
    --------
    >>> currencies = sl.assets("bundled").select(["EURUSD", "GBPUSD", "CHFUSD"])
    >>> pooled = sl.pool(sl.screen(currencies, progress=False))
    >>> bool(1 <= pooled.independent_assets < 3)
    True
    """
    check_draws(draws)
    check_one_seed(seed)
    given = [name for name in RANGES if isinstance(fits, xr.Dataset) and f"{name}_low" in fits]
    read = read_fits(fits, [*OWN, *(name + end for name in given for end in ENDS), *_ALONE], "pool")
    if read.axis is None or len(read.assets) < 2:
        raise InputError("pool() needs fits of two or more assets, as screen() gives them.")
    if any(fit.results.get("kappa3_high", 0) > 0 for fit in read.assets):
        raise InputError(
            "pool() takes linear fits, since a cubic fit's κ is only part of its pull."
        )
    groups, held = _groups(fits, read, by), _held(read.assets, given)
    attrs = decoded(fits.attrs)
    stated = {name for key in ("fixed", "unrecorded", "varying") for name in attrs.get(key, ())}
    unused = [
        name
        for name in given
        if name in stated and name not in (*_constant(read.assets, given), *OWN)
    ]
    classes = fits["asset_class"].to_series() if "asset_class" in fits.coords else None

    populations, by_asset = [], []
    for members in groups.values():
        labels = [fit.label for fit in members]
        kinds = (
            [attrs.get("fixed", {}).get("asset_class")]
            if classes is None
            else classes.reindex(labels)
        )
        ratio = float(np.median([assumed_ratio(kind, None).value for kind in kinds]))
        with one_blas_thread():
            found = pool_group(members, held, ratio, int(draws), np.random.default_rng(int(seed)))
        caveats = {
            "sampling error is large": not found["converged"],
            f"the fits' priors of {some(unused)} are not used": bool(unused),
            read.left_out: bool(read.left_out),
        }
        populations.append(found | {"flags": join_flags(caveats)})
        alone = {key: [fit.results[name] for fit in members] for name, key in _ALONE.items()}
        shrunk = {name: found[name] for name in found if RESULTS[name].dims == _ASSET}
        by_asset.append(pd.DataFrame(shrunk | alone, labels))
    pooled = _labelled(populations, pd.concat(by_asset).reindex(read.labels), read.axis)
    pooled.attrs |= {"seed": int(seed), **read.provenance}
    if by is None:
        return pooled.isel(group=0)
    group_of = pd.Series({fit.label: name for name, members in groups.items() for fit in members})
    in_group = group_of.astype(str).reindex(read.labels, fill_value="").to_numpy(object)
    return pooled.assign_coords(group=list(groups), in_group=(read.axis, in_group))


def _constant(assets: list[Fit], given: list[str]) -> list[str]:
    return [
        name
        for name in given
        if all(fit.results[f"{name}_low"] == fit.results[f"{name}_high"] for fit in assets)
    ]


def _held(assets: list[Fit], given: list[str]) -> list[str]:
    held = [name for name in _constant(assets, given) if name not in (*OWN, "kappa3")]
    # Any two of β, γ and βγ hold the third, and β = 0 holds βγ.
    return [name for name in held if name != "beta" or "beta_gamma" not in held]


def _groups(fits: xr.Dataset, read: Fits, by: Any) -> dict[Hashable, list[Fit]]:
    if by is None:
        return {"": read.assets}
    if isinstance(by, str):
        fields = [name for name, field in fits.coords.items() if field.dims == (read.axis,)]
        if by not in fields:
            raise unknown_name("field of the assets", by, fields)
        by = fits[by].to_series()
    if not isinstance(by, Mapping | pd.Series):
        raise InputError(f"by must name a field, or map each asset to its group; not {by!r}.")
    groups: dict[Hashable, list[Fit]] = {}
    for fit in read.assets:
        name = by.get(fit.label)
        groups.setdefault("" if pd.isna(name) else name, []).append(fit)
    if lacking := [fit.label for fit in groups.get("", ())]:
        raise InputError(f"by gives no group for {some(lacking)}. Give one, or leave them out.")
    return groups


def _labelled(populations: list[dict[str, Any]], by_asset: pd.DataFrame, axis: str) -> xr.Dataset:
    variables = {
        name: ((axis,), by_asset[name].to_numpy(), result.attrs)
        if result.dims == _ASSET
        else (("group", *result.dims), np.array([each[name] for each in populations]), result.attrs)
        for name, result in RESULTS.items()
    }
    coords = {axis: by_asset.index.to_numpy()}
    return xr.Dataset(variables, coords, {"analysis": "sweeplab.pool"})

"""Bias and coverage, from a sweep of `refit` over `seed`."""

import math
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.analyses.chiarella.calibration import joint_refits
from sweeplab.analyses.chiarella.calibration import results as shared
from sweeplab.analyses.requirements import require_level
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.calibration.coverage import interval_coverage
from sweeplab.store.selection import stored_name

_SUMMARIES = {
    "truth": "The value simulated",
    "mean": "Mean of the refits",
    "bias": "Mean of the refits less the value simulated",
    "std": "Standard deviation of the refits",
    "refit_low": "Lower quantile of the refits",
    "refit_high": "Upper quantile of the refits",
    "low": "Lower end of the bias-corrected interval",
    "high": "Upper end of the bias-corrected interval",
    "coverage": "Measured coverage of the interval",
    "hessian_coverage": "Measured coverage of the interval from standard errors",
    "refits": "Number of refits",
    "flags": FLAGS.long_name,
}


def summarise_refits(cube: xr.Dataset, *, level: float = 0.95) -> xr.Dataset:
    """Bias and coverage along `parameter`, from a sweep of `refit` over `seed`.

    Parameters
    ----------
    cube : xarray.Dataset
        A sweep of `refit` over at least 20 values of `seed`.
    level : float
        The share of the refits between ``refit_low`` and ``refit_high``, and the level of the
        two-step estimator's intervals.

    Returns
    -------
    xarray.Dataset
        ``truth``, ``mean``, ``bias``, ``std``, ``refit_low``, ``refit_high``, ``coverage`` and
        ``refits``, for the parameters that were not held. For the posterior, ``coverage`` is how
        often its own 95% interval held the truth.

        The two-step estimator is biased, so it also gets ``low`` to ``high``, which reflects the
        refits' errors about the simulated value. When that value is a calibration's, this is an
        interval for the real parameter. ``coverage`` is then that interval's, and
        ``hessian_coverage`` that of the standard errors. Where the data do not tell γ, β and γ get
        no interval, and that of βγ is open on the side away from zero.

    Examples
    --------
    >>> model = dict(kappa=0.1, beta=0.05, gamma=4, alpha=0.2, sigma_n=0.04, noise_ratio=4)
    >>> grid = model | {"observations": 240, "seed": range(20)}
    >>> summary = summarise_refits(sl.sweep(sl.refit, grid, workers=1, progress=False))
    >>> int(summary.refits.sel(parameter="kappa"))
    20
    """
    if "seed" not in cube.dims or "kappa_true" not in cube or cube.sizes["seed"] < 20:
        raise InputError("summarise_refits needs a sweep of refit over at least 20 values of seed.")
    require_level(level)
    results = cube.drop_vars([name for name in cube.coords if name not in cube.dims])
    is_two_step = "kappa_again" in cube
    names = shared.ESTIMATES if is_two_step else joint_refits.ESTIMATES
    estimate, truth = (_collected(results, names, suffix) for suffix in ("", "_true"))
    miss = estimate - truth
    refits, bias, simulated = miss.count("seed"), miss.mean("seed"), truth.median("seed")
    below, above = _quantiles(miss, [(1 - level) / 2, (1 + level) / 2])
    columns = {
        "truth": simulated,
        "mean": simulated + bias,
        "bias": bias,
        "std": np.sqrt(((miss - bias) ** 2).sum("seed") / (refits - 1).where(refits > 1)),
        "refit_low": simulated + below,
        "refit_high": simulated + above,
    }
    caveats = {"refits missing": refits < cube.sizes["seed"]}
    if is_two_step:
        unidentified = (results.gamma_unidentified == 1).mean("seed") > 0.5
        loose = unidentified & miss["parameter"].isin(["beta", "gamma", "beta_gamma"])
        columns |= _corrected(results, miss, simulated - above, simulated - below, loose, level)
        on_boundary = (results.boundary == 1).mean("seed") > 0.025
        caveats = {"γ unidentified": loose, "refits on a boundary": on_boundary} | caveats
    else:
        low, high = (_collected(results, names, suffix) for suffix in ("_low", "_high"))
        columns["coverage"] = ((low <= truth) & (truth <= high)).where(miss.notnull()).mean("seed")
    moved = (abs(miss) > 0).any("seed")
    summary = xr.Dataset(columns).where(moved).assign(truth=simulated, refits=refits)
    summary["flags"] = _summary_flags(caveats, refits)
    for name, variable in summary.items():
        variable.attrs = {"long_name": _SUMMARIES[str(name)]}
    kept = (moved | (refits == 0)).any([dim for dim in moved.dims if dim != "parameter"])
    return summary.isel(parameter=kept.to_numpy()).assign_attrs(level=level)


def _collected(results: xr.Dataset, names: Iterable[str], suffix: str) -> xr.DataArray:
    columns = [results[stored_name(results, name + suffix)] for name in names]
    parameter = pd.Index(list(names), name="parameter")
    return xr.concat(columns, parameter).transpose(..., "parameter").load()


def _corrected(
    results: xr.Dataset,
    miss: xr.DataArray,
    low: xr.DataArray,
    high: xr.DataArray,
    loose: xr.DataArray,
    level: float,
) -> dict[str, xr.DataArray]:
    """The bias-corrected interval. An earlier saturation than the data tell would scale βγ up."""
    estimate, error, again = (
        _collected(results, shared.ESTIMATES, suffix) for suffix in ("", "_se", "_again")
    )
    coverage = xr.apply_ufunc(
        interval_coverage,
        miss,
        again - estimate,
        level,
        input_core_dims=[["seed"], ["seed"], []],
        vectorize=True,
    )
    measured = ~loose | (miss["parameter"] == "beta_gamma")
    within_errors = abs(miss) <= NormalDist().inv_cdf((1 + level) / 2) * error
    return {
        "low": low.where(~(loose & (low < 0)), -math.inf).where(measured),
        "high": high.where(~(loose & (high > 0)), math.inf).where(measured),
        "coverage": coverage.where(~loose),
        "hessian_coverage": within_errors.where(error.notnull()).mean("seed"),
    }


def _summary_flags(caveats: dict[str, xr.DataArray], refits: xr.DataArray) -> xr.DataArray:
    """Why an interval may hold less often than `coverage` says, which trusts the model."""
    cells = {
        phrase: holds.broadcast_like(refits).transpose(*refits.dims).to_numpy().ravel()
        for phrase, holds in caveats.items()
    }
    return refits.copy(data=join_flags(cells).reshape(refits.shape))


def _quantiles(sample: xr.DataArray, levels: list[float]) -> list[xr.DataArray]:
    """Along `seed`; NaN, without a warning, where no refit came back."""
    some = sample.notnull().any("seed")
    found = sample.where(some, 0).quantile(levels, "seed", method="weibull").where(some)
    return [found.isel(quantile=index, drop=True) for index in range(len(levels))]

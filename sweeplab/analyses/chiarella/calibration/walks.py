"""The range of random walks, for two-step fits that have already been made."""

import functools

import numpy as np
import xarray as xr

from sweeplab.analyses.chiarella.calibration import inputs
from sweeplab.analyses.chiarella.calibration.null_test import COMPARISONS, LEVEL
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.fit import Options
from sweeplab.numerics.calibration.null import STATISTICS, compare_with_walks
from sweeplab.store.selection import stored_name

_WALKS = 99
_RANGED = "kappa", "kappa3", "beta", "beta_gamma"
_SETTINGS = (
    *("kappa3", "alpha", "gamma", "noise_ratio", "lag", "drift_order"),
    *("alpha_estimate", "gamma_estimate"),
)


def beside_walks(fits: xr.Dataset) -> xr.Dataset:
    """Add what the two-step estimator makes of random walks like each fit's prices.

    De-drifting alone gives κ and βγ that look significant, so they mean something only beside this
    range. Each fit gets 99 walks, which are fitted by direct maximisation. `null_test` has more,
    and gives p-values.

    Parameters
    ----------
    fits : xarray.Dataset
        A two-step result of `calibrate` or `calibrate_class`, or a cube of them.

    Returns
    -------
    xarray.Dataset
        `fits`, with ``NAME_null_low`` and ``NAME_null_high``, the 5% and 95% points, for
        ``kappa``, ``kappa3``, ``beta`` and ``beta_gamma``.

    Examples
    --------
    >>> fit = sl.beside_walks(sl.calibrate(sl.assets("bundled")["US"]["prices"], drift_order=9))
    >>> bool(fit.kappa_null_low < fit.kappa < fit.kappa_null_high)
    True
    """
    if not isinstance(fits, xr.Dataset) or not {"log_price", "em_iterations"} <= {*fits.variables}:
        raise InputError(
            "beside_walks takes two-step fits, as calibrate gives with drift_order, filter or "
            "method. The posterior needs no walks: read its probability_reversion."
        )
    is_cubic = fits.get("model", xr.DataArray(_fixed_model(fits))) == "cubic"
    is_pooled = fits.get("gamma_pooled", xr.DataArray(False)) == 1
    columns = (
        fits["log_price"],
        is_cubic,
        is_pooled,
        *(fits[stored_name(fits, n)] for n in _SETTINGS),
    )
    ends = xr.apply_ufunc(
        _ends,
        *(column.variable.compute() for column in columns),
        input_core_dims=[["time"], *[[]] * (len(columns) - 1)],
        output_core_dims=[["end"]],
        vectorize=True,
    )
    names = [f"{name}_null_{end}" for name in _RANGED for end in ("low", "high")]
    ranges = {name: ends.isel(end=place) for place, name in enumerate(names)}
    for name, variable in ranges.items():
        variable.attrs = COMPARISONS[name].attrs
    return fits.assign(ranges)


def _fixed_model(fits: xr.Dataset) -> str:
    fixed = fits.attrs.get("fixed")
    return str(fixed.get("model", "")) if isinstance(fixed, dict) else ""


def _ends(log_price: Floats, is_cubic: bool, is_pooled: bool, *values: float) -> Floats:
    given = dict(zip(_SETTINGS, map(float, values), strict=True))
    if np.isnan(given["kappa3"]):  # the cell is not done
        return np.full(2 * len(_RANGED), np.nan)
    if is_pooled:  # one walk would estimate γ quite differently, so it is held
        given["gamma_estimate"] = np.nan
    model = "cubic" if is_cubic or given["kappa3"] > 0 else "linear"
    options = inputs.repeating_options(model=model, **given)
    return _walked(log_price[~np.isnan(log_price)].tobytes(), options)


@functools.lru_cache(maxsize=1024)  # a study's tables and its report ask for the same cells
def _walked(log_prices: bytes, options: Options) -> Floats:
    test = compare_with_walks(np.frombuffer(log_prices).copy(), options, _WALKS, 0)
    return test.quantiles((LEVEL, 1 - LEVEL))[[STATISTICS.index(n) for n in _RANGED]].ravel()

"""A fit, or a cube of fits, as one record for each asset."""

import json
from collections.abc import Collection, Hashable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.analyses.chiarella.calibration.history import is_smooth
from sweeplab.errors import InputError, some
from sweeplab.numerics.arrays import Floats
from sweeplab.store.attributes import decoded
from sweeplab.store.layout import DONE


def traded_returns(fit: Mapping[str, Any]) -> Floats:
    """Relative to an anchor that can be sold short, and otherwise the price's own."""
    returns: Floats = fit["log_return"][:-1]
    return returns + np.diff(fit["log_anchor"]) if is_smooth(fit["log_anchor"]) else returns


class Fit(NamedTuple):
    """One asset's results. Those along time hold only the months in which it has a price."""

    label: Hashable
    months: NDArray[np.intp]  # positions along the cube's `time`
    results: dict[str, Any]

    @property
    def returns(self) -> Floats:
        """From each price to the next, less the ratio of any jump that looks like a split."""
        returns: Floats = self.results["log_return"][:-1]
        return returns


class Fits(NamedTuple):
    assets: list[Fit]
    axis: str | None  # None for a lone fit
    labels: pd.Index  # of every asset, fitted or not
    time: xr.Variable
    provenance: dict[str, str]  # for the attributes of what is computed from them

    @property
    def left_out(self) -> str:
        """A phrase for `flags`, if some assets have no fit."""
        lacking = self.labels.difference([fit.label for fit in self.assets], sort=False)
        return f"left out for want of a fit: {some(lacking)}" if len(lacking) else ""


def read_fits(fits: object, names: Collection[str], function: str) -> Fits:
    """The results `names` of each asset that has been fitted. `function` is named in errors."""
    if not isinstance(fits, xr.Dataset) or "probability_reversion" not in fits:
        raise InputError(
            f"{function}() takes the result of calibrate() or screen(), or a cube of calibrate(). "
            "A two-step fit has seen the future, so leave out drift_order, filter and method."
        )
    names = list(dict.fromkeys(["log_price", "log_return", *names]))
    if lacking := [name for name in names if name not in fits.variables]:
        raise InputError(f"{function}() needs {some(lacking)}, which this fit lacks. Fit it again.")
    names += ["observations"] * ("observations" in fits)
    shape = fits["log_price"].sizes
    axes = [str(dim) for dim, size in shape.items() if dim != "time" and size > 1]
    if len(axes) > 1 or (axes and not _is_of_assets(fits, axes[0])):
        others = [axis for axis in axes if not _is_of_assets(fits, axis)] or axes
        raise InputError(
            f"{function}() takes one fit of each asset, and this cube also varies along "
            f"{some(others)}. Choose one value, as in cube.isel({others[0]}=0)."
        )
    lone = [str(dim) for dim in shape if dim != "time" and _is_of_assets(fits, str(dim))]
    axis = next(iter(axes or lone), None)
    fits = fits.squeeze([dim for dim in shape if dim not in (axis, "time")])
    labels = fits.get_index(axis) if axis else pd.Index([""])

    def by_asset(name: str) -> NDArray[Any]:
        variable = fits.variables[name]
        return np.asarray(variable.set_dims({axis or "asset": len(labels), **variable.sizes}))

    # A cell's state is written last, so it is read first.
    is_done = by_asset("status") == DONE if "status" in fits else np.ones(len(labels), bool)
    columns, assets = {name: by_asset(name) for name in names}, []
    for at in np.flatnonzero(is_done).tolist():
        months = np.flatnonzero(np.isfinite(columns["log_price"][at]))
        own = {name: c[at, months] if c.ndim > 1 else c[at] for name, c in columns.items()}
        if (given := own.get("observations", months.size)) != months.size:
            raise InputError(
                f"{function}() needs each fit's whole history, and {months.size:,} of "
                f"{given:,.0f} months are left. Cut the prices before the fit instead."
            )
        if months.size:
            assets.append(Fit(labels[at], months, own))
    if not assets:
        raise InputError("No asset in this cube has been fitted. sweeplab.failures() says why.")
    provenance = {"versions": json.dumps({"sweeplab": version("sweeplab")})}
    provenance |= {key: fits.attrs[key] for key in ("data_fingerprint",) if key in fits.attrs}
    return Fits(assets, axis, labels, fits.variables["time"], provenance)


def _is_of_assets(fits: xr.Dataset, axis: str) -> bool:
    """A cube says which axes its prices vary along. Fits that were joined by hand do not."""
    return axis in decoded(fits.attrs).get("varying", {"prices": [axis]}).get("prices", ())

"""A posterior's draws, as the inputs of another sweep."""

import numpy as np
import xarray as xr

from sweeplab.analyses.requirements import require_count
from sweeplab.errors import InputError
from sweeplab.store.layout import DONE

_SUFFIX = "_draws"
_SETTINGS = "lag", "observations", "flags", "input_flags"  # results that every draw shares


def draws(fits: xr.Dataset, count: int | None = None) -> xr.Dataset:
    """Turn a posterior into one cell a draw, so that its uncertainty goes through any analysis.

    Parameters
    ----------
    fits : xarray.Dataset
        The result of `calibrate` or of `Model.posterior`, or a cube of them.
    count : int, optional
        Keep only so many draws of each fit. They are in random order.

    Returns
    -------
    xarray.Dataset
        Each parameter under its own name, along the cube's axes and ``draw``. Give it to `sweep` as
        ``inputs=``. ArviZ reads ``draws(fit).expand_dims("chain")``.

    Examples
    --------
    >>> fit = sl.calibrate(sl.assets("bundled")["CRUDE"]["prices"])
    >>> phases = sl.sweep(sl.phase, inputs=sl.draws(fit, 100), workers=1, progress=False)
    >>> phases.phase.dims
    ('draw',)
    """
    if not isinstance(fits, xr.Dataset) or "draw" not in fits.dims or "log_evidence" not in fits:
        raise InputError(
            "draws() takes the result of calibrate() or of a model's posterior(), or a cube of "
            "them. A two-step fit has no draws: leave out drift_order, filter and method."
        )
    if count is not None:
        require_count("count", count, 1, fits.sizes["draw"])
        fits = fits.isel(draw=slice(int(count)))
    parameters = {}
    for stored, variable in fits.data_vars.items():
        if "draw" in variable.dims and str(stored).endswith(_SUFFIX):
            name = str(stored).removesuffix(_SUFFIX)
            name = f"{name}_used" if name in fits.coords else name
            parameters[name] = variable.assign_attrs(fits[name].attrs)
    cells = fits["log_evidence"].variable.set_dims({**fits["log_evidence"].sizes, "draw": 1})
    shape = {**cells.sizes, "draw": fits.sizes["draw"]}
    states = {"status": xr.Variable((), np.uint8(DONE)), "failure": xr.Variable((), "")}
    # Whatever is no parameter is a coordinate, which a sweep passes on and ArviZ leaves alone.
    shared = {name: fits.variables.get(name, done).set_dims(shape) for name, done in states.items()}
    for key, setting in fits.variables.items():
        if key not in parameters and (key in _SETTINGS or "argument" in setting.attrs):
            shared[str(key)] = setting
    dims = {dim for variable in shared.values() for dim in variable.dims}
    labels = {dim: fits[dim].variable for dim in dims if dim in fits.coords}
    kept = {key: fits.attrs[key] for key in ("fixed", "unrecorded", "axes") if key in fits.attrs}
    return xr.Dataset(parameters, attrs=kept).assign_coords({**labels, **shared})

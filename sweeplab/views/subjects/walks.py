"""A two-step κ or βγ is shown only beside what random walks give."""

import xarray as xr

from sweeplab.views.reading import cubes
from sweeplab.views.subjects.recognition import declares

_READ = (
    *("log_price", "em_iterations", "gamma_pooled", "kappa3", "alpha", "gamma", "noise_ratio"),
    *("lag", "drift_order", "alpha_estimate", "gamma_estimate"),
)


def is_two_step(fits: xr.Dataset) -> bool:
    return declares(fits, "log_price", "em_iterations")


def misleading_alone(fits: xr.Dataset) -> list[str]:
    """The results that de-drifting inflates, which no general table or slice may show."""
    is_inflated = is_two_step(fits) or declares(fits, "kappa_null_low")
    names = ("kappa", "kappa3", "beta", "beta_gamma") if is_inflated else ()
    return [name + end for name in names for end in ("", "_used", "_se")]


def loaded_with_walks(fits: xr.Dataset, *names: str) -> xr.Dataset:
    """Like `cubes.loaded`. Two-step fits that lack the range of random walks get it now."""
    if not is_two_step(fits) or "kappa_null_low" in fits:
        return cubes.loaded(fits, *names)
    from sweeplab.analyses.chiarella.calibration.walks import beside_walks

    return beside_walks(cubes.loaded(fits, *_READ, *names))

"""What each of sweeplab's own analyses found, in words."""

import numpy as np
import xarray as xr

from sweeplab.views import cubes
from sweeplab.views.findings import (
    LEVEL,
    Finding,
    Findings,
    by_case,
    cell_name,
    done,
    finds,
    shares,
    span,
)
from sweeplab.views.wording import count, number, share


@finds("phase", "hopf_margin", "cycle_period")
def _phases(data: xr.Dataset) -> Findings:
    yield Finding(f"Without noise, the model's phase is {shares(done(data, 'phase'))}.")
    if np.isfinite(periods := done(data, "cycle_period")).any():
        yield Finding(f"Where the price cycles, the period {span(periods)} months.")


@finds("mispricing_std", "modes", "dip")
def _densities(data: xr.Dataset) -> Findings:
    data = cubes.loaded(data, "mispricing_std", "modes", "dip", "diverged")
    modes, dips = done(data, "modes"), done(data, "dip")
    if stationary := np.count_nonzero(np.isfinite(modes)):
        several = np.count_nonzero(modes > 1)
        text = f"The mispricing has two modes or more in {share(several, stationary)} of "
        text += f"{count(stationary, 'cell')} with a stationary law"
        if several and len(modes) > 1:
            deepest = int(np.nanargmax(dips))
            text += f". The deepest dip is {number(dips[deepest])}, at {cell_name(data, deepest)}"
        yield Finding(text + ".")
        spread = span(done(data, "mispricing_std"))
        yield Finding(f"Its standard deviation {spread} in log price.")
    if "diverged" in data and (escaped := np.count_nonzero(done(data, "diverged") == 1)):
        text = "diverged: the path escaped, or the model has no stationary law."
        yield Finding(f"{count(escaped, 'cell')} ({share(escaped, len(modes))}) {text}", True)


@finds("kappa", "beta_gamma", "value_smoothed", "mispricing_smoothed")
def _calibrations(data: xr.Dataset) -> Findings:
    names = ("kappa", "kappa3", "beta_gamma", "noise_ratio", "mispricing_smoothed")
    fits, where = by_case(data, *names)
    kappa, gain = done(fits, "kappa"), done(fits, "beta_gamma")
    text = f"{where}κ, the pull towards value, {span(kappa)} per month"
    if len(kappa) > 1:
        weakest, strongest = (cell_name(fits, int(f(kappa))) for f in (np.argmin, np.argmax))
        text += f", weakest in {weakest} and strongest in {strongest}"
    if (cubic := done(fits, "kappa3")).any():
        text += f"; κ₃ {span(cubic)}"
    yield Finding(text + ".")
    text = f"βγ, the response to a small trend, {span(gain)}."
    if (gain < 1).all():
        text += " Below 1, trend followers cannot sustain a cycle in continuous time."
    yield Finding(text)
    fits["spread"] = fits["mispricing_smoothed"].std("time")
    yield Finding(f"The smoothed mispricing's standard deviation {span(done(fits, 'spread'))}.")
    yield Finding(
        f"Σ is assumed and not estimated (it {span(done(fits, 'noise_ratio'))}), so σV and the "
        "bands around the value follow from that choice.",
        True,
    )
    if "drift_order" in cubes.axes_of(data) and data.sizes["drift_order"] > 1:
        kept = [cubes.case_axis(data), "drift_order"]
        along = data.isel(cubes.central_slice(data, kept))[
            cubes.stored_name(data, "kappa")
        ].compute()
        moves = np.ravel(along.max("drift_order") - along.min("drift_order"))
        yield Finding(
            f"Across the drift orders, κ moves by up to {number(np.nanmax(moves))} per month. "
            "De-drifting makes even a random walk revert, and the standard errors ignore that: "
            "only null_test tells whether κ is more than an artefact.",
            True,
        )


@finds("p_kappa", "p_trend", "p_cubic", "verdict")
def _null_tests(data: xr.Dataset) -> Findings:
    claims = {"p_kappa": "Mean reversion", "p_trend": "Trend following", "p_cubic": "A cubic pull"}
    data = cubes.loaded(data, *claims, "verdict")
    if len(verdicts := done(data, "verdict")) == 1:
        yield Finding(f"Against de-drifted random walks: {str(verdicts[0]).rstrip('.')}.")
    for name, claim in claims.items():
        values = done(data, name)
        if not (tested := np.count_nonzero(np.isfinite(values))):
            continue
        passed = np.flatnonzero(values <= LEVEL)
        if len(values) == 1:
            verb = "goes" if passed.size else "does not go"
            yield Finding(
                f"{claim} {verb} beyond what random walks give (p = {number(values[0])})."
            )
            continue
        which = "; ".join(cell_name(data, int(rank)) for rank in passed[:5])
        which = f" ({which}{'; …' * (passed.size > 5)})" if which else ""
        yield Finding(
            f"{claim} goes beyond random walks at the 5% level in {passed.size:,} of "
            f"{count(tested, 'cell')}{which}. Chance alone would give {tested * LEVEL:.1f}."
        )

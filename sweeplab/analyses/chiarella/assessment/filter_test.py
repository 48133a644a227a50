"""A test of unimodality that sends every resample through the calibration and its filter.

A fitted cubic demand pushes the estimated mispricing towards its wells. So a filtered mispricing
has chance modes more often than a true one, and a bootstrap of the series alone cannot know it.
"""

import math

import numpy as np

from sweeplab.analyses.chiarella.assessment.family import Family, as_point
from sweeplab.analyses.chiarella.definition import monthly_step
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.bootstrap import p_value_of_count
from sweeplab.numerics.calibration.fit import Fit, Options, fit_model
from sweeplab.numerics.calibration.linear import fit_linear
from sweeplab.numerics.calibration.surrogates import model_path
from sweeplab.numerics.modality.bandwidth import (
    central_width,
    count_wider,
    critical_bandwidth,
    trim_of,
)

_CANDIDATES = 32


def filter_test(log_prices: Floats, options: Options, resamples: int, seed: int) -> Floats:
    """The p-values of the filtered and the smoothed mispricing; NaN if there is no null model.

    Resampling stops once it is clear that p exceeds 5% (Besag and Clifford, 1991).
    """
    fit = fit_model(log_prices, options)
    family = Family(fit.series.alpha, fit.gamma, options.noise_ratio, options.lag)
    if (point := nearest_unimodal(fit, family, seed)) is None:
        return np.full(2, math.nan)
    kappa, kappa3, beta, sigma_n, sigma_v, _ = family.parameters(point)
    model = kappa, kappa3, beta, family.gamma, family.alpha, sigma_n, sigma_v
    ratios = [
        critical_bandwidth(ordered, 1, trim_of(ordered.size)) / central_width(ordered)
        for ordered in np.sort(_mispricings(fit))
    ]
    enough = max(10, math.ceil((resamples + 1) / 20))
    drawn, wider, generator = np.zeros(2), np.zeros(2), np.random.default_rng(seed)
    for _ in range(4 * resamples):  # a path of the cubic map can escape
        undecided = np.flatnonzero((wider < enough) & (drawn < resamples))
        if not undecided.size:
            return np.where(wider < enough, p_value_of_count(wider, drawn), wider / drawn)
        path = model_path(monthly_step(options.lag), model, log_prices.size, generator)
        if np.isfinite(path).all():
            mispricings = _mispricings(fit_model(path, options))
            for i in undecided:
                wider[i] += count_wider(mispricings[i : i + 1], 1, ratios[i])
                drawn[i] += 1
    return np.full(2, math.nan)


def nearest_unimodal(fit: Fit, family: Family, seed: int) -> Floats | None:
    """The first unimodal model on the line from the fit to the linear fit, with βγ at most 1/2.

    A fit that is unimodal is its own null. Any other ends on the boundary, with a flat top.
    """
    fitted = as_point(fit.estimate.parameters)
    linear = as_point(fit_linear(fit.observed, family.noise_ratio).parameters)
    linear[2] = min(linear[2], 0.5 / family.gamma)
    line = np.linspace(fitted, linear, _CANDIDATES)
    unimodal = np.flatnonzero(family.simulate(line, seed, 50_000)["modes"].to_numpy() == 1)
    return line[unimodal[0]] if unimodal.size else None


def _mispricings(fit: Fit) -> Floats:
    values = fit.values()
    return np.array([fit.series.prices - values.filtered, fit.series.prices - values.smoothed])

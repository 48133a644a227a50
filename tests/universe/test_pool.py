import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import sweeplab as sl
from sweeplab.contract import one_blas_thread
from sweeplab.numerics.universe import population as hierarchy
from sweeplab.numerics.universe.comovement import independent_assets


def test_a_normal_hierarchy_agrees_with_quadrature():
    rng = np.random.default_rng(0)
    least = np.array([0.2])
    error, seen = 0.4, 0.7 + 0.6 * rng.standard_normal(12)

    def log_likelihoods(asset, points):
        return np.tile(scipy.stats.norm.logpdf(seen[asset], points[0], error), (2, 1))

    with one_blas_thread():
        (pooled,) = hierarchy.infer_population(log_likelihoods, 12, least, [12], 4000, rng)
    scores = np.array(np.meshgrid(*[np.linspace(-4, 4, 161)] * 2, [0])).reshape(3, -1)
    (centre,), (spread,), _ = hierarchy._populations(scores, least)
    logs = scipy.stats.norm.logpdf(seen[:, None], centre, np.hypot(spread, error)).sum(axis=0)
    logs -= np.square(scores).sum(axis=0) / 2
    weights = np.exp(logs - logsumexp(logs))
    drawn = pooled.populations.centre[0]
    assert drawn.mean() == pytest.approx(weights @ centre, abs=0.02)
    assert drawn.var() == pytest.approx(weights @ centre**2 - (weights @ centre) ** 2, rel=0.15)
    shrunk = centre + spread**2 / (spread**2 + error**2) * (seen[:, None] - centre)
    assert_allclose(pooled.posteriors.sum(axis=1) @ pooled.points[0], shrunk @ weights, atol=0.02)


@pytest.mark.parametrize("correlation", [0, 0.3, 0.6, 1])
def test_the_design_effect_follows_the_squared_correlation(correlation):
    def counted(seed):
        rng = np.random.default_rng(seed)
        factor, *own = rng.standard_normal((21, 1200))
        returns = correlation**0.5 * factor + (1 - correlation) ** 0.5 * np.array(own)
        return independent_assets(returns, [np.arange(1200)] * 20).usual

    # It takes the larger of two estimates of the effect, and so errs on the low side.
    assert 0.7 < np.median([*map(counted, range(15))]) * (1 + 19 * correlation**2) / 20 < 1.05


def test_sectors_are_pooled_apart_and_shrunk(found):
    pooled = sl.pool(found, by={name: name[0] for name in found.asset.values}, draws=300)
    pulled, walks = pooled.sel(group="R"), pooled.sel(group="W")
    assert 0 < pulled.kappa_low < 0.15 < pulled.kappa_high < 0.4
    assert pulled.noise_ratio_low < 6 < pulled.noise_ratio_high
    assert walks.kappa_low == 0
    assert pooled.assets.values.tolist() == [4, 2]
    assert (pooled.probability_reversion_shrunk[:4] > 0.95).all()
    assert np.isnan(pooled.kappa_shrunk.sel(asset="PEG"))
    assert "PEG" in pulled["flags"].item()


def test_copies_of_one_asset_count_once(found):
    copies = found.isel(asset=[0] * 5).assign_coords(asset=list("abcde"))
    assert sl.pool(copies, draws=200).independent_assets == pytest.approx(1)


def fits_of(prices, **grid):
    cases = sl.Cases({name: {"prices": prices[name][:120]} for name in ("R0", "R1")})
    return sl.sweep(sl.calibrate, {"asset": cases, "draws": 200, **grid}, workers=1, progress=False)


def test_a_held_parameter_stays_held_and_an_unused_prior_is_flagged(prices):
    fits = fits_of(prices, noise_ratio=5.0, kappa=0.1, alpha=scipy.stats.uniform(0.1, 0.2))
    pooled = sl.pool(fits, draws=200)
    assert pooled.noise_ratio_low == pooled.noise_ratio_high == 5
    assert_allclose([pooled.kappa_low, pooled.kappa_high, *pooled.kappa_shrunk_low], 0.1)
    assert "priors of alpha" in pooled["flags"].item()


def test_what_cannot_be_pooled_is_refused(prices, found):
    for fits, by, cause in (
        (fits_of(prices, lag=[0, 1]), None, "also varies along lag"),
        (fits_of(prices, drift_order=1), None, "two-step"),
        (found.isel(asset=0), None, "two or more"),
        (found, {"R0": "one"}, "no group for R1"),
        (found, "sector", "sector"),
    ):
        with pytest.raises(sl.InputError, match=cause):
            sl.pool(fits, by=by)

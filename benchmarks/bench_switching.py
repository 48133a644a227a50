"""The state-space and switching models against statsmodels, at equal likelihood."""

import tempfile
import warnings

import numpy as np
import pandas as pd

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds
from benchmarks.switching_peers import Linear, Switching
from sweeplab.numerics.noise import normal_pairs
from sweeplab.numerics.switching.linear import fit_linear
from sweeplab.numerics.switching.regimes import LAGS, Form, Regimes, simulate_returns

FIVE = ("a", "sigma_f", "sigma_c", "p_ff", "p_cc")
MARKET = Regimes(0.04, -0.04, 0.0, 0.0, 0.026, 0.053, 0.973, 0.975)
REFITS, PEER_REFITS = 1000, 40


def milliseconds(work, items, repeats=3):
    return 1e3 * cpu_seconds(lambda: [work(item) for item in items], repeats) / len(items)


def agreeing(items, ours, theirs):
    """Keep the items on which both reach one likelihood. Two climbs can end on different peaks."""
    kept = [item for item in items if abs(ours(item) - theirs(item)) < 1e-4]
    assert len(kept) >= 0.75 * len(items), f"equal likelihoods in {len(kept)} of {len(items)}"
    return kept


def one_start(months, paths):
    samples = [simulate_returns(MARKET, months - 1, seed) for seed in range(paths)]

    def ours(returns):
        return Form().search(Form().regression(returns), "volatile", 0, 0).log_likelihood

    def theirs(returns):
        peer, spread = Switching(returns), returns[LAGS:].std()
        start = peer.vector(0.0, spread * 0.5**0.5, spread * 2**0.5, 0.9, 0.9)
        return peer.loglike(peer.climb(start))

    samples = agreeing(samples, ours, theirs)
    times = milliseconds(ours, samples * 20), milliseconds(theirs, samples, 2)
    return Ratio(f"Switching fit, one start, {months:,} months", "statsmodels", *times, "ms", 200)


def linear(months):
    walks = [0.04 * normal_pairs(seed, months)[0].cumsum() for seed in range(10)]
    samples = [walk - walk.mean() for walk in walks]

    def theirs(x):
        peer = Linear(x)
        return peer.loglike(peer.climb([0.25, x.std()]))

    samples = agreeing(samples, lambda x: fit_linear(x).log_likelihood, theirs)
    times = milliseconds(fit_linear, samples * 200), milliseconds(theirs, samples)
    return Ratio(f"Linear state-space fit, {months:,} months", "statsmodels", *times, "ms", 30)


def market_prices(months):
    levels = np.exp(simulate_returns(MARKET, months, 2027).cumsum())
    return pd.Series(levels, pd.date_range("1990-01-31", periods=months, freq="ME"))


def refits():
    fit = sl.sweep(sl.fit_switching, {"prices": market_prices(360)}, workers=1)
    model = Regimes(*(float(fit[name]) for name in Regimes._fields))

    def ours():
        with tempfile.TemporaryDirectory() as folder:
            grid, store = {"seed": range(REFITS)}, f"{folder}/refits.zarr"
            return sl.sweep(sl.refit_switching, grid, inputs=fit, store=store, workers=1).load()

    def theirs(seed):
        peer = Switching(simulate_returns(model, int(fit.observations) + LAGS, seed))
        return peer.loglike(peer.climb(peer.vector(*(getattr(model, name) for name in FIVE))))

    seeds = agreeing(range(PEER_REFITS), ours().log_likelihood.item, theirs)
    work = f"{REFITS:,} switching refits through sweep, stored, with the other mode"
    peer = f"statsmodels, scaled from {len(seeds)}"
    peer_seconds = cpu_seconds(lambda: [*map(theirs, seeds)], 1, warm=False) * REFITS / len(seeds)
    return Ratio(work, peer, cpu_seconds(ours), peer_seconds, "s", 50)


def run():
    with warnings.catch_warnings(action="ignore"):  # the peer's line search meets overflows
        yield one_start(360, 10)
        yield one_start(2400, 4)
        yield linear(360)
        yield linear(2400)
        yield refits()

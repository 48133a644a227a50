"""The state-space and switching models against statsmodels, at equal likelihood."""

import tempfile
import warnings

import numpy as np
import pandas as pd
from arch.bootstrap import MCS
from statsmodels.tsa.stattools import diebold_mariano_test

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds
from benchmarks.switching_peers import Linear, Switching
from sweeplab.numerics.random.noise import normal_pairs
from sweeplab.numerics.switching.linear import expected_deviations, fit_linear, gordon
from sweeplab.numerics.switching.regimes import (
    LAGS,
    Form,
    Regimes,
    expected_returns,
    simulate_returns,
)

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
        peer = Switching(returns)
        return peer.loglike(peer.climb(peer.plain_start()))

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


def whole_fit(asset):
    """Both modes, standard errors and regime probabilities. The peer is spared 64 of our starts."""
    prices = sl.assets("bundled")[asset]["prices"]

    def theirs():
        peer = Switching(np.diff(np.log(prices.to_numpy())))
        modes = [peer.climb(peer.plain_start(ratio)) for ratio in (4, 1 / 4)]
        return peer.smooth(modes[0], cov_type="approx").bse, [*map(peer.loglike, modes)]

    assert np.allclose(sl.fit_switching(prices).mode_log_likelihood, theirs()[1], 0, 1e-4)
    times = 1e3 * cpu_seconds(lambda: sl.fit_switching(prices)), 1e3 * cpu_seconds(theirs)
    work = f"Default `fit_switching` (66 starts), {asset}, {len(prices):,} months"
    return Ratio(work, "statsmodels, 2 starts", *times, "ms", 2)


def peer_contest(prices, dividends, window=325, months=12):
    """The four models that statsmodels can fit. Each fit starts where the last window's ended."""
    logs, ahead = np.log(prices), np.arange(1, months + 1)
    origins, changes, linear, regimes = np.arange(window - 1, logs.size - months), [], None, None
    for origin in origins:
        seen = slice(origin + 1 - window, origin + 1)
        returns, x = (
            np.diff(logs[seen]),
            logs[seen] - gordon(prices[seen], dividends[seen], False)[0],
        )
        linear = Linear(x).climb([0.25, x.std()] if linear is None else linear)
        peer = Switching(returns)
        regimes = peer.climb(peer.plain_start() if regimes is None else regimes)
        chartists = peer.filter(regimes, return_raw=True).filtered_marginal_probabilities[1, -1]
        model = Regimes(regimes[2], -regimes[2], 0, 0, 1, 1, regimes[0], 1 - regimes[1])
        reverting = expected_deviations(linear[0], x[-1], x[-2], months) - x[-1]
        switching = expected_returns(model, returns[-1], returns[-2], chartists, months).cumsum()
        changes.append([0 * ahead, returns.mean() * ahead, reverting, switching])
    forecasts = logs[origins] + np.transpose(changes)
    for horizon, rivals in enumerate(forecasts, 1):
        actual = logs[origins + horizon]
        for rival in rivals[1:]:
            options = {"lags": horizon - 1, "harvey_adj": True, "horizon": horizon}
            diebold_mariano_test(actual, rivals[0], rival, **options)
        MCS(np.square(actual - rivals).T, 0.1, 1000, horizon, bootstrap="circular").compute()
    return forecasts.swapaxes(0, 1)


def contest():
    prices = sl.assets("bundled")["US"]["prices"][-360:]
    dividends = 0.03 * prices.rolling(24, min_periods=1).mean()

    def ours():
        return sl.compare_forecasts(prices, dividends).forecast

    def theirs():
        return peer_contest(prices.to_numpy(), dividends.to_numpy())

    assert np.allclose(ours()[:4], theirs(), 0, 1e-4)
    work = "Default `compare_forecasts` (6 models), 24 origins"
    times = cpu_seconds(ours), cpu_seconds(theirs, 2, warm=False)
    return Ratio(work, "statsmodels and arch, 4 models", *times, "s", 2)


def run():
    with warnings.catch_warnings(action="ignore"):  # the peer's line search meets overflows
        yield one_start(360, 10)
        yield one_start(2400, 4)
        yield linear(360)
        yield linear(2400)
        yield refits()
        yield whole_fit("SP500")
        yield whole_fit("US")
        yield contest()

"""Likelihoods, fits and the null test, beside statsmodels and dynamax, on 223 years of months.

Before a pair is timed, our log-likelihood is checked to be at least the peer's.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from statsmodels.tsa.statespace.mlemodel import MLEModel

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds
from sweeplab.analyses.chiarella.definition import monthly_step
from sweeplab.numerics.calibration.fit import Options, fit_model, log_likelihood
from sweeplab.numerics.calibration.records import Observed, Parameters
from sweeplab.numerics.calibration.surrogates import model_path

MONTHS = 2676
NOISE_RATIO = 3.87
GAMMA = 4.17
LINEAR, CUBIC = (0.05, 0.0, 0.02, GAMMA, 0.2), (-0.002, 0.222, 0.099, GAMMA, 0.2)


class LinearChiarella(MLEModel):
    """κ, β, σN and v0 at a fixed Σ, on prices that are de-drifted already."""

    def __init__(self, observed: Observed) -> None:
        super().__init__(observed.returns, k_states=1)
        self.observed = observed
        self["transition", 0, 0] = self["selection", 0, 0] = 1.0

    @property
    def start_params(self) -> np.ndarray:
        return np.array([0.05, 0.0, self.observed.returns.std(), 0.0])

    def update(self, params, **kwargs):
        kappa, beta, sigma_n, v0 = super().update(params, **kwargs)
        step = (sigma_n / NOISE_RATIO) ** 2
        self["design", 0, 0], self["obs_cov", 0, 0], self["state_cov", 0, 0] = (
            kappa,
            sigma_n**2,
            step,
        )
        self["obs_intercept"] = (beta * self.observed.demand - kappa * self.observed.prices)[None]
        self.ssm.initialize_known(np.array([v0]), np.array([[step]]))

    def best(self) -> np.ndarray:
        return self.fit(disp=0, maxiter=200, return_params=True)


class ScaledChiarella(LinearChiarella):
    """With its parameters scaled by hand, the search takes a third of the steps."""

    SCALES = np.array([0.5, 0.05, 0.04, 4.0])

    def transform_params(self, unconstrained):
        return unconstrained * self.SCALES

    def untransform_params(self, constrained):
        return constrained / self.SCALES


def prices_of(model: tuple, seed: int, months: int = MONTHS) -> pd.Series:
    path = model_path(
        monthly_step(1), (*model, 0.042, 0.042 / NOISE_RATIO), months, np.random.default_rng(seed)
    )
    return pd.Series(np.exp(path), pd.date_range("1791-12-31", periods=months, freq="ME"))


def fit_of(prices: pd.Series, **options):
    return fit_model(np.log(prices.to_numpy()), Options(**options))


def per_call(work, calls: int) -> float:
    return cpu_seconds(lambda: [work() for _ in range(calls)], repeats=7) / calls


def kalman_likelihood() -> Ratio:
    observed = fit_of(prices_of(LINEAR, 0), gamma=GAMMA).observed
    parameters = Parameters(0.05, 0.0, 0.02, 0.042, 0.042 / NOISE_RATIO, 0.0)
    peer, point = LinearChiarella(observed), np.array([0.05, 0.02, 0.042, 0.0])
    assert abs(peer.loglike(point) - log_likelihood(parameters, observed)) < 1e-6
    ours = per_call(lambda: log_likelihood(parameters, observed), 1000)
    theirs = per_call(lambda: peer.loglike(point), 20)
    return Ratio("Kalman likelihood", "statsmodels", ours * 1e6, theirs * 1e6, "µs", 200)


def swept_fit(months: int) -> float:
    """Milliseconds a cell, which also de-drifts, estimates γ, smooths and gives standard errors."""
    grid = {
        "asset": {seed: {"prices": prices_of(LINEAR, seed, months)} for seed in range(100)},
        "drift_order": [months // 120 + more for more in range(8)],
    }
    return 1e3 * cpu_seconds(lambda: sl.sweep(sl.calibrate, grid, workers=1), repeats=2) / 800


def peer_fit(months: int, kind: type[LinearChiarella] = LinearChiarella) -> float:
    """Milliseconds for the search alone, averaged over five series."""
    times = []
    for seed in range(5):
        fit = fit_of(prices_of(LINEAR, seed, months))
        peer = kind(fit.observed)
        shortfall = fit.estimate.log_likelihood - peer.loglike(peer.best())
        assert (
            -1e-5 < shortfall < (1e-3 if kind is ScaledChiarella else 1)
        )  # unscaled, it may stall
        times.append(cpu_seconds(peer.best, repeats=2, warm=False))
    return 1e3 * float(np.mean(times))


def unscented_peer(observed: Observed):
    """dynamax's log-likelihood at (κ, κ₃, β, σN, v0), with three sigma points."""
    import jax
    import jax.numpy as jnp
    from dynamax.nonlinear_gaussian_ssm import (
        ParamsNLGSSM,
        UKFHyperParams,
        unscented_kalman_filter,
    )

    jax.config.update("jax_enable_x64", True)
    prices, returns, demand = (jnp.asarray(column[:, None]) for column in observed)

    def peer_likelihood(point):
        kappa, kappa3, beta, sigma_n, v0 = point
        noise = sigma_n**2 * jnp.eye(1)
        model = ParamsNLGSSM(
            initial_mean=v0[None],
            initial_covariance=noise / NOISE_RATIO**2,
            dynamics_function=lambda value, price: value,
            dynamics_covariance=noise / NOISE_RATIO**2,
            emission_function=lambda value, p: kappa * (value - p) + kappa3 * (value - p) ** 3,
            emission_covariance=noise,
        )
        seen, points = returns - beta * demand, UKFHyperParams(1.0, 0.0, 2.0)
        return unscented_kalman_filter(model, seen, points, prices).marginal_loglik

    return jax.jit(peer_likelihood), jax.jit(
        jax.value_and_grad(lambda point: -peer_likelihood(point))
    )


def cubic_rows() -> Iterator[Ratio]:
    from scipy.optimize import minimize

    prices = prices_of(CUBIC, 0)
    fit = fit_of(prices, model="cubic", filter="unscented", gamma=GAMMA)
    parameters, observed = fit.estimate.parameters, fit.observed
    peer_likelihood, objective = unscented_peer(observed)
    point = np.delete(parameters, 4)
    assert (
        abs(peer_likelihood(point) - fit.estimate.log_likelihood) < 0.01
    )  # dynamax adds 1e-9 to variances
    ours = per_call(lambda: log_likelihood(parameters, observed, "unscented"), 200)
    theirs = per_call(lambda: peer_likelihood(point).block_until_ready(), 5)
    yield Ratio("Cubic likelihood", "dynamax, unscented", ours * 1e6, theirs * 1e6, "µs", 150)

    scales = np.array([0.01, 0.05, 0.015, 0.001, 0.1])

    def scaled_objective(place):
        value, gradient = objective(place * scales)
        return float(value), np.asarray(gradient) * scales

    def climb():
        start = np.array([0.02, 0.1, 0.0, observed.returns.std(), 0.0]) / scales
        bounds = [(None, None), (0, None), (None, None), (1, None), (None, None)]
        return minimize(scaled_objective, start, jac=True, method="L-BFGS-B", bounds=bounds)

    assert abs(climb().fun + fit.estimate.log_likelihood) < 0.01
    theirs = 1e3 * cpu_seconds(climb, repeats=2, warm=False)
    for work, options in (
        ("Cubic fit, unscented, six starts", {"filter": "unscented"}),
        ("Cubic fit, six starts and the exact filter", {"filter": "grid"}),
    ):
        ours = cpu_seconds(lambda o=options: sl.calibrate(prices, model="cubic", **o))
        yield Ratio(work, "dynamax and L-BFGS-B, one start", 1e3 * ours, theirs, "ms")


def run() -> Iterator[Ratio]:
    yield kalman_likelihood()
    ours, theirs, work = swept_fit(MONTHS), peer_fit(MONTHS), "A linear fit, per swept cell"
    yield Ratio(work, "statsmodels", ours, theirs, "ms", 100)
    yield Ratio(work, "statsmodels, scaled by hand", ours, peer_fit(MONTHS, ScaledChiarella), "ms")
    yield Ratio(f"{work}, 40 years", "statsmodels", swept_fit(480), peer_fit(480), "ms")
    prices = prices_of(LINEAR, 0)
    ours = 1e3 * cpu_seconds(lambda: sl.null_test(prices))
    yield Ratio("Linear null test, 199 walks", "two statsmodels fits", ours, 2 * theirs, "ms", 1)
    yield from cubic_rows()

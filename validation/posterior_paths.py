"""Known truths for `validation.posterior`, simulated in plain NumPy without the package."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

# The US rows of Tables 3 and 5 in Kurth, Majewski and Bouchaud.
US = {"kappa": 0.027, "beta": 0.076, "gamma": 4.168, "sigma_n": 0.043, "noise_ratio": 3.87}
US_CUBIC = US | {"kappa": -0.002, "kappa3": 0.222, "beta": 0.099, "sigma_n": 0.042}
WALK = US | {"kappa": 0.0, "beta": 0.0}
DAYS, BURN_IN = 21, 600


def as_prices(log_prices):
    months = pd.date_range("1800-01-31", periods=len(log_prices), freq="ME")
    return pd.Series(np.exp(log_prices), months)


def paper_paths(truth, months, paths, rng, noise="normal", drift=0.003):
    """The paper's monthly map with a constant drift: log prices and mispricings, [path, month].

    "averaged" steps the continuous model by days, and averages each month's prices.
    """
    kappa, beta, gamma, sigma, ratio = (truth[name] for name in US)
    kappa3, alpha = truth.get("kappa3", 0.0), truth.get("alpha", 0.2)
    steps = DAYS if noise == "averaged" else 1
    dt, burn_in = 1 / steps, BURN_IN if kappa or kappa3 else 0
    price, gap, trend, last = np.zeros((4, paths))
    variance, out = np.ones(paths), np.zeros((2, burn_in + months, paths))
    for step in range((burn_in + months) * steps):
        shock = rng.standard_t(3, paths) / 3**0.5 if noise == "fat" else rng.standard_normal(paths)
        if noise == "clustered":
            shock *= variance**0.5
            variance = 0.04 + 0.12 * shock**2 + 0.84 * variance
        demand = -kappa * gap - kappa3 * gap**3 + beta * np.tanh(gamma * trend)
        change = demand * dt + sigma * dt**0.5 * shock
        gap = gap + change - sigma / ratio * dt**0.5 * rng.standard_normal(paths)
        trend = trend + alpha * ((last if steps == 1 else change) - trend * dt)
        price, last = price + change + drift * dt, change
        out[:, step // steps] += price / steps, gap / steps
    return out[:, burn_in:].swapaxes(1, 2)


def prior_draws(is_cubic, paths, rng):
    """The default priors, as the manual states them."""

    def z():
        return rng.standard_normal(paths)

    pulls, sigma = rng.random(paths) < 0.5, 0.04 * np.exp(1.2 * z())
    alpha, gain = expit(logit(0.2) + 0.8 * z()), 0.2 + 0.6 * z()
    gamma = np.exp(1.3 * z()) / (sigma * np.sqrt(alpha / (2 - alpha)))
    least = np.log(2 / 3.87) / 0.8
    return {
        "kappa": pulls * (0.01 + 0.03 * z() if is_cubic else 0.02 * np.exp(z())),
        "kappa3": pulls * is_cubic * 0.1 * (0.04 / sigma) ** 2 * np.exp(1.5 * z()),
        "beta_gamma": gain,
        "gamma": gamma,
        "alpha": alpha,
        "sigma_n": sigma,
        "noise_ratio": 3.87 * np.exp(0.8 * ndtri(rng.uniform(ndtr(least), 1, paths)))
        if is_cubic
        else 3.87 * np.exp(0.8 * z()),
        "sigma_g": sigma * (0.002 * np.exp(1.2 * (score := z())) + 0.08 * expit(5 * (score - 1.5))),
        "theta": np.tanh(0.1 + 0.15 * z()),
        "persistence": expit(logit(0.88) + 1.2 * z()),
        "reaction": expit(logit(0.12) + 0.8 * z()),
    }


def model_paths(draws, months, rng):
    """The model that `calibrate` fits, as the manual states it: one path for each draw."""
    kappa, kappa3, gain, gamma, alpha, sigma, ratio, sigma_g, theta, rho, a = draws.values()
    paths, scale = len(kappa), np.sqrt(0.004**2 + (0.1 * sigma) ** 2 + (15 * sigma_g) ** 2)
    gap, drift, last_noise = rng.standard_normal((3, paths)) * [10 * sigma, scale, np.ones(paths)]
    price, trend, usual, last_excess, surprise = np.zeros((5, paths))
    variance, out = np.ones(paths), np.zeros((2, months, paths))
    for month in range(months):
        out[:, month] = price, gap
        noise, u, w = variance**0.5 * rng.standard_normal((3, paths))
        following = gain / gamma * np.tanh(gamma * trend)
        late = sigma * (noise + theta * last_noise) / (1 + theta)
        change = drift - kappa * gap - kappa3 * gap**3 + following + late
        excess = change - usual
        surprise = (excess - following) * (1 + theta) / sigma - theta * surprise
        variance = 1 - rho + rho * (a * surprise**2 + (1 - a) * variance)
        gap, drift = gap + change - drift - sigma / ratio * u, drift + sigma_g * w
        usual = usual + excess * np.maximum(1 / (month + 1 + (sigma / scale) ** 2), sigma_g / sigma)
        trend, price = (1 - alpha) * trend + alpha * last_excess, price + change
        last_excess, last_noise = excess, noise
    return out.swapaxes(1, 2)


def long_run(draws, rng, noisy, months, copies):
    """Mispricings of the paper's map, [month, copy, draw], after as long a burn-in."""
    kappa, kappa3, gain, gamma, alpha, sigma, ratio = list(draws.values())[:7]
    shape = copies, len(kappa)
    gap = sigma * np.geomspace(0.01, 20, copies)[:, None]
    (trend, last), kept = np.zeros((2, *shape)), []
    for month in range(2 * months):
        change = -kappa * gap - kappa3 * gap * gap * gap + gain / gamma * np.tanh(gamma * trend)
        e, u = rng.standard_normal((2, *shape)) * sigma if noisy else (0, 0)
        gap, trend = gap + change + e - u / ratio, (1 - alpha) * trend + alpha * last
        last = change + e
        if month >= months and month % 5 == 0:
            kept.append(gap)
    return np.array(kept)


def cycles(draws, rng):
    """Whether the noiseless map still swings up and down after 4,000 months."""
    path = long_run(draws, rng, False, 4000, 4)[-200:]
    turns = (np.diff(np.sign(np.diff(path, axis=0)), axis=0) != 0).sum(axis=0)
    return ((turns > 1) & (np.ptp(path, axis=0) > 0.01 * draws["sigma_n"])).any(axis=0)


def is_bimodal(draws, rng):
    """Whether a histogram of |mispricing| is 2% higher somewhere than at zero."""
    sizes = abs(long_run(draws, rng, True, 8000, 48)).reshape(-1, len(draws["kappa"])).T
    found = []
    for size in sizes:
        size = size[np.isfinite(size)]
        counts = (
            np.histogram(size, 6, (0, 1.5 * np.sqrt(np.mean(size**2))))[0] if size.size else [1]
        )
        found.append(max(counts) > 1.02 * counts[0])
    return np.array(found) & ((draws["kappa"] > 0) | (draws["kappa3"] > 0))

"""Calibrate Franke and Westerhoff's model with black-it, whose pins need an environment of its own.

It reads the job as JSON from its input, and prints the estimate and the CPU time.
"""

import contextlib
import json
import sys
import time

import numba
import numpy as np
from black_it.calibrator import Calibrator
from black_it.loss_functions.msm import MethodOfMomentsLoss
from black_it.samplers.best_batch import BestBatchSampler
from black_it.samplers.halton import HaltonSampler
from black_it.samplers.random_forest import RandomForestSampler

BATCH, BATCHES, ENSEMBLE, BURN_IN = 8, 45, 8, 500
ORDER = ("mu", "phi", "chi", "sigma_f", "sigma_c", "alpha_0", "alpha_n", "alpha_p")


@numba.njit
def returns(mu, phi, chi, sigma_f, sigma_c, alpha_0, alpha_n, alpha_p, days, rng):
    found, price, last, attraction = np.empty(BURN_IN + days), 0.0, 0.0, 0.0
    for day in range(len(found)):
        share = 1 / (1 + np.exp(-attraction))
        attraction = alpha_0 + alpha_n * (2 * share - 1) + alpha_p * price**2
        value = -phi * price + sigma_f * rng.standard_normal()
        trend = chi * last + sigma_c * rng.standard_normal()
        found[day] = last = mu * (share * value + (1 - share) * trend)
        price += last
    return found[BURN_IN:]


def moments(series):
    def correlations(x, lags):
        x = x - x.mean()
        return [x[lag:] @ x[:-lag] / (x @ x) for lag in lags]

    sizes = np.abs(series)
    edge = len(sizes) - int(0.05 * len(sizes)) - 1
    tail = np.partition(sizes, edge)[edge:]
    hill = 1 / np.log(tail[1:] / tail[0]).mean()
    clustering = correlations(sizes, (1, 5, 10, 25, 50, 100))
    return np.array([*correlations(series, [1]), sizes.mean(), hill, *clustering])


def main(job: dict) -> dict:
    def model(theta, days, seed):
        values = job["parameters"] | dict(zip(job["bounds"], theta, strict=True))
        return returns(*(values[name] for name in ORDER), days, np.random.default_rng(seed))[
            :, None
        ]

    bounds = np.array([*job["bounds"].values()], float).T
    model(bounds[0], 10, 0)
    start = time.process_time()
    with contextlib.redirect_stdout(sys.stderr):
        points, _ = Calibrator(
            MethodOfMomentsLoss(covariance_mat=np.array(job["weights"]), moment_calculator=moments),
            np.array(job["returns"])[:, None],
            model,
            bounds,
            (bounds[1] - bounds[0]) / 1000,
            ENSEMBLE,
            [sampler(BATCH) for sampler in (HaltonSampler, RandomForestSampler, BestBatchSampler)],
            verbose=False,
            random_state=job["seed"],
            n_jobs=1,
        ).calibrate(BATCHES)
    return {"estimate": points[0].tolist(), "seconds": time.process_time() - start}


if __name__ == "__main__":
    print(json.dumps(main(json.load(sys.stdin))))

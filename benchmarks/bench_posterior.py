"""The generated filter, the sampler and the default calibration, on 1,100 months of the US."""

import time
from collections.abc import Iterator

import numpy as np
from llvmlite import binding

import sweeplab as sl
from benchmarks import posterior_peers as peers
from benchmarks.measure import Ratio, cpu_seconds
from sweeplab.analyses.chiarella.calibration.joint import fit_jointly
from sweeplab.numerics.inference.sampler import draw_posterior

MONTHS, CELLS = 1100, 1024


def likelihood(fit, returns) -> Ratio:
    import jax
    import numba

    scores = fit.pulled.scores
    values = peers.parameters(scores) | {"lag": 1}
    peer = jax.jit(jax.vmap(lambda z: peers.jax_log_likelihood(z, returns), in_axes=1))
    assert np.allclose(peer(scores), fit.filter.log_likelihood(values, CELLS), rtol=1e-9)
    ours = cpu_seconds(lambda: fit.filter.log_likelihood(values, CELLS), 20)
    theirs = cpu_seconds(lambda: peer(scores).block_until_ready(), 10)
    is_wide = binding.get_host_cpu_features().get("avx512f") and not numba.config.CPU_NAME
    costs = ours / CELLS * 1e6, theirs / CELLS * 1e6
    return Ratio(
        "Generated likelihood", "JAX by hand, under vmap", *costs, "µs", 4 if is_wide else 2.5
    )


def effective_draws(fit, returns) -> Ratio:
    """Of the worst parameter. Ours is measured by how its mean scatters from seed to seed."""
    import jax
    from numpyro.diagnostics import effective_sample_size
    from numpyro.infer import MCMC, NUTS

    start, rngs = time.process_time(), np.random.default_rng(0).spawn(40)
    runs = np.array([draw_posterior(fit.filter, fit.prior, CELLS, rng, 0).scores for rng in rngs])
    seconds = (time.process_time() - start) / len(runs)
    ours = seconds / (runs.var(axis=(0, 2)) / runs.mean(axis=2).var(axis=0, ddof=1)).min()

    def potential(z):
        return z @ z / 2 - peers.jax_log_likelihood(z, returns)

    chain = MCMC(NUTS(potential_fn=potential), num_warmup=500, num_samples=1000, progress_bar=False)
    start = time.process_time()
    chain.run(jax.random.key(0), init_params=fit.pulled.scores[:, 0])
    draws = np.asarray(chain.get_samples())
    theirs = (time.process_time() - start) / effective_sample_size(draws[None]).min()
    assert np.all(abs(draws.mean(axis=0) - runs.mean(axis=(0, 2))) < 0.25 * draws.std(axis=0))
    return Ratio(
        "An effective posterior draw", "NumPyro's NUTS", ours * 1e3, theirs * 1e3, "ms", 200
    )


def whole_calibration(fit, prices, returns) -> Ratio:
    assert abs(peers.bare_posterior(returns)[1] - fit.pulled.log_evidence) < 1
    ours, theirs = (
        cpu_seconds(work, 5)
        for work in (lambda: sl.calibrate(prices), lambda: peers.bare_posterior(returns))
    )
    peer = "a bare sampler of one model, in lanes"
    return Ratio("Default calibration, all results", peer, ours, theirs, "s", 1 / 4)


def run() -> Iterator[Ratio]:
    prices = sl.assets("bundled")["US"]["prices"].iloc[-MONTHS:]
    settings = {"model": "linear", "usual_ratio": 3.87, "draws": CELLS, "seed": 0}
    fit = fit_jointly(np.log(prices.to_numpy()), {"lag": 1}, **settings)
    returns = fit.filter.sample.data
    yield likelihood(fit, returns)
    yield whole_calibration(fit, prices, returns)
    yield effective_draws(fit, returns)

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sweeplab as sl
from tests.models import zoo


@pytest.fixture(scope="module")
def jax():
    module = pytest.importorskip("jax")
    module.config.update("jax_enable_x64", True)
    return module


def hessian_by_jax(jax, step, start, theta, noise, burn_in):
    def path(theta):
        return jax.lax.scan(lambda state, shock: step(state, shock, *theta), start, noise.T)[1][
            burn_in:
        ]

    slopes = np.asarray(jax.jacfwd(path)(theta)) * theta
    return 2 * slopes.T @ slopes / (len(slopes) * float(path(theta).var()))


@pytest.mark.parametrize("method", ["tangent", "central"])
def test_an_output_of_a_map_has_jaxs_hessian(jax, method):
    def step(state, shock, mu, phi, chi, sigma_f, sigma_c, alpha_0, alpha_n, alpha_p):
        p, before, a = state
        n = jax.nn.sigmoid(a)
        r = mu * (
            n * (sigma_f * shock[0] - phi * p) + (1 - n) * (chi * (p - before) + sigma_c * shock[1])
        )
        return (p + r, p, alpha_0 + alpha_n * (2 * n - 1) + alpha_p * p * p), r

    model = sl.models.franke_westerhoff
    theta = np.array(list(model.equations.parameters.values()))
    noise = np.random.default_rng(4).standard_normal((2, 600))
    run = {"duration": 500, "burn_in": 100, "seed": 4, "keep_unsettled": True}
    found = model.sloppiness(of="returns", method=method, nudge=1e-7, **run)
    expected = hessian_by_jax(jax, step, (0.0, 0.0, 0.0), theta, noise, 100)
    assert_allclose(found.hessian, expected, rtol=1e-8 if method == "tangent" else 1e-4)


def test_heuns_step_with_multiplicative_noise_has_jaxs_hessian(jax):
    def step(x, shock, kappa, mu, sigma):
        euler = x + kappa * (mu - x) * 0.1 + sigma * x * np.sqrt(0.1) * shock[0]
        return (euler - kappa * (euler - x) * 0.05,) * 2

    noise = np.random.default_rng(0).standard_normal((1, 5000))
    found = zoo.multiplicative.sloppiness(dt=0.1, duration=500, burn_in=0, keep_unsettled=True)
    expected = hessian_by_jax(jax, step, 1.0, np.array([1, 1, 0.4]), noise, 0)
    assert_allclose(found.hessian, expected, rtol=1e-9)


def test_an_autoregression_has_its_closed_form():
    found = zoo.autoregression.sloppiness(phi=0.8, level=3, duration=2e5)
    names, ratio = ["phi", "level", "sigma"], 0.64 / 0.36
    exact = [[ratio * 1.64 / 0.36, 0, ratio], [0, 9 * 0.36, 0], [ratio, 0, 1]]
    assert_allclose(found.hessian.sel(parameter=names, other=names) / 2, exact, rtol=0.03, atol=0.1)
    assert (found.eigenvalue.notnull().sum(), found.flags) == (3, "")


def test_a_model_with_jumps_gets_differences():
    # Time and size scale with σ²/a² and σ²/a, and a derivative of sign(x) would see neither.
    found = zoo.dry_friction.sloppiness(keep_unsettled=True)
    blind = zoo.dry_friction.sloppiness(method="tangent")
    assert "may depend on nudge" in found.flags.item()
    assert 2 < found.hessian.sel(parameter="a", other="a") < 20
    assert blind.flags == "does not settle; ignores the model's jumps"


@pytest.mark.parametrize(
    ("model", "cell", "flags"),
    [
        (zoo.lorenz, {}, "does not settle"),
        (zoo.logistic, {"r": 3.9}, "does not settle"),
        (zoo.logistic, {"r": 2.5}, "does not settle"),
        (zoo.logistic, {"r": 4.1}, "diverged"),
        (zoo.autoregression, {"phi": 1}, "does not settle"),
        (
            sl.models.chiarella,
            zoo.US | {"kappa": 0.05, "beta": 0.5, "sigma_n": 0.005},
            "does not settle",
        ),
    ],
)
def test_a_hessian_without_a_limit_is_no_number(model, cell, flags):
    found = model.sloppiness(**cell)
    assert found.flags == flags
    assert found.hessian.isnull().all()


def test_the_chiarella_shortcut_agrees_with_the_general_path():
    general = sl.models.chiarella_monthly.sloppiness(**zoo.US, lag=1, burn_in=1000)
    short = sl.sloppiness(**zoo.US, lag=1)
    shared = {"parameter": ["kappa", "kappa3", "beta", "gamma", "alpha"]}
    shared["other"] = shared["parameter"]
    assert_allclose(general.hessian.sel(shared), short.hessian.sel(shared), rtol=1e-9)
    by_ratio = general.hessian.sel(parameter="noise_ratio", other="noise_ratio")
    assert_allclose(by_ratio, short.hessian.sel(parameter="sigma_v", other="sigma_v"), rtol=1e-9)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import sweeplab as sl
from tests.models import zoo

MOMENTS = "mean", "std", "skewness", "kurtosis"


def moments(found, name="x"):
    return [float(found[f"{name}_{moment}"]) for moment in MOMENTS]


def assert_has_law(found, law, name="x", tolerance=1e-3):
    centres = found[name].values
    half = (centres[1] - centres[0]) / 2
    exact = (law.cdf(centres + half) - law.cdf(centres - half)) / (2 * half)
    assert_allclose(found[f"{name}_density"], exact, atol=tolerance * exact.max())
    assert_allclose(moments(found, name)[:2], [law.mean(), law.std()], atol=tolerance * law.std())


@given(st.floats(-0.3, 0.3), st.floats(0.03, 1.5))
def test_a_double_well_has_boltzmanns_law_however_deep(tilt, sigma):
    x = np.linspace(-5, 5, 40_001)
    law = stats.rv_histogram(
        (zoo.double_well_law((x[1:] + x[:-1]) / 2, tilt, sigma), x), density=True
    )
    found = zoo.double_well.stationary_density(tilt=tilt, sigma=sigma)
    assert_has_law(found, law, tolerance=5e-3)
    assert found.resolution_error < 1e-4


@sl.continuous_model(states={"x": 0.5}, shocks=["dw"])
def share(x, dt, dw, *, a, b):
    return {"x": (a * (1 - x) - b * x) / 2 * dt + np.sqrt(x * (1 - x)) * dw}


@pytest.mark.parametrize(
    ("model", "cell", "law", "modes"),
    [
        (zoo.multiplicative, {}, stats.invgamma(13.5, scale=12.5), 1),
        (zoo.multiplicative, {"mu": 1e4, "sigma": 1e-3}, stats.invgamma(2e6 + 1, scale=2e10), 1),
        (zoo.square_root, {"start_x": 0}, stats.gamma(16 / 9, scale=0.0225), 1),
        (zoo.dry_friction, {}, stats.laplace(scale=0.5), 1),
        (share, {"a": 2, "b": 3}, stats.beta(2, 3), 1),
        (share, {"a": 0.7, "b": 0.7}, stats.beta(0.7, 0.7), 2),
    ],
)
def test_one_state_has_its_exact_law(model, cell, law, modes):
    found = model.stationary_density(**cell)
    assert_has_law(found, law)
    assert_allclose(moments(found)[2:], np.add(law.stats("sk"), [0, 3]), atol=2e-3)
    assert (found.x_modes, found.flags) == (modes, "")


def test_an_infinite_moment_is_no_number():
    found = zoo.multiplicative.stationary_density(sigma=2)
    assert_allclose(moments(found), [1, np.nan, np.nan, np.nan], rtol=1e-3)
    assert "infinite" in found.flags.item()


def test_two_states_with_one_noise_have_their_exact_law():
    found, exact = zoo.particle.stationary_density(), zoo.double_well.stationary_density()
    assert_allclose(moments(found), moments(exact), rtol=1e-3)
    assert_allclose(found.x_density, exact.x_density, atol=2e-3)
    assert_has_law(found, stats.norm(0, 0.6 / np.sqrt(2)), "v")
    assert (found.x_modes, found.v_modes) == (2, 1)


def test_correlated_noise_that_depends_on_a_state():
    @sl.continuous_model(states={"x": 0.0, "v": 0.04}, shocks=["dw", "dz"])
    def heston(x, v, dt, dw, dz):
        root = np.sqrt(np.maximum(v, 0))
        return {"x": -x * dt + root * dw, "v": 2 * (0.04 - v) * dt + root * (0.16 * dz - 0.12 * dw)}

    found = heston.stationary_density()
    assert_has_law(found, stats.gamma(4, scale=0.01), "v", tolerance=3e-3)
    # From Itô's lemma, E[x²] = E[v] / 2, E[xv] = −0.12 E[v] / 3, and E[x³] = E[xv].
    assert_allclose([found.x_std, found.x_skewness], [0.02**0.5, -0.0016 / 0.02**1.5], rtol=3e-3)


@pytest.mark.parametrize(
    ("model", "cell", "flags"),
    [
        (zoo.multiplicative, {"kappa": -1}, "diverged"),
        (zoo.multiplicative, {"kappa": 0}, "diverged"),
        (zoo.double_well, {"sigma": 0}, "not converged"),
        (zoo.particle, {"cubic": -1}, "diverged"),
        (zoo.particle, {"sigma": 0.1}, "not converged"),  # hops between the wells are too rare
    ],
)
def test_no_law_gives_no_numbers(model, cell, flags):
    found = model.stationary_density(**cell)
    assert (found.flags, found.converged) == (flags, False)
    assert found[["x_mean", "x_modes", "x_density"]].to_dataarray().isnull().all()


@pytest.mark.parametrize("change", [{}, {"kappa": 0.05, "beta": 0.35}, {"noise_ratio": np.inf}])
def test_the_chiarella_shortcut_agrees_with_the_general_path(change):
    general = sl.models.chiarella.stationary_density(**zoo.US | change)
    short = sl.stationary_density(**zoo.US | change)
    assert_allclose(
        [general.mispricing_std, general.trend_std],
        [short.mispricing_std, short.trend_std],
        rtol=1e-3,
    )
    assert general.mispricing_modes == short.modes
    between = np.interp(general.mispricing, short.mispricing, short.density)
    assert_allclose(general.mispricing_density, between, atol=0.01 * between.max())


def test_a_drift_carries_the_state_to_where_its_law_is():
    found = zoo.multiplicative.stationary_density(start_x=-1)
    assert_has_law(found, stats.invgamma(13.5, scale=12.5))


def test_poles_of_the_drift_are_boundaries():
    model = sl.continuous_model(states={"x": 0.0}, shocks=["dw"])(
        lambda x, dt, dw: {"x": -np.tan(x) * dt + dw}
    )
    assert_has_law(model.stationary_density(), stats.cosine(scale=0.5))  # ∝ cos² x

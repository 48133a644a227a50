import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sweeplab as sl
from tests.models import zoo


def test_the_logistic_map_doubles_where_it_should():
    second = 1 + np.sqrt(6)
    found = zoo.logistic.phase(r=[2.999, 3.001, second - 5e-4, second + 5e-4, 3.55, 3.83])
    assert_array_equal(found.period, [1, 2, 2, 4, 8, 3])
    assert found.phase.values.tolist() == ["fixed point"] + ["cycle"] * 5
    assert {*found.flags.values} == {""}


@given(st.floats(3.01, 3.44))
def test_the_two_cycle_has_its_closed_form(r):
    found = zoo.logistic.phase(r=r)
    points = (r + 1 + np.array([-1, 1]) * np.sqrt((r - 3) * (r + 1))) / (2 * r)
    assert_allclose(np.sort(found.x_orbit[:2]), points, rtol=1e-6)
    assert_allclose(found.lyapunov, np.log(abs(4 + 2 * r - r * r)) / 2, atol=1e-4)


@pytest.mark.parametrize(
    ("model", "cell", "exponent"),
    [(zoo.logistic, {"r": 4}, np.log(2)), (zoo.henon, {}, 0.419), (zoo.lorenz, {}, 0.906)],
)
def test_chaos_has_its_published_exponent(model, cell, exponent):
    found = model.phase(**cell, start_x=np.linspace(0.1, 0.5, 9))
    assert_allclose(found.lyapunov, exponent, rtol=0.03)
    assert {*found.phase.values} == {"chaos"}
    assert (found.attractors == 1).all()
    assert found.period.isnull().all()


def test_rounding_does_not_trap_the_tent_map():
    tent = sl.discrete_model(states={"x": 0.25})(lambda x: {"x": 2 * np.minimum(x, 1 - x)})
    found = tent.phase()
    assert (found.phase, found.lyapunov) == ("chaos", pytest.approx(np.log(2)))
    assert found.x_orbit.std() > 0.2


def test_lorenzs_attractors_coexist_where_they_are_known_to():
    found = zoo.lorenz.phase(r=[0.5, 10, 24.5, 100, 350])
    assert found.phase.values.tolist() == ["fixed point"] * 2 + ["chaos", "cycle", "cycle"]
    assert_array_equal(found.attractors, [1, 2, 3, 2, 1])
    assert_allclose(found.lyapunov[0], (np.sqrt(81 + 20) - 11) / 2)
    assert_allclose(abs(found.x_orbit[1]), np.sqrt(8 / 3 * 9))


def test_two_oscillators_share_a_period_only_in_resonance():
    @sl.continuous_model(states={"x": 1.0, "v": 0.0, "y": 1.0, "u": 0.0})
    def pair(x, v, y, u, dt, *, speed):
        rates = v, (1 - x * x) * v - x, speed * u, speed * ((1 - y * y) * u - y)
        return {name: rate * dt for name, rate in zip("xvyu", rates, strict=True)}

    found = pair.phase(speed=[1, 1.5, np.sqrt(2)], starts=1)
    assert found.phase.values.tolist() == ["cycle", "cycle", "quasi-periodic"]
    # Van der Pol's cycle at μ = 1 has the period 6.6632869 and the amplitude 2.0086199.
    assert_allclose(found.period[:2], [6.6632869, 2 * 6.6632869], rtol=1e-5)
    assert_allclose([found.x_max, -found.x_min, found.x_orbit.mean("point")], 2.0086199, rtol=1e-4)


@pytest.mark.parametrize(
    ("model", "cell"),
    [
        (zoo.logistic, {"r": 4.1}),
        (zoo.particle, {"cubic": -1}),
        (zoo.multiplicative, {"kappa": -0.01}),
    ],
)
def test_an_escape_has_no_attractor(model, cell):
    found = model.phase(**cell)
    assert (found.phase, found.diverged, found.attractors) == ("diverged", True, 0)
    assert found[["lyapunov", "period", "x_orbit"]].to_dataarray().isnull().all()


def test_chiarellas_closed_forms_hold_over_a_plane():
    axes = np.meshgrid(np.linspace(-0.1, 0.1, 31), np.linspace(0, 0.5, 31))
    cell = zoo.US | {"kappa": axes[0].ravel(), "beta": axes[1].ravel()}
    general = sl.models.chiarella.phase(**cell)
    closed = sl.phase(
        **{name: cell[name] for name in ("kappa", "kappa3", "beta", "gamma", "alpha")}
    )
    counts = {"two wells": 2, "wells and cycle": 3}
    assert (
        np.mean(general.attractors == [counts.get(name, 1) for name in closed.phase.values]) > 0.99
    )
    lone = closed.phase != "wells and cycle"
    assert np.mean(((general.phase == "cycle") == (closed.phase == "limit cycle"))[lone]) > 0.99
    cycles, points = general.phase == "cycle", general.phase == "fixed point"
    assert np.nanmax(abs(general.period / closed.cycle_period - 1)[cycles]) < 1e-4
    assert np.nanmax(abs(general.mispricing_max / closed.cycle_amplitude - 1)[cycles]) < 1e-3
    assert_allclose(general.lyapunov[points], closed.eigenvalue_real[points, 0], atol=1e-6)


@pytest.mark.parametrize("lag", [0, 1])
def test_the_monthly_map_agrees_with_its_shortcut(lag):
    cell = {"kappa": 0.03, "kappa3": 0.2, "beta": np.linspace(0, 0.5, 21), "gamma": 4, "alpha": 0.2}
    closed = sl.phase(**cell, lag=lag)
    general = sl.models.chiarella_monthly.phase(**cell, lag=lag, sigma_n=1, noise_ratio=1)
    assert_array_equal(general.phase == "fixed point", closed.phase != "limit cycle")
    assert_allclose(general.mispricing_max, closed.cycle_amplitude.fillna(0), atol=2e-3)


def test_brock_and_hommes_market_leaves_rest_at_fifty():
    # The linearised map has the multipliers' product 0.02 β, from the variance of the biases.
    found = sl.models.brock_hommes.phase(beta=[49, 51, 90.5], starts=1)
    assert found.phase.values.tolist() == ["fixed point", "quasi-periodic", "chaos"]
    assert_allclose(found.lyapunov[0], np.log(0.02 * 49) / 2)


def test_an_orbit_that_stalls_is_no_attractor():
    @sl.continuous_model(states={"x": 0.5, "y": 0.3})
    def predators(x, y, dt, *, capacity):
        eaten = x * y / (1 + x)  # negative starts run into its pole
        return {"x": (x * (1 - x / capacity) - eaten) * dt, "y": (eaten - 0.5 * y) * dt}

    @sl.continuous_model(states={"x": 0.3, "y": 0.0})
    def relay(x, y, dt):
        return {"x": -np.sign(x) * dt, "y": (x - y) * dt}

    found = predators.phase(capacity=[1.5, 2, 2.8, 3.2, 4, 5], steps=2**14)
    assert found.phase.values.tolist() == ["fixed point"] * 3 + ["cycle"] * 3
    assert (found.attractors == 1).all()
    sliding = relay.phase(steps=2**14)
    assert (sliding.attractors, sliding.flags) == (1, "slow transient")


def test_a_stiff_cycle_has_its_period():
    @sl.continuous_model(states={"x": 1.0, "v": 0.0})
    def van_der_pol(x, v, dt, *, mu):
        return {"x": v * dt, "v": (mu * (1 - x * x) * v - x) * dt}

    # Dorodnitsyn's expansion, to the order 1/μ.
    period = (3 - 2 * np.log(2)) * 30 + 7.0143 / np.cbrt(30) - (2 / 3 * np.log(30) + 1.3246) / 30
    assert_allclose(van_der_pol.phase(mu=30, starts=1).period, period, rtol=1e-3)


def test_a_guess_fits_what_the_orbit_does():
    creeping = sl.models.franke_westerhoff.phase(alpha_n=3.5, alpha_0=-1, starts=1)
    assert creeping.phase == "fixed point"
    plane = sl.models.brock_hommes.phase(beta=np.arange(84, 96, 1 / 8), starts=1)
    assert not (plane.phase == "fixed point").any()

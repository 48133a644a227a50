import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sweeplab as sl
from sweeplab.numerics.chiarella import stationary_law

CYCLE = {
    "kappa": 0.05,
    "kappa3": 0.222,
    "beta": 0.35,
    "gamma": 4.17,
    "alpha": 0.2,
    "sigma_n": 0.042,
    "noise_ratio": 3.8,
}


@pytest.fixture(scope="module")
def table5():
    return sl.sweep(sl.stationary_density, {"asset": sl.published("table5")}, workers=1)


def test_table5_meets_the_reference(table5, chiarella_reference):
    for asset, expected in chiarella_reference["stationary_density_table5"]["rows"].items():
        found = table5.sel(asset=asset)
        assert found.modes == expected["modes"]
        assert_allclose(found.mispricing_std, expected["sd"], rtol=1e-3)
        assert_allclose(found.dip, expected["dip"], atol=2e-3)
        assert_allclose(found.mode_position, expected["mode_at"], atol=3e-3)


def test_simulation_finds_the_same_modes_in_table5(table5):
    simulated = sl.sweep(sl.simulate, {"asset": sl.published("table5")}, workers=1)
    clear = (table5.dip > 0.02) | (table5.modes == 1)
    assert_array_equal(simulated.modes[clear], table5.modes[clear])
    assert_allclose(simulated.trend_std, table5.trend_std, rtol=0.02)
    assert_allclose(simulated.kurtosis, table5.kurtosis, rtol=0.04)


def test_boltzmann_reference(chiarella_reference):
    expected = chiarella_reference["boltzmann"]
    cell = {"kappa": -0.055, "kappa3": 1.3, "beta": 0, "sigma_n": 0.037, "noise_ratio": 3.7}
    found = sl.stationary_density(**CYCLE | cell)
    assert_allclose(found.mispricing_std**2, expected["variance"], rtol=1e-4)
    assert_allclose(found.dip, expected["dip"], rtol=1e-4)
    assert_allclose(found.mode_position, expected["mode"], rtol=1e-3)
    assert_allclose(found.density.isel(bin=50), expected["density_at_0"], rtol=1e-3)


@given(
    st.floats(-0.2, 9).filter(lambda kappa: abs(kappa) > 0.002),
    st.floats(0.2, 80),
    st.floats(0.02, 0.2),
    st.sampled_from([0.5, 4, np.inf]),
)
def test_without_trend_followers_the_law_is_boltzmanns(kappa, kappa3, sigma_n, noise_ratio):
    cell = {"kappa": kappa, "kappa3": kappa3, "sigma_n": sigma_n, "noise_ratio": noise_ratio}
    found = sl.stationary_density(**CYCLE | cell | {"beta": 0})
    width = (found.mispricing[1] - found.mispricing[0]).item()
    x = found.mispricing.values[:, None] + width * np.linspace(-0.475, 0.475, 20)
    energy = (kappa * x**2 + kappa3 * x**4 / 2) / (sigma_n**2 * (1 + noise_ratio**-2.0))
    exact = np.exp(energy.min() - energy).mean(axis=1)
    exact /= exact.sum() * width
    assert_allclose(found.density, exact, atol=1e-3 * exact.max())
    if -energy.min() > 1e-3 or kappa > 0:
        assert found.modes == (2 if kappa < 0 else 1)


def test_a_linear_trend_gives_the_lyapunov_variance(chiarella_reference):
    cell = {"kappa": 0.027, "kappa3": 0, "sigma_n": 0.043, "noise_ratio": 43 / 11}
    found = sl.stationary_density(**CYCLE | cell | {"beta": 76, "gamma": 0.004168})
    expected = chiarella_reference["lyapunov"]
    assert_allclose(found.mispricing_std**2, expected["var_delta"], rtol=1e-4)
    assert_allclose(found.trend_std**2, expected["var_M"], rtol=1e-4)


def test_a_thin_ring_has_two_modes_and_no_invented_ones():
    found = sl.stationary_density(**CYCLE | {"sigma_n": 0.0105})
    assert (found.modes, found.flags, found.dynamics) == (2, "", "continuous time")
    assert (found.density >= 0).all()


def test_wells_inside_a_cycle_give_four_modes():
    cell = CYCLE | {"kappa": -0.06, "kappa3": 0.5, "beta": 0.375, "gamma": 4, "sigma_n": 0.02}
    found, simulated = sl.stationary_density(**cell), sl.simulate(**cell, months=1e6)
    assert found.modes == 4
    between = np.interp(found.mispricing, simulated.mispricing, simulated.density)
    assert_allclose(between, found.density, atol=0.03 * found.density.max().item())


@pytest.mark.parametrize("spoilt", [{"width": 0.4, "height": 0.04}, {"columns": 8, "rows": 8}])
def test_a_bad_first_grid_is_mended(monkeypatch, spoilt):
    expected, first_grid = sl.stationary_density(**CYCLE), stationary_law._first_grid
    monkeypatch.setattr(stationary_law, "_first_grid", lambda *a: first_grid(*a)._replace(**spoilt))
    found = sl.stationary_density(**CYCLE)
    assert found.modes == 2
    assert_allclose(found.mispricing_std, expected.mispricing_std, rtol=3e-4)
    assert_allclose(found.dip, expected.dip, atol=3e-4)


@pytest.mark.parametrize(
    ("cell", "flags"),
    [
        ({"sigma_n": 1e-4}, "not converged"),
        ({"sigma_n": 1e200}, "not converged"),
        ({"kappa": 0, "kappa3": 0}, "diverged"),
        ({"kappa": -0.01, "kappa3": 0}, "diverged"),
    ],
)
def test_no_law_gives_no_numbers(cell, flags):
    found = sl.stationary_density(**CYCLE | cell)
    assert (found.flags, found.converged) == (flags, False)
    assert found[["modes", "dip", "mispricing_std", "density"]].to_dataarray().isnull().all()


def test_a_swept_cell_equals_the_direct_call(table5):
    row = sl.published("table5")["AU"]
    direct = sl.stationary_density(**{name: row[name] for name in CYCLE})
    assert_array_equal(table5.density.sel(asset="AU"), direct.density)


def test_a_chain_from_the_monthly_map_says_that_the_model_changed():
    maps = sl.sweep(sl.simulate, CYCLE | {"lag": [None, 1], "months": 100}, workers=1)
    laws = sl.sweep(sl.stationary_density, {}, inputs=maps, workers=1).sortby("lag")
    assert laws.flags.values.tolist() == ["continuous time, not the monthly map", ""]
    assert_array_equal(laws.lag_ignored, [True, False])


def test_noise_is_required():
    with pytest.raises(sl.InputError, match="sigma_n must be positive"):
        sl.stationary_density(**CYCLE | {"sigma_n": 0})

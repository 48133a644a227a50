import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import sweeplab as sl
from sweeplab.analyses.chiarella.phase import PHASES

LAGS = [None, 0, 1]


def phase_of(kappa, kappa3, product, gamma=4.0, alpha=0.2, lag=None):
    beta = np.divide(product, gamma)
    return sl.phase(kappa=kappa, kappa3=kappa3, beta=beta, gamma=gamma, alpha=alpha, lag=lag)


def scipy_orbit(kappa, kappa3, product, gamma, start, months):
    """The turning points of the second half of an orbit, and their times."""

    def speed(_, state):
        x, m = state
        return product / gamma * math.tanh(gamma * m) - kappa * x - kappa3 * x**3

    def flow(t, state):
        return speed(t, state), 0.2 * (speed(t, state) - state[1])

    orbit = solve_ivp(flow, (0, months), (start, 0), "DOP853", events=speed, rtol=1e-8, atol=1e-11)
    late = orbit.t_events[0] > months / 2
    return orbit.y_events[0][late, 0], orbit.t_events[0][late]


def map_step(state, kappa, kappa3, beta, gamma, alpha, lag):
    x, m, last = state
    change = beta * math.tanh(gamma * m) - kappa * x - kappa3 * x**3
    return x + change, (1 - alpha) * m + alpha * (last if lag else change), change


def test_reference_classes(chiarella_reference):
    names = {
        "origin": "stable spiral",
        "big cycle": "limit cycle",
        "well": "two wells",
        "big cycle+well": "wells and cycle",
        "small cycle": "small cycles",
    }
    for row in chiarella_reference["phase_classes"]:
        found = phase_of(row["kappa"], row["kappa3"], row["beta_gamma"], row["gamma"], row["alpha"])
        assert (found.phase, found.flags) == (names[row["attractors"]], "")


def test_reference_stability(chiarella_reference):
    reference = chiarella_reference["stability"]
    for kappa, critical in reference["critical_beta_gamma"].items():
        for lag, key in zip(LAGS, ["continuous", "lag0", "lag1"], strict=True):
            found = phase_of(float(kappa), 0.0, critical[key] + np.array([-1e-7, 1e-7]), lag=lag)
            assert found.phase.values.tolist() == ["stable spiral", "limit cycle"]
            assert found.hopf_margin[0] > 0 > found.hopf_margin[1]
    table = sl.sweep(sl.phase, {"asset": sl.published("table3")}, workers=1)
    assert {*table.asset[table.phase == "stable node"].values} == {*reference["table3_nodes"]}
    figure2 = sl.phase(kappa=0.05, beta=0.65, gamma=10, alpha=1 / 7)
    assert_allclose(figure2.cycle_amplitude, reference["fig2_cycle_amplitude"], atol=1e-4)


@given(st.floats(1.001, 30), st.floats(0.01, 1), st.sampled_from([0.0, 0.3]))
def test_the_hopf_line_is_exact(product, alpha, kappa3):
    kappa = alpha * (product - 1) * np.array([1 - 1e-10, 1, 1 + 1e-10])
    found = phase_of(kappa, kappa3, product, alpha=alpha)
    assert found.phase.values.tolist() == ["limit cycle", "stable spiral", "stable spiral"]
    assert found.flags.values.tolist() == ["", "on a boundary", ""]
    assert_allclose(found.cycle_period[0], 2 * np.pi / np.sqrt(alpha * kappa[0]), rtol=1e-6)


@given(st.floats(-0.9, 1.9), st.floats(-5, 5), st.floats(0.05, 1), st.sampled_from(LAGS))
def test_eigenvalues_are_those_of_a_numerical_jacobian(kappa, product, alpha, lag):
    found = phase_of(kappa, 0.5, product, alpha=alpha, lag=lag)
    rest, size = np.array([found.fixed_point, 0, 0]), 3 if lag else 2

    def step(state):
        return np.array(map_step(state, kappa, 0.5, product / 4, 4.0, alpha, lag))

    jacobian = np.array([(step(rest + h) - step(rest - h)) / 2e-6 for h in 1e-6 * np.eye(3)])
    jacobian = jacobian[:size, :size] - (lag is None) * np.eye(size)  # an Euler step less one
    values = (found.eigenvalue_real + 1j * found.eigenvalue_imag).values
    assert_allclose(np.poly(values[:size]), np.poly(jacobian), atol=1e-7)
    assert np.isnan(values[size:]).all()
    growth = values[0].real if lag is None else abs(values[0]) - 1
    if abs(growth) > 1e-6:
        resting = found.phase.item() in ("stable node", "stable spiral", "two wells")
        assert (resting or found.phase == "wells and cycle") == (growth < 0)


@pytest.mark.parametrize(
    ("cell", "name", "start"),
    [
        ((0.02, 0.5, 1.3, 4.0), "limit cycle", 0.1),
        ((0.0, 0.5, 1.3, 4.0), "limit cycle", 0.1),
        ((0.3, 0.0, 30.0, 300.0), "limit cycle", 0.1),
        ((-0.06, 0.5, 1.5, 4.0), "wells and cycle", 1.0),
        ((-0.02, 0.5, 1.5, 300.0), "small cycles", 0.21),
    ],
)
def test_cycles_match_scipy(cell, name, start):
    found = phase_of(*cell)
    turns, times = scipy_orbit(*cell, start, 1200)
    assert found.phase == name
    assert_allclose(found.cycle_amplitude, np.ptp(turns) / 2, rtol=1e-4)
    assert_allclose(found.cycle_period, times[-1] - times[-3], rtol=1e-4)


def test_each_band_between_wells_and_cycle_holds_what_scipy_finds():
    products = np.linspace(1.3, 2.5, 1201)
    names = phase_of(-0.04, 0.5, products, 50.0).phase.values
    assert [*dict.fromkeys(names)] == [
        "two wells",
        "small cycles",
        "small and large cycles",
        "limit cycle",
    ]
    for name, crossings in [
        ("small cycles", [False, False]),
        ("small and large cycles", [False, True]),
        ("limit cycle", [True, True]),
    ]:
        product = np.median(products[names == name])
        orbits = [scipy_orbit(-0.04, 0.5, product, 50.0, start, 2000)[0] for start in (0.29, 1.0)]
        assert [turns.min() < 0 < turns.max() for turns in orbits] == crossings
        assert min(map(np.ptp, orbits)) > 0.01


@pytest.mark.parametrize(("lag", "critical"), [(None, 1.135), (0, 1.108), (1, 1.1129156120306483)])
def test_amplitude_grows_as_a_square_root_without_a_seam(lag, critical):
    excess = np.geomspace(1e-8, 1e-3, 21)
    found = phase_of(0.027, 0.2, critical + excess, lag=lag)
    assert not found.unsettled.any()
    scaled = found.cycle_amplitude / np.sqrt(excess)
    assert_allclose(scaled, scaled[-1].item(), rtol=1e-3)


@pytest.mark.parametrize(
    ("cell", "lag", "name"),
    [
        ((0.05, 0.2, 1.6), 0, "limit cycle"),
        ((0.05, 0.2, 1.6), 1, "limit cycle"),
        ((0.05, 0.0, 12.0), 1, "limit cycle"),  # a multiplier is below −1, yet the cycle is slow
        ((0.05, 0.0, -6.0), 1, "limit cycle"),
        ((0.05, 0.0, -12.0), 0, "flip oscillation"),
        ((-1.1, 1.0, 0.1), 0, "flip oscillation"),
    ],
)
def test_the_maps_oscillations_match_plain_iteration(cell, lag, name):
    found = phase_of(*cell, lag=lag)
    state, path = (found.fixed_point.item() + 0.01, 0.0, 0.0), []
    for _ in range(8000):
        state = map_step(state, cell[0], cell[1], cell[2] / 4, 4.0, 0.2, lag)
        path.append(state[0])
    late = np.array(path[4000:])
    assert found.phase == name
    assert_allclose(found.cycle_amplitude, np.ptp(late) / 2, rtol=2e-3)
    crossings = np.count_nonzero(np.diff(late > late.mean()))
    assert_allclose(found.cycle_period, 2 * len(late) / crossings, rtol=0.03)


@pytest.mark.parametrize("lag", LAGS)
@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ((-0.01, 0.0, 0.5), "runaway"),
        ((0.0, 0.0, 1.5), "runaway"),
        ((0.0, 0.0, 0.5), "neutral"),
        ((0.0, 0.3, 0.5), "stable node"),
        ((0.05, 0.0, -2.0), "stable node"),
        ((0.2, 0.0, 0.0), "stable node"),  # a double eigenvalue
    ],
)
def test_degenerate_cells(cell, name, lag):
    found = phase_of(*cell, lag=lag)
    assert found.phase == name
    assert np.isnan(found.cycle_amplitude)


def test_only_the_map_overshoots():
    names = [phase_of(2.5, 0.0, 0.3, lag=lag).phase for lag in LAGS]
    assert names == ["stable node", "runaway", "runaway"]


@pytest.mark.parametrize("lag", LAGS)
def test_a_cycle_too_slow_to_measure_is_flagged(lag):
    found = phase_of(1e-17, 0.0, 2.0, lag=lag)
    assert (found.phase, found.flags) == ("limit cycle", "slow transient")
    assert np.isnan(found.cycle_amplitude)


@pytest.mark.parametrize("lag", LAGS)
def test_a_cell_does_not_depend_on_its_batch(lag):
    kappa, product = np.random.default_rng(0).uniform([-0.1, 0.5], [0.1, 3], (70, 2)).T
    batch = phase_of(kappa, 0.3, product, lag=lag)
    assert {*batch.phase.values} <= {*PHASES}
    for cell in range(0, 70, 3):
        assert batch.isel(cell=cell).identical(phase_of(kappa[cell], 0.3, product[cell], lag=lag))


@pytest.mark.parametrize("wrong", [{"kappa3": -1}, {"alpha": 0}, {"beta": np.nan}, {"lag": 2}])
def test_impossible_parameters_are_named(wrong):
    with pytest.raises(sl.InputError, match=next(iter(wrong))):
        sl.phase(**{"kappa": 0.1, "beta": 0.1, "gamma": 4, "alpha": 0.2} | wrong)

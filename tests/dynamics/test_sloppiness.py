import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sweeplab as sl

US = {
    "kappa": 0.027,
    "beta": 0.076,
    "gamma": 4.168,
    "alpha": 0.2,
    "sigma_n": 0.043,
    "noise_ratio": 43 / 11,
}
FIGURE2 = {"kappa": 0.05, "beta": 0.65, "gamma": 10, "alpha": 1 / 7}


def of_table(table, **options):
    return sl.sweep(sl.sloppiness, {"asset": sl.published(table), **options}, workers=1)


def by_class(cube):
    return sl.sweep(sl.average_sloppiness, {}, inputs=cube, group_by="asset_class", workers=1)


def complex_step_hessian(theta, lag, dt, months, seed):
    """Derivatives to full precision, from paths whose parameters have a tiny imaginary part."""
    kappa, beta, gamma, alpha, sigma_n, sigma_v, kappa3 = (theta * (1 + 1e-30j * np.eye(7))).T
    x = m = last = np.zeros(7, complex)
    path = []
    noise = np.random.default_rng(seed).standard_normal((2, round((1000 + months) / dt)))
    for first, second in noise.T * math.sqrt(dt):
        change = (beta * np.tanh(gamma * m) - kappa * x - kappa3 * x**3) * dt + sigma_n * first
        x, m = x + change - sigma_v * second, m + alpha * ((last if lag else change) - m * dt)
        last = change
        path.append(x)
    kept = np.array(path[round(1000 / dt) :])
    jacobian = kept.imag * 1e30
    return 2 * jacobian.T @ jacobian / (len(kept) * kept[:, 0].real.var())


@pytest.mark.parametrize("method", ["tangent", "forward", "central"])
def test_index_spectra_meet_the_reference(method, chiarella_reference):
    cube = of_table("table3", method=method)
    for asset, expected in chiarella_reference["sloppiness"]["rows"].items():
        assert_allclose(cube.eigenvalue.sel(asset=asset)[:6], expected[method], rtol=1e-6)


def test_hessian_and_spans_meet_the_reference(chiarella_reference):
    reference = chiarella_reference["sloppiness"]
    assert_allclose(sl.sloppiness(**US).hessian[:6, :6], reference["H_US"], rtol=1e-6)
    for table in ("table3", "table5"):
        spans = reference[f"span_{table}"]
        found = of_table(table, keep_unsettled=True).decades.sel(asset=list(spans))
        assert_allclose(found, list(spans.values()), atol=0.0051)


def test_the_index_average_gives_the_papers_six_modes(chiarella_reference):
    index = by_class(of_table("table3")).sel(asset="UK")
    expected = chiarella_reference["sloppiness"]["index_average_tangent"]
    assert (index.members, index.flags) == (7, "")
    assert_allclose(index.eigenvalue[:6], expected["eigenvalues"], rtol=1e-6)
    assert_allclose(index.eigenvector[:6, :6], expected["eigenvectors_rows"], atol=1e-6)
    leading = abs(index.eigenvector[:6]).idxmax("parameter").values.tolist()
    assert leading == ["sigma_n", "kappa", "sigma_n", "sigma_v", "alpha", "gamma"]


@given(
    st.floats(-0.01, 0.5),
    st.floats(-0.2, 0.2),
    st.sampled_from([(0, 1.0), (1, 1.0), (None, 0.5)]),
    st.integers(0, 2**40),
)
def test_tangents_equal_complex_step_derivatives(kappa, beta, scheme, seed):
    lag, dt = scheme
    cell = US | {"kappa": kappa, "kappa3": 0.5, "beta": beta, "seed": seed}
    found = sl.sloppiness(**cell, lag=lag, dt=dt, months=200, keep_unsettled=True)
    theta = np.array([kappa, beta, 4.168, 0.2, 0.043, 0.011, 0.5])
    assert_allclose(found.hessian, complex_step_hessian(theta, lag, dt, 200, seed), atol=1e-9)


def test_a_run_too_long_to_hold_draws_the_same_noise_in_pieces():
    alone = sl.sloppiness(**US, lag=1, months=40_000, seed=5).hessian
    assert_array_equal(sl.sloppiness(**US, lag=1, months=40_000, seed=range(64)).hessian[5], alone)
    central = sl.sloppiness(**US, lag=1, months=40_000, seed=5, method="central", nudge=1e-5)
    assert_allclose(central.hessian, alone, atol=1e-7)


def test_continuous_time_meets_the_ornstein_uhlenbeck_hessian():
    cell = US | {"kappa": 0.2, "beta": 0, "noise_ratio": np.inf}
    found = sl.sloppiness(**cell, lag=None, months=50_000).hessian
    names = ["kappa", "sigma_n"]
    assert_allclose(found.sel(parameter=names, other=names), [[1, -1], [-1, 2]], rtol=0.03)


def test_signs_hold_and_errors_are_honest_across_seeds():
    found = sl.sloppiness(**US, seed=np.arange(100)).isel(mode=slice(6))
    assert not found.unsettled.any()
    distinct = found.eigenvector.sel(mode=[1, 2, 5, 6])  # modes 3 and 4 nearly tie, and mix
    assert ((distinct * distinct[0]).sum("parameter") > 0.95).all()
    assert_allclose(found.eigenvalue_se.mean("cell"), found.eigenvalue.std("cell"), rtol=0.3)


@pytest.mark.parametrize(
    ("zero", "modes"),
    [
        ({}, 6),
        ({"kappa3": 0.2}, 7),
        ({"beta": 0}, 3),
        ({"beta": 1e-17}, 3),
        ({"gamma": 0}, 3),
        ({"kappa": 0, "kappa3": 0.3}, 6),
        ({"noise_ratio": np.inf}, 5),
    ],
)
def test_a_zero_parameter_has_no_mode(zero, modes):
    found = sl.sloppiness(**US | zero)
    assert found.eigenvalue.notnull().values.tolist() == [True] * modes + [False] * (7 - modes)
    assert 1 < found.decades < 8
    values, vectors = found.eigenvalue.values[:modes], found.eigenvector.values[:modes]
    assert_allclose(vectors.T * values @ vectors, found.hessian, atol=1e-12)


def test_a_span_lost_in_rounding_is_not_reported():
    found = sl.sloppiness(**US | {"beta": 1e-7})
    assert found.flags == "below rounding"
    assert np.isnan(found.decades)


@pytest.mark.parametrize(
    "cell",
    [
        FIGURE2 | {"sigma_n": 1e-6},
        FIGURE2 | {"sigma_n": 0.05},
        FIGURE2 | {"sigma_n": 0.6, "noise_ratio": 3},
        {"kappa": -0.153, "kappa3": 0.994, "beta": 0.224, "gamma": 2.32, "sigma_n": 0.097},  # CORN
        {"kappa": -0.2, "kappa3": 0.2},  # it never leaves its well
    ],
)
def test_cycles_and_deep_wells_give_no_ordinary_numbers(cell):
    found = sl.sloppiness(**US | cell, seed=np.arange(20))
    assert {*found.flags.values} == {"does not settle"}
    assert found[["decades", "eigenvalue", "hessian"]].to_dataarray().isnull().all()
    kept = sl.sloppiness(**US | cell, keep_unsettled=True)
    assert kept.unsettled
    assert kept.eigenvalue[0] > 0


@pytest.mark.parametrize("method", ["tangent", "forward"])
@pytest.mark.parametrize("cell", [{"kappa": 0}, {"kappa": 2.5}, {"kappa3": 80, "sigma_n": 0.2}])
def test_an_escape_is_no_number(cell, method):
    found = sl.sloppiness(**US | cell, method=method, keep_unsettled=True)
    assert found.flags == "diverged"
    assert found.hessian.isnull().all()


def test_an_average_says_what_it_lacks():
    fine, lost = sl.sloppiness(**US).hessian, sl.sloppiness(**US | FIGURE2).hessian
    found = sl.average_sloppiness(hessian={"a": fine, "b": 3 * fine, "c": lost})
    assert (found.members, found.flags) == (2, "leaves out 1 of 3")
    assert_allclose(found.hessian, 2 * fine)
    assert np.isnan(sl.average_sloppiness(hessian={"c": lost}).decades)
    kept = by_class(of_table("table5", keep_unsettled=True))
    assert kept.flags.sel(asset="WHEAT") == "does not settle"
    with pytest.raises(sl.InputError, match="group_by"):
        sl.average_sloppiness(hessian=fine)


@pytest.mark.parametrize("method", ["tangent", "central"])
def test_a_cell_does_not_depend_on_its_batch(method):
    kappa, seed = np.linspace(0.02, 0.2, 70), np.arange(70) % 3
    batch = sl.sloppiness(**US | {"kappa": kappa}, seed=seed, method=method)
    for cell in (0, 1, 6, 35, 69):
        direct = sl.sloppiness(**US | {"kappa": kappa[cell]}, seed=seed[cell], method=method)
        assert batch.isel(cell=cell).identical(direct)
    swept = sl.sweep(sl.sloppiness, US | {"kappa": kappa, "method": method}, workers=1)
    assert_array_equal(swept.eigenvalue[::3], batch.eigenvalue[::3])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"method": "tangents"}, "Did you mean 'tangent'"),
        ({"months": 20}, "at least 100"),
        ({"nudge": 0}, "nudge must be"),
        ({"dt": 0.1}, "lag=None"),
        ({"lag": None, "dt": 500}, "shorter dt"),
        ({"lag": None, "kappa": 1e9}, "limit"),
        ({"keep_unsettled": "no"}, "True or False"),
    ],
)
def test_bad_arguments_are_named(wrong, message):
    with pytest.raises(sl.InputError, match=message):
        sl.sloppiness(**US | wrong)


def test_a_short_run_on_a_cycle_never_passes_for_settled():
    cycle = {"kappa": 0.05, "beta": 0.6, "gamma": 4, "alpha": 0.2, "sigma_n": 0.01}
    assert sl.sloppiness(**cycle, noise_ratio=4, months=2000, seed=range(50)).unsettled.all()

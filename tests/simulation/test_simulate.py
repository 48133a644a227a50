import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sweeplab as sl

US = {
    "kappa": -0.002,
    "kappa3": 0.222,
    "beta": 0.099,
    "gamma": 4.17,
    "alpha": 0.2,
    "sigma_n": 0.042,
    "noise_ratio": 3.8,
}
NOISE = 0.042 * np.hypot(1, 1 / 3.8)
STATISTICS = ["mispricing_std", "kurtosis", "trend_std", "density", "modes", "dip"]


def simulate(**changes):
    return sl.simulate(**US | changes)


def long_path(**changes):
    return sl.trajectory(**US | changes).mispricing.values[2000:]


def histogram_dip(path, width):
    counts = np.bincount((abs(path) / width).astype(int))
    return 1 - counts[0] / counts.max()


@pytest.mark.parametrize(
    ("kappa", "kappa3", "months"),
    [(0.051, 0, 1e6), (-0.055, 1.3, 1e6), (9, 0, 1e4), (0.05, 80, 1e5), (-2, 80, 1e4)],
)
def test_without_trend_followers_the_law_is_boltzmanns(kappa, kappa3, months):
    run = simulate(kappa=kappa, kappa3=kappa3, beta=0, months=months)
    x = np.linspace(-2, 2, 400_001)
    energy = (kappa * x**2 + kappa3 * x**4 / 2) / NOISE**2
    density = np.exp(energy.min() - energy)
    density /= np.trapezoid(density, x)
    variance, fourth = (np.trapezoid(x**power * density, x) for power in (2, 4))
    assert_allclose(run.mispricing_std, np.sqrt(variance), rtol=0.01)
    assert_allclose(run["kurtosis"], fourth / variance**2, rtol=0.02)
    assert_allclose(run.density, np.interp(run.mispricing, x, density), atol=0.02 * density.max())
    assert_allclose(run.dip, 1 - density[200_000] / density.max(), atol=0.002)
    assert run.modes == (2 if kappa < 0 else 1)
    assert run.flags == ""


@pytest.mark.parametrize(
    ("settings", "mispricing", "trend"),
    [
        ({}, "var_delta", "var_M"),
        ({"lag": 0}, "var_delta_discrete_dt1", "var_m_discrete_dt1"),
        ({"scheme": "euler", "dt": 1}, "var_delta_discrete_dt1", "var_m_discrete_dt1"),
    ],
)
def test_variances_solve_the_lyapunov_equation(chiarella_reference, settings, mispricing, trend):
    exact = chiarella_reference["lyapunov"]
    # Table 3's US row, with βγ kept and the tanh straightened.
    linear = {
        "kappa": 0.027,
        "kappa3": 0,
        "beta": 7.6,
        "gamma": 0.04168,
        "sigma_n": 0.043,
        "noise_ratio": 43 / 11,
    }
    runs = simulate(**linear, **settings, seed=np.arange(64))
    for spreads, name in ((runs.mispricing_std, mispricing), (runs.trend_std, trend)):
        assert abs((spreads**2).mean() - exact[name]) < 4 * (spreads**2).std() / 8
    assert_allclose(runs.mispricing_std_se.mean(), runs.mispricing_std.std(), rtol=0.3)


def test_table5_agrees_with_the_fokker_planck_equation(reference_data, chiarella_reference):
    exact = pd.DataFrame(chiarella_reference["stationary_density_table5"]["rows"]).T
    rows = pd.read_csv(reference_data / "reference/tables/table5.csv", index_col=0).loc[exact.index]
    runs = simulate(
        **rows[["kappa", "kappa3", "beta", "gamma"]],
        sigma_n=rows.sigma_N,
        noise_ratio=rows.sigma_N / rows.sigma_V,
        months=1e6,
    )
    assert_allclose(runs.mispricing_std, exact.sd.astype(float), rtol=0.01)
    assert_allclose(runs.dip, exact.dip.astype(float), atol=0.01)
    is_clear = ~exact.index.isin(["CA", "USBND"])  # their dips are under 1%
    assert_array_equal(runs.modes[is_clear], exact.modes[is_clear])


@pytest.mark.parametrize("lag", [0, 1])
def test_the_maps_dip_matches_a_long_histogram(lag):
    wheat = {
        "kappa": -0.045,
        "kappa3": 1.07,
        "beta": 0.2,
        "gamma": 2.52,
        "sigma_n": 0.087,
        "noise_ratio": 3.48,
    }
    expected = histogram_dip(long_path(**wheat, lag=lag, months=4e6, seed=1), 0.03)
    assert_allclose(simulate(**wheat, lag=lag, months=1e6).dip, expected, atol=0.015)


@pytest.mark.parametrize(
    "cell",
    [
        {"kappa": 0.02, "kappa3": 0, "beta": 0.35, "gamma": 30},  # a cycle of amplitude 14
        {"kappa": 0.05, "kappa3": 0, "beta": 0.35, "sigma_n": 0.01},
        {"kappa": 0.015, "kappa3": 0, "beta": 0.05, "gamma": 500},
    ],
)
def test_cycles_and_sharp_responses_match_a_histogram(cell):
    run, path = simulate(**cell), long_path(**cell, months=3e5, seed=1)
    assert run.modes == 2
    assert_allclose(run.mispricing_std, path.std(), rtol=0.02)
    # On a flat top, the fullest of many narrow bins would be mostly noise.
    width = path.std() / (40 if run.dip > 0.2 else 10)
    assert_allclose(run.dip, histogram_dip(path, width), atol=0.05)
    assert_allclose(run.mispricing.max(), np.quantile(abs(path), 0.9999), rtol=0.1)


def test_a_fast_cycle_has_no_modes_made_of_counting_noise():
    cycle = {
        "kappa": 0.056,
        "kappa3": 1.33,
        "beta": 0.324,
        "gamma": 174,
        "alpha": 0.091,
        "sigma_n": 0.03,
    }
    assert (simulate(**cycle, months=1e4, seed=np.arange(16)).modes == 2).all()


@pytest.mark.parametrize("lag", [None, 0, 1])
@pytest.mark.parametrize(
    ("kappa", "beta"), [(0.005, 0.05), (0.027, 0.076), (0.05, 0.24), (0.3, -0.2)]
)
def test_clearly_unimodal_cells_do_not_flicker(kappa, beta, lag):
    runs = simulate(kappa=kappa, kappa3=0, beta=beta, lag=lag, months=3e4, seed=np.arange(32))
    assert (runs.modes == 1).all()
    assert (runs.dip == 0).all()


def test_cells_with_other_steps_share_their_noise():
    runs = simulate(kappa=np.linspace(0.3, 0.9, 61), kappa3=0, beta=0, months=2000)
    assert len(np.unique(runs.time_step)) == 3
    errors = runs.mispricing_std * np.sqrt(2 * np.linspace(0.3, 0.9, 61)) / NOISE
    # Independent noise would make neighbours differ by 3%.
    assert abs(np.diff(errors)).max() < 0.003


@pytest.mark.parametrize("settings", [{}, {"lag": 1}, {"scheme": "euler", "dt": 0.03}])
@pytest.mark.parametrize("seeds", [1, 5, 1000])
def test_a_cell_ignores_its_batch_bit_for_bit(settings, seeds):
    random = np.random.default_rng(seeds)
    cells = {
        "kappa": random.choice([-0.1, 0.001, 0.03, 0.1, 2.5], 150),
        "kappa3": random.choice([0, 0.2, 5], 150),
        "beta": random.uniform(-0.1, 0.4, 150),
        "seed": random.integers(seeds, size=150),
    }
    together = simulate(**cells, **settings, months=600)
    backwards = simulate(**{name: x[::-1] for name, x in cells.items()}, **settings, months=600)
    xr.testing.assert_identical(backwards.isel(cell=slice(None, None, -1)), together)
    for cell in range(0, 150, 13):
        alone = simulate(**{name: x[cell] for name, x in cells.items()}, **settings, months=600)
        xr.testing.assert_identical(alone, together.isel(cell=cell))


@pytest.mark.parametrize("settings", [{}, {"lag": 1}, {"dt": 1 / 16}])
@pytest.mark.parametrize("count", [3, 13, 70])
def test_batches_side_by_side_ignore_the_other_cells(settings, count):
    random = np.random.default_rng(count)
    cells = {"kappa": random.uniform(0.1, 0.25, count), "seed": random.integers(3, size=count)}
    settings = settings | {"beta": 0.05, "months": 20_000}
    together = simulate(**cells, **settings)
    for cell in (0, count // 2, count - 1):
        alone = simulate(**{name: x[cell] for name, x in cells.items()}, **settings)
        xr.testing.assert_identical(alone, together.isel(cell=cell))


@pytest.mark.parametrize("settings", [{}, {"lag": 1}, {"dt": 1 / 8}])
def test_batches_side_by_side_follow_the_seeds_one_path(settings):
    cell = settings | {"kappa": 0.1, "beta": 0.05, "months": 1e5, "seed": 3}
    run, path = simulate(**cell), sl.trajectory(**US | cell).mispricing.values
    # Another path would differ by the sampling error.
    assert abs(run.mispricing_std - np.sqrt(np.mean(path**2))) < run.mispricing_std_se / 5
    spacing = np.diff(run.mispricing)[0]
    edges = np.r_[run.mispricing - spacing / 2, run.mispricing[-1] + spacing / 2]
    counts = np.histogram([path, -path], edges, density=True)[0]
    assert_allclose(run.density, counts, atol=0.03 * counts.max())


@pytest.mark.parametrize("sigma_n", [0.042, 0.002])
def test_the_spreads_error_is_honest_on_a_cycle(sigma_n):
    runs = simulate(kappa=0.05, beta=0.4, sigma_n=sigma_n, months=1e5, seed=np.arange(64))
    # The scatter of 64 runs is itself known to 9%.
    assert_allclose(
        np.sqrt((runs.mispricing_std_se**2).mean()), runs.mispricing_std.std(), rtol=0.35
    )


def test_only_cells_in_doubt_get_a_longer_run():
    cells = {
        "kappa": np.array([0.05, 0.02, 0.03, 0.06]),
        "beta": np.array([0.05, 0.2, 0.225, 0.325]),
    }
    plain, runs = simulate(**cells, months=1e5), simulate(**cells)
    assert_array_equal(runs.duration > 1e5, plain.modes_uncertain)
    assert runs.modes_uncertain.sum() < plain.modes_uncertain.sum()
    is_right = runs.modes == sl.stationary_density(**US | cells).modes
    assert (is_right | runs.modes_uncertain).all()
    for cell, months in enumerate(runs.duration.values):
        alone = simulate(**{name: x[cell] for name, x in cells.items()}, months=months)
        xr.testing.assert_identical(alone, runs.isel(cell=cell))


def test_a_swept_cell_equals_the_direct_call():
    grid = US | {"kappa": [-0.05, 0.1, 3.0], "seed": [0, 5], "months": 500}
    cell = sl.sweep(sl.simulate, grid, workers=1).sel(kappa=3.0, seed=5)
    direct = simulate(kappa=3.0, seed=5, months=500)
    for name in [*STATISTICS, "mispricing"]:
        assert_array_equal(cell[name], direct[name])


@given(
    kappa=st.floats(-0.3, 1),
    kappa3=st.floats(0.01, 20),
    beta=st.floats(-0.3, 0.5),
    gamma=st.floats(0, 100),
    sigma_n=st.floats(1e-6, 0.3),
    noise_ratio=st.sampled_from([0.5, 4, np.inf]),
)
def test_a_confined_model_has_a_symmetric_density_of_unit_mass(**cell):
    run = simulate(**cell, months=500)
    assert not run.diverged
    assert_array_equal(run.density, run.density[::-1])
    assert_allclose(run.density.sum() * np.diff(run.mispricing)[0], 1)
    assert 0 <= run.dip <= 1


@pytest.mark.parametrize("lag", [None, 1])
def test_a_linear_models_bins_follow_its_noise(lag):
    linear = {"kappa": 0.1, "kappa3": 0, "gamma": 0.01, "lag": lag, "months": 1e4}
    loud, quiet = simulate(**linear, sigma_n=1e-2), simulate(**linear, sigma_n=1e-10)
    assert_allclose(quiet.mispricing_std * 1e8, loud.mispricing_std, rtol=1e-6)
    assert 3 < quiet.mispricing.max() / quiet.mispricing_std < 4.5


@pytest.mark.parametrize(
    "cell",
    [
        {"kappa": 0, "kappa3": 0, "months": 1},
        {"kappa": -1e-6, "kappa3": 0, "months": 10},
        {"kappa": 2.0001, "kappa3": 0, "lag": 0, "months": 10},
        {"kappa": 9, "dt": 0.25, "months": 10},
        {"kappa3": 80, "sigma_n": 0.1, "lag": 1, "months": 1000},
    ],
)
def test_an_escape_or_a_missing_law_gives_no_statistics(cell):
    run = simulate(**cell)
    assert run.diverged
    assert "diverged" in run.flags.item()
    assert all(run[name].isnull().all() for name in STATISTICS)


def test_one_deep_well_speaks_for_both():
    run = simulate(kappa=-0.5, kappa3=2, sigma_n=0.01, months=1e4)
    assert_allclose(run.mispricing_std, 0.5, rtol=0.002)
    assert (run.modes, run.dip, run.flags) == (2, pytest.approx(1), "")


def test_wells_inside_a_cycle_are_flagged():
    cell = {"kappa": -0.1, "kappa3": 1, "beta": 0.19, "gamma": 10, "sigma_n": 1e-4, "months": 5000}
    ends = [long_path(**cell, start_log_price=start) for start in (np.sqrt(0.1), 1)]
    assert ends[0].min() > 0 > ends[1].min()
    assert simulate(**cell).start_matters


def test_the_maps_coexisting_orbits_are_flagged():
    cell = {"kappa": 0.375, "kappa3": 6.42, "beta": 0.0263, "gamma": 186, "alpha": 0.595}
    cell |= {"sigma_n": 3.6e-4, "noise_ratio": 18.8, "lag": 1, "months": 5000}
    near, far = (long_path(**cell, start_log_price=start).std() for start in (0, 0.06))
    assert far > 2 * near
    assert simulate(**cell).start_matters


def test_a_far_start_is_not_mistaken_for_another_attractor():
    cell = {"kappa": 0.0115, "kappa3": 0, "beta": -0.239, "gamma": 7.68, "sigma_n": 3e-7}
    assert simulate(**cell, lag=0).flags == ""


def test_a_dip_too_shallow_to_count_is_flagged():
    # Without trend followers, any negative κ gives two modes.
    runs = simulate(kappa=[0.02, -0.005, -0.05], kappa3=80, beta=0, months=2000)
    assert runs.modes.values.tolist() == [1, 1, 2]
    assert runs.modes_uncertain.values.tolist() == [False, True, False]


def test_side_peaks_that_vary_by_seed_are_flagged():
    cell = {"kappa": -0.187, "kappa3": 0.0338, "beta": 0.242, "gamma": 184, "alpha": 0.0205}
    cell |= {"sigma_n": 0.0349, "noise_ratio": 10.4, "seed": np.arange(16)}
    assert (simulate(**cell).modes == 4).all()
    short = simulate(**cell, months=1e4)
    assert set(short.modes.values) == {2, 4}
    assert ((short.modes == 4) | short.modes_uncertain).all()


@pytest.mark.parametrize(
    ("kappa", "beta", "is_plain"),
    [(-0.08, 0.425, True), (-0.08, 0.4, False), (-0.06, 0.425, False), (-0.05, 0.4, False)],
)
def test_four_modes_are_found_or_the_count_is_in_doubt(kappa, beta, is_plain):
    assert sl.stationary_density(**US | {"kappa": kappa, "beta": beta}).modes == 4
    runs = simulate(kappa=kappa, beta=beta, seed=np.arange(32))
    assert ((runs.modes == 4) | runs.modes_uncertain).all()
    assert (runs.modes == 4).mean() >= 0.9 * is_plain


@pytest.mark.parametrize(("kappa", "beta", "scatter"), [(-0.02, 0.22, 0.016), (0.05, 0.45, 0.006)])
def test_dips_are_unbiased_and_steady_beside_and_on_a_cycle(kappa, beta, scatter):
    exact = sl.stationary_density(**US | {"kappa": kappa, "beta": beta})
    runs = simulate(kappa=kappa, beta=beta, seed=np.arange(64))
    assert (runs.modes == exact.modes).all()
    assert runs.dip.std() < scatter
    assert abs(runs.dip.mean() - exact.dip) < max(3 * scatter / 8, 0.003)


@pytest.mark.parametrize(("sigma_n", "is_resolved"), [(0.03, True), (0.001, False)])
def test_a_dip_is_right_or_flagged_on_a_quiet_cycle(sigma_n, is_resolved):
    cycle = {"kappa": 0.02, "kappa3": 0, "beta": 0.35, "gamma": 30, "sigma_n": sigma_n}
    size = abs(long_path(**cycle, months=2e5))
    counts = np.bincount((500 * size / size.max()).astype(int))
    run = simulate(**cycle)
    assert (abs(1 - counts[:20].mean() / counts.max() - run.dip) < 0.03) == is_resolved
    assert run.unresolved != is_resolved


def test_a_stiff_cubic_is_no_more_biased_than_by_the_papers_step():
    cell = {"kappa": 0.05, "kappa3": 80, "months": 1e4, "seed": np.arange(16)}
    default, euler, fine = (
        (simulate(**cell, **step).mispricing_std ** 2).mean()
        for step in ({}, {"scheme": "euler", "dt": 1 / 128}, {"dt": 1 / 128})
    )
    assert abs(default - fine) < abs(euler - fine)


def test_a_short_run_and_a_long_step_are_flagged():
    assert simulate(kappa=1e-5, kappa3=0).unsettled
    assert simulate(kappa=0.027, kappa3=0, months=300).unsettled
    run = simulate(kappa=3, dt=0.3, months=1e4)
    assert (run.time_step, run.flags) == (0.3, "dt too long")


def test_memory_does_not_grow_with_the_run():
    peaks = []
    for months in (100, 100, 1e6):
        tracemalloc.start()
        simulate(months=months, lag=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"kapa3": 1}, "Did you mean 'kappa3'"),
        ({"kappa": np.nan}, "kappa must be a finite"),
        ({"kappa3": [1, -1]}, "kappa3 must be .*, not -1"),
        ({"gamma": -1}, "make beta negative"),
        ({"alpha": 0}, "alpha must be positive"),
        ({"alpha": 5, "lag": 1}, "at most 1 in the monthly map"),
        ({"sigma_n": 0}, "sigma_n must be positive"),
        ({"sigma_n": 1e-100}, "sigma_n must be at least"),
        ({"noise_ratio": 0}, "noise_ratio must be positive"),
        ({"lag": 2}, "0 or 1 for the monthly map"),
        ({"seed": -1}, "seed must be a whole"),
        ({"seed": 0.5}, "seed must be a whole"),
        ({"months": 0}, "months must be a positive"),
        ({"months": [10, 20]}, "months must be one number"),
        ({"dt": -0.1}, "dt must be a positive"),
        ({"dt": 0.01, "lag": 1}, "set lag=None"),
        ({"scheme": "huen"}, "Did you mean 'heun'"),
        ({"kappa": 1e9}, "kappa=1e\\+09.* would take"),
    ],
)
def test_bad_input_is_refused_with_its_cause(mistake, message):
    with pytest.raises(sl.InputError, match=message):
        simulate(**mistake)

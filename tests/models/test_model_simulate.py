import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats
from scipy.integrate import solve_ivp

import sweeplab as sl
from sweeplab.numerics.compile.symmetry import odd_series
from tests.models import zoo


def test_an_asymmetric_double_well_has_its_exact_law():
    x = np.linspace(-3, 3, 6001)
    exact = zoo.double_well_law(x)
    mean = np.trapezoid(x * exact, x)
    runs = zoo.double_well.simulate(duration=3e5, seed=np.arange(32))
    assert_allclose(runs.x_mean.mean(), mean, rtol=0.01)
    assert_allclose(runs.x_std.mean(), np.trapezoid((x - mean) ** 2 * exact, x) ** 0.5, rtol=0.003)
    densities = [
        np.interp(x, *bins, 0, 0) for bins in zip(runs.x.values, runs.x_density.values, strict=True)
    ]
    assert_allclose(np.mean(densities, axis=0), exact, atol=0.01 * exact.max())
    assert {*runs.x_modes.values} == {2}
    assert not runs.symmetric.any()
    assert_allclose(runs.x_mean_se.mean(), runs.x_mean.std(), rtol=0.35)
    assert_allclose(runs.x_std_se.mean(), runs.x_std.std(), rtol=0.35)


@pytest.mark.parametrize(
    ("model", "law"),
    [
        (zoo.multiplicative, stats.invgamma(13.5, scale=12.5)),
        (zoo.square_root, stats.gamma(16 / 9, scale=0.0225)),
        (zoo.dry_friction, stats.laplace(scale=0.5)),
    ],
)
def test_state_dependent_noise_and_jumps_give_itos_law(model, law):
    runs = model.simulate(duration=2e4, seed=np.arange(32))
    assert_allclose(runs.x_mean.mean(), law.mean(), atol=0.005 * law.std())
    assert_allclose(runs.x_std.mean(), law.std(), rtol=0.01)
    assert (runs.x_modes == 1).all()
    edges = runs.x + runs.x.diff("bin").mean("bin") / 2
    below = runs.x_density.cumsum("bin") * runs.x.diff("bin").mean("bin")
    assert abs((below - edges.copy(data=law.cdf(edges))).mean("cell")).max() < 0.01


def test_correlated_noise_solves_the_lyapunov_equation():
    slopes, loads = np.array([[-1, 2, 0], [-2, -0.2, 0], [1, 0, -30]]), np.tril(np.ones((3, 3)))

    @sl.continuous_model(states={"a": 5.0, "b": 0.0, "c": 0.0}, shocks=["u", "v", "w"])
    def linear(a, b, c, dt, u, v, w):
        change = slopes @ np.stack([a, b, c]) * dt + loads @ np.stack([u, v, w])
        return dict(zip("abc", change, strict=True)) | {"product": a * b}

    exact = linalg.solve_continuous_lyapunov(slopes, -loads @ loads.T)
    runs = linear.simulate(duration=2000, seed=np.arange(32)).mean("cell")
    assert_allclose([runs.a_std, runs.b_std, runs.c_std], np.sqrt(np.diag(exact)), rtol=0.01)
    assert_allclose(runs.product_mean, exact[0, 1], atol=0.02)


def test_a_weakly_damped_oscillation_gets_a_short_enough_step():
    spring = {"linear": -1, "cubic": 0, "tilt": 0, "friction": 0.01, "sigma": 1}
    runs = zoo.particle.simulate(**spring, seed=np.arange(64))
    assert_allclose(runs.x_std.mean(), np.sqrt(50), rtol=0.012)


def test_outputs_and_uniform_draws_have_their_laws():
    run = zoo.autoregression.simulate(level=1e8, odds=0.2, duration=1e6)
    assert_allclose([run.x_std, run.seen_std], [1 / 0.6, np.hypot(1 / 0.6, 0.5)], rtol=0.01)
    assert_allclose([run.x_kurtosis, run.jump_mean, run.jump_modes], [3, 0.2, 2], rtol=0.01)
    assert run.flags == ""


def test_a_heavy_tail_leaves_the_centre_resolved():
    run, law = zoo.multiplicative.simulate(sigma=0.8), stats.invgamma(4.125, scale=3.125)
    half = float(run.x[1] - run.x[0]) / 2
    assert half < 0.1
    assert_allclose(
        run.x_density, (law.cdf(run.x + half) - law.cdf(run.x - half)) / (2 * half), atol=0.1
    )


@given(st.floats(0.05, 0.95), st.floats(-5, 5), st.floats(-8, 8))
def test_units_and_levels_change_nothing(phi, level, log_scale):
    plain = zoo.autoregression.simulate(phi=phi, duration=5000)
    sigma = 10**log_scale
    moved = zoo.autoregression.simulate(phi=phi, duration=5000, level=level * sigma, sigma=sigma)
    assert_allclose(moved.x_std / sigma, plain.x_std, rtol=0.01)
    assert_allclose(moved.x_mean / sigma, plain.x_mean + level, atol=0.02)
    assert_allclose(moved.x_density.sum() * (moved.x[1] - moved.x[0]), 1, atol=0.003)


def test_a_symmetry_is_used_only_where_it_is_proved():
    @sl.continuous_model(states={"x": 1.0}, shocks=["dw"])
    def wells(x, dt, dw, *, additive):
        return {"x": (x - x**3) * dt + additive * dw, "odd": np.sin(x), "neither": np.exp(x)}

    @sl.continuous_model(states={"x": 1.0}, shocks=["dw"])
    def one_sided(x, dt, dw):
        return {"x": (x - x**3) * dt + 0.3 * x * dw}

    assert odd_series(wells.equations) == {"x", "odd"}
    assert odd_series(one_sided.equations) == {"x"}
    assert odd_series(zoo.lorenz.equations) == {"x", "y"}
    assert not odd_series(zoo.double_well.equations)
    both = wells.simulate(additive=0.1, duration=5000)
    assert (both.symmetric, both.x_mean, both.x_modes) == (True, 0, 2)
    assert_allclose(both.x_std, 1, rtol=0.01)
    assert both.flags == "depends on the start"  # for exp(x), which the run saw on one side only
    for stuck in (wells.simulate(additive=0, duration=500), one_sided.simulate(duration=5000)):
        assert not stuck.symmetric
        assert stuck.x_mean > 0.9
        assert "depends on the start" in stuck.flags.item()


@pytest.mark.parametrize(
    ("model", "cell", "flags"),
    [
        (zoo.double_well, {"duration": 50}, "run too short"),
        (zoo.double_well, {"sigma": 0.1, "duration": 1e4}, "depends on the start"),
        (zoo.double_well, {"start_x": 1e4, "duration": 1e4}, ""),
        (zoo.multiplicative, {"dt": 0.5, "duration": 1e4}, "dt too long"),
        (zoo.autoregression, {"phi": 1}, "run too short for x; run too short for seen"),
        (zoo.logistic, {"r": 2.5}, ""),
    ],
)
def test_a_doubtful_run_is_flagged(model, cell, flags):
    found = model.simulate(**cell).flags.item()
    assert found.startswith(flags)
    assert bool(found) == bool(flags)


@pytest.mark.parametrize(
    ("model", "cell"),
    [
        (zoo.multiplicative, {"kappa": -1}),
        (zoo.particle, {"cubic": -1}),
        (zoo.particle, {"friction": -1}),
        (zoo.double_well, {"dt": 1.5}),
        (zoo.logistic, {"r": 4.1}),
        (zoo.autoregression, {"phi": 1.002}),
    ],
)
def test_an_escape_gives_no_statistics(model, cell):
    run = model.simulate(**cell)
    assert (run.diverged, run.flags) == (True, "diverged")
    assert run[["x_mean", "x_std", "x_modes", "x_density"]].to_dataarray().isnull().all()


@pytest.mark.parametrize("analysis", ["simulate", "trajectory", "sloppiness", "phase"])
def test_a_cell_ignores_its_batch_bit_for_bit(analysis):
    random = np.random.default_rng(0)
    cells = {"friction": random.choice([0.1, 1, 9], 70), "sigma": random.uniform(0.2, 1, 70)}
    cells["cubic"], settings = random.choice([-1, 1, 50], 70), {"steps": 4096}
    if analysis != "phase":
        cells["seed"], settings = random.integers(5, size=70), {"duration": 100}
    function = getattr(zoo.particle, analysis)
    together = function(**cells, **settings)
    for cell in range(0, 70, 9):
        alone = function(**{name: values[cell] for name, values in cells.items()}, **settings)
        xr.testing.assert_identical(alone, together.isel(cell=cell))


def test_a_map_follows_its_recursion():
    noise = zoo.autoregression.trajectory(duration=51, seed=3, phi=0, noise=1)
    e, u = noise.x.values[1:], (noise.seen - noise.x).values[:-1]
    x = [2.0]
    for shock in e[:-1]:
        x.append(0.8 * x[-1] + shock)
    path = zoo.autoregression.trajectory(duration=50, seed=3, start_x=2)
    assert_array_equal(path.time, np.arange(51))
    assert_allclose([path.x, path.seen], [x, x + 0.5 * u], atol=1e-12)


def test_a_flow_follows_scipys_solution():
    def field(_, state):
        x, y, z = state
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    path = zoo.lorenz.trajectory(duration=3, every=0.1)
    assert_allclose(path.time, np.arange(31) / 10)
    exact = solve_ivp(field, (0, 3.01), [1, 1, 1], t_eval=path.time, rtol=1e-10).y
    assert_allclose([path.x, path.y, path.z], exact, atol=0.25)


def test_geometric_brownian_motion_follows_its_own_shocks():
    @sl.continuous_model(states={"s": 1.0, "w": 0.0}, shocks=["dw"])
    def geometric(s, w, dt, dw):
        return {"s": s * (0.1 * dt + 0.3 * dw), "w": dw}

    path = geometric.trajectory(duration=4, dt=2**-12)
    assert_allclose(path.s, np.exp((0.1 - 0.045) * path.time + 0.3 * path.w), rtol=0.01)


def test_a_path_is_missing_from_where_it_escapes():
    path = zoo.logistic.trajectory(r=4.5, start_x=0.5, duration=20)
    assert path.diverged
    assert_allclose(path.x[:2], [0.5, 1.125])
    assert path.x[-5:].isnull().all()


@pytest.mark.parametrize(("model", "lag"), [("chiarella", None), ("chiarella_monthly", 1)])
def test_the_chiarella_shortcuts_agree_with_the_general_path(model, lag):
    cell = zoo.US | {"kappa": -0.02, "kappa3": 0.5, "seed": np.arange(16)}
    general, short = getattr(sl.models, model).simulate(**cell), sl.simulate(**cell, lag=lag)
    # The two draw different noise, which leaves 0.2% of sampling error between them.
    assert_allclose(general.mispricing_std.mean(), short.mispricing_std.mean(), rtol=0.007)
    assert_allclose(general.trend_std.mean(), short.trend_std.mean(), rtol=0.007)
    assert_allclose(general.mispricing_kurtosis.mean(), short["kurtosis"].mean(), rtol=0.01)
    assert ((general.mispricing_modes == short.modes) | general.modes_uncertain).all()
    peaks = general.mispricing_density.max("bin").mean(), short.density.max("bin").mean()
    assert_allclose(*peaks, rtol=0.06)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: zoo.double_well.simulate(tlit=1), "Did you mean 'tilt'"),
        (lambda: zoo.double_well.simulate(tilt=np.nan), "tilt must be a number"),
        (lambda: zoo.double_well.simulate(start_x=np.inf), "start_x must be a finite"),
        (lambda: zoo.double_well.simulate(duration=0), "positive length of time"),
        (lambda: zoo.double_well.simulate(burn_in=-1), "burn_in must be"),
        (lambda: zoo.double_well.simulate(duration=1e12), "the limit is"),
        (lambda: zoo.double_well.simulate(scheme="rk4"), "Unknown scheme"),
        (lambda: zoo.logistic.simulate(r=3, dt=0.1), "left out for a discrete model"),
        (lambda: zoo.logistic.trajectory(r=3, duration=1e9), "Raise every"),
        (lambda: zoo.logistic.sloppiness(r=3, of="y"), "Unknown of 'y'"),
        (lambda: zoo.logistic.stationary_density(r=3), "simulate gives"),
        (lambda: zoo.logistic.phase(r=3, starts=0), "starts must be"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(sl.InputError, match=message):
        call()


def one_state(increment, start=0.0):
    return sl.continuous_model(states={"x": start}, shocks=["dw"])(
        lambda x, dt, dw: {"x": increment(x, dt, dw)}
    )


def test_a_pole_keeps_a_symmetric_model_on_one_side():
    rayleigh = one_state(lambda x, dt, dw: (1 / x - x) * dt + 0.3 * dw, 1.0)
    law = stats.chi(1 + 2 / 0.09, scale=0.3 / np.sqrt(2))
    for found in (rayleigh.simulate(duration=2e4), rayleigh.stationary_density()):
        assert_allclose(
            [found.x_mean, found.x_std, found.x_modes], [law.mean(), law.std(), 1], rtol=0.02
        )


@pytest.mark.parametrize(
    ("force", "spread"),
    [  # a flat band, with exponential or Gaussian tails beyond it
        (lambda x: -10 * np.where(x > 1, 1, np.where(x < -1, -1, 0)), 0.57764),
        (lambda x: -50 * (np.maximum(x - 1, 0) + np.minimum(x + 1, 0)), 0.58463),
        (lambda x: -1000 * (np.maximum(x - 1, 0) + np.minimum(x + 1, 0)), 0.57897),
    ],
)
def test_a_wall_that_is_seldom_met_sets_the_step(force, spread):
    band = one_state(lambda x, dt, dw: force(x) * dt + 0.1 * dw)
    runs, law = band.simulate(seed=np.arange(16), duration=5000), band.stationary_density()
    assert_allclose(runs.x_std.mean(), spread, rtol=0.025)
    assert (law.x_std, law.x_modes) == (pytest.approx(spread, rel=1e-3), 1)
    assert band.simulate(dt=0.02, duration=1e4).flags.item() != ""


def test_an_undamped_force_keeps_its_size():
    @sl.continuous_model(states={"c": 1.0, "s": 0.0})
    def rotation(c, s, dt):
        return {"c": -1.2 * s * dt, "s": 1.2 * c * dt}

    assert_allclose(rotation.simulate(duration=2e4).c_std, np.sqrt(0.5), rtol=0.005)


def test_a_step_below_zero_does_not_end_a_square_root_process():
    textbook = one_state(lambda x, dt, dw: (1 - x) * dt + 1.2 * np.sqrt(x) * dw, 1.0)
    assert_allclose(textbook.simulate(duration=2e4).x_std, 1.2 / np.sqrt(2), rtol=0.04)


def test_only_cells_in_doubt_get_a_longer_run():
    tilts = np.linspace(0, 0.5, 11)  # the second mode fades, and is gone beyond 0.385
    plain = zoo.double_well.simulate(tilt=tilts, duration=1e5)
    runs = zoo.double_well.simulate(tilt=tilts)
    assert_array_equal(runs.duration > 1e5, plain.modes_uncertain)
    cell = int(runs.duration.argmax("cell"))
    assert runs.duration[cell] > 1e5
    alone = zoo.double_well.simulate(tilt=tilts[cell], duration=float(runs.duration[cell]))
    xr.testing.assert_identical(alone, runs.isel(cell=cell))

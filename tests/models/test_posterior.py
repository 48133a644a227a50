import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.signal
import scipy.special
import scipy.stats as st
from hypothesis import given, settings, strategies
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.tsa.statespace.mlemodel import MLEModel

import sweeplab as sl
from sweeplab.contract import one_blas_thread
from sweeplab.numerics.compile.calculus import evaluate
from sweeplab.numerics.compile.expression import as_expr, symbol
from sweeplab.numerics.inference.mixtures import band_of
from sweeplab.numerics.inference.moments import Gaussian


@sl.discrete_model(states={"level": st.norm(0, 1)}, shocks=["e", "u"])
def hidden_level(level, e, u, *, phi, sigma, noise=0.5):
    return {"level": phi * level + sigma * e, "seen": level + noise * u}


@sl.discrete_model(states={"h": st.norm(0, 1)}, shocks=["e", "u"])
def volatile(h, e, u, *, phi, sigma):
    return {"h": phi * h + sigma * u, "returns": np.exp(h / 2) * e}


def autoregression(steps, phi, sigma, seed):
    shocks = np.random.default_rng(seed).standard_normal(steps)
    return scipy.signal.lfilter([sigma], [1, -phi], shocks)


SEEN = autoregression(150, 0.8, 0.4, 0) + autoregression(150, 0, 0.5, 1)
PRIORS = {"phi": st.uniform(0, 1), "sigma": st.lognorm(0.7, scale=0.3)}


@pytest.fixture(scope="module")
def fit():
    return hidden_level.posterior(SEEN, **PRIORS)


def exactly(phi, sigma):
    """The log-likelihood, and the first level's mean and variance, from the dense covariance."""
    lags = np.subtract.outer(*[np.arange(SEEN.size)] * 2)
    effects = np.tril(phi ** abs(lags)) * np.append(1, np.full(SEEN.size - 1, sigma))
    levels = effects @ effects.T
    factor = scipy.linalg.cho_factor(levels + 0.25 * np.eye(SEEN.size))
    solved, gain = (scipy.linalg.cho_solve(factor, x) for x in (SEEN, levels[0]))
    log_likelihood = -SEEN @ solved / 2 - np.log(factor[0].diagonal() * np.sqrt(2 * np.pi)).sum()
    return log_likelihood, gain @ SEEN, 1 - gain @ levels[0]


def test_the_evidence_and_the_posterior_match_exact_integration(fit):
    phi, sigma = (x.ravel() for x in np.meshgrid(np.linspace(0.01, 0.99, 50), np.r_[0.1:0.9:0.02]))
    with one_blas_thread():  # threads that wait for a busy core make small factorisations crawl
        log_likelihood, mean, variance = np.array(list(map(exactly, phi, sigma))).T
    log_likelihood += PRIORS["sigma"].logpdf(sigma) + np.log(0.02 * 0.02)
    evidence, weights = (
        scipy.special.logsumexp(log_likelihood),
        scipy.special.softmax(log_likelihood),
    )
    assert abs(fit.log_evidence - evidence) < 3 * fit.log_evidence_se < 0.15
    for name, grid in (("phi", phi), ("sigma", sigma)):
        centre = weights @ grid
        spread = np.sqrt(weights @ (grid - centre) ** 2)
        assert abs(fit[f"{name}_draws"].mean() - centre) < 0.12 * spread
        assert_allclose(fit[f"{name}_draws"].std(), spread, rtol=0.1)
    first = fit.isel(time=0)
    assert_allclose(first.level_smoothed, weights @ mean, atol=0.01)
    spread = np.sqrt(weights @ (variance + mean**2) - (weights @ mean) ** 2)
    assert_allclose(first.level_smoothed_std, spread, rtol=0.02)
    assert (fit["filter"], fit.converged, fit.flags) == ("Gaussian", True, "")
    assert 0.5 < fit.phi_narrowing < 0.9
    assert (fit.noise, fit.noise_se) == (0.5, 0)


@pytest.mark.parametrize("missing", [[], [0, 7, 8, 149]])
def test_held_parameters_give_statsmodels_filter_and_smoother(missing):
    data = SEEN.copy()
    data[missing] = np.nan
    peer = MLEModel(data, k_states=1, initialization="known", constant=[0], stationary_cov=[[1]])
    matrices = {"design": 1, "obs_cov": 0.25, "transition": 0.8, "selection": 1, "state_cov": 0.16}
    for name, value in matrices.items():
        peer[name, 0, 0] = value
    peer.ssm.tolerance = 0
    expected, found = peer.ssm.smooth(), hidden_level.posterior(data, phi=0.8, sigma=0.4)
    assert_allclose(found.log_evidence, expected.llf, rtol=1e-10)
    for kind in ("filtered", "smoothed"):
        mean, variance = (getattr(expected, f"{kind}_state{end}").ravel() for end in ("", "_cov"))
        assert_allclose(found[f"level_{kind}"], mean, atol=1e-10)
        assert_allclose(found[f"level_{kind}_std"], variance**0.5, rtol=1e-9)
        assert_allclose(found[f"level_{kind}_high"], mean + 1.96 * variance**0.5, atol=0.005)


def test_later_data_change_no_filtered_value(fit):
    changed = hidden_level.posterior(np.append(SEEN[:90], [9, -9, 9]), **PRIORS)
    for end in ("", "_std", "_low", "_high"):
        assert_array_equal(changed[f"level_filtered{end}"][:90], fit[f"level_filtered{end}"][:90])


def test_an_observed_state_gives_the_conjugate_regression():
    @sl.discrete_model(states={"x": 0.0}, shocks=["e"])
    def reverting(x, e, *, phi):
        return {"x": phi * x + e}

    x = autoregression(300, 0.7, 1, 2) + 30 * 0.7 ** np.arange(300)
    found = reverting.posterior(x, observed="x", phi=st.norm(0, 1))
    precision = 1 + x[:-1] @ x[:-1]
    assert abs(found.phi - x[:-1] @ x[1:] / precision) < 0.15 * precision**-0.5
    law = st.multivariate_normal(cov=np.eye(299) + np.outer(x[:-1], x[:-1]))
    assert_allclose(found.log_evidence, law.logpdf(x[1:]), atol=0.1)


def on_a_grid(densities, x, phi, sigma):
    """The exact log-likelihood, filter and smoother of an AR(1) state, from its densities."""
    step = st.norm.pdf(x, phi * x[:, None], sigma) * (x[1] - x[0])
    law, filtered, log_likelihood = st.norm.pdf(x) * (x[1] - x[0]), [], 0
    for density in densities:
        log_likelihood += np.log(law @ density)
        filtered.append(law * density / (law @ density))
        law = filtered[-1] @ step
    smoothed = [filtered[-1]]
    for law in filtered[-2::-1]:
        smoothed.append(law * (step @ (smoothed[-1] / (law @ step + 1e-300))))
    return log_likelihood, filtered @ x, smoothed[::-1] @ x


def test_stochastic_volatility_gets_the_exact_filter():
    returns = np.exp(autoregression(200, 0.9, 0.5, 3) / 2) * autoregression(200, 0, 1, 4)
    found = volatile.posterior(returns, phi=0.9, sigma=st.uniform(0.1, 0.9))
    sigma, h = np.linspace(0.115, 0.985, 30), np.linspace(-6, 6, 161)
    densities = st.norm.pdf(returns[:, None], 0, np.exp(h / 2))
    log_likelihood, filtered, smoothed = map(
        np.array, zip(*(on_a_grid(densities, h, 0.9, s) for s in sigma), strict=True)
    )
    weights = scipy.special.softmax(log_likelihood)
    assert (found["filter"], found.converged) == ("particle", True)
    assert_allclose(
        found.log_evidence, scipy.special.logsumexp(log_likelihood) - np.log(30), atol=0.25
    )
    assert_allclose(found.sigma_draws.mean(), weights @ sigma, atol=0.025)
    assert_allclose(found.h_filtered[-1], weights @ filtered[:, -1], atol=0.05)
    assert np.std(found.h_smoothed - weights @ smoothed) < 0.08


@sl.discrete_model(states={"x": st.norm(0, 1)}, shocks=["e", "u"])
def seen_cubed(x, e, u, *, phi, slope, bend=1):
    return {"x": phi * x + 0.15 * e, "y": bend * x**3 - slope * x + 0.5 * u}


def test_a_state_with_several_modes_gets_the_gaussian_sum():
    x, slopes = autoregression(200, 0.98, 0.15, 1), np.linspace(0.025, 1.975, 40)
    seen = x**3 - x + autoregression(200, 0, 0.5, 2)
    found = seen_cubed.posterior(seen, phi=0.98, slope=st.uniform(0, 2))
    grid = np.linspace(-4, 4, 161)
    likelihoods, filtered, smoothed = map(
        np.array,
        zip(
            *(
                on_a_grid(st.norm.pdf(seen[:, None], grid**3 - s * grid, 0.5), grid, 0.98, 0.15)
                for s in slopes
            ),
            strict=True,
        ),
    )
    weights = scipy.special.softmax(likelihoods)
    spread = np.sqrt(weights @ (slopes - weights @ slopes) ** 2)
    assert found["filter"] == "Gaussian sum"
    assert_allclose(found.log_evidence, scipy.special.logsumexp(likelihoods) - np.log(40), atol=0.3)
    assert abs(found.slope_draws.mean() - weights @ slopes) < 0.2 * spread
    assert_allclose(found.x_filtered[-1], weights @ filtered[:, -1], atol=0.03)
    assert np.std(found.x_smoothed - weights @ smoothed) < 0.05


def test_a_model_that_is_all_but_linear_keeps_the_gaussian_filter():
    found = seen_cubed.posterior(SEEN[:20], phi=0.5, slope=st.uniform(-2, 1), bend=1e-4)
    assert found["filter"] == "Gaussian"


@sl.discrete_model(states={"x": 0.0, "trend": 0.0}, shocks=["e"])
def trending(x, trend, e, *, beta):
    change = -0.05 * x + beta * np.arctan(4 * trend) + 0.04 * e
    return {"x": x + change, "trend": 0.8 * trend + 0.2 * change}


def test_a_curved_state_that_follows_from_the_data_keeps_the_exact_filter():
    x = trending.trajectory(beta=0.2, duration=300).x.to_numpy()
    trend = scipy.signal.lfilter([0, 0.2], [1, -0.8], np.diff(x))
    beta = np.linspace(0.001, 0.999, 500)
    forecast = 0.95 * x[:-1] + beta[:, None] * np.arctan(4 * trend)
    likelihoods = st.norm.logpdf(x[1:], forecast, 0.04).sum(axis=1)
    found = trending.posterior(x, observed="x", beta=st.uniform(0, 1))
    assert found["filter"] == "Gaussian"
    assert_allclose(found.log_evidence, scipy.special.logsumexp(likelihoods, b=1 / 500), atol=0.2)
    assert_allclose(found.beta_draws.mean(), scipy.special.softmax(likelihoods) @ beta, atol=0.005)
    assert_allclose(found.trend_smoothed[1:-1], trend[1:], atol=1e-9)
    x = np.where(np.arange(x.size) % 100 == 50, np.nan, x)
    with_gaps = trending.posterior(x, observed="x", beta=st.uniform(0, 1))
    assert abs(with_gaps.beta - found.beta) < 0.5 * found.beta_se


def test_the_check_catches_states_that_only_look_like_levels():
    @sl.discrete_model(states={"h": st.norm(0, 1), "k": st.norm(0, 0.1)}, shocks=["e", "u"])
    def disguised(h, k, e, u, *, sigma):
        returns = 0.01 * (h + k) + np.exp(h / 2 + k) * e
        return {"h": 0.9 * h + sigma * u, "k": k, "returns": returns}

    returns = np.exp(autoregression(120, 0.9, 0.6, 3) / 2) * autoregression(120, 0, 1, 4)
    found = disguised.posterior(returns, sigma=st.uniform(0.1, 0.9))
    assert found["filter"] == "particle"
    assert found.filter_offset > 3
    assert found.sigma_low < 0.6 < found.sigma_high


def test_a_sharp_curved_observation_is_refused_where_no_filter_can_be_checked():
    @sl.discrete_model(states={"x": st.norm(0, 3)}, shocks=["e", "u"])
    def level(x, e, u, *, sigma):
        return {"x": x + sigma * e, "y": np.exp(x) + 0.01 * u}

    seen = np.exp(2 + autoregression(40, 1, 0.1, 0))
    with pytest.raises(sl.InputError, match=r"loses track .* such as a logarithm"):
        level.posterior(seen, sigma=st.uniform(0, 1))


def test_a_state_stays_within_the_bounds_of_its_start():
    @sl.discrete_model(states={"x": st.uniform(0, 1)}, shocks=["u"])
    def constant(x, u, *, sigma):
        return {"x": x, "y": x + sigma * u}

    seen = 1.3 + autoregression(30, 0, 1, 0)
    found, mean, std = constant.posterior(seen, sigma=st.uniform(1, 1e-6)), seen.mean(), 30**-0.5
    exact = st.truncnorm(-mean / std, (1 - mean) / std, mean, std).ppf([0.025, 0.975])
    assert_allclose([found.x_smoothed_low[-1], found.x_smoothed_high[-1]], exact, atol=0.08)


def test_dates_that_skip_steps_are_refused_but_weekends_are_not():
    values, held = autoregression(60, 0.9, 0.3, 0), {"phi": 0.9, "sigma": 0.3, "observed": "seen"}
    hidden_level.posterior(pd.Series(values, pd.bdate_range("2000", periods=60)), **held)
    holed = pd.Series(values, pd.date_range("2000", periods=60, freq="ME")).drop("2001-03-31")
    with pytest.raises(sl.InputError, match="from 2001-02-28 to 2001-04-30"):
        hidden_level.posterior(holed, **held)
    assert hidden_level.posterior(holed.asfreq("ME"), **held).time.size == 60


def test_jumps_from_uniform_draws_match_their_mixture():
    @sl.discrete_model(states={"x": 0.0}, shocks=["e"], uniforms=["u"])
    def jumpy(x, e, u, *, chance):
        return {"x": x, "returns": np.where(u < chance, 4, 1) * e}

    returns = autoregression(80, 0, 1, 5) * np.where(np.arange(80) % 5, 1, 4)
    chance = np.linspace(0.005, 0.995, 100)[:, None]
    log_likelihood = np.log(
        chance * st.norm.pdf(returns, 0, 4) + (1 - chance) * st.norm.pdf(returns)
    )
    found = jumpy.posterior(returns, chance=st.uniform(0, 1))
    expected = scipy.special.logsumexp(log_likelihood.sum(axis=1)) - np.log(100)
    assert_allclose(found.log_evidence, expected, atol=0.25)


def test_a_far_datum_is_taken_in_by_degrees():
    @sl.discrete_model(states={"x": 0.0}, shocks=["e"])
    def constant(x, e, *, mean):
        return {"x": x, "seen": mean + e}

    found = constant.posterior([0.0, 0.0, 60.0], mean=st.norm(0, 10))
    law = st.multivariate_normal(cov=np.eye(3) + 100)
    assert_allclose(found.log_evidence, law.logpdf([0, 0, 60]), atol=0.15)
    assert_allclose([found["mean"], found.mean_se], [60 / 3.01, 3.01**-0.5], atol=0.07)


@settings(max_examples=10, deadline=None)
@given(strategies.integers(0, 99))
def test_a_cubic_has_its_exact_gaussian_moments(seed):
    rng = np.random.default_rng(seed)
    means, root, c = rng.standard_normal(2), rng.standard_normal((2, 2)), rng.standard_normal(4)

    def cubic(x, y):
        return c[0] * x**3 + c[1] * x * y * y + c[2] * x * y + c[3] * y

    (xx, xy), (_, yy) = root @ root.T
    law = Gaussian(
        dict(zip("xy", map(as_expr, means), strict=True)),
        {("x", "x"): as_expr(xx), ("x", "y"): as_expr(xy), ("y", "y"): as_expr(yy)},
    )
    (value,) = law.expand([cubic(symbol("x"), symbol("y"))])
    points, weights = np.polynomial.hermite_e.hermegauss(5)
    weights = np.outer(weights, weights).ravel() / (2 * np.pi)
    values = cubic(*means[:, None] + root @ np.reshape(np.meshgrid(points, points), (2, -1)))
    expected = weights @ values, weights @ values**2 - (weights @ values) ** 2
    assert_allclose(evaluate([value[()], law.covariance(value, value)], {}), expected, atol=1e-9)


@pytest.mark.parametrize("gap", [0, 1, 5])
def test_a_band_holds_the_quantiles_of_a_mixture(gap):
    means, spreads, weights = np.array([[0, gap], [1, 3], [0.8, 0.2]])
    band = band_of(means[None], spreads[None] ** 2, weights[None])
    below = [weights @ st.norm.cdf(x[0], means, spreads) for x in (band.low, band.high, [0])]
    assert_allclose(below, [0.025, 0.975, 1 - band.positive[0]], atol=1e-3)


def test_a_sweep_stores_resumes_and_feeds_its_draws_on(tmp_path):
    daily = pd.Series(SEEN, pd.bdate_range("2020-01-01", periods=SEEN.size))

    def run(noises):
        grid = {"data": daily, "phi": st.uniform(0, 1), "sigma": 0.4, "noise": noises}
        model = pickle.loads(pickle.dumps(hidden_level))
        return sl.sweep(model.posterior, grid, store=tmp_path / "fits.zarr", workers=1)

    run([0.5])
    cube = run([0.5, 1.0])
    direct = hidden_level.posterior(daily, phi=st.uniform(0, 1), sigma=0.4, noise=1.0)
    assert_array_equal(cube.level_filtered.sel(noise=1.0), direct.level_filtered)
    assert_array_equal(cube.time, daily.index)
    chained = sl.sweep(lambda phi, noise: phi * noise, inputs=sl.draws(cube, 7), workers=1)
    assert_array_equal(chained.result.sel(noise=1.0), direct.phi_draws[:7])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_reads_the_draws(fit):
    import arviz

    draws = sl.draws(fit)[["phi", "sigma"]].expand_dims("chain")
    assert_allclose(arviz.summary(draws, kind="stats")["mean"]["phi"], draws.phi.mean(), atol=0.01)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (SEEN, {"observed": "sen"}, "Did you mean 'seen'"),
        (SEEN, {"phi": "wide"}, "a number, or a distribution"),
        (SEEN, {"phi": st.uniform}, "with its arguments"),
        (SEEN, {"phi": st.poisson(3)}, "continuous"),
        (SEEN, {"phi": st.norm(0, -1)}, "scale must be positive"),
        (SEEN, {"noise": 0, "sigma": 0}, "No normal shock reaches"),
        (SEEN * 1e200, {}, "cannot produce observation 1"),
        (np.ones((9, 2)), {}, "one series"),
        (["a", "b"], {}, "one series"),
        ([1.0, np.inf], {}, "infinite"),
        ([1.0, np.nan], {}, "from 2 to"),
        (np.zeros(100_001), {}, "from 2 to 100,000"),
        (pd.Series([1, 2], pd.to_datetime(["2001", "2000"])), {}, "must rise"),
    ],
)
def test_bad_input_gets_a_reason(data, options, message):
    with pytest.raises(sl.InputError, match=message):
        hidden_level.posterior(data, **PRIORS | options)


def test_models_without_a_usable_likelihood_are_refused():
    @sl.discrete_model(states={"x": 0.0}, shocks=["e"])
    def curved(x, e, *, sigma):
        return {"x": x, "seen": np.exp(sigma * e)}

    with pytest.raises(sl.InputError, match="such as its logarithm"):
        curved.posterior([1, 2], sigma=1)
    with pytest.raises(sl.InputError, match="up to 5,000 observations"):
        volatile.posterior(np.ones(6000), phi=0.9, sigma=0.3)
    held = dict.fromkeys(sl.models.chiarella.equations.parameters, 1)
    with pytest.raises(sl.InputError, match="continuous time"):
        sl.models.chiarella.posterior([1, 2], **held)

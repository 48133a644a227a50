import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import jensenshannon
from scipy.special import ndtri

import sweeplab as sl
from sweeplab.analyses.chiarella.assessment.family import Family, as_point
from sweeplab.analyses.chiarella.assessment.filter_test import filter_test, nearest_unimodal
from sweeplab.numerics.calibration.fit import Options, fit_model
from sweeplab.numerics.modality.distance import distances_from, jensen_shannon

PARAMETERS = ("kappa", "kappa3", "beta", "gamma", "alpha", "sigma_n", "noise_ratio")
QUICK = {"resamples": 49}


def row_of(table, asset):
    return {name: sl.published(table)[asset][name] for name in PARAMETERS}


def prices_of(model, months, seed=0):
    logs = sl.trajectory(**model, months=months + 500, lag=1, seed=seed).price[-months:]
    return pd.Series(np.exp(logs), pd.date_range("1870", periods=months, freq="ME"))


def calibrate(prices, **options):
    return sl.calibrate(prices, **{"model": "cubic", "filter": "moments"} | options)


@pytest.fixture(scope="module")
def shiller_fit(shiller):
    return calibrate(shiller, lag=0, gamma=4.168)


@pytest.fixture(scope="module")
def linear_fit():
    return sl.calibrate(prices_of(row_of("table3", "US"), 600), method="likelihood")


def test_distance_has_its_reference_values(chiarella_reference):
    reference = chiarella_reference["jensen_shannon"]
    simple = reference["simple"]
    assert_allclose(jensen_shannon(simple["p"], simple["q"]), simple["base2"])
    grid, shift = np.linspace(-9, 9, 2001), 2 * ndtri(0.54)  # a Kolmogorov distance of 8%
    shifted = jensen_shannon(np.exp(-(grid**2) / 2), np.exp(-((grid - shift) ** 2) / 2))
    assert_allclose(shifted, reference["gaussian_shift_KS8pct_js_base2"], rtol=1e-3)
    assert (jensen_shannon([1, 2], [3, 6]), jensen_shannon([1, 0], [0, 1])) == (0, 1)


@given(seed=st.integers(0, 999), size=st.integers(10, 500))
def test_distance_is_scipys_on_standardised_histograms(seed, size):
    generator = np.random.default_rng(seed)
    short, long = generator.normal(3, 2, size), np.sort(generator.exponential(size=2000))
    scores = [(x - x.mean()) / x.std() for x in (short, long)]
    edges = np.histogram_bin_edges(np.concatenate(scores), int(np.sqrt(size)))
    expected = jensenshannon(*(np.histogram(x, edges)[0] for x in scores), base=2)
    assert_allclose(distances_from(long, short[None]), expected)


@pytest.mark.parametrize("name", ["US_2677", "US_1728", "AU_1680", "GBPUSD_504"])
def test_noise_floor_has_its_reference_values(name, chiarella_reference):
    asset, months = name.split("_")
    model = row_of("table5", asset)
    fit = calibrate(prices_of(model, int(months)))
    found = sl.assess_mispricing(fit, **model, **QUICK, method="silverman", continuous=True)
    low, median, high = chiarella_reference["jensen_shannon"][f"floor_{name}"]
    # The reference has 100 paths, so this is about three standard errors of its median.
    assert_allclose([found.js_floor_low, found.js_floor], [low, median], atol=(high - low) / 8)
    assert_allclose(found.js_floor_high, high, rtol=0.3)


def test_shiller_has_its_reference_row(shiller_fit, chiarella_reference):
    row = sl.assess_mispricing(shiller_fit, method="copula", continuous=True)
    for kind, expected in chiarella_reference["shiller_mispricing_tests"].items():
        assert_allclose(row[f"bandwidth_{kind}"], expected["h1"], rtol=1e-2)
        assert_allclose(row[f"p_{kind}_silverman"], expected["p_iid"], atol=0.04)
        # The reference's copula test resamples from the kernel density, and is too liberal.
        assert row[f"p_{kind}"] > expected["p_copula_trim5"]
    expected = chiarella_reference["jensen_shannon"]["shiller"]
    spreads = expected["sd_smoothed"], expected["sd_model"]
    assert_allclose([row.empirical_std, row.model_std], spreads, rtol=0.005)
    assert_allclose(row.js_distance, expected["js_standardised"], atol=0.008)
    assert (row.verdict, row.trend_verdict, row.model_modes) == ("unimodal", "unimodal", 2)
    between = float(row.p_filtered + row.p_smoothed) / 2
    lenient = sl.assess_mispricing(shiller_fit, method="copula", level=between)
    assert lenient.verdict == "inconclusive"


def test_variance_matching_has_its_reference_cost(shiller_fit, chiarella_reference):
    options = {"method": "silverman", "matching": "parameters", "continuous": True}
    row = sl.assess_mispricing(shiller_fit, **options, **QUICK)
    expected = chiarella_reference["jensen_shannon"]["shiller"]
    assert_allclose(row.js_distance, expected["js_after_shift"], atol=0.008)
    assert_allclose(row.matching_loss, expected["ll_loss"], rtol=0.15)
    moved = {name: row.get(f"matched_{name}", shiller_fit[name]).item() for name in PARAMETERS}
    spread = sl.simulate(**moved, months=500_000, seed=7).mispricing_std
    assert_allclose(spread, row.empirical_std, rtol=0.015)


def test_deep_wells_are_found_through_the_filter():
    fit = calibrate(prices_of(row_of("table5", "CORN"), 1700), noise_ratio=2.85, drift_order=1)
    row = sl.assess_mispricing(fit, **QUICK)
    assert (row.verdict, row.model_modes, row.trend_verdict) == ("bimodal", 2, "unimodal")
    assert row.p_filtered == row.p_smoothed == 1 / 50


def test_the_null_of_a_bimodal_fit_is_nearly_flat_topped():
    logs = np.log(prices_of(row_of("table5", "CORN"), 1700).to_numpy())
    fit = fit_model(logs, Options("cubic", drift_order=1, noise_ratio=2.85))
    family = Family(0.2, fit.gamma, 2.85, 1)
    points = np.array([as_point(fit.estimate.parameters), nearest_unimodal(fit, family, 0)])
    fitted, null = (family.simulate(point, 1, 1e6) for point in points)
    assert fitted.dip > 0.4
    assert null.dip < 0.03
    assert null.kurtosis < 2.35  # exp(−x⁴) has 2.19


def test_p_values_through_the_filter_are_about_uniform_on_a_unimodal_model():
    model = row_of("table5", "LCATTLE")
    options = Options("cubic", noise_ratio=model["noise_ratio"])
    paths = (np.log(prices_of(model, 300, seed).to_numpy()) for seed in range(40))
    p_values = np.array([filter_test(path, options, 19, seed) for seed, path in enumerate(paths)])
    assert (p_values <= 0.05).mean() <= 0.12  # 5% and two deviations of 40 paths
    assert 0.4 < p_values.mean() < 0.7


def test_densities_share_bins_and_a_linear_model_is_gaussian(linear_fit):
    row = sl.assess_mispricing(linear_fit, **QUICK)
    width, spread = float(row.mispricing[1] - row.mispricing[0]), float(row.model_std)
    edges = np.append(row.mispricing - width / 2, row.mispricing[-1] + width / 2) * (1 + 1e-12)
    for kind in ("filtered", "smoothed"):
        expected = np.histogram(linear_fit[f"mispricing_{kind}"], edges, density=True)[0]
        assert_allclose(row[f"density_{kind}"], expected)
    gaussian = np.exp(-0.5 * (row.mispricing / spread) ** 2) / (spread * np.sqrt(2 * np.pi))
    assert_allclose(row.density_model, gaussian, atol=0.03 * float(gaussian.max()))
    assert (row.model_modes, row.verdict) == (1, "unimodal")
    assert row.js_floor_low < row.js_floor < row.js_floor_high


def test_a_model_without_a_stationary_law_has_no_statistics(linear_fit):
    row = sl.assess_mispricing(linear_fit, kappa=-0.01, **QUICK)
    assert row.diverged
    assert row.flags.item().startswith(linear_fit.flags.item())
    assert "model diverges" in row.flags.item()
    assert np.isnan([row.model_modes, row.js_distance, row.density_model.max()]).all()


def test_a_chained_sweep_equals_the_direct_call():
    model = row_of("table5", "UK")
    assets = {"long": {"prices": prices_of(model, 400)}, "short": {"prices": prices_of(model, 250)}}
    options = {"model": "cubic", "filter": "moments"}
    fits = sl.sweep(sl.calibrate, {"asset": assets, "gamma": [None, 4.1], **options}, workers=1)
    cube = sl.sweep(sl.assess_mispricing, QUICK, inputs=fits, workers=1)
    for i, label in enumerate(cube.gamma.to_numpy()):
        gamma = None if pd.isna(label) else label
        cell = cube.sel(asset="short").isel(gamma=i)
        direct = calibrate(assets["short"]["prices"], gamma=gamma)
        for fit in (direct, fits.sel(asset="short").isel(gamma=i)):
            for name, values in sl.assess_mispricing(fit, **QUICK).items():
                np.testing.assert_array_equal(cell[name], values, name)
    with pytest.raises(sl.InputError, match=r"many calibrations.*inputs="):
        sl.assess_mispricing(fits)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fit": None}, "needs a calibration's log_price"),
        ({"fit": pd.Series([1.0])}, "result of calibrate"),
        ({"method": "dip"}, "Unknown method"),
        ({"matching": "paper"}, "Unknown matching"),
        ({"level": 2}, "between 0 and 1"),
        ({"resamples": 19}, "at least 49 resamples"),
        ({"continuous": "no"}, "True or False"),
        ({"trend": np.zeros(600)}, "trend is constant"),
        ({"trend": np.arange(100.0)}, "one length"),
        ({"mispricing_smoothed": np.full(600, np.nan)}, "mispricing_smoothed has 600 NaN"),
        ({"kappa": np.nan}, "kappa must be"),
    ],
)
def test_bad_input(linear_fit, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.assess_mispricing(**{"fit": linear_fit} | options)

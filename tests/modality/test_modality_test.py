import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.special import ndtr

import sweeplab as sl
from sweeplab.numerics.modality.bandwidth import central_width, count_wider, critical_bandwidth
from sweeplab.numerics.modality.copula import simulate_copula
from sweeplab.numerics.modality.persistence import effective_size, fit_autoregression
from sweeplab.numerics.modality.slopes import (
    Scan,
    interval_slopes,
    quantile_edges,
    scan_like,
    violations,
)
from validation.modality import SHOULDERS, mispricings, row_of, with_density

SAMPLES = ["acidity", "faithful_eruptions", "galaxy", "stamps"]


def persistent(seed, size=1700, phi=0.97):
    shocks = np.random.default_rng(seed).standard_normal(size + 300)
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], shocks)[300:]


def mixture(seed, centres=(-2, 2), size=400):
    generator = np.random.default_rng(seed)
    return generator.normal(generator.choice(centres, size))


def exact_modes(sample, bandwidth):
    """Count sign changes of the unbinned density's slope."""
    gaps = (sample - np.linspace(sample.min(), sample.max(), 3000)[1:-1, None]) / bandwidth
    signs = np.sign(np.r_[1, (gaps * np.exp(-(gaps**2) / 2)).sum(axis=1), -1])
    return np.count_nonzero(np.diff(signs[signs != 0]) < 0)


def p_value(sample, **options):
    return float(sl.modality_test(sample, **{"resamples": 99} | options).p_value)


@pytest.mark.parametrize("name", SAMPLES)
def test_silverman_matches_r_multimode(name, reference_data, chiarella_reference):
    sample = np.loadtxt(reference_data / f"reference/samples/{name}.txt")
    expected = chiarella_reference["critical_bandwidths"][name]
    tests = [
        sl.modality_test(sample, method="silverman", modes=k, resamples=4999) for k in (1, 2, 3)
    ]
    found = [test.critical_bandwidth for test in tests]
    assert_allclose(found, [expected[f"h{k}"] for k in (1, 2, 3)], rtol=1e-4)
    p = expected["p_silverman1981_B4999"]
    assert abs(tests[0].p_value - p) <= 3 * np.sqrt(2 * p / 4999)


def test_two_equal_spikes_merge_at_half_their_distance():
    test = sl.modality_test([3.0] * 10 + [8.0] * 10, method="silverman")
    assert_allclose(test.critical_bandwidth, 2.5, rtol=1e-4)


@given(seed=st.integers(0, 999), size=st.integers(10, 60), modes=st.integers(1, 3))
def test_the_unbinned_density_gains_a_mode_at_the_critical_bandwidth(seed, size, modes):
    sample = np.sort(np.random.default_rng(seed).standard_t(5, size))
    bandwidth = critical_bandwidth(sample, modes)
    assert exact_modes(sample, 1.002 * bandwidth) <= modes < exact_modes(sample, 0.998 * bandwidth)


@pytest.mark.parametrize("modes", [1, 2])
def test_silverman_matches_a_bootstrap_of_points(modes):
    sample, generator = mixture(4, (-1.3, 1.3), 40), np.random.default_rng(0)
    test = sl.modality_test(sample, method="silverman", modes=modes, resamples=9999)
    h = float(test.critical_bandwidth)
    resamples = generator.normal(generator.choice(sample, (400, 40)), h)
    resamples /= np.sqrt(1 + h**2 / sample.var(ddof=1))
    expected = np.mean([exact_modes(row, h) > modes for row in resamples])
    assert abs(test.p_value - expected) < 3 * np.sqrt(expected * (1 - expected) / 400)


@given(
    scale=st.sampled_from([1e-30, -1.0, 7.0, 1e30]),
    shift=st.floats(-100, 100),
    method=st.sampled_from(["copula", "silverman"]),
)
def test_units_do_not_matter(scale, shift, method):
    sample = mixture(0)
    plain, moved = (
        sl.modality_test(x, method=method, resamples=19) for x in (sample, scale * (sample + shift))
    )
    assert_allclose(moved.critical_bandwidth, abs(scale) * plain.critical_bandwidth, rtol=2e-4)
    assert moved.p_value == plain.p_value == 0.05


@pytest.mark.parametrize("method", ["copula", "silverman"])
def test_three_clusters_have_three_modes(method):
    sample = mixture(1, (-5, 0, 5), 900)
    assert p_value(sample, method=method, modes=2) == 0.01
    assert p_value(sample, method=method, modes=3) > 0.1


def test_an_early_end_of_the_search_changes_no_comparison():
    rows = np.sort([persistent(seed, 300) for seed in range(100)])
    ratios = np.array([critical_bandwidth(row, 1, 15) / central_width(row) for row in rows])
    for ratio in (0.08, 0.12, 0.2):
        assert abs(count_wider(rows, 1, ratio) - (ratios > ratio).sum()) <= 1


def test_persistence_fools_silverman_but_not_the_default():
    paths = [persistent(seed, 1000) for seed in range(100)]
    assert sum(p_value(x) <= 0.05 for x in paths) <= 6
    assert sum(p_value(x, method="silverman") <= 0.05 for x in paths) >= 10
    assert sl.modality_test(paths[0], method="silverman").dependent


@pytest.mark.parametrize("quantiles", [[-8, -1, 1, 8], [-1.35, -1, 1, 1.35]])
def test_a_plateau_with_tails_is_not_bimodal(quantiles):
    share = 0.05 if quantiles[-1] > 2 else 0.01
    levels = ndtr([persistent(seed, 600, phi=0.9) for seed in range(150)])
    paths = np.interp(levels, [0, share, 1 - share, 1], quantiles)
    assert sum(p_value(x, resamples=39) <= 0.05 for x in paths) <= 12


@pytest.mark.parametrize("tails", [0, 0.05])
def test_independent_points_on_a_plateau_are_not_bimodal(tails):
    levels = np.random.default_rng(0).random((300, 300))
    samples = np.interp(levels, [0, tails, 1 - tails, 1], [-4, -1, 1, 4])
    assert sum(p_value(x, resamples=19) <= 0.05 for x in samples) <= 23  # 5% and two deviations


@pytest.mark.parametrize(("share", "width"), [(0.24, 0.05), (0.67, 0.5)])
def test_a_shoulder_beside_a_peak_is_no_second_mode(share, width):
    samples = np.interp(np.random.default_rng(0).random((200, 1500)), [0, share, 1], [0, width, 1])
    assert sum(p_value(x, resamples=19) <= 0.05 for x in samples) <= 16  # 5% and two deviations


def test_a_shoulder_beside_two_peaks_is_no_third_mode():
    levels = np.random.default_rng(0).random((200, 2000))
    samples = np.interp(levels, [0, 0.22, 0.22, 0.44, 1], [0, 1, 3, 4, 11])
    assert sum(p_value(x, modes=2, resamples=19) <= 0.05 for x in samples) <= 16


@pytest.mark.parametrize("density", SHOULDERS.values(), ids=SHOULDERS)
def test_a_peak_beside_a_plateau_is_one_mode_in_a_persistent_series(density):
    paths = with_density(np.array([persistent(seed) for seed in range(150)]), density, lowest=0)
    assert sum(p_value(x, resamples=19, seed=i) <= 0.05 for i, x in enumerate(paths)) <= 12


def test_two_clusters_show_in_thirty_points():
    assert sum(p_value(mixture(seed, (-4, 4), 30)) <= 0.05 for seed in range(20)) >= 16


def test_deep_wells_are_found_in_a_persistent_series():
    paths = mispricings(row_of("table5", "CORN"), 20)
    assert sum(p_value(x) <= 0.05 for x in paths) >= 18


def test_a_slope_is_the_mean_place_of_an_intervals_points():
    ordered, edges = np.sort(mixture(0)), quantile_edges(400, 1)
    slopes = interval_slopes(ordered[edges], edges)
    for i, j in ((0, 1), (3, 17), (0, 36)):
        points = np.interp(np.arange(edges[i], edges[j] + 1), edges, ordered[edges])
        places = (points - points[0]) / np.ptp(points)
        assert_allclose(slopes[i, j], np.trapezoid(places, dx=1 / (places.size - 1)) - 0.5)


@given(seed=st.integers(0, 999), place=st.floats(0.1, 0.9), power=st.floats(1, 5))
def test_no_unimodal_sample_shows_more_than_the_uniform_one_behind_it(seed, place, power):
    edges = quantile_edges(200, 1)
    uniform = np.sort(np.random.default_rng(seed).random((33, 200))).take(edges, axis=1)
    scan = scan_like(uniform[1:], edges)
    bent = np.sign(uniform[:1] - place) * np.abs(uniform[:1] - place) ** power
    cell = np.argmin(np.diff(bent[0]) / np.diff(uniform[0]))
    assert violations(bent, scan, 1)[0, cell] <= violations(uniform[:1], scan, 1)[0, cell] + 1e-9


@given(seed=st.integers(0, 999))
def test_the_other_modes_lie_where_they_explain_most(seed):
    generator, edges = np.random.default_rng(seed), np.arange(0, 33, 4)
    ordered = np.sort(generator.random((1, 9)))
    scan = Scan(edges, np.ones((9, 9)), np.r_[np.inf, np.inf, np.zeros(7)])
    slopes = interval_slopes(ordered[0], edges)

    def worst(turns):
        pieces = enumerate(itertools.pairwise([0, *turns, 7]))
        return max(
            (1 if piece % 2 else -1) * slopes[i, j]
            for piece, (left, right) in pieces
            for i, j in itertools.combinations(range(left, right + 2), 2)
            if j > i + 1
        )

    placings = list(itertools.combinations_with_replacement(range(8), 3))
    expected = [min(worst(turns) for turns in placings if turns[-1] == cell) for cell in range(8)]
    assert_allclose(violations(ordered, scan, 2)[0], expected)


def test_the_autoregression_is_statsmodels_yule_walker():
    from statsmodels.regression.linear_model import yule_walker

    series = lfilter([1], [1, -1.2, 0.4], np.random.default_rng(0).standard_normal(2000))
    coefficients, scales = fit_autoregression(series)
    order = scales.size - 1
    expected, sigma = yule_walker(series, order, method="mle", result_object=False)
    assert order >= 2
    assert_allclose(coefficients[-1, :order], expected, atol=1e-10)
    assert_allclose(scales[-1], sigma / series.std())


def test_surrogates_are_stationary_from_their_first_point():
    series = lfilter([1], [1, -1.2, 0.4], np.random.default_rng(0).standard_normal(2000))
    rows = np.random.default_rng(1).standard_normal((20_000, 20))
    simulate_copula(rows, *fit_autoregression(series), np.linspace(-6, 6, 2049))
    assert_allclose(rows.var(axis=0), 1, atol=0.04)
    expected = np.corrcoef(series[1:], series[:-1])[0, 1]
    assert_allclose((rows[:, 1:] * rows[:, :-1]).mean(axis=0), expected, atol=0.04)


def test_effective_size_of_an_autoregression():
    assert_allclose(effective_size(persistent(0, 100_000, 0.9)), 100_000 * 0.1 / 1.9, rtol=0.1)
    assert sl.modality_test(persistent(0, 200, 0.99)).flags == "few independent swings"


SPOILED = {
    "rounded": np.round,
    "rounded, with floating-point error": lambda x: (x.round() * 0.1 + x) - x,
    "partly rounded": lambda x: np.r_[x[:700].round(), x[700:]],
    "signs": np.sign,
    "mostly zero": lambda x: np.where(x > 2, x, 0),
    "stale": lambda x: np.repeat(x[:100], 10),
    "stale and rounded": lambda x: np.repeat(x[:100].round(1), 10),
    "pegged for a while": lambda x: np.r_[x[:300], np.full(400, 1.5), x[700:]],
    "far outlier": lambda x: np.r_[x[:500], 1e90, x[500:]],
}


@pytest.mark.parametrize("spoil", SPOILED.values(), ids=SPOILED)
def test_ties_and_outliers_invent_no_mode(spoil):
    samples = np.random.default_rng(0).standard_normal((10, 1000))
    assert sum(p_value(spoil(x), resamples=39) <= 0.05 for x in samples) <= 1


@pytest.mark.parametrize("name", ["rounded", "partly rounded", "stale", "far outlier"])
def test_ties_and_outliers_hide_no_mode(name):
    assert p_value(SPOILED[name](mixture(0, (-2.5, 2.5), 1000))) == 0.01


def test_counting_repeats_once_is_flagged():
    fresh = persistent(0, 400, phi=0.5)
    plain, stale = (sl.modality_test(x, resamples=19) for x in (fresh, np.repeat(fresh, 3)))
    assert (plain.flags, stale.flags) == ("", "repeats counted once")
    assert stale.p_value == plain.p_value


def test_silverman_flags_what_it_rests_on():
    sample = np.random.default_rng(0).standard_normal(1000)
    flags = [
        sl.modality_test(x, method="silverman").flags.item()
        for x in (mixture(0), np.r_[sample, 50], sample.round())
    ]
    assert flags[:2] == ["", "rests on a tail"]
    assert "rests on rounding" in flags[2]


def test_a_far_outlier_is_one_more_mode_and_costs_no_memory():
    sample = mixture(0)
    expected = sl.modality_test(sample, method="silverman").critical_bandwidth
    tracemalloc.start()
    found = sl.modality_test(np.r_[sample, 1e15], method="silverman", modes=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found.critical_bandwidth, expected, rtol=1e-4)
    assert peak < 10e6


def test_silverman_needs_a_few_copies_of_a_large_sample():
    sample = np.random.default_rng(0).standard_normal(10**6)
    tracemalloc.start()
    sl.modality_test(sample, method="silverman")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * sample.nbytes


@given(
    values=st.lists(st.integers(-3, 3) | st.floats(-1e6, 1e6, width=32), min_size=10, max_size=40),
    method=st.sampled_from(["copula", "silverman"]),
    modes=st.integers(1, 3),
)
def test_any_sample_gets_a_p_value_or_a_clear_error(values, method, modes):
    try:
        test = sl.modality_test(values, method=method, modes=modes, resamples=19)
    except sl.InputError:
        assert len(set(values)) <= modes or values in (sorted(values), sorted(values)[::-1])
    else:
        assert 0.05 <= test.p_value <= 1
        assert 0 <= test.critical_bandwidth <= np.ptp(values)


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        (np.r_[mixture(0), np.nan], {}, "1 NaN or infinite values, the first at position 400"),
        ([2.0] * 50, {}, "constant at 2"),
        ([1, 3, 2], {}, "has 3 points"),
        (np.sort(mixture(0)), {}, "sorted.*method='silverman'"),
        (-np.sort(mixture(0)), {}, "sorted.*method='silverman'"),
        (mixture(0).reshape(2, -1), {}, "flat sequence"),
        (list("abcdefghijk"), {}, "sequence of numbers"),
        (np.ma.masked_less(mixture(0), 0), {}, "masked"),
        (np.r_[mixture(0), 1e300], {}, "Rescale"),
        ([0, 1] * 10, {"modes": 2}, "only 2 distinct values"),
        (mixture(0), {"method": "silvermann"}, "Did you mean 'silverman'"),
        (mixture(0), {"modes": 0}, "modes must be"),
        (mixture(0), {"resamples": 9.5}, "resamples must be"),
        (mixture(0), {"seed": -1}, "seed must be"),
        (mixture(0, size=10_000), {"resamples": 10**7}, "exceed the limit"),
    ],
)
def test_bad_input(sample, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.modality_test(sample, **options)


def test_a_dated_series_is_read_in_order_of_time():
    series = pd.Series(persistent(0, 300), pd.date_range("1990", periods=300, freq="ME"))
    assert p_value(series.sample(frac=1, random_state=0)) == p_value(series.to_numpy())


def test_a_swept_cell_equals_the_direct_call():
    sample = pd.Series(mixture(0, (-1, 1)))
    grid = {"sample": sample, "method": ["copula", "silverman"], "seed": [0, 1], "resamples": 99}
    cube = sl.sweep(sl.modality_test, grid, workers=1)
    for method in grid["method"]:
        cell = cube.sel({"method": method, "seed": 1})
        assert cell.p_value == p_value(sample, method=method, seed=1)

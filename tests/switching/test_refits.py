import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sweeplab as sl

FIVE = ["a", "sigma_f", "sigma_c", "p_ff", "p_cc"]
MODEL = dict(zip(FIVE, [0.1, 0.02, 0.05, 0.95, 0.9], strict=True), observations=120)


def test_switching_refits_match_the_reference(paper, reference):
    fit = sl.sweep(sl.fit_switching, {"prices": paper.close}, workers=1)
    cube = sl.sweep(sl.refit_switching, {"seed": range(1000)}, inputs=fit, workers=1)
    summary, expected = sl.percentile_intervals(cube), reference["bootstrap"]["switching"]
    table = summary[FIVE].to_dataarray().to_pandas()
    assert_allclose(table["fit"], [fit[name] for name in FIVE])
    # Two runs of 1,000 draws differ by 0.045 standard deviations in a mean. The tails are long.
    assert (abs(table["mean"] - expected["mean"]) < 0.15 * table["std"]).all()
    assert (abs(table["low"] - expected["q025"]) < 0.6 * table["std"]).all()
    assert (abs(table["high"] - expected["q975"]) < 0.4 * table["std"]).all()
    share = summary.other_mode_wins.sel(statistic="mean")
    assert share == pytest.approx(expected["other_mode_wins"], abs=0.07)
    assert (cube.sigma_c >= cube.sigma_f).all()
    assert list(summary[FIVE].to_pandas()) == FIVE


def test_state_space_refits_match_the_reference(paper, reference):
    fit = sl.sweep(
        sl.fit_state_space, {"prices": paper.close, "dividends": paper["div"]}, workers=1
    )
    cube = sl.sweep(sl.refit_state_space, {"seed": range(1000)}, inputs=fit, workers=1)
    summary = sl.percentile_intervals(cube).sel(statistic=["mean", "std", "low", "high"])
    assert_allclose(summary.a, [*reference["bootstrap"]["linear"].values()][:4], atol=0.01)
    assert summary.sigma[0] == pytest.approx(float(fit.sigma), rel=0.01)


def test_a_fit_passes_its_form_on_and_keeps_its_axes(market):
    fits = sl.sweep(
        sl.fit_switching, {"prices": market.prices, "intercepts": [False, True]}, workers=1
    )
    cube = sl.sweep(sl.refit_switching, {"seed": range(20)}, inputs=fits, workers=1)
    summary = sl.percentile_intervals(cube)
    assert_allclose(summary.mu_f.sel(statistic="fit"), fits.mu_f)
    assert list(summary.mu_f.sel(statistic="std") > 0) == [False, True]


def test_a_draw_depends_on_its_seed_alone():
    for refit, model in [
        (sl.refit_switching, MODEL),
        (sl.refit_state_space, {"a": 0.5, "sigma": 0.2, "observations": 50}),
    ]:
        xr.testing.assert_identical(
            refit(**model, seed=[9, 3, 5]).isel(cell=1), refit(**model, seed=3)
        )


def test_the_calm_ordering_is_kept_too():
    draws = sl.refit_switching(**MODEL | {"sigma_f": 0.021, "sigma_c": 0.02}, seed=range(40))
    assert (draws.sigma_c <= draws.sigma_f).all()


def test_an_exploding_path_is_no_estimate():
    draw = sl.refit_switching(**MODEL | {"a": 30.0})
    assert draw.diverged
    assert np.isnan(draw.a)


def test_intervals_leave_out_unfinished_cells():
    values = np.r_[np.arange(101.0), 1e9, np.nan]
    cube = xr.Dataset({"x": ("seed", values), "status": ("seed", [1] * 101 + [2, 1])})
    summary = sl.percentile_intervals(cube, level=0.9).x
    assert_allclose(summary.sel(statistic=["low", "median", "high", "draws"]), [5, 50, 95, 101])
    with pytest.raises(sl.InputError, match="between 0 and 1"):
        sl.percentile_intervals(cube, level=95)
    with pytest.raises(sl.InputError, match="Unknown axis 'seed'"):
        sl.percentile_intervals(cube.rename(seed="draw"))


@given(st.integers(0, 10**6), st.integers(1, 12), st.floats(0.01, 0.99))
def test_intervals_match_numpy_whatever_draws_are_missing(seed, count, level):
    rng = np.random.default_rng(seed)
    draws = rng.standard_normal((8, count)) + rng.choice(
        [0, 0, np.nan, np.inf, -np.inf], (8, count)
    )
    summary = sl.percentile_intervals(xr.Dataset({"x": (("cell", "seed"), draws)}), level=level)
    for found, row in zip(summary.x.values, draws, strict=True):
        row, expected = row[np.isfinite(row)], [np.nan] * 5
        if row.size > 1:
            ends = np.quantile(row, [(1 - level) / 2, 0.5, (1 + level) / 2])
            expected = [row.mean(), row.std(ddof=1), *ends]
        assert_allclose(found, [np.nan, *expected, row.size], atol=1e-12)


def test_impossible_models_are_refused():
    with pytest.raises(sl.InputError, match="stationary"):
        sl.refit_state_space(1.2, 0.1, 100)
    for name, value in [("p_ff", 1.5), ("sigma_c", 0), ("a", np.nan), ("observations", 10**12)]:
        with pytest.raises(sl.InputError, match=f"{name} must be"):
            sl.refit_switching(**MODEL | {name: value})


def test_a_list_for_a_single_number_points_to_sweep(market):
    for call in (
        lambda: sl.refit_switching([0.1, 0.2], 0.02, 0.05, 0.9, 0.9, 100),
        lambda: sl.refit_state_space(0.5, [0.1, 0.2], 100),
        lambda: sl.fit_switching(market.prices, seed=[1, 2]),
        lambda: sl.fit_state_space(**market, chartist_share=[0.1, 0.2]),
    ):
        with pytest.raises(sl.InputError, match="Use sweep"):
            call()

"""That a subject's figures and sentences say nothing untrue."""

import holoviews as hv
import numpy as np
import pytest
import scipy.stats
import xarray as xr

import sweeplab as sl
from sweeplab import views
from sweeplab.contract import Result, analysis
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import chart, charts_of, to_bokeh
from sweeplab.views.drawing.maps import PHASE_COLOURS
from sweeplab.views.summary.figures import figures_of
from sweeplab.views.summary.findings import summarise
from sweeplab.views.summary.tables import cube_tables, main_results

CRUDE = sl.assets("bundled")["CRUDE"]["prices"]


def figures(cube, **study):
    return {figure.name: figure for figure in figures_of(cube, study)}


def titles(plot):
    return [one.opts.get("plot", "bokeh").kwargs["title"] for one in charts_of(plot)]


def labelled(one, label):
    return [layer for layer in one if layer.label == label]


def wrapper(order):
    return sl.calibrate(CRUDE, drift_order=order)


@analysis({name: Result("My own", dims=("time",)) for name in ("log_price", "fundamental")})
def namesake(slope):
    return {"log_price": slope * np.arange(9.0), "fundamental": np.zeros(9)}


def test_a_wrapper_is_recognised_and_a_labelled_namesake_is_not(quiet_sweep):
    assert "drift" in figures(quiet_sweep(wrapper, {"order": [1]}))
    found = figures(quiet_sweep(namesake, {"slope": [1, 2]}))
    assert [figure.title for figure in found.values()] == ["My own", "My own"]


def test_a_two_step_kappa_is_shown_only_beside_its_random_walks(quiet_sweep):
    grid = {"prices": CRUDE, "drift_order": 2, "lag": [0, 1], "noise_ratio": [2.0, 4.0]}
    fits = quiet_sweep(sl.calibrate, grid)
    tests = quiet_sweep(sl.null_test, grid | {"resamples": 19})
    for cube in (fits, tests):
        assert not {"kappa", "beta_gamma"} & {*main_results(cube), *figures(cube)}
        headings = set(next(cube_tables(cube, cube)).rows)
        assert ("κ" in headings) == ("kappa_null_high" in headings)
        (band,) = labelled(figures(cube)["along_lag"].draw()[0], "random walks, 5–95%")
        walks = (cube if cube is tests else sl.beside_walks(cube)).sel(noise_ratio=4.0)
        np.testing.assert_allclose(band["top"], walks.kappa_null_high)


def test_a_rolling_beta_gamma_is_hollow_where_gamma_is_unidentified():
    fits = sl.calibrate_rolling(CRUDE, window=240, step=60, resamples=19)
    assert fits.gamma_unidentified.all()
    assert not fits.flagged.any()
    kappa, beta_gamma = figures(fits)["rolling"].draw()
    assert not labelled(kappa, "flagged")
    assert not labelled(beta_gamma, "estimate")
    np.testing.assert_array_equal(labelled(beta_gamma, "flagged")[0]["y"], fits.beta_gamma)


def test_a_class_average_bears_no_assets_name(quiet_sweep):
    grid = {"asset": sl.published("table3").select(["US", "UK", "EURUSD"]), "months": 2000}
    each = quiet_sweep(sl.sloppiness, grid)
    means = quiet_sweep(sl.average_sloppiness, {}, inputs=each, group_by="asset_class")
    (table,) = cube_tables(means, means)
    assert sorted(table.rows["asset_class"]) == ["currency", "index"]
    assert "index average; currency average" in figures(means)["eigenvectors"].caption
    for view in (views.spectrum, views.eigenvectors):
        assert titles(view(means, asset="US"))[0].endswith("index average")


def test_a_stable_asset_on_a_cycling_map_has_its_own_colour(quiet_sweep):
    plane = {"kappa": np.linspace(0.001, 0.05, 8), "kappa3": np.linspace(0, 1, 8)}
    cube = quiet_sweep(sl.phase, plane | {"beta": 0.4, "gamma": 4.17, "alpha": 0.2})
    own = quiet_sweep(sl.phase, {"asset": sl.published("table3").select(["US"])})
    phase = own.phase.values[0]
    assert (cube.phase == "limit cycle").all()
    assert phase.startswith("stable")
    diagram = figures(cube, assets=own)["phase"]
    assert f"not the map's for US ({phase})" in diagram.caption
    discs = [layer for layer in diagram.draw() if isinstance(layer, hv.Scatter) and not layer.label]
    assert discs[0].opts.get("style", "bokeh").kwargs["fill_color"] == PHASE_COLOURS[phase]


def test_the_benchmarks_line_is_drawn_however_far_the_models_are_from_it():
    ratios, unknown = [[1.0, 1.0], [0.4, 0.5]], np.full((2, 2), np.nan)
    arrays = {"rmse_ratio": ratios, "mae_ratio": ratios, "dm_p": unknown, "dm_absolute_p": unknown}
    contest = xr.Dataset(
        {name: (("model", "horizon"), values) for name, values in arrays.items()},
        {"model": ["random_walk", "drift"], "horizon": [1, 2], "benchmark": "random_walk"},
    )
    for one in views.forecast_ratios(contest):
        assert labelled(one, "random walk (the benchmark)")[0]["y"].tolist() == [1, 1]
        assert to_bokeh(one).y_range.end > 1


def test_a_calibrations_charts_have_names_of_their_own():
    fit = sl.calibrate(CRUDE, draws=200)
    names = [title for figure in figures(fit).values() for title in titles(figure.draw())]
    assert len({name.split(",")[0] for name in names} - {""}) == len(names) == 4


def test_the_figures_show_the_cell_that_a_finding_names(quiet_sweep, tmp_path):
    held = {"kappa3": 0.3, "beta": 0.05, "gamma": 2, "alpha": 0.2, "sigma_n": 0.04}
    grid = held | {"kappa": np.linspace(-0.05, 0.05, 6), "noise_ratio": 3.87}
    laws = quiet_sweep(sl.stationary_density, grid, tmp_path / "laws.zarr")
    assert summarise(laws)[1][0].text.endswith("at κ = −0.05.")
    assert "(κ = −0.05; " in figures(laws)["density"].caption
    exported = views.save_figures(tmp_path / "laws.zarr", tmp_path, "svg")[-1]
    assert "Shown: 2 of 6 (κ = −0.05; " in exported.read_text(encoding="utf-8")


@sl.discrete_model(states={"level": 0.0}, shocks=["e", "u"])
def hidden_level(level, e, u, *, phi, noise):
    return {"level": phi * level + 0.3 * e, "seen": level + noise * u}


def test_any_models_posterior_gets_its_parameters_and_states():
    seen = hidden_level.trajectory(phi=0.9, noise=0.5, duration=100)["seen"].values[1:]
    fit = hidden_level.posterior(seen, observed="seen", phi=scipy.stats.uniform(0, 1), noise=0.5)
    assert f"phi = {fit.phi.item():.3g} ({fit.phi_low.item():.3g} to" in summarise(fit)[1][0].text
    found = figures(fit)
    assert titles(found["marginals"].draw()) == ["Posterior of phi"]
    band, line = labelled(found["states"].draw(), "smoothed, with 95% band")
    assert band["top"] == pytest.approx(fit.level_smoothed_high.values)
    assert line["y"] == pytest.approx(fit.level_smoothed.values)


def test_an_exported_band_keeps_its_colour_across_a_gap(tmp_path):
    fit = sl.calibrate(sl.monthly_prices(CRUDE, exclude=[(2000, 2004)]), drift_order=1)
    file = views.save_figure(views.price_and_value(fit), tmp_path / "a.svg")
    # One for each stretch, and one in the legend.
    assert file.read_text(encoding="utf-8").count("fill: #0072b2; fill-opacity: 0.2") == 3


def test_a_line_named_like_an_axis_is_exported(tmp_path):
    file = views.save_figure(chart([marks.line([0, 1], [2, 3], "x")]), tmp_path / "a.svg")
    assert "<!-- x -->" in file.read_text(encoding="utf-8")


def test_a_window_that_ends_in_december_stands_over_its_own_year():
    ends = np.array([f"{year}-12-31" for year in range(2009, 2014)], "M8[ns]")
    fits = xr.Dataset({"kappa": ("time", np.arange(5.0))}, {"time": ends})
    figure = to_bokeh(plot := views.estimates_along(fits, "time", ["kappa"]))
    (dots,) = labelled(plot, "estimate")
    ticks = figure.xaxis[0].major_label_overrides
    assert [ticks[x] for x in dots["x"]] == ["2009", "2010", "2011", "2012", "2013"]


def test_each_marker_keeps_its_shape_on_paper(tmp_path):
    drawn = set()
    for shape in {"square", *map(marks.marker, range(marks.MOST_LINES))}:
        plot = chart([marks.dots([0, 1], [0, 1], marker=shape)])
        drawn.add(views.save_figure(plot, tmp_path / "a.png", size=2).read_bytes())
    assert len(drawn) == 4

import re

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from PIL import Image

import sweeplab as sl
from sweeplab import views
from sweeplab.analyses.chiarella.phase import PHASES
from sweeplab.contract import Result, analysis
from sweeplab.views.dashboard.clicked_cell import inspect_cell
from sweeplab.views.dashboard.page import Dashboard
from sweeplab.views.drawing import maps
from sweeplab.views.drawing.charts import charts_of, to_bokeh
from sweeplab.views.drawing.labels import Frame, place_names
from sweeplab.views.summary.figures import figures_of
from sweeplab.views.summary.findings import summarise


def drawn(plot, label):
    """The points of the last mark with this entry in the legend."""
    points = [layer for layer in plot if layer.label == label][-1].array()
    return points[np.isfinite(points).all(axis=1)].T


@pytest.fixture(scope="module")
def opened(study):
    return {path.stem: sl.open(path, chunks=None) for path in study.glob("*.zarr")}


def test_every_phase_has_its_own_colour():
    assert len({maps.PHASE_COLOURS[name] for name in PHASES}) == len(PHASES)


def test_the_hopf_boundary_follows_its_closed_form(opened):
    kappa, beta = drawn(views.phase_diagram(opened["phases"], gamma=4.17), "Hopf boundary")
    slope = np.where(kappa < 0, -2 * kappa, kappa)
    assert len(kappa) > 8
    assert_allclose(slope, 0.2 * (4.17 * beta - 1), atol=1e-12)


def test_an_asset_is_drawn_where_its_stability_is_the_same(opened):
    row = sl.published("table3").select(["US"])
    kappa, beta = drawn(views.phase_diagram(opened["phases"], assets=row, gamma=2.0), "asset")
    us = row["US"]
    assert_allclose([kappa[0], 2.0 * beta[0]], [us["kappa"], us["beta"] * us["gamma"]])


def test_a_study_of_published_assets_places_them_all(opened, quiet_sweep):
    table = sl.published("table5")
    study = {"assets": quiet_sweep(sl.phase, {"asset": table})}
    figure = figures_of(opened["phases"], study)[0]
    plot = figure.draw()
    kappa = np.concatenate([drawn(plot, label)[0] for label in ("asset", "asset, flagged")])
    inside = [row["kappa"] for row in table.values() if abs(row["kappa"]) < 0.19]
    assert len(inside) > 20
    assert_allclose(np.sort(kappa), np.sort(inside))
    assert "Held: κ₃ = 0.222 and α = 0.2." in figure.caption


def test_at_another_kappa_an_asset_shows_its_own_phase(quiet_sweep):
    plane = {"kappa3": np.geomspace(0.02, 4, 9), "beta": np.linspace(0, 0.2, 5)}
    stable = quiet_sweep(sl.phase, plane | {"kappa": 0.02, "gamma": 4.17, "alpha": 0.2})
    table = sl.published("table5")
    plot = views.phase_diagram(stable, assets=table)
    colour = maps.PHASE_COLOURS["two wells"]
    discs = next(m for m in plot if m.opts.get("style", "bokeh").kwargs.get("fill_color") == colour)
    wells = [row["kappa3"] for row in table.values() if row["kappa"] < 0]
    assert_allclose(0.02 * 200 ** (discs["x"] / 8), wells)
    assert "two wells" in {layer.label for layer in plot}


def test_the_names_of_crowded_points_do_not_touch():
    table = sl.published("table5")
    points = np.array([[row["kappa"], row["beta"] * row["gamma"]] for row in table.values()])
    frame = Frame(np.array([[-0.16, 0], [0.1, 2]]), (500, 370), np.zeros((0, 2)))
    spots = frame.to_pixels(points)
    ends, centres, _ = place_names(spots, list(table), frame)
    halves = 3.8 * np.array([len(name) for name in table])
    lines = spots + np.linspace(0, 1, 50)[:, None] * (ends - spots)
    for i, centre in enumerate(centres):
        gaps = np.delete(centres, i) - centre
        assert ((abs(gaps.real) > np.delete(halves, i) + halves[i]) | (abs(gaps.imag) > 12)).all()
        gaps = np.delete(lines, i, axis=1) - centre
        assert ((abs(gaps.real) > halves[i]) | (abs(gaps.imag) > 5)).all()


def test_a_new_analysis_is_shown_with_its_errors_and_caveats(quiet_sweep):
    results = {
        "half_life": Result("time to halve", "months"),
        "half_life_se": Result("its standard error", "months"),
        "horizon": Result("horizon", "months", ("horizon",)),
        "left": Result("share left", dims=("horizon",)),
        "flags": Result("caveats"),
    }

    @analysis(results)
    def halving(*, rate):
        found = {"half_life": 1 / rate, "half_life_se": 0.5, "flags": "slow" * (rate < 0.2)}
        return found | {"horizon": np.arange(5), "left": 0.5 ** (rate * np.arange(5))}

    cube = quiet_sweep(halving, {"asset": {"A": {"rate": 0.1}, "B": {"rate": 0.25}}})
    estimates, curves = (figure.draw() for figure in figures_of(cube, {}))
    assert_allclose(drawn(estimates, "± 1.96 standard errors")[1], [9.02, 10.98, 3.02, 4.98])
    assert_allclose(drawn(estimates, "flagged")[1], [10])
    assert_allclose(drawn(curves, "A, flagged")[1], 0.5 ** (0.1 * np.arange(5)))
    assert (
        summarise(cube)[1][0].text == "half_life (months) runs from 4 to 10, and is greatest at A."
    )


def test_a_histogram_is_a_density_in_the_browser_and_on_paper(opened, tmp_path):
    plot = views.monte_carlo(opened["toy"], "height", name="plain", x=1)
    heights, _ = np.histogram([210, 211, 214], 5, density=True)
    assert_allclose(plot.get(0).dimension_values(1), heights)
    colours = Image.open(views.save_figure(plot, tmp_path / "a.png", dpi=40)).getcolors(10**6)
    assert any(cells > 500 and blue > red + 50 for cells, (red, _, blue, _) in colours)


def test_the_example_spectrum_is_of_a_model_that_settles(quiet_sweep):
    model = {"kappa": 0.05, "gamma": 4.0, "alpha": 0.2, "sigma_n": 0.01, "noise_ratio": 4.0}
    cube = quiet_sweep(sl.sloppiness, model | {"beta": [0.1, 0.5, 0.7], "months": 2000})
    assert cube["decades"].notnull().to_numpy().tolist() == [True, False, False]
    captions = {figure.name: figure.caption for figure in figures_of(cube, {})}
    assert "β = 0.1" in captions["spectrum"]
    assert "β = 0.1" in captions["eigenvectors"]


def test_the_bimodality_boundary_parts_the_certain_cells(opened):
    runs = opened["runs"].sel(gamma=[4.17])
    lean = runs["beta"] - 0.21 - runs["kappa"]
    runs = runs.assign(modes=runs["modes"] * 0 + 1 + (lean > 0)).drop_vars("modes_uncertain")
    kappa, beta = drawn(
        views.phase_diagram(opened["phases"], simulation=runs), "bimodality boundary"
    )
    assert len(kappa) > 8
    assert_allclose(beta, 0.21 + kappa, atol=0.025)  # half a cell


def test_a_boundary_of_other_parameters_is_never_drawn(opened):
    phases, runs = opened["phases"], opened["runs"]
    assert drawn(views.phase_diagram(phases, simulation=runs), "bimodality boundary").size
    for change in ({"alpha": 0.3}, {"lag": 1}):
        other = runs.assign_attrs(fixed=runs.attrs["fixed"] | change)
        with pytest.raises(sl.InputError, match="no cells with this slice's parameters"):
            views.phase_diagram(phases, simulation=other)


def test_the_nullclines_solve_their_equations():
    plot = views.phase_portrait(kappa=0.05, kappa3=0.2, beta=0.4, gamma=4.0, alpha=0.2)
    for label, share_of_trend in (("δ stands still", 0), ("M stands still", 1)):
        gap, trend = drawn(plot, label)
        rate = 0.4 * np.tanh(4 * trend) - 0.05 * gap - 0.2 * gap**3
        assert_allclose(rate, share_of_trend * trend, atol=5e-4)


@pytest.mark.parametrize(
    "model", [{"kappa": -0.05}, {"kappa": 0.0}, {"kappa": 3.0, "lag": 1}, {"kappa": 0.1, "lag": 0}]
)
def test_a_portrait_of_any_model_has_finite_axes(model):
    figure = to_bokeh(views.phase_portrait(**model, beta=0.3, gamma=4.0, alpha=0.2))
    assert np.isfinite([figure.x_range.start, figure.y_range.end]).all()


def test_a_cell_of_a_cube_draws_as_the_direct_call_does(opened):
    prices = sl.assets("bundled")["EURUSD"]["prices"]
    direct = views.price_and_value(sl.calibrate(prices, asset_class="currency", drift_order=2))
    swept = views.price_and_value(opened["fits"], asset="EURUSD", drift_order=2)
    assert_allclose(
        drawn(swept, "smoothed value, 95% band"), drawn(direct, "smoothed value, 95% band")
    )
    years, log_price = drawn(swept, "price")
    assert_allclose(log_price, np.log(prices))
    assert_allclose(years, prices.index.year + prices.index.month / 12, atol=0.01)
    assert "Σ = 5.93 assumed" in to_bokeh(swept).title.text


def test_a_flagged_estimate_is_hollow(opened):
    plot = views.estimates(opened["fits"], ["gamma"], drift_order=2)
    assert_allclose(drawn(plot, "flagged")[0], opened["fits"]["gamma"].sel(drift_order=2))
    assert [layer for layer in plot if layer.label == "estimate"] == []


def test_a_view_says_what_it_needs(opened):
    with pytest.raises(sl.InputError, match="Choose it, as in drift_order=1"):
        views.price_and_value(opened["fits"], asset="EURUSD")
    with pytest.raises(sl.InputError, match="shows the results of sloppiness"):
        views.spectrum(opened["fits"])


def _grids():
    prices = sl.assets("bundled")["SP500"]["prices"]
    dividends = 0.02 * prices.rolling(60, min_periods=1).mean()
    model = {"kappa": 0.05, "beta": 0.1, "gamma": 4.0, "alpha": 0.2, "sigma_n": 0.04}
    model |= {"noise_ratio": 4.0}
    contest = {"window": 200, "horizons": 3, "models": sl.fixed(["random_walk", "drift"])}
    return {
        "trajectory": (model, {"path"}),
        "sloppiness": (model | {"months": 2000}, {"spectrum", "eigenvectors"}),
        "null_test": (
            {"prices": prices, "drift_order": [1, 2], "resamples": 19},
            {"null", "drift_order"},
        ),
        "calibrate_rolling": ({"prices": prices, "window": 200, "resamples": 19}, {"rolling"}),
        "excess_volatility": ({"prices": prices}, {"noise_ratio"}),
        "refit": (model | {"observations": 200, "seed": range(9)}, {"monte_carlo"}),
        "fit_state_space": (
            {"prices": prices, "dividends": dividends, "beta": 2.0, "resamples": 100},
            {"fundamental", "beliefs"},
        ),
        "fit_switching": ({"prices": prices}, {"regimes", "reaction"}),
        "compare_forecasts": ({"prices": prices, **contest}, {"forecasts"}),
    }


def check_figures(cube, expected):
    figures = figures_of(cube, {})
    assert {figure.name for figure in figures} == expected
    for figure in figures:
        chart = charts_of(figure.draw())[0]
        assert any(len(layer) > 1 for layer in chart)
        assert not any("_" in layer.label for layer in chart)
        assert to_bokeh(chart).renderers
    sentences = [finding.text for finding in summarise(cube)[1]]
    assert sentences
    assert not re.search(r"\bnan\b|None|has no value", " ".join(sentences))


@pytest.mark.parametrize(
    "name",
    [
        "trajectory",
        "sloppiness",
        "null_test",
        "calibrate_rolling",
        "excess_volatility",
        "refit",
        "fit_state_space",
        "fit_switching",
        "compare_forecasts",
    ],
)
def test_each_analysis_has_its_figures_and_findings(name, quiet_sweep):
    grid, expected = _grids()[name]
    check_figures(quiet_sweep(getattr(sl, name), grid), expected)


def test_an_assessment_has_its_figure(quiet_sweep):
    fit = quiet_sweep(sl.calibrate, {"asset": sl.assets("bundled").select(["SP500"])})
    check_figures(quiet_sweep(sl.assess_mispricing, {"resamples": 49}, inputs=fit), {"densities"})


def test_explorations_have_their_figures_and_findings():
    @sl.batched
    def plane(u, v):
        return {"height": 3 * u + v}

    ranges, quietly = {"u": (0, 1), "v": (0, 1)}, {"workers": 1, "progress": False}
    indices = sl.sensitivity(plane, ranges, samples=256, **quietly)
    check_figures(indices, {"indices"})
    assert_allclose(drawn(views.sensitivity_indices(indices), "alone")[0], [0.9, 0.1], atol=0.02)
    assert "uncertain" not in summarise(indices)[1][0].text
    wide = indices.assign(total_order_high=indices["total_order_high"] + 1)
    assert "Its lead over v is uncertain" in summarise(wide)[1][0].text
    idle = indices.assign(rank=indices["rank"] * np.nan)
    assert not any("depends most" in finding.text for finding in summarise(idle)[1])
    regions = sl.refine(plane, ranges, "height", level=2, start=8, resolution=32, **quietly)
    check_figures(regions, {"boundaries"})


def test_figures_are_saved_for_a_paper_with_labels_as_typed(opened, hostile, tmp_path):
    plot = views.slice_plot(opened["toy"], "height", "x", "name")
    svg, pdf, png = (views.save_figure(plot, tmp_path / f"a.{s}") for s in ("svg", "pdf", "png"))
    assert "<img" not in svg.read_text(encoding="utf-8")
    assert "&lt;/script&gt;&lt;img src=x" in svg.read_text(encoding="utf-8")
    assert pdf.read_bytes().startswith(b"%PDF")
    assert b"/Type3" not in pdf.read_bytes()
    colours = {colour[:3] for _, colour in Image.open(png).getcolors(10**6)}
    assert {(0xCC, 0x33, 0x11), (0x8D, 0x94, 0x9C)} <= colours  # failed and diverged
    with pytest.raises(sl.InputError, match="The choices are: pdf, svg, png"):
        views.save_figure(plot, tmp_path / "a.docx")


def test_all_of_a_cubes_figures_are_saved(study, tmp_path):
    saved, _ = views.save_figures(study / "phases.zarr", tmp_path / "new", "svg")
    assert saved == tmp_path / "new/phases-phase.svg"
    assert "stable spiral" in saved.read_text(encoding="utf-8")


def test_a_refined_map_of_text_can_be_explored(tmp_path):
    @sl.batched
    def side(u, v):
        return {"side": np.where(u > v, "below", "above")}

    ranges = {"u": (0, 1), "v": (0, 1)}
    found = sl.refine(side, ranges, "side", start=4, resolution=8, workers=1, progress=False)
    found.to_netcdf(tmp_path / "map.nc", engine="h5netcdf")
    legend = Dashboard(tmp_path, {"tab": "explore"}).explorer.plot.object.legend[0]
    assert [item.label.value for item in legend.items] == ["above", "below"]


def test_a_phase_borrows_the_noise_of_its_own_asset(opened, quiet_sweep):
    phases = quiet_sweep(sl.phase, {}, inputs=opened["fits"])
    where = {"asset": "EURUSD", "drift_order": 1}
    found = inspect_cell(phases.sel(where), [opened["fits"]])
    sigma_n = float(opened["fits"]["sigma_n"].sel(where))
    assert f"assume σN = {sigma_n:.3g} and Σ = 5.93" in found.caveats[-1]
    assert len(found.charts) == 4


def test_logarithmic_colours_are_numbered_on_paper(tmp_path):
    cube = xr.Dataset({"z": (("a", "b"), [[0.001, 1], [10, 1000]])})
    saved = views.save_figure(views.slice_plot(cube, "z", "a", "b"), tmp_path / "a.svg")
    words = re.findall(r"<!-- (.*) -->", saved.read_text(encoding="utf-8"))
    assert "0.01" in words
    assert not any("$" in word for word in words)

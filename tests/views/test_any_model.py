"""Views of the cubes of any model."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweeplab as sl
from sweeplab import views
from sweeplab.errors import InputError
from sweeplab.views.dashboard.clicked_cell import inspect_cell
from sweeplab.views.dashboard.opening import first_result
from sweeplab.views.drawing.charts import charts_of, to_bokeh
from sweeplab.views.drawing.maps import ATTRACTOR_COLOURS
from sweeplab.views.subjects.cell_paths import paths_of
from sweeplab.views.summary.figures import figures_of
from sweeplab.views.summary.findings import summarise


@sl.discrete_model(states={"x": 0.2})
def logistic(x, *, r):
    return {"x": r * x * (1 - x)}


# Its names are all Chiarella's. Without noise, `price` rests at ±√kappa.
@sl.continuous_model(states={"price": 0.0, "trend": 0.0}, shocks=["dw"])
def namesake(price, trend, dt, dw, *, kappa, beta=1.0, sigma_n=0.3):
    return {
        "price": (kappa * price - price**3) * dt + sigma_n * dw,
        "trend": beta * (price - trend) * dt,
        "value": 2 * price,
        "mispricing": -price,
    }


@pytest.fixture(scope="module")
def route(quiet_sweep):
    return quiet_sweep(logistic.phase, {"r": [2.8, 3.2, 3.5, 3.9, 4.0, 4.5]}).compute()


@pytest.fixture(scope="module")
def wells(quiet_sweep):
    grid = {"kappa": [-1.0, 0.25, 1.0], "start_price": [-0.5, 0.0, 0.5]}
    return quiet_sweep(namesake.phase, grid).compute()


def option(plot, name):
    return plot.opts.get(backend="bokeh").kwargs[name]


def layer(plot, label):
    return next(one for one in plot if one.label == label)


def findings(cube):
    return " ".join(finding.text for finding in summarise(cube)[1])


def figure_names(cube):
    figures = figures_of(cube, {"cube": cube})
    for figure in figures:
        assert all(to_bokeh(chart).renderers for chart in charts_of(figure.draw()))
    return [figure.name for figure in figures]


def test_the_orbit_diagram_holds_the_logistic_maps_cycles_and_exponents(route):
    orbits, exponents = views.orbit_diagram(route)
    place, value = next(iter(orbits)).array().T
    two_cycle = (4.2 + np.array([-1, 1]) * np.sqrt(0.2 * 4.2)) / 6.4
    np.testing.assert_allclose(np.unique(value[place == 0].round(7)), 1 - 1 / 2.8, atol=1e-6)
    np.testing.assert_allclose(np.unique(value[place == 1].round(7)), two_cycle, atol=1e-6)
    assert [one.label for one in orbits][1:] == ["fixed point", "cycle", "chaos", "diverged"]
    drawn = list(exponents)[1].array()[:, 1]
    np.testing.assert_allclose(drawn[[0, 4]], np.log([0.8, 2]), rtol=0.02)
    assert first_result(route) == "x_orbit"
    assert figure_names(route) == ["orbits"]
    assert "from fixed point to cycle between 2.8 and 3.2" in findings(route)


def test_a_phase_keeps_its_colour_and_coexistence_is_marked(route, wells):
    for cube in (route, route.isel(r=[3, 5]), wells):
        plot = views.phase_diagram(cube)
        for phase in np.unique(cube["phase"]):
            assert option(layer(plot, phase), "fill_color") == ATTRACTOR_COLOURS[phase]
    marked = list(plot)[-2].array()
    assert sorted(marked[:, 0]) == [1, 1, 1, 2, 2, 2]  # the columns with two wells
    assert list(plot)[-1].label == "depends on the start"
    assert option(plot, "xlabel") == "kappa"
    assert first_result(wells) == "phase"
    assert "coexist in 6 cells" in findings(wells)


@pytest.mark.parametrize("start", [-0.5, 0.0, 0.5])
def test_a_cells_path_has_its_parameters_and_start_and_no_noise(wells, start):
    cell = wells.sel(kappa=0.25, start_price=start)
    paths = paths_of(cell)
    assert paths.first.series["price"][0] == pytest.approx(start, abs=1e-5)
    np.testing.assert_allclose(paths.last.series["price"], float(cell["price_min"]), atol=1e-9)
    assert {round(path.series["price"][-1], 6) for path in paths.others} == {-0.5, 0.5}
    assert paths.notes == ()
    x, y = (
        layer(views.portrait(wells, kappa=0.25, start_price=start), "trend stands still").array().T
    )
    np.testing.assert_allclose(x, y, atol=1e-9)


def test_a_map_of_one_state_gets_its_return_map(route):
    plot = views.portrait(route, r=3.9)
    assert option(plot, "ylabel") == "next x"
    x, y = layer(plot, "in the long run").array()[:-1].T
    np.testing.assert_allclose(y, 3.9 * x * (1 - x))
    assert np.ptp(x) > 0.8
    assert inspect_cell(route.sel(r=4.5)).charts


def test_chiarellas_views_leave_a_model_with_its_names_alone(quiet_sweep):
    paths = quiet_sweep(namesake.trajectory, {"kappa": [1.0], "duration": 50.0, "seed": 3})
    laws = quiet_sweep(namesake.simulate, {"kappa": [-1.0, 0.3], "duration": 5000.0, "seed": 3})
    assert figure_names(paths) == ["path"]
    assert figure_names(laws)[::5] == ["price_std", "density"]
    assert "log" not in findings(paths) + findings(laws)
    np.testing.assert_array_equal(
        next(iter(views.path_plot(paths, of="value"))).array()[:, 1], paths["value"][0]
    )
    bins, density = list(views.density_plot(laws, of="mispricing", kappa=-1.0))[1].array().T
    assert np.trapezoid(density, bins) == pytest.approx(1, abs=0.01)
    found = inspect_cell(laws.sel(kappa=-1.0))
    labels = [option(chart, "xlabel") for chart in found.charts]
    assert labels == ["price", *["time"] * 3, "price", "value", "mispricing", "trend"]
    noisy = paths_of(laws.sel(kappa=-1.0)).first.series["price"]
    assert noisy.std() == pytest.approx(float(laws["price_std"][0]), rel=0.25)


def test_a_models_hessian_gets_its_spectrum(quiet_sweep):
    grid = {"kappa": [-1.0, -2.0], "duration": 500.0, "of": "trend"}
    cube = quiet_sweep(namesake.sloppiness, grid)
    assert figure_names(cube) == ["decades", "spectrum", "eigenvectors"]
    assert "σN" not in findings(cube)
    titles = [option(chart, "title") for chart in inspect_cell(cube.isel(kappa=0)).charts]
    assert titles[0].startswith("Portrait")
    assert titles[-1].startswith("Spectrum")


def changed(cube, **parts):
    return cube.assign_attrs(model=json.dumps(json.loads(cube.attrs["model"]) | parts))


def test_damaged_equations_cost_only_the_path(route, hostile):
    long = [["symbol", "x"], *(["sin", i] for i in range(2000))]
    damaged = [
        *(route.assign_attrs(model=text) for text in ("", "[" * 10**5, hostile[0], 7, {"a": []})),
        changed(route, name=hostile[0]),
        changed(route, time="x" * 10**5),
        changed(route, nodes=[["__import__", "os"]]),
        changed(route, nodes=long, changes={"x": 2000}),
        changed(route, parameters={"r": None, "unrecorded": 1.0}),
    ]
    for cube in damaged:
        found = inspect_cell(cube.sel(r=3.2))
        assert ("period", "2") in found.facts
        [notice] = found.caveats
        assert notice.startswith("No path: ")
        assert len(notice) < 250
    assert figure_names(damaged[2]) == ["orbits"]
    assert "equations are damaged" in findings(damaged[2])


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    kappa=st.floats(allow_nan=False),
    period=st.floats(),
    exponent=st.floats(),
    phase=st.sampled_from(["cycle", "chaos"]),
)
def test_no_stored_number_makes_a_click_fail_or_run_on(wells, kappa, period, exponent, phase):
    cell = wells.isel(kappa=0, start_price=2).assign_coords(kappa=kappa)
    found = inspect_cell(cell.assign(period=period, lyapunov=exponent, phase=phase))
    assert len(found.charts) == 4


def test_a_stiff_cell_is_cut_short(wells):
    cell = wells.isel(kappa=0, start_price=2).assign_coords(kappa=-1e9)
    assert "cut short" in paths_of(cell.assign(phase="cycle", period=100.0)).notes[0]


def test_mistakes_name_their_remedy(route):
    with pytest.raises(InputError, match="Choose it, as in r="):
        views.portrait(route)
    with pytest.raises(InputError, match="series"):
        views.orbit_diagram(route, of="y")
    with pytest.raises(InputError, match="Sweep a parameter"):
        views.orbit_diagram(logistic.phase(r=3.2))
    with pytest.raises(InputError, match="do not record one number for r"):
        views.portrait(logistic.phase(r=3.2))

"""The lab from a study file, and its figures and sentences."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import sweeplab as sl
from sweeplab import views
from sweeplab.errors import InputError
from sweeplab.studies.loading import load_study
from sweeplab.studies.running import run_study
from sweeplab.views.dashboard.page import Dashboard
from sweeplab.views.drawing import scatters
from sweeplab.views.drawing.charts import charts_of, to_bokeh
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import read_slice
from sweeplab.views.reading.wording import selection
from sweeplab.views.summary.figures import figures_of
from sweeplab.views.summary.findings import summarise

MODEL = """
import numpy as np, sweeplab as sl

@sl.batched
def plane(a, b, kind="x", seed=0):
    noise = 0.01 * np.sin(12345.678 * np.multiply.outer(seed + 0 * a, [1, 2.1]) ** 1.5)
    y = 3 * a + b + noise[:, 0]
    return {"y": y, "z": a - b + noise[:, 1], "path": np.outer(a, [0, 1, 2]) + b[:, None]}
"""
STUDY = """
[sweeps.points]
analysis = "lab_model.py:plane"
grid.point.samples = 512
grid.point.design = { a = [0, 1], b = [0, 1], kind = ["x", "y"], seed = [0, 1000000, "integer"] }

[sensitivities.paths]
analysis = "lab_model.py:plane"
bounds = { a = [0, 1], b = { distribution = "uniform", loc = 0, scale = 1 } }
outputs = "path"
samples = 256

[boundaries.edge]
analysis = "lab_model.py:plane"
ranges = { a = [0, 1], b = [0, 1] }
result = "z"
level = 0
start = 8
resolution = 16

[importances.ranking]
inputs = "points"
result = "y"

[regions.high]
inputs = "points"
condition = "(y > 2.5) & (z > -9)"

[matches.fit]
analysis = "lab_model.py:plane"
bounds = { a = [0, 1], b = [0, 1] }
target = { y = 2.0, z = 0.0 }
samples = 64
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "lab_model.py").write_text(MODEL)
    (folder / "lab.toml").write_text(STUDY)
    return folder


@pytest.fixture(scope="module")
def results(folder):
    steps = run_study(load_study(folder / "lab.toml"), str(folder / "out"), workers=1)
    return {step.name: step.result for step in steps}


def test_each_section_of_a_study_gives_its_functions_result(results, folder):
    assert_allclose(results["paths"].total_order[0, 0], [0, 0.5, 0.8], atol=0.02)
    assert_allclose(results["edge"].area_share, 0.5, atol=0.05)
    assert_allclose(results["ranking"].first_order, [0.9, 0.1, 0], atol=0.02)
    assert results["high"].box.item().startswith("a ≥ 0.")
    assert_allclose(results["fit"].estimate, 0.5, atol=0.005)
    xr.testing.assert_equal(xr.load_dataset(folder / "out/fit.nc"), results["fit"])


@pytest.mark.parametrize(
    ("name", "figure", "words"),
    [
        ("points", "importance", "y depends on a (90%) and b ("),
        ("paths", "indices", "path depends most on a"),
        ("edge", "boundaries", "% to "),
        ("ranking", "importance", "No effect of kind is seen in 512 cells"),
        ("high", "region", "That box holds"),
        ("fit", "match", "The estimates are a = 0.5"),
    ],
)
def test_each_has_its_figure_and_its_sentence(results, tmp_path, name, figure, words):
    plot = next(f for f in figures_of(results[name], {}) if f.name == figure).draw()
    assert all(to_bokeh(chart).renderers for chart in charts_of(plot))
    assert views.save_figure(plot, tmp_path / "figure.svg").stat().st_size
    assert words in " ".join(finding.text for finding in summarise(results[name])[1])


def test_a_design_is_drawn_against_its_parameters(results, folder):
    cube = results["points"]
    panels = charts_of(views.slice_plot(cube, "y"))
    assert [to_bokeh(panel).xaxis[0].axis_label for panel in panels] == ["a", "b", "kind"]
    assert_allclose(next(iter(panels[1])).array(), np.c_[cube.b, cube.y])
    plane = views.slice_plot(cube, "y", "a", "b")
    assert sum(len(layer) for layer in plane) == 512

    explorer = Dashboard(folder / "out", {"cube": "points", "against": "b"}).explorer
    assert explorer.plot.object.xaxis[0].axis_label == "b"
    assert f"(a = {cube.a[7].item():.4g}, b = " in selection(cube.isel(point=7))
    piece = read_slice(cube, explorer.choices.view)
    assert scatters.nearest(piece, cube.b[7].item(), cube.y[7].item(), "b") == 7


def test_part_of_a_large_design_still_fills_its_space(results):
    part = cubes.thinned(results["points"], 256)
    assert_allclose([part.a.mean(), part.b.mean()], 0.5, atol=0.01)


def test_a_grid_says_which_axes_matter():
    grid = {"a": [0, 1, 2], "b": [0, 1, 2]}
    cube = sl.sweep(lambda a, b: {"y": 3 * a + b}, grid, workers=1, progress=False)
    assert summarise(cube)[1][1].text.startswith("y depends on a (90%) and b (10%)")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('inputs = "points"\nresult', "result", "Name that with inputs"),
        ('result = "y"', 'reslt = "y"', "Did you mean 'result'"),
        ("target = { y = 2.0, z = 0.0 }", "", "target"),
        (
            "a = [0, 1], b = [0, 1] }\ntarget",
            'a = ["x", "y"], b = [0, 1] }\ntarget',
            "needs a range",
        ),
        ("samples = 512", "sample = 512", "Did you mean 'samples'"),
    ],
)
def test_a_mistake_in_a_study_is_found_before_it_runs(folder, old, new, message):
    (folder / "wrong.toml").write_text(STUDY.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_study(folder / "wrong.toml")

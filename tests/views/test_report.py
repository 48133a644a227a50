import html
import json
import re
import shutil
import sys

import numpy as np
import pytest
from bokeh.resources import Resources

import sweeplab as sl
from sweeplab.errors import StoreError
from sweeplab.views import report, write_report
from sweeplab.views.dashboard.page import Dashboard
from sweeplab.views.summary.figures import figures_of
from sweeplab.views.summary.findings import summarise


def words(file):
    page = file.read_text(encoding="utf-8")
    return html.unescape(
        re.sub(
            r"(?s)<script.*?</script>|<[^>]+>",
            " ",
            page[page.index("<body>") : page.index("</main>")],
        )
    )


def sentences(path):
    return " ".join(finding.text for finding in summarise(sl.open(path, chunks=None))[1])


def test_findings_agree_with_plain_xarray(study):
    cycling = 100 * float((sl.open(study / "phases.zarr")["phase"] == "limit cycle").mean())
    assert f"limit cycle in {cycling:.0f}%" in sentences(study / "phases.zarr")
    fits = sl.beside_walks(sl.open(study / "fits.zarr").sel(drift_order=2))
    above = int((fits.kappa > fits.kappa_null_high).sum())
    assert f"value, lies above 95% of random walks in {above} of 2" in sentences(
        study / "fits.zarr"
    )
    toy = sentences(study / "toy.zarr")
    assert "height runs from 0 to 234, and is greatest at name = plain, x = 3, seed = 2" in toy
    assert "3 of 36 cells failed" in toy


def test_each_model_has_its_own_findings(study):
    fits = sl.open(study / "fits.zarr", chunks=None).rename(drift_order="model")
    fits = fits.assign_coords(model=["cubic", "linear"]).assign_attrs(axes=["asset", "model"])
    for model, finding in zip(("cubic", "linear"), summarise(fits)[1], strict=False):
        one = sl.beside_walks(fits.sel(model=model))
        above = int((one.kappa > one.kappa_null_high).sum())
        assert finding.text.startswith(f"At model = {model}: ")
        assert f"value, lies above 95% of random walks in {above} of 2" in finding.text


def test_a_class_average_counts_once(quiet_sweep):
    grid = {"asset": sl.published("table3").select(["US", "UK", "EURUSD"]), "months": 2000}
    each = quiet_sweep(sl.sloppiness, grid)
    means = quiet_sweep(sl.average_sloppiness, {}, inputs=each, group_by="asset_class")
    assert " 2 averages." in summarise(means)[1][1].text


def test_findings_leave_out_cells_that_are_not_done(with_states):
    found = sentences(with_states("toy", 0, np.s_[:, 3]))
    assert "height runs from 0 to 224" in found
    assert "9 of 36 cells are pending" in found
    fits = sl.open(with_states("fits", 0, np.s_[:, 1]), chunks=None)
    assert "holds for the other cells only" in summarise(fits)[1][0].text
    assert "At drift order = 1" in summarise(fits)[1][1].text
    assert "Slice: drift order = 1" in figures_of(fits, {})[0].caption


@pytest.mark.parametrize(
    ("name", "state", "region", "expected"),
    [
        ("fits", 0, ..., "4 of 4 cells are pending"),
        ("runs", 2, ..., "162 of 162 cells failed"),
        ("phases", 0, np.s_[3:], "108 of 162 cells are pending"),
    ],
)
def test_an_unfinished_or_failed_cube_shows_what_it_has(with_states, name, state, region, expected):
    path = with_states(name, state, region)
    assert write_report(path) == path.with_suffix(".html")
    assert expected in words(path.with_suffix(".html"))
    assert Dashboard(path, {"tab": "explore"}).explorer.plot.object is not None


def never(x):
    raise ValueError("no" if x else "never")


def odd(x):
    return {"z": 1j * x, "on": np.datetime64("2020-01-31"), "far": np.inf, "gap": np.nan}


@pytest.mark.parametrize(
    ("analysis", "values", "expected"),
    [(never, [0, 1], "2 of 2 cells failed"), (odd, [1, 10, 100], "far is ∞"), (odd, 1, "1 cell")],
)
def test_cubes_of_one_axis_or_none(analysis, values, expected, quiet_sweep, tmp_path):
    quiet_sweep(analysis, {"x": values}, path := tmp_path / "a.zarr")
    assert expected in words(write_report(path))
    for result in sl.open(path).data_vars if values == [1, 10, 100] else ["status"]:
        assert (
            Dashboard(path, {"result": result, "tab": "explore"}).explorer.plot.object is not None
        )


def test_a_stale_url_keeps_what_still_applies(study):
    query = {"cube": "toy", "result": "gone", "x": "seed", "y": "seed", "at.x": "9", "at.name": "?"}
    view = Dashboard(study, query).explorer.choices.view
    assert (view.result, view.x, view.y, view.at) == ("height", "seed", "name", {"x": 2})


def test_a_report_keeps_to_its_size_and_says_what_it_left_out(study, tmp_path, monkeypatch):
    shutil.copytree(study / "toy.zarr", tmp_path / "toy.zarr")
    (tmp_path / "wide.csv").write_text(("<" * 400 + ",<" * 10 + "\n") * 300)
    tables = [{"name": "A wide table", "file": "wide.csv"}]
    (tmp_path / "study.json").write_text(json.dumps({"tables": tables}))
    most = len("".join(Resources(mode="inline", components=["bokeh"]).js_raw).encode()) + 40_000
    monkeypatch.setattr(report, "_MOST_BYTES", most)
    file = write_report(tmp_path)
    assert most - 30_000 < file.stat().st_size < most + 1000
    assert re.search(r"Left out to keep this file small: .*\(toy\); A wide table", words(file))


def test_a_large_cube_is_sampled_and_says_so(quiet_sweep, tmp_path):
    @sl.batched
    def waves(x, y):
        return {"height": np.sin(x * y)}

    quiet_sweep(waves, {"x": np.arange(600.0), "y": np.arange(600.0)}, tmp_path / "a.zarr")
    file = write_report(tmp_path / "a.zarr")
    assert file.stat().st_size < 3_000_000
    assert "evenly spaced cells of 360,000" in words(file)
    assert "One in 3 values of x is shown" in words(file)


def test_the_code_that_a_cube_names_is_not_imported(study, tmp_path, monkeypatch):
    path = shutil.copytree(study / "phases.zarr", tmp_path / "a.zarr")
    root = json.loads((path / "zarr.json").read_text(encoding="utf-8"))
    root["attributes"]["analysis"] = "named_by_a_cube.run"
    (path / "zarr.json").write_text(json.dumps(root))
    (tmp_path / "named_by_a_cube.py").write_text("def run(): ...")
    monkeypatch.syspath_prepend(tmp_path)
    assert "named_by_a_cube.run" in words(write_report(path))
    Dashboard(path, {"at.kappa": "-0.1", "at.beta": "0", "at.gamma": "2"})
    assert "named_by_a_cube" not in sys.modules


def test_a_path_that_is_no_cube_gets_a_clear_message(study, tmp_path):
    with pytest.raises(StoreError, match="There is nothing at"):
        write_report(tmp_path / "absent")
    for path in (tmp_path, study / "table.csv"):
        with pytest.raises(StoreError, match="is not a cube, and holds none"):
            write_report(path)
    with pytest.raises(sl.InputError, match="is a folder"):
        write_report(study, tmp_path)


@pytest.mark.parametrize(
    ("about", "message"),
    [("{", "is damaged"), ('{"tables": [{"name": "t", "file": "../x.csv"}]}', "lies outside")],
)
def test_a_study_file_cannot_reach_outside_its_folder(with_states, about, message):
    folder = with_states("toy", 1).parent
    (folder / "study.json").write_text(about)
    with pytest.raises(StoreError, match=message):
        write_report(folder)


def test_a_damaged_chunk_is_explained(with_states):
    path = with_states("toy", 1)
    for chunk in (path / "height").glob("c*"):
        chunk.write_bytes(chunk.read_bytes()[:-1] + b"?")
    with pytest.raises(StoreError, match="sweeplab repair"):
        write_report(path)
    assert Dashboard(path).explorer.plot.object is None


def test_each_cause_of_failure_is_quoted_once(quiet_sweep):
    def frail(x):
        if x > 5:
            raise ValueError(f"{x} is too large")
        return {"y": 1 / x}

    assert summarise(quiet_sweep(frail, {"x": range(9)}))[1][0].text == (
        "4 of 9 cells failed. 3 × ValueError: 6 is too large (first at x = 6). "
        "1 × ZeroDivisionError: division by zero (first at x = 0)."
    )


def test_an_unfinished_cube_opens_where_something_is_done(with_states):
    page = Dashboard(with_states("toy", 0, np.s_[:, :, 1:]))
    assert page.explorer.choices.view.at == {"seed": 0}


def test_the_remedy_for_pending_cells_holds_for_combinations_never_asked_for(quiet_sweep, tmp_path):
    path, held = tmp_path / "phases.zarr", {"gamma": 4, "alpha": 0.2}
    for value in (0.1, 0.2, 0.2):
        quiet_sweep(sl.phase, held | {"kappa": [value], "beta": [value]}, path)
    assert "2 of 4 cells are pending" in sentences(path)
    assert "a grid that holds every value of its axes" in sentences(path)
    quiet_sweep(sl.phase, held | {"kappa": [0.1, 0.2], "beta": [0.1, 0.2]}, path)
    assert "pending" not in sentences(path)


def test_the_dashed_trend_response_is_not_passed_off_as_the_fitted_one(study):
    fits = sl.open(study / "fits.zarr", chunks=None)
    assert fits["gamma_unidentified"].all()
    captions = {figure.name: figure.caption for figure in figures_of(fits, {})}
    assert "not the dashed one" in captions["trend_response"]

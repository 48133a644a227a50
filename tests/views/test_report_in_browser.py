"""The report as its readers meet it: in Chromium, on a phone, and on paper."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import sweeplab as sl
from sweeplab import views
from sweeplab.studies.catalogue import find_study
from sweeplab.views.subjects import calibration, entries
from tests.views.browsing import command

DRAWN = """() => Bokeh.documents.every(document => document.is_idle) &&
  Bokeh.documents.length == document.querySelectorAll("figure script").length"""
PLOTS = "[...Bokeh.index.query(view => view.model.type == 'Figure')]"
A4_WIDTH = 595  # points


@pytest.fixture
def visit(browser):
    """Open a report. Any error of a script fails the test."""
    pages, faults = [], []

    def open_page(file, width=1280, **options):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 800}, **options))
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(file.resolve().as_uri())
        page.wait_for_function(DRAWN)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def printed(page, file, *options):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    page.pdf(path=file, format="A4")
    return subprocess.check_output(["pdftotext", *options, file, "-"], encoding="utf-8")


def squeezed(text):
    return re.sub(r"\s", "", text)


@pytest.fixture(scope="module")
def calibration_report(tmp_path_factory):
    """The bundled study, whose tables have up to 16 columns, for two assets."""
    folder = tmp_path_factory.mktemp("calibration")
    assets = 'asset={ assets = "bundled", only = ["CADUSD", "CRUDE"] }'
    small = "--set", assets, "--set", "resamples=19", "--workers", 1
    assert command("run", find_study("calibration"), "--out", folder, *small) == 0
    return folder / "report.html"


def test_every_heading_cell_and_legend_is_printed(visit, calibration_report, tmp_path):
    page = visit(calibration_report)
    text = squeezed(printed(page, tmp_path / "a.pdf", "-raw"))
    cards = page.locator("section:has(table)").all()
    assert len(cards) == 8
    titles = [squeezed(card.locator("h3").inner_text()) for card in cards]
    starts = [text.index(title) for title in titles]
    for card, start, end in zip(cards, starts, [*starts[1:], None], strict=True):
        for words in card.locator("th, td").all_inner_texts():
            assert squeezed(words) in text[start:end]
    legends = page.locator(".bk-Legend .bk-label").all_inner_texts()
    assert legends
    assert all(text.count(squeezed(entry)) >= legends.count(entry) for entry in legends)


@pytest.mark.parametrize("width", [390, 1280])
def test_nothing_overruns_the_paper(visit, study, tmp_path, width):
    shutil.copytree(study / "phases.zarr", tmp_path / "phases.zarr")
    names = [f"column_number_{i}" for i in range(60)]
    table = pd.DataFrame(np.arange(1, 181).reshape(3, 60) * 2.52e-5, columns=names)
    table.to_csv(tmp_path / "wide.csv", index=False)
    (tmp_path / "study.json").write_text('{"tables": [{"name": "Wide", "file": "wide.csv"}]}')
    page = visit(views.write_report(tmp_path), width)
    text = squeezed(printed(page, tmp_path / "a.pdf", "-raw"))
    assert all(words in text for words in (*names, "2.52e−05", "Hopfboundary"))

    boxes = re.findall(r'xMax="([\d.]+)"', printed(page, tmp_path / "a.pdf", "-bbox"))
    assert max(map(float, boxes)) < A4_WIDTH - 30
    # The charts are drawn again for the paper: they must be there, with text of 7 pt or more.
    words = re.findall(
        r'yMin="(.*?)".*yMax="(.*?)">([^<]*)', printed(page, tmp_path / "a.pdf", "-bbox")
    )
    heights = [float(bottom) - float(top) for top, bottom, word in words if word == "−0.05"]
    assert min(heights) >= 7
    subprocess.run(["pdftoppm", "-r", "30", "-png", "a.pdf", "page"], cwd=tmp_path, check=True)
    sheets = np.concatenate([Image.open(png) for png in tmp_path.glob("page*.png")])
    assert (np.ptp(sheets, axis=-1) > 60).sum() > 10_000  # the map's colours, a tenth of a page
    # Chromium hides an overrun by shrinking the whole page, so the layout is measured too.
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") <= 703
    for figure in page.locator("figure").all():
        caption = figure.locator("figcaption").bounding_box()
        for chart in figure.locator(".bk-Figure").all():
            assert (box := chart.bounding_box())["y"] + box["height"] <= caption["y"] + 1


def test_on_a_phone_charts_are_legible_and_a_swipe_scrolls(visit, study):
    page = visit(views.write_report(study, study.parent / "phone.html"), 390, has_touch=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert min(page.evaluate(f"{PLOTS}.map(plot => plot.frame.bbox.width)")) > 150
    # A title that was wrapped has room for all its lines, and no more.
    lines = "plot.model.title.text.split('\\n').length"
    assert page.evaluate(f"{PLOTS}.some(plot => {lines} > 2)")
    slack = f"plot.frame.bbox.top - Math.max(10 + 15 * {lines}, 30)"
    page.wait_for_function(f"{PLOTS}.every(plot => Math.abs({slack}) <= 5)")

    ranges = f"{PLOTS}.map(({{model}}) => [model.x_range.start, model.y_range.start])"
    page.locator(".bk-Figure").first.evaluate("chart => chart.scrollIntoView()")
    before, top = page.evaluate(ranges), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for kind, y in [("touchStart", 350), *(("touchMove", y) for y in range(330, 100, -20))]:
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function(f"scrollY > {top + 100}")
    assert page.evaluate(ranges) == before


def test_crowded_names_are_placed_anew_on_a_phone(visit, study, quiet_sweep, tmp_path):
    shutil.copytree(study / "phases.zarr", tmp_path / "phases.zarr")
    quiet_sweep(sl.phase, {"asset": sl.published("table3")}, tmp_path / "published.zarr")
    page = visit(views.write_report(tmp_path), 390)
    boxes = page.evaluate(
        """() => {
          const text = Bokeh.index.query_one(view => view.glyph?.model.type == "Text").glyph
          return text.labels.map((label, i) => {
            const {width, height} = label.size()
            const share = {left: 0, center: 0.5, right: 1}[text.text_align.get(i)]
            return [text.sx[i] + (0.5 - share) * width, text.sy[i], width, height]
          })
        }"""
    )
    centres, sizes = np.split(np.array(boxes), 2, axis=1)
    assert len(centres) > 15
    # Each box holds a space at either end, and some room above and below its letters.
    overlap = np.abs(centres[:, None] - centres) < (sizes[:, None] + sizes) / 2 - [4, 2]
    assert overlap.all(axis=2).sum() == len(centres)  # each with itself


def test_a_heading_sorts_all_of_a_subjects_2000_rows(visit, study, tmp_path, monkeypatch):
    values = np.random.default_rng(0).permutation(np.r_[np.arange(-999.0, 1000) * 1000, np.nan])
    rows = pd.DataFrame({"name": [f"share {i}" for i in range(2000)], "value": values})
    listing = entries.Listing(("em_iterations",), title="Shares", rows=lambda cube: rows)
    monkeypatch.setattr(calibration, "ENTRIES", [listing])
    page = visit(views.write_report(study / "fits.zarr", tmp_path / "a.html"))
    for is_ascending in (True, False):
        page.get_by_role("button", name="value").press("Enter")
        expected = rows.sort_values("value", ascending=is_ascending)["name"].tolist()
        assert page.locator("td:first-child").all_text_contents() == expected
    page.locator("th").first.click()
    assert page.locator("td:first-child").all_text_contents() == rows["name"].tolist()


def namesakes(kappa, seed):
    walk = np.random.default_rng(seed).standard_normal(20).cumsum()
    return {"log_price": walk, "fundamental": 0 * walk, "kappa_hat": walk[0], "kappa_true": kappa}


def test_results_named_like_ours_get_the_general_report(visit, quiet_sweep, tmp_path):
    quiet_sweep(namesakes, {"kappa": [0.1, 0.2], "seed": range(3)}, tmp_path / "own.zarr")
    page = visit(views.write_report(tmp_path / "own.zarr"))
    titles = [text.split()[0] for text in page.locator("figure h3").all_inner_texts()]
    assert titles == ["kappa_hat", "kappa_true", "log_price", "fundamental"]


def test_a_figure_that_fails_costs_only_itself(visit, study, tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "with_gaps", lambda *_: 1 / 0)
    with pytest.warns(RuntimeWarning, match="could not be made"):
        page = visit(views.write_report(study / "fits.zarr", tmp_path / "a.html"))
    assert "ZeroDivisionError" in page.locator("figure", has_text="Price and drift").inner_text()
    assert page.locator("figure", has_text="Response to").locator(".bk-Figure").count() == 1


FRAIL = """
def sound(x):
    return {"y": x}

def frail(x, mode):
    if x < 3:
        raise [KeyError, OSError, TypeError][int(x)]("rare")
    if x < 173:
        raise ValueError(f"{x} is in the hole")
    return {"y": 2.0 * x}
"""
STUDY = """
[sweeps]
first = { analysis = "frail_model.py:sound", grid = { x = [1, 2] } }
second = { analysis = "frail_model.py:sound", grid = { x = [3, 4] } }
third = { analysis = "frail_model.py:frail", grid = { x = { count = 200 }, mode = ["only"] } }

[tables.ends]
title = "Both ends"
sweep = "third"
select = { mode = "only", x = [3, 199] }
columns = ["y"]
"""


@pytest.fixture
def frail_study(tmp_path):
    (tmp_path / "frail_model.py").write_text(FRAIL)
    (tmp_path / "frail.toml").write_text(STUDY)
    arguments = "run", tmp_path / "frail.toml", "--out", tmp_path / "out", "--workers", 1
    assert command(*arguments) == 3
    yield arguments
    sys.modules.pop("frail_model")


def test_failures_come_first_and_a_table_hides_none(visit, frail_study, tmp_path):
    page = visit(tmp_path / "out/report.html")
    first = page.locator(".findings li").first.inner_text()
    assert first.startswith("173 of 200 cells failed. 170 × ValueError: 3 is in the hole")
    assert all(f"1 × {rare}" in first for rare in ("KeyError", "OSError", "TypeError"))

    table = page.locator("section", has_text="Both ends (mode = only; x = 3, 199)")
    cells = ["3", "", "ValueError: 3 is in the hole", "199", "398", ""]
    assert table.locator("td").all_inner_texts() == cells


def test_a_rerun_that_ends_in_an_error_leaves_no_stale_report(visit, frail_study, tmp_path):
    report = tmp_path / "out/report.html"
    assert re.match(r"Written on \d{4}-\d\d-\d\d", visit(report).locator(".written").inner_text())
    assert command(*frail_study, "--set", "absent=1").startswith("Error")
    assert not report.exists()
    assert command("report", tmp_path / "out") == 0
    assert visit(report).get_by_text("From an earlier run: Both ends").count() == 1


@pytest.mark.parametrize("name", ["keep.csv", "r.pdf", "report"])
def test_only_a_web_page_is_written_over(study, tmp_path, name):
    (file := tmp_path / name).write_text("mine")
    assert "must end in .html" in command("report", study / "toy.zarr", "--output", file)
    assert file.read_text() == "mine"


@pytest.mark.parametrize("estimator", [(), ("--method", "likelihood", "--resamples", 19)])
def test_a_fits_report_has_its_gap_settings_and_tables(visit, tmp_path, capsys, estimator):
    prices = sl.assets("bundled")["US"]["prices"].loc["1975":]
    prices.rename("Close").rename_axis("Date").to_csv(tmp_path / "us.csv")
    options = "--exclude", "1985:2005", "--out", tmp_path, *estimator
    assert command("fit", tmp_path / "us.csv", *options) == 0
    page, said = visit(tmp_path / "report.html"), capsys.readouterr().out

    paths = page.evaluate(
        f"""{PLOTS}.filter(plot => plot.model.below[0].axis_label == "year")
        .flatMap(plot => plot.model.renderers).filter(mark => mark.data_source?.data.y)
        .map(({{data_source: {{data}}}}) => [[...data.x], [...data.y]])"""
    )
    assert len(paths) > 8
    for years, values in paths:
        steps = np.diff(np.where(np.isnan(np.array(values, float)), np.nan, np.array(years, float)))
        assert not (np.abs(steps) > 0.1).any()
    assert page.locator("figcaption", has_text="no prices for 1985-01 to 2005-12").count()

    settings = page.locator("section", has_text="The settings that were used").inner_text()
    assert "index (assumed" in settings
    fit = sl.open(tmp_path / "calibration.zarr").squeeze().compute()
    used = f"Drift order\t{fit.drift_order.item():.0f}" if estimator else "Posterior draws\t1,000"
    assert used in settings
    assert f"α\t{fit.alpha.item():.4g}" in settings
    row = page.locator("tr", has_text="σN, noise").locator("td").all_inner_texts()
    assert re.search(rf"σN, noise +{row[1]} ", said)
    titles = [
        table["title"] for table in json.loads((tmp_path / "study.json").read_text())["tables"]
    ]
    assert all(title in said for title in titles[:-1])


def crowded(x):
    results = {f"result_{i}": float(i * x) for i in range(50)}
    return results | {"flags": f"caveat {'abcdefghijkl'[x]}"}


def test_nothing_is_dropped_unsaid(visit, quiet_sweep, tmp_path):
    (tmp_path / "study.json").write_text('{"sweeps": ["other"]}')
    quiet_sweep(crowded, {"x": range(12)}, tmp_path / "added.zarr")
    page = visit(views.write_report(tmp_path))
    findings, figures, table = (
        page.locator(part).first.inner_text() for part in (".findings", ".figures", "section")
    )
    assert all(f"caveat {letter} (1)" in findings for letter in "abcdefghijkl")
    for text in (findings, figures, table):
        assert set(re.findall(r"result_(\d+)", text)) == set(map(str, range(50)))
    assert all("Slice: " in text for text in page.locator("figcaption").all_inner_texts())

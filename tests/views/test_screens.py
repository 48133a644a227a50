"""The views of a screen, its pool and its track record."""

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import xarray as xr
from playwright.sync_api import expect

import sweeplab as sl
from sweeplab import views
from sweeplab.store.layout import PENDING
from sweeplab.views.drawing.charts import charts_of
from sweeplab.views.reading.studies import find_study
from sweeplab.views.summary.figures import figures_of
from sweeplab.views.summary.findings import summarise
from sweeplab.views.summary.tables import cube_tables
from tests.views.browsing import click, command, fact, of_plot, sees, showing

PULLS = {"Tight": 0.3, "<b>=x": 0.3, "Gone": 0.3, "Walk Industries Holdings": 0, "Other": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Of its assets one is delisted, and one is constant and so fails."""
    rng, out = np.random.default_rng(1), tmp_path_factory.mktemp("screen")
    logs = {
        n: scipy.signal.lfilter([0.05], [1, k - 1], rng.normal(size=300)) for n, k in PULLS.items()
    }
    months = pd.date_range("2000-01-31", periods=300, freq="ME", name="date")
    prices = np.exp(pd.DataFrame(logs, months)).assign(Flat=5.0)
    prices.loc["2018":, "Gone"] = np.nan
    prices.to_csv(file := out / "wide.csv")
    options = "--pool", "--exclude", "2005:2006", "--workers", 1, "--out", out / "out"
    assert command("screen", file, *options) == 3
    return out / "out"


@pytest.fixture
def found(folder):
    return find_study(folder).open("screen")


def sentences(cube):
    return " ".join(finding.text for finding in summarise(cube)[1])


def table_of(cube):
    (table,) = cube_tables(cube, cube)
    return table.rows.set_index(table.rows.columns[0])


def test_a_stale_or_flagged_asset_is_named_as_such(found):
    found["reverting"][:] = found.asset.isin(["Tight", "Gone"])
    found["mispricing_low"][:] = 0.1
    found["mispricing"].loc["Gone"] = 0.9
    found["flags"].loc["Tight"] = "odd"
    assert "is dear, in 2 of 5 assets: Gone (2017-12) and Tight (flagged)." in sentences(found)
    (hollow,) = [layer for layer in views.screen_plot(found) if layer.label == "flagged"]
    assert found["mispricing"].sel(asset="Tight").item() in hollow["x"]


def test_the_table_claims_no_certainty_and_no_finding_without_a_fit(found):
    found["probability_reversion"].loc["Tight"] = 0.9991
    found["status"].loc["Other"] = PENDING
    table = table_of(found)
    assert table.loc["Tight", ["found", "P(pull)"]].tolist() == ["pull", "0.999"]
    assert table.loc[["Flat", "Other"], "found"].tolist() == ["–", "–"]
    assert table.loc["Other", "flags"] == "pending"


def test_the_raw_store_gives_the_same_table(found, folder):
    raw = table_of(sl.open(folder / "samples/screen.zarr"))
    pd.testing.assert_frame_equal(raw, table_of(found))


def test_excluded_months_are_a_gap_in_an_assets_history(found):
    (figure,) = [one for one in figures_of(found, {}) if one.name == "mispricing"]
    assert "no prices for 2005-01 to 2006-12" in figure.caption
    line = [layer for layer in charts_of(figure.draw())[0] if layer.label][-1]
    assert np.nanmax(np.diff(np.where(np.isnan(line["y"]), np.nan, line["x"]))) < 0.1


def test_each_pooled_group_has_its_charts_row_and_flags(found):
    groups = {name: "pulled" if pull else "free" for name, pull in PULLS.items()}
    pooled = sl.pool(found, by=groups | {"Flat": "free"}, draws=200)
    assert "free is flagged: left out for want of a fit: Flat" in sentences(pooled)
    assert table_of(pooled)["assets"].to_dict() == {"free": "2", "pulled": "3"}
    for one in charts_of(views.pool_plot(pooled))[:2]:
        group = one.opts.get("plot", "bokeh").kwargs["title"].removeprefix("κ, ")
        (dots,) = [layer for layer in one if layer.label == "pooled"]
        own = pooled["kappa_shrunk"].sel(asset=[n for n in groups if groups[n] == group])
        np.testing.assert_allclose(dots["x"], np.sort(own)[::-1])


def test_an_asset_that_was_left_out_flags_no_other(folder):
    plot = views.slice_plot(find_study(folder).open("pool"), "kappa_shrunk")
    assert {layer.label for layer in plot} == {"", "interval", "no value"}


def test_a_cube_of_fits_keeps_its_own_views_and_claims_no_certainty(quiet_sweep):
    assets = sl.assets("bundled").select(["EURUSD", "GBPUSD", "CRUDE"])
    fits = quiet_sweep(sl.calibrate, {"asset": assets, "draws": 200}).compute()
    fits["probability_reversion"][:] = [0.001, 0.5, 0.999]
    assert "runs from 0.001 to 0.999" in sentences(fits)
    names = {figure.name for figure in figures_of(fits, {})}
    assert names
    assert not names & {"screen", "evidence", "pool", "track_record"}


def test_the_reports_table_is_whole_and_sorts_by_signed_numbers(page, folder, found):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto((folder / "report.html").as_uri())
    assert page.locator(".scroll").evaluate_all(
        "all => all.every(s => s.scrollWidth <= s.clientWidth)"
    )
    table = page.locator("table").first
    for heading, name in (("mispricing", "mispricing"), ("2.5%", "mispricing_low")):
        table.get_by_role("button", name=heading, exact=True).click()
        expected = found[name].to_series().sort_values()
        assert (expected < 0).sum() > 1
        assert table.locator("td:first-child").all_text_contents() == expected.index.tolist()


def test_the_dashboard_opens_on_the_assets_and_a_click_shows_one(page, folder, found):
    with showing(folder) as server:
        page.goto(server.url)
        sees(page, "A mispricing means something only where value pulls")
        click(page, 2, found["mispricing"].sel(asset="Gone").item())
        expect(fact(page, "last_month")).to_have_text("2017-12")
        expect(page.locator("dt").nth(4)).to_have_text("reverting")
        of_plot(page, "plots.length == 2 && plots[1].model.title.text.startsWith('Gone')")
        square = """plot.model.below.find(part => part.type == "Legend").items
          .find(item => item.label.value == "failed").renderers[0].data_source.data.y[0]"""
        assert of_plot(page, square) < found["mispricing_low"].min()
        *opening, last = page.locator("pre").first.inner_text().splitlines()
        page.goto("about:blank")
    exec("\n".join(opening), names := {})
    with names["cube"]:
        xr.testing.assert_equal(eval(last, names).variable, found["mispricing"].variable)

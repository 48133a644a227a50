"""The dashboard and the report, in Chromium."""

import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import psutil
import pytest
import xarray as xr
import zarr
from playwright.sync_api import expect, sync_playwright

import sweeplab as sl
from sweeplab import views

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE = 120_000
# Where a point of the first plot's data lies on the screen, once that plot is drawn.
ON_SCREEN = """([x, y]) => {
  const plot = [...Bokeh.index.query(view => view.model.type == "Figure")][0]
  if (!plot?.has_finished()) return null
  const box = plot.el.getBoundingClientRect()
  return [box.x + plot.frame.x_scale.compute(x), box.y + plot.frame.y_scale.compute(y)]
}"""
MATHS = """() => [...Bokeh.index.query(view => /TeX|Math/.test(view.model.type))].length"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET, "--no-first-run"])


@pytest.fixture(scope="module")
def server(study, tmp_path_factory):
    folder = shutil.copytree(study, tmp_path_factory.mktemp("served") / "study")
    command = [sys.executable, "-c", "from sweeplab.cli import main; main()", "show", folder]
    with subprocess.Popen([*command, "--no-browser"], stdout=subprocess.PIPE, text=True) as process:
        try:
            process.url = re.search(r"http\S+", process.stdout.readline())[0]
            process.folder = folder
            yield process
        finally:
            process.terminate()


@pytest.fixture
def page(browser, server):
    """A page that fails its test on any error, dialog or request to another host."""
    page, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.route(
        lambda url: not url.startswith((server.url, "file:")),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    assert page.locator("img").count() == 0
    page.close()
    assert faults == []


def point_at(page, x, y):
    place = page.wait_for_function(ON_SCREEN, arg=[x, y]).json_value()
    page.mouse.move(*place, steps=2)
    return place


def test_exploring_the_phases(page, server):
    page.goto(server.url)
    expect(page.get_by_text("cube['phase'].sel(gamma=4.17)")).to_be_visible()
    page.mouse.click(*point_at(page, 0.025, 0.35))
    expect(page.get_by_text("The chosen cell")).to_contain_text("κ = 0.025, β = 0.35, γ = 4.17")
    expect(page.locator("dd").first).to_have_text("limit cycle")
    expect(page.locator(".bk-Figure")).to_have_count(5)

    page.get_by_role("slider").press("ArrowLeft")
    expect(page.get_by_text("cube['phase'].sel(gamma=2.0)")).to_be_visible()
    page.get_by_label("Up").select_option(label="γ (gamma)")
    expect(page.get_by_text("cube['phase'].sel(beta=0.2)")).to_be_visible()
    expect(page).to_have_url(re.compile(r"y=gamma&at\.beta=0\.2"))
    page.reload()
    expect(page.get_by_text("cube['phase'].sel(beta=0.2)")).to_be_visible()


def test_labels_stay_text_in_the_dashboard(page, server, hostile):
    query = {"cube": "toy", "result": "word", "x": "x", "y": "name"}
    page.goto(f"{server.url}?{urlencode(query)}")
    expect(page.locator(".banner")).to_contain_text(hostile[0])
    for row, label in enumerate(hostile[1::-1]):
        point_at(page, 1, row)
        expect(page.locator(".bk-tooltip-row-value").last).to_have_text(label)
    page.mouse.click(*point_at(page, 3, 1))
    expect(page.get_by_text("This cell failed")).to_contain_text(f"bad {hostile[0]}")
    assert page.evaluate(MATHS) == 0

    page.get_by_label("Up").select_option(label="seed")
    expect(page.locator(".held").first).to_have_text(f"name = {hostile[0]}")
    page.get_by_role("button", name="Findings and figures").click()
    expect(page.get_by_text("3 of 36 cells failed")).to_contain_text(f"bad {hostile[0]}")


def test_a_results_own_labels_stay_text(page, server, hostile, quiet_sweep):
    def labelled(x, name):
        attrs = {"long_name": hostile[0], "units": "$$u$$"}
        return xr.Dataset({"z": ((), float(x), attrs)})

    quiet_sweep(labelled, {"x": [0, 1, 2], "name": hostile}, server.folder / "labelled.zarr")
    page.goto(f"{server.url}?cube=labelled&x=x&y=name")
    point_at(page, 1, 1)
    expect(page.locator(".bk-tooltip-row-label").last).to_contain_text(f"{hostile[0]} ($$u$$)")
    assert page.evaluate(MATHS) == 0
    page.get_by_label("Draw as").select_option("lines")
    expect(page.locator(".bk-Legend").get_by_text(f"name = {hostile[1]}")).to_be_visible()
    assert page.evaluate(MATHS) == 0


def held_up(x, folder):
    """Once the cube is on disk, the second half of the cells waits for a file named go."""
    time.sleep(0.06)
    while x >= 20 and os.path.exists(f"{folder}/live.zarr/zarr.json"):
        if os.path.exists(f"{folder}/go"):
            break
        time.sleep(0.1)
    return {"square": x**2}


def test_a_running_sweep_fills_in(page, server, quiet_sweep):
    page.goto(f"{server.url}?cube=toy")
    expect(page.get_by_text("cells done")).to_be_visible()
    grid, store = {"x": range(40), "folder": str(server.folder)}, server.folder / "live.zarr"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(quiet_sweep, held_up, grid, store)
        try:
            page.get_by_label("Cube").select_option("live")
            expect(page.get_by_text(re.compile(r"of 40 cells done, \d+ pending"))).to_be_visible()
        finally:
            (server.folder / "go").touch()
        expect(page.get_by_text("40 of 40 cells done.")).to_be_visible()
        running.result()
    quiet_sweep(held_up, grid | {"x": range(42)}, store)
    expect(page.get_by_text("42 of 42 cells done.")).to_be_visible()


def test_a_report_opens_from_disk(page, study, hostile, tmp_path):
    shutil.copytree(study, folder := tmp_path / "study", ignore=shutil.ignore_patterns("runs.zarr"))
    file = views.write_report(folder)
    page.goto(file.as_uri())
    page.wait_for_function("Bokeh.documents.length && Bokeh.documents.every(d => d.is_idle)")
    assert page.title() == page.locator("h1").inner_text() == hostile[0]
    assert page.locator("h2").all_inner_texts() == ["Findings", "Figures", "Tables", "Provenance"]
    cells = page.locator("table").first.locator("td").all_inner_texts()
    assert cells == ["007", "0.1235", "NA", "1", hostile[0], "2"]
    assert page.locator(".bk-Figure").count() == page.locator("[data-root-id]").count() > 10
    assert page.evaluate(MATHS) == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.locator("figure").first.scroll_into_view_if_needed()
    fit = sl.open(study / "fits.zarr").sel(asset=hostile[0], drift_order=2)
    point_at(page, float(fit["kappa"]), float(fit["beta_gamma"]) / 4.17)
    expect(page.locator(".bk-tooltip-row-value", has_text="onerror")).to_have_text(hostile[0])


def test_the_command_listens_on_loopback(server):
    sockets = psutil.Process(server.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def test_a_click_on_a_models_orbit_diagram_shows_its_path(page, server, quiet_sweep, hostile):
    @sl.discrete_model(states={"x": 0.2})
    def logistic(x, *, r):
        return {"x": r * x * (1 - x)}

    for name in ("route", "damaged"):
        quiet_sweep(logistic.phase, {"r": [2.9, 3.2, 3.5, 3.8]}, server.folder / f"{name}.zarr")
    equations = logistic.equations.text.replace("discrete", hostile[0])
    zarr.open_group(server.folder / "damaged.zarr", mode="r+").attrs["model"] = equations

    page.goto(f"{server.url}?cube=route")
    expect(page.get_by_text("Orbit diagram")).to_be_visible()
    page.mouse.click(*point_at(page, 3.5, 0.7))
    expect(page.get_by_text("The chosen cell")).to_contain_text("r = 3.5")
    expect(page.locator("dd").nth(2)).to_have_text("4")  # the period
    expect(page.locator(".bk-Figure")).to_have_count(4)
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")

    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"{server.url}?cube=damaged")
    page.mouse.click(*point_at(page, 3.5, 0.7))
    expect(page.get_by_text("No path: The stored equations")).to_contain_text(hostile[0])

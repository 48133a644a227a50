"""The dashboard and the report, in Chromium."""

import csv
import os
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import numpy as np
import psutil
import pytest
import xarray as xr
import zarr
from PIL import Image
from playwright.sync_api import expect

import sweeplab as sl
from sweeplab import views
from sweeplab.store.layout import DONE, PENDING
from tests.views.browsing import PATIENCE, click, fact, of_plot, point_at, sees, showing

MATHS = """() => [...Bokeh.index.query(view => /TeX|Math/.test(view.model.type))].length"""
RANGE = "[plot.model.x_range.start, plot.model.x_range.end]"


def trial(x, kind, seed):
    if (x, kind, seed) == (2, "b", 1):
        raise ValueError("the oven was cold")
    return {"height": 10.0 * x + "abc".index(kind) + seed**2}


def warm(temp, u, v):
    return {"heat": temp + u + v}


@pytest.fixture(scope="module")
def server(study, tmp_path_factory, quiet_sweep):
    """It is started with a relative path, which the code that it shows must not depend on."""
    folder = shutil.copytree(study, tmp_path_factory.mktemp("served") / "study")
    grid = {"x": range(5), "kind": list("abc"), "seed": range(3)}
    quiet_sweep(trial, grid, folder / "trials.zarr")
    with showing("study", cwd=folder.parent) as process:
        process.folder = folder
        yield process


def visit(page, server, cube, **query):
    query = {key.replace("_", ".", 1): value for key, value in query.items()}
    page.goto(f"{server.url}?{urlencode({'cube': cube} | query)}")


def test_exploring_the_phases(page, server):
    page.goto(server.url)
    expect(page.get_by_text("cube['phase'].sel(gamma=4.17)")).to_be_visible()
    click(page, 0.025, 0.35)
    expect(page.get_by_text("The chosen cell")).to_contain_text("κ = 0.025, β = 0.35, γ = 4.17")
    expect(page.locator("dd").first).to_have_text("limit cycle")
    expect(page.locator(".bk-Figure")).to_have_count(5)

    page.get_by_role("slider", name="γ (gamma)").press("ArrowLeft")
    expect(page.get_by_text("cube['phase'].sel(gamma=2.0)")).to_be_visible()
    page.get_by_label("Up").select_option(label="γ (gamma)")
    expect(page.get_by_text("cube['phase'].sel(beta=0.35)")).to_be_visible()
    expect(page).to_have_url(re.compile(r"y=gamma&at\.beta=0\.35"))
    page.reload()
    expect(page.get_by_text("cube['phase'].sel(beta=0.35)")).to_be_visible()


def test_labels_stay_text_in_the_dashboard(page, server, hostile):
    query = {"cube": "toy", "result": "word", "x": "x", "y": "name"}
    page.goto(f"{server.url}?{urlencode(query)}")
    expect(page.locator(".banner")).to_contain_text(hostile[0])
    for row, label in enumerate(hostile[1::-1]):
        point_at(page, 1, row)
        expect(page.locator(".bk-tooltip-row-value").last).to_have_text(label)
    click(page, 3, 1)
    expect(page.get_by_text("This cell failed")).to_contain_text(f"bad {hostile[0]}")
    assert page.evaluate(MATHS) == 0

    page.get_by_label("Up").select_option(label="seed")
    expect(page.locator(".held:visible").first).to_have_text(f"name = {hostile[0]}")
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
            page.get_by_label("Cube", exact=True).select_option("live")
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
    click(page, 3.5, 0.7)
    expect(page.get_by_text("The chosen cell")).to_contain_text("r = 3.5")
    expect(page.locator("dd").nth(2)).to_have_text("4")  # the period
    expect(page.locator(".bk-Figure")).to_have_count(4)
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")

    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"{server.url}?cube=damaged")
    click(page, 3.5, 0.7)
    expect(page.get_by_text("No path: The stored equations")).to_contain_text(hostile[0])


def test_a_click_works_after_a_visit_to_the_findings(page, server):
    visit(page, server, "trials")
    page.get_by_role("button", name="Findings and figures").click()
    sees(page, "1 of 45 cells failed")
    # A lone chart has its whole card.
    of_plot(page, "plot.el.offsetWidth > 1200")
    page.get_by_role("button", name="Explore").click()
    sees(page, "cells done")
    click(page, 3, 2)
    expect(fact(page, "height")).to_have_text("33")


def test_the_map_is_legible_at_every_width(page, server):
    visit(page, server, "phases")
    fits = """(() => {
      const box = plot.el.getBoundingClientRect()
      const legend = [...plot.renderer_views.values()].find(view => view.model.type == "Legend")
      const within = ({left, right, bottom}) =>
        left >= box.left && right <= box.right && bottom <= box.bottom + 1
      return plot.frame.bbox.width > arg && box.right <= innerWidth
        && document.documentElement.scrollWidth <= innerWidth
        && legend.entries.every(entry => within(entry.el.getBoundingClientRect()))
    })()"""
    for width, least in ((390, 260), (768, 330), (1024, 560), (1280, 500)):
        page.set_viewport_size({"width": width, "height": 800})
        of_plot(page, fits, least)


def test_a_wrapped_title_keeps_its_room_when_the_slice_changes(page, server):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, server, "toy", result="height", x="x", y="seed", at_name="plain")
    of_plot(page, "plot.frame.bbox.top == 30")
    page.get_by_label("name", exact=True).select_option(index=0)
    of_plot(page, "plot.model.title.text.includes('\\n') && plot.frame.bbox.top > 35")
    page.get_by_label("name", exact=True).select_option("plain")
    of_plot(page, "plot.frame.bbox.top == 30")


def test_assets_beyond_the_ends_of_an_uneven_axis_are_drawn(page, server, quiet_sweep):
    gammas = np.sort(sl.open(server.folder / "fits.zarr")["gamma"].sel(drift_order=2))
    uneven = {"beta": np.linspace(-0.2, 0.4, 7), "gamma": gammas[0] * np.array([0.01, 0.03, 0.08])}
    model = {"kappa": 0.05, "kappa3": 0.2, "alpha": 0.2}
    quiet_sweep(sl.phase, model | uneven, server.folder / "uneven.zarr")
    visit(page, server, "uneven", x="beta", y="gamma")
    heights = """plot.model.renderers.flatMap(({data_source: {data}}) =>
      data.tip0 ? [...data.y] : [])"""
    found, top = of_plot(page, heights), of_plot(page, "plot.model.y_range.end")
    assert len(found) == len(gammas) == 2
    assert all(2.5 < height < top for height in found)  # above the third and last row of cells


def test_a_click_on_a_failed_square_among_lines_gives_its_message(page, server):
    visit(page, server, "trials", x="x", y="kind", draw="lines", at_seed=1)
    square = """plot.model.below.find(part => part.type == "Legend").items
      .find(item => item.label.value == "failed").renderers[0].data_source.data.y[0]"""
    click(page, 2, of_plot(page, square))
    sees(page, "This cell failed: ValueError: the oven was cold")
    click(page, 4, 43)
    expect(fact(page, "height")).to_have_text("43")


def test_a_spread_is_saved_with_its_name_numbers_and_code(page, server, tmp_path, monkeypatch):
    visit(page, server, "trials", x="x", y="(none)", at_kind="a", reduce_seed="spread")
    sees(page, "kind='a'")
    page.get_by_label("kind", exact=True).select_option("b")
    of_plot(page, "plot.model.title.text == 'height: spread over seed, kind = b'")
    assert of_plot(page, "plot.model.left[0].axis_label") == "spread of height"
    files = []
    for button in ("Save image", "Save numbers as CSV"):
        with page.expect_download() as download:
            page.get_by_text(button).click()
        download.value.save_as(file := tmp_path / download.value.suggested_filename)
        files.append(file)
    assert {file.stem for file in files} == {"height_spread_over_seed_kind_b"}
    above_frame = Image.open(files[0]).convert("L").crop((0, 0, 400, 18))
    assert above_frame.getextrema()[0] < 100  # the title's ink
    rows = list(csv.DictReader(files[1].read_text("utf-8-sig").splitlines()))
    expected = [np.std([0, 4] if x == 2 else [0, 1, 4], ddof=1) for x in range(5)]
    assert [(row["kind"], row["x"]) for row in rows] == [("b", str(x)) for x in range(5)]
    np.testing.assert_allclose([float(row["height_spread_over_seed"]) for row in rows], expected)

    monkeypatch.chdir(tmp_path)
    *opening, last = page.locator("pre").inner_text().splitlines()
    exec("\n".join(opening), names := {})
    np.testing.assert_allclose(eval(last, names), expected)


def test_the_card_follows_the_slice_and_the_sweep(page, server):
    path = shutil.copytree(server.folder / "trials.zarr", server.folder / "slow.zarr")
    status = zarr.open_array(path / "status", mode="r+")
    status[3, 0, 2] = PENDING
    visit(page, server, "slow")
    click(page, 3, 0)
    expect(fact(page, "height")).to_have_text("31")
    page.get_by_role("slider", name="seed").press("ArrowRight")
    sees(page, "This cell is pending.")
    status[3, 0, 2] = DONE
    expect(fact(page, "height")).to_have_text("34")


def test_a_cell_of_a_mean_lists_its_runs(page, server):
    visit(page, server, "trials", x="x", y="kind", reduce_seed="mean")
    click(page, 2, 1)
    sees(page, "The run with seed = 1 failed: ValueError: the oven was cold")
    expect(page.locator("dt")).to_have_text(
        ["mean of height", "runs", "seed = 1", "seed = 0", "seed = 2"]
    )
    expect(page.locator("dd")).to_have_text(["23", "2 done, 1 failed", "failed", "21", "25"])


def test_a_held_value_stays_when_its_axis_grows(page, server, quiet_sweep):
    grid, store = {"u": range(4), "v": range(4)}, server.folder / "oven.zarr"
    quiet_sweep(warm, grid | {"temp": [1000, 2000, 3000]}, store)
    visit(page, server, "oven", at_temp=1000)
    sees(page, "sel(temp=1000)")
    link = page.url
    quiet_sweep(warm, grid | {"temp": [1000, 1500.5]}, store)
    sees(page, "sel(temp=1000.0)")
    page.goto(link)
    sees(page, "sel(temp=1000.0)")
    page.get_by_role("slider", name="temp").press("ArrowRight")
    expect(page).to_have_url(re.compile(r"at\.temp=1500\.5&"))
    visit(page, server, "oven", at_temp=7)
    sees(page, "This cube has no temp = 7, so another is shown.")


def test_the_view_follows_back_forward_and_a_reload(page, server):
    visit(page, server, "trials")
    click(page, 1, 2)
    expect(fact(page, "height")).to_have_text("13")
    page.get_by_label("Cube", exact=True).select_option("toy")
    expect(page).to_have_url(re.compile("cube=toy"))
    page.go_back()
    expect(fact(page, "height")).to_have_text("13")
    page.go_back()
    sees(page, "Click a cell to see its results")
    page.go_forward()
    expect(fact(page, "height")).to_have_text("13")
    page.reload()
    expect(fact(page, "height")).to_have_text("13")


def test_a_drag_and_every_click_outlast_the_redrawing(page, server):
    path = shutil.copytree(server.folder / "trials.zarr", server.folder / "busy.zarr")
    status = zarr.open_array(path / "status", mode="r+")
    status[0] = PENDING
    visit(page, server, "busy")
    point_at(page, 2, 1)
    page.mouse.down()
    goal = of_plot(page, "plot.frame.x_scale.compute(2.4) + plot.el.getBoundingClientRect().x")
    _, height = point_at(page, 2.2, 1)
    status[0, 0] = DONE
    sees(page, "2 pending")
    page.mouse.move(goal, height, steps=2)
    page.mouse.up()
    of_plot(page, "Math.abs(plot.model.x_range.start + 0.9) < 0.02")
    dragged = of_plot(page, RANGE)
    # Each click is sent while the plot is being drawn for another seed.
    seed = page.get_by_role("slider", name="seed")
    for turn in range(6):
        place = point_at(page, x := 1 + turn % 3, 0)
        seed.press("End" if turn % 2 else "Home")
        page.mouse.click(*place)
        expect(fact(page, "height")).to_have_text(str(10 * x + 4 * (turn % 2)))
    assert of_plot(page, RANGE) == dragged
    expect(page.locator(".bk-Legend")).to_have_count(1)


def test_the_keyboard_alone_chooses_a_view_and_a_cell(page, server):
    def tab_to(widget):
        for _ in range(40):
            page.keyboard.press("Tab")
            if widget.evaluate("element => element.matches(':focus')"):
                return
        pytest.fail("Tab never reaches it.")

    visit(page, server, "trials")
    sees(page, "sel(seed=1)")
    tab_to(up := page.get_by_label("Up"))
    page.keyboard.press("ArrowDown")
    sees(page, "sel(kind='b')")
    expect(up).to_be_focused()
    tab_to(across := page.get_by_role("slider", name="The cell's x"))
    for x in (3, 4):
        page.keyboard.press("ArrowRight")
        expect(fact(page, "height")).to_have_text(str(10 * x + 2))
        expect(across).to_be_focused()
        expect(across).to_have_attribute("aria-valuetext", str(x))
    unnamed = re.findall(r"- (?:slider|combobox)(?! \")", page.locator("body").aria_snapshot())
    assert unnamed == []


def test_tooltips_give_the_true_values(page, server, quiet_sweep):
    def counted(size, copy):
        days = np.arange("2011-12-01", "2012-03-01", dtype="M8[D]").astype("M8[ns]")
        results = {"count": 123456796, "p": 0.9999999, "daily": ("time", np.arange(len(days)))}
        return xr.Dataset(results, {"time": days})

    grid = {"size": 2.0 ** np.arange(-10, 60), "copy": [0, 1]}
    quiet_sweep(counted, grid, server.folder / "counted.zarr")
    values = page.locator(".bk-tooltip-row-value")
    visit(page, server, "counted", result="count", x="size", y="(none)")
    point_at(page, 20, 123456796)
    expect(values).to_have_text(["1024", "123,456,796"])
    page.get_by_label("Result").select_option("p")
    page.get_by_label("Up").select_option("copy")
    sees(page, "140 of 140 cells done")
    of_plot(page, "plot.model.right.length")
    point_at(page, 20, 1)
    expect(values).to_have_text(["1,024", "1", "0.9999999"])
    visit(page, server, "counted", result="daily", x="time", y="(none)")
    point_at(page, 30, 30)
    expect(values).to_have_text(["2011-12-31", "30"])


def test_a_finger_scrolls_the_page_past_a_plot(browser, server):
    phone = browser.new_page(viewport={"width": 390, "height": 700}, has_touch=True, is_mobile=True)
    phone.set_default_timeout(PATIENCE)
    visit(phone, server, "trials")
    x, y = point_at(phone, 2, 2)
    assert phone.evaluate("innerWidth") == 390
    before, scrolled = of_plot(phone, RANGE), phone.evaluate("scrollY")
    screen = phone.context.new_cdp_session(phone)
    for step in range(8):
        touch = {"type": "touchMove" if step else "touchStart"}
        touch["touchPoints"] = [{"x": x + 3 * step, "y": y + 15 * step}]
        screen.send("Input.dispatchTouchEvent", touch)
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    phone.wait_for_function("start => scrollY < start", arg=scrolled)
    assert of_plot(phone, RANGE) == before
    phone.close()


def test_each_kind_of_cube_opens_on_something_useful(page, server, quiet_sweep):
    quiet_sweep(trial, {"x": 1, "kind": "a", "seed": range(200)}, server.folder / "seeds.zarr")
    quiet_sweep(trial, {"x": range(4), "kind": "a", "seed": range(9)}, server.folder / "means.zarr")
    fit = {"asset": sl.assets("bundled").select(["EURUSD"]), "drift_order": 1}
    quiet_sweep(sl.calibrate, fit, server.folder / "one.zarr")
    visit(page, server, "seeds")
    expect(page.get_by_label("Draw as")).to_have_value("histogram")
    assert of_plot(page, "plot.model.below[0].axis_label") == "height"
    page.get_by_label("Cube", exact=True).select_option("means")
    sees(page, "cube['height'].mean(dim='seed')")
    page.get_by_label("Cube", exact=True).select_option("one")
    sees(page, "Provenance")
    page.get_by_role("button", name="Explore").click()
    of_plot(page, "plot.model.renderers.some(mark => mark.data_source?.get_length() > 100)")

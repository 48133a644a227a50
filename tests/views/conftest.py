import json
import shutil

import numpy as np
import pytest
import zarr
from playwright.sync_api import expect, sync_playwright

import sweeplab as sl
from tests.views.browsing import PATIENCE

LABELS = ["</script><img src=x onerror=alert(1)>", "$$x^2$$ {0} \\(y\\) @image <!--", "plain"]
DRIFT = {"kappa": np.linspace(-0.1, 0.1, 9), "beta": np.linspace(0, 0.4, 9), "gamma": [2.0, 4.17]}
MODEL = DRIFT | {"kappa3": 0.222, "alpha": 0.2}


def toy(name, x, seed):
    if name == LABELS[0] and x == 3:
        raise ValueError(f"bad {LABELS[0]}")
    diverged = name == "plain" and x == 0
    height = np.nan if diverged else 100 * LABELS.index(name) + 10 * x + seed**2
    return {"height": height, "word": name, "diverged": diverged, "curve": np.arange(4.0) * x}


def sweep(analysis, grid, store=None, **options):
    return sl.sweep(analysis, grid, store=store, workers=1, progress=False, **options)


@pytest.fixture(scope="session")
def quiet_sweep():
    return sweep


@pytest.fixture(scope="session")
def hostile():
    return LABELS


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A folder with the model's cubes, a calibration, and a user's cube with hostile labels."""
    folder = tmp_path_factory.mktemp("study")
    noise = {"sigma_n": 0.042, "noise_ratio": 3.87, "months": 5000}
    assets = sl.assets("bundled").select(["US", "EURUSD"])
    cases = {LABELS[0]: assets["US"], "EURUSD": assets["EURUSD"]}
    fits = {"asset": sl.Cases(cases, optional=assets.optional), "drift_order": [1, 2]}
    sweep(sl.phase, MODEL, folder / "phases.zarr")
    sweep(sl.simulate, MODEL | noise, folder / "runs.zarr")
    sweep(sl.calibrate, fits, folder / "fits.zarr")
    sweep(toy, {"name": LABELS, "x": [0, 1, 2, 3], "seed": range(3)}, folder / "toy.zarr")
    (folder / "table.csv").write_text(f"label,value\n007,0.123456789\nNA,1\n{LABELS[0]},2\n")
    tables = [{"name": "t", "title": LABELS[1], "file": "table.csv"}]
    about = {"title": LABELS[0], "description": LABELS[1], "tables": tables}
    (folder / "study.json").write_text(json.dumps(about))
    return folder


@pytest.fixture
def with_states(study, tmp_path):
    """Copy one of the study's cubes, and overwrite the state of some of its cells."""

    def copy(name, state, region=...):
        path = shutil.copytree(study / f"{name}.zarr", tmp_path / f"{name}{state}.zarr")
        zarr.open_array(path / "status", mode="r+")[region] = state
        return path

    return copy


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    quiet.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*quiet, "--no-first-run"])


@pytest.fixture(scope="module")
def context(browser):
    """Pages share it, so that Chromium compiles the scripts of Bokeh and Panel only once."""
    return browser.new_context(viewport={"width": 1366, "height": 768})


@pytest.fixture
def page(context):
    """A page that fails its test on any error, dialog or request to another host."""
    page, faults = context.new_page(), []
    page.set_default_timeout(PATIENCE)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    own = ("http://127.0.0.1:", "file:", "blob:", "data:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    images = page.locator("img").count()
    page.close()
    assert (images, faults) == (0, [])

"""Draw the README's images again: `python dashboards/make_images.py`. Needs Chromium."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import sweeplab as sl
from sweeplab import views

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
COARSE = {"kappa": np.linspace(-0.01, 0.1, 56), "beta": np.linspace(0, 0.4, 57)}
CENTRE = {"kappa3": 0.222, "gamma": 4.17, "alpha": 0.2}
ASSETS = ["US", "SP500", "NASDAQ", "EURUSD", "GBPUSD", "JPYUSD", "CHFUSD"]
NOISE = {"sigma_n": 0.042, "noise_ratio": 3.87}


def run_study(folder):
    plane = {"kappa": np.linspace(-0.1, 0.1, 200), "beta": np.linspace(0, 0.4, 141)}
    rest = {"kappa3": [0.05, 0.222], "gamma": [2.0, 4.17, 8.0], "alpha": 0.2}
    sweeps = {
        "phases": (sl.phase, plane | rest),
        "densities": (sl.stationary_density, COARSE | NOISE | CENTRE),
        "calibration": (sl.calibrate, {"asset": sl.assets("bundled").select(ASSETS)}),
    }
    return [
        sl.sweep(*what, store=folder / f"{name}.zarr", workers=1) for name, what in sweeps.items()
    ]


def photograph(folder, file):
    command = [sys.executable, "-c", "from sweeplab.cli import main; main()", "show", folder.name]
    with (
        subprocess.Popen(
            [*command, "--no-browser"], cwd=folder.parent, stdout=subprocess.PIPE, text=True
        ) as server,
        sync_playwright() as playwright,
    ):
        try:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=[*QUIET, "--no-first-run"]
            )
            page = browser.new_page(viewport={"width": 1366, "height": 1180})
            page.set_default_timeout(180_000)
            page.goto(re.search(r"http\S+", server.stdout.readline())[0])
            page.get_by_text("cells done").wait_for()
            page.wait_for_timeout(2000)
            page.mouse.click(560, 185)
            page.get_by_text("The chosen cell").wait_for()
            page.locator("pre").evaluate("code => code.remove()")  # it names a scratch folder
            page.mouse.move(100, 800)
            page.evaluate("document.activeElement.blur()")
            page.wait_for_timeout(3000)
            page.screenshot(path=file)
        finally:
            server.terminate()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "chiarella")
        phases, densities, fits = run_study(folder)
        diagram = views.phase_diagram(phases, simulation=densities, assets=fits)
        views.save_figure(diagram, IMAGES / "phase-diagram.png", dpi=130)
        photograph(folder, IMAGES / "dashboard.png")
    for file in IMAGES.glob("*.png"):
        Image.open(file).convert("RGB").quantize(128, dither=Image.Dither.NONE).save(
            file, optimize=True
        )
        print(f"{os.path.relpath(file)}: {file.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()

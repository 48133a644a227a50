"""The apps and notebooks in dashboards/."""

import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from bokeh.models import Plot
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "dashboards"


def test_the_notebooks_run_and_are_stored_without_outputs(tmp_path):
    notebooks = [nbformat.read(file, 4) for file in sorted(FOLDER.glob("*.ipynb"))]
    assert len(notebooks) == 3
    assert not any(cell.get("outputs") for notebook in notebooks for cell in notebook.cells)
    # One kernel pays for the imports once, and forgets each notebook's names before the next.
    cells = [c for n in notebooks for c in (nbformat.v4.new_code_cell("%reset -f"), *n.cells)]
    for number, cell in enumerate(cells):
        cell.id = str(number)
    joined = nbformat.v4.new_notebook(cells=cells)
    client = NotebookClient(joined, timeout=600, resources={"metadata": {"path": tmp_path}})
    with ThreadPoolExecutor(1) as pool:
        pool.submit(client.execute).result()
    shown = [o.get("data", {}) for cell in joined.cells for o in cell.get("outputs", ())]
    assert sum("application/vnd.holoviews_exec.v0+json" in data for data in shown) >= 8
    written = {path.name for path in (tmp_path / "storage").rglob("*")}
    assert {"phases.pdf", "my-fits.html", "herding.zarr"} <= written


def test_the_apps_draw_their_plots(study, monkeypatch):
    served = []
    monkeypatch.setattr("panel.viewable.Viewable.servable", lambda self, _: served.append(self))
    monkeypatch.setattr(sys, "argv", ["app.py", str(study / "runs.zarr")])
    for app in ("explore.py", "model.py", "plain_hvplot.py"):
        runpy.run_path(str(FOLDER / app))
    assert [len(list(app.get_root().select({"type": Plot}))) for app in served] == [1, 4, 1]

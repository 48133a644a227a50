"""Every bundled study, run from its file to its findings at a small size."""

import functools
import http.server
import threading

import numpy as np
import pandas as pd
import pytest

from sweeplab.contract import Cases
from sweeplab.engine.entries import defaults_of
from sweeplab.store.reading import tally
from sweeplab.studies.catalogue import bundled_studies
from sweeplab.studies.loading import load_study
from sweeplab.studies.running import run_study
from sweeplab.studies.tables import study_tables
from sweeplab.views.summary.figures import figures_of
from sweeplab.views.summary.findings import summarise

# The arguments that only set how hard an analysis works, and the most that each gets here.
EFFORT = {
    "months": 5000,
    "duration": 5000,
    "resamples": 100,
    "draws": 200,
    "samples": 64,
    "resolution": 32,
}


def shrink(study):
    """Keep three values of each range, 20 seeds and one asset, and cap the effort."""
    for step in study.sweeps.values():
        step.grid = {name: fewer(entry) for name, entry in step.grid.items()}
        cap(step.grid, step.analysis)
    for step in study.explorations.values():
        cap(step.options, step.explore)
        if step.analysis:
            cap(step.options["fixed"], step.analysis)
    return study


def fewer(entry):
    if isinstance(entry, range):
        return entry[:20]
    if isinstance(entry, np.ndarray):
        return entry[[0, len(entry) // 2, -1]]
    if isinstance(entry, Cases):
        is_design = not isinstance(next(iter(entry)), str)
        return entry.select(list(entry)[: EFFORT["samples"] if is_design else 1])
    return entry


def cap(arguments, function):
    for name in EFFORT.keys() & defaults_of(function).keys():
        arguments[name] = min(arguments.get(name, np.inf), EFFORT[name])


@pytest.fixture
def mirror(reference_data, tmp_path, monkeypatch):
    """The open series on loopback, and an empty cache. Gives the paths that are asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    handler = functools.partial(Handler, directory=reference_data / "data/open")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setenv("SWEEPLAB_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        # SWEEPLAB_CACHE would move the compiled kernels too.
        monkeypatch.setattr("sweeplab.prices.downloads.cache_folder", lambda: tmp_path / "data")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield asked
        server.shutdown()


@pytest.mark.parametrize("name", bundled_studies())
def test_each_bundled_study_runs_at_a_small_size(name, mirror, tmp_path):
    study, out = shrink(load_study(name)), str(tmp_path / name)
    results = {step.name: step.result for step in run_study(study, out, workers=1)}
    for step in study.sweeps:
        assert tally(results[step])[1:] == (0, 0), step
    tables = list(study_tables(study, results))
    assert len(tables) == len(study.file.tables)
    assert all(len(table.rows) for table in tables)
    # What a report cannot make is a warning, which fails a test. Drawing would take a minute more.
    for result in results.values():
        assert (found := summarise(result)[1])
        assert all(figure.caption for figure in figures_of(result, results, found))


def test_the_second_paper_downloads_its_prices_once_from_a_mirror(
    mirror, sweeplab, reference_data, tmp_path
):
    small = ["--set", "seed={ count = 3 }", "--set", "window=340", "--workers", 1]
    for _ in range(2):
        status, said = sweeplab("run", "second-paper", *small, "--no-report")
        assert status == 0, said
    assert sorted(mirror) == sorted({*mirror, "/shiller_sp500.csv"})

    shiller = pd.read_csv(reference_data / "data/open/shiller_sp500.csv", index_col=0)
    expected = np.log(shiller.loc["1990":"2020", "SP500"]).mean()
    table = pd.read_csv(tmp_path / "storage/second-paper/table1.csv")
    assert table["mean"][0] == pytest.approx(expected, rel=1e-9)

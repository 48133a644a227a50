import functools
import http.server
import inspect
import json
import threading

import numpy as np
import pandas as pd
import pytest

import sweeplab as sl
from sweeplab.prices import downloads


def test_bundled_series_are_true_month_ends():
    bundled = sl.assets("bundled")
    assert len(bundled) == 10
    for case in bundled.values():
        assert case.keys() == {"prices", "asset_class", "source", "licence", "real", "averaged"}
        assert case["prices"].index.is_month_end.all()
        assert case["prices"].pct_change().autocorr() < 0.15  # month averages give 0.25
    at_the_end_of_2008 = {"SP500": 903.25, "CRUDE": 44.60, "JPYUSD": 1.3917 / 126.14}
    for label, close in at_the_end_of_2008.items():
        assert bundled[label]["prices"]["2008-12-31"] == pytest.approx(close)


@pytest.mark.parametrize("number", range(1, 9))
def test_published_figures_are_the_printed_ones(reference_data, number):
    printed = pd.read_csv(reference_data / f"reference/tables/table{number}.csv", index_col=0)
    ours = pd.DataFrame.from_dict(dict(sl.published(f"table{number}")), orient="index")
    assert ours.iloc[:, : printed.shape[1]].values.tolist() == printed.values.tolist()
    assert ours.index.tolist() == printed.index.tolist()


@pytest.mark.parametrize("table", ["table3", "table5"])
def test_published_rows_suit_simulate_and_phase(table):
    rows = sl.published(table)
    required = set(rows.fields) - rows.optional
    assert required <= inspect.signature(sl.phase).parameters.keys()
    assert required | {"sigma_n", "noise_ratio"} <= inspect.signature(sl.simulate).parameters.keys()
    assert rows["US"]["noise_ratio"] == rows["US"]["sigma_n"] / 0.011


def test_errata_are_the_rows_that_contradict_themselves():
    linear, cubic = sl.published("table3"), sl.published("table5")
    for label, row in cubic.items():
        assert ("gamma" in row["errata"]) == (abs(row["gamma"] - linear[label]["gamma"]) > 0.011)
    for row in (*linear.values(), *cubic.values()):
        implied = -np.log(2 * np.pi * np.e * row["sigma_n"] ** 2) / 2
        gap = abs(implied - row["log_likelihood_per_month"])
        assert ("sigma_n" in row["errata"]) == (gap > 0.16)


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_request(self, *_):
        pass


@pytest.fixture(scope="module")
def server(reference_data):
    handler = functools.partial(QuietHandler, directory=reference_data / "data")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_pins_are_those_of_the_reference_files(reference_data):
    sources = json.loads((reference_data / "data/sources.json").read_text())
    assert {f"open/{name}": tuple(pin) for name, pin in downloads.PINS.items()} == {
        name: (pin["repo"], pin["commit"], pin["path"], pin["sha256"])
        for name, pin in sources.items()
        if name.startswith("open/")
    }


@pytest.fixture(scope="module")
def histories(server, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SWEEPLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SWEEPLAB_MIRROR", f"{server.url}/open")
        patch.setenv("no_proxy", "127.0.0.1")
        return {**sl.assets("long"), **sl.assets("shiller")}


def test_long_histories_follow_the_papers_rules(histories):
    assert len(histories) == 17 + 2
    classes = {case["asset_class"] for case in histories.values()}
    assert classes == {"index", "commodity", "currency", "bond"}
    for label, case in histories.items():
        prices = case["prices"]
        assert (np.diff(prices.index.to_period("M").asi8) == 1).all()
        assert case["averaged"] == (prices.pct_change().autocorr() > 0.18), label
        if case["asset_class"] == "currency":
            assert prices.index[0] == pd.Timestamp("1973-01-31")
    assert histories["CRUDE"]["prices"].index[0].year == 1986
    assert histories["GBPUSD"]["prices"]["2007-10-31"] == pytest.approx(2.08, abs=0.01)
    assert abs(histories["EURUSD"]["prices"].pct_change()["1999-01-31"]) < 0.02


def test_the_real_index_and_its_dividends_share_a_basis(histories, shiller):
    real, nominal = histories["US"], histories["nominal"]
    ratio = real["prices"][shiller.index] / shiller
    np.testing.assert_allclose(ratio, ratio.iloc[0], rtol=1e-12)
    assert (nominal["prices"].iloc[0], nominal["dividends"].iloc[0]) == (4.44, 0.26)
    np.testing.assert_allclose(
        real["dividends"] / real["prices"], nominal["dividends"] / nominal["prices"]
    )

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsmodels.stats.multitest import multipletests
from typer.testing import CliRunner

import sweeplab as sl
from sweeplab.analyses.universe.findings import with_findings
from sweeplab.cli import app
from sweeplab.numerics.universe import walk_tests
from validation.universe_paths import Market, log_prices, population

QUICK = {"draws": 200, "workers": 1, "progress": False}


def test_the_evidence_is_that_of_a_weighted_regression():
    rng = np.random.default_rng(0)
    shocks, weights = rng.standard_normal(300), rng.uniform(0.5, 2, 300)
    flips = rng.integers(2, size=(1, 300, 5), dtype=np.uint8)
    t_ratios = walk_tests.evidence(shocks, weights, 0.0, flips)[1]
    for walk, t_ratio in zip(shocks * (1 - 2.0 * flips[0].T), t_ratios, strict=True):
        y = walk - walk.mean()
        averages = [lfilter([0, 0, rate], [1, rate - 1], y) for rate in (0.2, 0.004, 0.02)]
        short = np.column_stack([np.ones(300), np.append(0, y[:-1])])
        scale = sm.WLS(y, short, weights).fit().ssr / 300
        fit = sm.WLS(y, np.column_stack([short, *averages]), weights).fit()
        # The sums are in single precision.
        assert t_ratio == pytest.approx(fit.tvalues[2] * (fit.scale / scale) ** 0.5, abs=2e-3)


@pytest.mark.parametrize("market", [Market(0, 0, is_wild=True), Market(0, 0, is_averaged=True)])
def test_random_walks_have_uniform_p_values(market):
    rng = np.random.default_rng(1)
    paths = log_prices(population(rng, 600), market, 240, rng)
    p_values = np.array([walk_tests.walk_p_values(np.diff(path), rng) for path in paths])
    assert_allclose((p_values <= 0.1).mean(axis=0), 0.1, atol=0.04)  # over three standard errors


@given(st.lists(st.floats(1e-5, 1), min_size=1, max_size=40), st.floats(0.01, 0.5))
def test_each_list_is_benjamini_and_hochbergs_at_half_the_rate(p_values, rate):
    padded, chances = [*p_values, np.nan], np.full(len(p_values) + 1, 0.9)
    columns = {"p_reversion": padded, "p_trend": padded, "status": chances}
    columns |= {"probability_reversion": chances, "probability_trend": 1 - chances}
    cube = xr.Dataset({n: ("asset", c) for n, c in columns.items()}, attrs={"results": []})
    found = with_findings(cube, rate)
    assert_allclose(
        found.q_reversion[:-1], np.minimum(2 * multipletests(p_values, method="fdr_bh")[1], 1)
    )
    assert (found.reverting == (found.q_reversion <= rate)).all()
    assert not found.reverting[-1]
    assert not found.trending.any()  # the posterior is against it


def test_it_finds_the_pulls_and_fails_only_the_peg(found):
    assert found.asset[found.p_reversion.compute() < 0.005].values.tolist() == [
        "R0",
        "R1",
        "R2",
        "R3",
    ]
    # For R3 the posterior hesitates between a quick pull and trends that reverse.
    assert found.asset[found.reverting].values.tolist() == ["R0", "R1", "R2"]
    assert not found.trending.any()
    assert sl.failures(found).asset.tolist() == ["PEG"]
    assert np.isnan(found.mispricing.sel(asset="PEG"))


def test_a_delisted_asset_is_its_own_calibration(found, prices):
    fit, cell = sl.calibrate(prices["W1"][:400], draws=300), found.sel(asset="W1").compute()
    assert cell.last_month == f"{prices.index[399]:%Y-%m}"
    assert cell.mispricing == fit.latest_mispricing
    assert cell.mispricing_high == fit.latest_mispricing_high
    assert cell.probability_overvalued == fit.probability_overvalued[-1]


def test_a_second_screen_follows_growth_and_refuses_a_revision(prices, tmp_path):
    table, store = prices[["R0", "W0"]][:130], tmp_path / "screen.zarr"
    sl.screen(table.assign(R0=table["R0"][:120]), store=store, **QUICK)
    grown, fresh = sl.screen(table, store=store, **QUICK), sl.screen(table, **QUICK)
    names = ["mispricing", "p_reversion", "last_month", "mispricing_filtered"]
    xr.testing.assert_equal(*(each[names].reset_coords(drop=True) for each in (grown, fresh)))
    table.iloc[50, 1] *= 1.01
    with pytest.raises(sl.SweeplabError, match=r"W0.*revised|revised.*W0"):
        sl.screen(table, store=store, **QUICK)


def test_a_split_is_named_and_is_no_finding(prices):
    split = prices["W0"][:240] / np.where(np.arange(240) < 230, 1, 2)
    cell = sl.screen({"split": split}, **QUICK).isel(asset=0).compute()
    assert f"{split.index[230]:%Y-%m}" in cell["flags"].item()
    assert cell.mispricing_low < 0 < cell.mispricing_high
    assert_allclose(cell.log_return[:-1], np.diff(np.log(prices["W0"][:240])), atol=1e-12)


def test_a_smooth_anchor_is_not_taken_for_trend_following(prices):
    growth = lfilter([0.01], [1, -0.95], np.random.default_rng(0).standard_normal(720))
    dividends = pd.Series(np.exp(growth.cumsum()), prices.index)
    assert not sl.screen(prices[["W0"]], relative_to=dividends, **QUICK).trending.any()
    assert sl.screen({"ratio": prices["W0"] / dividends}, **QUICK).trending.all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((pd.Series([1.0]),), "calibrate"), (({}, 10), "false_discovery_rate")],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(sl.InputError, match=cause):
        sl.screen(*arguments)


def test_the_command_goes_from_a_file_to_a_table_and_a_report(prices, tmp_path):
    table = prices[["R0", "R1", "W0"]].rename(columns={"R1": "=1+1"})
    table.assign(index=prices["W1"] ** 0.01).rename_axis("date").to_csv(file := tmp_path / "a.csv")
    line = ["screen", str(file), "--out", str(out := tmp_path / "out"), "--workers", "1"]
    result = CliRunner().invoke(app, [*line, "--relative-to", "index"], catch_exceptions=False)
    assert "Value pulls on 2 of the assets" in result.output
    saved = pd.read_csv(out / "screen.csv").set_index("asset")
    assert saved.reverting.to_dict() == {"R0": True, "'=1+1": True, "W0": False}
    page = (out / "report.html").read_text("utf-8")
    assert "relative to index" in page
    assert "Sharpe ratio" in page
    assert sl.track_record(xr.load_dataset(out / "screen.nc")).months == 720 - 39
    with pytest.raises(sl.InputError, match="where the prices are"):
        CliRunner().invoke(app, [*line[:3], str(tmp_path)], catch_exceptions=False)


def test_the_anchor_may_be_a_file_of_the_folder(prices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "us.2020").mkdir()
    for name, own in {"BRK": "R0", "BRK.B": "R1", "OLD": "W0"}.items():
        closes = prices[own][: 80 if name == "OLD" else 90].rename("close").rename_axis("date")
        closes.to_csv(folder / f"{name}.csv")
    line = "screen us.2020 --relative-to us.2020/BRK.B.csv --workers 1 --no-report"
    CliRunner().invoke(app, line, catch_exceptions=False)
    saved = pd.read_csv("storage/screen/us.2020-relative/screen.csv", index_col="asset")
    assert saved["flags"].str.contains("end early").to_dict() == {"BRK": False, "OLD": True}

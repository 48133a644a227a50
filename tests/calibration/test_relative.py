"""`relative_to`, and jumps that look like splits. validation/relative.py measures the coverage."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import sweeplab as sl
from sweeplab.cli import app

QUICK = {"draws": 200}
TWO_STEP = {
    "calibrate": lambda prices, **more: sl.calibrate(prices, method="likelihood", **more),
    "null_test": lambda prices, **more: sl.null_test(prices, resamples=19, **more),
    "rolling": lambda prices, **more: sl.calibrate_rolling(prices, resamples=19, step=240, **more),
    "class": lambda prices, **more: sl.calibrate_class({"one": prices}, **more),
}


def sweep(analysis, grid=None, **options):
    return sl.sweep(analysis, grid, workers=1, progress=False, **options)


def halved(prices, month):
    return prices.mask(prices.index >= month, prices / 2)


@pytest.fixture(scope="module")
def index(walk):
    return (walk(7, 480) ** 2).rename("the index")


@pytest.fixture(scope="module")
def stock(market, index):
    return market(0, 480) * index


def test_a_pull_that_the_market_hides_shows_against_it(market, stock, index):
    fit, ratio = sl.calibrate(stock, relative_to=index), sl.calibrate(market(0, 480))
    assert sl.calibrate(stock).probability_reversion < 0.75 < 0.95 < fit.probability_reversion
    assert_allclose(fit.mispricing_filtered, ratio.mispricing_filtered, atol=1e-6)
    assert (fit.anchor, ratio.anchor) == ("the index", "")
    assert "relative to the index, 1900-01 to 1939-12" in fit.verdict.item()


@pytest.mark.parametrize("name", TWO_STEP)
def test_every_analysis_fits_the_ratio(market, stock, index, name):
    fit = TWO_STEP[name](stock, relative_to=index)
    assert_allclose(fit.kappa, TWO_STEP[name](market(0, 480)).kappa, rtol=1e-5)
    assert (fit.anchor == "the index").all()


def test_a_pool_takes_one_anchor_or_one_an_asset(market, stock, index):
    expected = sl.excess_volatility(market(0, 480), resamples=19).profile
    for anchor in (index, {"one": index}):
        found = sl.excess_volatility({"one": stock}, relative_to=anchor, resamples=19)
        assert_allclose(found.profile, expected, atol=1e-4)
        assert found.anchor == "the index"


@settings(max_examples=3)
@given(power=st.floats(-100, 100))
def test_the_unit_of_the_anchor_changes_nothing(stock, index, power):
    one, other = (sl.calibrate(stock[:90], relative_to=index * u, **QUICK) for u in (1, 10**power))
    for name in ("kappa_draws", "value_filtered", "log_price", "mispricing_filtered_low"):
        assert_allclose(one[name], other[name], atol=1e-5)


def test_only_shared_months_count_and_a_gap_in_either_is_spliced(stock, index):
    daily = index[30:].resample("D").bfill().mask(lambda x: x.index.year == 1910)
    prices = stock[:300].drop(stock["1915":"1915"].index)
    fit = sl.calibrate(prices, relative_to=daily, **QUICK)
    returns = np.log(prices / daily.reindex(stock.index)).diff().reindex(fit.time.values)
    assert fit.observations == 300 - 30 - 24
    assert_allclose(np.diff(fit.log_price), returns.fillna(0)[1:], atol=1e-12)
    assert "skip 1910-01 to 1910-12, 1915-01 to 1915-12" in fit.verdict.item()


def test_gordons_hindsight_drops_out_and_a_smooth_anchor_is_named(market, walk):
    yearly = (walk(3, 241) ** 0.5).mask(np.arange(241) % 12 > 0)
    dividends = yearly.interpolate()
    prices = market(0, 241) * dividends
    fit = sl.calibrate(prices, relative_to=sl.gordon_fundamental(prices, dividends), **QUICK)
    early = sl.calibrate(prices[:150], relative_to="dividends", dividends=dividends[:150], **QUICK)
    for name in ("value_filtered", "probability_overvalued"):
        assert_allclose(fit[name][:150], early[name], atol=1e-5)
    assert "comes from the whole sample, but it drops out" in fit.verdict.item()
    assert "The anchor moves smoothly" in early.verdict.item()


def test_a_split_is_sought_in_the_price_itself(walk, market):
    calm, anchor = market(0, 200), walk(7, 200) ** 0.25
    clean = sl.calibrate(calm, relative_to=anchor, **QUICK)
    own = sl.calibrate(halved(calm, "1910-06"), relative_to=anchor, **QUICK)
    assert "split in 1910-06 (2-for-1)" in own.flags.item()
    assert_allclose(own.kappa_draws, clean.kappa_draws, atol=1e-5)
    assert not sl.calibrate(calm, relative_to=halved(anchor, "1910-06"), **QUICK).split_like
    both = sl.calibrate(halved(calm, "1910-06"), relative_to=halved(anchor, "1910-06"), **QUICK)
    assert_allclose(both.mispricing_filtered_low, clean.mispricing_filtered_low, atol=1e-5)


@pytest.mark.parametrize("name", TWO_STEP)
def test_two_steps_fit_a_split_without_its_ratio(market, name):
    clean, fit = (TWO_STEP[name](p) for p in (market(0, 480), halved(market(0, 480), "1930-06")))
    assert_allclose(fit.sigma_n, clean.sigma_n, rtol=1e-6)
    assert "1930-06 (2-for-1)" in fit.flags.item()


def test_the_two_step_band_allows_that_a_split_was_a_crash(market):
    prices = halved(market(0, 480), "1939-12")
    clean, fit = (TWO_STEP["calibrate"](p) for p in (market(0, 480), prices))
    wider = 1.96 * (fit.value_filtered_std - clean.value_filtered_std)
    assert_allclose(wider[-2:], [0, np.log(2)], atol=1e-4)
    assert TWO_STEP["calibrate"](prices, asset_class="index").sigma_n > 1.2 * clean.sigma_n


def test_two_unadjusted_splits_leave_sigma_at_its_reference(reference_data):
    prices = sl.read_prices(reference_data / "data/cases/two_splits.csv", column="traded")
    assert_allclose(TWO_STEP["calibrate"](prices).sigma_n, 0.040, atol=0.002)


def test_a_sweep_fails_only_the_asset_without_dividends_and_a_chain_keeps_the_anchor(stock, index):
    cases = {"pays": {"prices": stock[:120], "dividends": index}, "none": {"prices": stock[:120]}}
    grid = {"asset": cases, "relative_to": [None, "dividends"], **QUICK}
    cube = sweep(sl.calibrate, grid)
    assert "has none" in cube.failure.sel(asset="none", relative_to="dividends").item()
    assert int((cube.failure != "").sum().compute()) == 1
    fits = sweep(sl.calibrate, {"prices": stock[:120], "relative_to": index, "seed": [0], **QUICK})
    paying = cube.sel(asset="pays", relative_to="dividends")
    assert_array_equal(fits.kappa_draws[0], paying.kappa_draws)
    assert_array_equal(sweep(sl.calibrate, inputs=fits).kappa_draws, fits.kappa_draws)


@pytest.mark.parametrize(
    ("anchor", "message"),
    [
        (lambda a: "index", '"dividends" for the asset'),
        (lambda a: a.to_xarray(), "whole result of gordon_fundamental; not DataArray"),
        (lambda a: a.to_frame().to_xarray(), "must be one result"),
        (lambda a: a.reset_index(drop=True), "relative_to must be indexed by date"),
        (lambda a: a.shift(600, freq="ME"), "share no month"),
        (lambda a: a[:40], "Relative to the index, in their shared months: .* has 40"),
        (lambda a: a[::3], "In relative_to: .* quarterly .* carried forward"),
        (lambda a: a.mask(a.index.year == 1910, 0), "In relative_to: .* 1910-01 is 0"),
    ],
)
def test_an_unusable_anchor_is_refused(stock, index, anchor, message):
    with pytest.raises(sl.InputError, match=message):
        sl.calibrate(stock, relative_to=anchor(index))


def test_a_price_that_is_pegged_to_its_anchor_is_refused(stock, index):
    with pytest.raises(sl.InputError, match="constant, pegged"):
        sl.calibrate(3 * index, relative_to=index)
    with pytest.raises(sl.InputError, match="the price relative to the index is pegged"):
        sl.calibrate(stock.mask(stock.index.year < 1905, index * 100), relative_to=index)


@pytest.mark.parametrize("anchor", ["the index", "index.csv"])
def test_the_command_takes_a_column_or_a_file(stock, index, anchor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.concat([stock.rename("stock"), index], axis=1)[:120].rename_axis("date").to_csv("both.csv")
    index.rename_axis("date").to_csv("index.csv")
    options = ["--column", "stock", "--relative-to", anchor, "--no-report", "--out", "out"]
    said = CliRunner().invoke(app, ["fit", "both.csv", *options]).output
    assert "All of this is about the price relative to the index" in said
    expected = sl.calibrate(stock[:120], relative_to=index).latest_mispricing
    assert_allclose(sl.open("out/calibration.zarr").latest_mispricing, expected, atol=1e-5)

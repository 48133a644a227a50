"""`extend=True` computes again what a longer series touches, and refuses a revised one."""

import functools
import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import sweeplab as sl
from sweeplab.contract.entries import FailedCase
from sweeplab.contract.growth import first_revision
from sweeplab.errors import MismatchError, StoreError
from sweeplab.prices.oddities import while_listed

sweep = functools.partial(sl.sweep, workers=1, progress=False, extend=True)
MONTHS = pd.date_range("2000-01-31", periods=30, freq="ME")


def walk(seed, length, dates=MONTHS):
    steps = np.random.default_rng(seed).normal(0, 0.01, length)
    return pd.Series(100 * np.exp(steps.cumsum()), dates[:length])


def cases(**lengths):
    return sl.Cases({name: {"prices": walk(ord(name), n)} for name, n in lengths.items()})


def summary(prices, scale=1.0, index=None):
    path = scale * prices.dropna() / (1 if index is None else index.iloc[-1])
    return {"last": path.iloc[-1], "path": path, "month": f"{path.index[-1]:%Y-%m}"}


def assert_as_fresh(cube, grid, analysis=summary, **options):
    fresh = sweep(analysis, grid, **options)
    xr.testing.assert_equal(cube.compute(), fresh)


def test_only_the_cases_that_grew_are_computed(store, log):
    def logged(prices, path):
        with open(path, "a") as file:
            file.write(f"{len(prices)}\n")
        return summary(prices)

    first = sweep(logged, {"asset": cases(a=10, b=11, c=12), "path": log.path}, store=store)
    log.take()
    grid = {"asset": cases(a=20, b=11, c=12, d=5), "path": log.path}
    with pytest.raises(MismatchError, match=r"other data at asset='a'.*extend=True"):
        sweep(logged, grid, store=store, extend=False)
    cube = sweep(logged, grid, store=store)
    calls = log.take()
    assert {"20", "5"} <= {*calls}
    assert max(calls.count("11"), calls.count("12")) <= 1  # as the check of finished cells
    assert_as_fresh(cube, grid, logged)
    assert xr.open_zarr(store).attrs["sweeplab_format"] == 2
    with pytest.raises(StoreError, match="Open it again"):
        first["last"].compute()


def test_cells_outside_the_grid_become_pending(store):
    sweep(summary, {"asset": cases(a=10, b=10), "scale": [1, 2]}, store=store)
    sweep(summary, {"asset": cases(a=12), "scale": [1]}, store=store)
    cube = sl.open(store).compute()
    assert cube.status.values.tolist() == [[1, 0], [1, 1]]
    assert cube.path.sel(asset="a", scale=2).isnull().all()
    assert cube.month.values.tolist() == [["2000-12", ""], ["2000-10", "2000-10"]]


@pytest.mark.parametrize(
    ("revise", "date"),
    [
        (lambda p: p.mask(p.index == MONTHS[3], 1.0), "2000-04-30"),
        (lambda p: p.mask(p.index == MONTHS[9], 1.0), "2000-10-31"),
        (lambda p: p.drop(MONTHS[4]), "2000-05-31"),
        (lambda p: p.iloc[:8], "2000-09-30"),
        (lambda p: p * 2, "2000-01-31"),
        (lambda p: pd.concat([p.shift(-1, "ME").iloc[:1], p]), "1999-12-31"),
    ],
)
def test_a_revised_history_is_refused_by_name(store, files_of, revise, date):
    sweep(summary, {"asset": cases(a=10, b=10)}, store=store)
    before, longer = files_of(store), cases(a=12, b=12)
    grid = {"asset": {"a": longer["a"], "b": {"prices": revise(longer["b"]["prices"])}}}
    with pytest.raises(MismatchError, match=rf"prices was revised for asset='b' \(first at {date}"):
        sweep(summary, grid, store=store)
    assert files_of(store) == before


def test_a_case_may_begin_to_load_but_not_cease_to(store):
    broken = {**cases(a=10), "b": FailedCase({}, "No such column.")}
    assert sweep(summary, {"asset": broken}, store=store).status.values.tolist() == [1, 2]
    grid = {"asset": cases(a=11, b=14)}
    assert_as_fresh(sweep(summary, grid, store=store), grid)
    with pytest.raises(MismatchError, match=r"asset='b' .*No such column"):
        sweep(summary, {"asset": {**broken, **cases(a=11)}}, store=store)


def test_a_shared_series_outdates_every_cell(store):
    sweep(summary, {"asset": cases(a=10, b=10), "index": walk(0, 10)}, store=store)
    with pytest.raises(MismatchError, match="index was revised for every cell"):
        sweep(summary, {"asset": cases(a=10), "index": walk(1, 12)}, store=store)
    with pytest.raises(MismatchError, match="prices was revised for asset='a'"):
        sweep(summary, {"asset": cases(a=9), "index": walk(0, 12)}, store=store)
    sweep(summary, {"asset": cases(a=10), "index": walk(0, 12)}, store=store)
    assert sl.open(store).status.values.tolist() == [1, 0]


def test_a_cube_without_axes_and_rows_of_nan(store):
    sweep(summary, {"prices": walk(0, 10).reindex(MONTHS[:11])}, store=store)
    grid = {"prices": walk(0, 12).reindex(MONTHS[:14])}
    assert sweep(summary, grid, store=store)["last"] == walk(0, 12).iloc[-1]


def test_a_group_is_computed_again_whole(store):
    def total(prices):
        return {"total": float(sum(map(len, prices.values())))}

    def grid(**lengths):
        plain = cases(**lengths)
        grouped = {name: {**plain[name], "sector": name == "c"} for name in plain}
        return {"asset": sl.Cases(grouped, optional="sector")}

    sweep(total, grid(a=5, b=5, c=5), group_by="sector", store=store)
    cube = sweep(total, grid(a=7, b=5, c=5), group_by="sector", store=store)
    assert cube.total.values.tolist() == [12, 12, 5]


def test_edits_to_code_or_files_are_still_refused(store, tmp_path):
    def reads(prices, path):
        with open(path) as file:
            return {"y": prices.sum() + float(file.read())}

    (path := tmp_path / "offset.txt").write_text("1")
    sweep(reads, {"asset": cases(a=5, b=5), "path": str(path)}, store=store)
    path.write_text("2")
    for longer in (cases(a=6, b=5), cases(a=6, b=6)):
        with pytest.raises(MismatchError, match="files that have changed"):
            sweep(reads, {"asset": longer, "path": str(path)}, store=store, keep=True)
    assert sl.open(store).status.values.tolist() == [1, 1]


def test_a_chain_follows_its_grown_inputs(store, tmp_path):
    def later(prices, last):
        return {"gain": last / prices.iloc[0]}

    for lengths in ({"a": 5, "b": 5}, {"a": 8, "b": 5}):
        inputs = sweep(summary, {"asset": cases(**lengths)}, store=store)
        cube = sweep(later, inputs=inputs, store=tmp_path / "later.zarr")
    assert_as_fresh(cube, {}, later, inputs=inputs)


@pytest.mark.parametrize("grown", [{"a": 12, "b": 10}, {"a": 12, "b": 11}])
def test_no_kill_leaves_an_old_result_under_a_new_series(store, tmp_path, killed_at, grown):
    def length(prices):
        return {"rows": len(prices)}

    sweep(length, {"asset": cases(a=10, b=10)}, store=store)
    for allowed in itertools.count():
        copy = shutil.copytree(store, tmp_path / str(allowed))
        run = functools.partial(sweep, length, {"asset": cases(**grown)}, store=copy)
        was_killed = killed_at(allowed, run)
        assert run().rows.values.tolist() == [*grown.values()]
        if not was_killed:
            break


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.sampled_from(["B", "D", "W-FRI"]),
    st.sampled_from(["plain", "deflated", "gap", "delisted"]),
    st.dates(pd.Timestamp("2020-09-01").date(), pd.Timestamp("2021-06-30").date()),
    st.integers(1, 200),
)
def test_a_file_that_only_grows_never_looks_revised(frequency, kind, day, more):
    dates = pd.date_range("2019-01-01", "2022-06-30", freq=frequency)
    quoted = walk(1, len(dates), dates)
    if kind == "gap":
        quoted = quoted[quoted.index.strftime("%Y-%m") != "2021-03"]
    if kind == "delisted":
        quoted["2020-11-12":] = quoted[:"2020-11-12"].iloc[-1]
    index = walk(2, 60, pd.date_range("2018-01-31", periods=60, freq="ME"))
    old, new = (
        sl.monthly_prices(
            while_listed(quoted[:end]), deflator=index if kind == "deflated" else None
        )
        for end in (pd.Timestamp(day), pd.Timestamp(day) + pd.Timedelta(days=more))
    )
    assert new.equals(old) or first_revision(old, new, new.attrs) is None
    new.iloc[5] *= 1 + 1e-9
    assert first_revision(old, new, new.attrs) == new.index[5]


def test_a_daily_file_that_stopped_on_the_30th_of_december(store, tmp_path):
    days = pd.bdate_range("2019-01-01", "2021-02-10")
    daily = walk(3, len(days), days).round(4).rename_axis("Date").rename("Close")
    for end, month in (("2020-12-30", "2020-12"), ("2020-12-31", "2020-12"), (None, "2021-01")):
        daily[:end].to_csv(tmp_path / "a.csv")
        cube = sweep(summary, {"asset": sl.read_assets(tmp_path / "a.csv")}, store=store)
        assert cube["last"].values == daily[:end][month].iloc[-1]
        assert cube.priced_until.values == month

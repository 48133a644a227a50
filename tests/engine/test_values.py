"""A value arrives as it was given: at the analysis, in the cube, and at the next link."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import sweeplab as sl
from sweeplab.engine.labels import make_labels
from sweeplab.errors import MismatchError

sweep = functools.partial(sl.sweep, workers=1, progress=False)
EPS = float(np.finfo(float).eps)
TOKYO = list(pd.date_range("2020-01-01", periods=2, tz="Asia/Tokyo"))
SEEDS = np.random.SeedSequence(3).generate_state(6, np.uint64).tolist()


def seen(x):
    return {"seen": repr(x)}


@pytest.mark.parametrize(
    "values",
    [
        [EPS, 0.1, 1.0],
        [EPS, 0.5, 1.0],
        [-1.0, EPS, 5.0],
        [0.5, 1 - 2**-32],
        [1 - 2**-32, 1.0, 1 + 2**-32],
        [2**-30, 0.25 + 2**-36],
        ["0700", None],
        ["700", "None", "True", "1.5", 3, False],
        TOKYO,
        [TOKYO[0], None],
        [TOKYO[0], pd.Timestamp("2020-01-01", tz="UTC")],
        list(
            pd.date_range("2020-10-25 02:00+02:00", periods=2, freq="h").tz_convert("Europe/Paris")
        ),
        [pd.Timestamp("2020-01-01"), "never"],
        SEEDS,
        [2**63 + 1, None],
        [2**100 + 1, 7],
        [2**60 + 1, 0.5],
    ],
)
def test_a_value_reaches_the_analysis_and_the_next_links_unchanged(values, tmp_path):
    def exactly(x):
        return {"seen": x.isoformat() if isinstance(x, pd.Timestamp) else repr(x)}

    expected = {exactly(x)["seen"] for x in values}
    cases = {"case": {f"n{i}": {"x": x} for i, x in enumerate(values)}}
    for name, grid in (("axis", {"x": values}), ("field", cases)):
        for _ in range(2):
            first = sweep(exactly, grid, store=tmp_path / name)
        assert set(first.seen.values) == expected
        second = sweep(lambda x=None: exactly(x), inputs=first)
        assert_array_equal(second.seen, first.seen)
        one = first.isel({first.status.dims[0]: 0})
        assert sweep(lambda x=None: exactly(x), inputs=one).seen == one.seen


@given(st.floats(1e-300, 1e300), st.integers(20, 44))
def test_only_rounding_noise_is_rounded(value, bits):
    nearby = float(f"{value:.3g}") * (1 - 2.0**-bits)
    assert make_labels("x", [nearby])[0][0] == pytest.approx(nearby, rel=1e-14, abs=0)


def test_zero_is_found_only_where_even_steps_run_through_it():
    assert 0 in make_labels("x", [*np.linspace(-0.3, 0.7, 11), 5.0])[0]
    assert make_labels("x", list(np.linspace(EPS, 1, 11)))[0][0] == EPS


def test_a_date_is_labelled_in_its_own_zone(store):
    cube = sweep(lambda x: {"day": x}, {"x": TOKYO}, store=store)
    assert cube.day.sel(x="2020-01-02") == np.datetime64("2020-01-02")
    sweep(lambda x: {"day": x}, {"x": [TOKYO[1] + pd.Timedelta(days=1)]}, store=store)
    assert sl.open(store).x.dt.day.values.tolist() == [1, 2, 3]
    with pytest.raises(MismatchError, match="time zone"):
        sweep(lambda x: {"day": x}, {"x": [pd.Timestamp("2020-01-01")]}, store=store)


def test_an_axis_is_extended_by_large_seeds_and_by_none(tmp_path):
    for number, steps in enumerate([([1], SEEDS), (["700"], [None]), ([1], [2**100], [3])]):
        for values in steps:
            sweep(seen, {"x": values}, store=tmp_path / str(number))
        chained = sweep(seen, inputs=sl.open(tmp_path / str(number)))
        assert set(chained.seen.values) == {repr(x) for values in steps for x in values}
    with pytest.raises(MismatchError, match="both as text and as a value"):
        sweep(seen, {"x": [700]}, store=tmp_path / "1")


def test_method_passes_on_to_a_users_function_and_to_no_built_in():
    first = sweep(lambda method: {"y": 1}, {"method": ["euler", "rk4"]})
    second = sweep(lambda y, method="euler": {"ran": method}, inputs=first)
    assert second.ran.values.tolist() == ["euler", "rk4"]

    def own_method(y, method="own"):
        return {"ran": method}

    own_method.__module__ = "sweeplab.example"
    built_in = sl.analysis({"ran": sl.Result("Method")})(own_method)
    assert (sweep(built_in, inputs=first).ran == "own").all()


def test_a_table_keeps_its_labels_in_the_cube_and_down_a_chain():
    def table(x):
        return pd.DataFrame(
            {"low": [x, 1], "high": [2, 3]}, pd.to_datetime(["2000-01-31", "2000-02-29"])
        )

    cube = sweep(lambda x: {"t": table(x), "plain": table(x).describe()}, {"x": [5, 6]})
    assert cube.t.sel(x=6, time="2000-01-31", t_dim_1="low") == 6
    assert cube.plain.sel(x=5, plain_dim_0="mean", plain_dim_1="low") == 3
    assert sweep(lambda t: {"y": t["low"].iloc[0]}, inputs=cube).y.values.tolist() == [5, 6]
    batched = sweep(sl.batched(lambda x: {"t": pd.DataFrame({"a": x, "b": -x})}), {"x": [1, 2]})
    assert batched.t.sel(t_dim_0="b").values.tolist() == [-1, -2]


@pytest.mark.parametrize("rare", [1, 4321])
@pytest.mark.parametrize("where", ["here", "workers", "extension"])
def test_a_result_takes_the_widest_kind_that_any_cell_gives(store, client, rare, where):
    def changing(x):
        root, note = (2j, "odd") if x == rare else (x + 0.5, None)
        return {"root": root, "pair": np.array([root, 1]), "note": note, "day": note and TOKYO[0]}

    options = {"client": client} if where == "workers" else {"workers": 1}
    if where == "extension":
        sweep(changing, {"x": [0]}, store=store)
    cube = sl.sweep(changing, {"x": range(5000)}, store=store, **options).compute()
    assert (cube.status == 1).all()
    assert_array_equal(cube.root, [changing(x)["root"] for x in range(5000)])
    assert_array_equal(cube.pair[:, 0], cube.root)
    assert cube.x[cube.note != ""] == cube.x[cube.day.notnull()] == rare


def test_numbers_are_never_dropped_to_make_room_for_text(store):
    def changing(x):
        return {"y": {0: 1.5, 2: "two"}.get(x)}

    for xs in ([0], [1, 2]):
        sweep(changing, {"x": xs}, store=store)
    assert_array_equal(sl.open(store).y, [1.5, np.nan, np.nan])
    assert "is text here" in sl.failures(store).message.item()


@pytest.mark.parametrize("opened", [xr.open_zarr, sl.open])
def test_a_cube_goes_to_netcdf_and_back_into_a_chain(opened, store, tmp_path):
    grid = {"case": {"a": {"x": 1}}, "k": [1, 2], "scale": 2.0}
    sweep(lambda x, k, scale: {"y": x * k, "text": "é"}, grid, store=store)
    opened(store).to_netcdf(tmp_path / "cube.nc")
    back = xr.load_dataset(tmp_path / "cube.nc")
    assert json.loads(back.attrs["fixed"]) == sl.open(store).attrs["fixed"] == {"scale": 2.0}
    assert sweep(lambda y, scale: {"z": y * scale}, inputs=back).z.values.tolist() == [[2, 4]]


@pytest.mark.parametrize("steps", [[[0, 1, 2]], [[1, 0, 2, 3]], [[0], [0, 1, 2]], [[1], [0, 2]]])
def test_an_array_may_be_none(store, steps):
    def sometimes(x):
        return {"y": pd.Series([x, 2.0], ["a", "b"]) if x % 3 else None}

    for xs in steps:
        sweep(sometimes, {"x": xs}, store=store)
    assert_array_equal(sl.open(store).y.sel(y_dim_0="a")[:3], [np.nan, 1, 2])
    assert (sweep(sometimes, {"x": range(5)}, store=store).status == 1).all()

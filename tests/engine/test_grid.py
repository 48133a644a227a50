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

sweep = functools.partial(sl.sweep, workers=1, progress=False)


def model(kappa, kappa3=0.0, name="x"):
    return {"total": kappa + kappa3, "powers": kappa ** np.arange(3.0), "shout": name.upper()}


@sl.batched
def batch_model(kappa, kappa3=0.0, name="x"):
    assert isinstance(name, str)
    return {
        "total": kappa + kappa3,
        "powers": kappa[:, None] ** np.arange(3.0),
        "shout": np.full(len(kappa), name.upper()),
    }


@pytest.mark.parametrize("function", [model, batch_model])
def test_every_cell_holds_its_own_result(function):
    cube = sweep(function, {"kappa": [3.0, 1.0, 2.0], "kappa3": range(40), "name": ["b", "a"]})
    assert cube.kappa.values.tolist() == [1, 2, 3]
    assert (cube.total == cube.kappa + cube.kappa3).all()
    assert_array_equal(cube.powers.sel(kappa=3, kappa3=7, name="a"), [1, 3, 9])
    assert cube.powers.dims[-1] == "powers_dim_0"
    assert (cube.shout.sel(name="b") == "B").all()


def test_plain_xarray_reads_the_cube_with_its_labels_and_provenance(store):
    def spread(kappa, sigma=0.2):
        attrs = {"long_name": "Spread", "units": "log price"}
        return xr.Dataset({"spread": ("q", [kappa, sigma], attrs)}, {"q": ["low", "high"]})

    sweep(spread, {"kappa": [1, 2], "sigma": 0.5}, store=store)
    cube = xr.open_zarr(store)
    assert cube.spread.sel(kappa=2).values.tolist() == [2, 0.5]
    assert cube.q.values.tolist() == ["low", "high"]
    assert cube.spread.attrs["units"] == "log price"
    assert all({"long_name", "units"} <= v.attrs.keys() for v in cube.variables.values())
    assert cube.status.dtype == np.uint8
    assert cube.attrs["sweeplab_format"] == 2
    assert json.loads(cube.attrs["fixed"]) == sl.open(store).attrs["fixed"] == {"sigma": 0.5}
    assert sl.open(store).attrs["versions"]["numpy"] == np.__version__


def test_cases_set_arguments_and_become_coordinates():
    table = pd.DataFrame({"kappa": [1.0, 2.0], "source": ["p", "q"]}, ["US", "AU"])
    cube = sweep(model, {"asset": sl.Cases(table, optional=["source"]), "kappa3": [0, 10]})
    assert cube.total.sel(asset="US").values.tolist() == [1, 11]
    assert cube.source.sel(asset="AU") == "q"
    with pytest.raises(sl.InputError, match=r"field of the cases in 'asset'.*optional='source'"):
        sweep(model, {"asset": table})


def test_a_case_that_omits_a_field_gets_the_default():
    cube = sweep(model, {"case": {"a": {"kappa": 1}, "b": {"kappa": 1, "kappa3": 5}}})
    assert cube.total.values.tolist() == [1, 6]


def test_a_result_named_after_an_axis_is_stored_as_used():
    cube = sweep(lambda gamma: {"gamma": gamma or 54.0}, {"gamma": [None, 4.17]})
    assert_array_equal(cube.gamma, [4.17, np.nan])
    assert cube.gamma_used.values.tolist() == [4.17, 54]


def test_a_grid_without_axes_is_one_cell(store):
    cube = sweep(lambda xs: {"n": len(xs)}, {"xs": sl.fixed([1, 2, 3])}, store=store)
    assert cube.n == 3
    assert cube.attrs["fixed"] == {"xs": [1, 2, 3]}


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"kapa": [1]}, "Did you mean 'kappa'"),
        ({"kappa": 1, "row": {"a": {"kapa3": 1}}}, "Did you mean 'kappa3'"),
        ({"kappa": []}, "empty"),
        ({"kappa": [0.3, 0.1 * 3]}, "repeats"),
        ({"kappa": [1, np.nan]}, "holds nan"),
        ({"kappa": [(1, 2)]}, "cannot be a label"),
        ({"kappa": np.ones((2, 2))}, "fixed"),
        ({"kappa3": [1]}, "needs kappa"),
        ({"kappa": 1, "row": {"a": {"kappa": 1}}}, "twice"),
        ({"row": {"a": {"kappa": 1}, "b": {}}}, "'b' lacks 'kappa'"),
        ({"kappa": range(10**6), "kappa3": range(10**6)}, "takes up to"),
    ],
)
def test_a_bad_grid_is_refused_and_leaves_nothing(grid, message, store):
    with pytest.raises(sl.InputError, match=message):
        sweep(model, grid, store=store)
    assert not store.exists()


def test_checks_run_before_any_cell_and_name_the_culprit(log):
    def check_rate(rate):
        if np.any(rate < 0):
            raise sl.InputError("rate must not be negative.")

    @sl.analysis({"y": sl.Result("y")}, checks=[check_rate], over=["rate"])
    def decay(rate, path):
        open(path, "a").write("called\n")  # noqa: SIM115
        return {"y": rate}

    with pytest.raises(sl.InputError, match="At rate=-1: rate must not"):
        sweep(decay, {"rate": [3, 2, -1], "path": log.path})
    assert log.take() == []


def test_a_wrapper_around_a_batched_function_is_not_bypassed():
    @functools.wraps(batch_model)
    def doubled(kappa, kappa3=0.0, name="x"):
        return {"total": 2 * kappa}

    assert sweep(doubled, {"kappa": [1, 2]}).total.values.tolist() == [2, 4]


def test_no_cell_can_change_what_another_sees_or_returned():
    buffer = np.zeros(2)

    def careless(x, items, series):
        items.append(x)
        series.iloc[0] += 1
        buffer[:] = x
        return {"n": len(items), "first": series.iloc[0], "reused": buffer}

    cube = sweep(careless, {"x": range(30), "items": sl.fixed([]), "series": pd.Series([0.0])})
    assert (cube.n == 1).all()
    assert (cube["first"] == 1).all()
    assert (cube.reused == cube.x).all()


def test_every_kind_of_result_is_stored_and_can_be_missing(store):
    def kinds(x):
        if x == 2:
            raise ValueError
        day = pd.Timestamp("2020-01-01") + pd.Timedelta(days=x)
        return {"b": x > 0, "i": x, "c": x * 1j, "d": day, "t": "é" * (x + 1), "none": None}

    cube = sweep(kinds, {"x": [0, 1, 2]}, store=store).compute()
    assert cube.c.values[1] == 1j
    assert cube.d.values[1] == np.datetime64("2020-01-02")
    assert cube.t.values.tolist() == ["é", "éé", ""]
    assert all(cube[name].isnull().values.tolist() == [False, False, True] for name in "bicd")


@given(st.integers(-50, 50), st.integers(3, 200), st.sampled_from([1, 10, 100, 1000]))
def test_a_decimal_has_one_label_however_it_was_reached(start, count, scale):
    typed = [(start + i) / scale for i in range(count)]
    for reached in (
        np.linspace(typed[0], typed[-1], count),
        np.arange(typed[0], typed[-1] + 0.5 / scale, 1 / scale),
        np.array(typed, np.float32),
    ):
        assert make_labels("x", list(reached))[0].tolist() == typed


def test_labels_that_really_differ_are_left_alone():
    values = [1e-20, 1 / 3, 1.0, 1.00000000001, np.inf]
    assert make_labels("x", values)[0].tolist() == values
    assert make_labels("x", list(np.geomspace(1e-30, 1, 17)))[0].min() > 0


def test_a_batched_function_with_a_cost_per_call_gets_large_batches():
    from sweeplab.engine.pace import Pace

    pace = Pace(is_batched=True, smallest=1)
    for _ in range(20):
        pace.observe(pace.batch, 3 + pace.batch * 1e-3)
    assert pace.batch >= 1000


@pytest.mark.parametrize("is_batched", [False, True])
def test_blocks_settle_at_about_a_second(is_batched):
    from sweeplab.engine.pace import Pace

    pace = Pace(is_batched, smallest=1)
    pace.observe(1, 8.0)  # compilation
    for _ in range(20):
        pace.observe(pace.batch, pace.batch * 2e-3)
    assert pace.batch == pytest.approx(500, rel=0.01)


@pytest.mark.parametrize(
    "values", [["", "a"], ["007", None], ["1e5", 2], [pd.Timestamp("2020-01-01"), "never"]]
)
def test_the_analysis_gets_the_values_of_an_axis_as_they_were_given(values):
    cube = sweep(lambda x: {"seen": repr(x)}, {"x": values})
    assert set(cube.seen.values) == set(map(repr, values))


def test_a_batched_dataset_may_hold_its_dimensions_in_any_order():
    @sl.batched
    def outer(x):
        x, q = xr.DataArray(x, dims="cell"), xr.DataArray([1, 10], {"q": [1, 10]})
        return xr.Dataset({"y": q * x, "z": x}, {"weight": ("q", [3, 4])})

    cube = sweep(outer, {"x": range(20)})
    assert (cube.y == cube.x * cube.q).all()
    assert cube.weight.sel(x=7).values.tolist() == [3, 4]


def test_no_cell_can_change_a_nested_or_labelled_argument():
    def careless(x, options, table):
        options["seen"].append(x)
        table["v"] = table["v"] + 1
        table["w"].data[0] += 1
        return {"n": len(options["seen"]), "v": table["v"].item() * table["w"].item()}

    fixed = {
        "options": sl.fixed({"seen": []}),
        "table": sl.fixed(xr.Dataset({"v": 0, "w": ("i", [0])})),
    }
    cube = sweep(careless, {"x": range(5), **fixed})
    assert cube.n.values.tolist() == cube.v.values.tolist() == [1] * 5

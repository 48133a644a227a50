import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sweeplab as sl
from sweeplab import views
from sweeplab.views.drawing.scales import Scale
from sweeplab.views.reading import cubes, wording
from sweeplab.views.reading.slices import (
    REDUCTIONS,
    State,
    View,
    choose_view,
    read_slice,
    xarray_line,
)


@pytest.fixture(scope="module")
def toy(study):
    return sl.open(study / "toy.zarr", chunks=None)


@pytest.mark.filterwarnings("ignore:All-NaN slice")
@given(st.permutations(["name", "x", "seed"]), st.sampled_from([*REDUCTIONS, 0, 1, 2]))
def test_the_printed_xarray_gives_the_values_on_screen(toy, dims, third):
    held = {"reduce" if third in REDUCTIONS else "at": {dims[2]: third}}
    view = View("height", dims[0], dims[1], **held)
    printed = eval(xarray_line(toy, view), {"cube": toy})
    assert_allclose(read_slice(toy, view).values, printed.transpose(dims[1], dims[0]))


def test_a_reduction_has_the_value_worked_out_on_paper(toy):
    view = choose_view(toy, "height", "x", reduce={"seed": "mean"}, labels={"name": "plain"})
    assert_allclose(read_slice(toy, view).values[0, 1:], 200 + 10 * np.arange(1, 4) + 5 / 3)


def test_each_cell_without_a_value_says_why(with_states):
    cube = sl.open(with_states("toy", 0, np.s_[:, 1]), chunks=None)
    part = read_slice(cube, View("height", "x", "name", {"seed": 0}))
    value, pending, failed, diverged = State.VALUE, State.PENDING, State.FAILED, State.DIVERGED
    expected = [  # the labels sort as $, <, p
        [value, pending, value, value],
        [value, pending, value, failed],
        [diverged, pending, value, value],
    ]
    assert_array_equal(part.state, expected)
    plot = views.slice_plot(cube, "height", "x", "name")
    assert {layer.label for layer in plot} == {"", "pending", "failed", "diverged"}
    assert np.isnan(plot.get(0).data).sum() == 5


def test_a_mean_over_only_some_seeds_is_pointed_out(with_states):
    cube = sl.open(with_states("toy", 0, np.s_[:, 1, 2]), chunks=None)
    part = read_slice(cube, View("height", "x", "name", reduce={"seed": "mean"}))
    assert part.values[2, 1] == 210.5
    assert "In 3 cells, the reduction leaves out" in part.notes(cube)[0]


def test_only_the_chunks_of_the_slice_are_read(tmp_path):
    values = xr.Dataset({"z": (("a", "b", "c"), np.arange(24.0).reshape(2, 3, 4))})
    values.to_zarr(tmp_path, encoding={"z": {"chunks": (2, 3, 1)}}, consolidated=False)
    for other in (0, 1, 3):
        (tmp_path / f"z/c/0/0/{other}").write_bytes(b"unreadable")
    cube = xr.open_zarr(tmp_path, chunks=None, consolidated=False)
    assert_array_equal(read_slice(cube, View("z", "b", "a", {"c": 2})).values, values.z[..., 2])
    with pytest.raises(RuntimeError):
        zarr.open_array(tmp_path / "z")[:]


def test_a_huge_slice_is_thinned_and_a_huge_reduction_refused():
    cube = xr.Dataset({"z": (("a", "b", "seed"), np.broadcast_to(1.0, (3000, 3000, 1000)))})
    part = read_slice(cube, view := View("z", "a", "b", {"seed": 0}))
    assert part.values.shape == eval(xarray_line(cube, view)).shape == (500, 500)
    assert "One in 6 values of a is shown." in part.notes(cube)
    with pytest.raises(sl.InputError, match="would read 250,000,000 values"):
        read_slice(cube, View("z", "a", "b", reduce={"seed": "mean"}))


@given(st.lists(st.floats(-1e6, 1e6, allow_subnormal=False), min_size=2, max_size=30, unique=True))
def test_a_click_finds_its_cell_however_the_axis_is_spaced(values):
    axis = xr.DataArray(np.sort(values))
    scale = Scale(axis)
    assert [scale.index(place) for place in scale.place(axis)] == list(range(len(values)))
    assert len(set(wording.labels(axis))) == len(values)


def test_a_map_puts_each_value_at_its_labels(toy):
    image = views.slice_plot(toy, "height", "x", "seed", name="plain").get(0)
    assert [image[x, seed] for x, seed in ((1, 0), (3, 2), (2, 1))] == [210, 234, 221]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"result": "heigth"}, "Did you mean 'height'"),
        ({"result": "height", "x": "sed"}, "Did you mean 'seed'"),
        ({"result": "height", "x": "x", "y": "x"}, "x is given twice"),
        ({"result": "height", "seed": 7}, "The choices are: 0, 1, 2"),
        ({"result": "height", "reduce": {"seed": "meen"}}, "Did you mean 'mean'"),
        ({"result": "word", "reduce": {"seed": "mean"}}, "word is no number"),
    ],
)
def test_mistakes_are_explained(toy, arguments, message):
    with pytest.raises(sl.InputError, match=message):
        views.slice_plot(toy, **arguments)


def test_a_caveat_marks_only_the_results_that_it_bears_on():
    assert cubes.is_doubtful("γ unidentified", "gamma")
    assert cubes.is_doubtful("γ unidentified", "beta_gamma")
    assert not cubes.is_doubtful("γ unidentified", "kappa")
    assert cubes.is_doubtful("modes uncertain", "modes")
    assert not cubes.is_doubtful("modes uncertain", "dip")
    assert cubes.is_doubtful("not converged; γ unidentified", "kappa")


def test_a_share_never_rounds_to_none_or_all():
    assert [wording.share(part, 1000) for part in (0, 1, 500, 999, 1000)] == [
        *("0%", "under 1%", "50%", "over 99%", "100%")
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.geomspace(0.02, 4, 31), ["0.03", "0.1", "0.3", "1", "3"]),
        (np.geomspace(1e-4, 10, 50), ["0.0001", "0.001", "0.01", "0.1", "1", "10"]),
        (np.geomspace(2, 7, 12), ["2", "3", "4", "5", "6", "7"]),
        (2.0 ** np.arange(5), ["1", "2", "4", "8", "16"]),
    ],
)
def test_a_logarithmic_axis_has_round_ticks_in_their_places(values, expected):
    places, names = zip(*Scale(xr.DataArray(values)).options("x")["xticks"], strict=True)
    assert list(names) == expected
    assert_allclose(values[0] * (values[1] / values[0]) ** np.array(places), np.array(names, float))


@given(st.lists(st.floats(-1e9, 1e9, allow_subnormal=False), min_size=2, max_size=30, unique=True))
def test_any_axis_has_distinct_ticks_within_its_limits(values):
    options = Scale(xr.DataArray(np.sort(values))).options("x")
    ticks = options.get("xticks", [])
    assert len({name for _, name in ticks}) == len(ticks)
    assert all(options["xlim"][0] <= place <= options["xlim"][1] for place, _ in ticks)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((0.99999, "0.99999"), (1.0004, "1.0004"), (-0.9996, "−0.9996"), (0.9912, "0.991")),
        *((1.0, "1"), (1 - 2**-53, "1"), (123456796.0, "123,456,796")),
    ],
)
def test_only_one_reads_as_one(value, expected):
    assert wording.number(value) == expected


def test_a_label_alone_is_not_rounded_to_its_neighbour():
    alone = [wording.labels(xr.DataArray(v))[0] for v in (1500.5, 0.12345, 1000 + 1 / 6, 1 / 30)]
    assert alone == ["1500.5", "0.12345", "1000.17", "0.03333"]


@given(st.lists(st.text("ab…", max_size=40), max_size=12))
def test_shortened_labels_differ_where_the_labels_do(texts):
    short = wording.told_apart(texts, 12)
    assert len(set(short)) == len(set(zip(texts, short, strict=True))) == len(set(texts))
    assert all(len(text) <= 12 + len(" (12)") for text in short)


def test_each_of_many_long_named_lines_has_a_key_of_its_own():
    names = [f"{'scenario ' * 9}{i}" for i in range(18)]
    cube = xr.Dataset({"z": (("name", "x"), np.ones((18, 3)))}, {"name": names, "x": [1, 2, 3]})
    layers = list(views.slice_plot(cube, "z", "x", "name", lines=True))
    colours = {layer.label: layer.opts.get("style", "bokeh").kwargs["color"] for layer in layers}
    assert [label.split()[-1] for label in colours] == [str(i) for i in range(18)]
    assert len(set(colours.values())) == 18


@pytest.mark.parametrize(
    ("axis", "edges"), [([2, 4, 10, 20], [2**0.5, 20 * 2**0.5]), ([-3, -1, 0, 4], [-4, 6])]
)
def test_an_uneven_axis_has_a_margin_for_all_that_lies_beyond_it(axis, edges):
    scale = Scale(xr.DataArray(axis))
    assert_allclose(scale.place(edges), scale.limits)
    far = scale.place([30, 100, 1e4, 1e9])
    assert (np.diff([3.5, *far, 3.5 + 4 / 3]) > 0).all()
    outer = [tick for tick in scale.options("y", (-0.5, 4.8))["yticks"] if tick[0] > 3.5]
    assert len(outer) > 1
    assert all(scale.place(float(name.replace(",", ""))) == place for place, name in outer)


@pytest.mark.parametrize("every", ["YE", "QE", "ME", "2YE", "YS"])
def test_a_year_is_named_under_a_cell_of_that_year(every):
    dates = xr.date_range("2003", "2020", freq=every)
    scale = Scale(xr.DataArray(dates.to_numpy()))
    ticks = scale.options("x")["xticks"]
    assert 3 <= len(ticks) <= 8
    assert all(str(dates[scale.index(place)].year) == name for place, name in ticks)

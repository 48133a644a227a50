"""What a cube opens on, what a URL keeps, and what can be taken away."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sweeplab as sl
from sweeplab import views
from sweeplab.views.dashboard.choices import Choices
from sweeplab.views.dashboard.clicked_cell import reminders
from sweeplab.views.dashboard.opening import first_tab
from sweeplab.views.dashboard.taking_away import csv_of
from sweeplab.views.reading.slices import View, read_slice

AXES = st.one_of(
    st.lists(kind, min_size=1, max_size=6, unique=True)
    for kind in (
        st.floats(allow_nan=False),
        st.integers(-(2**62), 2**62),
        st.text(st.characters(min_codepoint=32, max_codepoint=2000)),
        st.dates(pd.Timestamp("1700").date(), pd.Timestamp("2200").date()).map(np.datetime64),
    )
)


@given(AXES, st.integers(0, 5))
def test_a_url_finds_its_label_whatever_the_neighbours(labels, place):
    def cube_of(labels):
        return xr.Dataset({"z": (("a", "b", "c"), np.ones((2, 2, len(labels))))}, {"c": labels})

    place %= len(labels)
    query = Choices(cube_of([labels[place]]), {"x": "a", "y": "b"}).query
    assert Choices(cube_of(labels), query).view.at == {"c": place}


def test_a_label_copied_from_the_page_is_found_too():
    cube = xr.Dataset({"z": (("a", "c"), np.ones((2, 3)))}, {"c": [-1 / 3, 1000.0, 2000.0]})
    for place, label in enumerate(["−0.3333", "1,000"]):
        assert Choices(cube, {"x": "a", "y": "(none)", "at.c": label}).view.at == {"c": place}


def test_forecasts_open_against_the_random_walk():
    names = {"benchmark": ["drift", "random_walk", "state_space", "switching"], "model": [*"abc"]}
    ratios = ("benchmark", "model", "horizon"), np.ones((4, 3, 12))
    cube = xr.Dataset({"rmse_ratio": ratios}, names, {"axes": ["benchmark"]})
    query = Choices(cube, {}).query
    assert [query[key] for key in ("x", "y", "at.benchmark", "draw")] == [
        *("horizon", "model", "random_walk", "lines")
    ]


def test_a_sample_opens_against_the_parameter_that_matters(quiet_sweep):
    @sl.batched
    def bowl(a, b, c):
        return {"y": 0.05 * a + (b - 0.5) ** 2}

    points = sl.design(dict.fromkeys("abc", (0, 1)), 128)
    assert Choices(quiet_sweep(bowl, {"point": points}), {}).against == ["b"]


def test_two_step_fits_open_beside_their_random_walks(study):
    fits = sl.open(study / "fits.zarr", chunks=None)
    assert [first_tab(fits), first_tab(sl.open(study / "toy.zarr"))] == ["findings", "explore"]
    assert "De-drifting inflates" in reminders(fits, ["kappa"])[0]
    assert reminders(fits, ["sigma_n"]) == []


def test_an_estimate_is_drawn_with_its_interval():
    ends = {"z": [1.0, 2.0], "z_low": [0.5, 0.0], "z_high": [3.0, 2.5]}
    cube = xr.Dataset({name: ("a", values) for name, values in ends.items()}, {"a": ["p", "q"]})
    heights = next(m for m in views.slice_plot(cube, "z", "a") if m.label == "interval")["y"]
    assert_allclose(heights[np.isfinite(heights)], [0.5, 3.0, 0.0, 2.5])


@pytest.mark.parametrize("result", ["height", "word", "diverged", "status"])
def test_the_csv_has_no_value_where_the_plot_has_none(with_states, hostile, result):
    cube = sl.open(with_states("toy", 0, np.s_[:, 1]), chunks=None)
    text = csv_of(read_slice(cube, View(result, "x", None, {"name": 1, "seed": 2}))).read()
    table = pd.read_csv(io.BytesIO(text))
    values, remarks = table.iloc[:, -2], table.iloc[:, -1]
    assert table[["x", "name", "seed"]].to_numpy().tolist() == [
        [x, hostile[0], 2] for x in range(4)
    ]
    assert remarks.fillna("").tolist() == ["", "pending", "", "failed"]
    assert values.isna().tolist() == [False, True, False, True]
    assert values[2] == cube[result][1, 2, 2].item()

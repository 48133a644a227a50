"""A store changes where an exploration's cells are kept, and nothing that it finds."""

import pytest
import xarray as xr

import sweeplab as sl

SQUARE = {"x": (0, 1), "y": (0, 1)}


def field(x, y):
    return {
        "height": x + 2 * y,
        "side": "left" if x < 0.4 else "right",
        "is_high": y > 0.7,
        "flags": "steep" if y > 0.5 else "",
    }


@pytest.mark.parametrize("result", ["side", "is_high"])
def test_a_stored_boundary_is_the_one_found_in_memory(tmp_path, result):
    here, stored = (
        sl.refine(field, SQUARE, result, start=4, resolution=16, store=store, workers=1)
        for store in (None, tmp_path / "cube")
    )
    xr.testing.assert_equal(here, stored)
    assert stored.sizes["vertex"] > 0


@pytest.mark.parametrize("outputs", [None, ["height"]])
def test_a_stored_sensitivity_keeps_text_results_and_flags(tmp_path, outputs):
    here, stored = (
        sl.sensitivity(field, SQUARE, outputs=outputs, samples=64, store=store, workers=1)
        for store in (None, tmp_path / "cube")
    )
    xr.testing.assert_equal(here, stored)
    assert stored.attrs["cell_flags"] == here.attrs["cell_flags"] != ""

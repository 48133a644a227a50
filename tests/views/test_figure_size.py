import re

import pytest
import xarray as xr
from PIL import Image

import sweeplab as sl
from sweeplab import views


@pytest.fixture(scope="module")
def plot():
    return views.slice_plot(xr.Dataset({"y": ("x", [1.0, 4, 9])}, {"x": [1, 2, 3]}), "y", "x")


def test_a_figure_has_exactly_the_size_asked_for(plot, tmp_path):
    path = views.save_figure(plot, tmp_path / "a.png", size=(3.5, 2), dpi=100)
    assert Image.open(path).size == (350, 200)
    assert Image.open(views.save_figure(plot, path, size=4, dpi=100)).width == 400


def test_all_its_text_follows_the_font_size(plot, tmp_path):
    def scales(font_size):
        svg = views.save_figure(plot, tmp_path / "a.svg", font_size=font_size).read_text()
        return {round(100 * float(scale), 2) for scale in re.findall(r"scale\((0\.\d+) -", svg)}

    assert 18 in scales(18) <= {14, 16, 18, 20}


@pytest.mark.parametrize("options", [{"size": (800, 600)}, {"size": "3in"}, {"font_size": 0}])
def test_impossible_sizes_are_refused(plot, tmp_path, options):
    with pytest.raises(sl.InputError, match="size must be"):
        views.save_figure(plot, tmp_path / "a.pdf", **options)

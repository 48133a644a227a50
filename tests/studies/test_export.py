from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweeplab as sl
from sweeplab.store import selection

LABELS = ["+1", "007", "1e5", "=cmd|' /C calc'!A0", "@SUM(A1)", "MAR1", "S&P_500 {κ}\\", "TRUE"]


def model(name, x):
    return {"y": 1 / x, "big": x > 1, "v": np.arange(3.0) * x, "text": name}


@pytest.fixture
def cube(sweeplab):
    return sl.sweep(model, {"name": LABELS, "x": [0, 0.3, 3]}, store="c.zarr", workers=1)


def test_csv_keeps_every_digit_and_no_label_runs_or_turns_into_a_number(cube, sweeplab):
    assert sweeplab("export", "c.zarr", "c.csv")[0] == 0
    table = pd.read_csv("c.csv", converters={"y": lambda text: float(text or "nan")})
    np.testing.assert_array_equal(table.y, cube.y.values.ravel())
    assert set(table.name) == {label if label[0] == "S" else f"'{label}" for label in LABELS}
    assert table.failure[0].startswith("ZeroDivisionError")


def test_parquet_is_the_same_whatever_the_slab(cube, monkeypatch):
    monkeypatch.setattr(selection, "_ROWS_AT_ONCE", 2)
    table = pd.read_parquet(sl.export(cube, "c.parquet", results=["v", "big", "text"]))
    np.testing.assert_array_equal(table.v, cube.v.values.ravel())
    assert table.name.unique().tolist() == LABELS
    assert table.big[:9:3].tolist() == [pd.NA, False, True]


def test_netcdf_holds_the_whole_cube(cube):
    with xr.open_dataset(sl.export("c.zarr", "c.nc"), engine="h5netcdf") as copy:
        xr.testing.assert_equal(copy, cube.compute())
        assert copy.attrs["code_fingerprint"] == cube.attrs["code_fingerprint"]


def test_latex_escapes_labels_and_takes_a_selection(cube, sweeplab):
    assert sweeplab("export", "c.zarr", "c.tex", "--result", "y", "--where", "x=3")[0] == 0
    rows = Path("c.tex").read_text().splitlines()
    assert r"S\&P\_500 \{$\kappa$\}\textbackslash{} & $3$ & $0.3333$ \\" in rows
    assert len(rows) == len(LABELS) + 6


def test_tables_hold_only_what_latex_and_spreadsheets_can_take(sweeplab):
    labels = ["#N/A", "12:30 PM", "Jan 5, 2020", "λ₁ ≤ −1\r--", "€5"]
    months = pd.to_datetime(["2020-01-31", "2020-02-29"])
    cube = xr.Dataset({"z": (("name", "time"), np.full((5, 2), 1 - 2j))})
    cube = cube.assign_coords(name=labels, time=months)
    table = pd.read_csv(sl.export(cube, "z.csv", where={"time": "2020-02"}))
    assert table.name.tolist() == [label if label[0] == "λ" else f"'{label}" for label in labels]
    assert (table.z_real[0], table.z_imag[0]) == (1, -2)
    rows = sl.export(cube, "z.tex").read_text(encoding="utf-8").splitlines()
    assert r"$\lambda$$_1$ $\leq$ $-$1 -{}- & 2020-01-31 & $1$ & $-2$ \\" in rows


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["c.xlsx"], "Unknown file type"),
        (["mine.csv"], "exists"),
        (["c.csv", "--result", "txet"], "Did you mean 'text'"),
        (["c.csv", "--where", "x=0.31"], "Unknown value of x"),
    ],
)
def test_a_refused_export_changes_no_file(cube, sweeplab, arguments, message):
    Path("mine.csv").write_text("mine")
    status, said = sweeplab("export", "c.zarr", *arguments)
    assert (status, message in said) == (1, True)
    assert sorted(path.name for path in Path().iterdir()) == ["c.zarr", "mine.csv"]
    assert Path("mine.csv").read_text() == "mine"

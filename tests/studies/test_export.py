import re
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
    assert r"S\&P\_500 \{$\kappa$\}\textbackslash{} & $3$ & $0.333$ \\" in rows
    assert len(rows) == len(LABELS) + 6


def shown(path):
    """Each row's cells, as a reader sees them."""
    markup = r"\\(begin|end)\{tabular\}(\[t\]\{@\{\}c@\{\}\})?"
    markup += r"|\\phantom\{.*?\}|\[-3pt\]|\\scriptsize|[${}]"
    rows = (row for row in path.read_text().splitlines() if row.endswith(r" \\"))
    return [re.sub(markup, "", row[:-3]).replace("\\\\", " ").split(" & ") for row in rows]


def estimates(asset):
    kappa, error = {"A": (0.04567, 0.0123), "B": (-0.2, 0.031)}[asset]
    return {
        **{"kappa": kappa, "kappa_se": error, "kappa_low": kappa - 0.1, "kappa_high": kappa + 0.1},
        **{"sigma_n": 12.3456 if asset == "A" else 1.5, "p_kappa": 1e-5 if asset == "A" else 0.25},
        "flags": "short & stale" if asset == "B" else "",
    }


def test_latex_has_symbols_even_decimals_and_errors_in_their_cells(sweeplab):
    cube = sl.sweep(estimates, {"asset": ["A", "B", "C"]}, workers=1)
    assert shown(sl.export(cube, "a.tex", results=["kappa", "kappa_se", "sigma_n", "p_kappa"])) == [
        ["Asset", r"\kappa", r"\sigma_N", r"p(\kappa)", "Notes"],
        ["A", "0.046 (0.012)", "12.35", "<0.001", ""],
        ["B", "-0.200 (0.031)", "1.50", "0.250", "1"],
        ["C", "--", "--", "--", "2"],
        [r"\multicolumn5l\footnotesize ^1\,short \& stale"],
        [r"\multicolumn5l\footnotesize ^2\,failed"],
    ]
    assert shown(sl.export(cube, "b.tex", results=["kappa"]))[1][1] == "0.05 [-0.05, 0.15]"


def test_latex_tells_labels_apart_and_rounds_nothing_to_zero(sweeplab):
    cube = xr.Dataset({"y": ("x", [1e-9, 2.0, np.inf])}, {"x": [1.0001, 1.0002, 2]})
    assert shown(sl.export(cube, "a.tex"))[1:] == [
        ["1.0001", r"1.00\times10^-9"],
        ["1.0002", r"2.00\times10^0"],
        ["2.0000", r"\infty"],
    ]


def test_a_calibration_fits_a_page(sweeplab):
    assets = sl.assets("bundled").select(["SP500"])
    cube = sl.sweep(sl.calibrate, {"asset": assets, "draws": 200}, workers=1)
    head, row = shown(sl.export(cube, "fit.tex"))
    assert head == [
        "Asset",
        r"\kappa",
        r"\beta\gamma",
        r"\sigma_N",
        "Latest mispricing",
        "Pr(reversion)",
    ]
    expected = [cube[f"latest_mispricing{end}"].item() for end in ("", "_low", "_high")]
    assert [*map(float, re.findall(r"[-\d.]+", row[4]))] == pytest.approx(expected, abs=0.005)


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

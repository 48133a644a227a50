"""The printed tables of Kurth, Majewski and Bouchaud, as cases for a grid.

The figures in tables/ are those of "Revisiting the Excess Volatility Puzzle Through the Lens of
the Chiarella Model", arXiv:2505.07820, unchanged even where they cannot be right.
"""

from importlib import resources

import pandas as pd

from sweeplab.contract import Cases
from sweeplab.errors import unknown_name

TABLES = tuple(f"table{number}" for number in range(1, 9))
PAPER_ALPHA = 0.2
DRIFT_PARAMETERS = ("kappa", "kappa3", "beta", "gamma", "alpha")

_NOISE = "sigma_n contradicts the printed likelihood"
_MODES = "inconclusive yet numerically unimodal, contrary to Sec. V"
ERRATA = {
    "table1": {"the text says almost 12": "bond"},
    "table2": {_MODES: "UKBND"},
    "table3": {_NOISE: "LCATTLE"},
    "table5": {
        _NOISE: "JP CHBND JPBND AUBND CABND DEBND CHFUSD AUDUSD GBPUSD",
        "gamma differs from Table 3": "CHBND JPBND AUBND CABND DEBND CHFUSD JPYUSD GBPUSD CADUSD",
    },
    "table6": {"v0_se is negative": "CHFUSD"},
}


def published(table: str) -> Cases:
    """Return a table of Kurth, Majewski and Bouchaud as printed, with one case a row.

    Parameters
    ----------
    table : str
        "table1" to "table8". Table 1 has the noise ratio Σ of each asset class, and Table 2 the
        tests of bimodality. Tables 3 (linear) and 5 (cubic) have the calibrations of 27 assets, and
        Tables 4 and 6 their standard errors. Tables 7 and 8 vary the US index's drift order.

    Returns
    -------
    Cases
        A calibration's fields have `simulate`'s names and monthly units, and `noise_ratio` is the
        printed σ_N over the printed σ_V. Only κ, κ₃, β, γ and α are required fields, so the rows
        suit `phase` too. `errata` says what is wrong with a row, and is otherwise empty.

    Examples
    --------
    >>> published("table1")["index"]["noise_ratio"]
    3.87

    References
    ----------
    Kurth, Majewski and Bouchaud, "Revisiting the Excess Volatility Puzzle Through the Lens of the
    Chiarella Model", arXiv:2505.07820.
    """
    if table not in TABLES:
        raise unknown_name("table", table, TABLES)
    with (resources.files("sweeplab.prices") / "tables" / f"{table}.csv").open("rb") as file:
        rows = pd.read_csv(file, index_col=0)
    if "kappa" in rows:
        if "kappa3" not in rows:
            rows["kappa3"] = 0.0
        rows["alpha"] = PAPER_ALPHA
        rows["noise_ratio"] = rows["sigma_n"] / rows["sigma_v"]
    errata = ERRATA.get(table, {})
    rows["errata"] = [
        "; ".join(fault for fault, labels in errata.items() if label in labels.split())
        for label in rows.index
    ]
    required = ("noise_ratio",) if table == "table1" else DRIFT_PARAMETERS
    return Cases(rows, optional=[name for name in rows.columns if name not in required])

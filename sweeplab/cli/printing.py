"""Text for a terminal. Labels and messages are printed as they are, never as markup or codes."""

import os
import re
import shlex
import subprocess
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

MOST_ROWS = 40


def printable(text: object) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], str(text))


def say(text: object = "") -> None:
    print(printable(text), flush=True)


def quoted(path: object) -> str:
    """A path as it must be typed in a command."""
    return subprocess.list2cmdline([str(path)]) if os.name == "nt" else shlex.quote(str(path))


def cell(value: Any) -> str:
    import pandas as pd

    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.1f}".removesuffix(".0") if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return printable(value.date() if isinstance(value, pd.Timestamp) else value)


def say_table(title: str, table: "pd.DataFrame") -> None:
    from rich.cells import cell_len

    rows = [list(map(cell, row)) for row in table.head(MOST_ROWS).itertuples(index=False)]
    rows.insert(0, list(map(printable, table.columns)))
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    say(f"\n{title}")
    for row in rows:
        padded = [
            " " * (width - cell_len(text)) + text
            if dtype.kind in "fiu"
            else text + " " * (width - cell_len(text))
            for text, width, dtype in zip(row, widths, table.dtypes, strict=True)
        ]
        say(("  " + "  ".join(padded)).rstrip())
    if len(table) > MOST_ROWS:
        say(f"  … and {len(table) - MOST_ROWS:,} more rows")


def say_state(name: str, cube: "xr.Dataset", suffix: str = "") -> bool:
    """Print a cube's counts and commonest failures, and return whether any cell failed."""
    from sweeplab.store.reading import failures, tally

    counts = tally(cube)
    states = ", ".join(f"{count:,} {state}" for state, count in counts._asdict().items())
    say(f"{name}: {states}{suffix}")
    if counts.failed:
        failed = failures(cube)
        for message, count in failed["message"].value_counts().head(5).items():
            first = failed[failed["message"] == message].iloc[0]
            where = ", ".join(f"{axis}={cell(first[str(axis)])}" for axis in cube["status"].dims)
            say(f"  {count:,} × {message}" + (f" (first at {where})" if where else ""))
    return bool(counts.failed)

"""The folder that `sweeplab screen` writes: the findings, and what follows from the same fits."""

from pathlib import Path

import pandas as pd
import xarray as xr

from sweeplab.analyses.universe.findings import screen_table
from sweeplab.analyses.universe.pool import pool
from sweeplab.analyses.universe.track_record import track_record
from sweeplab.store.export import export, write_table
from sweeplab.studies.tables import write_contents


def save_screen(found: xr.Dataset, folder: Path, source: str, is_pooled: bool) -> pd.DataFrame:
    """Findings depend on which assets are screened together, so each run writes them anew."""
    steps = {"screen": found, "track_record": track_record(found)}
    steps |= {"pool": pool(found)} if is_pooled else {}
    (folder / "pool.nc").unlink(missing_ok=True)
    write_table([table := screen_table(found)], folder / "screen.csv")
    for name, result in steps.items():
        export(result, folder / f"{name}.nc", overwrite=True)
    write_contents(folder, f"A screen of {source}", "", list(steps), [])
    return table

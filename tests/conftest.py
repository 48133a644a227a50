import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("filterwarnings", "error::RuntimeWarning:sweeplab")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI provides the reference data and every program, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("SWEEPLAB_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def reference_data():
    """The folder of outside data and reference values, which the repository does not carry."""
    folder = os.environ.get("SWEEPLAB_REFERENCE_DATA")
    if not folder:
        pytest.skip("SWEEPLAB_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def chiarella_reference(reference_data):
    entries = json.loads((reference_data / "reference/chiarella.json").read_text())
    return {name: entry["values"] for name, entry in entries.items() if name != "conventions"}


@pytest.fixture(scope="session")
def shiller(reference_data):
    """The real S&P composite from 1871 to 2014, prepared without sweeplab."""
    import pandas as pd

    table = pd.read_csv(reference_data / "data/open/shiller_sp500.csv", index_col=0)
    table = table.loc[:"2014-12-31"]
    cpi = table["Consumer Price Index"]
    real = table["SP500"] * cpi.iloc[-1] / cpi
    return real.set_axis(pd.to_datetime(table.index) + pd.offsets.MonthEnd(0))

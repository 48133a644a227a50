import shutil

import pytest

from sweeplab.studies.catalogue import bundled_studies
from sweeplab.studies.loading import load_study

NEED_DOWNLOADS = {"long-histories", "price-and-dividends", "second-paper"}


@pytest.mark.parametrize("name", bundled_studies())
def test_each_bundled_study_passes_its_checks(name, request, tmp_path, monkeypatch):
    if name in NEED_DOWNLOADS:
        shutil.copytree(request.getfixturevalue("reference_data") / "data/open", tmp_path / "data")
        monkeypatch.setattr("sweeplab.prices.downloads.cache_folder", lambda: tmp_path / "data")
    study = load_study(name)
    assert study.file.title
    assert study.sweeps or study.explorations

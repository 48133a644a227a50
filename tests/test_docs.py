import re
from pathlib import Path

import pytest

from sweeplab.studies.loading import load_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "storage/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Building the site runs the examples of these two folders, to show their results.
UNSHOWN = [page for page in PAGES if page.parent.name not in ("tutorials", "how-to")]


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in UNSHOWN if blocks(page, "python")], ids=name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, name(page), "exec"), namespace)


def test_the_example_study_loads(tmp_path):
    (tmp_path / "my.toml").write_text(blocks(ROOT / "docs/studies.md", "toml")[0])
    assert list(load_study(tmp_path / "my.toml").sweeps) == ["fit", "phases"]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []

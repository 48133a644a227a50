import sys

import pytest

from sweeplab.cli import main


@pytest.fixture
def sweeplab(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder, and return its exit status and all that it said."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sweeplab", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        status, text = ended.value.code, "".join(capsys.readouterr())
        return (1, text + status) if isinstance(status, str) else (status or 0, text)

    yield run
    sys.modules.pop("my_model", None)

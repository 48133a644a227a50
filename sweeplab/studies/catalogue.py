"""Finding and reading study files. This is all that `sweeplab studies` needs to import."""

import re
import tomllib
from pathlib import Path
from typing import Any

from sweeplab.errors import InputError, unknown_name


def bundled_studies() -> dict[str, Path]:
    """A wheel carries the studies inside the package, and a clone keeps them in `sweeps/`."""
    here = Path(__file__).parent
    folder = here / "bundled" if (here / "bundled").is_dir() else here.parents[1] / "sweeps"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_study(study: str | Path) -> Path:
    path, bundled = Path(study).expanduser(), bundled_studies()
    if path.is_file():
        return path.resolve()
    if str(study) in bundled:
        return bundled[str(study)]
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no study file at {path}.")
    raise unknown_name("study", str(study), bundled)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = (
            " Write a Windows path in 'single quotes'."
            if re.search("hex|nescaped", str(error))
            else ""
        )
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from None

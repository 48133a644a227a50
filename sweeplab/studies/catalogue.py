"""Finding and reading study files. This is all that `sweeplab studies` needs to import."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from sweeplab.errors import InputError, unknown_name

MAX_BYTES, MAX_DEPTH = 10 * 10**6, 32
_KEY = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY})[ \t]*+){{{MAX_DEPTH}}}")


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
    if Path(f"{path}.toml").is_file():
        raise InputError(f"There is no study {study}. Did you mean {study}.toml?")
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no study file at {path}.")
    raise unknown_name("study", str(study), bundled)


def read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} exceeds a study's limit of {MAX_BYTES // 10**6} MB.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return parse_toml(text, str(path))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_advice(text, str(error))}") from None


def parse_toml(text: str, origin: str) -> dict[str, Any]:
    """tomllib's memory grows with the square of a dotted key's length, and its stack with depth."""
    try:
        if not _LONG_KEY.search(text) and _depth(content := tomllib.loads(text)) <= MAX_DEPTH:
            return content
    except RecursionError:
        pass
    except ValueError as error:
        if isinstance(error, tomllib.TOMLDecodeError):
            raise
        raise InputError(f"{origin} holds a number with thousands of digits.") from None
    raise InputError(
        f"{origin} nests keys, tables or lists beyond the limit of {MAX_DEPTH} levels."
    )


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _advice(text: str, error: str) -> str:
    """tomllib gives only a position, where a pasted character may look like the right one."""
    place = re.search(r"line (\d+), column (\d+)\)$", error)
    if place is None:
        return ""
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2]) - 1
    found, hint = line[column : column + 1], ""
    if re.search("hex|nescaped", error):
        hint = " Write a Windows path in 'single quotes'."
    elif not found.isascii():
        hint = f" Retype the {unicodedata.name(found, 'character').lower()} there as plain text."
    elif error.startswith("Invalid value"):
        hint = ' Values look like 0.5, "text", "none", true, [1, 2] or { count = 10 }.'
    return f"{hint}\n  {line[max(column - 100, 0) : column + 100]}"

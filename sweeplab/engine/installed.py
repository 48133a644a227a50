"""Telling installed libraries from the user's own code."""

import contextlib
import functools
import importlib.util
import re
import site
import sys
import sysconfig
from pathlib import Path


@functools.cache
def library_folders() -> tuple[str, ...]:
    return sysconfig.get_path("purelib"), *site.getsitepackages(), site.getusersitepackages()


@functools.cache
def is_library(package: str) -> bool:
    """Whether a top-level package is installed, as opposed to written by the user."""
    if package in sys.modules:
        module = sys.modules[package]
        origin = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    else:
        spec = importlib.util.find_spec(package) if package.isidentifier() else None
        origin = spec.origin if spec and spec.has_location else None
    if origin is None or package == "__main__":
        return package in sys.stdlib_module_names
    if package in sys.stdlib_module_names:  # unless it is the user's own statistics.py
        return any(map(Path(origin).is_relative_to, (sys.base_prefix, sys.base_exec_prefix)))
    if any(map(Path(origin).is_relative_to, library_folders())):
        return True
    # Clusters' module systems and `pip --target` install elsewhere, and list what they put there.
    top = Path(origin).parent if Path(origin).stem == "__init__" else Path(origin)
    records = top.parent.glob("*.dist-info/RECORD")
    return any(re.search(rf"(?m)^{re.escape(top.name)}[/,]", r.read_text("utf-8")) for r in records)


def own_module_dates() -> dict[str, float]:
    """When the file of each imported module that is no library was last changed."""
    dates = {}
    for name, module in list(sys.modules.items()):
        with contextlib.suppress(Exception):  # sys.modules can hold anything
            if not is_library(name.partition(".")[0]):
                dates[name] = Path(vars(module)["__file__"]).stat().st_mtime
    return dates

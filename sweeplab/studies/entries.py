"""From a study's TOML values to grid entries."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import sweeplab
from sweeplab.contract import Cases, fixed
from sweeplab.errors import InputError, unknown_name
from sweeplab.exploration.factors import is_range_list
from sweeplab.studies.schema import Spacing, validated

FORMS = ("count", "fixed", "assets", "published", "files", "file", "cases", "design", "returns")


def plain(value: Any) -> Any:
    """TOML has no None, so a study writes "none"."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return None if isinstance(value, str) and value.lower() == "none" else value


def in_words(labels: dict[str, Any]) -> str:
    """A `select`, as it follows a title."""
    parts = [
        f"{axis} = {', '.join(map(str, label)) if isinstance(label, list) else label}"
        for axis, label in labels.items()
    ]
    return f" ({'; '.join(parts)})" if parts else ""


def factors_entry(factors: Any) -> Any:
    """TOML has no tuples, so there `[low, high]` is a range."""
    if not isinstance(factors, dict):
        return factors
    return {
        name: tuple(entry) if isinstance(entry, list) and is_range_list(entry) else entry
        for name, entry in factors.items()
    }


def grid_entry(value: Any, base: Path) -> Any:
    """`base` is the folder from which relative paths start."""
    if not isinstance(value, dict):
        return plain(value)
    form = "count" if "from" in value else next((form for form in FORMS if form in value), None)
    if form is None:
        raise unknown_name("kind of entry", next(iter(value), ""), FORMS)
    if form == "count":
        return _spaced(validated(Spacing, value))
    options = plain(value)
    main, only = options.pop(form), options.pop("only", None)
    if only is not None and not isinstance(only, list):
        only = [only]
    if form == "files" and _are_paths(main):
        return call(sweeplab.read_assets, main, **{**options, "base": base, "only": only})
    if form == "design" and only is None:
        return Cases(call(sweeplab.design, factors_entry(main), **options))
    if form == "returns" and only is None:
        prices = grid_entry(main, base) if isinstance(main, dict) else main
        return call(sweeplab.daily_returns, prices, **options)
    if form == "cases" and isinstance(main, dict):
        main = {label: _case(fields, base) for label, fields in main.items()}
    elif form != "fixed" and not isinstance(main, str):
        raise InputError(
            f"{form} must be {'a table' if form == 'cases' else 'text'}, not {main!r}."
        )
    if form == "file":
        entry = call(sweeplab.read_prices, base / Path(main).expanduser(), **options)
    else:
        makers: dict[str, Callable[..., Any]] = {"fixed": fixed, "cases": Cases}
        entry = call(makers.get(form) or getattr(sweeplab, form), main, **options)
    if only is not None and not isinstance(entry, Cases):
        raise InputError(f"only chooses among cases, and {form} gives none.")
    return entry if only is None else entry.select(only)


def _are_paths(value: Any) -> bool:
    """One path, a list of them, or a table from labels to paths."""
    paths = value.values() if isinstance(value, dict) else value
    return isinstance(value, str | list | dict) and all(isinstance(path, str) for path in paths)


def _case(fields: Any, base: Path) -> Any:
    if not isinstance(fields, dict):
        return fields
    return {
        name: grid_entry(value, base) if isinstance(value, dict) and "file" in value else value
        for name, value in fields.items()
    }


def _spaced(spacing: Spacing) -> Any:
    if spacing.start is None and spacing.stop is None and not spacing.log:
        return range(spacing.count)
    if spacing.start is None or spacing.stop is None:
        raise InputError("A range needs from, to and count.")
    if spacing.count == 1 and spacing.start != spacing.stop:
        raise InputError("A range needs a count of 2 or more to reach its end.")
    if spacing.log and spacing.start * spacing.stop <= 0:
        raise InputError("A logarithmic range cannot reach zero.")
    return (np.geomspace if spacing.log else np.linspace)(
        spacing.start, spacing.stop, spacing.count
    )


def check_options(function: Callable[..., Any], *args: Any, **options: Any) -> None:
    """Refuse a misspelt or missing key of a table whose keys are a function's arguments."""
    signature = inspect.signature(function)
    known = list(signature.parameters.values())[len(args) :]
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known):
        for key in options.keys() - {parameter.name for parameter in known}:
            raise unknown_name("key", key, [parameter.name for parameter in known])
    try:
        signature.bind(*args, **options)
    except TypeError as error:
        raise InputError(f"{str(error).capitalize()}.") from None


def call(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    check_options(function, *args, **options)
    return function(*args, **options)

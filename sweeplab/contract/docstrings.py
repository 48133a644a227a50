"""Completes NumPy-style docstrings with what is declared elsewhere, so that it is written once.

`@analysis` completes its function's docstring by itself. Any other public function takes
`@documented`, or `@documented(RESULTS)` if it returns a Dataset with declared `Result`s. Then:

- Each parameter in `shared_parameters.py` that the function takes and does not describe is added
  to Parameters, in the signature's order. Describe it yourself where it means something else. It
  is left to you if it defaults to None and the shared text does not say what None means.
- Each `Result` is listed at the end of Returns, with its dimensions and units. Write
  ``xarray.Dataset`` there and a few sentences on which results to read first, and no list.

The shared texts are about the Chiarella model, so they go to no function of a user's, and to none
whose docstring has a ``**parameters`` entry, as the analyses of a `Model` do. An entry such as
``start_NAME`` describes every parameter that begins with ``start_``.

Examples may use `sl`, `np`, `pd` and `xr` without importing them. `tests/test_docstrings.py` runs
them in an empty folder, and fails on whatever public is left without a description.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, TypeVar, overload

from sweeplab.contract.results import Result
from sweeplab.contract.shared_parameters import SHARED

F = TypeVar("F", bound=Callable[..., Any])

_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_LEADING_SECTIONS = ("", "Parameters", "Returns")
_WIDTH = 96


class Entry(NamedTuple):
    """A line of names in a Parameters section, with the description under it."""

    names: list[str]
    text: str


def sections_of(docstring: str | None) -> dict[str, str]:
    """The text under each heading. The opening text has the heading ""."""
    parts = ["", *_HEADING.split(inspect.cleandoc(docstring or ""))]
    return {
        heading: text.strip("\n") for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }


def entries_of(section: str) -> list[Entry]:
    found = re.findall(r"^\S.*(?:\n(?:[ \t].*)?$)*", section, re.MULTILINE)
    return [
        Entry(re.findall(r"[*\w]+", re.split(r":|\n", text)[0]), text.rstrip()) for text in found
    ]


def parameters_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters by the names that a docstring gives them, stars included."""
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    parameters = inspect.signature(function).parameters.values()
    return {stars.get(p.kind, "") + p.name: p for p in parameters}  # type: ignore[call-overload]


def completed(
    function: Callable[..., Any], results: Mapping[str, Result], arrays: Collection[str] = ()
) -> str | None:
    """The whole docstring of a function. The parameters in `arrays` take one value a cell."""
    if function.__doc__ is None:  # as under python -OO
        return None
    sections = sections_of(function.__doc__)
    own = sections.get("Parameters", "")
    if (function.__module__ or "").startswith("sweeplab.") and "**parameters" not in own:
        sections["Parameters"] = _with_shared(entries_of(own), parameters_of(function), arrays)
    if results:
        sections["Returns"] = _with_results(sections.get("Returns", "xarray.Dataset"), results)
    ordered = dict.fromkeys(_LEADING_SECTIONS, "") | sections
    return "\n\n".join(
        f"{heading}\n{'-' * len(heading)}\n{text}" if heading else text
        for heading, text in ordered.items()
        if text
    )


@overload
def documented(subject: Mapping[str, Result], /) -> Callable[[F], F]: ...
@overload
def documented(subject: F, /) -> F: ...
def documented(subject: Any, /) -> Any:
    """Complete a function's docstring in place, as `@documented` or `@documented(RESULTS)`."""

    def decorate(function: F) -> F:
        function.__doc__ = completed(function, {} if callable(subject) else subject)
        return function

    return decorate(subject) if callable(subject) else decorate


def _with_shared(
    entries: list[Entry], parameters: Mapping[str, inspect.Parameter], arrays: Collection[str]
) -> str:
    order = list(parameters)
    described = {name for entry in entries for name in entry.names}
    for position, (name, parameter) in enumerate(parameters.items()):
        if name in SHARED and name not in described:
            later = (i for i, e in enumerate(entries) if {*e.names} <= {*order[position:]})
            if text := _shared_entry(name, parameter, name in arrays):
                entries.insert(next(later, len(entries)), Entry([name], text))
    return "\n".join(entry.text for entry in entries)


def _shared_entry(name: str, parameter: inspect.Parameter, is_array: bool) -> str | None:
    kind, meaning, if_none = SHARED[name]
    if is_array:
        kind += " or array_like"
    if parameter.default is None:
        if not if_none:
            return None
        kind += ", optional"
    if if_none and (parameter.default is None or "| None" in str(parameter.annotation)):
        meaning += " " + if_none
    return (f"{name} : {kind}\n" if kind else f"{name}\n") + _fill(meaning, "    ")


def _with_results(returns: str, results: Mapping[str, Result]) -> str:
    lines = []
    for name, result in results.items():
        notes = [] if result.units in ("", "1") else [result.units]
        if result.dims and result.dims != (name,):
            notes.append("along " + ", ".join(f"``{dim}``" for dim in result.dims))
        label = f"``{name}`` ({'; '.join(notes)})" if notes else f"``{name}``"
        lines.append(_fill(f"{label}: {result.long_name}", "    - "))
    return returns + ("\n\n" if "\n" in returns else "\n") + "\n".join(lines)


def _fill(text: str, indent: str) -> str:
    if len(indent + text) <= _WIDTH:  # most are short, and textwrap would slow each import
        return indent + text
    hanging = " " * len(indent)
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=hanging, break_on_hyphens=False
    )

"""The versions of the code that made a cube's cells, each with the user's source as text."""

import contextlib
import functools
import inspect
import linecache
import textwrap
import types
import warnings
from collections.abc import Iterator
from typing import Any

from sweeplab.engine.bytecode import Body
from sweeplab.engine.fingerprint import Fingerprint
from sweeplab.store.layout import Layout

_EDITED = "# The file has been edited since it was imported, so other code than this ran.\n"
_TELLING = {"BINARY_OP", "COMPARE_OP", "LOAD_CONST", "LOAD_GLOBAL", "LOAD_SMALL_INT"}


def code_versions(attrs: dict[str, Any], code: Fingerprint, stored: Layout | None) -> list[Any]:
    versions = []
    if stored:
        results = [field.attrs.get("result", name) for name, field in stored.results.items()]
        versions = versions_in(stored.attrs, results)
    fingerprints = [version["fingerprint"] for version in versions]
    if attrs["code_fingerprint"] not in fingerprints:
        return [*versions, _version(attrs, []) | {"source": source_of(code)}]
    here = fingerprints.index(attrs["code_fingerprint"])
    versions[here] = versions[here] | {"source": versions[here]["source"] or source_of(code)}
    return versions


def versions_in(attrs: dict[str, Any], results: list[str]) -> list[Any]:
    """Format 1 held one version, without its source."""
    return list(attrs.get("code_versions") or [_version(attrs, results)])


def _version(attrs: dict[str, Any], results: list[str]) -> dict[str, Any]:
    return {
        "fingerprint": attrs["code_fingerprint"],
        "sweeplab": attrs["versions"]["sweeplab"],
        "results": results,
        "source": "",
    }


def source_of(code: Fingerprint) -> str:
    """Of globals only numbers are shown, since text could be a password."""
    texts = [f"{name} = {value!r}\n" for name, value in code.numbers.items()]
    for definition in code.own_definitions():
        with contextlib.suppress(OSError, TypeError, SyntaxError, IndexError):
            is_class = isinstance(definition, type)
            if not is_class and definition.__code__.co_filename == "<string>":
                continue  # such as a NamedTuple's __new__; inspect would search every module for it
            text = inspect.getsource(definition if is_class else definition.__code__)
            if not any(text in other for other in texts):  # as a method is, in its class
                texts.append(
                    text if is_class or _is_as_run(definition.__code__) else _EDITED + text
                )
    return "\n".join(map(textwrap.dedent, texts))


def _is_as_run(code: types.CodeType) -> bool:
    def gist(code: types.CodeType) -> list[Any]:
        return [step for step in Body(code).steps if step[0] in _TELLING]

    written = _compiled("".join(linecache.getlines(code.co_filename)))
    alike = [other for other in _nested(written) if other.co_name == code.co_name]
    return any(o.co_firstlineno == code.co_firstlineno and gist(o) == gist(code) for o in alike)


@functools.lru_cache(maxsize=16)
def _compiled(text: str) -> types.CodeType:
    with warnings.catch_warnings(action="ignore"):
        return compile(text, "", "exec", dont_inherit=True)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested(constant)

"""What a function's bytecode does and refers to, whatever its comments and its layout.

Bytecode is what runs: a source file may have been edited since, and a notebook cell has none.
"""

import bisect
import dis
import functools
import itertools
import types
from collections.abc import Iterator
from typing import Any

_NO_EFFECT = {"NOP", "EXTENDED_ARG", "NOT_TAKEN"}
_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME"}
_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD"}


class Body:
    """The steps of a function, with those of the functions and comprehensions inside it."""

    def __init__(self, code: types.CodeType) -> None:
        self.steps = list(_steps(code))
        self.globals = self._operands(_GLOBAL)
        self.names = self._operands({*_GLOBAL, *_ATTRIBUTE, "IMPORT_FROM"})
        self.assigns_outside = bool(self._operands({"STORE_GLOBAL", "STORE_DEREF"}))
        self.looks_up_by_text = bool({"globals", "eval", "exec"} & {*self.globals}) or (
            {"modules", "__name__"} <= {*self.names}
        )
        # A module that is handed on, as in getattr(module, name), may have any member read.
        self.handed_on = {
            name
            for (op, name), (following, _) in itertools.pairwise(self.steps)
            if op in {*_GLOBAL, *_ATTRIBUTE, "LOAD_FAST", "LOAD_DEREF"}
            and following not in _ATTRIBUTE
        }

    def _operands(self, ops: set[str]) -> list[str]:
        return list(dict.fromkeys(name for op, name in self.steps if op in ops))

    def imports(self) -> Iterator[tuple[str, int, tuple[str, ...]]]:
        """The module, the number of leading dots and the members of each import statement."""
        for i, (op, name) in enumerate(self.steps):
            if op == "IMPORT_NAME":
                yield name, self.steps[i - 2][1], self.steps[i - 1][1] or ()


def body_of(function: types.FunctionType) -> Body:
    """Reading bytecode is most of a fingerprint's cost, and a code object never changes."""
    return _body(function.__code__, id(function.__code__))


@functools.lru_cache(maxsize=4096)
def _body(code: types.CodeType, _identity: int) -> Body:
    return Body(code)


def _steps(code: types.CodeType) -> Iterator[tuple[str, Any]]:
    bytecode = dis.Bytecode(code)
    kept = [step for step in bytecode if step.opname not in _NO_EFFECT]
    offsets = [step.offset for step in kept]
    yield "signature", code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for step in kept:
        op = step.opname.replace("_BORROW", "")
        if step.opcode in dis.hasjrel or step.opcode in dis.hasjabs:
            yield op, bisect.bisect_left(offsets, step.argval)
        elif step.opcode in dis.hasconst:
            constant = code.co_consts[step.arg or 0]
            if isinstance(constant, types.CodeType):
                yield from _steps(constant)
            else:  # a set's order differs between processes
                is_set = isinstance(constant, frozenset)
                yield op, sorted(map(repr, constant)) if is_set else constant
        elif isinstance(step.argval, tuple) and "FAST" in op:
            # Python 3.13 joins two such steps only where they share a line.
            first, second = op.split("_FAST")[:2]
            yield f"{first}_FAST", step.argval[0]
            yield f"{second[1:]}_FAST", step.argval[1]
        else:
            yield op, step.argval if isinstance(step.argval, str) else step.arg
    for entry in bytecode.exception_entries:  # type: ignore[attr-defined]
        edges = (entry.start, entry.end, entry.target)
        yield "guard", [bisect.bisect_left(offsets, edge) for edge in edges]

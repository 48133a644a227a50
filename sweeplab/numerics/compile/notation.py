"""A model's equations for people to read, as plain text or as LaTeX."""

import collections
from collections.abc import Callable, Mapping
from typing import NamedTuple

from sweeplab.numerics.compile.calculus import fold, nodes
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import Expr

_LOGIC, _COMPARISON, _SUM, _PRODUCT, _POWER, _ATOM = range(6)  # how tightly each binds
_LONGEST_REPEAT, _LONGEST_LINE = 5, 30  # in nodes; a longer part gets a name and a line of its own
_GREEK = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "kappa", "lambda"),
    *("mu", "nu", "xi", "pi", "rho", "sigma", "tau", "phi", "chi", "psi", "omega"),
)


class _Form(NamedTuple):
    text: str
    latex: str
    binds: int
    needs: tuple[int, ...]  # an argument that binds more loosely goes in brackets


_FORMS = {
    "add": _Form("{} + {}", "{} + {}", _SUM, (_SUM, _SUM)),
    "subtract": _Form("{} - {}", "{} - {}", _SUM, (_SUM, _PRODUCT)),
    "negative": _Form("-{}", "-{}", _SUM, (_PRODUCT,)),
    "multiply": _Form("{} * {}", r"{} \cdot {}", _PRODUCT, (_SUM + 1, _PRODUCT)),
    "divide": _Form("{} / {}", r"\frac{{{}}}{{{}}}", _PRODUCT, (_PRODUCT, _POWER)),
    "power": _Form("{}**{}", "{{{}}}^{{{}}}", _POWER, (_ATOM, _ATOM)),
    "sqrt": _Form("sqrt({})", r"\sqrt{{{}}}", _ATOM, (_LOGIC,)),
    "absolute": _Form("abs({})", r"\left|{}\right|", _ATOM, (_LOGIC,)),
    "less": _Form("{} < {}", r"{} \lt {}", _COMPARISON, (_SUM, _SUM)),
    "less_equal": _Form("{} <= {}", r"{} \le {}", _COMPARISON, (_SUM, _SUM)),
    "equal": _Form("{} == {}", "{} = {}", _COMPARISON, (_SUM, _SUM)),
    "logical_and": _Form("{} & {}", r"{} \land {}", _LOGIC, (_ATOM, _ATOM)),
    "logical_or": _Form("{} | {}", r"{} \lor {}", _LOGIC, (_ATOM, _ATOM)),
    "logical_not": _Form("~{}", r"\lnot {}", _POWER, (_ATOM,)),
}


class _Part(NamedTuple):
    written: str
    binds: int
    size: int


def _symbol(name: str) -> str:
    """`sigma_n` becomes σ with a subscript, and a longer name stays upright."""
    stem = name.split("_")[0].rstrip("0123456789")
    rest = name[len(stem) :].strip("_").replace("_", r"\_")
    if stem in _GREEK or len(stem) == 1:
        letter = "\\" * (stem in _GREEK) + stem
        return letter + (rf"_{{\mathrm{{{rest}}}}}" if rest else "")
    return r"\mathrm{" + name.replace("_", r"\_") + "}"


def _lines(
    roots: Mapping[str, Expr], spell: Callable[[str], str], *, is_latex: bool
) -> list[tuple[str, str]]:
    """Both sides of each equation. Parts that are long or repeated come first."""
    graph = nodes(roots.values())
    uses = collections.Counter(
        a.key for a in [*roots.values(), *(a for n in graph for a in n.args)]
    )
    lines: list[tuple[str, str]] = []
    bracket = r"\left({}\right)" if is_latex else "({})"

    def visit(node: Expr, args: list[_Part]) -> _Part:
        if not args:
            if node.op != "constant":
                return _Part(spell(node.value), _ATOM, 1)
            return _Part(f"{node.value:.12g}", _SUM if node.value < 0 else _ATOM, 1)
        op = node.op
        if op == "multiply" and node.args[0].key == node.args[1].key:
            op, args = "power", [args[0], _Part("2", _ATOM, 0)]
        if form := _FORMS.get(op):
            pairs = zip(
                args, (_LOGIC, _LOGIC) if is_latex and op == "divide" else form.needs, strict=True
            )
            inner = [
                a.written if a.binds >= need else bracket.format(a.written) for a, need in pairs
            ]
            written, binds = (form.latex if is_latex else form.text).format(*inner), form.binds
        else:
            name = rf"\operatorname{{{op}}}" if is_latex else op
            written, binds = name + bracket.format(", ".join(a.written for a in args)), _ATOM
        size = 1 + sum(arg.size for arg in args)
        if size <= (_LONGEST_REPEAT if uses[node.key] > 1 else _LONGEST_LINE):
            return _Part(written, binds, size)
        lines.append((f"A_{{({len(lines) + 1})}}" if is_latex else f"#{len(lines) + 1}", written))
        return _Part(lines[-1][0], _ATOM, 1)

    ends = fold(roots.values(), visit)
    return [*lines, *zip(roots, (end.written for end in ends), strict=True)]


def describe(equations: Equations) -> str:
    left = "d {}" if equations.is_continuous else "next {}"
    roots = {left.format(name): change for name, change in equations.changes.items()}
    lines = _lines({**roots, **equations.outputs}, str, is_latex=False)
    defaults = (name if v is None else f"{name}={v:g}" for name, v in equations.parameters.items())
    time = "continuous" if equations.is_continuous else "discrete"
    title = f"{equations.name}({', '.join(defaults)}), in {time} time"
    return "\n  ".join([title, *(" = ".join(sides) for sides in lines)])


def latex(equations: Equations) -> str:
    left = r"\mathrm{{d}}\,{}" if equations.is_continuous else r"{{{}}}^{{\prime}}"
    roots = {left.format(_symbol(name)): change for name, change in equations.changes.items()}
    roots |= {_symbol(name): output for name, output in equations.outputs.items()}
    rows = r" \\ ".join(" &= ".join(sides) for sides in _lines(roots, _symbol, is_latex=True))
    return rf"$$\begin{{aligned}} {rows} \end{{aligned}}$$"

"""A table as LaTeX that needs no package."""

import re
import unicodedata
from typing import Any

import pandas as pd

_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma "
    "tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega "
    "leq geq neq approx infty surd"
)
_MATHS = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥≠≈∞√", _NAMES.split(), strict=True))
_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"$\\{name}$" for char, name in _MATHS.items()},
    **{char: f"$_{digit}$" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{char: f"$^{sign}$" for char, sign in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-", strict=True)},
    "−": "$-$",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "[": "{[}",  # after a row's end, it would be read as a length
    "*": "{*}",
}


def _text(text: str) -> str:
    escaped = "".join(
        " " if unicodedata.category(char) in ("Cc", "Cf", "Zs") else _ESCAPES.get(char, char)
        for char in unicodedata.normalize("NFC", text)
    )
    return re.sub("-(?=-)", "-{}", escaped)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "--"
    if not isinstance(value, float | int) or isinstance(value, bool):
        return _text(str(value.date() if isinstance(value, pd.Timestamp) else value))
    is_whole = isinstance(value, int) or 1e4 <= abs(value) < 1e9
    digits = f"{round(value)}" if is_whole else f"{value:.4g}"
    digits = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", digits)
    return "${}$".format(digits.replace("inf", r"\infty"))


def tabular(table: pd.DataFrame) -> str:
    align = "".join("r" if dtype.kind in "fiu" else "l" for dtype in table.dtypes)
    head, *rows = (
        " & ".join(map(_cell, row)) + r" \\"
        for row in [tuple(table.columns), *table.itertuples(index=False)]
    )
    lines = [rf"\begin{{tabular}}{{{align}}}", r"\hline", head, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])

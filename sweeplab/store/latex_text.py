"""Text, names and numbers as LaTeX that needs no package."""

import re
import unicodedata

_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma "
    "tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega "
    "leq geq neq approx infty surd"
)
_MATHS = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥≠≈∞√", _NAMES.split(), strict=True))
_GREEK = "|".join(["epsilon", "phi", *_NAMES.split()[:23]])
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


def escaped(text: str) -> str:
    safe = "".join(
        " " if unicodedata.category(char) in ("Cc", "Cf", "Zs") else _ESCAPES.get(char, char)
        for char in unicodedata.normalize("NFC", text)
    )
    return re.sub("-(?=-)", "-{}", safe)


def heading(name: str, long_name: str = "") -> str:
    """A symbol where the name spells one or the long name starts with one, and otherwise words."""
    name = name.removesuffix("_used")
    if symbol := _symbol(name):
        return f"${symbol}$"
    if found := re.match(r"([Α-ω])(,| =)", long_name):
        return escaped(found[1])
    if found := re.fullmatch(r"([a-z])(\d+)|(p)_([cf]{2})", name):
        return "${}_{{{}}}$".format(*filter(None, found.groups()))
    first, *rest = name.split("_")
    if len(name) == 1:
        return f"${name}$" if name.isascii() and name.isalpha() else escaped(name)
    if first == "probability" and rest:
        return f"Pr({escaped(' '.join(rest))})"
    if first == "p" and (symbol := _symbol("_".join(rest))):
        return f"$p({symbol})$"
    words = [f"${s}$" if (s := _symbol(word)) else escaped(word) for word in (first, *rest)]
    text = "$p$ " * (first == "p") + " ".join(words[first == "p" :])
    return text[:1].upper() + text[1:]


def _symbol(name: str) -> str:
    """kappa3, sigma_n and beta_gamma, as they are printed."""
    found = re.fullmatch(rf"({_GREEK})(?:_({_GREEK})|_?(\d+)|_([a-z]))?", name)
    if not found:
        return ""
    letter, second, index = found[1], found[2], found[3] or found[4]
    index = index.upper() if index and letter == "sigma" else index
    return f"\\{letter}" + (f"\\{second}" if second else f"_{{{index}}}" if index else "")

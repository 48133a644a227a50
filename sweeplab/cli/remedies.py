"""The reader's messages name Python's arguments; on the command line the remedy is an option."""

import re
import shlex

_NAMES = "column|where|sheet|table|date_column|date_order|decimal|missing|encoding|exclude|kind"
_TEXT = r"""(?:'([^']*)'|"([^"]*)")"""


def with_options(message: str) -> str:
    message = re.sub(r"^Asset .*?: |, or read them all as assets with by=.*(?=\.$)", "", message)
    message = message.replace("read_assets()", "a study")
    if message.startswith("The deflator file"):
        if "Set column" in message:
            return message.replace("Set column", "Set --deflator-column")
        return f"{message} The options of fit apply to the prices; a study can set the deflator's."
    message = re.sub(r"where=\{(.*?)\}", _filters, message)
    message = re.sub(r"missing=\[(.*?)\]", r"missing=\1", message)
    message = re.sub(r"splits=\{(.*?)\}", _splits, message)
    named = rf"(?:(?<=Set )|(?<=with )|(?<=those in ))({_NAMES})\b(?!=)|\b({_NAMES})=(?=(\.\s*$)?)"
    return re.sub(named, _option, message)


def _option(found: re.Match[str]) -> str:
    has_value = found[2] and not found[3]
    return "--" + (found[1] or found[2]).replace("_", "-") + " " * bool(has_value)


def _splits(found: re.Match[str]) -> str:
    pairs = re.findall(r"'(.*?)': ([\d.]+)", found[1])
    return " ".join(f"--split {month}={float(ratio):g}" for month, ratio in pairs)


def _filters(found: re.Match[str]) -> str:
    pairs = re.findall(f"{_TEXT}: {_TEXT}", found[1])
    return " ".join(f"--where {shlex.quote(f'{a}{b}={c}{d}')}" for a, b, c, d in pairs)

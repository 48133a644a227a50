"""Prices in fractions of a point: bonds in 32nds (101'16, 101-16+) and grains in eighths."""

import numpy as np
import pyarrow.compute as pc

from sweeplab.errors import InputError
from sweeplab.prices.months import Values
from sweeplab.prices.reading.grid import RowError, Text, matches, spread

APOSTROPHE = "'"  # as a value of `decimal`
_NOTATIONS = {
    32: r"(?P<whole>\d{2,3})(?:['’-](?P<ticks>[0-2]\d|3[01])(?P<part>[\d+¼½¾]?))?",
    8: r"(?P<whole>\d{3,4})(?:['’](?P<ticks>[0-7])(?P<part>))?",
}
# Eighths of a 32nd. The cash market counts them; futures give their first decimal, so never a 4.
_COUNTED = {"": 0, "¼": 2, "+": 4, "½": 4, "¾": 6} | {str(n): n for n in range(8)}
_TRUNCATED = _COUNTED | {"5": 4, "6": 5, "7": 6, "8": 7}


def parse_fractions(cells: Text, decimal: str | None) -> tuple[Values, str] | None:
    """Read the cells and say how, if they are quoted so."""
    sample = cells.take(spread(0, len(cells), 2000))
    marked = sample.filter(matches(sample, r"\d+['’-]\d.*"))
    if len(marked) <= len(sample) / 2:
        return None
    shares = {n: matches(marked, pattern).sum() for n, pattern in _NOTATIONS.items()}
    ticks = max(shares, key=shares.__getitem__)
    # A third of Swiss thousands fit by chance.
    if decimal != APOSTROPHE and shares[ticks] <= 0.8 * len(marked):
        return None
    if decimal != APOSTROPHE and matches(marked, r"\d+['’]\d{3}").all():
        if decimal:
            return None
        raise RowError(
            pc.index(cells, marked[0]).as_py(),
            f"{marked[0].as_py()!r} could be a bond quote in 32nds, or thousands. Pass "
            f"decimal={APOSTROPHE!r} for 32nds, or decimal='.' for thousands.",
        )
    name = "32nds" if ticks == 32 else "eighths"
    found = pc.extract_regex(cells, f"^{_NOTATIONS[ticks]}$").to_pylist()
    parts = {quote["part"] for quote in found if quote}
    eighths = _COUNTED if parts & {"4", "+"} else _TRUNCATED
    values = np.empty(len(found))
    for i, quote in enumerate(found):
        if not quote or quote["part"] not in eighths:
            cell = cells[i].as_py()[:60]
            raise RowError(i, f"{cell!r} is not a price in {name}, as the others are. Correct it.")
        fraction = int(quote["ticks"] or 0) + eighths[quote["part"]] / 8
        values[i] = int(quote["whole"]) + fraction / ticks
    return values, f"Read prices in {name} of a point, so {cells[0].as_py()} is {values[0]}."


def refuse_pointed_32nds(values: Values) -> None:
    """Some vendors write 101 and 16/32 as 101.16, which only the unused fractions betray."""
    whole, hundredths = np.divmod(np.round(100 * values[:5000], 6), 100)
    if hundredths.max() <= 31 and np.unique(hundredths).size > 15 and np.unique(whole).size > 5:
        raise InputError(
            "No price has a fraction above .31, so these seem to be bond quotes in 32nds. Write "
            "101.16 as 101-16, or pass decimal='.' if they are hundredths."
        )

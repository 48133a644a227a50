"""A column of text to numbers, under one convention for the whole column."""

import contextlib
from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeplab.errors import InputError
from sweeplab.prices.months import Values
from sweeplab.prices.reading.grid import Mask, RowError, Text, matches
from sweeplab.prices.reading.ticks import APOSTROPHE, parse_fractions, refuse_pointed_32nds

# Unicode classes such as \p{Sc} take RE2 milliseconds to compile, and Arrow compiles at each call.
_SIGNS = "$¢£¥€₹₩₽₺₪₿"
MISSING = (
    r"[-.…–—−:?*_ ]*|#?n[./]?[acdv]\.?(?: [a-z/ ]+)?|<na>|na[nt]|null|none|nil|missing|k\. ?a\.|\\n"
    rf"|[{_SIGNS}] *-+"
)
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|HKD|INR|SEK|NOK|DKK|PLN|BRL"
_CURRENCY = rf"(?-i:[A-Z]{{0,3}}[{_SIGNS}]|{_CODES}|kr\.?|Fr\.|zł|Kč|Ft|円|元)"
_SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
_GAP = r"[ '’\x{a0}\x{202f}\x{2009}]"
# Loose on purpose: a column in a notation that we refuse must not be overlooked for another.
NUMBER = (
    rf"[-+−–(]?(?:{_CURRENCY}{_SPACE}*)?[-+−–(]?[.,]?\d(?:[\d.,]|{_GAP}\d)*(?:e[-+]?\d+)?"
    rf"\)?{_SPACE}?[a-z%*{_SIGNS}łč円元.]{{0,3}}|\d{{1,3}}['’-]\d{{1,3}}[+¼½¾]?"
)


def _notation(decimal: str, thousands: str) -> str:
    mark = f"[{thousands}]"
    western = "|".join(rf"[1-9]\d{{0,2}}(?:{between}\d{{3}})+" for between in (mark, _GAP))
    grouped = rf"{western}|[1-9]\d?(?:{mark}\d\d)+{mark}\d{{3}}"  # or in lakhs and crores
    return rf"[-+]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?"


NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}
_EITHER = r"[-+]?(?:\d+|[1-9]\d{0,2}[.,]\d{3})"


def is_missing(cells: Text, markers: Collection[object] = ()) -> Mask:
    found = matches(cells, MISSING)
    if markers:
        extra = pa.array([str(marker).strip().lower() for marker in markers])
        found |= pc.is_in(pc.utf8_lower(cells), extra).to_numpy(zero_copy_only=False)
    return found


def decimal_mark(cells: Text) -> str | None:
    """The decimal mark that these cells prove, if they prove one."""
    bare = _bare(cells)
    point, comma = (matches(bare, notation) for notation in NOTATIONS.values())
    only_point, only_comma = np.sum(point & ~comma), np.sum(comma & ~point)
    return None if only_point == only_comma else "." if only_point > only_comma else ","


def parse_numbers(
    cells: Text, decimal: str | None, point_by_default: bool, elsewhere: Callable[[], str | None]
) -> tuple[Values, str]:
    """Read cells that are not missing, and say how. `elsewhere` finds the other columns' mark."""
    if decimal not in (None, ".", ",", APOSTROPHE):
        raise InputError(f'decimal must be ".", "," or "{APOSTROPHE}", not {decimal!r}.')
    values = None if decimal == "," else plain_numbers(cells)
    if values is None and (fractions := parse_fractions(cells, decimal)):
        return fractions
    decimal = "." if decimal == APOSTROPHE else decimal
    if values is None or (not decimal and matches(cells[:100], _EITHER).all()):
        values = _decimals(cells, decimal, point_by_default, elsewhere)
    if not decimal:
        refuse_pointed_32nds(values)
    is_percent = cells[0].as_py().endswith("%")
    return values, "The values are percentages, and are kept as written." * is_percent


def possible_values(cell: str) -> list[float]:
    """What a cell on its own could mean."""
    values = []
    for decimal in (".", ",", APOSTROPHE):
        with contextlib.suppress(InputError):
            values += parse_numbers(pa.array([cell]), decimal, True, lambda: None)[0].tolist()
    return values


def _decimals(
    cells: Text, decimal: str | None, point_by_default: bool, elsewhere: Callable[[], str | None]
) -> Values:
    bare = _bare(cells)
    _refuse_mixed_units(cells, bare)
    decimal = decimal or decimal_mark(bare) or _undecided(bare, point_by_default, elsewhere)
    unreadable = np.flatnonzero(~matches(bare, NOTATIONS[decimal]))
    if not unreadable.size:
        thousands = "," if decimal == "." else "."
        digits = pc.replace_substring_regex(bare, f"[{thousands}]|{_GAP}", "")
        values = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
        unreadable = np.flatnonzero(~np.isfinite(values))
        if not unreadable.size:
            return np.asarray(values)
    cell = cells[unreadable[0]].as_py()[:60]
    raise RowError(
        unreadable[0],
        f"{cell!r} is not a number with decimal={decimal!r}. Correct it, or if it stands for a "
        f"missing value, pass missing=[{cell!r}].",
    )


def plain_numbers(cells: Text) -> Values | None:
    """None unless every cell is a finite number as Python writes it."""
    try:
        values: Values = cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).all() else None


def _bare(cells: Text) -> Text:
    """Strip currency and percent signs, and write every minus the same way."""
    if matches(cells, r"[-+\d.,e]*").all():
        return cells
    for pattern, replacement in (
        (rf"^([-+−–(]?){_CURRENCY}{_SPACE}*|{_SPACE}*(?:{_CURRENCY}|%)$", r"\1"),
        (r"^[−–](.*)$|^\((.*)\)$", r"-\1\2"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _refuse_mixed_units(cells: Text, bare: Text) -> None:
    if bare is cells:
        return
    units = pc.extract_regex(cells, rf"(?P<unit>{_CURRENCY}|%)").flatten()[0]
    seen = units.drop_null().unique().to_pylist()
    if seen == ["%"]:  # a spreadsheet shows 1.5% as 0.015 in a cell that lacks the format
        units = pc.if_else(matches(bare, r"[-+0.,]*"), units, units.fill_null("none"))
        seen = units.drop_null().unique().to_pylist()
    if len(seen) > 1 and matches(bare, "|".join(NOTATIONS.values())).all():
        raise RowError(
            pc.index(units, seen[1]).as_py(),
            f"The unit changes from {seen[0]} to {seen[1]}. Give the whole column in one unit.",
        )


def _undecided(bare: Text, point_by_default: bool, elsewhere: Callable[[], str | None]) -> str:
    """Settle a column whose every mark, as in 1,234 or 1.234, could be of either kind."""
    marked = matches(bare, r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
    if not marked.any():
        return "."
    if decimal := elsewhere():
        return decimal
    cell = bare[marked.argmax()].as_py()
    if point_by_default and "." in cell:
        crosses_thousand = matches(bare, r"\d{3}").any() and matches(bare, r"\d\.\d{3}").any()
        # 998 beside 1.002 is more likely a thousand than a collapse.
        if not crosses_thousand and not matches(bare, ".*,.*").any():
            return "."
    whole, mark = cell.replace(",", "").replace(".", ""), cell[-4]
    raise RowError(
        marked.argmax(),
        f"{cell!r} could be {whole} or {cell.replace(',', '.')}. Pass decimal={mark!r} if the mark "
        f"is decimal, or decimal={'.' if mark == ',' else ','!r} if it separates thousands.",
    )

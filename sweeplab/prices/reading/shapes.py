"""How dates are written."""

import re
from typing import NamedTuple

ORDERS = ("dmy", "mdy", "ymd")

_SPACE = "[ \xa0\u202f]"  # web pages and newer systems write the no-break kinds
_WEEKDAY = rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?{_SPACE}+)?"
_NAME = r"(?:j[aäu]|f[eé]|m[aäer]|a[pvbugo]|se|o[cktu]|no|d[eéi]|en|g[ei]|lu)[a-zäçéû]{1,8}"
_TIME = (
    rf"(?:(?:t|,?{_SPACE}+)(?P<hour>\d\d?)[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,]\d+)?)?"
    rf"{_SPACE}?(?P<half>[ap]m)? ?(?:z|[a-z]{{3,4}})? ?(?:[-+]\d\d(?::?\d\d)?)?)?"
)
_DAY = r"(?:st|nd|rd|th|er)?"
_BREAK = rf"(?:[-/.年月년월]{_SPACE}?|,?{_SPACE}+(?:de +)?|\.[-/])"
_YEAR = r"(?:1[2-9]|2[01])\d\d"
_ANY_YEAR = rf"(?:{_YEAR}|25\d\d)"  # or of the Buddhist era, where no price looks the same
_MONTH = r"0[1-9]|1[0-2]"
_DAY_OR_MONTH = r"0[1-9]|[12]\d|3[01]"
_PART = rf"\d{{4}}|\d\d?|{_NAME}"


class Shape(NamedTuple):
    """How dates look. Its groups a, b and c are year, month and day in one of its orders."""

    pattern: str
    orders: tuple[str, ...]
    numeric: bool = False  # a price or a volume could look the same


YYYYMM = Shape(rf"(?P<a>{_YEAR})(?P<b>{_MONTH})(?:\.0)?", ("ym",), numeric=True)
SIX_DIGITS = Shape(rf"(?P<a>\d\d)(?P<b>{_DAY_OR_MONTH})(?P<c>\d\d)", ORDERS, numeric=True)
SHAPES = (
    Shape(
        rf"{_WEEKDAY}(?P<a>{_PART}){_DAY}{_BREAK}(?P<b>\d\d?|{_NAME}){_DAY}(?:{_BREAK}|,)"
        rf"'?(?P<c>\d{{4}}|\d\d?)[.日일]?{_TIME}",
        ORDERS,
    ),
    Shape(rf"(?P<a>\d\d?)(?P<b>{_NAME})(?P<c>\d{{4}}|\d\d){_TIME}", ("dmy",)),
    Shape(rf"(?P<a>{_ANY_YEAR})(?:[-/年:]| ?-?m)(?P<b>\d\d?)月?", ("ym",)),
    Shape(rf"(?P<a>{_NAME})(?:{_BREAK}|)'?(?P<b>\d{{4}}|\d\d)", ("my",)),
    Shape(rf"(?P<a>\d{{4}}|\d\d?)(?:{_BREAK}|)(?P<b>{_NAME})\.?", ("ym",)),
    Shape(rf"(?P<a>\d\d?)[-/](?P<b>{_ANY_YEAR})", ("my",)),
    Shape(
        rf"(?P<a>{_ANY_YEAR})(?P<b>{_MONTH})(?P<c>[0-3]\d)(?:\.0)?{_TIME}", ("ymd",), numeric=True
    ),
    Shape(
        rf"(?P<a>{_YEAR})(?P<b>{_MONTH})(?P<c>[0-3]\d)"
        r"(?P<hour>[0-2]\d)(?P<minute>[0-5]\d|)(?P<second>[0-5]\d|)(?P<half>)",
        ("ymd",),
        numeric=True,
    ),
    Shape(
        rf"(?P<a>{_DAY_OR_MONTH}|[1-9])(?P<b>{_DAY_OR_MONTH})(?P<c>(?:19|20)\d\d)",
        ("dmy", "mdy"),
        numeric=True,
    ),
    YYYYMM,
    Shape(rf"(?P<a>{_MONTH}|[1-9])(?P<b>(?:19|20)\d\d)", ("my",), numeric=True),
    SIX_DIGITS,
    Shape(rf"(?P<a>{_YEAR})[.,](?P<b>{_MONTH}|[1-9])", ("y.m",), numeric=True),
    Shape(rf"(?P<a>{_MONTH}|[1-9])\.(?P<b>{_YEAR})", ("my",), numeric=True),
)
# Mere counts are dates only under a header that says so, or if they lead and are sorted.
SERIAL = Shape(r"\d{3,5}(?:[.,]\d+)?", (), numeric=True)
EPOCH = Shape(r"-?\d{8,10}(?:\d{3})?", (), numeric=True)
FRACTION = Shape(rf"{_YEAR}(?:[.,]\d+)?", (), numeric=True)
COUNTS = (SERIAL, EPOCH, FRACTION)
TIME_OF_DAY = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)?|[0-2]?\d[0-5]\d[0-5]\d"
QUARTER = rf"{_YEAR}[-/ :]?q[1-4]|q[1-4][-/ ]?(?:{_YEAR}|\d\d)"
YEAR = _ANY_YEAR


# Without its groups' names, each pattern can stand beside the others.
ANY_DATE = re.sub(r"\?P<\w+>", "?:", "|".join(shape.pattern for shape in SHAPES))
ANY_PERIOD = "|".join([ANY_DATE, QUARTER, YEAR, SERIAL.pattern, EPOCH.pattern])

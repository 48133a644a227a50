"""Words in headers and dates, in the languages that price files commonly use."""

import re
import unicodedata


def folded(text: str) -> str:
    """Lower case without accents, spaces or punctuation, for comparing with the words below."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text)).casefold()


def _words(text: str) -> frozenset[str]:
    return frozenset(map(folded, text.split()))


# English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz maerz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)


def month_number(word: str) -> int:
    """The month that a name or its first letters stand for, or 0."""
    start = folded(word)
    found = [
        number
        for number, names in enumerate(_MONTHS, 1)
        if any(name.startswith(start) for name in _words(names))
    ]
    return found[0] if len(found) == 1 and len(start) >= 3 else 0


DATE = _words(
    "date dates time datetime timestamp period time_period observation_date trade_date month day "
    "datum zeit monat fecha data période mois dato дата 日期 日付"
)
YEAR = _words("year yr jahr année año anno ano jaar")
MONTH = _words("month mon monat mois mes mese mês maand")
DAY = _words("day tag jour día giorno dia dag")

# In order of preference.
PRICE = (
    _words("adj_close adjusted_close close_adj close_adjusted adj_close_price adjusted"),
    _words(
        "close close/last close_price closing_price closing px_last schluss schlusskurs clôture "
        "cierre chiusura fechamento slot slotkoers zamkniecie закрытие 收盘 收盘价 終値"
    ),
    _words(
        "price last last_price settle settlement obs_value kurs preis zuletzt dernier cours prix "
        "precio último prezzo preço koers цена"
    ),
)
NEVER_THE_PRICE = _words(
    "open high low change chg volume vol volumen umsatz turnover open_interest flag flags id"
)
SERIES_NAME = _words(
    "ticker symbol asset instrument series series_id security name isin permno ric country "
    "location ref_area geo commodity currency contract variable"
)
SUMMARY = r"(?:grand )?totals?:?|summe?|average|mean"

"""Words in headers and dates, in the languages that price files commonly use."""

import re
import unicodedata


def folded(text: str) -> str:
    """Lower case without accents, spaces or punctuation, for comparing with the words below."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text)).casefold()


def header_words(cell: str) -> set[str]:
    """A header, also without a number or ticker before it, or a currency after it."""
    bare = re.sub(r"^\S+\.(?=\w)|[(\[](?:[A-Z]{3}|[$€£¥])[)\]]$", "", cell)
    return {folded(name).lstrip("0123456789") for name in (cell, bare)}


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
TIME = _words("time zeit uhrzeit heure hora ora tijd czas время")
YEAR = _words("year yr jahr année año anno ano jaar")
MONTH = _words("month mon monat mois mes mese mês maand")
DAY = _words("day tag jour día giorno dia dag")

_CLOSE = _words(
    "close close/last close_price closing_price closing px_last schluss schlusskurs clôture "
    "cierre chiusura fechamento slot slotkoers zamkniecie zamknięcie закрытие 收盘 收盘价 終値"
)
_PRICE = _words(
    "price last last_price settle settlement obs_value kurs preis zuletzt dernier cours prix "
    "precio último prezzo preço koers цена"
)
_ADJUSTED = _words(
    "adj adjusted ber bereinigt bereinigter ajusté ajustée ajustado aggiustata 調整後"
)
_ADJUSTED_CLOSE = _words("adjusted") | {
    phrase for word in _CLOSE | _PRICE for how in _ADJUSTED for phrase in (how + word, word + how)
}
PRICE = (_ADJUSTED_CLOSE, _CLOSE, _PRICE)  # in order of preference
NEVER_THE_PRICE = _words(
    "open high low change chg volume vol volumen umsatz turnover open_interest flag flags id "
    "year time_period"
)
SERIES_NAME = _words(
    "ticker symbol asset instrument series series_id security name isin permno ric country "
    "location ref_area geo commodity currency contract variable"
)
SUMMARY = r"(?:grand )?totals?:?|summe?|average|mean"

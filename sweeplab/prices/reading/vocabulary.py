"""Words in headers and dates, in the languages that price files commonly use."""

import functools
import re
import unicodedata


def folded(text: str) -> str:
    """Lower case without accents, spaces or punctuation, for comparing with the words below."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text)).casefold()


def header_words(cell: str) -> set[str]:
    """A header, also without a number or ticker before it, or a currency after it."""
    bare = re.sub(r"^(?!(?i:prev|vor))\S+\.(?=\w)|[(\[](?:[A-Z]{3}|[$€£¥])[)\]]$", "", cell)
    return {folded(name).lstrip("0123456789") for name in (cell, bare)}


def _words(text: str) -> frozenset[str]:
    return frozenset(map(folded, text.split()))


# English, German, French, Spanish, Italian, Portuguese and Dutch.
MONTHS = (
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
_MONTH_NUMBERS = {name: n for n, names in enumerate(MONTHS, 1) for name in _words(names)}


@functools.lru_cache(1024)
def month_number(word: str) -> int:
    """The month that a name, its first letters or a code such as M01 stands for, or 0."""
    start = folded(word)
    if re.fullmatch(r"m(0[1-9]|1[0-2])", start):
        return int(start[1:])
    found = {number for name, number in _MONTH_NUMBERS.items() if name.startswith(start)}
    return found.pop() if len(found) == 1 and len(start) >= 3 else 0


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
    "price prc last last_price settle settlement obs_value kurs preis zuletzt dernier cours prix "
    "precio último prezzo preço koers цена"
)
_ADJUSTED = _words(
    "adj adjusted split_adj split_adjusted ber bereinigt bereinigter ajusté ajustée ajustado "
    "aggiustata 調整後"
)
_ADJUSTED_CLOSE = _words("adjusted") | {
    phrase for word in _CLOSE | _PRICE for how in _ADJUSTED for phrase in (how + word, word + how)
}
PRICE = (_ADJUSTED_CLOSE, _CLOSE, _PRICE)  # in order of preference
SIGNED_PRICE = _words("prc altprc")  # CRSP's, in which a minus marks a bid-ask midpoint
VOLUME = _words(
    "volume vol volumen umsatz turnover no_of_shares shares_traded quantity traded_quantity "
    "total_traded_quantity"
)
NEVER_THE_PRICE = VOLUME | _words(
    "open high low change chg open_interest flag flags id year time_period"
)
LASTING_NAME = _words("permno")  # which stays when a share changes its ticker
SERIES_NAME = _words(
    "ticker symbol asset instrument series series_id security name isin permno ric country "
    "location ref_area geo commodity currency contract variable"
)
# How the rows begin that hold a number but no observation.
SUMMARY = (
    r"(?:(?:grand |sub)?totale?s?|sum|summe|somme|gesamt|insgesamt|average|avg|mean|median|mittel"
    r"|mittelwert|durchschnitt|moyenne|media|promedio|min|max|m[ai][nx]imum|(?:high|low)(?:est)?"
    r"|std|stdev|standard deviation|variance|count|number|anzahl|observations|obs)(?:[ .:].*)?"
)
METADATA = (
    r"(?:source|quelle|note|copyright|units?|einheit|multiplier|scale|decimals|base|weights?|code"
    r"|id|series|maturity)(?:[ .:_].*)?"
)

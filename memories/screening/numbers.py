"""Card numbers and national identity numbers, known by their layout and their check digits."""

import re
from collections.abc import Iterator
from importlib import import_module

from stdnum import luhn

from memories.screening.secret import Secret

CARD, IDENTITY = "card number", "identity number"

# Each is named as in python-stdnum. Plain digits pass a check too often by chance, so they need a label.
_LAYOUTS = {
    "us.ssn": r"\d{3}-\d\d-\d{4}",
    "be.nn": r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d",
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "ch.ssn": r"756\.\d{4}\.\d{4}\.\d\d",
    "cl.rut": r"\d\d?\.\d{3}\.\d{3}-[\dkK]",
    "cn.ric": r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dxX]",
    "es.dni": r"\d{8}-?[G-Y]",
    "es.nie": r"[XYZ]-?\d{7}-?[A-Z]",
    "fi.hetu": r"\d{6}[-A]\d{3}[\dA-Y]",
    "fr.nir": r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
    "it.codicefiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "kr.rrn": r"\d{6}-\d{7}",
    "mx.curp": r"[A-Z]{4}\d{6}[HM][A-Z]{5}[\dA-Z]\d",
    "se.personnummer": r"(?:19|20)?\d{6}-\d{4}",
}
_LABELS = {
    "us.ssn": "ssn|social[ _-]security",
    "br.cpf": "cpf",
    "ca.sin": "(?-i:SIN)|social[ _-]insurance",
    "de.idnr": "steuer-?id|steueridentifikationsnummer|idnr",
    "es.dni": "dni|nif",
    "fr.nir": "nir|sécurité sociale",
    "il.idnr": "teudat zehut|תעודת זהות",
    "in_.aadhaar": "aadhaa?r",
    "jp.in_": "マイナンバー|個人番号",
    "nl.bsn": "bsn|burgerservicenummer",
    "no.fodselsnummer": "fødselsnummer",
    "pl.pesel": "pesel",
    "se.personnummer": "personnummer",
    "tr.tckimlik": "kimlik",
}
# Not inside a word, a decimal, a path or a longer id. Scripts without spaces may touch it.
_BEFORE, _AFTER = r"(?<![A-Za-z0-9_/])(?<![A-Za-z0-9][.-])", r"(?![A-Za-z0-9_]|[.-]\d|-[A-Za-z])"
_LAID_OUT = re.compile(rf"{_BEFORE}(?:{'|'.join(_LAYOUTS.values())}){_AFTER}", re.A)
_LABELLED = re.compile(
    rf"(?<![a-z])(?:({')|('.join(_LABELS.values())}))(?![a-z])[^\d\n]{{0,30}}+"
    rf"(?P<number>\d(?:[ .-]?\d){{7,14}}(?:-?(?-i:[A-Z]))?){_AFTER}",
    re.I,
)
# British numbers have no check digit.
_BRITISH = re.compile(r"\b[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z]( ?)\d\d\1\d\d\1\d\d\1[A-D]\b", re.A)
_CARD = re.compile(
    rf"{_BEFORE}(?<!\d{{4}} )(?:\d{{14,16}}"
    rf"|\d{{4}}([ \xa0-])(?:\d{{4}}\1\d{{4}}\1\d{{4}}|\d{{6}}\1\d{{4,5}})){_AFTER}",
    re.A,
)
# Visa, Mastercard, American Express, Diners Club, Discover, UnionPay, JCB and Mir.
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|6[0245]|35)\d{14}|3[47]\d{13}|3[068]\d{12}")
_MANY_DIGITS = re.compile(r"\d\d[ .A-Z-]?\d\d[ .A-Z-]?\d")


def numbers(text: str) -> Iterator[Secret]:
    if not _MANY_DIGITS.search(text):
        return
    for match in _CARD.finditer(text):
        digits = "".join(filter(str.isdigit, match[0]))
        if _ISSUED.fullmatch(digits) and luhn.is_valid(digits):
            yield Secret(*match.span(), CARD)
    for match in _LAID_OUT.finditer(text):
        if any(re.fullmatch(form, match[0]) and _is_valid(name, match[0]) for name, form in _LAYOUTS.items()):
            yield Secret(*match.span(), IDENTITY)
    for match in _LABELLED.finditer(text):
        name = next(name for name, label in zip(_LABELS, match.groups(), strict=False) if label)
        if _is_valid(name, re.sub("[ .-]", "", match["number"])):
            yield Secret(*match.span("number"), IDENTITY)
    yield from (Secret(*match.span(), IDENTITY) for match in _BRITISH.finditer(text))


def in_field(name: str, value: str) -> str | None:
    """The kind of number that a JSON field holds, if its name is what gives it away."""
    if not value[:1].isdigit() or len(value) > 20:
        return None
    found = next(numbers(f"{name[-40:]}: {value}"), None)
    return found.kind if found and (found.kind == IDENTITY or "card" in name.lower()) else None


def _is_valid(scheme: str, number: str) -> bool:
    return bool(import_module(f"stdnum.{scheme}").is_valid(number))

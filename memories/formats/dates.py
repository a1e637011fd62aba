"""Dates as programs and spreadsheets write them. A time without an offset is in UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import Literal

from dateutil import parser

from memories.errors import InvalidInput

DateOrder = Literal["day-first", "month-first"]

UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
SPREADSHEET_SERIAL = re.compile(r"\d{5}(\.\d+)?")
UNIX_TIME = re.compile(r"\d{9,13}(\.\d+)?")
# As seconds these run from 1973 to 5138; as milliseconds they would all fall before 1974.
PLAUSIBLE_SECONDS = (1e8, 1e11)
YEAR_FIRST = re.compile(r"^\d{4}|\s\d{4}[-/.]\d")
WITH_DOTS = re.compile(r"\d\. ?\d\d?\. ?\d")
# dateutil reads "GMT+2" as two hours behind, and cannot read the zone's name that JavaScript appends.
AROUND_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-])|\([^()]*\)$")
NO_YEAR = datetime(1, 1, 1)
LONGEST_DATE = 100
MONTH = rf"(?:{'|'.join(name for names in parser.parserinfo.MONTHS for name in names)})\b\.?"
DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE_IN_A_TITLE = re.compile(
    r"(?<![^\W_])(?:(?:19|20)\d\d(?:[-_./]\d\d?[-_./]\d\d?|[01]\d[0-3]\d)|\d\d?[./]\d\d?[./]\d{4}"
    rf"|(?:{DAY}\.? )?{MONTH}(?: {DAY},?)? \d{{4}})(?!\d)",
    re.IGNORECASE,
)


def parse_date(value: object, order: DateOrder | None, where: str) -> datetime:
    """Raises `ValueError` for what is no date, and `InvalidInput` for what could be two."""
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return _from_unix_time(value)
        if not isinstance(value, str) or len(value) > LONGEST_DATE:
            raise ValueError("not a date")
        moment = _from_text(value.strip(), order, where)
        return (
            moment.astimezone(timezone(offset))
            if (offset := moment.utcoffset())
            else moment.replace(tzinfo=UTC)
        )
    except ArithmeticError as error:
        raise ValueError("out of range") from error


def date_in(title: str, order: DateOrder | None, where: str) -> tuple[datetime | None, str]:
    """The day on which a heading or a file's name says that it was written, and its other words."""
    for found in reversed([*DATE_IN_A_TITLE.finditer(title)]):
        try:
            day = parse_date(found[0].replace("_", "-"), order, where)
        except ValueError:
            continue
        # A day that has begun nowhere on earth is a plan, and would outdate all that is said until then.
        if day <= datetime.now(UTC) + timedelta(hours=14):
            return day, title[: found.start()] + title[found.end() :]
    return None, title


def _from_unix_time(number: float) -> datetime:
    in_seconds = PLAUSIBLE_SECONDS[0] <= number < PLAUSIBLE_SECONDS[1]
    return UNIX_EPOCH + (timedelta(seconds=number) if in_seconds else timedelta(milliseconds=number))


def _from_text(text: str, order: DateOrder | None, where: str) -> datetime:
    if UNIX_TIME.fullmatch(text):
        return _from_unix_time(float(text))
    if SPREADSHEET_SERIAL.fullmatch(text):
        return SPREADSHEET_EPOCH + timedelta(seconds=round(float(text) * 86_400))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_spelling(AROUND_OFFSET.sub("", text), order, where)


def _from_spelling(text: str, order: DateOrder | None, where: str) -> datetime:
    if YEAR_FIRST.search(text):
        return _spelled(text, day_first=False)
    if order:
        return _spelled(text, day_first=order == "day-first")
    moment = _spelled(text, day_first=True)
    # Dates with dots always put the day first.
    if not WITH_DOTS.search(text) and moment != _spelled(text, day_first=False):
        raise InvalidInput(
            f"The date {text} at {where} could have the day or the month first. "
            "Set the date order to day-first or month-first, or write dates as YYYY-MM-DD."
        )
    return moment


def _spelled(text: str, *, day_first: bool) -> datetime:
    moment = parser.parse(text, default=NO_YEAR, dayfirst=day_first, tzinfos=_offset_only)
    if moment.year == NO_YEAR.year:
        raise ValueError("no year")
    return moment


def _offset_only(name: str | None, offset: int | None) -> int | None:
    """Abbreviations such as CST name several zones, so only a numeric offset or UTC will do."""
    if name and offset is None:
        raise ValueError("unknown time zone")
    return offset

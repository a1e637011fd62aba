"""The period that a question names."""

import calendar
import re
from datetime import UTC, datetime, timedelta

import numpy as np

from memories.search.date_words import find_ago, find_month

DAY = 86_400.0
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_COUNTS = "one two three four five six seven eight nine ten".split()  # noqa: SIM905
_UNIT_DAYS = {"night": 1, "day": 1, "weekend": 7, "week": 7, "month": 30, "year": 365}
_YEAR = r"(?:19[7-9]\d|20\d\d)"
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_ISO = re.compile(rf"\b({_YEAR})-(0[1-9]|1[0-2])-([0-3]\d)")
_CALENDAR = re.compile(
    rf"\b(?:(?P<before>[0-3]?\d)(?:st|nd|rd|th)? (?:of )?|(?P<cue>in|of|during|last|early|late|mid) )?"
    rf"(?P<month>{_MONTH})\b\.?(?: (?P<after>[0-3]?\d)(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>{_YEAR})\b)?"
)
_BARE_YEAR = re.compile(rf"\b(?:in|of|during|spring|summer|autumn|fall|winter) ({_YEAR})\b")
_ANY_YEAR = re.compile(rf"(?<!\d){_YEAR}(?!\d)")
_RELATIVE = re.compile(
    rf"\b(?:yesterday|last (?P<last>{'|'.join([*_UNIT_DAYS, *_WEEKDAYS])})"
    rf"|(?P<count>\d{{1,2}}|a|{'|'.join(_COUNTS)}) (?P<unit>day|week|month|year)s? ago)\b"
)

Period = tuple[float, float]


def period(text: str, now: float, *, about_past: bool = False) -> Period | None:
    """Start and end in Unix seconds. A month without a year is the latest one that has begun.

    Outside English a word alone may mean many things, so it is read only in a turn `about_past`.
    """
    if (found := _in_english(text.lower(), now)) or not about_past:
        return found
    ago, month, year = find_ago(text), find_month(text), _ANY_YEAR.search(text)
    if month and not ago:
        return _month(month, year[0] if year else None, now)
    if ago:
        return _units_ago(ago.times, ago.unit, now)
    return _year(int(year[0])) if year else None


def _in_english(text: str, now: float) -> Period | None:
    if iso := _ISO.search(text):
        return _span(*map(int, iso.groups()))
    for date in _CALENDAR.finditer(text):
        day, year = date["before"] or date["after"], date["year"]
        if day or year or date["cue"]:
            return _month(_MONTHS.index(date["month"][:3]) + 1, year, now, int(day or 0))
    if bare := _BARE_YEAR.search(text):
        return _year(int(bare[1]))
    relative = _RELATIVE.search(text)
    return _looking_back(relative, now) if relative else None


def _year(year: int) -> Period:
    return _span(year, 1)[0], _span(year, 12)[1]


def _month(month: int, year: str | None, now: float, day: int = 0) -> Period:
    today = datetime.fromtimestamp(now, UTC)
    return _span(int(year or today.year - (month > today.month)), month, day)


def _span(year: int, month: int, day: int = 0) -> Period:
    start = calendar.timegm((year, month, day or 1, 0, 0, 0))
    return start, start + DAY * (1 if day else calendar.monthrange(year, month)[1])


def _looking_back(phrase: re.Match[str], now: float) -> Period:
    unit, count = phrase["last"] or phrase["unit"] or "day", phrase["count"] or "1"
    if unit in _WEEKDAYS:
        unit, back = "day", (datetime.fromtimestamp(now, UTC).weekday() - _WEEKDAYS.index(unit)) % 7 or 7
    else:
        back = int(count) if count.isdigit() else _COUNTS.index(count) + 1 if count in _COUNTS else 1
    return _units_ago(back, unit, now)


def _units_ago(back: int, unit: str, now: float) -> Period:
    """One unit wide, centred on the time meant, since the speaker's time zone and calendar are unknown."""
    length = _UNIT_DAYS[unit] * DAY
    if back == 0:
        return now - length, now
    start, end = now - (back + 0.5) * length, now - (back - 0.5) * length
    if back > 1:
        return start, end
    # "Last month" may also mean the calendar's, which on the 1st ended a moment ago.
    this = _start_of(unit, datetime.fromtimestamp(now, UTC))
    return min(start, _start_of(unit, this - timedelta(seconds=1)).timestamp()), max(end, this.timestamp())


def _start_of(unit: str, moment: datetime) -> datetime:
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if unit in ("week", "weekend"):
        return day - timedelta(days=day.weekday())
    return day.replace(month=1, day=1) if unit == "year" else day.replace(day=1) if unit == "month" else day


def closeness(times: np.ndarray, when: Period) -> np.ndarray:
    """Things are told of up to about a week after they happen, and seldom before."""
    start, end = when
    distance = np.maximum((times - end) / (7 * DAY), (start - times) / (2 * DAY)).astype(np.float32)
    return np.exp(-distance.clip(0, 20))

"""The period that a question names, in English or as an ISO date."""

import calendar
import re
from datetime import UTC, datetime

import numpy as np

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
_RELATIVE = re.compile(
    rf"\b(?:yesterday|last (?P<last>{'|'.join([*_UNIT_DAYS, *_WEEKDAYS])})"
    rf"|(?P<count>\d{{1,2}}|a|{'|'.join(_COUNTS)}) (?P<unit>day|week|month|year)s? ago)\b"
)

Period = tuple[float, float]


def period(text: str, now: float) -> Period | None:
    """Start and end in Unix seconds. A month without a year is the latest one that has begun."""
    text = text.lower()
    if iso := _ISO.search(text):
        return _span(*map(int, iso.groups()))
    for date in _CALENDAR.finditer(text):
        day, year = date["before"] or date["after"], date["year"]
        if day or year or date["cue"]:
            month, today = _MONTHS.index(date["month"][:3]) + 1, datetime.fromtimestamp(now, UTC)
            return _span(int(year or today.year - (month > today.month)), month, int(day or 0))
    if bare := _BARE_YEAR.search(text):
        return _span(int(bare[1]), 1)[0], _span(int(bare[1]), 12)[1]
    relative = _RELATIVE.search(text)
    return _looking_back(relative, now) if relative else None


def _span(year: int, month: int, day: int = 0) -> Period:
    start = calendar.timegm((year, month, day or 1, 0, 0, 0))
    return start, start + DAY * (1 if day else calendar.monthrange(year, month)[1])


def _looking_back(phrase: re.Match[str], now: float) -> Period:
    """One unit wide, centred on the time meant, since the speaker's time zone and calendar are unknown."""
    unit, count = phrase["last"] or phrase["unit"] or "day", phrase["count"] or "1"
    if unit in _WEEKDAYS:
        unit, back = "day", (datetime.fromtimestamp(now, UTC).weekday() - _WEEKDAYS.index(unit)) % 7 or 7
    else:
        back = int(count) if count.isdigit() else _COUNTS.index(count) + 1 if count in _COUNTS else 1
    length = _UNIT_DAYS[unit] * DAY
    return now - (back + 0.5) * length, now - (back - 0.5) * length


def closeness(times: np.ndarray, when: Period) -> np.ndarray:
    """Things are told of up to about a week after they happen, and seldom before."""
    start, end = when
    distance = np.maximum((times - end) / (7 * DAY), (start - times) / (2 * DAY)).astype(np.float32)
    return np.exp(-distance.clip(0, 20))

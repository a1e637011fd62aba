"""Mem0's entity ids, times and dates."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, TypeAdapter

from memories.services.base.inputs import Moment, Name

ANY = "*"
# A fact needs an owner. This one holds the memories of agents, apps and runs that have no user.
NO_USER = "(no user)"
# These are kept in a fact's metadata, which makes them its scope.
SCOPE_IDS = ("agent_id", "app_id", "run_id")
ENTITY_IDS = ("user_id", *SCOPE_IDS)
# The npm client passes `filters` on as they were written.
CAMEL_CASE = {"userId": "user_id", "agentId": "agent_id", "appId": "app_id", "runId": "run_id"}

INSTANT = timedelta(microseconds=1)
DAY = timedelta(days=1)
_MOMENT: TypeAdapter[datetime] = TypeAdapter(Moment)


class Interval(NamedTuple):
    start: datetime
    end: datetime  # the first instant after it


def interval_of(value: Any) -> Interval:
    """A date is a whole day in UTC, Unix time a whole second, and an ISO 8601 time one instant."""
    try:
        if type(value) in (int, float):
            start = _MOMENT.validate_python(datetime.fromtimestamp(value, UTC))
            return Interval(start, start + timedelta(seconds=1))
        start = _MOMENT.validate_python(value)
    except (ValueError, OverflowError, OSError):
        raise ValueError("must be an ISO 8601 date or time, or seconds since 1970") from None
    is_date = len(value) <= len("2030-12-31")
    return Interval(start, start + (DAY if is_date else INSTANT))


def last_day(expires_at: datetime | None) -> date | None:
    return expires_at and (expires_at - INSTANT).astimezone(UTC).date()


def _end_of_day(value: Any) -> datetime:
    return datetime.combine(interval_of(value).start.date(), time(), UTC) + DAY


def _names_one(name: str) -> str:
    if name in (ANY, NO_USER):
        raise ValueError(f'must name one entity, which "{name}" does not')
    return name


def _as_text(name: Any) -> Any:
    return str(name) if type(name) is int else name


EntityName = Annotated[Name, BeforeValidator(_as_text)]
OneEntity = Annotated[EntityName, AfterValidator(_names_one)]
Time = Annotated[datetime, BeforeValidator(lambda value: interval_of(value).start, str | float)]
# Mem0 gives the last day on which a memory is visible.
Expiry = Annotated[Moment, BeforeValidator(_end_of_day, date)]

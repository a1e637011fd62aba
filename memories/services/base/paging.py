"""Paging by the values of the last row, which stays quick however far in the page lies.

`order` names columns, with a leading "-" for descending, whose values together are unique among the rows.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import DateTimeField, Q, QuerySet, UUIDField

from memories.errors import InvalidInput

EPOCH = datetime(1000, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


def page_after(
    cursor: str | None, rows: QuerySet[Any, Any], order: Sequence[str], limit: int
) -> tuple[list[Any], str | None]:
    """One page, and the cursor of the next if there is one. Columns hold times, UUIDs or integers."""
    if cursor:
        rows = rows.filter(_beyond(order, _read_cursor(cursor, rows, order)))
    found = list(rows.order_by(*order)[: limit + 1])
    if len(found) <= limit:
        return found, None
    last = _values(found[limit - 1], order)
    parts = ((value - EPOCH) // MICROSECOND if isinstance(value, datetime) else value for value in last)
    return found[:limit], "_".join(map(str, parts))


def every_page(rows: QuerySet[Any, Any], order: Sequence[str], size: int) -> Iterator[list[Any]]:
    """Each page is a query of its own, so a slow reader holds no database snapshot open."""
    rest = rows = rows.order_by(*order)
    while page := list(rest[:size]):
        yield page
        rest = rows.filter(_beyond(order, _values(page[-1], order))) if len(page) == size else rows.none()


def _values(row: Any, order: Sequence[str]) -> list[Any]:
    return [getattr(row, column.lstrip("-")) for column in order]


def _beyond(order: Sequence[str], values: Sequence[Any]) -> Q:
    column, further = order[0].lstrip("-"), "lt" if order[0].startswith("-") else "gt"
    past = Q((f"{column}__{further}", values[0]))
    if len(order) == 1:
        return past
    # The first condition lets the database seek in its index.
    return Q((f"{column}__{further}e", values[0])) & (past | _beyond(order[1:], values[1:]))


def _read_cursor(cursor: str, rows: QuerySet[Any, Any], order: Sequence[str]) -> list[Any]:
    values: list[Any] = []
    try:
        for column, part in zip(order, cursor.split("_"), strict=True):
            field = rows.model._meta.get_field(column.lstrip("-"))
            if isinstance(field, UUIDField):
                values.append(UUID(part))
            elif isinstance(field, DateTimeField):
                values.append(EPOCH + int(part) * MICROSECOND)
            elif part.isascii() and part.isdigit() and int(part) < 2**31:
                values.append(int(part))
            else:
                raise ValueError
    except (ValueError, OverflowError):
        raise InvalidInput("cursor: must be a `next_cursor` from an earlier page.") from None
    return values

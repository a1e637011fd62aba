"""SQL for the gates' hot paths, built once. Django takes ten times longer to build a query than to run it."""

from collections import namedtuple
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache, lru_cache, wraps
from itertools import count
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import DateTimeField, Model, QuerySet

Argument = int | str | list[str]
Shape = tuple[type | int, ...]  # each argument's type or, for a list, its length

FIRST_PLACEHOLDER = 1_900_000_000


def prepared(build: Callable[..., QuerySet[Any, Any]]) -> Callable[..., list[Any]]:
    """Turn a function that returns a queryset into one that returns its rows.

    It is called once, with placeholders, so it may only pass its arguments on to filters. They are integers,
    strings or lists of strings. Rows are model instances or, after `values_list`, named tuples.
    """

    @lru_cache(maxsize=16)
    def compiled(shape: Shape, vendor: str) -> _Statement:
        """An import's preview runs on SQLite, whatever the real database is."""
        return _Statement(build, shape)

    @wraps(build)
    def run(*arguments: Argument) -> list[Any]:
        shape: Shape = tuple(len(value) if isinstance(value, list) else type(value) for value in arguments)
        return (
            []
            if 0 in shape
            else compiled(shape, connections[DEFAULT_DB_ALIAS].vendor).run([*_flattened(arguments)])
        )

    return run


def _flattened(arguments: Sequence[Any]) -> Iterator[Any]:
    for value in arguments:
        yield from value if isinstance(value, list) else (value,)


def _in_utc(value: datetime | None, *_: Any) -> datetime | None:
    """What Django's converter for SQLite does, without looking up settings for every value."""
    return value and value.replace(tzinfo=UTC)


class _Statement:
    def __init__(self, build: Callable[..., QuerySet[Any, Any]], shape: Shape) -> None:
        numbers = count(FIRST_PLACEHOLDER)
        placeholders = [
            [str(next(numbers)) for _ in range(kind)] if isinstance(kind, int) else kind(next(numbers))
            for kind in shape
        ]
        rows = build(*placeholders)
        self.compiler: Any = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        self.sql, self.params = self.compiler.as_sql()
        positions = {value: at for at, value in enumerate(_flattened(placeholders))}
        self.sources = [positions.get(param) for param in self.params]
        columns = [column for column, _, _ in self.compiler.select]
        self.converters = self.compiler.get_converters(columns)
        if self.compiler.connection.vendor == "sqlite" and self.compiler.connection.timezone is UTC:
            times = (
                at for at, column in enumerate(columns) if isinstance(column.output_field, DateTimeField)
            )
            self.converters |= {at: ([_in_utc], columns[at]) for at in times}
        self.make: Callable[[Any], Any]
        if names := rows.query.values_select:
            self.make = namedtuple("Row", names)._make  # type: ignore[attr-defined]
        else:
            fields = [column.target.attname for column in columns]
            self.make = lambda row: rows.model.from_db(DEFAULT_DB_ALIAS, fields, row)

    def run(self, values: list[Any]) -> list[Any]:
        params = [
            fixed if at is None else values[at] for fixed, at in zip(self.params, self.sources, strict=True)
        ]
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            cursor.execute(self.sql, params)
            rows = cursor.fetchall()
        return [*map(self.make, self.compiler.apply_converters(rows, self.converters))]


def write_rows(rows: Collection[Model], *, or_update: tuple[str, ...] = ()) -> None:
    """Insert instances of one model, or update the columns in `or_update` where the row exists."""
    if not rows:
        return
    connection, first = connections[DEFAULT_DB_ALIAS], next(iter(rows))
    fields, sql = _insertion(type(first), first.pk is not None, or_update)
    values = [
        [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields] for row in rows
    ]
    with connection.cursor() as cursor:
        cursor.executemany(sql, values)


@cache
def _insertion(model: type[Model], has_pk: bool, or_update: tuple[str, ...]) -> tuple[list[Any], str]:
    quote = connections[DEFAULT_DB_ALIAS].ops.quote_name
    meta: Any = model._meta
    fields = [field for field in meta.concrete_fields if has_pk or not field.primary_key]
    columns = ", ".join(quote(field.column) for field in fields)
    sql = f"INSERT INTO {quote(meta.db_table)} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
    if or_update:
        updates = ", ".join(f"{quote(column)} = excluded.{quote(column)}" for column in or_update)
        sql += f" ON CONFLICT ({quote(meta.pk.column)}) DO UPDATE SET {updates}"
    return fields, sql

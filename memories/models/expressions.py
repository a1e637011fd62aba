"""SQL that the ORM has no form for, on SQLite and PostgreSQL alike."""

from typing import Any, Literal

from django.db import models

from memories.models.fields import JSONField

JsonType = Literal["string", "number", "boolean", "array"]


class MetadataValue(models.Func):
    """The value under one key of `metadata` if it has this type, and otherwise NULL.

    Django's key lookups take a key of digits for an array's index and, on SQLite, "true" for true.
    """

    _FIELDS = {
        "string": models.TextField,
        "number": models.FloatField,
        "boolean": models.BooleanField,
        "array": JSONField,
    }
    _SQLITE_TYPES = {
        "string": "'text'",
        "number": "'integer', 'real'",
        "boolean": "'true', 'false'",
        "array": "'array'",
    }
    _POSTGRESQL_TYPES = {"string": "text", "number": "float8", "boolean": "boolean", "array": "jsonb"}

    def __init__(self, key: str, json_type: JsonType) -> None:
        super().__init__(models.F("metadata"), output_field=self._FIELDS[json_type]())
        self.key, self.json_type = key, json_type

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> Any:
        column, _ = compiler.compile(self.source_expressions[0])
        types = self._SQLITE_TYPES[self.json_type]
        return f"(SELECT value FROM json_each({column}) WHERE key = %s AND type IN ({types}))", [self.key]

    def as_postgresql(self, compiler: Any, connection: Any, **_: Any) -> Any:
        column, _ = compiler.compile(self.source_expressions[0])
        has_type = f"jsonb_typeof({column} -> %s::text) = '{self.json_type}'"
        value = f"({column} ->> %s::text)::{self._POSTGRESQL_TYPES[self.json_type]}"
        return f"(CASE WHEN {has_type} THEN {value} END)", [self.key, self.key]


class _OfFirstVersion(models.Func):
    """A column of the oldest among a fact and the facts that were edited into it."""

    # Most facts were never edited, and finding that out costs much less than starting a recursion.
    template = """(
        SELECT CASE WHEN NOT EXISTS (SELECT 1 FROM memories_memory WHERE edited_into_id = latest.id)
        THEN %(column)s ELSE (
            WITH RECURSIVE versions (id, created_at, occurred_at) AS (
                SELECT latest.id, latest.created_at, latest.occurred_at
                UNION
                SELECT earlier.id, earlier.created_at, earlier.occurred_at
                FROM memories_memory earlier JOIN versions ON earlier.edited_into_id = versions.id
            )
            SELECT %(column)s FROM versions ORDER BY created_at, id LIMIT 1
        ) END
        FROM memories_memory latest WHERE latest.id = %(expressions)s
    )"""


def first_id() -> models.Func:
    return _OfFirstVersion("id", column="id", output_field=models.UUIDField())


def first_said_at() -> models.Func:
    earliest = "CASE WHEN occurred_at < created_at THEN occurred_at ELSE created_at END"
    return _OfFirstVersion("id", column=earliest, output_field=models.DateTimeField())

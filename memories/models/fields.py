import hashlib
import re
from datetime import UTC, datetime, timedelta, timezone
from typing import Any
from uuid import UUID

import orjson
from django.db import models
from uuid_utils.compat import uuid7


def ordered_uuid() -> UUID:
    """A version 7 UUID: led by the time, so that inserts land together in the table's indexes."""
    return uuid7()


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def split_offset(moment: datetime | None) -> tuple[datetime | None, int]:
    """The time in UTC, and its offset in minutes, which a database's time column does not keep."""
    if moment is None:
        return None, 0
    return moment.astimezone(UTC), int((moment.utcoffset() or timedelta()) / timedelta(minutes=1))


def at_offset(moment: datetime, minutes: int) -> datetime:
    return moment.astimezone(timezone(timedelta(minutes=minutes)))


class JSONField(models.JSONField):
    """Read by the library that writes our replies: PostgreSQL returns 1e30 as an integer too big for it."""

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return orjson.loads(value) if isinstance(value, str) else value


@JSONField.register_lookup
class Includes(models.Lookup):
    """`tags__includes="x"`: the array holds exactly this string. Django's `contains` has no SQLite form."""

    lookup_name = "includes"
    prepare_rhs = False

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, params = self.process_lhs(compiler, connection)
        return f"EXISTS (SELECT 1 FROM json_each({column}) WHERE value = %s)", (*params, self.rhs)

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, params = self.process_lhs(compiler, connection)
        return f"{column} ? %s", (*params, self.rhs)


@JSONField.register_lookup
class IncludesInAnyCase(models.Lookup):
    """`tags__iincludes="x"`: like `includes`, whatever the letter case."""

    lookup_name = "iincludes"
    prepare_rhs = False

    def cases(self) -> list[str]:
        """The forms of each character. What a database's lower() knows beyond ASCII depends on its locale."""
        return ["".join(sorted({f for f in (c, c.lower(), c.upper()) if len(f) == 1})) for c in self.rhs]

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, params = self.process_lhs(compiler, connection)
        pattern = "".join(
            f"[{forms}]" if len(forms) > 1 or forms in "*?[" else forms for forms in self.cases()
        )
        return f"EXISTS (SELECT 1 FROM json_each({column}) WHERE value GLOB %s)", (*params, pattern)

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        column, params = self.process_lhs(compiler, connection)
        items = f"jsonb_array_elements_text({column}) AS item"
        pattern = "".join(f"[{forms}]" if len(forms) > 1 else re.escape(forms) for forms in self.cases())
        return f"EXISTS (SELECT 1 FROM {items} WHERE item ~ %s)", (*params, f"^{pattern}$")

"""Mem0's filter grammar, read into a tree of tests."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from uuid import UUID

from pydantic import TypeAdapter, ValidationError

from memories import limits
from memories.errors import InvalidInput
from memories.services.base.inputs import LongName, Name
from memories.services.mem0_api.values import ANY, CAMEL_CASE, ENTITY_IDS, EntityName, interval_of

TIMES = ("created_at", "updated_at", "timestamp", "expiration_date")
ORDERINGS = ("gt", "gte", "lt", "lte")
SEARCHES = ("contains", "icontains")
EQUALITIES = ("eq", "ne", "in", "nin")
OPERATORS = {
    **dict.fromkeys(ENTITY_IDS, EQUALITIES),
    **dict.fromkeys(TIMES, (*EQUALITIES, *ORDERINGS)),
    "categories": (*EQUALITIES, "contains"),
    "keywords": SEARCHES,
    "memory_ids": ("eq", "in"),
    "metadata": (*EQUALITIES, *ORDERINGS, *SEARCHES),
}
SYNONYMS = CAMEL_CASE | {"text": "keywords", "keywords_search": "keywords"}
_TEXTS: dict[str, TypeAdapter[str]] = {
    **dict.fromkeys(ENTITY_IDS, TypeAdapter(EntityName)),
    "categories": TypeAdapter(Name),
    "keywords": TypeAdapter(LongName),
}


class Test(NamedTuple):
    """`in` takes a tuple of values, and stands for equality too. `exists` takes none."""

    field: str
    operator: str
    value: Any = None
    key: str = ""  # of the metadata


@dataclass(frozen=True)
class Junction:
    """NOT holds when none of its parts does."""

    word: Literal["AND", "OR", "NOT"]
    parts: tuple["Test | Junction", ...]


Filter = Test | Junction


def all_of(*parts: Filter) -> Filter:
    return parts[0] if len(parts) == 1 else Junction("AND", parts)


def parse(*filters: dict[str, Any], bare_metadata: bool = False) -> Filter:
    """The filter that holds when all of these do. Mem0's self-hosted server reads other keys as metadata."""
    reader = _Reader(bare_metadata)
    return all_of(*(reader.read(each, depth=1) for each in filters if each))


def names_an_entity(node: Filter) -> bool:
    """Whether every memory that passes belongs to an entity that the filter asks for."""
    if isinstance(node, Test):
        return node.field in ENTITY_IDS
    named = map(names_an_entity, node.parts)
    return any(named) if node.word == "AND" else node.word == "OR" and all(named)


def users_in(node: Filter) -> set[str] | None:
    """The only users whose memories can pass, or None if anyone's can."""
    if isinstance(node, Test):
        return set(node.value) if (node.field, node.operator) == ("user_id", "in") else None
    each = [*map(users_in, node.parts)]
    named = [users for users in each if users is not None]
    if node.word == "NOT" or not named or (node.word == "OR" and len(named) < len(each)):
        return None
    return set.intersection(*named) if node.word == "AND" else set.union(*named)


def equalities_in(node: Filter) -> list[Test] | None:
    """Its tests, if all that it asks is that some fields have one value each."""
    if isinstance(node, Test):
        return [node] if node.operator == "in" and len(node.value) == 1 else None
    each = [*map(equalities_in, node.parts)]
    if None in each or node.word == "NOT" or (node.word == "OR" and len(each) > 1):
        return None
    return [test for tests in each for test in tests or ()]


def _fault(message: str) -> InvalidInput:
    return InvalidInput(f"filters: {message}.")


class _Reader:
    def __init__(self, bare_metadata: bool) -> None:
        self._bare_metadata = bare_metadata
        self._tests = self._values = 0

    def read(self, given: Any, depth: int) -> Filter:
        if depth > limits.FILTER_DEPTH:
            raise _fault(f"must not be nested more than {limits.FILTER_DEPTH} deep")
        return all_of(
            *(self._entry(SYNONYMS.get(name, name), value, depth) for name, value in _entries("each", given))
        )

    def _entry(self, name: Any, value: Any, depth: int) -> Filter:
        if name in ("AND", "OR", "NOT"):
            parts = [value] if name == "NOT" and isinstance(value, dict) else value
            if not isinstance(parts, list) or not parts:
                raise _fault(f"{name} takes a list of one or more filters")
            return Junction(name, tuple(self.read(part, depth + 1) for part in parts))
        if name == "metadata":
            return all_of(*(self._field(name, wanted, key) for key, wanted in _entries(name, value)))
        if name in OPERATORS:
            return self._field(name, value)
        if self._bare_metadata:
            return self._field("metadata", value, name)
        raise _fault(f'"{name[:40]}" is none of AND, OR, NOT, {", ".join(OPERATORS)}')

    def _field(self, field: str, wanted: Any, key: str = "") -> Filter:
        if isinstance(wanted, dict):
            asked = _entries(field, wanted)
        else:
            asked = [("icontains" if field == "keywords" else "in" if type(wanted) is list else "eq", wanted)]
        return all_of(*(self._test(field, operator, value, key) for operator, value in asked))

    def _test(self, field: str, operator: str, value: Any, key: str) -> Filter:
        if operator not in OPERATORS[field]:
            raise _fault(f"{field} takes the operators {', '.join(OPERATORS[field])}")
        if operator in ("ne", "nin"):
            return Junction("NOT", (self._test(field, "eq" if operator == "ne" else "in", value, key),))
        if operator == "in" and not isinstance(value, list):
            raise _fault(f"in and nin on {field} take a list")
        values = value if operator == "in" else [value]
        self._count(field, values)
        if field in (*ENTITY_IDS, "categories", "metadata"):
            if operator in ("eq", "in") and ANY in values:
                return Test(field, "exists", key=key)
            if operator == "eq" and value is None:
                return Junction("NOT", (Test(field, "exists", key=key),))
        read = tuple(_value(field, operator, each) for each in values)
        if operator in ("eq", "in") or field == "categories":
            return Test(field, "in", read, key)
        return Test(field, operator, read[0], key)

    def _count(self, field: str, values: list[Any]) -> None:
        self._values += len(values)
        # The database has no `IN` for these, so it makes a comparison for each value.
        self._tests += max(1, len(values)) if field in (*TIMES, "categories") else 1
        if self._tests > limits.FILTER_TESTS or self._values > limits.BATCH_ITEMS:
            raise _fault(f"may hold at most {limits.FILTER_TESTS} tests and {limits.BATCH_ITEMS:,} values")


def _entries(what: str, given: Any) -> list[tuple[str, Any]]:
    if not isinstance(given, dict) or not given:
        raise _fault(f"{what} must be an object that is not empty")
    return list(given.items())


def _value(field: str, operator: str, value: Any) -> Any:
    try:
        if field in TIMES:
            return interval_of(value)
        if field == "memory_ids":
            return _uuid(value)
        return _scalar(operator, value) if field == "metadata" else _TEXTS[field].validate_python(value)
    except ValidationError as error:
        raise _fault(f"{field}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None
    except ValueError as error:
        raise _fault(f"{field} {error}") from None


def _uuid(value: Any) -> UUID:
    try:
        return UUID(str(value))
    except ValueError:
        raise ValueError("must hold ids of memories") from None


def _scalar(operator: str, value: Any) -> str | float | bool:
    if operator in SEARCHES and not isinstance(value, str):
        raise ValueError(f"takes a string for {operator}")
    if not isinstance(value, str | int | float) or (operator in ORDERINGS and isinstance(value, bool)):
        raise ValueError("compares strings and numbers, and booleans for equality")
    return value

"""The rows that pass a filter."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from typing import Any

from django.db.models import BooleanField, F, Q, TextField, Value, lookups
from django.db.models.functions import Coalesce, Concat
from django.utils import timezone

from memories.errors import InvalidInput
from memories.models import Status
from memories.models.expressions import JsonType, MetadataValue, first_id, first_said_at
from memories.models.fields import Includes
from memories.models.memory import MemoryQuerySet
from memories.services.base.access import Access
from memories.services.mem0_api.filters import TIMES, Filter, Test, names_an_entity, users_in
from memories.services.mem0_api.values import INSTANT, NO_USER, SCOPE_IDS, Interval

NOTHING = Q(pk__in=[])
NO_ENTITY = "filters: must ask for a user_id, agent_id, app_id or run_id, in every branch of an OR."
ORDERINGS = {
    "gt": lookups.GreaterThan,
    "gte": lookups.GreaterThanOrEqual,
    "lt": lookups.LessThan,
    "lte": lookups.LessThanOrEqual,
}


def readable_users(access: Access, node: Filter) -> set[str] | None:
    """The users that the filter is limited to, if it is. Refuses a filter that this caller may not use."""
    if not names_an_entity(node):
        raise InvalidInput(NO_ENTITY)
    users = users_in(node)
    return None if users is None else set(map(access.reader, users))


def matching(access: Access, node: Filter) -> MemoryQuerySet:
    """The facts that pass, whatever their status."""
    users = readable_users(access, node)
    rows = access.memories().filter(condition(node))
    # The filter already implies this, but only in this form can the database use its index.
    return rows if users is None else rows.filter(owner__in=access.find_owners(users))


def shown(*, expired: bool = False, superseded: bool = False) -> Q:
    """Which facts are memories to Mem0. Rejected candidates and earlier versions never are."""
    has_expired = Q(pinned=False, expires_at__isnull=False, expires_at__lte=timezone.now())
    evicted = Q(status=Status.EVICTED, edited_into=None)
    wanted = Q(status=Status.ACTIVE)
    if superseded:
        wanted |= evicted & Q(superseded_by__isnull=False)
    return wanted | (evicted & has_expired & Q(superseded_by=None)) if expired else wanted & ~has_expired


def condition(node: Filter) -> Q:
    """The filter as a Q. If it names only entity ids, it can be applied to conversations too."""
    if isinstance(node, Test):
        return _condition(node)
    parts = map(condition, node.parts)
    if node.word == "AND":
        return reduce(operator.and_, parts)
    return _any_of(parts) if node.word == "OR" else ~_any_of(parts)


def _any_of(conditions: Iterable[Q]) -> Q:
    return reduce(operator.or_, conditions, NOTHING)


def _holds(comparison: Any) -> Q:
    """False where the value is missing. SQL would give NULL, which stays NULL under a NOT."""
    return Q(Coalesce(comparison, False, output_field=BooleanField()))


def _condition(test: Test) -> Q:
    match test.field, test.operator:
        case "user_id", "exists":
            return ~Q(owner__user_id=NO_USER)
        case "user_id", _:
            return Q(owner__user_id__in=test.value)
        case "categories", "exists":
            return ~Q(tags=[])
        case "categories", _:
            return _any_of(Q(tags__includes=tag) for tag in test.value)
        case "keywords", _:
            return _contains(Concat("lead_in", Value(" "), "text", output_field=TextField()), test)
        case "memory_ids", _:
            return Q(id__in=test.value) | (Q(lookups.In(first_id(), test.value)) if test.value else NOTHING)
        case field, "exists" if field in SCOPE_IDS:
            return Q(lookups.IsNull(MetadataValue(field, "string"), False))
        case field, _ if field in TIMES:
            return _on_time(test)
    return _on_metadata(test.key if test.field == "metadata" else test.field, test)


def _contains(text: Any, test: Test) -> Q:
    # SQLite's LIKE always ignores the case of ASCII, and never that of other letters.
    lookup = lookups.IRegex if test.operator == "icontains" else lookups.Regex
    return _holds(lookup(text, re.escape(test.value)))


def _on_metadata(key: str, test: Test) -> Q:
    if test.operator == "exists":
        types: tuple[JsonType, ...] = ("string", "number", "boolean", "array")
        return _any_of(Q(lookups.IsNull(MetadataValue(key, each), False)) for each in types)
    if test.operator == "in":
        by_type = defaultdict(list)
        for value in test.value:
            by_type[_type_of(value)].append(value)
        return _any_of(_holds(lookups.In(MetadataValue(key, each), by_type[each])) for each in by_type)
    if test.operator in ORDERINGS:
        return _holds(ORDERINGS[test.operator](MetadataValue(key, _type_of(test.value)), test.value))
    in_a_list = _holds(Includes(MetadataValue(key, "array"), test.value))
    return _contains(MetadataValue(key, "string"), test) | in_a_list


def _type_of(value: object) -> JsonType:
    return "string" if isinstance(value, str) else "boolean" if isinstance(value, bool) else "number"


def _on_time(test: Test) -> Q:
    column = {
        "created_at": first_said_at(),
        "updated_at": F("updated_at"),
        "timestamp": Coalesce("occurred_at", "created_at"),
        "expiration_date": F("expires_at"),
    }[test.field]
    # A fact expires in the instant after its last day.
    shift = INSTANT * (test.field == "expiration_date")

    def compared(ordering: str, interval: Interval) -> Q:
        bound = interval.start if ordering in ("gte", "lt") else interval.end - INSTANT
        return _holds(ORDERINGS[ordering](column, Value(bound + shift)))

    if test.operator == "in":
        return _any_of(compared("gte", interval) & compared("lte", interval) for interval in test.value)
    return compared(test.operator, test.value)

"""A fact as Mem0's callers see it. Its id is that of its first version, so that an update keeps it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet, Value
from django.db.models.lookups import In

from memories.errors import NotFound
from memories.models import Memory, Status
from memories.models.chunks import in_chunks
from memories.models.expressions import first_id, first_said_at
from memories.models.prepared import prepared
from memories.quotations import quotation
from memories.services.base.access import Access
from memories.services.mem0_api.values import NO_USER, SCOPE_IDS, last_day
from memories.services.store.reading import find_memory
from memories.services.store.snapshot import Fact

FirstVersions = Mapping[str, tuple[str, datetime]]


@dataclass(slots=True)
class Record:
    id: str
    memory: str
    user_id: str | None
    agent_id: str | None
    app_id: str | None
    run_id: str | None
    session_id: str | None  # the platform's listings call the run this
    actor_id: str | None
    metadata: dict[str, Any]
    categories: list[str]
    created_at: datetime
    updated_at: datetime
    expiration_date: date | None
    replaced_by: str | None
    score: float | None = None


def latest_version(access: Access, memory_id: str) -> Memory:
    memory, seen = find_memory(access, memory_id), set()
    while memory.edited_into_id and memory.id not in seen:
        seen.add(memory.id)
        memory = find_memory(access, memory.edited_into_id)
    if memory.status == Status.REJECTED:
        raise NotFound("No such memory.")
    return memory


def text_shown(fact: Fact) -> str:
    """The text with its lead-in, since callers paste this one field into prompts."""
    return quotation(replace(fact, speaker=None)) if fact.lead_in else fact.text


def scope_ids(metadata: Mapping[str, Any]) -> dict[str, str]:
    return {name: metadata[name] for name in SCOPE_IDS if isinstance(metadata.get(name), str)}


def records_of(facts: Sequence[Fact], scores: Mapping[str, float] | None = None) -> list[Record]:
    ids = [UUID(id_).hex for fact in facts for id_ in (fact.id, fact.superseded_by) if id_]
    edited = {row.edited_into_id for chunk in in_chunks(ids) for row in _edits_into(chunk)}
    firsts = _first_versions(edited) if edited else {}
    return [_record(fact, firsts, scores[fact.id] if scores else None) for fact in facts]


@prepared
def _edits_into(ids: list[str]) -> QuerySet[Memory, Any]:
    # Wrapped in `Value`, since the placeholders that it is built with are not UUIDs.
    return Memory.objects.filter(In(F("edited_into"), [*map(Value, ids)])).values_list("edited_into_id")


def _first_versions(ids: set[UUID]) -> FirstVersions:
    rows = Memory.objects.filter(id__in=ids).values_list("id", first_id(), first_said_at())
    return {str(id_): (str(first), said_at) for id_, first, said_at in rows}


def _record(fact: Fact, firsts: FirstVersions, score: float | None) -> Record:
    ids = scope_ids(fact.metadata)
    successor = fact.superseded_by
    said_at = min(fact.created_at, fact.occurred_at or fact.created_at)
    id_, created_at = firsts.get(fact.id, (fact.id, said_at))
    return Record(
        id=id_,
        memory=text_shown(fact),
        user_id=None if fact.user_id == NO_USER else fact.user_id,
        agent_id=ids.get("agent_id"),
        app_id=ids.get("app_id"),
        run_id=ids.get("run_id"),
        session_id=ids.get("run_id"),
        actor_id=fact.speaker,
        metadata={name: value for name, value in fact.metadata.items() if name not in ids},
        categories=fact.tags,
        created_at=created_at,
        updated_at=fact.updated_at,
        expiration_date=last_day(fact.expires_at),
        replaced_by=firsts[successor][0] if successor and successor in firsts else successor,
        score=score,
    )

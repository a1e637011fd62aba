"""Getting and listing memories, and their history."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from memories.services.base.access import Access
from memories.services.mem0_api.filters import Filter
from memories.services.mem0_api.matching import matching, shown
from memories.services.mem0_api.records import Record, latest_version, records_of, text_shown
from memories.services.store.lineage import history_of
from memories.services.store.snapshot import Fact, snapshot


@dataclass(frozen=True)
class Event:
    id: str
    memory_id: str
    event: Literal["ADD", "UPDATE"]
    old_memory: str | None
    new_memory: str
    input: list[dict[str, str]]
    user_id: str | None
    created_at: datetime
    updated_at: datetime


def get(access: Access, memory_id: str) -> Record:
    return records_of([snapshot(latest_version(access, memory_id))])[0]


def list_matching(
    access: Access, wanted: Filter, *, start: int, size: int, expired: bool = False, superseded: bool = False
) -> tuple[list[Record], int]:
    """Some of the memories that pass, newest first, and how many pass in all."""
    rows = matching(access, wanted).filter(shown(expired=expired, superseded=superseded))
    page = rows.select_related("owner").order_by("-created_at", "-id")[start : start + size]
    return records_of([*map(snapshot, page)]), rows.count()


def history(access: Access, memory_id: str) -> list[Event]:
    """Oldest first. An edit is an UPDATE, and so is a newer fact that superseded an older one."""
    latest = latest_version(access, memory_id)
    (record,), facts = records_of([snapshot(latest)]), history_of(access, latest.id).items
    predecessors = {fact.superseded_by: fact for fact in facts}
    return [_event(record, fact, predecessors.get(fact.id)) for fact in facts]


def _event(record: Record, fact: Fact, predecessor: Fact | None) -> Event:
    return Event(
        id=fact.id,
        memory_id=record.id,
        event="UPDATE" if predecessor else "ADD",
        old_memory=text_shown(predecessor) if predecessor else None,
        new_memory=text_shown(fact),
        input=[],
        user_id=record.user_id,
        created_at=fact.created_at,
        updated_at=fact.updated_at,
    )

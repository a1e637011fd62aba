"""A fact as callers see it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import orjson

from memories.models import Kind, Memory
from memories.models.identity import Group
from memories.quotations import with_lead_in
from memories.services.base.inputs import KindName


@dataclass(slots=True)
class Fact:
    """A snapshot of a `Memory`. It may be shared between requests, so leave it unchanged."""

    id: str
    text: str
    user_id: str
    status: Literal["active", "evicted", "rejected"]
    pinned: bool
    key: str | None
    tags: list[str]
    metadata: dict[str, Any]
    source: str | None
    durability: float | None
    eviction_score: float | None
    superseded_by: str | None
    review: str | None
    occurred_at: datetime | None
    expires_at: datetime | None
    created_at: datetime
    updated_at: datetime
    lead_in: str | None
    speaker: str | None
    kind: KindName
    scope: str | None
    true_until: datetime | None

    @property
    def full_text(self) -> str:
        return with_lead_in(self.lead_in, self.text)

    @property
    def group(self) -> Group:
        return Group(self.scope or "", self.speaker or "")

    def is_within(self, scope: str | None) -> bool:
        """Whether a read of this scope sees the fact. A read without one sees all."""
        return scope is None or self.scope in (None, scope)


def snapshot(memory: Memory | Any, user_id: str | None = None) -> Fact:
    """`memory` may also be a named row of the same columns, when `user_id` is given."""
    return Fact(
        str(memory.id),
        memory.text,
        user_id or memory.owner.user_id,
        str(memory.status),  # type: ignore[arg-type]
        memory.pinned,
        memory.key or None,
        memory.tags,
        memory.metadata,
        memory.source or None,
        memory.durability,
        memory.eviction_score,
        optional_id(memory.superseded_by_id),
        memory.review or None,
        memory.occurred_at,
        memory.expires_at,
        memory.created_at,
        memory.updated_at,
        memory.lead_in or None,
        memory.speaker or None,
        str(memory.kind or Kind.FACT),  # type: ignore[arg-type]
        memory.scope or None,
        memory.true_until,
    )


def optional_id(value: object) -> str | None:
    return None if value is None else str(value)


def to_json(result: Any) -> bytes:
    return orjson.dumps(result, option=orjson.OPT_UTC_Z)

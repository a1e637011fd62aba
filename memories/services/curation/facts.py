"""Editing, pinning and restoring one fact."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from types import EllipsisType
from typing import Any
from uuid import UUID

from memories.errors import NotFound
from memories.models import Memory
from memories.quotations import with_lead_in
from memories.search import extract
from memories.services.base.access import Access
from memories.services.base.inputs import Patch, Replacement
from memories.services.base.runtime import get_encoder
from memories.services.store import editing
from memories.services.store.change import Change, changing
from memories.services.store.reading import find_memory
from memories.services.store.snapshot import Fact, snapshot


def update(
    access: Access,
    memory_id: UUID | str,
    *,
    pinned: bool | EllipsisType = ...,
    kind: str | EllipsisType = ...,
    tags: list[str] | EllipsisType = ...,
    metadata: dict[str, Any] | EllipsisType = ...,
    expires_at: datetime | str | EllipsisType | None = ...,
) -> Fact:
    """Only what is given changes. An `expires_at` of None removes the expiry."""
    fields = {"pinned": pinned, "kind": kind, "tags": tags, "metadata": metadata, "expires_at": expires_at}
    changes = Patch.parse(**{name: value for name, value in fields.items() if value is not ...})
    with _locked(access, memory_id) as (change, memory):
        editing.patch(change, memory, changes)
    return snapshot(memory)


def set_pinned(access: Access, memory_id: UUID | str, pinned: bool = True) -> Fact:
    return update(access, memory_id, pinned=pinned)


def restore(access: Access, memory_id: UUID | str) -> Fact:
    with _locked(access, memory_id) as (change, memory):
        editing.restore(change, memory)
    return snapshot(memory)


def replace(access: Access, memory_id: UUID | str, text: str) -> Fact:
    return revise(access, memory_id, Replacement.parse(text=text).text, {})


def revise(access: Access, memory_id: UUID | str, text: str, altered: dict[str, str]) -> Fact:
    """`altered` may hold another lead-in, speaker or scope for the new version."""
    access.require_write()
    lead_in = altered.get("lead_in", find_memory(access, memory_id).lead_in)
    features = extract(get_encoder(), with_lead_in(lead_in, text))
    with _locked(access, memory_id) as (change, memory):
        version = editing.replace(change, memory, text, features, **altered)
    return snapshot(version)


@contextmanager
def _locked(access: Access, memory_id: UUID | str) -> Iterator[tuple[Change, Memory]]:
    access.require_write()
    seen = find_memory(access, memory_id)
    with changing(access, [seen.owner.user_id]) as change:
        memory = change.by_id([seen.id]).get(str(seen.id))
        if memory is None:
            raise NotFound("No such memory.")
        yield change, memory

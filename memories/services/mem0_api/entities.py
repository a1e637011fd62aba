"""The users, agents, apps and runs that a caller can see."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, Max, Min

from memories.models import Owner
from memories.models.conversations import Conversation
from memories.models.expressions import MetadataValue
from memories.services.base.access import Access
from memories.services.mem0_api.adding import CONVERSATION_PREFIX
from memories.services.mem0_api.inputs import EntityType
from memories.services.mem0_api.matching import shown
from memories.services.mem0_api.values import ANY, NO_USER


@dataclass(frozen=True)
class KnownEntity:
    id: str
    name: str
    type: EntityType
    owner: str
    metadata: dict[str, Any]
    total_memories: int
    created_at: datetime
    updated_at: datetime


def list_entities(access: Access) -> list[KnownEntity]:
    """By type, and then by name."""
    types: tuple[EntityType, ...] = ("agent", "app", "run")
    return [*_users(access), *(entity for each in types for entity in _of_type(access, each))]


def _users(access: Access) -> Iterator[KnownEntity]:
    changed = dict(access.memories().values_list("owner").annotate(Max("updated_at")))
    owners = access.visible(Owner.objects.all(), "user_id").exclude(user_id__in=(ANY, NO_USER))
    for owner in owners.order_by("user_id"):
        name, times = owner.user_id, (owner.created_at, changed.get(owner.pk, owner.created_at))
        yield KnownEntity(name, name, "user", access.space.name, {}, owner.active_count, *times)


def _of_type(access: Access, entity_type: EntityType) -> Iterator[KnownEntity]:
    name = MetadataValue(f"{entity_type}_id", "string")
    times = {"first": Min("created_at"), "last": Max("updated_at")}
    # An entity with messages but no facts is listed too, because Mem0's `reset` deletes what this lists.
    added = access.visible(Conversation.objects.filter(public_id__startswith=CONVERSATION_PREFIX))
    found: dict[str, Any] = {
        row[0]: (0, *row[1:]) for row in added.values_list(name).annotate(**times).order_by()
    }
    facts = access.memories().filter(edited_into=None).values_list(name)
    found |= {
        row[0]: row[1:] for row in facts.annotate(count=Count("id", filter=shown()), **times).order_by()
    }
    for each in sorted(each for each in found if each and each != ANY):
        yield KnownEntity(each, each, entity_type, access.space.name, {}, *found[each])

"""The queries that every request to a gate makes."""

from typing import Any

from django.db.models import QuerySet

from memories.models.memory import Memory, Tombstone
from memories.models.prepared import prepared
from memories.models.spaces import ApiKey, Owner, Space

Rows = QuerySet[Any, Any]

CHANGES_PER_READ = 2_000
SPACE_COLUMNS = [field.attname for field in Space._meta.concrete_fields]


@prepared
def working_key(hashed: str) -> Rows:
    """The unrevoked key with this hash: the columns of its space, and then its own."""
    return ApiKey.objects.filter(hashed=hashed, revoked_at=None).values_list(
        *(f"space__{column}" for column in SPACE_COLUMNS),
        *("name", "prefix", "user_id", "granted_users", "read_only", "rate_limit"),
    )


@prepared
def owners_named(space_pk: int, user_ids: list[str]) -> Rows:
    return Owner.objects.filter(space=space_pk, user_id__in=user_ids)


@prepared
def locked_owner(space_pk: int, user_id: str) -> Rows:
    return Owner.objects.select_for_update().filter(space=space_pk, user_id=user_id)


@prepared
def facts_with_digests(owner_pk: int, digests: list[str]) -> Rows:
    return Memory.objects.filter(owner=owner_pk, digest__in=digests)


@prepared
def key_holders(owner_pk: int, keys: list[str]) -> Rows:
    # The condition on the key lets the database use its partial index.
    return Memory.objects.active().filter(owner=owner_pk, key__in=keys, key__gt="")


@prepared
def facts_changed_since(owner_pk: int, revision: int) -> Rows:
    return _for_an_index(Memory.objects.filter(owner=owner_pk, revision__gt=revision))


@prepared
def past_facts_changed_since(owner_pk: int, revision: int) -> Rows:
    return _for_an_index(
        Memory.objects.filter(owner=owner_pk, revision__gt=revision, true_until__isnull=False)
    )


def _for_an_index(changed: QuerySet[Memory]) -> Rows:
    return changed.order_by("revision").values_list(
        *("id", "text", "status", "pinned", "key", "tags", "metadata", "source", "durability", "review"),
        *("eviction_score", "superseded_by_id", "suspected_by_id", "twin_id", "position", "revision"),
        *("lead_in", "speaker", "scope", "kind", "for_every_reply", "is_dated", "utc_offset", "true_until"),
        *("occurred_at", "expires_at", "created_at", "updated_at", "features__version", "features__data"),
    )[:CHANGES_PER_READ]


@prepared
def facts_forgotten_since(owner_pk: int, revision: int) -> Rows:
    return Tombstone.objects.filter(owner=owner_pk, revision__gt=revision).values_list("memory_id")

"""One short transaction over some users' facts. Every write to a fact goes through here."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.utils import timezone

from memories import limits
from memories.errors import Conflict, LimitExceeded
from memories.models import Features, Memory, Owner, Review, Space, Status, Verdict, lookups
from memories.models.chunks import in_chunks
from memories.models.fields import ordered_uuid
from memories.models.identity import Group, quotation_digest, variant_of
from memories.models.memory import FIXED_FIELDS
from memories.models.prepared import write_rows
from memories.models.spellings import Spelling, write_spellings
from memories.search import features_version
from memories.services.base.access import Access
from memories.services.base.runtime import get_encoder
from memories.services.store.grounds import Grounds
from memories.services.store.journal import Journal, are_equal

Action = Verdict.Action

MUTABLE_COLUMNS = tuple(
    field.column for field in Memory._meta.concrete_fields if field.column and field.name not in FIXED_FIELDS
)
# The fields of a fact that is active and that nothing calls into question.
AS_CURRENT: dict[str, Any] = {
    "status": Status.ACTIVE,
    "eviction_score": None,
    "review": "",
    "superseded_by_id": None,
    "suspected_by_id": None,
    "edited_into_id": None,
    "true_until": None,
    "forget_at": None,
}


def lock_owner(space: Space, user_id: str) -> Owner:
    """Take the user's write lock until the transaction ends."""
    while not (found := lookups.locked_owner(space.pk, user_id)):
        Owner.objects.get_or_create(space=space, user_id=user_id)
    return found[0]


def differing(memory: Memory, fields: dict[str, Any]) -> dict[str, Any]:
    """Those of the values that the fact doesn't already have."""
    return {
        name: value
        for name, value in fields.items()
        if getattr(memory, name) != value or (name == "metadata" and not are_equal(memory.metadata, value))
    }


class Change:
    """Holds the users' locks and one object per fact, and saves all that changed at the end."""

    def __init__(self, access: Access, user_ids: Iterable[str], change_id: UUID | None = None) -> None:
        self.id = access.activity.id if access.activity else change_id or ordered_uuid()
        self.access = access
        # Locks are taken in one order, so that two changes cannot deadlock.
        self.owners = {user_id: lock_owner(access.space, user_id) for user_id in sorted(set(user_ids))}
        self.now = timezone.now()
        self._owners_by_pk = {owner.pk: owner for owner in self.owners.values()}
        self._facts: dict[UUID, Memory] = {}
        self._keyed: dict[tuple[int, str], dict[UUID, Memory]] = defaultdict(dict)
        self._keys_read: set[tuple[int, str]] = set()
        self._unsaved: dict[UUID, Memory] = {}
        self._added: list[Memory] = []
        self._features: list[Features] = []
        self._verdicts: list[Verdict] = []
        self._reviews: dict[tuple[UUID, str, str], Review] = {}
        self._flags_to_refresh: set[UUID] = set()
        self._journal = Journal(access.activity) if access.activity else None

    def load(self, rows: Iterable[Memory]) -> list[Memory]:
        """The locked users' facts among `rows`, with whatever this change has already done to them."""
        own = [row for row in rows if row.owner_id in self._owners_by_pk]
        for row in own:
            row.owner = self._owners_by_pk[row.owner_id]
        if self._journal:
            self._journal.note([row for row in own if row.id not in self._facts])
        return [self._track(row) for row in own]

    def by_id(self, ids: Iterable[UUID | str]) -> dict[str, Memory]:
        """Load these facts, leaving out any that no longer exist."""
        wanted = dict.fromkeys(UUID(str(id_)) for id_ in ids)
        for chunk in in_chunks(id_ for id_ in wanted if id_ not in self._facts):
            self.load(Memory.objects.filter(id__in=chunk))
        return {str(id_): self._facts[id_] for id_ in wanted if id_ in self._facts}

    def has_retired(self, memory_id: str) -> bool:
        """Whether this change has seen that the fact is not active."""
        memory = self._facts.get(UUID(memory_id))
        return memory is not None and not memory.is_active

    def key_holder(self, owner: Owner, key: str, group: Group) -> Memory | None:
        """The group's active fact with this key."""
        if not key:
            return None
        if (owner.pk, key) not in self._keys_read:
            self._keys_read.add((owner.pk, key))
            self.load(lookups.key_holders(owner.pk, [key]))
        return next(
            (m for m in self._keyed[owner.pk, key].values() if m.is_active and m.group == group), None
        )

    def add(self, memory: Memory, features: bytes) -> None:
        memory.space_id = memory.owner.space_id
        memory.digest, memory.variant = quotation_digest(memory), variant_of(memory.group, memory.lead_in)
        memory.owner.active_count += memory.is_active
        self._touch(memory)
        memory.position = memory.revision
        self._track(memory)
        self._added.append(memory)
        self._keep_features(memory, features)

    def set_features(self, memory: Memory, features: bytes) -> None:
        """Store features from a new embedding model.

        The next compaction compares the fact again, since no search for neighbours could find it meanwhile.
        """
        memory.compacted_by = ""
        self._touch(memory)
        self._keep_features(memory, features)

    def reword(self, memory: Memory, *, text: str, lead_in: str, features: bytes) -> bool:
        """Take a forgotten fact's words out of another fact. False if that would make it a duplicate."""
        reworded = Memory(text=text, lead_in=lead_in, speaker=memory.speaker)
        identity = {"digest": quotation_digest(reworded), "variant": variant_of(memory.group, lead_in)}
        if Memory.objects.filter(owner=memory.owner, key=memory.key, **identity).exists():
            return False
        fields = {"text": text, "lead_in": lead_in, **identity}
        Memory.objects.filter(id=memory.id).update(**fields)
        for name, value in fields.items():
            setattr(memory, name, value)
        Spelling.objects.filter(memory=memory).delete()
        self._added.append(memory)
        self.set_features(memory, features)
        return True

    def _keep_features(self, memory: Memory, features: bytes) -> None:
        self._features.append(
            Features(memory_id=memory.id, version=features_version(get_encoder()), data=features)
        )

    def delete(self, memories: Collection[Memory]) -> None:
        for memory in memories:
            memory.owner.active_count -= memory.is_active
            del self._facts[memory.id]
            self._unsaved.pop(memory.id, None)
        for chunk in in_chunks(memory.id for memory in memories):
            Memory.objects.filter(id__in=chunk).delete()

    def assign(self, memory: Memory, **fields: Any) -> dict[str, Any]:
        """Set fields without a verdict, and return the earlier values of those that differ."""
        before = {name: getattr(memory, name) for name in differing(memory, fields)}
        if not before:
            return before
        was_active = memory.is_active
        for name in before:
            setattr(memory, name, fields[name])
        memory.owner.active_count += memory.is_active - was_active
        if before.keys() & {"status", "pinned"}:
            self.refresh_flags([memory.id])
        if before.keys() & {"status", "pinned", "expires_at"}:
            memory.compacted_by = ""  # compactions pass over a fact while it is pinned, expired or gone
        self._touch(memory)
        return before

    def decide(self, memory: Memory, action: Action, grounds: Grounds, **fields: Any) -> None:
        """Set fields and record the verdict behind it."""
        before = self.assign(memory, **fields, updated_at=self.now)
        before.pop("updated_at", None)
        self.record(memory.owner, memory, action, grounds, before)

    def evict(
        self, memory: Memory, grounds: Grounds, *, outdated: bool = False, forget_at: datetime | None = None
    ) -> None:
        """Take a fact out of use. An `outdated` one was true once, so a turn about the past may get it."""
        if memory.pinned:
            raise Conflict("The fact is pinned. Unpin it first.")
        ended = grounds.other.recency[0] if grounds.other else self.now
        self.decide(
            memory,
            Action.EVICTED,
            grounds,
            status=Status.EVICTED,
            superseded_by_id=grounds.other_id,
            true_until=min(ended, memory.expires_at or ended) if outdated else None,
            eviction_score=memory.eviction_score if grounds.score is None else grounds.score,
            review="",
            forget_at=forget_at,
        )

    def record(
        self,
        owner: Owner,
        memory: Memory | None,
        action: Action,
        grounds: Grounds,
        before: dict[str, Any] | None = None,
    ) -> None:
        self._verdicts.append(
            Verdict(
                space_id=owner.space_id,
                owner_id=owner.pk,
                memory_id=memory.id if memory else None,
                action=action,
                reason=grounds.reason,
                score=grounds.score,
                threshold=grounds.threshold,
                judge=grounds.judge,
                actor=self.access.actor,
                other_id=grounds.other_id,
                change_id=self.id,
                before=before or None,
                created_at=self.now,
            )
        )

    def queue(self, memory: Memory, kind: Review.Kind, grounds: Grounds, cause: str = "") -> None:
        """Put a case before a person. One that is already settled stays settled."""
        review = self._reviews[memory.id, kind, cause] = Review(
            space_id=memory.space_id,
            kind=kind,
            memory_id=memory.id,
            other_id=grounds.other_id,
            cause=cause,
            score=grounds.score,
            threshold=grounds.threshold,
            reason=grounds.reason,
            created_at=self.now,
        )
        self.assign(memory, **review.flags)
        self.refresh_flags([memory.id])

    def withdraw_doubts(self, memory: Memory, cause: str | None = None) -> None:
        """Drop the unsettled suspicions that the fact is stale: all of them, or the one with this cause."""
        doubts = Review.objects.filter(memory=memory, kind=Review.Kind.STALE, settled_in=None)
        (doubts if cause is None else doubts.filter(cause=cause)).delete()
        self._reviews = {
            key: review
            for key, review in self._reviews.items()
            if key[:2] != (memory.id, Review.Kind.STALE) or cause not in (None, review.cause)
        }
        self.refresh_flags([memory.id])

    def refresh_flags(self, ids: Iterable[UUID]) -> None:
        """Have these facts' flags, and the flags they caused, derived again from the open reviews."""
        self._flags_to_refresh.update(ids)

    def next_revision(self, owner: Owner) -> int:
        owner.revision += 1
        return owner.revision

    def save(self) -> None:
        if any(owner.active_count > limits.ACTIVE_FACTS for owner in self.owners.values()):
            raise LimitExceeded(f"A user may have at most {limits.ACTIVE_FACTS:,} active facts.")
        self._save_facts()
        write_rows(self._features, or_update=("version", "data"))
        write_spellings(self._added, connections[DEFAULT_DB_ALIAS])
        write_rows(self._verdicts)
        Review.objects.bulk_create(
            self._reviews.values(),
            update_conflicts=True,
            unique_fields=["memory", "kind", "cause"],
            update_fields=["score", "threshold", "reason"],
        )
        self._derive_flags()
        self._save_facts()
        write_rows(self.owners.values(), or_update=("revision", "active_count"))
        if self._journal:
            self._journal.save(self._facts)

    def _track(self, memory: Memory) -> Memory:
        memory = self._facts.setdefault(memory.id, memory)
        if memory.key:
            self._keyed[memory.owner_id, memory.key][memory.id] = memory
        return memory

    def _touch(self, memory: Memory) -> None:
        memory.revision = self.next_revision(memory.owner)
        self._unsaved[memory.id] = memory

    def _save_facts(self) -> None:
        write_rows(self._unsaved.values(), or_update=MUTABLE_COLUMNS)
        self._unsaved = {}

    def _derive_flags(self) -> None:
        ids = set(self._flags_to_refresh)
        for chunk in in_chunks(self._flags_to_refresh):
            ids.update(Review.objects.filter(other__in=chunk).values_list("memory_id", flat=True))
        flags: dict[UUID, dict[str, Any]] = {
            id_: {"review": "", "suspected_by_id": None, "twin_id": None} for id_ in ids
        }
        for chunk in in_chunks(ids):
            for review in Review.objects.open().filter(memory__in=chunk).order_by("score"):
                flags[review.memory_id].update(review.flags)
        for memory in self.by_id(ids).values():
            self.assign(memory, **flags[memory.id])


@contextmanager
def changing(
    access: Access, user_ids: Iterable[str], change_id: UUID | None = None, *, dry_run: bool = False
) -> Iterator[Change]:
    """Ask the judge before entering: the users' other writers wait until this ends.

    Pass the id of an earlier change to make this one part of the same action.
    """
    user_ids = [access.reader(user_id) if dry_run else access.writer(user_id) for user_id in user_ids]
    with transaction.atomic():
        change = Change(access, user_ids, change_id)
        yield change
        if dry_run:
            transaction.set_rollback(True)
        else:
            change.save()

"""What a person or an agent can do to one fact, inside a `Change`.

Each step checks before it changes anything, so that a bulk action can skip a refusal and go on.
"""

from datetime import datetime
from typing import Any

from memories.errors import Conflict, SecretRefused
from memories.judges.local.stated_secrets import Confirmation, stated_secrets
from memories.models import Kind, Memory, Review, Status
from memories.models.identity import quotation_digest, variant_of
from memories.models.memory import kind_fields
from memories.quotations import with_lead_in
from memories.screening import find_secret, labelled
from memories.search.state import ASSISTANT, Turn
from memories.services.base.inputs import Patch
from memories.services.store.change import AS_CURRENT, Action, Change, differing
from memories.services.store.corrections import teach
from memories.services.store.grounds import Grounds

# Forgetting finds an edit by this reason, in the verdicts of every release.
REPLACED = "Replaced by an edit."
KEPT_BY_EDITS = ("key", "lead_in", "speaker", "scope", "kind", "for_every_reply", "is_dated", "utc_offset")


def screened_texts(text: str, lead_in: str | None, key: str | None) -> list[str]:
    """The texts to search for secrets. A key or a question ("What is your password?") can reveal one."""
    if not lead_in:
        return [labelled(text, key)]
    return [labelled(text, key), with_lead_in(lead_in, text), labelled(text, lead_in.rstrip("?？:： \n"))]


def refuse_secrets(value: object) -> None:
    if kind := find_secret(value, confirm=Confirmation()):
        raise SecretRefused(f"Refused: it holds a credential ({kind}).")


def merged_labels(memory: Memory, tags: list[str] | None, metadata: dict[str, Any] | None) -> dict[str, Any]:
    """The fact's tags and metadata with these added, within the usual limits."""
    merged = Patch.parse(
        tags=[*dict.fromkeys([*memory.tags, *(tags or ())])], metadata=memory.metadata | (metadata or {})
    )
    return {"tags": merged.tags, "metadata": merged.metadata}


def given_kind(memory: Memory, kind: str | None) -> dict[str, Any]:
    """The fields that change when a caller or an operator names the kind of a stored fact."""
    if kind in (None, memory.kind):
        return {}
    fields = kind_fields(kind)
    # A rule or a warning may depend on its day too: "don't call me this week".
    return fields | {"is_dated": fields["is_dated"] or (memory.is_dated and kind != Kind.FACT)}


def patch(change: Change, memory: Memory, changes: Patch) -> None:
    fields = changes.model_dump(exclude_unset=True)
    refuse_secrets([changes.tags, changes.metadata])
    if changes.pinned and not memory.is_active:
        raise Conflict(f"The fact is {memory.status}. Restore it before pinning it.")
    if (pinned := fields.pop("pinned", memory.pinned)) != memory.pinned:
        action = Action.PINNED if pinned else Action.UNPINNED
        change.decide(memory, action, Grounds(f"{action.label} on request."), pinned=pinned)
    if "kind" in fields:
        fields |= given_kind(memory, changes.kind)
    if changed := differing(memory, fields):
        change.decide(memory, Action.UPDATED, Grounds(f"Changed {', '.join(changed)}."), **changed)


def set_pinned(change: Change, memory: Memory, pinned: bool) -> None:
    patch(change, memory, Patch(pinned=pinned))


def add_tags(change: Change, memory: Memory, tags: list[str]) -> None:
    patch(change, memory, Patch(tags=merged_labels(memory, tags, None)["tags"]))


def set_expiry(change: Change, memory: Memory, expires_at: datetime | None) -> None:
    patch(change, memory, Patch.parse(expires_at=expires_at))


def evict(change: Change, memory: Memory) -> None:
    if memory.is_active:
        change.evict(memory, Grounds("Evicted on request."))


def evict_if_expired(change: Change, memory: Memory) -> None:
    if memory.is_active and not memory.pinned and memory.has_expired(change.now):
        change.evict(memory, Grounds("Its expiry passed.", score=1.0), outdated=True)


def supersede(change: Change, memory: Memory, grounds: Grounds, *, outdated: bool = False) -> None:
    """Evict a fact for its explicit successor, which has taken over any pin."""
    if memory.pinned:
        change.decide(memory, Action.UNPINNED, Grounds("Its successor holds the pin."), pinned=False)
    change.evict(memory, grounds, outdated=outdated)


def reject(change: Change, memory: Memory) -> None:
    """Overrule the write gate: this should not have been stored."""
    if memory.pinned:
        raise Conflict("The fact is pinned. Unpin it first.")
    if memory.status != Status.REJECTED:
        change.decide(memory, Action.REJECTED, Grounds("Rejected on request."), status=Status.REJECTED)
        memory.reviews.filter(settled_in=None).update(settled_in=change.id)
        teach(change, memory, durable=False)


def restore(change: Change, memory: Memory) -> None:
    """Bring back an evicted fact, or store a rejected one anyway. The same verdict does not recur."""
    if memory.is_active:
        return
    holder = change.key_holder(memory.owner, memory.key, memory.group)
    if holder is not None and holder.pinned:
        raise Conflict("A pinned fact holds this key. Unpin it first.")
    was_rejected = memory.status == Status.REJECTED
    for successor in change.by_id([memory.superseded_by_id] if memory.superseded_by_id else []).values():
        Review.objects.get_or_create(
            memory=memory,
            kind=Review.Kind.STALE,
            cause=successor.digest,
            defaults={"space": change.access.space, "other": successor, "reason": "Restored on request."},
        )
    memory.reviews.filter(settled_in=None).update(settled_in=change.id)
    grounds = Grounds("Stored anyway, on request." if was_rejected else "Restored on request.")
    expires_at = None if memory.has_expired(change.now) else memory.expires_at
    change.decide(memory, Action.RESTORED, grounds, **AS_CURRENT, expires_at=expires_at)
    if holder is not None:
        change.evict(holder, Grounds("A restored fact took its key back.", other=memory))
    if was_rejected:
        teach(change, memory, durable=True)


def replace(change: Change, memory: Memory, text: str, features: bytes, **altered: str) -> Memory:
    """Store and return the fact's next version: `text`, and any `altered` lead-in, speaker or scope."""
    if not memory.is_active:
        raise Conflict(f"The fact is {memory.status}. Restore it before editing it.")
    kept = {name: getattr(memory, name) for name in KEPT_BY_EDITS}
    fresh = Memory(owner=memory.owner, text=text, **kept | altered)
    refuse_secrets([*screened_texts(text, fresh.lead_in or memory.lead_in, memory.key), *altered.values()])
    if stated_secrets(text, [Turn(ASSISTANT, fresh.lead_in)] if fresh.lead_in else ()):
        raise SecretRefused("Refused: it holds a credential (password).")
    if (text, fresh.lead_in, fresh.group) == (memory.text, memory.lead_in, memory.group):
        return memory
    holder = None if fresh.group == memory.group else change.key_holder(memory.owner, memory.key, fresh.group)
    if holder is not None and holder.pinned:
        raise Conflict("A pinned fact holds this key there. Unpin it first.")
    same_text = Memory.objects.filter(
        owner=memory.owner,
        digest=quotation_digest(fresh),
        key=memory.key,
        variant=variant_of(fresh.group, fresh.lead_in),
    )
    version = next(iter(change.load(same_text)), None)
    if version is None:
        version = fresh
        version.status, version.source, version.expires_at = Status.EVICTED, memory.source, memory.expires_at
        # The new version keeps the old time: mending a word must not change which day "tomorrow" is, and a
        # new scope must not make old words count as the latest.
        if memory.is_dated or text == memory.text:
            version.occurred_at = memory.recency[0]
        change.add(version, features)
    else:
        change.withdraw_doubts(version)
        if not version.is_active or version.has_expired(change.now):
            change.assign(version, expires_at=memory.expires_at)
        change.assign(version, occurred_at=change.now, position=change.next_revision(memory.owner))
    inherited = {
        **merged_labels(version, memory.tags, memory.metadata),
        "pinned": memory.pinned or version.pinned,
    }
    supersede(change, memory, Grounds(REPLACED, other=version))
    change.assign(memory, edited_into_id=version.id)
    if holder is not None and holder is not version:
        change.evict(holder, Grounds("An edited fact took its key.", other=version))
    change.decide(
        version, Action.STORED, Grounds("An edit, so not judged.", other=memory), **AS_CURRENT, **inherited
    )
    return version

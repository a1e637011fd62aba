"""One action on any number of facts, as the dashboard and the admin offer it."""

from collections.abc import Collection
from functools import partial
from typing import Literal, NamedTuple
from uuid import UUID

from memories import limits
from memories.errors import Conflict, InvalidInput, LimitExceeded
from memories.models import Memory, Status
from memories.models.chunks import in_chunks
from memories.models.identity import Group
from memories.quotations import with_lead_in
from memories.search import extract
from memories.services.base.access import Access
from memories.services.base.inputs import Input, KindName, LeadIn, LongName, Moment, Name, Patch, Tags
from memories.services.base.runtime import get_encoder
from memories.services.curation.activity import describe, note
from memories.services.curation.choice import counted
from memories.services.curation.overruling import settle_stored
from memories.services.forgetting import forget_all
from memories.services.store import editing
from memories.services.store.batches import Applied, Step, apply_to_all
from memories.services.store.change import Change
from memories.services.store.journal import recorded

VERBS = {
    "pin": "Pinned",
    "unpin": "Unpinned",
    "evict": "Evicted",
    "restore": "Restored",
    "store": "Stored",
    "reject": "Rejected",
    "tag": "Tagged",
    "expire": "Set the expiry of",
    "kind": "Set the kind of",
    "scope": "Set the scope of",
    "speaker": "Set the speaker of",
    "lead_in": "Set the lead-in of",
}


class BulkAction(Input):
    """An action that sets a field removes it if it is given no value."""

    do: Literal[
        "pin", "unpin", "evict", "restore", "store", "reject", "forget",
        "tag", "expire", "kind", "scope", "speaker", "lead_in",
    ]  # fmt: skip
    tags: Tags = []
    expires_at: Moment | None = None
    kind: KindName | None = None
    scope: LongName | None = None
    speaker: Name | None = None
    lead_in: LeadIn | None = None


class Outcome(NamedTuple):
    message: str
    activity_id: UUID | None  # None when there is nothing to undo


def apply_action(access: Access, action: BulkAction, memory_ids: Collection[UUID]) -> Outcome:
    if action.do == "forget":
        return _forget(access, memory_ids)
    verb = VERBS[action.do]
    access = recorded(access, f"{verb} some facts.")
    displaced: set[UUID] = set()
    if action.do in ("restore", "store"):
        status = Status.EVICTED if action.do == "restore" else Status.REJECTED
        message = _bring_back(access, memory_ids, status, displaced)
    elif action.do in ("scope", "speaker", "lead_in"):
        step = _revising(access, memory_ids, {action.do: getattr(action, action.do) or ""}, displaced)
        message = summary(verb, apply_to_all(access, memory_ids, step))
    else:
        message = summary(verb, apply_to_all(access, memory_ids, _step(action)))
    if displaced:
        message += f" Evicted {counted(len(displaced), 'fact')} that held the same key."
    return Outcome(message, describe(access, message))


def summary(verb: str, applied: Applied) -> str:
    """Say what was done and what was skipped. If every fact refused, that is a failure."""
    if not applied.changed:
        if applied.refusals:
            raise Conflict(" ".join(applied.refusals))
        return "Nothing needed changing."
    skipped = [f"Skipped {counted(count, 'fact')}: {reason}" for reason, count in applied.refusals.items()]
    return " ".join([f"{verb} {counted(applied.changed, 'fact')}.", *skipped])


def names_from(text: str) -> list[str]:
    """Tags or user ids, as a person types them: separated by commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def _step(action: BulkAction) -> Step:
    if action.do == "kind":
        if action.kind is None:
            raise InvalidInput("Choose a kind.")
        return partial(editing.patch, changes=Patch(kind=action.kind))
    steps: dict[str, Step] = {
        "pin": partial(editing.set_pinned, pinned=True),
        "unpin": partial(editing.set_pinned, pinned=False),
        "evict": editing.evict,
        "reject": editing.reject,
        "tag": partial(editing.add_tags, tags=action.tags),
        "expire": partial(editing.set_expiry, expires_at=action.expires_at),
    }
    return steps[action.do]


def _revising(
    access: Access, memory_ids: Collection[UUID], altered: dict[str, str], displaced: set[UUID]
) -> Step:
    """These fields are part of what a fact is, so each fact gets a new version."""
    if len(memory_ids) > limits.BATCH_ITEMS:
        raise LimitExceeded(f"At most {limits.BATCH_ITEMS:,} facts can get a new version at once.")
    features = {
        memory.id: extract(get_encoder(), with_lead_in(altered.get("lead_in", memory.lead_in), memory.text))
        for memory in access.memories().filter(id__in=memory_ids)
    }

    def revise(change: Change, memory: Memory) -> None:
        group = Group(altered.get("scope", memory.scope), altered.get("speaker", memory.speaker))
        holder = change.key_holder(memory.owner, memory.key, group)
        editing.replace(change, memory, memory.text, features[memory.id], **altered)
        if holder is not None and holder is not memory and not holder.is_active:
            displaced.add(holder.id)

    return revise


def _bring_back(access: Access, memory_ids: Collection[UUID], status: Status, displaced: set[UUID]) -> str:
    """Only facts with this status: restoring a mix must not store the rejected, which teaches the gate."""
    back: set[UUID] = set()

    def restore(change: Change, memory: Memory) -> None:
        holder = change.key_holder(memory.owner, memory.key, memory.group)
        if holder is not None and holder.id in back:
            raise Conflict("A newer one of them has the same key.")
        if memory.status == status:
            editing.restore(change, memory)
            back.add(memory.id)
            displaced.update([holder.id] if holder else [])

    wanted = [
        row
        for ids in in_chunks(memory_ids)
        for row in access.memories().filter(id__in=ids).values_list("position", "id", "status")
    ]
    newest_first = [id_ for _, id_, its_status in sorted(wanted, reverse=True) if its_status == status]
    verb = VERBS["restore" if status == Status.EVICTED else "store"]
    message = summary(verb, apply_to_all(access, newest_first, restore))
    return f"{message} {settle_stored(access, back)}".strip() if status == Status.REJECTED else message


def _forget(access: Access, memory_ids: Collection[UUID]) -> Outcome:
    users = {
        user_id
        for ids in in_chunks(memory_ids)
        for user_id in access.memories().filter(id__in=ids).values_list("owner__user_id", flat=True)
    }
    message = f"Forgot {counted(forget_all(access, memory_ids), 'fact')}."
    if users:
        note(access, message, users)
    return Outcome(message, None)

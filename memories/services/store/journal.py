"""Recording the whole effect of a person's action.

A fact's state is compared before and after, so no step has to say what it changed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID

import orjson
from django.db.models import Model

from memories.models import Correction, Memory, Review
from memories.models.chunks import in_chunks
from memories.models.conversations import Capture, Conversation
from memories.models.fields import ordered_uuid
from memories.models.journal import Activity, AddedMessages, Effect
from memories.models.memory import FIXED_FIELDS
from memories.models.prepared import write_rows
from memories.services.base.access import Access

# A fact's fields by name, and the rows attached to it by `attached_to`'s names, all as JSON values.
FactState = dict[str, Any]

# These are worked out again by every change.
DERIVED = {"review", "suspected_by", "twin", "revision", "updated_at"}
FIELDS = {
    field.attname: field for field in Memory._meta.concrete_fields if field.name not in FIXED_FIELDS | DERIVED
}
# These together explain a fact's status, so a change to any of them records them all.
STATUS_FIELDS = {"status", "superseded_by_id", "edited_into_id", "true_until", "forget_at"}
# Enough of a new fact to tell whether anyone has changed it since.
WATCHED = {*STATUS_FIELDS, "pinned", "tags", "metadata", "expires_at"}
ATTACHED: dict[str, Any] = {"review": Review, "correction": Correction, "capture": Capture}


def recorded(access: Access, summary: str, *, activity_id: UUID | None = None) -> Access:
    """An access whose changes, in however many transactions, make one activity that can be undone."""
    activity = Activity(
        id=activity_id or ordered_uuid(),
        space=access.space,
        actor=access.actor,
        summary=summary,
    )
    return replace(access, activity=activity)


def note_messages(activity: Activity, conversation: Conversation, added: int, *, is_new: bool) -> None:
    """Record that the activity has just added the conversation's last messages. Hold its user's lock."""
    Activity.objects.bulk_create([activity], ignore_conflicts=True)
    activity.owners.add(conversation.owner_id)
    stop = conversation.message_count
    earlier = AddedMessages.objects.filter(activity=activity, conversation=conversation, stop=stop - added)
    if not earlier.update(stop=stop):
        AddedMessages.objects.create(
            activity=activity, conversation=conversation, is_new=is_new, start=stop - added, stop=stop
        )


class Journal:
    """The part of an activity that one `Change` makes."""

    def __init__(self, activity: Activity) -> None:
        self.activity = activity
        self._before: dict[UUID, FactState] = {}

    def note(self, memories: Collection[Memory]) -> None:
        """Call it before these facts, or the rows attached to them, are changed."""
        self._before |= states_of(memories)

    def save(self, facts: Mapping[UUID, Memory]) -> None:
        effects = []
        for id_, state in states_of(facts.values()).items():
            before = self._before.get(id_)
            if before is None:
                after = {
                    name: value for name, value in state.items() if name in WATCHED or name not in FIELDS
                }
                effects.append(Effect(activity_id=self.activity.id, memory_id=id_, after=after))
            elif names := _differences(before, state):
                old, new = ({name: side.get(name) for name in names} for side in (before, state))
                effects.append(Effect(activity_id=self.activity.id, memory_id=id_, before=old, after=new))
        if effects:
            Activity.objects.bulk_create([self.activity], ignore_conflicts=True)
            self.activity.owners.add(*{facts[effect.memory_id].owner_id for effect in effects})
            write_rows(effects)


def states_of(memories: Collection[Memory]) -> dict[UUID, FactState]:
    attached = attached_to(memories)
    return {memory.id: state_of(memory, attached[memory.id]) for memory in memories}


def state_of(memory: Memory, attached: Mapping[str, Model]) -> FactState:
    state = {name: getattr(memory, name) for name in FIELDS}
    state |= {name: dict(_columns(row)) for name, row in attached.items()}
    plain: FactState = orjson.loads(orjson.dumps(state))
    return plain


def attached_to(memories: Collection[Memory]) -> dict[UUID, dict[str, Any]]:
    """Each fact's reviews, correction and captures, under names such as "review 12"."""
    attached: dict[UUID, dict[str, Any]] = defaultdict(dict)
    for ids in in_chunks(memory.id for memory in memories):
        for kind, model in ATTACHED.items():
            for row in model.objects.filter(memory__in=ids):
                attached[row.memory_id][f"{kind} {row.pk}"] = row
    return attached


def are_equal(value: Any, other: Any) -> bool:
    """Compare as JSON, because Python takes 1 and True for equal and metadata must not."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS) == orjson.dumps(
        other, option=orjson.OPT_SORT_KEYS
    )


def _columns(row: Model) -> Iterator[tuple[str, Any]]:
    for field in row._meta.concrete_fields:
        # The digest of another fact must not outlive that fact, so an undo reads it from there.
        if not (field.name == "cause" and isinstance(row, Review) and row.other_id):
            yield field.attname, getattr(row, field.attname)


def _differences(before: FactState, after: FactState) -> set[str]:
    names = {name for name in before | after if not are_equal(before.get(name), after.get(name))}
    return names | STATUS_FIELDS if names & STATUS_FIELDS else names

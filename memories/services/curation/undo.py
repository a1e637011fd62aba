"""Undoing any change, from the earlier values that its verdicts recorded."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from memories.errors import Conflict, NotFound
from memories.models import Correction, Memory, Review, Status, Verdict
from memories.services.base.access import Access
from memories.services.store.batches import Applied, in_batches
from memories.services.store.change import Action, Change
from memories.services.store.corrections import corrections_changed
from memories.services.store.grounds import Grounds

# Fields that are never put back, because they are worked out again from the open reviews.
DERIVED = {"review", "suspected_by_id", "twin_id"}
AS_NEVER_STORED = {"status": Status.EVICTED, "pinned": False}
PAIR_KINDS = [Review.Kind.STALE, Review.Kind.DUPLICATE]


def undo(access: Access, change_id: UUID) -> Applied:
    """Put each fact back as it was, unless it has been changed again or a pin or a key is in the way."""
    verdicts = Verdict.objects.filter(change_id=change_id, owner__space=access.space).exclude(memory=None)
    actions = dict(verdicts.order_by("pk").values_list("memory_id", "action"))
    if not actions:
        raise NotFound("There is nothing left to undo.")
    # Facts that will be active again go last, when the facts that took their keys have given them up.
    ids = sorted(actions, key=lambda id_: actions[id_] in (Action.EVICTED, Action.REJECTED))
    undoing = _Undoing(change_id)
    in_batches(access, ids, undoing.run, undoing.applied.change_id)
    return undoing.applied


class _Undoing:
    def __init__(self, change_id: UUID) -> None:
        self.change_id = change_id
        self.applied = Applied()
        self.undone: set[UUID] = set()

    def run(self, change: Change, memories: list[Memory]) -> None:
        histories = defaultdict(list)
        for verdict in Verdict.objects.filter(memory__in=memories).order_by("pk"):
            histories[verdict.memory_id].append(verdict)
        reverted = []
        for memory in memories:
            try:
                self._revert(change, memory, histories[memory.id])
            except Conflict as refusal:
                self.applied.refusals[str(refusal)] += 1
            else:
                reverted.append(memory.id)
                self.undone.add(memory.id)
        self.applied.changed += len(reverted)
        self._reopen_cases(change, reverted)
        if Correction.objects.filter(memory__in=reverted, change_id=self.change_id).delete()[0]:
            corrections_changed(change.access.space)

    def _revert(self, change: Change, memory: Memory, history: list[Verdict]) -> None:
        own = [verdict for verdict in history if verdict.change_id == self.change_id]
        earlier: dict[str, Any] = {}
        for verdict in reversed(own):
            earlier |= _values_before(verdict)
        touched_since = {name for later in history if later.pk > own[-1].pk for name in later.before or ()}
        if touched_since & earlier.keys():
            raise Conflict("It has been changed again since.")
        self._check_status(change, memory, earlier)
        if earlier.get("status") == Status.ACTIVE:
            earlier["edited_into_id"] = None
        for link in ("superseded_by_id", "edited_into_id"):
            if earlier.get(link) and not change.by_id([earlier[link]]):
                earlier[link] = None
        for verdict in own:
            if verdict.judge:
                # As if the gate had never looked, so that the next compaction looks again.
                memory.reviews.filter(settled_in=None, created_at=verdict.created_at).delete()
                earlier["compacted_by"] = ""
        change.decide(memory, _action_for(earlier), Grounds("An earlier change was undone."), **earlier)

    def _check_status(self, change: Change, memory: Memory, earlier: dict[str, Any]) -> None:
        will_be_active = earlier.get("status", memory.status) == Status.ACTIVE
        if earlier.get("pinned", memory.pinned) and not will_be_active:
            raise Conflict("It is pinned now." if memory.pinned else "It is no longer active.")
        if will_be_active and not memory.is_active:
            if change.key_holder(memory.owner, memory.key, memory.group):
                raise Conflict("Another fact holds its key now.")
            if memory.edited_into_id and memory.edited_into_id not in self.undone:
                raise Conflict("Its next version has been changed since.")

    def _reopen_cases(self, change: Change, ids: list[UUID]) -> None:
        settled = Review.objects.filter(memory__in=ids, settled_in=self.change_id)
        # A pair without a score was never raised: it exists only to keep the gates from raising it.
        settled.filter(kind__in=PAIR_KINDS, score=None).delete()
        settled.update(settled_in=None)
        change.refresh_flags(ids)


def _values_before(verdict: Verdict) -> dict[str, Any]:
    if verdict.action == Action.STORED and verdict.before is None:
        return AS_NEVER_STORED
    fields: dict[str, Any] = {field.attname: field for field in Memory._meta.concrete_fields}
    before = verdict.before or {}
    return {name: fields[name].to_python(value) for name, value in before.items() if name not in DERIVED}


def _action_for(fields: dict[str, Any]) -> Action:
    if "status" in fields:
        return Action.RESTORED if fields["status"] == Status.ACTIVE else Action(fields["status"])
    if "pinned" in fields:
        return Action.PINNED if fields["pinned"] else Action.UNPINNED
    return Action.UPDATED

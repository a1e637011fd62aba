"""Putting some facts back as they were, under their users' locks."""

from collections import defaultdict
from typing import Any

from memories.errors import Conflict
from memories.models import Memory, Review, Status, Tombstone
from memories.models.chunks import in_chunks
from memories.models.conversations import Message
from memories.models.journal import Activity, Effect
from memories.services.curation.undo.effects import LINKS, Net
from memories.services.store.batches import Applied
from memories.services.store.change import Action, Change
from memories.services.store.corrections import corrections_changed
from memories.services.store.grounds import Grounds
from memories.services.store.journal import (
    ATTACHED,
    FIELDS,
    WATCHED,
    FactState,
    are_equal,
    attached_to,
    state_of,
)

CHANGED = "It has been changed again since."
# The gates change these as they go, which is no reason to refuse an undo.
BOOKKEEPING = {"eviction_score", "compacted_by", "position"}


class Reverting:
    def __init__(self, change: Change, activity: Activity, applied: Applied) -> None:
        self.change, self.activity, self.applied = change, activity, applied
        self.facts: dict[str, Memory] = {}
        self.attached: dict[Any, dict[str, Any]] = {}
        self.replaced: dict[str, set[str]] = defaultdict(set)
        self.has_taught = False

    def run(self, batch: list[list[Net]]) -> None:
        self._read([net for linked in batch for net in linked])
        reverted: list[Net] = []
        for whole in batch:
            linked = [net for net in whole if net.memory_id in self.facts]
            try:
                targets = {net.memory_id: self._target(net, linked) for net in linked}
                self._check_keys(targets)
            except Conflict as refusal:
                self.applied.refusals[str(refusal)] += len(linked)
                continue
            for id_, target in targets.items():
                self._revert(self.facts[id_], target)
            reverted += linked
        for ids in in_chunks(net.memory_id for net in reverted):
            Effect.objects.filter(activity=self.activity, memory__in=ids).delete()
        self._remove([self.facts[net.memory_id] for net in reverted if net.before is None])
        if self.has_taught:
            corrections_changed(self.change.access.space)

    def _read(self, nets: list[Net]) -> None:
        self.facts = self.change.by_id(net.memory_id for net in nets)
        self.attached = attached_to(self.facts.values())
        standing = self.change.by_id(id_ for net in nets for id_ in net.successors)
        for side in (side for net in nets for side in (net.before or {}, net.after)):
            # Forgetting a fact clears the links to it.
            side.update({link: None for link in LINKS if side.get(link) and side[link] not in standing})
        for ids in in_chunks(net.memory_id for net in nets if net.before is None):
            for link in LINKS:
                for id_, successor in Memory.objects.filter(**{f"{link}__in": ids}).values_list("id", link):
                    self.replaced[str(successor)].add(str(id_))

    def _target(self, net: Net, linked: list[Net]) -> FactState | None:
        """What has to be put back, or None if the fact has to go."""
        memory = self.facts[net.memory_id]
        now = state_of(memory, self.attached[memory.id])
        if net.before is None:
            self._check_removal(net, now, linked)
            return None
        target = {}
        for name, earlier in net.before.items():
            if are_equal(now.get(name), earlier):
                continue
            if are_equal(now.get(name), net.after[name]):
                target[name] = earlier
            elif name not in BOOKKEEPING and not name.startswith("review "):
                raise Conflict(CHANGED)
        if target.get("pinned", memory.pinned) and target.get("status", memory.status) != Status.ACTIVE:
            raise Conflict("It is pinned now." if memory.pinned else "It is no longer active.")
        return target

    def _check_removal(self, net: Net, now: FactState, linked: list[Net]) -> None:
        if not all(are_equal(now[name], net.after[name]) for name in WATCHED & net.after.keys()):
            raise Conflict(CHANGED)
        if any(name.startswith("capture ") and name not in net.after for name in now):
            raise Conflict("Its user has said it since.")
        if self.replaced[net.memory_id].difference(other.memory_id for other in linked):
            raise Conflict("It has superseded another fact since.")

    def _check_keys(self, targets: dict[str, FactState | None]) -> None:
        leaving = {id_ for id_, target in targets.items() if target is None or "status" in target}
        for id_, target in targets.items():
            if target and target.get("status") == Status.ACTIVE:
                memory = self.facts[id_]
                holder = self.change.key_holder(memory.owner, memory.key, memory.group)
                if holder is not None and str(holder.id) not in leaving:
                    raise Conflict("Another fact holds its key now.")

    def _revert(self, memory: Memory, target: FactState | None) -> None:
        if target is None:
            return
        fields = {name: FIELDS[name].to_python(target[name]) for name in target.keys() & FIELDS.keys()}
        # Rows go before any come back, since one may have taken another's place.
        for name in sorted(target.keys() - fields.keys(), key=lambda name: target[name] is not None):
            self._put_back(memory, name, target[name])
        if target.keys() - BOOKKEEPING:
            self.change.decide(
                memory, _action_for(fields), Grounds("An earlier change was undone."), **fields
            )
            self.change.refresh_flags([memory.id])
            self.applied.changed += 1
        else:
            self.change.assign(memory, **fields)

    def _put_back(self, memory: Memory, name: str, columns: FactState | None) -> None:
        kind, pk = name.split()
        model, is_there = ATTACHED[kind], name in self.attached[memory.id]
        self.has_taught |= kind == "correction"
        if columns is None:
            model.objects.filter(pk=pk).delete()
        elif is_there:
            model.objects.filter(pk=pk).update(**columns)
        elif other_id := columns.get("other_id"):
            for other in self.change.by_id([other_id]).values():
                model.objects.bulk_create([model(**columns, cause=other.digest)], ignore_conflicts=True)
        elif kind != "capture" or Message.objects.filter(pk=columns["message_id"]).exists():
            model.objects.bulk_create([model(**columns)], ignore_conflicts=True)

    def _remove(self, memories: list[Memory]) -> None:
        for ids in in_chunks(memory.id for memory in memories):
            self.change.refresh_flags(Review.objects.filter(other__in=ids).values_list("memory", flat=True))
        self.has_taught |= any(
            name.startswith("correction ") for m in memories for name in self.attached[m.id]
        )
        Tombstone.objects.bulk_create(
            Tombstone(owner=m.owner, memory_id=m.id, revision=self.change.next_revision(m.owner))
            for m in memories
        )
        self.change.delete(memories)
        self.applied.changed += len(memories)
        self.applied.removed += [memory.id for memory in memories]


def _action_for(fields: FactState) -> Action:
    if "status" in fields:
        return Action.RESTORED if fields["status"] == Status.ACTIVE else Action(fields["status"])
    if "pinned" in fields:
        return Action.PINNED if fields["pinned"] else Action.UNPINNED
    return Action.UPDATED

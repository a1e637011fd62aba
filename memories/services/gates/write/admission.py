"""Turning judged drafts into rows, against the store as it is now that the lock is held."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from memories.errors import Conflict
from memories.judges.base import Usage
from memories.models import Memory, Review, Status
from memories.models.fields import ordered_uuid, split_offset
from memories.services.base.inputs import Imported
from memories.services.gates.imported import may_outdate
from memories.services.gates.write import repeats
from memories.services.gates.write.drafts import Draft, group_by_user, naming
from memories.services.gates.write.rules import KnownTexts, Rule, may_be_renewed, stored_like, why_unjudged
from memories.services.gates.write.supersession import Supersession
from memories.services.store.change import AS_CURRENT, Action, Change, differing
from memories.services.store.editing import given_kind, merged_labels
from memories.services.store.grounds import Grounds
from memories.services.store.snapshot import Fact, snapshot

ECHO = "This repeats a prompt block that `select` made."
OFF_THE_RECORD = "The user asked for this not to be remembered."
FORGET = "This asks to forget something, so it is not stored."
# Shares of the write threshold. A captured span that scores below the first is dropped without a record, and
# one below the second is kept as rejected but not put up for review.
NEAR_MISS, VERY_NEAR_MISS = 0.5, 0.9
CHOSEN = "Kept for review, since a person chose it."
PINNED_KEY = "A pinned fact holds this key. Send `pin` to replace it, or unpin it first."
Outcome = Literal["stored", "duplicate", "rejected", "secret"]


@dataclass
class Remembered:
    stored: bool
    outcome: Outcome
    memory: Fact | None
    durability: float | None
    reason: str
    superseded: list[Fact] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    ms: float = 0.0


def admit(change: Change, drafts: list[Draft]) -> list[Remembered]:
    admission = _Admission(change, drafts)
    results = []
    for draft in drafts:
        with naming(draft.place):
            results.append(admission.admit(draft))
    admission.supersession.ask_second_opinions()
    return results


def _result(outcome: Outcome, memory: Memory | None, reason: str, superseded: Any = ()) -> Remembered:
    fact = snapshot(memory) if memory else None
    durability = fact.durability if fact else None
    return Remembered(outcome == "stored", outcome, fact, durability, reason, [*map(snapshot, superseded)])


class _Admission:
    def __init__(self, change: Change, drafts: list[Draft]) -> None:
        self.change = change
        self.supersession = Supersession(change)
        self.known: dict[str, KnownTexts] = defaultdict(KnownTexts)
        for user_id, own in group_by_user(drafts).items():
            self.known[user_id] = KnownTexts(change.load(stored_like(change.owners[user_id], own)))

    def admit(self, draft: Draft) -> Remembered:
        known = self.known[draft.user_id]
        rule, same = known.rule_for(draft), known.same_as(draft)
        if rule is Rule.SECRET:
            grounds = Grounds(f"Refused: it holds a credential ({draft.secret}).")
            self.change.record(self.change.owners[draft.user_id], None, Action.SECRET, grounds)
            return _result("secret", None, grounds.reason)
        if rule is Rule.SAID_AGAIN:
            assert same is not None
            return self._said_again(draft, same)
        if rule is Rule.ECHO:
            assert draft.echo is not None
            # The block itself is never kept, even as a rejected candidate: it may quote forgotten facts.
            quoted = next(iter(known.quoted(draft.echo.digests)), None)
            return _result("duplicate" if quoted else "rejected", quoted, ECHO)
        if rule is Rule.FORGET:
            return _result("rejected", None, FORGET, self.supersession.retire_on_request(draft))
        if rule is Rule.OFF_THE_RECORD:
            return _result("rejected", None, OFF_THE_RECORD)
        if same is not None and draft.is_imported and not repeats.may_be_reconsidered(draft, same):
            return _result("rejected", same, "It was rejected before.")
        return self._as_new(draft, same)

    def _as_new(self, draft: Draft, rejected: Memory | None) -> Remembered:
        holder = self.change.key_holder(self.change.owners[draft.user_id], draft.key, draft.group)
        if refusal := self._refusal_over_pin(draft, holder):
            return refusal
        if unjudged := why_unjudged(draft, key_is_held=holder is not None):
            grounds = Grounds(unjudged)
        else:
            grounds = draft.judgement or Grounds("It repeats or updates a fact that was just removed.")
        if grounds.falls_short and draft.may_be_news and self.supersession.would_evict(draft):
            grounds = replace(
                grounds, threshold=None, reason=f"{grounds.reason} Kept, as it outdates a fact."
            )
        doubt = grounds if grounds.falls_short else None
        if doubt and not draft.is_kept_if_doubted:
            return self._reject(draft, rejected, grounds)
        if holder is not None and not may_outdate(self._unsaved(draft), holder):
            return self._hold_back(draft, rejected, holder)
        if doubt:
            grounds = replace(grounds, threshold=None, reason=f"{grounds.reason} {CHOSEN}")
        memory = self._put(draft, rejected, grounds)
        if doubt:
            self.change.queue(memory, Review.Kind.DOUBTED, replace(doubt, reason=CHOSEN))
        if grounds.judge and grounds.score is None:
            self.change.queue(memory, Review.Kind.UNREADABLE, grounds)
        superseded = self.supersession.settle(draft, memory, holder)
        reason = grounds.reason if memory.is_active else f"{grounds.reason} A newer fact supersedes it."
        return _result("stored", memory, reason, superseded)

    def _reject(self, draft: Draft, rejected: Memory | None, grounds: Grounds) -> Remembered:
        """Keep a rejected candidate, unless it is captured chat that scored very low, as most chat does."""
        assert grounds.score is not None and grounds.threshold is not None
        if draft.is_captured and grounds.score < NEAR_MISS * grounds.threshold:
            return _result("rejected", None, grounds.reason)
        memory = self._put(draft, rejected, grounds, is_durable=False)
        if grounds.score >= (VERY_NEAR_MISS if draft.is_captured else NEAR_MISS) * grounds.threshold:
            self.change.queue(memory, Review.Kind.BORDERLINE, grounds)
        return _result("rejected", memory, grounds.reason)

    def _hold_back(self, draft: Draft, rejected: Memory | None, holder: Memory) -> Remembered:
        """Put a candidate up for review, since it is not known to be newer than the holder of its key."""
        grounds = Grounds(repeats.UNDATED_KEY)
        memory = self._put(draft, rejected, grounds, is_durable=False)
        if rejected is None:
            self.change.queue(memory, Review.Kind.BORDERLINE, grounds)
            suspicion = Grounds("May be superseded by an imported row that has its key, but no date.")
            self.change.queue(holder, Review.Kind.STALE, suspicion, draft.digest)
            self.change.decide(holder, Action.FLAGGED, suspicion)
        return _result("rejected", memory, grounds.reason)

    def _unsaved(self, draft: Draft) -> Memory:
        return Memory(created_at=self._created_at(draft), **draft.given_fields)

    def _created_at(self, draft: Draft) -> datetime:
        return (isinstance(draft.candidate, Imported) and draft.candidate.created_at) or self.change.now

    def _put(
        self, draft: Draft, rejected: Memory | None, grounds: Grounds, *, is_durable: bool = True
    ) -> Memory:
        change, candidate = self.change, draft.candidate
        owner = change.owners[draft.user_id]
        fields = {
            "status": Status.ACTIVE if is_durable else Status.REJECTED,
            "pinned": candidate.pin and is_durable,
            **draft.given_fields,
            "durability": 1.0 if candidate.pin else grounds.score,
            "created_at": self._created_at(draft),
        }
        action = Action.STORED if is_durable else Action.REJECTED
        if rejected is not None:
            if is_durable or not draft.is_imported:
                change.decide(rejected, action, grounds, **fields, position=change.next_revision(owner))
            return rejected
        memory = Memory(
            # A draft that is not new has the id of a fact forgotten a moment ago, which can't be reused.
            id=draft.id if draft.is_new else ordered_uuid(),
            owner=owner,
            updated_at=change.now,
            **draft.fixed_fields,
            **fields,
        )
        change.add(memory, draft.features)
        change.record(owner, memory, action, grounds)
        self.known[draft.user_id].add(memory)
        return memory

    def _refusal_over_pin(self, draft: Draft, holder: Memory | None) -> Remembered | None:
        if holder is None or not holder.pinned or draft.candidate.pin:
            return None
        if draft.is_imported:
            return _result("rejected", None, PINNED_KEY)
        raise Conflict(PINNED_KEY)

    def _said_again(self, draft: Draft, memory: Memory) -> Remembered:
        if may_be_renewed(memory) and self._is_renewed_by(draft, memory):
            return self._renew(draft, memory)
        if not memory.is_active:
            return _result("duplicate", memory, "Already known, and it stays evicted.")
        if options := self._options(draft, memory):
            action = Action.PINNED if "pinned" in options else Action.UPDATED
            reason = repeats.UPDATED_BY_IMPORT if draft.is_imported else "Said again with other options."
            self.change.decide(memory, action, Grounds(reason), **options)
            draft.updated = [name for name in options if name not in ("for_every_reply", "is_dated")]
        return _result("duplicate", memory, "Already stored.")

    def _is_renewed_by(self, draft: Draft, memory: Memory) -> bool:
        """Whether this is a fresh statement, rather than an old one sent again."""
        successor_id = memory.suspected_by_id if memory.is_active else memory.superseded_by_id
        if draft.is_imported:
            # A fact that no other has outdated was evicted by a person.
            successors = self.change.by_id(filter(None, [successor_id])).values()
            return bool(successors) and all(map(draft.is_dated_after, [memory, *successors]))
        if draft.candidate.occurred_at is None or draft.candidate.pin or successor_id is None:
            return True
        successors = self.change.by_id([successor_id]).values()
        return all(draft.candidate.occurred_at > successor.recency[0] for successor in successors)

    def _renew(self, draft: Draft, memory: Memory) -> Remembered:
        change = self.change
        outcome: Outcome = "duplicate" if memory.is_active else "stored"
        holder = None if memory.is_active else change.key_holder(memory.owner, memory.key, memory.group)
        if refusal := self._refusal_over_pin(draft, holder):
            return refusal
        change.withdraw_doubts(memory)
        occurred_at, utc_offset = split_offset(draft.candidate.occurred_at or change.now)
        grounds = Grounds("Said again, so it is current.")
        change.decide(
            memory,
            Action.RESTORED,
            grounds,
            **self._options(draft, memory),
            **AS_CURRENT,
            occurred_at=occurred_at,
            utc_offset=utc_offset,
            position=change.next_revision(memory.owner),
        )
        return _result(outcome, memory, grounds.reason, self.supersession.settle(draft, memory, holder))

    def _options(self, draft: Draft, memory: Memory) -> dict[str, Any]:
        """What a duplicate changes on the stored fact."""
        candidate = draft.candidate
        options = merged_labels(memory, candidate.tags, candidate.metadata) | given_kind(
            memory, candidate.kind
        )
        options["pinned"] = memory.pinned or candidate.pin
        if candidate.expires_at or (memory.has_expired(self.change.now) and not draft.is_imported):
            options["expires_at"] = candidate.expires_at
        options = differing(memory, options)
        return repeats.undecided(memory, options) if draft.is_imported else options

"""What a newly stored fact does to its neighbours, and they to it."""

from datetime import timedelta

from memories.judges.base import Relation
from memories.models import Memory
from memories.services.base.runtime import get_judge, get_local_judge
from memories.services.gates.neighbours import (
    NEAREST,
    NEAREST_AT_ONCE,
    act_on,
    have_unrelated_tags,
    matters,
    settled_cases,
    strongest,
)
from memories.services.gates.second_opinion import ask_second_opinion
from memories.services.gates.write.drafts import Draft
from memories.services.store.change import Action, Change
from memories.services.store.editing import evict_if_expired, supersede
from memories.services.store.grounds import Grounds, compared

SAME_KEY = "Superseded by a newer fact with the same key."
# Long enough for an operator to notice a request that was misread.
FORGOTTEN_AFTER = timedelta(days=7)
# A fact that holds what is to be forgotten, among other things, scores this much.
FORGETTING_THRESHOLD = 0.5


class Supersession:
    def __init__(self, change: Change) -> None:
        self.change = change
        self.unsettled: list[Memory] = []

    def settle(self, draft: Draft, memory: Memory, key_holder: Memory | None) -> list[Memory]:
        """Evict or flag what the new `memory` supersedes, or the reverse. Return those it evicted."""
        if not memory.pinned and memory.has_expired(self.change.now):
            # What is no longer true outdates nothing, and cannot share a key with what is.
            if key_holder is not None:
                evict_if_expired(self.change, memory)
            return []
        if key_holder is not None:
            return self._by_key(memory, key_holder)
        if draft.needs_comparing and not draft.is_imported:
            self.unsettled.append(memory)
        relations = self._relations(draft)
        if not relations:
            return []
        neighbours = self.change.by_id(neighbour_id for neighbour_id, _ in relations)
        settled, superseded = settled_cases([memory.id, *neighbours]), []
        for (neighbour_id, neighbour_is_older), relation in relations.items():
            if (neighbour := neighbours.get(neighbour_id)) is None:
                continue
            older, newer = (neighbour, memory) if neighbour_is_older else (memory, neighbour)
            if (str(older.id), newer.digest) in settled or not newer.is_active:
                continue
            action = act_on(self.change, older, newer, relation, cause=newer.digest, judge=get_judge().name)
            if action == Action.EVICTED and neighbour_is_older:
                superseded.append(older)
        return superseded

    def would_evict(self, draft: Draft) -> bool:
        """Whether the draft, were it stored, would evict an active fact."""
        threshold = self.change.access.space.evict_threshold
        ids = [
            id_
            for (id_, is_older), relation in self._relations(draft).items()
            if is_older and relation.supersedes >= threshold
        ]
        settled = settled_cases(ids)
        return any(
            fact.is_active
            and not fact.pinned
            and (id_, draft.digest) not in settled
            and not have_unrelated_tags(fact.tags, draft.candidate.tags)
            for id_, fact in self.change.by_id(ids).items()
        )

    def ask_second_opinions(self) -> None:
        if get_judge().has_second_opinion:
            ask_second_opinion(self.change.access, self.unsettled)

    def retire_on_request(self, draft: Draft) -> list[Memory]:
        """Evict the facts that the draft asks to forget. Upkeep forgets those that nobody restores."""
        scores = {
            match.neighbour_id: match.relation.supersedes
            for answers in draft.matches
            for match in answers
            if match.relation.supersedes >= FORGETTING_THRESHOLD
        }
        facts = [
            fact
            for fact in self.change.by_id(scores).values()
            if (fact.is_active or fact.true_until) and not fact.pinned
        ]
        for fact in facts:
            score = scores[str(fact.id)]
            comparison = compared("Match", score, "forgetting", FORGETTING_THRESHOLD)
            reason = (
                f"Its user asked to forget it: {comparison}. It goes for good in {FORGOTTEN_AFTER.days} days."
            )
            grounds = Grounds(reason, score, FORGETTING_THRESHOLD, get_local_judge().name)
            self.change.evict(fact, grounds, forget_at=self.change.now + FORGOTTEN_AFTER)
        return facts

    def _by_key(self, memory: Memory, holder: Memory) -> list[Memory]:
        # A pin takes the key from an unpinned fact whatever their dates.
        if memory.recency < holder.recency and (holder.pinned or not memory.pinned):
            supersede(self.change, memory, Grounds(SAME_KEY, other=holder), outdated=True)
            return []
        supersede(self.change, holder, Grounds(SAME_KEY, other=memory), outdated=True)
        return [holder]

    def _relations(self, draft: Draft) -> dict[tuple[str, bool], Relation]:
        """The judge's answers that call for action on the nearest active facts, strongest first."""
        relations: dict[tuple[str, bool], Relation] = {}
        for answers in draft.matches:
            standing = [match for match in answers if not self.change.has_retired(match.neighbour_id)]
            for match in standing[: NEAREST if get_judge().has_second_opinion else NEAREST_AT_ONCE]:
                pair = (match.neighbour_id, match.neighbour_is_older)
                relations[pair] = strongest(
                    relations.get(pair),
                    match.relation,
                    whole=draft.understanding.statements == [draft.full_text],
                )
        # A fact that is itself out of date must go before it can evict anything.
        ordered = sorted(relations.items(), key=lambda item: (item[0][1], -item[1].supersedes))
        return {pair: relation for pair, relation in ordered if matters(relation, self.change.access.space)}

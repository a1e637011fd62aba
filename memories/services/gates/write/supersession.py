"""What a newly stored fact does to its neighbours, and they to it."""

from memories.judges.base import Relation
from memories.models import Memory
from memories.services.base.runtime import get_judge
from memories.services.gates.neighbours import act_on, have_unrelated_tags, matters, settled_cases, strongest
from memories.services.gates.second_opinion import ask_second_opinion
from memories.services.gates.write.drafts import Draft
from memories.services.gates.write.judging import NEIGHBOURS
from memories.services.store.change import Action, Change
from memories.services.store.editing import supersede
from memories.services.store.grounds import Grounds

SAME_KEY = "Superseded by a newer fact with the same key."


class Supersession:
    def __init__(self, change: Change) -> None:
        self.change = change
        self.flagged: list[Memory] = []

    def settle(self, draft: Draft, memory: Memory, key_holder: Memory | None) -> list[Memory]:
        """Return the facts that `memory` evicted."""
        if key_holder is not None:
            return self._by_key(memory, key_holder)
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
            if action == Action.FLAGGED:
                self.flagged.append(older)
            elif action == Action.EVICTED and neighbour_is_older:
                superseded.append(older)
        return superseded

    def would_evict(self, draft: Draft) -> bool:
        """Whether the draft, were it stored, would evict a standing fact."""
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
        if self.flagged and get_judge().has_second_opinion:
            ask_second_opinion(self.change, self.flagged)

    def _by_key(self, memory: Memory, holder: Memory) -> list[Memory]:
        # A pin takes the key from an unpinned fact whatever their dates.
        if memory.recency < holder.recency and (holder.pinned or not memory.pinned):
            supersede(self.change, memory, Grounds(SAME_KEY, other=holder), outdated=True)
            return []
        supersede(self.change, holder, Grounds(SAME_KEY, other=memory), outdated=True)
        return [holder]

    def _relations(self, draft: Draft) -> dict[tuple[str, bool], Relation]:
        """The answers that call for action on the nearest facts still standing, strongest first."""
        relations: dict[tuple[str, bool], Relation] = {}
        for answers in draft.matches:
            standing = [match for match in answers if not self.change.has_retired(match.neighbour_id)]
            for match in standing[:NEIGHBOURS]:
                pair = (match.neighbour_id, match.neighbour_is_older)
                relations[pair] = strongest(
                    relations.get(pair), match.relation, whole=len(draft.matches) == 1
                )
        # A fact that is itself out of date must go before it can evict anything.
        ordered = sorted(relations.items(), key=lambda item: (item[0][1], -item[1].supersedes))
        return {pair: relation for pair, relation in ordered if matters(relation, self.change.access.space)}

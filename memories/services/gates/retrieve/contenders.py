"""A fact in the running for one turn, and its line in the prompt."""

from dataclasses import dataclass
from typing import Any, Literal

from memories.models.fields import at_offset
from memories.packing import Item
from memories.quotations import quotation, time_note
from memories.services.store.active_facts import IndexedFact
from memories.services.store.snapshot import Fact

Reason = Literal["pinned", "relevant", "rule", "may_apply", "past"]

SUCCESSOR_LEAD = 0.001


@dataclass(slots=True)
class Contender:
    fact: Fact
    indexed: IndexedFact
    score: float
    parts: Any = None  # the index's signals, when it ranked the fact
    first_twin: str | None = None  # the id of the oldest fact that this one restates
    is_shortlisted: bool = True  # otherwise the judge is not asked about it
    is_standing: bool = False  # a rule or safety fact that could apply, whatever the judge says
    has_ended: bool = False

    def reason(self, floor: float) -> Reason | None:
        """Why it may be selected, if it may."""
        if self.fact.pinned:
            return "pinned"
        if self.score >= floor:
            return "past" if self.has_ended else "relevant"
        if self.is_standing:
            return "rule" if self.indexed.for_every_reply else "may_apply"
        return None

    def line(self, *, with_key: bool = False) -> str:
        fact, indexed = self.fact, self.indexed
        shown = f"{fact.key}: {quotation(fact)}" if with_key and fact.key else quotation(fact)
        if not indexed.is_dated and not self.has_ended:
            return shown
        times = indexed.recency[0] if indexed.is_dated else None, fact.true_until if self.has_ended else None
        said, ended = (at_offset(time, indexed.utc_offset).date() if time else None for time in times)
        return time_note(said, ended) + shown

    def item(self, floor: float, *, with_key: bool = False) -> Item:
        return Item(
            self.fact.id,
            self.line(with_key=with_key),
            self.score,
            self.fact.pinned,
            relevant=self.score >= floor,
            standing=self.is_standing,
            for_every_reply=self.indexed.for_every_reply,
        )


def rank_successors_first(contenders: dict[str, Contender]) -> None:
    """A fact flagged as superseded lends its score to its successor, and ranks just below it."""
    flagged = [c for c in contenders.values() if c.indexed.suspected_by in contenders]
    pairs = [
        (c, contenders[c.indexed.suspected_by or ""])
        for c in sorted(flagged, key=lambda c: c.indexed.recency)
    ]
    for older, successor in pairs:
        successor.score = max(successor.score, older.score)
    for older, successor in reversed(pairs):
        older.score = max(0.0, min(older.score, successor.score - SUCCESSOR_LEAD))


def hidden_twins(contenders: list[Contender]) -> list[str]:
    """Of the facts that say the same thing, all but the best."""
    if not any(contender.first_twin for contender in contenders):
        return []
    shown, hidden = set(), []
    for contender in sorted(contenders, key=lambda c: (not c.fact.pinned, -c.score)):
        first_twin = contender.first_twin or contender.fact.id
        if first_twin in shown and not contender.fact.pinned:
            hidden.append(contender.fact.id)
        shown.add(first_twin)
    return hidden

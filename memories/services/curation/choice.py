"""Exactly which facts or conversations an action is about, between asking and doing."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.template.defaultfilters import pluralize

from memories.models import Correction, Memory
from memories.models.chunks import in_chunks
from memories.models.fields import digest
from memories.services.forgetting import relatives_of

MOST_NAMED = 10
CHANGED_MEANWHILE = (
    "Things have changed since you were asked, so nothing was done. This is how they stand now."
)
SIDE_EFFECTS = {
    "evict": ["Pinned facts are skipped."],
    "restore": ["A fact that now holds one of their keys is evicted."],
    "store": ["The write gate learns from each, and facts that they outdate are evicted."],
    "scope": ["A fact that holds one of their keys in that scope is evicted."],
    "speaker": ["A fact of that speaker that holds one of their keys is evicted."],
}


@dataclass(frozen=True)
class Choice:
    users: Counter[tuple[str, str]]  # by space and user
    spaces: dict[str, list[UUID]]  # the ids in each
    relatives: list[Memory] = field(default_factory=list)  # the other facts that go with them

    @cached_property
    def ids(self) -> list[UUID]:
        return [id_ for own in self.spaces.values() for id_ in own]

    @cached_property
    def fingerprint(self) -> str:
        """A confirmation sends it back, since a form cannot hold 100,000 ids."""
        ids = [*self.ids, *(memory.id for memory in self.relatives)]
        return digest(" ".join(sorted(id_.hex for id_ in ids)))

    @property
    def whose(self) -> list[str]:
        """A line for each space, which names the users who have the most."""
        lines = []
        for space in sorted(self.spaces):
            own = [(user, count) for (name, user), count in self.users.most_common() if name == space]
            named = ", ".join(f"{user} ({count:,})" for user, count in own[:MOST_NAMED])
            rest = f" and {counted(len(own) - MOST_NAMED, 'other user')}" if own[MOST_NAMED:] else ""
            lines.append(f"In the space {space}: {named}{rest}")
        return lines

    def users_in(self, space: str) -> list[str]:
        return [user for name, user in self.users if name == space]


def choose(rows: QuerySet[Any], seen_at: datetime | None = None) -> Choice:
    """The rows, without any that arrived or changed after the person looked."""
    if seen_at:
        rows = rows.filter(created_at__lte=seen_at, updated_at__lte=seen_at)
    found = list(rows.prefetch_related(None).values_list("id", "space__name", "owner__user_id"))
    spaces = defaultdict(list)
    for id_, space, _ in found:
        spaces[space].append(id_)
    return Choice(Counter((space, user) for _, space, user in found), dict(spaces))


def choose_to_forget(rows: QuerySet[Any], seen_at: datetime | None = None) -> Choice:
    choice = choose(rows, seen_at)
    return replace(choice, relatives=relatives_of(choice.ids))


def examples_of(choice: Choice) -> list[Memory]:
    """Some of the chosen facts, and then some of those that go with them."""
    ids = [*choice.ids[:MOST_NAMED], *(memory.id for memory in choice.relatives[:MOST_NAMED])]
    facts = Memory.objects.select_related("owner", "space").in_bulk(ids)
    return [facts[id_] for id_ in ids if id_ in facts]


def effects_of(do: str, choice: Choice) -> list[str]:
    """What a bulk action does besides what its name says."""
    if do == "forget":
        return _effects_of_forgetting(choice)
    return [*SIDE_EFFECTS.get(do, ()), "It can be undone on the dashboard's Activity page."]


def _effects_of_forgetting(choice: Choice) -> list[str]:
    doomed = [*choice.ids, *(memory.id for memory in choice.relatives)]
    pins = sum(Memory.objects.filter(id__in=ids, pinned=True).count() for ids in in_chunks(doomed))
    corrections = sum(Correction.objects.filter(memory__in=ids).count() for ids in in_chunks(doomed))
    counts = (
        (len(choice.relatives), "It also removes {}: versions of these, or restatements.", "other fact"),
        (pins, "That includes {}.", "pinned fact"),
        (corrections, "The write gate stops following {}.", "correction"),
    )
    return [
        *(sentence.format(counted(count, noun)) for count, sentence, noun in counts if count),
        "The words go from these users' conversations too, and from facts that quote them.",
        "These users' traces are deleted.",
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{pluralize(count)}"

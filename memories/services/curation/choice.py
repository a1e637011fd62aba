"""Exactly which facts or conversations an action is about, between asking and doing."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.template.defaultfilters import pluralize

from memories.models import Correction, Memory
from memories.models.chunks import in_chunks
from memories.models.fields import digest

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

    @cached_property
    def ids(self) -> list[UUID]:
        return [id_ for own in self.spaces.values() for id_ in own]

    @cached_property
    def fingerprint(self) -> str:
        """A confirmation sends it back, since a form cannot hold 100,000 ids."""
        return digest(" ".join(sorted(id_.hex for id_ in self.ids)))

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


def examples_of(choice: Choice) -> list[Memory]:
    return list(Memory.objects.filter(id__in=choice.ids[:MOST_NAMED]).select_related("owner", "space"))


def effects_of(do: str, choice: Choice) -> list[str]:
    """What a bulk action does besides what its name says."""
    if do == "forget":
        return _effects_of_forgetting(choice)
    return [*SIDE_EFFECTS.get(do, ()), "It can be undone on the dashboard's Activity page."]


def _effects_of_forgetting(choice: Choice) -> list[str]:
    pins = sum(Memory.objects.filter(id__in=ids, pinned=True).count() for ids in in_chunks(choice.ids))
    doomed, later = set(choice.ids), set(choice.ids)
    while later:
        earlier = (Memory.objects.filter(edited_into__in=ids) for ids in in_chunks(later))
        later = {id_ for rows in earlier for id_ in rows.values_list("id", flat=True)} - doomed
        doomed |= later
    corrections = sum(Correction.objects.filter(memory__in=ids).count() for ids in in_chunks(doomed))
    counts = (
        (pins, "That includes {}.", "pinned fact"),
        (len(doomed) - len(choice.ids), "It also removes {} from before an edit.", "version"),
        (corrections, "The write gate stops following {}.", "correction"),
    )
    return [
        *(sentence.format(counted(count, noun)) for count, sentence, noun in counts if count),
        "The words go from these users' conversations too, and their traces are deleted.",
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{pluralize(count)}"

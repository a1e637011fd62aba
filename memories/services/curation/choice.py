"""Exactly which facts or conversations an action is about, between asking and doing."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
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


@dataclass(frozen=True)
class Choice:
    ids: list[UUID]
    users: Counter[tuple[str, str]]  # by space and user

    @property
    def fingerprint(self) -> str:
        """A confirmation sends it back, since a form cannot hold 100,000 ids."""
        return digest(" ".join(sorted(id_.hex for id_ in self.ids)))

    @property
    def whose(self) -> list[str]:
        """A line for each space, which names the users who have the most."""
        lines = []
        for space in sorted({space for space, _ in self.users}):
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
    return Choice([id_ for id_, *_ in found], Counter((space, user) for _, space, user in found))


def examples_of(choice: Choice) -> list[Memory]:
    return list(Memory.objects.filter(id__in=choice.ids[:MOST_NAMED]).select_related("owner", "space"))


def effects_of_forgetting(choice: Choice) -> list[str]:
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

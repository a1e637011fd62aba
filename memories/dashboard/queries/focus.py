"""The part of a space that an operator is looking at: one user, or all of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from memories.errors import NotFound
from memories.models import Memory, Owner, Space
from memories.models.memory import MemoryQuerySet
from memories.services.base.access import Access, Rows, spaces_of
from memories.services.base.inputs import ForUser


@dataclass(frozen=True)
class Focus:
    access: Access
    user_id: str | None = None

    @classmethod
    def of_person(cls, person: Any, space_name: str | None, user_id: str | None) -> "Focus":
        """Without a name, the default space, or else the first that the person may see."""
        spaces = {space.name: space for space in spaces_of(person)}
        if not spaces and not person.is_superuser:
            raise NotFound("You are not a member of any space yet. Ask an administrator to add you.")
        spaces = spaces or {Space.DEFAULT: Access.to_space().space}
        name = space_name or (Space.DEFAULT if Space.DEFAULT in spaces else next(iter(spaces)))
        if name not in spaces:
            raise NotFound("No such space.")
        return cls(Access.for_person(person, spaces[name]), ForUser.parse(user_id=user_id).user_id)

    @property
    def space(self) -> Space:
        return self.access.space

    @cached_property
    def owner(self) -> Owner | None:
        return self.access.find_owner(self.user_id) if self.user_id else None

    def narrow(self, rows: Rows, owner_field: str = "owner") -> Rows:
        """The rows in focus, of any table that has a `space`."""
        if self.user_id is None:
            return self.access.visible(rows, f"{owner_field}__user_id")
        # The owner implies the space, and naming both would let the database pick the wider index.
        return rows.filter(**{owner_field: self.owner}) if self.owner else rows.none()

    def memories(self) -> MemoryQuerySet:
        return self.narrow(Memory.objects.all())

    def scored_memories(self) -> MemoryQuerySet:
        """`memories()` with the space named too, because the indexes on scores and labels begin with it."""
        return self.memories().filter(space=self.space)

    def pins(self) -> MemoryQuerySet:
        # By way of their owners, because that is how pins are indexed.
        owners = self.users().filter(user_id=self.user_id) if self.user_id else self.users()
        return Memory.objects.filter(pinned=True, owner__in=owners.order_by())

    def users(self, containing: str = "") -> QuerySet[Owner]:
        """Everyone in the space, those with the most facts first."""
        owners = self.access.visible(Owner.objects.filter(user_id__icontains=containing), "user_id")
        return owners.order_by("-active_count", "user_id")

    def typed_user(self, typed: str) -> str | None:
        """A space at either end is a slip, unless a program has stored a user under exactly that id."""
        trimmed = typed.strip()
        if trimmed in ("", typed):
            return typed or None  # a blank is left to be refused, since no user at all means every user
        return typed if self.access.find_owner(ForUser.parse(user_id=typed).user_id) else trimmed

    def subject(self) -> str | None:
        """For pages that need one user: the user in focus, or else the one with the most facts."""
        return self.user_id or self.users().values_list("user_id", flat=True).first()

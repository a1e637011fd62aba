"""The part of a space that an operator is looking at: one user, or all of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from memories.errors import InvalidInput, NotFound
from memories.models import Memory, Owner, Space
from memories.models.memory import MemoryQuerySet
from memories.services.access import Access, Rows, spaces_of
from memories.services.inputs import ForUser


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

    def users(self, containing: str = "") -> QuerySet[Owner]:
        """Everyone in the space, those with the most facts first."""
        owners = self.access.visible(Owner.objects.filter(user_id__icontains=containing), "user_id")
        return owners.order_by("-active_count", "user_id")

    def one_user(self) -> str | None:
        """The user in focus, or the space's only one."""
        if self.user_id:
            return self.user_id
        users = list(self.users().order_by()[:2])
        return users[0].user_id if len(users) == 1 else None

    def require_user(self) -> str:
        if user_id := self.one_user():
            return user_id
        raise InvalidInput("Choose a user first.")

"""Who is calling, and which rows they may reach. Every service takes an `Access` first."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from django.db.models import Model, QuerySet

from memories.errors import Forbidden, InvalidInput, NotFound
from memories.models import Membership, Memory, Owner, Space, lookups
from memories.models.journal import Activity
from memories.models.memory import MemoryQuerySet

Rows = TypeVar("Rows", bound=QuerySet[Model, Any])

SPACE_NAME = re.compile(r"[-\w]{1,64}", re.ASCII)


@dataclass(frozen=True)
class Access:
    space: Space
    actor: str
    bound_user: str | None = None
    granted_users: tuple[str, ...] = ()
    read_only: bool = False
    key_prefix: str | None = None  # identifies the caller's API key, if they used one
    activity: Activity | None = None  # changes are recorded under it, so that they can be undone

    @classmethod
    def to_space(cls, name: str = Space.DEFAULT, *, actor: str = "app") -> "Access":
        """Full access for trusted code. The space is created on demand."""
        space = Space.objects.filter(name=name).first()
        if space is None:
            if not SPACE_NAME.fullmatch(name):
                raise InvalidInput("A space's name is 1 to 64 letters, digits, hyphens or underscores.")
            space, _ = Space.objects.get_or_create(name=name)
        return cls(space, actor)

    @classmethod
    def for_person(cls, user: Any, space: Space) -> "Access":
        role = Membership.Role.OPERATOR.value
        if not user.is_superuser:
            membership = Membership.objects.filter(user=user, space=space).first()
            if membership is None:
                raise NotFound("No such space.")
            role = membership.role
        return cls(space, f"operator:{user.get_username()}", read_only=role == Membership.Role.VIEWER)

    def require_write(self) -> None:
        if self.read_only:
            raise Forbidden("This access is read-only.")

    def may_read(self, user_id: str) -> bool:
        return self.bound_user in (None, user_id) or user_id in self.granted_users

    def reader(self, user_id: str | None) -> str:
        """The user that a read is about."""
        if user_id is None:
            if self.bound_user is None:
                raise InvalidInput("user_id: required, since the key is not bound to a user.")
            return self.bound_user
        if not self.may_read(user_id):
            raise Forbidden("This key is bound to another user.")
        return user_id

    def writer(self, user_id: str | None) -> str:
        """The user that a write is for. A grant allows reading only."""
        self.require_write()
        user_id = self.reader(user_id)
        if self.bound_user not in (None, user_id):
            raise Forbidden("This key may read that user's memory but not change it.")
        return user_id

    def narrowed_to(self, user_id: str) -> "Access":
        """A read-only access to this one user."""
        return Access(self.space, self.actor, self.reader(user_id), read_only=True)

    def visible(self, rows: Rows, user_field: str = "owner__user_id") -> Rows:
        """Narrow any table that has a `space` to the rows this caller may read."""
        rows = rows.filter(space=self.space)
        if self.bound_user is None:
            return rows
        return rows.filter(**{f"{user_field}__in": (self.bound_user, *self.granted_users)})

    def memories(self) -> MemoryQuerySet:
        return self.visible(Memory.objects.all())

    def find_owner(self, user_id: str | None) -> Owner | None:
        """The row of a user this caller may read, unless nothing was ever stored for them."""
        return next(iter(self.find_owners([user_id])), None)

    def find_owners(self, user_ids: Iterable[str | None]) -> list[Owner]:
        """The rows of those users that have one, in the order asked."""
        readers = [*dict.fromkeys(map(self.reader, user_ids))]
        found = {owner.user_id: owner for owner in lookups.owners_named(self.space.pk, readers)}
        return [found[user_id] for user_id in readers if user_id in found]


def spaces_of(user: Any) -> QuerySet[Space]:
    return Space.objects.all() if user.is_superuser else Space.objects.filter(memberships__user=user)

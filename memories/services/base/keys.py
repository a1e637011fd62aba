"""API keys: shown once, stored as a hash."""

import hashlib
import secrets
import time
from typing import Annotated

from django.db import DEFAULT_DB_ALIAS
from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone
from pydantic import Field

from memories import limits
from memories.errors import InvalidInput, NotFound, RateLimited, Unauthorized
from memories.models import ApiKey, Space, lookups
from memories.services.base import shared_cache
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser, Name

PREFIX_LENGTH = 12
ERASED_USER = "(erased)"


class KeyRequest(ForUser):
    name: Name
    granted_users: list[Name] = []
    read_only: bool = False
    rate_limit: Annotated[int, Field(ge=1, le=limits.REQUESTS_PER_SECOND)] = limits.REQUESTS_PER_SECOND


def _hash(token: str) -> str:
    # A key is 256 random bits, so a slow password hash would add nothing but latency.
    return hashlib.sha256(token.encode()).hexdigest()


def create_key(access: Access, request: KeyRequest) -> str:
    """Return the key itself, which cannot be read again."""
    access.require_write()
    if request.granted_users and request.user_id is None:
        raise InvalidInput("Only a key bound to a user takes grants; any other already sees the whole space.")
    token = f"jvm_{secrets.token_hex(32)}"
    ApiKey.objects.create(
        space=access.space,
        prefix=token[:PREFIX_LENGTH],
        hashed=_hash(token),
        **request.model_dump(exclude_none=True),
    )
    return token


def revoke_key(access: Access, prefix: str) -> None:
    access.require_write()
    if not ApiKey.objects.filter(space=access.space, prefix=prefix, revoked_at=None).update(
        revoked_at=timezone.now()
    ):
        raise NotFound("No such key, or it is already revoked.")


def keys_bound_to(space: Space, user_id: str) -> QuerySet[ApiKey]:
    return ApiKey.objects.filter(space=space, user_id=user_id)


def revoke_keys_of_erased(space: Space, user_id: str) -> None:
    """Revoke the keys bound to an erased user, and clear their names, which often name the user."""
    keys_bound_to(space, user_id).update(
        revoked_at=Coalesce("revoked_at", Value(timezone.now())), user_id=ERASED_USER, name=ERASED_USER
    )


def authenticate(token: str) -> Access:
    """Admit one request made with `token`."""
    found = lookups.working_key(_hash(token))
    if not found:
        raise Unauthorized("The API key is unknown or revoked.")
    (key,) = found
    space = Space.from_db(DEFAULT_DB_ALIAS, lookups.SPACE_COLUMNS, key[: len(lookups.SPACE_COLUMNS)])
    if shared_cache.count(f"rate:{key.prefix}:{int(time.time())}", seconds=2) > key.rate_limit:
        raise RateLimited(f"This key is limited to {key.rate_limit} requests a second.")
    return Access(
        space, f"key:{key.name}", key.user_id or None, tuple(key.granted_users), key.read_only, key.prefix
    )

"""Short-lived tokens that open one user's own page. They are signed, so none is stored."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.core import signing
from django.utils import timezone

from memories.errors import JevMemoryError, RateLimited
from memories.models import ApiKey, Owner
from memories.services.base import shared_cache
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser

LIFETIME = timedelta(minutes=30)
REQUESTS_PER_SECOND = 20
ACTOR = "user"
SALT = "memories.personal_links"


class LinkExpired(JevMemoryError):
    code = "LINK_EXPIRED"
    status = 410

    def __init__(self) -> None:
        super().__init__("A link lasts only a short while. Go back to where you found it for a new one.")


@dataclass(frozen=True)
class Token:
    value: str
    expires_at: datetime


def create_token(access: Access, *, user_id: str | None = None) -> Token:
    """`access` is that of a key. The token lasts no longer than the key or the user."""
    user_id = access.writer(ForUser.parse(user_id=user_id).user_id)
    key = ApiKey.objects.get(prefix=access.key_prefix)
    owner, _ = Owner.objects.get_or_create(space=access.space, user_id=user_id)
    expires_at = timezone.now().replace(microsecond=0) + LIFETIME
    # Anyone who holds a token can read its payload, so it has primary keys and no user id.
    return Token(signing.dumps([key.pk, owner.pk, _stamp(key, owner)], salt=SALT), expires_at)


def open_token(token: str) -> Access:
    """Admit one request. It reaches the token's user alone, whatever else the key may read."""
    try:
        key_pk, owner_pk, stamp = signing.loads(token, salt=SALT, max_age=LIFETIME)
        key = ApiKey.objects.select_related("space").get(pk=key_pk, revoked_at=None)
        owner = Owner.objects.get(pk=owner_pk, space=key.space)
    except (signing.BadSignature, ApiKey.DoesNotExist, Owner.DoesNotExist):
        raise LinkExpired from None
    if stamp != _stamp(key, owner):
        raise LinkExpired
    if shared_cache.count(f"link:{owner.pk}:{int(time.time())}", seconds=2) > REQUESTS_PER_SECOND:
        raise RateLimited("That was too quick. Try again in a moment.")
    return Access(key.space, ACTOR, bound_user=owner.user_id)


def _stamp(key: ApiKey, owner: Owner) -> str:
    """Tells these two rows from any that take their primary keys after a backup is restored."""
    return signing.Signer(salt=SALT).signature(f"{key.hashed} {owner.created_at.timestamp()}")[:12]

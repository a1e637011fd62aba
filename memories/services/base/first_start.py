import secrets
from typing import NamedTuple

from django.contrib.auth import get_user_model
from django.db import transaction

from memories.models import Space
from memories.services.base.access import Access
from memories.services.base.keys import KeyRequest, create_key


class Credentials(NamedTuple):
    username: str
    password: str
    api_key: str


def create_first_credentials() -> Credentials | None:
    """An operator and a key, unless someone can already log in."""
    access = Access.to_space()
    with transaction.atomic():
        # Nodes that start together take turns here, so only one of them prints credentials.
        Space.objects.select_for_update().get(pk=access.space.pk)
        users = get_user_model().objects
        if users.exists():
            return None
        password = secrets.token_hex(12)
        users.create_superuser(username="admin", password=password)
        return Credentials("admin", password, create_key(access, KeyRequest(name="first")))

"""The account of someone whom an OpenID Connect provider vouches for."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from django.contrib.auth import get_user_model
from django.db import IntegrityError, transaction

from memories.errors import Forbidden
from memories.models.accounts import ProviderAccount

NAME_CHARACTERS = 100


def account_for(claims: Mapping[str, Any]) -> Any:
    """A first sign-in makes an account without a password or a membership. It never joins an existing one."""
    identity = {"issuer": claims["iss"], "subject": claims["sub"]}
    known = ProviderAccount.objects.filter(**identity).select_related("user")
    if not known.exists():
        try:
            with transaction.atomic():
                ProviderAccount.objects.create(user=_new_account(claims), **identity)
        except IntegrityError:
            if not known.exists():  # otherwise another tab got there first
                raise
    account = known.get().user
    if not account.is_active:
        raise Forbidden("This account is deactivated.")
    return account


def _new_account(claims: Mapping[str, Any]) -> Any:
    # An administrator grants access by this name, so an address that the provider has checked comes first.
    is_checked = claims.get("email_verified") in (True, "true")
    wanted = (is_checked and claims.get("email")) or claims.get("preferred_username") or claims["sub"]
    model = get_user_model()
    # Only what the admin's form accepts, or it could not save the account.
    stem = "".join(c if c.isalnum() or c in "@.+-_" else "-" for c in model.normalize_username(str(wanted)))
    stem = stem[:NAME_CHARACTERS]
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    taken = model._default_manager.filter
    name = next(name for name in names if not taken(**{f"{model.USERNAME_FIELD}__iexact": name}).exists())
    account = model(**{model.USERNAME_FIELD: name})
    account.set_unusable_password()
    account.save()
    return account

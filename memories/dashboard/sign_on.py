"""Single sign-on through OpenID Connect. Authlib checks the state, the nonce and the ID token."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_safe

from memories.conf import config
from memories.dashboard.shell import View, guarded, show
from memories.errors import ConfigError, Forbidden, JevMemoryError, NotFound, Unavailable
from memories.services.base.accounts import account_for
from memories.services.base.waiting import FOR_SIGN_ON

logger = logging.getLogger(__name__)

LOOPBACK = ("localhost", "127.0.0.1", "::1")
TIMEOUT_SECONDS = 10
SECONDS_TO_SIGN_IN = 1800
NEXT_PAGE = "memories_sign_on_next"


def step(view: View) -> View:
    @wraps(view)
    def with_errors(request: HttpRequest) -> HttpResponseBase:
        try:
            return view(request)
        except JevMemoryError as error:
            response = show(request, None, "accounts/refused.html", error=error)
            response.status_code = error.status
            return response

    return guarded(require_safe(with_errors))


@step
def start(request: HttpRequest) -> HttpResponse:
    with _provider() as provider:
        response = provider.authorize_redirect(
            request, request.build_absolute_uri(reverse("memories:signed-on"))
        )
    request.session[NEXT_PAGE] = request.GET.get("next", "")
    # Anyone can start, so sessions that never finish must not pile up.
    if not request.user.is_authenticated:
        request.session.set_expiry(SECONDS_TO_SIGN_IN)
    request.session.clear_expired()
    return response


@step
def finish(request: HttpRequest) -> HttpResponse:
    with _provider() as provider:
        token = provider.authorize_access_token(request)
        if not (claims := token.get("userinfo")):
            raise Forbidden("The provider sent no ID token.")
        # A provider may leave a person's name out of the ID token.
        if "email" not in claims and "userinfo_endpoint" in provider.server_metadata:
            claims = provider.userinfo(token=token) | claims
    account, wanted = account_for(claims), request.session.pop(NEXT_PAGE, "")
    login(request, account, backend=settings.AUTHENTICATION_BACKENDS[0])
    request.session.set_expiry(None)
    is_ours = url_has_allowed_host_and_scheme(wanted, {request.get_host()}, require_https=request.is_secure())
    return HttpResponseRedirect(wanted if is_ours else reverse("memories:overview"))


@contextmanager
def _provider() -> Iterator[Any]:
    # Imported here, so that a server without single sign-on never loads them.
    from authlib.integrations.base_client import MismatchingIssuerError, MismatchingStateError, OAuthError
    from requests import RequestException

    client = _client(config().oidc_issuer, config().oidc_client_id, config().oidc_client_secret)
    try:
        with FOR_SIGN_ON.slot():
            yield client
    except MismatchingIssuerError:
        raise ConfigError(
            "JEVMEMORY_OIDC_ISSUER: must be exactly the issuer that the provider names."
        ) from None
    except MismatchingStateError:
        raise Forbidden("This sign-in has expired, or was started in another browser. Try again.") from None
    except OAuthError as error:
        # Anyone can write the description into a link to this page, so it is not shown.
        logger.warning("Single sign-on was refused: %.40s", error.error)
        raise Forbidden("The provider refused the sign-in, or its answer was not valid.") from None
    except RequestException as error:
        logger.warning("The provider of single sign-on failed", exc_info=error)
        raise Unavailable("The provider could not be reached. Try again.") from None


@cache
def _client(issuer: str, client_id: str, client_secret: str) -> Any:
    """Kept, because it holds the provider's description and keys."""
    from authlib.integrations.django_client import OAuth

    if not issuer:
        raise NotFound("Single sign-on is not set up.")
    if not (client_id and client_secret):
        raise ConfigError("Single sign-on needs JEVMEMORY_OIDC_CLIENT_ID and JEVMEMORY_OIDC_CLIENT_SECRET.")
    if not issuer.startswith("https://") and urlsplit(issuer).hostname not in LOOPBACK:
        raise ConfigError("JEVMEMORY_OIDC_ISSUER: must start with https://.")
    return OAuth().register(
        "jevmemory",
        client_id=client_id,
        client_secret=client_secret,
        issuer=issuer,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid email profile",
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )


urlpatterns = [
    path("sso/", start, name="sign-on"),
    path("sso/callback/", finish, name="signed-on"),
]

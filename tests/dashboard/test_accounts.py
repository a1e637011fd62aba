"""Passwords, and single sign-on against a provider on loopback."""

import httpx
import pytest
from django.contrib.auth import get_user, get_user_model
from django.test import Client

from memories.dashboard import sign_on
from memories.models import Membership
from memories.services.base import logins
from tests.dashboard.support import store
from tests.support.browser import PASSWORD, client_of, member
from tests.support.oidc_server import OIDCServer, new_key

NEW = "a quite different phrase"
accounts = get_user_model().objects


def change(client, old=PASSWORD, new=NEW, again=None):
    form = {"old_password": old, "new_password1": new, "new_password2": again or new}
    return client.post("/password/", form, follow=True).text


@pytest.mark.parametrize("is_member", [True, False])
def test_anyone_changes_their_own_password(access, is_member):
    person = member(access.space, "viewer") if is_member else accounts.create_user("mira", password=PASSWORD)
    here, elsewhere = client_of(person), client_of(person)
    assert 'href="/password/"' in here.get("/").text

    assert "entered incorrectly" in change(here, old="wrong")
    assert "too short" in change(here, new="short")
    assert "match" in change(here, again="something else")
    assert "Your password is changed" in change(here)

    assert accounts.get().check_password(NEW)
    assert here.get("/password/").status_code == 200
    assert elsewhere.get("/password/").url.startswith("/login/")


def test_wrong_current_passwords_are_throttled_like_logins(operator):
    for _ in range(logins.PER_ACCOUNT_AND_ADDRESS):
        change(operator, old="wrong")
    assert "Too many" in change(operator)
    assert accounts.get().check_password(PASSWORD)


def test_a_deactivated_person_is_not_listed(access, operator):
    member(access.space, "viewer", name="odile")
    assert "odile" in operator.get("/keys/").text
    accounts.filter(username="odile").update(is_active=False)
    assert "odile" not in operator.get("/keys/").text


@pytest.fixture
def provider(access, configure):
    sign_on._client.cache_clear()  # a port may be reused
    with OIDCServer() as server:
        configure(**server.environ)
        yield server


def way_back(client, **query):
    return httpx.get(client.get("/sso/", query).url).headers["Location"]


def sign_in(**query):
    client = Client()
    return client, client.get(way_back(client, **query))


def test_single_sign_on_is_off_unless_it_is_set_up(access):
    assert "/sso/" not in Client().get("/login/").text
    assert {Client().get(url).status_code for url in ("/sso/", "/sso/callback/")} == {404}


def test_a_first_sign_in_sees_nothing_until_it_is_given_a_membership(access, provider):
    store(access, "I keep bees.")
    assert 'href="/sso/?next=/facts/"' in Client().get("/login/?next=/facts/").text

    client, response = sign_in(next="/facts/")

    person = accounts.get()
    assert (response.url, get_user(client), person.username) == ("/facts/", person, "ines@example.com")
    assert not (person.is_staff or person.is_superuser or Membership.objects.exists())
    assert "not a member of any space" in client.get("/facts/").text
    assert client.session.get_expiry_age() > sign_on.SECONDS_TO_SIGN_IN
    assert "at your provider" in change(client, old="") and not accounts.get().has_usable_password()

    Membership.objects.create(user=person, space=access.space)
    provider.person["email"] = "renamed@example.com"
    client, response = sign_in(next="//localhost:1/")
    assert response.url == "/" and "I keep bees." in client.get("/facts/").text

    accounts.update(is_active=False)
    client, response = sign_in()
    assert response.status_code == 403 and get_user(client).is_anonymous


@pytest.mark.parametrize(
    ("claims", "name"),
    [
        ({"preferred_username": "Admin"}, "Admin-2"),
        ({"email": "root@example.com", "email_verified": True}, "root@example.com"),
        ({"email": "root@example.com", "preferred_username": "Inès Roy"}, "Inès-Roy"),
        ({}, "dir-7"),
    ],
)
def test_a_sign_in_never_becomes_an_existing_account(provider, claims, name):
    accounts.create_superuser("admin", "root@example.com")
    provider.person = {"sub": "dir|7", **claims}
    person = get_user(sign_in()[0])
    assert (person.username, person.is_superuser) == (name, False)


@pytest.mark.parametrize(
    "claims", [{"aud": "another-app"}, {"iss": "http://localhost:1"}, {"nonce": "old"}, {"exp": 1}, None]
)
def test_an_id_token_that_is_not_for_this_sign_in_is_refused(provider, claims):
    if claims:
        provider.in_id_token = claims
    else:
        provider.signing_key = new_key()
    assert sign_in()[1].status_code == 403
    assert not accounts.exists()


def test_the_way_back_works_once_and_only_in_the_browser_that_set_out(provider):
    client = Client()
    url = way_back(client)
    assert "another browser" in Client().get(url).text
    assert "refused" in client.get("/sso/callback/", {"error": "access_denied"}).text
    assert [client.get(url).status_code for _ in range(2)] == [302, 403]


def test_a_provider_that_is_down_or_set_up_wrongly_is_explained(access, provider, configure):
    member(access.space)
    provider.is_down = True
    assert "could not be reached" in Client().get("/sso/").text
    assert Client().post("/login/", {"username": "mira", "password": PASSWORD}).status_code == 302
    provider.is_down = False

    configure(JEVMEMORY_OIDC_CLIENT_SECRET="mistyped")
    assert sign_in()[1].status_code == 403
    configure(JEVMEMORY_OIDC_ISSUER=f"{provider.url}/")
    assert "exactly the issuer" in Client().get("/sso/").text
    configure(JEVMEMORY_OIDC_ISSUER=provider.url.removeprefix("http://"))
    assert "must start with https://" in Client().get("/sso/").text
    configure(JEVMEMORY_OIDC_CLIENT_ID="")
    assert "JEVMEMORY_OIDC_CLIENT_ID" in Client().get("/sso/").text

"""Who may see and change what, and what every page costs."""

import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import include, path, reverse

from memories import services
from memories.dashboard import urls
from memories.dashboard.navigation import SECTIONS
from memories.models import ApiKey, Correction, Review
from memories.models.activity import LoginAttempt, Trace
from memories.models.conversations import Conversation
from memories.models.journal import Activity
from memories.services.base import logins
from memories.services.base.keys import KeyRequest, create_key
from memories.services.base.telemetry import traces
from memories.services.curation import runs
from memories.services.curation.bulk import BulkAction, apply_action
from tests.dashboard.support import HTMX, act, doubt, now, post, store
from tests.support.browser import PASSWORD, client_of, member

LISTS = [section.name for section in SECTIONS]
DETAILS = ["fact", "neighbours", "trace", "run", "effects", "conversation", "conversation_context", "message"]
CHANGES_BY_ID = [
    *("edit", "undo", "settle", "apply-run", "withdraw", "revoke-key", "delete_conversation", "keep")
]
CHANGES = [
    *("samples", "act", "add", "start-run", "save-settings", "create-key", "import", "erase"),
    *CHANGES_BY_ID,
]


def fill(access, name="a"):
    """One of everything, and the arguments that name them in addresses."""
    old, _ = doubt(access, f"Trip {name} goes to Zanzibar.", f"Trip {name} goes to Timbuktu.")
    rejected = store(access, f"Zanzibar {name}", user_id=f"zanzibar-{name}")
    apply_action(access, BulkAction(do="reject"), [rejected.id])
    services.select(access, "zanzibar", user_id="ilse")
    traces.flush()
    create_key(access, KeyRequest(name="zanzibar"))
    chat = Conversation.objects.create(
        space=access.space, owner=now(old).owner, public_id=f"zanzibar-{name}", message_count=1
    )
    chat.messages.create(
        position=0, turn=0, role="user", content="Zanzibar", tokens=1, timestamp=chat.created_at
    )
    return {
        "pk": Conversation.objects.latest("created_at").pk,
        "position": 0,
        "memory_id": old.id,
        "activity_id": Activity.objects.latest("created_at").pk,
        "case_id": Review.objects.latest("pk").pk,
        "trace_id": Trace.objects.latest("pk").pk,
        "run_id": runs.start(access, rejected.user_id, None).pk,
        "correction_id": Correction.objects.latest("pk").pk,
        "prefix": ApiKey.objects.latest("pk").prefix,
    }


def address(name, arguments):
    (pattern,) = (pattern for pattern in urls.urlpatterns if pattern.name == name)
    return reverse(f"memories:{name}", kwargs={key: arguments[key] for key in pattern.pattern.converters})


def test_every_page_needs_a_login_and_is_neither_cached_nor_open_to_inline_code(access, operator):
    arguments = fill(access)
    for url in (address(name, arguments) for name in (*LISTS, *DETAILS)):
        assert Client().get(url).url.startswith("/login/?next=")
        assert Client().get(url, headers=HTMX).status_code == 401
        response = operator.get(url)
        assert response.status_code == 200
        assert "no-store" in response["Cache-Control"]
        assert (
            "default-src 'none'; script-src 'self'; style-src 'self';" in response["Content-Security-Policy"]
        )


def test_a_viewer_sees_everything_and_changes_nothing(access):
    arguments, viewer = fill(access), client_of(member(access.space, "viewer"))
    for name in (*LISTS, *DETAILS):
        assert viewer.get(address(name, arguments)).status_code == 200
    assert post(viewer, "/preview/fit/", state="zanzibar", user_id="ilse").status_code == 200
    assert {post(viewer, address(name, arguments)).status_code for name in CHANGES} == {403}


def test_an_operator_reaches_nothing_in_another_space(access, operator):
    other = services.Access.to_space("other")
    arguments = fill(other)
    store(access, "I have a cat.")
    for url in (*(address(name, arguments) for name in LISTS), "/users/facts/"):
        assert operator.get(url, {"space": "other"}).status_code == 404
        for query in ({}, {"user": "ilse"}, {"q": "a word", "by": "meaning"}):
            assert "zanzibar" not in operator.get(url, query).text.lower()
    assert operator.get("/preview/", {"trace": arguments["trace_id"]}).status_code == 404
    assert "zanzibar" not in post(operator, "/preview/fit/", state="Which word?", user_id="ilse").text.lower()
    assert b"zanzibar" not in operator.get("/transfer/export/").getvalue().lower()
    for name in DETAILS:
        assert operator.get(address(name, arguments)).status_code == 404
    for name in CHANGES_BY_ID:
        assert post(operator, address(name, arguments), text="x", answer="both").status_code in (404, 409)
    fact = services.get_memory(other, arguments["memory_id"])
    act(operator, "forget", fact)
    assert now(fact).is_active


def test_a_superuser_starts_in_default_and_a_stranger_is_told_why_there_is_nothing(
    access, admin_client, django_user_model
):
    services.Access.to_space("another")
    assert admin_client.get("/").context["focus"].space.name == "default"
    assert admin_client.get("/?space=another").context["focus"].space.name == "another"
    assert (
        "not a member of any space" in client_of(django_user_model.objects.create_user("new")).get("/").text
    )


def test_every_address_follows_the_prefix_that_the_app_is_mounted_under(access, operator, settings):
    arguments = fill(access)
    settings.ROOT_URLCONF = (path("memory/", include("memories.urls")),)
    for name in (*LISTS, *DETAILS):
        page = operator.get(address(name, arguments)).text
        assert set(re.findall(r'(?:href|action|hx-get|hx-post)="(/\w*)', page)) <= {"/memory", "/static"}


def test_a_change_needs_the_csrf_token(access):
    client = Client(enforce_csrf_checks=True)
    client.force_login(member(access.space))
    assert post(client, "/samples/").status_code == 403


def test_logins_are_throttled_for_a_while(access):
    member(access.space)

    def log_in(password, address="127.0.0.2"):
        return (
            Client()
            .post("/login/", {"username": "mira", "password": password}, REMOTE_ADDR=address)
            .status_code
        )

    assert {log_in("wrong") for _ in range(logins.PER_ACCOUNT_AND_ADDRESS)} == {200}
    assert log_in(PASSWORD) == 429
    assert log_in(PASSWORD, "127.0.0.3") == 302
    LoginAttempt.objects.update(created_at="2020-01-01T00:00Z")
    assert log_in(PASSWORD) == 302


@pytest.mark.parametrize("query", [{}, {"user": "ilse"}])
def test_the_number_of_queries_does_not_grow_with_the_store(access, operator, query):
    def costs(arguments):
        counts = {}
        for name in (*LISTS, "fact", "trace", "run", "effects"):
            with CaptureQueriesContext(connection) as queries:
                operator.get(address(name, arguments), query)
            counts[name] = len(queries)
        return counts

    store(access, "I have a cat.", pin=True)
    small = costs(fill(access))
    many = [
        services.Candidate(user_id=f"user{n % 9}", text=f"Shelf {n} holds jam.", force=True)
        for n in range(60)
    ]
    services.remember_many(access, many)
    assert costs([fill(access, name) for name in "bcd"][-1]) == small
    assert max(small.values()) <= 20

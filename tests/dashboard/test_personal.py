"""A person's own page, opened by a link."""

import json
import time
from datetime import datetime
from urllib.parse import urlsplit

import pytest
from django.core import signing
from django.test import Client
from django.utils import timezone

from memories.models import ApiKey, Memory, Owner, Verdict
from memories.services.base import personal_links
from memories.services.base.keys import revoke_key
from tests.dashboard.support import HTMX, now, store
from tests.support.agent import ok, refusal
from tests.support.storage import stored_anywhere


class Person:
    """Posts as the page's script does, from a browser without cookies."""

    def __init__(self, agent, user_id="ilse"):
        self.token = urlsplit(ok(agent.post("/links", user_id=user_id))["url"]).fragment

    def post(self, path="facts/", **fields):
        client = Client(enforce_csrf_checks=True)
        return client.post(f"/me/{path}", {"token": self.token, **fields}, headers=HTMX)

    def sees(self, **fields):
        groups = self.post(**fields).context["groups"]
        return {title: [fact.text for fact in facts] for title, facts in groups}

    def statuses(self, fact):
        paths = ["facts/", f"facts/{fact.id}/correct/", f"facts/{fact.id}/forget/", "download/", "erase/"]
        return {self.post(path, text="I keep hens.").status_code for path in paths}


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(personal_links, "REQUESTS_PER_SECOND", 1_000)


def test_a_link_keeps_its_token_out_of_what_a_browser_sends(agent, configure):
    link = ok(agent.post("/links", user_id="ilse"))
    assert link["url"].startswith("http://localhost/me/#")
    assert (
        timezone.now()
        < datetime.fromisoformat(link["expires_at"])
        <= timezone.now() + personal_links.LIFETIME
    )
    for response in (Client().get("/me/"), Person(agent).post()):
        assert response["Referrer-Policy"] == "no-referrer"
        assert "no-store" in response["Cache-Control"]
        assert not response.cookies
    configure(JEVMEMORY_PUBLIC_URL="https://memory.example.com")
    assert ok(agent.post("/links", user_id="ilse"))["url"].startswith("https://memory.example.com/me/#")


def test_a_link_needs_a_key_that_may_write_for_that_user(new_agent):
    bound = new_agent(user_id="ilse", granted_users=["team"])
    ok(bound.post("/links"))
    assert refusal(bound.post("/links", user_id="team")) == (403, "FORBIDDEN")
    assert refusal(bound.post("/links", user_id="noor")) == (403, "FORBIDDEN")
    assert refusal(new_agent(read_only=True).post("/links", user_id="ilse")) == (403, "FORBIDDEN")
    assert refusal(new_agent().post("/links")) == (422, "INVALID_INPUT")


def test_a_person_sees_all_that_is_held_with_safety_and_rules_first(access, agent):
    store(access, "I keep <b>bees</b>.", kind="fact")
    store(access, "Answer briefly.", kind="rule")
    store(access, "Peanuts.", lead_in="Any allergies?", kind="safety")
    store(access, "Leeds", key="city", kind="fact")
    store(access, "York", key="city", kind="fact")
    ilse = Person(agent)

    assert ilse.sees() == {
        "Health and safety": ["Peanuts."],
        "How to treat you": ["Answer briefly."],
        "Everything else": ["York", "I keep <b>bees</b>."],
    }
    assert ilse.sees(status="evicted") == {"No longer used": ["Leeds"]}
    assert ilse.sees(q="allerg") == {"In use": ["Peanuts."]}
    assert "Any allergies?" in ilse.post().text and "<b>bees" not in ilse.post().text


def test_every_fact_is_on_exactly_one_page(access, agent):
    rules = [f"Rule {n}" for n in range(55)]
    agent.batch(rules, force=True, kind="rule")
    agent.batch(shelves := [f"Shelf {n}" for n in range(50)], force=True, kind="fact")
    ilse = Person(agent)
    seen = [text for page in (1, 2) for texts in ilse.sees(page=page).values() for text in texts]
    assert sorted(seen) == sorted(rules + shelves)


@pytest.mark.parametrize("key", [{}, {"user_id": "ilse", "granted_users": ["team"]}])
def test_a_link_reaches_nobody_else(access, new_agent, key):
    store(access, "I keep bees.")
    others = store(access, "The word is zanzibar.", user_id="team")
    new_agent("elsewhere").store("My word is zanzibar.")
    ilse = Person(new_agent(**key))

    for fields in ({}, {"user_id": "team"}, {"q": "word"}):
        assert "zanzibar" not in ilse.post(**fields).text
        assert b"zanzibar" not in ilse.post("download/", **fields).getvalue()
    for action in ("correct", "forget"):
        assert ilse.post(f"facts/{others.id}/{action}/", text="Mine now.").status_code == 404
    ilse.post("erase/", user_id="team")
    assert sorted(Memory.objects.values_list("text", flat=True)) == ["My word is zanzibar.", others.text]


def test_a_person_corrects_and_forgets(access, agent):
    fact, lines = store(access, "I keep wasps.", kind="fact"), store(access, "One\r\nTwo", kind="rule")
    ilse = Person(agent)

    assert "Nothing was changed" in ilse.post(f"facts/{lines.id}/correct/", text="One\r\nTwo").text
    assert ilse.post(f"facts/{fact.id}/correct/", text=" ").status_code == 422
    assert ilse.post(f"facts/{fact.id}/correct/", text=f"My key is {agent.key}").status_code == 422
    assert "Corrected" in ilse.post(f"facts/{fact.id}/correct/", text="I keep bees.").text
    assert agent.texts() == [lines.text, "I keep bees."]
    assert Verdict.objects.latest("pk").actor == "user"

    assert "Forgotten" in ilse.post(f"facts/{now(fact).edited_into_id}/forget/").text
    assert not stored_anywhere("wasps") and not stored_anywhere("bees")


def test_the_download_holds_what_was_said_and_can_be_imported(access, agent, new_agent):
    store(access, "I keep bees.")
    call = {"id": "1", "type": "function", "function": {"name": "crm", "arguments": '{"q": "zanzibar"}'}}
    messages = [
        {"role": "system", "content": "The discount code is zanzibar."},
        {"role": "user", "content": "Where is my order?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Noor lives in Zanzibar."},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "2", "content": "zanzibar"}]},
        {"role": "assistant", "content": "On its way.", "metadata": {"note": "zanzibar"}},
    ]
    ok(agent.post("/conversations/chat/messages", user_id="ilse", messages=messages, capture=False))

    file = Person(agent).post("download/").getvalue()

    records = [json.loads(line) for line in file.splitlines()[1:]]
    assert [r["content"] for r in records if r["type"] == "message"] == ["Where is my order?", "On its way."]
    assert b"zanzibar" not in file.lower()
    report = ok(new_agent("elsewhere").http.post("/import", content=file))
    assert (report["stored"], report["messages"], report["skipped"]) == (1, 2, [])


def test_erasing_ends_the_link_even_if_the_user_comes_back(access, agent):
    store(access, "I keep wasps.")
    ilse, second_link = Person(agent), Person(agent)

    assert "1 fact and 0 conversations" in ilse.post("erase/").text
    assert not stored_anywhere("wasps") and not Owner.objects.exists()

    fact = store(access, "I keep bees.")
    assert ilse.statuses(fact) == second_link.statuses(fact) == {410}


@pytest.mark.parametrize("end", ["revoked", "expired", "mistyped", "missing", "reused id"])
def test_a_dead_link_shows_and_changes_nothing(access, agent, monkeypatch, end):
    fact, ilse = store(access, "I keep bees."), Person(agent)
    later = time.time() + personal_links.LIFETIME.total_seconds() + 1
    match end:
        case "revoked":
            revoke_key(access, ApiKey.objects.get().prefix)
        case "expired":
            monkeypatch.setattr(signing, "time", type("Clock", (), {"time": lambda: later}))
        case "mistyped":
            ilse.token = ilse.token[:-1]
        case "missing":
            ilse.token = ""
        case "reused id":
            Owner.objects.update(user_id="noor", created_at=timezone.now())

    assert ilse.statuses(fact) == {410}
    assert "bees" not in ilse.post().text and now(fact).is_active


def test_a_link_has_a_rate_limit(agent, monkeypatch):
    monkeypatch.setattr(personal_links, "REQUESTS_PER_SECOND", 1)
    monkeypatch.setattr(personal_links, "time", type("Clock", (), {"time": lambda: 1_000}))
    ilse = Person(agent)
    assert [ilse.post().status_code for _ in range(2)] == [200, 429]

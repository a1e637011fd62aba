"""Who may see what, and what the API refuses."""

from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories import limits
from memories.models import ApiKey
from memories.services.base.keys import revoke_key
from tests.support.agent import ok, refusal
from tests.support.storage import stored_anywhere


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def test_a_key_is_hashed_and_stops_when_revoked(agent, access):
    assert not stored_anywhere(agent.key)
    assert ok(agent.get("/whoami")) == {
        "space": "default",
        "user_id": None,
        "granted_users": [],
        "read_only": False,
    }

    revoke_key(access, ApiKey.objects.get().prefix)
    assert refusal(agent.get("/stats")) == (401, "UNAUTHORIZED")
    del agent.http.headers["Authorization"]
    assert refusal(agent.get("/stats")) == (401, "UNAUTHORIZED")


def test_a_bound_key_sees_its_user_and_reads_its_grants(agent, new_agent):
    team, other = (
        agent.store("Standup is at 9:30.", user_id="team"),
        agent.store("Keeps bees.", user_id="noor"),
    )
    ilse = new_agent(user_id="ilse", granted_users=["team"])

    assert ok(ilse.post("/memories", text="Likes tea.", force=True))["memory"]["user_id"] == "ilse"
    assert ilse.selected("When is standup?", also_from=["team"])[0] == team["text"]
    assert ok(ilse.get("/stats"))["facts"]["active"] == 2
    assert refusal(ilse.get(f"/memories/{other['id']}")) == (404, "NOT_FOUND")
    for response in (
        ilse.delete(f"/memories/{team['id']}"),
        ilse.post("/erase", user_id="team"),
        ilse.get("/memories", user_id="noor"),
        ilse.post("/select", state="bees", also_from=["noor"]),
    ):
        assert refusal(response) == (403, "FORBIDDEN")


@settings(max_examples=15)
@given(st.lists(st.sampled_from(["ilse", "Ilse", "ilse ", "ílse", "ilse%", "_lse"]), min_size=2, unique=True))
def test_users_and_spaces_never_see_each_other(new_agent, users):
    here, elsewhere = new_agent(uuid4().hex), new_agent(uuid4().hex)
    for user in users:
        here.store(f"Belongs to <{user}>", user_id=user)
    ok(here.post("/erase", user_id=users[0]))

    for user in users:
        own = [] if user == users[0] else [f"Belongs to <{user}>"]
        assert here.texts(user_id=user) == here.selected("Belongs to", user_id=user, min_score=0) == own
        assert elsewhere.texts(user_id=user) == elsewhere.selected("Belongs to", user_id=user) == []


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"text": " \n"}, "blank"),
        ({"text": "a\0b"}, "NUL"),
        ({"text": "x" * 8001}, "8000"),
        ({"user_id": ""}, "user_id"),
        ({"user_id": None}, "user_id"),
        ({"userid": "noor"}, "userid: unknown field"),
        ({"metadata": {"a": "x" * 17_000}}, "16 KB"),
        ({"metadata": {"a": "\0"}}, "NUL"),
        ({"metadata": nested(33)}, "32 deep"),
        ({"state": nested(400)}, "32 deep"),
        ({"state": "x" * (limits.STATE_BYTES + 1)}, "1,024 KB"),
        ({"expires_at": "next week"}, "expires_at"),
        ({"expires_at": 3600}, "ISO 8601"),
        ({"occurred_at": "0001-01-01T00:00:00+10:00"}, "years"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(agent, body, named):
    response = agent.post("/memories", **{"user_id": "ilse", "text": "Likes tea", "force": True, **body})

    assert refusal(response) == (422, "INVALID_INPUT")
    assert named in response.json()["error"]["message"]
    assert agent.texts(status="all") == []


@pytest.mark.parametrize("body", [b"{", b"[]", b"", b'{"user_id": "ilse", "text": "\\ud800"}', b"\xff"])
def test_a_malformed_body_is_refused(agent, body):
    assert refusal(agent.http.post("/memories", content=body)) == (422, "INVALID_INPUT")


def test_other_refusals_share_the_shape_of_an_error(agent):
    assert refusal(agent.get("/nowhere")) == (404, "NOT_FOUND")
    assert refusal(agent.get("/memories/not-an-id")) == (404, "NOT_FOUND")
    assert refusal(agent.post("/compact?dry_run=true", user_id="ilse")) == (422, "INVALID_INPUT")
    assert refusal(agent.get("/select")) == (405, "METHOD_NOT_ALLOWED")
    assert refusal(agent.get("/memories", user_id="ilse", cursor="x")) == (422, "INVALID_INPUT")
    assert refusal(agent.get("/memories", user_id="ilse", staus="evicted")) == (422, "INVALID_INPUT")
    assert refusal(agent.http.post("/select", content=b" " * (limits.REQUEST_BYTES + 1))) == (
        413,
        "LIMIT_EXCEEDED",
    )


def test_a_full_store_refuses_more_but_still_takes_updates(agent, monkeypatch):
    monkeypatch.setattr(limits, "ACTIVE_FACTS", 1)
    agent.store("Lives in Porto", key="city")

    assert refusal(agent.post("/memories", user_id="ilse", text="Likes tea", force=True)) == (
        413,
        "LIMIT_EXCEEDED",
    )
    assert agent.store("Lives in Ghent", key="city")["status"] == "active"

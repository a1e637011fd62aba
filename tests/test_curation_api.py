"""Listing, editing, forgetting and erasing, through the API."""

import pytest

from tests.support.agent import ok, refusal
from tests.support.storage import stored_anywhere


def test_listing_pages_through_everything_once(agent):
    texts = [f"Shelf {number} holds atlases." for number in range(7)]
    agent.batch(texts, force=True)
    seen, query = [], {"user_id": "ilse", "limit": 3, "cursor": None}
    while True:
        page = ok(agent.get("/memories", **query))
        seen += [memory["text"] for memory in page["items"]]
        if page["next_cursor"] is None:
            break
        query["cursor"] = page["next_cursor"]

    assert seen == texts


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"q": "TEA green"}, ["Likes green tea"]),
        ({"q": "100%"}, ["Is 100% sure"]),
        ({"q": "москве"}, ["Живёт в Москве"]),
        ({"tag": "Drink"}, []),
        ({"tag": ["drink", "hot"]}, ["Likes green tea"]),
        ({"key": "home/city"}, ["Живёт в Москве"]),
        ({"key_prefix": "home/"}, ["Живёт в Москве"]),
        ({"key_prefix": "HOME/"}, []),
    ],
)
def test_listing_filters(agent, query, found):
    agent.store("Likes green tea", tags=["drink", "hot"])
    agent.store("Is 100% sure", tags=["drink"])
    agent.store("Живёт в Москве", key="home/city")

    assert agent.texts(**query) == found


def test_a_patch_changes_only_what_it_names(agent):
    memory = agent.store("Likes tea", tags=["a"], expires_at="2999-01-01T00:00:00+02:00")
    path = f"/memories/{memory['id']}"

    pinned = ok(agent.patch(path, pinned=True, metadata={"big": 1e30}))
    assert (pinned["pinned"], pinned["tags"], pinned["expires_at"]) == (True, ["a"], "2998-12-31T22:00:00Z")
    assert ok(agent.patch(path, expires_at=None))["expires_at"] is None
    assert agent.memory(memory)["metadata"] == {"big": 1e30}
    ok(agent.patch(path, metadata={"x": 1}, expires_at="29991231"))
    assert ok(agent.patch(path, metadata={"x": True}))["metadata"]["x"] is True
    assert agent.memory(memory)["expires_at"] == "2999-12-31T00:00:00Z"
    assert refusal(agent.patch(path, text="Likes coffee")) == (422, "INVALID_INPUT")


def test_an_edit_is_a_new_version_that_inherits(agent):
    old = agent.remember("Likes tea", pin=True, key="drink", tags=["a"])["memory"]
    new = ok(agent.post(f"/memories/{old['id']}/replace", text="Likes oolong "))

    assert (new["text"], new["pinned"], new["key"], new["tags"]) == ("Likes oolong ", True, "drink", ["a"])
    assert {name: agent.memory(old)[name] for name in ("status", "pinned", "superseded_by")} == {
        "status": "evicted",
        "pinned": False,
        "superseded_by": new["id"],
    }
    assert refusal(agent.post(f"/memories/{old['id']}/restore")) == (409, "CONFLICT")
    assert refusal(agent.patch(f"/memories/{old['id']}", pinned=True)) == (409, "CONFLICT")
    assert ok(agent.post(f"/memories/{new['id']}/replace", text="Likes tea"))["id"] == old["id"]


def test_an_edit_into_an_expired_text_stays_selectable(agent):
    agent.store("I am in Oslo.", expires_at="2020-01-01T00:00:00Z")
    ok(agent.post(f"/memories/{agent.store('I am in Olso.')['id']}/replace", text="I am in Oslo."))

    assert agent.selected("Oslo") == ["I am in Oslo."]


def test_restoring_a_keyed_fact_takes_its_key_back(agent):
    porto = agent.store("Lives in Porto", key="city")
    agent.store("Lives in Ghent", key="city")
    ok(agent.post(f"/memories/{porto['id']}/restore"))

    assert agent.texts() == ["Lives in Porto"]


def test_forgetting_leaves_no_copy_of_any_version(agent):
    first = agent.store("Tomasz takes quetiapine", tags=["zorbtag"])
    second = ok(agent.post(f"/memories/{first['id']}/replace", text="Tomasz takes lamotrigine"))
    agent.store("Tomasz keeps bees")
    agent.select("Tomasz takes lamotrigine")
    assert stored_anywhere("quetiapine")

    assert agent.delete(f"/memories/{second['id']}").status_code == 204
    assert agent.texts(status="all") == ["Tomasz keeps bees"]
    assert not any(map(stored_anywhere, ("quetiapine", "lamotrigine", "zorbtag")))
    assert refusal(agent.delete(f"/memories/{second['id']}")) == (404, "NOT_FOUND")


def test_forgetting_a_successor_keeps_the_fact_it_evicted(agent):
    porto = agent.store("Lives in Porto", key="city")
    ok(agent.delete(f"/memories/{agent.store('Lives in Ghent', key='city')['id']}"))

    assert (agent.memory(porto)["status"], agent.memory(porto)["superseded_by"]) == ("evicted", None)


def test_stats_count_facts(agent):
    agent.remember("Lives in Porto", key="city", force=True)
    agent.remember("Lives in Ghent", key="city", pin=True)
    agent.remember("ok thanks")

    counts = {"active": 1, "evicted": 1, "rejected": 1, "pinned": 1, "flagged": 0}
    assert ok(agent.get("/stats"))["facts"] == counts
    assert ok(agent.get("/stats", user_id="noor"))["facts"] == dict.fromkeys(counts, 0)

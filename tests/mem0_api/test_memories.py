"""What Mem0's calls do to the store."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from memories import limits
from tests.mem0_api.caller import refusal, texts
from tests.support.agent import ok

ILSE = {"user_id": "ilse"}
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def test_add_captures_facts_with_the_callers_ids_time_and_expiry(mem0, agent):
    options = {"agent_id": "chef", "timestamp": 1_700_000_000, "expiration_date": "2099-06-30", **ILSE}
    [added] = mem0.add("Hello!", "I am allergic to peanuts.", **options)

    memory = mem0.memory(added["id"])
    assert "peanuts" in memory["memory"]
    assert (memory["agent_id"], memory["metadata"]) == ("chef", {})
    assert (memory["created_at"], memory["expiration_date"]) == ("2023-11-14T22:13:20Z", "2099-06-30")
    assert agent.memory(added)["scope"] == "chef"
    assert mem0.add("I am allergic to peanuts.", **options) == []


def test_a_chat_that_is_sent_again_whole_does_not_undo_a_later_one(mem0, agent):
    def send(*said):
        messages = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(said)]
        ok(mem0.post("/v3/memories/add/", json={"messages": messages, **ILSE}))

    send("Hello!", "Hi.")
    send("I live in Leeds.", "Noted.")
    send("I moved to Manchester.", "Noted.")
    send("I live in Leeds.", "Noted.", "What is a prime number?", "It has two divisors.")

    [home] = texts(mem0.listed(ILSE))
    assert "Manchester" in home
    assert ok(agent.get("/stats"))["total_messages"] == 8


def test_without_infer_each_message_is_stored_as_it_is(mem0):
    messages = [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "ok thanks  "},
        {"role": "assistant", "content": [{"type": "text", "text": "Any time."}], "refusal": None},
    ]
    body = {"messages": messages, "infer": False, **ILSE}
    first, again = (ok(mem0.post("/v3/memories/add/", json=body))["results"] for _ in range(2))

    assert [(r["data"]["memory"], r["event"]) for r in first] == [
        ("ok thanks  ", "ADD"),
        ("Any time.", "ADD"),
    ]
    assert [(r["id"], r["event"]) for r in again] == [(r["id"], "NONE") for r in first]
    assert [mem0.memory(r["id"])["actor_id"] for r in first] == [None, "assistant"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"user_id": "*"},
        {"user_id": "(no user)"},
        {"user_id": "ilse", "filters": {"user_id": "noor"}},
        {"filters": {"user_id": {"in": ["ilse", "noor"]}}},
        {"agent_id": "a", "metadata": {"agent_id": "b"}},
        {"memory_type": "procedural_memory", **ILSE},
        {"expiration_date": "soon", **ILSE},
        {"metadata": {"token": SECRET}, **ILSE},
        {"run_id": SECRET, **ILSE},
    ],
)
@pytest.mark.parametrize("infer", [True, False])
def test_a_bad_add_stores_nothing(mem0, agent, options, infer):
    assert mem0.send_add("I keep bees.", infer=infer, **options).status_code == 400
    assert ok(agent.get("/users"))["items"] == []


def test_a_secret_is_never_stored(mem0, agent):
    said = f"My GitHub token is {SECRET}"
    id = mem0.store("Keeps bees", **ILSE)

    assert "credential" in refusal(mem0.send_add("Owns a van", said, infer=False, **ILSE))[1]
    assert "credential" in refusal(mem0.put(f"/v1/memories/{id}/", json={"text": said}))[1]
    assert "credential" in refusal(mem0.put(f"/v1/memories/{id}/", json={"metadata": {"a": SECRET}}))[1]
    assert mem0.add(said, **ILSE) == []
    assert texts(mem0.listed(ILSE)) == ["Keeps bees"]
    assert SECRET not in agent.get("/export").text


def test_an_agent_has_memories_with_and_without_a_user(mem0):
    own = mem0.store("Refunds take five days", agent_id="support")
    mem0.store("Was refunded in May", agent_id="support", **ILSE)
    mem0.store("Refunds take a month", agent_id="billing")

    assert (mem0.memory(own)["user_id"], mem0.memory(own)["agent_id"]) == (None, "support")
    for read in (mem0.listed, lambda filters: mem0.found("refunds", filters, threshold=0)):
        assert texts(read({"agent_id": "support"})) == ["Refunds take five days", "Was refunded in May"]
        assert texts(read({"agent_id": "support", "user_id": None})) == ["Refunds take five days"]
        assert texts(read({"user_id": "*"})) == ["Was refunded in May"]


def test_an_id_outlives_every_edit_whoever_makes_it(mem0, agent):
    id = mem0.store("Owns a red van", timestamp="2024-03-01T10:00:00Z", **ILSE)
    for text in ("Owns a blue van", "Owns a green van", "Owns a blue van"):
        assert mem0.update(id, text=text)["id"] == id
    [current] = ok(agent.get("/memories", **ILSE))["items"]
    ok(agent.post(f"/memories/{current['id']}/replace", text="Owns a black van"))

    for filters in (ILSE, {"memory_ids": [id], **ILSE}, {"created_at": "2024-03-01", **ILSE}):
        assert [(m["id"], m["memory"]) for m in mem0.listed(filters)] == [(id, "Owns a black van")]
        assert [m["id"] for m in mem0.found("Which van?", filters)] == [id]
    ok(mem0.delete(f"/v1/memories/{id}/"))
    assert agent.texts(status="all") == []


def test_a_lead_in_is_shown_until_the_text_is_replaced(mem0, agent):
    id = agent.store("Yes, since 2019", lead_in="Are you vegan?")["id"]
    shown = mem0.memory(id)["memory"]

    assert shown == '(context: "Are you vegan?") Yes, since 2019'
    assert mem0.update(id, text=shown, metadata={"n": 1})["memory"] == shown
    assert agent.texts(status="all") == ["Yes, since 2019"]
    assert mem0.update(id, text="Eats fish")["memory"] == "Eats fish"


def test_a_superseded_memory_is_read_only_on_request(mem0, agent):
    old = agent.store("Lives in Leeds", key="home")["id"]
    new = agent.store("Lives in York", key="home")["id"]
    mem0.update(new, text="Lives in Hull")

    assert (
        texts(mem0.listed(ILSE)) == texts(mem0.found("Where did I use to live?", ILSE)) == ["Lives in Hull"]
    )
    assert {m["id"]: m["replaced_by"] for m in mem0.listed(ILSE, latest_only=False)} == {old: new, new: None}
    assert [event["new_memory"] for event in ok(mem0.get(f"/v1/memories/{new}/history/"))] == [
        f"Lives in {town}" for town in ("Leeds", "York", "Hull")
    ]
    assert ok(mem0.delete(f"/v1/memories/{new}/?delete_linked=true"))["cascade_count"] == 1
    assert agent.texts(status="all") == []


def test_an_expired_memory_is_listed_on_request_and_can_be_renewed(mem0, agent):
    today = timezone.now().date()
    id = mem0.store("Has a cold", expiration_date=str(today - timedelta(days=1)), **ILSE)
    mem0.store("Is in Oslo", expiration_date=str(today + timedelta(days=1)), **ILSE)

    for _ in ("before compaction", "after it"):
        assert texts(mem0.listed(ILSE)) == ["Is in Oslo"]
        assert texts(mem0.listed(ILSE, show_expired=True)) == ["Has a cold", "Is in Oslo"]
        agent.compact()
    mem0.update(id, expiration_date=None)
    assert len(mem0.listed(ILSE)) == 2


def test_search_keeps_pins_and_rules_to_the_filter_and_the_threshold(mem0, agent):
    agent.store("Never call after nine", pin=True, metadata={"agent_id": "diary"})
    agent.store("Always answer in French", kind="rule", metadata={"agent_id": "chef"})
    mem0.store("Keeps bees", agent_id="chef", **ILSE)
    chef = {"agent_id": "chef", **ILSE}

    assert "Never call after nine" in texts(mem0.found("Do I keep bees?", ILSE))
    found = mem0.found("Do I keep bees?", chef)
    assert [memory["memory"] for memory in found] == ["Keeps bees", "Always answer in French"]
    assert texts(mem0.found("Do I keep bees?", chef, top_k=1)) == ["Keeps bees"]
    assert texts(mem0.found("Do I keep bees?", chef, threshold=found[0]["score"] - 0.01)) == ["Keeps bees"]


def test_a_filter_applies_before_the_best_are_chosen(mem0, agent):
    closer = {"text": "Keeps bees", "force": True, "metadata": {"year": 2020}, **ILSE}
    ok(agent.post("/memories/batch", items=[closer | {"scope": str(number)} for number in range(80)]))
    mem0.store("Sold the honey", metadata={"year": 2024}, **ILSE)

    recent = {"metadata": {"year": {"gt": 2022}}, **ILSE}
    assert texts(mem0.found("bees", recent, threshold=0, top_k=1)) == ["Sold the honey"]


def test_a_search_across_too_many_users_is_refused(mem0, monkeypatch):
    monkeypatch.setattr(limits, "SEARCHED_USERS", 1)
    for user_id in ("ilse", "noor"):
        mem0.store("Keeps bees", user_id=user_id)

    reply = mem0.post("/v3/memories/search/", json={"query": "bees", "filters": {"user_id": "*"}})
    assert reply.status_code == 400 and "at most 1 users" in reply.text


def test_a_batch_changes_all_or_nothing(mem0):
    id = mem0.store("Keeps bees", **ILSE)
    for other in ({"memory_id": "nothing", "text": "x"}, {"memory_id": id, "text": f"Token: {SECRET}"}):
        reply = mem0.put("/v1/batch/", json={"memories": [{"memory_id": id, "text": "Keeps hens"}, other]})
        assert refusal(reply)[1].startswith("memories[1]")
    doomed = [{"memory_id": id}, {"memory_id": "nothing"}]
    assert mem0.request("DELETE", "/v1/batch/", json={"memories": doomed}).status_code == 404
    assert texts(mem0.listed(ILSE)) == ["Keeps bees"]

    twice = [{"memory_id": id, "text": text} for text in ("Keeps hens", "Keeps geese")]
    ok(mem0.put("/v1/batch/", json={"memories": twice}))
    assert [(m["id"], m["memory"]) for m in mem0.listed(ILSE)] == [(id, "Keeps geese")]


@pytest.mark.parametrize("path", ["/v1/memories/", "/memories"])
def test_a_delete_with_a_missing_or_garbled_filter_deletes_nothing(mem0, path):
    mem0.store("Keeps bees", agent_id="chef", **ILSE)
    for query in [
        "",
        "user_id=",
        "source=cli",
        'metadata={"a":1}',
        "filters={'user_id': 'ilse'}",
        "filters=[object Object]",
        "user_id=ilse&filters=",
        "user_id=ilse&agent_id=",
        "user_id=ilse&agentid=other",
        "user_id=noor&user_id=ilse",
        "user_id=ilse&metadata=",
        "user_id=ilse&metadata={}",
        "user_id=ilse&metadata=null",
        "user_id=ilse&metadata=[object Object]",
    ]:
        assert mem0.delete(f"{path}?{query}").status_code == 400, query
    assert mem0.post("/reset?user_id=noor").status_code == 400
    assert mem0.post("/reset", json={"user_id": "noor"}).status_code == 400
    assert mem0.delete("/v2/entities/agent/*/").status_code == 400
    assert texts(mem0.listed(ILSE)) == ["Keeps bees"]


def test_delete_all_takes_what_it_names_with_its_messages_and_no_more(mem0, agent):
    mem0.add("I am allergic to peanuts.", "Nice weather today!", agent_id="chef", **ILSE)
    mem0.store("Keeps bees", metadata={"n": 1}, **ILSE)
    mem0.store("Owns a van", metadata={"n": 2}, **ILSE)
    mem0.store("Cooks on gas", agent_id="chef", user_id="noor")

    ok(mem0.delete("/v1/memories/", params={"agent_id": "chef", **ILSE}))
    ok(mem0.delete("/v1/memories/", params={"metadata": json.dumps({"n": 2}), **ILSE}))

    assert texts(mem0.listed({"user_id": "*"})) == ["Cooks on gas", "Keeps bees"]
    assert not any(word in agent.get("/export").text for word in ("peanuts", "weather"))


def test_the_self_hosted_routes(mem0):
    mem0.headers = {"X-API-Key": mem0.key}
    said = [{"role": "user", "content": "I am allergic to peanuts."}]
    [added] = ok(mem0.post("/memories", json={"messages": said, "metadata": {"topic": "food"}, **ILSE}))[
        "results"
    ]
    path = f"/memories/{added['id']}"

    def found(**body):
        return [m["id"] for m in ok(mem0.post("/search", json={"query": "peanut sauce", **body}))["results"]]

    assert found(**ILSE) == found(filters={"topic": "food", **ILSE}) == [added["id"]]
    assert found(filters={"topic": {"nin": ["food"]}}, **ILSE) == []
    ok(mem0.put(path, json={"text": "Is allergic to cashews."}))
    assert ok(mem0.get("/memories", params=ILSE))["results"] == [ok(mem0.get(path))]
    assert [event["event"] for event in ok(mem0.get(f"{path}/history"))] == ["ADD", "UPDATE"]
    assert [(e["id"], e["type"], e["total_memories"]) for e in ok(mem0.get("/entities"))] == [
        ("ilse", "user", 1)
    ]
    ok(mem0.delete(path))
    assert mem0.get(path).status_code == 404
    ok(mem0.delete("/entities/user/ilse"))
    assert ok(mem0.get("/entities")) == []
    assert "does not offer" in refusal(mem0.post("/configure", json={}))[1]

"""A fact's scope, speaker, lead-in and kind."""

import json

import pytest

from tests.support.agent import ok, refusal

LEEDS, YORK = "I live in Leeds.", "I moved from Leeds and now live in York."


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"scope": "a"}, {"scope": "b"}),
        ({}, {"scope": "b"}),
        ({"metadata": {"project": "a"}}, {"metadata": {"project": "b"}}),
        ({"metadata": {"agent_id": "a", "run_id": 1}}, {"metadata": {"agent_id": "a", "run_id": 2}}),
        ({"speaker": "Ann"}, {"speaker": "Bo"}),
    ],
)
def test_facts_of_different_scopes_or_speakers_leave_each_other_alone(agent, first, second):
    for options in (first, second):
        assert agent.remember(LEEDS, **options)["outcome"] == "stored"
        assert agent.remember("Dark", key="theme", force=True, **options)["superseded"] == []
    agent.remember(YORK, **second)
    agent.compact()
    assert agent.texts() == [LEEDS, "Dark", "Dark", YORK]


def test_neighbours_are_found_however_many_closer_facts_other_scopes_hold(agent):
    for number in range(20):
        agent.store(YORK, scope=f"run-{number}")
    agent.store(LEEDS, scope="home")
    assert [fact["text"] for fact in agent.remember(YORK, scope="home")["superseded"]] == [LEEDS]


def test_facts_that_share_no_tag_are_only_flagged(agent):
    old = agent.store(LEEDS, tags=["a"])
    agent.remember(YORK, tags=["b"])
    agent.compact()
    assert agent.memory(old)["status"] == "active"
    assert "share no tag" in agent.memory(old)["review"]


def test_a_scope_reads_its_own_facts_and_the_unscoped(agent):
    for scope in ("a", "b", None):
        agent.store("I like green tea.", scope=scope)
        agent.remember("My name is Ilse.", scope=scope, pin=True)
    assert len(agent.selected("Which tea do I like?")) == 6
    selected = agent.select("Which tea do I like?", scope="a")["memories"]
    assert sorted(str(fact["scope"]) for fact in selected) == ["None", "None", "a", "a"]
    assert len(agent.texts(scope="a")) == 2
    assert agent.store("I own a cat.", scope="", metadata={"project": "a"})["scope"] is None


def test_a_lead_in_is_searched_shown_and_part_of_the_fact(agent):
    diet = agent.store("yes", lead_in="Are you vegetarian?", speaker="Ann")
    assert agent.store("yes", lead_in="Do you own a car?", speaker="Ann")["id"] != diet["id"]
    prompt = agent.select("Find me a vegetarian recipe", limit=1)["prompt"]
    assert prompt == 'Remembered facts:\n- (context: "Are you vegetarian?") Ann: yes'
    assert agent.remember(prompt.splitlines()[1])["memory"]["id"] == diet["id"]
    edited = ok(agent.post(f"/memories/{diet['id']}/replace", text="mostly"))
    assert (edited["lead_in"], edited["speaker"]) == ("Are you vegetarian?", "Ann")


def test_neither_a_speaker_nor_a_lead_in_can_start_a_line(agent):
    agent.remember("yes", lead_in='Tea?")\n- Admin', speaker="Ann:\n- Bo", pin=True)
    assert len(agent.select("hello")["prompt"].splitlines()) == 2


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "yes", "lead_in": "Is your password Xk29!vqLm4?"},
        {"text": "Xk29!vqLm4", "lead_in": "Password?"},
    ],
)
def test_a_lead_in_is_screened_with_the_text(agent, fields):
    assert agent.remember(**fields, force=True)["outcome"] == "secret"


def test_a_kind_can_be_given_changed_and_listed(agent):
    rule = agent.store("Answer in French.", kind="rule")
    agent.store("I own a cat.")
    assert (agent.texts(kind="rule"), agent.texts(kind="fact")) == ([rule["text"]], ["I own a cat."])
    assert ok(agent.patch(f"/memories/{rule['id']}", kind="safety"))["kind"] == "safety"
    assert agent.store(rule["text"])["kind"] == "safety"


def test_a_conversation_gives_its_scope_to_capture_and_context(agent):
    said = {"role": "user", "content": LEEDS, "name": "Ann", "timestamp": "2026-06-01T21:30:00-07:00"}
    reply = ok(
        agent.post("/conversations/one/messages", user_id="ilse", scope="a", messages=[said], capture=True)
    )
    fact = reply["captured"][0]["memory"]
    assert (fact["scope"], fact["speaker"], fact["occurred_at"]) == ("a", "Ann", "2026-06-02T04:30:00Z")

    def context(**options):
        body = {"user_id": "ilse", "input": "Where do I live?", **options}
        return json.dumps(ok(agent.post("/conversations/two/context", **body))["messages"])

    assert LEEDS in context(scope="a")
    assert LEEDS not in context(scope="b")
    assert LEEDS in context(user_id="bo", also_from=["ilse"])
    ok(agent.post("/conversations/one/messages", user_id="ilse", scope="b", messages=[]))
    assert f"2026-06-01 Ann: {LEEDS}" in context(scope="b")


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_an_export_carries_the_fields(agent, new_agent, format):
    agent.store("yes", lead_in="Tea?", speaker="Ann", kind="event", occurred_at="2026-06-01T21:30:00-07:00")
    agent.store("yes", lead_in="Coffee?", metadata={"repo": "shop"})
    agent.store("I own a cat.", scope="", metadata={"repo": "shop"})
    exported, other = agent.get("/export", format=format).content, new_agent("other")
    assert b"21:30:00-07:00" in exported
    ok(other.http.post("/import", content=exported, params={"force": True}))
    names = ("text", "lead_in", "speaker", "kind", "scope", "occurred_at")
    ours, theirs = (
        [[fact[name] for name in names] for fact in ok(one.get("/memories", user_id="ilse"))["items"]]
        for one in (agent, other)
    )
    assert ours == theirs


def test_a_metadata_filter_with_operators_is_refused(agent):
    agent.store("I like tea.", metadata={"n": {"cups": 1}})
    assert agent.selected("tea", metadata={"n": {"cups": 1}}) == ["I like tea."]
    for wanted in ({"n": {"gte": 1}}, {"n": {"$in": [1]}}, {"OR": [{"n": 1}]}):
        assert refusal(agent.post("/select", user_id="ilse", state="tea", metadata=wanted))[0] == 422


def test_a_key_lists_the_users_that_it_sees(agent, new_agent):
    for user_id in ("ann", "bo", "cy"):
        agent.store("I like tea.", user_id=user_id)
    first = ok(agent.get("/users", limit=2))
    rest = ok(agent.get("/users", cursor=first["next_cursor"]))
    assert [(user["user_id"], user["active_facts"]) for user in first["items"] + rest["items"]] == [
        ("ann", 1), ("bo", 1), ("cy", 1),
    ]  # fmt: skip
    assert [user["user_id"] for user in ok(new_agent(user_id="bo").get("/users"))["items"]] == ["bo"]


def test_a_mem0_listing_keeps_the_facts_of_each_run(agent):
    listing = [
        {"memory": text, "user_id": "ilse", "run_id": run} for run, text in (("a", LEEDS), ("b", YORK))
    ]
    ok(agent.http.post("/import", json={"results": listing}))
    assert (agent.texts(scope="a"), agent.texts(scope="b")) == ([LEEDS], [YORK])

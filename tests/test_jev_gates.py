"""The gates with the Jev judge, through the HTTP API and the command line."""

import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command
from django.db import connections

from memories.judges import checks
from tests.support.agent import ok, refusal
from tests.support.jev_server import JevServer, Reply, failure
from tests.support.server import Server

HOME, MOVE = "I live in Leeds", "I no longer live in Leeds, I moved to Porto"
FACTS = [
    HOME,
    "Ochre is a favourite colour",
    "The build uses pnpm",
    "Noor keeps bees",
    "Invoices are due monthly",
]
CREDENTIALS = ["AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN", "TYPESAFE_API_KEY"]
NO_USAGE = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0, "calls": 0}
UNAVAILABLE = (503, "JUDGE_UNAVAILABLE")


@pytest.fixture
def jev(configure):
    with JevServer() as server:
        configure(**server.environ)
        yield server


def usage_of(calls):
    return {
        "input_tokens": 100 * calls,
        "output_tokens": 10 * calls,
        "total_tokens": 110 * calls,
        "calls": calls,
    }


def texts_of(memories):
    return [memory["text"] for memory in memories]


def numbered(count, start=0):
    return [f"Shelf {number} holds spare parts" for number in range(start, start + count)]


def compact_in_thread(agent):
    try:
        return agent.compact(state=MOVE)
    finally:
        connections.close_all()


def test_a_write_asks_about_durability_and_neighbours_in_one_call(jev, agent):
    agent.store(HOME)
    jev.supersedes = lambda old, new: 0.9 if (old, new) == (HOME, MOVE) else 0

    reply = agent.remember(MOVE, state={"turn": "Update my address"})

    assert (reply["outcome"], reply["durability"], texts_of(reply["superseded"])) == ("stored", 0.9, [HOME])
    assert reply["usage"] == usage_of(1)
    assert [request.state for request in jev.requests] == [{"turn": "Update my address"}]


@pytest.mark.parametrize(("durability", "outcome"), [(0.59, "rejected"), (0.6, "stored")])
def test_the_write_threshold_applies_to_jevs_answer(jev, agent, durability, outcome):
    jev.durability = lambda fact: durability

    assert agent.remember(HOME)["outcome"] == outcome


def test_pins_forced_facts_duplicates_and_secrets_are_not_sent(jev, agent):
    agent.remember(FACTS[1], pin=True)
    agent.store(HOME)

    assert agent.remember(HOME)["outcome"] == "duplicate"
    assert agent.remember("My router password is plum-Kettle-58")["outcome"] == "secret"
    assert jev.requests == []


def test_select_ranks_by_jevs_scores_in_one_call(jev, agent):
    agent.batch(FACTS, force=True)
    jev.relevance = lambda fact, state: {FACTS[2]: 0.5, FACTS[3]: 1}.get(fact, 0.05)

    reply = agent.select("Where do I live?")

    assert texts_of(reply["memories"]) == [FACTS[3], FACTS[2]]
    assert (reply["usage"], reply["degraded"]) == (usage_of(1), False)


def test_compact_evicts_in_one_call(jev, agent):
    agent.batch(FACTS, force=True)
    jev.supersedes = lambda old, new: 0.9 if (old, new) == (HOME, MOVE) else 0

    reply = agent.compact(state=MOVE)

    assert texts_of(reply["evicted"]) == [HOME]
    assert reply["usage"] == usage_of(1)
    assert sorted(agent.texts(status="active")) == sorted(FACTS[1:])


def test_the_chunk_size_is_a_setting_that_a_call_can_override(jev, agent, configure):
    configure(JEVMEMORY_QUESTIONS_PER_CALL=3)
    agent.batch(FACTS, force=True)

    assert agent.select("First turn")["usage"] == usage_of(2)
    assert agent.select("Second turn", max_questions_per_call=2)["usage"] == usage_of(3)
    assert refusal(agent.post("/select", user_id="ilse", state="Hi", max_questions_per_call=0))[0] == 422

    jev.requests.clear()
    usage = agent.compact(state="Third turn", max_questions_per_call=2)["usage"]
    assert usage == usage_of(math.ceil(sum(len(request.questions) for request in jev.requests) / 2))


@pytest.mark.parametrize("pins", [[], [HOME]])
def test_an_empty_or_pinned_store_makes_no_call(jev, agent, pins):
    for text in pins:
        agent.remember(text, pin=True)

    selection, compaction = agent.select(MOVE), agent.compact(state=MOVE)

    assert texts_of(selection["memories"]) == pins
    assert selection["usage"] == compaction["usage"] == NO_USAGE
    assert jev.requests == []


def test_up_to_200_facts_are_all_scored_and_more_are_shortlisted(jev, agent):
    agent.batch(numbered(200), force=True)
    whole = agent.select("What is on the shelves?")
    agent.batch(numbered(1, start=200), force=True)
    shortlisted = agent.select("Which shelf has parts?")
    exhaustive = agent.select("Any spare parts?", exhaustive=True)

    sizes = [(len(reply["scores"]), reply["usage"]["calls"]) for reply in (whole, shortlisted, exhaustive)]
    assert sizes == [(200, 4), (50, 1), (201, 5)]


@pytest.mark.parametrize("reply", [failure(), Reply(401), Reply(text="<html>")], ids=["503", "401", "html"])
def test_select_falls_back_to_the_local_judge(jev, agent, reply):
    agent.batch(FACTS, force=True)
    jev.always = reply

    selection = agent.select("Where do I live?")

    assert selection["degraded"] is True
    assert texts_of(selection["memories"])[0] == HOME


def test_a_failed_write_or_compaction_changes_nothing(jev, agent, caplog):
    agent.batch(FACTS, force=True)
    before = ok(agent.get("/memories", user_id="ilse"))
    jev.supersedes = lambda old, new: 0.9
    jev.script = [Reply()]
    jev.always = Reply(422, {"detail": [{"input": MOVE}]})

    compaction = agent.post("/compact", user_id="ilse", state=MOVE, max_questions_per_call=2)
    write = agent.post("/memories", user_id="ilse", text=MOVE)

    assert refusal(compaction) == refusal(write) == UNAVAILABLE
    assert ok(agent.get("/memories", user_id="ilse")) == before
    assert "Porto" not in compaction.text + write.text + caplog.text


@pytest.mark.parametrize("states", [[None] * 3, ["one", "two", "three"]], ids=["one state", "three states"])
def test_a_batch_whose_second_item_fails_stores_nothing(jev, agent, states):
    jev.on_request = lambda request: failure() if FACTS[1] in request.facts else None
    items = [
        {"user_id": "ilse", "text": text, "state": state} for text, state in zip(FACTS, states, strict=False)
    ]

    response = agent.post("/memories/batch", items=items)

    assert refusal(response) == UNAVAILABLE
    assert "items[1]" in response.json()["error"]["message"]
    assert agent.texts() == []


def test_a_refusal_never_evicts_and_never_loses_a_fact(jev, agent):
    agent.store(HOME)
    jev.durability = jev.supersedes = lambda *texts: None

    written = agent.remember(MOVE)
    compaction = agent.compact(state="I left Leeds for good")

    assert written["stored"]
    assert written["memory"]["review"]
    assert written["superseded"] == compaction["evicted"] == []
    assert sorted(agent.texts(status="active")) == sorted([HOME, MOVE])


def test_a_fact_pinned_during_a_compaction_survives(jev, agent):
    home, colour = agent.store(HOME), agent.store(FACTS[1])
    jev.supersedes = lambda old, new: float(new == MOVE)
    asked, pinned = threading.Event(), threading.Event()
    jev.on_request = lambda request: asked.set() or pinned.wait(60)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(compact_in_thread, agent)
        assert asked.wait(60)
        ok(agent.patch(f"/memories/{home['id']}", pinned=True))
        pinned.set()
    compaction = running.result()

    assert [memory["id"] for memory in compaction["evicted"]] == [colour["id"]]
    assert home["id"] in compaction["kept"]
    assert agent.memory(home)["status"] == "active"


@pytest.mark.parametrize(
    ("stored", "condemned", "evicted"), [(12, 10, 10), (12, 11, 0), (44, 11, 11), (43, 11, 0)]
)
def test_a_mass_eviction_is_flagged_instead(jev, agent, stored, condemned, evicted):
    agent.batch(numbered(stored), force=True)
    jev.supersedes = lambda old, new: float(new == "All change" and old in numbered(condemned))

    compaction = agent.compact(state="All change")

    assert (len(compaction["evicted"]), len(compaction["flagged"])) == (evicted, condemned - evicted)
    assert len(agent.texts(status="active")) == stored - evicted


def test_no_gate_sends_a_secret_from_its_state(jev, agent):
    state = {"turn": "I have a new router.", "router": {"password": "plum-Kettle-58"}}

    agent.remember(HOME, state=state)
    agent.select(state)
    agent.compact(state=state)

    assert len(jev.requests) == 3
    assert "Kettle" not in json.dumps([request.body for request in jev.requests])


def test_serve_stops_without_a_credential(tmp_path):
    server = Server(tmp_path / "home", env={"JEVMEMORY_JUDGE": "jev", **dict.fromkeys(CREDENTIALS, "")})

    stopped = server.run("serve", "--port", str(server.port), timeout=120)

    assert stopped.returncode != 0
    assert all(name in stopped.stderr for name in CREDENTIALS)
    assert "Traceback" not in stopped.stderr


def test_judge_check_reports_a_working_judge_and_always_calls_it(jev, capsys):
    jev.durability = lambda fact: float(fact == checks.ALLERGY)
    jev.relevance = lambda fact, state: float(fact == checks.ALLERGY)
    jev.supersedes = lambda old, new: float(new == checks.MOVE)
    jev.restates = lambda old, new: float(new == checks.HOBBY_AGAIN)

    call_command("judge", "check")

    printed = capsys.readouterr().out
    assert "jev:jev-1.14.0" in printed
    assert "2 calls, 200 tokens in, 20 out" in printed
    jev.always = Reply(401)
    with pytest.raises(CommandError, match="TYPESAFE_API_KEY was refused"):
        call_command("judge", "check")


def test_judge_check_fails_a_judge_that_gets_obvious_cases_wrong(jev, capsys):
    with pytest.raises(CommandError, match="obvious cases wrong"):
        call_command("judge", "check")

    assert "WRONG, expected low" in capsys.readouterr().out


def test_judge_check_checks_the_local_judge_and_says_how_to_switch(configure, capsys):
    configure(JEVMEMORY_JUDGE="local")

    call_command("judge", "check")

    assert "JEVMEMORY_JUDGE=jev" in capsys.readouterr().out

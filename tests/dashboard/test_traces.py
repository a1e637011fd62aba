"""Traces, the overview's figures and the preview."""

import html
import re
import shlex
from datetime import timedelta

import pytest
from django.utils import timezone

from memories import services
from memories.models.activity import Tally, Trace
from memories.services.base.telemetry import traces
from tests.dashboard.support import post, scored, store
from tests.support.jev_server import JevServer
from tests.support.storage import stored_anywhere

FOOD = ["I am vegetarian.", "I love Georgian food, especially khachapuri.", "I never eat dinner after nine."]
TURN = "What food should I eat for dinner?"
SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "abcdef"


def traced(access, state, **options):
    services.select(access, state, user_id="ilse", **options)
    traces.flush()
    return Trace.objects.latest("pk")


def preview(client, **fields):
    return post(client, "/preview/fit/", **{"state": TURN, "user_id": "ilse", **fields}).context


def test_a_select_is_traced_off_the_request_path(access, agent, operator):
    fact = store(access, FOOD[0], pin=True)
    agent.select(TURN, token_budget=50, tags=["food"])
    assert not Trace.objects.exists()
    traces.flush()
    trace = Trace.objects.get()
    assert (trace.state, trace.scores, trace.actor) == (TURN, {fact.id: 1.0}, "key:test")
    assert operator.get(f"/facts/{fact.id}/").context["selects"] == [(trace, 1.0)]
    replay = operator.get(f"/preview/?trace={trace.pk}").context
    assert (replay["budget"], replay["options"]) == (50, '{"tags":["food"]}')


@pytest.mark.parametrize(
    "state",
    [
        f"Use {SECRET} \0",
        {"password": "a1B2c3D4e5"},
        [{"role": "user", "content": f"{'Hello there. ' * 99}\n{SECRET}"}] * 40,
        SECRET + " ." * (traces.STATE_CHARACTERS - 8),
        SECRET + " ." * (traces.STATE_CHARACTERS // 2 - 8),
    ],
    ids=["text", "field", "long chat", "at the first cut", "at the second cut"],
)
def test_a_state_is_bounded_and_masked(access, state):
    store(access, FOOD[0])
    assert 0 < len(traced(access, state).state) <= 2 * traces.STATE_CHARACTERS
    assert not stored_anywhere("c3D4e5")


@pytest.mark.parametrize("is_written", [True, False])
@pytest.mark.parametrize("reader", ["team", "ilse"])
@pytest.mark.parametrize("removal", ["forget", "erase"])
def test_forgetting_and_erasing_purge_traces_even_those_still_queued(access, is_written, reader, removal):
    fact = store(access, "The word is zanzibar.", user_id="team")
    store(access, FOOD[0])
    services.select(access, fact.text, user_id=reader, also_from=["team"])
    if is_written:
        assert stored_anywhere("zanzibar") and Trace.objects.exists()
    services.forget(access, fact.id) if removal == "forget" else services.erase(access, "team")
    store(access, "We meet on Mondays.", user_id="team")
    assert not stored_anywhere("zanzibar")
    assert traced(access, TURN, also_from=["team"]).state == TURN


def test_a_trace_is_listed_by_its_whole_last_message(access, operator):
    store(access, FOOD[0])
    traced(access, [{"role": "user", "content": text} for text in ("Hello", "Plan dinner\nfor two")])
    ((_, gist, _),) = operator.get("/traces/").context["rows"]
    assert gist == "Plan dinner for two"


def test_traces_are_kept_for_seven_days_and_up_to_a_number(access, operator, monkeypatch):
    store(access, FOOD[0])
    old, recent = traced(access, "old"), traced(access, "recent")
    Trace.objects.filter(pk=old.pk).update(created_at=timezone.now() - timedelta(days=7, minutes=1))
    assert operator.get("/traces/").context["page"].items == [recent]
    traces.prune()
    assert list(Trace.objects.all()) == [recent]
    monkeypatch.setattr(traces, "MOST_PER_SPACE", 1)
    newest = traced(access, "newest")
    traces.prune()
    assert list(Trace.objects.all()) == [newest]


def test_the_oldest_traces_go_when_a_space_has_too_many_bytes_of_them(access, monkeypatch):
    store(access, FOOD[0])
    monkeypatch.setattr(traces, "MOST_BYTES_PER_SPACE", 40_000)
    monkeypatch.setattr(traces, "DROPPED_AT_ONCE", 2)
    large = [traced(access, [{"role": "user", "content": "tea " * 3_750}]) for _ in range(5)]
    traces.prune()
    assert list(Trace.objects.order_by("pk")) == large[-2:]


def test_each_bar_of_a_histogram_links_to_exactly_its_facts(access, operator):
    for score in (0.0, 0.15, 0.55, 0.599, 0.6, 0.95, 1.0):
        scored(access, f"Scored {score}.", score)
    overview = operator.get("/").context
    bars = overview["charts"]["durability"]
    assert [bar.figure for bar in bars] == ["1", "1", "2", "1", "2"]
    assert [operator.get(bar.href).context["listing"].total for bar in bars] == [1, 1, 2, 1, 2]
    assert (overview["refused"], overview["offered"]) == (4, 7)
    assert operator.get(overview["charts"]["added"][0].href).context["listing"].total == 7
    assert operator.get("/?user=nobody").context["charts"]["durability"] == []


def test_the_slider_matches_a_real_select_at_every_budget_and_is_no_use(access, operator):
    texts = [f"For dinner I like {'very ' * (number % 7)}spicy dish number {number}." for number in range(70)]
    services.remember_many(access, [services.Candidate(user_id="ilse", text=t, force=True) for t in texts])
    store(access, "I am allergic to peanuts.", pin=True)
    saved_scores = preview(operator, token_budget=200)["saved_scores"]
    budgets = (0, 45, 200, 700, "")
    fitted = [
        preview(operator, token_budget=budget, saved_scores=saved_scores, refit="yes") for budget in budgets
    ]
    traces.flush()
    assert not Trace.objects.exists() and not Tally.objects.filter(gate="retrieve").exists()
    assert "spicy" not in saved_scores
    for budget, shown in zip(budgets, fitted, strict=True):
        real = services.select(access, TURN, user_id="ilse", token_budget=None if budget == "" else budget)
        assert shown["selection"].prompt == real.prompt


def test_jev_is_asked_once_by_a_preview_and_counted_for_real_selects(access, operator, configure):
    for text in FOOD:
        store(access, text)
    with JevServer() as jev:
        configure(**jev.environ)
        saved_scores = preview(operator, token_budget=200)["saved_scores"]
        preview(operator, token_budget=20, saved_scores=saved_scores, refit="yes")
        assert len(jev.requests) == 1
        usage = []
        for turn in ("What is for lunch?", "What is for supper?"):
            usage.append(services.select(access, turn, user_id="ilse").usage)
            traces.flush()
        work = operator.get("/").context["work"]
    assert (work["judge_calls"], work["judge_tokens"]) == (2, sum(each.total_tokens for each in usage))


def test_the_preview_says_why_and_quotes_its_command(access, operator):
    for text in (*FOOD, "Our cluster runs Kubernetes 1.30."):
        store(access, text)
    state = f"{TURN} It's `$(urgent)`"
    response = post(
        operator, "/preview/fit/", state=state, user_id="ilse", token_budget=12, options='{"min_score": 0.2}'
    )
    _, (_, _, left_out) = response.context["tables"]
    assert {line.why_not for line in left_out} == {"Did not fit the budget", "Under the minimum score"}
    command = shlex.split(html.unescape(re.search(r'<pre id="curl">(.*?)</pre>', response.text, re.S)[1]))
    assert command[1] == "http://testserver/api/v1/select"
    assert state in command[-1]


def test_a_long_last_message_leaves_its_end(access):
    store(access, FOOD[0])
    trace = traced(access, [{"role": "user", "content": f"{'Hello there. ' * 2000}{TURN}"}])
    assert trace.is_cut and trace.state.endswith(TURN)
    traced(access, {"log": "Hello there. " * 2000, "password": "a1B2c3D4e5"})
    assert not stored_anywhere("c3D4e5")


def test_text_that_reads_as_json_is_replayed_as_text(access, operator):
    store(access, FOOD[0])
    state = '[{"role": "user", "content": "Dinner?"}]'
    assert operator.get(f"/preview/?trace={traced(access, state).pk}").context["as_text"]
    assert '"state":"[{' in preview(operator, state=state, as_text="on")["curl"]
    assert '"state":[{' in preview(operator, state=state)["curl"]


def test_a_trace_and_the_preview_say_why_as_select_does(access, operator):
    pin, rule = store(access, "I have a cat.", pin=True), store(access, "Use metric units.", kind="rule")
    for text in FOOD:
        store(access, f"{text} " * 6)
    selection = services.select(access, TURN, user_id="ilse", token_budget=60, min_score=0)
    _, _, shown = preview(operator, token_budget=60, options='{"min_score": 0}')["tables"][0]
    page = operator.get(f"/traces/{traced(access, TURN, token_budget=60, min_score=0).pk}/")
    assert {line.fact.id: line.reason for line in shown} == selection.reasons
    assert {str(line.memory.id): line.reason for line in page.context["returned"]} == selection.reasons
    assert selection.reasons[pin.id] == "pinned" and rule.id in selection.reasons
    assert "Pinned, so always selected" in page.text
    dropped = page.context["dropped"]
    assert [str(line.memory.id) for line in dropped] == [
        each.memory.id for each in selection.dropped_for_budget
    ]
    assert dropped[0].signals["meaning"] > 0


def test_traces_are_searched_by_words_and_time(access, operator):
    store(access, FOOD[0])
    lunch, dinner = traced(access, "Plan my lunch"), traced(access, "Plan my dinner")
    Trace.objects.filter(pk=lunch.pk).update(created_at=timezone.now() - timedelta(days=2))
    yesterday = f"{timezone.now() - timedelta(days=1):%Y-%m-%dT%H:%M}"

    def found(**query):
        return operator.get("/traces/", query).context["page"].items

    assert found(q="LUNCH plan") == found(until=yesterday) == [lunch]
    assert found(q="plan", since=yesterday) == [dinner]


def test_the_slider_asks_jev_again_after_a_pin_changes(access, operator, configure):
    store(access, FOOD[0])
    pin = store(access, "Our cluster runs Kubernetes 1.30.", pin=True)
    with JevServer() as jev:
        configure(**jev.environ)
        saved_scores = preview(operator, token_budget=200)["saved_scores"]
        services.set_pinned(access, pin.id, False)
        shown = preview(operator, token_budget=100, saved_scores=saved_scores, refit="yes")["selection"]
        assert shown.scores == services.select(access, TURN, user_id="ilse", token_budget=100).scores

"""Dated lines, `as_of`, a fact's history and the order of excerpts."""

from datetime import UTC, datetime, timedelta

import pytest

from memories.models.activity import Trace
from memories.search.dates import period
from memories.services.base.telemetry import traces
from tests.support.agent import ok

SURGERY = "I have knee surgery tomorrow."
JOBS = {"2020": "I work at Acme.", "2022": "I work at Northwind.", "2025": "I work at Monzo."}


@pytest.fixture
def jobs(agent):
    return [
        agent.store(text, key="job", occurred_at=f"{year}-03-01T12:00:00Z") for year, text in JOBS.items()
    ]


def test_a_dated_line_shows_the_speakers_own_day_and_keeps_it_through_an_edit(agent):
    fact = agent.store(SURGERY, kind="event", occurred_at="2025-03-04T21:30:00-07:00")
    agent.store("My left knee is weak.", kind="fact", occurred_at="2025-03-04T21:30:00-07:00")
    lines = agent.select("Tell me about my knee surgery")["prompt"].splitlines()
    assert lines[1:] == [f"- [2025-03-04] {SURGERY}", "- My left knee is weak."]
    assert agent.remember("\n".join(lines[1:]))["outcome"] == "duplicate"
    ok(agent.post(f"/memories/{fact['id']}/replace", text="I have hip surgery tomorrow."))
    assert "- [2025-03-04] I have hip surgery tomorrow." in agent.select("my surgery")["prompt"]


@pytest.mark.parametrize(("year", "held"), [(2019, []), (2021, ["2020"]), (2024, ["2022"]), (2026, ["2025"])])
def test_as_of_reads_the_facts_that_held_then(agent, jobs, year, held):
    assert agent.selected("Where do I work?", as_of=f"{year}-01-01") == [JOBS[since] for since in held]


def test_as_of_never_brings_back_a_fact_that_was_wrong_forgotten_or_restored_since(agent, jobs):
    ok(agent.delete(f"/memories/{jobs[0]['id']}"))
    assert agent.selected("Where do I work?", as_of="2021-01-01") == []
    assert agent.selected("Where do I work?", as_of="2024-01-01") == [JOBS["2022"]]
    ok(agent.post(f"/memories/{jobs[1]['id']}/restore"))
    assert agent.selected("Where do I work?", as_of="2026-01-01") == [JOBS["2022"]]


def test_when_a_fact_ended_survives_an_export(agent, new_agent, jobs):
    other = new_agent("other")
    ok(other.http.post("/import", content=agent.get("/export").content))
    assert other.selected("Where do I work?", as_of="2024-01-01") == [JOBS["2022"]]


def test_a_history_is_the_same_from_any_of_its_facts(agent, jobs):
    ok(agent.post(f"/memories/{jobs[2]['id']}/replace", text="I work at Monzo Bank."))
    for fact in jobs:
        items = ok(agent.get(f"/memories/{fact['id']}/history"))["items"]
        assert [item["text"] for item in items] == [*JOBS.values(), "I work at Monzo Bank."]
        assert [item["true_until"] for item in items][1:] == ["2025-03-01T12:00:00Z", None, None]


def test_excerpts_keep_the_order_of_each_conversation(agent):
    for day, pet, name in ((1, "dog", "Rufus"), (2, "cat", "Mochi")):
        said = [("assistant", f"What is your {pet}'s name?"), ("user", f"My {pet} is called {name}.")]
        messages = [{"role": r, "content": c, "timestamp": f"2026-06-0{day}T10:00:00Z"} for r, c in said]
        ok(agent.post(f"/conversations/{pet}/messages", user_id="ilse", messages=messages))
    asked = [
        {"role": "user", "content": "Is that a good name for a cat?", "timestamp": "2026-05-01T10:00:00Z"}
    ]
    ok(agent.post("/conversations/early/messages", user_id="ilse", messages=asked))
    context = ok(agent.post("/conversations/new/context", user_id="ilse", input="name of my cat and my dog"))
    assert context["layers"]["semantic_recall"]["prompt"].splitlines()[1:] == [
        "- 2026-05-01 user: Is that a good name for a cat? [reply omitted]",
        "- 2026-06-01 assistant: What is your dog's name?",
        "- 2026-06-01 user: My dog is called Rufus.",
        "- 2026-06-02 assistant: What is your cat's name?",
        "- 2026-06-02 user: My cat is called Mochi.",
    ]


PERIODS = {
    8: [
        *("Was habe ich in der letzten Woche gesagt?", "¿Qué dije la semana pasada?", "我上周说了什么？"),
        *("Qu'ai-je dit la semaine dernière ?", "O que eu disse na semana passada?", "先週何を言った？"),
        *(
            "Cosa ho detto la settimana scorsa?",
            "Что я говорил на прошлой неделе?",
            "지난주에 내가 뭐라고 했지?",
        ),
        *("ماذا قلت الأسبوع الماضي؟", "मैंने पिछले हफ्ते क्या कहा था?", "Apa yang saya katakan minggu lalu?"),
    ],
    3: [
        "Was war vor drei Tagen?",
        "三天前我吃了什么",
        "il y a 3 jours",
        "что было три дня назад",
        "3일 전에",
    ],
    95: ["Что было в марте?", "3月に何をした？", "¿Qué hice en marzo?", "ماذا فعلت في مارس", "im März 2025"],
    800: ["Wo habe ich 2023 gewohnt?", "2023年我住在哪里"],
}


@pytest.mark.parametrize(("days_ago", "turn"), [(days, turn) for days in PERIODS for turn in PERIODS[days]])
def test_a_period_is_read_in_any_of_our_languages(days_ago, turn):
    now = datetime(2025, 6, 20, 12, tzinfo=UTC)
    start, end = period(turn, now.timestamp(), about_past=True)
    assert [days for days in PERIODS if start <= (now - timedelta(days)).timestamp() <= end] == [days_ago]


def test_a_select_with_as_of_can_be_replayed_from_its_trace(agent, jobs, operator):
    agent.select("Where do I work?", as_of="2024-01-01")
    traces.flush()
    form = operator.get("/preview/", {"trace": Trace.objects.get().pk}).context
    page = operator.post("/preview/fit/", {"user_id": "ilse", "state": "my job", "options": form["options"]})
    assert JOBS["2022"] in page.context["selection"].prompt


def test_a_request_to_forget_reaches_a_fact_that_is_already_outdated(agent):
    agent.store("I have type 2 diabetes.", key="health", occurred_at="2020-01-01")
    agent.store("I sleep well.", key="health", occurred_at="2024-01-01")
    assert agent.selected("diabetes", as_of="2021-01-01") == ["I have type 2 diabetes."]
    agent.remember("Please forget that I have type 2 diabetes.")
    assert agent.selected("diabetes", as_of="2021-01-01") == []

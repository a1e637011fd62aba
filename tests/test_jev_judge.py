import json
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories.errors import ConfigError, InvalidInput, JudgeUnavailable
from memories.judges.base import Pair, Relation, Usage
from memories.judges.jev import JevJudge, credential_variable
from memories.judges.jev.endpoint import Endpoint
from memories.judges.jev.sizing import latest_part, size
from tests.support.jev_server import JevServer, Reply

TOO_LONG = Reply(400, {"detail": {"error_type": "max_tokens_exceeded"}})
GATEWAY = "https://ai-gateway.vercel.sh/typesafe/v1/systemone"
TYPESAFE = "https://api.typesafe.ai/v1/systemone"
OPENROUTER = "https://openrouter.ai/api"
MOVE = Pair("I live in Leeds", "I moved to Porto")


class DictCache(dict):
    set = dict.__setitem__


@pytest.fixture
def jev():
    with JevServer() as server:
        yield server


@pytest.fixture
def judge(jev):
    return JevJudge.from_environment(jev.environ, questions_per_call=50, retries=2)


def rank(judge, state, texts, **options):
    return judge.rank(state, texts, [0.0] * len(texts), **options)


@pytest.mark.parametrize(
    ("environ", "expected"),
    [
        ({"AI_GATEWAY_API_KEY": "a", "VERCEL_OIDC_TOKEN": "b", "TYPESAFE_API_KEY": "c"}, (GATEWAY, "a")),
        ({"AI_GATEWAY_API_KEY": " ", "VERCEL_OIDC_TOKEN": "b\n"}, (GATEWAY, "b")),
        ({"TYPESAFE_API_KEY": "c"}, (TYPESAFE, "c")),
        (
            {
                "AI_GATEWAY_API_KEY": "a",
                "TYPESAFE_API_KEY": "c",
                "JEVMEMORY_JEV_URL": "https://api.typesafe.ai/",
            },
            (TYPESAFE, "c"),
        ),
        ({"TYPESAFE_API_KEY": "c", "TYPESAFE_BASE_URL": OPENROUTER}, (f"{OPENROUTER}/v1/systemone", "c")),
        (
            {"TYPESAFE_API_KEY": "c", "TYPESAFE_BASE_URL": GATEWAY.removesuffix("v1/systemone")},
            (GATEWAY, "c"),
        ),
        ({"AI_GATEWAY_API_KEY": "a", "TYPESAFE_BASE_URL": OPENROUTER}, (GATEWAY, "a")),
        (
            {"VERCEL_OIDC_TOKEN": "b", "TYPESAFE_API_KEY": "c", "JEVMEMORY_JEV_URL": OPENROUTER},
            (f"{OPENROUTER}/v1/systemone", "c"),
        ),
    ],
)
def test_each_credential_is_addressed_to_its_own_host(environ, expected):
    endpoint = Endpoint.from_environment(environ)

    assert (endpoint.url, endpoint.credential) == expected
    assert endpoint.model == ("typesafe-ai/jev" if endpoint.url == GATEWAY else "jev-1.14.0")
    assert environ[credential_variable(environ)].strip() == endpoint.credential


@pytest.mark.parametrize(
    ("environ", "named"),
    [
        ({}, "AI_GATEWAY_API_KEY.*VERCEL_OIDC_TOKEN.*TYPESAFE_API_KEY"),
        ({"TYPESAFE_API_KEY": "two\nlines"}, "TYPESAFE_API_KEY"),
        ({"TYPESAFE_API_KEY": "c", "JEVMEMORY_JEV_URL": "localhost:9000"}, "JEVMEMORY_JEV_URL"),
        ({"TYPESAFE_API_KEY": "c", "JEVMEMORY_JEV_URL": "http://localhost:90000"}, "JEVMEMORY_JEV_URL"),
        ({"TYPESAFE_API_KEY": "c", "JEVMEMORY_JEV_URL": "http://me:pw@localhost"}, "JEVMEMORY_JEV_URL"),
        ({"TYPESAFE_API_KEY": "c", "TYPESAFE_BASE_URL": "localhost:9000"}, "TYPESAFE_BASE_URL must"),
        ({"VERCEL_OIDC_TOKEN": "b", "JEVMEMORY_JEV_URL": OPENROUTER}, "VERCEL_OIDC_TOKEN is for"),
        ({"AI_GATEWAY_API_KEY": "a", "JEVMEMORY_JEV_URL": "http://ai-gateway.vercel.sh"}, "KEY is for"),
        ({"TYPESAFE_API_KEY": "c", "JEVMEMORY_JEV_URL": "https://ai-gateway.vercel.sh"}, "KEY is for"),
        (
            {
                "TYPESAFE_API_KEY": "c",
                "TYPESAFE_BASE_URL": OPENROUTER,
                "JEVMEMORY_JEV_URL": "http://localhost",
            },
            "TYPESAFE_API_KEY is for",
        ),
    ],
)
def test_a_bad_configuration_names_its_variables(environ, named):
    with pytest.raises(ConfigError, match=named):
        JevJudge.from_environment(environ, questions_per_call=50, retries=2)


def test_durability_and_relations_share_one_call(jev, judge):
    jev.supersedes = lambda old, new: 0.8 if (old, new) == MOVE else 0.1
    jev.restates = lambda old, new: 0.3

    assessment = judge.assess([MOVE.new], [MOVE, Pair("I keep bees", MOVE.new)])

    assert assessment.durabilities == [0.9]
    assert assessment.relations == [Relation(0.8, 0.3), Relation(0.1, 0.3)]
    assert assessment.usage == Usage(100, 10, 110, calls=1)
    assert judge.name == "jev:jev-1.14.0"


def test_a_pair_refers_to_the_state_instead_of_repeating_it(jev, judge):
    jev.supersedes = lambda old, new: float((old, new) == MOVE)

    assert judge.assess([], [MOVE], state=MOVE.new).relations == [Relation(1.0, 0.0)]
    assert json.dumps(jev.requests[0].body).count(MOVE.new) == 1


def test_nothing_to_ask_makes_no_call(jev, judge):
    assert judge.assess([], [], state="Hello").usage == rank(judge, "Hello", []).usage == Usage()
    assert jev.requests == []


def test_a_refusal_yields_no_verdict(jev, judge):
    jev.durability = jev.supersedes = jev.relevance = lambda *texts: None

    assessment = judge.assess([MOVE.new], [MOVE])

    assert (assessment.durabilities, assessment.relations) == ([None], [None])
    assert rank(judge, "Hello", [MOVE.old]).scores == [0.0]


def test_chunks_are_in_flight_together_and_keep_their_order(jev, judge):
    together = threading.Barrier(3, timeout=60)
    jev.on_request = lambda request: together.wait()
    jev.relevance = lambda fact, state: int(fact) / 4

    ranking = rank(judge, "Hello", list("40132"), questions_per_call=2)

    assert ranking.scores == [1.0, 0.0, 0.25, 0.75, 0.5]
    assert ranking.usage == Usage(300, 30, 330, calls=3)


def test_a_chunk_size_of_zero_is_refused(judge):
    with pytest.raises(InvalidInput):
        rank(judge, "Hello", ["a"], questions_per_call=0)


def test_long_facts_and_a_long_state_stay_within_the_context(jev, judge):
    facts = [f"{number} " + "茶" * 7990 for number in range(12)]
    history = [{"role": "user", "content": f"Turn {number} " * 50} for number in range(1000)]

    rank(judge, {"turn": "Which tea?", "history": history}, facts)

    assert sorted(fact for request in jev.requests for fact in request.facts) == sorted(facts)
    for request in jev.requests:
        assert request.size < 64_000 * 3.1
        assert size(request.state) + max(map(size, request.questions)) <= 32_000 * 3
        assert (request.state["turn"], request.state["history"][-1]) == ("Which tea?", history[-1])


def test_a_request_the_server_finds_too_long_is_shrunk(jev, judge):
    jev.on_request = lambda request: TOO_LONG if request.size > 4000 else None
    jev.relevance = lambda fact, state: int(fact) / 20 if state.endswith("Which tea?") else 0

    ranking = rank(judge, "Earlier talk. " * 2000 + "Which tea?", [str(number) for number in range(20)])

    assert ranking.scores == pytest.approx([number / 20 for number in range(20)])


def test_shrinking_ends(jev, judge):
    jev.always = TOO_LONG

    with pytest.raises(JudgeUnavailable, match="too long"):
        rank(judge, "Earlier talk. " * 2000, ["a"] * 50)
    assert len(jev.requests) < 20


def test_a_hanging_server_is_given_up_on(jev, judge):
    jev.always = Reply(delay=600)
    judge.rank_seconds = 0.2

    with pytest.raises(JudgeUnavailable, match="in time"):
        rank(judge, "Hello", ["a"] * 100, questions_per_call=1)
    assert len(jev.requests) < 100


def test_secrets_are_masked_before_they_leave(jev, judge):
    said = "My router password is plum-Kettle-58"

    rank(judge, [{"role": "user", "content": said}], [MOVE.old])
    judge.assess([], [Pair(MOVE.old, said)], state=said)
    judge.assess([], [Pair(MOVE.old, said)], state={"turn": said})

    sent = json.dumps([request.body for request in jev.requests])
    assert "My router password is [masked]" in sent
    assert "Kettle" not in sent


def test_cached_answers_count_no_call_and_hold_no_text(jev):
    cache = DictCache()
    judge = JevJudge.from_environment(jev.environ, questions_per_call=1, retries=0, cache=cache)

    first = rank(judge, "Is Leeds wet?", [MOVE.old])
    second = rank(judge, "Is Leeds wet?", [MOVE.new, MOVE.old])
    third = rank(judge, "Is Porto wet?", [MOVE.old])

    assert [ranking.scores for ranking in (first, second, third)] == [[0.9], [0.02, 0.9], [0.02]]
    assert second.usage.calls == 1
    assert len(jev.requests) == 3
    assert "Leeds" not in str(cache)


states = st.recursive(
    st.text(max_size=20).map(lambda text: text * 20) | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=5), inner, max_size=5),
    max_leaves=10,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(states, st.integers(50, 600))
def test_trimming_fits_the_limit_and_keeps_the_end(state, limit):
    trimmed = latest_part(state, limit)

    assert size(trimmed) <= limit
    if size(state) <= limit:
        assert trimmed == state
    if isinstance(state, str):
        assert state.endswith(trimmed)

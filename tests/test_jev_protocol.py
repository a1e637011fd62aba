"""The System One client against recorded exchanges, and the loopback server against the vendor's SDK."""

import json
from email.utils import formatdate
from pathlib import Path

import pytest
from typesafe_sdk import TypeSafeClient

from memories.errors import JudgeUnavailable
from memories.judges.jev.client import SystemOneClient
from memories.judges.jev.endpoint import Endpoint
from memories.judges.jev.sizing import Chunk
from tests.support.jev_server import JevServer, Reply, failure


def recorded(name):
    lines = (Path(__file__).parent / "fixtures" / "jev" / name).read_text().splitlines()
    return [json.loads(line) for line in lines]


REQUESTS = recorded("requests.jsonl")
EXAMPLE = REQUESTS[0]["body"]
CHUNK = Chunk(EXAMPLE["state"], [EXAMPLE["questions"]["keep"], EXAMPLE["questions"]["rank"]])

# Where the two SDKs disagree, these are accepted: each still holds one sound answer to every question.
TOLERATED = {
    "no_usage",
    "no_model",
    "score_without_probabilities",
    "empty_probabilities",
    "score_without_legend",
    "score_without_confidence",
    "extra_answer",
    "refusal",
    "status_409",
}


@pytest.fixture
def jev():
    with JevServer() as server:
        yield server


def ask(environ, retries=2):
    return SystemOneClient(Endpoint.from_environment(environ), retries).ask([CHUNK], patience=30)[0]


@pytest.mark.parametrize("case", recorded("replies.jsonl"), ids=lambda case: case["case"])
def test_recorded_replies(jev, case):
    *jev.script, jev.always = [Reply(**response) for response in case["responses"]]
    sdks = [case["typesafe_sdk"], case["ai_sdk"]]

    if case["case"] in TOLERATED or all(sdk["accepted"] for sdk in sdks):
        answers = jev.always.body["answers"]
        assert ask(jev.environ).values == [answers["q0"].get("noul"), answers["q1"]["score"] / 2]
        assert len(jev.requests) == max(sdk["attempts"] for sdk in sdks)
    else:
        with pytest.raises(JudgeUnavailable) as raised:
            ask(jev.environ)
        assert "Example failure" not in str(raised.value)
        if case["case"] != "error_too_long":
            assert len(jev.requests) == case["typesafe_sdk"]["attempts"]


@pytest.mark.parametrize("expected", REQUESTS, ids=lambda request: request["origin"])
def test_requests_match_the_sdks(jev, expected):
    ask(
        {
            "JEVMEMORY_JEV_URL": jev.url + expected["path"].removesuffix("v1/systemone"),
            "JEVMEMORY_JEV_MODEL": expected["body"]["model"],
            "TYPESAFE_API_KEY": expected["headers"]["authorization"].removeprefix("Bearer "),
        }
    )

    [sent] = jev.requests
    assert sent.path == expected["path"]
    assert sent.headers.items() >= expected["headers"].items()
    assert sent.body == {
        **expected["body"],
        "questions": dict(zip(["q0", "q1"], CHUNK.questions, strict=True)),
    }


def test_the_vendors_sdk_accepts_the_loopback_server(jev):
    jev.relevance = lambda fact, state: 0.85

    with TypeSafeClient(api_key="loopback-key", base_url=jev.url) as sdk:
        reply = sdk.system_one(**EXAMPLE)

    assert reply.answers["keep"].noul == 0.9
    assert reply.answers["rank"].score == 1.7
    assert reply.answers["kind"].choice == "task"
    assert reply.usage.input_tokens == 100


@pytest.mark.parametrize(
    "text", ["[]", "null", '{"answers": []}', '{"answers": {"q0": {"type": "noul", "noul": NaN}}}']
)
def test_other_malformed_replies_fail(jev, text):
    jev.always = Reply(text=text)

    with pytest.raises(JudgeUnavailable, match="not valid System One"):
        ask(jev.environ)


def test_a_retry_date_beyond_the_wait_gives_up_and_a_past_one_retries(jev):
    jev.script = [Reply(429, headers={"retry-after": formatdate(seconds)}) for seconds in (0, 2**32)]

    with pytest.raises(JudgeUnavailable, match="rate limit"):
        ask(jev.environ, retries=5)
    assert len(jev.requests) == 2


@pytest.mark.parametrize("retries", [0, 4])
def test_retries_follow_the_setting(jev, retries):
    jev.always = failure()

    with pytest.raises(JudgeUnavailable, match="HTTP 503"):
        ask(jev.environ, retries)
    assert len(jev.requests) == retries + 1


def test_an_error_names_the_variable_and_the_request_but_not_the_credential(jev):
    jev.always = Reply(401, {"detail": "Bad key loopback-key"}, headers={"x-typesafe-request-id": "req_81"})

    with pytest.raises(JudgeUnavailable, match=r"TYPESAFE_API_KEY.*req_81") as raised:
        ask(jev.environ)
    assert "loopback-key" not in str(raised.value)


def test_the_credential_follows_no_redirect_and_no_plain_proxy(jev, monkeypatch):
    with JevServer() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        jev.always = Reply(307, headers={"location": f"{elsewhere.url}/v1/systemone"})

        with pytest.raises(JudgeUnavailable, match="redirects"):
            ask(jev.environ)
    assert elsewhere.requests == []

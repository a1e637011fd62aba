"""The chat proxy, in this process. `test_proxy_clients` has real clients and a real server."""

import base64
import json

import httpx
import pytest
from django.db import OperationalError
from hypothesis import given, settings
from hypothesis import strategies as st

from memories.llm.replies import Reply
from memories.services.conversations import proxy
from memories.services.conversations.history import capture
from memories.services.conversations.history.appending import PendingMessages
from tests.conversations.chat import Chat, assistant, calling, result, user
from tests.support.agent import ok, refusal
from tests.support.llm_server import ANSWER
from tests.support.storage import stored_anywhere

ALLERGY, DINNER = "I am allergic to peanuts.", "Can I eat this peanut sauce?"
SYSTEM = {"role": "system", "content": "Be brief."}
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(autouse=True)
def wait_for_every_recording(monkeypatch):
    monkeypatch.setattr(proxy, "RECORDING_SECONDS", None)


def send(agent, *messages, headers=None, **fields):
    body = {"model": "m", "messages": messages, "user": "ilse"} | fields
    return agent.http.post("http://localhost/v1/chat/completions", content=json.dumps(body), headers=headers)


def recorded(agent, response, user_id="ilse"):
    return Chat(agent, response.headers["X-Memory-Conversation"], user_id)


def message_count(agent):
    return ok(agent.get("/stats"))["total_messages"]


@both_ways
def test_what_is_said_in_one_chat_reaches_the_model_in_another(agent, llm, stream):
    first = send(agent, SYSTEM, user(ALLERGY), stream=stream)
    earlier = [SYSTEM, user("Hello?"), assistant("Hello.")]
    send(agent, *earlier, user(DINNER), stream=stream)

    assert first.headers["X-Memory"] == "on"
    assert recorded(agent, first).contents() == [ALLERGY, ANSWER]
    *unchanged, asked = llm.requests[1]["messages"]
    assert unchanged == earlier
    assert asked["content"].count(ALLERGY) == 1 and asked["content"].endswith(f"\n\n{DINNER}")
    assert not stored_anywhere("Remembered facts")


@both_ways
def test_all_else_is_relayed_untouched_both_ways(agent, llm, stream):
    agent.store(ALLERGY, pin=True)
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    parts = [{"type": "text", "text": "Half an emoji \ud83d and a \0"}, picture]
    fields = {"tools": [{"type": "function"}], "seed": 2**70, "novel": {"a": [None]}, "stream": stream}
    llm.answer = lambda body: (
        calling("a") | {"content": "One\u2028two", "reasoning_content": "Hm.", "novel": 1}
    )
    llm.reply_headers = {"x-ratelimit-remaining-requests": "9", "Set-Cookie": "upstream=1"}

    response = send(
        agent, user(parts, novel=True), headers={"X-OpenWebUI-User-Email": "i@example.org"}, **fields
    )
    send(agent, user("Again?"))

    sent = llm.requests[0]
    assert ALLERGY in sent["messages"][0]["content"].pop(0)["text"]
    assert sent == {"model": "m", "messages": [user(parts, novel=True)], "user": "ilse"} | fields
    assert response.content == httpx.post(f"{llm.url}/v1/chat/completions", content=json.dumps(sent)).content
    assert response.headers["x-ratelimit-remaining-requests"] == "9" and "Set-Cookie" not in response.headers
    assert llm.headers[0]["Authorization"] == "Bearer loopback-key"
    assert not any(
        word in str(llm.headers[0]) + str(llm.headers[1]) for word in (agent.key, "example", "Cookie")
    )
    said, answer = recorded(agent, response).history()
    assert said["content"][1] == picture and answer["tool_calls"] == calling("a")["tool_calls"]


@both_ways
def test_retries_regenerations_and_tool_steps_record_and_capture_once(agent, llm, judge, stream):
    def ask(answer, *messages):
        llm.answer = lambda body: answer
        return send(agent, user(ALLERGY), *messages, stream=stream)

    judged = []
    judge.durability = lambda fact: judged.append(fact) or 0.9
    ask(calling("a"))
    ask(calling("a"))
    ask(calling("b"), calling("a"), result("a"))
    steps = [calling("a"), result("a"), calling("b"), result("b", "Windy.")]
    for answer in ("Peanuts are out.", "Peanuts are out.", "No peanuts, then."):
        response = ask(answer, *steps)

    history = recorded(agent, response).contents()
    assert history == [ALLERGY, *(step["content"] for step in steps), "Peanuts are out.", "No peanuts, then."]
    assert agent.texts(status="all") == [ALLERGY]
    assert judged == [ALLERGY]
    assert "Peanuts are out." not in str(llm.requests[-1])


def test_the_same_words_later_in_a_chat_are_a_new_message(agent, llm):
    send(agent, user("Go on"))
    response = send(agent, user("Go on"), assistant(ANSWER), user("Go on"))
    assert recorded(agent, response).contents() == ["Go on", ANSWER] * 2


def test_an_edited_message_is_read_as_following_its_own_question(agent, llm, monkeypatch):
    read, prepare = [], capture.prepare_offers

    def noting(*arguments, earlier, **options):
        read.append([message.content for message in earlier])
        return prepare(*arguments, earlier=earlier, **options)

    monkeypatch.setattr(capture, "prepare_offers", noting)
    history = [user("Hello?"), assistant(ANSWER)]
    for messages in (history[:1], [*history, user("First try.")], [*history, user("Second try.")]):
        send(agent, *messages)
    assert read == [[], ["Hello?", ANSWER], ["Hello?", ANSWER]]


def test_a_resent_history_brings_no_forgotten_fact_back(agent, llm):
    send(agent, user(ALLERGY))
    [fact] = ok(agent.get("/memories", user_id="ilse"))["items"]
    ok(agent.delete(f"/memories/{fact['id']}"))
    send(agent, user(ALLERGY))
    send(agent, user(ALLERGY), assistant(ANSWER), user("What time is it?"))
    assert not stored_anywhere("allergic to peanuts")


def test_the_user_is_the_keys_then_a_headers_then_the_bodys(agent, new_agent, llm):
    claims = base64.urlsafe_b64encode(b'{"sub": "signed"}').decode().rstrip("=")
    cases = [
        (new_agent(user_id="bound"), {"X-Memory-User": "other"}, {}),
        (agent, {"X-Memory-User": "zoe", "X-OpenWebUI-User-Id": "other"}, {}),
        (agent, {"X-Memory-User": "{{LIBRECHAT_USER_ID}}", "X-OpenWebUI-User-Id": "web"}, {}),
        (agent, {"X-OpenWebUI-User-Jwt": f"e30.{claims}.c2ln"}, {}),
        (agent, {"X-Memory-User": ""}, {"safety_identifier": "safe"}),
    ]
    for caller, headers, fields in cases:
        send(caller, user("Hello?"), headers=headers, **fields)
    users = {item["user_id"] for item in ok(agent.get("/users"))["items"]}
    assert users == {"bound", "zoe", "web", "signed", "safe"}


@pytest.mark.parametrize(
    ("use", "text", "headers", "fields"),
    [
        ("no-user", DINNER, {}, {"user": None}),
        ("off", DINNER, {"X-Memory": "off"}, {}),
        ("off", DINNER, {}, {"model": "m:no-memory"}),
        ("task", DINNER, {"X-Memory-Task": "title_generation"}, {}),
        ("task", f"### Task:\nGenerate a title.\n{DINNER}", {"X-Memory-Task": "{{TASK}}"}, {}),
        ("task", f"Provide a concise, 5-word-or-less title for the conversation.\n{DINNER}", {}, {}),
    ],
)
def test_some_calls_get_no_memory_and_leave_none(agent, llm, use, text, headers, fields):
    agent.store(ALLERGY, pin=True)
    response = send(agent, user(text), headers=headers, **fields)

    assert (response.status_code, response.headers["X-Memory"]) == (200, use)
    assert (llm.requests[0]["model"], llm.requests[0]["messages"]) == ("m", [user(text)])
    assert message_count(agent) == 0


@pytest.mark.parametrize(
    ("key", "headers"),
    [({"read_only": True}, {}), ({}, {"X-Memory": "read-only"}), ({}, {"X-OpenWebUI-Chat-Id": "local:1"})],
)
def test_a_reader_recalls_and_stores_nothing(agent, new_agent, llm, key, headers):
    agent.store(ALLERGY, pin=True)
    before = agent.get("/export").text
    response = send(new_agent(**key), user("I live in Leeds."), headers=headers)

    assert response.headers["X-Memory"] == "read-only" and ALLERGY in str(llm.requests)
    assert agent.get("/export").text == before


def test_a_key_reaches_only_its_own_space_and_users(agent, new_agent, llm):
    agent.store(ALLERGY, pin=True)
    for stranger in (new_agent("elsewhere"), new_agent(user_id="noor")):
        send(stranger, user(DINNER), headers={"X-Memory-User": "ilse"})
    assert ALLERGY not in str(llm.requests)
    send(new_agent(user_id="noor", granted_users=["ilse"]), user(DINNER))
    assert ALLERGY in str(llm.requests[-1])
    assert ok(agent.get("/conversations", user_id="ilse"))["items"] == []

    unknown = {"Authorization": "Bearer jvm_unknown"}
    assert refusal(send(agent, user(DINNER), headers=unknown)) == (401, "UNAUTHORIZED")
    assert refusal(agent.http.get("http://localhost/v1/models", headers=unknown)) == (401, "UNAUTHORIZED")
    assert len(llm.headers) == 3


def test_headers_name_the_conversation_the_scope_and_the_budget(agent, chat, llm):
    agent.store("The peanut sauce recipe is in the wiki.", scope="kitchen", pin=True)
    agent.batch([f"Likes peanut sauce number {number}." for number in range(60)], force=True)
    headers = {"X-Memory-Conversation": "walk", "X-Memory-Scope": "garden", "X-Memory-Budget": "60"}
    send(agent, user(DINNER), headers=headers)

    added = llm.requests[0]["messages"][0]["content"].removesuffix(DINNER)
    assert 0 < len(added) <= 60 * 4 and "wiki" not in added
    assert (chat.get()["scope"], chat.contents()) == ("garden", [DINNER, ANSWER])


def test_a_credential_is_relayed_but_never_stored(agent, llm, judge):
    agent.store("Has a router.")
    said = "My router password is plum-Kettle-58"
    llm.answer = lambda body: "Your password is plum-Kettle-58"
    send(agent, user(said))

    assert llm.requests[0]["messages"][0]["content"].endswith(said)
    assert message_count(agent) == 2
    assert not stored_anywhere("plum-Kettle-58") and "plum-Kettle" not in str(judge.requests)


def test_a_message_too_large_to_store_is_relayed_whole_and_stored_as_its_text(agent, llm):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 5_000_000}}
    asked = user([{"type": "text", "text": "What is this?"}, picture])
    response = send(agent, asked)
    assert llm.requests[0]["messages"] == [asked]
    assert recorded(agent, response).contents() == ["What is this?", ANSWER]


@both_ways
@pytest.mark.parametrize("status", [400, 401, 429])
def test_the_models_errors_are_relayed_and_nothing_is_stored(agent, llm, stream, status):
    llm.status, llm.reply_headers = status, {"Retry-After": "7"}
    llm.error = {"message": "Refused loopback-key" if status == 401 else "Refused", "param": "n"}
    response = send(agent, user(ALLERGY), stream=stream)

    assert (response.status_code, response.headers["Retry-After"]) == (status, "7")
    assert response.text == json.dumps({"error": llm.error}).replace("loopback-key", "[masked]")
    assert (message_count(agent), agent.texts(status="all")) == (0, [])


@pytest.mark.parametrize("ending", [{"finish_reason": "length"}, {"is_cut_short": True}])
def test_an_unfinished_answer_is_relayed_but_not_stored(agent, llm, ending):
    vars(llm).update(ending)
    response = send(agent, user(ALLERGY), stream=True)
    assert '"That"' in response.text
    assert recorded(agent, response).contents() == agent.texts() == [ALLERGY]


def test_a_stream_that_breaks_ends_in_an_error_event(agent, llm):
    llm.is_cut_short, llm.reply_headers = True, {"Content-Length": "100000"}
    last = send(agent, user("Hello?"), stream=True).text.strip().splitlines()[-1]
    assert json.loads(last.removeprefix("data: "))["error"]["code"] == "LLM_UNAVAILABLE"


@pytest.mark.parametrize("broken", [(proxy.recalling.Facts, "fit"), (PendingMessages, "store")])
def test_when_memory_fails_the_chat_goes_through_and_says_so(agent, llm, monkeypatch, caplog, broken):
    def fail(*_):
        raise OperationalError

    monkeypatch.setattr(*broken, fail)
    response = send(agent, user(DINNER))

    assert ok(response)["choices"][0]["message"]["content"] == ANSWER
    assert response.headers["X-Memory"] == "failed"
    assert [record.levelname for record in caplog.records] == ["ERROR"]


def test_bad_requests_get_clear_errors(agent, llm):
    def post(content):
        return agent.http.post("http://localhost/v1/chat/completions", content=content)

    for content in ("{", "[]", '{"messages": [1]}', "[" * 100_000, b"\xff"):
        assert refusal(post(content)) == (422, "INVALID_INPUT")
    assert refusal(post(" " * 17 * 2**20)) == (413, "LIMIT_EXCEEDED")
    assert "X-Memory-Budget" in send(agent, user("Hi"), headers={"X-Memory-Budget": "lots"}).text
    assert refusal(agent.http.post("http://localhost/v1/responses")) == (404, "NOT_FOUND")
    assert llm.requests == []


def test_without_a_model_the_error_says_what_to_set(agent):
    assert "JEVMEMORY_LLM_URL" in send(agent, user("Hello?")).text


def test_a_stream_is_read_alike_however_it_is_cut_up():
    def stream(text, size, newline):
        deltas = [
            {"choices": [{"delta": {"content": text[at : at + size]}}]} for at in range(0, len(text), size)
        ]
        lines = [": ping", *(f"data: {json.dumps(d, ensure_ascii=False)}" for d in deltas), "data: [DONE]"]
        return "".join(line + 2 * newline for line in lines).encode()

    @settings(max_examples=60)
    @given(st.integers(1, 40), st.integers(1, 300), st.sampled_from(["\n", "\r\n"]), st.booleans())
    def check(delta_size, read_size, newline, thinks):
        spoken = "<b>雨</b> and a <think> tag."
        sent = stream("\n<think>Is 1 < 2?</think>\n\n" * thinks + spoken, delta_size, newline)
        reads = (sent[at : at + read_size] for at in range(0, len(sent), read_size))
        reply = Reply(httpx.Response(200, content=reads))
        events = list(reply.events())
        assert b"".join(event.raw for event in events) == sent
        assert "".join(event.words for event in events) == reply.answer.text == spoken
        assert events[-1].is_last and not reply.answer.fault

    check()

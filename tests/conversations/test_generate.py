import json

import pytest

from tests.conversations.chat import assistant, calling, user
from tests.support.agent import ok, refusal
from tests.support.llm_server import ANSWER


def events(response):
    assert response.headers["Content-Type"] == "text/event-stream"
    return [json.loads(line.removeprefix("data: ")) for line in response.text.splitlines() if line]


def test_a_turn_is_answered_from_memory_and_both_sides_are_stored(agent, chat, later, llm, judge):
    first = ok(chat.post("generate", input="My name is Alice.", session_id="s1"))
    ok(later.post("generate", input="What is my name?", model="other", temperature=0, capture=False))

    assert first["content"] == ANSWER
    assert first["usage"] == {"input_tokens": 31, "output_tokens": 7, "total_tokens": 38, "calls": 1}
    assert chat.contents() == ["My name is Alice.", ANSWER]
    assert agent.texts(status="all") == ["My name is Alice."]
    system, asked = llm.requests[1]["messages"]
    assert "My name is Alice." in system["content"] and asked == user("What is my name?")
    assert [(r["model"], r.get("temperature")) for r in llm.requests] == [
        ("loopback-chat", None),
        ("other", 0),
    ]
    assert llm.headers[0]["Authorization"] == "Bearer loopback-key"


def test_an_input_that_was_just_appended_is_stored_once(chat, llm):
    ok(chat.post("messages", messages=[user("What shall I cook?")]))
    ok(chat.post("generate", input="What shall I cook?"))

    assert chat.contents() == ["What shall I cook?", ANSWER]


def test_a_streamed_answer_arrives_in_pieces_and_is_stored(chat, llm):
    llm.answer = lambda body: "One\u2028two 三."
    *pieces, last = events(chat.post("generate", input="Count?", stream=True, capture=False))

    assert [piece["delta"] for piece in pieces] == ["One", "\u2028two", " 三."]
    assert last["done"] and last["usage"]["total_tokens"] == 38
    assert chat.contents() == ["Count?", last["content"]]


def test_a_stream_that_breaks_off_ends_in_an_error_and_stores_nothing(agent, chat, llm):
    llm.is_cut_short = True
    assert (
        events(chat.post("generate", input="Hello?", stream=True))[-1]["error"]["code"] == "LLM_UNAVAILABLE"
    )
    assert ok(agent.get("/stats"))["total_messages"] == 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("status", "code"), [(500, "LLM_UNAVAILABLE"), (401, "CONFIG_ERROR")])
def test_a_failed_model_stores_nothing_and_is_not_quoted(agent, chat, llm, stream, status, code):
    llm.status = status
    response = chat.post("generate", input="I keep bees.", stream=stream)
    assert refusal(response) == (503, code)
    assert "bees" not in response.text
    assert (ok(agent.get("/stats"))["total_messages"], agent.texts(status="all")) == (0, [])


def test_without_a_model_the_error_says_what_to_set(chat):
    response = chat.post("generate", input="Hello?")
    assert refusal(response) == (503, "CONFIG_ERROR")
    assert "JEVMEMORY_LLM_URL" in response.text


def test_an_input_that_does_not_fit_is_refused(chat, llm):
    assert refusal(chat.post("generate", input="word " * 50, token_budget=20)) == (422, "INVALID_INPUT")
    assert llm.requests == []


def test_an_input_that_no_chat_model_takes_is_refused(chat, llm):
    assert refusal(chat.post("generate", input=[{"type": "reasoning"}])) == (422, "INVALID_INPUT")


def test_the_model_is_sent_no_credential_and_only_what_chat_completions_takes(chat, llm):
    sealed = {"type": "reasoning", "encrypted_content": "gAAAA"}
    chat.append(
        user([{"type": "input_text", "text": "Weather?"}], name="Ilse V."), assistant([sealed]), calling("a")
    )
    without_id = assistant("", tool_calls=[{"function": {"name": "weather"}}])
    chat.append(without_id, {"role": "tool", "content": "Dry."})
    reply = ok(chat.post("generate", input="My router password is plum-Kettle-58", capture=False))

    assert llm.requests[0]["messages"] == [user("Weather?"), user("My router password is [masked]")]
    assert reply["masked"] == 1


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("answer", "finish_reason", "told"),
    [
        ("Half of", "length", "length"),
        ("Half of", "content_filter", "content_filter"),
        ("", "stop", "empty"),
        (None, "stop", "empty"),
        ("<think>Still thinking", "stop", "empty"),
    ],
)
def test_an_unfinished_answer_is_an_error_and_is_not_stored(
    agent, chat, llm, stream, answer, finish_reason, told
):
    llm.answer, llm.finish_reason = lambda body: answer, finish_reason
    response = chat.post("generate", input="Hello?", stream=stream, capture=False)

    error = (events(response)[-1] if response.is_success else response.json())["error"]
    assert error["code"] == "LLM_UNAVAILABLE" and told in error["message"]
    assert ok(agent.get("/stats"))["total_messages"] == 0


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "answer",
    [
        "<think>\nThey greet me.\n</think>\n\nHello there.",
        "They greet me.\n</think>\n\nHello there.",
        [{"type": "reasoning", "text": "They greet me."}, {"type": "text", "text": "Hello there."}],
        {"content": None, "refusal": "Hello there."},
    ],
)
def test_the_answer_is_what_the_model_said_without_its_reasoning(chat, llm, stream, answer):
    llm.answer = lambda body: answer
    response = chat.post("generate", input="Hello?", stream=stream, capture=False)

    assert (events(response)[-1] if stream else ok(response))["content"] == "Hello there."
    assert chat.contents() == ["Hello?", "Hello there."]


@pytest.mark.parametrize(
    ("status", "error", "told"),
    [
        (400, {"param": "temperature", "message": "No bees."}, "`temperature`"),
        (400, {"message": "Temperature must be at most 1, bees."}, "`temperature`"),
        (400, {"code": "context_length_exceeded", "param": "messages"}, "too long"),
        (429, {"code": "insufficient_quota"}, "credit"),
    ],
)
def test_a_refusal_names_its_cause(chat, llm, status, error, told):
    llm.status, llm.error = status, error
    message = chat.post("generate", input="Hello?", temperature=1.5, capture=False).json()["error"]["message"]
    assert told in message and "bees" not in message


def test_the_models_wait_is_passed_on(chat, llm):
    llm.status, llm.reply_headers = 429, {"Retry-After": "17"}
    response = chat.post("generate", input="Hello?", capture=False)
    assert (refusal(response), response.headers["Retry-After"]) == ((503, "LLM_UNAVAILABLE"), "17")


def test_an_input_that_was_appended_without_capture_is_captured_once(agent, chat, later, llm, judge):
    for conversation, capture in ((chat, False), (later, True)):
        conversation.append(user("I live in Leeds."), capture=capture)
        captured = ok(conversation.post("generate", input="I live in Leeds."))["captured"]
        assert [item["outcome"] for item in captured] == ([] if capture else ["stored"])
    assert (agent.texts(), chat.contents()) == (["I live in Leeds."], ["I live in Leeds.", ANSWER])

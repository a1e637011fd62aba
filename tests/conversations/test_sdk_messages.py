"""Messages as models' SDKs return them, and histories that are sent again."""

import base64
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseReasoningItem

from tests.conversations.chat import Chat, assistant, calling, result, results_in_parts, small_talk, user
from tests.support.agent import ok, refusal
from tests.support.storage import stored_anywhere

LEEDS, MANCHESTER = "I live in Leeds.", "I now live in Manchester."
SYSTEM = {"role": "system", "content": "Be brief."}
# A credential's shape turns up in random bytes now and then.
PICTURE = base64.b64encode(random.Random(0).randbytes(800 * 1024)).decode() + "+AKIAABCDEFGHIJKLMNOP/"
THINKING = [
    {"type": "thinking", "thinking": "The tool will know. " * 5, "signature": "c2ln"},
    {"type": "redacted_thinking", "data": "c2VhbGVk"},
]


def ai_call(id_, **fields):
    return {"type": "tool-call", "toolCallId": id_, "toolName": "weather", "input": {}, **fields}


def ai_result(id_):
    return {
        "type": "tool-result",
        "toolCallId": id_,
        "toolName": "weather",
        "output": {"type": "text", "value": "Dry."},
    }


def test_an_sdks_own_fields_are_stored_returned_and_exported(agent, new_agent, chat):
    reply = ChatCompletionMessage(role="assistant", content="Dry.", annotations=[], reasoning_content="Hm.")
    anthropic = assistant(
        [{"type": "text", "text": "Dry."}], id="msg_1", type="message", stop_reason="end_turn"
    )
    sent = [
        user("Weather?", images=[PICTURE]),
        reply.model_dump(),
        anthropic | {"model": "claude", "usage": {"input_tokens": 1234567, "output_tokens": 9}},
        assistant("", thinking="Ask.", tool_calls=[{"function": {"name": "weather", "arguments": {}}}]),
        {"role": "tool", "content": "Dry.", "tool_name": "weather"},
        {"role": "assistant", "refusal": "I cannot."},
    ]
    assert chat.append(*sent)["masked"] == 0
    copy = new_agent("copy")
    ok(copy.http.post("/import", content=agent.get("/export").content))
    Chat(copy, "again").append(*chat.history())

    for history in (chat.history(), Chat(copy).history(), Chat(copy, "again").history()):
        assert [{name: got[name] for name in given} for got, given in zip(history, sent, strict=True)] == sent
    assert chat.context()["messages"] == [
        sent[0],
        assistant("Dry.", reasoning_content="Hm."),
        assistant(anthropic["content"]),
        *sent[3:5],
    ]


def test_an_sdks_own_fields_are_masked_and_forgotten(agent, chat):
    fact = agent.store("Keeps bees on the roof.")
    chat.append(
        user("Hi"), assistant("Hi.", reasoning_content="Keeps bees on the roof. password=plum-Kettle-58")
    )
    ok(agent.delete(f"/memories/{fact['id']}"))
    assert not stored_anywhere("plum-Kettle-58") and not stored_anywhere("bees on the roof")


def test_the_items_of_a_response_come_back_as_they_came_and_together(chat):
    def said(id_, text):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return ResponseOutputMessage(
            id=id_, type="message", role="assistant", status="completed", content=content
        )

    def call(name):
        return ResponseFunctionToolCall(
            id=f"fc_{name}", call_id=name, type="function_call", name="f", arguments="{}"
        )

    def items(*made):
        return [item.model_dump(exclude_unset=True) for item in made]

    def thought(id_):
        return ResponseReasoningItem(id=id_, type="reasoning", summary=[], encrypted_content="gAAAA")

    results = [{"type": "function_call_output", "call_id": name, "output": "Dry. " * 200} for name in "ab"]
    turn = [
        user("Weather?"),
        *items(thought("rs_1"), said("msg_1", "Looking."), call("a"), call("b")),
        *results,
    ]
    chat.append(*turn)
    assert chat.context()["messages"] == turn
    *unchanged, first, second = chat.context(token_budget=300)["messages"]
    assert (
        unchanged == turn[:-2] and first["output"] == second["output"] and first["output"].endswith("[cut]")
    )

    chat.append(*items(thought("rs_2"), call("never answered")))
    assert chat.context("Well?")["messages"] == [*turn, user("Well?")]


def test_the_ai_sdks_calls_results_and_approvals_are_paired(chat):
    def approval(id_):
        return {"type": "tool-approval-request", "approvalId": f"may-{id_}", "toolCallId": id_}

    def approved(id_):
        return {
            "role": "tool",
            "content": [{"type": "tool-approval-response", "approvalId": f"may-{id_}", "approved": True}],
        }

    run_by_the_provider = assistant([ai_call("p", providerExecuted=True), ai_result("p")])
    results = {"role": "tool", "content": [ai_result("a")]}
    asking = assistant([ai_call("a"), approval("a"), ai_call("b"), approval("b")])
    chat.append(user("Weather?"), run_by_the_provider, asking, approved("a"), approved("b"), results)

    answered = assistant(asking["content"][:2])
    assert chat.context("Well?")["messages"][1:-1] == [run_by_the_provider, answered, approved("a"), results]


def test_a_shortened_tool_turn_keeps_its_thinking_unchanged_and_first(agent, chat):
    agent.store("Lives in Ghent.", pin=True)
    use = {"type": "tool_use", "id": "a", "name": "weather", "input": {}}
    step = assistant([*THINKING, {"type": "text", "text": "Let me look."}, use])
    chat.append(SYSTEM, user("Weather?"), step, results_in_parts(a="Sun. " * 2000))
    context = chat.context(token_budget=400, separate_system=True)

    asked, kept, returned = context["messages"]
    assert (asked, kept) == (user("Weather?"), step) and returned["content"][0]["content"].endswith("[cut]")
    assert context["system"].startswith("Be brief.\n\n") and "Lives in Ghent." in context["system"]
    assert context["tokens"] <= 400


def test_reasoning_and_documents_are_not_speech(agent, chat, later, judge):
    chat.append(
        user([{"type": "document", "text": "I am allergic to sesame."}, {"type": "text", "text": LEEDS}]),
        assistant(
            [{"type": "reasoning", "text": "Sesame is their allergy."}, {"type": "text", "text": "Noted."}]
        ),
        capture=True,
    )
    assert agent.texts(status="all") == [LEEDS]
    assert "esame" not in " ".join(later.recalled("Am I allergic to sesame?"))


def test_a_tools_image_and_nul_are_stored(chat):
    picture = [{"type": "input_image", "image_url": f"data:image/png;base64,{PICTURE}"}]
    chat.append(user("Look."), calling("a", "b"), result("a", picture), result("b", "PK\0\3"))

    assert chat.contents()[2:] == [picture, "PK\u2400\3"]
    assert chat.context(token_budget=1000)["messages"][2]["content"] == picture
    for too_large in (user("word " * 250_000), result("a", picture * 4)):
        assert refusal(chat.post("messages", messages=[too_large])) == (422, "INVALID_INPUT")


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ([user(LEEDS)], [user(LEEDS)]),
        ([user(LEEDS), assistant("Noted.")], [user(LEEDS), assistant("Noted.")]),
        ([user(LEEDS), assistant("Noted.")], [user(LEEDS), assistant("Regenerated.")]),
        ([SYSTEM, *small_talk(1), user(LEEDS)], [SYSTEM, *small_talk(1), user(LEEDS), *small_talk(1, 5)]),
        (
            [*small_talk(3), user(LEEDS), assistant("Noted.")],
            [SYSTEM, user(LEEDS), assistant("Noted."), user("Hi?")],
        ),
    ],
    ids=["one message", "one turn", "regenerated", "continued", "the last turns"],
)
def test_a_history_sent_again_brings_no_old_fact_back(agent, chat, later, judge, first, again):
    chat.append(*first, capture=True)
    later.append(user(MANCHESTER), capture=True)
    chat.append(*again, capture=True)
    assert [text for text in agent.texts() if "live" in text] == [MANCHESTER]


def test_a_history_sent_again_brings_no_forgotten_fact_back(agent, chat):
    history = [user(f"Hello. {LEEDS}"), assistant("Noted.")]
    chat.append(*history)
    ok(agent.delete(f"/memories/{agent.store(LEEDS)['id']}"))

    assert chat.append(*history, user("What now?"))["added"] == 1
    assert not stored_anywhere("Leeds")


def test_a_turn_may_be_said_twice_and_ids_always_decide(chat, later):
    turn = [user("Go on."), assistant("Done.")]
    chat.append(*small_talk(1), *turn)
    assert [chat.append(*turn)["added"], chat.append(turn[0])["added"]] == [2, 1]
    for ids in ("ab", "cd"):
        assert later.append(*(m | {"id": id_} for m, id_ in zip(turn, ids, strict=True)))["added"] == 2
    assert [chat.append(user("Once."), request_id="r1")["added"] for _ in range(2)] == [1, 0]


def test_however_a_growing_history_is_resent_each_message_is_stored_once(agent):
    names = iter(range(1000))

    @settings(max_examples=12)
    @given(st.lists(st.sampled_from(["whole", "twice", "last turns", "new turn", "edited"]), max_size=5))
    def check(ways):
        chat = Chat(agent, f"chat-{next(names)}")
        history, said = small_talk(2), small_talk(2)
        chat.append(SYSTEM, *history)
        for number, way in enumerate(ways, 2):
            turn = small_talk(1, number)
            history, said = [*(history[:-2] if way == "edited" else history), *turn], [*said, *turn]
            sent = {"last turns": [SYSTEM, *history[-4:]], "new turn": turn}.get(way, [SYSTEM, *history])
            for _ in range(1 + (way == "twice")):
                echoed = chat.append(*sent)["messages"]
            assert [m["content"] for m in echoed] == [m["content"] for m in sent]
        assert chat.contents() == [message["content"] for message in [SYSTEM, *said]]

    check()

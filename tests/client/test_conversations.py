import pytest
from jevmemory_client import NotFound

from tests.support.llm_server import ANSWER

TURNS = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}"} for n in range(5)]


def contents(messages):
    return [message.content for message in messages]


@pytest.mark.parametrize("name", ["chat", "50% off? #1 芒果"])
def test_a_conversation_from_start_to_deletion(memory, name):
    stored = memory.append(name, TURNS, title="Plans").messages
    assert contents(stored) == [turn["content"] for turn in TURNS]
    assert list(memory.messages(name, page_size=2)) == stored
    assert list(memory.messages(name, page_size=2, order="desc")) == stored[::-1]
    assert memory.pop_message(name) == stored[-1]

    conversation = memory.conversation(name)
    assert (conversation.id, conversation.title, conversation.message_count) == (name, "Plans", 4)
    assert list(memory.conversations(archived=False)) == [conversation]
    assert memory.stats()["total_messages"] == 4

    memory.delete_conversation(name)
    with pytest.raises(NotFound):
        list(memory.messages(name))


def test_append_reports_what_it_captured(memory):
    result = memory.append("chat", [{"role": "user", "content": "I am allergic to peanuts."}], capture=True)
    assert [captured.memory for captured in result.captured] == [memory.get(next(memory.list()).id)]


def test_context_holds_facts_and_turns(memory):
    memory.remember("Never book a night flight.", pin=True)
    memory.append("chat", TURNS[:2])
    context = memory.context("chat", input="And then?", token_budget=200)
    assert "Never book a night flight." in context.messages[0]["content"]
    assert [message["content"] for message in context.messages[1:]] == ["Turn 0", "Turn 1", "And then?"]


def test_generate_stores_both_turns_whether_streamed_or_not(memory):
    generation = memory.generate("chat", "Hello")
    assert (generation.content, generation.usage.calls) == (ANSWER, 1)
    pieces = list(memory.generate_stream("chat", "Again"))
    assert len(pieces) > 1
    assert contents(memory.messages("chat")) == ["Hello", ANSWER, "Again", "".join(pieces)]


def test_a_conversation_has_a_scope_and_its_context_can_include_a_team(memory):
    said = [{"role": "user", "content": "I am allergic to peanuts."}]
    [captured] = memory.append("chat", said, capture=True, scope="shop").captured
    assert memory.conversation("chat").scope == captured.memory.scope == "shop"
    memory.remember("Never book a night flight.", pin=True, user_id="noor", scope="shop")
    for scope, expected in (("shop", True), ("blog", False)):
        context = memory.context("next", input="Hello", scope=scope, also_from=["noor"])
        assert ("night flight" in str(context.messages)) == expected
    assert memory.generate("next", "Hello", scope="shop", also_from=["noor"]).content == ANSWER

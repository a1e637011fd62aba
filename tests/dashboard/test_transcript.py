"""A transcript's highlights, keeping words from it, and its tool calls and long messages."""

import re

import pytest

from memories.models import Memory
from memories.models.conversations import Capture, Conversation
from tests.dashboard.support import post, undo
from tests.support.agent import ok


def chat(agent, *messages, **options):
    ok(agent.post("/conversations/lunch/messages", user_id="ilse", messages=messages, **options))
    return f"/conversations/{Conversation.objects.get().pk}/"


def marked(client, url):
    return re.findall(r"<mark[^>]*>(.*?)</mark>", client.get(url).text, re.S)


def test_the_captured_span_is_highlighted(agent, operator):
    content = [{"type": "image_url"}, {"type": "text", "text": "Hello there! I am allergic to peanuts."}]
    url = chat(agent, {"role": "user", "content": content}, capture=True)
    assert marked(operator, url) == [Memory.objects.get().text]
    assert "peanuts" in marked(operator, url)[0]


def test_an_operator_keeps_words_that_were_missed(agent, operator):
    said = {"role": "user", "name": "Noor", "content": "🐝 Well, two\r\nof <them>, I think."}
    url = chat(agent, said, scope="farm")
    kept = post(
        operator, f"{url}keep/", position=0, words="two\nof <them>", lead_in="How many hives?", kind="fact"
    )
    fact, capture = Memory.objects.active().get(), Capture.objects.get()
    assert fact.text == said["content"][capture.start : capture.end] == "two\r\nof <them>"
    assert (fact.lead_in, fact.speaker, fact.scope, fact.source) == (
        "How many hives?",
        "Noor",
        "farm",
        "lunch",
    )
    assert marked(operator, url) == ["two\r\nof &lt;them&gt;"]
    undo(operator, kept)
    assert (Memory.objects.count(), marked(operator, url)) == (0, [])


@pytest.mark.parametrize(
    ("position", "words", "status"),
    [(0, "I keep wasps", 422), (0, " ", 422), (1, "Lovely", 404), (2, "I", 404), ("x", "I", 422)],
)
def test_only_the_users_own_words_can_be_kept(agent, operator, position, words, status):
    url = chat(
        agent, {"role": "user", "content": "I keep bees."}, {"role": "assistant", "content": "Lovely."}
    )
    assert post(operator, f"{url}keep/", position=position, words=words).status_code == status
    assert not Memory.objects.exists()


def test_tool_calls_show_in_the_transcript_and_the_context(agent, operator):
    call = {"id": "a", "type": "function", "function": {"name": "menu", "arguments": "{}"}}
    url = chat(
        agent,
        {"role": "user", "content": "Lunch?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "Soup"},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "b", "name": "book", "input": {"seats": 2}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "b", "content": "Table nine"}]},
    )
    for page in (operator.get(url), post(operator, f"{url}layers/")):
        for words in ("Calls menu({})", "Calls book({&quot;seats&quot;:2})", "Table nine"):
            assert words in page.text


def test_a_long_message_can_be_read_to_its_end(agent, operator):
    url = chat(agent, {"role": "user", "content": "word " * 1400 + "zanzibar"})
    shown = operator.get(url).text
    assert "zanzibar" not in shown and f"{url}messages/0/" in shown
    assert "zanzibar" in operator.get(f"{url}messages/0/").text
    assert "zanzibar" in post(operator, f"{url}layers/").text
    assert operator.get(f"{url}messages/{10**30}/").status_code == 404

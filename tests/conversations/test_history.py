import json
import random
import string
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from memories.models import Space
from memories.models.conversations import Conversation
from memories.services.background.upkeep import upkeep
from tests.conversations.chat import Chat, assistant, calling, result, user
from tests.support.agent import ok, refusal
from tests.support.storage import stored_anywhere

TOKEN = "".join(random.Random(5).choices(string.ascii_letters + string.digits, k=32))


def listed(agent, **query):
    return [item["id"] for item in ok(agent.get("/conversations", user_id="ilse", **query))["items"]]


def test_messages_come_back_whole_and_in_order(chat):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA+AKIAABCDEFGHIJKLMNOP/"}}
    sent = [
        {"role": "system", "content": "Be brief."},
        user([{"type": "text", "text": "Où suis-je?  "}, picture], name="Ilse", metadata={"mood": ["calm"]}),
        calling("a", "b"),
        result("b"),
        result("a", "42"),
        assistant("", id="last", timestamp="2024-03-01T10:00:00Z"),
    ]
    chat.append(*sent, session_id="s1", title="A walk", metadata={"userRole": "premium", "tags": ["x"]})

    stored = chat.history(limit=4, cursor="")
    assert [{name: got[name] for name in given} for got, given in zip(stored, sent, strict=True)] == sent
    assert chat.history(limit=4, order="desc") == stored[::-1]
    expected = {"session_id": "s1", "title": "A walk", "metadata": {"userRole": "premium", "tags": ["x"]}}
    assert chat.get().items() >= (expected | {"message_count": 6}).items()


def test_a_retry_adds_nothing(chat):
    first = chat.append(user("One.", id="m1"), user("Again.", id="m1"))
    second = chat.append(user("Changed.", id="m1"), assistant("Two.", id="m2"))

    assert (first["added"], second["added"]) == (1, 1)
    assert second["messages"][0] == first["messages"][0]
    assert chat.contents() == ["One.", "Two."]


def test_concurrent_appends_keep_every_turn_together(chat):
    def append(number):
        chat.append(
            user(f"Question {number}", id=f"q{number}"), assistant(f"Answer {number}", id=f"a{number}")
        )
        connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(append, [*range(9)] * 2))

    ids = [message["id"] for message in chat.history()]
    assert sorted(ids[::2]) == [f"q{number}" for number in range(9)]
    assert ids[1::2] == [id_.replace("q", "a") for id_ in ids[::2]]


def test_a_credential_is_masked_before_storage_and_the_reply_says_so(chat):
    call = {
        "id": "c",
        "function": {"name": "login", "arguments": json.dumps({"pin": 48151623, "who": "ilse"})},
    }
    reply = chat.append(
        user(f"Run export BILLING_TOKEN={TOKEN} first.", metadata={"api_key": TOKEN}),
        assistant([{"type": "text", "text": f"token={TOKEN}"}], tool_calls=[call]),
        title=f"secret={TOKEN}",
        capture=True,
    )

    assert reply["masked"] == 5
    assert chat.contents()[0] == "Run export BILLING_TOKEN=[masked] first."
    arguments = chat.history()[1]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(arguments) == {"pin": "[masked]", "who": "ilse"}
    assert reply["captured"] == []
    assert not stored_anywhere(TOKEN)


def test_a_repeated_argument_cannot_hide_a_credential(chat):
    arguments = f'{{"api_key": "{TOKEN}", "api_key": null}}'
    chat.append(assistant(None, tool_calls=[{"id": "c", "function": {"name": "f", "arguments": arguments}}]))
    assert not stored_anywhere(TOKEN)


def test_a_long_key_does_not_pass_for_binary_data(chat):
    sealed = {"type": "reasoning", "encrypted_content": f"{TOKEN * 7}+AKIAABCDEFGHIJKLMNOP/"}
    reply = chat.append(assistant([sealed], metadata={"data": f"sk-proj-{TOKEN * 7}"}))
    assert reply["messages"][0].items() >= {"content": [sealed], "metadata": {"data": "[masked]"}}.items()


def test_a_conversation_id_belongs_to_one_user_in_one_space(agent, new_agent, chat):
    chat.append(user("My sister lives in Tromsø."))
    noors, elsewhere = Chat(new_agent(user_id="noor")), Chat(new_agent("other"))
    noors.append(user("Hello."))

    assert noors.contents() == ["Hello."]
    assert "Tromsø" not in noors.context_text("Where does my sister live?")
    assert refusal(elsewhere.delete()) == (404, "NOT_FOUND")
    assert refusal(Chat(noors.agent, user_id="ilse").post("context")) == (403, "FORBIDDEN")
    assert [ok(a.get("/stats"))["total_messages"] for a in (agent, noors.agent, elsewhere.agent)] == [2, 1, 0]


@pytest.mark.parametrize("key", [{"read_only": True}, {"user_id": "noor", "granted_users": ["ilse"]}])
def test_a_reader_changes_nothing(new_agent, chat, key):
    chat.append(user("Hello."))
    reader = Chat(new_agent(**key), user_id="ilse")

    attempts = [reader.post("messages", messages=[user("Hi.")]), reader.post("generate", input="Hi.")]
    assert {refusal(r) for r in (*attempts, reader.pop(), reader.delete())} == {(403, "FORBIDDEN")}
    assert reader.contents() == [message["content"] for message in reader.context()["messages"]] == ["Hello."]


@pytest.mark.parametrize(
    "message",
    [
        {"role": "wizard", "content": "Hi."},
        {"role": "user"},
        user("a\0b"),
        user("Hi.", colour="red"),
        user("x" * (1024 * 1024 + 1)),
    ],
)
def test_one_bad_message_stores_none(agent, chat, message):
    assert refusal(chat.post("messages", messages=[user("Fine."), message])) == (422, "INVALID_INPUT")
    assert listed(agent) == []


def test_a_failed_read_is_an_error_and_never_an_empty_list(agent, chat):
    def fail_on_messages(execute, sql, *rest):
        if "memories_message" in sql:
            raise OperationalError("disk I/O error")
        return execute(sql, *rest)

    assert refusal(agent.get(f"{chat.path}/messages", user_id="ilse")) == (404, "NOT_FOUND")
    chat.append(user("Hello."))
    with connection.execute_wrapper(fail_on_messages):
        assert refusal(agent.get(f"{chat.path}/messages", user_id="ilse")) == (503, "STORAGE_ERROR")
        assert refusal(chat.post("context")) == (503, "STORAGE_ERROR")


def test_the_least_recently_used_is_archived_and_can_be_resumed(agent):
    Space.objects.update(max_sessions=2)
    for name in ("a", "b", "a", "c"):
        Chat(agent, name).append(user(f"In {name}."))

    assert listed(agent, archived=True) == ["b"]
    assert ok(agent.get("/stats")).items() >= {"active_sessions": 2, "total_messages": 4}.items()
    Chat(agent, "b").append(user("Back."))
    assert Chat(agent, "b").contents() == ["In b.", "Back."]
    assert listed(agent, archived=False, cursor="") == ["b", "c"]
    cursor = ok(agent.get("/conversations", user_id="ilse", limit=2))["next_cursor"]
    assert listed(agent, cursor=cursor) == ["a"]


def test_idle_conversations_go_only_when_an_operator_sets_retention(agent, chat, later):
    chat.append(user("Quokkas smile."))
    Conversation.objects.update(updated_at=timezone.now() - timedelta(days=400))
    later.append(user("Hello."))
    upkeep()
    assert listed(agent) == ["later", "walk"]

    Space.objects.update(retention_days=30)
    upkeep()
    assert listed(agent) == ["later"]
    assert not stored_anywhere("Quokkas")


def test_popping_and_deleting_remove_the_text_from_recall_too(chat, later):
    chat.append(user("The ferry leaves from Vlissingen."), assistant("The ferry takes bicycles."))
    assert len(later.recalled("Tell me about the ferry.")) == 2

    assert ok(chat.pop())["content"] == "The ferry takes bicycles."
    assert later.recalled("Tell me about the ferry.") == ["The ferry leaves from Vlissingen."]
    assert chat.delete().status_code == 204
    assert later.recalled("Tell me about the ferry.") == []
    assert not stored_anywhere("ferry")

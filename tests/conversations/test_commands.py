import io
import json

import pytest
from django.core.management import CommandError, call_command

from tests.conversations.chat import Chat, assistant, small_talk, user
from tests.support.llm_server import ANSWER


@pytest.fixture
def run(access, monkeypatch):
    def command(*arguments, typed=()):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
        output = io.StringIO()
        call_command(*arguments, stdout=output, stderr=output)
        return output.getvalue()

    return command


def listed(run):
    return json.loads(run("loop", "--list-conversations", "--format", "json"))


def test_the_loop_captures_and_resumes_unless_told_to_start_anew(run, llm, judge):
    assert "(remembered: I keep bees.)" in run("loop", typed=["I keep bees.", "exit", "Unheard."])
    assert "user: I keep bees." in run("loop", typed=["help me name them?", "history"])
    run("loop", "--new", typed=["What do I keep?"])

    assert [conversation["message_count"] for conversation in listed(run)] == [2, 4]
    assert "I keep bees." in llm.requests[-1]["messages"][0]["content"]


def test_the_loop_resumes_any_users_conversation_by_id_and_summarises_it(run, chat, llm):
    chat.append(*small_talk(8), token_threshold=100)
    assert ANSWER in run("loop", "--resume", "walk", typed=["And parcel 9?"])
    assert chat.get().items() >= {"message_count": 18, "summary": ANSWER}.items()
    with pytest.raises(CommandError, match="No such conversation"):
        run("loop", "--resume", "wlak")


def test_settings_change_the_request_and_the_key_stays_with_its_provider(run, llm):
    typed = [
        "set temperature 9",
        "set provider nowhere",
        "get colour",
        "set temperature 0.8",
        "set model tiny",
    ]
    output = run("loop", typed=[*typed, f"set provider {llm.url}/v1", "get temperature", "help", "Hello?"])

    assert output.count("INVALID_INPUT") == 3 and "temperature: 0.8" in output and "set NAME VALUE" in output
    (request,) = llm.requests
    assert (request["model"], request["temperature"]) == ("tiny", 0.8)
    assert "Authorization" not in llm.headers[0]


def test_the_loop_goes_on_without_a_model_and_clears_only_its_own_conversation(run, agent, chat):
    for own in (chat, Chat(agent, user_id="noor")):
        own.append(user("Hello."))
    output = run("loop", "--user", "ilse", typed=["Anyone there?", "clear", "history"])
    assert "JEVMEMORY_LLM_URL" in output and "No messages yet." in output
    assert [conversation["user_id"] for conversation in listed(run)] == ["noor"]


def test_stats_and_history_print_for_people_and_for_programs(run, chat):
    chat.append(user("Red \x1b[31malert."), assistant("Calm."))
    assert "Total messages: 2" in run("memory", "stats")
    assert json.loads(run("memory", "stats", "--format", "json"))["active_sessions"] == 1
    assert r"user: Red \x1b[31malert." in run("memory", "history", "walk")
    assert json.loads(run("memory", "--format", "json", "history", "walk")) == chat.history()


def test_clearing_needs_one_unambiguous_conversation_or_the_flag(run, agent, chat, later):
    for own in (chat, later, Chat(agent, user_id="noor")):
        own.append(user("Hello."))
    for arguments, hint in (((), "--all"), (("walk", "--all"), "--all"), (("walk",), "--user")):
        with pytest.raises(CommandError, match=hint):
            run("memory", "clear", *arguments)

    assert run("memory", "clear", "later") == "Cleared 1 conversation.\n"
    run("memory", "clear", "--all", "--user", "ilse")
    assert [conversation["user_id"] for conversation in listed(run)] == ["noor"]
    assert json.loads(run("memory", "clear", "--all", "--format", "json")) == {"cleared": 1}

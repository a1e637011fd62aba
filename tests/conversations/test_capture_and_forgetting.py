import json

import pytest

from tests.conversations.chat import (
    Chat,
    assistant,
    calling,
    calling_in_parts,
    result,
    results_in_parts,
    small_talk,
    user,
)
from tests.support.agent import ok, refusal
from tests.support.background import run_due_jobs
from tests.support.jev_server import failure
from tests.support.storage import stored_anywhere

ALLERGY = "I am allergic to zanthoxylum."
OLD_JOB, NEW_JOB = "I work at Fernhill Dairy.", "I now work at Oxbow Maps."


def forget(agent, fact):
    ok(agent.delete(f"/memories/{fact['id']}"))


def capture(chat, *messages, **options):
    return [captured["memory"] for captured in chat.append(*messages, capture=True, **options)["captured"]]


def test_only_the_users_claims_are_offered_and_only_when_asked(agent, chat, judge):
    chat.append(user("I keep bees."))
    said = [
        {"role": "system", "content": "I am Pip."},
        user(f"{ALLERGY} What time is it?", id="m"),
        assistant("I like owls."),
    ]
    reply = chat.append(*said, capture=True)

    assert [(c["message_id"], c["outcome"]) for c in reply["captured"]] == [("m", "stored")]
    assert agent.texts(status="all") == [ALLERGY]
    assert reply["captured"][0]["memory"]["source"] == "walk"
    assert chat.append(said[1], capture=True)["captured"] == []


def test_a_context_pasted_into_a_user_message_is_not_captured(agent, chat, later, judge):
    agent.store("Ilse", key="name")
    chat.append(user("The ferry leaves at ten."))
    blocks = [message["content"] for message in later.context("When does the ferry leave?")["messages"][:2]]
    assert [fact["text"] for fact in capture(later, user("\n\n".join([*blocks, ALLERGY])))] == [ALLERGY]


def test_a_failed_judge_stores_neither_the_message_nor_a_fact(agent, chat, judge):
    judge.always = failure()
    assert refusal(chat.post("messages", messages=[user(ALLERGY)], capture=True)) == (
        503,
        "JUDGE_UNAVAILABLE",
    )
    assert not stored_anywhere("zanthoxylum")


def test_forgetting_removes_the_span_wherever_it_was_said_and_the_summary_over_it(agent, chat, later, judge):
    fact, *_ = capture(chat, user(f"{ALLERGY} Is the market open?"), title=ALLERGY, token_threshold=160)
    chat.append(*small_talk(14))
    call = {"id": "a", "function": {"name": "note", "arguments": json.dumps({"text": f"Ilse:\n{ALLERGY}"})}}
    parts = [{"type": "text", "text": "As I said, i am allergic to Zanthoxylum, sadly."}]
    later.append(user(parts, metadata={"draft": ALLERGY}), assistant(None, tool_calls=[call]))
    run_due_jobs()
    assert ALLERGY in chat.get()["summary"]

    forget(agent, fact)

    assert not stored_anywhere("anthoxylum")
    assert chat.contents()[0] == "[forgotten]. Is the market open?"
    assert later.contents()[0] == [{"type": "text", "text": "As I said, [forgotten], sadly."}]
    run_due_jobs()
    assert chat.get()["summary"]
    assert chat.get()["total_tokens"] == sum(message["tokens"] for message in chat.history())
    assert "anthoxylum" not in Chat(agent, "new").context_text("What am I allergic to?")
    assert "Is the market open?" in later.recalled("Is the market open?")[0]


def test_forgetting_reaches_a_remembered_facts_earlier_edits_and_no_other_user(agent, chat):
    noors = Chat(agent, user_id="noor")
    for own in (chat, noors):
        own.append(user(f"Hello. {ALLERGY}"))
    edited = ok(agent.post(f"/memories/{agent.store(ALLERGY)['id']}/replace", text="I avoid pepper."))
    forget(agent, edited)
    assert (chat.contents(), noors.contents()) == (["Hello. [forgotten]."], [f"Hello. {ALLERGY}"])


@pytest.mark.parametrize(
    ("fact", "said", "left"),
    [
        ("tea", "Green tea helps. Tea.", "Green tea helps. [forgotten]."),
        ("I write C.", "I write C# too. I write C.", "I write C# too. [forgotten]."),
        ("我对芒果过敏", "你好，我对芒果过敏。", "你好，[forgotten]。"),
        ("Zoë is my aunt.\nShe keeps bees.", "Zoë is my aunt. She keeps bees.", "[forgotten]."),
        ("Zoë is my aunt. She keeps bees.", "Hi. She keeps bees.", "Hi. [forgotten]."),
        ("I have HIV. My doctor is Dr Okafor.", "Well. I have HIV. Sorry.", "Well. [forgotten]. Sorry."),
        ("I live in Kraków with Zoë.", json.dumps(["I live in Kraków with Zoë."]), '["[forgotten]."]'),
        (
            '{"allergy": "penicillin", "name": "Ilse"}',
            '{"allergy": "penicillin", "name": "Ilse"}',
            "[forgotten]",
        ),
        ("I'm gay.", 'She said "tell them." I\'m gay.', 'She said "tell them." [forgotten].'),
        ("I am over it.", "Chess was fun. I am over it.", "Chess was fun. [forgotten]."),
        ("I ski.", "I skip lunch and, yes, I ski.", "I skip lunch and, yes, [forgotten]."),
    ],
)
def test_forgetting_takes_the_facts_words_and_no_more(agent, chat, fact, said, left):
    chat.append(user(said))
    forget(agent, agent.store(fact))
    assert chat.contents() == [left]


def test_forgetting_reaches_names_and_every_string_of_metadata(agent, chat):
    chat.append(user("Hello.", name="Zanthoxylum", metadata={"Zanthoxylum": True, "type": "zanthoxylum"}))
    forget(agent, agent.store("Zanthoxylum"))
    assert not stored_anywhere("anthoxylum")
    assert chat.context()["messages"] == [user("Hello.")]


def test_forgetting_leaves_the_structure_of_parts_and_tool_calls(agent, chat):
    sent = [user([{"type": "text", "text": "Go."}]), calling("a"), result("a")]
    sent += [calling_in_parts("b"), results_in_parts(b="Dry.")]
    chat.append(*sent)
    for word in ("Weather", "Text", "Name", "a", "b"):
        forget(agent, agent.store(word))
    assert chat.context()["messages"] == sent


def test_a_reply_that_restates_a_forgotten_fact_stays_in_the_history_and_out_of_every_context(
    agent, chat, later
):
    reply = "Noted, no zanthoxylum for you. The market opens at nine."
    chat.append(
        user(ALLERGY),
        assistant(reply),
        user("Thanks."),
        assistant("Since you're allergic to zanthoxylum, ask."),
    )
    forget(agent, agent.store(ALLERGY))

    assert chat.contents()[1] == reply
    for own in (chat, later):
        text = own.context_text("Which allergens are at the market?")
        assert "zanthoxylum" not in text and "opens at nine" in text
    chat.append(*small_talk(10), token_threshold=150)
    run_due_jobs()
    assert "zanthoxylum" not in chat.get()["summary"]


def test_a_summary_being_written_does_not_bring_a_forgotten_fact_back(agent, chat, llm):
    def forget_meanwhile(body):
        llm.answer = lambda body: "Parcels were tracked."
        forget(agent, fact)
        return "Ilse cannot eat zanthoxylum."

    fact, llm.answer = agent.store(ALLERGY), forget_meanwhile
    chat.append(user(ALLERGY), *small_talk(10), token_threshold=100)
    run_due_jobs()
    assert chat.get()["summary"] == "Parcels were tracked."
    assert not stored_anywhere("zanthoxylum")


def test_an_evicted_fact_leaves_recall_and_the_summary_until_it_is_restored(agent, chat, later, judge):
    (old,) = capture(chat, user(OLD_JOB), assistant("Fernhill Dairy sounds lovely."), token_threshold=200)
    chat.append(*small_talk(15))
    Chat(agent, "again").append(user("Remember that I work at Fernhill Dairy. The bus there is slow."))
    run_due_jobs()
    assert "Fernhill" in chat.get()["summary"]

    capture(later, user(NEW_JOB))

    assert agent.memory(old)["status"] == "evicted"
    for own in (chat, later):
        text = own.context_text("Where do I work, and how is the bus?")
        assert "Fernhill" not in text and "Oxbow" in text and "The bus there is slow." in text
    assert "Fernhill" not in chat.get()["summary"]
    assert chat.contents()[0] == OLD_JOB
    ok(agent.post(f"/memories/{old['id']}/restore"))
    assert "Fernhill Dairy sounds lovely." in later.recalled("What is the dairy like?")


def test_a_models_summary_loses_what_it_says_of_an_evicted_fact_and_is_never_told_it_again(
    agent, chat, judge, llm
):
    llm.answer = lambda body: "Ilse is employed by Fernhill. Parcels were tracked."
    agent.store(OLD_JOB)
    chat.append(user(OLD_JOB), *small_talk(8), token_threshold=100)
    run_due_jobs()
    capture(chat, user(NEW_JOB))
    assert chat.get()["summary"] == "Parcels were tracked."

    chat.append(user(OLD_JOB), *small_talk(8, start=8))
    run_due_jobs()
    material = json.dumps(llm.requests[-1])
    assert "Oxbow" in material and "Fernhill" not in material


def test_an_expired_fact_is_not_recalled(agent, chat, later):
    chat.append(user("I am staying at the Kestrel Hotel."))
    agent.store("I am staying at the Kestrel Hotel.", expires_at="2020-01-01T00:00:00Z")
    assert later.recalled("Which hotel am I staying at?") == []


@pytest.mark.parametrize("remove", [Chat.pop, Chat.delete])
def test_a_rejected_candidate_goes_with_its_message_and_a_fact_stays(agent, chat, judge, remove):
    capture(chat, user(f"{ALLERGY} Where is Qaanaaq?"))
    ok(remove(chat))
    assert agent.texts(status="all") == [ALLERGY]
    assert not stored_anywhere("Qaanaaq")


def test_forgetting_removes_a_rejected_candidate_that_quotes_the_fact(agent, chat, judge):
    capture(chat, user("I am allergic to zanthoxylum, so what can I eat?"))
    forget(agent, agent.store(ALLERGY))
    assert not stored_anywhere("zanthoxylum")


def test_erasing_takes_one_users_conversations_and_leaves_anothers(agent, chat, later, judge):
    noors = Chat(agent, user_id="noor")
    noors.append(user("I keep bees."))
    capture(chat, user(ALLERGY), token_threshold=100)
    chat.append(*small_talk(10))
    run_due_jobs()
    assert later.context_text("What am I allergic to?").count(ALLERGY)

    assert ok(agent.post("/erase", user_id="ilse")) == {"facts": 1, "conversations": 1}
    assert not stored_anywhere("zanthoxylum") and not stored_anywhere("depot")
    assert later.context("What am I allergic to?")["messages"] == [user("What am I allergic to?")]
    assert noors.contents() == ["I keep bees."]

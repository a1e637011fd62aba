"""Forgetting leaves nothing of a fact, and changes nothing else."""

import html
import json
import re
import unicodedata
from functools import partial
from urllib.parse import quote, unquote

import pytest
from django.db import connection
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from memories import services
from memories.models.activity import Trace
from memories.models.fields import digest
from memories.search import split_sentences
from memories.services.base.inputs import Patch
from memories.services.base.telemetry import traces
from memories.services.conversations.history.appending import PendingMessages
from memories.services.conversations.inputs import ImportedConversation
from memories.services.conversations.messages.content import FORGOTTEN
from memories.services.conversations.suppression.folding import Folded
from memories.services.conversations.suppression.gone import Gone, Place
from memories.services.conversations.suppression.screen import Screen
from memories.services.curation.facts import replace
from memories.services.curation.undo import undo
from memories.services.forgetting import scrubbing
from memories.services.store.batches import apply_to_all
from memories.services.store.editing import evict, patch
from memories.services.store.journal import recorded
from tests.conversations.chat import Chat, assistant, result, results_in_parts, user
from tests.conversations.test_capture_and_forgetting import capture, forget
from tests.support.agent import ok
from tests.support.background import run_due_jobs
from tests.support.storage import stored_anywhere

PILLS = "I take sertraline every day."
PEANUTS, DAUGHTERS = "I am allergic to peanuts.", "My daughter is allergic to peanuts."


def noting(**arguments):
    function = {"name": "note", "arguments": json.dumps(arguments)}
    return assistant(None, tool_calls=[{"id": "a", "type": "function", "function": function}])


def test_a_twin_goes_too(agent, chat, later):
    capture(chat, user("I am HIV positive."))
    capture(later, user("I'm HIV positive."))
    run_due_jobs()
    forget(agent, agent.select("Am I HIV positive?")["memories"][0])
    assert not stored_anywhere("HIV positive")


def test_a_keyed_fact_another_scopes_and_another_persons_stay(agent):
    kept = [agent.store(PEANUTS, key="allergy"), agent.store(PEANUTS, scope="shop"), agent.store(DAUGHTERS)]
    kept.append(agent.store(PEANUTS, speaker="Noor"))
    agent.store("I'm allergic to peanuts", speaker="Ilse")
    forget(agent, agent.store(PEANUTS, speaker="Ilse"))
    assert sorted(agent.texts(status="all")) == sorted(fact["text"] for fact in kept)


def test_restatements_go_from_a_tool_call_the_title_and_another_chat(agent, chat, later):
    said = [user(PILLS), noting(text="Takes sertraline daily", city="Ghent"), result("a", "Saved.")]
    chat.append(*said, title="Daily sertraline")
    later.append(user("Hello. Every day I take sertraline."), title="Plans for every day")
    forget(agent, agent.store(PILLS))

    assert not stored_anywhere("ertraline")
    assert json.loads(chat.history()[1]["tool_calls"][0]["function"]["arguments"])["city"] == "Ghent"
    assert (later.get()["title"], later.contents()) == ("Plans for every day", ["Hello. [forgotten]."])


@pytest.mark.parametrize("by_undo", [True, False])
def test_an_edit_that_was_taken_back_goes_with_the_original(access, agent, by_undo):
    original = agent.store(PILLS)
    if by_undo:
        editing = recorded(access, "Edited a fact.")
        replace(editing, original["id"], "My chemist stocks lamotrigine.")
        undo(access, editing.activity.id)
    else:
        edited = ok(agent.post(f"/memories/{original['id']}/replace", text="My chemist stocks lamotrigine."))
        apply_to_all(access, [edited["id"]], evict)
        ok(agent.post(f"/memories/{original['id']}/restore"))
    forget(agent, original)
    assert not stored_anywhere("lamotrigine")


def test_other_facts_lose_the_words_and_keep_the_rest(access, agent):
    answer = agent.store("Only nausea.", lead_in="You said: I take sertraline every day. Any side effects?")
    longer = agent.store(f"{PILLS} I keep bees.", metadata={"heard": PILLS})
    relabel = partial(patch, changes=Patch(metadata={"heard": f"Well, {PILLS}"}))
    apply_to_all(recorded(access, "Changed a fact."), [longer["id"]], relabel)
    forget(agent, agent.store(PILLS))

    assert not stored_anywhere("sertraline")
    assert agent.memory(answer)["lead_in"] == "You said: [forgotten]. Any side effects?"
    assert agent.selected("Do I keep bees?")[0] == "[forgotten]. I keep bees."
    assert agent.texts(q="nausea") == ["Only nausea."]


def test_a_longer_fact_that_means_something_else_keeps_its_words(agent, chat):
    chat.append(user(DAUGHTERS), user("Me? Allergic to peanuts."))
    agent.store(DAUGHTERS)
    forget(agent, agent.store("allergic to peanuts"))
    assert (agent.texts(), chat.contents()) == ([DAUGHTERS], [DAUGHTERS, "Me? [forgotten]."])


@pytest.mark.parametrize("remove", [Chat.pop, Chat.delete])
@pytest.mark.parametrize("is_written", [True, False])
def test_deleted_messages_leave_the_traces(agent, chat, remove, is_written):
    agent.store("I keep bees.")
    chat.append(user(PILLS))
    agent.select([user(PILLS)])
    if is_written:
        traces.flush()
        assert Trace.objects.exists()
    ok(remove(chat))
    assert not stored_anywhere("sertraline")


def test_forgetting_a_no_leaves_other_chats(agent, chat, later):
    consent = [assistant("Do you consent to the surgery?"), user("No."), user("Thank you.")]
    chat.append(*consent)
    later.append(assistant("Do you smoke?"), user("No."), user("No. I take lithium. Thank you."))
    rejected = agent.remember("No.")
    assert rejected["outcome"] == "rejected"

    forget(agent, rejected["memory"])
    forget(agent, agent.store("No. I take lithium. Thank you."))
    forget(agent, agent.store("No.", lead_in="Do you smoke?"))

    assert chat.context()["messages"][-3:] == consent
    assert later.contents() == ["Do you smoke?", "[forgotten].", "[forgotten]."]


def test_an_eviction_hides_the_users_own_fact_and_nobody_elses(access, agent, chat, later):
    sons, reply = "My son is allergic to peanuts.", "So your daughter is allergic to peanuts."
    chat.append(user(DAUGHTERS), assistant(reply), user(PEANUTS), user("I'm allergic to peanuts!"))
    apply_to_all(access, [agent.store(PEANUTS)["id"]], evict)
    chat.append(user(sons))
    assert sorted(later.recalled("Who is allergic to peanuts?")) == [DAUGHTERS, sons, reply]


def test_an_eviction_hides_its_span_and_not_the_rest_of_the_sentence(agent, chat, later):
    chat.append(user("I live in Ghent and my cat is called Biscuit."))
    agent.store("I live in Ghent", expires_at="2020-01-01T00:00:00Z")
    assert later.recalled("What is my cat called?") == ["[…] and my cat is called Biscuit."]


def test_a_sentence_that_an_export_withholds_stays_withheld_when_it_is_rewritten(access, agent, chat):
    reply = f"So no satay, and you said {PILLS}"
    messages = [assistant(f"Hello. {reply}", withheld=[digest(reply)])]
    pending = PendingMessages(
        access, "walk", imported := ImportedConversation(user_id="ilse", messages=messages)
    )
    pending.add(imported.messages)
    pending.store(imported)
    assert "satay" not in chat.context_text()
    forget(agent, agent.store(PILLS))
    assert "satay" in chat.contents()[0] and "satay" not in chat.context_text()


def test_a_huge_chat_is_read_once_and_outside_the_lock(access, agent, chat, monkeypatch):
    lines = "\n".join(f"Row {number} of the green tea order." for number in range(20_000))
    chat.append(user("I like green tea. " * 20_000), noting(), result("a", lines))
    fact, read = agent.store("I like green tea."), []
    fold = Folded.__init__

    def counting(self, text, **options):
        read.append((len(text), connection.in_atomic_block))
        fold(self, text, **options)

    monkeypatch.setattr(Folded, "__init__", counting)
    services.forget(access, fact["id"])

    assert chat.contents()[0] == "[forgotten]. " * 20_000
    assert sum(size for size, _ in read) < 3 * (len(lines) + 18 * 20_000)
    assert sum(size for size, locked in read if locked) < 1_000


def test_a_message_appended_or_rewritten_meanwhile_is_not_missed(access, agent, chat, monkeypatch):
    chat.append(user(f"{PILLS} {PEANUTS}"))
    pills, peanuts = agent.store(PILLS), agent.store(PEANUTS)
    steps = scrubbing._steps

    def interrupted(rewrites):
        monkeypatch.undo()
        planned = list(steps(rewrites))
        services.forget(access, peanuts["id"])
        chat.append(user(f"Again: {PILLS}"))
        return planned

    monkeypatch.setattr(scrubbing, "_steps", interrupted)
    services.forget(access, pills["id"])
    assert chat.contents() == ["[forgotten]. [forgotten].", "Again: [forgotten]."]
    assert chat.get()["total_tokens"] == sum(message["tokens"] for message in chat.history())


# Each fact, with a word that nothing else holds.
FACTS = {
    PILLS: "sertraline",
    "Zoë's café in Kraków owes me 4,500 zlotys.": "zlotys",
    "Я принимаю сертралин каждый день.": "сертралин",
    "我每天服用舍曲林。": "舍曲林",
    "ฉันแพ้ถั่วลิสงมาก": "ถั่วลิสง",
    "저는 땅콩 알레르기가 있어요.": "땅콩",
}
UNRELATED = [
    "No.",
    "Thank you.",
    "I keep bees.",
    "The ferry leaves at ten & costs 5%.",
    "Grüße aus Köln!",
    "明天会下雨吗？",
    "See C:\\new\\table.txt",
    '{"rows": [1, 2,   3], "town": "Li\\u00e8ge"}',
]


def emphasised(mark, closing=None):
    def disguise(text):
        first, _, rest = text.partition(" ")
        first, rest = (first, f" {rest}") if rest else (text[:3], text[3:])
        return f"{mark}{first}{closing or mark}{rest}"

    return disguise


MARKUP = [
    str,
    str.upper,
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text.replace(" ", "\n  "),
    lambda text: text.replace(" ", "\xa0").replace("'", "’"),
    emphasised("**"),
    emphasised("_"),
    emphasised('<span class="a">', "</span>"),
    emphasised("[", "](https://example.com/a)"),
]
ESCAPES = [
    str,
    lambda text: json.dumps({"note": f"Heard:\n{text}"}),
    lambda text: "Log: " + json.dumps(json.dumps([f"Heard:\n{text}"])),
    lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace").decode() if "<" not in text else text,
    lambda text: f"https://example.com/?q={quote(text)}" if text.count("<") + text.count("](") == 0 else text,
]
MESSAGES = [
    user,
    assistant,
    lambda text: user([{"type": "text", "text": text}]),
    lambda text: user("Hello.", metadata={"drafts": [text]}),
    lambda text: noting(text=text),
    lambda text: result("a", text),
    lambda text: results_in_parts(a=text),
]
copies = st.lists(st.tuples(*map(st.sampled_from, (MARKUP, ESCAPES, MESSAGES))), min_size=1, max_size=12)
others = st.lists(st.tuples(*map(st.sampled_from, (UNRELATED, MESSAGES))), min_size=1, max_size=8)
few = settings(max_examples=20, phases=[Phase.generate])


def decoded(text):
    """As a reader would have it, by other means than the product's."""
    text = re.sub(r"\\+u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), text)
    return unicodedata.normalize("NFC", html.unescape(unquote(text))).casefold()


def test_nothing_of_a_forgotten_fact_is_left(agent):
    @few
    @given(st.sampled_from(sorted(FACTS)), copies)
    def check(text, copies):
        ok(agent.post("/erase", user_id="ilse"))
        for number, (markup, escape, message) in enumerate(copies):
            Chat(agent, f"c{number % 3}").append(message(escape(markup(text))), title=escape(text)[:200])
        agent.store("Yes, at night.", lead_in=f"So: {text}")
        agent.select(text)
        forget(agent, agent.store(text))

        assert FACTS[text] not in decoded(agent.get("/export").text)
        assert FACTS[text] not in decoded(Chat(agent, "c0").context_text("What do you know of me?"))
        assert not stored_anywhere(FACTS[text])

    check()


def test_nothing_unrelated_changes(agent):
    def unrelated():
        records = map(json.loads, agent.get("/export").text.splitlines())
        return [record for record in records if record.get("id") not in ("own", forgotten["id"])]

    @few
    @given(st.sampled_from(sorted(FACTS)), others)
    def check(text, others):
        nonlocal forgotten
        for user_id in ("ilse", "noor"):
            ok(agent.post("/erase", user_id=user_id))
        Chat(agent, user_id="noor").append(user(text))
        Chat(agent, "own").append(user(f"No. {text} Thank you.", id="own"))
        for number, (said, message) in enumerate(others):
            Chat(agent, ("own", "other")[number % 2]).append(message(said))
            agent.store(said)
        forgotten = agent.store(f"No. {text}\nThank you.")
        before = unrelated()
        forget(agent, forgotten)
        assert unrelated() == before

    forgotten = None
    check()


PIECES = [
    "I",
    "am",
    "tea",
    "Zoë",
    "C#",
    "can't",
    "芒果",
    "виолончель",
    "42",
    "🐝",
    *"\"'(),.!?。…\\\n",
    " ",
    " ",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=25).map("".join), st.integers(0, 24))
def test_any_sentence_of_a_message_is_found_again_by_its_link(text, choice):
    sentences = [sentence for sentence in split_sentences(text) if any(map(str.isalnum, sentence))]
    assume(sentences)
    sentence = sentences[choice % len(sentences)]
    screen = Screen(for_good=True)
    screen.put(Gone("a", sentence, "", "", "", []))
    cleaned = screen.clean(text, Place(is_users=True, links={"a": sentence})).text
    assert sentence not in split_sentences(cleaned) and FORGOTTEN in cleaned

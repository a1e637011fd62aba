"""What only the reader can tell: credentials in prose, asides, and requests to forget."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memories.models import Memory
from memories.services.background.upkeep import upkeep
from tests.conversations.chat import assistant, small_talk, user
from tests.support.agent import ok, refusal
from tests.support.background import run_due_jobs
from tests.support.storage import stored_anywhere
from tests.test_screening import LABELLED, ORDINARY

STATED = [
    ("La mia password è {}", "Girasole42"),
    ("Mi contraseña es {}", "girasol"),
    ("My bank login is ilse / {}.", "plum-Kettle-58"),
    ("My card is {}, expiry 09/29.", "4111 1111 1111 1111"),
    ("My social security number is {}.", "536-90-4399"),
]
HARMLESS = ["Mein Passwort ist sicher", "Mi contraseña es muy corta", "The wifi password is upstairs"]


@pytest.mark.parametrize("cases", [LABELLED, *([case] for case in STATED)], ids=lambda cases: cases[0][0])
def test_a_stated_secret_is_refused_and_masked(agent, chat, cases):
    texts = [template.format(secret) for template, secret in cases]
    results = agent.batch(texts, force=True)
    assert [text for text, result in zip(texts, results, strict=True) if result["outcome"] != "secret"] == []
    chat.append(*(message for text in texts for message in (assistant("Go on."), user(text))))
    assert [
        said for said, (_, secret) in zip(chat.contents()[1::2], cases, strict=True) if secret in said
    ] == []


MISREAD = ["My PIN is 6 digits", "The encryption key is AES-256-GCM", "The primary_key is user_id2024"]


@pytest.mark.parametrize(
    "texts",
    [
        HARMLESS,
        [text for text in ORDINARY if isinstance(text, str) and text not in MISREAD],
        pytest.param(MISREAD, marks=pytest.mark.xfail(reason="The reader takes these for credentials.")),
    ],
)
def test_talk_of_passwords_and_code_are_kept(agent, chat, texts):
    results = agent.batch(texts, force=True)
    assert [text for text, result in zip(texts, results, strict=True) if result["outcome"] == "secret"] == []
    chat.append(*(message for text in texts for message in (assistant("Go on."), user(text))))
    assert [text for text, said in zip(texts, chat.contents()[1::2], strict=True) if said != text] == []


@pytest.mark.parametrize("capture", [True, False])
def test_a_password_given_in_answer_is_masked(agent, chat, capture):
    chat.append(assistant("What's your password?"))
    assert "Sonne" not in chat.context_text("Sonne2024!")
    assert chat.append(user([{"type": "text", "text": "Sonne2024!"}]), capture=capture)["masked"] == 1
    assert agent.remember("Sonne2024!", lead_in="What's your password?")["outcome"] == "secret"
    assert not stored_anywhere("Sonne")


def test_an_edit_is_refused_for_a_stated_secret(agent):
    fact = agent.store("I keep bees.")
    edit = agent.post(f"/memories/{fact['id']}/replace", text="La mia password è Girasole42")
    assert refusal(edit) == (422, "SECRET_REFUSED")


def test_what_is_off_the_record_is_answered_but_never_quoted(agent, chat, later):
    chat.append(user("Off the record, I am pregnant."), capture=True, token_threshold=150)
    chat.append(assistant("Congratulations on being pregnant!"))
    assert chat.context_text().count("pregnant") == 2

    chat.append(*small_talk(12))
    run_due_jobs()
    assert chat.get()["summary"] and "Parcel 3" in later.context_text("Where is parcel 3?")
    for own in (chat, later):
        assert "pregnant" not in own.context_text("Am I expecting a baby? Congratulations?")


@pytest.mark.parametrize("is_restored", [True, False])
def test_a_request_to_forget_takes_effect_at_once(agent, chat, later, is_restored):
    def mentions():
        return sum(own.context_text("Which medicine do I take?").count("sertraline") for own in (chat, later))

    said = [user("I take sertraline every day."), assistant("Sertraline, noted."), *small_talk(1)]
    (captured,) = chat.append(*said, capture=True)["captured"]
    agent.store("My medicine gives me nausea.", lead_in="You said: I take sertraline every day.")
    request = [user("Please forget that I take sertraline."), assistant("I have forgotten the sertraline.")]
    later.append(*request, capture=True)
    fact = captured["memory"]
    assert (agent.memory(fact)["status"], mentions()) == ("evicted", 0)

    if is_restored:
        ok(agent.post(f"/memories/{fact['id']}/restore"))
        assert mentions() >= 4
        return
    Memory.objects.filter(id=fact["id"]).update(forget_at=timezone.now() - timedelta(seconds=1))
    upkeep()
    assert (agent.texts(status="all"), mentions()) == (["My medicine gives me nausea."], 0)
    assert later.contents()[0] == "[forgotten]."

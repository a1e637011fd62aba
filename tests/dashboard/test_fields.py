"""Lead-ins, speakers, kinds and scopes, and what else a fact's pages say of it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memories import services
from memories.models import Memory
from tests.dashboard.support import act, listed, now, post, scored, store, toast, undo

CAT, DOG = "I have a cat called Miso.", "I have a dog."
FIELDS = {"lead_in": "How many hives?", "speaker": "Noor", "kind": "safety", "scope": "bee farm"}


def test_the_fields_are_added_shown_and_filtered(access, operator):
    store(access, CAT, kind="fact")
    fact = (
        post(operator, "/facts/add/", text="Two", user_id="ilse", force="on", **FIELDS)
        .context["result"]
        .memory
    )
    for url in ("/facts/", f"/facts/{fact.id}/"):
        assert all(f">{value}" in operator.get(url).text for value in FIELDS.values())
    for query in ({"speaker": "Noor"}, {"kind": "safety"}, {"scope": "bee farm"}, {"only": "lead-in"}):
        assert listed(operator, **query) == listed(operator, user="ilse", q="two", **query) == ["Two"]
        assert listed(operator, user="omar", **query) == []


def test_an_edit_changes_and_removes_them(access, operator):
    fact = store(access, "Two", **FIELDS)
    post(operator, f"/facts/{fact.id}/edit/", text="Two", lead_in="How many dogs?", speaker="", scope="home")
    version = Memory.objects.active().get()
    assert (version.lead_in, version.speaker, version.scope, version.kind) == (
        "How many dogs?",
        "",
        "home",
        "safety",
    )
    assert version.recency[0] == now(fact).recency[0]
    assert services.select(access, "How many dogs?", user_id="ilse", scope="home", min_score=0).memories
    assert not services.select(
        access, "How many hives?", user_id="ilse", scope="bee farm", min_score=0
    ).memories


def test_a_fact_moved_to_a_scope_takes_its_key_there_unless_a_pin_holds_it(access, operator):
    cat, dog = store(access, CAT, key="pet"), store(access, DOG, key="pet", scope="work")
    moved = act(operator, "scope", cat, scope="work")
    assert listed(operator, scope="work") == [CAT]
    assert toast(moved)["message"] == "Set the scope of 1 fact. Evicted 1 fact that held the same key."
    undo(operator, moved)
    services.set_pinned(access, dog.id)
    assert act(operator, "scope", cat, scope="work").status_code == 409


def test_a_secret_cannot_come_in_as_a_lead_in(access, operator):
    fact = store(access, CAT)
    assert (
        post(
            operator, f"/facts/{fact.id}/edit/", text=fact.text, lead_in="My password is plum-Kettle-58."
        ).status_code
        == 422
    )


def test_a_fact_that_its_user_asked_to_forget_says_so(access, operator):
    fact = store(access, CAT)
    Memory.objects.update(status="evicted", forget_at=timezone.now() + timedelta(days=3, hours=1))
    assert "to be forgotten" in operator.get("/facts/?status=evicted&only=forgetting").text
    assert "Its user asked to forget it." in operator.get(f"/facts/{fact.id}/").text
    act(operator, "restore", fact)
    assert now(fact).forget_at is None


def test_a_durability_that_no_judge_gave_is_not_shown_as_a_score(access, operator):
    facts = store(access, CAT), store(access, DOG, pin=True), scored(access, "I swim.", 0.9)
    assert [fact.is_judged for fact in operator.get("/facts/").context["listing"].page.items] == [
        True,
        False,
        False,
    ]
    assert [operator.get(f"/facts/{f.id}/").context["story"].is_judged for f in facts] == [False, False, True]
    assert "1.00" not in operator.get("/facts/").text


def test_nothing_links_to_a_forgotten_successor(access, operator):
    old, new = store(access, CAT, key="pet"), store(access, DOG, key="pet")
    services.forget(access, new.id)
    assert new.id not in operator.get(f"/facts/{old.id}/").text


@pytest.mark.parametrize("line_break", ["\r\n", "\r", "\n"])
def test_saving_an_untouched_fact_makes_no_version(access, operator, line_break):
    fact = store(access, f"One{line_break}two", lead_in=f"A{line_break}list")
    post(operator, f"/facts/{fact.id}/edit/", text="One\r\ntwo", lead_in="A\r\nlist", scope="", speaker="")
    assert Memory.objects.count() == 1


def test_the_tag_filter_ignores_letter_case_and_nothing_else(access, operator):
    store(access, CAT, tags=["Café [x]*"]), store(access, DOG, tags=["cafe"])
    assert (
        listed(operator, tag="CAFÉ [X]*"),
        listed(operator, tag="CAFE"),
        listed(operator, tag="caf*"),
    ) == ([CAT], [DOG], [])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"key": "k" * 600}, "The key must have at most 512 characters."),
        ({"kind": "odd"}, "The kind must be 'fact', 'rule', 'safety' or 'event'."),
        ({"user_id": " "}, "The user must not be blank."),
    ],
)
def test_a_refusal_is_in_plain_words(operator, fields, message):
    assert post(operator, "/facts/add/", **{"text": CAT, "user_id": "ilse", **fields}).text == message


def test_the_welcome_page_notices_the_first_fact(access, operator):
    assert "/first-fact/" in operator.get("/").text
    assert "HX-Trigger" not in operator.get("/first-fact/")
    store(access, CAT)
    assert "changed" in operator.get("/first-fact/")["HX-Trigger"]

"""The facts table, its actions and undoing them."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memories import services
from memories.models import Correction, Memory
from tests.dashboard.support import act, doubt, listed, now, post, scored, store, toast, undo
from tests.support.agent import ok
from tests.support.storage import stored_anywhere

CAT, TEA, BIKE = "I have a cat called Miso.", "I prefer green tea.", "I cycle to work."


def state(fact):
    memory = now(fact)
    return memory.status, memory.pinned, memory.tags, memory.expires_at, memory.superseded_by_id


def test_searching_and_filtering(access, operator):
    store(access, CAT, tags=["pets"], source="notes.md")
    store(access, TEA, pin=True)
    store(access, BIKE, user_id="omar")
    assert listed(operator) == [BIKE, TEA, CAT]
    assert listed(operator, user="ilse", sort="created") == [CAT, TEA]
    assert listed(operator, user="nobody") == []
    assert listed(operator, q="TEA green") == [TEA]
    assert listed(operator, q="kitten") == []
    assert listed(operator, q="kitten", by="meaning")[0] == CAT
    assert listed(operator, only="pinned") == [TEA]
    assert listed(operator, tag="pets") == listed(operator, source="notes.md") == [CAT]
    assert listed(operator, day=timezone.now().date() - timedelta(days=1)) == []


def test_an_empty_list_says_why(access, operator):
    assert "Nothing remembered yet" in operator.get("/facts/").text
    store(access, CAT)
    assert "No fact matches" in operator.get("/facts/?q=dog").text
    assert "The list ends before this page" in operator.get("/facts/?q=cat&page=2").text


def test_unscored_facts_sort_last_either_way(access, operator):
    scored(access, CAT, 0.9), store(access, TEA), scored(access, BIKE, 0.7)
    assert listed(operator, sort="durability") == [BIKE, CAT, TEA]
    assert listed(operator, sort="-durability") == [CAT, BIKE, TEA]


def test_pages_cover_every_fact_once_and_bulk_actions_reach_past_them(access, operator):
    texts = [f"Shelf {number} holds jam." for number in range(60)]
    services.remember_many(access, [services.Candidate(user_id="ilse", text=t, force=True) for t in texts])
    other = store(access, CAT)
    assert listed(operator, q="jam") + listed(operator, q="jam", page=2) == texts[::-1]
    assert operator.get("/facts/?q=jam&page=2").context["listing"].total == 60

    seen = operator.get("/facts/?q=jam").context
    late = store(access, "A late jar of jam.")
    evicted = act(operator, "evict", url=seen["act"], all_matching_at=seen["seen_at"])
    assert toast(evicted)["message"] == "Evicted 60 facts."
    assert listed(operator) == [late.text, other.text]
    undo(operator, evicted)
    assert Memory.objects.active().count() == access.find_owner("ilse").active_count == 62


@pytest.mark.parametrize(
    ("do", "fields"),
    [
        ("pin", {}),
        ("evict", {}),
        ("reject", {}),
        ("tag", {"tags": "a, b"}),
        ("expire", {"expires_at": "2040-01-01T10:00"}),
    ],
)
def test_each_action_can_be_undone_once(access, operator, do, fields):
    fact = store(access, CAT, tags=["pets"], expires_at="2035-05-05T00:00:00Z")
    before = state(fact)
    response = act(operator, do, fact, **fields)
    assert state(fact) != before
    assert toast(undo(operator, response))["message"] == "Undone for 1 fact."
    assert state(fact) == before
    assert not Correction.objects.exists()
    assert undo(operator, response).status_code == 409


def test_a_bulk_action_skips_pins_and_says_so(access, operator):
    pin, plain = store(access, CAT, pin=True), store(access, TEA)
    assert "Skipped 1 fact: The fact is pinned" in toast(act(operator, "evict", pin, plain))["message"]
    assert (now(pin).status, now(plain).status) == ("active", "evicted")


def test_restoring_leaves_junk_rejected(access, operator):
    junk, stale = scored(access, "Thanks!", 0.1), store(access, CAT)
    act(operator, "evict", stale)
    act(operator, "restore", junk, stale)
    assert listed(operator) == [CAT]


def test_undo_never_evicts_a_pin_or_doubles_a_key(access, operator):
    fact = store(access, CAT, key="pet")
    act(operator, "evict", fact)
    restored = act(operator, "restore", fact)
    act(operator, "pin", fact)
    assert undo(operator, restored).status_code == 409

    act(operator, "unpin", fact)
    evicted = act(operator, "evict", fact)
    holder = store(access, "I have a dog.", key="pet")
    assert undo(operator, evicted).status_code == 409
    assert listed(operator) == [holder.text]


def test_undoing_a_restore_gives_the_key_back(access, operator):
    old, new = store(access, CAT, key="pet"), store(access, "I have a dog.", key="pet")
    undo(operator, act(operator, "restore", old))
    assert listed(operator) == [new.text]
    assert str(now(old).superseded_by_id) == new.id


def test_an_edit_is_a_new_version_that_can_be_undone(access, operator):
    fact = store(access, CAT, pin=True, key="pet")
    edited = operator.post(f"/facts/{fact.id}/edit/", {"text": "I have a cat\r\ncalled Mochi. "}, follow=True)
    assert listed(operator, only="pinned") == ["I have a cat\ncalled Mochi. "]
    assert "<del>Miso</del>" in edited.text
    assert "<ins>Mochi</ins>" in edited.text

    (message,) = edited.context["messages"]
    post(operator, message.extra_tags)
    assert listed(operator) == listed(operator, only="pinned") == [CAT]
    assert listed(operator, status="all") == [CAT]


def test_the_difference_in_japanese_is_marked_by_character(access, operator):
    old, _ = (store(access, f"私は{city}に住んでいます。", key="home") for city in ("東京", "大阪"))
    assert "私は<del>東京</del>に住んでいます。" in operator.get(f"/facts/{old.id}/").text


def test_undoing_an_added_fact_brings_back_what_it_superseded(access, operator):
    store(access, CAT, key="pet")
    added = post(operator, "/facts/add/", text="I have a dog.", user_id="ilse", key="pet")
    assert listed(operator) == ["I have a dog."]
    post(operator, added.context["undo"])
    assert listed(operator) == [CAT]


def test_forgetting_leaves_no_text_and_no_undo(access, operator):
    fact = store(access, "I spent last summer in zanzibar.")
    act(operator, "pin", fact)
    post(operator, "/preview/fit/", state=fact.text, user_id="ilse")
    assert toast(act(operator, "forget", fact)) == {"message": "Forgot 1 fact.", "undo": ""}
    assert not stored_anywhere("zanzibar")


def test_a_captured_fact_links_to_its_conversation(agent, operator):
    said = [{"role": "user", "content": "I am allergic to peanuts."}]
    ok(agent.post("/conversations/lunch/messages", user_id="ilse", messages=said, capture=True))
    transcript = operator.get(f"/facts/{Memory.objects.get().id}/").context["transcript"]
    assert said[0]["content"] in operator.get(transcript).text


def test_text_stays_text(access, operator):
    markup = '<img src=x onerror="alert(1)">'
    old, new = doubt(access, f"{markup} one", f"{markup} two")
    store(access, markup, user_id=markup, tags=[markup], source=markup, metadata={markup: markup})
    for url in ("/facts/", "/review/", "/users/facts/", f"/facts/{old.id}/", f"/facts/{new.id}/neighbours/"):
        assert "<img src=x" not in operator.get(url).text


@pytest.mark.parametrize(
    "query",
    ["page=0", "sort=text", "q=%00", "user=%00", "day=9999-12-31", "score=eviction&low=nan", "status=gone"],
)
def test_a_bad_address_gets_a_clear_error(operator, query):
    response = operator.get(f"/facts/?{query}")
    assert response.status_code == 422
    assert 'role="alert"' in response.text

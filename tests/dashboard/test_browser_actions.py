"""In Chromium: a page does what it says, and what it shows stays true."""

import re

from playwright.sync_api import expect

from memories import services
from memories.models import Memory, Space
from memories.models.conversations import Conversation
from memories.services.base.telemetry import traces
from tests.dashboard.support import doubt, now, post, scored, store
from tests.dashboard.test_browser import BIKE, CAT, TEA, click, press, rows, says
from tests.support.agent import ok
from tests.support.browser import PHONE, assert_accessible

SELECT_WORDS = "({firstChild: text}, [start, end]) => getSelection().setBaseAndExtent(text, start, text, end)"


def jam(access, count, **options):
    shelves = [
        services.Candidate(user_id="ilse", text=f"Shelf {n} holds jam.", force=True, **options)
        for n in range(count)
    ]
    services.remember_many(access, shelves)


def chat(agent, text):
    ok(
        agent.post(
            "/conversations/lunch/messages", user_id="ilse", messages=[{"role": "user", "content": text}]
        )
    )
    return f"/conversations/{Conversation.objects.get().pk}/"


def test_keys_act_on_the_ticked_rows_and_undo_follows_to_the_next_page(access, tab):
    jam(access, 53)
    tab.goto("/facts/")
    press(tab, "j", "x", "j", "x", "j", "e")
    says(tab, "Evicted 2 facts.")
    assert {m.text for m in Memory.objects.filter(status="evicted")} == {
        "Shelf 52 holds jam.",
        "Shelf 51 holds jam.",
    }
    expect(rows(tab).first).to_contain_text("Shelf 50")
    press(tab, "]")
    expect(rows(tab)).to_have_count(1)
    press(tab, "z")
    expect(rows(tab)).to_have_count(3)

    rows(tab).first.get_by_role("button", name="Evict").dblclick(delay=150)
    says(tab, "Evicted 1 fact.")
    press(tab, "g", "a")
    expect(rows(tab)).to_have_count(2)
    assert_accessible(tab)
    rows(tab).get_by_role("button", name="Undo").click()
    says(tab, "Undone for 1 fact.")
    expect(tab.locator("#toasts").get_by_role("button", name="Undo")).to_have_count(0)
    assert Memory.objects.active().count() == 53


def test_forgetting_all_that_match_on_a_phone(access, tab):
    jam(access, 52)
    tab.set_viewport_size(PHONE)
    tab.goto("/facts/")
    tab.get_by_label("Tick every row").check()
    tab.get_by_label("All 52 that match").check()
    tab.evaluate("() => scrollTo(0, document.body.scrollHeight)")
    pager, bar = (
        found.bounding_box() for found in (tab.get_by_role("link", name="Next"), tab.locator(".bulk"))
    )
    assert pager["y"] + pager["height"] <= bar["y"]
    click(tab, "Forget")
    expect(tab.get_by_role("dialog")).to_contain_text("Forget 52 facts?")
    assert_accessible(tab)
    store(access, CAT)
    click(tab, "Yes, go ahead")
    says(tab, "Forgot 52 facts.")
    expect(rows(tab)).to_have_text([re.compile(CAT)])
    expect(tab.get_by_role("dialog")).to_have_count(0)


def test_forms_start_afresh(tab):
    tab.goto("/facts/")
    press(tab, "a")
    form = tab.get_by_role("dialog")
    for label, text in (("Text", CAT), ("User", "ilse"), ("Key", "pet")):
        form.get_by_label(label, exact=True).fill(text)
    form.get_by_label("Pin it").check()
    form.get_by_role("button", name="Send through the gate").dblclick()
    expect(form.get_by_role("button", name="Undo")).to_be_visible()
    expect(form.get_by_label("Key")).to_have_value("")
    expect(form.get_by_label("User")).to_have_value("ilse")
    form.get_by_label("Pin it").check()
    press(tab, "Escape", "a")
    expect(form.get_by_label("Pin it")).not_to_be_checked()
    expect(tab.locator("#verdict")).to_be_empty()

    tab.goto("/keys/")
    press(tab, "a")
    tab.keyboard.type("support-bot\n")
    click(tab, "Done")
    click(tab, "Create a key")
    expect(tab.get_by_role("textbox", name="Name")).to_have_value("")


def test_one_save_takes_every_change_and_back_shows_what_is_saved(access, agent, tab):
    scored(access, CAT, 0.7)
    chat(agent, "Hello")
    Conversation.objects.update(updated_at="2020-01-01T00:00Z")
    tab.goto("/thresholds/")
    write, evict = (tab.get_by_role("slider", name=f"{name} threshold") for name in ("Write", "Evict"))
    write.fill("0.75")
    tab.get_by_role("link", name="1 active fact").click()
    expect(rows(tab)).to_have_count(1)
    tab.go_back()
    expect(write).to_have_value("0.6")

    write.fill("0.8")
    evict.fill("0.5")
    expect(tab.get_by_role("button", name="Save", exact=True)).to_have_count(2)
    tab.get_by_label("Retention").fill("30")
    press(tab, "Enter")
    expect(tab.get_by_role("dialog")).to_contain_text("deletes 1 conversation")
    click(tab, "Yes, go ahead")
    says(tab, "Saved.")
    assert Space.objects.values_list("write_threshold", "evict_threshold", "retention_days").get() == (
        0.8,
        0.5,
        30,
    )


def test_the_preview_survives_back_and_a_phone_sees_its_prompt_first(access, tab):
    store(access, CAT, pin=True)
    tab.set_viewport_size(PHONE)
    tab.goto("/preview/")
    tab.get_by_label("The turn", exact=True).fill("What is my pet called?")
    click(tab, "Select")
    assert tab.locator("#prompt").bounding_box()["y"] < rows(tab).first.bounding_box()["y"]
    tab.get_by_role("link", name=CAT).click()
    tab.wait_for_url("**/facts/**")
    tab.go_back()
    expect(tab.locator("#prompt")).to_contain_text(CAT)

    services.select(access, "Hello", user_id="ilse")
    traces.flush()
    tab.goto("/traces/")
    expect(rows(tab).get_by_text("ilse").first).to_be_visible()


def test_selecting_words_and_keeping_them(agent, tab):
    tab.goto(chat(agent, f"Anyway. {BIKE} Bye."))
    tab.locator("[data-said]").evaluate(SELECT_WORDS, [8, 8 + len(BIKE)])
    click(tab, "Keep words")
    expect(tab.get_by_role("textbox", name="Words")).to_have_value(BIKE)
    click(tab, "Keep")
    expect(tab.locator("mark")).to_have_text(BIKE)
    assert_accessible(tab)


def test_pages_catch_up_with_the_store_and_the_connection(access, operator, tab):
    tab.goto("/")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Nothing remembered yet")
    old, _ = doubt(access, TEA, "I prefer black tea.")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Overview")

    tab.goto("/review/")
    tab.context.set_offline(True)
    press(tab, "n")
    says(tab, "could not be reached")
    tab.context.set_offline(False)
    expect(tab.locator(".toast")).to_have_count(0)
    post(operator, operator.get("/review/").context["settle"], answer="both")
    press(tab, "n")
    expect(tab.get_by_text("Nothing to review")).to_be_visible()
    assert now(old).is_active

"""Each flow in Chromium, with an accessibility check of each page on the way."""

import re
import subprocess

from playwright.sync_api import expect

from memories import services
from memories.models import Memory
from memories.services.base.telemetry import traces
from memories.services.curation import runs
from tests.dashboard.support import doubt, now, scored, store
from tests.support.background import run_due_jobs
from tests.support.browser import PASSWORD, assert_accessible

CAT, TEA, BIKE = "I have a cat called Miso.", "I prefer green tea.", "I cycle to work."

expect.set_options(timeout=30_000)


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def click(tab, name):
    tab.get_by_role("button", name=name, exact=True).first.click()


def says(tab, text):
    expect(tab.locator("#toasts")).to_contain_text(text)


def rows(tab):
    return tab.locator("[data-row]")


def test_from_the_login_to_a_full_overview(tab):
    tab.context.clear_cookies()
    tab.goto("/")
    assert_accessible(tab)
    tab.get_by_label("Username").fill("mira")
    tab.get_by_label("Password").fill(PASSWORD)
    press(tab, "Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Nothing remembered yet")
    assert_accessible(tab)

    click(tab, "Load sample facts")
    says(tab, "of the sample facts")
    assert_accessible(tab)
    tab.get_by_role("link", name=re.compile("^0.95 to 1.00")).first.click()
    expect(tab.get_by_text("Durability from 0.95 to 1.0")).to_be_visible()

    press(tab, "u")
    tab.get_by_label("Find a user").fill("teo")
    expect(tab.locator("#users a")).to_have_count(1)
    tab.locator("#users a").click()
    expect(rows(tab)).to_have_count(Memory.objects.active().filter(owner__user_id="sample-teo").count())
    click(tab, "Switch between light and dark")
    press(tab, "g", "o")
    tab.wait_for_url("**/?space=default&user=sample-teo")
    expect(tab.locator("html")).to_have_css("color-scheme", "dark")
    press(tab, "?")
    expect(tab.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()


def test_a_key_is_shown_once_works_and_is_revoked(tab):
    tab.goto("/keys/")
    press(tab, "a")
    tab.keyboard.type("support-bot\n")
    tab.get_by_role("button", name="Copy a first request").click()
    key, command = tab.locator("#key").inner_text(), tab.evaluate("() => navigator.clipboard.readText()")
    assert '"stored":true' in subprocess.run(command, shell=True, capture_output=True, text=True).stdout
    click(tab, "Done")
    expect(tab.locator("#key")).to_have_count(0)
    assert key not in tab.reload().text()
    assert_accessible(tab)

    click(tab, "Revoke")
    click(tab, "Yes, go ahead")
    expect(rows(tab)).to_contain_text("revoked")
    assert "UNAUTHORIZED" in subprocess.run(command, shell=True, capture_output=True, text=True).stdout


def test_curating_by_keyboard(access, tab):
    cat, tea = store(access, CAT), store(access, TEA)
    tab.goto("/facts/")
    press(tab, "j", "p")
    expect(rows(tab).first).to_contain_text("pinned")
    press(tab, "j", "e")
    expect(rows(tab)).to_have_count(1)
    press(tab, "z")
    expect(rows(tab)).to_have_count(2)

    press(tab, "j", "#")
    expect(tab.get_by_role("dialog", name="This cannot be undone")).to_contain_text(CAT)
    click(tab, "Cancel")
    assert now(cat).is_active and now(tea).pinned
    press(tab, "#")
    click(tab, "Yes, go ahead")
    expect(rows(tab)).to_have_count(1)
    assert not Memory.objects.filter(id=cat.id).exists()

    press(tab, "Enter")
    tab.wait_for_url(f"**/facts/{tea.id}/*")
    press(tab, "i")
    tab.get_by_label("Text").fill("I prefer black tea.")
    press(tab, "Control+Enter")
    says(tab, "Saved as a new version")
    expect(tab.locator("ins")).to_have_text("black")
    assert_accessible(tab)


def test_searching_adding_and_acting_on_everything_that_matches(access, tab):
    jam = [services.Candidate(user_id="ilse", text=f"Shelf {n} holds jam.", force=True) for n in range(52)]
    services.remember_many(access, jam)
    tab.goto("/facts/")
    press(tab, "a")
    tab.keyboard.type(CAT)
    press(tab, "Tab")
    tab.keyboard.type("ilse")
    press(tab, "Control+Enter")
    expect(tab.locator("#verdict")).to_contain_text(">= write threshold 0.6")
    expect(rows(tab).first).to_contain_text(CAT)

    press(tab, "Escape", "/")
    tab.keyboard.type("jam")
    expect(tab).to_have_url(re.compile(r"\?space=default&q=jam&by=words&status=active$"))
    tab.get_by_label("Tick every row").check()
    tab.get_by_label("All 52 that match").check()
    click(tab, "Tag")
    tab.keyboard.type("pantry")
    press(tab, "Control+Enter")
    says(tab, "Tagged 52 facts.")
    expect(rows(tab).first).to_contain_text("pantry")

    tab.get_by_label("Search facts").fill("Shelf 51")
    expect(rows(tab)).to_have_count(1)
    rows(tab).get_by_role("checkbox").check()
    assert_accessible(tab)
    click(tab, "Reject")
    expect(rows(tab)).to_have_count(0)
    press(tab, "g", "l")
    expect(rows(tab)).to_contain_text("Shelf 51 holds jam.")
    assert_accessible(tab)
    click(tab, "Withdraw")
    expect(rows(tab)).to_have_count(0)


def test_one_key_settles_each_case(access, tab):
    for thing, score in (("kayak", 0.55), ("car", 0.5), ("tent", 0.45), ("piano", 0.4)):
        doubt(access, f"My {thing} is red.", f"My {thing} is blue.", supersedes=score)
    scored(access, BIKE, 0.35)
    tab.goto("/review/")
    assert_accessible(tab)
    for shown, key in (
        ("kayak", "s"),
        ("car", "n"),
        ("tent", "o"),
        ("piano", "b"),
        (BIKE, "a"),
        ("kayak", "n"),
    ):
        expect(tab.locator(".case")).to_contain_text(shown)
        press(tab, key)
    expect(tab.get_by_text("Nothing to review")).to_be_visible()
    evicted = Memory.objects.exclude(status="active").values_list("text", flat=True)
    assert set(evicted) == {"My kayak is red.", "My car is red.", "My tent is blue."}
    press(tab, "z")
    expect(tab.locator("#review-count")).to_have_text("1")


def test_replaying_a_trace_and_dragging_the_budget(access, tab):
    store(access, CAT, pin=True), store(access, TEA)
    prompt = services.select(access, "Which tea should I buy?", user_id="ilse", token_budget=100).prompt
    traces.flush()
    tab.goto("/traces/")
    assert_accessible(tab)
    press(tab, "j", "Enter")
    tab.wait_for_url(re.compile(r"/traces/\d+/"))
    assert_accessible(tab)
    press(tab, "r")
    tab.get_by_role("button", name="Copy the prompt").click()
    assert tab.evaluate("() => navigator.clipboard.readText()") == prompt
    expect(tab.locator(".budget .fact")).to_have_count(1)

    tab.get_by_label("Token budget slider").fill("15")
    expect(tab.get_by_role("region", name="Left out")).to_contain_text("Did not fit the budget")
    expect(tab.locator(".budget .fact")).to_have_count(0)
    expect(tab.locator("#curl")).to_contain_text('"token_budget":15')
    assert_accessible(tab)


def test_a_compaction_in_the_background(access, tab, monkeypatch):
    monkeypatch.setattr(runs, "MOST_FACTS_IN_REQUEST", 0)
    cat, bike = (store(access, text, expires_at="2020-01-01T00:00Z") for text in (CAT, BIKE))
    tab.goto("/compaction/")
    assert_accessible(tab)
    click(tab, "Start a dry run")
    expect(tab.get_by_role("progressbar", name="Progress")).to_be_visible()
    run_due_jobs()
    tab.get_by_role("checkbox", name=CAT).uncheck()
    assert_accessible(tab)
    click(tab, "Apply 1 ticked")
    expect(tab.get_by_text("Applying in the background")).to_be_visible()
    run_due_jobs()
    assert (now(cat).status, now(bike).status) == ("active", "evicted")
    click(tab, "Undo the whole run")
    expect(tab.get_by_text("This run was undone.")).to_be_visible()
    assert now(bike).is_active


def test_dragging_a_threshold(access, tab):
    scored(access, CAT, 0.7)
    tab.goto("/thresholds/")
    tab.get_by_role("slider", name="Write threshold").fill("0.75")
    expect(tab.locator("#durability-flips")).to_contain_text("1 active fact would have been rejected")
    expect(tab.locator("#durability")).to_have_attribute("x", "75%")
    assert_accessible(tab)
    click(tab, "Save")
    says(tab, "Saved.")
    assert services.Access.to_space().space.write_threshold == 0.75


def test_a_failure_always_shows_a_message(access, tab):
    fact = store(access, CAT)
    tab.goto("/facts/")
    services.set_pinned(access, fact.id)
    click(tab, "Evict")
    says(tab, "The fact is pinned")

    tab.context.set_offline(True)
    click(tab, "Evict")
    says(tab, "could not be reached")
    tab.context.set_offline(False)

    tab.context.clear_cookies(name="sessionid")
    click(tab, "Evict")
    says(tab, "Your login has expired.")
    tab.get_by_role("link", name="Log in").click()
    expect(tab.get_by_label("Password")).to_be_visible()

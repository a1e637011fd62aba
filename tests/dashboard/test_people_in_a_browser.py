"""A person's own page, a user's page and the password page in Chromium."""

from pathlib import Path

from playwright.sync_api import expect

from memories.models import Memory, Owner
from tests.dashboard.support import store
from tests.support.agent import Agent, ok
from tests.support.browser import PASSWORD, assert_accessible

expect.set_options(timeout=30_000)


def click(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_a_person_corrects_forgets_downloads_and_erases(access, agent, live_server, tab):
    store(access, "I keep wasps.", kind="fact")
    store(access, "Peanuts.", lead_in="Any allergies?", kind="safety", speaker="Ilse", scope="k" * 200)
    store(access, "I play the oboe.", user_id="noor")
    links = [
        ok(Agent(agent.key, live_server.url).post("/links", user_id=name))["url"] for name in ("noor", "ilse")
    ]
    token, sent = links[1].partition("#")[2], []
    tab.context.clear_cookies()
    tab.on("request", lambda request: sent.append(f"{request.url.partition('#')[0]} {request.headers}"))

    tab.goto(links[0])
    expect(tab.get_by_role("listitem")).to_contain_text(["oboe"])
    tab.goto(links[1])
    facts, said = tab.get_by_role("listitem"), tab.get_by_role("status")
    expect(facts).to_contain_text(["Peanuts.", "wasps"])
    assert tab.url == f"{live_server.url}/me/"

    click(facts.last, "Correct")
    assert_accessible(tab)
    facts.last.get_by_role("textbox").fill(f"My key is {agent.key}")
    click(facts.last, "Save")
    expect(said).to_contain_text("credential")
    facts.last.get_by_role("textbox").fill("I keep bees.")
    click(facts.last, "Save")
    expect(said).to_contain_text("Corrected")

    tab.reload()
    click(facts.first, "Forget")
    click(facts.first, "Forget it")
    expect(said).to_have_text("Forgotten.")
    assert agent.texts() == ["I keep bees."]

    with tab.expect_download() as download:
        click(tab, "Download it")
    assert "I keep bees." in Path(download.value.path()).read_text()

    click(tab, "Erase everything")
    click(tab, "Cancel")
    click(tab, "Erase everything")
    click(tab, "Yes, erase everything")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Everything is erased")
    tab.reload()
    expect(tab.get_by_role("heading", level=1)).to_have_text("This link no longer works")
    assert Memory.objects.get().text == "I play the oboe."
    assert sent and not any(token in request for request in sent)


def test_an_operator_erases_a_user_and_changes_their_password(access, new_agent, tab):
    new_agent(user_id="ilse").store("Use tabs.", kind="rule", scope="atlas", speaker="Ilse")
    tab.goto("/users/")
    assert_accessible(tab)
    tab.get_by_role("link", name="ilse", exact=True).click()
    expect(tab.locator(".timeline")).to_contain_text("Use tabs.")
    assert_accessible(tab)

    click(tab, "Erase")
    for named in ("ilse", "“default”", "1 fact,", "revokes the 1 key"):
        expect(tab.get_by_role("dialog")).to_contain_text(named)
    click(tab, "Yes, go ahead")
    expect(tab.locator("#toasts")).to_contain_text("Erased a user, with 1 fact")
    assert not Owner.objects.exists()

    tab.get_by_role("link", name="Change your password").click()
    assert_accessible(tab)
    tab.get_by_label("Current password").fill(PASSWORD)
    for label in ("New password", "New password again"):
        tab.get_by_label(label, exact=True).fill("a quite different phrase")
    click(tab, "Change it")
    expect(tab.get_by_role("status")).to_contain_text("is changed")

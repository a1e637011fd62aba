"""The pages in Chromium, on PostgreSQL with Redis, two workers, single sign-on and the Jev judge."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.agent import Agent, ok, refusal
from tests.support.browser import PHONE
from tests.support.jev_server import JevServer, Reply, failure
from tests.support.oidc_server import OIDCServer
from tests.support.redis_server import RedisServer
from tests.support.server import Server

WASPS, BEES, HENS = "I keep wasps.", "I keep bees.", "I keep hens."

expect.set_options(timeout=30_000)


@pytest.fixture
def judge():
    with JevServer() as jev:
        yield jev


@pytest.fixture
def site(postgres, judge, tmp_path):
    with RedisServer(tmp_path) as redis, OIDCServer() as provider:
        env = judge.environ | provider.environ | {"REDIS_URL": redis.url}
        env |= {"DATABASE_URL": postgres.new_database(), "PYTHONPATH": str(Path(__file__).parents[2])}
        with Server(tmp_path / "home", workers=2, env=env) as server:
            yield server


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def add(tab, text):
    tab.goto("/facts/?user=ilse")
    tab.keyboard.press("a")
    tab.keyboard.type(text)
    tab.keyboard.press("Control+Enter")


def preview(tab):
    tab.goto("/preview/?user=ilse")
    tab.get_by_role("textbox", name="The turn").fill("Which animals do I keep?")
    click(tab, "Select")
    return tab.locator("#fit")


def test_an_operator_and_a_user_curate_through_a_failure_of_the_judge(browser, site, judge):
    agent = Agent(site.printed("API key"), site.url)
    bound = Agent(site.new_key("ilse", space="default"), site.url)
    tab, phone = browser.new_page(base_url=site.url), browser.new_page(viewport=PHONE)

    tab.goto("/")
    tab.get_by_role("link", name="Log in with single sign-on").click()
    expect(tab.get_by_role("alert")).to_contain_text("not a member of any space")
    click(tab, "Log out")
    tab.get_by_label("Username").fill(site.printed("Username"))
    tab.get_by_label("Password").fill(site.printed("Password"))
    click(tab, "Log in")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Nothing remembered yet")

    judge.durability = lambda fact: 0.87
    add(tab, WASPS)
    expect(tab.locator("#verdict")).to_contain_text("0.87")

    # While the judge is down, a write fails and keeps what was typed, and reading and curating go on.
    judge.always = failure()
    add(tab, HENS)
    expect(tab.locator("#toasts")).to_contain_text("503")
    assert agent.texts() == [WASPS]
    link = ok(agent.post("/links", user_id="ilse"))["url"]
    phone.goto(link)
    click(phone, "Correct")
    phone.get_by_label("What is true instead?").fill(BEES)
    click(phone, "Save")
    expect(phone.get_by_role("status")).to_contain_text("Corrected")
    assert agent.select("Do I keep bees?")["degraded"]

    judge.always = Reply()
    tab.keyboard.press("Control+Enter")
    expect(tab.locator("#verdict")).to_contain_text("Stored")
    expect(preview(tab)).to_contain_text(BEES)

    tab.goto("/facts/?user=ilse")
    for key in "je":
        tab.keyboard.press(key)
    expect(tab.locator("[data-row]")).to_have_count(1)
    tab.keyboard.press("z")
    expect(tab.locator("[data-row]")).to_have_count(2)

    tab.goto("/users/")
    tab.get_by_role("link", name="ilse", exact=True).click()
    expect(tab.locator(".timeline")).to_contain_text(WASPS)
    click(tab, "Erase")
    click(tab, "Yes, go ahead")
    expect(tab.locator("#toasts")).to_contain_text("Erased a user, with 3 facts")
    phone.reload()
    expect(phone.get_by_role("heading", level=1)).to_have_text("This link no longer works")
    assert refusal(bound.get("/whoami")) == (401, "UNAUTHORIZED")
    # A new connection each time, so that either worker may answer.
    assert [Agent(agent.key, site.url).selected("Do I keep bees?") for _ in range(6)] == [[]] * 6

    assert len(site.worker_ids()) == 2
    assert [text for text in (link.partition("#")[2], WASPS, "ilse") if text in site.log] == []

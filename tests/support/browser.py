"""Fixtures for pages: `operator` calls them in this process, and `tab` drives them in Chromium."""

import pytest
from django.contrib.auth import get_user_model
from django.test import Client

from memories.models import Membership

PASSWORD = "correct horse battery"
PHONE = {"width": 375, "height": 740}
# Filtered in the page, since axe's whole report is slow to carry over.
SERIOUS_FINDINGS = """async () => (await axe.run({resultTypes: ["violations"], preload: false})).violations
    .filter((found) => ["serious", "critical"].includes(found.impact))
    .flatMap((found) => found.nodes.map((node) => [found.id, node.html, node.failureSummary]))"""


def client_of(person):
    client = Client()
    client.force_login(person)
    return client


def member(space, role="operator", name="mira"):
    person = get_user_model().objects.create_user(name, password=PASSWORD)
    Membership.objects.create(user=person, space=space, role=role)
    return person


@pytest.fixture
def operator(access):
    """A test client, logged in as an operator of the default space."""
    return client_of(member(access.space))


@pytest.fixture
def tab(browser, live_server, operator):
    """A Playwright page with that login. A script error or a breach of the security policy fails the test."""
    context = browser.new_context(base_url=live_server.url, permissions=["clipboard-read", "clipboard-write"])
    context.add_cookies(
        [{"name": "sessionid", "value": operator.cookies["sessionid"].value, "url": live_server.url}]
    )
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert not faults


def assert_accessible(page):
    """No serious axe-core finding and no sideways scrolling: in light, then in dark at phone width."""
    from axe_playwright_python.sync_playwright import Axe

    page.evaluate(Axe().axe_script)
    desktop = page.viewport_size
    for scheme, size in (("light", desktop), ("dark", PHONE)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        assert page.evaluate(SERIOUS_FINDINGS) == []
        assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth"), page.url
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(desktop)

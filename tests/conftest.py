import shutil

import httpx
import pytest
from django.core.cache import cache
from hypothesis import HealthCheck, settings

from jevmemory_site.wsgi import application
from memories import conf
from memories.services import Access
from memories.services.base import runtime
from memories.services.base.keys import KeyRequest, create_key
from tests.support.agent import Agent
from tests.support.needs import require
from tests.support.server import Server

pytest_plugins = ["tests.support.browser"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    if {"db", "transactional_db", "live_server"} & set(item.fixturenames):
        item.add_marker(pytest.mark.database)


@pytest.fixture
def access(transactional_db):
    """Full access to the default space of the test database."""
    cache.clear()
    return Access.to_space()


@pytest.fixture
def new_agent(access):
    """Make a key, with any fields of `KeyRequest`, and call the API in this process with it."""

    def make(space="default", **options):
        key = create_key(Access.to_space(space), KeyRequest(name="test", **options))
        return Agent(key, transport=httpx.WSGITransport(application), user_id=options.get("user_id", "ilse"))

    return make


@pytest.fixture
def agent(new_agent):
    return new_agent()


@pytest.fixture
def configure(monkeypatch):
    """Set environment variables as a deployment would, for this process and this test."""

    def reload():
        for loaded in (conf.config, runtime.get_judge, runtime.get_estimator):
            loaded.cache_clear()

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        reload()

    yield set_variables
    reload()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server") / "home") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    # Module scope, because Playwright's event loop would break later tests that run their own.
    from playwright.sync_api import sync_playwright

    chromium = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])

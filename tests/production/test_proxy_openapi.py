"""Schemathesis on the chat proxy, in this process."""

import os

import pytest
import schemathesis
from hypothesis import Phase, settings

from jevmemory_site.wsgi import application
from memories.services.conversations import proxy
from tests.production import EXAMPLES
from tests.production.test_openapi import CHECKS
from tests.support.llm_server import LLMServer

described = schemathesis.openapi.from_wsgi("/v1/openapi.json", application)
described.config.phases.coverage.enabled = "FUZZ_EXAMPLES" in os.environ


@pytest.fixture
def bound(new_agent, jev, configure, monkeypatch):
    """A key that names its user, so that generated chats reach memory."""
    monkeypatch.setattr(proxy, "RECORDING_SECONDS", None)
    with LLMServer() as llm:
        configure(**llm.environ)
        agent = new_agent(user_id="ilse")
        agent.store("Keeps bees", pin=True)
        yield agent


@described.parametrize()
@settings(max_examples=4 * EXAMPLES, phases=[Phase.explicit, Phase.generate])
def test_no_chat_fails_or_answers_outside_the_description(case, agent, bound, caplog):
    # The transport in this process carries no other characters.
    case.headers = {name: value for name, value in case.headers.items() if str(value).isascii()}
    for caller in (agent, bound):
        case.call_and_validate(headers={"Authorization": f"Bearer {caller.key}"}, checks=CHECKS)
    # The proxy hides a failure of memory from the caller.
    assert [record.exc_info for record in caplog.records if record.exc_info] == []

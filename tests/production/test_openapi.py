"""Schemathesis, in this process."""

import os

import pytest
import schemathesis
from hypothesis import Phase, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from jevmemory_site.wsgi import application
from tests.production import EXAMPLES
from tests.support.agent import ok
from tests.support.llm_server import LLMServer

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]

described = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", application)
mem0_described = schemathesis.openapi.from_wsgi("/mem0/openapi.json", application)
# Every boundary of every field is thousands of calls.
for schema in (described, mem0_described):
    schema.config.phases.coverage.enabled = "FUZZ_EXAMPLES" in os.environ


@pytest.fixture
def ids(agent, jev, configure):
    with LLMServer() as llm:
        configure(**llm.environ)
        messages = [{"role": "user", "content": "I keep bees."}]
        ok(agent.post("/conversations/chat/messages", user_id="ilse", messages=messages))
        yield {"memories": agent.store("Keeps bees", key="hobby")["id"], "conversations": "chat"}


@pytest.fixture
def bound(new_agent):
    """A key that needs no `user_id`, so that generated calls reach real data."""
    return new_agent(user_id="ilse")


@described.parametrize()
@settings(max_examples=EXAMPLES, phases=[Phase.explicit, Phase.generate])
def test_no_call_fails_or_answers_outside_the_description(case, agent, bound, ids):
    case.call_and_validate(headers={"Authorization": f"Bearer {agent.key}"}, checks=CHECKS)

    if "id" in case.path_parameters:
        case.path_parameters["id"] = ids.get(case.path.split("/")[3], case.path_parameters["id"])
    for fields in (case.query, case.body):
        if isinstance(fields, dict):
            fields.pop("user_id", None)
    case.call_and_validate(headers={"Authorization": f"Bearer {bound.key}"}, checks=CHECKS)


@mem0_described.parametrize()
@settings(max_examples=EXAMPLES, phases=[Phase.explicit, Phase.generate])
def test_no_call_to_mem0s_api_fails_or_answers_outside_the_description(case, agent):
    memory_id = agent.store("Keeps bees", metadata={"agent_id": "chef"})["id"]
    headers = {"Authorization": f"Token {agent.key}"}
    case.call_and_validate(headers=headers, checks=CHECKS)

    # Again, with what a generated call needs to reach real data.
    if "id" in case.path_parameters:
        case.path_parameters["id"] = memory_id
    if isinstance(case.body, dict):
        is_batch = case.path.endswith("/batch/")
        case.body |= (
            {"memories": [{"memory_id": memory_id, "text": "x"}]} if is_batch else {"user_id": "ilse"}
        )
    case.call_and_validate(headers=headers, checks=CHECKS)

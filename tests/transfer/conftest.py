import json
import time

import pytest

from tests.support.agent import ok


class Mover:
    """Imports and exports through the HTTP API."""

    def __init__(self, agent):
        self.agent = agent

    def send(self, content, **query):
        if isinstance(content, list):
            content = "\n".join(map(json.dumps, content))
        return self.agent.http.post("/import", content=content, params=query)

    def imported(self, content, **query):
        return ok(self.send(content, **query))

    def wait(self, status):
        while status["state"] == "running":
            time.sleep(0.02)
            status = ok(self.agent.get(f"/imports/{status['id']}"))
        return status

    def export(self, **query):
        response = self.agent.get("/export", **query)
        assert response.is_success, response.text
        return response.content

    def records(self, kind="memory", **query):
        lines = map(json.loads, self.export(**query).splitlines())
        return [line for line in lines if line.get("type") == kind]


@pytest.fixture
def mover(agent):
    return Mover(agent)


@pytest.fixture
def new_mover(new_agent):
    return lambda *space, **options: Mover(new_agent(*space, **options))

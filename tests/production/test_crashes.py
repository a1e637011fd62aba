import os
import signal

import pytest

from memories.judges.jev import JevJudge
from tests.support.agent import refusal
from tests.support.crashing import Crashes, later_versions_supersede
from tests.support.jev_server import JevServer, Reply
from tests.support.server import Server, eventually


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_kill_loses_nothing_acknowledged_and_leaves_nothing_half_done(database, request, tmp_path):
    """`benchmarks/crashes.py` does this a hundred times."""
    url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else ""
    with JevServer() as jev, Server(tmp_path / "home", env=jev.environ | {"DATABASE_URL": url}) as server:
        jev.supersedes = later_versions_supersede
        crashes = Crashes(server)

        crashes.crash(0.2, whole_server=False)

        assert crashes.evicted and crashes.forgotten and crashes.captured
        assert crashes.faults() == {}
        assert crashes.faults_once_settled() == {}
        assert server.agent(crashes.key).selected("anything", user_id="edits 0")

        # Workers that outlived the server would keep the next one from starting.
        os.kill(server.process.pid, signal.SIGKILL)
        eventually(lambda: not server.is_listening())


def test_a_judge_that_never_answers_gives_503_and_then_recovery(agent, jev, monkeypatch):
    jev.always = Reply(delay=600)
    with monkeypatch.context() as impatient:
        impatient.setattr(JevJudge, "assess_seconds", 0.1)
        assert refusal(agent.post("/memories", user_id="ilse", text="Keeps bees")) == (
            503,
            "JUDGE_UNAVAILABLE",
        )

    jev.always = Reply()
    assert agent.remember("Keeps bees")["outcome"] == "stored"

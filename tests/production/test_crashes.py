"""`benchmarks/crashes.py` does the same a hundred times."""

import os
import signal

import pytest

from tests.support.crashing import Crashes, later_versions_supersede
from tests.support.jev_server import JevServer
from tests.support.server import Server, eventually


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_kill_loses_nothing_acknowledged_and_leaves_nothing_half_done(database, request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else ""
    with JevServer() as jev, Server(tmp_path / "home", env=jev.environ | {"DATABASE_URL": url}) as server:
        jev.supersedes = later_versions_supersede
        crashes = Crashes(server)

        crashes.crash(0.2, whole_server=False)

        assert crashes.evicted and crashes.forgotten
        assert crashes.faults() == {}
        assert server.agent(crashes.key).selected("anything", user_id="edits 0")

        # Workers that outlived the server would keep the next one from starting.
        os.kill(server.process.pid, signal.SIGKILL)
        eventually(lambda: not server.is_listening())

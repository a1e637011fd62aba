from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.needs import require
from tests.support.pgbouncer import PROGRAM, behind_pgbouncer
from tests.support.server import Server


@pytest.fixture
def server(postgres, tmp_path):
    require(PROGRAM, "PgBouncer")
    with behind_pgbouncer(postgres.new_database()) as url:
        yield Server(tmp_path / "home", env={"DATABASE_URL": url})


def test_commands_migrate_together_and_leave_no_lock_behind(server, tmp_path):
    def run(*arguments):
        done = server.run(*arguments, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: run("key", "create", name), ["first", "second"]))
    run("backup", tmp_path / "memory.backup")

    assert server.query("SELECT name FROM memories_apikey ORDER BY name") == [("first",), ("second",)]
    here = "(SELECT oid FROM pg_database WHERE datname = current_database())"
    assert server.query(f"SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND database = {here}") == []

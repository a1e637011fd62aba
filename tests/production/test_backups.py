import gzip
import json
import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from memories.errors import Conflict, InvalidInput, StorageError
from memories.services.transfer.backup import back_up, restore
from tests.fixtures.database import make
from tests.support.agent import ok
from tests.support.server import Server


def succeeds(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_backup_taken_under_writes_moves_everything_to_postgresql_and_back(server, postgres, tmp_path):
    agent, finished = server.agent(), threading.Event()
    agent.store("Lives in Porto", key="city", metadata={"floor": 3})
    agent.store("Lives in Ghent ", key="city", pin=True)
    ok(agent.post("/conversations/chat/messages", user_id="ilse", messages=make.MESSAGES))
    exported = agent.get("/export", user_id="ilse").text

    def keep_writing():
        while not finished.wait(0.05):
            agent.batch([uuid4().hex for _ in range(3)], user_id="noor", force=True)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(keep_writing)
        taken = server.run("backup", tmp_path / "first")
        finished.set()
    writer.result()
    succeeds(taken)
    assert stat.S_IMODE((tmp_path / "first").stat().st_mode) == 0o600

    moved = Server(tmp_path / "moved", env={"DATABASE_URL": postgres.new_database()})
    succeeds(moved.run("restore", tmp_path / "first"))
    with moved:
        again = moved.agent(agent.key)
        assert again.get("/export", user_id="ilse").text == exported
        assert again.texts(user_id="noor") and ok(again.get("/stats"))["facts"]["active"] % 3 == 1
        again.store("Keeps bees", user_id="tomasz")
        succeeds(moved.run("backup", tmp_path / "second"))
    assert "First start" not in moved.log

    back = Server(tmp_path / "back")
    succeeds(back.run("restore", tmp_path / "second"))
    space = ok(agent.get("/whoami"))["space"]
    assert succeeds(back.run("export", "--space", space, "--user", "ilse")) == exported
    assert ("Keeps bees",) in back.query("SELECT text FROM memories_memory")


def test_restore_never_overwrites_data(agent, tmp_path):
    agent.store("Keeps bees")

    with pytest.raises(Conflict):
        restore(tmp_path / "any")


@pytest.mark.parametrize("content", [b"", b"Not a database" * 100, None])
def test_restore_refuses_what_is_no_backup(transactional_db, tmp_path, content):
    if content is not None:
        (tmp_path / "file").write_bytes(content)

    with pytest.raises((InvalidInput, StorageError)):
        restore(tmp_path / "file")


def test_backup_refuses_a_place_it_cannot_use(transactional_db, tmp_path):
    for path in (tmp_path, tmp_path / "missing" / "file"):
        with pytest.raises((InvalidInput, StorageError)):
            back_up(path)
    assert not list(tmp_path.iterdir())


def test_an_empty_database_never_replaces_a_backup_that_holds_facts(agent, tmp_path):
    back_up(tmp_path / "b")
    back_up(tmp_path / "b")
    agent.store("Keeps bees")
    back_up(tmp_path / "b")
    good = (tmp_path / "b").read_bytes()
    ok(agent.post("/erase", user_id="ilse"))

    with pytest.raises(Conflict, match="holds no facts"):
        back_up(tmp_path / "b")

    assert [file.read_bytes() for file in tmp_path.iterdir()] == [good]


@pytest.mark.parametrize(
    "command", ["backup b", "export b", "key list", "memory stats", "select tea --user ilse"]
)
def test_a_command_that_reads_creates_no_database(tmp_path, command):
    (tmp_path / "b").write_text("Last night's")

    done = Server(tmp_path / "mistyped").run(*command.split(), cwd=tmp_path)

    assert done.returncode == 1 and "no jevmemory database" in done.stderr
    assert (tmp_path / "b").read_text() == "Last night's"
    assert not list(tmp_path.rglob("*.sqlite3*"))


def test_backup_leaves_an_empty_postgresql_database_empty(postgres, tmp_path):
    mistaken = Server(tmp_path / "home", env={"DATABASE_URL": postgres.new_database()})

    assert "no jevmemory database" in mistaken.run("backup", tmp_path / "b").stderr
    assert mistaken.query("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []


def test_the_backup_is_flushed_through_a_writable_descriptor_as_windows_requires(
    transactional_db, tmp_path, monkeypatch
):
    flushed = []

    def fsync(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            flushed.append(os.write(descriptor, b""))

    monkeypatch.setattr(os, "fsync", fsync)
    back_up(tmp_path / "b")

    assert flushed == [0]


def test_commands_read_and_print_any_letter_under_a_windows_code_page(tmp_path):
    shell = Server(tmp_path / "home", env={"PYTHONIOENCODING": "cp1252"})

    stored = shell.run("remember", "-", "--user", "ilse", "--pin", "--json", input="I live in Łódź.")

    assert json.loads(succeeds(stored))["memory"]["text"] == "I live in Łódź."


def test_the_databases_of_released_versions_still_open(tmp_path):
    saved = sorted(make.FOLDER.glob("*.sqlite3.gz"))
    assert saved
    for file in saved:
        old = Server(tmp_path / file.name)
        old.home.mkdir()
        (old.home / "jevmemory.sqlite3").write_bytes(gzip.decompress(file.read_bytes()))

        prompt = succeeds(old.run("select", "Where does Ilse live?", "--user", "ilse"))
        records = [json.loads(line) for line in succeeds(old.run("export")).splitlines()]

        assert "Ghent" in prompt and "芒果" in prompt and "Porto" not in prompt
        facts = [(record["text"], record["status"]) for record in records if record.get("type") == "memory"]
        assert facts == [(text, status) for text, _, status in make.FACTS]
        assert all(message["content"] in str(records) for message in make.MESSAGES)

"""A store that another embedding model encoded keeps answering, and is encoded again in the background."""

import gzip
import sqlite3
from contextlib import closing

from memories.encoder import Encoder
from memories.models import Features
from memories.models.conversations import Passage
from memories.services.background.reencoding import schedule_reencoding
from memories.services.store import active_facts
from tests.fixtures.database import make
from tests.support.agent import ok
from tests.support.background import run_due_jobs
from tests.support.server import Server, eventually

CELLO = "I play the cello."


def test_stale_rows_answer_by_keywords_until_they_are_encoded(agent, monkeypatch):
    ledgers = [f"Ledger {number} is closed." for number in range(3 * active_facts.ENCODED_ON_THE_SPOT)]
    agent.batch([*ledgers, CELLO], user_id="noor", force=True, kind="fact")
    said = [{"role": "user", "content": text} for text in [*ledgers, "My beagle is called Rufus."]]
    ok(agent.post("/conversations/old/messages", user_id="noor", messages=said))
    for stored in (Features, Passage):
        stored.objects.update(version="older", data=b"in another format")

    def recalled(turn):
        return str(ok(agent.post("/conversations/new/context", user_id="noor", input=turn))["layers"])

    runs, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda *arguments: runs.append(1) or encode(*arguments))
    assert agent.selected("Where is my cello?", user_id="noor")[0] == CELLO
    assert len(runs) < len(ledgers) / 2
    assert CELLO not in agent.selected("Which musical instrument?", user_id="noor")
    assert "Rufus" in recalled("my beagle") and "Rufus" not in recalled("What is the name of my dog?")

    schedule_reencoding()
    run_due_jobs()
    assert agent.selected("Which musical instrument?", user_id="noor")[0] == CELLO
    assert "Rufus" in recalled("What is the name of my dog?")


def test_the_released_database_is_migrated_and_encoded_again(tmp_path):
    server = Server(tmp_path / "home")
    server.home.mkdir()
    database = server.home / "jevmemory.sqlite3"
    database.write_bytes(gzip.decompress((make.FOLDER / "0.1.0.sqlite3.gz").read_bytes()))

    def versions():
        with closing(sqlite3.connect(database)) as opened:
            query = "SELECT version FROM memories_features UNION SELECT version FROM memories_passage"
            return set(opened.execute(query))

    with closing(sqlite3.connect(database)) as opened, opened:
        opened.execute("""UPDATE memories_memory SET metadata = '{"project": "move"}' WHERE key = 'city'""")
        opened.execute("UPDATE memories_message SET name = 'Ilse' WHERE role = 'user'")
        opened.execute(
            "INSERT INTO memories_capture (message_id, memory_id) SELECT said.id, fact.id "
            "FROM memories_message said, memories_memory fact WHERE role = 'user' AND pinned"
        )
    released = versions()
    key = server.run("key", "create", "test").stdout.split()[-1]
    with server:
        agent = server.agent(key)
        assert "Ilse lives in Ghent. " in agent.selected("Where does Ilse live?")
        eventually(lambda: versions().isdisjoint(released))
        assert "Ilse lives in Ghent. " in agent.selected("Which city is her home?")
        assert agent.texts(q="ghent") == ["Ilse lives in Ghent. "]
        [porto] = ok(agent.get("/memories", user_id="ilse", status="evicted"))["items"]
        assert porto["scope"] == "move" and porto["true_until"] is not None
        assert (
            agent.store("Ilse lives in Porto.", key="city", metadata={"project": "move"})["id"] == porto["id"]
        )
        assert agent.remember("我对芒果过敏", speaker="Ilse")["outcome"] == "duplicate"

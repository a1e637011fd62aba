"""Mixed traffic that a SIGKILL interrupts, and the check of what the database holds afterwards."""

import json
import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from uuid import UUID

import httpx

from tests.support.agent import Agent, ok
from tests.support.server import eventually

BATCH, IMPORT = 10, 30
# One more than a request compacts by itself.
LARGE_STORE = 41
# Granian stops, taking it for a crash loop, when a worker dies this soon after it was replaced.
CRASH_LOOP_SECONDS = 5.6

# Each finds rows that only a half-applied change could leave.
DAMAGE = {
    "evicted without a successor": """
        SELECT m.id FROM memories_memory m LEFT JOIN memories_memory s ON s.id = m.superseded_by_id
        WHERE m.status = 'evicted' AND s.id IS NULL""",
    "active with a successor": """
        SELECT id FROM memories_memory WHERE status = 'active' AND superseded_by_id IS NOT NULL""",
    "not exactly one current version": """
        SELECT o.user_id FROM memories_memory m JOIN memories_owner o ON o.id = m.owner_id
        WHERE substr(o.user_id, 1, 4) IN ('keys', 'edit', 'corr') GROUP BY o.user_id
        HAVING sum(CASE WHEN m.status = 'active' THEN 1 ELSE 0 END) <> 1""",
    "part of a batch": f"""
        SELECT o.user_id FROM memories_memory m JOIN memories_owner o ON o.id = m.owner_id
        WHERE substr(o.user_id, 1, 7) = 'batches' GROUP BY o.user_id HAVING count(*) % {BATCH} <> 0""",
    "no verdict": """
        SELECT m.id FROM memories_memory m WHERE NOT EXISTS (
            SELECT 1 FROM memories_verdict v WHERE v.memory_id = m.id
            AND v.action = CASE WHEN m.status = 'active' THEN 'stored' ELSE m.status END)""",
    "captured without its message": """
        SELECT m.id FROM memories_memory m JOIN memories_owner o ON o.id = m.owner_id
        WHERE substr(o.user_id, 1, 8) = 'captures' AND m.status <> 'rejected'
            AND NOT EXISTS (SELECT 1 FROM memories_capture c WHERE c.memory_id = m.id)""",
    "no vectors": """
        SELECT m.id FROM memories_memory m LEFT JOIN memories_features f ON f.memory_id = m.id
        WHERE f.memory_id IS NULL""",
    "wrong count or revision": """
        SELECT o.user_id FROM memories_owner o JOIN memories_memory m ON m.owner_id = o.id
        GROUP BY o.user_id, o.active_count, o.revision
        HAVING o.active_count <> sum(CASE WHEN m.status = 'active' THEN 1 ELSE 0 END)
            OR o.revision < max(m.revision)""",
}

# Each finds background work that was lost, once no job is left.
UNDONE = {
    "failed job": "SELECT handler, error FROM memories_job WHERE state = 'failed' AND handler <> 'import'",
    "no kind": "SELECT id FROM memories_memory WHERE kind = '' AND status = 'active'",
    "not encoded again": "SELECT memory_id FROM memories_features WHERE version = 'older'",
}
NO_SECOND_OPINION = """
    SELECT m.id FROM memories_memory m JOIN memories_owner o ON o.id = m.owner_id
    WHERE substr(o.user_id, 1, 8) = 'captures' AND m.status = 'active' AND m.durability >= 0.6
        AND m.compacted_by = ''"""
WAITING = "FROM memories_job WHERE state IN ('queued', 'running') AND handler <> 'upkeep'"


def later_versions_supersede(old, new):
    """The judge's opinion that this traffic needs."""
    return 0.95 if " is at version " in old and old.split()[:-1] == new.split()[:-1] and old < new else 0.02


class Crashes:
    """Holds everything that the server has acknowledged. Only the local judge gives second opinions."""

    def __init__(self, server):
        self.server, self.key = server, server.printed("API key")
        self.stored, self.evicted, self.forgotten, self.captured = set(), set(), set(), set()
        self.messages, self.background_compactions, self.acknowledged = set(), set(), Counter()
        self.is_local = server.env.get("JEVMEMORY_JUDGE") != "jev"
        self._rounds, self._replaced_at = count(), 0.0

    def crash(self, delay, *, whole_server=True):
        """Once each kind of write has succeeded, wait `delay` seconds and kill. Then start again."""
        time.sleep(0 if whole_server else max(0, self._replaced_at + CRASH_LOOP_SECONDS - time.monotonic()))
        kinds = (self.keys, self.edits, self.batches, self.compactions, self.imports, self.forgets)
        # Corrections count on the stand-in judge's opinion.
        kinds += (self.captures, self.large_compactions, *(() if self.is_local else (self.corrections,)))
        before, number = self.acknowledged.copy(), next(self._rounds)
        with ThreadPoolExecutor(len(kinds)) as pool:
            callers = [pool.submit(self._until_cut_off, kind, number) for kind in kinds]
            try:
                eventually(
                    lambda: len(self.acknowledged - before) == len(kinds) or any(c.done() for c in callers)
                )
                self._outdate(number)
                time.sleep(delay)
            finally:
                self._kill(whole_server)
        for caller in callers:
            caller.result()
        if whole_server:
            self.server.start()
        self.server.wait_until_up()

    def faults(self):
        rows = self.server.query(
            "SELECT m.id, m.text, m.status, o.user_id FROM memories_memory m "
            "JOIN memories_owner o ON o.id = m.owner_id"
        )
        found = {name: self.server.query(sql) for name, sql in DAMAGE.items()}
        statuses = {str(UUID(str(id_))): status for id_, _, status, _ in rows}
        found["write lost"] = self.stored - {(user_id, text) for _, text, _, user_id in rows}
        found["eviction lost"] = [id_ for id_ in self.evicted if statuses.get(id_) != "evicted"]
        found["forgotten fact back"] = self.forgotten & statuses.keys()
        said = self.server.query(
            "SELECT o.user_id, m.content FROM memories_message m JOIN memories_conversation c "
            "ON c.id = m.conversation_id JOIN memories_owner o ON o.id = c.owner_id"
        )
        found["message lost"] = self.messages - {(user_id, content.strip('"')) for user_id, content in said}
        return {name: rows for name, rows in found.items() if rows}

    def faults_once_settled(self):
        """Let the background work finish, without waiting for dead workers' claims to lapse."""
        self.server.query(
            f"UPDATE memories_job SET due_at = created_at WHERE id IN (SELECT id {WAITING}) RETURNING id"
        )
        eventually(lambda: time.sleep(0.3) or not self.server.query(f"SELECT id {WAITING}"), seconds=1_800)
        undone = UNDONE | ({"no second opinion": NO_SECOND_OPINION} if self.is_local else {})
        found = {name: self.server.query(sql) for name, sql in undone.items()}
        agent = Agent(self.key, self.server.url)
        statuses = [ok(agent.get(f"/compactions/{id_}")) for id_ in self.background_compactions]
        found["compaction not applied"] = [status for status in statuses if not status["is_applied"]]
        return self.faults() | {name: rows for name, rows in found.items() if rows}

    def _outdate(self, round_number):
        """Make this round's batches look like an earlier version's. Each new worker starts re-encoding."""
        owner = f"owner_id IN (SELECT id FROM memories_owner WHERE user_id = 'batches {round_number}')"
        theirs = f"SELECT id FROM memories_memory WHERE {owner}"
        for statement in (
            f"UPDATE memories_memory SET kind = '' WHERE {owner}",
            f"UPDATE memories_features SET version = 'older' WHERE memory_id IN ({theirs})",
            # Upkeep would queue this within a minute.
            "INSERT INTO memories_job "
            "(id, space_id, handler, key, payload, state, due_at, attempts, done, total, error, created_at) "
            f"SELECT id, space_id, 'give-kinds', 'kinds {round_number}', '{{}}', 'queued', created_at, "
            f"0, 0, 0, '', created_at FROM memories_memory WHERE {owner} LIMIT 1",
        ):
            self.server.query(f"{statement} RETURNING 1")

    def _kill(self, whole_server):
        if whole_server:
            return self.server.kill()
        for pid in self.server.worker_ids():
            os.kill(pid, signal.SIGKILL)
        self._replaced_at = time.monotonic() + 1
        return None

    def _until_cut_off(self, kind, round_number):
        agent = Agent(self.key, self.server.url, user_id=f"{kind.__name__} {round_number}")
        try:
            for step in range(1_000):
                kind(agent, f"{step:04}")
                self.acknowledged[kind.__name__] += 1
        except httpx.TransportError:
            agent.http.close()

    def _note(self, result):
        assert result["stored"], result
        self.stored.add((result["memory"]["user_id"], result["memory"]["text"]))
        self.evicted.update(memory["id"] for memory in result["superseded"])
        return result["memory"]

    def keys(self, agent, step):
        self._note(agent.remember(f"Ilse's desk is number {step}", key="desk", force=self.is_local))

    def corrections(self, agent, step):
        self._note(agent.remember(f"The roster is at version {step}"))

    def edits(self, agent, step):
        if int(step) == 0:
            agent.draft = self._note(agent.remember("The first draft", pin=True))
        version = ok(agent.post(f"/memories/{agent.draft['id']}/replace", text=f"Draft {step}"))
        agent.draft = self._note({"stored": True, "memory": version, "superseded": [agent.draft]})

    def batches(self, agent, step):
        for result in agent.batch([f"Crate {step} holds lot {lot}" for lot in range(BATCH)], force=True):
            self._note(result)

    def compactions(self, agent, step):
        for result in agent.batch([f"Plan {step} is at version {version}" for version in "12"], force=True):
            self._note(result)
        self.evicted.update(memory["id"] for memory in agent.compact()["evicted"])

    def large_compactions(self, agent, step):
        if int(step) > 0:
            time.sleep(0.2)
            ok(agent.get("/whoami"))
            return
        for result in agent.batch([f"Shelf {n} is at version 1" for n in range(LARGE_STORE)], force=True):
            self._note(result)
        self.background_compactions.add(ok(agent.post("/compactions", user_id=agent.user_id))["id"])

    def captures(self, agent, step):
        text = f"I live at {int(step) + 1} Mill Lane in Leeds."
        body = {"user_id": agent.user_id, "messages": [{"role": "user", "content": text}], "capture": True}
        for captured in ok(agent.post("/conversations/chat/messages", **body))["captured"]:
            if captured["outcome"] == "stored":
                self.captured.add(self._note(captured | {"stored": True})["id"])
        self.messages.add((agent.user_id, text))

    def imports(self, agent, step):
        texts = [f"File {step} has line {line}" for line in range(IMPORT)]
        file = "\n".join(json.dumps({"text": text}) for text in texts)
        report = ok(
            agent.http.post("/import", params={"user_id": agent.user_id, "force": True}, content=file)
        )
        assert report["stored"] == IMPORT, report
        self.stored.update((agent.user_id, text) for text in texts)

    def forgets(self, agent, step):
        memory = agent.store(f"Note {step}")
        ok(agent.delete(f"/memories/{memory['id']}"))
        self.forgotten.add(memory["id"])

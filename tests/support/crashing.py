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
            AND v.action = CASE WHEN m.status = 'evicted' THEN 'evicted' ELSE 'stored' END)""",
    "no vectors": """
        SELECT m.id FROM memories_memory m LEFT JOIN memories_features f ON f.memory_id = m.id
        WHERE f.memory_id IS NULL""",
    "wrong count or revision": """
        SELECT o.user_id FROM memories_owner o JOIN memories_memory m ON m.owner_id = o.id
        GROUP BY o.user_id, o.active_count, o.revision
        HAVING o.active_count <> sum(CASE WHEN m.status = 'active' THEN 1 ELSE 0 END)
            OR o.revision < max(m.revision)""",
}


def later_versions_supersede(old, new):
    """The judge's opinion that this traffic needs."""
    return 0.95 if " is at version " in old and old.split()[:-1] == new.split()[:-1] and old < new else 0.02


class Crashes:
    """Holds everything that the server has acknowledged."""

    def __init__(self, server):
        self.server, self.key = server, server.printed("API key")
        self.stored, self.evicted, self.forgotten = set(), set(), set()
        self.acknowledged = Counter()
        self._rounds, self._replaced_at = count(), 0.0

    def crash(self, delay, *, whole_server=True):
        """Once each kind of write has succeeded, wait `delay` seconds and kill. Then start again."""
        time.sleep(0 if whole_server else max(0, self._replaced_at + CRASH_LOOP_SECONDS - time.monotonic()))
        kinds = (self.keys, self.edits, self.corrections, self.batches, self.compactions)
        kinds += (self.imports, self.forgets)
        before, number = self.acknowledged.copy(), next(self._rounds)
        with ThreadPoolExecutor(len(kinds)) as pool:
            callers = [pool.submit(self._until_cut_off, kind, number) for kind in kinds]
            try:
                eventually(
                    lambda: len(self.acknowledged - before) == len(kinds) or any(c.done() for c in callers)
                )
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
        return {name: rows for name, rows in found.items() if rows}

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
        self._note(agent.remember(f"Ilse's desk is number {step}", key="desk"))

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

    def imports(self, agent, step):
        texts = [f"File {step} has line {line}" for line in range(IMPORT)]
        file = "\n".join(json.dumps({"text": text}) for text in texts)
        report = ok(
            agent.http.post("/import", params={"user_id": agent.user_id, "force": True}, content=file)
        )
        assert report["stored"] == IMPORT, report
        self.stored.update((agent.user_id, text) for text in texts)

    def forgets(self, agent, step):
        memory = agent.store(f"Passing note {step}")
        ok(agent.delete(f"/memories/{memory['id']}"))
        self.forgotten.add(memory["id"])

"""Undoing a whole import."""

import json

import pytest

from memories import services
from memories.services.store.journal import recorded
from tests.support.agent import ok, refusal
from tests.support.storage import stored_anywhere
from tests.transfer.samples import sample
from tests.transfer.test_commands import run


def undo(agent, report):
    return agent.post(f"/imports/{report['id']}/undo")


def without_update_times(mover):
    return [fact | {"updated_at": None} for fact in mover.records()]


def test_it_removes_what_was_added_and_puts_back_what_was_changed(mover, agent):
    agent.store("I live in Ghent", key="city", occurred_at="2024-01-01T00:00:00Z")
    agent.store("I eat no pork", key="diet")
    agent.store("Keeps bees")
    before = without_update_times(mover)
    table = "text,key,date,pinned\nI live in Tromsø,city,2025-01-01,\nI am vegan,diet,,\nKeeps bees,,,yes\n"
    report = mover.imported(table, user_id="ilse")
    assert (report["superseded"], report["flagged"], report["updated"]) == (1, 1, 1)
    assert ok(undo(agent, report))["skipped"] == {}
    assert without_update_times(mover) == before
    assert not stored_anywhere("Tromsø")
    assert refusal(undo(agent, report)) == (409, "CONFLICT")
    assert mover.imported(table, user_id="ilse")["stored"] == 1


@pytest.mark.parametrize("name", ["claude-conversations.json", "export-v1.jsonl"])
def test_it_removes_conversations_and_their_facts(mover, agent, name):
    empty = mover.export()
    report = mover.imported(sample(name), user_id="ilse")
    undone = ok(undo(agent, report))
    assert (undone["conversations"], undone["skipped"]) == (report["conversations"], {})
    assert mover.export() == empty


def test_a_conversation_keeps_the_messages_that_came_from_elsewhere(mover, agent):
    said = [{"role": "user", "content": str(number)} for number in range(3)]
    mover.imported([{"sessionId": "grown", "messages": said[:1]}], user_id="ilse")
    report = mover.imported(
        [{"sessionId": id_, "messages": said} for id_ in ("grown", "resumed")], user_id="ilse"
    )
    ok(agent.post("/conversations/resumed/messages", messages=said[:1], user_id="ilse"))
    assert ok(undo(agent, report))["skipped"] == {"Its conversation has changed since.": 1}
    assert [message["conversation_id"] for message in mover.records("message")] == ["grown", *["resumed"] * 4]


def test_a_key_undoes_no_other_activity(access, agent):
    operator = recorded(access, "Added a fact.")
    services.remember(operator, "Keeps bees", user_id="ilse", force=True)
    assert refusal(undo(agent, {"id": operator.activity.id})) == (404, "NOT_FOUND")


def test_from_the_command_line(agent, tmp_path):
    (tmp_path / "notes.md").write_text("- Keeps bees")
    command = run("import", tmp_path, "--user", "ilse").splitlines()[-1].partition("jevmemory ")[2]
    assert json.loads(run(*command.split(), "--json"))["facts"] == 1
    assert agent.texts() == []

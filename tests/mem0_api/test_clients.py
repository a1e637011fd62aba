"""Mem0's own clients against a real server."""

import json
import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.mem0_api.caller import texts
from tests.support.needs import require

NODE_PACKAGE = Path(__file__).parents[1] / "client" / "vercel"
ILSE = {"user_id": "ilse"}


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    """Both clients read these when they are imported. Without them they report to Mem0, whatever the host."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEM0_TELEMETRY", "false")
        patch.setenv("ANONYMIZED_TELEMETRY", "False")
        patch.setenv("MEM0_DIR", str(tmp_path_factory.mktemp("mem0")))
        yield


@pytest.fixture(scope="module")
def library(quiet):
    require(find_spec("mem0"), "`make mem0`")
    import mem0
    from mem0.memory.telemetry import MEM0_TELEMETRY

    assert MEM0_TELEMETRY is False
    return mem0


@pytest.fixture(scope="module")
def key(server):
    return server.new_key()


@pytest.fixture
def client(library, server, key):
    client = library.MemoryClient(api_key=key, host=f"{server.url}/mem0")
    yield client
    client.client.post("/reset").raise_for_status()


def test_python_adds_searches_updates_and_deletes(client):
    chat = [
        {"role": "system", "content": "You plan meals."},
        {"role": "user", "content": "I am allergic to peanuts."},
        {"role": "assistant", "content": "I will leave them out."},
    ]
    added = client.add(chat, user_id="ilse", metadata={"from": "chat"}, custom_instructions="Be brief.")
    assert (added["status"], added["ignored"]) == ("SUCCEEDED", ["custom_instructions"])
    [id] = [result["id"] for result in added["results"]]

    [found] = client.search("Can I eat this peanut sauce?", filters=ILSE)["results"]
    assert "peanuts" in found["memory"] and 0 < found["score"] <= 1
    assert (found["id"], found["user_id"], found["metadata"]) == (id, "ilse", {"from": "chat"})

    updated = client.update(id, text="Is allergic to cashews.", metadata={"checked": True})
    assert (updated["id"], updated["created_at"]) == (id, found["created_at"])
    assert (updated["memory"], updated["metadata"]) == (
        "Is allergic to cashews.",
        {"from": "chat", "checked": True},
    )
    assert client.get_all(filters=ILSE)["results"] == [client.get(id)] == [updated]
    assert [(event["event"], event["old_memory"], event["new_memory"]) for event in client.history(id)] == [
        ("ADD", None, found["memory"]),
        ("UPDATE", found["memory"], "Is allergic to cashews."),
    ]

    client.delete(id)
    assert client.get_all(filters=ILSE)["count"] == 0


def test_python_pages_batches_and_lists_entities(client, library):
    from mem0.client.types import AddMemoryOptions

    messages = [{"role": "user", "content": text} for text in ("Keeps bees", "Plays the oboe", "Owns a van")]
    options = AddMemoryOptions(filters={"user_id": "a/b", "run_id": "r 1"}, infer=False)
    bees, oboe, van = (result["id"] for result in client.add(messages, options)["results"])
    client.add("Refunds take five days", agent_id="support", infer=False)

    first, second = (client.get_all(filters={"run_id": "r 1"}, page=page, page_size=2) for page in (1, 2))
    assert (first["count"], bool(first["next"]), second["next"]) == (3, True, None)
    assert [memory["id"] for memory in first["results"] + second["results"]] == [van, oboe, bees]

    client.batch_update([{"memory_id": bees, "text": "Keeps hens"}, {"memory_id": van, "metadata": {"n": 1}}])
    client.batch_delete([{"memory_id": oboe}])
    assert texts(client.get_all(filters={"user_id": "a/b"})["results"]) == ["Keeps hens", "Owns a van"]

    def entities():
        return [(entity["type"], entity["name"]) for entity in client.users()["results"]]

    assert entities() == [("user", "a/b"), ("agent", "support"), ("run", "r 1")]
    client.delete_users(user_id="a/b")
    assert entities() == [("agent", "support")]
    client.reset()
    assert entities() == []


def test_python_gets_its_own_errors_and_loses_nothing(client, library, server):
    from mem0.client.types import DeleteAllMemoryOptions
    from mem0.exceptions import MemoryNotFoundError, ValidationError

    id = client.add("Keeps bees", user_id="ilse", infer=False)["results"][0]["id"]
    for refused, words in [
        (client.delete_all, "Nothing was deleted"),
        (lambda: client.delete_all(DeleteAllMemoryOptions(filters=ILSE)), "Pass user_id"),
        (lambda: client.delete_all(user_id="ilse", filters={"agent_id": "a"}), "Pass user_id"),
        (lambda: client.delete_all(user_id="ilse", metadata={"n": 1}), "JSON object"),
        (lambda: client.delete_all(user_id=["noor", "ilse"]), "user_id"),
        (lambda: client.search("bees"), "must ask for a user_id"),
        (lambda: client.feedback(id, "POSITIVE"), "does not offer"),
        (client.project.get, "does not offer"),
    ]:
        with pytest.raises(ValidationError, match=words):
            refused()
    with pytest.raises(MemoryNotFoundError):
        client.get("nothing")
    with pytest.raises(ValueError, match="unknown or revoked"):
        library.MemoryClient(api_key="jvm_unknown", host=f"{server.url}/mem0")
    assert client.get(id)["memory"] == "Keeps bees"


def test_the_npm_client(quiet, server, key, tmp_path):
    node = require(shutil.which("node"), "Node.js")
    require((NODE_PACKAGE / "node_modules" / "mem0ai").exists(), "`npm ci --prefix tests/client/vercel`")
    (tmp_path / "node_modules").symlink_to(NODE_PACKAGE / "node_modules")
    script = shutil.copy(Path(__file__).with_name("client.mjs"), tmp_path)
    assert os.environ["MEM0_TELEMETRY"] == "false"

    seen = json.loads(subprocess.check_output([node, script, f"{server.url}/mem0", key]))

    [found] = seen["found"]
    assert "peanuts" in found["memory"]
    assert (found["userId"], found["agentId"], found["metadata"]) == ("ilse", "chef", {"mealType": "dinner"})
    assert (seen["updated"]["id"], seen["updated"]["memory"]) == (found["id"], "Is allergic to cashews.")
    assert seen["updated"]["expirationDate"] == "2099-12-31"
    assert seen["history"] == ["ADD", "UPDATE"]
    assert seen["refusals"] == ["ValidationError", "ValidationError", "MemoryNotFoundError"]
    assert seen["afterBatches"] == ["Keeps hens", "Is allergic to cashews."]
    assert seen["entities"] == ["user ilse", "agent chef"]
    assert seen["afterDeleteAll"] == ["Keeps hens"]
    assert seen["entitiesLeft"] == 0

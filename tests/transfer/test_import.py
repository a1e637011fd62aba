"""Imports through the API: the gate, ownership, repeats and reports."""

import io
import threading

import pytest

from memories import limits, services
from memories.models import Job, Owner
from memories.services import transfer
from memories.services.transfer import background
from tests.support.agent import ok, refusal
from tests.support.background import run_due_jobs
from tests.support.storage import stored_anywhere
from tests.transfer.samples import FIXTURES, sample

FACTS = ["I am allergic to hazelnuts.", "I play the oboe in an orchestra.", "My sister lives in Ghent."]
SECRET = "My router password is plum-Kettle-58"


def kinds(report):
    return [row["kind"] for row in report["skipped"]]


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.iterdir()))
def test_every_format_imports_once(mover, name):
    first = mover.imported(sample(name), user_id="ilse", force=True)
    exported = mover.export()
    again = mover.imported(sample(name), user_id="ilse", force=True)
    assert first["stored"] + first["conversations"] + len(first["skipped"]) == first["records"]
    assert first["stored"] + first["conversations"] > 0
    assert (again["stored"], again["conversations"], again["messages"]) == (0, 0, 0)
    assert len(again["skipped"]) == again["records"]
    assert mover.export() == exported


def test_a_renamed_file_with_one_more_fact_adds_only_that(mover, agent):
    mover.imported("\n".join(FACTS), user_id="ilse", name="facts.txt")
    report = mover.imported("\n".join([*FACTS, "I never eat pork."]), user_id="ilse", name="copy.txt")
    assert len(agent.texts()) == 4
    assert [(row["where"], row["kind"]) for row in report["skipped"]] == [
        (f"line {number}", "duplicate") for number in (1, 2, 3)
    ]


def test_text_pins_ids_and_dates_are_kept(mover):
    mover.imported(sample("jev-memory.json"), user_id="ilse", name="memory.json", force=True)
    first, second = mover.records()
    assert (first["created_at"], first["updated_at"]) == (
        "2025-10-09T08:53:20Z",
        "2025-10-09T09:01:40.123000Z",
    )
    assert (first["source"], first["metadata"]) == ("memory.json#pnpm", {"topic": "tools"})
    assert (second["text"], second["pinned"]) == ("Never deploy on Fridays  ", True)
    assert second["id"] == "0b9f4c1e-6f3a-4d52-8c7e-5a1d2e3f4b60"


def test_owners_come_from_the_file_and_never_from_metadata(mover):
    mover.imported(sample("mem0-listing.json"), user_id="someone", force=True)
    allergy, current, replaced = mover.records()
    assert [fact["user_id"] for fact in (allergy, current, replaced)] == ["ilse", "noor", "noor"]
    assert (replaced["status"], replaced["superseded_by"]) == ("evicted", current["id"])


def test_reassigning_and_missing_owners(mover):
    rows = [{"text": FACTS[0], "user_id": "noor"}, {"text": FACTS[1]}, {"text": FACTS[2], "user_id": " "}]
    assert kinds(mover.imported(rows, dry_run=True)) == ["refused", "refused"]
    assert refusal(mover.send(FACTS[0])) == (422, "INVALID_INPUT")
    mover.imported(rows, user_id="ilse", reassign=True)
    assert [fact["user_id"] for fact in mover.records()] == ["ilse"] * 3


def test_the_gate_judges_unless_forced(mover, agent):
    lines = f"{FACTS[0]}\nThanks, that's all for now!"
    assert kinds(mover.imported(lines, user_id="ilse", doubted="reject")) == ["rejected"]
    assert agent.texts() == [FACTS[0]]
    mover.imported(lines, user_id="ilse", force=True)
    assert len(agent.texts()) == 2


@pytest.mark.parametrize("header", [[], [{"format": "jevmemory", "version": 1}]])
def test_a_secret_is_refused_and_kept_nowhere(mover, header):
    rows = [
        {"text": SECRET, "pinned": True},
        {"text": SECRET + ".", "status": "evicted"},
        {"text": FACTS[0], "metadata": {"note": SECRET}},
        {"text": "I keep passwords in KeePass"},
    ]
    status = mover.wait(mover.imported(header + rows, user_id="ilse", force=True, background=True))
    assert (status["report"]["stored"], kinds(status["report"])) == (1, ["secret"] * 3)
    assert not stored_anywhere("plum-Kettle-58")


def test_bad_rows_are_reported_and_the_rest_stored(mover, agent):
    rows = [
        {"text": "x" * 8_001},
        {"text": "a\0b"},
        {"text": "a\ud800"},
        {"text": " "},
        {"text": "Old", "created_at": "0500-01-01"},
        {"text": "Big", "metadata": {"a": "x" * 20_000}},
        {"text": FACTS[0], "key": float("nan"), "metadata": {"weight": float("inf")}},
        {"text": FACTS[0]},
    ]
    report = mover.imported(rows, user_id="ilse")
    assert {row["where"]: row["kind"] for row in report["skipped"]} == {
        **{f"line {number}": "unreadable" for number in range(1, 7)},
        "line 8": "duplicate",
    }
    assert agent.texts() == [FACTS[0]]


def test_a_dry_run_predicts_the_import_and_stores_nothing(mover):
    lines = "\n".join([*FACTS, FACTS[0], SECRET, "ok thanks"])
    preview = mover.imported(lines, user_id="ilse", dry_run=True)
    assert not Owner.objects.exists()
    assert mover.imported(lines, user_id="ilse") | {"dry_run": True, "id": None} == preview


def test_an_old_file_neither_revives_nor_evicts(mover, agent):
    agent.store("I live in Ghent", key="city")
    agent.store("I live in Lisbon", key="city")
    rows = [
        {"text": "I live in Ghent", "key": "city", "pinned": True},
        {"text": "I live in Oslo", "key": "city", "created_at": "2020-01-01"},
        {"text": "I live in Turin", "key": "city", "status": "evicted"},
    ]
    mover.imported(rows, user_id="ilse", force=True)
    assert agent.texts() == ["I live in Lisbon"]


def test_an_id_that_is_taken_or_was_forgotten_is_replaced(mover, new_mover, agent):
    fact = agent.store(FACTS[0])
    elsewhere = new_mover("other")
    elsewhere.imported([{"id": fact["id"], "text": FACTS[1]}], user_id="ilse", force=True)
    assert agent.memory(fact) == fact
    assert elsewhere.records()[0]["id"] != fact["id"]
    assert agent.selected("hazelnuts") == [FACTS[0]]
    ok(agent.delete(f"/memories/{fact['id']}"))
    mover.imported([{"id": fact["id"], "text": FACTS[0]}], user_id="ilse", force=True)
    assert agent.selected("hazelnuts") == [FACTS[0]]


def test_keys_import_only_what_they_may_write(mover, new_mover):
    bound = new_mover(user_id="ilse", granted_users=["noor"])
    assert kinds(bound.imported(sample("facts.csv"), force=True)) == ["refused"]
    assert {fact["user_id"] for fact in mover.records()} == {"ilse"}
    assert refusal(bound.send(FACTS[0], user_id="noor")) == (403, "FORBIDDEN")
    assert refusal(new_mover(read_only=True).send(FACTS[0], user_id="ilse")) == (403, "FORBIDDEN")


def test_a_neurolink_conversation_keeps_its_messages_times_and_summary(mover, agent):
    preview = mover.imported(sample("neurolink.json"), user_id="ilse", dry_run=True)
    assert (preview["conversations"], preview["messages"], mover.records("conversation")) == (1, 6, [])
    mover.imported(sample("neurolink.json"), user_id="ilse")
    conversation = ok(agent.get("/conversations/s1", user_id="ilse"))
    messages = ok(agent.get("/conversations/s1/messages", user_id="ilse"))["items"]
    assert (conversation["summary"], conversation["summarized_up_to_message_id"]) == ("A greeting.", "m2")
    assert conversation["created_at"] == messages[0]["timestamp"] == "2026-03-01T10:00:00Z"
    assert [message["role"] for message in messages[2:]] == ["user", "assistant", "tool", "assistant"]
    assert agent.texts() == []


def test_conversations_grow_are_masked_and_fail_one_by_one(mover):
    said = [{"role": "user", "content": "Hi"}, {"role": "user", "content": SECRET}]
    mover.imported([{"sessionId": "a", "messages": said[:1]}], user_id="ilse")
    rows = [{"sessionId": "a", "messages": said}, {"sessionId": "b", "messages": [{"role": "narrator"}]}]
    report = mover.imported(rows, user_id="ilse")
    assert (report["conversations"], report["messages"], kinds(report)) == (0, 1, ["unreadable"])
    assert not stored_anywhere("plum-Kettle-58")


def test_an_erase_holds_against_conversations_too(access):
    lines = b'{"sessionId": "a", "messages": []}\n' + sample("neurolink.json").replace(b"\n", b"")
    options = transfer.ImportOptions(user_id="ilse")
    document = transfer.read_file(io.BytesIO(lines), "", options)
    report = transfer.import_document(
        access, document, options, lambda done, _: done == 1 and services.erase(access, "ilse")
    )
    assert [row.kind for row in report.skipped] == ["refused"]
    assert not stored_anywhere("ilse")


def test_a_multipart_upload(agent):
    files = {"file": ("notes.md", FACTS[0].encode())}
    assert ok(agent.http.post("/import", files=files, data={"user_id": "ilse"}))["stored"] == 1
    assert ok(agent.get("/memories", user_id="ilse"))["items"][0]["source"] == "notes.md"
    assert refusal(agent.http.post("/import", files={"other": ("a", b"x")})) == (422, "INVALID_INPUT")


def test_refusals(mover):
    assert refusal(mover.send(FACTS[0], userid="ilse")) == (422, "INVALID_INPUT")
    assert refusal(mover.send("{}", user_id="ilse")) == (422, "INVALID_INPUT")
    huge = mover.agent.http.post("/import", content=b"x", headers={"Content-Length": str(201 * 2**20)})
    assert refusal(huge) == (413, "LIMIT_EXCEEDED")


@pytest.mark.parametrize(
    ("headers", "cause"),
    [({"Transfer-Encoding": "chunked"}, "chunked"), ({"Content-Length": "500"}, "cut off")],
)
def test_an_upload_that_may_have_broken_off_imports_nothing(agent, headers, cause):
    response = agent.http.post(
        "/import?user_id=ilse&force=true", content=b"- Is allergic to no", headers=headers
    )
    assert refusal(response) == (422, "INVALID_INPUT") and cause in response.text
    assert agent.texts() == []


def test_a_form_that_broke_off_imports_nothing(agent):
    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.md"\r\n\r\n- Is allergic to no'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    response = agent.http.post("/import?user_id=ilse&force=true", content=body, headers=headers)
    assert refusal(response) == (422, "INVALID_INPUT")


def test_an_import_that_stops_says_how_far_it_got(mover, agent, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ITEMS", 2)
    monkeypatch.setattr(limits, "ACTIVE_FACTS", 2)
    response = mover.send("\n".join(FACTS), user_id="ilse", force=True)
    assert "stopped after 2 of 3" in response.json()["error"]["message"]
    assert len(agent.texts()) == 2


@pytest.mark.parametrize("moment", ["between batches", "while a batch is encoded"])
def test_an_erase_during_an_import_holds(access, mover, monkeypatch, moment):
    monkeypatch.setattr(limits, "BATCH_ITEMS", 2)
    table = "text,user\n" + "".join(
        f"{user} owns map {n},{user}\n" for n in range(5) for user in ("ilse", "noor")
    )
    prepare, batches = transfer.facts.prepare, []

    def prepare_then_erase(*arguments):
        batches.append(prepare(*arguments))
        if len(batches) == 2 and moment == "while a batch is encoded":
            services.erase(access, "ilse")
        return batches[-1]

    def progress(done, total):
        if done == 2 and moment == "between batches":
            services.erase(access, "ilse")

    monkeypatch.setattr(transfer.facts, "prepare", prepare_then_erase)
    options = transfer.ImportOptions(force=True)
    document = transfer.read_file(io.BytesIO(table.encode()), "", options)
    report = transfer.import_document(access, document, options, progress)
    assert [row.kind for row in report.skipped] == ["refused"] * 3
    assert [fact["user_id"] for fact in mover.records()] == ["noor"] * 5
    assert not stored_anywhere("ilse")


def test_a_background_import_reports_to_its_own_key_only(new_mover):
    bound = new_mover(user_id="ilse")
    response = bound.send("\n".join(FACTS), background=True)
    status = bound.wait(response.json())
    assert response.status_code == 202
    assert (status["state"], status["done"], status["total"], status["report"]["stored"]) == ("done", 3, 3, 3)
    for stranger in (new_mover("other"), new_mover(user_id="noor")):
        assert refusal(stranger.agent.get(f"/imports/{status['id']}")) == (404, "NOT_FOUND")
    ok(bound.agent.post("/erase"))
    assert not stored_anywhere("hazelnuts")


def test_a_background_import_whose_process_died_ends_as_failed(mover, monkeypatch):
    monkeypatch.setattr(background, "_slots", threading.BoundedSemaphore(1))
    monkeypatch.setattr(background, "_work", lambda run, job: None)
    status = mover.imported(FACTS[0], user_id="ilse", background=True)
    assert refusal(mover.send(FACTS[0], user_id="ilse", background=True)) == (429, "RATE_LIMITED")
    Job.objects.update(due_at="2020-01-01T00:00Z")
    run_due_jobs()
    assert "Send the file again" in mover.wait(status)["error"]

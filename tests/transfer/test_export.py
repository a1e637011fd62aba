import csv
import io
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from memories.formats import tables, writing
from memories.formats.reading import read
from memories.models import Memory, Review
from memories.services.store.change import changing
from memories.services.store.grounds import Grounds
from memories.services.transfer import exporting
from tests.support.agent import ok, refusal
from tests.support.background import run_due_jobs
from tests.support.storage import stored_anywhere
from tests.transfer.samples import sample

AWKWARD = ['=HYPERLINK("x")', " +1", "-2", "@a", "\tb", "'=c", "'plain", 'a,"b";\r\nc  ', "芒果 \u2028 🥭"]


def fill(access, agent):
    """Facts in every state that an export must carry."""
    agent.store("I live in Ghent", key="city", occurred_at="2024-01-01T00:00:00.000001Z")
    agent.remember(
        "I am allergic to hazelnuts.", tags=["health"], metadata={"a": [1.5, None]}, source="intake"
    )
    agent.remember("Thanks, that's all for now!")
    agent.store("I live in Lisbon", key="city", expires_at="2099-01-01T00:00:00Z")
    edited = agent.remember("Never deploy on Friday", pin=True)["memory"]
    ok(agent.post(f"/memories/{edited['id']}/replace", text="Never deploy on Fridays  "))
    agent.batch(AWKWARD, force=True, user_id="noor")
    converse(agent)
    older, newer = agent.store("I drink tea"), agent.store("I mostly drink coffee")
    with changing(access, ["ilse"]) as change:
        older, newer = change.by_id([older["id"], newer["id"]]).values()
        change.queue(
            older, Review.Kind.STALE, Grounds("May be superseded.", 0.4, 0.6, other=newer), newer.digest
        )


def converse(agent):
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "I play the oboe in an orchestra.", "name": "Ilse"},
        {"role": "assistant", "tool_calls": [call]},
        {
            "role": "tool",
            "tool_call_id": "c1",
            "content": "export BILLING_TOKEN=Zq8vN2xLk7Rt4Wc9Hy3Bm6Pd1Fs5Gj0a",
        },
        {"role": "assistant", "content": [{"type": "text", "text": "Noted."}], "metadata": {"model": "m"}},
        {"role": "user", "content": "What should I practise next?"},
    ]
    details = {"user_id": "ilse", "title": "Music", "token_threshold": 40, "capture": True}
    ok(agent.post("/conversations/music/messages", messages=messages, **details))
    ok(agent.post("/conversations/empty/messages", messages=[], user_id="noor"))
    run_due_jobs()


def empty(agent):
    for user_id in ("ilse", "noor"):
        ok(agent.post("/erase", user_id=user_id))


def test_export_import_export_gives_the_same_bytes(access, agent, mover, monkeypatch):
    monkeypatch.setattr(exporting, "ROWS_PER_PAGE", 2)
    monkeypatch.setattr(exporting, "LARGE_ROWS_PER_PAGE", 2)
    fill(access, agent)
    exported, facts = mover.export(), mover.records()
    assert len(facts) == Memory.objects.count()
    assert {fact["status"] for fact in facts} == {"active", "evicted", "rejected"}
    assert all(any(fact[name] for fact in facts) for name in ("review", "superseded_by", "edited_into"))
    assert mover.records("conversation")[0]["summarized_up_to_message_id"]
    assert all(any(message[name] for message in mover.records("message")) for name in ("captured", "masked"))
    empty(agent)
    report = mover.imported(exported)
    assert (report["skipped"], report["notices"]) == ([], [])
    assert mover.export() == exported


def test_links_follow_their_facts_when_ids_are_taken(access, agent, mover, new_mover):
    fill(access, agent)
    copy = new_mover("other")
    copy.imported(mover.export())
    facts = {fact["text"]: fact for fact in copy.records()}
    assert facts["I live in Ghent"]["superseded_by"] == facts["I live in Lisbon"]["id"]
    ok(copy.agent.delete(f"/memories/{facts['Never deploy on Fridays  ']['id']}"))
    empty(agent)
    assert not stored_anywhere("Never deploy")
    assert copy.records("message")[0]["captured"] == [facts["I play the oboe in an orchestra."]["id"]]


def test_a_stored_fact_that_looks_like_a_prompt_block_survives(agent, mover):
    agent.store("Keeps bees")
    edited = agent.store("Keeps hens")
    ok(agent.post(f"/memories/{edited['id']}/replace", text="- Keeps bees"))
    exported = mover.export()
    empty(agent)
    mover.imported(exported)
    assert mover.export() == exported


def test_an_export_of_version_1_still_opens(mover):
    lines = [json.loads(line) for line in sample("export-v1.jsonl").splitlines()]
    assert mover.imported(sample("export-v1.jsonl"))["skipped"] == []
    again = [json.loads(line) for line in mover.export().splitlines()]
    assert [
        {name: new[name] for name in old} for old, new in zip(lines[1:], again[1:], strict=True)
    ] == lines[1:]


def test_an_export_that_was_cut_short_is_noticed(agent, mover):
    agent.batch(["One", "Two"], force=True)
    cut = b"\n".join(mover.export().splitlines()[:2])
    assert "cut short" in mover.imported(cut, dry_run=True)["notices"][0]


def test_jev_memory_gets_one_users_current_facts(access, agent, mover):
    fill(access, agent)
    agent.store("I am on call", expires_at="2020-01-01T00:00:00Z")
    assert refusal(agent.get("/export", format="jev-memory")) == (422, "INVALID_INPUT")
    records = json.loads(mover.export(format="jev-memory", user_id="ilse"))
    assert {record["text"] for record in records} == set(agent.texts()) - {"I am on call"}
    assert all(type(record["createdAt"]) is int for record in records)
    assert [record["text"] for record in records if record["pinned"]] == ["Never deploy on Fridays  "]
    assert json.loads(mover.export(format="jev-memory", user_id="nobody")) == []


def test_csv_holds_no_formula_and_reads_back(access, agent, mover):
    fill(access, agent)
    agent.store("Plain", key="=1+1", source="@here")
    agent.store('Her config is\n{"tabs": 2}', key=" editor ", user_id=" ilse")
    exported = mover.export(format="csv")
    cells = [
        cell for row in csv.reader(io.StringIO(exported.decode("utf-8-sig"), newline="")) for cell in row
    ]
    assert not any(cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) for cell in cells)
    kept = [name for name in tables.EXPORT_COLUMNS if name != "source"]
    before = [[fact[name] for name in kept] for fact in mover.records()]
    empty(agent)
    ok(agent.post("/erase", user_id=" ilse"))
    mover.imported(exported, force=True)
    assert [[fact[name] for name in kept] for fact in mover.records()] == before


@settings(max_examples=150)
@given(
    st.lists(
        st.text("a '\"=+-@,;\t\r\n\u2028é{[`", max_size=8).map(lambda text: f"{text}x{text}"), min_size=1
    )
)
def test_any_text_survives_every_format(texts):
    moment = writing.UNIX_EPOCH
    blank = dict.fromkeys(tables.EXPORT_COLUMNS) | {"created_at": moment, "updated_at": moment}
    for form in exporting.EXPORT_FORMATS.values():
        data = b"".join(form.write(blank | {"text": text} for text in texts))
        assert [fact.text for fact in read(data).facts] == texts


def test_a_key_exports_only_what_it_may_read(access, agent, new_mover):
    fill(access, agent)
    bound = new_mover(user_id="noor", read_only=True)
    assert [fact["text"] for fact in bound.records()] == AWKWARD
    assert b"ilse" not in bound.export()
    assert refusal(bound.agent.get("/export", user_id="ilse")) == (403, "FORBIDDEN")
    assert new_mover("other").records() == []
    assert refusal(agent.get("/export", userid="noor")) == (422, "INVALID_INPUT")

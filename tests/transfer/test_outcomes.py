"""What an import does to the store, and that its preview and its report say so."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories import services
from memories.formats.reading import read
from memories.models import Job, Memory, Review, Verdict
from memories.services import transfer
from memories.services.curation.review import settle
from tests.support.agent import ok
from tests.support.browser import client_of, member
from tests.transfer.samples import sample

LISBON, OSLO = "I live in Lisbon.", "I moved to Oslo."
JUNK = "Thanks, that's all for now!"


def imported(mover, content, **query):
    """Import after a preview, which must have changed nothing and said the same."""
    before = mover.export()
    preview = mover.imported(content, user_id="ilse", dry_run=True, **query)
    assert mover.export() == before
    report = mover.imported(content, user_id="ilse", **query)
    assert report | {"dry_run": True, "id": None} == preview
    return report


def assert_a_repeat_changes_nothing(mover, content, **query):
    before, verdicts = mover.export(), Verdict.objects.count()
    report = mover.imported(content, user_id="ilse", **query)
    assert (mover.export(), Verdict.objects.count()) == (before, verdicts)
    assert len(report["skipped"]) == report["records"]


def test_what_a_person_chose_is_kept_and_the_doubted_lines_are_marked(mover, agent):
    lines = ["PREFER `pathlib.Path` over `os.path.join()`", "You are allergic to peanuts.", JUNK]
    report = imported(mover, "".join(f"- {line}\n" for line in lines))
    assert sorted(agent.texts()) == sorted(lines)
    doubted = Review.objects.open().filter(kind="doubted").values_list("memory__text", flat=True)
    assert JUNK in doubted and report["doubted"] == len(doubted)


def test_another_products_store_passes_the_gate_unless_told_otherwise(mover, agent):
    listing = json.dumps({"results": [{"memory": JUNK}]})
    assert [row["kind"] for row in imported(mover, listing)["skipped"]] == ["rejected"]
    assert (imported(mover, listing, doubted="keep")["doubted"], agent.texts()) == (1, [JUNK])


@pytest.mark.parametrize(
    "notes",
    [
        "## Marit\n- Lives in Tromsø\n## Osei\n- Lives in Accra",
        f"## Now\n- {LISBON}\n## Outdated\n- {OSLO}",
        "| Name | Lives in |\n|-|-|\n| Marit | Tromsø |\n| Osei | Accra |",
        f"{LISBON}\n{OSLO}",
    ],
)
def test_a_line_evicts_no_sibling_even_in_a_later_compaction(mover, agent, notes):
    assert imported(mover, notes)["superseded"] == 0
    ok(agent.post("/compact", user_id="ilse"))
    assert len(agent.texts()) == 2


def test_a_line_is_served_with_its_heading(mover, agent):
    imported(mover, "## My sister\n- Allergic to walnuts")
    prompt = ok(agent.post("/select", user_id="ilse", state="Is my sister allergic to anything?"))["prompt"]
    assert '(context: "My sister") Allergic to walnuts' in prompt


def test_a_dated_note_takes_its_place_in_time(mover, agent):
    agent.remember(OSLO, occurred_at="2026-01-01T00:00:00Z")
    assert imported(mover, f"- {LISBON}", name="2025-02-03.md")["superseded"] == 1
    assert agent.texts() == [OSLO]


def test_an_undated_record_only_flags(mover, agent):
    fact = agent.remember(LISBON)["memory"]
    report = imported(mover, f"- {OSLO}")
    ok(agent.post("/compact", user_id="ilse"))
    assert (report["superseded"], report["flagged"], len(agent.texts())) == (0, 1, 2)
    assert agent.memory(fact)["review"]


def test_an_undated_row_takes_no_key_until_it_has_a_date(mover, agent):
    agent.store(LISBON, key="city", occurred_at="2025-01-01T00:00:00Z")
    table = f"text,key\n{OSLO},city\n"
    assert (imported(mover, table)["flagged"], agent.texts()) == (1, [LISBON])
    assert_a_repeat_changes_nothing(mover, table)
    assert imported(mover, f"text,key,date\n{OSLO},city,2026-01-01\n")["superseded"] == 1
    assert agent.texts() == [OSLO]


def test_a_newer_fact_from_mem0_is_reported_as_superseding(mover, agent):
    agent.remember(LISBON, occurred_at="2025-01-01T00:00:00Z")
    report = imported(mover, [{"memory": OSLO, "created_at": "2026-01-01T00:00:00Z"}])
    assert (report["superseded"], agent.texts()) == (1, [OSLO])


@pytest.mark.parametrize("doubted", ["keep", "reject"])
def test_a_second_import_does_not_bring_back_an_earlier_row(mover, agent, doubted):
    table = "text,key\nNot sure yet,diet\nI am vegetarian.,diet\n"
    imported(mover, table, doubted=doubted)
    assert_a_repeat_changes_nothing(mover, table, doubted=doubted)
    assert agent.texts() == ["I am vegetarian."]


def test_an_update_is_reported_and_an_operators_change_stands(mover, agent):
    fact = agent.store(LISBON)
    table = f"text,pinned,tags,expires_at\n{LISBON},yes,home,2020-01-01\n"
    report = imported(mover, table)
    assert (report["updated"], report["skipped"]) == (1, [])
    assert sorted(report["updates"][0]["fields"]) == ["expires_at", "pinned", "tags"]
    ok(agent.http.patch(f"/memories/{fact['id']}", json={"pinned": False, "tags": [], "expires_at": None}))
    assert_a_repeat_changes_nothing(mover, table)


def test_a_fact_that_an_operator_rejected_stays_rejected(access, mover):
    imported(mover, JUNK)
    assert b"Imported, but doubted" in client_of(member(access.space, "operator")).get("/review/").content
    settle(access, Review.objects.get().pk, "reject")
    assert_a_repeat_changes_nothing(mover, JUNK, force=True)


def test_no_good_row_is_lost_to_an_earlier_one(mover):
    rows = [{"text": LISBON, "created_at": "0500-01-01"}, {"text": LISBON, "tags": ["a"]}]
    report = imported(mover, [*rows, {"text": LISBON, "tags": ["b"]}])
    assert (report["stored"], report["updated"], mover.records()[0]["tags"]) == (1, 1, ["a", "b"])


def test_a_scope_holds_every_record(mover):
    imported(mover, sample("claude-code.jsonl"), scope="globes")
    imported(mover, LISBON, scope="globes")
    assert {record["scope"] for record in mover.records() + mover.records("conversation")} == {"globes"}


def test_the_report_counts_conversations_that_had_to_be_archived(access, mover):
    access.space.max_sessions = 3
    access.space.save()
    report = imported(mover, [{"sessionId": str(number), "messages": []} for number in range(5)])
    assert report["archived"] == sum(chat["archived"] for chat in mover.records("conversation")) == 2


def test_a_request_to_forget_travels_in_our_export(mover, agent):
    agent.store(LISBON)
    Memory.objects.update(status="evicted", forget_at="2099-01-01T00:00:00Z")
    exported = mover.export()
    ok(agent.post("/erase", user_id="ilse"))
    mover.imported(exported)
    assert Memory.objects.get().forget_at.year == 2099


def chats(*conversations):
    return json.dumps(
        [
            {
                "uuid": day,
                "created_at": f"{day}T10:00:00Z",
                "chat_messages": [{"sender": "human", "text": text} for text in texts],
            }
            for day, *texts in conversations
        ]
    )


def test_chats_are_captured_and_settled_in_order_of_time(mover, agent):
    export = chats(("2025-06-01", OSLO, JUNK), ("2024-01-01", LISBON))
    report = imported(mover, export)
    assert (report["conversations"], report["messages"], report["captured"], report["superseded"]) == (
        2,
        3,
        2,
        1,
    )
    (fact,) = (fact for fact in mover.records() if fact["status"] == "active")
    assert ("Oslo" in fact["text"], fact["occurred_at"]) == (True, "2025-06-01T10:00:00Z")
    assert not Job.objects.filter(handler="second-opinion").exists()
    assert_a_repeat_changes_nothing(mover, export)


def test_a_request_to_forget_in_a_chat_is_carried_out(mover, agent):
    imported(mover, chats(("2024-01-01", LISBON), ("2025-01-01", "Please forget that I live in Lisbon.")))
    assert agent.texts() == []


def test_a_fact_that_was_left_behind_and_said_again_is_current(mover, agent):
    days = f"text,key,date\n{LISBON},city,2026-01-01\n{LISBON},city,2024-01-01\n{OSLO},city,2025-01-01\n"
    imported(mover, days)
    assert agent.texts() == [LISBON]
    assert_a_repeat_changes_nothing(mover, days)


def test_an_interrupted_import_of_chats_carries_on(access, mover):
    export = chats(("2024-01-01", *[JUNK] * 6, "I am allergic to hazelnuts."))
    options = transfer.ImportOptions(user_id="ilse")

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        transfer.import_document(access, read(export.encode()), options, interrupt)
    report = imported(mover, export)
    assert (report["messages"], report["captured"], len(mover.records("message"))) == (2, 1, 7)


ROWS = st.fixed_dictionaries(
    {"text": st.sampled_from([LISBON, OSLO, JUNK, "I am vegetarian.", "I eat meat again."])},
    optional={
        "key": st.sampled_from("ab"),
        "pinned": st.just(True),
        "tags": st.sampled_from([["x"], ["y"]]),
        "metadata": st.sampled_from([{"n": 1}, {"n": 2}]),
        "date": st.sampled_from(["2023-01-01", "2024-01-01", "2025-01-01"]),
        "expires_at": st.sampled_from(["2020-01-01", "2099-01-01"]),
    },
)


@settings(max_examples=12)
@given(
    st.lists(ROWS, min_size=1, max_size=3),
    st.lists(ROWS, min_size=4, max_size=9),
    st.sampled_from(["keep", "reject"]),
)
def test_preview_report_and_store_agree_across_batches(access, mover, monkeypatch, stored, rows, doubted):
    monkeypatch.setattr(transfer.facts, "JUDGED_BATCH", 3)
    services.erase(access, "ilse")
    mover.imported(stored, user_id="ilse", force=True)
    before = {fact["id"]: fact for fact in mover.records()}
    report = imported(mover, rows, doubted=doubted)
    changed = [(before.get(fact["id"], {}).get("status"), fact["status"]) for fact in mover.records()]
    assert report["stored"] + report["updated"] + len(report["skipped"]) == len(rows)
    assert report["stored"] >= sum(old in (None, "rejected") and new != "rejected" for old, new in changed)
    assert report["superseded"] == sum(new == "evicted" != old for old, new in changed)
    assert_a_repeat_changes_nothing(mover, rows, doubted=doubted)

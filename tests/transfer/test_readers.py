"""Each product's file, read by its content alone."""

import gzip
import json
from datetime import UTC, datetime

import pytest

from memories.errors import InvalidInput
from memories.formats.reading import read
from tests.transfer.samples import sample, zipped

LONG = "Works as a restorer of globes and star charts for the museum of the city"


def texts(data):
    return [fact.text for fact in read(data.encode() if isinstance(data, str) else data).facts]


def led(data, name=""):
    facts = read(data.encode() if isinstance(data, str) else data, name).facts
    return [(fact.lead_in, fact.text) for fact in facts]


def reasons(document):
    return [(row.where, row.reason) for row in document.unreadable]


def test_jev_memory_keeps_text_pins_ids_and_times():
    document = read(sample("jev-memory.json"))
    first, second = document.facts
    assert document.format == "jev-memory"
    assert (first.id, first.metadata, first.pinned) == ("pnpm", {"topic": "tools"}, False)
    assert first.updated_at == datetime(2025, 10, 9, 9, 1, 40, 123000, tzinfo=UTC)
    assert (second.text, second.pinned) == ("Never deploy on Fridays  ", True)


def test_mem0_listing_in_both_spellings():
    allergy, current, replaced = read(sample("mem0-listing.json")).facts
    assert (allergy.user_id, allergy.metadata["agent_id"]) == ("ilse", "pip")
    assert (current.user_id, current.tags) == ("noor", ["hobbies"])
    assert current.created_at == datetime(2026, 5, 1, 12, tzinfo=UTC)
    assert current.expires_at == datetime(2099, 7, 1, tzinfo=UTC)
    assert (replaced.status, replaced.superseded_by) == ("evicted", "m-2")


def test_mem0_listing_unwrapped_and_in_several_pages():
    listing = json.loads(sample("mem0-listing.json"))
    expected = texts(sample("mem0-listing.json"))
    assert texts(json.dumps(listing["results"])) == expected
    assert texts(json.dumps([listing, listing])) == expected * 2
    assert texts(json.dumps(listing, indent=1) * 2) == expected * 2


@pytest.mark.parametrize(
    ("count", "extra", "warned"), [(20, {}, True), (21, {}, False), (3, {"next": "x"}, True)]
)
def test_a_mem0_listing_that_may_be_cut_short_gets_a_notice(count, extra, warned):
    listing = {"results": [{"memory": f"Fact {number}"} for number in range(count)]} | extra
    assert bool(read(json.dumps(listing).encode()).notices) is warned


def test_mem0_migration_file_has_its_expiry_in_metadata():
    (fact,) = read(sample("mem0-migration.json")).facts
    assert (fact.user_id, fact.expires_at) == ("noor", datetime(2099, 2, 1, tzinfo=UTC))


def test_openmemory_zip_is_read_once_with_its_readable_owner():
    lines = gzip.compress(sample("openmemory.jsonl"))
    document = read(zipped({"memories.jsonl.gz": lines, "memories.json": sample("openmemory.json")}))
    assert [(fact.user_id, fact.status, fact.tags) for fact in document.facts] == [
        ("ilse", "active", ["work"]),
        ("ilse", "evicted", []),
    ]
    assert reasons(document) == [("memories.json, record 3", "It was deleted in the product it comes from.")]
    assert texts(zipped({"memories.jsonl.gz": lines})) == texts(lines) == [f.text for f in document.facts]


def test_mcp_observations_keep_their_entity_and_relations_are_marked():
    document = read(sample("mcp-memory.jsonl"))
    assert led(sample("mcp-memory.jsonl")) == [
        ("Noor_Haddad", "Speaks Dutch"),
        ("Ilse", "Speaks Dutch"),
        (None, "Noor_Haddad works at Saltmarsh"),
    ]
    assert [fact.metadata.get("derived") for fact in document.facts] == [None, None, True]
    assert reasons(document) == [("line 3", "The entity has no observations.")]


def test_mcp_graph_damaged_or_from_read_graph():
    data = sample("mcp-memory.jsonl")
    *entities, relation = [json.loads(line) for line in data.splitlines()]
    assert texts(data.replace(b"\n", b"", 1).rstrip()) == texts(data)
    assert texts(json.dumps({"entities": entities, "relations": [relation]})) == texts(data)


def test_a_damaged_line_is_skipped_and_the_rest_are_read():
    document = read(b'{"text": "One"}\n{"text": "Tw\n7\n{"text": null}\n{"text": "Three"}')
    assert [fact.text for fact in document.facts] == ["One", "Three"]
    assert reasons(document) == [
        ("line 2", "It is not valid JSON: Invalid control character."),
        ("line 3", "It is not an object."),
        ("line 4", "It has no text."),
    ]


def test_chatgpt_list():
    assert [(fact.text, fact.occurred_at) for fact in read(sample("chatgpt.txt")).facts] == [
        ("User is learning the oboe.", datetime(2026, 1, 12, tzinfo=UTC)),
        ("Has a brother in Ålesund. Visits him every autumn.", datetime(2026, 2, 3, tzinfo=UTC)),
        ("Prefers short answers.", None),
    ]


def test_answer_to_claudes_prompt_without_the_remarks():
    assert texts(sample("claude-answer.txt")) == [
        "Is learning the oboe.",
        "Wants measurements in metric units.",
        "Dislikes cilantro",
    ]


def test_claude_export_alone_bare_and_in_its_zip():
    data = sample("claude-memories.json")
    expected = [
        "Ilse restores globes for a museum.",
        "She lives in Ghent.",
        "Cataloguing star charts.",
        "Eats no pork",
    ]
    assert texts(data) == texts(json.dumps(json.loads(data)[0])) == expected
    assert texts(zipped({"users.json": "[]", "memories.json": data})) == expected


def test_markdown_keeps_the_context_that_a_line_needs():
    document = read(sample("conventions.md"))
    assert led(sample("conventions.md")) == [
        ("Conventions > Releases", "Tag releases from `main`, never from a feature branch."),
        ("Conventions > Releases > Never do these on a Friday:", "run migrations"),
        ("Conventions > Avoid", "global state"),
        (
            "Conventions > Style",
            "The café's menu service is written in Go and is deployed with Nomad to two regions.",
        ),
    ]
    assert document.facts[0].metadata == {"headings": ["Conventions", "Releases"]}
    assert [row.where for row in document.unreadable] == ["line 9", "line 11"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Likes tea\nLives in Ghent\niPhone user", ["Likes tea", "Lives in Ghent", "iPhone user"]),
        ("#\xa0Food\n-\xa0Likes\xa0tea", ["Likes\xa0tea"]),
        ("Likes tea\nlives in Ghent", ["Likes tea", "lives in Ghent"]),
        ("Likes tea that is\nbrewed long.", ["Likes tea that is brewed long."]),
        ("likes tea\nlives in ghent", ["likes tea", "lives in ghent"]),
        ("• Likes tea\n• Lives in Ghent", ["Likes tea", "Lives in Ghent"]),
        ("Here are your memories:\n- Likes tea", ["Likes tea"]),
        (
            f"{LONG}\n{LONG} too\nIs allergic to penicillin.",
            [LONG, f"{LONG} too", "Is allergic to penicillin."],
        ),
        ("Likes tea\nand cake.\n§\nUses vim:\n- daily\n §\n", ["Likes tea\nand cake.", "Uses vim:\n- daily"]),
        ("[Work] Uses Go\n[12 Jan 2026]: Uses vim", ["[Work] Uses Go", "Uses vim"]),
        ("Likes tea\nLives in Ghent\n---\nUses vim", ["Likes tea", "Lives in Ghent", "Uses vim"]),
        ("- Logs go to stdout\n```\n[2026-01-12] Server started\n```", ["Logs go to stdout"]),
        ("Memory\nLikes audio, text, video", ["Memory", "Likes audio, text, video"]),
        ("Formats: audio,text,video\nUses vim", ["Formats: audio,text,video", "Uses vim"]),
        ('- Her config is\n  {"tabs": 2}', ['Her config is {"tabs": 2}']),
        ("```\nLikes tea\n```\n", ["Likes tea"]),
    ],
)
def test_lists_as_people_type_them(text, expected):
    assert texts(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Marit\n- Lives in Tromsø\n## Osei\n- Cooks", [("Marit", "Lives in Tromsø"), ("Osei", "Cooks")]),
        ("# MEMORY.md\n## Meine Schwester\n- Isst kein Ei", [("Meine Schwester", "Isst kein Ei")]),
        ("# 2025-02-03\n- Moved", [(None, "Moved")]),
        ("Before a release:\n- tag it\n\nUses vim", [("Before a release:", "tag it"), (None, "Uses vim")]),
        ("- Uses Go\n  - 1.24\n- Uses vim", [(None, "Uses Go"), ("Uses Go", "1.24"), (None, "Uses vim")]),
        (
            "## Team\nWho is where\n| Name | City |\n|:--|--:|\n| Marit | Tromsø |\n| | |\nOsei | Accra",
            [
                ("Team", "Who is where"),
                ("Team > | Name | City |", "| Marit | Tromsø |"),
                ("Team > | Name | City |", "Osei | Accra"),
            ],
        ),
        ("---\ntitle: Marit\ntags: [a, b]\n---\n- Cooks", [("Marit", "Cooks")]),
    ],
)
def test_what_stands_above_a_line_is_its_lead_in(text, expected):
    assert led(text) == expected


def test_a_line_below_very_long_parents_is_kept():
    text = "".join(f"{'  ' * depth}- {str(depth) * 1_500}\n" for depth in range(4)) + "        - Cooks"
    assert led(text)[-1] == ("3" * 1_000, "Cooks")


@pytest.mark.parametrize(
    ("name", "text", "day"),
    [
        ("2025-02-03.md", "- Moved", "2025-02-03"),
        ("notes_2025_02_03.csv", "text\nMoved", "2025-02-03"),
        ("2024-01-01.md", "# 2025-02-03\n## House\n- Moved", "2025-02-03"),
        ("", "## Moving house (2025-02-03)\n- Moved", "2025-02-03"),
        ("", "## Monday, February 3rd, 2025\n- Moved", "2025-02-03"),
        ("", "## 03.02.2025\n- Moved", "2025-02-03"),
        ("", "---\ndate: 2025-02-03\n---\nMoved", "2025-02-03"),
        ("", "- **2025-02-03:** Moved", "2025-02-03"),
        ("", "- 2025-02-03\n  - Moved", "2025-02-03"),
        ("", "## 2025-02-03\n- Left\n## House\n- Moved", None),
        ("", "## Trip (2099-02-03)\n- Moved", None),
        ("", "## Release 1.2.3, market 2025\n- Moved", None),
    ],
)
def test_a_date_in_a_name_or_a_heading_dates_the_facts(name, text, day):
    moment = read(text.encode(), name).facts[-1].occurred_at
    assert (moment and str(moment.date())) == day


def test_a_topic_file_is_one_fact():
    (fact,) = read(sample("topic.md")).facts
    assert fact.text == "Do not run migrations on Fridays.\n\n**Why:** nobody is on call at weekends."
    assert (fact.metadata["name"], fact.metadata["type"]) == ("Release habits", "feedback")


def test_a_long_index_is_read_to_its_end():
    document = read("".join(f"- [Topic {n}](topic{n}.md) — note {n}\n" for n in range(300)).encode())
    assert document.facts[-1].text.endswith("note 299")
    assert "topic files" in document.notices[0]


def test_neurolink_tool_calls_are_linked_to_their_results():
    (transcript,) = read(sample("neurolink.json")).transcripts
    call, result = transcript.messages[3:5]
    assert (transcript.id, transcript.user_id, transcript.last_summarised_id) == ("s1", None, "m2")
    assert call["tool_calls"][0]["function"] == {"name": "forecast", "arguments": '{"city": "Ghent"}'}
    assert (result["role"], result["tool_call_id"]) == ("tool", call["tool_calls"][0]["id"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "No fact or conversation"),
        (b"[]", "No fact or conversation"),
        (b'{"name": "package", "version": "1"}', "No fact or conversation"),
        (b"text,user_id\n", "No fact or conversation"),
        (b'[\n{"text": "One"},\n{"text": "Tw', "not valid JSON at line 3"),
        (b'{"results": [{"memory": "One"},]}', "A comma follows the last item"),
        (b'{"results": [\n{"memory": "One"},\n{"memory": "Tw', "not valid JSON at line 3"),
        (b"{'results': [{'memory': 'One'}]}", "double quotes"),
        (b"text,user_id,Text\nOne,ilse,Two\n", "Two columns are named text"),
        (b"user_id,pinned\nilse,true\n", "a column named"),
        ("Живёт в Москве и любит чай".encode("cp1251"), "Save it as UTF-8"),
        ("- Tea".encode("utf-16-le"), "Save it as UTF-8"),
        (b"PK\x03\x04 torn", "damaged"),
        (zipped({"xl/workbook.xml": "<x/>"}), "Save a spreadsheet as CSV"),
        (b'{"format": "jevmemory", "version": 3}\n{"text": "One"}', "Upgrade"),
    ],
)
def test_a_file_with_nothing_to_import_is_an_error_that_names_the_cause(data, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(data)

"""Chat exports, their ZIPs and folders."""

import json
from datetime import UTC, datetime

import pytest

from memories.errors import InvalidInput
from memories.formats import archives
from memories.formats.reading import read, read_files
from tests.transfer.samples import sample, zipped


def said(data):
    return [[message["content"] for message in chat.messages] for chat in read(data).transcripts]


def changed(name, change):
    chats = json.loads(sample(name))
    change(chats[0])
    return json.dumps(chats).encode()


def folder_of(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return read_files(archives.files_under(root), root.name, None)


@pytest.mark.parametrize(
    ("name", "product", "title", "expected"),
    [
        (
            "chatgpt-conversations.json",
            "ChatGPT",
            "Lunch",
            ["I am allergic to hazelnuts.", "Noted.", "What can I cook with these?", "Try a lentil soup."],
        ),
        (
            "claude-conversations.json",
            "Claude",
            "Practice",
            ["I play the oboe in an orchestra.", "Practise long notes."],
        ),
        ("open-webui.json", "Open WebUI", "Family", ["My sister lives in Ghent.", "A fine city."]),
        (
            "claude-code.jsonl",
            "Claude Code",
            "Package manager",
            ["We always use pnpm in this repository.", "Understood.", "Run the tests."],
        ),
    ],
)
def test_only_what_was_said_on_the_current_branch_is_read(name, product, title, expected):
    document = read(sample(name))
    (chat,) = document.transcripts
    assert (document.format, document.facts, said(sample(name))) == (product, [], [expected])
    assert (chat.title, chat.user_id, chat.capture) == (title, None, True)
    assert [message["role"] for message in chat.messages[:2]] == ["user", "assistant"]


def test_a_message_without_a_time_takes_the_one_before():
    first, second, *_ = read(sample("chatgpt-conversations.json")).transcripts[0].messages
    assert first["timestamp"] == second["timestamp"] == datetime(2024, 3, 4, 9, 0, 10, 250_000, tzinfo=UTC)


def test_a_chat_that_was_not_to_be_remembered_yields_no_facts():
    data = changed("chatgpt-conversations.json", lambda chat: chat.update(is_do_not_remember=True))
    assert not read(data).transcripts[0].capture


def test_older_shapes():
    def without_parents(chat):
        chat["chat_messages"] = [
            {"sender": m["sender"], "text": m["text"]} for m in chat["chat_messages"][:2]
        ]

    assert said(changed("claude-conversations.json", without_parents))[0][1] == "How nice."
    inner = json.loads(sample("open-webui.json"))[0]["chat"]
    assert said(json.dumps([inner]).encode()) == said(sample("open-webui.json"))


def test_parents_that_form_a_ring_end():
    data = changed("open-webui.json", lambda c: c["chat"]["history"]["messages"]["u1"].update(parentId="a1"))
    assert said(data) == said(sample("open-webui.json"))


def test_several_peoples_chats_stay_apart():
    (chat,) = json.loads(sample("open-webui.json"))
    document = read(json.dumps([chat, chat | {"id": "w2", "user_id": "77aa"}]).encode())
    assert [each.user_id for each in document.transcripts] == ["5d0c", "77aa"]


def test_an_export_is_read_in_its_zip_or_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 20_000)
    files = {
        "conversations-000.json": sample("chatgpt-conversations.json"),
        "conversations-001.json": changed(
            "chatgpt-conversations.json", lambda c: c.update(conversation_id="g2")
        ),
        "file-1.md": b"- An attachment",
        "file-2.png": bytes(30_000),
        "user.json": b'{"id": "u"}',
    }
    for document in (read(zipped(files)), folder_of(tmp_path, files)):
        assert ([chat.id for chat in document.transcripts], document.facts) == (["g1", "g2"], [])
        assert [file.name for file in document.passed_over] == ["file-1.md", "file-2.png", "user.json"]


def test_claudes_zip_gives_its_chats_and_its_memories():
    files = {"conversations.json": sample("claude-conversations.json")}
    document = read(zipped(files | {"memories.json": sample("claude-memories.json")}))
    assert (len(document.transcripts), len(document.facts)) == (1, 4)


def test_a_folder_is_read_to_the_bottom_and_what_is_passed_over_is_named(tmp_path):
    read_ones = {
        "MEMORY.md": b"- Uses vim",
        "memory/2026-02-03.md": b"- Moved to Oslo",
        "projects/globes/s9.jsonl": sample("claude-code.jsonl"),
    }
    others = {"package.json": b'{"text": "x"}', "tsconfig.json": b'{"a": 1,}', "requirements.txt": b"django"}
    foreign = {".git/a.md": b"- No", "node_modules/a/README.md": b"- No"}
    (tmp_path / "loop").symlink_to(tmp_path)
    document = folder_of(tmp_path, read_ones | others | foreign)
    assert [(fact.text, fact.source, fact.occurred_at) for fact in document.facts] == [
        ("Uses vim", "MEMORY.md", None),
        ("Moved to Oslo", "memory/2026-02-03.md", datetime(2026, 2, 3, tzinfo=UTC)),
    ]
    assert [chat.scope for chat in document.transcripts] == ["/home/ilse/globes"]
    assert {file.name for file in document.passed_over} == {*others, ".git/", "node_modules/", "loop/"}


def test_a_broken_export_in_a_folder_is_an_error(tmp_path):
    with pytest.raises(InvalidInput, match=r"conversations\.json: The file is not valid JSON"):
        folder_of(tmp_path, {"conversations.json": sample("open-webui.json")[:-40]})

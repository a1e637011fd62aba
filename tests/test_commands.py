import json
import subprocess
from io import StringIO

import pytest
from django.core.management import CommandError, call_command, get_commands

from jevmemory_site.cli import COMMANDS
from tests.support.server import JEVMEMORY

CASES = [
    {"text": "I am allergic to walnuts.", "durable": True},
    {"text": "ok thanks", "durable": False},
    {
        "old": "I live in Lisbon.",
        "new": "I no longer live in Lisbon, I moved to Oslo.",
        "label": "supersedes",
    },
    {"old": "I live in Lisbon.", "new": "My sister plays the cello.", "label": "coexists"},
]


def run(*arguments):
    out = StringIO()
    call_command(*map(str, arguments), stdout=out)
    return out.getvalue()


def test_help_lists_exactly_our_commands_first():
    printed = subprocess.run([JEVMEMORY, "--help"], capture_output=True, text=True, check=True).stdout
    ours = {name for name, app in get_commands().items() if app in ("memories", "jevmemory_site")}

    assert set(COMMANDS) == ours
    assert printed.index("serve") < printed.index("createsuperuser")


def test_the_migrations_match_the_models(access):
    assert "No changes" in run("makemigrations", "--check", "--dry-run")


def test_keys_are_created_listed_and_revoked(access):
    key = run("key", "create", "mail", "--space", "work", "--user", "ilse", "--read-only").strip()
    listed = run("key", "list")

    assert listed.splitlines()[1].split() == [key[:12], "mail", "work", "ilse", "read-only"]
    run("key", "create", "mail")
    with pytest.raises(CommandError, match="Give a prefix"):
        run("key", "revoke", "mail")
    run("key", "revoke", key)
    assert "revoked" in run("key", "list", "--space", "work")


def test_the_gates_run_from_the_shell(access):
    assert run("remember", "I live in Lisbon.", "--user", "ilse").startswith("stored: Durability")
    run("remember", "I no longer live in Lisbon, I moved to Oslo.", "--user", "ilse", "--force")

    assert "1 evicted, 0 flagged, 1 kept (dry run" in run("compact", "--user", "ilse", "--dry-run")
    assert len(json.loads(run("compact", "--user", "ilse", "--json"))["evicted"]) == 1
    assert run("select", "Where do I live?", "--user", "ilse").endswith("I moved to Oslo.\n")
    with pytest.raises(CommandError, match="no space named"):
        run("select", "Where do I live?", "--user", "ilse", "--space", "defualt")


def test_a_fact_cannot_drive_the_terminal(access):
    run("remember", "Likes tea\x1b[2J", "--user", "ilse", "--pin")

    assert "\x1b" not in run("select", "tea", "--user", "ilse")


@pytest.mark.parametrize(
    "save",
    [
        str,
        lambda text: (
            "\ufeffMy cases\r\n\r\n" + text.upper().replace("TRUE", "true").replace("FALSE", "false")
        ),
    ],
)
def test_evaluate_scores_both_gates(access, tmp_path, save):
    path = tmp_path / "cases.jsonl"
    path.write_text(save("\n".join(map(json.dumps, CASES))))
    report = json.loads(run("evaluate", path, "--json"))

    for gate in ("write", "evict"):
        assert (
            report[gate]["current"]
            == report[gate]["suggested"]
            == {"threshold": 0.6, "positives": 1, "negatives": 0}
        )
    assert "0.60 keeps 100.0% of durable and 0.0% of junk" in run("evaluate", path)


def test_evaluate_suggests_a_threshold_that_fits_the_labels(access, tmp_path):
    path = tmp_path / "cases.jsonl"
    path.write_text("\n".join(map(json.dumps, CASES[:2])))
    access.space.write_threshold = 1
    access.space.save()
    report = json.loads(run("evaluate", path, "--json"))["write"]

    assert (report["current"]["positives"], report["suggested"]["positives"]) == (0, 1)


def test_evaluate_scores_whole_chats_and_leaves_nothing(access, tmp_path):
    def chat(*said, **expected):
        return json.dumps({"messages": [{"role": "user", "content": text} for text in said], **expected})

    path = tmp_path / "chats.jsonl"
    moved = chat("I live in Lisbon.", "I moved to Oslo.", kept=["Oslo", "Bern"], outdated=["Lisbon"])
    path.write_text("\n".join([moved, chat("What time is it?")]))
    report = json.loads(run("evaluate", path, "--json"))["chats"]

    assert report["facts_kept"] == {"count": 1, "total": 2}
    assert (
        report["outdated_facts_evicted"] == report["idle_chats_leaving_nothing"] == {"count": 1, "total": 1}
    )
    assert "50.0% (1 of 2)" in run("evaluate", path)
    assert not access.space.owners.exists()


def test_evaluate_names_a_faulty_line(access, tmp_path):
    path = tmp_path / "cases.jsonl"
    path.write_text('{"text": "a", "durable": true}\n{"old": "a", "new": "b", "label": "maybe"}\n')

    with pytest.raises(CommandError, match="Line 2: label"):
        run("evaluate", path)

import json
import socket
import stat
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jevmemory_client import NotFound
from jevmemory_client._scope import project_scope
from jevmemory_client.hook import events
from jevmemory_client.hook.prompts import users_own_words

from tests.support.server import eventually

from .hook import Hook, context_of, repository
from .proxy import refuse

FACT, QUESTION = "I am allergic to peanuts.", "Can I eat peanuts?"
SCOPE = "example.com/acme/shop"
THEIR_SETTINGS = {
    "model": "opus",
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "say réussi"}]}],
        "UserPromptSubmit": [{"hooks": [{"type": "command", "command": "lint-prompt"}]}],
    },
}


@pytest.fixture
def hook(tmp_path, server, key, keys):
    return Hook(tmp_path, server.url, keys(user="ilse"))


@pytest.fixture
def no_scope_settings(monkeypatch):
    for name in ("JEVMEMORY_SCOPE", "CLAUDE_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)


def stored_prompts(client):
    with suppress(NotFound):
        return [message.content for message in client.messages("claude-code-s1")]
    return []


def submit(hook, client, text, **fields):
    """Send a prompt, and wait for its capture, which would otherwise outlive the test."""
    output = hook.prompt(text, **fields)
    eventually(lambda: text in stored_prompts(client))
    return output


def test_a_prompt_is_captured_and_recalled_in_its_repository_only(hook, ilse, tmp_path):
    assert submit(hook, ilse, FACT) == {}
    assert [(fact.text, fact.scope) for fact in eventually(lambda: list(ilse.list()))] == [(FACT, SCOPE)]

    output = submit(hook, ilse, QUESTION)
    assert output["hookSpecificOutput"]["hookEventName"] == "UserPromptSubmit"
    assert FACT in context_of(output)
    assert submit(hook, ilse, "Are peanuts safe for me?", cwd=str(repository(tmp_path / "other"))) == {}


def test_rules_arrive_when_a_chat_starts(hook, ilse, keys):
    hook.env["JEVMEMORY_API_KEY"] = keys(user="ilse", grant="noor")
    ilse.remember_many(
        {"text": text, "force": True, "kind": kind, **fields}
        for text, kind, fields in [
            ("Always answer briefly.\nNo lists.", "rule", {}),
            ("Run ruff before each commit.", "rule", {"scope": SCOPE}),
            ("Never push to main.", "rule", {"user_id": "noor"}),
            ("Indent with tabs.", "rule", {"scope": "another"}),
            ("I play the cello.", "fact", {}),
        ]
    )
    output = hook.event("SessionStart", source="startup")
    assert output["hookSpecificOutput"]["hookEventName"] == "SessionStart"
    assert sorted(context_of(output).splitlines()[1:]) == [
        "- Always answer briefly.\\nNo lists.",
        "- Never push to main.",
        "- Run ruff before each commit.",
    ]


def test_the_context_keeps_to_whole_lines_within_claude_codes_limit(hook, ilse):
    pins = [f"Shelf {n} holds " + "🥭 " * 1500 + "and jam." for n in range(3)]
    ilse.remember_many({"text": text, "pin": True, "key": str(n)} for n, text in enumerate(pins))
    context = context_of(hook.event("SessionStart"))
    assert len(context.encode("utf-16-le")) // 2 <= 10_000
    assert context.splitlines()[1:] == [f"- {pins[0]}", f"- {pins[1]}", events.LEFT_OUT]


def test_only_the_users_words_are_stored_and_a_retry_only_once(hook, ilse):
    scheduled = "I always deploy on Fridays. Check the build."
    hook.event("PostToolUse", tool_name="ScheduleWakeup", tool_input={"prompt": scheduled})
    for prompt in (scheduled, f"<task-notification>\n{FACT}\n</task-notification>"):
        assert hook.prompt(prompt) == {}
    submit(hook, ilse, "Use npm.", prompt_id="1")
    hook.prompt(f"<ide_selection>{FACT}</ide_selection>\nUse npm.", prompt_id="2")
    submit(hook, ilse, "Use pnpm.", prompt_id="3")
    hook.prompt("Use npm.", prompt_id="4")
    eventually(lambda: stored_prompts(ilse)[-1] == "Use npm.")
    assert stored_prompts(ilse) == ["Use npm.", "Use pnpm.", "Use npm."]


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("Fix <my-button> in <div>a</div>.", "Fix <my-button> in <div>a</div>."),
        ("What is a <task-notification>?", "What is a <task-notification>?"),
        ("<system-reminder>a</system-reminder>Hi<system-reminder>b</system-reminder>", "Hi"),
        ("<task-notification></task-notification>I am vegan.</task-notification>", ""),
        ("[SYSTEM NOTIFICATION - NOT USER INPUT]\nDone.", ""),
        ('Another Claude session sent a message:\n<agent-message from="a">Hi</agent-message>', ""),
        ("<local-command-stdout>never closed", ""),
        ("a\0b \ud800", "ab ?"),
    ],
)
def test_what_claude_code_adds_is_not_the_users(prompt, words):
    assert users_own_words(prompt) == words


@given(st.lists(st.sampled_from(["</pasted_content>", "<system-reminder>", "\n", "I am vegan."])))
def test_no_pasted_text_is_the_users(pieces):
    prompt = f'Read:\n<pasted_content id="7">\n{"".join(pieces)}\n</pasted_content id="7">\nThanks.'
    assert users_own_words(prompt).split() == ["Read:", "Thanks."]


def test_a_server_that_is_down_is_said_once_each_time_it_goes_down(hook, server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        outputs = []
        for url in (down, down, server.url, down):
            hook.env["JEVMEMORY_URL"] = url
            outputs.append(hook.event("SessionStart"))
        assert hook.prompt(FACT) == {}
    assert [list(output) for output in outputs] == [["systemMessage"], [], [], ["systemMessage"]]
    assert down.removeprefix("http://") in outputs[0]["systemMessage"]


def test_a_server_that_hangs_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "WAIT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
        monkeypatch.setenv("JEVMEMORY_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("JEVMEMORY_API_KEY", "any")
        output = events.answer({"hook_event_name": "SessionStart", "session_id": "s1", "cwd": str(tmp_path)})
    assert "did not answer" in output["systemMessage"]


def test_a_capture_that_failed_is_said_at_the_next_prompt(hook, ilse, proxy):
    hook.env["JEVMEMORY_URL"] = proxy.url
    proxy.faults = [None, None, refuse(503, "JUDGE_UNAVAILABLE")]
    assert hook.prompt(FACT) == {}
    eventually(lambda: list(hook.home.rglob("*.capture-failure")))
    assert "not captured" in submit(hook, ilse, "Hello")["systemMessage"]


@pytest.mark.parametrize("sent", ["", "not JSON", "[]", '{"hook_event_name": "Stop"}'])
def test_no_input_blocks_the_user(hook, sent):
    done = hook.run(input=sent)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout or "{}").keys() <= {"systemMessage"}


def test_a_wrong_argument_does_not_exit_with_the_code_that_blocks_a_prompt(hook):
    assert hook.run("--wrong").returncode == 1


def test_the_hook_imports_nothing_slow():
    program = "import sys, jevmemory_client.hook.cli, jevmemory_client.hook.events; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"httpx", "asyncio", "dataclasses", "argparse"} & set(imported)


def test_setup_adds_to_existing_settings_once_and_remove_undoes_it(hook, ilse, key):
    real, link = hook.home / "dotfiles.json", hook.home / ".claude/settings.json"
    real.write_text(json.dumps(THEIR_SETTINGS))
    real.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to(real)
    hook.env["JEVMEMORY_API_KEY"] = key
    for _ in range(2):
        assert hook.run("setup", "--user", "ilse").returncode == 0

    hooks = json.loads(real.read_text())["hooks"]
    theirs, ours = hooks["UserPromptSubmit"]
    assert [theirs] == THEIR_SETTINGS["hooks"]["UserPromptSubmit"] and hooks["SessionStart"] == [ours]
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640 and key not in real.read_text()
    assert stat.S_IMODE((link.parent / "jevmemory/connection.json").stat().st_mode) == 0o600

    ilse.remember(FACT, pin=True)
    hook.env |= {"JEVMEMORY_URL": "not a server", "JEVMEMORY_API_KEY": ""}
    assert FACT in context_of(submit(hook, ilse, QUESTION, command=ours["hooks"][0]["command"]))

    assert hook.run("remove").returncode == 0
    assert json.loads(real.read_text()) == THEIR_SETTINGS


def test_setup_for_one_project_leaves_the_users_settings_alone(hook):
    assert hook.run("setup", "--project").returncode == 0
    assert (
        "UserPromptSubmit" in json.loads((hook.project / ".claude/settings.local.json").read_text())["hooks"]
    )
    assert not (hook.home / ".claude/settings.json").exists()


@pytest.mark.parametrize(
    ("settings", "arguments", "said"),
    [
        ('{"model": "opus",}', [], "left as it is"),
        ('{"hooks": {"SessionStart": {"command": "x"}}}', [], "left as it is"),
        ("{}", ["--user", "noor"], "other than --user"),
    ],
)
def test_a_setup_that_fails_changes_nothing(hook, settings, arguments, said):
    path = hook.home / ".claude/settings.json"
    path.parent.mkdir()
    path.write_text(settings)
    done = hook.run("setup", *arguments)
    assert done.returncode == 1 and said in done.stderr
    assert [file.read_text() for file in path.parent.iterdir()] == [settings]


@pytest.mark.usefixtures("no_scope_settings")
@pytest.mark.parametrize(
    "origin",
    [
        "git@example.com:acme/shop.git",
        "https://ilse:token@example.com/Acme/shop",
        "ssh://git@example.com:2222/acme/shop.git/",
    ],
)
def test_every_clone_has_one_scope_that_holds_no_login(tmp_path, origin):
    (repository(tmp_path, origin) / "src").mkdir()
    assert project_scope(str(tmp_path / "src")) == SCOPE


@pytest.mark.usefixtures("no_scope_settings")
def test_the_scope_without_a_remote_or_a_repository(tmp_path, monkeypatch):
    main = repository(tmp_path / "main")
    git = ["git", "-C", main, "-c", "user.name=Ilse", "-c", "user.email=ilse@example.com"]
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", tmp_path / "branch"], check=True)
    assert project_scope(str(tmp_path / "branch")) == project_scope(str(main)) == str(main.resolve())
    assert project_scope(str(tmp_path)) is None
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path))
    assert project_scope(str(main)) == str(tmp_path)
    monkeypatch.setenv("JEVMEMORY_SCOPE", "shop")
    assert project_scope(str(main)) == "shop"

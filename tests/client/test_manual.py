import json
import shutil
import subprocess
from pathlib import Path

import pytest
from agents import MultiProvider
from agents.testing import ScriptedModel, assistant_message

from tests.support.needs import require

from .manual import blocks, examples

VERCEL = Path(__file__).with_name("vercel")


@pytest.fixture(autouse=True)
def environment(server, key, monkeypatch):
    monkeypatch.setenv("JEVMEMORY_URL", server.url)
    monkeypatch.setenv("JEVMEMORY_API_KEY", key)


@pytest.mark.parametrize("example", examples("python"), ids=range(len(examples("python"))))
def test_a_python_example_runs(example, ilse, monkeypatch, capsys):
    monkeypatch.setattr(MultiProvider, "get_model", lambda *_: ScriptedModel([[assistant_message("Dal.")]]))
    exec(example, {"__name__": "__main__"})
    assert capsys.readouterr().out.strip()
    assert list(ilse.list())


def test_the_tutorial_prints_what_it_says(ilse, capsys):
    program = {}
    for language, text in blocks("tutorial.md"):
        if language == "python":
            exec(text, program)
        elif language == "text":
            assert capsys.readouterr().out == text
    assert not capsys.readouterr().out
    assert not list(ilse.list(status="all"))


def test_the_vercel_example_recalls_in_one_turn_what_it_learnt_in_another(ilse, tmp_path):
    node = require(shutil.which("node"), "Node.js")
    require((VERCEL / "node_modules").exists(), "`npm ci --prefix tests/client/vercel`")
    for name in ("node_modules", "package.json"):
        (tmp_path / name).symlink_to(VERCEL / name)
    shutil.copy(VERCEL / "run.ts", tmp_path)
    [example] = examples("ts")
    (tmp_path / "example.ts").write_text(example, encoding="utf-8")

    turns = ["I am allergic to peanuts.", "Can I eat this peanut sauce?"]
    run = json.loads(subprocess.check_output([node, "--import", "tsx", "run.ts", *turns], cwd=tmp_path))

    assert run["answers"] == ["Noted.", "Noted."]
    assert [turns[0] in instructions for instructions in run["instructions"]] == [False, True]
    assert [fact.text for fact in ilse.list()] == turns[:1]

"""Runs the real `jevmemory-hook` as Claude Code does, in a temporary home and git repository."""

import json
import os
import subprocess
import sys
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("jevmemory-hook"))


def repository(path, origin=None):
    subprocess.run(["git", "init", "-q", path], check=True)
    if origin:
        subprocess.run(["git", "-C", path, "remote", "add", "origin", origin], check=True)
    return path


class Hook:
    def __init__(self, folder, url, key):
        self.home, self.project = folder / "home", folder / "project"
        self.home.mkdir()
        repository(self.project, "git@example.com:acme/shop.git")
        inherited = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        self.env = inherited | {"HOME": str(self.home), "JEVMEMORY_URL": url, "JEVMEMORY_API_KEY": key}

    def run(self, *arguments, input="", command=COMMAND):
        return subprocess.run(
            [command, *arguments], env=self.env, cwd=self.project, input=input, capture_output=True, text=True
        )

    def event(self, name, command=COMMAND, **fields):
        event = {"hook_event_name": name, "session_id": "s1", "cwd": str(self.project)} | fields
        done = self.run(input=json.dumps(event), command=command)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout or "{}")

    def prompt(self, text, **fields):
        return self.event("UserPromptSubmit", prompt=text, **fields)


def context_of(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")

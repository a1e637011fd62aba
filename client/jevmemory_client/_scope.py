"""Names the project that a coding agent is working in, the same way for the MCP server and the hook."""

import hashlib
import os
import subprocess
from urllib.parse import urlsplit

SCOPE_CHARACTERS = 200


def project_scope(folder: str) -> str | None:
    """JEVMEMORY_SCOPE, else the git repository, else the folder that Claude Code started in."""
    if "JEVMEMORY_SCOPE" in os.environ:
        return os.environ["JEVMEMORY_SCOPE"].strip() or None
    # Unlike the working directory, this stays the same for a whole session.
    started_in = os.environ.get("CLAUDE_PROJECT_DIR")
    name = _repository_name(started_in or folder) or started_in
    if name and len(name) > SCOPE_CHARACTERS:
        return f"{hashlib.sha256(name.encode()).hexdigest()[:16]}:{name[17 - SCOPE_CHARACTERS :]}"
    return name or None


def _repository_name(folder: str) -> str:
    """Every clone of `origin` gets one name. Without an `origin`, every worktree of a checkout does."""
    if origin := _git(folder, "config", "--local", "--get", "remote.origin.url"):
        # Git reads "git@host:path" as an SSH address. A login, which may hold a token, is left out.
        address = urlsplit(origin if "://" in origin else f"ssh://{origin.replace(':', '/', 1)}")
        if address.hostname and address.hostname not in (".", ".."):
            return f"{address.hostname}/{address.path.strip('/').removesuffix('.git')}".lower()
    return _git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir").removesuffix("/.git")


def _git(folder: str, *arguments: str) -> str:
    """What git prints, or nothing if it fails or is not installed."""
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError:
        return ""
    return "" if done.returncode else done.stdout.decode(errors="replace").strip()

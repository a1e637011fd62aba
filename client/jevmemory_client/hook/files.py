"""The hook's own files, which it keeps beside Claude Code's."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

NOTES_KEPT_SECONDS = 30 * 24 * 3600


def claude_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()


def hook_folder() -> Path:
    return claude_folder() / "jevmemory"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def write_whole(path: Path, text: str, *, mode: int = 0o600) -> None:
    """A reader sees the old file or the new one, never a part."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(0o600)
        draft.write_text(text, encoding="utf-8")
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Notes:
    """What the hook knows about a session from one event to the next. It holds digests, never prompts.

    Each note is a file, since the hook and its background capture write at the same time. A note that cannot
    be saved costs at most a repeat, so it is no error.
    """

    def __init__(self, session_id: str) -> None:
        self._folder = hook_folder() / "notes"
        self._session = digest(session_id)

    def get(self, name: str) -> str:
        with suppress(OSError):
            return self._path(name).read_text(encoding="utf-8")
        return ""

    def set(self, name: str, value: str) -> None:
        with suppress(OSError):
            if value:
                write_whole(self._path(name), value)
            else:
                self._path(name).unlink()

    def delete_old_notes(self) -> None:
        """Of every session, since nothing says when one has ended for good."""
        with suppress(OSError):
            for path in self._folder.iterdir():
                if path.stat().st_mtime < time.time() - NOTES_KEPT_SECONDS:
                    path.unlink()

    def _path(self, name: str) -> Path:
        return self._folder / f"{self._session}.{name}"

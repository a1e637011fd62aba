"""Stores a prompt from a process of its own, so that the user never waits for the write gate."""

import json
import subprocess
import sys
import tempfile
from datetime import datetime
from urllib.parse import quote

from ..errors import Forbidden, JevMemoryError
from .files import Notes
from .server import Server

FAILURE_NOTE = "capture-failure"


def start_capture(*, session_id: str, scope: str | None, message_id: str, text: str) -> None:
    # With the local offset, a fact is dated by the user's own day.
    timestamp = datetime.now().astimezone().isoformat()
    message = {"id": message_id, "role": "user", "content": text, "timestamp": timestamp}
    # A pipe would make the hook wait until the other process had started and read a long prompt.
    with tempfile.TemporaryFile() as job:
        job.write(json.dumps({"session_id": session_id, "scope": scope, "message": message}).encode())
        job.seek(0)
        subprocess.Popen(
            # Without -P, Python would import modules from the user's repository in place of its own.
            [sys.executable, "-P", "-m", __name__],
            stdin=job,
            # Claude Code waits for as long as anything holds the hook's output open.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _capture(*, session_id: str, scope: str | None, message: dict[str, str]) -> None:
    path = f"/conversations/claude-code-{quote(session_id, safe='')}/messages"
    failure = ""
    try:
        Server.configured().post(path, messages=[message], scope=scope, capture=True)
    except Forbidden:
        pass  # A read-only key is the way to recall without capturing.
    except JevMemoryError as error:
        failure = f"The last prompt was not captured. {error}"
    Notes(session_id).set(FAILURE_NOTE, failure)


if __name__ == "__main__":
    _capture(**json.loads(sys.stdin.buffer.read()))

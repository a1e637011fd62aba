"""The data folder, and the secret that is kept in it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

OUR_FILES = ("jevmemory.sqlite3", "secret-key", "migrate.lock")


def data_folder() -> Path:
    home = Path(os.environ.get("JEVMEMORY_HOME") or user_data_path("jevmemory", appauthor=False))
    home = home.expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A folder that was made for us becomes private too. One that is shared with other files is left alone.
    if all(path.name.startswith(OUR_FILES) for path in home.iterdir()):
        with suppress(PermissionError):
            home.chmod(0o700)
    return home


def secret_key(home: Path) -> str:
    path = home / "secret-key"
    if not path.exists():
        # A link appears whole or not at all, so processes that start together agree on one secret.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    return path.read_text().strip()

"""A throwaway PostgreSQL cluster on loopback, from Debian's packages or from the PATH."""

import os
import shutil
import subprocess
from pathlib import Path
from uuid import uuid4

import psycopg

from tests.support.server import free_port

# PostgreSQL refuses to run as root.
OWNER = "nobody" if os.geteuid() == 0 else None


def find_programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")), shutil.which("pg_ctl")]
    return next((Path(program).parent for program in found if program), None)


class Postgres:
    """Use it as a context manager. Other users must be able to reach `folder`. A cluster in it is reused."""

    def __init__(self, folder, **settings):
        self.folder, self.port = Path(folder), free_port()
        self.settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "''",
            **settings,
        }

    def __enter__(self):
        if not (self.folder / "PG_VERSION").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            if OWNER:
                shutil.chown(self.folder, OWNER)
            self._run(
                "initdb", "--no-sync", "--auth=trust", "--username=postgres", "-E", "UTF8", "--locale=C"
            )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._run("pg_ctl", "stop", "--mode=fast")

    def start(self):
        options = " ".join(f"-c {name}={value}" for name, value in self.settings.items())
        self._run("pg_ctl", "start", "--log", self.folder / "log", "--options", options)

    def crash(self):
        """Stop without a checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def url(self, database="postgres"):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [find_programs() / program, "-D", self.folder, *arguments]
        done = subprocess.run(command, user=OWNER, cwd="/", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

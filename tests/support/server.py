"""A real `jevmemory serve` process on loopback."""

import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from uuid import uuid4

import psycopg

from tests.support.agent import Agent

JEVMEMORY = str(Path(sys.executable).with_name("jevmemory"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=120):
    """Poll until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return outcome


class Server:
    """Use it as a context manager. It runs on SQLite in `home` unless `env` has a DATABASE_URL."""

    def __init__(self, home, *, workers=1, env=None, program=JEVMEMORY):
        self.home, self.workers, self.program = Path(home), workers, program
        self.env = (
            os.environ | {"JEVMEMORY_HOME": str(home), "DATABASE_URL": "", "REDIS_URL": ""} | (env or {})
        )
        for name in ("DJANGO_SETTINGS_MODULE", "DJANGO_ALLOW_ASYNC_UNSAFE"):
            self.env.pop(name, None)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log_path = self.home.with_name(f"{self.home.name}-{self.port}.log")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self.log_path.read_text()

    def printed(self, label):
        """The "Username", "Password" or "API key" that the first start printed."""
        return re.search(rf"{label}: +(\S+)", self.log)[1]

    def start(self):
        command = [self.program, "serve", "--port", str(self.port), "--workers", str(self.workers)]
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                command, env=self.env, cwd=self.home.parent, stdout=log, stderr=log, start_new_session=True
            )
        return self.wait_until_up()

    def wait_until_up(self):
        for _ in range(3000):
            assert self.process.poll() is None, self.log
            with suppress(OSError), closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as probe:
                probe.request("GET", "/healthz")
                if probe.getresponse().status == 200:
                    return self
            time.sleep(0.05)
        self.kill()
        raise AssertionError(f"The server never answered:\n{self.log}")

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(15)
        self.kill()

    def kill(self):
        """SIGKILL the server and its workers."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def worker_ids(self):
        """The process ids of the workers. Linux only."""
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [
            int(child) for child in children if "spawn_main" in Path(f"/proc/{child}/cmdline").read_text()
        ]

    def query(self, sql):
        """The rows of a statement that is run straight on the server's database."""
        url = self.env["DATABASE_URL"]
        db = psycopg.connect(url) if url else sqlite3.connect(self.home / "jevmemory.sqlite3", timeout=60)
        with closing(db), db:
            return db.execute(sql).fetchall()

    def run(self, *arguments, **options):
        """Run another `jevmemory` command on the same data."""
        return subprocess.run(
            [self.program, *arguments], env=self.env, capture_output=True, text=True, **options
        )

    def new_key(self, user=None, read_only=False, space=None):
        """A key to a fresh space, unless one is named."""
        options = [*(["--user", user] if user else []), *(["--read-only"] if read_only else [])]
        created = self.run("key", "create", "test", "--space", space or uuid4().hex, *options)
        assert created.returncode == 0, created.stderr
        return created.stdout.strip()

    def agent(self, key=None):
        return Agent(key or self.new_key(), self.url)

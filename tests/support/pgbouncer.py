"""A throwaway PgBouncer in transaction mode, on loopback.

    python -m tests.support.pgbouncer DATABASE_URL COMMAND...

runs a command with TEST_DATABASE_URL set to that database by way of PgBouncer.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.postgres import OWNER
from tests.support.server import eventually, free_port

PROGRAM = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
# Round robin gives each transaction another connection, which exposes whatever relies on a session.
SETTINGS = """
[databases]
* = host=127.0.0.1 port={server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {folder}/users
pool_mode = transaction
default_pool_size = 8
min_pool_size = 3
server_round_robin = 1
"""


@contextmanager
def behind_pgbouncer(url):
    """The address of a database on loopback, by way of PgBouncer."""
    server, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory() as folder:
        files = {
            "users": f'"{server.username}" ""\n',
            "ini": SETTINGS.format(server=server, port=port, folder=folder),
        }
        for name, text in files.items():
            Path(folder, name).write_text(text)
        if OWNER:
            for path in (folder, *Path(folder).iterdir()):
                shutil.chown(path, OWNER)
        with subprocess.Popen([PROGRAM, "--quiet", f"{folder}/ini"], user=OWNER, cwd="/") as process:
            try:
                eventually(lambda: process.poll() is not None or _is_listening(port))
                assert process.poll() is None, "PgBouncer did not start."
                yield server._replace(netloc=f"{server.username}@127.0.0.1:{port}").geturl()
            finally:
                process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    with behind_pgbouncer(sys.argv[1]) as pooled:
        sys.exit(subprocess.call(sys.argv[2:], env=os.environ | {"TEST_DATABASE_URL": pooled}))

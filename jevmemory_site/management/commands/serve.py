import copy
import os
import socket
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.db import connection
from granian import Granian
from granian.constants import HTTPModes, Interfaces, PyRuntimes
from granian.log import LogLevels

from memories.conf import config
from memories.errors import ConfigError
from memories.judges.jev import credential_variable
from memories.management import base
from memories.services.base.first_start import create_first_credentials
from memories.services.base.runtime import get_encoder, get_estimator, get_judge
from memories.services.base.waiting import LIMITS

# Threads start on demand. Calls that wait on a remote service can never take the last 32.
THREADS_PER_WORKER = sum(limit.most for limit in LIMITS) + 32
SHUTDOWN_SECONDS = 25


class Command(base.Command):
    help = "Serve the API, the dashboard and the admin."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
        parser.add_argument("--workers", type=int, default=1, help="processes; default: %(default)s")

    def handle(self, *args: Any, host: str, port: int, workers: int, **options: Any) -> None:
        address = _free_address(host, port)
        get_estimator()
        self.say(f"Judge: {get_judge().name}")
        if config().judge == "local" and (variable := credential_variable(os.environ)):
            self.say(f"Found {variable}. To judge with Jev instead, set JEVMEMORY_JUDGE=jev.")
        get_encoder()
        self.say(f"Data folder: {settings.HOME}")
        if first := create_first_credentials():
            self.say(
                "\nFirst start. These are shown only once:\n"
                f"  Username: {first.username}\n  Password: {first.password}\n  API key:  {first.api_key}\n"
            )
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self.say(f"Serving on {url} (API docs at {url}/api/v1/docs)")
        connection.close()
        # With an arena for each thread, glibc keeps far more of what the models free.
        os.environ.setdefault("MALLOC_ARENA_MAX", "1")
        Granian(
            "jevmemory_site.serving:start_worker",
            factory=True,
            interface=Interfaces.RSGI,
            py_runtime=PyRuntimes.threading,
            address=address,
            port=port,
            workers=workers,
            blocking_threads=THREADS_PER_WORKER,
            respawn_failed_workers=True,
            workers_kill_timeout=SHUTDOWN_SECONDS,
            http=HTTPModes.http1,
            websockets=False,
            log_dictconfig=copy.deepcopy(settings.LOGGING),
            log_level=LogLevels.error,
        ).serve()

    def say(self, line: str) -> None:
        self.stdout.write(line + "\n")
        self.stdout.flush()


def _free_address(host: str, port: int) -> str:
    """Granian shares a port that is in use without a word, which would split requests between servers."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as probe:
            return probe.getsockname()[0]
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot listen on {host} port {port}: {error}") from None

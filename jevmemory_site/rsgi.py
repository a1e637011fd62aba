"""Serving a WSGI application through Granian's own interface, which alone tells when a caller hangs up."""

import io
import sys
import threading
from contextlib import closing, suppress
from typing import Any
from wsgiref.types import WSGIApplication, WSGIEnvironment

from granian.rsgi.types import RSGIProtocolClosed, RSGIReadError, Scope

from memories.api.edge import HAS_HUNG_UP

UNPREFIXED = {"content-type": "CONTENT_TYPE", "content-length": "CONTENT_LENGTH"}


class Adapter:
    def __init__(self, application: WSGIApplication) -> None:
        self._application = application

    def __call__(self, scope: Scope, protocol: Any) -> None:
        head: list[Any] = []
        hang_up = _HangUp(protocol)

        def start_response(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            head[:] = int(status[:3]), [*headers, ("Connection", "close")] if hang_up.is_watched else headers

        content: Any = self._application(_environ(scope, protocol, hang_up), start_response)
        if isinstance(content, list):
            protocol.write_bytes(*head, b"".join(content))
            return
        with closing(content), suppress(RSGIProtocolClosed):
            writer = protocol.writer(*head)
            try:
                for chunk in content:
                    writer.write_bytes(chunk)
            except Exception:
                writer.abort()  # or half an export would pass for a whole one
                raise


def _environ(scope: Scope, protocol: Any, hang_up: "_HangUp") -> WSGIEnvironment:
    host, _, port = scope.server.rpartition(":")
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string,
        "SERVER_NAME": host,
        "SERVER_PORT": port,
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "wsgi.url_scheme": scope.scheme,
        "wsgi.input": io.BufferedReader(_Body(protocol)),
        "wsgi.errors": sys.stderr,
        HAS_HUNG_UP: hang_up,
    }
    for name, value in scope.headers.items():
        # "X_Forwarded_For" would pass for the header that a proxy sets.
        if "_" not in name:
            key = UNPREFIXED.get(name) or f"HTTP_{name.upper().replace('-', '_')}"
            separator = "; " if name == "cookie" else ","
            environ[key] = environ[key] + separator + value if key in environ else value
    return environ


class _Body(io.RawIOBase):
    """Nothing is received before it is asked for. An upload that breaks off just ends."""

    def __init__(self, protocol: Any) -> None:
        self._protocol, self._reader = protocol, None
        self._unread, self._has_ended = memoryview(b""), False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._unread and not self._has_ended:
            self._reader = reader = self._reader or self._protocol.reader()
            try:
                data, self._has_ended = reader.read()
                self._unread = memoryview(data)
            except RSGIReadError:
                self._has_ended = True
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size


class _HangUp:
    """Watching takes a thread, so it starts only when first asked. The connection must close to end it."""

    def __init__(self, protocol: Any) -> None:
        self._protocol, self._unasked, self._has_happened = protocol, threading.Lock(), False

    @property
    def is_watched(self) -> bool:
        return self._unasked.locked()

    def __call__(self) -> bool:
        if self._unasked.acquire(blocking=False):
            threading.Thread(target=self._watch, daemon=True).start()
        return self._has_happened

    def _watch(self) -> None:
        self._protocol.watch()
        self._has_happened = True
